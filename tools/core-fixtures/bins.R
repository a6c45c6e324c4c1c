# The bin table, with the errors of survey::svyby() and survival::survfit().

bins_of <- function(d) {
  count <- if (d$has("few")) {
    3
  } else if (d$has("narrow")) {
    16
  } else if (d$is_censored) {
    4
  } else {
    8
  }
  reference_quantile_bins(d$p, count, weights = d$w)
}

# The bins' rows, and each case's `influences` on its bin's gap.
bin_table <- function(d) {
  bin <- bins_of(d)
  guard <- if (d$is_real) {
    bin_of_amounts
  } else if (d$is_censored) {
    bin_of_risks
  } else {
    bin_of_events
  }
  rows <- lapply(sort(unique(bin)), function(k) {
    within <- bin == k
    w <- d$w * within
    row <- list(n = sum(within), weight = sum(w), predicted = weighted.mean(d$p, w))
    row$observed <- weighted.mean(d$y, w)
    row$influences <- within * (d$y - row$observed) / row$weight
    row$textbook_df <- Inf
    if (d$is_tied) {
      row$textbook_df <- survey::degf(survey_design(d)[within, ])
    }
    row <- guard(d, row, within, bin)
    c(row, gap = row$observed - row$predicted, observed_total = row$observed * row$weight)
  })
  lapply(setNames(nm = names(rows[[1]])), \(name) sapply(rows, `[[`, name))
}

domain_error <- function(d, formula, within) {
  if (d$has("plain")) {
    return(sd(model.frame(formula, survey_design(d)$variables)[within, ]) / sqrt(sum(within)))
  }
  c(survey::SE(survey::svymean(formula, survey_design(d)[within, ])))
}

# The sizes of a bin whose `observed` rate has these errors, of which the guarded one is at `most`.
with_sizes <- function(d, row, most) {
  sizes <- row$observed * (1 - row$observed) / c(row$error, row$std_error)^2
  row[c("size", "textbook_size")] <- if (d$has("clustered")) pmin(sizes, c(most, row$n)) else sizes
  row$gap_sd <- sqrt(row$predicted * (1 - row$predicted) / row$size)
  row$gap_error <- row$std_error
  row
}

bin_of_events <- function(d, row, within, bin) {
  row$error <- row$gap_error <- row$std_error <- domain_error(d, ~y, within)
  row$df <- Inf
  if (d$is_binomial) {
    row$gap_sd <- sqrt(sum(d$p * (1 - d$p) * within)) / row$n
    return(c(row, size = row$n, textbook_size = row$n))
  }
  found <- precision(d, row$influences, within = within)
  row$influences <- row$influences - within * (d$p - row$predicted) / row$weight
  if (d$is_tied) {
    row[c("error", "df")] <- found[c("error", "df")]
  }
  near <- kernel(runs_of(bin), runs_of(bin)[within][1])
  size <- row$weight / typical_weight(d, row$observed, weighted.mean(d$w, d$w * within), near)
  shortfall <- row$observed * (1 - row$observed) / size / found$squares
  row$error <- row$error * sqrt(inflation(d, shortfall))
  with_sizes(d, row, max(row$n, size))
}

bin_of_amounts <- function(d, row, within, bin) {
  of_outcomes <- precision(d, row$influences, within = within)
  row$influences <- within * (d$y - d$p - (row$observed - row$predicted)) / row$weight
  of_gaps <- precision(d, row$influences, within = within)
  row$std_error <- domain_error(d, ~y, within)
  row$gap_error <- domain_error(d, ~gap, within)
  gap_error <- with_kish(d, of_gaps)$error
  row$error <- sqrt(of_outcomes$error^2 + gap_error^2 - of_gaps$error^2)
  row$df <- of_outcomes$df
  row$textbook_df <- min(row$textbook_df, row$n - 1)
  skew <- neighbourhood(d, bin)$skew(weighted.mean(d$w, d$w^2 * within))[within][1] / row$weight
  row$skew <- material_skew(skew, gap_error)
  if (max(runs_of(bin)) == 1) {
    row$skew <- skew_of_amounts(skew, gap_error, row$observed, row$n)
  }
  row$gap_sd <- sqrt(gap_error^2 + max((row$predicted - row$observed) * row$skew, 0))
  row
}

bin_of_risks <- function(d, row, within, bin) {
  own <- cbind(own_follow_up(d, within), y = d$y[within])
  fit <- survfit(Surv(time, factor(status, 0:2)) ~ 1, own, weights = w)
  row$observed <- summary(fit, times = 1)$pstate[2]
  risk <- function(w) {
    weighted.mean(own$y, w * followed_weights(own$time, own$status, w, own$hazard, own$baseline))
  }
  row$influences[within] <- influence(risk, own$w)
  found <- with_kish(d, precision(d, row$influences, within = within))
  row$error <- found$error
  row$df <- if (d$is_tied) found$df else Inf
  row$std_error <- summary(fit, times = 1)$std.err[2]
  if (d$has("modelled")) {
    row$observed <- risk(own$w)
  }
  if (d$has("clustered", "modelled")) {
    row$std_error <- sqrt(sum(rowsum(d$w * row$influences, d$unit)^2))
  }
  row <- with_sizes(d, row, row$n)
  row$limits <- beta_limits(d, row$observed, row$size, within)
  c(row, events = sum(own$y), at_risk = sum(own$time >= 1))
}

bins_fixture <- function() {
  across(c(scenarios, "amounts.weighted.narrow", "events.by_outcome.narrow"), function(d) {
    table <- bin_table(d)
    do.call(facts, c("bins", table[names(table) != "influences"]))
  })
}
