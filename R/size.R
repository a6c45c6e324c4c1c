#' How many cases does a validation need?
#'
#' Finds the number of cases at which each metric's confidence interval is as
#' narrow as you want, by the formulas of Riley and others (2021). They suppose
#' that the model is calibrated, so the share of events and the AUC follow from
#' the risks. Plan for the largest `n`.
#'
#' Nothing is simulated. More than 10,000 different risks are first pooled into
#' that many bins.
#'
#' @section Censored outcomes:
#' The published formulas are for outcomes that are all known. With `censored`,
#' `estimate` is the risk by the horizon, the slope is on the complementary
#' log-log as in [calibration_metrics()], and each variance grows by what
#' weighting for censoring costs. That takes the hazards of the event and of
#' censoring to be constant, and censoring to be alike for all.
#'
#' @inheritParams calibration_bins
#' @param estimate The risks to be expected: the model's predictions for cases like
#'   those to come, or draws from a distribution. A matrix or data frame has a
#'   named column for each model, or for each class against the rest.
#' @param width The whole width of each interval, named for its metric:
#'   `oe_ratio`, `slope`, `auc` or [`standardized_benefit`][calibins-statistics].
#' @param threshold The risk from which cases are treated, for
#'   `standardized_benefit`.
#' @param censored For a `Surv()` outcome, the chance that follow-up ends before the
#'   horizon for a case that has had no event.
#' @param design_effect What clusters or sampling weights multiply the variances by.
#' @param weights How common each risk is, if not all alike.
#' @param logits Does `estimate` hold log-odds?
#' @return A tibble with `model`, `metric`, `width`, the number of cases `n`, and
#'   the `events` to be expected among them, before any censoring.
#' @references Riley RD and others (2021). Minimum sample size for external
#'   validation of a clinical prediction model with a binary outcome. *Statistics
#'   in Medicine* 40, 4230-4251.
#' @examples
#' risk <- fitted(glm(type ~ glu + bmi + age, binomial, MASS::Pima.tr))
#' calibration_size(risk)
#'
#' # From the mean and standard deviation of a published linear predictor
#' lp <- qnorm(ppoints(1000), -1.75, 1.47)
#' calibration_size(lp, c(slope = 0.3, standardized_benefit = 0.2), threshold = 0.1, logits = TRUE)
#' @export
calibration_size <- function(
  estimate,
  width = c(oe_ratio = 0.2, slope = 0.2, auc = 0.1),
  ...,
  threshold = NULL,
  censored = NULL,
  design_effect = 1,
  weights = NULL,
  logits = FALSE,
  level = 0.95
) {
  call <- environment()
  check_no_dots(..., .call = call)
  check_level(level, call)
  check_widths(width, call)
  check_plan(names(width), threshold, censored, design_effect, call)
  study <- study_of_risks(enquo_given(estimate, weights), logits, call)
  bins <- from_core(core_bins(study, as_rules(1e4, TRUE, call), c("predicted", "weight")), call)

  plan <- list(threshold = threshold, censored = censored, design_effect = design_effect)
  # The limits of O/E are even on the log scale.
  reach <- ifelse(names(width) == "oe_ratio", asinh(width / 2), width / 2)
  errors <- set_names(reach / critical_value(tail_probability(level)), names(width))
  tables <- lapply(split(seq_along(bins$series), bins$series), function(rows) {
    share <- bins$weight[rows] / sum(bins$weight[rows])
    cases_for_errors(bins$predicted[rows], share, errors, plan)
  })
  table <- as.list(vctrs::vec_rbind(!!!unname(tables)))
  table$series <- rep(as.integer(names(tables)), each = length(width))
  table$group <- rep(1L, length(table$series))
  table$width <- rep(as.double(width), length(tables))
  note_missing(table, table$metric, study)

  about <- list(
    outcome = "events",
    type = "unknown",
    level = level,
    method = describe_plan(plan),
    remarks = describe_expected(table, study)
  )
  study <- revise_study(study, about = NULL)
  columns <- c("metric", "width", "n", "events")
  new_result(study, table, columns, "calibration_size", about, list(reason = table$reason))
}

check_widths <- function(width, call) {
  if (!is_plain_numeric(width) || length(width) == 0 || any(width <= 0 | width == Inf)) {
    stop_setting(width, "width", "positive numbers", call)
  }
  if (!all(names2(width) %in% names(planned_metrics)) || anyDuplicated(names(width)) > 0) {
    fail(
      "Each {.arg width} must be named for a different one of
       {list_values(names(planned_metrics))}.",
      call,
      x = if (!is.null(names(width))) "The names are {list_values(names(width))}."
    )
  }
}

check_plan <- function(metrics, threshold, censored, design_effect, call) {
  is_number <- \(x) length(x) == 1 && is_plain_numeric(x) && is.finite(x)
  if (is.null(threshold) == "standardized_benefit" %in% metrics) {
    fail("{.arg threshold} and a {.arg width} for {.val standardized_benefit} go together.", call)
  }
  if (!is.null(threshold) && !(is_number(threshold) && threshold > 0 && threshold < 1)) {
    stop_setting(threshold, "threshold", "a number between 0 and 1", call)
  }
  if (!is.null(censored) && !(is_number(censored) && censored >= 0 && censored < 1)) {
    stop_setting(censored, "censored", "a share from 0 to below 1", call)
  }
  if (!is_number(design_effect) || design_effect <= 0) {
    stop_setting(design_effect, "design_effect", "a positive number", call)
  }
}

# Risks are read as any predictions are, beside outcomes that nothing looks at.
study_of_risks <- function(quosures, logits, call) {
  if (is.null(quosures$estimate)) {
    fail("{.arg estimate} must be supplied.", call)
  }
  settings <- new_settings(call, type = "binary", logits = logits)
  source <- memory_source(call)
  fields <- Map(evaluate_field, quosures, names(quosures), list(NULL), list(call))
  if (is.null(fields$estimate$value)) {
    fail("{field_name(fields$estimate)} is NULL.", call)
  }
  models <- one_model_each(read_estimates(list(fields$estimate), source), source)
  fields$estimate <- lapply(models, function(model) {
    expect_probabilities(model, choose_link(logits), source)
    value <- column_values(first_column(model))
    list(arg = "estimate", label = model$label, name = model$label, value = value)
  })
  # No column's name may be taken for another level.
  truth <- as_factor(rep(1L, length(fields$estimate[[1]]$value)), "(any)")
  fields$truth <- list(arg = "truth", label = "truth", value = truth)
  if (is.null(fields$weights$value)) {
    fields$weights <- NULL
  }
  memory_study(fields, replace(settings, "event", "(any)"), source)
}

describe_plan <- function(plan) {
  join_details(c(
    "Riley and others (2021), for a calibrated model",
    if (!is.null(plan$threshold)) paste("threshold", format_number(plan$threshold)),
    if (!is.null(plan$censored)) {
      paste0(format_number(100 * plan$censored), "% censored by the horizon")
    },
    if (plan$design_effect != 1) paste("design effect", format_number(plan$design_effect))
  ))
}

describe_expected <- function(table, study) {
  whose <- if (length(study$models) > 1) paste0(" (", valid_text(names(study$models)), ")")
  text <- paste0(
    format_number(100 * table$prevalence),
    "% events and an AUC of ",
    format_number(table$auc),
    whose[table$series]
  )
  new_remarks("Expected", seq_along(text), text)
}
