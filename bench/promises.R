# How often each interval covers, and each test rejects, on stacked samples from a calibrated model.

analyse <- function(f, drawn, ...) {
  suppressMessages(rlang::inject(f(drawn$data, y, p, !!!drawn$arguments, ...)))
}

holds <- function(x, truth) {
  x$conf_low <= truth + 1e-9 & truth - 1e-9 <= x$conf_high
}

# A result that is missing makes no claim, so rates are among those that are given.
percent <- function(x, by = NULL) {
  if (!is.null(by)) {
    return(vapply(split(x, by), percent, 0))
  }
  if (sum(!is.na(x)) >= 50) 100 * mean(x, na.rm = TRUE) else NA
}

all_hold <- function(x) {
  percent(tapply(holds(x, x$predicted), x$sample, all, na.rm = TRUE))
}

# The metrics of the population, from one large sample without censoring's or the design's noise.
true_metrics <- function(population) {
  type <- c(population$arguments$type, "binary")[[1]]
  scores <- if (type == "continuous") {
    "mse"
  } else if (type %in% c("count", "amount")) {
    c("mse", "deviance", "gini")
  } else {
    c("brier", "scaled_brier", "log_loss", "auc", "concordance", "accuracy", "net_benefit")
  }
  x <- analyse(calibration_metrics, population, metrics = scores)
  null <- c(oe_ratio = 1, mean_gap = 0, slope = 1, joint_intercept = 0, ece = 0, rmsce_debiased = 0)
  truth <- c(null, setNames(ifelse(is.na(x$if_calibrated), x$estimate, x$if_calibrated), scores))
  if (length(scores) > 1) {
    c(truth, intercept = 0)
  } else {
    # A ratio to a total near zero means nothing.
    truth[names(truth) != "oe_ratio" | all(population$data$p > 0)]
  }
}

# `each(f, ...)` gives the stacked results of `f` on every sample.
promises <- function(each, truth, verdicts) {
  bins <- each(calibration_bins)
  metrics <- each(calibration_metrics, metrics = names(truth))
  tests <- tryCatch(each(calibration_test), calibins_error = \(cnd) NULL)
  curves <- each(calibration_curve)
  coverage <- c(
    "bins" = percent(holds(bins, bins$predicted)),
    "the worst bin" = min(percent(holds(bins, bins$predicted), bins$bin), na.rm = TRUE),
    "all bins at once" = all_hold(each(calibration_bins, simultaneous = TRUE)),
    percent(holds(metrics, truth[metrics$metric]), metrics$metric),
    "curve" = percent(holds(curves, curves$predicted)),
    "whole curve" = all_hold(each(calibration_curve, simultaneous = TRUE))
  )
  size <- c(
    "z" = percent(abs(bins$z) > 1.96),
    if (!is.null(tests)) percent(tests$p_value < 0.05, tests$test),
    "verdicts" = percent(verdicts)
  )
  data.frame(
    kind = rep(c("coverage", "size"), c(length(coverage), length(size))),
    statistic = c(names(coverage), names(size)),
    value = round(c(coverage, size), 1)
  )
}

is_accused <- function(x) {
  any(x$verdict != "no evidence", na.rm = TRUE)
}

stacked_promises <- function(drawn, truth) {
  # One call for each sample, as all the groups of a call share one allowance for false verdicts.
  rows <- utils::head(split(seq_len(nrow(drawn$data)), drawn$data$sample), 400)
  verdicts <- vapply(
    rows,
    \(rows) is_accused(analyse(calibration_sensitivity, within(drawn, data <- data[rows, ]))),
    NA
  )
  promises(\(f, ...) analyse(f, drawn, by = sample, ...), truth, verdicts)
}
