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

test_that("`type` reaches the metric, and the estimator must fit", {
  multi <- classes()
  multi[c("a", "b", "c")] <- as.data.frame(multi$sharp)
  confident <- as_yardstick_metric("ece", type = "confidence")
  found <- confident(multi[1:4], y, a:c)
  expect_equal(found$.estimate, own(multi, y, sharp, type = "confidence"))
  expect_identical(found$.estimator, "multiclass")
  expect_equal(
    as_yardstick_metric("ece", type = "top_label")(multi[1:4], y, a:c)$.estimate,
    mean(own(multi, y, sharp, type = "top_label"))
  )
  expect_equal(
    as_yardstick_metric("accuracy", type = "confidence")(multi[1:4], y, a:c)$.estimate,
    mean(max.col(multi$sharp) == as.integer(multi$y))
  )
  expect_equal(
    confident(transform(d, no = 1 - q), truth, no, event_level = "second")$.estimate,
    own(d, truth, c(yes = q, no = 1 - q), type = "confidence")
  )
  expect_equal(
    as_yardstick_metric("ece", type = "continuous")(d, amount, forecast)$.estimate,
    own(d, amount, forecast)
  )
  expect_error(ece(multi[1:4], y, a:c, estimator = "binary"), "must be \"macro\" for 3 classes")
  expect_error(ece(d, truth, q, estimator = "macro"), "must be \"binary\" for 2 classes")
  expect_error(confident(multi[1:4], y, a:c, estimator = "macro"), "must be \"multiclass\"")
  expect_refusal(as_yardstick_metric("ece", type = "confidence", outcome = "numbers"), "not for")
})

test_that("a workflow with a repair in its tailor predicts in a new process", {
  for (package in c("tailor", "parsnip", "nnet", "callr")) {
    skip_if_not_installed(package)
  }
  skip_if_not_installed("workflows", "1.3.0")
  multi <- classes()[1:4]
  models <- list(parsnip::logistic_reg(), parsnip::multinom_reg(penalty = 30))
  flows <- Map(workflows::workflow, c(truth ~ forecast, y ~ a + b), models)
  data <- list(d, multi)
  # These have too few of the first class, so that the repair changes classes.
  held <- list(d[d$y == 0 | d$id < 15, ], multi[multi$y != "a" | 1:500 < 150, ])
  shares <- list(
    rlang::exprs(.pred_yes = .fitted, .pred_no = 1 - .fitted),
    rlang::exprs(dplyr::rename_with(as.data.frame(.fitted), ~ paste0(".pred_", .x)))
  )
  expected <- shipped <- list()
  for (i in 1:2) {
    trained <- parsnip::fit(flows[[i]], data[[i]])
    scored <- augment(trained, held[[i]])
    repair <- if (i == 1) {
      recalibrate(scored, truth, .pred_yes)
    } else {
      recalibrate(scored, y, starts_with(".pred_"), method = "vector")
    }
    recipe <- rlang::expr(tailor::adjust_predictions_custom(
      tailor::tailor(),
      calibins::augment(!!repair, dplyr::pick(dplyr::everything())),
      !!!shares[[i]],
      .pkgs = "calibins"
    ))
    flow <- workflows::add_tailor(flows[[i]], eval(recipe, globalenv()))
    shipped[[i]] <- parsnip::fit(flow, data[[i]])
    expected[[i]] <- augment(repair, augment(trained, data[[i]]))
  }
  elsewhere <- function(flows, data) {
    lapply(c("workflows", "tailor"), loadNamespace)
    Map(\(...) cbind(predict(...), predict(..., type = "prob")), flows, data)
  }
  found <- callr::r(elsewhere, list(shipped, data))
  expect_identical(lapply(found, `[[`, ".pred_class"), lapply(expected, `[[`, ".pred_class"))
  expect_equal(found[[1]]$.pred_yes, expected[[1]]$.fitted)
  expect_equal(
    as.matrix(found[[2]][-1]),
    expected[[2]]$.fitted,
    tolerance = 1e-3,
    ignore_attr = TRUE
  )
})
