# The scales on which estimates are pooled.

share_metrics <- c("auc", "concordance", "accuracy", "sensitivity", "specificity", "ppv", "npv")

bare_metric <- function(metrics) {
  sub("^confidence_", "", as.character(metrics), perl = TRUE)
}

metric_scales <- function(metrics) {
  metrics <- bare_metric(metrics)
  ifelse(metrics == "oe_ratio", "log", ifelse(metrics %in% share_metrics, "logit", "identity"))
}

# What each metric must lie within, as its `least` and `most`.
metric_bounds <- function(metrics) {
  metrics <- bare_metric(metrics)
  is_share <- metrics %in% share_metrics
  list(
    least = ifelse(
      is_share | recorded(metrics, "better") %in% "Lower",
      0,
      ifelse(metrics == "gini", -1, -Inf)
    ),
    most = ifelse(is_share | metrics %in% c("scaled_brier", "gini"), 1, Inf)
  )
}

# Noise inflates some metrics in every group alike, so no pooled interval would cover the truth.
has_poolable_error <- function(metrics) {
  !recorded(bare_metric(metrics), "role") %in% "BiasedMetric"
}

# Applies to each element of `x` the function for its scale.
by_scale <- function(x, scales, ...) {
  functions <- list(...)
  x <- as.double(x)
  for (name in names(functions)) {
    x[scales == name] <- functions[[name]](x[scales == name])
  }
  x
}

# A value beyond the scale's range is infinite.
to_scale <- function(x, scales) {
  by_scale(x, scales, log = \(x) log(pmax(x, 0)), logit = \(x) stats::qlogis(pmin(pmax(x, 0), 1)))
}

from_scale <- function(x, scales) {
  by_scale(x, scales, log = exp, logit = stats::plogis)
}

# How fast an estimate changes with its value on the scale.
scale_slope <- function(x, scales) {
  by_scale(x, scales, identity = \(x) 1, logit = \(x) x * (1 - x))
}

within_bounds <- function(x, bounds) {
  nan_to_na(pmin(pmax(x, bounds$least), bounds$most))
}
