# The classes of result, and their columns.

# A table keeps its class while it has the `essential` columns. `position` places a row in its
# series, and `value` is the number by which it is most easily recognised. A missing value is called
# by the `noun`, or else by its position. With `shows_along`, any column `along` is essential too.
# A class may have a `parent`.
result_classes <- list(
  calibration_bins = list(
    title = "Calibration bins",
    value = "predicted",
    essential = c("bin", "n", "predicted", "observed", "conf_low", "conf_high", "binning"),
    position = "bin",
    shows_along = TRUE
  ),
  calibration_curve = list(
    title = "Calibration curve",
    value = "predicted",
    essential = c("predicted", "observed"),
    position = "predicted",
    noun = "curve",
    shows_along = TRUE
  ),
  calibration_cumulative = list(
    title = "Cumulative calibration curve",
    value = "cumulative",
    essential = "cumulative",
    position = "n",
    noun = "curve",
    shows_along = TRUE,
    parent = "calibration_curve"
  ),
  calibration_quantiles = list(
    title = "Calibration of quantiles",
    value = "predicted",
    essential = c("prob", "bin", "n", "predicted", "observed", "conf_low", "conf_high"),
    position = "prob",
    shows_along = TRUE
  ),
  calibration_metrics = list(
    title = "Calibration metrics",
    value = "estimate",
    essential = c("estimate", "metric"),
    position = "metric"
  ),
  calibration_test = list(
    title = "Calibration tests",
    value = "p_value",
    essential = c("p_value", "test"),
    position = "test"
  ),
  calibration_sensitivity = list(
    title = "Sensitivity to binning",
    value = "lower",
    essential = c("lower", "upper", "n", "gap_min", "gap_max", "verdict"),
    position = "lower"
  ),
  calibration_benefit = list(
    title = "Net benefit",
    value = "net_benefit",
    essential = c("threshold", "net_benefit", "treat_all"),
    position = "threshold",
    noun = "net benefit"
  ),
  calibration_verdict = list(
    title = "Calibration verdict",
    value = "largest_gap",
    essential = c("verdict", "largest_gap", "cases_needed"),
    position = "verdict"
  ),
  calibration_segments = list(
    title = "Miscalibrated segments",
    value = "predicted",
    essential = c("segment", "n", "predicted", "observed", "conf_low", "conf_high"),
    position = "segment"
  ),
  calibration_compare = list(
    title = "Model comparison",
    value = "difference",
    essential = c("difference", "reference", "metric", "conf_low", "conf_high"),
    position = "metric"
  ),
  calibration_validate = list(
    title = "Internal validation",
    value = "estimate",
    essential = c("estimate", "metric"),
    position = "metric"
  ),
  calibration_pool = list(
    title = "Pooled metrics",
    value = "estimate",
    essential = c("estimate", "metric"),
    position = "metric"
  ),
  calibration_size = list(
    title = "Cases needed",
    value = "n",
    essential = c("n", "metric"),
    position = "metric"
  )
)

bin_columns <- c(
  "n_bins",
  "bin",
  "n",
  "weight",
  "exposure",
  "n_events",
  "n_at_risk",
  "along",
  "predicted",
  "observed",
  "conf_low",
  "conf_high",
  "std_error",
  "gap",
  "observed_total",
  "expected_total",
  "expected_sd",
  "gap_sd",
  "z",
  "lower",
  "upper",
  "binning"
)

measure_columns <- c(
  c("cumulative", "prob", "below", "at_or_below", "pinball"),
  c("null_low", "null_high", "metric", "estimate", "if_calibrated", "test", "statistic", "df"),
  c("p_value", "gap_min", "gap_max", "verdict", "reference", "difference"),
  c("width", "events", "apparent", "optimism", "segment", "n_confirmed"),
  c("n_studies", "tau", "pred_low", "pred_high", "p_heterogeneity"),
  c("threshold", "net_benefit", "treat_all", "treated", "if_recalibrated"),
  c("largest_gap", "cases_needed")
)

about <- function(x) {
  attr(x, "about", exact = TRUE)
}

result_class <- function(x) {
  class(x)[[which.max(class(x) %in% names(result_classes))]]
}

plain_tibble <- function(x) {
  bare_tibble(x, .row_names_info(x, 2L))
}

# As `tibble::new_tibble()`, without its checks.
bare_tibble <- function(columns, size) {
  bare_frame(columns, size, c("tbl_df", "tbl", "data.frame"))
}
