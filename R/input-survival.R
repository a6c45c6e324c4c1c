# `Surv()` outcomes, whose predictions are risks by one or more horizons.

read_survival <- function(fields, settings, context) {
  call <- context$call
  if (isFALSE(settings$survival)) {
    fail("This function has no method for a censored {.fn Surv} outcome.", call)
  }
  if (!settings$type %in% c("auto", "binary")) {
    fail("{.code type = \"{settings$type}\"} does not apply to a {.fn Surv} outcome.", call)
  }
  truth <- fields$truth
  surv <- unclass(truth$value)
  check_censoring(attr(surv, "type"), truth, call)
  time <- list(arg = "truth", label = truth$label, columns = list(list(surv, 1L)))
  time$profile <- profile_numbers(time, context)
  if (time$profile$min < 0) {
    stop_values(time, "must have times of zero or more, never negative", 0, Inf, context)
  }
  status <- read_status(surv, truth, settings$event, fields$estimate, context)

  nested <- vapply(fields$estimate, is_nested_prediction, NA)
  if (any(nested) && length(status$about$competing) > 0) {
    fail(
      "One minus survival is the risk of any cause, so {.arg estimate} must give the one
       cause's own.",
      call
    )
  }
  horizon <- settings$horizon %||% if (all(nested)) evaluation_times(fields$estimate[[1]])
  check_horizon(horizon, call)
  fields$estimate[nested] <- lapply(fields$estimate[nested], unnest_risks, horizon, call)
  models <- horizon_models(read_estimates(fields$estimate, context), horizon, context)
  models <- lapply(models, function(model) {
    check_not_survival(model, call)
    hint <- "It must be the predicted risk by {.arg horizon}, not a hazard or a linear predictor."
    model <- as_probabilities(model, context, hint)
    model$columns <- model$columns[order(horizon)]
    c(model, list(truth = status$columns[[1]], horizons = sort(as.double(horizon))))
  })
  list(
    kind = "survival",
    type = "survival",
    models = models,
    time = time$columns[[1]],
    incomplete = c(if_missing(time), if_missing(status)),
    about = c(status$about, list(horizon = sort(horizon), censoring = settings$censoring))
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
      "{field_name(truth)} must be right-censored, {.code Surv(time, status)}, not {kind}.",
      call
    )
  }
}

# Codes the status as the core reads it: 0 censored, 1 the event, 2 a competing event.
read_status <- function(surv, truth, event, estimates, context) {
  states <- attr(surv, "states")
  status <- list(arg = "truth", label = truth$label, columns = list(list(surv, 2L)))
  if (!is.null(states)) {
    named <- unique(stats::na.omit(named_levels(vapply(estimates, `[[`, "", "name"), states)))
    cause <- unique(c(read_event(event, truth, states, context$call), named))
    if (length(cause) > 1) {
      fail(
        "{.arg event} and the columns of {.arg estimate} name different causes:
         {list_values(states[cause])}.",
        context$call
      )
    }
    if (length(cause) == 0 && length(states) > 1) {
      fail(
        "{field_name(truth)} has several causes, so {.arg event} must name one.",
        context$call,
        i = "The causes are {list_values(states)}."
      )
    }
    cause <- c(cause, 1L)[[1]]
    recoded <- c(0, ifelse(seq_along(states) == cause, 1, 2))
    status$columns <- list(recoded[surv[, 2] + 1])
    status$about <- list(event = states[[cause]], competing = states[-cause])
  } else if (!is.null(event)) {
    fail("{.arg event} names a cause, so the status in {.fn Surv} must be a factor.", context$call)
  }
  status$profile <- profile_numbers(status, context)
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

horizon_models <- function(estimates, horizon, context) {
  if (length(horizon) == 1) {
    return(one_model_each(estimates, context))
  }
  widths <- lengths(lapply(estimates, `[[`, "columns"))
  if (all(widths == length(horizon))) {
    return(estimates)
  }
  if (any(widths != 1) || length(widths) != length(horizon)) {
    fail(
      "{.arg estimate} must have one column for each of the {length(horizon)} horizons.",
      context$call,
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

# tidymodels gives each case a small data frame of survival probabilities.
is_nested_prediction <- function(field) {
  first <- if (is.list(field$value) && !is.data.frame(field$value)) first_prediction(field)
  is.data.frame(first) && all(c(".eval_time", ".pred_survival") %in% names(first))
}

first_prediction <- function(field) {
  Find(Negate(is.null), field$value)
}

evaluation_times <- function(field) {
  times <- first_prediction(field)$.eval_time
  times[is.finite(times) & times > 0]
}

unnest_risks <- function(field, horizon, call) {
  times <- lapply(field$value, \(one) unclass(one)[[".eval_time"]])
  survival <- unlist(
    lapply(field$value, \(one) unclass(one)[[".pred_survival"]]),
    use.names = FALSE
  )
  rows <- rep(seq_along(times), lengths(times))
  times <- unlist(times, use.names = FALSE)
  if (!all(horizon %in% times) || !is.numeric(survival) || length(survival) != length(times)) {
    fail(
      "{field_name(field)} must have a prediction at each {.arg horizon}.",
      call,
      i = "Its evaluation times are {list_values(unique(times))}."
    )
  }
  columns <- match(times, horizon)
  wanted <- !is.na(columns)
  risks <- matrix(NA_real_, length(field$value), length(horizon))
  risks[cbind(rows, columns)[wanted, , drop = FALSE]] <- 1 - survival[wanted]
  field$value <- risks
  field
}
