library(ggplot2)
d <- events()
x <- calibration_metrics(d, y, c(p, q), by = site, metrics = c("slope", "auc", "ici"))

test_that("the summary has a labelled row for each metric, and a column for each model", {
  table <- summary(x)
  expect_named(table, c("site", "metric", "p", "q"))
  expect_identical(table$metric, rep(c("Slope", "AUC", "ICI"), 3))
  own <- x[x$model == "q" & x$metric == "auc", ]
  expected <- sprintf("%.3f (%.3f to %.3f)", own$estimate, own$conf_low, own$conf_high)
  expect_identical(table$q[table$metric == "AUC"], expected)
  expect_match(table$p[table$metric == "ICI"], "^0\\.0[0-9]+$")
  expect_identical(tibble::tbl_sum(table)[["Interval"]], "95%")
  expect_identical(summary(x[-1, ])$p[[3]], "")
  expect_identical(nrow(summary(x[0, ])), 0L)
  expect_refusal(summary(rbind(x, x)), "more than once")
  expect_refusal(summary(x, digits = 0), "`digits`")
})

test_that("the summary keeps classes and bound tables apart", {
  expect_identical(nrow(summary(calibration_metrics(classes(), y, good, metrics = "auc"))), 3L)
  auc <- \(rows) calibration_metrics(d[rows, ], y, c(metric = p), metrics = "auc")
  expect_named(summary(rbind(auc(1:300), auc(301:600))), c("table", "metric", "metric_1"))
})

test_that("numbers keep the digits that tell something", {
  show <- function(metric, estimate, conf_low = NA_real_, conf_high = NA_real_) {
    format_estimates(data.frame(metric, estimate, conf_low, conf_high))
  }
  expect_identical(show("mean_gap", -1e-15, -0.021, 0.021), "0.000 (-0.021 to 0.021)")
  expect_identical(show("slope", 1.0012, 1.0003, 1.0021), "1.0012 (1.0003 to 1.0021)")
  expect_identical(show("ici", c(0.0123, 0.234, NA, 1e-17)), c("0.012", "0.234", "NA", "0.000"))
  expect_identical(show("brier", 1.234e-9), "1.23e-09")
})

test_that("metrics are drawn by group, with a line only where a value is perfect", {
  plot <- autoplot(x)
  expect_setequal(layer_of(plot, "GeomPoint")$x, x$estimate)
  expect_setequal(layer_of(plot, "GeomSegment")$xend, stats::na.omit(x$conf_high))
  lines <- layer_of(plot, "GeomVline")
  expect_identical(c(lines$xintercept, as.integer(lines$PANEL)), c(1, 1))
  expect_identical(layer_scales(plot)$y$get_labels(), c("north", "south", "west"))
  expect_true(all(c("q", "AUC") %in% drawn(plot, 6, 3)$texts$label))
  expect_identical(
    nrow(drawn(autoplot(calibration_metrics(d, y, p), metrics = "slope"), 4, 3)$points),
    1L
  )
  expect_refusal(autoplot(x, metrics = "brier"), "`metrics`")
})

test_that("horizons run along the x axis", {
  skip_if_not_installed("survival")
  timed <- calibration_metrics(
    gbsg_risks(),
    survival::Surv(time, status),
    c(early, risk),
    horizon = c(730, 1825),
    metrics = "oe_ratio"
  )
  line <- layer_of(autoplot(timed), "GeomLine")
  expect_equal(list(line$x, line$y), list(timed$horizon, timed$estimate))
  expect_identical(summary(timed)$horizon, c(730, 1825))
})

test_that("validations and pooled studies have such a table too", {
  line <- \(train, test) predict(lm(mpg ~ wt + hp, train), test)
  set.seed(1)
  checked <- calibration_validate(mtcars, mpg, line, "bootstrap", times = 20, metrics = "slope")
  expect_identical(summary(checked)$line, sprintf("%.2f (apparent 1.00)", checked$estimate))
  x <- calibration_metrics(mtcars, mpg, line(mtcars, mtcars), by = cyl, metrics = "slope")
  pooled <- calibration_pool(x, cyl, "studies")
  expect_identical(
    summary(pooled)[[2]],
    with(pooled, sprintf("%.2f (%.2f to %.2f)", estimate, conf_low, conf_high))
  )
})
