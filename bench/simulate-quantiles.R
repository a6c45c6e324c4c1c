# Does a right forecast look right, also when it is discrete or has few draws?

source("bench/harness.R")
source("bench/settings.R")
options(calibins.threads = 1, mc.cores = 2)
samples <- 500
n <- 600
probs <- c(0.05, 0.25, 0.5, 0.75, 0.95)

# Each gives the quantile function of so many cases.
laws <- list(
  normal = \(n) with(list(mean = rnorm(n, 0, 0.5)), \(u) qnorm(u, mean)),
  counts = \(n) with(list(mean = rlnorm(n, 0, 0.5)), \(u) qnbinom(u, 2, mu = mean))
)

rates <- function(law, draws, design) {
  made <- function(u) {
    quantile <- laws[[law]](length(u))
    data <- data.frame(y = quantile(u))
    levels <- if (draws > 0) runif(length(u) * draws) else rep(probs, each = length(u))
    data$q <- matrix(quantile(levels), length(u))
    list(data = data)
  }
  drawn <- draw_samples(made, designs[[design]], n, samples)
  run <- \(...) {
    rlang::inject(calibration_quantiles(
      drawn$data,
      y,
      q,
      probs = probs,
      draws = draws > 0,
      by = sample,
      ...,
      !!!drawn$arguments
    ))
  }
  covers <- \(x, truth) {
    100 * tapply(x$conf_low <= truth & truth <= x$conf_high, truth, mean, na.rm = TRUE)
  }
  whole <- run()
  binned <- run(bins = 4)
  intervals <- summary(whole)
  data.frame(
    forecast = paste0(law, ", ", if (draws > 0) paste(draws, "draws") else "quantiles"),
    design,
    worst_quantile = min(covers(whole, whole$prob)),
    worst_in_4_bins = min(covers(binned, binned$prob)),
    worst_interval = min(covers(intervals, intervals$nominal))
  )
}

tried <- c("plain", "very unequal weights", "10 unequal clusters", "40 clusters, weighted")
grid <- expand.grid(
  law = names(laws),
  draws = c(0, 4, 20),
  design = tried,
  stringsAsFactors = FALSE
)
found <- parallel::mclapply(seq_len(nrow(grid)), \(i) {
  withr::with_seed(i, do.call(rates, grid[i, ]))
})
stopifnot(vapply(found, is.data.frame, NA))
for (row in found) {
  do.call(record, row)
}
save_results("quantiles")
