d <- events(900)

test_that("the spline and its band equal glm() on ns()", {
  x <- calibration_curve(d, y, q, df = 3, level = 0.9)
  fit <- glm(y ~ splines::ns(qlogis(q), 3), binomial, d, control = glm.control(1e-14))
  link <- predict(fit, data.frame(q = x$predicted), se.fit = TRUE)
  expect_columns(
    x,
    list(observed = plogis(link$fit), conf_high = plogis(link$fit + qnorm(0.95) * link$se.fit)),
    1e-7
  )
  expect_equal(range(x$predicted), range(d$q))
})

test_that("lowess equals stats::lowess()", {
  set.seed(1)
  for (shape in shapes) {
    for (n in c(12, 700, 5000)) {
      p <- shape(n)
      y <- rnorm(n)
      x <- calibration_curve(truth = y, estimate = p, method = "lowess")
      expected <- lowess(p, y, iter = 0)
      expect_equal(x$observed, expected$y[match(x$predicted, expected$x)], tolerance = 1e-6)
    }
  }
})

test_that("the isotonic curve equals isoreg(), and its band follows the seed", {
  d$q <- round(d$q, 2)
  sorted <- d[order(d$q, -d$y), ]
  set.seed(1)
  x <- calibration_curve(d, y, q, method = "isotonic")
  expect_equal(x$observed, isoreg(sorted$y)$yf[match(x$predicted, sorted$q)])
  set.seed(1)
  expect_same_numbers(calibration_curve(sorted, y, q, method = "isotonic"), x)
  middle <- which.min(abs(x$predicted - 0.5))
  simulated <- replicate(1500, {
    y <- rbinom(900, 1, sorted$q)
    isoreg(y[order(sorted$q, -y)])$yf[match(x$predicted[middle], sorted$q)]
  })
  expect_equal(
    c(x$null_low[middle], x$null_high[middle]),
    unname(quantile(simulated, c(0.025, 0.975))),
    tolerance = 0.04
  )
})

test_that("counts give the curve of repeated rows", {
  for (method in c("spline", "lowess", "isotonic")) {
    run <- \(...) {
      withr::with_seed(1, calibration_curve(truth = y, estimate = q, method = method, ...))
    }
    expect_same_numbers(run(d, counts = k), run(repeated(d)), 1e-7)
  }
})

test_that("the Cox spline and its band equal coxph()'s", {
  skip_if_not_installed("survival")
  library(survival)
  d <- transform(gbsg_risks(), time = ceiling(time / 30), x = log(-log(1 - risk)), k = pid %% 3)
  x <- calibration_curve(d, Surv(time, status), risk, horizon = 60, df = 3, method = "cox")
  fit <- coxph(Surv(pmin(time, 60), status * (time <= 60)) ~ splines::ns(x, 3), d)
  curves <- survfit(fit, data.frame(x = log(-log(1 - x$predicted))), conf.type = "log-log")
  at <- summary(curves, times = 60)
  expect_columns(
    x,
    list(observed = 1 - at$surv, conf_low = 1 - at$upper, conf_high = 1 - at$lower),
    1e-6
  )
  run <- \(...) calibration_curve(truth = Surv(time, status), estimate = risk, horizon = 60, ...)
  expect_same_numbers(run(d, counts = k), run(repeated(d)), 1e-7)
  expect_same_numbers(run(d, counts = k, method = "cox"), run(repeated(d), method = "cox"), 1e-7)
  expect_refusal(calibration_curve(d, status, risk, method = "cox"), "Surv")

  x <- calibration_metrics(
    d,
    Surv(time, status),
    risk,
    horizon = 60,
    metrics = "slope",
    smoother = "cox",
    weights = k + 1,
    cluster = pid %% 30
  )
  fit <- coxph(
    Surv(pmin(time, 60), status * (time <= 60)) ~ x,
    d,
    weights = k + 1,
    cluster = pid %% 30
  )
  expect_equal(
    x$conf_high,
    coef(fit)[[1]] + qt(0.975, 29) * sqrt(vcov(fit)[[1]] * 30 / 29),
    tolerance = 1e-6
  )
})

test_that("a curve that can't be fitted is an error, or missing for its group alone", {
  expect_refusal(calibration_curve(truth = rep(0:1, each = 9), estimate = 1:18 / 19), "separate")
  expect_refusal(calibration_curve(d, y, 0 * p + 0.3, method = "lowess"), "constant")
  d$y[d$site == "north"] <- 1
  expect_message(x <- calibration_curve(d, y, p, by = site), "north.*same outcome")
  expect_identical(unique(x$site[is.na(x$observed)]), "north")
})

test_that("`at` gives the curve at those predictions, and nothing beyond its own", {
  d <- events(500)
  at <- c(0.6, 0.15, 0.33)
  fit <- glm(y ~ splines::ns(qlogis(p), 4), binomial, d, control = glm.control(1e-14))
  link <- predict(fit, data.frame(p = at), se.fit = TRUE)
  x <- calibration_curve(d, y, p, at = at)
  expect_columns(x, list(predicted = at, observed = plogis(link$fit)), 1e-7)
  expect_equal(x$conf_high, unname(plogis(link$fit + qnorm(0.975) * link$se.fit)), tolerance = 1e-6)
  smooth <- calibration_curve(d, y, p, at = at, method = "lowess")
  expect_equal(smooth$observed, approx(lowess(d$p, d$y, iter = 0), xout = at)$y)
  steps <- calibration_curve(d, y, p, at = sort(d$p), method = "isotonic", times = 0)
  expect_equal(steps$observed, isoreg(d$p, d$y)$yf)
  # A simultaneous band is that of the whole curve.
  whole <- calibration_curve(d, y, p, simultaneous = TRUE)
  some <- calibration_curve(d, y, p, simultaneous = TRUE, at = whole$predicted[c(9, 90)])
  expect_equal(some$conf_low, whole$conf_low[c(9, 90)])
  expect_message(far <- calibration_curve(d, y, p, at = c(0, 0.5)), "1 point beyond")
  expect_identical(is.na(far$observed), c(TRUE, FALSE))
  expect_refusal(calibration_curve(d, y, p, at = 20), "probabilities")
})
