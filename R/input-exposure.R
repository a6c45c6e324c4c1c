# What counts and amounts are totals over.

# One number is every row's exposure, and 1 is the same as none. A database repeats it itself.
recycle_exposure <- function(fields) {
  exposure <- fields$exposure
  value <- exposure$value
  if (is_bare_numeric(value, 1) && !is.null(exposure$quosure)) {
    if (is.finite(fields$rows)) {
      exposure$value <- rep(value, fields$rows)
    } else {
      exposure[c("quosure", "deferred")] <- list(quo(!!value), TRUE)
    }
    fields$exposure <- if (!isTRUE(value == 1)) exposure
  }
  fields
}

# Weights are multiplied by exposures, and cubed.
exposure_range <- c(1e-30, 1e30)

# The checked `exposure`, and the `source` without the rows that have none and no outcome.
read_exposure <- function(fields, settings, source) {
  check_for_rates("exposure", settings$type, source$call)
  exposure <- read_amounts(fields$exposure, source, whole = FALSE)
  if (exposure$profile$min == 0) {
    totals <- as.vector(as_numbers(fields$truth, source)$value)
    happened <- !is.na(totals) & totals != 0
    source <- source$without_zeros(list(value = as.vector(exposure$value) + happened), NULL)
    exposure$profile[c("min", "max")] <- source$profile(field_columns(exposure))[c("min", "max")]
  }
  if (exposure$profile$min == 0) {
    stop_values(
      exposure,
      "must be positive wherever the outcome is not zero",
      .Machine$double.xmin,
      Inf,
      source,
      hints = "Such a row has an infinite rate. Correct its exposure, or filter it out."
    )
  }
  if (exposure$profile$min < exposure_range[[1]] || exposure$profile$max > exposure_range[[2]]) {
    problem <- "must be zero, or from 1e-30 to 1e30"
    stop_values(exposure, problem, exposure_range[[1]], exposure_range[[2]], source)
  }
  list(exposure = exposure, source = source)
}

check_for_rates <- function(arg, type, call) {
  if (!type %in% c("count", "amount")) {
    fail(
      "{.arg {arg}} is for {.code type = \"count\"} or {.code type = \"amount\"}.",
      call,
      i = "Neither is ever guessed."
    )
  }
}

check_power <- function(power, type, call) {
  check_for_rates("power", type, call)
  if (length(power) != 1 || !is_plain_numeric(power) || (power != 0 && (power < 1 || power > 4))) {
    stop_setting(power, "power", "0, or a number from 1 to 4", call)
  }
}
