# Every export at four sizes, on data that nothing was tuned to: coarse, skewed
# predictions, a text outcome, and a few missing values. Then how time grows
# with ten times the groups, bins, classes or models.

source("bench/harness.R")

untuned <- function(n) {
  p <- round(rbeta(n, 0.7, 4), 4) * 0.998 + 0.001
  d <- data.frame(p = p, q = sqrt(p), answer = ifelse(runif(n) < p, "claim", "none"))
  d$p[seq(50, n, by = 97)] <- NA
  d
}
draw <- \(plot) withr::with_pdf(NULL, print(plot))

sizes <- c(`200 rows` = 200, `4,000` = 4000, `1 million` = 1e6, `10 million` = 1e7)
times <- sapply(sizes, function(n) {
  d <- untuned(n)
  on_data <- \(f, ...) suppressMessages(f(d, answer, p, event = "claim", ...))
  bins <- on_data(calibration_bins)
  fit <- on_data(recalibrate)
  layer <- ggplot2::ggplot(d, ggplot2::aes(p, answer)) +
    geom_calibration(event = "claim", na.rm = TRUE)
  ece <- as_yardstick_metric("ece")
  labelled <- transform(d, answer = factor(answer))
  calls <- list(
    "calibration_bins()" = \() on_data(calibration_bins),
    "assign_bins()" = \() assign_bins(d$p),
    "calibration_curve()" = \() on_data(calibration_curve),
    "calibration_metrics()" = \() on_data(calibration_metrics),
    "calibration_test()" = \() on_data(calibration_test),
    "calibration_sensitivity()" = \() on_data(calibration_sensitivity),
    "calibration_compare(times = 20)" = \() {
      suppressMessages(calibration_compare(d, answer, c(p, q), event = "claim", times = 20))
    },
    "calibration_benefit()" = \() on_data(calibration_benefit),
    "calibration_verdict()" = \() on_data(calibration_verdict, tolerance = 0.05),
    "recalibrate()" = \() on_data(recalibrate),
    "predict()" = \() predict(fit, d),
    "a yardstick metric" = \() suppressMessages(ece(labelled, answer, p)),
    "geom_calibration(), drawn" = \() draw(layer),
    "print()" = \() utils::capture.output(print(bins)),
    "summary()" = \() summary(bins),
    "autoplot(), drawn" = \() draw(autoplot(bins)),
    "peer: ntile() and tapply()" = \() tapply(d$answer == "claim", dplyr::ntile(d$p, 10), mean),
    "peer: dplyr::ntile()" = \() dplyr::ntile(d$p, 10),
    "peer: rms::val.prob()" = if (n < 1e7) \() rms::val.prob(d$p, d$answer == "claim", pl = FALSE),
    "peer: glm()" = if (n < 1e7) \() glm(answer == "claim" ~ qlogis(p), binomial, d),
    "peer: yardstick::brier_class()" = \() yardstick::brier_class(labelled, answer, p),
    "peer: stat_summary_bin(), drawn" = if (n < 1e7) {
      \() {
        draw(
          ggplot2::ggplot(d, ggplot2::aes(p, +(answer == "claim"))) +
            ggplot2::stat_summary_bin(fun.data = "mean_se", bins = 10, na.rm = TRUE)
        )
      }
    }
  )
  vapply(calls, \(call) if (is.null(call)) NA else 1000 * seconds(call, 0.3), 0)
})
for (call in rownames(times)) {
  do.call(record, c(list(call = call), as.list(times[call, ])))
}
save_results("sizes")

n <- 1e6
d <- simulate_events(n)
wide <- \(rows, k) matrix(runif(rows * k) / k, rows, dimnames = list(NULL, paste0("c", seq_len(k))))
growing <- list(
  groups = function(k) {
    g <- sample.int(100 * k, n, replace = TRUE)
    \() calibration_bins(d, y, p, by = g)
  },
  bins = \(k) \() calibration_bins(d, y, p, bins = 100 * k),
  classes = function(k) {
    scores <- proportions(wide(2e4, 5 * k), 1)

    class <- factor(sample(colnames(scores), 2e4, replace = TRUE), colnames(scores))
    \() calibration_bins(truth = class, estimate = scores)
  },
  models = function(k) {
    scores <- as.data.frame(wide(2e4, 5 * k))
    \() calibration_bins(scores, d$y[1:2e4], everything())
  }
)
for (what in names(growing)) {
  took <- vapply(c(1, 10, 100), \(k) seconds(growing[[what]](k), 0.3), 0)
  record(
    more = what,
    first_ms = 1000 * took[[1]],
    times_at_10x = took[[2]] / took[[1]],
    times_at_next_10x = took[[3]] / took[[2]]
  )
}
save_results("growth")
