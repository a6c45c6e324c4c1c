# Predictions that must be probabilities, or logits of them.

# Rounding may carry a probability this far past 0 or 1.
probability_slack <- 1e-12

is_probability <- function(profile) {
  profile$min >= -probability_slack && profile$max <= 1 + probability_slack
}

# Probabilities in a file may be rounded to two places.
total_slack <- 0.021

# Notes the `link` from a model's columns to probabilities: "identity", "logit" or "softmax".
expect_probabilities <- function(model, link, source, hints = log_odds_hints) {
  if (link == "identity" && !is_probability(model$profile)) {
    slack <- probability_slack
    problem <- "must hold probabilities, from 0 to 1"
    stop_values(model, problem, -slack, 1 + slack, source, hints = hints(model$profile))
  }
  model$link <- link
  model
}

choose_link <- function(logits, of_classes = FALSE) {
  if (logits && of_classes) {
    "softmax"
  } else if (logits) {
    "logit"
  } else {
    "identity"
  }
}

# In memory, makes a model's `columns` probabilities. Any log-odds stay as `logits`, for the fits.
apply_link <- function(model, source) {
  link <- model$link
  model$link <- NULL
  if (is.null(link)) {
    return(model)
  }
  if (link == "identity") {
    if (model$profile$min < 0 || model$profile$max > 1) {
      model$columns <- lapply(model$columns, \(column) pmin(pmax(column_values(column), 0), 1))
    }
    return(model)
  }
  n <- length(model$columns)
  model$logits <- if (link == "softmax") {
    as_columns(core_class_log_odds(model$columns, source$threads), n, source$call)
  } else {
    model$columns
  }
  model$columns <- as_columns(core_probabilities(model$logits, source$threads), n, source$call)
  model
}

# A repair reads the logits of many classes in place, since their softmax would take twice their
# room. Logits so far apart that a probability could round to 0 take the usual way.
keep_class_logits <- function(model) {
  is_narrow <- model$profile$max - model$profile$min < 690
  if (identical(model$link, "softmax") && length(model$columns) > few_classes && is_narrow) {
    model$link <- NULL
    model$are_logits <- TRUE
  }
  model
}

few_classes <- 10

# The `n` columns that the core has written end to end.
as_columns <- function(values, n, call) {
  values <- from_core(values, call)
  dim(values) <- if (n > 1) c(length(values) / n, n)
  if (n > 1) lapply(seq_len(n), \(j) list(values, j)) else list(values)
}

# Each of these says, from a profile, what numbers that are not probabilities may be.
log_odds_hints <- function(profile) {
  if (profile$min < -0.5) {
    "If these are log-odds, use {.code logits = TRUE} or convert them with {.fn plogis}."
  } else if (could_be_percentages(profile)) {
    "If these are percentages, divide them by 100. For raw scores, use {.code logits = TRUE}."
  }
}

# Trials have no `levels`, and can't be read as numbers.
event_hints <- function(levels) {
  function(profile) {
    c(
      if (length(levels) > 2) {
        "If it is one class's logit, give all the classes' columns, with {.code logits = TRUE}."
      },
      log_odds_hints(profile),
      if (!is.null(levels)) "For a linear probability model, use {.code type = \"continuous\"}."
    )
  }
}

class_hints <- function(profile) {
  c(
    "If these are class logits, use {.code logits = TRUE}, which takes their softmax.",
    if (could_be_percentages(profile)) percentages_hint
  )
}

percentages_hint <- "If these are percentages, divide them by 100."

could_be_percentages <- function(profile) {
  profile$min >= 0 && profile$max > 1.5 && profile$max <= 100
}
