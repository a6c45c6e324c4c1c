library(testthat)
library(calibins)

# CRAN allows two cores, which one process uses already.
if (Sys.getenv("NOT_CRAN") != "true") {
  Sys.setenv(TESTTHAT_PARALLEL = "false")
}
test_check("calibins")
