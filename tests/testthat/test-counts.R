# Counts and amounts over an exposure.

insurance <- function() {
  skip_if_not_installed("MASS")
  is_small <- as.integer(MASS::Insurance$Group) <= 2
  fit <- glm(Claims ~ District + Age + offset(log(Holders)), poisson, MASS::Insurance[is_small, ])
  d <- MASS::Insurance[!is_small, ]
  data.frame(y = d$Claims, p = predict(fit, d, "response"), e = d$Holders)
}
of_counts <- \(f, d, ...) f(d, y, p, type = "count", exposure = e, ...)
values <- \(x) setNames(x$estimate, x$metric)
limits <- \(x) cbind(x$conf_low, x$conf_high)

test_that("the fits of counts are those of glm()", {
  d <- insurance()
  found <- values(of_counts(calibration_metrics, d))
  line <- glm(y ~ log(p / e), poisson, d, offset = log(e))
  expect_equal(found[["slope"]], 0.884826, tolerance = 1e-6)
  expect_equal(unname(found[c("joint_intercept", "slope")]), unname(coef(line)))
  expect_equal(found[["intercept"]], log(1162 / 841.7279), tolerance = 1e-6)
  expect_equal(found[["mean_gap"]], sum(d$y - d$p) / sum(d$e))
  expect_equal(found[["deviance"]], deviance(glm(y ~ 0, poisson, d, offset = log(p))) / sum(d$e))
  totals <- summary(of_counts(calibration_bins, d))
  expect_equal(c(totals$observed_total, totals$expected_total), c(1162, sum(d$p)))
  expect_equal(totals$ece, found[["ece"]])

  d <- claims()
  curve <- calibration_curve(d, cost, q, type = "amount", df = 3)
  spline <- glm(cost ~ splines::ns(log(q), 3), quasipoisson, d)
  expected <- predict(spline, data.frame(q = curve$predicted), "response")
  expect_equal(curve$observed, unname(expected), tolerance = 1e-6)
})

test_that("the deviance and its parts are those of model-diagnostics", {
  # From decompose() of version 1.5.0, on the rates, with a score of degree 2 - power.
  expected <- list(
    `0` = c(0.00261030182875, 0.00107542016122, 0.00194919313072, 0.00348407479825),
    `1` = c(0.0180910997677, 0.0060591311557, 0.0103948082263, 0.0224267768383),
    `1.5` = c(0.048222209793, 0.0144507505548, 0.0246255995004, 0.0583970587385),
    `1.8` = c(0.0871636206594, 0.0243773142427, 0.0429622837816, 0.105748590198)
  )
  d <- insurance()
  metrics <- c("miscalibration", "discrimination", "uncertainty", "deviance")
  for (power in names(expected)) {
    found <- of_counts(calibration_metrics, d, metrics = metrics, power = as.double(power))
    expect_equal(found$estimate, expected[[power]])
    expect_output(print(found), paste("deviance of power", power))
  }
  found <- calibration_metrics(d, y, p, type = "amount", exposure = e, metrics = metrics)
  expect_equal(found$estimate, expected[["1.5"]])
  found <- of_counts(calibration_metrics, d <- d[d$y > 0, ], metrics = "deviance", power = 2)
  expect_equal(found$estimate, sum(Gamma()$dev.resids(d$y, d$p, d$e)) / sum(d$e))
})

test_that("the Gini index pools rates that differ only by rounding", {
  gini <- function(y, rate, e) {
    sums <- rowsum(cbind(e, y), rate)
    shares <- rbind(0, apply(sums, 2, \(x) cumsum(x) / sum(x)))
    1 - sum(diff(shares[, 1]) * (shares[-1, 2] + shares[-nrow(shares), 2]))
  }
  d <- claims(300)
  rate <- round(d$p / d$e + 0.05, 1)
  d$p <- exp(log(rate) + log(d$e))
  expect_gt(length(unique(d$p / d$e)), length(unique(rate)))
  found <- of_counts(calibration_metrics, d, metrics = "gini")
  expect_equal(found$estimate, gini(d$y, rate, d$e))
  expect_equal(found$if_calibrated, gini(d$p, rate, d$e))
  left_out <- vapply(1:300, \(i) gini(d$y[-i], rate[-i], d$e[-i]), 0)
  expect_equal(found$std_error, sd(left_out) * 299 / sqrt(300), tolerance = 0.05)
  expect_identical(of_counts(calibration_bins, d, bins = 100)$lower, sort(unique(rate)))
})

test_that("Poisson counts get poisson.test()'s intervals, and overdispersed ones wider", {
  exact <- \(o, e) t(mapply(\(o, e) c(poisson.test(o, e)$conf.int), o, e))
  d <- claims()
  d$y <- rbinom(2000, 40, pmin(d$p / 40, 1))
  bins <- of_counts(calibration_bins, d)
  expect_equal(limits(bins), exact(bins$observed_total, bins$exposure))
  expect_lt(diff(range(bins$exposure)), 2 * max(d$e))
  expect_equal(
    bins$z,
    with(bins, (observed_total - expected_total) / sqrt(expected_total)),
    tolerance = 0.03
  )
  d$y <- round(d$p + runif(2000, -0.5, 0.5))
  large <- of_counts(calibration_metrics, d, metrics = c("oe_ratio", "intercept"))
  ratio <- exact(sum(d$y), sum(d$p))
  expect_equal(limits(large), rbind(ratio, log(ratio)))
  expect_equal(large$std_error[[2]], 1 / sqrt(sum(d$y)))

  d$y <- rnbinom(2000, d$p / 3, mu = d$p)
  named <- of_counts(calibration_bins, d, interval = "exact")
  expect_equal(limits(named), exact(named$observed_total, named$exposure))
  widths <- \(x) x$conf_high - x$conf_low
  expect_equal(mean(widths(of_counts(calibration_bins, d)) / widths(named)), 2.25, tolerance = 0.15)

  lone <- of_counts(calibration_bins, data.frame(y = c(0, 7), p = c(1, 4), e = c(100, 50)))
  expect_equal(limits(lone), exact(c(0, 7), c(100, 50)))
})

test_that("the units of exposure and of weights change nothing else", {
  d <- claims()
  for (type in c("count", "amount")) {
    run <- \(...) calibration_bins(d, y, p, type = type, ...)
    base <- run(exposure = e)
    expect_equal(limits(run(exposure = 365 * e)) * 365, limits(base))
    expect_equal(limits(run(exposure = e, weights = 0 * w + 7)), limits(base), tolerance = 1e-2)
    expect_equal(run(exposure = e, weights = w * 1e25)$z, run(exposure = e, weights = w)$z)
    expect_equal(limits(run(exposure = 2)) * 2, limits(run(exposure = 1)))
  }
  weighted <- of_counts(calibration_bins, d, weights = w, bins = 1)
  expect_equal(c(weighted$weight, weighted$exposure), c(sum(d$w), sum(d$w * d$e)))
  expect_equal(
    as.list(of_counts(calibration_metrics, d, counts = k, weights = w))[2:5],
    as.list(of_counts(calibration_metrics, repeated(d), weights = w))[2:5],
    tolerance = 1e-6
  )
})

test_that("many exposed rows give what their rates and weights give", {
  d <- claims(140003)
  d$y[c(5, 6e4)] <- NA
  columns <- c("n", "predicted", "observed", "lower", "upper")
  suppressMessages({
    rates <- calibration_bins(d, y / e, p / e, weights = e, type = "continuous")
    expect_equal(as.list(of_counts(calibration_bins, d))[columns], as.list(rates)[columns])
    d <- d[!is.na(d$y), ][1:7e4, ]
    found <- of_counts(calibration_metrics, d, metrics = c("e50", "e90"), smoother = "isotonic")
    curve <- of_counts(calibration_curve, d, method = "isotonic", times = 0, at = d$p / d$e)
  })
  distances <- abs(curve$observed - curve$predicted)
  below <- vapply(found$estimate, \(x) weighted.mean(distances < x, d$e, na.rm = TRUE), 0)
  expect_equal(below, c(0.5, 0.9), tolerance = 1e-3)
})

test_that("a survey's errors of rates are the survey package's", {
  skip_if_not_installed("survey")
  d <- claims(600)
  design <- survey::svydesign(~id, weights = ~w, data = d)
  for (design in list(design, survey::as.svrepdesign(design))) {
    bin <- of_counts(calibration_bins, design, bins = 1)
    expect_equal(bin$std_error, unname(survey::SE(survey::svyratio(~y, ~e, design))))
    found <- calibration_metrics(
      design,
      cost,
      p,
      type = "amount",
      exposure = e,
      metrics = "oe_ratio"
    )
    expect_equal(
      found$std_error,
      unname(survey::SE(survey::svyratio(~cost, ~p, design))),
      tolerance = 0.1
    )
  }
  design <- survey::svydesign(~id, weights = ~w, data = d)
  line <- survey::svyglm(y ~ log(p / e) + offset(log(e)), design, family = quasipoisson)
  found <- of_counts(calibration_metrics, design, metrics = "slope")
  expect_equal(
    c(found$estimate, found$std_error),
    unname(coef(summary(line))[2, 1:2]),
    tolerance = 1e-4
  )
})

test_that("rows without exposure are absent, unless something happened in them", {
  d <- claims(100)
  idle <- rbind(d, transform(d[1:3, ], e = 0, y = c(0, 0, NA), p = c(0, 1, NaN)))
  expect_equal(limits(of_counts(calibration_bins, idle)), limits(of_counts(calibration_bins, d)))
  idle$y[[102]] <- 2
  expect_refusal(of_counts(calibration_bins, idle), "positive wherever.*row 102")
  d$e[[1]] <- NA
  expect_message(x <- of_counts(calibration_bins, d), "Dropped 1 row")
  expect_identical(sum(x$n), 99)
})

test_that("what is not a count or an amount is refused", {
  d <- claims(100)
  run <- \(..., type = "count") calibration_metrics(d, ..., type = type)
  expect_refusal(run(cost, p), "whole numbers.*amount")
  expect_refusal(run(y - 1, p, type = "amount"), "never negative")
  expect_refusal(run(site, p), "not text")
  expect_refusal(run(y, log(p)), "must be positive.*exp")
  expect_refusal(run(y, p * k), "must be positive")
  expect_refusal(run(y, p, exposure = -e), "`exposure`.*negative")
  expect_refusal(run(y, p, exposure = e[1:5]), "one value for each")
  expect_refusal(run(y, p, exposure = e, type = "auto"), "`exposure` is for")
  expect_refusal(run(y, p, power = 1, type = "continuous"), "`power` is for")
  expect_refusal(run(y, p, power = 0.5), "`power` must be")
  expect_refusal(run(y, p, power = 2), "positive at a `power`")
  expect_refusal(run(y, p, event = 1), "no levels")
  expect_refusal(run(y, p, metrics = "auc"), "a count")
  expect_refusal(run(y, p, exposure = e, bins = bins_quantile(5, "split")), "exposure")
})

test_that("counts without an event say only how rare they are", {
  d <- transform(claims(100), y = 0)
  expect_message(x <- of_counts(calibration_metrics, d), "same outcome")
  expect_equal(x$conf_high[[1]], poisson.test(0, sum(d$p))$conf.int[[2]])
  expect_equal(values(x)[["deviance"]], 2 * sum(d$p) / sum(d$e))
  expect_true(all(is.na(values(x)[c("intercept", "slope", "gini")])))
})

test_that("the other exports take counts", {
  d <- claims()
  run <- \(f, ...) f(d, y, ..., type = "count", exposure = e)
  metrics <- c("deviance", "gini")
  each <- run(calibration_metrics, c(p, q), metrics = metrics)
  paired <- run(calibration_compare, c(p, q), metrics = metrics, times = 50)
  expect_equal(paired$difference, each$estimate[3:4] - each$estimate[1:2])
  expect_gt(paired$conf_low[[1]], 0)
  verdicts <- run(calibration_verdict, c(p, 3 * p), tolerance = 0.5, relative = TRUE)
  expect_identical(as.character(verdicts$verdict), c("good enough", "not good enough"))
  expect_true("over-predicts" %in% run(calibration_sensitivity, q)$verdict)
  expect_identical(run(calibration_test, c(p, q), tests = "kuiper")$p_value < 0.01, c(FALSE, TRUE))
  fixed <- run(
    calibration_validate,
    \(train, test) test$q,
    times = 2,
    folds = 2,
    metrics = "deviance"
  )
  expect_equal(fixed$estimate, each$estimate[[3]])

  twice <- rbind(cbind(d, .imp = 1), cbind(d, .imp = 2))
  pooled <- calibration_pool(of_counts(calibration_bins, twice, by = .imp), .imp)
  expect_equal(limits(pooled), limits(of_counts(calibration_bins, d)), tolerance = 1e-3)
  expect_equal(sum(pooled$exposure), sum(d$e))
  rare <- transform(d, p = p / 20, y = rbinom(2000, y, 1 / 20))
  pooled <- calibration_pool(
    of_counts(calibration_metrics, rare, by = id, metrics = "oe_ratio"),
    id
  )
  expect_identical(pooled$n_studies, 40L)
  expect_equal(pooled$estimate, sum(rare$y) / sum(rare$p), tolerance = 0.1)

  layer <- ggplot2::ggplot(d, ggplot2::aes(p, y, exposure = e)) + geom_calibration(type = "count")
  expect_equal(ggplot2::layer_data(layer)$ymax, of_counts(calibration_bins, d)$conf_high)
})

test_that("plots show ratios and logarithms, and keep a bin of zeros", {
  d <- transform(claims(400), y = y * (p / e > quantile(p / e, 0.2)))
  bins <- of_counts(calibration_bins, d)
  points <- function(plot) {
    is_point <- vapply(plot$layers, \(layer) inherits(layer$geom, "GeomPoint"), NA)
    expect_no_warning(ggplot2::layer_data(plot, which(is_point)))
  }
  ratio <- bins$observed / bins$predicted
  expect_equal(points(autoplot(bins, view = "ratio"))$y, ratio)
  logged <- points(autoplot(bins, scale = "log", distribution = TRUE))
  expect_equal(logged$x, log(bins$predicted))
  expect_true(is.finite(logged$y[[1]]) && which.min(logged$y) == 1)
  expect_equal(
    points(autoplot(bins, view = "ratio", scale = "log"))$y[ratio > 0],
    log(ratio[ratio > 0])
  )
  lift <- autoplot(bins, distribution = TRUE)
  expect_match(lift$labels$caption, "by exposure (e)", fixed = TRUE)
  is_histogram <- vapply(lift$layers, \(layer) inherits(layer$geom, "GeomFootHistogram"), NA)
  expect_equal(sum(ggplot2::layer_data(lift, which(is_histogram))$others), sum(d$e))

  signed <- calibration_bins(d, y - 1, p - 1)
  expect_refusal(autoplot(signed, scale = "log"), "negative")
  expect_refusal(autoplot(signed, view = "ratio"), "positive")
})

test_that("a report of counts tells of rates, the deviance and the Gini index", {
  skip_if_not_installed("htmltools")
  skip_if_not_installed("base64enc")
  file <- of_counts(
    calibration_report,
    insurance(),
    file = withr::local_tempfile(fileext = ".html")
  )
  page <- paste(readLines(file), collapse = " ")
  for (words in c("Per unit of exposure", "too low on average", "Gini index is", "of power 1,")) {
    expect_match(page, words, fixed = TRUE)
  }
})

test_that("a segment of counts is one of rates", {
  skip_if_not_installed("RSQLite")
  skip_if_not_installed("dbplyr")
  d <- claims(4000)
  d$y <- rpois(4000, d$p * ifelse(d$p / d$e > 0.8, 2, 1))
  connection <- withr::local_db_connection(DBI::dbConnect(RSQLite::SQLite()))
  for (data in list(d, dplyr::copy_to(connection, d, "d"))) {
    found <- of_counts(calibration_segments, data, features = c(age, site))[1, ]
    expect_match(found$segment, "p ?/ ?e")
    expect_equal(found$n, sum(eval(str2lang(found$segment), d)))
    expect_equal(found$observed / found$predicted, 2, tolerance = 0.15)
  }
})

test_that("yardstick scores rates, with the exposure as their weights", {
  skip_if_not_installed("yardstick")
  d <- transform(claims(200), rate = y / e, predicted = p / e)
  score <- as_yardstick_metric("deviance", type = "amount", power = 1)
  expected <- of_counts(calibration_metrics, d, metrics = "deviance")$estimate
  expect_equal(score(d, rate, predicted, case_weights = e)$.estimate, expected)
})

test_that("segments of rates take sampling weights, and say when there are too few rows", {
  d <- transform(claims(2000), p = p / 2, three = 3)
  run <- \(...) withr::with_seed(1, of_counts(calibration_segments, d, features = site, ...))
  expect_identical(run(weights = three)$segment, "TRUE")
  expect_equal(run(weights = three)$observed, run()$observed)
  expect_message(run(min_n = 2001), "fewer cases than `min_n`")
})

test_that("a rate that is given for a total gets a remark", {
  d <- insurance()
  expect_message(of_counts(calibration_bins, transform(d, p = p / e)), "multiply it by `e`")
  set.seed(1)
  short <- data.frame(e = runif(8000), rate = rlnorm(8000, -1, 0.5))
  short$y <- rpois(8000, short$e * short$rate)
  expect_message(of_counts(calibration_bins, transform(short, p = rate)), "looks like a rate")
  # A total that is wrong by as much still grows with the exposure.
  expect_no_message(of_counts(calibration_bins, transform(short, p = 1.5 * e * rate)))
  # In a life table the expected deaths rise as the exposure falls.
  ages <- data.frame(e = 1e4 * 0.9^(1:40), p = 20 * 1.05^(1:40))
  expect_no_message(of_counts(calibration_bins, transform(ages, y = round(2 * p))))
})

test_that("points are as large as their bins' exposure", {
  bins <- of_counts(calibration_bins, insurance(), bins = 5)
  plot <- autoplot(bins)
  is_point <- vapply(plot$layers, \(layer) inherits(layer$geom, "GeomPoint"), NA)
  expect_identical(order(ggplot2::layer_data(plot, which(is_point))$size), order(bins$exposure))
  expect_match(plot$labels$caption, "2 to 20 cases per bin")
})

test_that("the far tail of overdispersed counts is the negative binomial's", {
  # A mean of 4 and a variance of 12, so steps of 3 and a skew of 5.
  bin <- list(observed = 30, predicted = 4, gap = 26, size = 1 / 3, skew = 4, df = Inf, z = 5)
  beyond <- pnbinom(30, 2, mu = 4, lower.tail = FALSE) + dnbinom(30, 2, mu = 4) / 2
  expect_equal(calibins:::dispersed_z(bin), qnorm(beyond, lower.tail = FALSE))
  expect_identical(calibins:::dispersed_z(replace(bin, "skew", 0)), 5)
})

test_that("a refusal names what would work for counts", {
  d <- claims(200)
  expect_refusal(calibration_metrics(d, y, p, metrics = "deviance"), "needs `type")
  expect_refusal(of_counts(calibration_bins, d, interval = "wilson"), "exact")
  expect_refusal(of_counts(calibration_test, d, cluster = site), "with clusters")
})
