skip_if_not_installed("survey")
library(survey)

d <- transform(events(800), stratum = id %% 5, size = 30, values = 1, gap = amount - forecast)
stratified <- svydesign(~id, strata = ~stratum, weights = ~w, data = d)
totals <- data.frame(site = c("north", "south", "west"), Freq = c(300, 250, 350))
designs <- list(
  weights = svydesign(~1, weights = ~w, data = d),
  strata = svydesign(~1, strata = ~ I(p > 0.4), weights = ~w, data = d),
  stratified = stratified,
  finite = svydesign(~id, strata = ~stratum, weights = ~w, fpc = ~size, data = d),
  domain = subset(stratified, age > 35),
  poststratified = postStratify(stratified, ~site, totals),
  calibrated = subset(calibrate(stratified, ~p, c(900, 380)), age > 30),
  pps = svydesign(~1, fpc = ~ I(0.5 / (1 + w)), pps = "brewer", data = d),
  poisson = svydesign(~1, probs = ~ I(1 / (1 + w)), pps = poisson_sampling(1 / (1 + d$w)), data = d)
)
ends <- \(x, metric) unlist(x[x$metric == metric, c("conf_low", "conf_high")], use.names = FALSE)
# svyglm() warns of the rows that a subset of a calibrated design keeps at weight zero.
fit <- function(formula, design) {
  suppressWarnings(svyglm(formula, design, family = quasibinomial, epsilon = 1e-14))
}

test_that("fits, ratios and means have the survey package's errors and degrees of freedom", {
  for (design in designs) {
    t <- qt(c(0.025, 0.975), degf(design))
    x <- calibration_metrics(design, y, p)
    line <- fit(y ~ qlogis(p), design)
    shift <- fit(y ~ offset(qlogis(p)), design)
    expect_equal(ends(x, "slope"), unname(confint(line)[2, ]), tolerance = 1e-6)
    expect_equal(ends(x, "intercept"), unname(confint(shift)[1, ]), tolerance = 1e-6)
    brier <- svymean(~ I((y - p)^2), design)
    expect_equal(ends(x, "brier"), coef(brier)[[1]] * exp(t * SE(brier)[[1]] / coef(brier)[[1]]))

    x <- calibration_metrics(design, amount, forecast, metrics = c("oe_ratio", "mean_gap"))
    ratio <- svyratio(~amount, ~forecast, design)
    expect_equal(ends(x, "oe_ratio"), coef(ratio)[[1]] + t * SE(ratio)[[1]], tolerance = 1e-3)
    expect_equal(x$estimate[2], coef(svymean(~gap, design))[[1]])
  }
})

test_that("replicate weights give their own errors", {
  set.seed(1)
  for (type in c("JKn", "subbootstrap")) {
    design <- as.svrepdesign(stratified, type, mse = type == "JKn")
    t <- qt(c(0.025, 0.975), degf(design))
    ratio <- svyratio(~y, ~p, design)
    x <- calibration_metrics(design, y, p)
    rate <- coef(svymean(~y, design))[[1]]
    size <- rate * (1 - rate) / (SE(ratio)[[1]] * rate / coef(ratio)[[1]])^2
    limits <- ends(x, "oe_ratio") * rate / coef(ratio)[[1]]
    expect_equal((limits - rate) / sqrt(limits * (1 - limits) / size), t)
    line <- fit(y ~ qlogis(p), design)
    expect_equal(diff(ends(x, "slope")), diff(confint(line)[2, ])[[1]], tolerance = 0.03)
  }
})

test_that("curves, tests and comparisons use the whole design", {
  for (design in designs[c("finite", "calibrated")]) {
    t <- qt(0.975, degf(design))
    x <- calibration_curve(design, y, p, df = 1)
    link <- predict(fit(y ~ qlogis(p), design), data.frame(p = x$predicted))
    expect_equal(x$conf_high, as.vector(plogis(coef(link) + t * SE(link))), tolerance = 1e-6)

    score <- svymean(~ I((y - p) * (1 - 2 * p)), design)
    x <- calibration_test(design, y, p)
    expect_equal(
      c(x$statistic, x$df),
      c(coef(score)[[1]] / SE(score), degf(design)),
      tolerance = 0.02
    )

    change <- svymean(~ I((y - q)^2 - (y - p)^2), design)
    x <- calibration_compare(design, y, c(p, q))
    expect_equal(ends(x, "brier")[1], coef(change)[[1]] - t * SE(change)[[1]])
    expect_false(anyNA(x$p_value))
  }
  x <- calibration_test(designs$strata, y, c(p, q^3))
  expect_identical(x$p_value < 0.01, rep(c(FALSE, TRUE), each = 3))
})

test_that("a group or a bin has the degrees of freedom of its domain", {
  for (design in list(stratified, as.svrepdesign(stratified, "JKn"))) {
    x <- calibration_bins(design, amount, forecast, by = id > 12, bins = 1, interval = "t")
    df <- c(degf(subset(design, id <= 12)), degf(subset(design, id > 12)))
    expect_equal((x$conf_high - x$observed) / x$std_error, qt(0.975, df))
  }
})

test_that("a censored outcome gets the design's error", {
  skip_if_not_installed("survival")
  d <- transform(gbsg_risks(), w = 1 + pid %% 3, centre = pid %% 24, region = pid %% 4)
  design <- svydesign(~centre, strata = ~region, weights = ~w, data = d)
  x <- calibration_bins(
    design,
    survival::Surv(time, status),
    risk,
    horizon = 1500,
    bins = 1,
    censoring = "km"
  )
  risk_with <- function(own, data) {
    1 - summary(survival::survfit(survival::Surv(time, status) ~ 1, data, own), times = 1500)$surv
  }
  jackknife <- withReplicates(as.svrepdesign(design, "JKn"), risk_with)
  expect_equal(x$observed, coef(jackknife)[[1]])
  expect_equal(x$std_error, SE(jackknife)[[1]], tolerance = 0.02)
  expect_false(anyNA(
    calibration_metrics(design, survival::Surv(time, status), risk, horizon = 1500)$estimate
  ))
})

test_that("a design without a variance is refused in the survey package's words", {
  lonely <- svydesign(~id, strata = ~ I(id == 1), weights = ~w, data = d)
  expect_refusal(calibration_metrics(lonely, y, p), "only one PSU")
  withr::local_options(survey.lonely.psu = "adjust")
  expect_equal(calibration_bins(lonely, y, p, bins = 1)$std_error, SE(svymean(~y, lonely))[[1]])
})

test_that("a whole curve's band holds in a survey of few, unequal strata", {
  withr::local_seed(1)
  psu <- rep(1:24, each = 25)
  holds <- replicate(200, {
    few <- data.frame(psu, stratum = (psu + 1) %/% 2, w = psu, p = plogis(rnorm(600, -0.5)))
    few$y <- pnorm(0.3 * rnorm(24)[psu] + sqrt(0.91) * rnorm(600)) < few$p
    design <- svydesign(~psu, strata = ~stratum, weights = ~w, data = few)
    x <- calibration_curve(design, y, p, simultaneous = TRUE)
    all(x$conf_low <= x$predicted & x$predicted <= x$conf_high)
  })
  expect_gte(mean(holds), 0.94)
})

test_that("a survey of two units has a band for the whole curve, as it has for each point", {
  withr::local_seed(1)
  two <- data.frame(psu = 1:2, w = 1, p = runif(200))
  two$y <- two$p + rnorm(200)
  design <- svydesign(~psu, weights = ~w, data = two)
  each <- calibration_curve(design, y, p, at = c(0.3, 0.6))
  whole <- calibration_curve(design, y, p, at = c(0.3, 0.6), simultaneous = TRUE)
  expect_true(all(whole$conf_low < each$conf_low & each$conf_high < whole$conf_high))
})
