# The data on which a model is developed, and the model's predictions. A sample is a list of:
#
# data       the rows, without any grouping
# fields     the user's arguments, evaluated on them
# settings   as in resolve.R; once the apparent fit is read, nothing in them is left to guess
# groups     for each group of `by`, its usable `rows`, and those rows as `data`
# study      of the apparent fit, whose `predictions` are a matrix with a row for each of `data`
# cases      a matrix of the cases in each row, with two columns for trials, or NULL for one each

read_model <- function(quosure, call) {
  if (quo_is_missing(quosure)) {
    fail("{.arg model} must be supplied.", call, i = model_hint)
  }
  fit <- rethrow(eval_tidy(quosure), "Can't evaluate {.arg model}.", call)
  if (!is.function(fit)) {
    fail("{.arg model} must be a function, not {describe(fit)}.", call, i = model_hint)
  }
  arguments <- names(formals(args(fit)))
  if (length(arguments) < 2 && !"..." %in% arguments) {
    fail("{.arg model} must take two arguments.", call, i = model_hint)
  }
  list(fit = fit, label = if (quo_is_symbol(quosure)) as_name(quosure) else "model")
}

model_hint <- "It is a {.code function(train, test)} that fits the model to {.code train}, and
  returns a prediction for each row of {.code test}."

read_sample <- function(data, quosures, settings, call) {
  if (is.null(quosures$truth)) {
    fail("{.arg truth} must be supplied.", call)
  }
  data <- rethrow(data, "Can't evaluate {.arg data}.", call)
  # The predictions come later.
  quosures$estimate <- quo(NA)
  if (inherits(data, "svyrep.design")) {
    fail(
      "Replicate weights do not say which cases must be resampled together.",
      call,
      i = as_frame_hint
    )
  } else if (inherits(data, "survey.design")) {
    fields <- survey_fields(data, quosures, call)
    data <- stats::model.frame(data)
  } else if (is.data.frame(data)) {
    fields <- evaluate_arguments(quosures, data, call)
  } else {
    fail(
      "{.arg data} must be a data frame or a survey design, not {describe(data)}.",
      call,
      i = if (is_lazy(data)) "The model needs the rows. Use {.fn collect} to fetch them."
    )
  }
  fields$estimate <- NULL
  if (!is.null(dim(fields$truth$value))) {
    fields$truth <- as_surv(fields$truth)
  }
  fields <- recycle_exposure(fields)
  check_sizes(fields, call)
  if (inherits(data, c("grouped_df", "rowwise_df"))) {
    data <- plain_tibble(data)
  }
  if (!is.null(fields$exposure)) {
    read_exposure(fields, settings, read_design(fields, memory_source(call))$source)
  }
  groups <- lapply(usable_rows(fields, call), \(rows) {
    list(rows = rows, data = vec_slice(data, rows))
  })
  list(data = data, fields = fields, settings = settings, groups = groups, call = call)
}

# For each group, the rows that have an outcome and count for something.
usable_rows <- function(fields, call) {
  source <- memory_source(call)
  truth <- fields$truth$value
  if (!is.atomic(truth) && !is.data.frame(truth)) {
    as_vector(fields$truth, call)
  }
  is_usable <- stats::complete.cases(if (is.atomic(truth)) bare_values(truth) else truth)
  for (field in fields[names(fields) %in% c("weights", "counts")]) {
    is_usable <- is_usable & read_amounts(field, source, field$arg == "counts")$value > 0
  }
  if (!is.null(fields$exposure)) {
    is_usable <- is_usable & as_numbers(fields$exposure, source)$value > 0
  }
  if (!is.null(fields$cluster)) {
    is_usable <- is_usable & !is.na(read_cluster(fields$cluster, call)$value)
  }
  rows <- which(as.vector(is_usable))
  if (length(rows) == 0) {
    fail("There are no usable rows: every row has a missing value or a weight of zero.", call)
  }
  groups <- read_groups(fields$by, "model", call)
  if (is.null(groups)) {
    return(list(rows))
  }
  unname(split(rows, factor(groups$lookup[groups$codes[rows]], seq_len(groups$size))))
}

fit_apparent <- function(sample, model) {
  call <- sample$call
  predictions <- NULL
  for (index in which(lengths(lapply(sample$groups, `[[`, "rows")) > 0)) {
    group <- sample$groups[[index]]
    value <- rethrow(
      model$fit(group$data, group$data),
      "{.arg model} failed on all the data{describe_group(sample, index)}.",
      call
    )
    field <- prediction_field(value, length(group$rows), model, call)
    if (is.null(predictions)) {
      sample$is_curves <- inherits(sample$fields$truth$value, "Surv") && is_curves(field)
      sample <- if (sample$is_curves) with_curve_settings(sample, field) else sample
      sample$estimate <- list(arg = "model", label = model$label, name = model$label)
      sample$estimate[c("was_list", "is_risk")] <- list(field$was_list, sample$is_curves)
    }
    own <- prediction_matrix(field, length(group$rows), sample)
    predictions <- predictions %||%
      matrix(NA_real_, nrow(sample$data), ncol(own), dimnames = list(NULL, colnames(own)))
    own <- align_columns(own, predictions)
    if (is.null(own)) {
      fail("{.arg model} gave other columns{describe_group(sample, index)} than before.", call)
    }
    predictions[group$rows, ] <- own
  }
  read_apparent(sample, predictions)
}

describe_group <- function(sample, index) {
  keys <- read_groups(sample$fields$by, "model", sample$call)$keys
  if (is.null(keys)) "" else paste(" for", list_values(describe_keys(vec_slice(keys, index))))
}

read_apparent <- function(sample, predictions) {
  source <- memory_source(sample$call)
  fields <- c(sample$fields, list(estimate = estimate_fields(sample, predictions)))
  study <- memory_study(fields, sample$settings, source)
  check_repeated_rows(study, sample$data)
  sample$study <- remark_on(study, source)
  sample$predictions <- predictions
  sample$trial_repeats <- fields$counts %||%
    if (inherits(fields$weights$value, "hardhat_frequency_weights")) fields$weights
  sample$fields <- shape_fields(fields, source)
  if (!is.null(study$counts)) {
    sample$cases <- matrix(as.double(column_values(study$counts)), nrow(sample$data))
  }
  if (study$type %in% type_choices()) {
    sample$settings$type <- study$type
  }
  if (isTRUE(study$models[[1]]$by_position)) {
    sample$column_names <- study$models[[1]]$names
  }
  sample
}

estimate_fields <- function(sample, predictions) {
  if (!is.null(sample$column_names)) {
    colnames(predictions) <- sample$column_names
  }
  list(c(sample$estimate, list(value = predictions)))
}

# Survival curves are read at the horizon, for the cause.
with_curve_settings <- function(sample, field) {
  truth <- sample$fields$truth
  surv <- unclass(truth$value)
  check_censoring(attr(surv, "type"), truth, sample$call)
  source <- memory_source(sample$call)
  sample$causes <- read_status(surv, truth, sample$settings$event, list(), source)$about
  sample$settings$horizon <- sample$settings$horizon %||% curve_horizons(field)
  check_horizon(sample$settings$horizon, sample$call)
  sample
}

prediction_field <- function(value, rows, model, call) {
  # tidymodels returns survival curves as a column of tables.
  if (is.data.frame(value) && ncol(value) == 1 && is.list(value[[1]])) {
    value <- value[[1]]
  }
  reshape_estimate(list(arg = "model", label = model$label, value = value), rows, call)
}

prediction_matrix <- function(field, rows, sample) {
  call <- sample$call
  if (sample$is_curves && is_curves(field)) {
    field <- curve_risks(field, sample$settings$horizon, sample$causes, rows, call)
  }
  if (!is.atomic(field$value) && !is.data.frame(field$value) || is.null(field$value)) {
    fail("{.arg model} must return predictions, not {describe(field$value)}.", call, i = model_hint)
  }
  if (NROW(field$value) != rows) {
    fail(
      "{.arg model} returned {count_of(NROW(field$value), 'prediction')} for the
       {count_of(rows, 'row')} of {.code test}.",
      call,
      i = "Give {.code test} to {.fn predict}, and return {.code NA} for a row that has no
           prediction."
    )
  }
  field <- read_estimates(list(field), memory_source(call))[[1]]
  values <- unlist(lapply(field$columns, column_values), use.names = FALSE)
  matrix(as.double(values), rows, dimnames = list(NULL, field[["names"]]))
}

# `x` with the columns of `like` in their order, or NULL if it has others.
align_columns <- function(x, like) {
  if (ncol(x) != ncol(like)) {
    NULL
  } else if (ncol(x) == 1 || identical(colnames(x), colnames(like))) {
    x
  } else if (setequal(colnames(x), colnames(like))) {
    x[, match(colnames(like), colnames(x)), drop = FALSE]
  }
}

# One fit's `predictions` or `error`, and its first `warning`. A model that returns the wrong shape
# is wrongly written, and stops the run.
try_fit <- function(model, train, test, sample) {
  found <- list(error = NA_character_, warning = NA_character_)
  keep_warning <- function(cnd) {
    if (is.na(found$warning)) {
      found$warning <<- conditionMessage(cnd)[[1]]
    }
    tryInvokeRestart("muffleWarning")
  }
  value <- tryCatch(
    withCallingHandlers(model$fit(train, test), warning = keep_warning),
    error = function(cnd) {
      # A time limit is meant for the whole run.
      if (conditionMessage(cnd)[[1]] %in% time_limit_messages()) {
        stop(cnd)
      }
      found[c("error", "cause")] <<- list(conditionMessage(cnd)[[1]], cnd)
    }
  )
  if (!is.na(found$error)) {
    return(found)
  }
  rows <- .row_names_info(test, 2L)
  if (
    is.double(value) && is.null(oldClass(value)) && is.null(dim(value)) && length(value) == rows
  ) {
    attributes(value) <- list(dim = c(rows, 1L))
  } else {
    value <- prediction_matrix(prediction_field(value, rows, model, sample$call), rows, sample)
  }
  found$predictions <- align_columns(value, sample$predictions)
  if (is.null(found$predictions)) {
    found$error <- "the predictions have other columns than those for all the data"
  } else if (anyNA(value) && all(is.na(value))) {
    found[c("error", "predictions")] <- list("every prediction is missing", NULL)
  }
  found
}

time_limit_messages <- function() {
  gettext(c("reached elapsed time limit", "reached CPU time limit"), domain = "R")
}
