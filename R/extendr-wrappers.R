#' Generated from src/rust/src by `make document`: do not edit by hand.

# nolint start

#' @noRd
core_profile <- function(columns, present, threads) .Call(wrap__core_profile, columns, present, threads)

core_mask <- function(columns, present, zeros, counts, threads) .Call(wrap__core_mask, columns, present, zeros, counts, threads)

core_distinct <- function(values) .Call(wrap__core_distinct, values)

core_lookalikes <- function(labels) .Call(wrap__core_lookalikes, labels)

core_most_probable <- function(columns, classes, threads) .Call(wrap__core_most_probable, columns, classes, threads)

core_bins <- function(input, rules, columns, threads) .Call(wrap__core_bins, input, rules, columns, threads)

core_assign <- function(input, rules, threads) .Call(wrap__core_assign, input, rules, threads)


# nolint end
