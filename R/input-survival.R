# `Surv()` outcomes, whose predictions are risks by one or more horizons.

read_survival <- function(fields, settings, source) {
  call <- source$call
  if (!settings$type %in% c("auto", "binary")) {
    fail("{.code type = \"{settings$type}\"} does not apply to a {.fn Surv} outcome.", call)
  }
  truth <- fields$truth
  surv <- unclass(truth$value)
  check_censoring(attr(surv, "type"), truth, call)
  time <- list(arg = "truth", label = truth$label, columns = list(list(surv, 1L)))
  time$profile <- profile_numbers(time, source)
  if (time$profile$min < 0) {
    stop_values(time, "must have times of zero or more, never negative", 0, Inf, source)
  }
  status <- read_status(surv, truth, settings$event, fields$estimate, source)

  curves <- vapply(fields$estimate, is_curves, NA)
  horizon <- settings$horizon %||% if (all(curves)) curve_horizons(fields$estimate[[1]])
  check_horizon(horizon, call)
  fields$estimate[curves] <- lapply(
    fields$estimate[curves],
    curve_risks,
    horizon,
    status$about,
    nrow(surv),
    call
  )
  fields$estimate <- lapply(fields$estimate, columns_by_time, horizon)
  check_sizes(fields, call)
  models <- horizon_models(read_estimates(fields$estimate, source), horizon, source)
  models <- lapply(models, function(model) {
    check_not_survival(model, call)
    model <- expect_probabilities(model, choose_link(settings$logits), source, risk_hints)
    model <- apply_link(model, source)
    model$columns <- model$columns[order(horizon)]
    # The fits are on the complementary log-log, so have no use for logits.
    model$logits <- NULL
    check_risks_rise(model, sort(horizon), source)
    model$is_named_survival <- is_named_survival(model)
    c(model, list(truth = status$columns[[1]], horizons = sort(as.double(horizon))))
  })
  new_reading(
    "survival",
    models,
    time = time$columns[[1]],
    incomplete = c(if_missing(time), if_missing(status)),
    about = c(status$about, list(horizon = sort(horizon), censoring = settings$censoring))
  )
}

risk_hints <- function(profile) {
  c(
    if (could_be_percentages(profile)) percentages_hint,
    "It must be the predicted risk by {.arg horizon}, not a hazard or a linear predictor."
  )
}

check_censoring <- function(type, truth, call) {
  if (!isTRUE(type %in% c("right", "mright"))) {
    kind <- switch(
      type %||% "",
      counting = ,
      mcounting = "counting-process (start, stop) data",
      left = "left-censored data",
      "interval-censored data"
    )
    fail(
      "{field_name(truth)} must be right-censored, {.code Surv(time, status)}.",
      call,
      i = "Estimators for {kind} are not implemented."
    )
  }
}

# Codes the status as the core reads it: 0 censored, 1 the event, 2 a competing event.
read_status <- function(surv, truth, event, estimates, source) {
  states <- attr(surv, "states")
  status <- list(arg = "truth", label = truth$label, columns = list(list(surv, 2L)))
  if (!is.null(states)) {
    check_causes(states, censored_level(surv), truth, source$call)
    if (
      length(event) == 1 && is.atomic(event) && identical(as_level(event), censored_level(surv))
    ) {
      fail(
        "{.arg event} is {list_values(as_level(event))}, but that is the first level of the status,
         which counts as censored.",
        source$call,
        i = "Put the level for censoring first, with {.fn relevel}."
      )
    }
    named <- unique(stats::na.omit(named_levels(vapply(estimates, `[[`, "", "name"), states)))
    cause <- unique(c(read_event(event, truth, states, source$call), named))
    if (length(cause) > 1) {
      fail(
        "{.arg event} and the columns of {.arg estimate} name different causes:
         {list_values(states[cause])}.",
        source$call
      )
    }
    if (length(cause) == 0 && length(states) > 1) {
      fail(
        "{field_name(truth)} has several causes, so {.arg event} must name one.",
        source$call,
        i = "The causes are {list_values(states)}."
      )
    }
    cause <- c(cause, 1L)[[1]]
    recoded <- c(0, ifelse(seq_along(states) == cause, 1, 2))
    status$columns <- list(recoded[surv[, 2] + 1])
    status$about <- list(
      event = states[[cause]],
      competing = states[-cause],
      censored = censored_level(surv)
    )
  } else if (!is.null(event)) {
    fail("{.arg event} names a cause, so the status in {.fn Surv} must be a factor.", source$call)
  }
  status$profile <- profile_numbers(status, source)
  if (status$profile$missing && is.null(states)) {
    check_status_read(surv, truth, source)
  }
  status
}

check_horizon <- function(horizon, call) {
  if (is.null(horizon)) {
    fail(
      "A {.fn Surv} outcome needs {.arg horizon}.",
      call,
      i = "It is the time by which {.arg estimate} is the predicted risk."
    )
  }
  valid <- is_plain_numeric(horizon) && length(horizon) > 0 && anyDuplicated(horizon) == 0
  if (!valid || any(horizon < 0 | horizon == Inf)) {
    stop_setting(horizon, "horizon", "one or more different finite times, none negative", call)
  }
}

horizon_models <- function(estimates, horizon, source) {
  if (length(horizon) == 1) {
    return(one_model_each(estimates, source))
  }
  widths <- lengths(lapply(estimates, `[[`, "columns"))
  if (all(widths == length(horizon))) {
    return(estimates)
  }
  if (any(widths != 1) || length(widths) != length(horizon)) {
    fail(
      "{.arg estimate} must have one column for each of the {length(horizon)} horizons.",
      source$call,
      i = "Give several models as a matrix or data frame each."
    )
  }
  list(as_one_model(estimates))
}

check_not_survival <- function(model, call) {
  if (".pred_survival" %in% model$names) {
    fail(
      "{field_name(model)} holds the probability of survival, but the risk is needed.",
      call,
      i = "Use {.code 1 - .pred_survival}."
    )
  }
}

# Columns that are named for their times are taken by name.
columns_by_time <- function(field, horizon) {
  names <- if (is.matrix(field$value) || is.data.frame(field$value)) colnames(field$value)
  found <- match(as_level(horizon), names)
  if (!anyNA(found)) {
    field$value <- field$value[, found, drop = FALSE]
  }
  field
}

check_risks_rise <- function(model, horizon, source) {
  rises <- from_core(core_mean_rises(model$columns, source$present, source$threads), source$call)
  for (j in which(rises < -1e-9)) {
    fail(
      "The mean of {field_name(model)} falls from horizon {list_values(horizon[[j]])} to
       {list_values(horizon[[j + 1]])}, but a risk can only rise.",
      source$call,
      i = "Give the columns in the order of {.arg horizon}. If they hold survival, use
           {.code 1 - survival}.",
      i = "If each horizon has a model of its own, check them in separate calls."
    )
  }
}

is_named_survival <- function(model) {
  # A name that the user gave in `c()` overrides the column's.
  names <- c(model$label, if (length(model$columns) > 1 || is.matrix(model$value)) model$names)
  !isTRUE(model$complement) &&
    !isTRUE(model$is_risk) &&
    any(grepl("(?i)surv|alive|free|^s[_.]?(t|hat|[0-9]+y?)?$", valid_text(names), perl = TRUE))
}
