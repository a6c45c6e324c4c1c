d <- events(900)
gains <- \(t, p = d$q, y = d$y) (p >= t) * (y - (1 - y) * t / (1 - t))

test_that("net benefit follows its definition, at the thresholds as given", {
  d$q <- round(d$q, 2)
  thresholds <- c(0.5, 1:7 / 20, 0, 0.1 + 1e-9, 0.1 + 2e-9)
  x <- calibration_benefit(d, y, q, thresholds = thresholds)
  each <- sapply(thresholds, gains, d$q)
  expect_columns(
    x,
    list(
      threshold = thresholds,
      net_benefit = colMeans(each),
      std_error = apply(each, 2, sd) / 30,
      treat_all = colMeans(sapply(thresholds, gains, 1)),
      treated = colMeans(outer(d$q, thresholds, ">="))
    )
  )
  expect_identical(calibration_benefit(d, y, q)$threshold, 1:99 / 100)
  stepped <- calibration_benefit(d, y, q, thresholds = seq(0.01, 0.99, 0.01))
  expect_identical(stepped$treated, calibration_benefit(d, y, q)$treated)
  expect_same_numbers(
    calibration_benefit(d, y, qlogis(p), logits = TRUE),
    calibration_benefit(d, y, p)
  )
  expect_same_numbers(
    calibration_benefit(d, y, q, counts = k),
    calibration_benefit(repeated(d), y, q)
  )
})

test_that("each point is the metric at its threshold, under every design", {
  skip_if_not_installed("survey")
  d$s <- survival::Surv(d$age / 40, d$y)
  d$heavy <- d$w * (5 - 4 * d$y)
  design <- survey::svydesign(~id, strata = ~site, weights = ~w, data = d, nest = TRUE)
  calls <- list(
    exprs(d, y, c(p, q), by = site),
    exprs(d, y, q, weights = w),
    exprs(d, y, q, weights = heavy),
    exprs(d, y, q, cluster = id),
    exprs(design, y, q),
    exprs(d, s, q, horizon = 1.5, weights = w)
  )
  for (arguments in calls) {
    x <- inject(calibration_benefit(!!!arguments, thresholds = c(0.1, 0.7)))
    one <- inject(calibration_metrics(!!!arguments, metrics = "net_benefit", threshold = 0.7))
    expected <- c(list(net_benefit = one$estimate), one[c("conf_low", "conf_high", "std_error")])
    expect_columns(x[x$threshold == 0.7, ], expected)
  }
  mean <- survey::svymean(gains(0.3), design)
  x <- calibration_benefit(design, y, q, thresholds = 0.3)
  expect_equal(c(x$net_benefit, x$std_error), c(mean, survey::SE(mean)), ignore_attr = TRUE)
  # Censoring hides nothing from treating everyone.
  x <- calibration_benefit(d, s, q, horizon = 1.5, censoring = "km", thresholds = c(0, 0.2))
  risk <- 1 - summary(survival::survfit(s ~ 1, d), times = 1.5)$surv
  expect_equal(x$treat_all, risk - (1 - risk) * c(0, 0.25))
  expect_equal(x$net_benefit[[1]], risk)
  x <- calibration_benefit(gbsg_risks(), survival::Surv(time, status), risk, horizon = 1825)
  expect_true(all(x$net_benefit <= x$treated + 1e-12 & x$conf_low <= x$net_benefit))
})

test_that("the interval holds where few cases are treated", {
  set.seed(1)
  grid <- plogis(qnorm(ppoints(1e5), -2.5, 1.2))
  chance <- \(p) plogis(0.6 * qlogis(p) - 0.8)
  many <- data.frame(sample = rep(1:1000, each = 150), p = sample(grid, 15e4, TRUE))
  many$y <- rbinom(15e4, 1, chance(many$p))
  thresholds <- c(0.05, 0.3, 0.5, 0.7, 0.9)
  x <- calibration_benefit(many, y, p, by = sample, thresholds = thresholds)
  truth <- colMeans(sapply(thresholds, gains, grid, chance(grid)))
  coverage <- tapply(x$conf_low <= truth & truth <= x$conf_high, x$threshold, mean)
  expect_gt(min(coverage), 0.935)
  low <- x[x$threshold == 0.05, ]
  expect_lt(mean(low$conf_high - low$conf_low) / (2 * qnorm(0.975) * sd(low$net_benefit)), 1.2)
})

test_that("`if_recalibrated` is the net benefit of the default repair, out of fold", {
  x <- withr::with_seed(3, calibration_benefit(d, y, q, recalibrated = TRUE))
  repaired <- withr::with_seed(3, fitted(recalibrate(d, y, q)))
  expect_equal(x$if_recalibrated, colMeans(sapply(1:99 / 100, gains, repaired)))
  d$part <- seq_len(900) > 4
  expect_message(
    x <- calibration_benefit(d, y, q, by = part, thresholds = 0.2, recalibrated = TRUE),
    "No recalibration for \"FALSE, q\": there are too few"
  )
  expect_identical(is.na(x$if_recalibrated), c(TRUE, FALSE))
})

test_that("what has no net benefit is refused", {
  expect_refusal(calibration_benefit(d, amount, forecast), "numeric outcome")
  expect_refusal(calibration_benefit(d, y, q, thresholds = c(0.5, 1)), "below 1")
  expect_refusal(calibration_benefit(d, y, q, thresholds = 1:50), "risks")
  expect_message(
    x <- calibration_benefit(d, survival::Surv(age, y * (age < 80)), q, horizon = 99),
    "No net benefit: follow-up ends"
  )
  expect_true(all(is.na(x[c("net_benefit", "treat_all", "conf_low")])))
})

test_that("the ovarian tumours give their published net benefit", {
  tumours <- read.table(validation_file("data_case_study.txt"), header = TRUE)
  x <- calibration_benefit(tumours, Outcome1, pmalwo, thresholds = 0.1)
  expect_equal(round(x$net_benefit, 6), 0.442704)
})

test_that("the plot has each model, and one line for treating all of the same cases", {
  x <- calibration_benefit(d, y, c(p, q), thresholds = 1:9 / 10, recalibrated = TRUE)
  built <- ggplot2::ggplot_build(autoplot(x))
  lines <- Filter(
    \(layer) all(c("y", "linetype") %in% names(layer)) && is.null(layer$ymin),
    built$data
  )
  expect_equal(lapply(lines, `[[`, "y"), list(x$treat_all[1:9], x$net_benefit, x$if_recalibrated))
  # Treating all falls to -4, which would flatten the rest.
  expect_gt(built$layout$panel_params[[1]]$y$continuous_range[[1]], -max(x$net_benefit) / 3)
  for (rows in list(
    x[x$threshold == 0.2, ],
    x[1:3, c(1:3, 7)],
    rbind(x, calibration_benefit(d, y, p))
  )) {
    expect_no_warning(drawn(autoplot(rows), 6, 4))
  }
})

test_that("with clusters or censoring, many thresholds at once get what each gets as a metric", {
  skip_if_not_installed("survival")
  withr::local_seed(3)
  data <- data.frame(p = runif(900), w = rexp(900), k = 1:3, id = sample(40, 900, TRUE))
  data$y <- rbinom(900, 1, data$p)
  time <- round(rexp(900, -log1p(-data$p)), 2)
  left <- round(ifelse(runif(900) < data$p / 2, 0.3, rexp(900, 0.5)), 2)
  data$s <- survival::Surv(pmin(time, left), time <= left)
  thresholds <- c(0, 1:18 / 19, 0.99999)
  designs <- list(
    rlang::exprs(y, p, cluster = id),
    rlang::exprs(y, p, cluster = id, weights = w + y, counts = k),
    rlang::exprs(s, p, horizon = 1),
    rlang::exprs(s, p, horizon = 1, censoring = "km", counts = k),
    rlang::exprs(s, p, horizon = 1, weights = w, cluster = id)
  )
  limits <- c("conf_low", "conf_high", "std_error")
  for (design in designs) {
    curve <- rlang::inject(calibration_benefit(data, !!!design, thresholds = thresholds))
    for (i in c(2, 9, 17, 19, 20)) {
      one <- rlang::inject(
        calibration_metrics(data, !!!design, metrics = "net_benefit", threshold = thresholds[[i]])
      )
      expect_equal(curve$net_benefit[[i]], one$estimate)
      expect_equal(unlist(as.data.frame(curve)[i, limits]), unlist(as.data.frame(one)[limits]))
    }
  }
})
