# Calibrated models with every kind of outcome, under every kind of design.
#
# An outcome draws its cases from uniforms `u`, through which a design can tie
# them together without changing any case's own distribution.

with_mean <- function(p, y, ...) list(data = data.frame(p, y), arguments = list(...))
numbers <- function(p, y) with_mean(p, y, type = "continuous")

risks <- function(centre, spread) {
  function(u) {
    p <- plogis(rnorm(length(u), centre, spread))
    with_mean(p, as.integer(u < p))
  }
}

amounts <- function(spread, sigma) {
  function(u) {
    p <- exp(rnorm(length(u), 3, spread))
    numbers(p, p * qlnorm(u, -sigma^2 / 2, sigma))
  }
}

# Totals over exposures whose logarithms have the deviation `unevenness`. `draw(u, p, e)` gives
# the outcomes of cases with the means `p`.
totals <- function(type, rate, unevenness, draw) {
  function(u) {
    e <- rlnorm(length(u), -unevenness^2 / 2, unevenness)
    p <- e * rate * rlnorm(length(u), 0, 0.6)
    list(
      data = data.frame(p, y = draw(u, p, e), e),
      arguments = list(type = type, exposure = quote(e))
    )
  }
}
poisson_counts <- \(u, p, e) qpois(u, p)

# A Poisson number of gamma claims, each of mean 1000.
tweedie_amounts <- \(u, p, e) rgamma(length(u), 0.7 * qpois(u, p / 1000), 0.7 / 1000)

# Four ordered levels, of which the upper two are the event.
ordered_levels <- function(u) {
  below <- plogis(outer(rnorm(length(u), 0, 1.1), c(-1, 0.5, 2), `+`))
  data <- data.frame(y = ordered(letters[1 + rowSums(u > below)], letters[1:4]))
  data$p <- cbind(below, 1) - cbind(0, below)
  list(data = data, arguments = list(type = "ordinal", event = "c"))
}

# The risks are by time 1. `leave(x)` draws the times of censoring.
timed <- function(leave, bend = 0, competing = 0) {
  function(u) {
    x <- rnorm(length(u), 0, 0.8)
    hazard <- 0.4 * exp(x)
    exit <- (qexp(u) / (hazard + competing))^exp(bend * x)
    cause <- 1 + (runif(length(u)) > hazard / (hazard + competing))
    lost <- leave(x)
    data <- data.frame(p = hazard / (hazard + competing) * -expm1(-hazard - competing))
    status <- cause * (exit <= lost)
    data$y <- survival::Surv(pmin(exit, lost), if (competing > 0) factor(status, 0:2) else status)
    list(data = data, arguments = list(horizon = 1, event = if (competing > 0) "1"))
  }
}
leaving <- function(rate, dependence) \(x) rexp(length(x), rate * exp(dependence * x))

outcomes <- list(
  "events" = risks(-0.7, 1.1),
  "rare events" = risks(-4, 0.8),
  "normal" = \(u) with(list(p = rnorm(length(u))), numbers(p, p + qnorm(u))),
  "amounts" = amounts(0.3, 1.5),
  "amounts over a wide range" = amounts(1.2, 1),
  "premiums" = function(u) {
    rate <- exp(rnorm(length(u), -2.7, 0.5))
    numbers(1000 * rate, qpois(u, rate) * 1000 * rlnorm(length(u), -0.5, 1))
  },
  "rare counts" = \(u) with(list(p = exp(rnorm(length(u), -4, 0.8))), numbers(p, qpois(u, p))),
  "skewed down" = \(u) with(list(p = rnorm(length(u))), numbers(p, p + 1 - qlnorm(u, -0.72, 1.2))),
  "Poisson counts" = totals("count", 2, 0.5, poisson_counts),
  "rare Poisson counts" = totals("count", 0.03, 0.5, poisson_counts),
  "counts, very unequal exposures" = totals("count", 0.5, 1.7, poisson_counts),
  "negative binomial counts" = totals("count", 2, 0.8, \(u, p, e) qnbinom(u, 0.7, mu = p)),
  "counts in clumps" = totals("count", 0.3, 1.2, \(u, p, e) qnbinom(u, p / 3, mu = p)),
  "slightly overdispersed counts" = totals("count", 20, 1, \(u, p, e) qnbinom(u, 2 * p, mu = p)),
  "Tweedie amounts" = totals("amount", 150, 0.5, tweedie_amounts),
  "amounts, very unequal exposures" = totals("amount", 500, 1.7, tweedie_amounts),
  "ordered classes" = ordered_levels,
  "censored" = timed(leaving(0.6, 0)),
  "the sick leave" = timed(leaving(0.6, 0.8)),
  "the well leave" = timed(leaving(0.6, -0.6)),
  "crossing hazards" = timed(leaving(0.6, 0.3), bend = 0.7),
  "competing risks" = timed(leaving(0.6, 0.6), competing = 0.5),
  "one wave of dropout" = timed(\(x) ifelse(runif(length(x)) < plogis(1.5 * x), 0.5, 2)),
  "end of follow-up" = timed(\(x) runif(length(x), 0, 1.12))
)

# One case in 200 is 40 times its prediction, and the others give no hint of it.
hidden_losses <- function(u) {
  p <- rlnorm(length(u), 0, 0.5)
  numbers(p, p * ifelse(u > 0.995, 40, qgamma(pmin(u / 0.995, 1), 10, 10) * 0.8 / 0.995))
}

# A design's `prepare(n)` gives one sample's columns, with `u`.
independent <- function(weigh = NULL) {
  list(
    prepare = \(n) Filter(length, list(u = runif(n), w = if (!is.null(weigh)) weigh(n))),
    arguments = list(weights = if (!is.null(weigh)) quote(w))
  )
}

clustered <- function(sizes, correlation, sigma = 0) {
  list(
    prepare = function(n) {
      id <- sample.int(length(sizes), n, TRUE, sizes)
      shared <- sqrt(correlation) * rnorm(length(sizes))[id]
      list(u = pnorm(shared + sqrt(1 - correlation) * rnorm(n)), id = id, w = rlnorm(n, 0, sigma))
    },
    arguments = list(cluster = quote(id), weights = if (sigma > 0) quote(w))
  )
}

designs <- list(
  "plain" = independent(),
  "unequal weights" = independent(\(n) rlnorm(n, 0, 1)),
  "very unequal weights" = independent(\(n) rlnorm(n, 0, 1.5)),
  "a few heavy cases" = independent(\(n) ifelse(runif(n) < 0.03, 30, 1)),
  "10 unequal clusters" = clustered((1:10)^2, 0.1),
  "40 clusters, weighted" = clustered(1:40, 0.1, 0.7)
)

# So many samples, stacked, with the arguments that describe them.
draw_samples <- function(outcome, design, n, samples) {
  columns <- do.call(Map, c(list(c), replicate(samples, design$prepare(n), simplify = FALSE)))
  made <- outcome(columns$u)
  list(
    data = cbind(made$data, columns, sample = rep(seq_len(samples), each = n)),
    arguments = c(made$arguments, design$arguments)
  )
}

# Every event is kept, and one in `step` of the rest, each with a weight of its own besides.
case_control <- function(n, samples, step, sigma) {
  drawn <- draw_samples(risks(-4, 1), independent(\(n) rlnorm(n, 0, sigma)), n, samples)
  d <- drawn$data
  drawn$data <- transform(d, w = w * ifelse(y == 1, 1, step))[
    d$y == 1 | runif(nrow(d)) < 1 / step,
  ]
  drawn
}
