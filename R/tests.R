#' Test for miscalibration
#'
#' Each test asks whether the gaps between predictions and outcomes are more
#' than noise. On large samples every real model fails; use
#' [calibration_metrics()] to see whether that matters.
#'
#' | test | sensitive to | allows for |
#' | --- | --- | --- |
#' | `hosmer_lemeshow` | gaps in the bins | |
#' | `spiegelhalter` | predictions too extreme or too timid | weights, clusters |
#' | `likelihood_ratio` | an intercept other than 0 or a slope other than 1 | |
#' | `kuiper` | a gap over any stretch of predictions | weights, numbers |
#' | `kolmogorov_smirnov` | a gap from the lowest prediction up | weights, numbers |
#'
#' A test that is not valid for the outcome or the design is left out. With
#' weights or clusters, the rest are `NA` unless 25 effective events are expected.
#' [calibins-statistics] defines them, and says where the p-value comes from
#' simulation because the usual approximation fails.
#'
#' @inheritParams calibration_metrics
#' @param tests The tests to run. The default is all that are valid.
#' @param in_sample Were these cases used to fit the model, by logistic
#'   regression? Only then does Hosmer-Lemeshow lose two degrees of freedom.
#' @return A tibble with the `by` columns, `model`, `class` where it applies,
#'   `test`, `statistic`, `df` and `p_value`.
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
  horizon = NULL
) {
  call <- environment()
  check_no_dots(..., .call = call)
  check_flag(in_sample, call)
  input <- read_input(call)
  refuse_replicates(input)
  rules <- as_one_rule(bins, bins_probabilities(input), call)
  tests <- choose_statistics(tests, test_obstacles(input), "tests", call)

  from_rows <- setdiff(tests, "hosmer_lemeshow")
  found <- if (length(from_rows) > 0) test_statistics(input, from_rows)
  parts <- lapply(set_names(tests), function(test) {
    switch(
      test,
      hosmer_lemeshow = hosmer_lemeshow(input, rules, in_sample),
      spiegelhalter = spiegelhalter(found[[test]], input),
      likelihood_ratio = likelihood_ratio(found[[test]], found$impossible$value),
      cumulative_test(found[[test]], test)
    )
  })
  columns <- c("statistic", "df", "p_value")
  table <- gather_rows(parts, columns, "test")
  table[columns] <- lapply(table[columns], \(x) replace(x, table$reason > 0 | is.nan(x), NA))
  about <- list(
    rules = if ("hosmer_lemeshow" %in% tests) rules,
    missing = note_missing(table, table$test, input)
  )
  new_result(input, table, c("test", columns), "calibration_test", about)
}

# With weights or clusters the variance comes from the events that happened, and
# collapses when few do.
test_statistics <- function(input, tests) {
  if (input$outcome != "events" || is_simple(input)) {
    return(compute_statistics(input, tests))
  }
  found <- compute_statistics(input, c(tests, "prediction"))
  rate <- found$prediction$value
  sparse <- found$prediction$size * pmin(rate, 1 - rate) < 25
  lapply(found, \(statistic) {
    replace(statistic, "reason", list(replace(statistic$reason, sparse, too_few_events)))
  })
}

test_obstacles <- function(input) {
  cumulative <- family_members$cumulative
  tests <- c("hosmer_lemeshow", "spiegelhalter", "likelihood_ratio", cumulative)
  obstacles <- set_names(character(5), tests)
  if (!is.null(input$lazy)) {
    obstacles[c("likelihood_ratio", cumulative)] <- rows_obstacle
  }
  if (!is.null(input$weights)) {
    obstacles[c("hosmer_lemeshow", "likelihood_ratio")] <- "it is not valid with weights"
  }
  if (!is.null(input$cluster)) {
    obstacles[tests != "spiegelhalter"] <- "it is not valid with clusters"
  }
  if (input$outcome != "events") {
    obstacles[setdiff(tests, if (input$outcome == "numbers") cumulative)] <- outcome_obstacle(
      input$outcome
    )
  }
  obstacles
}

spiegelhalter <- function(found, input) {
  z <- found$value / if (is_simple(input)) found$null_error else found$std_error
  z[which(found$value == 0)] <- 0
  df <- unit_df(found, input)
  few <- found$units < if (is.null(df)) 5 else 2
  found$reason[few] <- too_few_cases
  c(found, list(statistic = z, df = df, p_value = 2 * stats::pt(-abs(z), pmax(df %||% Inf, 1))))
}

likelihood_ratio <- function(found, impossible) {
  refuted <- impossible > 0
  found$value[refuted] <- Inf
  found$reason[refuted] <- 0L
  c(
    found,
    list(
      statistic = found$value,
      df = 2,
      p_value = stats::pchisq(found$value, 2, lower.tail = FALSE)
    )
  )
}

# The tails of the range, and of the largest distance from the origin, of
# Brownian motion on [0, 1]. A path seen only at its steps falls short of each
# extreme by 0.5826 of a step (Siegmund's correction).
cumulative_test <- function(found, test) {
  k <- 1:200
  tail <- if (test == "kuiper") {
    \(x) 8 * sum((-1)^(k - 1) * k * stats::pnorm(-k * x))
  } else {
    \(x) 4 * sum((-1)^(k - 1) * stats::pnorm(-(2 * k - 1) * x))
  }
  tails <- \(x) pmin(vapply(pmax(x, 0.1), tail, 0), 1)
  shortfall <- 0.5826 * found$null_error * if (test == "kuiper") 2 else 1
  simulated <- found$if_calibrated
  # The uncorrected tail is an upper bound, which sees further out than simulation can.
  p_value <- ifelse(
    is.na(simulated),
    tails(found$value + shortfall),
    pmin(simulated, pmax(tails(found$value), simulated * (simulated > 1e-3)))
  )
  c(found, list(statistic = found$value, p_value = p_value))
}
