#' Validate a model on the data that it was made from
#'
#' A model scores better on the cases that it was fitted to than it will on new
#' ones. This refits it to resamples, measures that optimism, and takes it off.
#' `model` must repeat every step that looked at the outcome, such as choosing
#' variables or tuning. The result follows [set.seed()].
#'
#' * `"cv"` is repeated cross-validation, with folds that are balanced on the
#'   outcome. Each repeat's out-of-fold predictions are scored together, and the
#'   repeats are averaged. Measures of ranking, such as `auc`, are averaged within
#'   folds, since two fits' predictions are not on quite the same scale. It suits any
#'   model. It errs on the pessimistic side, most of all for the slope in a small
#'   sample, which can be negative for a model that has found nothing.
#' * `"bootstrap"` is Harrell's correction, as in `rms::validate()`: the optimism is
#'   how much better each fit does on its own resample than on the data. It suits
#'   regressions. It would flatter a model that memorises its cases, such as a
#'   forest, so it refuses one that does far worse on the cases outside the
#'   resample. It leaves out the metrics that noise inflates, such as `ece` and
#'   `ici`, which it can't correct.
#'
#' A fit that gives an error is left out. The header counts such fits, those that gave
#' a warning, and the resamples in which a metric had no value.
#'
#' @section Designs:
#' Each group of `by` gets fits of its own. Rows without an outcome, or with a
#' weight or count of zero, never reach `model`.
#'
#' With fewer than ten clusters in a fold, ranking too is scored on the pooled predictions.
#' Clusters are resampled whole, and a cluster that is drawn twice keeps its label.
#' A survey design stands for its weights and its first-stage units, which are
#' resampled without regard to strata; `model` gets the design's variables. Weights
#' apply to the scores, and to the fit only if `model` uses them.
#'
#' With `counts` or `cbind(events, non_events)` and no clusters, the cases are
#' resampled, not the rows. `train` and `test` then have their own numbers in those
#' columns, so `model` must use these and no column derived from them. Write
#' `counts = n`, `cbind(events, others)` or `cbind(events, n - events)`.
#'
#' @inheritParams calibration_metrics
#' @param event,type,logits,exposure,horizon,censoring How to read `truth` and
#'   `estimate`; see [calibration_bins()].
#' @param weights,counts,cluster Sampling weights, repeats of rows, and clusters.
#' @param data A data frame or a survey design.
#' @param model A `function(train, test)` that fits the model to the data frame
#'   `train` and returns predictions for the rows of `test`, in any form that
#'   `estimate` takes elsewhere. Named columns can be classes, horizons or several
#'   models.
#' @param method `"cv"` or `"bootstrap"`.
#' @param times The number of fits. Cross-validation is repeated `times / folds`
#'   times, rounded up.
#' @param folds The number of folds, for `"cv"`. If there are no more cases or
#'   clusters than that, each is left out once.
#' @param bins,df,threshold,power As in [calibration_metrics()].
#' @param smoother The `method` of [calibration_curve()] behind the plot, and
#'   behind `ici`, `e50`, `e90` and `emax`.
#' @return A tibble with the `by` columns, `model`, `class` or `horizon` where they
#'   apply, `metric`, `apparent` (of the model fitted to all the data, on that data),
#'   `optimism`, and `estimate`, which is `apparent - optimism`.
#' @examples
#' logistic <- function(train, test) {
#'   predict(glm(type ~ ., binomial, train), test, "response")
#' }
#' set.seed(1)
#' checked <- calibration_validate(MASS::Pima.tr, type, logistic, "bootstrap", event = "Yes")
#' checked
#' autoplot(checked)
#' @order 1
#' @export
calibration_validate <- function(
  data,
  truth,
  model,
  method = "cv",
  times = 200,
  folds = 10,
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
  censoring = "auto"
) {
  call <- environment()
  check_no_dots(..., .call = call)
  check_choice(method, c("cv", "bootstrap"), call)
  check_whole(times, 1, most_resamples, call)
  check_whole(folds, 2, most_resamples, call)
  options <- request_options(call, smoother, df, threshold)
  quosures <- enquo_given(truth, by, weights, counts, cluster, exposure)
  settings <- new_settings(call, event, type, logits, horizon, censoring, power)
  model <- read_model(enquo(model), call)
  sample <- read_sample(maybe_missing(data, NULL), quosures, settings, call)
  seeds <- draw_rounds(if (method == "cv") ceiling(times / folds) else times)

  sample <- fit_apparent(sample, model)
  study <- sample$study
  columns <- c("metric", "apparent", "optimism", "estimate")
  # This is better said before the fits than after them.
  if (any(study$groups$by %in% columns)) {
    stop_name_clash(intersect(study$groups$by, columns), call)
  }
  rules <- as_one_rule(bins, bins_probabilities(study), call)
  request <- new_request(study, choose_validated(metrics, method, study), rules, options, FALSE)
  table <- compute_statistics(study, request)
  table$metric <- label_statistics(table$name, study)
  sample$groups <- with_units(sample)
  scheme <- if (method == "cv") cross_validation(sample, folds) else bootstrap(sample, model)
  found <- run_resamples(sample, model, scheme, seeds, request)

  table <- with_correction(table, found$scores, method)
  note_missing(table, table$metric, study)
  remarks <- validation_remarks(table, found$fits, study)
  note_remarks(remarks)
  about <- list(
    rules = rules,
    method = join_details(c(scheme$describe(length(seeds)), describe_power(request$names, study))),
    remarks = remarks,
    smoother = describe_curve(smoother, study),
    curves = found$curves
  )
  facts <- c(statistic_facts(table), threshold_facts(table, threshold, study), table["events"])
  new_result(study, table, columns, "calibration_validate", about, facts)
}

choose_validated <- function(metrics, method, study) {
  offered <- offered_metrics(metrics, study)
  obstacles <- obstacles(offered, study)
  if (method == "bootstrap") {
    obstacles[recorded(offered, "role") == "BiasedMetric"] <-
      "a bootstrap can't correct a metric that noise inflates; use `method = \"cv\"`"
  }
  choose_statistics(metrics, obstacles, "metrics", study$call)
}

# Adds the mean of each row's `scores`, and counts those that were `scored` and `undefined`.
with_correction <- function(table, scores, method) {
  keys <- c("group", "series", "name")
  row <- vctrs::vec_match(scores[keys], vctrs::new_data_frame(table[keys]))
  has_value <- !is.na(scores$value)
  total <- \(x, kept) sum_into(x[kept], row[kept], length(table$name))
  mean <- total(scores$value * scores$cases, has_value) / total(scores$cases, has_value)
  table$apparent <- table$value
  table$estimate <- nan_to_na(if (method == "cv") mean else table$apparent - mean)
  table$optimism <- nan_to_na(table$apparent - table$estimate)
  table$scored <- tabulate(row, length(table$name))
  table$undefined <- tabulate(row[!has_value], length(table$name))
  table$why_undefined <- scores$reason[!has_value][match(seq_along(mean), row[!has_value])]
  table$why_no_apparent <- table$reason
  # The core counts these on the first row of each group and series.
  task <- group_ids(table$group, table$series)
  table$certain <- sum_by(total(scores$certain, TRUE), task)[task]
  why <- ifelse(table$scored == 0, "failed_fits", table$why_undefined)
  why[is.na(why) | !nzchar(why)] <- "impossible_outcome"
  is_own <- method == "bootstrap" & nzchar(table$reason)
  table$reason <- ifelse(is.na(table$estimate), ifelse(is_own, table$reason, why), "")
  table
}

# What went wrong on the way to each row.
validation_remarks <- function(table, fits, study) {
  groups <- if (!is.null(study$groups)) paste0(" (", describe_keys(study$groups$keys, Inf), ")")
  of_fits <- function(title, said) {
    texts <- vapply(split(said, fits$group), describe_conditions, "")
    rows <- which(nzchar(texts[table$group]))
    new_remarks(title, rows, paste0(texts, groups)[table$group[rows]])
  }
  unpredicted <- sum_into(fits$unpredicted, fits$group, group_count(study))
  rows <- which(unpredicted[table$group] > 0)
  text <- paste0(count_of(unpredicted, "missing prediction"), " in the resamples", groups)
  keys <- vctrs::new_data_frame(result_keys(study, table$group, table$series))
  whose <- if (count_distinct(keys) > 1) paste0(" (", describe_keys(keys, Inf), ")")
  of_metrics <- function(title, is_shown, detail, reason) {
    rows <- which(is_shown & !is.na(table$estimate))
    why <- ifelse(reason %in% names(reasons), paste(", as", reasons[reason]), "")
    rest <- paste0(detail, why, whose)[rows]
    names <- vapply(split(table$metric[rows], rest), list_values, "", 12, FALSE)
    new_remarks(title, rows, paste0(names[match(rest, names(names))], rest))
  }
  share <- paste(" in", format_count(table$undefined), "of", count_of(table$scored, "resample"))
  is_fitted <- recorded(table$name, "part") %in% c("Offset", "Line")
  certain <- paste(" without", count_of(table$certain, "resampled prediction"), "of exactly 0 or 1")
  vctrs::vec_rbind(
    of_fits("Failed fits", fits$error),
    of_fits("Fits that warned", fits$warning),
    new_remarks("Left out", rows, text[table$group[rows]]),
    of_metrics("Left out", is_fitted & table$certain > 0, certain, ""),
    of_metrics("No value", table$undefined > 0, share, table$why_undefined),
    of_metrics("No apparent value", is.na(table$apparent), "", table$why_no_apparent)
  )
}

# `said` has each fit's message, or NA.
describe_conditions <- function(said) {
  if (all(is.na(said))) {
    return("")
  }
  first <- gsub("\\s+", " ", cli::ansi_strip(valid_text(said[!is.na(said)][[1]])), perl = TRUE)
  sprintf(
    "%s of %s, first with \"%s\"",
    format_count(sum(!is.na(said))),
    format_count(length(said)),
    shorten(first, 120)
  )
}
