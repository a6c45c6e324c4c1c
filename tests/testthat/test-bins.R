test_that("quantile bins match sorting, on both sides of each change of algorithm", {
  set.seed(1)
  for (n in c(1, 2, 7, 160, 161, 513, 4000, 59999, 60000, 65536, 250000)) {
    for (shape in shapes) {
      p <- shape(n)
      y <- rbinom(n, 1, 0.3)
      count <- sample(c(2, 3, 10, 37), 1)
      ties <- sample(c("keep", "split"), 1)
      rule <- bins_quantile(count, ties)
      bins <- reference_quantile_bins(p, count, ties)
      expect_identical(assign_bins(p, rule), bins)
      expect_columns(
        calibration_bins(truth = y, estimate = p, bins = rule),
        reference_table(y, p, bins)
      )
    }
  }
})

test_that("splitting ties is dplyr::ntile()", {
  skip_if_not_installed("dplyr")
  set.seed(2)
  for (count in c(1, 3, 10, 64, 500)) {
    x <- round(rnorm(333), 1)
    expect_identical(
      assign_bins(x, bins_quantile(count, "split")),
      as.integer(dplyr::ntile(x, count))
    )
  }
})

test_that("row order and the number of threads change nothing", {
  set.seed(3)
  for (shape in shapes) {
    d <- data.frame(p = shape(3e5), y = rnorm(3e5), w = rexp(3e5))
    run <- \(d) calibration_bins(d, y, p, weights = w, bins = list(c(5, 20), bins_width(7)))
    one <- withr::with_options(list(calibins.threads = 1), run(d))
    expect_identical(withr::with_options(list(calibins.threads = 2), run(d)), one)
    expect_same_numbers(run(d[sample(nrow(d)), ]), one, 1e-9)
    expect_equal(as.vector(tapply(one$n, one$binning, sum)), rep(3e5, 3))
  }
})

test_that("several models and rules equal the calls one by one", {
  d <- events()
  rules <- list(5, bins_width(4), bins_breaks(c(0, 0.2, 1)))
  all <- calibration_bins(d, y, c("Over-sure" = q, p), bins = rules)
  expect_identical(levels(all$model), c("Over-sure", "p"))
  expect_identical(
    levels(all$binning),
    c("5 equal-count bins", "4 equal-width bins", "2 custom bins")
  )
  for (i in 1:3) {
    one <- all[all$model == "p" & as.integer(all$binning) == i, ]
    expect_same_numbers(one, calibration_bins(d, y, p, bins = rules[[i]]))
  }
})

test_that("ties stay together and cuts go to the nearer end of their run", {
  sizes <- \(x, n) tabulate(assign_bins(x, n))
  expect_equal(sizes(rep(c(0.1, 0.7), each = 12), 6), c(12, 12))
  expect_equal(sizes(rep(0.4, 9), 3), 9)
  expect_equal(sizes(rep(1:2, c(5, 6)), 2), c(5, 6))
  expect_equal(sizes(c(1, 2, 2, 3), 2), c(3, 1))
  expect_equal(sizes(c(-0, 0, -0, 0), 2), 4)
  expect_equal(sizes(1:11, 4), c(3, 3, 3, 2))
  expect_equal(sizes(1:3, 50), c(1, 1, 1))
})

test_that("few distinct predictions each get a bin, however rare or light", {
  set.seed(1)
  for (n in c(100, 5000, 2e5)) {
    grades <- sample(c(1e-4, 2e-4, 0.9, sample(c(0.01, 0.010001, 0.2), n - 3, TRUE)))
    expect_identical(assign_bins(grades, 6), match(grades, sort(unique(grades))))
    expect_lt(max(assign_bins(grades, 5)), 5)
    x <- calibration_bins(truth = grades > 0.1, estimate = grades, weights = grades^5, bins = 6:7)
    expect_equal(x$n, rep(as.vector(table(grades)), 2))
  }
})

test_that("a bin sits at its mean, and a constant prediction is reported exactly", {
  x <- calibration_bins(
    truth = rep(0:1, c(700, 300)),
    estimate = rep(0.3, 1000),
    bins = bins_width(4)
  )
  expect_identical(x$predicted, 0.3)
  expect_columns(x, list(bin = 2, gap = 0, lower = 0.25, upper = 0.5))
})

test_that("moments stay accurate under a large offset and across magnitudes", {
  set.seed(4)
  noise <- rnorm(2e5)
  p <- runif(2e5)
  bins <- assign_bins(p, 5)
  y <- 1e9 + noise
  expected <- reference_table(y - 1e9, p, bins)$std_error
  expect_equal(
    calibration_bins(truth = y, estimate = 1e9 + p, bins = 5)$std_error,
    expected,
    tolerance = 1e-6
  )
  y <- 100^bins * (1 + noise / 1e4)
  x <- calibration_bins(truth = y, estimate = p, bins = 5)
  expect_equal(x$std_error / reference_table(y, p, bins)$std_error, rep(1, 5), tolerance = 1e-10)
})

test_that("every interval matches base R", {
  d <- events()
  bins <- assign_bins(d$p, 6)
  ends <- \(y, test) unname(do.call(rbind, tapply(y, bins, \(y) test(y)$conf.int[1:2])))
  found <- function(...) {
    x <- calibration_bins(d, ..., bins = 6, level = 0.9)
    cbind(x$conf_low, x$conf_high)
  }
  wilson <- \(y) prop.test(sum(y), length(y), conf.level = 0.9, correct = FALSE)
  exact <- \(y) binom.test(sum(y), length(y), conf.level = 0.9)
  student <- \(y) t.test(y, conf.level = 0.9)
  normal <- \(y) list(conf.int = mean(y) + qnorm(c(0.05, 0.95)) * sd(y) / sqrt(length(y)))
  sidak <- \(y) binom.test(sum(y), length(y), conf.level = 0.9^(1 / 6))
  expect_equal(found(y, p), ends(d$y, wilson))
  expect_equal(found(y, p, interval = "exact"), ends(d$y, exact))
  expect_equal(found(y, p, interval = "t"), ends(d$y, student))
  expect_equal(found(y, p, interval = "normal"), ends(d$y, normal))
  expect_equal(found(y, p, simultaneous = TRUE), ends(d$y, sidak))
  expect_equal(found(amount, forecast, interval = "t"), ends(d$amount, student))
  expect_refusal(found(amount, forecast, interval = "wilson"), "is for events")
})

test_that("bins without events or non-events keep an interval, and one case has no error", {
  x <- calibration_bins(truth = rep(0:1, each = 20), estimate = 1:40 / 41, bins = 2)
  expect_identical(c(x$conf_low[1], x$conf_high[2]), c(0, 1))
  expect_equal(x$conf_high[1], qnorm(0.975)^2 / (20 + qnorm(0.975)^2))
  x <- calibration_bins(truth = c(1.5, 4), estimate = c(2, 3))
  expect_identical(c(x$std_error, x$conf_low, x$z), rep(NA_real_, 6))
})

test_that("z measures the gap against what a calibrated model would show", {
  d <- events()
  bins <- assign_bins(d$p, 4)
  z <- tapply(d$y - d$p, bins, sum) / sqrt(tapply(d$p * (1 - d$p), bins, sum))
  expect_columns(calibration_bins(d, y, p, bins = 4), list(z = z))
  # Residuals without skew give the paired t test, on the normal scale.
  p <- rep(1:4, each = 50)
  y <- p + 0.1 * p + qnorm(ppoints(50))
  paired <- tapply(y - p, p, \(gap) -qnorm(t.test(gap)$p.value / 2))
  expect_columns(calibration_bins(truth = y, estimate = p), list(z = paired))
  expect_equal(
    calibration_bins(truth = c(0, 0, 1, 0), estimate = c(0, 0, 1, 1), bins = 2)$z,
    c(0, -Inf)
  )
})

test_that("summary() gives totals and what a calibrated model would score", {
  d <- events(300)
  x <- calibration_bins(d, y, c(p, q), bins = c(5, 30))
  s <- summary(x)
  expect_equal(s$oe_ratio, rep(sum(d$y) / c(sum(d$p), sum(d$q)), each = 2))
  expect_equal(s$ece[1], weighted.mean(abs(x$gap[1:5]), x$n[1:5]))
  bins <- assign_bins(d$p, 30)
  simulated <- replicate(4000, sum(abs(rowsum(rbinom(300, 1, d$p) - d$p, bins))) / 300)
  expect_equal(s$if_calibrated[2] / mean(simulated), 1, tolerance = 0.015)
})

test_that("classes are each set against the rest, matched by name", {
  d <- classes()
  x <- calibration_bins(d, y, c(c, a, b), bins = 4)
  expect_identical(levels(x$class), c("a", "b", "c"))
  for (class in levels(d$y)) {
    expected <- calibration_bins(truth = d$y == class, estimate = d$good[, class], bins = 4)
    expect_same_numbers(x[x$class == class, ], expected)
  }
  both <- calibration_bins(d, y, c(good, sharp), bins = 4)
  expect_same_numbers(both[both$model == "good", ], x)
  expect_same_numbers(calibration_bins(d, y, good, event = "b", bins = 4), x[x$class == "b", ])
})

test_that("confidence and top-label use the most probable class", {
  d <- classes()
  top <- colnames(d$sharp)[max.col(d$sharp, "first")]
  flat <- data.frame(right = top == d$y, sure = apply(d$sharp, 1, max), top)
  expect_same_numbers(
    calibration_bins(d, y, sharp, type = "confidence"),
    calibration_bins(flat, right, sure)
  )
  x <- calibration_bins(d, y, sharp, type = "top_label", bins = 3)
  expect_same_numbers(x, calibration_bins(flat, right, sure, by = top, bins = 3))
  expect_refusal(calibration_bins(d, y, c(a, b), type = "confidence"), "no column for \"c\"")
  expect_refusal(calibration_bins(d, y, a, type = "top_label"), "each class")
})

test_that("it works in forked children after a threaded call", {
  skip_on_os("windows")
  d <- events(2e5)
  expected <- calibration_bins(d, y, p)$observed
  found <- parallel::mclapply(1:2, \(i) calibration_bins(d, y, p)$observed, mc.cores = 2)
  expect_identical(found, list(expected, expected))
})

test_that("many rows are read as few are, wherever an odd value lies", {
  set.seed(1)
  p <- runif(1e5 + 1)
  y <- as.double(runif(1e5 + 1) < p)
  last <- \(x, value) replace(x, length(x), value)
  both <- function(y, p, ...) {
    d <- data.frame(y, p, one = 1)
    run <- \(...) {
      x <- try(suppressMessages(calibration_bins(d, y, ...)), silent = TRUE)
      if (is.data.frame(x)) {
        c(x[c("n", "observed", "conf_low", "z")])
      } else {
        attr(x, "condition")$message
      }
    }
    # A group keeps the call from profiling and binning in one pass.
    expect_equal(run(p, ...), run(p, ..., by = one))
    expect_equal(run(c(.pred_0 = p), ...), run(c(.pred_0 = p), ..., by = one))
  }
  both(y, p, bins = list(4, bins_width(5)))
  both(y == 1, p, type = "continuous")
  both(y, p, logits = TRUE)
  both(0 * y, round(p))
  both(1 + 0 * y, p, bins = bins_width(4, c(0, 0.5)))
  for (value in c(NA, 0.5, 2, -1)) {
    both(last(y, value), p)
    both(y, last(p, value))
  }
})
