# What ranges of predictions tell each other of the residuals' variance and skew.

# Each case's run: bins joined from the left until they have 30 cases.
runs_of <- function(bin, is_enough = \(within) sum(within) >= 30) {
  run <- integer(length(bin))
  current <- 1
  for (k in sort(unique(bin))) {
    run[bin == k] <- current
    current <- current + is_enough(run == current)
  }
  pmin(run, max(current - 1, 1))
}

kernel <- \(run, centre) pmax(3 - abs(run - centre), 0)

# The variance and the skew at a mean, if both are powers of it.
power_law <- function(second, third, scale, size) {
  power <- if (length(size) > 1) coef(lm(log(second / size) ~ log(scale)))[[2]] else 0
  power <- min(max(power, 0), 2)
  growth <- max(power - 1, 0)
  list(
    variance = \(mean) sum(second / scale^power) / sum(size) * mean^power,
    skew = \(mean) sum(third / scale^(power + growth)) / sum(second / scale^power) * mean^growth
  )
}

# For each run, the third moment over the second: near it, or by the power law if that is larger.
run_skews <- function(second, third, scale, size) {
  trend <- power_law(second, third, scale, size)$skew(scale)
  near <- vapply(
    seq_along(size),
    function(k) {
      total <- \(x, most, j) sum(kernel(seq_along(size), k) * pmin(scale[k] / scale, most)^j * x)
      larger_skew(
        total(third, 4, 3) / total(second, 4, 2),
        total(third, 1, 3) / total(second, 1, 3)
      )
    },
    0
  )
  ifelse(abs(trend) > abs(near), trend, near)
}

# Functions of a weight, which give each case the variance and the skew of its run. For a fit,
# residuals of a `heaviness` above 0 have at least the power law's variance.
neighbourhood <- function(d, bin, for_fit = FALSE) {
  run <- runs_of(bin)
  total <- \(x) c(rowsum(x, run))
  w <- d$w
  size <- total(w)
  residual <- d$y - d$p - (total(w * (d$y - d$p)) / size)[run]
  skews <- function(second, third) {
    run_skews(total(second), total(third), total(w * d$p) / size, size)[run]
  }
  shown <- skews((w * residual)^2, (w * residual)^3)
  per_weight <- skews(w * residual^2, w * residual^3)
  scale <- total(w * d$p) / size
  typical <- power_law(total(w * residual^2), total(w * residual^3), scale, size)
  middle <- scale[length(scale) %/% 2 + 1]
  skewness <- abs(typical$skew(middle)) / sqrt(typical$variance(middle))
  heaviness <- for_fit * min(max(skewness / 4 - 1, 0), 1)
  variance <- function(squares) {
    law <- power_law(total(squares), 0, scale, size)
    least <- (heaviness > 0) * law$variance(ave(w * d$p, bin) / ave(w, bin))
    pmax((total(squares) / size / (1 - total(w^2) / size^2))[run], least)
  }
  if (d$has("by_outcome")) {
    of_terms <- \(weight) variance((w * residual)^2)
    return(list(variance = of_terms, skew = \(weight) shown, heaviness = heaviness))
  }
  list(
    variance = \(weight) weight * variance(w * residual^2),
    skew = \(weight) larger_skew(weight * per_weight, shown),
    heaviness = heaviness
  )
}

# The value at each `rank`, from 0, where the weights are scaled to count the cases.
at_rank <- function(x, w, rank) {
  ends <- cumsum(w[order(x)]) / mean(w)
  sort(x)[pmin(findInterval(rank + 1e-9, ends) + 1, length(x))]
}

weighted_quantile <- function(x, w, probs) {
  if (all(w == 1)) {
    return(unname(quantile(x, probs)))
  }
  at <- (length(x) - 1) * probs
  at_rank(x, w, floor(at)) * (1 - at %% 1) + at_rank(x, w, ceiling(at)) * at %% 1
}

stretches <- function(d, count) {
  findInterval(d$p, at_rank(d$p, d$w, d$n * seq_len(count - 1) / count - 1), left.open = TRUE)
}

# The skew of the total of `leverage` times the weighted outcomes.
skew_of_total <- function(d, leverage) {
  near <- neighbourhood(d, stretches(d, 10), for_fit = TRUE)
  variance <- d$w * near$variance(d$w)
  sum(leverage^3 * variance * near$skew(d$w)) / sum(leverage^2 * variance)
}
