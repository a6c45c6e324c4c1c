# Metrics and tests that are computed from a bin table.

# Numbers the tasks of a table with one rule, and describes its bins as the core reads them.
bin_sets <- function(table) {
  n <- length(table$bin)
  last <- c(table$group[-1] != table$group[-n] | table$series[-1] != table$series[-n], TRUE)
  list(
    set = cumsum(c(TRUE, last[-n])),
    ends = which(last),
    keys = list(group = table$group[last], series = table$series[last]),
    bins = list(
      weight = table[["weight"]] %||% table$n,
      gap = table$gap,
      std_error = table$gap_error %||% table$std_error,
      # A lone case is its own best guide to the noise.
      null_error = ifelse(
        is.na(null_error(table)) & table$n == 1,
        abs(table$gap),
        null_error(table)
      ),
      chance = pmin(table$predicted, 1 - table$predicted),
      size = table$size %||% rep(NA_real_, n)
    )
  )
}

binned_errors <- function(input, rules, simulate) {
  table <- bin_table(input, rules)
  sets <- bin_sets(table)
  weight <- sets$bins$weight / max(sets$bins$weight)
  sets$bins$weight <- weight
  errors <- from_core(core_binned_errors(sets$bins, sets$ends, simulate, input$threads), input$call)
  errors$rmsce_debiased <- sqrt(pmax(errors$squared_error, 0))
  noise <- expected_gap(table, sets$bins$null_error, table$size)
  errors$null_ece <- sum_by(weight * noise, sets$set) / sum_by(weight, sets$set)
  lapply(set_names(binned_metrics), function(metric) {
    c(
      sets$keys,
      list(
        reason = is.na(errors$ece) * short_follow_up,
        value = errors[[metric]],
        if_calibrated = errors[[paste0("null_", metric)]] + 0 * errors$null_ece
      )
    )
  })
}

hosmer_lemeshow <- function(input, rules, in_sample) {
  table <- bin_table(input, rules)
  sets <- bin_sets(table)
  variance <- table$n * table$predicted * (1 - table$predicted)
  # A bin of certain predictions that came true says nothing.
  informative <- variance > 0 | table$gap != 0
  statistic <- sum_by(ifelse(informative, (table$n * table$gap)^2 / variance, 0), sets$set)
  df <- sum_by(as.double(informative), sets$set) - 2 * in_sample
  reason <- ifelse(sum_by(table$n, sets$set) < 5, too_few_cases, (df < 1) * too_few_bins)
  p_value <- stats::pchisq(statistic, pmax(df, 1), lower.tail = FALSE)

  # The chi-square fails when a bin expects almost no events.
  sparse <- sum_by(as.double(informative & variance < 1), sets$set) > 0 &
    is.finite(statistic) &
    !in_sample
  if (any(sparse)) {
    wanted <- ifelse(sparse, statistic, NA)
    simulated <- core_simulated_p_values(sets$bins, sets$ends, wanted, input$threads)
    p_value[sparse] <- from_core(simulated, input$call)[sparse]
  }
  c(sets$keys, list(reason = reason, statistic = statistic, df = df, p_value = p_value))
}
