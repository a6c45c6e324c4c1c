# The input layer. Every exported function passes its own frame to
# `read_input()`, which evaluates and checks the arguments that describe the
# data, and returns a list with:
#
# outcome   "events", "numbers" or "survival"
# series    one list for each model and class or horizon: its `estimate` and
#           `truth` columns, the `level` that is the event, and its `usable` rows
# models, classes, by, groups      what labels the series and the rows
# weights, counts, cluster, along, time      columns that all series share
# bounds    what the mean outcome must lie within
# about     what a report must say about the data
#
# A column is a vector or `list(matrix, j)`, so that none is ever copied. On its
# way here an argument is a "field": `list(arg, label, value)`.

read_input <- function(frame, survival = TRUE, hopeful = FALSE) {
  call <- frame
  quosures <- capture_arguments(frame, call)
  data <- rethrow(frame$data, "Can't evaluate {.arg data}.", call)
  settings <- list(
    event = frame$event,
    type = frame$type %||% "auto",
    horizon = frame$horizon,
    censoring = frame$censoring %||% "auto",
    logits = frame$logits %||% FALSE,
    survival = survival
  )
  check_logits(settings, call)
  check_choice(settings$censoring, c("auto", "km"), call, arg = "censoring")
  context <- new_context(call, settings$logits)
  if (inherits(data, "tune_results")) {
    data <- tuning_predictions(data, call)
  }
  if (is.null(data) || is.data.frame(data)) {
    fields <- evaluate_arguments(quosures, data, call)
    input <- (if (hopeful) assume_clean(fields, settings, context)) %||%
      check_input(fields, settings, context)
    check_repeated_rows(input, data)
    remark_on(input, context)
  } else if (inherits(data, c("survey.design", "svyrep.design"))) {
    remark_on(read_survey(data, quosures, settings, context), context)
  } else if (is_lazy(data)) {
    read_lazy(data, quosures, settings, context)
  } else {
    stop_not_data(data, call)
  }
}

# What the checks share. `present` masks out the rows that have no weight. A
# database has its own versions of the functions.
new_context <- function(call, logits = FALSE) {
  list(
    call = call,
    threads = thread_count(call),
    present = NULL,
    locate = locate_rows,
    read_levels = read_levels,
    total_range = total_range,
    has_only_halves = has_only_halves,
    directions = directions,
    logits = logits
  )
}

data_arguments <- c("truth", "estimate", "by", "weights", "counts", "cluster", "along")

substitute_arguments <- call(
  "substitute",
  call2("list", !!!set_names(syms(data_arguments), data_arguments))
)

capture_arguments <- function(frame, call) {
  quosures <- list()
  written <- eval(substitute_arguments, frame)
  for (arg in data_arguments[data_arguments %in% names(frame)]) {
    # Most arguments are left at NULL, which is quicker to see than to capture.
    if (!is.null(written[[arg]])) {
      quosure <- eval(as.call(list(enquo, as.name(arg))), frame)
      if (!quo_is_null(quosure) && !quo_is_missing(quosure)) {
        quosures[[arg]] <- quosure
      }
    }
  }
  absent <- c("truth", "estimate")[c(is.null(quosures$truth), is.null(quosures$estimate))]
  if (length(absent) > 0) {
    fail(
      "{.arg {absent}} must be supplied.",
      call,
      i = "Without a data frame, name the vectors: {.code truth = y, estimate = p}."
    )
  }
  quosures
}

# On many rows, checking takes as long as binning. So input whose first rows are
# plain events is assumed to be so throughout, and the core checks each block as
# it reads it. If that fails, `check_fully()` gives the input or the error.
assume_clean <- function(fields, settings, context) {
  first_rows <- \(field) {
    if (is_bare_numeric(field$value) || is_bare_logical(field$value)) field$value[1:2000] else NA
  }
  looks_clean <- NROW(fields$truth$value) > 1e5 &&
    all(names(fields) %in% c("rows", "truth", "estimate")) &&
    is.null(settings$event) &&
    !settings$logits &&
    is.null(dim(fields$truth$value)) &&
    all(first_rows(fields$truth) %in% 0:1) &&
    isTRUE(all(abs(unlist(lapply(fields$estimate, first_rows)) - 0.5) <= 0.5))
  if (looks_clean) {
    assuming <- c(context, assumed = TRUE)
    input <- tryCatch(check_input(fields, settings, assuming), calibins_error = \(cnd) NULL)
    if (identical(input$about$type, "binary") && is.null(input$series[[1]]$level)) {
      c(input, check_fully = \() check_input(fields, settings, context))
    }
  }
}

stop_not_data <- function(data, call) {
  fail(
    "{.arg data} must be a data frame, a survey design or a database table,
     not {describe(data)}.",
    call,
    i = "Without a data frame, name the vectors: {.code truth = y, estimate = p}."
  )
}

check_input <- function(fields, settings, context) {
  call <- context$call
  types <- c("auto", "binary", "continuous", "classwise", "confidence", "top_label")
  check_choice(settings$type, types, call, arg = "type")
  fields$estimate <- reshape_estimates(fields, call)
  fields$truth <- read_one_hot(as_surv(fields$truth), fields$estimate, call)
  rows <- check_sizes(fields, call)

  design <- read_design(fields, context)
  context$present <- design$present
  outcome <- if (inherits(fields$truth$value, "Surv")) {
    read_survival(fields, settings, context)
  } else if (!is.null(settings$horizon)) {
    fail("{.arg horizon} needs a {.fn Surv} outcome as {.arg truth}.", call)
  } else {
    read_outcome(fields, design, settings, context)
  }
  along <- if (!is.null(fields$along)) read_numbers(fields$along, context)
  cluster <- if (!is.null(fields$cluster)) read_cluster(fields$cluster, context)

  incomplete <- c(design$incomplete, outcome$incomplete, if_missing(along), if_missing(cluster))
  models <- drop_missing(outcome$models, incomplete, design, rows, context)
  labels <- vapply(models, `[[`, "", "label")
  groups <- read_groups(fields$by, labels, call)

  input <- list(
    outcome = outcome$kind,
    series = as_series(models, outcome$type, context),
    models = labels,
    classes = outcome$classes,
    levels = outcome$levels,
    by = groups$by,
    groups = groups,
    weights = design$weights,
    weight_unit = design$weight_unit,
    counts = design$counts,
    cluster = cluster$value,
    along = along$value,
    time = outcome$time,
    bounds = outcome$bounds %||% c(0, 1),
    rows = rows,
    threads = context$threads,
    call = call,
    about = c(
      list(outcome = outcome$kind, type = outcome$type, truth = fields$truth$label),
      outcome$about,
      if (context$logits) list(logits = TRUE),
      list(
        used = set_names(vapply(models, `[[`, 0, "used"), labels),
        dropped = set_names(vapply(models, `[[`, 0, "dropped"), labels),
        by = groups$by,
        weights = design$weights_label,
        cluster = fields$cluster$label,
        along = fields$along$label
      )
    )
  )
  check_clusters(input)
  if (is.null(design$trials)) input else unfold_trials(input, design$trials)
}

check_sizes <- function(fields, call) {
  rows <- fields$rows %||% NROW(fields$truth$value)
  singles <- fields[c("truth", "weights", "counts", "cluster", "along")]
  for (field in c(singles, fields$estimate, fields$by)) {
    is_later <- inherits(fields$truth$value, "Surv") &&
      identical(field$arg, "estimate") &&
      is_curves(field)
    if (!is.null(field) && NROW(field$value) != rows && !is_later) {
      hint <- size_hint(field, rows)
      fail(
        "{field_name(field)} must have one value for each of the {count_of(rows, 'row')},
         not {format_count(NROW(field$value))}.",
        call,
        i = if (!is.null(hint)) "{hint}"
      )
    }
  }
  if (rows == 0) {
    fail("There are no usable rows: the data is empty.", call)
  }
  if (rows > .Machine$integer.max) {
    fail("There are more than 2^31 rows. Use {.arg counts} or a database.", call)
  }
  rows
}

field_name <- function(field) {
  label <- field$label %||% field$arg
  if (label == field$arg) {
    sprintf("`%s`", label)
  } else {
    sprintf("`%s` (`%s`)", field$arg, shorten(label, 50))
  }
}

is_simple <- function(input) {
  is.null(input$weights) && is.null(input$cluster) && is.null(input$survey)
}
