test_that("a real bump is found where it is, with every case in one stretch", {
  set.seed(1)
  p <- runif(20000)
  y <- rbinom(20000, 1, p + 0.12 * (p > 0.3 & p < 0.55))
  x <- calibration_sensitivity(truth = y, estimate = p)
  found <- x[x$verdict == "under-predicts", ]
  expect_equal(c(min(found$lower), max(found$upper)), c(0.3, 0.55), tolerance = 0.15)
  expect_false("over-predicts" %in% x$verdict)
  expect_equal(sum(x$n), 20000)
  expect_output(print(x), "It under-predicts for predictions from 0.[23]")
})

test_that("a wiggle that wide bins cancel depends on the binning", {
  set.seed(2)
  p <- runif(1e5, 0.2, 0.8)
  y <- rbinom(1e5, 1, p + 0.1 * sin((p - 0.2) / 0.6 * 20 * pi))
  expect_true("depends on binning" %in% calibration_sensitivity(truth = y, estimate = p)$verdict)
})

test_that("calibrated models seldom get a verdict", {
  set.seed(3)
  p <- plogis(rnorm(500, -2))
  verdict <- replicate(
    200,
    any(calibration_sensitivity(truth = rbinom(500, 1, p), estimate = p)$verdict != "no evidence")
  )
  expect_lte(mean(verdict), 0.05)
})

test_that("it works for every outcome and design", {
  d <- events(3000)
  expect_same_numbers(
    calibration_sensitivity(d, y, q, counts = k),
    calibration_sensitivity(repeated(d), y, q)
  )
  x <- calibration_sensitivity(d, amount, forecast + 5, by = site, weights = w, cluster = id)
  expect_identical(as.character(unique(x$verdict)), "over-predicts")
  x <- calibration_sensitivity(truth = c(0, 1, 0), estimate = rep(0.4, 3))
  expect_identical(as.character(x$verdict), "no evidence")
  skip_if_not_installed("survival")
  x <- suppressMessages(calibration_sensitivity(
    gbsg_risks(),
    survival::Surv(time, status),
    risk / 4,
    horizon = 1000
  ))
  expect_true("under-predicts" %in% x$verdict)
})

test_that("sparse counts do not get false verdicts, and unknown risks get none", {
  set.seed(4)
  mu <- exp(rnorm(1000, -2.5, 0.5))
  verdicts <- \(mu_true) {
    calibration_sensitivity(
      truth = rpois(1000, mu_true),
      estimate = mu,
      type = "continuous"
    )$verdict
  }
  expect_lte(mean(replicate(200, any(grepl("predicts", verdicts(mu))))), 0.05)
  expect_true("under-predicts" %in% verdicts(6 * mu))
  skip_if_not_installed("survival")
  x <- suppressMessages(calibration_sensitivity(
    truth = survival::Surv(1:99, rep(0, 99)),
    estimate = 1:99 / 100,
    horizon = 500
  ))
  expect_output(print(x), "early to tell")
})

test_that("a verdict depends neither on an edge nor on the order of the rows", {
  for (wrong in 1:9) {
    hits <- replace(0:10 * 100, wrong + 1, wrong * 100 - 80)
    tallies <- data.frame(y = rep(1:0, each = 11), p = 0:10 / 10, k = c(hits, 1000 - hits))
    rows <- repeated(tallies)
    x <- calibration_sensitivity(rows, y, p)
    expect_equal(x$lower[x$verdict == "over-predicts"], wrong / 10)
    expect_identical(calibration_sensitivity(rows[sample(nrow(rows)), ], y, p)$verdict, x$verdict)
  }
})

test_that("it claims only what it tested", {
  d <- events(500)
  expect_output(print(calibration_sensitivity(d, y, p)), "No single bin's gap stands out")
  x <- calibration_sensitivity(d, y, ifelse(id > 20, 0.01, 0.02), cluster = id > 20)
  expect_identical(as.character(x$verdict), NA_character_)
  expect_output(print(x), "errors\\s+are\\s+unknown")
})
