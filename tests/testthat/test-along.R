d <- events(1500)
d$day <- as.Date("2025-01-01") + d$age
d$time <- as.POSIXct("2025-03-01", "America/New_York") + 86400 * d$age + 600 * d$id
d$grade <- cut(d$p, c(0, 0.2, 0.4, 0.6, 1, 2), c("AA", "A", "B", "C", "D"), ordered_result = TRUE)

drifting <- function(n = 8000, from = as.Date("2025-07-01"), shift = 0.9) {
  x <- events(n, seed = 5)
  x$day <- as.Date("2025-01-01") + sample(0:364, n, TRUE)
  x$y <- stats::rbinom(n, 1, stats::plogis(stats::qlogis(x$p) + shift * (x$day >= from)))
  x
}
cumulative <- \(data, ...) calibration_curve(data, ..., method = "cumulative")
printed <- \(x) gsub("\\s+", " ", paste(utils::capture.output(print(x)), collapse = " "))

test_that("dates, times and durations are binned as their numbers, and keep their type", {
  whole_days <- structure(as.integer(d$day), class = c("IDate", "Date"))
  for (value in list(d$day, whole_days, d$time, as.POSIXlt(d$time), d$day - d$day[[1]])) {
    x <- calibration_bins(d, y, p, along = value, bins = list(4, bins_width(3)))
    plain <- calibration_bins(d, y, p, along = as.double(value), bins = list(4, bins_width(3)))
    expect_equal(x$observed, plain$observed)
    for (column in c("along", "lower", "upper")) {
      expect_equal(as.double(x[[column]]), plain[[column]])
      expect_s3_class(x[[column]], intersect(c("Date", "POSIXt", "difftime"), class(value)))
    }
    expect_silent(ggplot2::ggplot_build(autoplot(x, distribution = TRUE)))
  }
  expect_identical(attr(calibration_bins(d, y, p, along = time)$along, "tzone"), "America/New_York")
})

test_that("a bin of one day is that day, whatever its weights", {
  x <- calibration_bins(d, y, p, along = day, bins = 100, weights = w)
  expect_identical(x$along, sort(unique(d$day)))
})

test_that("edges may be dates, which beside times are midnights in their zone", {
  edges <- as.Date(c("2025-01-01", "2025-03-01", "2025-04-15", "2025-07-01"))
  rule <- bins_breaks(edges, closed = "left")
  x <- calibration_bins(d, y, p, along = day, bins = rule)
  expect_equal(x$n, as.vector(table(droplevels(cut(d$day, edges)))))
  expect_match(printed(x), "edges 2025-01-01, 2025-03-01")
  expect_identical(assign_bins(d$day, rule), as.integer(cut(d$day, edges)))
  x <- calibration_bins(d, y, p, along = time, bins = rule)
  expect_identical(format(x$lower, usetz = TRUE), c("2025-03-01 EST", "2025-04-15 EDT"))
  expect_refusal(calibration_bins(d, y, p, along = day - 60, bins = rule), "from 2025-01-01")
  expect_refusal(calibration_bins(d, y, p, along = age, bins = rule), "has dates.*numbers")
  expect_refusal(calibration_bins(d, y, p, along = .Date(as.double(time))), "another unit")
  expect_refusal(calibration_bins(d, y, p, bins = rule), "dates or times")
})

test_that("dates outlast verbs, binding and pooling", {
  x <- calibration_bins(d, y, p, along = day, bins = 4, by = site)
  bound <- dplyr::bind_rows(a = x, b = dplyr::filter(x, along > as.Date("2025-02-15")), .id = "run")
  expect_s3_class(ggplot2::layer_scales(autoplot(bound))$x, "ScaleContinuousDate")
  expect_equal(sum(summary(x)$n), nrow(d))
  expect_silent(ggplot2::ggplot_build(autoplot(x) + autolayer(calibration_metrics(d, y, p))))
  pooled <- calibration_pool(x, site, method = "imputations")
  expect_equal(pooled$along, .Date(as.vector(tapply(as.double(x$along), x$bin, mean))))
})

test_that("the verdicts name their dates", {
  x <- calibration_sensitivity(drifting(), y, p, along = day)
  expect_match(printed(x), "under-predicts for day from 2025-0[5-7]-.. to 2025-12-31")
  expect_s3_class(ggplot2::layer_scales(autoplot(x[x$n > 2000, ]))$x, "ScaleContinuousDate")
})

test_that("each level is a bin, and keeps its type", {
  x <- calibration_bins(d, y, p, along = grade)
  expect_identical(x$along, sort(unique(d$grade)))
  grouped <- calibration_bins(d, y, p, by = grade, bins = 1)
  expect_columns(x, as.list(grouped[c("n", "predicted", "observed", "conf_low", "z")]))
  expect_identical(calibration_bins(d, y, p, along = site)$along, c("north", "south", "west"))
  expect_identical(calibration_bins(d, y, p, along = age > 50)$along, c(FALSE, TRUE))
  expect_identical(nrow(calibration_bins(d, y, p, along = factor(id))), 40L)
  expect_message(calibration_bins(d, y, p, along = replace(site, 1:2, c(NA, ""))), "Dropped 2 rows")
  expect_message(calibration_bins(d, y, p, along = site, bins = 2), "`bins` is not used")
  expect_message(calibration_bins(d, y, p, along = format(day)), "as.Date")
  expect_refusal(calibration_sensitivity(d, y, p, along = site), "simultaneous")
})

test_that("the order of the levels changes no interval", {
  run <- \(levels) {
    calibration_bins(
      d,
      exp(amount / 8),
      exp(forecast / 8),
      along = factor(id %% 7, levels),
      weights = w
    )
  }
  shuffled <- run(c(3, 0, 6, 1, 5, 2, 4))
  expect_equal(shuffled$conf_high[order(as.character(shuffled$along))], run(0:6)$conf_high)
})

test_that("a level that alone is skewed has an interval that covers", {
  set.seed(1)
  x <- data.frame(sample = rep(1:400, each = 400), level = factor(1:4), p = 1)
  x$y <- ifelse(x$level == 2, stats::rlnorm(16e4, -0.72, 1.2), stats::rnorm(16e4, 1, 3))
  bins <- calibration_bins(x, y, p, along = level, by = sample, type = "continuous")
  expect_gt(min(tapply(bins$conf_low < 1 & bins$conf_high > 1, bins$along, mean)), 0.925)
})

test_that("grades are labelled points in one panel", {
  plot <- autoplot(calibration_bins(d, y, p, along = grade))
  built <- ggplot2::ggplot_build(plot)
  expect_identical(nrow(built$layout$layout), 1L)
  expect_identical(as.character(unlist(lapply(built$data, `[[`, "label"))), c("AA", "A", "B", "C"))
  gaps <- autoplot(calibration_bins(d, y, p, along = grade), view = "gap")
  expect_identical(ggplot2::layer_scales(gaps)$x$get_limits(), c("AA", "A", "B", "C"))
})

test_that("labels of points that coincide do not", {
  sizes <- cbind(rep(0.3, 6), 0.12)
  centres <- calibins:::spread_labels(matrix(0.2, 6, 2), sizes, c(4, 4))
  expect_true(all(stats::dist(centres[, 1]) >= 0.3 | stats::dist(centres[, 2]) >= 0.12))
  expect_true(all(centres - sizes / 2 >= 0))
})

test_that("the cumulative curve is the running sum, read after each day", {
  x <- cumulative(d, y, p, along = day, weights = w)
  expect_identical(x$along, sort(unique(d$day)))
  expect_equal(x$cumulative, cumsum(as.vector(tapply(d$w * (d$y - d$p), d$day, sum))) / sum(d$w))
  expect_equal(cumulative(d, y, p)$cumulative, cumsum((d$y - d$p)[order(d$p)]) / nrow(d))
  expect_equal(
    cumulative(d, y, p, along = day, counts = k)[-1],
    cumulative(repeated(d), y, p, along = day)[-1]
  )
  expect_message(
    at <- cumulative(d, y, p, along = day, weights = w, at = x$along[c(9, 1)] - 0:1),
    "beyond"
  )
  expect_equal(at$cumulative, c(NA, x$cumulative[[9]]))
})

test_that("a long curve keeps its extremes and its end", {
  x <- events(9000)
  sums <- cumsum((x$y - x$q)[order(x$w)]) / 9000
  curve <- cumulative(x, y, q, along = w)
  expect_lt(nrow(curve), 1010)
  expect_equal(
    c(range(curve$cumulative), curve$cumulative[[nrow(curve)]]),
    c(range(sums), sums[[9000]])
  )
})

test_that("the tests along a variable are those of their formulas", {
  x <- calibration_test(d, y, p, along = day, bins = 5)
  sums <- c(0, cumsum(tapply(d$y - d$p, d$day, sum))) / sqrt(sum(d$p * (1 - d$p)))
  statistic <- \(test) x$statistic[x$test == test]
  expect_equal(statistic("kuiper"), diff(range(sums)))
  expect_equal(statistic("kolmogorov_smirnov"), max(abs(sums)))
  expect_equal(
    statistic("hosmer_lemeshow"),
    sum(calibration_bins(d, y, p, along = day, bins = 5)$z^2)
  )
  expect_message(calibration_test(d, y, p, along = grade, tests = "jeffreys"), "use `by`")
})

designs <- list(
  quote(list(y, p)),
  quote(list(y, p, cluster = id, weights = w)),
  quote(list(amount, forecast, weights = w)),
  quote(list(y * (id == 1), p / 50)),
  quote(list(survival::Surv(pmin(2 - 1.5 * y * p, 4 * w), y * (p > 0.05)), p, horizon = 1.9))
)

test_that("the order of tied rows changes nothing, and the band is the test's", {
  for (design in designs) {
    run <- \(f, data, ...) rlang::inject(f(data, !!!as.list(design)[-1], along = day, ...))
    tests <- \(data) run(calibration_test, data, tests = c("kuiper", "kolmogorov_smirnov"))
    expect_equal(tests(d[sample(nrow(d)), ])$p_value, tests(d)$p_value)
    expect_equal(run(cumulative, d[sample(nrow(d)), ])[-1], run(cumulative, d)[-1])
    p_value <- tests(d)$p_value[[2]]
    leaves <- \(tail) {
      with(
        run(cumulative, d, level = 1 - tail),
        any(cumulative < null_low | cumulative > null_high)
      )
    }
    if (p_value > 0.01 && p_value < 0.9) {
      expect_identical(c(leaves(p_value - 0.005), leaves(p_value + 0.005)), c(FALSE, TRUE))
    }
  }
})

test_that("the sentence names the day on which a drift starts, and only if there is one", {
  x <- cumulative(drifting(), y, p, along = day)
  expect_match(
    printed(x),
    "under-predicts by 0.1. on average for day from about 2025-0(6-2|6-3|7-0). on"
  )
  expect_match(autoplot(x)$labels$caption, "2025-0[67]")
  expect_match(printed(x[1:100, ]), "This part of the curve stays")
  expect_match(printed(cumulative(drifting(shift = 0), y, p, along = day)), "no drift")
  expect_match(
    printed(cumulative(drifting(from = -Inf, shift = -0.5), y, p, along = day)),
    "over-predicts.*no clear start"
  )
  bound <- dplyr::bind_rows(a = x, b = cumulative(d, y, p, along = day), .id = "run")
  expect_match(printed(bound), "a, p: The curve leaves.*b, p: The curve stays")
  expect_refusal(calibration_pool(bound, run, method = "imputations"), "is not implemented")
})

test_that("recent cases that are followed for less time are no drift", {
  set.seed(3)
  n <- 20000
  x <- data.frame(day = sample(365, n, TRUE), hazard = stats::rlnorm(n, -1, 0.6))
  x$exit <- stats::rexp(n, x$hazard)
  x$y <- with(x, survival::Surv(pmin(exit, (380 - day) / 100), exit < (380 - day) / 100))
  expect_message(
    curve <- cumulative(x, y, 1 - exp(-hazard), along = day, horizon = 1),
    "follow-up ends"
  )
  expect_match(printed(curve), "no drift")
  expect_true(
    all(is.na(curve$cumulative[curve$along > 295])) && !anyNA(curve$cumulative[curve$along < 270])
  )
})

test_that("clusters that share their errors keep the tests' size", {
  set.seed(2)
  x <- data.frame(sample = rep(1:100, each = 600), id = rep(1:3000, each = 20), p = 0)
  x$y <- stats::rnorm(3000)[x$id] + stats::rnorm(6e4)
  x$day <- x$id %% 30 + sample(10, 6e4, TRUE)
  size <- \(...) mean(calibration_test(x, y, p, along = day, by = sample, ...)$p_value < 0.05)
  expect_lt(size(cluster = id), 0.09)
  expect_gt(size(), 0.5)
})

test_that("a smooth curve along a variable is least squares on its spline", {
  x <- calibration_curve(d, y, p, along = day, df = 1)
  line <- \(formula) unname(stats::predict(stats::lm(formula, d), data.frame(day = x$along)))
  expect_equal(x$observed, line(y ~ day))
  expect_equal(x$predicted, line(p ~ day))
  expect_true(all(x$conf_low < x$observed & x$observed < x$conf_high))
  lowess <- calibration_curve(d, y, p, along = age, method = "lowess")
  reference <- stats::lowess(d$age, d$y, iter = 0)
  expect_equal(lowess$observed, reference$y[match(lowess$along, reference$x)])
  expect_refusal(calibration_curve(d, y, p, along = grade), "cumulative")
  expect_refusal(calibration_curve(d, y, p, along = day, method = "isotonic"), "need not rise")
  expect_refusal(calibration_curve(d, y, p, along = 0 * age), "`along` is constant")
})

test_that("the first of a month belongs to that month, unless bins are closed on the right", {
  d <- data.frame(day = as.Date("2025-01-01") + 0:89, y = 0:1, p = 0.5)
  months <- seq(as.Date("2025-01-01"), by = "month", length.out = 4)
  sizes <- \(bins) calibration_bins(d, y, p, along = day, bins = bins)$n
  expect_equal(sizes(bins_breaks(months)), c(31, 28, 31))
  expect_equal(sizes(bins_breaks(months, closed = "right")), c(32, 28, 30))
  expect_error(sizes("month"), "calendar periods")
})

test_that("a period is read whole, and other calendars are told what to become", {
  skip_if_not_installed("lubridate")
  d <- data.frame(days = 1:40, y = 0:1, p = 0.5)
  x <- calibration_bins(d, y, p, along = lubridate::days(days), bins = 2)
  expect_equal(x$along, c(10.5, 30.5) * 86400)
  expect_equal(calibration_bins(d, lubridate::minutes(days), days, bins = 1)$observed, 20.5 * 60)
  expect_equal(calibration_bins(d, y, p, by = lubridate::days(days %/% 11))$n, c(10, 11, 11, 8))
  quarter <- vctrs::new_rcrd(list(quarter = d$days), class = "quarter")
  expect_error(calibration_bins(d, y, p, along = quarter), "make it a <Date>")
})

test_that("a running sum along text says in which order it runs", {
  d <- data.frame(month = rep(1:12, 20), y = rep(0:1, each = 120), p = 0.5)
  curve <- \(along) calibration_curve(d, y, p, along = !!along, method = "cumulative")
  expect_message(curve(month.name[d$month]), 'alphabetical order: "April", "August"')
  expect_message(curve(paste0("2025-", d$month)), "alphabetical order")
  expect_message(calibration_test(d, y, p, along = month.abb[month]), "alphabetical order")
  expect_no_message(curve(sprintf("2025-%02d", d$month)))
  expect_no_message(curve(factor(month.name[d$month], month.name)))
  days <- format(as.Date("2025-01-01") + 1:240, "%d.%m.%Y")
  expect_message(calibration_bins(d, y, p, along = days), "as.Date")
})

test_that("a place far from zero keeps the digits that tell it from the others", {
  d <- data.frame(year = 2025 + 0:99 / 100, events = rep(c(10, 40), c(60, 40)), p = 0.1)
  x <- calibration_curve(d, cbind(events, 100 - events), p, along = year, method = "cumulative")
  expect_output(print(x), "about\\s+2025.6\\s")
})

test_that("a grade's label is not put nearer to another grade's point", {
  at <- cbind(c(1, 1.1, 0.9), c(1, 1.15, 1.3))
  centres <- spread_labels(at, cbind(rep(0.3, 3), 0.12), c(4, 4))
  for (i in 1:3) {
    gaps <- pmax(abs(t(at) - centres[i, ]) - c(0.15, 0.06), 0)
    expect_equal(which.min(colSums(gaps^2)), i)
  }
})

test_that("a grade's label keeps off the diagonal and its own interval", {
  at <- cbind(1:3, 1:3 + 0.1)
  size <- c(0.3, 0.12)
  centres <- spread_labels(at, rbind(size, size, size), c(4, 4), cbind(0:1, 0:1), cbind(at, 0, 1))
  expect_true(all(abs(centres[, 1] - centres[, 2]) > sum(size) / 2))
  expect_true(all(abs(centres[, 1] - at[, 1]) > size[[1]] / 2))
})

test_that("the axis of a short stretch of time names its year, or its day", {
  title <- \(x) autoplot(calibration_bins(d, y, p, along = x))$labels$x
  start <- as.Date("2025-01-01")
  expect_identical(title(start + d$age), "x (2025)")
  expect_identical(title(start + d$age - 50), "x (2024 to 2025)")
  expect_identical(title(start + 100 * d$age), "x")
  expect_identical(title(as.POSIXct("2025-03-01", "Asia/Tokyo") + 60 * d$age), "x (2025-03-01)")
})
