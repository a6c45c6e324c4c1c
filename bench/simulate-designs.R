# Do the bins' intervals cover, and does z keep its rate, under each design? Every
# model here is calibrated, and each sample is one group of a single call.

source("bench/harness.R")
samples <- 2000

draw <- function(n, mean = -0.7, sd = 1) {
  p <- plogis(rnorm(n * samples, mean, sd))
  data.frame(sample = rep(seq_len(samples), each = n), p = p, y = rbinom(n * samples, 1, p))
}

# The interval is for the bin's true mean, which under calibration is its mean prediction.
report <- function(design, bins) {
  covered <- bins$conf_low <= bins$predicted & bins$predicted <= bins$conf_high
  if (attr(bins, "about")$simultaneous) {
    record(
      design = design,
      coverage = 100 * mean(tapply(covered, bins$sample, all)),
      z_beyond_1.96 = NA
    )
  } else {
    record(
      design = design,
      coverage = 100 * mean(covered, na.rm = TRUE),
      z_beyond_1.96 = 100 * mean(abs(bins$z) > 1.96, na.rm = TRUE)
    )
  }
}
both <- function(design, d, ...) {
  report(design, calibration_bins(d, y, p, by = sample, ...))
  report(
    paste0(design, ", simultaneous"),
    calibration_bins(d, y, p, by = sample, simultaneous = TRUE, ...)
  )
}

both("1,000 cases", draw(1000))
both("rare events (2%), 2,000 cases", draw(2000, -4.4))
both("unequal weights", transform(draw(1000), w = rlnorm(1000 * samples, 0, 0.8)), weights = w)

# Every event is kept, and a fifth of the rest.
d <- draw(5000, -2.6)
d <- transform(d, w = ifelse(y == 1, 1, 5))[d$y == 1 | runif(nrow(d)) < 0.2, ]
both("case-control weights", d, weights = w)

# A shared shift on the probit scale leaves the predictions calibrated over all clusters.
d <- transform(draw(1500), id = rep(1:30, each = 50))
shift <- rep(rnorm(30 * samples), each = 50)
d$y <- as.integer(sqrt(0.15) * shift + sqrt(0.85) * rnorm(nrow(d)) < qnorm(d$p))
both("30 clusters of 50", d, cluster = id)

d <- transform(
  draw(1000),
  y = rnorm(1000 * samples, 10 * p),
  p = 10 * p,
  w = rlnorm(1000 * samples, 0, 0.8)
)
both("numbers, unequal weights", d, weights = w)

# The risks are by time 1, and about half of all cases are censored.
censor <- function(d, event, competing = Inf) {
  exit <- pmin(event, competing)
  followed <- rexp(nrow(d), 0.55)
  status <- ifelse(followed < exit, 0, 1 + (competing < event))
  list(time = pmin(exit, followed), status = status)
}
d <- draw(2000, -0.3)
times <- censor(d, rexp(nrow(d), -log(1 - d$p)))
d$y <- survival::Surv(times$time, times$status)
both(sprintf("Kaplan-Meier, %.0f%% censored", 100 * mean(times$status == 0)), d, horizon = 1)

rate <- exp(rnorm(nrow(d), -1.2, 0.7))
d$p <- rate / (rate + 0.2) * (1 - exp(-rate - 0.2))
times <- censor(d, rexp(nrow(d), rate), rexp(nrow(d), 0.2))
d$y <- survival::Surv(times$time, factor(times$status))
both(
  sprintf("Aalen-Johansen, %.0f%% censored", 100 * mean(times$status == 0)),
  d,
  horizon = 1,
  event = "1"
)
save_results("designs")
