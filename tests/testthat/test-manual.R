# The text of a help page, from the sources in a checkout and otherwise from the installed package.
help_text <- function(topic) {
  path <- test_path("..", "..", "man", paste0(topic, ".Rd"))
  page <- if (file.exists(path)) {
    tools::parse_Rd(path)
  } else {
    tools::Rd_db("calibins")[[basename(path)]]
  }
  paste(as.character(page), collapse = "")
}

not_named_in <- function(names, topic) {
  text <- help_text(topic)
  names[!vapply(sprintf("\\code{%s}", names), grepl, NA, text, fixed = TRUE)]
}

test_that("one page defines every statistic", {
  expect_gt(length(records()$name), 30)
  statistics <- c(records()$name, names(planned_metrics), "pinball", "interval_score", "crps")
  expect_identical(not_named_in(statistics, "calibins-statistics"), character())
})

test_that("each function's page names the statistics that it offers", {
  expect_identical(not_named_in(metric_names(), "calibration_metrics"), character())
  expect_identical(not_named_in(names_in_role("Test"), "calibration_test"), character())
  compared <- names_in_role(c("Metric", "Difference"))
  expect_identical(not_named_in(compared, "calibration_compare"), character())
})

test_that("the two intercepts are those of the two repairs", {
  d <- events()
  metrics <- calibration_metrics(d, y, q, metrics = c("intercept", "joint_intercept"))
  term <- \(method) tidy(recalibrate(d, y, q, method = method, folds = 0))$estimate[[1]]
  expect_equal(metrics$estimate, c(term("intercept"), term("logistic")))
})

test_that("tied top probabilities go to the first level, whatever the order of the columns", {
  d <- data.frame(y = factor(c("a", "b", "c"), c("c", "b", "a")), a = 0.4, b = 0.4, c = 0.2)
  top <- \(...) as.character(calibration_bins(d, y, c(...), type = "top_label")$class)
  expect_identical(c(top(a, b, c), top(b, a, c)), c("b", "b"))
})
