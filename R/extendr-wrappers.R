# Generated from src/rust/src by src/rust/document.rs: do not edit by hand.

# nolint start

core_profile <- function(columns, present, threads) .Call(wrap__core_profile, columns, present, threads)

core_total_range <- function(columns, present, most_rows, threads) .Call(wrap__core_total_range, columns, present, most_rows, threads)

core_mean_rises <- function(columns, present, threads) .Call(wrap__core_mean_rises, columns, present, threads)

core_mask <- function(columns, present, zeros, counts, threads) .Call(wrap__core_mask, columns, present, zeros, counts, threads)

core_count_cases <- function(counts, present, threads) .Call(wrap__core_count_cases, counts, present, threads)

core_values <- function(columns, threads) .Call(wrap__core_values, columns, threads)

core_most_probable <- function(columns, classes, threads) .Call(wrap__core_most_probable, columns, classes, threads)

core_class_losses <- function(columns, log_odds, classes, truth, threads) .Call(wrap__core_class_losses, columns, log_odds, classes, truth, threads)

core_probabilities <- function(columns, threads) .Call(wrap__core_probabilities, columns, threads)

core_class_log_odds <- function(columns, threads) .Call(wrap__core_class_log_odds, columns, threads)

core_upper_tails <- function(columns, logits, threads) .Call(wrap__core_upper_tails, columns, logits, threads)

core_directions <- function(study) .Call(wrap__core_directions, study)

core_summed_direction <- function(sums) .Call(wrap__core_summed_direction, sums)

core_class_directions <- function(columns, codes, truth, present, most_cases, threads) .Call(wrap__core_class_directions, columns, codes, truth, present, most_cases, threads)

core_distinct <- function(values, threads) .Call(wrap__core_distinct, values, threads)

core_distinct_clocks <- function(seconds, others, threads) .Call(wrap__core_distinct_clocks, seconds, others, threads)

core_used_codes <- function(codes, most, threads) .Call(wrap__core_used_codes, codes, most, threads)

core_add_lookups <- function(a, b, threads) .Call(wrap__core_add_lookups, a, b, threads)

core_recode <- function(codes, lookup, threads) .Call(wrap__core_recode, codes, lookup, threads)

core_are_plain <- function(labels, others) .Call(wrap__core_are_plain, labels, others)

core_lookalikes <- function(labels) .Call(wrap__core_lookalikes, labels)

core_bins <- function(input, rules, columns) .Call(wrap__core_bins, input, rules, columns)

core_profile_and_bin <- function(values, gaps, usable, rules, columns, threads) .Call(wrap__core_profile_and_bin, values, gaps, usable, rules, columns, threads)

core_assign <- function(values, usable, rules, threads) .Call(wrap__core_assign, values, usable, rules, threads)

core_total_bins <- function(table) .Call(wrap__core_total_bins, table)

core_straddling <- function(tiers, ends, rules) .Call(wrap__core_straddling, tiers, ends, rules)

core_merge_tiers <- function(input, tiers, ends, rules, columns) .Call(wrap__core_merge_tiers, input, tiers, ends, rules, columns)

core_next_scan <- function(input, fits, request) .Call(wrap__core_next_scan, input, fits, request)

core_summed_statistics <- function(input, sums, request) .Call(wrap__core_summed_statistics, input, sums, request)

core_judge_stretches <- function(table, alpha) .Call(wrap__core_judge_stretches, table, alpha)

core_catalogue <- function() .Call(wrap__core_catalogue)

core_statistics <- function(input, request) .Call(wrap__core_statistics, input, request)

core_compare <- function(input, request, seeds) .Call(wrap__core_compare, input, request, seeds)

core_resample <- function(input, request, seeds) .Call(wrap__core_resample, input, request, seeds)

core_curve <- function(input, settings) .Call(wrap__core_curve, input, settings)

core_cumulative <- function(input, settings) .Call(wrap__core_cumulative, input, settings)

core_summed_cumulative <- function(input, sums, settings) .Call(wrap__core_summed_cumulative, input, sums, settings)

core_unsettled <- function(input, sums, settings) .Call(wrap__core_unsettled, input, sums, settings)

core_benefit <- function(input, thresholds) .Call(wrap__core_benefit, input, thresholds)

core_summed_benefit <- function(input, tallies, ends, thresholds) .Call(wrap__core_summed_benefit, input, tallies, ends, thresholds)

core_summarise_draws <- function(draws, outcomes, probs, threads) .Call(wrap__core_summarise_draws, draws, outcomes, probs, threads)

core_forecast_bins <- function(input, forecasts, rule) .Call(wrap__core_forecast_bins, input, forecasts, rule)

core_verdict_bins <- function(input, settings, columns) .Call(wrap__core_verdict_bins, input, settings, columns)

core_summed_verdict_bins <- function(input, tiers, ends, settings, columns) .Call(wrap__core_summed_verdict_bins, input, tiers, ends, settings, columns)

core_segments <- function(input, request, columns) .Call(wrap__core_segments, input, request, columns)

core_recalibrate <- function(input, columns, classes, settings) .Call(wrap__core_recalibrate, input, columns, classes, settings)

core_predict <- function(columns, name, of_logits, maps, groups, classes, threads) .Call(wrap__core_predict, columns, name, of_logits, maps, groups, classes, threads)

core_adjust_prevalence <- function(columns, ratios, threads) .Call(wrap__core_adjust_prevalence, columns, ratios, threads)

# nolint end
