skip_if_not_installed("survival")
library(survival)

# survfit()'s risk, error and interval at the horizon, bin by bin.
survfit_bins <- function(d, outcome, bins, horizon, weights = NULL, cluster = NULL, state = NULL) {
  rows <- lapply(split(seq_len(nrow(d)), bins), function(i) {
    fit <- survfit(
      outcome[i] ~ 1,
      weights = weights[i],
      cluster = cluster[i],
      conf.type = "log-log",
      robust = !is.null(c(weights, cluster, state))
    )
    at <- summary(fit, times = horizon)
    if (is.null(state)) {
      return(c(1 - at$surv, at$std.err, 1 - at$upper, 1 - at$lower))
    }
    j <- match(state, fit$states)
    c(at$pstate[j], at$std.err[j], at$lower[j], at$upper[j])
  })
  setNames(as.data.frame(do.call(rbind, rows)), c("observed", "std_error", "conf_low", "conf_high"))
}

test_that("bins equal Kaplan-Meier, with ties, time 0 and events at the horizon", {
  d <- gbsg_risks()
  for (step in c(1, 365)) {
    d$when <- d$time %/% step * step
    x <- calibration_bins(d, Surv(when, status), risk, horizon = 1825, bins = 5, censoring = "km")
    bins <- assign_bins(d$risk, 5)
    expect_columns(x, survfit_bins(d, Surv(d$when, d$status), bins, 1825), 1e-8)
    expect_columns(
      x,
      list(
        n_events = tapply(d$status == 1 & d$when <= 1825, bins, sum),
        n_at_risk = tapply(d$when >= 1825, bins, sum),
        observed_total = x$n * x$observed
      )
    )
  }
})

test_that("bins equal Aalen-Johansen under competing risks", {
  d <- mgus_risks()
  x <- calibration_bins(
    d,
    Surv(time, cause),
    risk,
    horizon = 120,
    event = "progression",
    bins = 4,
    censoring = "km"
  )
  expected <- survfit_bins(
    d,
    Surv(d$time, d$cause),
    assign_bins(d$risk, 4),
    120,
    state = "progression"
  )
  expect_columns(x, expected, 1e-8)
  d$.pred_death <- d$risk
  expect_refusal(
    calibration_bins(d, Surv(time, cause), .pred_death, horizon = 120, event = "progression"),
    "different causes"
  )
  expect_refusal(calibration_bins(d, Surv(time, cause), risk, horizon = 120), "`event`.*\"death\"")
})

test_that("weights and clusters give survfit()'s robust error", {
  d <- transform(gbsg_risks(), w = 1 + pid %% 3 / 2, centre = pid %% 25)
  rule <- bins_breaks(c(0, 0.45, 0.6, 1))
  outcome <- Surv(d$time, d$status)
  bins <- assign_bins(d$risk, rule)
  x <- calibration_bins(
    d,
    outcome,
    risk,
    horizon = 1825,
    bins = rule,
    weights = w,
    censoring = "km"
  )
  expect_columns(x, survfit_bins(d, outcome, bins, 1825, d$w), 1e-8)
  x <- calibration_bins(
    d,
    outcome,
    risk,
    horizon = 1825,
    bins = rule,
    weights = w,
    cluster = centre,
    censoring = "km"
  )
  expect_columns(x, survfit_bins(d, outcome, bins, 1825, d$w, d$centre)[1:2], 1e-8)
})

test_that("counts, groups, along and split ties work with censoring", {
  d <- transform(gbsg_risks(), k = pid %% 4)
  rules <- list(bins_quantile(3, "split"), 2)
  run <- \(d, ...) {
    calibration_bins(d, Surv(time, status), risk, horizon = 900, along = age, bins = rules, ...)
  }
  expect_same_numbers(run(d, counts = k, by = meno), run(repeated(d), by = meno))
  expect_same_numbers(run(d, by = meno)[1:5, ], run(d[d$meno == 0, ]))
})

test_that("several horizons take a column each, or tidymodels' nested survival", {
  d <- gbsg_risks()
  x <- calibration_bins(d, Surv(time, status), c(risk, early), horizon = c(1825, 730), bins = 3)
  expect_equal(x$horizon, rep(c(730, 1825), each = 3))
  expect_same_numbers(
    x[1:3, ],
    calibration_bins(d, Surv(time, status), early, horizon = 730, bins = 3)
  )
  d$.pred <- Map(
    \(a, b) data.frame(.eval_time = c(730, 1825), .pred_survival = 1 - c(a, b)),
    d$early,
    d$risk
  )
  expect_same_numbers(
    calibration_bins(d, Surv(time, status), .pred, horizon = c(730, 1825), bins = 3),
    x
  )
  expect_same_numbers(
    calibration_bins(d, Surv(time, status), .pred, horizon = 1825, bins = 3),
    x[4:6, ]
  )
  expect_refusal(calibration_bins(d, Surv(time, status), .pred, horizon = 100), "730, 1825")
  expect_refusal(
    calibration_bins(d, Surv(time, status), risk, horizon = 1:2),
    "each of the 2 horizons"
  )
  d$.pred_survival <- 1 - d$risk
  expect_refusal(
    calibration_bins(d, Surv(time, status), .pred_survival, horizon = 1825),
    "risk is needed"
  )
})

test_that("a bin whose follow-up ends early is NA, and one without events has an interval", {
  outcome <- Surv(c(9, 9, 9, 1, 2, 3, 1, 2, 3), c(0, 0, 1, 1, 1, 0, 0, 1, 1))
  expect_message(
    x <- calibration_bins(truth = outcome, estimate = 1:9 / 10, horizon = 5, bins = 3),
    "follow-up ends"
  )
  expect_identical(x$observed, c(0, NA, 1))
  expect_identical(is.na(x$conf_low), c(FALSE, TRUE, FALSE))
  expect_gt(min(x$conf_high - x$conf_low, na.rm = TRUE), 0.4)
})

test_that("data that is not right-censored is refused", {
  p <- c(0.2, 0.4)
  run <- \(truth, ...) calibration_bins(truth = truth, estimate = p, ...)
  expect_refusal(run(Surv(1:2, 0:1)), "needs `horizon`")
  expect_refusal(run(Surv(c(-1, 2), 0:1), horizon = 1), "negative")
  expect_refusal(run(Surv(0:1, 2:3, 0:1), horizon = 1), "counting-process")
  expect_refusal(run(Surv(1:2, 2:3, type = "interval2"), horizon = 1), "interval-censored")
})
