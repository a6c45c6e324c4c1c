#' Measure calibration
#'
#' Gives each metric with an interval where a valid one exists, and with
#' `if_calibrated`: what a calibrated model would be expected to score on the
#' same predictions. Noise alone gives a perfect model an `ece` of about 0.03 on
#' 1,000 cases, so read the errors beside that column.
#'
#' | metrics | for |
#' | --- | --- |
#' | `oe_ratio`, `mean_gap`, `slope`, `joint_intercept` | every outcome |
#' | `ece`, `mce`, `rmsce`, `rmsce_debiased` | every outcome; from the bins |
#' | `ici`, `e50`, `e90`, `emax` | every outcome; from the curve |
#' | `miscalibration`, `discrimination`, `uncertainty` | every outcome; from the isotonic fit |
#' | `intercept` | events, `Surv()`, counts and amounts |
#' | `brier`, `scaled_brier`, `log_loss`, `auc` | events and `Surv()` |
#' | `accuracy`, `sensitivity`, `specificity` | events and `Surv()` |
#' | `concordance`, `ppv`, `npv`, `net_benefit` | the same, but only by name |
#' | `mse` | numbers, counts and amounts |
#' | `deviance`, `gini` | counts and amounts, whose isotonic decomposition is of the `deviance` |
#'
#' Under `type = "confidence"` or `"top_label"`, `accuracy`, `brier` (from 0 to 2)
#' and `log_loss` are the classifier's own, over all its classes. `auc`,
#' `scaled_brier`, the isotonic decomposition and the metrics at a threshold concern
#' only whether the confidence foretells being right. They are given only by name, as
#' `confidence_auc` and so on.
#'
#' [calibins-statistics] defines them all. Mind that `discrimination` is not the AUC, and
#' that `intercept` holds the slope at 1, where `joint_intercept` is fitted with it. A metric
#' that the data can't support, such as a slope under separation, is `NA`, and a message says why.
#'
#' @inheritParams calibration_bins
#' @param event,type,logits,exposure,horizon,censoring How to read `truth` and
#'   `estimate`; see [calibration_bins()].
#' @param weights,counts,cluster Sampling weights, repeats of rows, and clusters.
#' @param metrics The metrics to compute. The default is the usual ones that
#'   suit the outcome.
#' @param bins One [binning rule][bins_quantile], or a number of equal-count
#'   bins.
#' @param smoother The `method` of [calibration_curve()] behind `ici`, `e50`,
#'   `e90` and `emax`. `"cox"` also makes the slope that of a Cox or Fine-Gray
#'   fit.
#' @param df The most degrees of freedom of the spline. Each needs five cases of
#'   the rarer outcome, and fewer are used if the fit has no maximum.
#' @param threshold An event is predicted when the probability is at least this.
#' @param power For counts and amounts, the Tweedie power of the `deviance`: 0 for the
#'   squared error, 1 for Poisson's, 2 for the gamma's, or any from 1 to 4. The default
#'   is 1 for counts and 1.5 for amounts.
#' @param along <[`data-masked`][rlang::args_data_masking]> What to bin on in place of
#'   the prediction, as in [calibration_bins()]. It affects only the metrics that
#'   come from bins.
#' @return A tibble with the `by` columns, `model`, `class` or `horizon` where
#'   they apply, `metric`, `estimate`, `conf_low`, `conf_high`, `std_error` (the
#'   one behind the interval, on the metric's own scale) and `if_calibrated`.
#'   [autolayer()][autolayer.calibration_metrics] prints it in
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
  power = NULL,
  by = NULL,
  event = NULL,
  type = "auto",
  weights = NULL,
  counts = NULL,
  cluster = NULL,
  exposure = NULL,
  logits = FALSE,
  horizon = NULL,
  censoring = "auto",
  along = NULL,
  level = 0.95
) {
  call <- environment()
  check_no_dots(..., .call = call)
  check_level(level, call)
  options <- request_options(call, smoother, df, threshold)
  quosures <- enquo_given(truth, estimate, by, weights, counts, cluster, exposure, along)
  settings <- new_settings(call, event, type, logits, horizon, censoring, power)
  study <- read_study(data, quosures, settings, call)
  rules <- along_rules(as_one_rule(bins, bins_probabilities(study), call), study, !missing(bins))
  offered <- offered_metrics(metrics, study)
  metrics <- choose_statistics(metrics, obstacles(offered, study), "metrics", call)

  request <- new_request(study, metrics, rules, options)
  new_metrics(study, compute_statistics(study, request), request, rules, level)
}

new_metrics <- function(study, table, request, rules, level) {
  table[c("conf_low", "conf_high")] <- law_limits(table, tail_probability(level))
  table[c("metric", "estimate")] <- list(label_statistics(table$name, study), table$value)
  note_missing(table, table$metric, study)
  facts <- c(
    statistic_facts(table),
    threshold_facts(table, request$threshold, study),
    table["events"]
  )
  methods <- describe_smoother(request$smoother, request$names, study)
  methods[uses_power(request$names, study)] <- describe_power(request$names, study)
  facts$method <- methods[match(table$name, request$names)]
  columns <- c("metric", "estimate", "conf_low", "conf_high", "std_error", "if_calibrated")
  about <- list(level = level, rules = rules)
  new_result(study, table, columns, "calibration_metrics", about, facts)
}

# Any metric can be asked for, but only the usual ones come unasked.
offered_metrics <- function(asked, study) {
  all <- metric_names()
  all[!is.null(asked) | (recorded(all, "is_default") & !misleads(all, study))]
}

# For each metric, the smoother behind it, or NA.
describe_smoother <- function(smoother, metrics, study) {
  parts <- recorded(metrics, "part")
  if (smoother != "cox") {
    return(ifelse(parts == "Distances", paste(smoother, "curve"), NA_character_))
  }
  fit <- paste(study$outcome$splines(study$about)[["cox"]], "slope and curve")
  ifelse(parts %in% c("Line", "Distances"), fit, NA_character_)
}
