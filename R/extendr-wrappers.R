#' Generated from src/rust/src by `make document`: do not edit by hand.

# nolint start

#' @noRd
core_profile <- function(columns, present, threads) .Call(wrap__core_profile, columns, present, threads)

core_mask <- function(columns, present, zeros, counts, threads) .Call(wrap__core_mask, columns, present, zeros, counts, threads)

core_distinct <- function(values, threads) .Call(wrap__core_distinct, values, threads)

core_lookalikes <- function(labels) .Call(wrap__core_lookalikes, labels)

core_most_probable <- function(columns, classes, threads) .Call(wrap__core_most_probable, columns, classes, threads)

core_bins <- function(input, rules, columns, threads) .Call(wrap__core_bins, input, rules, columns, threads)

core_assign <- function(input, rules, threads) .Call(wrap__core_assign, input, rules, threads)

core_straddling <- function(segments, ends, rules) .Call(wrap__core_straddling, segments, ends, rules)

core_merge_segments <- function(segments, ends, rules, columns, design) .Call(wrap__core_merge_segments, segments, ends, rules, columns, design)

core_mean_scores <- function(segments) .Call(wrap__core_mean_scores, segments)

core_statistics <- function(input, requests, details, threads) .Call(wrap__core_statistics, input, requests, details, threads)

core_compare <- function(input, requests, seeds, threads) .Call(wrap__core_compare, input, requests, seeds, threads)

core_binned_errors <- function(bins, ends, expected, threads) .Call(wrap__core_binned_errors, bins, ends, expected, threads)

core_simulated_p_values <- function(bins, ends, statistics, threads) .Call(wrap__core_simulated_p_values, bins, ends, statistics, threads)

core_curve <- function(input, settings, threads) .Call(wrap__core_curve, input, settings, threads)

core_recalibrate <- function(input, columns, settings, threads) .Call(wrap__core_recalibrate, input, columns, settings, threads)

core_predict <- function(columns, name, parameters, groups, threads) .Call(wrap__core_predict, columns, name, parameters, groups, threads)


# nolint end
