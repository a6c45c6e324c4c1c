test_that("edges are closed on one side, and a value within rounding of an edge is on it", {
  expect_equal(assign_bins(0:5 / 5, bins_width(5)), c(1, 1:5))
  expect_equal(assign_bins(0:5 / 5, bins_width(5, closed = "left")), c(1:5, 5))
  expect_equal(assign_bins(c(0.1 + 0.2, 0.3, 0.3 + 1e-12), bins_width(10)), c(3, 3, 4))
  expect_equal(assign_bins(c(1 - 0.9, 0.1), bins_width(10, closed = "left")), c(2, 2))
  expect_equal(assign_bins(c(0, 1e-300, 1e-100), bins_breaks(c(0, 1e-200, 1))), c(1, 1, 2))
  set.seed(1)
  x <- rnorm(5000)
  breaks <- c(-Inf, -1, 0, 0.1, Inf)
  expect_identical(assign_bins(x, bins_breaks(breaks)), cut(x, breaks, labels = FALSE))
})

test_that("the default range is 0 to 1 for probabilities and the data's otherwise", {
  d <- events()
  edges <- \(x) range(x$lower, x$upper)
  expect_equal(edges(calibration_bins(d, y, p, bins = bins_width(2))), 0:1)
  expect_equal(edges(calibration_bins(d, y, p, bins = bins_width(3, "data"))), range(d$p))
  expect_equal(
    edges(calibration_bins(d, amount, forecast, bins = bins_width(3))),
    range(d$forecast)
  )
  expect_equal(assign_bins(c(7, 7), bins_width(4)), c(1, 1))
  expect_refusal(calibration_bins(d, y, p, bins = bins_width(3, c(0.2, 1))), "`range` must cover")
  expect_refusal(calibration_bins(d, y, p, bins = bins_breaks(c(0, 0.5))), "`breaks` must cover")
})

test_that("empty bins have no row, however many there are", {
  x <- calibration_bins(truth = c(0, 1, 1), estimate = c(0, 0.5, 1), bins = bins_width(1e7))
  expect_equal(x$bin, c(1, 5e6, 1e7))
})

test_that("min_n merges a small bin into its smaller neighbour", {
  x <- rep(1:5, c(9, 2, 6, 8, 1))
  table <- calibration_bins(truth = x + 0.5, estimate = x, bins = bins_breaks(0:5, min_n = 5))
  expect_columns(
    table,
    list(bin = c(1, 2, 4), n = c(9, 8, 9), lower = c(0, 1, 3), upper = c(1, 3, 5))
  )
  set.seed(2)
  for (ties in c("keep", "split")) {
    d <- data.frame(y = rbinom(200, 1, 0.4), p = round(runif(200), 1))
    rule <- bins_quantile(40, ties, min_n = 17)
    table <- calibration_bins(d, y, p, bins = rule)
    expect_gte(min(table$n), 17)
    expect_columns(table, reference_table(d$y, d$p, assign_bins(d$p, rule)))
  }
  expect_equal(assign_bins(1:4, bins_quantile(4, min_n = 99)), rep(1, 4))
})

test_that("auto is the cube root of each group's cases, rounded up", {
  d <- data.frame(g = rep(1:3, c(27, 28, 1000)), y = 0, p = seq(0, 1, length.out = 1055))
  for (rule in list("auto", bins_width("auto"))) {
    x <- calibration_bins(d, y, p, by = g, bins = rule)
    expect_equal(as.vector(tapply(x$n_bins, x$g, max)), c(3, 4, 10))
  }
})

test_that("assign_bins() leaves missing values missing", {
  expect_identical(assign_bins(c(3, NA, 1, NaN), 2), c(2L, NA, 1L, NA))
  expect_identical(assign_bins(numeric()), integer())
  expect_identical(assign_bins(NA), NA_integer_)
  expect_refusal(assign_bins(1:4, c(2, 3)), "one rule")
  expect_refusal(assign_bins(c(1, Inf)), "infinite")
})

test_that("bad rules are refused by name", {
  for (n in list(0, 2.5, NA, "ten", 1e7 + 1, numeric())) {
    expect_refusal(bins_quantile(n), "`n` must be")
  }
  expect_refusal(bins_quantile(ties = "drop"), "`ties`")
  expect_refusal(bins_width(range = c(1, 0)), "`range`")
  expect_refusal(bins_width(min_n = 0), "`min_n`")
  expect_refusal(bins_breaks(c(0, 0.5, 0.5)), "`breaks`")
  expect_refusal(calibration_bins(events(), y, p, bins = 0:10 / 10), "`bins`")
})

test_that("rules print, and their labels tell them apart", {
  expect_output(print(bins_width(c(5, 9), min_n = 3)), "5, 9 equal-width bins.*at least 3 cases")
  x <- calibration_bins(events(), y, p, bins = list(4, bins_quantile(4, "split"), 4))
  expect_identical(
    levels(x$binning),
    c("4 bins, ties kept together", "4 bins, ties split by row order")
  )
})
