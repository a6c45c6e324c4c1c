#' Totals of a bin table
#'
#' @param object A result of [calibration_bins()].
#' @param ... Must be empty.
#' @return A tibble with a row for each group, model and rule: its cases `n`,
#'   `observed_total`, `expected_total`, their ratio `oe_ratio`, the bins' mean
#'   absolute gap `ece`, and `if_calibrated`, the `ece` that a calibrated model
#'   would be expected to score in the same bins. It sums the rows that it is given,
#'   and keeps bound tables apart; see [calibins-results].
#' @examples
#' fit <- glm(am ~ wt, binomial, mtcars)
#' summary(calibration_bins(mtcars, am, fitted(fit), bins = 2:3))
#' @export
summary.calibration_bins <- function(object, ...) {
  call <- current_env()
  check_no_dots(..., .call = call)
  result <- read_result(object)
  check_summary_columns(result, call)
  check_no_repeats(result, call)
  data <- unclass(result$data)
  keys <- data[c(result$keys, "binning")]
  taken <- names(keys)[names(keys) %in% c("oe_ratio", "ece", "if_calibrated")]
  if (length(taken) > 0) {
    stop_name_clash(taken, call)
  }
  # A column counts only in the rows whose call made it.
  made <- vapply(
    result$calls,
    \(about) summary_columns %in% about$columns,
    logical(length(summary_columns))
  )
  has <- \(name) made[summary_columns == name, result$facts$call]
  own <- function(name, otherwise = NA_real_) {
    rows <- has(name)
    replace(rep_len(otherwise, length(rows)), rows, as.double((data[[name]] %||% NA)[which(rows)]))
  }
  or_else <- \(x, other) replace(x, !is.finite(x), other[!is.finite(x)])
  n <- as.double(data$n)
  predicted <- as.double(data$predicted)
  gap <- own("gap")
  expected_sd <- own("expected_sd")
  # Tables of format 1 lack `gap_sd`.
  gap_sd <- own("gap_sd", or_else(abs(gap / own("z")), own("std_error")))
  gap_sd[has("expected_sd")] <- (expected_sd / n)[has("expected_sd")]
  size <- or_else(n + 0 * expected_sd, predicted * (1 - predicted) / gap_sd^2)
  size[per_row(result, \(about) !outcome_of(about)$is_probability, NA)] <- NA
  shown <- list(
    series = result$series,
    n = n,
    weight = own("exposure", own("weight", n)),
    predicted = predicted,
    gap = gap,
    gap_sd = gap_sd,
    size = size,
    observed_total = own("observed_total"),
    expected_total = own("expected_total")
  )
  totals <- from_core(core_total_bins(shown), call)
  firsts <- match(totals$series, result$series)
  columns <- c("n", "observed_total", "expected_total", "oe_ratio", "ece", "if_calibrated")
  bare_tibble(
    c(
      lapply(keys, vec_slice, firsts),
      lapply(set_names(columns), \(name) as.double(totals[[name]]))
    ),
    length(firsts)
  )
}

summary_columns <- c(
  c("gap", "observed_total", "expected_total"),
  c("weight", "exposure", "expected_sd", "gap_sd", "z", "std_error")
)

check_summary_columns <- function(result, call) {
  needs <- function(about) {
    made <- \(names) names[names %in% about$columns]
    spread <- made(c("expected_sd", "gap_sd"))
    c(
      c("gap", "observed_total", "expected_total"),
      made(c("weight", "exposure")),
      if (length(spread) > 0) spread[[1]] else c("z", "std_error")
    )
  }
  needed <- unlist(lapply(result$calls, needs))
  absent <- needed[!needed %in% names(result$data)]
  if (length(absent) > 0) {
    fail(
      "The table has lost columns that the summary needs: {list_values(unique(absent))}.",
      call,
      i = "Summarise it before you drop or rename them."
    )
  }
}
