# The size of each test, the coverage of each interval, the accuracy of
# `if_calibrated`, and the verdicts of calibration_sensitivity().

source("bench/harness.R")

# Enough that the simulation's own error is at most half a point.
sample_counts <- c(`200` = 10000, `2000` = 4000, `20000` = 2000)


predictions <- list(
  usual = \(n) plogis(rnorm(n, -0.7, 1.1)),
  rare = \(n) plogis(rnorm(n, -4.4, 1)),
  tied = \(n) sample(c(0.05, 0.15, 0.3, 0.5, 0.8), n, replace = TRUE)
)
with_intervals <- c(
  "oe_ratio",
  "mean_gap",
  "intercept",
  "slope",
  "joint_intercept",
  "brier",
  "log_loss",
  "auc",
  "accuracy",
  "sensitivity",
  "specificity"
)

# A calibrated model's metrics in the population that `p` stands for.
true_values <- function(p) {
  counts <- c(p, 1 - p)
  x <- calibration_metrics(
    truth = rep(1:0, each = length(p)),
    estimate = c(p, p),
    weights = counts,
    metrics = with_intervals
  )
  setNames(x$estimate, x$metric)
}

draw <- function(p, samples = 2000) {
  data.frame(
    sample = rep(seq_len(samples), each = length(p) / samples),
    p = p,
    y = rbinom(length(p), 1, p)
  )
}

# Every metric's estimate alone, without the simulations behind `if_calibrated`.
estimates <- function(data, truth, estimate, by, metrics) {
  given <- calibins:::enquo_given(truth, estimate, by)
  study <- calibins:::read_study(data, given, calibins:::new_settings(NULL), NULL)
  options <- calibins:::request_options(NULL)
  request <- calibins:::new_request(study, metrics, calibins:::as_rules(10, TRUE), options, FALSE)
  calibins:::compute_statistics(study, request)
}

study <- function(shape, n) {
  add <- \(kind, values) {
    Map(
      \(name, value) {
        record(kind = kind, statistic = name, setting = paste(shape, n), value = value)
      },
      names(values),
      values
    )
  }
  make <- predictions[[shape]]
  samples <- sample_counts[[as.character(n)]]
  d <- draw(make(n * samples), samples)
  tests <- calibration_test(d, y, p, by = sample)
  add("size", 100 * tapply(tests$p_value < 0.05, tests$test, mean, na.rm = TRUE))

  x <- calibration_metrics(d, y, p, by = sample, metrics = with_intervals)
  truth <- true_values(make(2e6))[x$metric]
  covered <- 100 *
    tapply(x$conf_low <= truth + 1e-9 & truth - 1e-9 <= x$conf_high, x$metric, mean, na.rm = TRUE)
  # With rare events next to no prediction reaches the threshold, so there is nothing to cover.
  add("coverage", covered[shape != "rare" | !names(covered) %in% c("sensitivity", "specificity")])

  curves <- calibration_curve(d, y, p, by = sample)
  add(
    "coverage",
    c(
      spline_band = 100 *
        with(curves, mean(conf_low <= predicted & predicted <= conf_high, na.rm = TRUE))
    )
  )

  # One call for each sample, as all the groups of a call share one allowance for false verdicts.
  verdicts <- function(y, rows) {
    as.character(calibration_sensitivity(truth = y[rows], estimate = d$p[rows])$verdict)
  }
  rows <- lapply(seq_len(500), \(sample) (sample - 1) * n + seq_len(n))
  bump <- d$p > quantile(d$p, 0.45) & d$p <= quantile(d$p, 0.75)
  bumped <- rbinom(500 * n, 1, plogis(qlogis(d$p) + bump)[seq_len(500 * n)])
  add(
    "verdicts",
    100 *
      c(
        false_verdict = mean(vapply(rows, \(rows) any(grepl("predicts", verdicts(d$y, rows))), NA)),
        finds_bump = mean(vapply(rows, \(rows) "under-predicts" %in% verdicts(bumped, rows), NA))
      )
  )

  p <- make(n)
  expected <- calibration_metrics(truth = rbinom(n, 1, p), estimate = p)
  noisy <- c(
    "ece",
    "mce",
    "rmsce",
    "rmsce_debiased",
    "brier",
    "log_loss",
    "miscalibration",
    "discrimination",
    "ici",
    "e50",
    "e90",
    "emax",
    "auc"
  )
  scores <- estimates(draw(rep(p, samples), samples), y, p, sample, noisy)
  simulated <- tapply(scores$value, scores$name, mean, na.rm = TRUE)[noisy]
  add(
    "if_calibrated",
    100 * (expected$if_calibrated[match(noisy, expected$metric)] / simulated - 1)
  )
}

for (shape in names(predictions)) {
  for (n in c(200, 2000, 20000)) {
    suppressMessages(study(shape, n))
  }
}

# The bootstrap's intervals, for a calibrated model against an overconfident one.
pair <- \(p) transform(draw(p), q = plogis(1.5 * qlogis(p) + rnorm(length(p), 0, 0.4)))
truth <- calibration_compare(pair(predictions$usual(4e6)), y, c(p, q), times = 20)
for (n in c(200, 2000)) {
  x <- calibration_compare(
    pair(predictions$usual(n * 2000)),
    y,
    c(p, q),
    by = sample,
    times = 400
  )
  covered <- tapply(
    x$conf_low <= truth$difference & truth$difference <= x$conf_high,
    x$metric,
    mean
  )
  for (metric in names(covered)) {
    record(
      kind = "coverage",
      statistic = paste("difference in", metric),
      setting = paste("usual", n),
      value = 100 * covered[[metric]]
    )
  }
}
save_results("inference")
