d <- events(800)
# One column of a metrics table, named by metric.
pull <- \(x, column = "estimate") setNames(x[[column]], x$metric)
ends <- \(x, metric) unlist(x[x$metric == metric, c("conf_low", "conf_high")], use.names = FALSE)
tight <- glm.control(1e-14, 100)

test_that("the fits and their intervals equal glm()'s", {
  x <- calibration_metrics(d, y, q)
  line <- glm(y ~ qlogis(q), binomial, d, control = tight)
  shift <- glm(y ~ 1, binomial, d, offset = qlogis(q), control = tight)
  expect_equal(
    unname(pull(x)[c("joint_intercept", "slope", "intercept")]),
    unname(c(coef(line), coef(shift)))
  )
  expect_equal(ends(x, "slope"), unname(confint.default(line)[2, ]))
  expect_equal(ends(x, "intercept"), unname(confint.default(shift)[1, ]))
  spline <- glm(y ~ splines::ns(qlogis(q), 4), binomial, d, control = tight)
  distance <- abs(fitted(spline) - d$q)
  expected <- c(mean(distance), quantile(distance, c(0.5, 0.9, 1), names = FALSE))
  expect_equal(unname(pull(x)[c("ici", "e50", "e90", "emax")]), expected)
})

test_that("the fits hold on many rows, where a pilot fit starts them", {
  big <- events(150000)
  x <- pull(calibration_metrics(big, y, q, metrics = c("slope", "intercept")))
  expect_equal(x[["slope"]], coef(glm(y ~ qlogis(q), binomial, big))[[2]], tolerance = 1e-7)
  expect_equal(
    x[["intercept"]],
    coef(glm(y ~ 1, binomial, big, offset = qlogis(q)))[[1]],
    tolerance = 1e-7
  )
})

test_that("metrics equal rms::val.prob()'s and yardstick's on real data", {
  skip_if_not_installed("rms")
  skip_if_not_installed("yardstick")
  test <- MASS::Pima.te
  test$p <- predict(glm(type ~ glu + age, binomial, MASS::Pima.tr), test, "response")
  x <- pull(calibration_metrics(test, type, p, event = "Yes", smoother = "lowess", threshold = 0.3))
  rms <- rms::val.prob(test$p, test$type == "Yes", pl = FALSE)
  ours <- c("auc", "brier", "joint_intercept", "slope", "emax", "e90", "ici")
  expect_equal(
    unname(x[ours]),
    unname(rms[c("C (ROC)", "Brier", "Intercept", "Slope", "Emax", "E90", "Eavg")]),
    tolerance = 1e-5
  )
  tests <- calibration_test(test, type, p, event = "Yes")
  expect_equal(tests$statistic[2:3], unname(rms[c("S:z", "U:Chi-sq")]), tolerance = 1e-5)
  label <- factor(test$p >= 0.3, labels = levels(test$type))
  expect_equal(
    x[["log_loss"]],
    yardstick::mn_log_loss_vec(test$type, test$p, event_level = "second")
  )
  expect_equal(x[["accuracy"]], yardstick::accuracy_vec(test$type, label))
  expect_equal(x[["sensitivity"]], yardstick::sens_vec(test$type, label, event_level = "second"))
  expect_equal(x[["specificity"]], yardstick::spec_vec(test$type, label, event_level = "second"))
})

test_that("binned errors and the decomposition follow their definitions", {
  d$q <- round(d$q, 2) * 0.98 + 0.01
  x <- pull(calibration_metrics(d, y, q, bins = 7))
  bins <- reference_table(d$y, d$q, assign_bins(d$q, 7))
  gap <- bins$observed - bins$predicted
  mean_of <- \(x) weighted.mean(x, bins$n)
  expect_equal(
    unname(x[c("ece", "mce", "rmsce")]),
    c(mean_of(abs(gap)), max(abs(gap)), sqrt(mean_of(gap^2)))
  )
  expect_equal(x[["rmsce_debiased"]], sqrt(mean_of(gap^2 - bins$std_error^2)))
  # Sorting ties by falling outcome makes isoreg() pool them.
  sorted <- d[order(d$q, -d$y), ]
  repaired <- mean((sorted$y - isoreg(sorted$y)$yf)^2)
  expect_equal(x[["miscalibration"]], x[["brier"]] - repaired)
  expect_equal(x[["miscalibration"]] - x[["discrimination"]] + x[["uncertainty"]], x[["brier"]])
  expect_equal(unname(x[c("oe_ratio", "mean_gap")]), c(sum(d$y) / sum(d$q), mean(d$y - d$q)))
})

test_that("the AUC has DeLong's error", {
  d$q <- round(d$q, 1)
  pairs <- outer(d$q[d$y == 1], d$q[d$y == 0], \(a, b) (a > b) + (a == b) / 2)
  error <- sqrt(var(rowMeans(pairs)) / nrow(pairs) + var(colMeans(pairs)) / ncol(pairs))
  auc <- mean(pairs)
  reach <- qt(0.975, min(dim(pairs)) - 1) * error / (auc * (1 - auc))
  expect_equal(
    ends(calibration_metrics(d, y, q, metrics = "auc"), "auc"),
    plogis(qlogis(auc) + c(-1, 1) * reach)
  )
})

test_that("numbers get least squares with robust errors, at any offset", {
  x <- calibration_metrics(d, amount, forecast)
  fit <- lm(amount ~ forecast, d)
  expect_equal(unname(pull(x)[c("joint_intercept", "slope")]), unname(coef(fit)))
  expect_equal(ends(x, "mean_gap"), t.test(d$amount - d$forecast)$conf.int[1:2])
  expect_equal(pull(x)[["mse"]], mean((d$amount - d$forecast)^2))
  expect_equal(
    pull(x)[["ici"]],
    mean(abs(fitted(lm(amount ~ splines::ns(forecast, 4), d)) - d$forecast))
  )
  stable <- c("mean_gap", "slope", "ece", "mse", "miscalibration", "discrimination", "ici")
  far <- calibration_metrics(d, amount + 1e9, forecast + 1e9, metrics = stable)
  expect_equal(pull(far), pull(x)[stable], tolerance = 1e-5)
  expect_refusal(
    calibration_metrics(d, amount, forecast, metrics = "auc"),
    "\"auc\".*numeric outcome"
  )
})

test_that("counts, groups and classes equal the plain calls", {
  d$q <- round(d$q, 2) * 0.98 + 0.01
  for (smoother in c("spline", "lowess", "isotonic")) {
    counted <- calibration_metrics(d, y, q, counts = k, smoother = smoother)
    expect_same_numbers(counted, calibration_metrics(repeated(d), y, q, smoother = smoother), 1e-7)
  }
  grouped <- calibration_metrics(d, y, c(p, q), by = site)
  expect_same_numbers(
    grouped[grouped$site == "west" & grouped$model == "q", ],
    calibration_metrics(d[d$site == "west", ], y, q)
  )
  multi <- classes()
  x <- calibration_metrics(multi, y, sharp)
  expect_same_numbers(x[x$class == "b", ], calibration_metrics(multi, y == "b", sharp[, "b"]))
})

test_that("under confidence, accuracy and the losses are the classifier's own", {
  d <- transform(classes(2000, labels = letters[1:8]), w = 1:4, group = 1:40)
  hot <- outer(d$y, levels(d$y), `==`)
  top <- max.col(d$sharp)
  scores <- \(p) cbind(max.col(p) == as.integer(d$y), rowSums((hot - p)^2), -log(rowSums(hot * p)))
  asked <- c("accuracy", "brier", "log_loss")
  run <- \(..., type = "confidence") {
    calibration_metrics(d, y, sharp, type = type, metrics = asked, ...)
  }
  own <- scores(d$sharp)
  expect_equal(run()$estimate, colMeans(own))
  expect_equal(run(weights = w, cluster = group)$estimate, colSums(d$w * own) / sum(d$w))
  expect_equal(run(by = group)$estimate, as.vector(t(rowsum(own, d$group) / 50)))
  expect_equal(run(type = "top_label")$estimate, as.vector(t(rowsum(own, top) / tabulate(top))))
  expected <- cbind(
    apply(d$sharp, 1, max),
    1 - rowSums(d$sharp^2),
    -rowSums(d$sharp * log(d$sharp))
  )
  expect_equal(run()$if_calibrated, colMeans(expected))
  x <- calibration_compare(d, y, c(good, sharp), type = "confidence", times = 200)
  expect_equal(x$difference[-1], colMeans(own - scores(d$good))[-1])
  error <- sd((own - scores(d$good))[, 2]) / sqrt(2000)
  expect_equal((x$conf_high[2] - x$difference[2]) / error, 1.96, tolerance = 0.15)

  expect_false(any(
    c("auc", "uncertainty") %in% calibration_metrics(d, y, sharp, type = "confidence")$metric
  ))
  asked <- "auc"
  expect_identical(run()$metric, "confidence_auc")
})

test_that("if_calibrated is the mean score of calibrated samples", {
  d <- events(300)
  expected <- pull(calibration_metrics(d, y, p), "if_calibrated")
  samples <- data.frame(sample = rep(1:1500, each = 300), p = d$p, y = rbinom(1500 * 300, 1, d$p))
  wanted <- c(
    "ece",
    "mce",
    "rmsce",
    "brier",
    "log_loss",
    "miscalibration",
    "ici",
    "e90",
    "auc",
    "sensitivity"
  )
  study <- read_study(samples, quos(truth = y, estimate = p, by = sample), new_settings(NULL), NULL)
  for (metric in wanted) {
    request <- new_request(study, metric, as_rules(10, TRUE), request_options(NULL), FALSE)
    scores <- compute_statistics(study, request)
    expect_equal(expected[[metric]] / mean(scores$value), 1, tolerance = 0.05, label = metric)
  }
})

test_that("degenerate data gives NA with a reason, and spares other groups", {
  run <- \(y, p, ...) calibration_metrics(truth = y, estimate = p, ...)
  expect_message(x <- run(rep(0:1, each = 10), 1:20 / 21), "slope.*separate")
  expect_identical(
    is.na(pull(x)[c("slope", "ici", "brier", "intercept")]),
    c(slope = TRUE, ici = TRUE, brier = FALSE, intercept = FALSE)
  )
  expect_message(x <- run(rep(0, 20), 1:20 / 21), "same outcome")
  expect_identical(pull(x)[c("oe_ratio", "auc")], c(oe_ratio = 0, auc = NA))
  expect_gt(ends(x, "oe_ratio")[2], 0.1)
  expect_message(run(rep(0:1, 10), rep(0.3, 20)), "slope.*constant")
  expect_message(run(c(0, 1, 0), c(0.2, 0.5, 0.6)), "too few")
  d$y[d$site == "west"] <- 0
  expect_message(x <- calibration_metrics(d, y, q, by = site, metrics = "slope"), "west")
  expect_identical(is.na(x$estimate), c(FALSE, FALSE, TRUE))
})

test_that("predictions of 0 and 1 are left out of fits on the logit and of nothing else", {
  y <- c(d$y, 0, 1, 1)
  p <- c(d$q, 0, 0, 1)
  expect_message(
    x <- pull(calibration_metrics(truth = y, estimate = p)),
    "3 predictions.*1 impossible"
  )
  expect_equal(x[["slope"]], pull(calibration_metrics(d, y, q))[["slope"]])
  expect_equal(unname(x[c("brier", "log_loss")]), c(mean((y - p)^2), Inf))
  expect_silent(calibration_metrics(truth = y, estimate = p, metrics = "brier"))
  expect_equal(suppressMessages(calibration_test(truth = y, estimate = p))$p_value[3], 0)
})

test_that("censored metrics agree with survival and riskRegression", {
  skip_if_not_installed("survival")
  skip_if_not_installed("riskRegression")
  library(survival)
  as_published <- \(...) calibration_metrics(..., censoring = "km", smoother = "cox")
  d <- gbsg_risks()
  x <- as_published(d, Surv(time, status), risk, horizon = 1825)
  km <- summary(survfit(Surv(time, status) ~ 1, d), times = 1825)
  expect_equal(pull(x)[["oe_ratio"]], (1 - km$surv) / mean(d$risk))
  cox <- coxph(Surv(pmin(time, 1825), status * (time <= 1825)) ~ log(-log(1 - risk)), d)
  expect_equal(
    c(pull(x)[["slope"]], ends(x, "slope")),
    unname(c(coef(cox), confint(cox))),
    tolerance = 1e-6
  )

  expect_score <- function(x, d, formula, horizon) {
    score <- riskRegression::Score(
      list(m = d$risk),
      formula,
      d,
      times = horizon,
      cause = 1,
      null.model = FALSE
    )
    expect_equal(
      unname(pull(x)[c("brier", "auc")]),
      c(score$Brier$score$Brier, score$AUC$score$AUC),
      tolerance = 1e-6
    )
    error <- log(ends(x, "brier")[2] / pull(x)[["brier"]]) *
      pull(x)[["brier"]] /
      qt(0.975, nrow(d) - 1)
    expect_equal(error / score$Brier$score$se, 1, tolerance = 0.01)
  }
  Hist <- prodlim::Hist # nolint: object_name_linter.
  expect_score(
    as_published(d, Surv(time, status), risk, horizon = 1825.5),
    d,
    Hist(time, status) ~ 1,
    1825.5
  )
  m <- mgus_risks()
  m$code <- as.integer(m$cause) - 1
  x <- as_published(m, Surv(time, cause), risk, horizon = 120.5, event = "progression")
  expect_score(x, m, Hist(time, code) ~ 1, 120.5)
  short <- transform(m, cause = replace(cause, time > 120.5, "censored"), time = pmin(time, 120.5))
  expanded <- finegray(
    Surv(time, cause) ~ .,
    short[c("time", "cause", "risk", "id")],
    etype = "progression"
  )
  fit <- coxph(
    Surv(fgstart, fgstop, fgstatus) ~ log(-log(1 - risk)),
    expanded,
    weights = fgwt,
    cluster = id
  )
  expect_equal(
    c(pull(x)[["slope"]], ends(x, "slope")),
    unname(c(coef(fit), confint(fit))),
    tolerance = 1e-4
  )
  expect_message(calibration_metrics(d, Surv(time, status), risk, horizon = 9000), "follow-up ends")
})

test_that("the metrics at a threshold, and the scaled Brier score, follow their definitions", {
  metrics <- c("ppv", "npv", "net_benefit", "scaled_brier")
  x <- calibration_metrics(d, y, q, metrics = metrics, threshold = 0.2)
  gain <- (d$q >= 0.2) * (d$y - (1 - d$y) / 4)
  scaled <- 1 - mean((d$y - d$q)^2) / mean((d$y - mean(d$y))^2)
  expect_equal(x$estimate, c(mean(d$y[d$q >= 0.2]), 1 - mean(d$y[d$q < 0.2]), mean(gain), scaled))
  expect_equal(x$std_error[[3]], sd(gain) / sqrt(800))
  wilson <- prop.test(sum(d$y[d$q >= 0.2]), sum(d$q >= 0.2), correct = FALSE)$conf.int
  expect_equal(ends(x, "ppv"), c(wilson))
  expect_identical(intersect(calibration_metrics(d, y, q)$metric, metrics), "scaled_brier")
  expect_message(calibration_metrics(d, y, q / 4, metrics = "ppv"), "one side of the threshold")
  expect_refusal(calibration_metrics(d, y, q, metrics = "net_benefit", threshold = 1), "below 1")
})

test_that("`std_error` is on each metric's own scale, wherever there is an interval", {
  x <- calibration_metrics(d, y, q)
  expect_identical(is.na(x$std_error), is.na(x$conf_low))
  errors <- pull(x, "std_error")
  line <- glm(y ~ qlogis(q), binomial, d, control = tight)
  expect_equal(errors[["slope"]], sqrt(vcov(line)[2, 2]), tolerance = 1e-6)
  expect_equal(errors[["brier"]], sd((d$y - d$q)^2) / sqrt(800))
  expect_equal(errors[["mean_gap"]], sd(d$y - d$q) / sqrt(800))
  scored <- c("oe_ratio", "scaled_brier", "auc")
  left_out <- sapply(1:800, \(i) {
    y <- d$y[-i]
    q <- d$q[-i]
    auc <- (mean(rank(q)[y == 1]) - (sum(y) + 1) / 2) / sum(y == 0)
    c(sum(y) / sum(q), 1 - mean((y - q)^2) / mean((y - mean(y))^2), auc)
  })
  jackknife <- apply(left_out, 1, sd) * 799 / sqrt(800)
  expect_equal(unname(errors[scored]) / jackknife, rep(1, 3), tolerance = 0.005)
})

test_that("the header counts the events of the rows shown, and names a threshold that is used", {
  x <- calibration_metrics(d, y, q, by = site, weights = w, threshold = 0.3)
  header <- \(rows) tibble::tbl_sum(x[rows, ])[c("Events", "Threshold")]
  expect_equal(unname(header(TRUE)), c(format(sum(d$y)), "0.3"))
  north <- header(x$site == "north" & x$metric == "auc")
  expect_equal(unname(north), c(format(sum(d$y[d$site == "north"])), NA))
  expect_false("Events" %in% names(tibble::tbl_sum(calibration_metrics(d, amount, forecast))))
})
