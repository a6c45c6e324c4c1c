# A calibrated model must not be told that it is wrong. Each sample is one group of a single call.
# bench/simulate-promises.R does the same over many more settings.

stacked <- function(n, make, samples = 300) {
  set.seed(1)
  cbind(make(n * samples), sample = rep(seq_len(samples), each = n))
}
covers <- \(x, truth = x$predicted) (x$conf_low <= truth & truth <= x$conf_high) %in% TRUE
throughout <- \(x) mean(tapply(covers(x), x$sample, all))
width <- \(x) x$conf_high - x$conf_low

premiums <- function(n) {
  rate <- exp(rnorm(n, -2.5, 0.4))
  data.frame(p = 500 * rate, y = rpois(n, rate) * rlnorm(n, -0.5) * 500, w = rlnorm(n, 0, 1.2))
}
rare <- function(n) {
  p <- plogis(rnorm(n, -2.8, 0.6))
  data.frame(p, y = rbinom(n, 1, p), w = rlnorm(n, 0, 1.5))
}
in_clusters <- function(n) {
  id <- sample(8, n, TRUE, (1:8)^2) + 8 * ((seq_len(n) - 1) %/% 1000)
  x <- rnorm(n)
  data.frame(id, p = pnorm(x / sqrt(1.2)), y = x + rnorm(max(id), 0, sqrt(0.2))[id] + rnorm(n) > 0)
}
competing <- function(n) {
  x <- rnorm(n, 0, 0.8)
  hazard <- 0.4 * exp(x)
  ends <- cbind(pmin(rexp(n, 0.4 * exp(0.7 * x)), runif(n, 0, 1.6)), rexp(n, hazard), rexp(n, 0.4))
  d <- data.frame(p = hazard / (hazard + 0.4) * -expm1(-hazard - 0.4))
  d$y <- survival::Surv(pmin(ends[, 1], ends[, 2], ends[, 3]), factor(max.col(-ends, "first") - 1))
  d
}

expect_promises_kept <- function(d, ...) {
  run <- \(f, ...) suppressMessages(f(d, y, p, by = sample, ...))
  bins <- run(calibration_bins, ...)
  expect_gt(mean(covers(bins)[!is.na(bins$observed)]), 0.935)
  expect_lt(mean(abs(bins$z) > 1.96, na.rm = TRUE), 0.06)
  all <- run(calibration_bins, ..., simultaneous = TRUE)
  expect_gt(throughout(all[!is.na(all$observed), ]), 0.92)
  expect_gt(throughout(run(calibration_curve, ..., simultaneous = TRUE)), 0.9)
  null <- c(oe_ratio = 1, slope = 1, ece = 0, rmsce_debiased = 0)
  x <- run(calibration_metrics, ..., metrics = names(null), bins = 5)
  expect_gt(min(tapply(covers(x, null), x$metric, mean)), 0.915)
  x <- run(calibration_test, ...)
  expect_lt(max(tapply((x$p_value < 0.05) %in% TRUE, x$test, mean)), 0.085)
}

test_that("skewed numbers keep their rates, with and without weights", {
  d <- stacked(1500, premiums)
  expect_promises_kept(d)
  expect_promises_kept(d, weights = w)
  expect_gte(min(calibration_bins(d, y, p, by = sample, bins = 50)$conf_low), 0)
  expect_gte(min(unlist(calibration_curve(d, y, p, by = sample)[c("observed", "conf_low")])), 0)
  verdicts <- lapply(split(d, d$sample), \(d) calibration_sensitivity(d, y - 30, p - 30)$verdict)
  expect_lt(mean(vapply(verdicts, \(x) any(x != "no evidence"), NA)), 0.05)
  expect_gt(mean(calibration_test(d, y, 0.55 * p, by = sample)$p_value < 0.05), 0.8)
})

test_that("counts and amounts keep their rates over very unequal exposures", {
  exposed <- function(n) {
    e <- rlnorm(n, -1, 1.5)
    p <- e * rlnorm(n, 0, 0.6)
    data.frame(e, p, y = rnbinom(n, 1, mu = p), w = rlnorm(n))
  }
  d <- stacked(400, exposed)
  expect_promises_kept(d, type = "count", exposure = e)
  d$p <- d$p / 10
  d$y <- rpois(nrow(d), d$p)
  expect_promises_kept(d, type = "count", exposure = e, weights = w)
  d$y <- rgamma(nrow(d), rpois(nrow(d), 5 * d$p), 5)
  expect_promises_kept(d, type = "amount", exposure = e)
})

test_that("unequal weights and few unequal clusters keep their rates", {
  expect_promises_kept(stacked(2000, rare), weights = w)
  expect_promises_kept(stacked(1000, in_clusters), cluster = id)
})

test_that("competing risks keep their rates when the sick leave sooner", {
  skip_if_not_installed("survival")
  expect_promises_kept(stacked(800, competing), horizon = 1, event = "1")
})

test_that("tame data pays next to nothing", {
  d <- stacked(500, \(n) data.frame(p = rnorm(n), noise = rnorm(n), w = rlnorm(n)), 50)
  against_t <- function(...) {
    run <- \(...) width(calibration_bins(d, estimate = p, by = sample, ...))
    mean(run(...) / run(..., interval = "t"))
  }
  expect_lt(against_t(truth = p + noise), 1.03)
  # Exposures make heavy cases more precise, so Kish's size must not be forced on them.
  expect_lt(against_t(truth = p + noise / sqrt(w), weights = w, bins = 2), 1.08)

  d <- transform(stacked(1e5, rare, 1), w = ifelse(y == 1, 1, 40))
  d <- d[d$y == 1 | runif(1e5) < 1 / 40, ]
  run <- \(...) width(calibration_bins(d, y, p, weights = w, ...))
  expect_lt(median(run() / run(interval = "wilson")), 1.03)
  expect_lt(median(run(simultaneous = TRUE) / run()), 1.6)
})

test_that("the intervals of the binned errors hold wherever the error lies", {
  d <- stacked(3000, \(n) data.frame(p = (1:10 - 0.5) / 10, u = runif(n)))
  for (gap in list(rep(0.04, 10), replace(numeric(10), 5, 0.15), replace(numeric(10), 1, 0.1))) {
    x <- calibration_metrics(d, u < p + gap, p, by = sample, metrics = c("ece", "rmsce_debiased"))
    covered <- tapply(covers(x, c(mean(gap), sqrt(mean(gap^2)))), x$metric, mean)
    expect_gt(min(covered), 0.92)
    expect_gt(median(x$conf_low[x$metric == "rmsce_debiased"]), 0)
  }
})

test_that("a calibrated isotonic curve stays within its simultaneous band", {
  d <- stacked(400, \(n) transform(data.frame(p = runif(n)), y = runif(n) < p), 200)
  x <- calibration_curve(d, y, p, by = sample, method = "isotonic", simultaneous = TRUE)
  expect_gt(mean(tapply(x$null_low <= x$observed & x$observed <= x$null_high, x$sample, all)), 0.9)
})

test_that("what is unknown is not taken for no gap", {
  x <- calibration_bins(truth = numeric(60), estimate = 1:60, type = "continuous", bins = 2)
  expect_identical(c(x$conf_low, x$conf_high, x$z), rep(c(0, Inf, NA), each = 2))
  d <- data.frame(id = rep(1:4, each = 50), y = 1:200 %% 10 > 0)
  expect_message(
    x <- calibration_metrics(d, y, id / 10, cluster = id, metrics = "rmsce_debiased"),
    "one cluster"
  )
  expect_identical(x$estimate, NA_real_)
  lone <- calibration_metrics(truth = c(1, 1, 1), estimate = 1:3 / 100, metrics = "rmsce_debiased")
  expect_gt(lone$estimate, 0.9)
})

test_that("the isotonic band holds for claims, amounts and samples drawn by outcome", {
  holds <- function(d, ...) {
    x <- calibration_curve(d, y, p, by = sample, method = "isotonic", simultaneous = TRUE, ...)
    mean(tapply(x$null_low <= x$observed & x$observed <= x$null_high, x$sample, all))
  }
  d <- stacked(1000, premiums, 100)
  expect_gt(holds(d), 0.9)
  expect_gt(holds(transform(d, y = p * rlnorm(1e5, -0.72, 1.2))), 0.9)
  d <- transform(stacked(3000, rare, 100), w = ifelse(y == 1, 1, 10))
  expect_gt(holds(d[d$y == 1 | runif(3e5) < 0.1, ], weights = w), 0.9)
})

test_that("a few large losses widen the bins that they missed", {
  losses <- function(n) {
    p <- rlnorm(n, 0, 0.5)
    data.frame(p, y = p * ifelse(runif(n) < 0.002, 100, rgamma(n, 2, 2) * 0.8 / 0.998))
  }
  d <- stacked(4000, losses, 60)
  expect_gt(throughout(calibration_bins(d, y, p, by = sample, simultaneous = TRUE)), 0.92)
  verdicts <- lapply(split(d, d$sample), \(d) calibration_sensitivity(d, y, p)$verdict)
  expect_lt(mean(vapply(verdicts, \(x) any(x != "no evidence"), NA)), 0.06)
})

test_that("censoring need not have proportional hazards, nor be spread over time", {
  skip_if_not_installed("survival")
  censorings <- list(
    \(x) pmin(rexp(length(x), 0.3 * exp(0.7 * x)), runif(length(x), 0.5, 1.5)),
    \(x) ifelse(runif(length(x)) < plogis(1.5 * x), 0.5, 2)
  )
  for (censoring in censorings) {
    d <- stacked(4000, \(n) data.frame(x = rnorm(n, 0, 0.8)), 100)
    ends <- cbind(rexp(4e5, 0.4 * exp(d$x)), censoring(d$x))
    d$y <- survival::Surv(pmin(ends[, 1], ends[, 2]), ends[, 1] < ends[, 2])
    metrics <- c("oe_ratio", "slope")
    risk <- -expm1(-0.4 * exp(d$x))
    x <- calibration_metrics(d, y, risk, by = sample, horizon = 1, metrics = metrics)
    expect_gt(min(tapply(covers(x, 1), x$metric, mean)), 0.89)
    expect_lt(max(abs(tapply(x$estimate, x$metric, mean) - 1)), 0.025)
  }
})

test_that("sampling by size is as precise as the survey package says", {
  skip_if_not_installed("survey")
  set.seed(1)
  size <- rlnorm(50000, 3, 1.2)
  p <- sample(size, 400, TRUE, size)
  d <- data.frame(p, y = 0.8 * p * rgamma(400, 25, 25), w = 1 / p)
  design <- survey::svydesign(~1, weights = ~w, data = d)
  want <- diff(c(confint(survey::svyratio(~y, ~p, design), df = 399)))
  expect_equal(
    width(calibration_metrics(design, y, p, metrics = "oe_ratio")),
    want,
    tolerance = 0.02
  )
  expect_lt(width(calibration_metrics(d, y, p, weights = w, metrics = "oe_ratio")), 1.15 * want)
})

test_that("a comparison allows for the large values that its sample lacks", {
  d <- stacked(500, \(n) data.frame(mean = rlnorm(n, 0, 0.7), noise = rlnorm(n, -1.125, 1.5)), 200)
  # Too low and too high by as much have the same squared error.
  models <- cbind(low = 0.8 * d$mean, high = 1.2 * d$mean)
  x <- calibration_compare(d, mean * noise, models, by = sample, metrics = "mse", times = 200)
  expect_gt(mean(covers(x, 0)), 0.92)
  expect_identical(x$p_value > 0.05, covers(x, 0))
})

test_that("a partial match in the package fails a test", {
  expect_error(
    withCallingHandlers(calibins:::field_name(list(labels = "y")), warning = on_partial_match),
    "partial match of 'label'"
  )
})

test_that("a handful of skewed amounts keep their rates, and steady ones keep their width", {
  amounts <- \(sigma) {
    \(n) transform(data.frame(p = rlnorm(n, 3, 0.3)), y = p * rlnorm(n, -sigma^2 / 2, sigma))
  }
  for (n in c(8, 20)) {
    d <- stacked(n, amounts(1.5), 1000)
    expect_gt(
      mean(covers(calibration_metrics(d, y, p, by = sample, metrics = "oe_ratio"), 1)),
      0.93
    )
    expect_gt(mean(covers(calibration_bins(d, -y, -p, by = sample, bins = 1))), 0.93)
  }
  # The floor on the skew is only for outcomes of one sign, so a shift below zero removes it.
  d <- stacked(20, \(n) transform(data.frame(p = runif(n, 9, 11)), y = rnorm(n, p)), 50)
  run <- \(shift) width(calibration_bins(d, y - shift, p - shift, by = sample, bins = 1))
  expect_equal(run(0), run(10))
})

test_that("a path of few effective claims is not tested", {
  d <- stacked(400, premiums, 1)
  d$w <- rep(c(40, rep(1, 49)), 8)
  expect_gte(sum(d$y > 0), 25)
  expect_false(anyNA(calibration_test(d, y, p)$p_value))
  expect_message(x <- calibration_test(d, y, p, weights = w), "events")
  expect_true(all(is.na(x$p_value)))
})

test_that("the slope keeps its rate when nearly all the sickest leave at once", {
  d <- stacked(1000, \(n) data.frame(x = rnorm(n, 0, 0.8)), 600)
  ends <- cbind(rexp(nrow(d), 0.4 * exp(d$x)), ifelse(runif(nrow(d)) < plogis(1.5 * d$x), 0.5, 2))
  y <- survival::Surv(pmin(ends[, 1], ends[, 2]), ends[, 1] <= ends[, 2])
  x <- calibration_metrics(d, y, -expm1(-0.4 * exp(x)), by = sample, horizon = 1, metrics = "slope")
  expect_gt(mean(covers(x, 1)), 0.925)
})

expect_as_calibrated <- function(d, metrics, tolerance, ...) {
  x <- suppressMessages(calibration_metrics(d, y, p, by = sample, metrics = metrics, ...))
  x <- x[!is.na(x$estimate), ]
  ratios <- tapply(x$if_calibrated, x$metric, mean) / tapply(x$estimate, x$metric, mean)
  expect_lt(max(abs(ratios - 1)), tolerance)
}

test_that("under weights, a curve's distances are about what `if_calibrated` says", {
  d <- stacked(
    400,
    \(n) transform(data.frame(p = runif(n, 0.01, 0.99), w = rlnorm(n)), y = runif(n) < p),
    100
  )
  expect_as_calibrated(d, c("ici", "emax", "miscalibration"), 0.2, weights = w)
})

risks <- function(n, mean, sd) {
  p <- plogis(rnorm(n, mean, sd))
  data.frame(p, y = rbinom(n, 1, p))
}

test_that("`if_calibrated` allows for a sample drawn by outcome, by prediction or by both", {
  d <- stacked(3000, \(n) risks(n, -3, 1), 100)
  for (kept in list(pmax(d$y, 0.1), pmin(2 * d$p, 1), pmax(d$y, pmin(2 * d$p, 1)))) {
    drawn <- cbind(d, w = 1 / kept)[runif(nrow(d)) < kept, ]
    expect_as_calibrated(drawn, c("ici", "miscalibration"), 0.15, weights = w)
  }
})

test_that("`if_calibrated` allows for the variance that unequal weights hide", {
  d <- stacked(60, \(n) cbind(risks(n, -1, 1), w = rlnorm(n)))
  expect_as_calibrated(d, "rmsce_debiased", 0.2, weights = w)
})

test_that("`if_calibrated` holds for predictions that are all but certain, and for few counts", {
  expect_as_calibrated(stacked(2000, \(n) risks(n, 0, 15), 150), c("ici", "emax"), 0.15)
  counts <- stacked(30, \(n) transform(data.frame(p = rlnorm(n)), y = rpois(n, p)))
  expect_as_calibrated(counts, c("e50", "emax"), 0.15, type = "count")
})

test_that("`if_calibrated` follows a spread that grows with the prediction", {
  d <- stacked(400, \(n) transform(data.frame(p = rlnorm(n)), y = p * rgamma(n, 4, 4)), 100)
  expect_as_calibrated(d, c("ici", "emax"), 0.2)
})

test_that("a few survivors who all stay well do not refute a high risk", {
  # Of 72 cases, 44 have the event, 25 leave, and 3 reach the horizon.
  y <- survival::Surv(rep(c(0.2, 0.5, 2), c(44, 25, 3)), rep(1:0, c(44, 28)))
  x <- calibration_bins(truth = y, estimate = rep(0.85, 72), horizon = 1, bins = 1)
  # The beta product, with three quarters of a further event.
  set.seed(1)
  product <- 1 - quantile(rbeta(1e5, 28, 44) * rbeta(1e5, 3, 0.75), 0.025, names = FALSE)
  expect_equal(x$conf_high, product, tolerance = 0.04)
  # Greenwood's error alone puts the prediction four errors away.
  expect_lt(abs(x$z), 2.5)
})

test_that("the slope keeps its rate when a handful of losses carry the variance", {
  losses <- function(n) {
    p <- rlnorm(n, 0, 0.5)
    data.frame(p, y = p * ifelse(runif(n) < 0.005, 40, rgamma(n, 10, 10) * 0.8 / 0.995))
  }
  d <- stacked(1000, losses)
  expect_gt(mean(covers(calibration_metrics(d, y, p, by = sample, metrics = "slope"), 1)), 0.93)
})

test_that("a small bin of zeros learns from the only other bin what it lacks", {
  d <- data.frame(p = c(seq(0.01, 0.03, length.out = 270), seq(0.04, 0.07, length.out = 30)), y = 0)
  d$y[c(50, 120, 200, 260)] <- 1
  x <- calibration_bins(d, y, p, type = "continuous", bins = bins_breaks(c(0, 0.035, 1)))
  expect_gt(x$conf_high[[2]], poisson.test(0, 30)$conf.int[[2]])
  expect_lt(abs(x$z[[2]]), 1.96)
})
