# Shares such as sensitivity, and O/E, where studies have few cases to count. By its own error, a
# study with more would weigh more, and one with none would be left out. So the counts are modelled.

# By the scale on which a metric is pooled. A count has the mean `size * inverse(link)`.
count_families <- list(
  logit = list(
    title = "By a binomial-normal model",
    link = stats::qlogis,
    inverse = stats::plogis,
    cumulant = \(x) -stats::plogis(-x, log.p = TRUE),
    variance = \(rate) rate * (1 - rate)
  ),
  log = list(
    title = "By a Poisson-normal model",
    link = log,
    inverse = exp,
    cumulant = exp,
    variance = identity
  )
)

# For each row, the size behind its estimate if its set is to be pooled from counts, or else NA.
counted_sizes <- function(pool) {
  ifelse(metric_scales(pool$data$metric) == "log", ratio_sizes(pool), share_sizes(pool))
}

# Whether most studies of each set have under ten events or non-events.
has_small_studies <- function(pool) {
  others <- if (outcome_of(pool$about)$is_rate) Inf else pool$facts$cases - pool$facts$events
  rarer <- pmin(pool$facts$events, others)
  (mean_by(as.double(rarer < 10), pool$set) > 0.5) %in% TRUE
}

# The expected events, scaled so that over the set the counts are as noisy as their errors say.
ratio_sizes <- function(pool) {
  data <- pool$data
  # With no event, only the upper limit tells what was expected.
  none <- -log(tail_probability(pool$about$level)) / data$conf_high
  expected <- ifelse(data$estimate %in% 0, none, pool$facts$events / data$estimate)
  # Under weights that would depend on which cases had the events.
  expected <- if (is.null(pool$about$weights)) expected else pool$facts$cases
  is_known <- is.finite(expected + data$std_error)
  total <- \(x) sum_by(ifelse(is_known & data$estimate > 0, x, 0), pool$set)[pool$set]
  size <- expected * total(data$estimate * expected) / total((data$std_error * expected)^2)
  size[!is_known] <- NA
  replace(size, !is.finite(size) | size <= 0 | !has_small_studies(pool)[pool$set], NA)
}

share_sizes <- function(pool) {
  data <- pool$data
  rate <- data$estimate
  size <- rate * (1 - rate) / data$std_error^2
  # A share of 0 or 1 has no error, and only Wilson's interval tells its size.
  width <- data$conf_high - data$conf_low
  critical <- critical_value(tail_probability(pool$about$level))
  size <- ifelse(rate %in% 0:1, critical^2 * (1 - width) / width, size)
  size[!recorded(bare_metric(data$metric), "uses_threshold") %in% TRUE] <- NA
  size[metric_scales(data$metric) != "logit" | !is.finite(size)] <- NA
  is_ample <- all_by(is.na(size) | size * pmin(rate, 1 - rate) >= 10, pool$set)
  has_one_side <- all_by(is.na(size) | rate == 0, pool$set) |
    all_by(is.na(size) | rate == 1, pool$set)
  replace(size, (is_ample | has_one_side)[pool$set], NA)
}

# As `random_effects()`, by the likelihood of counts whose links are normal (Stijnen and others
# 2010).
counted_effects <- function(rate, size, family, tails) {
  k <- length(rate)
  common <- sum(rate * size) / sum(size)
  deviance <- \(mean, tau) -2 * sum(log_marginal(rate * size, size, mean, tau, family))
  best_mean <- \(tau) {
    stats::optimize(deviance, family$link(common) + c(-1, 1) * (1 + 4 * tau), tau)
  }
  tau <- stats::optimize(\(tau) best_mean(tau)$objective, c(0, 5))$minimum
  tau <- if (best_mean(0)$objective <= best_mean(tau)$objective) 0 else tau
  mean <- best_mean(tau)$minimum
  curvature <- sum(c(1, -2, 1) * vapply(mean + c(-0.01, 0, 0.01), deviance, 0, tau)) / 0.01^2
  # Maximum likelihood does not allow for having estimated the mean.
  error <- sqrt(2 / curvature * k / (k - 1))
  pearson <- sum(size * (rate - common)^2) / family$variance(common)
  pooled_effect(mean, error, tau, k, tails, pearson)
}

# Each study's log-likelihood, summed over a grid about the peak of its own link.
log_marginal <- function(events, size, mean, tau, family) {
  log_joint <- function(z) {
    link <- mean + tau * z
    events * link - size * family$cumulant(link) - z^2 / 2
  }
  peak <- 0 * size
  for (i in 1:25) {
    rate <- family$inverse(mean + tau * peak)
    information <- 1 + tau^2 * size * family$variance(rate)
    step <- (tau * (events - size * rate) - peak) / information
    peak <- peak + pmin.int(pmax.int(step, -1 / tau), 1 / tau)
  }
  grid <- peak + outer(information^-0.5, -12:12 / 2)
  log_joint(peak) + log(rowSums(exp(log_joint(grid) - log_joint(peak))) / sqrt(information))
}

# What a meta-analysis of `k` studies gives, with the statistic `q` of their heterogeneity.
pooled_effect <- function(mean, error, tau, k, tails, q) {
  around <- \(sd, df) mean + c(-1, 1) * sd * critical_value(tails, df)
  found <- c(mean, around(error, k - 1), error, tau, around(sqrt(tau^2 + error^2), k - 2))
  set_names(c(found, stats::pchisq(q, k - 1, lower.tail = FALSE)), effect_columns)
}

effect_columns <- c(
  c("estimate", "conf_low", "conf_high", "std_error"),
  c("tau", "pred_low", "pred_high", "p_heterogeneity")
)
