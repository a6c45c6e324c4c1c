# Censored outcomes as weighted events, at a horizon of 1.

# The inverse of each known case's chance of being followed, scaled to stand for all the cases.
# With equal `hazard`s the chance is Kaplan and Meier's, and otherwise Kalbfleisch and Prentice's.
followed_weights <- function(time, status, w, hazard, baseline) {
  is_lost <- status == 0 & time < 1
  cumulative <- numeric(length(w))
  for (own in split(seq_along(w), baseline)) {
    times <- sort(unique(time[own][is_lost[own]]))
    lost <- outer(times, time[own], "==") & rep(is_lost[own], each = length(times))
    later <- outer(times, time[own], "<")
    at_risk <- (w * hazard)[own]
    share <- (lost %*% at_risk) / ((lost | later) %*% at_risk)
    cumulative[own] <- crossprod(later, -log1p(-share) * (lost %*% w[own]) / (lost %*% at_risk))
  }
  weights <- exp(hazard * cumulative) * !is_lost
  at_horizon <- exp(hazard * ave(cumulative, baseline, FUN = max))
  structure(weights / weighted.mean(weights, w), at_horizon = at_horizon)
}

censored <- function(d, time, status) {
  d[c("time", "status", "y")] <- list(time, status, as.double(status == 1 & time <= 1))
  d[c("hazard", "baseline")] <- list(rep(1, d$n), rep(1, d$n))
  if (d$has("modelled")) {
    d$hazard <- censoring_hazards(d)
  }
  if (d$has("waves")) {
    d$baseline <- censoring_strata(d)
  }
  d$known <- \(w) c(followed_weights(time, status, w, d$hazard, d$baseline))
  d$at_horizon <- attr(followed_weights(time, status, d$w, d$hazard, d$baseline), "at_horizon")
  d
}

# Each case's relative hazard of censoring: a piecewise exponential model on a natural spline of
# each of the `models`' predictions, pooled into cohorts, with a ridge on the splines' rises.
censoring_hazards <- function(d, models = list(d$p)) {
  is_lost <- d$status == 0 & d$time < 1
  lost <- split(d$time[is_lost], reference_quantile_bins(d$time[is_lost], 32))
  ends <- vapply(lost, max, 0)
  starts <- c(0, ends)
  exposure <- function(k) {
    if (length(lost[[k]]) >= 10 && all(lost[[k]] == ends[k])) {
      return((d$time > ends[k]) + (is_lost & d$time == ends[k]) / 2)
    }
    pmin(pmax((d$time - starts[k]) / (ends[k] - starts[k]), 0), 1)
  }
  w <- d$w / mean(d$w)
  exposed <- w * sapply(seq_along(ends), exposure)
  leaving <- rowsum(w[is_lost], findInterval(d$time[is_lost], ends, left.open = TRUE))
  df <- min(sum(is_lost) %/% 10 %/% length(models), 3)
  rising <- function(p) {
    x <- log(-log1p(-ave(p, reference_quantile_bins(p, c(128, 48)[length(models)]))))
    knots <- sort(unique(x))[1 + (0:df * (length(unique(x)) - 1)) %/% df]
    sapply(seq_len(df), \(k) splinefun(knots, 0:df >= k, "natural")(x))
  }
  columns <- do.call(cbind, lapply(models, rising))
  linear <- \(rises) c(columns %*% rises)
  loss <- function(rises) {
    at_risk <- colSums(exposed * exp(linear(rises)))
    sum(leaving * log(at_risk)) - sum(w * is_lost * linear(rises)) + 0.1 * sum(rises^2) / 2
  }
  control <- list(reltol = 1e-16, ndeps = rep(1e-5, ncol(columns)))
  exp(linear(optim(numeric(ncol(columns)), loss, method = "BFGS", control = control)$par))
}

# Ranges of predictions, joined from the left until 20 cases are censored and 10 reach the horizon.
censoring_strata <- function(d, within = TRUE) {
  edges <- c(0.015, 0.04, 0.09, 0.16, 0.26, 0.375)
  narrow <- findInterval((rank(d$p) - 0.5) / d$n, sort(c(edges, 0.5, 1 - edges)), left.open = TRUE)
  is_lost <- d$status == 0 & d$time < 1
  reached <- d$time > 1 | (d$time == 1 & d$status == 0)
  runs_of(narrow, \(run) sum(is_lost & run & within) >= 20 && sum(reached & run & within) >= 10)
}

# The arguments of `followed_weights()` for a bin, which has baselines of its own.
own_follow_up <- function(d, within) {
  if (d$has("waves")) {
    d$baseline <- censoring_strata(d, within)
  }
  data.frame(d[c("time", "status", "w", "hazard", "baseline")])[within, ]
}

# The shapes for the lower limit and then the upper, for the cases `within`. Each is the beta with
# the mean and variance of the risk's times that of three quarters of a further case.
beta_limits <- function(d, risk, size, within = TRUE) {
  own <- own_follow_up(d, within)
  known <- do.call(followed_weights, own)
  had_event <- own$status == 1 & own$time <= 1
  reached <- own$time > 1 | (own$time == 1 & own$status == 0)
  last <- max(known[had_event & own$time == max(own$time[had_event])])
  steps <- c(last, weighted.mean(known, own$w * reached)) / kish_size(own$w)
  # What is left of the beta product's step on the survivors, after Greenwood's variance.
  covered <- min(1 / (steps[2] * size)^2, 1)
  steps[2] <- max(steps[2], min(1, steps[2] * (1 - covered * risk) / (1 - risk)))
  square <- \(a, b) a * (a + 1) / (a + b) / (a + b + 1)
  product <- function(share, step) {
    mean <- share / (1 + 0.75 * step)
    variance <- square(share * size, (1 - share) * size) * square(1 / step, 0.75) - mean^2
    c(mean, 1 - mean) * (mean * (1 - mean) / variance - 1)
  }
  c(product(risk, steps[1]), rev(product(1 - risk, steps[2])))
}
