skip_if_not_installed("survival")
library(survival)

# `p` is the true risk by time 1, and `y` the outcome that censoring hides.
followed <- function(n, dependence = 0, bend = 0, competing = 0, seed = 1) {
  set.seed(seed)
  x <- rnorm(n, 0, 0.8)
  hazard <- 0.4 * exp(x)
  exit <- (rexp(n) / (hazard + competing))^exp(bend * x)
  cause <- 1 + (runif(n) > hazard / (hazard + competing))
  lost <- rexp(n, 0.6 * exp(dependence * x))
  d <- data.frame(x, exit, time = pmin(exit, lost), status = cause * (exit <= lost))
  d$p <- hazard / (hazard + competing) * -expm1(-hazard - competing)
  d$y <- exit <= 1 & cause == 1
  d$s <- Surv(d$time, factor(d$status, 0:2))
  d
}
at_one <- \(f, d, ...) f(d, s, ..., horizon = 1, event = "1")

test_that("estimates are those of the uncensored data, whoever leaves and however hazards cross", {
  metrics <- metric_names()[!recorded(metric_names(), "outcomes") %in% c("Numbers", "Rates")]
  metrics <- setdiff(metrics, c("emax", "mce", "e90", "concordance"))
  for (d in list(followed(2e5, 0.7), followed(2e5, -0.6, 0.7), followed(2e5, 0.7, 0, 0.5))) {
    hidden <- at_one(calibration_metrics, d, p, metrics = metrics)
    expect_lt(
      max(abs(hidden$estimate - calibration_metrics(d, y, p, metrics = metrics)$estimate)),
      0.025
    )
    bins <- at_one(calibration_bins, d, p, along = seq_along(p) %% 2)
    expect_lt(max(abs(bins$gap)), 0.007)
  }
  d <- followed(2e5, 0.7)
  expect_lt(
    at_one(calibration_metrics, d, p, metrics = "oe_ratio", censoring = "km")$estimate,
    0.93
  )
  for (method in c("spline", "lowess", "isotonic")) {
    x <- at_one(calibration_curve, d, p, method = method)
    expect_lt(median(abs(x$observed - x$predicted)), 0.01)
  }
})

test_that("censoring that goes with `along` is allowed for, bin by bin", {
  d <- followed(1e5)
  d$late <- runif(1e5) < 0.5
  closed <- ifelse(d$late & runif(1e5) < 0.9, 0.5, Inf)
  d$s <- Surv(pmin(d$time, closed), factor(d$status * (d$time < closed), 0:2))
  expect_lt(max(abs(at_one(calibration_bins, d, p, along = as.double(late))$gap)), 0.012)
})

test_that("scores agree with riskRegression's Cox model of censoring", {
  skip_if_not_installed("riskRegression")
  Hist <- prodlim::Hist # nolint: object_name_linter.
  for (d in list(followed(4000, 0.6), followed(4000, 0.6, competing = 0.5))) {
    score <- riskRegression::Score(
      list(m = d$p),
      Hist(time, status) ~ x,
      d[c("time", "status", "x")],
      times = 1,
      cause = 1,
      cens.model = "cox",
      null.model = FALSE,
      se.fit = FALSE
    )
    x <- at_one(calibration_metrics, d, p, metrics = c("brier", "auc"))
    expect_equal(x$estimate, c(score$Brier$score$Brier, score$AUC$score$AUC), tolerance = 0.005)
  }
})

test_that("the slope and intercept are those of a weighted binomial regression", {
  d <- followed(1500, competing = 0.3)
  stay <- with(survfit(Surv(time, status == 0) ~ 1, d), stepfun(time, c(1, surv), right = TRUE))
  d$w <- (d$time > 1 | d$status > 0) / stay(pmin(d$time, 1))
  d$link <- log(-log(1 - d$p))
  family <- quasibinomial("cloglog")
  fit <- \(formula) coef(glm(formula, family, d, weights = w, control = glm.control(1e-14, 100)))
  x <- at_one(
    calibration_metrics,
    d,
    p,
    metrics = c("joint_intercept", "slope", "intercept", "log_loss", "sensitivity"),
    censoring = "km"
  )
  expected <- c(
    fit(y ~ link),
    fit(y ~ offset(link)),
    weighted.mean(-log(ifelse(d$y, d$p, 1 - d$p)), d$w),
    weighted.mean(d$p >= 0.5, d$w * d$y)
  )
  expect_equal(x$estimate, unname(expected), tolerance = 1e-6)
})

test_that("the models of a comparison share one model of censoring", {
  d <- followed(4e4, 0.7)
  d$q <- plogis(qlogis(d$p) * 0.2 + rnorm(4e4, 0, 0.5))
  run <- \(...) {
    at_one(calibration_compare, d, ..., metrics = c("brier", "auc"), times = 20)$difference
  }
  expect_equal(run(c(p, q)), -run(c(q, p)))
  hidden <- calibration_compare(d, y, c(p, q), metrics = c("brier", "auc"), times = 20)
  expect_equal(run(c(p, q)), hidden$difference, tolerance = 0.02)
})

test_that("a bin whose last case fails claims no certainty, nor does O/E", {
  s <- Surv(1:100, rep(c(1, 0, 1), c(20, 79, 1)))
  for (censoring in c("auto", "km")) {
    run <- \(f, ...) {
      f(truth = s, estimate = rep(0.3, 100), horizon = 100, censoring = censoring, ...)
    }
    x <- run(calibration_bins)
    expect_true(x$observed == 1 && x$conf_low < 0.3 && x$z < 1.96)
    expect_lt(run(calibration_metrics, metrics = "oe_ratio")$conf_low, 1)
  }
})

test_that("times that differ by rounding are equal, as in survfit()", {
  time <- c(0.1 * 3, 0.3, 0.1 + 0.2, 0.6, 0.2 * 3, 0.9, 1, 1.2)
  status <- c(1, 0, 1, 0, 1, 1, 0, 0)
  risk <- \(time, horizon) {
    calibration_bins(truth = Surv(time, status), estimate = rep(0.5, 8), horizon = horizon)$observed
  }
  expect_equal(risk(time, 1), 1 - summary(survfit(Surv(time, status) ~ 1), times = 1)$surv)
  expect_equal(c(risk(time, 0.3), risk(time, 0.6)), c(0.25, 0.4))
  expect_equal(risk(time * 1e-12, 1e-12), risk(time, 1))
})

test_that("the published figures for competing risks are reachable", {
  skip_if_not_installed("riskRegression")
  data <- lapply(c("rdata.rds", "vdata.rds"), \(file) readRDS(validation_file(file)))
  # riskRegression warns of a column named `status`.
  data <- lapply(data, \(d) d[names(d) != "status"])
  Hist <- prodlim::Hist # nolint: object_name_linter.
  fit <- riskRegression::CSC(Hist(time, status_num) ~ age + size + ncat + hr_status, data[[1]])
  risk <- riskRegression::predictRisk(fit, data[[2]], times = 5, cause = 1)
  x <- calibration_metrics(
    data[[2]],
    Surv(time, factor(status_num)),
    risk,
    horizon = 5,
    event = "1",
    metrics = c("oe_ratio", "auc", "brier", "ici"),
    censoring = "km",
    smoother = "cox",
    df = 6
  )
  expect_equal(round(x$estimate, c(2, 2, 2, 3)), c(0.81, 0.71, 0.09, 0.027))
})

test_that("the order of tied rows changes no limit", {
  set.seed(1)
  x <- rnorm(600)
  ends <- ceiling(4 * cbind(rexp(600, 0.5 * exp(x)), rexp(600, 0.7 * exp(x)))) / 4
  d <- data.frame(p = -expm1(-0.5 * exp(x)), time = pmin(ends[, 1], ends[, 2]))
  d$status <- ends[, 1] <= ends[, 2]
  run <- \(d) calibration_bins(d, Surv(time, status), p, horizon = 1, bins = 3)
  expect_equal(run(d[600:1, ]), run(d))
})

test_that("the concordance is Uno's, and that of the uncensored times whoever leaves", {
  g <- gbsg_risks()
  x <- calibration_metrics(
    g,
    Surv(time, status),
    risk,
    horizon = 1825,
    metrics = "concordance",
    censoring = "km"
  )
  uno <- concordance(Surv(time, status) ~ risk, g, reverse = TRUE, timewt = "n/G2", ymax = 1825)
  expect_equal(x$estimate, uno$concordance)
  expect_equal(x$std_error / sqrt(uno$var), 1, tolerance = 0.005)
  for (competing in c(0, 0.5)) {
    d <- followed(5e4, 0.9, 0, competing)
    # A competing event counts as never having the event.
    whole <- concordance(Surv(ifelse(y, exit, 2), y) ~ p, d, reverse = TRUE)$concordance
    expect_lt(
      abs(at_one(calibration_metrics, d, p, metrics = "concordance")$estimate - whole),
      0.004
    )
  }
})

test_that("a repair of censored risks is the line on the complementary log-log", {
  d <- followed(3000, 0.7, competing = 0.3)
  d$q <- -expm1(-exp(0.4 + 1.5 * log(-log1p(-d$p))))
  fit <- at_one(recalibrate, d, q)
  metrics <- at_one(calibration_metrics, d, q, metrics = c("joint_intercept", "slope", "intercept"))
  expect_equal(tidy(fit)$estimate, metrics$estimate[1:2], tolerance = 1e-6)
  line <- \(q) -expm1(-exp(metrics$estimate[[1]] + metrics$estimate[[2]] * log(-log1p(-q))))
  expect_equal(predict(fit, c(0.05, 0.6)), line(c(0.05, 0.6)), tolerance = 1e-6)
  expect_true(all(diff(c(0, predict(fit, 0:1), 1)) > 0))
  # The censored have out-of-fold values too.
  expect_lt(max(abs(fitted(fit) - d$p)), 0.06)
  expect_output(print(fit), "cloglog.*risk by time 1")
  shift <- at_one(recalibrate, d, q, method = "intercept", folds = 0)
  expect_equal(predict(shift, 0.3), 1 - 0.7^exp(metrics$estimate[[3]]), tolerance = 1e-6)
  steps <- at_one(recalibrate, d, q, method = "isotonic", weights = rep(1:2, 1500))
  observed <- at_one(calibration_bins, d, q, bins = 1, weights = rep(1:2, 1500))$observed
  expect_equal(weighted.mean(predict(steps, d$q), rep(1:2, 1500)), observed, tolerance = 0.01)
  of_logits <- at_one(recalibrate, d, qlogis(q), logits = TRUE, folds = 0)
  expect_equal(predict(of_logits, qlogis(0.6)), line(0.6), tolerance = 1e-6)
  certain <- at_one(recalibrate, d, round(q, 1))
  expect_lt(mean(abs(fitted(certain) - d$p)), 0.03)

  expect_refusal(recalibrate(d, s, c(p, q), horizon = 1:2, event = "1"), "one `horizon`")
  expect_refusal(
    recalibrate(d, Surv(pmin(time, 1), time < 1 & status == 1), q, horizon = 2),
    "follow-up"
  )
})
