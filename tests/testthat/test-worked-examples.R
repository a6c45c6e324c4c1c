# Figures from two primers: one on choosing bins, one on grouped calibration tables.

twelve <- data.frame(p = 1:12 / 20, y = c(0, 0, 1, 0, 1, 0, 1, 1, 0, 1, 1, 0))

# Groups of equal predictions with these sizes and events.
grouped <- function(p, n, events, bins = bins_width(100)) {
  calibration_bins(truth = cbind(events, n - events), estimate = p, bins = bins)
}

test_that("twelve cases under three binnings", {
  expect_columns(
    calibration_bins(twelve, y, p, bins = 3),
    list(n = c(4, 4, 4), predicted = c(0.125, 0.325, 0.525), observed = c(0.25, 0.75, 0.5))
  )
  expect_columns(
    calibration_bins(twelve, y, p, bins = bins_width(2, c(0, 0.6))),
    list(n = c(6, 6), predicted = c(0.175, 0.475), observed = c(1, 2) / 3)
  )
  expect_columns(
    calibration_bins(twelve, y, p, bins = bins_breaks(c(0.05, 0.25, 0.45, 0.6))),
    list(
      n = 5:3,
      predicted = c(0.15, 0.375, 0.55),
      observed = c(0.4, 0.5, 2 / 3),
      gap = c(0.25, 0.125, 7 / 60)
    )
  )
})

test_that("one more event moves a bin by one over its size", {
  change <- grouped(c(0.2, 0.7), c(4, 20), c(2, 6))$observed -
    grouped(c(0.2, 0.7), c(4, 20), c(1, 5))$observed
  expect_equal(change, c(0.25, 0.05))
})

test_that("eighty policies in four groups", {
  x <- grouped(c(0.1, 0.3, 0.6, 0.8), 20, c(1, 7, 11, 18), bins = 4)
  expect_columns(
    x,
    list(
      expected_total = c(2, 6, 12, 16),
      observed = c(0.05, 0.35, 0.55, 0.9),
      gap = c(-0.05, 0.05, -0.05, 0.1)
    )
  )
  expect_columns(summary(x), list(n = 80, observed_total = 37, expected_total = 36))
})

test_that("the variance of a count comes from each case's own probability", {
  expect_columns(
    grouped(c(0.2, 0.6), 10, c(4, 8), bins = 1),
    list(predicted = 0.4, observed = 0.6, expected_total = 8, expected_sd = 2, z = 2)
  )
  expect_columns(
    grouped(c(0.1, 0.5), c(6, 4), c(2, 3), bins = 1),
    list(expected_total = 2.6, expected_sd = sqrt(1.54), z = 2.4 / sqrt(1.54))
  )
})

test_that("equal totals can hide opposite gaps", {
  expect_columns(grouped(c(0.2, 0.8), 10, c(2, 8)), list(expected_total = c(2, 8), gap = c(0, 0)))
  timid <- grouped(c(0.4, 0.6), 10, c(2, 8))
  expect_columns(timid, list(expected_total = c(4, 6), gap = c(-0.2, 0.2)))
  expect_equal(summary(timid)$oe_ratio, 1)
  x <- grouped(c(0.2, 0.6), 10, c(4, 4))
  expect_equal(x$gap, c(0.2, -0.2))
  expect_columns(summary(x), list(observed_total = 8, expected_total = 8))
})

test_that("the exercises on counts", {
  expect_columns(grouped(0.25, 40, 12), list(expected_total = 10, observed = 0.3, gap = 0.05))
  expect_columns(
    grouped(c(0.1, 0.4), c(15, 25), c(1, 12), bins = 1),
    list(expected_total = 11.5, observed_total = 13, observed = 0.325, predicted = 0.2875)
  )
  expect_equal(grouped(c(0.3, 0.7), 20, c(5, 15))$observed, c(0.25, 0.75))
})

test_that("equal accuracy says nothing about calibration", {
  d <- data.frame(events = c(2, 8), a = c(0.2, 0.8), b = c(0.4, 0.6))
  x <- calibration_metrics(
    d,
    cbind(events, 10 - events),
    c(a, b),
    metrics = c("accuracy", "oe_ratio", "ece")
  )
  expect_equal(x$estimate, c(0.8, 1, 0, 0.8, 1, 0.2))
  x <- calibration_metrics(
    truth = cbind(c(5, 15), c(15, 5)),
    estimate = c(0.3, 0.7),
    metrics = "accuracy",
    threshold = 0.4
  )
  expect_equal(x$estimate, 0.75)
})
