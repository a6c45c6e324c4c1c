d <- events()

test_that("each group is binned on its own, and keys keep their types", {
  d$day <- as.Date("2020-01-01") + d$id %% 2
  d$site[1:60] <- c(NA, "")
  x <- calibration_bins(d, y, c(p, q), by = c(site, day), bins = 3)
  expect_identical(unique(x$site), c("north", "south", "west", NA))
  expect_s3_class(x$day, "Date")
  expect_identical(order(x$site, x$day, x$model, x$bin), seq_len(nrow(x)))
  for (site in unique(x$site)) {
    rows <- d$site %in% c(site, if (is.na(site)) "") & d$day == max(d$day)
    expected <- calibration_bins(d[rows, ], y, c(p, q), bins = 3)
    expect_same_numbers(x[x$site %in% site & x$day == max(d$day), ], expected)
  }
})

test_that("keys of any type make the same groups, small or large", {
  big <- events(6e5)
  big$half <- big$id %% 2L
  expected <- calibration_bins(big[big$half == 1, ], y, p)
  for (key in list(
    big$half,
    big$half * 1e9L,
    big$half + 0.5,
    factor(big$half),
    letters[big$half + 1],
    big$half == 1
  )) {
    expect_same_numbers(calibration_bins(big, y, p, by = key)[11:20, ], expected)
  }
  text <- c("caf\u00e9", iconv("caf\u00e9", "UTF-8", "latin1"))[d$y + 1]
  expect_equal(calibration_bins(d, y, p, by = text, bins = 1)$n, 600)
  expect_refusal(calibration_bins(d, y, p, by = replace(site, 1, "North")), "case or spaces")
})

test_that("group_by() and long data work, and clashing names are refused", {
  skip_if_not_installed("dplyr")
  expect_equal(
    calibration_bins(dplyr::group_by(d, site), y, p),
    calibration_bins(d, y, p, by = site)
  )
  long <- data.frame(model = rep(c("p", "q"), each = 600), y = d$y, risk = c(d$p, d$q))
  x <- calibration_bins(long, y, risk, by = model)
  wide <- calibration_bins(d, y, c(p, q))
  expect_identical(names(x), names(wide))
  expect_identical(x$model, wide$model)
  expect_same_numbers(x, wide)
  expect_refusal(calibration_bins(long, y, c(risk, 1 - risk), by = model), "\"model\"")
  expect_refusal(calibration_bins(d, y, p, by = c(bin = site)), "\"bin\"")
})

test_that("counts give the result of repeated rows under every rule and design", {
  d$p <- round(d$p, 1)
  rules <- list(c(3, 50), bins_quantile(c(7, 900), "split"), bins_width("auto", min_n = 40))
  same <- function(..., bins = rules) {
    expected <- calibration_bins(repeated(d), ..., bins = bins)
    expect_same_numbers(calibration_bins(d, ..., counts = k, bins = bins), expected)
  }
  same(y, c(p, q), by = site)
  same(amount, forecast, along = age)
  same(y, p, cluster = id)
  same(amount, forecast, weights = w, bins = 6)
  same(y, q, weights = w, cluster = id, bins = 6)
})

test_that("cbind() and frequency weights are counts, past 2^31 too", {
  d <- data.frame(hit = c(2, 0, 7, 5), miss = c(8, 4, 3, 0), p = c(0.2, 0.3, 0.6, 0.9))
  long <- data.frame(
    y = rep(rep(1:0, each = 4), c(d$hit, d$miss)),
    p = rep(c(d$p, d$p), c(d$hit, d$miss))
  )
  expect_same_numbers(
    calibration_bins(d, cbind(hit, miss), p, bins = 3),
    calibration_bins(long, y, p, bins = 3)
  )
  expect_refusal(
    calibration_bins(d, cbind(hit, miss), p, bins = bins_quantile(2, "split")),
    "cbind"
  )
  huge <- calibration_bins(
    truth = 0:1,
    estimate = c(0.4, 0.4),
    counts = c(2e9L, 2e9L),
    bins = bins_quantile(4, "split")
  )
  expect_columns(huge, list(n = rep(1e9, 4), observed = c(0, 0, 1, 1)))
  skip_if_not_installed("hardhat")
  d <- events()
  x <- calibration_bins(d, y, p, weights = hardhat::frequency_weights(k))
  expect_same_numbers(x, calibration_bins(repeated(d), y, p))
  x <- calibration_bins(d, y, p, weights = hardhat::importance_weights(w))
  expect_same_numbers(x, calibration_bins(d, y, p, weights = w))
})

test_that("weights move the cuts and the means, and their scale only the totals", {
  x <- calibration_bins(d, y, p, weights = w, bins = 7)
  bins <- reference_quantile_bins(d$p, 7, weights = d$w)
  total <- \(x) as.vector(rowsum(x, bins))
  expect_columns(
    x,
    list(n = tabulate(bins), weight = total(d$w), predicted = total(d$w * d$p) / total(d$w))
  )
  expect_columns(x, list(observed_total = total(d$w * d$y), expected_total = total(d$w * d$p)))
  totals <- c("weight", "observed_total", "expected_total")
  for (scale in c(1e-300, 7, 1e300)) {
    scaled <- calibration_bins(d, y, p, weights = w * scale, bins = 7)
    scaled[totals] <- lapply(scaled[totals], `/`, scale)
    expect_same_numbers(scaled, x)
  }
  tied <- round(d$p, 1)
  expect_equal(
    calibration_bins(d, y, tied, weights = rep(0.1, 600))$n,
    calibration_bins(d, y, tied)$n
  )
})

test_that("rows of weight zero are absent, whatever they hold", {
  expect_silent(
    x <- calibration_bins(d, amount * k / k, ifelse(k == 0, Inf, forecast), weights = k)
  )
  expect_same_numbers(x, calibration_bins(d[d$k > 0, ], amount, forecast, weights = k))
})

test_that("standard errors equal survey::svyby()'s", {
  skip_if_not_installed("survey")
  rule <- bins_breaks(c(0, 0.2, 0.4, 0.6, 1))
  d$bin <- assign_bins(d$p, rule)
  d$gap <- d$amount - d$p
  errors <- \(formula, design) {
    unname(survey::SE(survey::svyby(formula, ~bin, design, survey::svymean)))
  }
  check <- function(design, ...) {
    expect_equal(
      calibration_bins(truth = y, estimate = p, bins = rule, ...)$std_error,
      errors(~y, design)
    )
    x <- calibration_bins(truth = amount, estimate = p, bins = rule, ...)
    expect_equal(x$std_error, errors(~amount, design))
  }
  check(survey::svydesign(~1, weights = ~w, data = d), data = d, weights = w)
  check(survey::svydesign(~id, weights = ~w, data = d), data = d, weights = w, cluster = paste(id))
  check(survey::svydesign(~id, weights = ~ rep(1, 600), data = d), data = d, cluster = id)
  stratified <- survey::svydesign(~id, strata = ~site, weights = ~w, data = d, nest = TRUE)
  replicated <- survey::as.svrepdesign(stratified, "JKn")
  for (design in list(stratified, replicated, subset(stratified, age > 40))) {
    check(design, data = design)
  }
  x <- calibration_bins(stratified, y, p, by = site, bins = rule)
  expect_equal(x$std_error[x$site == "south"], errors(~y, subset(stratified, site == "south")))
  expect_refusal(calibration_bins(stratified, y, p, weights = w), "own weights")
})

test_that("an interval that is asked for by name uses the textbook's effective size", {
  x <- calibration_bins(d, y, p, weights = w, cluster = id, bins = 4, interval = "wilson")
  bins <- reference_quantile_bins(d$p, 4, weights = d$w)
  size <- pmin(x$observed * (1 - x$observed) / x$std_error^2, x$n)
  t <- qt(0.975, as.vector(tapply(d$id, bins, \(id) length(unique(id)))) - 1)
  expect_equal((x$observed - x$conf_low)^2 * size, t^2 * x$conf_low * (1 - x$conf_low))
  expect_false("expected_sd" %in% names(x))
  none <- calibration_bins(d, 0 * y, p, weights = w, bins = 1)
  expect_equal(none$conf_high, 1 / (1 + sum(d$w)^2 / sum(d$w^2) / qnorm(0.975)^2))
})

test_that("a bin within one cluster has no standard error, interval or z", {
  x <- calibration_bins(d, y, p, cluster = ifelse(p < 0.5, 0, id), bins = bins_width(2))
  for (column in x[c("std_error", "conf_low", "conf_high", "z")]) {
    expect_identical(is.na(column), c(TRUE, FALSE))
  }
})

test_that("along bins on another column", {
  x <- calibration_bins(d, y, p, along = age, bins = 5)
  bins <- assign_bins(d$age, 5)
  expect_columns(x, c(reference_table(d$y, d$p, bins), list(along = tapply(d$age, bins, mean))))
  expect_equal(range(calibration_bins(d, y, p, along = age, bins = bins_width(3))$upper), c(40, 80))
})

test_that("designs that make no sense name their cause", {
  expect_refusal(calibration_bins(d, y, p, weights = w - 1), "`weights`.*negative")
  expect_refusal(calibration_bins(d, y, p, counts = w), "`counts`.*whole")
  expect_refusal(calibration_bins(d, y, p, weights = 0 * w), "no usable rows")
  expect_refusal(calibration_bins(d, y, p, cluster = rep("a", 600)), "only one cluster")
  expect_refusal(
    calibration_bins(d, y, p, weights = w, bins = bins_quantile(5, "split")),
    "weights"
  )
  expect_refusal(calibration_bins(d, y, p, along = complex(real = age)), "`along`.*numbers")
  expect_refusal(calibration_bins(d, y, p, horizon = 5), "Surv")
})
