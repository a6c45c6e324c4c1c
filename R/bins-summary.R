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
  keys <- result$data[c(result$keys, "binning")]
  taken <- intersect(names(keys), c("oe_ratio", "ece", "if_calibrated"))
  if (length(taken) > 0) {
    stop_name_clash(taken, call)
  }
  total <- \(x) sum_by(x, result$series)
  # A column counts only in the rows whose call made it.
  has <- \(name) per_row(result, \(about) name %in% about$columns, NA)
  own <- \(name) as.double(ifelse(has(name), object[[name]] %||% NA, NA))
  table <- lapply(set_names(summary_columns), own)
  table[c("n", "predicted")] <- lapply(result$data[c("n", "predicted")], as.double)

  or_else <- \(x, other) as.double(ifelse(is.finite(x), x, other))
  # Tables of format 1 lack `gap_sd`.
  gap_sd <- ifelse(has("gap_sd"), table$gap_sd, or_else(abs(table$gap / table$z), table$std_error))
  gap_sd <- as.double(ifelse(has("expected_sd"), table$expected_sd / table$n, gap_sd))
  size <- or_else(
    table$n + 0 * table$expected_sd,
    table$predicted * (1 - table$predicted) / gap_sd^2
  )
  size[per_row(result, \(about) !outcome_of(about)$is_probability, NA)] <- NA
  noise <- c(table[c("n", "predicted", "gap")], list(gap_sd = gap_sd, size = size))
  expected_gaps <- from_core(core_expected_gaps(noise), call)
  weight <- as.double(ifelse(has("weight"), table$weight, table$n))
  totals <- list(
    n = total(table$n),
    observed_total = total(table$observed_total),
    expected_total = total(table$expected_total),
    oe_ratio = total(table$observed_total) / total(table$expected_total),
    ece = total(weight * abs(table$gap)) / total(weight),
    if_calibrated = total(weight * expected_gaps) / total(weight)
  )
  keys <- vec_slice(keys, !duplicated(result$series))
  tibble::new_tibble(c(keys, totals), nrow = nrow(keys))
}

summary_columns <- c(
  c("gap", "observed_total", "expected_total"),
  c("weight", "expected_sd", "gap_sd", "z", "std_error")
)

check_summary_columns <- function(result, call) {
  needs <- function(about) {
    spread <- intersect(c("expected_sd", "gap_sd"), about$columns)
    c(
      c("gap", "observed_total", "expected_total"),
      intersect("weight", about$columns),
      if (length(spread) > 0) spread[[1]] else c("z", "std_error")
    )
  }
  absent <- setdiff(unlist(lapply(result$calls, needs)), names(result$data))
  if (length(absent) > 0) {
    fail(
      "The table has lost columns that the summary needs: {list_values(absent)}.",
      call,
      i = "Summarise it before you drop or rename them."
    )
  }
}
