# Do the promises hold along dates, and for levels, which have no neighbours?

source("bench/harness.R")
source("bench/settings.R")
options(calibins.threads = 1, mc.cores = 2)
samples <- 500
n <- 1500

# Recent cases are followed for less time, and the last ones not to the horizon.
entering <- function(u) {
  day <- sample(365, length(u), TRUE)
  made <- timed(\(x) pmin(rexp(length(x), 0.2 * exp(0.8 * x)), (400 - day) / 120))(u)
  made$data$day <- day
  made
}

# Only the first level is skewed.
one_skewed_level <- function(u) {
  level <- sample(6, length(u), TRUE)
  p <- rlnorm(length(u), level / 3, 0.2)
  made <- numbers(p, p * ifelse(level == 1, qlnorm(u, -1.125, 1.5), qnorm(u, 1, 0.3)))
  made$data$level <- factor(level)
  made
}

chosen <- c("events", "rare events", "normal", "amounts", "premiums", "the sick leave")
settings <- c(
  outcomes[chosen],
  "followed until today" = entering,
  "one skewed level" = one_skewed_level
)

rates <- function(outcome, design) {
  drawn <- draw_samples(settings[[outcome]], designs[[design]], n, samples)
  d <- drawn$data
  d$day <- as.Date("2025-01-01") + if (is.null(d$day)) sample(365, nrow(d), TRUE) else d$day
  if (is.null(d$level)) {
    d$level <- sample(letters[1:6], nrow(d), TRUE, c(1, 1, 2, 4, 6, 6))
  }
  run <- \(f, ...) suppressMessages(rlang::inject(f(d, y, p, by = sample, ..., !!!drawn$arguments)))
  tests <- run(calibration_test, along = day, tests = c("kuiper", "kolmogorov_smirnov"))
  size <- \(test) 100 * mean(tests$p_value[tests$test == test] < 0.05, na.rm = TRUE)
  levels <- run(calibration_bins, along = level)
  truth <- stats::ave(levels$predicted, levels$along)
  covers <- tapply(
    levels$conf_low <= truth & truth <= levels$conf_high,
    levels$along,
    mean,
    na.rm = TRUE
  )
  data.frame(
    outcome,
    design,
    kuiper = size("kuiper"),
    leaves_the_band = size("kolmogorov_smirnov"),
    levels_cover = 100 * mean(covers),
    worst_level = 100 * min(covers),
    z_beyond_1.96 = 100 * mean(abs(levels$z) > 1.96, na.rm = TRUE)
  )
}

tried <- c("plain", "very unequal weights", "10 unequal clusters", "40 clusters, weighted")
grid <- expand.grid(outcome = names(settings), design = tried, stringsAsFactors = FALSE)
found <- parallel::mclapply(seq_len(nrow(grid)), function(i) {
  withr::with_seed(i, rates(grid$outcome[[i]], grid$design[[i]]))
})
stopifnot(vapply(found, is.data.frame, NA))
for (row in found) {
  do.call(record, row)
}
save_results("along")
