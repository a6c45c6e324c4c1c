# Each refusal is followed by the way out that it names.

d <- events()

test_that("shares with counts, and draws, are not taken for numbers", {
  tally <- data.frame(trials = 7:46, p = 1:40 / 41)
  tally$share <- rbinom(40, tally$trials, tally$p) / tally$trials
  expect_refusal(calibration_bins(tally, share, p, counts = trials), "cbind.share . trials")
  expect_same_numbers(
    calibration_bins(tally, cbind(share * trials, (1 - share) * trials), p),
    calibration_bins(tally, round(cbind(share, 1 - share) * trials), p)
  )
  expect_identical(
    sum(calibration_bins(tally, share, p, counts = trials, type = "continuous")$n),
    1060
  )

  d$y[600] <- 0.5
  expect_refusal(calibration_metrics(d, y, p), "y == 1")
  expect_equal(calibration_bins(d, y, p, bins = 1, type = "continuous")$observed, mean(d$y))
  expect_silent(calibration_bins(d, y, p, weights = as.numeric(y != 0.5)))
})

test_that("a status is refused if Surv() misreads it, or a cause is censoring", {
  skip_if_not_installed("survival")
  m <- transform(mgus_risks(), code = as.integer(cause) - 1)
  run <- \(y, ...) calibration_bins(m, {{ y }}, risk, horizon = 100, ...)
  want <- run(survival::Surv(time, cause), event = "progression")
  expect_refusal(run(survival::Surv(time, code)), "factor.status")
  expect_refusal(run(survival::Surv(time, as.character(cause))), "factor.status")
  m$made <- suppressWarnings(survival::Surv(m$time, m$code))
  expect_refusal(run(made), "factor.status")
  expect_same_numbers(run(survival::Surv(time, factor(code)), event = "1"), want)
  expect_message(run(survival::Surv(time, replace(pstat, 1:400, NA))), "Dropped 400")
  for (word in c(
    "Censored",
    "Survived",
    "right-censored",
    "1:LIVING",
    "No relapse",
    "Alive, well"
  )) {
    m$what <- factor(
      c(word, "progression", "a death")[m$code + 1],
      c("a death", word, "progression")
    )
    expect_refusal(run(survival::Surv(time, what), event = "progression"), "relevel")
    x <- run(survival::Surv(time, relevel(what, word)), event = "progression")
    expect_same_numbers(x, want)
    expect_match(paste(tibble::tbl_sum(x), collapse = " "), paste0("\"", word, "\" is censored"))
  }
  for (word in c("discharged alive", "uncensored", "Not censored", "Death-censored failure")) {
    levels(m$cause)[[3]] <- word
    expect_same_numbers(run(survival::Surv(time, cause), event = "progression"), want)
  }
  expect_refusal(run(survival::Surv(time, factor(code)), event = 0), "counts as censored")
})

test_that("times and a status are not counts", {
  d <- transform(d, os_months = k, os_event = y, passed = k, failed = y)
  expect_refusal(calibration_bins(d, cbind(os_months, os_event), p), "Surv.time, status")
  expect_refusal(calibration_bins(d, cbind(d$os_event, d$os_months), p), "Surv")
  suppressMessages(expect_same_numbers(
    calibration_bins(d, cbind(events = os_months, non_events = os_event), p),
    calibration_bins(d, cbind(passed, failed), p)
  ))
})

test_that("survival is not taken for risk, nor horizons in the wrong order", {
  skip_if_not_installed("survival")
  g <- transform(gbsg_risks(), surv_5y = 1 - risk, survival_forest = risk, other = 1 - risk)
  run <- \(p, horizon = 1825) {
    calibration_bins(g, survival::Surv(time, status), {{ p }}, horizon = horizon)
  }
  expect_refusal(run(surv_5y), "1 - survival")
  expect_same_numbers(run(1 - surv_5y), expect_silent(run(survival_forest)))
  expect_message(run(c(risk = surv_5y)), "runs backwards")
  expect_message(run(other), "If it predicts survival")
  expect_refusal(run(c(risk, early), c(730, 1825)), "falls from horizon 730 to 1825")
  expect_same_numbers(run(c(risk, early), c(1825, 730)), run(c(early, risk), c(730, 1825)))
})

test_that("a ranking that runs backwards gets a remark, and noise none", {
  long <- events(2e5)
  for (rows in list(1:600, order(long$y), c(1:2e5, NA))) {
    said <- capture_messages(calibration_bins(long[rows, ], y, 1 - p))
    expect_identical(sum(grepl("runs backwards", said)), 1L)
  }
  said <- capture_messages(replicate(500, calibration_bins(d, y, runif(600)), simplify = FALSE))
  expect_lt(length(said), 3)
})

test_that("rows that repeat cases are refused unless they are allowed for", {
  marks <- list(c(".row", ".config"), c(".id", ".imp"), c("rowIndex", "Resample"))
  for (mark in marks) {
    stacked <- d[rep(1:600, 3), ]
    stacked[mark] <- list(rep(1:600, 3), rep(1:3, each = 600))
    expect_refusal(calibration_metrics(stacked, y, p), mark[[2]])
    expect_refusal(recalibrate(stacked, y, p, by = site), paste("cluster =", mark[[1]]))
    x <- calibration_bins(stacked, y, p, by = all_of(mark[[2]]), bins = 1)
    expect_identical(x$n, rep(600, 3))
    pooled <- calibration_bins(stacked, y, p, cluster = .data[[mark[[1]]]], bins = 1)
    expect_equal(pooled$std_error, sd(d$y) / sqrt(600))
    expect_refusal(calibration_bins(stacked, y, p, cluster = .data[[mark[[2]]]]), "more than once")
    # Each case once, from different folds.
    expect_silent(calibration_bins(stacked[c(1:300, 901:1200), ], y, p))
  }
  expect_refusal(calibration_bins(transform(d, .imp = 1:2), y, p), "by = .imp")
  expect_refusal(calibration_bins(transform(d, rowIndex = 1:200, obs = y), y, p), "rowIndex")
})

test_that("tuning results are data, with a group for each candidate", {
  skip_on_cran()
  for (package in c("tune", "parsnip", "rsample", "glmnet")) {
    skip_if_not_installed(package)
  }
  d$class <- factor(d$y, 1:0, c("yes", "no"))
  model <- parsnip::logistic_reg(engine = "glmnet", penalty = tune::tune())
  results <- tune::tune_grid(
    model,
    class ~ q + age,
    rsample::vfold_cv(d, 2, repeats = 2),
    grid = data.frame(penalty = c(0.001, 0.1)),
    control = tune::control_grid(save_pred = TRUE)
  )
  x <- calibration_bins(results, class, .pred_yes, bins = 1)
  all <- tune::collect_predictions(results)
  expect_identical(x$n, c(600, 600))
  expect_equal(x$predicted, as.vector(tapply(all$.pred_yes, all$.config, mean)))
  expect_refusal(calibration_bins(all, class, .pred_yes), ".config")
})
