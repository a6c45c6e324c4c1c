# Past half a million rows the core takes another way to its bins, and reads before it profiles.

n <- 6e5
many <- withr::with_seed(1, {
  p <- plogis(rnorm(n, -1, 1.3))
  data.frame(p = p, y = rbinom(n, 1, p), w = rexp(n), g = sample.int(12, n, replace = TRUE))
})
bars_of <- \(x) attr(x, "origin")$calls[[1]]$distribution$bars

expect_sums <- function(x, d, bin, w = rep(1, nrow(d))) {
  sums <- unname(rowsum(cbind(1, w * d$y, w * d$p), bin))
  expect_equal(cbind(x$n, x$observed_total, x$expected_total), sums, tolerance = 1e-11)
}

test_that("many rows get the bins that sorting gives, and their whole histogram", {
  x <- calibration_bins(many, y, p)
  expect_sums(x, many, rep(1:10, each = n / 10)[rank(many$p)])
  expect_identical(x$upper, sort(many$p)[1:10 * n / 10])
  bars <- bars_of(x)
  cell <- findInterval(many$p, bars$lower)
  expect_equal(cbind(bars$events, bars$others), unname(rowsum(cbind(many$y, 1 - many$y), cell)) + 0)

  weighted <- calibration_bins(many, y, p, weights = w)
  expect_sums(weighted, many, findInterval(many$p, weighted$lower), many$w)
  expect_lt(max(abs(cumsum(weighted$weight) - 1:10 / 10 * sum(many$w))), max(many$w))
  expect_equal(sum(bars_of(weighted)$events), sum(many$w * many$y))

  z <- qlogis(many$p) + 1
  expect_identical(assign_bins(z), rep(1:10, each = n / 10)[rank(z)])
})

test_that("many counts are binned by their rates", {
  d <- transform(many, p = p * w, y = withr::with_seed(2, rpois(n, p * w)))
  d$y[seq(1, n, by = 11)] <- NA
  x <- suppressMessages(calibration_bins(d, y, p, type = "count", exposure = w))
  d <- na.omit(d)
  expect_sums(x, d, findInterval(d$p / d$w, x$lower * (1 - 1e-10)))
  expect_lt(max(abs(cumsum(x$exposure) - 1:10 / 10 * sum(d$w))), max(d$w))
})

test_that("many censored cases have survfit()'s risks and errors", {
  skip_if_not_installed("survival")
  d <- many[1:20000, ]
  causes <- factor(d$g %% 3, 0:2, c("censored", "relapse", "death"))
  for (time in list(d$w, round(d$w, 2))) {
    d$outcome <- survival::Surv(time, causes)
    x <- calibration_bins(d, outcome, p, event = "relapse", horizon = 1, censoring = "km", bins = 2)
    fit <- summary(survival::survfit(outcome ~ I(p > x$upper[[1]]), d, se.fit = FALSE), times = 1)
    expect_equal(x$observed, fit$pstate[, 2])
    d$outcome <- survival::Surv(time, causes == "relapse")
    x <- calibration_bins(d, outcome, p, horizon = 1, censoring = "km", bins = 2)
    fit <- summary(survival::survfit(outcome ~ I(p > x$upper[[1]]), d), times = 1)
    expect_equal(list(x$observed, x$std_error), list(1 - fit$surv, fit$std.err))
  }
})

test_that("many values on the edges of equal-width bins fall to the closed side", {
  hundredths <- round(100 * many$p)
  d <- transform(many, p = hundredths / 100)
  right <- calibration_bins(d, y, p, bins = bins_width(10))
  expect_sums(right, d, pmax(ceiling(hundredths / 10), 1))
  left <- calibration_bins(d, y, p, bins = bins_width(10, closed = "left"))
  expect_sums(left, d, pmin(hundredths %/% 10, 9))
})

test_that("missing values among many rows are dropped, whether they are common or rare", {
  common <- seq(1, n, by = 7)
  for (gaps in list(list(p = common), list(y = common), list(p = common, y = 5), list(p = 5))) {
    d <- many
    for (name in names(gaps)) {
      d[[name]][gaps[[name]]] <- NA
    }
    complete <- d[-unlist(gaps), ]
    expect_message(x <- calibration_bins(d, y, p), format(n - nrow(complete), big.mark = ","))
    expect_sums(x, complete, findInterval(complete$p, x$lower))
    expect_lte(diff(range(x$n)), 1)
  }
  d <- many
  d$y[common] <- NA
  d$p[[common[[500]]]] <- 1.5
  expect_error(calibration_bins(d, y, p), "must hold probabilities")
})

test_that("each of many groups is analysed as it would be alone", {
  d <- many[1:70000, ]
  d$y[seq(1, nrow(d), by = 9)] <- NA
  d$logit <- 12 * qlogis(d$p)
  alone <- d[d$g == 5, ]
  quietly <- suppressMessages
  bins <- quietly(calibration_bins(d, y, p, by = g))
  expect_equal(bins$observed[bins$g == 5], quietly(calibration_bins(alone, y, p))$observed)
  # Some of these round to a probability of 1.
  loss <- \(...) calibration_metrics(..., logits = TRUE, metrics = "log_loss")$estimate
  expect_equal(loss(na.omit(d), y, logit, by = g)[[5]], loss(na.omit(alone), y, logit))
})

test_that("keys are crossed whether or not their combinations fit an integer", {
  for (size in c(40, 50000)) {
    d <- data.frame(a = rep(rev(seq_len(size)), 2), p = 0.5, y = rep(0:1, each = size))
    d$b <- d$a * 7919 %% size + 0.5
    x <- calibration_bins(d, y, p, by = c(a, b), bins = 1)
    expect_identical(x$a, seq_len(size))
    expect_identical(x$b, d$b[match(x$a, d$a)])
    expect_identical(unique(x$n), 2)
  }
})
