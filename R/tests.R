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
#'
#' A test that is not valid for the outcome or the design is left out. With
#' weights, clusters or censoring, the rest are `NA` unless 25 effective events
#' are expected; for numbers, unless 25 or half of the outcomes are not zero.
#' [calibins-statistics] defines them, and says where the p-value comes from
#' simulation because the usual approximation fails.
#'
#' @inheritParams calibration_metrics
#' @param tests The tests to run. The default is all that are valid.
#' @param in_sample Were these cases used to fit the model, by logistic
#'   regression? Only then does Hosmer-Lemeshow lose two degrees of freedom.
#' @return A tibble with the `by` columns, `model`, `class` or `horizon` where
#'   they apply, `test`, `statistic`, `df` and `p_value`.
#' @examples
#' fit <- glm(type ~ glu + bmi + age, binomial, MASS::Pima.tr)
#' risk <- predict(fit, MASS::Pima.te, "response")
#' calibration_test(MASS::Pima.te, type, risk, event = "Yes")
#' @export
calibration_test <- function(
  data = NULL,
  truth,
  estimate,
  ...,
  tests = NULL,
  bins = 10,
  in_sample = FALSE,
  by = NULL,
  event = NULL,
  type = "auto",
  weights = NULL,
  counts = NULL,
  cluster = NULL,
  logits = FALSE,
  horizon = NULL,
  censoring = "auto"
) {
  call <- environment()
  check_no_dots(..., .call = call)
  options <- request_options(call, in_sample = in_sample)
  quosures <- enquo_given(truth, estimate, by, weights, counts, cluster)
  settings <- new_settings(call, event, type, logits, horizon, censoring)
  study <- read_study(data, quosures, settings, call)
  rules <- as_one_rule(bins, bins_probabilities(study), call)
  tests <- choose_statistics(tests, obstacles(names_in_role("Test"), study), "tests", call)

  table <- compute_statistics(study, new_request(study, tests, rules, options))
  table$p_value <- law_p_values(table)
  table[c("test", "statistic")] <- table[c("name", "value")]
  df <- table[["df"]] %||% (NA_real_ * table$value)
  table$df <- replace(df, is.infinite(df), NA)
  note_missing(table, table$test, study)
  columns <- c("test", "statistic", "df", "p_value")

  new_result(study, table, columns, "calibration_test", list(rules = rules), statistic_facts(table))
}
