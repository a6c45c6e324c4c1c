# Forecasts of a distribution. Each is a model of a number that also has its `forecast`:
#
# probs                increasing
# columns              the quantiles at those, or else
# summaries, draws     what the core keeps of each case's draws, and how many they were

# The setting `choose_outcome`. Unless `is_sure`, forecasts are read only if something says so.
forecast_chooser <- function(probs, draws, call, is_sure = TRUE) {
  check_flag(draws, call)
  is_valid <- is_plain_numeric(probs) && length(probs) > 0 && all(probs > 0 & probs < 1)
  if (!is.null(probs) && (!is_valid || anyDuplicated(probs) > 0)) {
    if (isTRUE(is_valid) && length(probs) > 2 * count_distinct(probs)) {
      fail(
        "{.arg probs} must have one probability for each column, not for each row.",
        call,
        i = "If each quantile has its own row, spread them with {.fn tidyr::pivot_wider}."
      )
    }
    stop_setting(probs, "probs", "different probabilities, above 0 and below 1", call)
  }
  read <- \(fields, settings, source) read_forecasts(fields, unname(probs), draws, source)
  function(fields) {
    says_so <- \(field) inherits(field$value, "quantile_pred")
    if (is_sure || draws || !is.null(probs) || any(vapply(fields$estimate, says_so, NA))) {
      replace(outcomes()$numbers, "read", list(read))
    }
  }
}

has_forecasts <- function(study) {
  !is.null(study$models[[1]]$forecast)
}

read_forecasts <- function(fields, probs, draws, source) {
  if (NCOL(fields$truth$value) > 1) {
    fail(
      "For quantiles and draws, {field_name(fields$truth)} must be one number for each case, and
       not censored.",
      source$call,
      i = if (inherits(fields$truth$value, "Surv")) {
        "Checks of censored quantiles are not implemented. Check the risk at a {.arg horizon} with
         {.fn calibration_bins}."
      }
    )
  }
  truth <- read_numbers(fields$truth, source)
  models <- lapply(forecast_fields(fields$estimate, source$call), function(field) {
    if (draws) {
      read_draws(field, truth, as_written(probs %||% (1:9 / 10)), source)
    } else {
      read_quantiles(field, probs, source)
    }
  })
  models <- lapply(models, c, list(truth = first_column(truth)))
  new_reading("continuous", models, incomplete = if_missing(truth), bounds = c(-Inf, Inf))
}

# In order, and without the rounding errors of seq(), so that `prob == 0.15` finds its row.
as_written <- function(probs) {
  short <- as.double(sprintf("%.12g", probs))
  is_short <- abs(short - probs) < 1e-12 * pmin(probs, 1 - probs) & !anyDuplicated(short)
  sort(ifelse(is_short, short, probs))
}

# A field for each model. Vectors are the columns of one.
forecast_fields <- function(fields, call) {
  is_vector <- vapply(fields, \(field) is.atomic(field$value) && NCOL(field$value) == 1, NA)
  if (length(fields) == 1 || !any(is_vector)) {
    return(fields)
  }
  if (!all(is_vector)) {
    fail(
      "{.arg estimate} mixes single columns with whole forecasts.",
      call,
      i = "Give one model's columns, or a matrix for each model."
    )
  }
  columns <- set_names(lapply(fields, `[[`, "value"), labels_of(fields))
  list(list(arg = "estimate", label = "estimate", value = bare_frame(columns, NROW(columns[[1]]))))
}

# `marker` is missing just where the forecast is.
forecast_model <- function(field, marker, forecast) {
  profile <- list(missing = anyNA(marker))
  list(
    arg = field$arg,
    label = field$label,
    columns = list(marker),
    profile = profile,
    forecast = forecast
  )
}

read_quantiles <- function(field, probs, source) {
  call <- source$call
  own <- if (inherits(field$value, "quantile_pred")) attr(field$value, "quantile_levels")
  if (!is.null(own)) {
    check_installed("hardhat")
    field$value <- as.matrix(field$value)
  }
  field <- read_estimates(list(field), source)[[1]]
  is_named <- is.null(own)
  own <- own %||% named_probs(field$names, probs)
  if (is.null(own)) {
    check_column_count(field, probs, call)
    own <- probs
  }
  # A quantile at 0 or 1 has nothing to check.
  probs <- as_written(probs %||% own[own > 0 & own < 1])
  chosen <- match(signif(probs, 7), signif(own, 7))
  if (anyNA(chosen) || length(chosen) == 0) {
    fail(
      "{.arg probs} must be among the levels of {field_name(field)}, which are
       {list_values(own, 30)}.",
      call,
      i = if (is_named) "If the columns' names mean something else, drop them with {.fn unname}."
    )
  }
  columns <- unname(field$columns[chosen])
  marker <- column_values(columns[[1]])
  if (field$profile$missing) {
    marker[!as.logical(mask_rows(columns, NULL, NULL, source)$mask %||% TRUE)] <- NA
  }
  forecast_model(field, marker, list(probs = as.double(probs), columns = columns))
}

# From the names that quantile(), ranger and quantreg give. A name that comes twice is the level of
# an interval.
named_probs <- function(names, probs) {
  all_match <- \(pattern) {
    length(names) > 0 && all(grepl(pattern, names, perl = TRUE, useBytes = TRUE))
  }
  own <- if (all_match("^[0-9]+([.][0-9]+)?%$")) {
    as.double(sub("%", "", names, fixed = TRUE)) / 100
  } else if (all_match("^(quantile|tau) ?= ?[01]([.][0-9]+)?$")) {
    as.double(sub(".*=", "", names, perl = TRUE))
  }
  # quantreg rounds them.
  is_rounded <- all_match("^tau") && length(probs) == length(own) && all(abs(probs - own) < 5e-4)
  if (!is_rounded && !anyDuplicated(own)) own
}

check_column_count <- function(field, probs, call) {
  columns <- length(field$columns)
  if (columns != length(probs)) {
    fail(
      "{field_name(field)} has {count_of(columns, 'column')}, and {.arg probs} must give the
       probability of each, but has {length(probs)}.",
      call,
      i = "For the ends of a 90% interval, use {.code probs = c(0.05, 0.95)}.",
      i = "If the columns are draws, use {.code draws = TRUE}."
    )
  }
}

read_draws <- function(field, truth, probs, source) {
  field$value <- cases_by_draws(field, truth, source$call)
  if (is.data.frame(field$value)) {
    field <- read_estimates(list(field), source)[[1]]
  } else {
    # Looking at every draw would take a third as long as sorting them.
    field <- as_numbers(field, source, matrix = TRUE)
    field$columns <- lapply(seq_len(ncol(field$value)), \(j) list(field$value, j))
  }
  if (length(field$columns) < 2) {
    fail("{field_name(field)} must have a column for each draw, and at least two.", source$call)
  }
  summaries <- from_core(
    core_summarise_draws(field$columns, truth$value, probs, source$threads),
    source$call
  )
  rows <- length(truth$value)
  marker <- summaries[seq.int(1L, by = length(summaries) %/% rows, length.out = rows)]
  if (any(is.na(marker) & !is.na(truth$value))) {
    profile_numbers(field, source)
  }
  forecast_model(
    field,
    marker,
    list(probs = probs, summaries = summaries, draws = length(field$columns))
  )
}

# A matrix whose rows can only be draws has been turned already.
cases_by_draws <- function(field, truth, call) {
  value <- field$value
  if (inherits(value, "quantile_pred")) {
    fail("{field_name(field)} holds quantiles, so {.arg draws} can't be set.", call)
  }
  if (inherits(value, "rvar")) {
    return(t(matrix(attr(value, "draws"), ncol = length(truth$value))))
  }
  if (is.list(value) && !is.data.frame(value)) {
    return(stack_draws(field, call))
  }
  if (!is.matrix(value) && !is.data.frame(value)) {
    return(cbind(value))
  }
  if (nrow(value) != ncol(value) || is.null(field$quosure) || !is.numeric(as.matrix(value))) {
    return(value)
  }
  is_draws <- names(dimnames(value)) %in% c("draw", "iterations")
  if (any(is_draws)) {
    return(if (is_draws[[1]]) t(value) else value)
  }
  check_square_draws(field, call)
  value
}

stack_draws <- function(field, call) {
  cases <- unclass(field$value)
  sizes <- lengths(cases)
  if (!all(vapply(cases, is.numeric, NA)) || any(sizes != sizes[[1]])) {
    fail("{field_name(field)} is a list, so it must have as many numbers for every case.", call)
  }
  matrix(unlist(cases, use.names = FALSE), length(cases), byrow = TRUE)
}

# Cases differ in their forecasts more than draws differ from each other.
check_square_draws <- function(field, call) {
  value <- unclass(as.matrix(field$value))
  means <- list(rowMeans(value, na.rm = TRUE), colMeans(value, na.rm = TRUE))
  spreads <- vapply(means, \(x) stats::var(x[is.finite(x)]), 0)
  if (isTRUE(log(spreads[[2]] / spreads[[1]]) > 10 / sqrt(nrow(value)))) {
    fail(
      "{field_name(field)} has as many draws as cases, and its rows seem to be the draws.",
      call,
      i = "Turn it with {.fn t}, so that each row is a case.",
      i = "If each row is a case already, make the matrix a column of {.arg data}."
    )
  }
  note(
    field_name(field),
    " has as many draws as cases. Each row is read as a case; if it is a draw, use `t()`."
  )
}
