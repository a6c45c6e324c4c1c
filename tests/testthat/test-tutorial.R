# The tutorial's data belongs to others, so these run where CALIBINS_DATA names a folder with it.
tutorial_data <- function(file) {
  folder <- Sys.getenv("CALIBINS_DATA")
  testthat::skip_if(folder == "", "CALIBINS_DATA is not set")
  testthat::skip_if_not_installed("dplyr")
  utils::read.csv(file.path(folder, file))
}

expect_tutorial_arithmetic <- function(y, p, counts) {
  rule <- bins_quantile(counts, ties = "split")
  x <- calibration_bins(truth = y, estimate = p, bins = rule, interval = "normal")
  for (count in counts) {
    expected <- reference_table(y, p, dplyr::ntile(p, count))
    expected$conf_low <- expected$observed - stats::qnorm(0.975) * expected$std_error
    expect_columns(x[x$n_bins == count, ], expected)
  }
  x
}

test_that("the GSS tables are the tutorial's", {
  gss <- tutorial_data("welfare-small.csv")
  skip_if_not_installed("e1071")
  control <- gss[gss$w == 0, ]
  test <- control[-(1:10000), ]
  bayes <- e1071::naiveBayes(y ~ age + polviews + income + educ + marital + sex, control[1:10000, ])
  x <- expect_tutorial_arithmetic(
    test$y,
    predict(bayes, test, type = "raw")[, 2],
    c(10, 5, 20, 100)
  )
  printed <- list(
    n = c(382, 381, 381),
    predicted = c(0.099589177, 0.513876991, 0.724995292),
    observed = c(0.238219895, 0.385826772, 0.622047244),
    std_error = c(0.021824351, 0.024971799, 0.024873600)
  )
  expect_columns(x[c(1, 5, 10), ], printed, 1e-7)
})

test_that("the charity tables are the tutorial's", {
  charity <- tutorial_data("charitable_withdummyvariables.csv")
  control <- charity[charity$treatment == 0, ]
  fit <- lm(out_changeamtgive ~ female + median_hhincome + red0 + pwhite, control[1:7000, ])
  test <- control[-(1:7000), ]
  expect_tutorial_arithmetic(test$out_changeamtgive, predict(fit, test), c(5, 10, 50, 100, 500))
})
