#' Test for miscalibration
#'
#' Each test asks whether the gaps between predictions and outcomes are more
#' than noise. On large samples every real model fails; use
#' [calibration_metrics()] to see whether that matters.
#'
#' | test | sensitive to | allows for |
#' | --- | --- | --- |
#' | `hosmer_lemeshow` | gaps in the bins | |
#' | `spiegelhalter` | predictions too extreme or too timid | every design, censoring |
#' | `likelihood_ratio` | an intercept other than 0 or a slope other than 1 | |
#' | `kuiper` | a gap over any stretch of predictions | weights, strata, censoring, numbers |
#' | `kolmogorov_smirnov` | a gap from the lowest prediction up | the same |
#' | `jeffreys`, `binomial` | more events than predicted | `binomial`: a `correlation` |
#'
#' The last two are the one-sided tests with which banks check a rating grade. They
#' are given only by name, usually with `by = grade`.
#'
#' With `along`, `hosmer_lemeshow` bins on that, and `kuiper` and
#' `kolmogorov_smirnov` sum in its order, so they find a drift in time. They then
#' allow for clusters too. [calibration_curve()] shows that sum, with `method = "cumulative"`.
#' Errors that are correlated in time, as a forecast's often are, look like a drift: give
#' `cluster` periods long enough to be independent of each other, such as quarters.
#'
#' A test that is not valid for the outcome or the design is left out. With
#' weights, clusters or censoring, the rest are `NA` unless 25 effective events
#' are expected; for numbers, unless 25 or half of the outcomes are not zero.
#' [calibins-statistics] defines them, and says where the p-value comes from
#' simulation because the usual approximation fails.
#'
#' @inheritParams calibration_metrics
#' @param data,truth,estimate The data, what happened, and the predictions, with a column
#'   for each model or class. [calibration_bins()] has their other forms.
#' @param event,type,logits,exposure,horizon,censoring How to read `truth` and
#'   `estimate`; see [calibration_bins()].
#' @param weights,counts,cluster Sampling weights, repeats of rows, and clusters.
#' @param tests The tests to run. The default is all that are valid, but for those
#'   given only by name.
#' @param in_sample Were these cases used to fit the model, by logistic
#'   regression? Only then does Hosmer-Lemeshow lose two degrees of freedom.
#' @param along <[`data-masked`][rlang::args_data_masking]> Numbers, dates, times or
#'   levels that order the cases in place of the prediction.
#' @param correlation For `"binomial"`, the correlation between cases' latent normal
#'   values, as in the asset correlation of Basel's one-factor model. From 0 to below 1.
#' @return A tibble with the `by` columns, `model`, `class` or `horizon` where
#'   they apply, `test`, `statistic`, `df` and `p_value`.
#' @examples
#' fit <- glm(type ~ glu + bmi + age, binomial, MASS::Pima.tr)
#' risk <- predict(fit, MASS::Pima.te, "response")
#' calibration_test(MASS::Pima.te, type, risk, event = "Yes")
#'
#' grades <- data.frame(grade = c("A", "B"), pd = c(0.01, 0.05), loans = 1000, defaults = c(15, 48))
#' calibration_test(grades, cbind(defaults, loans - defaults), pd, by = grade, tests = "jeffreys")

#' @export
calibration_test <- function(
  data = NULL,
  truth,
  estimate,
  ...,
  tests = NULL,
  bins = 10,
  in_sample = FALSE,
  correlation = 0,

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
  along = NULL
) {
  call <- environment()
  check_no_dots(..., .call = call)
  options <- request_options(call, in_sample = in_sample)
  quosures <- enquo_given(truth, estimate, by, weights, counts, cluster, exposure, along)
  settings <- new_settings(call, event, type, logits, horizon, censoring)
  study <- read_study(data, quosures, settings, call)
  rules <- along_rules(as_one_rule(bins, bins_probabilities(study), call), study, !missing(bins))
  offered <- names_in_role("Test")
  offered <- offered[!is.null(tests) | recorded(offered, "is_default")]
  tests <- choose_statistics(tests, obstacles(offered, study), "tests", call)
  check_correlation(correlation, tests, call)

  table <- compute_statistics(study, new_request(study, tests, rules, options))
  table$p_value <- law_p_values(table, correlation)
  table[c("test", "statistic")] <- table[c("name", "value")]
  df <- table[["df"]] %||% (NA_real_ * table$value)
  table$df <- replace(df, is.infinite(df), NA)
  note_missing(table, table$test, study)
  columns <- c("test", "statistic", "df", "p_value")

  correlated <- which(table$test == "binomial" & correlation > 0)
  remarks <- new_remarks(
    "Correlation",
    correlated,
    paste(format_number(correlation), "for binomial")
  )
  remarks <- vctrs::vec_rbind(if (correlation > 0) remarks, remark_on_along(table$test, study))
  about <- list(rules = rules, remarks = if (nrow(remarks) > 0) remarks)

  new_result(study, table, columns, "calibration_test", about, statistic_facts(table))
}

remark_on_along <- function(tests, study) {
  if (is.null(study$along)) {
    return(NULL)
  }
  follows <- recorded(tests, "part") %in% c("Bins", "Path")
  if ("Path" %in% recorded(tests, "part")) {
    note_text_order(study)
  }
  if (!any(follows) || any(uses_part(tests, "Count"))) {
    note(
      "`along` does not affect ",
      list_values(unique(tests[!follows]), quote = FALSE),
      ". To test each grade or period on its own, use `by`."
    )
  }
  text <- paste0(
    valid_text(study$about$along),
    ", for ",
    list_values(unique(tests[follows]), quote = FALSE)
  )
  new_remarks("Along", which(follows), text)
}

check_correlation <- function(correlation, tests, call) {
  is_number <- length(correlation) == 1 && is_plain_numeric(correlation)
  if (!is_number || !isTRUE(correlation >= 0 && correlation < 1)) {
    stop_setting(correlation, "correlation", "a number from 0 to below 1", call)
  }
  if (correlation > 0 && !"binomial" %in% tests) {
    fail("{.arg correlation} is only for {.code tests = \"binomial\"}.", call)
  }
}
