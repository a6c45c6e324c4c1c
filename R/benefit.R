#' Is a model worth acting on?
#'
#' Gives the [net benefit][calibins-statistics] of treating every case whose predicted
#' risk p is at least a threshold t. It counts the events found, less the needless treatments at the
#' price that t puts on them. A model is worth using at t if it beats both treating
#' everyone and treating no one, which has a net benefit of 0.
#'
#' The interval is for the model's own net benefit. To set two models against each
#' other, use `calibration_compare(metrics = "net_benefit", threshold = )`. Where
#' few cases are treated the interval is wide, since one more could be wrong.
#'
#' @inheritParams calibration_bins
#' @param data,truth,estimate The data, what happened, and the predictions, with a column
#'   for each model or class. [calibration_bins()] has their other forms.
#' @param event,type,logits,horizon,censoring How to read `truth` and
#'   `estimate`; see [calibration_bins()].
#' @param weights,counts,cluster Sampling weights, repeats of rows, and clusters.
#' @param thresholds The risks at which one would treat, from 0 to below 1. There
#'   may be up to 10,000.
#' @param recalibrated Add the net benefit of the out-of-fold values of
#'   [recalibrate()]'s default repair? What it gains is the cost of the
#'   miscalibration. Each model, group, class and horizon gets its own repair, and
#'   the folds follow [set.seed()]. It needs the rows in memory.
#' @return A tibble with the `by` columns, `model`, `class` or `horizon` where they
#'   apply, `threshold`, `net_benefit`, `conf_low`, `conf_high`, `std_error`,
#'   `treat_all` (the net benefit of treating everyone), `treated` (the share with
#'   `p >= t`), and `if_recalibrated` if it is asked for.
#' @examples
#' fit <- MASS::qda(type ~ ., MASS::Pima.tr)
#' risk <- predict(fit, MASS::Pima.te)$posterior[, "Yes"]
#' calibration_benefit(MASS::Pima.te, type, risk, event = "Yes", thresholds = c(0.1, 0.2))
#'
#' set.seed(1)
#' autoplot(calibration_benefit(MASS::Pima.te, type, risk, event = "Yes", recalibrated = TRUE))
#' @order 1
#' @export
calibration_benefit <- function(
  data = NULL,
  truth,
  estimate,
  ...,
  thresholds = 1:99 / 100,
  recalibrated = FALSE,
  by = NULL,
  event = NULL,
  type = "auto",
  weights = NULL,
  counts = NULL,
  cluster = NULL,
  logits = FALSE,
  horizon = NULL,
  censoring = "auto",
  level = 0.95
) {
  call <- environment()
  check_no_dots(..., .call = call)
  thresholds <- check_thresholds(thresholds, call)
  check_flag(recalibrated, call)
  check_level(level, call)
  quosures <- enquo_given(truth, estimate, by, weights, counts, cluster)
  settings <- new_settings(call, event, type, logits, horizon, censoring)
  new_benefit(read_study(data, quosures, settings, call), thresholds, recalibrated, level)
}

check_thresholds <- function(thresholds, call) {
  is_valid <- is_plain_numeric(thresholds) && is_whole_between(length(thresholds), 1, 1e4)
  if (!is_valid || any(thresholds < 0 | thresholds >= 1)) {
    stop_setting(thresholds, "thresholds", "up to 10,000 risks, from 0 to below 1", call)
  }
  # seq() gives 0.30000000000000004, which a risk of 0.3 would not reach.
  short <- signif(thresholds, 12)
  is_noise <- thresholds > short & thresholds - short < 4 * .Machine$double.eps * short
  unique(as.double(ifelse(is_noise, short, thresholds)))
}

new_benefit <- function(study, thresholds, recalibrated, level, table = NULL) {
  if (recalibrated) {
    refuse_lazy(study, "a recalibration")
  }
  table <- table %||% benefit_table(study, thresholds)
  table[c("conf_low", "conf_high")] <- law_limits(table, tail_probability(level))
  table$net_benefit <- table$value
  note_missing(table, rep("net benefit", length(table$value)), study)
  columns <- c(
    c("threshold", "net_benefit", "conf_low", "conf_high", "std_error", "treat_all", "treated"),
    if (recalibrated) "if_recalibrated"
  )
  table$if_recalibrated <- if (recalibrated) recalibrated_benefit(study, thresholds, table)
  about <- list(level = level)
  about$method <- if (recalibrated) paste("recalibrated out of fold,", study$outcome$repairs[[1]])
  facts <- table[c("cases", "events", "reason")]
  new_result(study, table, columns, "calibration_benefit", about, facts)
}

# A row for each task and threshold, with the thresholds in the order given.
benefit_table <- function(study, thresholds) {
  choose_statistics("net_benefit", obstacles("net_benefit", study), "metrics", study$call)
  check_curve_size(study, thresholds)
  rising <- if (is.unsorted(thresholds)) sort(thresholds) else thresholds
  found <- if (is.null(study$database)) {
    core_benefit(study, rising)
  } else {
    tallies <- lazy_tallies(study, rising)
    core_summed_benefit(study, tallies, task_ends(tallies), rising)
  }
  table <- decode_labels(from_core(found, study$call))
  if (identical(rising, thresholds)) {
    return(table)
  }
  lapply(table, `[`, order(table$group, table$series, match(table$threshold, thresholds)))
}

# For each row of the `table`, or NA where its task can't be repaired.
recalibrated_benefit <- function(study, thresholds, table) {
  method <- core_method(study$outcome$repairs[[1]], study$outcome$name)
  repaired <- study$series
  reason <- character(length(table$group))
  for (i in seq_along(repaired)) {
    alone <- revise_study(study, series = repaired[i], survey = NULL)
    found <- fit_repairs(alone, list(repaired[[i]]$estimate), method, new_repair_request(10))
    rows <- which(table$series == i)
    reason[rows] <- found$groups$reason[match(table$group[rows], found$groups$group)] %||% ""
    repaired[[i]][c("estimate", "logit")] <- list(found$out_of_fold, NULL)
  }
  table$reason <- ifelse(nzchar(table$reason), "", reason)
  note_missing(table, rep("recalibration", length(reason)), study)
  # The design's clusters and strata would only change the intervals.
  study <- revise_study(study, series = repaired, cluster = NULL, survey = NULL)
  replace(benefit_table(study, thresholds)$value, nzchar(reason), NA)
}
