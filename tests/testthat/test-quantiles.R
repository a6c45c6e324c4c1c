set.seed(1)
d <- events(400)
d$centre <- d$forecast - 1
probs <- c(0.1, 0.5, 0.9)
d$ends <- outer(d$centre, stats::qnorm(probs, 0, 5), `+`)
d$draws <- d$centre + matrix(stats::rnorm(400 * 19, 0, 5), 400)
check <- \(data, ...) calibration_quantiles(data, amount, ends, probs = probs, ...)
of_draws <- \(...) calibration_quantiles(..., draws = TRUE)
numbers <- \(x) as.list(x)[-1]

test_that("the intervals of cars have their known coverage and score", {
  fit <- stats::lm(dist ~ speed, cars)
  data <- transform(
    cars,
    low = stats::qnorm(0.1, fitted(fit), sigma(fit)),
    high = stats::qnorm(0.9, fitted(fit), sigma(fit))
  )
  x <- calibration_quantiles(data, dist, c(low, high), probs = c(0.1, 0.9))
  expect_named(
    x,
    c(
      "model",
      "prob",
      "bin",
      "n",
      "predicted",
      "below",
      "at_or_below",
      "observed",
      "conf_low",
      "conf_high",
      "pinball"
    )
  )
  expect_identical(summary(x)$nominal, 0.8)
  expect_equal(summary(x)$coverage, 0.84)
  expect_equal(summary(x)$interval_score, 54.57515, tolerance = 1e-7)
  expect_equal(summary(x)$width, mean(data$high - data$low))
  below <- sum(data$dist < data$high)
  wilson <- stats::prop.test(below, 50, correct = FALSE)$conf.int
  toward_exact <- (stats::binom.test(below, 50)$conf.int[[2]] - wilson[[2]]) * (below - 40) / 6
  expect_equal(c(x$conf_low[[2]], x$conf_high[[2]]), as.vector(wilson) + c(0, toward_exact))
})

test_that("limits are exact on the side of few cases, so that extreme quantiles are covered", {
  # A group for each number of outcomes that may lie below the quantile.
  limits <- function(n) {
    d <- expand.grid(case = seq_len(n), k = 0:n)
    x <- calibration_quantiles(d, (case > k) - 0.5, 0 * case, probs = 0.5, by = k)
    cbind(x$conf_low, x$conf_high)
  }
  x <- limits(20)
  expect_equal(x[4, 1], binom.test(3, 20)$conf.int[[1]])
  expect_equal(x[18, 2], binom.test(17, 20)$conf.int[[2]])
  expect_equal(x[11, ], as.vector(prop.test(10, 20, correct = FALSE)$conf.int))
  for (n in c(10, 20, 50, 100)) {
    x <- limits(n)
    coverage <- \(prob) sum(dbinom(0:n, n, prob)[x[, 1] <= prob & prob <= x[, 2]])
    expect_gt(min(vapply(c(0.005, 0.01, 0.025, 0.05, 0.95, 0.975, 0.99), coverage, 0)), 0.94)
  }
})

test_that("the scores are those of scoringrules 0.10", {
  y <- round(5 * sin(1:40 * 1.7))
  draws <- round(6 * sin(outer(1:40, 1:25) * 0.37 + 1:40))
  x <- of_draws(truth = y, estimate = draws, probs = c(0.1, 0.25, 0.75, 0.9))
  expect_equal(x$pinball, c(0.542, 1.1125, 1.2125, 0.6565))
  expect_equal(summary(x)$interval_score, c(9.3, 11.985))
  expect_equal(summary(x)$crps, c(2.11012, 2.11012))
  storage.mode(draws) <- "integer"
  expect_equal(of_draws(truth = y, estimate = draws, probs = x$prob)$pinball, x$pinball)
})

test_that("draws of any number give the quantiles, ranks and CRPS of their definitions", {
  for (m in c(2, 7, 33, 130, 1100)) {
    y <- stats::rpois(71, 3)
    draws <- matrix(stats::rpois(71 * m, 3) + stats::rbinom(71 * m, 1, 0.2) / 3, 71)
    x <- of_draws(truth = y, estimate = draws)
    quantiles <- t(apply(draws, 1, stats::quantile, 1:9 / 10, names = FALSE))
    below <- rowSums(draws < y)
    spread <- \(prob) mean(stats::punif(prob * (m + 1), below, rowSums(draws <= y) + 1))
    expect_columns(
      x,
      list(
        predicted = colMeans(quantiles),
        below = colMeans(y < quantiles),
        at_or_below = colMeans(y <= quantiles),
        observed = vapply(1:9 / 10, spread, 0)
      )
    )
    crps <- mean(abs(draws - y)) - mean(apply(draws, 1, \(x) sum(stats::dist(x)))) / m^2
    expect_equal(summary(x)$crps[[1]], crps)
    expect_equal(summary(x)$coverage[[4]], spread(0.9) - spread(0.1))
  }
})

test_that("right forecasts look right when they are discrete, or have few draws, in every bin", {
  set.seed(2)
  mean <- stats::rlnorm(20000, 0, 0.2)
  y <- stats::rpois(20000, mean)
  quantiles <- outer(mean, probs, \(mean, prob) stats::qpois(prob, mean))
  x <- calibration_quantiles(truth = y, estimate = quantiles, probs = probs)
  expect_identical(x$observed, probs)
  expect_true(all(
    x$below < probs & x$at_or_below > probs & x$conf_low <= x$below & x$conf_high > x$at_or_below
  ))
  expect_identical(summary(x)$coverage, 0.8)
  few <- of_draws(truth = y, estimate = matrix(stats::rpois(6e4, mean), 20000), bins = 3)
  expect_lt(max(abs(few$observed - few$prob) * sqrt(few$n / few$prob / (1 - few$prob))), 3.3)
  few <- of_draws(
    truth = stats::rnorm(20000),
    estimate = matrix(stats::rnorm(6e4), 20000),
    bins = 4
  )
  expect_lt(max(abs(few$observed - few$prob)), 0.025)
})

test_that("bins show where a forecast fails that covers on average", {
  set.seed(3)
  data <- data.frame(x = stats::runif(4000), day = as.Date("2025-01-01") + 0:3999 %/% 20)
  data$y <- stats::rnorm(4000, data$x, data$x)
  reach <- stats::quantile(abs(data$y - data$x), 0.8, names = FALSE)
  run <- \(...) calibration_quantiles(data, y, c(x - reach, x + reach), probs = c(0.1, 0.9), ...)
  x <- run(bins = 4)
  expect_equal(summary(x), summary(run()))
  expect_equal(summary(x)$coverage, 0.8)
  covered <- tapply(abs(data$y - data$x) <= reach, dplyr::ntile(data$x, 4), mean)
  expect_equal(summary(x, by_bin = TRUE)$coverage, as.vector(covered))
  expect_equal(summary(x[x$bin > 2, ])$coverage, mean(covered[3:4]))
  expect_equal(run(along = x, bins = 4)$observed, x$observed)
  expect_s3_class(run(along = day)$along, "Date")
  expect_identical(summary(run(along = x > 0.5), by_bin = TRUE)$along, c(FALSE, TRUE))
  expect_message(expect_identical(nrow(summary(x[x$prob > 0.5, ])), 0L), "no central interval")
})

test_that("groups, counts, weights, clusters and surveys are allowed for", {
  expect_equal(numbers(check(d, counts = k, bins = 3)), numbers(check(repeated(d), bins = 3)))
  split <- bins_quantile(3, "split")
  expect_equal(
    numbers(check(d, counts = k, bins = split)),
    numbers(check(repeated(d), bins = split))
  )
  grouped <- of_draws(dplyr::group_by(d, site), amount, draws)
  expect_equal(
    grouped$observed[grouped$site == "west"],
    of_draws(d[d$site == "west", ], amount, draws)$observed
  )
  x <- check(d, weights = w)
  expect_equal(x$observed, colSums(d$w * (d$amount < d$ends)) / sum(d$w))
  expect_equal(check(d, weights = w * 1e40)$conf_low, x$conf_low)
  width <- \(x) x$conf_high - x$conf_low
  expect_true(all(width(x) > 1.2 * width(check(d))))
  copies <- transform(d[rep(1:400, 5), ], case = 1:400)
  expect_equal(width(check(copies, cluster = case)), width(check(d)), tolerance = 0.02)
  skip_if_not_installed("survey")
  design <- survey::svydesign(~id, weights = ~w, data = d)
  expect_equal(width(check(design)), width(check(d, weights = w, cluster = id)), tolerance = 0.1)
})

test_that("each shape of forecast is read", {
  expected <- numbers(check(d))
  same <- \(x) expect_equal(numbers(x), expected)
  same(calibration_quantiles(d, amount, ends[, 3:1], probs = rev(probs)))
  same(calibration_quantiles(d, amount, as.data.frame(ends), probs = probs))
  same(calibration_quantiles(d, amount, `colnames<-`(ends, c("10%", "50%", "90%"))))
  models <- calibration_quantiles(d, amount, c(ends, wide = 2 * ends - centre), probs = probs)
  expect_identical(levels(models$model), c("ends", "wide"))
  same(models[1:3, ])

  expected <- numbers(of_draws(d, amount, draws))
  same(of_draws(d, amount, t(draws)))
  same(of_draws(d, amount, as.data.frame(draws)))
  same(of_draws(d, amount, lapply(1:400, \(i) draws[i, ])))
  same(of_draws(
    d,
    amount,
    structure(array(t(draws), c(19, 1, 400)), class = c("draws_array", "draws", "array"))
  ))
  expect_identical(summary(of_draws(d, y, draws > 45, probs = 0.5))$n, 400)

  skip_if_not_installed("hardhat", "1.4.1")
  d$tidy <- hardhat::quantile_pred(d$ends, probs)
  expect_equal(numbers(calibration_quantiles(d, amount, tidy)), numbers(check(d)))
  expect_identical(calibration_quantiles(d, amount, tidy, probs = 0.9)$prob, 0.9)
  expect_refusal(calibration_quantiles(d, amount, tidy, probs = 0.8), "among the levels")
})

test_that("a square matrix whose rows are draws is refused", {
  square <- d$centre + matrix(stats::rnorm(400^2, 0, 5), 400)
  expect_refusal(of_draws(d, amount, t(square)), "rows seem to be the draws")
  expect_message(of_draws(d, amount, square), "Each row is read as a case")
  d$square <- square
  expect_silent(x <- of_draws(d, amount, square))
  named <- `dimnames<-`(t(square), list(draw = NULL, variable = NULL))
  expect_equal(numbers(of_draws(d, amount, named)), numbers(x))
})

test_that("missing values are dropped, and spoil no other case", {
  holes <- d
  holes$draws[c(3, 70), c(19, 1)] <- holes$ends[c(3, 70), 2] <- NA
  holes$amount[5] <- NA
  expect_message(x <- of_draws(holes, amount, draws), "Dropped 3 rows")
  expect_equal(numbers(x), numbers(of_draws(d[-c(3, 5, 70), ], amount, draws)))
  expect_message(x <- check(holes), "Dropped 3 rows")
  expect_equal(numbers(x), numbers(check(d[-c(3, 5, 70), ])))
  holes$draws[9, 9] <- Inf
  expect_refusal(of_draws(holes, amount, draws), "finite")
})

test_that("crossing quantiles are counted, and bad input is refused", {
  d$ends[1:7, 1] <- 1000
  expect_message(x <- check(d), "Quantiles cross in 7 of 400 cases")
  expect_identical(tibble::tbl_sum(x)[["Quantiles cross"]], "in 7 of 400 cases")
  expect_refusal(calibration_quantiles(d, amount, ends), "3 columns.*draws = TRUE")
  expect_refusal(calibration_quantiles(d, amount, ends, probs = c(10, 50, 90)), "probabilities")
  expect_refusal(calibration_quantiles(d, amount, c(ends, centre), probs = probs), "mixes")
  expect_refusal(of_draws(d, amount, centre), "at least two")
  expect_refusal(of_draws(d, site, draws), "numbers")
  expect_refusal(of_draws(d, survival::Surv(w, y), draws), "not censored")
  skip_if_not_installed("dbplyr")
  skip_if_not_installed("RSQLite")
  expect_refusal(
    calibration_quantiles(dbplyr::memdb_frame(y = 1, q = 1), y, q, probs = 0.5),
    "collect"
  )
})

test_that("the histogram has the ranks' density, and bound tables plot", {
  x <- of_draws(d, amount, draws, bins = 2)
  bars <- ggplot2::layer_data(autoplot(x, view = "histogram"))
  expect_equal(bars$ymax, tabulate(rowSums(d$draws < d$amount) %/% 2 + 1, 10) / 40)
  bound <- dplyr::bind_rows(draws = x, ends = check(d, bins = 2), .id = "kind")
  expect_identical(summary(bound)$kind, rep(c("draws", "ends"), c(4, 1)))
  for (result in list(bound, check(d), check(d, along = site, weights = w), x[1, ])) {
    expect_silent(withr::with_pdf(NULL, ggplot2::ggplotGrob(autoplot(result))))
  }
})

test_that("a report says what is wrong with a forecast", {
  skip_if_not_installed("htmltools")
  skip_if_not_installed("base64enc")
  path <- withr::local_tempfile(fileext = ".html")
  calibration_report(d, amount, c(ends, narrow = (ends + centre) / 2), probs = probs, file = path)
  page <- paste(readLines(path), collapse = " ")
  expect_match(
    page,
    "fault in 1 of 2 sets.*no miscalibration.*The 80% interval is too narrow.*Interval score"
  )
  expect_refusal(
    calibration_report(
      d,
      amount,
      draws,
      draws = TRUE,
      tolerance = 0.1,
      file = path,
      overwrite = TRUE
    ),
    "`tolerance` can't"
  )
})

test_that("columns are read by the names that ranger and quantreg give them", {
  ends <- cbind(cars$speed * 4, cars$speed * 2)
  check <- function(names, ...) {
    colnames(ends) <- names
    calibration_quantiles(cars, dist, ends, ...)
  }
  plain <- check(NULL, probs = c(0.9, 0.1))
  expect_equal(check(c("quantile= 0.9", "quantile= 0.1"))$below, plain$below)
  expect_equal(check(c("tau= 0.9", "tau= 0.1"), probs = c(0.1, 0.9))$below, plain$below)
  expect_equal(check(c("tau= 0.667", "tau= 0.333"), probs = 2:1 / 3)$prob, 1:2 / 3)
  expect_error(check(c("tau= 0.9", "tau= 0.1"), probs = c(0.95, 0.05)), "unname")
  # The two ends of an 80% interval.
  expect_error(check(c("80%", "80%")), "probability of each")
  expect_equal(check(c("80%", "80%"), probs = c(0.9, 0.1))$below, plain$below)
  expect_message(check(NULL, probs = c(0.1, 0.9)), "order of the columns")
  expect_error(check(NULL, probs = rep(c(0.1, 0.9), 25)), "pivot_wider")
})

test_that("draws are read in chains and data frames, at probabilities as they are written", {
  withr::local_seed(1)
  draws <- matrix(rnorm(5000, 3 * cars$speed, 5), 100, byrow = TRUE)
  check <- \(x) calibration_quantiles(cars, dist, x, draws = TRUE, probs = seq(0.05, 0.95, 0.05))
  expect_identical(check(draws)$prob, 1:19 / 20)
  chains <- array(draws, c(25, 4, 50), list(iterations = NULL, chains = NULL, parameters = NULL))
  expect_equal(check(chains)$observed, check(draws)$observed)
  expect_error(check(unname(chains)), "chains by cases")
  expect_error(check(as.data.frame(draws)), "turn it")
  expect_error(check(as.data.frame(draws[1:50, ])), "rows seem to be the draws")
})
