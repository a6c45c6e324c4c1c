widths <- c(oe_ratio = 0.2, slope = 0.2, auc = 0.1, standardized_benefit = 0.2)
risks <- plogis(qnorm(ppoints(2000), -1.75, 1.47))

test_that("the sizes are those of pmvalsampsize", {
  # From pmvalsampsize 0.2.1, with steps of 1e-6. It simulates the slope and the net benefit.
  agrees <- function(p, threshold, expected) {
    n <- calibration_size(p, widths, threshold = threshold)$n
    expect_lte(max(abs(n - expected)[c(1, 3)]), 1)
    expect_lt(max(abs(n / expected - 1)), 0.005)
  }
  u <- ppoints(2e5)
  agrees(plogis(qnorm(u, -1.75, 1.47)), 0.1, c(1378, 2405, 410, 257))
  agrees(qbeta(u, 1.33, 1.75), 0.1, c(508, 2136, 325, 37))
  agrees(plogis(qnorm(u, -5, 1.2)), 0.02, c(28905, 23349, 5831, 9274))
})

test_that("the slope's size is that of the regression's own information", {
  fit <- suppressWarnings(glm(risks ~ qlogis(risks), binomial))
  x <- calibration_size(risks, c(slope = 0.3), level = 0.9)
  expect_equal(x$n, ceiling(2000 * vcov(fit)[2, 2] * (2 * qnorm(0.95) / 0.3)^2))
  expect_equal(x$events, ceiling(x$n * mean(risks)))
  fit <- suppressWarnings(glm(risks ~ log(-log(1 - risks)), binomial("cloglog")))
  expect_equal(
    calibration_size(risks, c(slope = 0.3), censored = 0)$n,
    ceiling(2000 * vcov(fit)[2, 2] * (2 * qnorm(0.975) / 0.3)^2)
  )
})

test_that("censoring costs what Greenwood's variance says", {
  event <- -log(0.7)
  both <- event - log(0.6)
  variance <- 0.7^2 * event * expm1(both) / both / 0.3^2
  expect_equal(
    calibration_size(0.3, c(oe_ratio = 0.1), censored = 0.4)$n,
    ceiling(variance * (qnorm(0.975) / asinh(0.05))^2)
  )
})

test_that("a censored study of the planned size has intervals of about that width", {
  skip_if_not_installed("survival")
  set.seed(1)
  plan <- calibration_size(risks, c(slope = 0.2, auc = 0.04), censored = 0.5)
  for (i in 1:2) {
    p <- sample(risks, 8 * plan$n[[i]], replace = TRUE)
    times <- cbind(rexp(length(p), -log1p(-p)), rexp(length(p), log(2)))
    found <- calibration_metrics(
      truth = survival::Surv(pmin(times[, 1], times[, 2]), times[, 1] < times[, 2]),
      estimate = p,
      by = rep(1:8, plan$n[[i]]),
      horizon = 1,
      metrics = plan$metric[[i]]
    )
    expect_equal(mean(found$conf_high - found$conf_low) / plan$width[[i]], 1, tolerance = 0.06)
  }
})

test_that("weights, logits, columns and a design effect mean what they say", {
  n <- \(...) calibration_size(...)$n
  expect_equal(n(c(0.1, 0.3, 0.8), weights = c(5, 2, 1)), n(rep(c(0.1, 0.3, 0.8), c(5, 2, 1))))
  expect_equal(n(qlogis(risks), logits = TRUE), n(risks))
  expect_equal(n(risks, design_effect = 2), 2 * n(risks), tolerance = 0.002)
  both <- calibration_size(cbind(`0` = 1 - risks, `1` = risks))
  expect_equal(both$n, c(n(1 - risks), n(risks)))
  expect_identical(tibble::tbl_sum(both[4, ])[["Expected"]], "21.9% events and an AUC of 0.816 (1)")
  expect_message(found <- n(c(NA, risks)), "Dropped 1 row")
  expect_equal(found, n(risks))
})

test_that("bound plans say what holds for which", {
  both <- rbind(calibration_size(risks), calibration_size(risks, censored = 0.2))
  expect_s3_class(both, "calibration_size")
  expect_match(tibble::tbl_sum(both)[["Method"]], "20% censored by the horizon \\(Table 2\\)")
  expect_false(grepl("censored", tibble::tbl_sum(both[1:3, ])[["Method"]]))
})

test_that("what can't be planned is explained", {
  expect_message(x <- calibration_size(c(0.2, 0.2)), "No slope: the predictions are constant")
  expect_identical(is.na(x$n), c(FALSE, TRUE, FALSE))
  expect_message(calibration_size(0), "same outcome")
  refuses <- \(pattern, ...) expect_error(calibration_size(...), pattern, class = "calibins_error")
  refuses("must be supplied")
  refuses("percentages", c(10, 20))
  refuses("must be named", risks, 0.2)
  refuses("brier", risks, c(brier = 0.2))
  refuses("positive", risks, c(auc = 0))
  refuses("go together", risks, widths)
  refuses("go together", risks, threshold = 0.1)
  refuses("between 0 and 1", risks, widths, threshold = 1)
  refuses("censored", risks, censored = 1)
  refuses("design_effect", risks, design_effect = NA)
})
