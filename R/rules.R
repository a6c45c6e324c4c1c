#' Binning rules
#'
#' Rules say how [calibration_bins()] and [assign_bins()] group cases. Under
#' every rule each case is counted once.
#'
#' * `bins_quantile()` makes bins of equal count, cut where [dplyr::ntile()]
#'   cuts (larger bins first). With weights, bins have equal weight.
#' * `bins_width()` makes bins of equal width.
#' * `bins_breaks()` takes your own edges.
#'
#' A value within a few units of rounding error of an edge is on that edge, and
#' a value outside the edges is an error. An empty bin has no row, and the
#' others keep their numbers. Equal-count bins are numbered without gaps.
#'
#' @param n The number of bins, up to 10 million. Several numbers make several
#'   rules. `"auto"` is the cube root of the number of cases, rounded up.
#' @param ties `"keep"` moves a cut that falls among equal values to the nearer
#'   end of their run (the upper end when both are as near), so there may be
#'   fewer bins than asked for. If there are no more distinct values than bins,
#'   each value is a bin. `"split"` is exactly `ntile()`: tied cases are divided
#'   in row order, so the result depends on how the rows are sorted.
#' @param min_n A bin with fewer cases is merged into its smaller neighbour,
#'   smallest bin first.
#' @param range Two numbers, or `"data"` for the range of each model's values in
#'   each group. The default is 0 to 1 for probabilities and `"data"` otherwise.
#' @param closed `"right"` for bins (a, b], the first being \[a, b\]; `"left"`
#'   for the mirror image. `breaks` that are dates or times are closed on the left
#'   by default, so that the first of a month belongs to that month.
#' @param breaks The edges, in increasing order. The ends may be infinite. For bins
#'   `along` dates or times, these and `range` may be dates or times too. Beside
#'   times, a date is its midnight in their zone.
#' @return An object of class `calibins_rule`.
#' @examples
#' bins_quantile(c(5, 10))
#' bins_width(20, min_n = 30)
#' bins_breaks(c(0, 0.05, 0.2, 1), closed = "left")
#'
#' # Calendar months
#' bins_breaks(seq(as.Date("2025-01-01"), by = "month", length.out = 13))
#' @export
bins_quantile <- function(n = 10, ties = "keep", min_n = 1) {
  call <- current_env()
  check_choice(ties, c("keep", "split"), call)
  new_rule("quantile", min_n, call, n = check_bin_count(n, "n", call), ties = ties)
}

#' @rdname bins_quantile
#' @export
bins_width <- function(n = 10, range = NULL, closed = "right", min_n = 1) {
  call <- current_env()
  check_choice(closed, c("right", "left"), call)
  if (!is.null(range) && !identical(range, "data")) {
    ends <- if (is_temporal_value(range)) temporal_numbers(range) else range
    valid <- is_plain_numeric(ends) && length(ends) == 2
    if (!valid || ends[[1]] >= ends[[2]] || any(abs(ends) > largest_number)) {
      stop_setting(range, "range", "two increasing finite numbers or dates, or \"data\"", call)
    }
    range <- on_axis(as.double(ends), temporal_axis(range))
  }
  n <- check_bin_count(n, "n", call)
  new_rule("width", min_n, call, n = n, range = range, closed = closed)
}

#' @rdname bins_quantile
#' @export
bins_breaks <- function(breaks, closed = "right", min_n = 1) {
  call <- current_env()
  check_choice(closed, c("right", "left"), call)
  breaks <- maybe_missing(breaks, NULL)
  if (missing(closed) && inherits(breaks, c("Date", "POSIXt"))) {
    closed <- "left"
  }
  if (length(breaks) > most_bins + 1) {
    fail("{.arg breaks} makes more than the limit of 10 million bins.", call)
  }
  edges <- if (is_temporal_value(breaks)) temporal_numbers(breaks) else breaks
  if (!is_plain_numeric(edges) || length(edges) < 2 || is.unsorted(edges, strictly = TRUE)) {
    stop_setting(breaks, "breaks", "two or more strictly increasing numbers or dates", call)
  }
  breaks <- on_axis(as.double(edges), temporal_axis(breaks))
  new_rule("breaks", min_n, call, n = length(breaks) - 1, breaks = breaks, closed = closed)
}

most_bins <- 1e7

new_rule <- function(method, min_n, call, ...) {
  check_whole(min_n, 1, 2^53, call)
  rule <- list(method = method, min_n = min_n, ...)
  class(rule) <- "calibins_rule"
  rule
}

check_bin_count <- function(n, arg, call) {
  if (length(n) > 1 && is_plain_numeric(n) && any(n < 1)) {
    fail(
      "{.arg {arg}} must be numbers of bins, not {describe(n)}.",
      call,
      i = "Give edges as {.code bins_breaks(c(...))}."
    )
  }
  if (is_string(n) && grepl("hour|day|week|month|quarter|year", n, perl = TRUE, useBytes = TRUE)) {
    fail(
      "{.arg {arg}} must be numbers of bins, not {describe(n)}.",
      call,
      i = "For calendar periods, use {.code bins_breaks(seq(first, last, by = \"month\"))}."
    )
  }
  if (!identical(n, "auto") && (length(n) == 0 || !is_whole_between(n, 1, most_bins))) {
    stop_setting(n, arg, "whole numbers from 1 to 10 million, or \"auto\"", call)
  }
  n
}

# One plain list for each rule and bin count, as the core reads them: no `n`
# means "auto", and no `range` means the data's.
as_rules <- function(bins, probabilities, call) {
  if (is.list(bins) && !is.object(bins) && length(bins) > 0) {
    return(unique(do.call(c, unname(lapply(bins, as_rules, probabilities, call)))))
  }
  if (inherits(bins, "calibins_rule")) {
    rule <- unclass(bins)
  } else if (is.numeric(bins) || is.character(bins)) {
    n <- check_bin_count(bins, "bins", call)
    rule <- list(method = "quantile", min_n = 1, n = n, ties = "keep")
  } else {
    stop_setting(bins, "bins", "numbers, a binning rule or a list of rules", call)
  }
  if (rule$method == "width") {
    range <- rule$range %||% if (probabilities) c(0, 1)
    rule$range <- if (is.double(range)) range
  }
  with_count <- function(n) {
    rule[["n"]] <- if (is.numeric(n)) as.double(n)
    rule
  }
  counts <- rule[["n"]]
  if (length(counts) == 1) list(with_count(counts[[1]])) else lapply(unique(counts), with_count)
}

as_one_rule <- function(bins, probabilities, call) {
  rules <- as_rules(bins, probabilities, call)
  if (length(rules) > 1) {
    fail("{.arg bins} must be one rule with one number of bins.", call)
  }
  rules
}

# The rules with their edges on an axis (axis.R). Levels have only one rule, whatever `is_given`.
rules_on_axis <- function(rules, axis, call, is_given = FALSE) {
  if (are_levels(axis)) {
    if (is_given) {
      note("`bins` is not used, because each level of `along` is a bin.")
    }
    n <- as.double(length(axis))
    return(list(list(method = "levels", min_n = 1, n = n, breaks = 0:n + 0.5, closed = "right")))
  }
  lapply(rules, function(rule) {
    for (arg in names(rule)[names(rule) %in% c("breaks", "range")]) {
      rule[[arg]] <- on_axis(as_axis_numbers(rule[[arg]], axis, arg, call), axis)
    }
    rule
  })
}

along_rules <- function(rules, study, is_given) {
  if (is.null(study$along)) rules else rules_on_axis(rules, study$about$axis, study$call, is_given)
}
