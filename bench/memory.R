# Extra memory, each case in a fresh process so that none reuses what another freed.

source("bench/harness.R")

measure <- function(work, setup, call) {
  found <- callr::r(
    function(setup, call) {
      source("bench/harness.R")
      d <- eval(setup)
      calibration_bins(simulate_events(1e5), y, p)
      result <- NULL
      peak <- peak_megabytes(\() result <<- eval(call))
      c(
        as.numeric(utils::object.size(d)) / 2^20,
        as.numeric(utils::object.size(result)) / 2^20,
        peak
      )
    },
    list(substitute(setup), substitute(call))
  )
  extra <- max(found[[3]] - found[[2]], 0)
  record(
    work = work,
    input_mb = found[[1]],
    result_mb = found[[2]],
    extra_mb = extra,
    percent_of_input = 100 * extra / found[[1]]
  )
}

measure("10 million rows", simulate_events(1e7), calibration_bins(d, y, p))
measure(
  "with a spike at 0",
  transform(simulate_events(1e7), p = p * (p > 0.4)),
  calibration_bins(d, y, p)
)
measure(
  "in 1,000 groups",
  cbind(simulate_events(1e7), g = sample.int(1000, 1e7, TRUE)),
  calibration_bins(d, y, p, by = g)
)
measure(
  "in 100,000 groups",
  cbind(simulate_events(1e7), g = sample.int(1e5, 1e7, TRUE)),
  calibration_bins(d, y, p, by = g)
)
measure(
  "50,000 rows by 1,000 classes",
  list(
    y = factor(sample(1000, 5e4, TRUE)),
    p = matrix(runif(5e7) / 500, 5e4, dimnames = list(NULL, 1:1000))
  ),
  calibration_bins(truth = d$y, estimate = d$p)
)
measure(
  "1 million censored rows",
  with(simulate_events(1e6), list(p = p, time = survival::Surv(rexp(1e6), y))),
  calibration_bins(truth = d$time, estimate = d$p, horizon = 1)
)
# A repair shares the caller's predictions, so none of it is counted as the result.
for (method in c("temperature", "vector")) {
  for (logits in c(FALSE, TRUE)) {
    eval(bquote(measure(
      paste0(method, " scaling, ten folds, 1,000 classes", if (logits) ", from logits"),
      simulate_classes(5e4, 1000, .(logits)),
      tidy(recalibrate(truth = d$y, estimate = d$p, method = .(method), logits = .(logits)))
    )))
  }
}
measure(
  "segments, 1 million rows by 30 features",
  data.frame(simulate_events(1e6), x = matrix(rnorm(3e7), 1e6)),
  calibration_segments(d, y, p, features = starts_with("x"))
)
save_results("memory")
