# The running sum of a table, against that of the same rows in memory.
test_engine_cumulative <- function(engine, copy) {
  d <- events(3000)
  d$day <- as.Date("2025-01-01") + sample(0:199, nrow(d), TRUE)
  d$drifted <- stats::rbinom(nrow(d), 1, ifelse(d$day < "2025-05-01", d$p, sqrt(d$p)))
  d$clock <- stats::rlnorm(nrow(d), 0, 2)
  d$grade <- round(d$p * 4 + 0.5) / 5
  d$rare <- stats::rbinom(nrow(d), 1, d$p / 200)
  d$span <- stats::runif(nrow(d), 0.2, 2)
  d$cost <- stats::rbinom(nrow(d), 1, 0.3) * stats::rexp(nrow(d), 0.3 / (d$grade * d$span))
  d$day[1:5] <- NA
  table <- copy(d, "running")

  same <- function(f, ...) {
    withr::local_options(cli.progress_show_after = Inf)
    runs <- lapply(list(table, d), function(data) {
      run <- testthat::evaluate_promise(f(data, ...))
      shown <- utils::capture.output(print(run$result, n = 0))
      list(as.list(as.data.frame(run$result))[names(run$result)], run$messages, shown)
    })
    testthat::expect_equal(runs[[1]], runs[[2]], tolerance = 1e-8)
    invisible(runs[[1]])
  }
  curve <- \(...) calibration_curve(..., method = "cumulative")
  tests <- \(...) calibration_test(..., tests = c("kuiper", "kolmogorov_smirnov"))
  check <- function(what, code) {
    rlang::inject(test_that(!!paste0(engine, ": ", what), !!substitute(code)), parent.frame())
  }

  check("the running sum names the date of a drift", {
    shown <- same(curve, drifted, p, along = as.Date(day))[[3]]
    testthat::expect_match(paste(shown, collapse = " "), "from\\s+about\\s+2025-0[45]")
    same(tests, y, c(p, q), along = as.Date(day), by = site, counts = k)
    same(curve, cbind(k, 4 - k), p, along = as.Date(day))
  })
  check("the running sum has the law of its design", {
    same(curve, y, p, weights = w, by = site)
    same(tests, y, p, weights = 1 + 4 * (1 - y))
    same(tests, cost, grade * span, type = "amount", exposure = span, weights = w, along = clock)
  })
  check("a coarse running sum is simulated as it is in memory", {
    same(tests, rare, p / 200, along = clock)
    same(tests, y, grade, weights = w)
    same(tests, cost / span, grade)
    same(curve, amount, forecast, along = site)
  })
  check("a large table's running sum is exact where it is read", {
    local_internal("cell_budget", 200)
    same(curve, drifted, p, along = clock)
    same(curve, amount, forecast, along = clock, at = c(0.5, 1, 1e9))
    same(tests, y, p, by = site)
  })
}
