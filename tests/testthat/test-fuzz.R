test_that("odd calls and chains of verbs give a sound result or a calibins_error", {
  skip_on_cran()
  skip_if_not_installed("survival")
  skip_if_not_installed("dplyr")
  outcomes <- fuzz(1:1600)
  faults <- which(!outcomes %in% c("result", "refused"))
  expect_identical(sprintf("seed %d, %s", faults, outcomes[faults]), character())
  expect_gt(mean(outcomes == "result"), 0.4)
})
