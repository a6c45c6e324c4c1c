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
    "not valid with weights"
  )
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
