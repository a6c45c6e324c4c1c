#' Measure calibration
#'
#' Gives each metric with an interval where a valid one exists, and with
#' `if_calibrated`: what a calibrated model would be expected to score on the
#' same predictions. Noise alone gives a perfect model an `ece` of about 0.03 on
#' 1,000 cases, so read the errors beside that column.
#'
#' | metrics | for |
#' | --- | --- |
#' | `oe_ratio`, `mean_gap`, `slope` | every outcome |
#' | `ece`, `mce`, `rmsce`, `rmsce_debiased` | every outcome; from the bins |
#' | `ici`, `e50`, `e90`, `emax` | every outcome; from the curve |
#' | `joint_intercept`, `miscalibration`, `discrimination`, `uncertainty` | events and numbers |
#' | `brier`, `auc` | events and `Surv()` |
#' | `intercept`, `log_loss`, `accuracy`, `sensitivity`, `specificity` | events |
#' | `mse` | numbers |
#'
#' [calibins-statistics] defines them. A metric that the data can't support,
#' such as a slope under separation, is `NA`, and a message says why.
#'
#' @inheritParams calibration_bins
#' @param metrics The metrics to compute. The default is all that suit the
#'   outcome.
#' @param bins One [binning rule][bins_quantile], or a number of equal-count
#'   bins.
#' @param smoother The `method` of [calibration_curve()] behind `ici`, `e50`,
#'   `e90` and `emax`.
#' @param df The most degrees of freedom of the spline. Each needs five cases of
#'   the rarer outcome, and fewer are used if the fit has no maximum.
#' @param threshold An event is predicted when the probability is at least this.
#' @param along <[`data-masked`][rlang::args_data_masking]> A number to bin on in
#'   place of the prediction. It affects only the metrics that come from bins.
#' @return A tibble with the `by` columns, `model`, `class` or `horizon` where
#'   they apply, `metric`, `estimate`, `conf_low`, `conf_high` and
#'   `if_calibrated`. [autolayer()][autolayer.calibration_metrics] prints it in
#'   the corner of a plot.
#' @examples
#' fit <- glm(type ~ glu + bmi + age, binomial, MASS::Pima.tr)
#' risk <- predict(fit, MASS::Pima.te, "response")
#' calibration_metrics(MASS::Pima.te, type, risk, event = "Yes")
#' @export
calibration_metrics <- function(
  data = NULL,
  truth,
  estimate,
  ...,
  metrics = NULL,
  bins = 10,
  smoother = "spline",
  df = 4,
  threshold = 0.5,
  by = NULL,
  event = NULL,
  type = "auto",
  weights = NULL,
  counts = NULL,
  cluster = NULL,
  horizon = NULL,
  along = NULL,
  level = 0.95
) {
  call <- environment()
  check_no_dots(..., .call = call)
  check_level(level, call)
  settings <- metric_settings(smoother, df, threshold, call)
  input <- read_input(call)
  refuse_replicates(input)
  rules <- as_one_rule(bins, bins_probabilities(input), call)
  metrics <- choose_statistics(metrics, metric_obstacles(input, smoother), "metrics", call)

  table <- metric_table(input, metrics, rules, settings, tail_probability(level))
  about <- list(
    level = level,
    rules = if (any(metrics %in% binned_metrics)) rules,
    method = if (any(metrics %in% family_members$smoothed)) paste(smoother, "curve"),
    missing = note_missing(table, table$metric, input)
  )
  columns <- c("metric", "estimate", "conf_low", "conf_high", "if_calibrated")
  new_result(input, table, columns, "calibration_metrics", about)
}

binned_metrics <- c("ece", "mce", "rmsce", "rmsce_debiased")
classification_metrics <- c("accuracy", "sensitivity", "specificity")

all_metrics <- c(
  "oe_ratio",
  "mean_gap",
  "intercept",
  "slope",
  "joint_intercept",
  binned_metrics,
  "brier",
  "mse",
  "log_loss",
  "miscalibration",
  "discrimination",
  "uncertainty",
  "ici",
  "e50",
  "e90",
  "emax",
  "auc",
  classification_metrics
)

metric_settings <- function(smoother, df, threshold, call) {
  check_choice(smoother, c("spline", "lowess", "isotonic"), call)
  check_whole(df, 1, 20, call)
  if (length(threshold) != 1 || !is_plain_numeric(threshold) || threshold < 0 || threshold > 1) {
    stop_setting(threshold, "threshold", "a number from 0 to 1", call)
  }
  list(smoother = smoother, df = df, threshold = threshold)
}

metric_obstacles <- function(input, smoother) {
  only_events <- c("intercept", "log_loss", classification_metrics)
  invalid <- switch(
    input$outcome,
    events = "mse",
    numbers = c(only_events, "brier", "auc"),
    survival = c(only_events, "mse", "joint_intercept", family_members$decomposition)
  )
  obstacles <- set_names(character(length(all_metrics)), all_metrics)
  if (!is.null(input$lazy)) {
    from_sums <- c(
      "oe_ratio",
      "mean_gap",
      binned_metrics,
      "brier",
      "mse",
      "log_loss",
      classification_metrics
    )
    obstacles[setdiff(all_metrics, from_sums)] <- rows_obstacle
  }
  if (input$outcome == "survival" && smoother != "spline") {
    fail(
      "Only the spline allows for censoring, so {.arg smoother} can't be {.val {smoother}}.",
      input$call
    )
  }
  obstacles[invalid] <- outcome_obstacle(input$outcome)
  obstacles
}

# The core's statistics from which a metric is made.
metric_inputs <- function(metric) {
  switch(
    metric,
    oe_ratio = c("outcome", "prediction", "gap"),
    mean_gap = c("outcome", "gap"),
    brier = ,
    mse = "squared_gap",
    metric
  )
}

# Without `tails`, only the estimates are wanted.
metric_table <- function(input, metrics, rules, settings, tails = NULL) {
  details <- !is.null(tails)
  from_rows <- setdiff(metrics, binned_metrics)
  parts <- list()
  if (length(from_rows) > 0) {
    found <- compute_statistics(input, unlist(lapply(from_rows, metric_inputs)), settings, details)
    parts <- lapply(set_names(from_rows), finish_metric, found, input, tails %||% 0.5)
  }
  if (any(metrics %in% binned_metrics)) {
    parts <- c(parts, binned_errors(input, rules, details && any(metrics %in% binned_metrics[-1])))
  }
  table <- gather_rows(
    parts[metrics],
    c("value", "conf_low", "conf_high", "if_calibrated"),
    "metric"
  )
  table$estimate <- table$value
  for (column in c("estimate", "conf_low", "conf_high", "if_calibrated")) {
    table[[column]][is.nan(table[[column]]) | table$reason > 0] <- NA
  }
  table
}
