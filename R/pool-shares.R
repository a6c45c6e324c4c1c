# Shares such as sensitivity, where some study has few cases on one side. On the logit, a study with
# more misses would weigh more, and one with none would be left out. So their counts are modelled.

# For each row, the cases behind its share if its set is to be pooled from counts, and otherwise NA.
counted_sizes <- function(pool) {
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

# As `random_effects()`, by the likelihood of binomial counts whose logits are normal (Stijnen and
# others 2010).
binomial_normal <- function(rate, size, tails) {
  k <- length(rate)
  common <- sum(rate * size) / sum(size)
  deviance <- \(mean, tau) -2 * sum(log_marginal(rate * size, size, mean, tau))
  best_mean <- \(tau) {
    stats::optimize(deviance, stats::qlogis(common) + c(-1, 1) * (1 + 4 * tau), tau)
  }
  tau <- stats::optimize(\(tau) best_mean(tau)$objective, c(0, 5))$minimum
  tau <- if (best_mean(0)$objective <= best_mean(tau)$objective) 0 else tau
  mean <- best_mean(tau)$minimum
  curvature <- sum(c(1, -2, 1) * vapply(mean + c(-0.01, 0, 0.01), deviance, 0, tau)) / 0.01^2
  # Maximum likelihood does not allow for having estimated the mean.
  error <- sqrt(2 / curvature * k / (k - 1))
  pearson <- sum(size * (rate - common)^2) / common / (1 - common)
  pooled_effect(mean, error, tau, k, tails, pearson)
}

# Each study's log-likelihood, summed over a grid about the peak of its own logit.
log_marginal <- function(events, size, mean, tau) {
  log_joint <- function(z) {
    logit <- mean + tau * z
    events * logit + size * stats::plogis(-logit, log.p = TRUE) - z^2 / 2
  }
  peak <- 0 * size
  for (i in 1:25) {
    chance <- stats::plogis(mean + tau * peak)
    information <- 1 + tau^2 * size * chance * (1 - chance)
    step <- (tau * (events - size * chance) - peak) / information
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
