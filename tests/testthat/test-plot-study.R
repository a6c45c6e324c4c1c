# What a whole study of a censored outcome met in its figures and sentences.

lung_risks <- function() {
  patients <- stats::na.omit(survival::lung[c("inst", "time", "status", "ph.karno", "pat.karno")])
  patients$outcome <- survival::Surv(patients$time, patients$status)
  patients$physician <- 1.1 - patients$ph.karno / 100 - 0.001
  patients$patient <- 1.1 - patients$pat.karno / 100 - 0.001
  patients
}

test_that("a caption states a design once, unless a layer's differs", {
  skip_if_not_installed("survival")
  d <- lung_risks()
  plot <- autoplot(calibration_bins(d, outcome, physician, horizon = 180))
  with_text <- function(...) {
    scores <- calibration_metrics(d, outcome, physician, horizon = 180, metrics = "brier", ...)
    caption_lines((plot + autolayer(scores))$labels$caption)
  }
  expect_length(grep("ensoring by prediction", with_text()), 1)
  expect_match(with_text(), "^Text: .*intervals", all = FALSE)
  expect_match(with_text(cluster = inst), "^Text: .*inst.*censoring by prediction", all = FALSE)
})

test_that("a comparison names a shared horizon once, and differing ones on their rows", {
  skip_if_not_installed("survival")
  d <- lung_risks()
  compare <- function(horizon) {
    calibration_compare(
      d,
      outcome,
      c(physician, patient),
      horizon = horizon,
      metrics = "brier",
      times = 20
    )
  }
  one <- autoplot(compare(180))
  expect_identical(levels(one$data$.label), "patient")
  expect_match(one$labels$caption, "Horizon: 180.", fixed = TRUE)
  two <- autoplot(rbind(compare(180), compare(365)))
  expect_setequal(levels(two$data$.label), paste("patient, horizon:", c(180, 365)))
})

test_that("a validation's legend fits a figure one column wide", {
  model <- \(train, test) predict(glm(am ~ qsec, binomial, train), test, "response")
  withr::local_seed(1)
  plot <- autoplot(calibration_validate(mtcars, am, model, times = 10, metrics = "brier"))
  texts <- drawn(plot, 3.5, 3.5)$texts
  expect_true(all(c("Apparent", "Corrected") %in% texts$label))
  expect_true(all(texts$left >= 0 & texts$right <= 3.5))
  expect_match(plot$labels$caption, "Dashed line: perfect calibration")
})

test_that("sentences say what a number among their keys is", {
  skip_if_not_installed("survival")
  d <- lung_risks()
  expect_output(
    print(calibration_verdict(d, outcome, physician, horizon = 180, tolerance = 0.1)),
    "^physician, horizon 180: "
  )
  d <- d[d$inst %in% c(1, 33), ]
  expect_message(
    calibration_metrics(d, outcome, physician, by = inst, horizon = 180, metrics = "oe_ratio"),
    "inst 33, physician, horizon 180"
  )
})

test_that("a decision curve's legend fits a figure one column wide", {
  risk <- fitted(glm(am ~ qsec, binomial, mtcars))
  withr::local_seed(1)
  plot <- autoplot(calibration_benefit(mtcars, am, risk, recalibrated = TRUE))
  texts <- drawn(plot, 3.25, 3.5)$texts
  expect_true(all(c("Treat all", "Treat none") %in% texts$label))
  expect_true(all(texts$left >= 0 & texts$right <= 3.25))
  expect_match(plot$labels$caption, "Dotted line: if recalibrated")
  expect_no_match(autoplot(calibration_benefit(mtcars, am, risk))$labels$caption, "Dotted")
})
