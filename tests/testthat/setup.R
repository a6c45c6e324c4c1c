withr::local_options(
  warnPartialMatchArgs = TRUE,
  warnPartialMatchAttr = TRUE,
  warnPartialMatchDollar = TRUE,
  .local_envir = teardown_env()
)

# These were for the processes that run the files, not for those that a test starts.
Sys.unsetenv(c("R_NSIZE", "R_VSIZE"))
