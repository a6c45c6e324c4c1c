d <- events(400)
header <- function(x) tibble::tbl_sum(x)
quietly <- suppressMessages
# Four completions of the same cases, after mice's incomplete one.
long <- do.call(
  rbind,
  lapply(0:4, function(i) {
    transform(d, .imp = i, p = plogis(qlogis(p) + if (i == 0) 3 else rnorm(400, 0.03 * i, 0.4)))
  })
)
imputed <- long[long$.imp > 0, ]
copies <- rbind(transform(d, .imp = 1), transform(d, .imp = 2))
centres <- transform(d, centre = id %% 7, p = plogis(qlogis(p) + (id %% 7 - 3) / 4))
scales <- list(
  oe_ratio = list(to = log, from = exp, slope = identity),
  slope = list(to = identity, from = identity, slope = \(x) 1),
  auc = list(to = qlogis, from = plogis, slope = \(x) x * (1 - x))
)

by_mice <- function(estimates, errors, scale = scales$slope, n = 400) {
  found <- mice::pool.scalar(scale$to(estimates), (errors / scale$slope(estimates))^2, n)
  ends <- scale$from(found$qbar + qt(c(0.5, 0.025, 0.975), found$df) * sqrt(found$t))
  c(ends, sqrt(found$t) * scale$slope(ends[[1]]))
}

numbers <- \(x, columns) unlist(x[columns], use.names = FALSE)
limits <- c("conf_low", "conf_high")

test_that("metrics follow Rubin's rules as mice has them", {
  skip_if_not_installed("mice")
  x <- calibration_metrics(long, y, p, by = .imp)
  pooled <- calibration_pool(x, .imp)
  expect_s3_class(pooled, "calibration_metrics")
  expect_named(pooled, names(x)[-1])
  for (metric in names(scales)) {
    own <- x[x$metric == metric & x$.imp > 0, ]
    expect_equal(
      numbers(pooled[pooled$metric == metric, ], c("estimate", limits, "std_error")),
      by_mice(own$estimate, own$std_error, scales[[metric]])
    )
  }
  for (metric in c("ece", "ici")) {
    expect_equal(
      numbers(pooled[pooled$metric == metric, ], c("estimate", limits)),
      c(mean(x$estimate[x$metric == metric & x$.imp > 0]), NA, NA)
    )
  }
  expect_match(header(pooled)[["Cases"]], "^400 used")
  expect_identical(header(pooled)[["Pooled"]], "over 4 imputations (.imp), by Rubin's rules")
})

test_that("net benefit follows them too", {
  skip_if_not_installed("mice")
  benefit <- calibration_benefit(imputed, y, p, thresholds = c(0.5, 0.2), by = .imp)
  pooled <- calibration_pool(benefit, .imp)
  own <- benefit[benefit$threshold == 0.5, ]
  expect_equal(
    numbers(pooled[2, ], c("net_benefit", limits, "std_error", "treated")),
    c(by_mice(own$net_benefit, own$std_error), mean(own$treated))
  )
  expect_match(autoplot(pooled)$labels$caption, "Pooled over 4 imputations")
})

test_that("a curve follows Rubin's rules on the logit", {
  skip_if_not_installed("mice")
  x <- calibration_curve(imputed, y, p, by = .imp, at = c(0.6, 0.2, 0.4))
  pooled <- calibration_pool(x, .imp)
  own <- x[x$predicted == 0.4, ]
  errors <- qlogis(own$conf_high) - qlogis(own$observed)
  errors <- errors / qnorm(0.975) * own$observed * (1 - own$observed)
  expect_equal(
    numbers(pooled[2, ], c("observed", limits)),
    by_mice(own$observed, errors, scales$auc, Inf)[1:3]
  )
})

test_that("curves on different grids are pooled where all reach, and gaps stay gaps", {
  x <- calibration_curve(imputed, y, p, by = .imp)
  pooled <- calibration_pool(x, .imp)
  expect_gte(min(pooled$predicted), max(tapply(imputed$p, imputed$.imp, min)))
  expect_lte(max(pooled$predicted), min(tapply(imputed$p, imputed$.imp, max)))
  exact <- calibration_pool(
    calibration_curve(imputed, y, p, by = .imp, at = pooled$predicted),
    .imp
  )
  columns <- c("observed", limits)
  expect_equal(numbers(pooled, columns), numbers(exact, columns), tolerance = 0.002)
  ends <- calibration_pool(x[abs(x$predicted - 0.4) > 0.1, ], .imp)
  expect_true(all(abs(ends$predicted - 0.4) > 0.1))
  expect_length(unique(autoplot(ends)$data$.series), 2)
  for (method in c("lowess", "isotonic")) {
    x <- calibration_curve(copies, y, p, by = .imp, method = method, times = 0)
    expect_equal(calibration_pool(x, .imp)$observed, x$observed[x$.imp == 1])
  }
})

test_that("imputations that agree change no interval, under any design", {
  same <- function(f, columns, ...) {
    alone <- f(d, ...)
    pooled <- calibration_pool(f(copies, ..., by = .imp), .imp)
    expect_equal(numbers(pooled, columns), numbers(alone, columns))
  }
  columns <- c("n", "predicted", "observed", limits, "std_error", "z")
  same(calibration_bins, columns, y, p)
  same(calibration_bins, columns, p > 0.7, p)
  same(calibration_bins, columns, amount, forecast, weights = w)
  # With few treated and none wrongly, the error alone would give far too high a lower limit.
  sure <- \(data, ...) calibration_benefit(data, p > 0.7, p, thresholds = 0.85, ...)
  pooled <- calibration_pool(sure(copies, by = .imp), .imp)
  expect_equal(pooled$conf_low, sure(d)$conf_low, tolerance = 0.01)
  same(calibration_curve, c("observed", limits), y, p, cluster = id)
  same(calibration_metrics, c("estimate", limits), y, p, cluster = site, metrics = names(scales))
  skip_if_not_installed("survival")
  same(calibration_bins, columns, survival::Surv(age, y), p, horizon = 50, bins = 3)
})

test_that("bins are pooled by number, and keep their totals", {
  skip_if_not_installed("mice")
  x <- calibration_bins(imputed, y, p, by = .imp, bins = 4, interval = "normal")
  own <- x[x$bin == 2, ]
  expect_equal(
    numbers(calibration_pool(x, .imp)[2, ], c("observed", limits, "std_error")),
    by_mice(own$observed, own$std_error, n = Inf)
  )
  x <- calibration_bins(imputed, y, p, by = .imp, bins = list(4, bins_width(40)))
  expect_message(pooled <- calibration_pool(x, .imp), "with no usable estimate for bin")
  expect_equal(summary(pooled)$n, c(400, 400))
  expect_equal(summary(pooled)$oe_ratio, rep(sum(imputed$y) / sum(imputed$p), 2))
  expect_match(autoplot(pooled)$labels$caption, "Pooled over 4 imputations")
})

test_that("the distribution is the mean of the imputations' own", {
  for (f in list(calibration_bins, calibration_curve)) {
    pooled <- calibration_pool(f(long, y, p, by = c(site, .imp)), .imp)
    plot <- autoplot(pooled[pooled$site == "west", ], distribution = TRUE)
    bars <- layer_of(plot, "GeomFootHistogram")
    west <- imputed[imputed$site == "west", ]
    expect_equal(sum(bars$events[bars$xmax <= 0.5]), sum(west$y[west$p < 0.5]) / 4)
    expect_equal(sum(bars$others), sum(1 - west$y) / 4)
  }
})

test_that("studies are pooled as metafor does", {
  skip_if_not_installed("metafor")
  x <- calibration_metrics(centres, y, p, by = centre, metrics = names(scales))
  pooled <- calibration_pool(x, centre, level = 0.9)
  expect_gt(pooled$tau[[1]], 0.05)
  for (metric in names(scales)) {
    own <- x[x$metric == metric, ]
    scale <- scales[[metric]]
    fit <- metafor::rma(
      scale$to(own$estimate),
      sei = own$std_error / scale$slope(own$estimate),
      test = "knha",
      level = 90,
      control = list(threshold = 1e-12)
    )
    new <- c(fit$beta) + qt(c(0.05, 0.95), 5) * sqrt(fit$tau2 + fit$se^2)
    columns <- c("estimate", limits, "pred_low", "pred_high", "tau", "p_heterogeneity")
    expect_equal(
      numbers(pooled[pooled$metric == metric, ], columns),
      c(scale$from(c(fit$beta, fit$ci.lb, fit$ci.ub, new)), sqrt(fit$tau2), fit$QEp),
      tolerance = 1e-5
    )
  }
})

test_that("the validations of EuroSCORE II give metafor's figures", {
  load(validation_file("EuroSCORE.rda"))
  x <- calibration_metrics(
    EuroSCORE,
    cbind(n.events, n - n.events),
    e.events / n,
    by = c(study = seq_len(23)),
    metrics = "oe_ratio"
  )
  pooled <- calibration_pool(x, study)
  expect_equal(
    c(numbers(pooled, c("estimate", limits, "pred_low", "pred_high")), pooled$tau^2),
    c(1.1076, 0.8999, 1.3632, 0.4295, 2.8561, 0.1975),
    tolerance = 1e-3
  )
})

test_that("studies without an estimate are counted and named", {
  centres$y[centres$centre == 2] <- 0
  metrics <- c("oe_ratio", "auc", "brier", "ece")
  x <- quietly(calibration_metrics(centres, y, p, by = centre, metrics = metrics))
  expect_message(pooled <- calibration_pool(x, "centre"), "Left out")
  expect_identical(pooled$n_studies, c(6L, 6L, 7L, 7L))
  expect_identical(
    header(pooled)[["Left out"]],
    "1 of 7 studies with no usable estimate (2) for oe_ratio, auc"
  )
  expect_identical(header(pooled)[["Only averaged"]], "ece")
  expect_false(any(c("Left out", "Only averaged") %in% names(header(pooled[3, ]))))
  expect_equal(pooled$estimate[1:2], calibration_pool(x[x$centre != 2, ], centre)$estimate[1:2])
  expect_equal(numbers(pooled[4, ], c("estimate", limits)), c(mean(x$estimate[1:7 * 4]), NA, NA))

  small <- quietly(calibration_metrics(d, y, p, by = id, metrics = "brier"))
  expect_match(header(calibration_pool(small, id))[["Caution"]], "under 10 events")
  expect_false("Caution" %in% names(header(pooled)))

  two <- calibration_pool(x[x$centre < 2, ], centre)
  expect_identical(is.na(numbers(two[1, ], c("conf_low", "pred_low"))), c(FALSE, TRUE))
  one <- quietly(calibration_pool(x[x$centre == 1, ], centre))
  expect_equal(numbers(one[1, ], c("estimate", "tau")), c(x$estimate[[5]], NA))
})

test_that("other groups, models and classes stay apart", {
  x <- calibration_metrics(imputed, y, c(p, q), by = c(site, .imp), metrics = names(scales))
  pooled <- calibration_pool(x[rev(seq_len(nrow(x))), ], .imp)
  west <- imputed[imputed$site == "west", ]
  alone <- calibration_pool(calibration_metrics(west, y, p, by = .imp, metrics = "slope"), .imp)
  expect_equal(
    subset(pooled, site == "west" & model == "p" & metric == "slope")$conf_low,
    alone$conf_low
  )
  both <- calibration_pool(pooled, site)
  expect_identical(nrow(both), 6L)
  expect_match(header(both)[["Pooled"]], "4 imputations.*3 studies")
  expect_match(header(both)[["Cases"]], "^400 used")
  expect_identical(nrow(ggplot2::ggplot_build(autoplot(both))$layout$layout), 6L)

  multi <- transform(classes(), part = rep(1:4, c(100, 120, 130, 150)))
  x <- calibration_metrics(multi, y, c(a, b, c), by = part, metrics = "auc")
  x$name <- letters[x$part]
  expect_equal(calibration_pool(x, all_of("name"))$n_studies, c(4, 4, 4))
  expect_equal(calibration_pool(x, part)[2, ]$tau, calibration_pool(x[x$class == "b", ], part)$tau)
})

test_that("results that were computed apart pool as those with `by` do", {
  skip_if_not_installed("dplyr")
  score <- \(data, ...) calibration_metrics(data, y, p, ..., metrics = names(scales))
  bound <- dplyr::bind_rows(lapply(split(centres, centres$centre), score), .id = "centre")
  pooled <- calibration_pool(bound, centre)
  expect_equal(pooled$conf_low, calibration_pool(score(centres, by = centre), centre)$conf_low)
  expect_identical(header(pooled)[["Cases"]], "400 used, none dropped")

  # The forest follows the rows, and keeps a study that is named as the summary is.
  bound$centre[bound$centre == "0"] <- "Pooled"
  both <- dplyr::bind_rows(all = calibration_pool(bound, centre), some = pooled[3, ], .id = "set")
  rows <- autoplot(dplyr::filter(both, metric == "auc"))$data
  expect_equal(
    sort(rows$estimate[rows$.kind == "study"]),
    rep(sort(bound$estimate[1:7 * 3]), each = 2)
  )
  expect_identical(nlevels(rows$.label), 10L)

  mixed <- dplyr::bind_rows(score(d), score(d, level = 0.9), .id = "centre")
  expect_error(calibration_pool(mixed, centre), "differ in their level")
})

test_that("internal validations are averaged over imputations", {
  given <- \(train, test) plogis(qlogis(test$p) + mean(train$y) - mean(train$p))
  x <- calibration_validate(imputed, y, given, "cv", 2, 2, by = .imp, metrics = "slope")
  pooled <- calibration_pool(x, .imp)
  expect_equal(numbers(pooled, c("apparent", "estimate")), c(mean(x$apparent), mean(x$estimate)))
  at_half <- function(result) {
    curves <- subset(autoplot(result)$data, .curve == "Corrected")
    mean(sapply(split(curves, ~.series), \(one) approx(one$predicted, one$observed, 0.5)$y))
  }
  expect_equal(at_half(pooled), at_half(x), tolerance = 1e-3)
})

test_that("what can't be pooled is refused with its reason", {
  refuses <- \(pattern, ...) expect_error(calibration_pool(...), pattern, class = "calibins_error")
  x <- calibration_metrics(d, y, p, by = c(site, imp = id %% 2), metrics = "brier")
  refuses("must be a result", d, site)
  refuses("must be supplied", x)
  refuses("It can be \"site\", \"imp\"", x, model)
  refuses("imputations or of studies", x, imp)
  refuses("no rows", x[0, ], site)
  refuses("std_error", x[names(x) != "std_error"], site)
  refuses("more than once", x[c(1, 1, 3), ], site)
  refuses("with `by`", calibration_metrics(d, y, p), site)
  refuses("not implemented for `calibration_bins", calibration_bins(d, y, p, by = site), site)
  refuses("Simultaneous", calibration_bins(copies, y, p, by = .imp, simultaneous = TRUE), .imp)
  refuses("belong to none", rbind(x, calibration_metrics(d, y, p, metrics = "brier")), site)
  x <- calibration_metrics(d, y, p, by = c(copy = rep(1:2, 200)), metrics = "brier")
  expect_message(calibration_pool(x, copy), "If they are imputations")
})

test_that("a share with few misses is pooled from its counts, and its interval holds", {
  set.seed(3)
  many <- expand.grid(centre = 1:15, sample = 1:60)
  many$found <- rbinom(900, 30, plogis(rnorm(900, 3, 0.5)))
  d <- rbind(transform(many, p = 0.9, n = found), transform(many, p = 0.1, n = 30 - found))
  x <- calibration_metrics(d, p > 0, p, counts = n, by = c(sample, centre), metrics = "sensitivity")
  pooled <- calibration_pool(x, centre, "studies")
  expect_true(all(pooled$n_studies == 15))
  expect_gt(mean(pooled$conf_low < plogis(3) & plogis(3) < pooled$conf_high), 0.9)
  found <- many$found[many$sample == which.max(pooled$tau)]
  marginal <- function(hits, mean, tau) {
    integrate(\(z) dbinom(hits, 30, plogis(mean + tau * z)) * dnorm(z), -8, 8)$value
  }
  best <- optim(c(3, 0.5), \(at) -sum(log(vapply(found, marginal, 0, at[[1]], at[[2]]))))$par
  own <- pooled[which.max(pooled$tau), ]
  expect_equal(c(qlogis(own$estimate), own$tau), abs(best), tolerance = 0.005)
})

test_that("studies that their models' names keep apart are refused", {
  d <- events()
  both <- rbind(
    calibration_metrics(d, y, p, by = c(study = site), metrics = "auc")[1, ],
    calibration_metrics(d, y, q, by = c(study = site), metrics = "auc")[2, ]
  )
  expect_refusal(calibration_pool(both, study), '"model" keeps all the studies apart')
  both$model <- "risk"
  expect_identical(calibration_pool(both, study)$n_studies, 2L)
})

test_that("O/E of small centres is pooled without bias, those with no event too", {
  set.seed(4)
  d <- expand.grid(case = 1:40, centre = 1:15, sample = 1:40)
  d$p <- runif(nrow(d), 0.02, 0.08)
  d$y <- rbinom(nrow(d), 1, d$p)
  d$w <- rlnorm(nrow(d), 0, 0.8)
  for (x in list(
    calibration_metrics(d, y, p, by = c(sample, centre), metrics = "oe_ratio"),
    calibration_metrics(d, y, p, by = c(sample, centre), metrics = "oe_ratio", weights = w)
  )) {
    pooled <- calibration_pool(x, centre, "studies")
    expect_true(all(pooled$n_studies == 15))
    expect_equal(mean(pooled$estimate), 1, tolerance = 0.08)
    expect_match(autoplot(pooled[1, ])$labels$caption, "O/E\\s+by\\s+a\\s+Poisson-normal")

    expect_gte(mean(pooled$conf_low < 1 & 1 < pooled$conf_high), 0.9)
  }
})
