skip_if_not_installed("yardstick", "1.2.0")
d <- transform(events(), truth = factor(y, 1:0, c("yes", "no")))
ece <- as_yardstick_metric("ece")
own <- \(...) calibration_metrics(..., metrics = "ece")$estimate

test_that("it follows event_level, groups and case weights", {
  expect_equal(ece(d, truth, q)$.estimate, own(d, y, q))
  mirrored <- suppressMessages(own(d, 1 - y, q))
  expect_equal(ece(d, truth, q, event_level = "second")$.estimate, mirrored)
  expect_equal(ece(dplyr::group_by(d, site), truth, q)$.estimate, own(d, y, q, by = site))
  holes <- dplyr::group_by(transform(d, q = ifelse(site == "west", NA, q)), site)
  expect_identical(is.na(ece(holes, truth, q)$.estimate), c(FALSE, FALSE, TRUE))
  d$importance <- hardhat::importance_weights(d$w)
  d$frequency <- hardhat::frequency_weights(d$k)
  expect_equal(ece(d, truth, q, case_weights = importance)$.estimate, own(d, y, q, weights = w))
  expect_equal(ece(d, truth, q, case_weights = frequency)$.estimate, own(repeated(d), y, q))
  expect_identical(ece(transform(d, q = c(NA, q[-1])), truth, q, na_rm = FALSE)$.estimate, NA_real_)
})

test_that("classes are averaged, and numbers have metrics of their own", {
  multi <- classes()
  expect_equal(ece(multi[1:4], y, c, a, b)$.estimate, mean(own(multi, y, good)))
  scores <- yardstick::metric_set(yardstick::rmse, mse = as_yardstick_metric("mse"))(
    d,
    amount,
    forecast
  )
  expect_equal(scores$.estimate[2], scores$.estimate[1]^2)
  expect_error(ece(multi[1:4], y, a:c, estimator = "micro"), "`estimator`")
  expect_error(as_yardstick_metric("mean_gap")(multi[1:4], y, a:c), "mislead")
  expect_refusal(as_yardstick_metric("slope"), "`metric` must be one of")
  expect_refusal(as_yardstick_metric("auc", outcome = "numbers"), "numeric outcome")
})

test_that("it tunes a model, whose predictions go straight into every function", {
  for (package in c("tune", "parsnip", "rsample", "workflows", "nnet")) {
    skip_if_not_installed(package)
  }
  set.seed(1)
  model <- parsnip::mlp("classification", hidden_units = 2, penalty = tune::tune())
  flow <- workflows::workflow(truth ~ forecast, model)
  tuned <- tune::tune_grid(
    flow,
    rsample::vfold_cv(d, 3),
    grid = data.frame(penalty = c(0.01, 300)),
    metrics = yardstick::metric_set(ece, yardstick::roc_auc),
    control = tune::control_grid(save_pred = TRUE)
  )
  best <- tune::select_best(tuned, metric = "ece")
  expect_equal(best$penalty, 0.01)
  predictions <- tune::collect_predictions(tuned, parameters = best)
  scores <- tune::collect_metrics(tuned)
  expect_equal(
    mean(own(predictions, truth, .pred_yes, by = id)),
    scores$mean[scores$.metric == "ece" & scores$penalty == 0.01]
  )
  augmented <- augment(parsnip::fit(tune::finalize_workflow(flow, best), d), d)
  for (f in c(
    calibration_bins,
    calibration_curve,
    calibration_metrics,
    calibration_test,
    calibration_sensitivity
  )) {
    expect_setequal(f(augmented, truth, starts_with(".pred"))$class, c("yes", "no"))
  }
  expect_identical(recalibrate(predictions, truth, .pred_yes)$method, "logistic")
})
