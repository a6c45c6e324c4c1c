# Errors, degrees of freedom and skews, case by case from their definitions.

# Each case's influence on `estimate(w)`, as the derivative in its weight: a row for each case.
influence <- function(estimate, w, step = 1e-4) {
  slope <- function(i) {
    (estimate(replace(w, i, w[i] + step)) - estimate(replace(w, i, w[i] - step))) / 2 / step
  }
  drop(do.call(rbind, lapply(seq_along(w), slope)))
}

# Of an estimate on the cases `within`, who have influences `u` and shares `h` in it.
precision <- function(d, u, h = 1, within = TRUE) {
  within <- rep_len(within, d$n)
  w <- d$w[within]
  share <- proportions((d$w * h)[within])
  terms <- w * u[within]
  kish <- \(k) sum(w * u[within]^k) * sum(w^k) / sum(w)
  found <- list(
    error = sqrt(sum(terms^2) / (1 - 2 * sum(share^3) / sum(share^2) + sum(share^2))),
    squares = sum(terms^2),
    skew = sum(terms^3) / sum(terms^2),
    shortfall = kish(2) / sum(terms^2),
    kish_skew = kish(3) / kish(2)
  )
  if (d$has("clustered")) {
    share <- rowsum(share, d$unit[within])
    moves <- rowsum(terms, d$unit[within]) / (1 - share)
    found$error <- sqrt(sum(moves^2) * (1 - 1 / length(moves)))
  }
  found$df <- max(1 / sum(share^2) - 1, 1)
  if (d$has("survey")) {
    found$error <- c(survey::SE(survey::svytotal(u * within, survey_design(d))))
    found$df <- survey::degf(survey_design(d)[within, ])
    found$skew <- found$skew * min(1, found$error^2 / found$squares * (1 - 1 / d$n))
  }
  found
}

ramp <- \(x, start) pmin(pmax(x / start - 1, 0), 1)
kish_size <- \(w) sum(w)^2 / sum(w^2)
larger_skew <- \(trusted, other) ifelse(trusted == 0 | other / trusted > 1, other, trusted)
material_skew <- \(skew, error) skew * ramp(abs(skew / error), 0.05)
lone_skew <- \(skew, error) material_skew(skew, error) * (1.5 + 3 * pmin(abs(skew / error), 1))

# The lone skew of the mean of `n` amounts, of which a few dozen have at least a gamma's.
skew_of_amounts <- function(skew, error, mean, n) {
  share <- ramp(error * sqrt(n) / mean, 0.4) * (1 - ramp(n, 30))
  lone_skew(skew + share * max(2 * error^2 / mean - skew, 0), error)
}

inflation <- function(d, shortfall) {
  excess <- max(shortfall - 1, 0)
  1 + excess * if (d$has("survey")) ramp(excess, 0.2) else 1
}

with_kish <- function(d, found) {
  if (d$is_ignorable) {
    found$error <- found$error * sqrt(inflation(d, found$shortfall))
    found$skew <- larger_skew(found$kish_skew, found$skew)
  }
  found
}

# The weight to expect at this `rate`: a case's `own`, or that of events and non-events, of whom
# `near` says how much each counts.
typical_weight <- function(d, rate, own, near = 1) {
  if (!d$has("by_outcome") || d$is_real) {
    return(own)
  }
  of <- \(kind) weighted.mean(d$w, d$w * near * kind)
  (1 - rate) * of(d$y) + rate * of(1 - d$y)
}
