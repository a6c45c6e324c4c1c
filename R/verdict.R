#' Is the calibration good enough?
#'
#' On ten million cases every test rejects, and on two hundred none does. This asks
#' instead whether the gaps between predictions and outcomes are within a tolerance
#' that you choose.
#'
#' | verdict | the data shows that |
#' | --- | --- |
#' | `"good enough"` | every bin's gap is within the tolerance, by two one-sided tests in each |
#' | `"not good enough"` | some bin's gap is beyond it, after allowing for all the bins |
#' | `"can't tell"` | neither |
#'
#' Either claim is false at most `1 - level` of the time. A gap is an average over
#' its bin, and says nothing of single cases. The tests rest on the intervals of
#' `calibration_bins(simultaneous = TRUE)`.
#'
#' By default five equal-count bins are split until none spans more than about a tenth
#' of the predictions' range, so that a thin tail of high risks is seen. Each piece has
#' at least 20 cases. One that is too thin to pass even if it were calibrated (its
#' error is over a fifth of the tolerance, or it has under 0.2% of the cases) is
#' judged together with its neighbours, so a smaller tolerance can have wider bins.
#' Such a piece still rules out `"good enough"` if its own interval lies beyond the
#' tolerance, and it may be what `cases_needed` would settle.
#'
#' @inheritParams calibration_metrics
#' @param data,truth,estimate The data, what happened, and the predictions, with a column
#'   for each model or class. [calibration_bins()] has their other forms.
#' @param event,type,logits,exposure,horizon,censoring How to read `truth` and
#'   `estimate`; see [calibration_bins()].
#' @param weights,counts,cluster Sampling weights, repeats of rows, and clusters.
#' @param tolerance The largest gap that would not matter, such as 0.02 for two
#'   percentage points of risk. For a number it is in the outcome's units.
#' @param bins One [binning rule][bins_quantile], or a number of equal-count bins,
#'   in place of the default.
#' @param relative Take each gap as a share of the bin's mean prediction?
#' @return A tibble with the `by` columns, `model`, `class` or `horizon` where they
#'   apply, `verdict`, the size of the `largest_gap`, and `cases_needed`. That is
#'   given with `"can't tell"`: the total number of cases that would have an even
#'   chance to settle it, in these bins, if the observed gaps were true. It is `NA`
#'   above 100 times the cases at hand. The result prints as sentences.
#' @examples
#' fit <- glm(type ~ glu + bmi + age, binomial, MASS::Pima.tr)
#' risk <- predict(fit, MASS::Pima.te, "response")
#' calibration_verdict(MASS::Pima.te, type, risk, event = "Yes", tolerance = 0.15)
#'
#' fit <- lm(price ~ carat, ggplot2::diamonds)
#' calibration_verdict(ggplot2::diamonds, price, fitted(fit), tolerance = 500)
#' @export
calibration_verdict <- function(
  data = NULL,
  truth,
  estimate,
  ...,
  tolerance,
  bins = NULL,
  relative = FALSE,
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
  level = 0.95
) {
  call <- environment()
  check_no_dots(..., .call = call)
  tolerance <- new_tolerance(maybe_missing(tolerance, NULL), relative, call)
  check_level(level, call)
  quosures <- enquo_given(truth, estimate, by, weights, counts, cluster, exposure)
  settings <- new_settings(call, event, type, logits, horizon, censoring)
  new_verdict(read_study(data, quosures, settings, call), tolerance, bins, level)
}

new_tolerance <- function(tolerance, relative, call) {
  check_flag(relative, call)
  if (is.null(tolerance)) {
    fail(
      "{.arg tolerance} must be supplied.",
      call,
      i = "It is the largest gap that would not matter to you, such as 0.02 for a risk."
    )
  }
  is_number <- length(tolerance) == 1 && is_plain_numeric(tolerance) && is.finite(tolerance)
  if (!is_number || tolerance <= 0) {
    stop_setting(tolerance, "tolerance", "one positive number", call)
  }
  list(size = as.double(tolerance), is_relative = relative)
}

new_verdict <- function(study, tolerance, bins, level) {
  if (study$outcome$is_probability && !tolerance$is_relative && tolerance$size >= 1) {
    stop_setting(tolerance$size, "tolerance", "below 1 for risks, as in 0.05 for 5%", study$call)
  }
  rules <- if (!is.null(bins)) as_one_rule(bins, bins_probabilities(study), study$call)
  # The textbook's interval for a Kaplan-Meier estimate does not hold where few are left.
  modelled <- revise_study(study, about = replace(study$about, "censoring", "auto"))
  interval <- choose_interval("auto", modelled, TRUE)
  binned <- verdict_bins(study, tolerance, rules)
  note_unknown_risks(lapply(binned, `[`, binned$rule == 1))
  judge <- \(rows, times) judge_bins(lapply(binned, `[`, rows), times, interval, study, level)
  found <- judge(TRUE, 1)
  firsts <- which(!duplicated(binned$task))
  shown <- binned$rule == 1 | found$is_suspect
  sizes <- ifelse(shown, abs(binned$shown_gap), NA)
  table <- list(
    group = binned$group[firsts],
    series = binned$series[firsts],
    verdict = found$verdict,
    largest_gap = sizes[order(binned$task, -sizes)][firsts]
  )
  cases <- sum_by(binned$n * (binned$rule == 1), binned$task)
  table$cases_needed <- ceiling(cases * times_needed(found$verdict, binned$task, judge))
  details <- c(binned[c("task", "rule", "min", "max", "n", "shown_gap")], found["is_beyond"])
  details[c("verdict", "cases_needed")] <- lapply(
    table[c("verdict", "cases_needed")],
    `[`,
    binned$task
  )
  about <- list(
    level = level,
    rules = rules,
    method = if (is.null(rules)) "5 equal-count bins, split where wide as far as the cases allow",
    tolerance = tolerance,
    judged = vec_slice(vctrs::new_data_frame(details), shown)
  )
  facts <- list(cases = cases, rule = if (is.null(rules)) NA_integer_ else 1L)
  columns <- c("verdict", "largest_gap", "cases_needed")
  new_result(study, table, columns, "calibration_verdict", about, facts)
}

# Rule 1 has the bins that are judged, and rule 2 any finer ones.
verdict_bins <- function(study, tolerance, rules) {
  columns <- c(
    c("n", "predicted", "observed", "gap", "min", "max", "safe_gap_error"),
    study$outcome$columns(study)
  )
  first <- rules %||% as_rules(list(5, bins_width(10, "data")), FALSE, NULL)
  check_rules(study, first)
  table <- if (!is.null(rules)) {
    count_bins(study, rules, unique(columns))
  } else if (is.null(study$database)) {
    from_core(core_verdict_bins(study, tolerance, unique(columns)), study$call)
  } else {
    cells <- lazy_tiers(study, first)
    found <- core_summed_verdict_bins(study, cells, task_ends(cells), tolerance, unique(columns))
    from_core(found, study$call)
  }
  rows <- order(table$group, table$series)
  is_new <- !duplicated(group_ids(table$group, table$series, table$min, table$max)) |
    table$rule == 1
  table <- lapply(table, `[`, rows[is_new[rows]])
  table$task <- group_ids(table$group, table$series)
  # What varies with the predictions is no noise in the gap.
  table$error <- table$safe_gap_error
  unit <- if (tolerance$is_relative) abs(table$predicted) else 1
  table$allowed <- rep_len(tolerance$size * unit, length(table$n))
  table$shown_gap <- replace(table$gap / unit, which(table$gap == 0), 0)
  table
}
