# Metrics, curves, comparison, censoring and repair beside their peers.

source("bench/harness.R")
library(survival)

d <- simulate_events(1e6)
value <- \(x, metric) x$estimate[match(metric, x$metric)]

by_parts <- function() {
  slope <- coef(rms::lrm.fit(qlogis(d$p), d$y, compstats = FALSE))[[2]]
  smooth <- lowess(d$p, d$y, iter = 0)
  ici <- mean(abs(smooth$y - smooth$x))
  c(Brier = mean((d$y - d$p)^2), Slope = slope, `C (ROC)` = ModelMetrics::auc(d$y, d$p), ici)
}
race(
  "all default metrics",
  \() calibration_metrics(d, y, p),
  list(
    val.prob = \() rms::val.prob(d$p, d$y, pl = FALSE),
    `lrm.fit, lowess and a fast AUC` = by_parts
  ),
  \(a, b) close_to(value(a, c("brier", "slope", "auc")), b[c("Brier", "Slope", "C (ROC)")], 1e-4)
)
auc <- \() calibration_metrics(d, y, p, metrics = "auc")
race(
  "the AUC; ours has an interval",
  auc,
  list(ModelMetrics = \() ModelMetrics::auc(d$y, d$p)),
  \(a, b) close_to(a$estimate, b),
  must = 4,
  aim = 8,
  elsewhere = python_times("auc", d, auc()$estimate)
)
claims <- simulate_counts(1e6)
race(
  "all default metrics of counts with exposures",
  \() calibration_metrics(claims, y, p, type = "count", exposure = years),
  list(glm = \() glm(y ~ log(p / years), poisson, claims, offset = log(years))),
  \(a, b) close_to(value(a, c("joint_intercept", "slope")), coef(b)),
  must = 15,
  aim = 40
)
race(
  "spline curve",
  \() calibration_curve(d, y, p),
  list(glm = \() glm(y ~ splines::ns(qlogis(p), 4), binomial, d)),
  \(a, b) close_to(a$observed, predict(b, data.frame(p = a$predicted), "response")),
  must = 15,
  aim = 30
)
race(
  "isotonic fit, without its band",
  \() calibration_curve(d, y, p, method = "isotonic", times = 0),
  list(isoreg = \() isoreg(d$p, d$y)),
  \(a, b) close_to(a$observed, b$yf[match(a$predicted, b$x[b$ord])]),
  must = 8,
  aim = 15
)
race(
  "lowess",
  \() calibration_curve(d, y, p, method = "lowess"),
  list(lowess = \() lowess(d$p, d$y, iter = 0)),
  \(a, b) close_to(a$observed, b$y[match(a$predicted, b$x)]),
  must = 3,
  aim = 6
)

columns <- tempfile()
writeBin(c(d$y, d$p), columns)
dcurves <- as.double(system2(".env-python/bin/python", c("bench/peer_dcurves.py", columns), TRUE))
benefit <- \() calibration_benefit(d, y, p)
stopifnot(isTRUE(close_to(benefit()$net_benefit, dcurves[-1])))
record_race("net benefit at 99 thresholds", benefit, c(`dcurves (Python)` = dcurves[[1]]), 10, 30)

pair <- transform(d[1:1e5, ], q = plogis(qlogis(p) + rnorm(1e5, 0, 0.3)))
four_metrics <- function(y, p) {
  ranks <- rank(p)
  bin <- ceiling(10 * ranks / length(p))
  sums <- rowsum(cbind(1, y, p), bin)
  rate <- sums[, 2] / sums[, 1]
  events <- sum(y)
  c(
    weighted.mean(
      (rate - sums[, 3] / sums[, 1])^2 - rate * (1 - rate) / (sums[, 1] - 1),
      sums[, 1]
    ),
    mean((y - p)^2),
    -mean(log(abs(1 - y - p))),
    (sum(ranks * y) - events * (events + 1) / 2) / events / (length(y) - events)
  )
}
difference <- \(rows) {
  four_metrics(pair$y[rows], pair$q[rows]) - four_metrics(pair$y[rows], pair$p[rows])
}
race(
  "1,000 resamples of 100,000 rows",
  \() calibration_compare(pair, y, c(p, q)),
  list(loop = \() replicate(1000, difference(sample.int(1e5, replace = TRUE)))),
  \(a, b) {
    isTRUE(close_to(a$difference, difference(1:1e5))) &&
      isTRUE(close_to((a$conf_high - a$difference) / apply(b, 1, sd), rep(1.96, 4), 0.1))
  },
  must = 20,
  aim = 50
)

event_time <- rexp(1e6, -log(1 - d$p))
censoring <- rexp(1e6, 0.5)
timed <- data.frame(
  p = d$p,
  time = pmin(event_time, censoring),
  status = as.integer(event_time <= censoring)
)
timed$outcome <- Surv(timed$time, timed$status)
with_bin <- \() transform(timed, bin = factor(dplyr::ntile(p, 10)))
race(
  "Kaplan-Meier bins",
  \() calibration_bins(timed, outcome, p, horizon = 1, censoring = "km"),
  list(
    survfit = \() 1 - summary(survfit(outcome ~ bin, with_bin(), timefix = FALSE), times = 1)$surv,
    prodlim = function() {
      fit <- prodlim::prodlim(prodlim::Hist(time, status) ~ bin, with_bin())
      1 - unlist(predict(fit, times = 1, newdata = data.frame(bin = factor(1:10))))
    }
  ),
  \(a, b) close_to(a$observed, b),
  must = 25,
  aim = 60
)
race(
  "Cox spline",
  \() calibration_curve(timed, outcome, p, horizon = 1, method = "cox", censoring = "km"),
  list(coxph = \() {
    coxph(
      Surv(pmin(time, 1), status * (time <= 1)) ~ splines::ns(log(-log(1 - p)), 4),
      timed,
      timefix = FALSE
    )
  }),
  \(a, b) {
    close_to(diff(log(-log(1 - a$observed))), diff(predict(b, data.frame(p = a$predicted))), 1e-5)
  },
  must = 10
)

race(
  "logistic recalibration",
  \() recalibrate(d, y, p, folds = 0),
  list(glm = \() glm(y ~ qlogis(p), binomial, d)),
  \(a, b) close_to(tidy(a)$estimate, coef(b)),
  must = 15,
  aim = 40
)
race(
  "isotonic recalibration",
  \() recalibrate(d, y, p, method = "isotonic", folds = 0),
  list(isoreg = \() isoreg(d$p, d$y)),
  # Our end steps stop short of 0 and 1.
  \(a, b) close_to(predict(a, b$x[b$ord])[b$yf %% 1 > 0], b$yf[b$yf %% 1 > 0]),
  must = 8
)
source("bench/peer-vector.R")
logs <- matrix(rnorm(5e7, 0, 2), 5e4, dimnames = list(NULL, sprintf("c%04d", 1:1000)))
class <- factor(colnames(logs)[max.col(logs / 1.5 - log(rexp(5e7)), "first")], colnames(logs))
probabilities <- exp(logs) / rowSums(exp(logs))
rm(logs)
race(
  "temperature, 50,000 rows by 1,000 classes",
  \() recalibrate(truth = class, estimate = probabilities, folds = 0),
  list(optimize = function() {
    logs <- log(probabilities)
    own <- sum(logs[cbind(seq_along(class), class)])
    optimize(\(t) sum(log(rowSums(exp(logs / t)))) - own / t, c(0.1, 10))$minimum
  }),
  \(a, b) close_to(tidy(a)$estimate, b, 1e-4),
  must = 10
)
biased <- local({
  logs <- log(probabilities) / 1.5 * rep(exp(rnorm(1000, 0, 0.1)), each = 5e4)
  logs <- logs + rep(rnorm(1000, 0, 0.5), each = 5e4) - log(rexp(5e7))
  factor(colnames(logs)[max.col(logs, "first")], colnames(logs))
})
scale_vector <- \() {
  recalibrate(truth = biased, estimate = probabilities, method = "vector", folds = 0)
}
# The peer is given the amount of shrinkage, which we must also find.
prior <- scale_vector()$maps[[1]]$prior
race(
  "vector scaling, 50,000 rows by 1,000 classes",
  scale_vector,
  list(optim = \() vector_by_optim(biased, probabilities, prior)),
  \(a, b) close_to(tidy(a)$estimate, b, 5e-3),
  must = 10,
  aim = 30
)
stopifnot(peak_megabytes(scale_vector) < object.size(probabilities) / 2^20)
save_results("statistics")

versus(
  "sensitivity, against one calibration_bins()",
  \() calibration_sensitivity(d, y, p),
  \() calibration_bins(d, y, p),
  5,
  2
)
local({
  claims <- simulate_counts(1e7)
  events <- simulate_events(1e7)
  versus(
    "bins of 10 million counts with exposures, against plain events",
    \() calibration_bins(claims, y, p, type = "count", exposure = years),
    \() calibration_bins(events, y, p),
    2.5,
    1.5
  )
})
versus(
  "modelling the censoring, against Kaplan-Meier bins",
  \() calibration_bins(timed, outcome, p, horizon = 1),
  \() calibration_bins(timed, outcome, p, horizon = 1, censoring = "km"),
  3
)
for (method in c("logistic", "isotonic")) {
  fit <- \(folds) \() recalibrate(d, y, p, method = method, folds = folds)
  versus(paste("ten folds against one fit,", method), fit(10), fit(0), 6)
}
fit <- \(folds) \() recalibrate(truth = class, estimate = probabilities, folds = folds)
versus("ten folds against one fit, temperature", fit(10), fit(0), 6)

draw_plots <- function() {
  plots <- list(
    autoplot(calibration_bins(d, y, p), interval = "bars", distribution = TRUE, square = TRUE) +
      autolayer(calibration_curve(d, y, p)),
    autoplot(calibration_benefit(d, y, p))
  )
  for (i in 1:2) {
    path <- file.path(tempdir(), "plot.png")
    ggplot2::ggsave(path, plots[[i]], width = 5.2, height = c(5.7, 4.35)[[i]], dpi = 300)
  }
}
versus(
  "a report, against computing and drawing its two plots",
  \() calibration_report(d, y, p, file = file.path(tempdir(), "report.html"), overwrite = TRUE),
  draw_plots,
  2,
  1.3
)

# The model's own time is taken out by replaying the predictions that it made under the same seed.
pima <- MASS::Pima.tr
rms_fit <- rms::lrm(type ~ ., pima, x = TRUE, y = TRUE)
for (method in c("cv", "bootstrap")) {
  validate <- function(model) {
    fits <<- 0
    set.seed(1)
    calibration_validate(pima, type, model, method, event = "Yes")
  }
  made <- list()
  answer <- validate(function(train, test) {
    fits <<- fits + 1
    made[[fits]] <<- predict(glm(type ~ ., binomial, train), test, "response")
  })
  replay <- function(train, test) made[[fits <<- fits + 1]]
  stopifnot(identical(validate(replay)$estimate, answer$estimate))
  versus(
    paste("200 fits beyond the model's own time, against rms::validate(),", method),
    \() validate(replay),
    \() rms::validate(rms_fit, B = 200),
    0.1,
    0.03
  )
}
save_results("relative")
