# The variance of a metric in a future sample from a calibrated model. `p` has the risks in
# order, and `share` how common each is.

# A row for each metric, with the cases that bring its standard error down to that in `errors`.
cases_for_errors <- function(p, share, errors, plan) {
  risks <- expected_risks(p, share)
  reason <- vapply(names(errors), size_obstacle, "", risks, USE.NAMES = FALSE)
  n <- rep(NA_real_, length(errors))
  for (i in which(!nzchar(reason))) {
    law <- planned_metrics[[names(errors)[[i]]]](risks, plan)
    wanted <- errors[[i]]^2 / plan$design_effect / censoring_cost(law, risks, plan$censored)
    # The variance is first / n + second / n^2.
    root <- sqrt(law$first^2 + 4 * wanted * (law$second %||% 0))
    n[[i]] <- max(ceiling((law$first + root) / 2 / wanted), 1)
  }
  vctrs::data_frame(
    metric = names(errors),
    n = n,
    events = ceiling(signif(n * risks$prevalence, 12)),
    reason = reason,
    prevalence = risks$prevalence,
    auc = risks$auc
  )
}

# `beats` is the share of non-events that an event with each risk outranks, and `is_beaten` the
# share of events that outrank a non-event.
expected_risks <- function(p, share) {
  prevalence <- sum(share * p)
  of_events <- share * p / prevalence
  of_others <- share * (1 - p) / (1 - prevalence)
  beats <- cumsum(of_others) - of_others / 2
  list(
    p = p,
    share = share,
    prevalence = prevalence,
    beats = beats,
    is_beaten = 1 - cumsum(of_events) + of_events / 2,
    auc = nan_to_na(sum(of_events * beats))
  )
}

size_obstacle <- function(metric, risks) {
  uncertain <- sum(risks$p > 0 & risks$p < 1)
  if (all(risks$p == 0) || all(risks$p == 1)) {
    "one_outcome"
  } else if (metric != "oe_ratio" && uncertain == 0) {
    "certain_predictions"
  } else if (metric == "slope" && uncertain == 1) {
    "constant_predictions"
  } else {
    ""
  }
}

# Each gives the terms of its variance, and up to a factor the influence of a case with each risk
# `if_event` and `if_not`.
planned_metrics <- list(
  oe_ratio = function(risks, plan) {
    rate <- risks$prevalence
    list(first = (1 - rate) / rate, if_event = 1 - rate, if_not = -rate)
  },
  slope = function(risks, plan) {
    is_fitted <- risks$p > 0 & risks$p < 1
    p <- replace(risks$p, !is_fitted, 0.5)
    x <- if (is.null(plan$censored)) stats::qlogis(p) else log(-log1p(-p))
    # How fast the risk rises with x, over its variance.
    gain <- is_fitted * if (is.null(plan$censored)) 1 else exp(x) / p
    information <- risks$share * gain^2 * p * (1 - p)
    x <- x - sum(information * x) / sum(information)
    list(first = 1 / sum(information * x^2), if_event = gain * x * (1 - p), if_not = -gain * x * p)
  },
  # Newcombe's variance.
  auc = function(risks, plan) {
    auc <- risks$auc
    rate <- risks$prevalence
    unit <- auc * (1 - auc) / (rate * (1 - rate))
    overlap <- (1 - auc) / (2 - auc) + auc / (1 + auc)
    list(
      first = unit * overlap / 2,
      second = unit * (1 - overlap),
      if_event = (risks$beats - auc) / rate,
      if_not = (risks$is_beaten - auc) / (1 - rate)
    )
  },
  standardized_benefit = function(risks, plan) {
    is_treated <- risks$p >= plan$threshold
    harm <- is_treated * plan$threshold / (1 - plan$threshold)
    rate <- risks$prevalence
    benefit <- sum(risks$share * (is_treated * risks$p - harm * (1 - risks$p))) / rate
    law <- list(if_event = (is_treated - benefit) / rate, if_not = -harm / rate)
    c(law, first = influence_spread(law, risks$share * risks$p, risks$share * (1 - risks$p)))
  }
)

# The sum of squares of the influence about its mean, over these shares of events and others.
influence_spread <- function(law, events, others) {
  mean <- sum(events * law$if_event + others * law$if_not) / sum(events + others)
  sum(events * (law$if_event - mean)^2 + others * (law$if_not - mean)^2)
}

# What censoring multiplies a variance by. A case that is censored takes with it the spread of the
# influence among those still at risk. Time runs from 0 to 1 at the horizon.
censoring_cost <- function(law, risks, censored) {
  others <- risks$share * (1 - risks$p)
  whole <- influence_spread(law, risks$share * risks$p, others)
  if (is.null(censored) || whole == 0) {
    return(1)
  }
  hazard <- -log1p(-censored)
  lost_at <- function(time) {
    to_come <- risks$share * (1 - risks$p)^time - others
    influence_spread(law, to_come, others) * hazard * exp(hazard * time)
  }
  1 + mean(vapply((1:100 - 0.5) / 100, lost_at, 0)) / whole
}
