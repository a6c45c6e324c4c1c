# Predicted survival curves, as risks by each horizon.

# Lists of `times` and of values at those times, as survfit(), ranger and riskRegression give.
curve_times <- c("unique.death.times", "time.interest", "times", "time")
curve_values <- c("absRisk", "pstate", "survival", "surv")

is_curves <- function(field) {
  value <- field$value
  is.list(value) &&
    !is.data.frame(value) &&
    (is_nested_prediction(value) ||
      (any(curve_times %in% names(value)) && any(curve_values %in% names(value))))
}

curve_part <- function(value, parts) {
  intersect(parts, names(value))[[1]]
}

# Whether the times are all those at which the curves step, or only some that were asked for.
has_every_step <- function(value) {
  inherits(value, "survfit") || curve_part(value, curve_times) %in% curve_times[1:2]
}

# The times that the predictions were asked for.
curve_horizons <- function(field) {
  value <- field$value
  times <- if (is_nested_prediction(value)) {
    first_prediction(value)$.eval_time
  } else if (!has_every_step(value)) {
    unique(value[[curve_part(value, curve_times)]])
  }
  if (!is.null(times)) times[is.finite(times) & times > 0]
}

curve_risks <- function(field, horizon, causes, rows, call) {
  value <- field$value
  part <- if (is_nested_prediction(value)) "survival" else curve_part(value, curve_values)
  is_survival <- part %in% c("survival", "surv")
  if (is_survival && length(causes$competing) > 0) {
    fail(
      "One minus survival is the risk of any cause, so {.arg estimate} must give the one
       cause's own.",
      call
    )
  }
  values <- if (is_nested_prediction(value)) {
    unnest_survival(field, horizon, call)
  } else {
    read_at(field, part, horizon, causes$event, rows, call)
  }
  field$value <- if (is_survival) 1 - values else values
  field$is_risk <- TRUE
  field
}

# A row for each case, and a column for each horizon.
read_at <- function(field, part, horizon, cause, rows, call) {
  value <- field$value
  times <- value[[curve_part(value, curve_times)]]
  values <- value[[part]]
  if (part == "pstate") {
    state <- match(cause %||% NA, value$states)
    if (is.na(state) || length(dim(values)) != 3) {
      fail(
        "{field_name(field)} must have each case's curve for the cause in {.arg event}.",
        call,
        i = "Give {.arg truth} the factor status that the model was fitted to."
      )
    }
    values <- matrix(asplit(values, 3)[[state]], length(times))
  }
  at <- function(times, values) {
    steps <- if (has_every_step(value)) findInterval(horizon, times) else match(horizon, times)
    if (anyNA(steps)) {
      stop_no_prediction(field, times, call)
    }
    found <- values[, pmax(steps, 1), drop = FALSE]
    found[, steps == 0] <- as.double(part %in% c("survival", "surv"))
    unname(found)
  }
  has_case_rows <- identical(dim(values), as.integer(c(rows, length(times)))) &&
    rows != length(times)
  if (part %in% c("survival", "absRisk") || has_case_rows) {
    return(at(times, matrix(values, ncol = length(times))))
  }
  strata <- value[["strata"]]
  if (is.null(strata)) {
    if (NCOL(values) == 1 && rows > 1) {
      fail(
        "{field_name(field)} must have one curve for each case, not one for all.",
        call,
        i = "Give {.fn survfit} the cases as {.arg newdata}."
      )
    }
    return(at(times, t(values)))
  }
  # A stratified model gives one curve after another.
  cases <- if (is.factor(strata)) as.integer(strata) else rep(seq_along(strata), strata)
  if (NCOL(values) != 1 || max(cases) != rows) {
    fail(
      "{field_name(field)} must have one curve for each case, not for each stratum.",
      call,
      i = "Give {.fn survfit} the cases, with their strata, as {.arg newdata}."
    )
  }
  own <- split(seq_along(cases), factor(cases, seq_len(rows)))
  do.call(rbind, unname(lapply(own, \(own) at(times[own], t(values[own])))))
}

stop_no_prediction <- function(field, times, call) {
  fail(
    "{field_name(field)} must have a prediction at each {.arg horizon}.",
    call,
    i = "Its evaluation times are {list_values(unique(times))}."
  )
}

# tidymodels gives each case a small data frame of survival probabilities.
is_nested_prediction <- function(value) {
  first <- first_prediction(value)
  is.data.frame(first) && all(c(".eval_time", ".pred_survival") %in% names(first))
}

first_prediction <- function(value) {
  Find(Negate(is.null), value)
}

unnest_survival <- function(field, horizon, call) {
  times <- lapply(field$value, \(one) unclass(one)[[".eval_time"]])
  survival <- unlist(
    lapply(field$value, \(one) unclass(one)[[".pred_survival"]]),
    use.names = FALSE
  )
  rows <- rep(seq_along(times), lengths(times))
  times <- unlist(times, use.names = FALSE)
  if (!all(horizon %in% times) || !is.numeric(survival) || length(survival) != length(times)) {
    stop_no_prediction(field, times, call)
  }
  columns <- match(times, horizon)
  wanted <- !is.na(columns)
  values <- matrix(NA_real_, length(field$value), length(horizon))
  values[cbind(rows, columns)[wanted, , drop = FALSE]] <- survival[wanted]
  values
}
