# What a calibrated model shows by chance, from outcomes drawn case by case. The core draws totals
# of bins or strips, and far fewer, so the tolerances are wide.

redrawn <- function(d, times, statistic) {
  replicate(times, statistic(replace(d, "y", list(rbinom(d$n, 1, d$p)))))
}

chance_facts <- function(d, times, tolerance, statistic) {
  means <- rowMeans(redrawn(d, times, statistic))
  line <- \(name, x) facts(name, if_calibrated = x, tolerance = tolerance)
  unlist(Map(line, names(means), means))
}

chance_of_bins <- function(d) {
  bin <- bins_of(d)
  weight <- c(rowsum(d$w, bin))
  # A weighted bin is a domain of the whole sample.
  units <- if (d$has("plain")) c(table(bin)) else d$n
  chance_facts(d, 20000, if (d$has("plain")) 0.03 else 0.05, function(d) {
    rate <- c(rowsum(d$w * d$y, bin)) / weight
    gap <- rate - c(rowsum(d$w * d$p, bin)) / weight
    squares <- c(rowsum((d$w * (d$y - rate[factor(bin)]))^2, bin))
    binned_errors(proportions(weight), gap, sqrt(squares * units / (units - 1)) / weight)[1:4]
  })
}

chance_of_test <- function(d) {
  bin <- bins_of(d)
  statistic <- \(d) hosmer_lemeshow(d$y, d$p, bin)
  tail <- mean(redrawn(d, 40000, statistic) > statistic(d))
  facts("hosmer_lemeshow", simulated = tail, tolerance = signif(4 / sqrt(1e4 * tail), 1))
}

# Where the isotonic fit lies in 90% of samples, at each prediction. Near zero that jumps.
chance_of_band <- function(d) {
  rows <- match(shown(d$p)[shown(d$p) > 0.15], d$p)
  band <- apply(redrawn(d, 10000, \(d) smoothed(d)[rows]), 1, quantile, c(0.05, 0.95))
  facts("curve", null_low = band[1, ], null_high = band[2, ], tolerance = 0.05)
}

chance_fixture <- function() {
  both <- c("events.plain", "events.weighted")
  smoothers <- c("events.plain", "events.plain.lowess", "events.plain.isotonic")
  c(
    across(c(both, "rare.plain"), chance_of_bins),
    across(both, \(d) chance_facts(d, 5000, 0.05, decomposition)),
    across(smoothers, \(d) chance_facts(d, 1500, 0.08, distances)),
    across("events.weighted", \(d) chance_facts(d, 1500, 0.1, distances)),
    across("rare.plain", chance_of_test),
    across(paste0(both, ".isotonic"), chance_of_band)
  )
}
