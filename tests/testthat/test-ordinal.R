# Ordered classes.

housing <- function() {
  skip_if_not_installed("MASS")
  d <- MASS::housing
  fit <- MASS::polr(Sat ~ Infl + Type + Cont, d, weights = d$Freq)
  d$chances <- predict(fit, d, type = "probs")
  d$above <- outer(fit$lp, fit$zeta, `-`)
  d
}
ordinal <- \(f, d, ...) f(d, Sat, ..., type = "ordinal", counts = Freq)

test_that("each level or higher is an event, with the chance that polr() gives it", {
  d <- housing()
  for (f in list(calibration_bins, calibration_metrics, calibration_test, calibration_benefit)) {
    found <- ordinal(f, d, chances)
    expect_identical(levels(found$class), c("Medium", "High"))
    for (k in 1:2) {
      event <- f(d, as.integer(Sat) > k, plogis(above[, k]), counts = Freq)
      expect_equal(as.list(found[as.integer(found$class) == k, ])[-(1:2)], as.list(event)[-1])
    }
  }
})

test_that("the columns may come in any order, without names, or as logits", {
  d <- housing()
  run <- \(d, ...) ordinal(calibration_metrics, d, ..., metrics = c("slope", "log_loss"))$estimate
  expected <- run(d, chances)
  expect_equal(run(d, chances[, c(3, 1, 2)]), expected)
  expect_equal(run(d, unname(chances)), expected)
  expect_equal(run(d, log(chances) + 800, logits = TRUE), expected)
  expect_equal(run(d, chances, event = "High"), expected[3:4])
  sharp <- run(d, 2000 * log(d$chances), logits = TRUE)
  expect_true(all(is.finite(sharp)))

  d$holes <- replace(d$chances, 1, NA)
  expect_message(found <- run(d, holes), "Dropped 21 cases")
  expect_equal(found, run(d[-1, ], chances))
})

test_that("classes without an order, or without their chances, are refused", {
  d <- housing()
  run <- \(...) calibration_bins(d, ..., type = "ordinal")
  expect_refusal(run(factor(Sat, ordered = FALSE), chances), "ordered factor")
  expect_refusal(run(as.integer(Sat), unname(chances)), "ordered factor")
  expect_refusal(run(Sat, chances[, 1]), "named for each level")
  expect_refusal(run(Sat, chances[, 2:3]), "no column for \"Low\"")
  expect_refusal(run(Sat, t(apply(chances, 1, cumsum))), "cumulative")
  expect_refusal(run(Sat, chances, event = "Low"), "above the lowest")
  expect_refusal(run(Sat, cbind(chances, Other = 0)), "no place")
})

test_that("ordered classes are compared, validated and reported", {
  d <- housing()
  d$flat <- replace(d$chances, TRUE, 1 / 3)
  paired <- ordinal(calibration_compare, d, c(chances, flat), metrics = "brier", times = 50)
  each <- ordinal(calibration_metrics, d, c(chances, flat), metrics = "brier")$estimate
  expect_equal(paired$difference, each[3:4] - each[1:2])
  fixed <- \(train, test) test$chances
  checked <- ordinal(calibration_validate, d, fixed, times = 2, folds = 2, metrics = "brier")
  expect_equal(checked$estimate, each[1:2])

  skip_if_not_installed("htmltools")
  skip_if_not_installed("base64enc")
  file <- ordinal(calibration_report, d, chances, file = withr::local_tempfile(fileext = ".html"))
  expect_match(paste(readLines(file), collapse = " "), "chance of this level or higher")
})

test_that("a segment names the chance of its level or a higher one", {
  set.seed(1)
  below <- plogis(outer(rnorm(4000), c(-0.5, 0.5), `+`))
  d <- data.frame(top = 1 - below[, 2], low = below[, 1], mid = below[, 2] - below[, 1], x = 1:2)
  d$y <- ordered(rowSums(runif(4000) > plogis(3 * qlogis(below))), labels = c("low", "mid", "top"))
  expect_message(
    found <- calibration_segments(d, y, c(top, low, mid), features = x, type = "ordinal"),
    "alphabetical"
  )
  expect_match(found$segment[found$class == "mid"], "top + mid", fixed = TRUE)
  expect_equal(found$n, vapply(found$segment, \(x) sum(eval(str2lang(x), d)), 0, USE.NAMES = FALSE))
})

test_that("levels that `ordered()` has sorted get a remark", {
  d <- housing()
  run <- \(...) calibration_bins(d, ..., type = "ordinal")
  expect_message(run(ordered(as.character(Sat)), chances), "alphabetical.*\"High\", \"Low\"")
  expect_no_message(run(Sat, chances[, c(3, 1, 2)]))
  lettered <- `colnames<-`(d$chances, letters[1:3])
  expect_no_message(run(ordered(Sat, labels = letters[1:3]), lettered[, 3:1]))
})

test_that("the chances of each level or higher are refused with a formula that works", {
  d <- housing()
  x <- plogis(d$above)
  expect_refusal(ordinal(calibration_bins, d, x), "each level or higher, use")
  expect_refusal(ordinal(calibration_bins, d, unname(1 - x)), "each of the 3 levels")
  expect_equal(unname(cbind(1, x) - cbind(x, 0)), unname(d$chances))
})

test_that("a repair never takes one level for that level or higher", {
  d <- housing()
  expect_refusal(ordinal(recalibrate, d, chances, event = "Medium"), "all the levels")
  gained <- \(x) x$if_recalibrated
  set.seed(1)
  found <- ordinal(calibration_benefit, d, chances, event = "Medium", recalibrated = TRUE)
  set.seed(1)
  event <- calibration_benefit(
    d,
    Sat > "Low",
    plogis(above[, 1]),
    counts = Freq,
    recalibrated = TRUE
  )
  expect_equal(gained(found), gained(event))
})

test_that("yardstick's Brier score of ordered classes is the ranked probability score", {
  skip_if_not_installed("yardstick")
  d <- housing()
  errors <- (outer(as.integer(d$Sat), 1:2, `>`) - plogis(d$above))^2
  score <- as_yardstick_metric("brier", type = "ordinal")
  found <- score(data.frame(d[c("Sat", "Freq")], d$chances), Sat, Low:High, case_weights = Freq)
  expect_equal(found$.estimate, weighted.mean(rowMeans(errors), d$Freq))
})
