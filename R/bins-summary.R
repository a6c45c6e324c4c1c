#' Totals of a bin table
#'
#' @param object A result of [calibration_bins()].
#' @param ... Must be empty.
#' @return A tibble with a row for each group, model and rule: its cases `n`,
#'   `observed_total`, `expected_total`, their ratio `oe_ratio`, the bins' mean
#'   absolute gap `ece`, and `if_calibrated`, the `ece` that a calibrated model
#'   would be expected to score in the same bins.
#' @examples
#' fit <- glm(am ~ wt, binomial, mtcars)
#' summary(calibration_bins(mtcars, am, fitted(fit), bins = 2:3))
#' @export
summary.calibration_bins <- function(object, ...) {
  call <- current_env()
  check_no_dots(..., .call = call)
  absent <- setdiff(c("std_error", "gap", "observed_total", "expected_total", "z"), names(object))
  if (length(absent) > 0) {
    fail("The table has lost columns that the summary needs: {list_values(absent)}.", call)
  }
  keys <- plain_tibble(object)[c(source_names(object, call), key_names(object), "binning")]
  taken <- intersect(names(keys), c("oe_ratio", "ece", "if_calibrated"))
  if (length(taken) > 0) {
    stop_name_clash(taken, call)
  }
  set <- vctrs::vec_group_id(keys)
  total <- \(x) sum_by(x, set)

  # Tables of different designs may have been bound together, so each row falls back on its own.
  about <- about(object)
  table <- as.list(object)[setdiff(names(object), about$by)]
  or_else <- \(x, other) if (is.null(x)) other else ifelse(is.finite(x), x, other)
  counted <- table[["expected_sd"]] %||% (NA * table$n)
  # Tables of format 1 lack `gap_sd`.
  gap_sd <- table[["gap_sd"]] %||% or_else(abs(table$gap / table$z), table$std_error)
  gap_sd <- or_else(counted / table$n, gap_sd)
  size <- or_else(table$n + 0 * counted, table$predicted * (1 - table$predicted) / gap_sd^2)
  noise <- c(table[c("n", "predicted", "gap")], list(gap_sd = gap_sd, size = size))
  noise$size[about$outcome == "numbers"] <- NA
  expected_gaps <- from_core(core_expected_gaps(lapply(noise, as.double)), call)
  weight <- or_else(
    if (!is.null(about$weights) || isTRUE(about$combined)) table[["weight"]],
    table$n
  )
  totals <- list(
    n = total(table$n),
    observed_total = total(table$observed_total),
    expected_total = total(table$expected_total),
    oe_ratio = total(table$observed_total) / total(table$expected_total),
    ece = total(weight * abs(table$gap)) / total(weight),
    if_calibrated = total(weight * expected_gaps) / total(weight)
  )
  tibble::new_tibble(c(vctrs::vec_unique(keys), totals), nrow = attr(set, "n"))
}

# Sums within sets that are numbered from 1 in order of appearance.
sum_by <- function(x, set) {
  as.vector(rowsum(x, set, reorder = FALSE))
}

# Columns of the user's that tell apart tables bound together, as `bind_rows(.id = )` does.
source_names <- function(x, call) {
  own <- c(key_names(x), "binning", "bin")
  extra <- setdiff(names(x), c(own, bin_columns))
  distinct <- \(names) vctrs::vec_unique_count(vctrs::new_data_frame(as.list(x)[names]))
  chosen <- character()
  for (name in extra) {
    if (distinct(c(own, chosen, name)) > distinct(c(own, chosen))) {
      chosen <- c(chosen, name)
    }
  }
  if (distinct(c(own, chosen)) < nrow(x)) {
    fail(
      "The table has the same bin of the same model more than once.",
      call,
      i = "Tell bound tables apart with {.code bind_rows(a = , b = , .id = \"source\")}."
    )
  }
  chosen
}
