# Weights, counts and missing values: which rows count, and for how much.

read_design <- function(fields, context) {
  call <- context$call
  weights <- fields$weights
  counts <- fields$counts
  if (inherits(weights$value, "hardhat_frequency_weights")) {
    if (!is.null(counts)) {
      fail("Frequency {.arg weights} are counts, so {.arg counts} can't be given too.", call)
    }
    counts <- weights
    weights <- NULL
  }
  design <- list()
  if (is_trials(fields$truth$value)) {
    design$trials <- read_trials(fields$truth, counts, context)
    counts <- list(arg = "truth", label = fields$truth$label, value = Reduce(`+`, design$trials))
  }
  if (is.null(weights) && is.null(counts)) {
    return(design)
  }
  if (!is.null(counts)) {
    counts <- read_amounts(counts, context, whole = TRUE)
    design$counts <- counts$value
    if (counts$profile$max * length(counts$value) > 2^53) {
      if (sum(as.double(counts$value), na.rm = TRUE) > 2^53) {
        fail("{field_name(counts)} adds up to more than 2^53 cases.", call)
      }
    }
  }
  if (!is.null(weights)) {
    weights <- read_amounts(weights, context, whole = FALSE)
    design$weights_label <- weights$label
  }
  design$incomplete <- c(if_missing(weights), if_missing(counts))
  if (min(weights$profile$min, counts$profile$min) == 0) {
    columns <- list(weights$value, design$counts)
    found <- usable_rows(columns[lengths(columns) > 0], context, design$counts, zeros = TRUE)
    design[c("present", "cases")] <- found
    context$present <- design$present
  }
  c(design, if (!is.null(weights)) scale_weights(weights, context))
}

# Only the totals depend on the scale of the weights, whose squares must neither
# overflow nor vanish.
scale_weights <- function(field, context) {
  profile <- field$profile
  if (!is.null(context$present)) {
    profile <- profile_numbers(field, context, limit = .Machine$double.xmax)
  }
  if (profile$max > profile$min * largest_number) {
    fail("{field_name(field)} has values more than 1e100 times as large as others.", context$call)
  }
  if (profile$max > 0 && abs(log10(profile$max)) > 20) {
    list(weights = field$value / profile$max, weight_unit = profile$max)
  } else {
    list(weights = field$value, weight_unit = 1)
  }
}

read_amounts <- function(field, context, whole) {
  field <- as_numbers(field, context)
  field$profile <- profile_numbers(field, context, limit = .Machine$double.xmax)
  if (field$profile$min < 0) {
    stop_values(field, "must be zero or more, never negative", 0, Inf, context)
  }
  if (whole && !field$profile$whole) {
    hint <- if (field$arg == "truth") {
      "Use {.fn round} on a share times its trials, and {.fn Surv} for times."
    } else {
      "Sampling weights and exposures go in {.arg weights}."
    }
    stop_values(field, "must be whole numbers", 0, Inf, context, whole = TRUE, hints = hint)
  }
  field
}

is_trials <- function(truth) {
  is.matrix(truth) && ncol(truth) == 2 && !inherits(truth, "Surv")
}

# `cbind(events, non_events)` as two vectors of counts.
read_trials <- function(field, counts, context) {
  field <- as_numbers(field, context, matrix = TRUE)
  check_not_follow_up(trial_names(field), apply(field$value, 2, max, 0, na.rm = TRUE), context$call)
  times <- if (is.null(counts)) 1 else read_amounts(counts, context, whole = TRUE)$value
  lapply(1:2, function(j) {
    # A share times its trials is whole but for rounding.
    value <- as.double(field$value[, j])
    field$value <- ifelse(abs(value - round(value)) < 1e-7 & is.finite(value), round(value), value)
    read_amounts(field, context, whole = TRUE)$value * as.vector(times)
  })
}

# Each row of `cbind()` becomes a row of events and a row of non-events.
unfold_trials <- function(input, trials) {
  twice <- \(column) if (!is.null(column)) rep(column_values(column), 2)
  input$counts <- unlist(trials, use.names = FALSE)
  truth <- rep(1:0, each = input$rows)
  has_cases <- !is.na(input$counts) & input$counts > 0
  input$series <- lapply(input$series, function(series) {
    series$estimate <- twice(series$estimate)
    series$logit <- twice(series$logit)
    series$truth <- truth
    series$usable <- as.raw(has_cases & as.logical(series$usable %||% TRUE))
    series
  })
  for (name in c("weights", "cluster", "along")) {
    input[[name]] <- twice(input[[name]])
  }
  if (!is.null(input$groups)) {
    input$groups$codes <- twice(input$groups$codes)
  }
  input$trials <- TRUE
  input
}

usable_rows <- function(columns, context, counts = NULL, zeros = FALSE) {
  from_core(core_mask(columns, context$present, zeros, counts, context$threads), context$call)
}

# Gives each model its `usable` rows, and counts the cases `used` and `dropped`.
drop_missing <- function(models, incomplete, design, rows, context) {
  cases <- design$cases %||%
    if (is.null(design$counts)) {
      rows
    } else {
      usable_rows(list(design$counts), context, design$counts, TRUE)$cases
    }
  shared <- list(mask = context$present, cases = cases)
  if (length(incomplete) > 0) {
    shared <- usable_rows(incomplete, context, design$counts)
  }
  context$present <- shared$mask
  models <- lapply(models, function(model) {
    found <- if (model$profile$missing) {
      usable_rows(model$columns, context, design$counts)
    } else {
      shared
    }
    model$usable <- found$mask
    model$used <- as.double(found$cases)
    model$dropped <- cases - model$used
    model
  })
  if (!isTRUE(context$stand_in)) {
    field <- \(name) vapply(models, `[[`, 0, name)
    labels <- vapply(models, `[[`, "", "label")
    report_dropped(labels, field("used"), field("dropped"), !is.null(design$counts), context$call)
  }
  models
}

report_dropped <- function(labels, used, dropped, counted, call) {
  if (any(used == 0)) {
    fail(
      "There are no usable rows for {list_values(labels[used == 0])}.",
      call,
      i = "Every row has a missing value or a weight of zero."
    )
  }
  if (any(dropped > 0)) {
    amounts <- count_of(dropped, if (counted) "case" else "row")
    if (any(dropped != dropped[[1]])) {
      amounts <- paste(amounts, "of", labels)[dropped > 0]
    }
    note(
      "Dropped ",
      paste(valid_text(unique(amounts)), collapse = " and "),
      " with a missing value."
    )
  }
}
