# From the core's statistics to metrics, each with the interval that suits its scale.

finish_metric <- function(metric, found, input, tails) {
  statistic <- found[[metric_inputs(metric)[[1]]]]
  on_cases <- critical_value(tails, unit_df(statistic, input, always = TRUE))
  if (metric %in% c("oe_ratio", "mean_gap")) {
    return(in_the_large(metric, found, input, on_cases))
  }
  value <- statistic$value
  error <- statistic$std_error
  critical <- critical_value(tails, unit_df(statistic, input, input$outcome == "numbers"))
  statistic[c("conf_low", "conf_high")] <- if (
    metric %in% c("intercept", "slope", "joint_intercept")
  ) {
    statistic$if_calibrated <- as.double(metric == "slope")
    list(value - critical * error, value + critical * error)
  } else if (metric %in% c("brier", "mse", "log_loss")) {
    # Losses are skewed, and their logarithm less so.
    factor <- exp(on_cases * ifelse(error == 0, 0, error / value))
    list(value / factor, pmin(value * factor, if (metric == "brier") pmax(value, 1) else Inf))
  } else if (metric == "auc") {
    auc_interval(statistic, input, tails)
  } else if (metric %in% classification_metrics) {
    size <- if (is_simple(input)) statistic$size else proportion_size(value, error, statistic$size)
    wilson_interval(value, size, critical)
  } else {
    list(NA_real_, NA_real_)
  }
  statistic
}

proportion_size <- function(rate, error, fallback) {
  size <- rate * (1 - rate) / error^2
  ifelse(rate > 0 & rate < 1 & error > 0, size, fallback)
}

# DeLong's error on the logit scale. It rests on the cases of the rarer outcome, who may be few.
auc_interval <- function(statistic, input, tails) {
  value <- statistic$value
  df <- pmin(statistic$size - 1, unit_df(statistic, input) %||% Inf)
  reach <- critical_value(tails, df) * statistic$std_error / (value * (1 - value))
  ends <- lapply(c(-1, 1), \(side) stats::plogis(stats::qlogis(value) + side * reach))
  perfect <- which(value == 0 | value == 1)
  wilson <- wilson_interval(value, statistic$size, critical_value(tails))
  Map(\(end, wilson) replace(end, perfect, wilson[perfect]), ends, wilson)
}

# O / E and the mean gap. For events both rest on an interval for the rate, so
# that they stay sound when events are few or none.
in_the_large <- function(metric, found, input, critical) {
  outcome <- found$outcome
  gap <- found$gap
  result <- gap
  # The metric is `(mean outcome - origin) / unit`.
  if (metric == "mean_gap") {
    scale <- list(origin = outcome$value - gap$value, unit = 1, error = gap$std_error)
  } else {
    expected <- found$prediction$value
    ratio <- outcome$value / expected
    # The variance of y - ratio * p, from those of y, y - p and p.
    variance <- (1 - ratio) *
      outcome$std_error^2 +
      ratio * gap$std_error^2 +
      ratio * (ratio - 1) * found$prediction$std_error^2
    scale <- list(origin = 0, unit = expected, error = sqrt(pmax(variance, 0)))
    result$value <- ratio
    result$reason[which(expected == 0)] <- nothing_expected
  }
  result$if_calibrated <- as.double(metric == "oe_ratio")
  result[c("conf_low", "conf_high")] <- if (input$outcome == "numbers") {
    lapply(c(-1, 1), \(side) result$value + side * critical * scale$error / abs(scale$unit))
  } else {
    rate <- pmin(outcome$value, 1)
    ends <- wilson_interval(rate, proportion_size(rate, scale$error, outcome$size), critical)
    lapply(ends, \(end) (end - scale$origin) / scale$unit)
  }
  result
}
