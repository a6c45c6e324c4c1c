# `cbind(events, non_events)`.

is_trials <- function(truth) {
  is.matrix(truth) && ncol(truth) == 2 && !inherits(truth, "Surv")
}

# The `columns` of events and of non-events, and those of each row's `totals` and its `shares` of
# events.
read_trials <- function(field, counts, source) {
  field <- as_numbers(field, source, matrix = TRUE)
  check_not_follow_up(trial_names(field), apply(field$value, 2, max, 0, na.rm = TRUE), source$call)
  times <- if (!is.null(counts)) read_amounts(counts, source, whole = TRUE)$value
  columns <- lapply(1:2, \(j) list(field$value, j))
  profile <- source$profile(columns)
  if (!profile$whole || profile$min < 0 || profile$max == Inf) {
    columns <- lapply(columns, function(column) {
      # A share times its trials is whole but for rounding.
      value <- as.double(column_values(column))
      field$value <- ifelse(
        abs(value - round(value)) < 1e-7 & is.finite(value),
        round(value),
        value
      )
      read_amounts(field, source, whole = TRUE)$value
    })
  }
  combined <- \(operation) combined_column(columns[[1]], columns[[2]], operation)
  shares <- combined("share")
  if (!is.null(times)) {
    columns <- lapply(columns, \(column) column_values(column) * as.double(times))
  }
  list(columns = columns, totals = combined("plus"), shares = shares)
}

# `largest` has each column's greatest value, and is evaluated only if the names leave a doubt.
check_not_follow_up <- function(names, largest, call) {
  says <- \(name, words) grepl(words, valid_text(name), ignore.case = TRUE, perl = TRUE)
  time <- "time|duration|follow|^(t|fu|tte)$|(^|[_. ])(day|week|month|year|yr)s?($|[_. ])"
  status <- "status|cens|cause|^(event|dead|death|died|delta)$|[_.](event|dead|death|ind)$"
  is_time <- says(names, time)
  if (
    sum(is_time) == 1 &&
      (says(names[!is_time], status) || isTRUE(largest[!is_time] == 1 && largest[is_time] > 1))
  ) {
    fail(
      "{.code cbind()} is for numbers of events and of non-events, but {list_values(names)} look
       like a time and a status.",
      call,
      i = "Use {.code survival::Surv(time, status)}, with {.arg horizon}.",
      i = "If they are counts, name them: {.code cbind(events = , non_events = )}."
    )
  }
}

# The names of the columns of `cbind()`, or of what they were taken from.
trial_names <- function(truth) {
  names <- colnames(truth$value) %||% c("", "")
  expr <- if (!is.null(truth$quosure)) quo_squash(truth$quosure)
  if (is_call(expr, "cbind", n = 2)) {
    written <- \(part) {
      extracted_name(part, emptyenv()) %||% if (is.name(part)) as.character(part) else ""
    }
    names <- names2(call_args(expr))
    names[!nzchar(names)] <- vapply(call_args(expr)[!nzchar(names)], written, "")
  }
  names
}

check_trial_names <- function(levels, estimates, call) {
  names <- column_names(estimates)
  contrary <- names[named_levels(names, levels %||% "") %in% 2]
  if (length(contrary) > 0) {
    fail(
      "The event is the first column of {.arg truth}, but {list_values(contrary)} is named for
       the second.",
      call
    )
  }
}

check_trial_settings <- function(settings, call) {
  if (!is.null(settings$event) || !settings$type %in% c("auto", "binary")) {
    fail(
      "With {.code cbind(events, non_events)} the event is the first column, so {.arg event}
       and {.arg type} can't be set.",
      call
    )
  }
}

trial_reading <- function(fields, settings, source) {
  check_trial_names(colnames(fields$truth$value), fields$estimate, source$call)
  check_trial_settings(settings, source$call)
  new_reading("binary", one_model_each(fields$estimate, source))
}

# A bin of independent cases needs only its sums, for which a row's share of events is enough.
as_shares <- function(study, trials) {
  models <- lapply(study$models, \(model) replace(model, "truth", list(trials$shares)))
  revise_study(study, models = models, series = as_series(models, study$type), is_trials = TRUE)
}

# For all else in memory, each row becomes a row of events and a row of non-events.
unfold_trials <- function(study, trials) {
  twice <- \(column) if (!is.null(column)) rep(column_values(column), 2)
  counts <- from_core(core_values(trials$columns, study$threads), study$call)
  truth <- rep(1:0, each = study$rows)
  models <- lapply(study$models, function(model) {
    model$columns <- lapply(model$columns, twice)
    model$logits <- if (!is.null(model$logits)) lapply(model$logits, twice)
    model$truth <- truth
    model$usable <- mask_rows(list(counts), twice(model$usable), NULL, study, zeros = TRUE)$mask
    model
  })
  groups <- study$groups
  groups$codes <- twice(groups$codes)
  revise_study(
    study,
    models = models,
    series = as_series(models, study$type),
    groups = groups,
    weights = twice(study$weights),
    counts = counts,
    cluster = twice(study$cluster),
    along = twice(study$along),
    is_trials = TRUE
  )
}
