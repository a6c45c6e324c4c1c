library(ggplot2)
d <- events(3000)

bars_of <- function(x, ...) layer_of(autoplot(x, distribution = TRUE, ...), "GeomFootHistogram")
stored_bars <- function(x) attr(x, "origin")$calls[[1]]$distribution$bars

expect_histogram <- function(bars, x, y, mass = 1) {
  within <- \(mass) mapply(\(low, high) sum(mass[x >= low & x < high]), bars$xmin, bars$xmax)
  mass <- rep_len(mass, length(x))
  expect_gte(nrow(bars), 12)
  expect_equal(cbind(bars$events, bars$others), cbind(within(mass * y), within(mass * (1 - y))))
  expect_equal(sum(bars$events, bars$others), sum(mass))
}

test_that("bins and curves show the histogram of each outcome", {
  for (f in list(calibration_bins, calibration_curve)) {
    expect_histogram(bars_of(f(d, y, q)), d$q, d$y)
    expect_histogram(bars_of(f(d, y, q, weights = w, counts = k)), d$q, d$y, d$w * d$k)
    expect_histogram(bars_of(f(d, amount, forecast)), d$forecast, 0)
  }
  expect_histogram(bars_of(calibration_curve(d, y, q, at = c(0.6, 0.2))), d$q, d$y)
  expect_histogram(bars_of(calibration_bins(d, y, q, along = age)), d$age, d$y)
  expect_match(autoplot(f(d, y, q), distribution = TRUE)$labels$caption, "events up, non-events")
})

test_that("each panel and model has its own, in bound tables too", {
  bars <- bars_of(calibration_bins(d, y, c(p, q), by = site))
  own <- bars[bars$PANEL == 2 & bars$fill == bars$fill[[nrow(bars)]], ]
  expect_histogram(own, d$q[d$site == "south"], d$y[d$site == "south"])
  bars <- bars_of(rbind(calibration_bins(d, y, p), calibration_bins(d[1:500, ], y, p, bins = 3:4)))
  expect_histogram(bars[bars$PANEL == 1, ], d$p, d$y)
  expect_histogram(bars[bars$PANEL == 3, ], d$p[1:500], d$y[1:500])
})

test_that("censored outcomes are split by the events seen by the horizon", {
  skip_if_not_installed("survival")
  g <- gbsg_risks()
  for (f in list(calibration_bins, calibration_curve)) {
    x <- f(g, survival::Surv(time, status), risk, horizon = 1825)
    expect_histogram(bars_of(x), g$risk, g$status == 1 & g$time <= 1825)
  }
})

test_that("many rows give the same histogram in any order, and it stays small", {
  many <- events(120000)
  x <- calibration_bins(many, y, q)
  expect_histogram(bars_of(x), many$q, many$y)
  withr::local_options(calibins.threads = 1)
  expect_identical(stored_bars(calibration_bins(many[order(many$q), ], y, q)), stored_bars(x))
  expect_lt(length(stored_bars(x)$lower), 200)
  expect_null(stored_bars(calibration_bins(many, y, q, by = seq_along(y) %% 500)))
})

test_that("rare events are resolved on a root or logit axis", {
  d$rare <- plogis(qlogis(d$q) - 7)
  x <- calibration_bins(d, y, rare)
  axes <- list(sqrt = sqrt, logit = bent_logit(c(x$predicted, x$observed))$transform)
  for (scale in names(axes)) {
    bars <- bars_of(x, scale = scale)
    expected <- stats::ecdf(axes[[scale]](d$rare))(bars$xmax)
    expect_lt(max(abs(cumsum(bars$events + bars$others) / 3000 - expected)), 0.01)
  }
})

test_that("fewer rows show only their own cases", {
  x <- calibration_bins(d, y, round(q, 2), bins = bins_quantile(10, ties = "split"))
  some <- x[c(2, 7:9), ]
  bars <- bars_of(some)
  expect_equal(
    c(sum(bars$events), sum(bars$events, bars$others)),
    c(sum(some$observed_total), 1200)
  )
  cell <- 1 / 32
  expect_false(any(bars$xmin > some$upper[[1]] + cell & bars$xmax < some$lower[[2]] - cell))
  curve <- calibration_curve(d, y, q)
  expect_identical(min(bars_of(curve[curve$predicted > 0.5, ])$xmin), 0.5)
})

test_that("a database gives nearly the same histogram", {
  skip_if_not_installed("RSQLite")
  skip_if_not_installed("dbplyr")
  con <- DBI::dbConnect(RSQLite::SQLite())
  withr::defer(DBI::dbDisconnect(con))
  DBI::dbWriteTable(con, "d", d)
  remote <- bars_of(calibration_bins(dplyr::tbl(con, "d"), y, q))
  local <- bars_of(calibration_bins(d, y, q))
  expect_equal(sum(remote$events), sum(d$y))
  expect_lt(max(abs(cumsum(remote$others) - cumsum(local$others))), 0.01 * sum(local$others))
})

test_that("results without a histogram still plot, and say so", {
  old <- structure(calibration_bins(d, y, q), origin = NULL)
  expect_equal(
    colSums(bars_of(old)[c("events", "others")]),
    c(events = sum(d$y), others = sum(1 - d$y))
  )
  expect_match(
    gsub("\n", " ", autoplot(old, distribution = TRUE)$labels$caption),
    "evenly over each bin"
  )
  old <- structure(calibration_curve(d, y, q), origin = NULL)
  expect_message(autoplot(old, distribution = TRUE), "has no distribution")
})

test_that("the histogram turns with the axes", {
  plot <- autoplot(calibration_bins(d, y, q), distribution = TRUE)
  index <- Position(\(layer) inherits(layer$geom, "GeomFootHistogram"), plot$layers)
  withr::local_pdf(NULL)
  upright <- layer_grob(plot, index)[[1]]
  flipped <- layer_grob(plot + coord_flip(), index)[[1]]
  expect_equal(list(flipped$y, flipped$width), list(upright$x, upright$height))
})
