# Many samples whose events have the chance `truth(p)`.
samples <- function(times, n, truth, draw = \(n) runif(n, 0.1, 0.6)) {
  set.seed(1)
  d <- data.frame(sample = rep(seq_len(times), each = n), p = draw(n * times))
  transform(d, y = rbinom(n * times, 1, truth(p)))
}
verdict_of <- \(...) calibration_verdict(...)$verdict

test_that("a verdict follows the exact limits of the bins", {
  judged <- \(events, tolerance, ...) {
    verdict_of(
      truth = cbind(events, 1000 - events),
      estimate = c(0.2, 0.5),
      tolerance = tolerance,
      ...
    )
  }
  upper <- binom.test(510, 1000, alternative = "less")$conf.int[[2]] - 0.5
  expect_identical(judged(c(200, 510), upper + 1e-6), "good enough")
  expect_identical(judged(c(200, 510), upper - 1e-6), "can't tell")
  lower <- binom.test(300, 1000, conf.level = 0.975)$conf.int[[1]] - 0.2
  expect_identical(judged(c(300, 500), lower - 1e-6), "not good enough")
  expect_identical(judged(c(300, 500), lower + 1e-6), "can't tell")
  expect_identical(judged(c(300, 500), lower / 0.2 - 1e-6, relative = TRUE), "not good enough")
  expect_identical(judged(c(200, 550), 0.16, relative = TRUE), "good enough")
})

test_that("each claim keeps its error rate at the boundary", {
  # One bin's gap is the tolerance; then every bin's is.
  one <- samples(400, 4000, \(p) p + 0.06 * (p > 0.5))
  found <- verdict_of(
    one,
    y,
    p,
    by = sample,
    tolerance = 0.06,
    bins = bins_breaks(c(0, 0.3, 0.5, 1))
  )
  expect_lt(mean(found == "good enough"), 0.07)
  expect_gt(mean(found == "good enough"), 0.01)
  all <- samples(400, 2000, \(p) p + 0.03)
  expect_lt(mean(verdict_of(all, y, p, by = sample, tolerance = 0.03) != "can't tell"), 0.05)
})

test_that("the default bins see a thin tail, and are not stopped by one", {
  rare <- \(n) plogis(rnorm(n, -4, 1.1))
  wrong <- samples(1, 1e5, \(p) ifelse(p > 0.3, p / 3, p), rare)
  expect_identical(verdict_of(wrong, y, p, tolerance = 0.03, bins = 5), "good enough")
  x <- calibration_verdict(wrong, y, p, tolerance = 0.03)
  expect_identical(x$verdict, "not good enough")
  expect_gt(x$largest_gap, 0.15)
  expect_match(paste(capture.output(x), collapse = " "), "lower\\s+than\\s+predicted.*averages")
  right <- samples(20, 1e5, identity, rare)
  expect_gte(mean(verdict_of(right, y, p, by = sample, tolerance = 0.03) == "good enough"), 0.8)
  few <- calibration_verdict(events(300), y, p, tolerance = 0.1)
  expect_identical(attr(few, "about")$judged$n[1:5], rep(60, 5))
  # With cases enough, no bin spans more than a tenth and a sliver that was too thin to stand alone.
  x <- calibration_verdict(samples(1, 1e5, identity, runif), y, p, tolerance = 0.1)
  expect_lte(with(attr(x, "about")$judged, max(max - min)), 0.105)
})

test_that("`cases_needed` settles it about half the time, and half as many seldom do", {
  p <- c(0.1, 0.3, 0.5)
  for (gaps in list(c(0, 0.01, 0.03), c(0.02, 0.02, -0.02), c(0, 0.09, 0))) {
    events <- 200 * (p + gaps)
    x <- calibration_verdict(
      truth = round(cbind(events, 200 - events)),
      estimate = p,
      tolerance = 0.05
    )
    expect_identical(x$verdict, "can't tell")
    settled <- function(cases) {
      n <- round(cases / 3)
      d <- withr::with_seed(
        1,
        data.frame(sample = rep(1:500, each = 3), p, y = rbinom(1500, n, p + gaps))
      )
      mean(verdict_of(d, cbind(y, n - y), p, by = sample, tolerance = 0.05) != "can't tell")
    }
    expect_equal(settled(x$cases_needed), 0.52, tolerance = 0.2)
    expect_lt(settled(x$cases_needed / 2), 0.33)
  }
  edge <- calibration_verdict(truth = cbind(349, 651), estimate = 0.3, tolerance = 0.05)
  expect_identical(edge$cases_needed, NA_real_)
})

test_that("every outcome and design gets a verdict, whatever the order of the rows", {
  d <- events(20000)
  d$s <- survival::Surv(pmin(2 - 1.5 * d$y, d$age / 30), d$y * (d$age >= 15))
  calls <- list(
    exprs(y, c(p, q), weights = w, tolerance = 0.08),
    exprs(y, c(p, q), cluster = id, tolerance = 0.08),
    exprs(s, c(p, q), horizon = 1, tolerance = 0.08),
    exprs(s, c(p, q), horizon = 1, tolerance = 0.08, censoring = "km"),
    exprs(amount, c(right = (forecast - 51) / 0.9 + 50, forecast), tolerance = 1)
  )
  for (arguments in calls) {
    x <- inject(calibration_verdict(d, !!!arguments))
    expect_identical(x$verdict, c("good enough", "not good enough"))
    expect_same_numbers(inject(calibration_verdict(d[20000:1, ], !!!arguments)), x, 1e-8)
    few <- inject(calibration_verdict(d[1:300, ], !!!arguments))
    expect_identical(few$verdict[[1]], "can't tell")
  }
  expect_message(x <- calibration_verdict(d, s, p, horizon = 3, tolerance = 0.1), "follow-up ends")
  expect_identical(x$verdict, "can't tell")
})

test_that("the sentences follow their rows", {
  x <- calibration_verdict(events(5000), y, c(p, q), tolerance = 0.08)
  expect_match(verdict_sentences(x[2:1, ], 6)[[1]], "^q: not good enough.*beyond 0.08")
  expect_match(verdict_sentences(rbind(x[2, ], x[1, ]), 6)[[2]], "^p: good enough")
  relabelled <- replace(x, "verdict", list(toupper(x$verdict)))
  expect_identical(verdict_sentences(relabelled, 6), verdict_sentences(x, 6))
  expect_refusal(calibration_verdict(events(), y, p), "must be supplied")
  expect_refusal(calibration_verdict(events(), y, p, tolerance = 5), "0.05 for 5%")
  expect_refusal(calibration_verdict(events(), y, p, tolerance = 0), "positive")
})
