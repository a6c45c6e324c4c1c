# Draws with their CRPS, against scoringrules and against R.

source("bench/harness.R")
n <- 1e5
m <- 1000
centre <- rnorm(n)
y <- centre + rnorm(n)
draws <- matrix(rnorm(n * m), n) + centre

ours <- function() {
  x <- calibration_quantiles(truth = y, estimate = draws, draws = TRUE)
  c(summary(x)$crps[[1]], x$pinball)
}

# Each case is sorted once, for both the CRPS and the deciles.
in_r <- function() {
  probs <- 1:9 / 10
  position <- 1 + (m - 1) * probs
  of_case <- function(i) {
    x <- sort.int(draws[i, ], method = "quick") - y[[i]]
    q <- x[floor(position)] + position %% 1 * (x[ceiling(position)] - x[floor(position)])
    c(2 / m^2 * sum(x * (m * (x > 0) - 1:m + 0.5)), ((q > 0) - probs) * q)
  }
  rowMeans(vapply(seq_len(n), of_case, numeric(10)))
}

values <- tempfile()
writeBin(c(y, t(draws)), values)
arguments <- c("bench/peer_scoringrules.py", values, sprintf("%.0f", n))
python <- as.double(system2(".env-python/bin/python", arguments, TRUE))
unlink(values)
took <- system.time(found <- in_r())[["elapsed"]]
stopifnot(isTRUE(close_to(ours(), python[-1])), isTRUE(close_to(ours(), found)))
times <- c(`scoringrules (Python, numba), the CRPS alone` = python[[1]], R = took)
record_race("100,000 cases by 1,000 draws, with the CRPS", ours, times, 3, 8)
save_results("forecasts")
