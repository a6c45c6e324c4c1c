# What the arguments mean. This depends only on the fields, the settings and what the source says.

# The arguments that say how to read the fields.
new_settings <- function(
  call,
  event = NULL,
  type = "auto",
  logits = FALSE,
  horizon = NULL,
  censoring = "auto",
  power = NULL
) {
  type <- type %||% "auto"
  logits <- logits %||% FALSE
  censoring <- censoring %||% "auto"
  check_flag(logits, call)
  check_choice(censoring, c("auto", "km"), call)
  if (!identical(type, "auto")) {
    check_choice(type, type_choices(), call)
    if (logits && !outcome_of_type(type)$is_probability) {
      fail("{.code logits = TRUE} is for events and classes, not {.code type = \"{type}\"}.", call)
    }
  }
  if (!is.null(power)) {
    check_power(power, type, call)
  }
  list(
    event = event,
    type = type,
    logits = logits,
    horizon = horizon,
    censoring = censoring,
    power = power
  )
}

# An export that reads `estimate` in its own way has the setting `choose_outcome`.
chosen_outcome <- function(fields, settings) {
  if (!is.null(settings$choose_outcome)) settings$choose_outcome(fields)
}

outcome_of_type <- function(type) {
  Find(\(outcome) type %in% outcome$types, outcomes())
}

# A plan is an outcome's `new_reading()` with the parts of `read_design()`, and the `outcome`, the
# fields `along` and `exposure`, and `about` as far as it is known. `incomplete` covers them all.
resolve <- function(fields, settings, source) {
  design <- read_design(fields, source)
  if (!is.null(fields$exposure)) {
    design[c("exposure", "source")] <- read_exposure(fields, settings, design$source)
  }
  source <- design$source
  truth <- fields$truth$value
  outcome <- chosen_outcome(fields, settings) %||%
    if (is.object(truth)) Find(\(outcome) inherits(truth, outcome$class), outcomes())
  if (is.null(outcome)) {
    if (!is.null(settings$horizon)) {
      fail("{.arg horizon} needs a {.fn Surv} outcome as {.arg truth}.", source$call)
    }
    fields <- profile_fields(fields, settings, source)
    outcome <- if (settings$type != "auto") {
      outcome_of_type(settings$type)
    } else {
      outcomes()[[if (holds_events(fields, settings)) "events" else "numbers"]]
    }
  }
  plan <- outcome$read(fields, settings, source)
  along <- if (!is.null(fields$along)) read_along(fields$along, source)
  names(plan$models) <- labels_of(plan$models)
  check_model_labels(names(plan$models), source$call)
  for (field in list(design$weights, design$counts, design$exposure, along)) {
    if (!is.null(field) && field$profile$missing) {
      plan$incomplete <- c(plan$incomplete, field_columns(field))
    }
  }
  plan$about <- c(
    list(outcome = outcome$name, type = plan$type, truth = fields$truth$label),
    plan$about,
    if (settings$logits) list(logits = TRUE)
  )
  c(plan, design, list(outcome = outcome, along = along))
}

# Reads `estimate` as numbers, and `truth` too unless it is text or trials.
profile_fields <- function(fields, settings, source) {
  fields$estimate <- read_estimates(fields$estimate, source)
  if (is.null(fields$trials)) {
    truth <- as_vector(fields$truth, source$call)
    truth$by_label <- names_value_label(truth$value, fields$estimate, settings$event)
    is_text <- is.factor(truth$value) || is.character(truth$value) || truth$by_label
    fields$truth <- if (is_text) truth else read_numbers(truth, source)
  }
  fields
}
