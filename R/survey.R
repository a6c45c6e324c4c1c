# Survey design objects. We bin with the design's weights, and the survey
# package gives the variances.

read_survey <- function(design, quosures, settings, context) {
  call <- context$call
  check_installed("survey")
  given <- intersect(c("weights", "counts", "cluster"), names(quosures))
  if (length(given) > 0) {
    fail("A survey design has its own weights and clusters, so {.arg {given}} can't be set.", call)
  }
  variables <- stats::model.frame(design)
  if (!is.data.frame(variables) || inherits(design, c("twophase", "twophase2", "multiphase"))) {
    fail(
      "The survey design must have one phase, and hold its variables in memory.",
      call,
      i = "Pass the data frame, with {.arg weights} and {.arg cluster}."
    )
  }
  fields <- evaluate_arguments(quosures, variables, call)
  if (is_trials(fields$truth$value) || inherits(fields$truth$value, "Surv")) {
    fail(
      "{.arg truth} can't be {.fn Surv} or {.fn cbind} with a survey design.",
      call,
      i = "Pass the data frame, with {.arg weights} and {.arg cluster}."
    )
  }
  weights <- if (inherits(design, "svyrep.design")) {
    stats::weights(design, "sampling")
  } else {
    stats::weights(design)
  }
  fields$weights <- list(arg = "weights", label = "the survey design", value = weights)
  units <- if (inherits(design, "survey.design2")) design$cluster[[1]]
  if (anyDuplicated(units) > 0) {
    fields$cluster <- list(arg = "cluster", label = "its sampling units", value = factor(units))
  }
  input <- check_input(fields, settings, context)
  input$survey <- design
  input
}

# Replaces the standard errors in the core's table with the design's.
survey_errors <- function(table, input, rules) {
  groups <- if (is.null(input$groups)) 1 else input$groups$lookup[input$groups$codes]
  for (rows in split(seq_along(table$bin), table[c("series", "rule")], drop = TRUE)) {
    one <- input
    one$series <- input$series[table$series[[rows[[1]]]]]
    rule <- rules[table$rule[[rows[[1]]]]]
    bins <- from_core(core_assign(one, rule, input$threads), input$call, rule)
    domain <- match(
      groups * (most_bins + 2) + bins,
      table$group[rows] * (most_bins + 2) + table$bin[rows]
    )
    errors <- domain_errors(input, one$series[[1]], domain)
    errors[is.na(table$std_error[rows]), ] <- NA
    table$std_error[rows] <- errors[, 1]
    if (input$outcome == "numbers") {
      table$gap_error[rows] <- errors[, 2]
    }
  }
  if (is.null(input$cluster) && inherits(input$survey, "svyrep.design")) {
    table$df <- pmin(survey::degf(input$survey), table$n - 1)
  }
  table
}

# The standard errors of the mean outcome and the mean gap in each domain.
domain_errors <- function(input, series, domain) {
  y <- as.double(column_values(series$truth))
  if (!is.null(series$level)) {
    y <- as.double(y == series$level)
  }
  values <- cbind(y, y - column_values(series$estimate))
  values[is.na(domain), ] <- 0
  design <- input$survey
  design <- stats::update(design, .outcome = values[, 1], .gap = values[, 2])
  found <- rethrow(
    survey::svyby(~ .outcome + .gap, list(domain = domain), design, survey::svymean),
    "Can't compute standard errors from the survey design.",
    input$call
  )
  as.matrix(survey::SE(found))[order(found$domain), , drop = FALSE]
}
