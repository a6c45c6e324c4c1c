d <- events(2000)

test_that("the statistics follow their definitions", {
  d$p <- round(d$p, 2)
  x <- calibration_test(d, y, p)
  bins <- reference_table(d$y, d$p, assign_bins(d$p, 10))
  hl <- sum(
    (bins$observed_total - bins$expected_total)^2 / (bins$expected_total * (1 - bins$predicted))
  )
  z <- sum((d$y - d$p) * (1 - 2 * d$p)) / sqrt(sum((1 - 2 * d$p)^2 * d$p * (1 - d$p)))
  ratio <- deviance(glm(y ~ 0, binomial, d, offset = qlogis(p))) -
    deviance(glm(y ~ qlogis(p), binomial, d))
  path <- c(0, cumsum(rowsum(d$y - d$p, d$p))) / sqrt(sum(d$p * (1 - d$p)))
  expect_equal(x$statistic, c(hl, z, ratio, diff(range(path)), max(abs(path))))
  expect_equal(x$p_value[1:3], c(1 - pchisq(hl, 10), 2 * pnorm(-abs(z)), 1 - pchisq(ratio, 2)))
  expect_equal(calibration_test(d, y, p, in_sample = TRUE)$df[1], 8)
  expect_same_numbers(calibration_test(d, y, p, counts = k), calibration_test(repeated(d), y, p))
})

test_that("each test keeps its size and finds an overconfident model", {
  set.seed(1)
  p <- d$p[1:400]
  samples <- data.frame(sample = rep(1:2000, each = 400), p, y = rbinom(2000 * 400, 1, p))
  x <- calibration_test(samples, y, p, by = sample)
  rates <- tapply(x$p_value < 0.05, x$test, mean)
  expect_true(all(rates > 0.035 & rates < 0.065))
  expect_lt(max(calibration_test(d, y, q)$p_value), 1e-4)
})

test_that("rows sorted by outcome within ties do not look miscalibrated", {
  x <- calibration_test(
    truth = rep(c(0, 1, 0, 1), c(80, 20, 30, 70)),
    estimate = rep(c(0.2, 0.7), each = 100)
  )
  expect_gt(min(x$p_value), 0.9)
})

test_that("tests that a design makes invalid are left out, or refused by name", {
  expect_identical(calibration_test(d, y, p, cluster = id)$test, "spiegelhalter")
  expect_identical(calibration_test(d, amount, forecast)$test, c("kuiper", "kolmogorov_smirnov"))
  expect_refusal(
    calibration_test(d, y, p, weights = w, tests = "likelihood_ratio"),
    "not valid with weights, and one that allows for them is not implemented"
  )
  refuses <- \(test, pattern, ...) expect_refusal(calibration_test(d, ..., tests = test), pattern)
  refuses("kuiper", "with clusters, and one that allows for them is not impl", y, p, cluster = id)
  refuses("jeffreys", "counts independent cases, so is not valid with weights", y, p, weights = w)
  refuses("likelihood_ratio", "not implemented for a numeric outcome", amount, forecast)
  refuses("spiegelhalter", "not defined for a numeric outcome", amount, forecast)
  expect_refusal(calibration_metrics(d, y, p, metrics = "mse"), "called \"brier\" for events")
  expect_refusal(calibration_test(d, y, p, tests = "hosmer"), "`tests` must be among")
  expect_message(x <- calibration_test(truth = c(0, 1, 0), estimate = 1:3 / 4), "too few")
  expect_true(all(is.na(x$p_value)))
})

test_that("a variance is not estimated from a handful of events", {
  p <- seq(0.001, 0.002, length.out = 100)
  for (design in list(
    list(weights = rep(1:2, 50)),
    list(cluster = rep(1:50, 2)),
    list(type = "continuous")
  )) {
    expect_message(
      x <- rlang::inject(calibration_test(truth = 0 * p, estimate = p, !!!design)),
      "too few events"
    )
    expect_true(all(is.na(x$p_value)))
  }
})

test_that("a rating grade gets the one-sided tests, by name", {
  grades <- data.frame(pd = c(0.01, 0.05, 0.2, 0), loans = c(1000, 200, 5, 9), bad = c(15, 0, 5, 1))
  test <- function(..., data = grades) {
    calibration_test(data, cbind(bad, loans - bad), pd, by = c(grade = -loans), ...)
  }
  x <- test(tests = c("jeffreys", "binomial"))
  expect_identical(x$statistic, rep(c(15, 0, 1, 5), each = 2))
  expect_equal(x$p_value[1:2], c(0.0632284, 0.0824123), tolerance = 1e-6)
  expect_equal(x$p_value[c(4, 6, 8)], c(1, 0, 0.2^5))
  correlated <- test(tests = c("jeffreys", "binomial"), correlation = 0.12)
  expect_equal(correlated$p_value[1:2], c(0.0632284, 0.218226), tolerance = 1e-5)
  expect_identical(tibble::tbl_sum(correlated)[["Correlation"]], "0.12 for binomial")
  expect_false("Correlation" %in% names(tibble::tbl_sum(correlated[1, ])))
  expect_false(any(c("jeffreys", "binomial") %in% calibration_test(d, y, p)$test))
  expect_refusal(test(correlation = 0.1), "only for")
  expect_refusal(test(tests = "binomial", correlation = 1), "below 1")
  expect_refusal(calibration_test(d, y, p, weights = w, tests = "jeffreys"), "with weights")
})

test_that("the correlated binomial holds from one case to very many", {
  for (correlation in c(1e-9, 0.03, 0.5, 0.99)) {
    expect_equal(binomial_tail(1, 1, 0.02, correlation), 0.02)
    # The tails of a count sum to its mean.
    expect_equal(sum(vapply(1:30, binomial_tail, 0, 30, 0.1, correlation)), 3, tolerance = 1e-7)
  }
  expect_equal(binomial_tail(60, 1000, 0.01, 1e-12) / binomial_tail(60, 1000, 0.01, 0), 1)
  for (rate in c(0.001, 0.03, 0.6)) {
    vasicek <- pnorm((qnorm(0.01) - sqrt(0.88) * qnorm(rate)) / sqrt(0.12))
    expect_equal(binomial_tail(1e9 * rate, 1e9, 0.01, 0.12) / vasicek, 1, tolerance = 1e-4)
  }
})
