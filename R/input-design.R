# Weights, counts and missing values: which rows count, and for how much.

# The checked `weights` and `counts`, the `weight_unit`, and the `source` without the rows that they
# make count for nothing.
read_design <- function(fields, source) {
  counts <- if (!is.null(fields$counts)) read_amounts(fields$counts, source, whole = TRUE)
  weights <- if (!is.null(fields$weights)) read_amounts(fields$weights, source, whole = FALSE)
  if (min(weights$profile$min, counts$profile$min, Inf) == 0) {
    source <- source$without_zeros(weights, counts)
    if (!is.null(weights)) {
      weights$profile[c("min", "max")] <- source$profile(field_columns(weights))[c("min", "max")]
    }
  }
  unit <- if (!is.null(weights)) weight_unit(weights, source$call)
  list(weights = weights, counts = counts, weight_unit = unit, source = source)
}

# Only the totals depend on the scale of the weights, whose squares must not overflow or vanish.
weight_unit <- function(field, call) {
  profile <- field$profile
  if (profile$max > profile$min * largest_number) {
    fail("{field_name(field)} has values more than 1e100 times as large as others.", call)
  }
  if (profile$max > 0 && abs(log10(profile$max)) > 20) profile$max else 1
}

read_amounts <- function(field, source, whole) {
  field <- read_numbers(field, source, limit = .Machine$double.xmax)
  if (field$profile$min < 0) {
    stop_values(field, "must be zero or more, never negative", 0, Inf, source)
  }
  if (whole && !field$profile$whole) {
    hint <- if (field$arg == "truth") {
      "Use {.fn round} on a share times its trials, and {.fn Surv} for times."
    } else {
      "Sampling weights go in {.arg weights}, and time at risk in {.arg exposure}."
    }
    stop_values(field, "must be whole numbers", 0, Inf, source, whole = TRUE, hints = hint)
  }
  field
}

# Each model has `used` so many of all the `cases`.
report_dropped <- function(used, cases, counts, call) {
  if (cases > 2^53) {
    fail("{field_name(counts)} adds up to more than 2^53 cases.", call)
  }
  if (any(used == 0)) {
    fail(
      "There are no usable rows for {list_values(names(used)[used == 0])}.",
      call,
      i = "Every row has a missing value or a weight of zero."
    )
  }
  dropped <- cases - used
  if (any(dropped > 0)) {
    amounts <- count_of(dropped, if (is.null(counts)) "row" else "case")
    if (any(dropped != dropped[[1]])) {
      amounts <- paste(amounts, "of", names(used))[dropped > 0]
    }
    amounts <- paste(valid_text(unique(amounts)), collapse = " and ")
    note("Dropped ", amounts, " with a missing value.")
  }
}
