d <- events(1500)
compare <- \(...) withr::with_seed(1, calibration_compare(...))

test_that("differences are those of the metrics, on the rows that both predict", {
  d$q[1:200] <- NA
  metrics <- c("oe_ratio", "slope", "brier", "auc", "accuracy")
  x <- suppressMessages(compare(d, y, c(p, q), metrics = metrics, times = 50))
  both <- calibration_metrics(d[-(1:200), ], y, c(p, q), metrics = metrics)
  expect_equal(x$difference, both$estimate[6:10] - both$estimate[1:5])
  expect_identical(c(as.character(x$model[1]), as.character(x$reference[1])), c("q", "p"))
})

test_that("the interval matches the paired standard error, by case, count or cluster", {
  loss <- (d$y - d$q)^2 - (d$y - d$p)^2
  width <- function(...) {
    x <- compare(d, y, c(p, q), metrics = "brier", times = 3000, ...)
    (x$conf_high - x$conf_low) / 2
  }
  expect_equal(width() / (1.96 * sd(loss) / sqrt(1500)), 1, tolerance = 0.06)
  expect_equal(
    width(counts = k) / (1.96 * sd(rep(loss, d$k)) / sqrt(sum(d$k))),
    1,
    tolerance = 0.06
  )
  clustered <- sqrt(sum(rowsum(loss - mean(loss), d$id)^2) * 40 / 39) / 1500
  expect_equal(width(cluster = id) / (qt(0.975, 39) * clustered), 1, tolerance = 0.06)
})

test_that("the seed decides the result, and threads do not", {
  run <- \(threads) {
    withr::with_options(list(calibins.threads = threads), compare(d, y, c(p, q), times = 300))
  }
  expect_identical(run(1), run(2))
  x <- run(2)
  expect_identical(x$metric, c("squared_error", "brier", "log_loss", "auc"))
  expect_true(x$conf_low[1] > 0 && x$p_value[1] < 0.01)
  expect_false(identical(calibration_compare(d, y, c(p, q), times = 300)$conf_low, x$conf_low))
})

test_that("groups, classes and censoring work", {
  grouped <- compare(d, y, c(p, q), by = site, times = 100)
  expect_same_numbers(grouped[5:8, ], compare(d[d$site == "south", ], y, c(p, q), times = 100))
  expect_identical(nrow(compare(classes(), y, c(good, sharp), metrics = "brier", times = 50)), 3L)
  skip_if_not_installed("survival")
  x <- compare(
    gbsg_risks(),
    survival::Surv(time, status),
    c(risk, early),
    horizon = 1825,
    bins = 3,
    times = 200
  )
  expect_true(all(x$conf_low[x$metric != "auc"] > 0))
})

test_that("what can't be compared is refused", {
  expect_refusal(calibration_compare(d, y, p), "two models")
  expect_refusal(calibration_compare(d, y, c(p, q), metrics = "ici"), "biased")
  expect_refusal(calibration_compare(d, y, c(p, q), times = 2e6), "`times`")
  expect_message(x <- compare(d, y, c(p, q), metrics = "ece", times = 20), "squared_error")
  expect_identical(x$metric, "squared_error")
})

test_that("a rival that shares no case with the reference is named", {
  d <- transform(events(), young = ifelse(age < 50, p, NA), old = ifelse(age < 50, NA, p))
  expect_message(
    expect_message(x <- calibration_compare(d, y, c(young, old, q), times = 20), "Dropped"),
    'Left out "old"'
  )
  expect_setequal(as.character(x$model), "q")
})
