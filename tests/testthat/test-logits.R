d <- transform(events(), z = qlogis(q), sharp = 60 * qlogis(p), score = 650 + 80 * qlogis(p))
multi <- classes()
multi$z <- log(multi$sharp) + 1:500

test_that("logits give what their probabilities do, in every function", {
  calls <- list(
    calibration_bins,
    calibration_metrics,
    calibration_test,
    calibration_curve,
    calibration_sensitivity
  )
  for (f in calls) {
    expect_same_numbers(f(d, y, c(q = z), logits = TRUE, weights = w), f(d, y, q, weights = w))
    expect_same_numbers(f(multi, y, z, logits = TRUE), f(multi, y, sharp))
  }
  expect_same_numbers(
    calibration_metrics(multi, y, z, logits = TRUE, type = "confidence"),
    calibration_metrics(multi, y, sharp, type = "confidence")
  )
  compare <- \(...) withr::with_seed(1, calibration_compare(d, y, ..., times = 20))
  expect_same_numbers(compare(c(a = qlogis(p), z), logits = TRUE), compare(c(p, q)))
  expect_same_numbers(
    calibration_metrics(d, cbind(y * k, (1 - y) * k), z, logits = TRUE),
    calibration_metrics(d, y, q, counts = k)
  )
  expect_refusal(calibration_bins(multi, y, z - 500), "class logits, use `logits = TRUE`")
  expect_refusal(calibration_bins(multi, y, z[, 1:2], logits = TRUE), "needs every class")
  expect_refusal(calibration_bins(d, amount, z, logits = TRUE), "whole numbers or labels")
  expect_refusal(calibration_bins(d, y, z, logits = NA), "TRUE or FALSE")
})

test_that("fits, ranks and the log loss use logits whose probabilities round to 1", {
  for (x in d[c("sharp", "score")]) {
    found <- calibration_metrics(d, y, x, logits = TRUE, metrics = c("slope", "auc", "log_loss"))
    auc <- calibration_metrics(d, y, p, metrics = "auc")$estimate
    loss <- -mean(plogis(ifelse(d$y == 1, x, -x), log.p = TRUE))
    expect_equal(found$estimate, c(coef(glm(d$y ~ x, binomial))[[2]], auc, loss), tolerance = 1e-6)
  }
})

test_that("a repair is fitted to logits, and predicts from them", {
  for (name in c("sharp", "score")) {
    fit <- recalibrate(d, y, all_of(name), logits = TRUE)
    want <- glm(reformulate(name, "y"), binomial, d)
    expect_equal(tidy(fit)$estimate, unname(coef(want)), tolerance = 1e-6)
    expect_equal(predict(fit, d), unname(fitted(want)), tolerance = 1e-6)
    expect_lt(max(abs(fitted(fit) - fitted(want))), 0.05)
    fit <- recalibrate(d, y, all_of(name), logits = TRUE, method = "isotonic")
    expect_equal(predict(fit, d), predict(recalibrate(d, y, p, method = "isotonic"), d))
  }
  for (method in c("temperature", "multinomial")) {
    fit <- recalibrate(multi, y, 20 * z, logits = TRUE, method = method)
    expect_equal(
      predict(fit, 20 * multi$z),
      predict(recalibrate(multi, y, sharp, method = method), multi),
      tolerance = 1e-5
    )
  }
  two <- cbind("0" = 1:600, "1" = d$sharp + 1:600)
  expect_equal(
    predict(recalibrate(d, y, two, logits = TRUE), two)[, 2],
    predict(recalibrate(d, y, p), d),
    tolerance = 1e-6
  )
  expect_refusal(recalibrate(multi, y, 1e4 * z, logits = TRUE), "Divide them")
  expect_refusal(recalibrate(multi, y, z, logits = TRUE, event = "a"), "together")
})
