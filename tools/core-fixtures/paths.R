# The tests on the running sum of the residuals.

# The range and the largest size, each move being judged by the variance if it were undone.
path_sizes <- function(steps, variance, skew = 0) {
  path <- c(0, cumsum(steps))
  size <- \(moves) max(abs(moves) / sqrt(variance + pmax(-moves * skew, 0)))
  c(size(c(path - cummax(path), path - cummin(path))), size(path))
}

path_facts <- function(d) {
  w <- d$w
  residual <- d$known(w) * (d$y - d$p)
  squares <- if (d$is_binomial) d$p * (1 - d$p) else (w * residual)^2
  skew <- if (d$is_binomial) 0 else sum((w * residual)^3) / sum(squares)
  implied <- if (d$is_events) sum(w * d$p * (1 - d$p) * typical_weight(d, d$p, w)) else 0
  if (d$is_ignorable && !d$is_events) {
    implied <- sum(w * residual^2) * sum(w^2) / sum(w)
    skew <- larger_skew(sum(w * residual^3) * sum(w^3) / sum(w) / implied, skew)
  }
  variance <- max(sum(squares), implied)
  skew <- lone_skew(skew, sqrt(variance))
  sizes <- path_sizes(rowsum(w * residual, d$p), variance, skew)
  step <- sum(rowsum(squares, d$p)^1.5) / sum(squares) / sqrt(variance)
  is_coarse <- step > 0.3 || (d$is_binomial && variance < 15)
  shortfalls <- c(2, 1) * 0.5826 * step * !is_coarse
  tails <- c(NaN, NaN)
  simulate <- \(draw) (1 + 4000 * rowMeans(replicate(40000, draw()) > sizes)) / 4001
  if (d$has("survey")) {
    stretch <- stretches(d, 25)
    steps <- \(w) c(rowsum(w * d$known(w) * (d$y - d$p), stretch))
    totals <- survey::svytotal(influence(steps, w), survey_design(d))
    covariance <- vcov(totals) * inflation(d, variance / sum(squares))
    variance <- sum(diag(covariance))
    sizes <- path_sizes(steps(w), variance, skew)
    root <- chol(covariance)
    tails <- simulate(\() path_sizes(rnorm(ncol(root)) %*% root, variance))
  } else if (is_coarse) {
    draw <- \() path_sizes(rowsum(rbinom(d$n, 1, d$p) - d$p, d$p), variance)
    tails <- if (d$is_binomial) simulate(draw)
  }
  lines <- function(name, k) {
    # About four standard errors of a share of 4,000 draws.
    spread <- if (isTRUE(tails[k] > 0)) signif(4 / sqrt(4000 * tails[k]), 1) else 0
    c(
      facts(name, value = sizes[k], shortfall = shortfalls[k]),
      facts(name, simulated = tails[k], tolerance = spread)
    )
  }
  c(lines("kuiper", 1), lines("kolmogorov_smirnov", 2))
}

paths_fixture <- function() {
  # A skew counts only where the path falls, as it does if predictions are high.
  high <- paste0("amounts.", c("plain", "weighted.wide", "by_outcome", "survey"), ".high")
  unclustered <- grep("clustered", scenarios, invert = TRUE, value = TRUE)
  across(c(unclustered, high, "rare.plain", "survival.survey"), path_facts)
}
