library(testthat)
library(calibins)

# CRAN allows two cores, which one process uses already.
if (Sys.getenv("NOT_CRAN") != "true") {
  Sys.setenv(TESTTHAT_PARALLEL = "false")
}
# With so many packages loaded, a process that starts small spends a quarter of its time collecting.
Sys.setenv(R_NSIZE = "8M", R_VSIZE = "400M")
test_check("calibins")
