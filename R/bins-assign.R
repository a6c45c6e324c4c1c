#' Find each case's bin
#'
#' Bins a vector exactly as [calibration_bins()] bins predictions.
#'
#' @param x Numbers, dates or times. Numbers that all lie from 0 to 1 count as
#'   probabilities for the default range of [bins_width()].
#' @param bins One [binning rule][bins_quantile], or a number of equal-count
#'   bins.
#' @return An integer vector as long as `x`, with `NA` where `x` is missing.
#' @examples
#' assign_bins(c(0.1, 0.4, 0.4, 0.9), 2)
#' assign_bins(c(0.1, 0.4, 0.4, 0.9), bins_width(10))
#' @export
assign_bins <- function(x, bins = 10) {
  call <- current_env()
  source <- memory_source(call)
  if (missing(x)) {
    fail("{.arg x} is missing.", call)
  }
  axis <- temporal_axis(x)
  x <- read_numbers(list(arg = "x", value = if (is.null(axis)) x else temporal_numbers(x)), source)
  x$columns <- list(x$value)
  probabilities <- is.null(axis) && is_probability(x$profile)
  rules <- rules_on_axis(as_one_rule(bins, probabilities, call), axis, call)
  if (probabilities && rules[[1]]$method == "width") {
    x <- apply_link(expect_probabilities(x, "identity", source), source)
  }
  usable <- if (x$profile$missing) mask_rows(x$columns, NULL, NULL, source)$mask
  from_core(core_assign(x$columns[[1]], usable, rules, source$threads), call, rules)
}
