library(testthat)
library(calibins)

test_check("calibins")
