# One suite for every database engine. `copy` puts a data frame in the engine
# and returns the lazy table.
test_engine <- function(engine, copy) {
  d <- events(3000)
  d$tied <- round(d$p, 1)
  d$spike <- pmax(d$p - 0.4, 0)
  d$tiny <- exp(-300 * d$p)
  d$answer <- c("it's \\ no", "it's yes", "", NA)[ifelse(d$id > 38, d$id - 36, d$y + 1)]
  d$holes <- replace(d$q, 1:40, c(NA, NaN))
  d$site[d$id == 1] <- NA
  d$site[d$id == 2] <- "d'ici"
  d$flag <- d$y == 1
  d$order <- d$id %% 3L
  d$big <- 2000000000L - d$id
  d$offset <- 1e9 + d$amount / 10
  d$spread <- 10^(9 * d$p) * (1 + d$q / 1e3)
  table <- copy(d, "events")
  multi <- classes(800)[1:4]
  multi$y <- as.character(multi$y)
  multi_table <- copy(multi, "classes")

  same <- function(f, ..., local = d, remote = table, tolerance = 1e-9) {
    withr::local_options(cli.progress_show_after = Inf)
    expected <- testthat::evaluate_promise(f(local, ...))
    found <- testthat::evaluate_promise(f(remote, ...))
    testthat::expect_identical(found$messages, expected$messages)
    testthat::expect_equal(
      as.list(found$result)[-1],
      as.list(expected$result)[-1],
      tolerance = tolerance
    )
    testthat::expect_equal(as.character(found$result[[1]]), as.character(expected$result[[1]]))
    testthat::expect_identical(
      attr(found$result, "about")$used,
      attr(expected$result, "about")$used
    )
  }
  check <- function(what, code) {
    rlang::inject(
      testthat::test_that(!!paste0(engine, ": ", what), !!substitute(code)),
      parent.frame()
    )
  }
  rules <- list(
    c(3, 10),
    bins_width(7),
    bins_width("auto", "data", "left", min_n = 150),
    bins_breaks(c(0, 0.3, 1))
  )

  check("every rule is exact on every shape", {
    same(calibration_bins, y, c(p, tied, spike, tiny), bins = rules)
  })
  check("few distinct predictions each get a bin", {
    same(calibration_bins, y, c(tied, ifelse(id == 1, 0.5, tied / 1e6)), bins = c(11, 22))
  })
  check("labels, booleans and missing values", {
    same(calibration_bins, answer, c(p, holes), event = "it's yes", bins = 4)
    same(calibration_bins, answer, 1 - p, event = "it's \\ no", bins = 4)
    same(
      calibration_bins,
      y,
      c(pmin(holes, 0.9), pmax(holes, 0.1), ifelse(holes > 0.9, 0.9, holes)),
      bins = 3
    )
    same(calibration_bins, flag, p, bins = 4, interval = "exact")
  })
  check("groups, weights, counts and along", {
    same(calibration_bins, y, tied, by = c(site, order), counts = k, bins = 3)
    same(
      calibration_bins,
      amount,
      forecast,
      weights = w,
      along = age,
      bins = list(5, bins_width(4))
    )
    same(calibration_bins, cbind(k, order), p, weights = w)
    same(
      calibration_bins,
      y,
      p,
      local = dplyr::group_by(d, site),
      remote = dplyr::group_by(table, site)
    )
  })
  check("integers neither divide as integers nor overflow", {
    same(calibration_bins, y, c(order / (k + 3L), plogis(forecast - 50)), bins = 3)
    same(calibration_bins, y, p, counts = big, bins = 3)
  })
  check("outcomes keep their variance at any size", {
    same(calibration_bins, offset, 1e9 + forecast / 10, tolerance = 1e-6)
    x <- calibration_bins(table, spread, p, bins = 20)
    testthat::expect_equal(
      x$std_error / calibration_bins(d, spread, p, bins = 20)$std_error,
      rep(1, 20)
    )
  })
  check("classes", {
    for (type in c("classwise", "confidence", "top_label")) {
      same(
        calibration_bins,
        y,
        c(c, a, b),
        type = type,
        bins = 3,
        local = multi,
        remote = multi_table
      )
      scores <- c("accuracy", "brier", "log_loss", "sensitivity")
      same(
        calibration_metrics,
        y,
        c(c, a, b),
        type = type,
        metrics = scores,
        local = multi,
        remote = multi_table
      )
    }
  })
  check("FLOAT and DECIMAL columns", {
    typed <- dplyr::mutate(
      dplyr::transmute(table, outcome = y, tied = tied, eighths = floor(p * 8) / 8),
      decimal = dbplyr::sql("CAST(tied AS DECIMAL(4, 2))"),
      single = dbplyr::sql("CAST(eighths AS REAL)")
    )
    local <- transform(d, outcome = y, decimal = tied, single = floor(p * 8) / 8)
    same(calibration_bins, outcome, c(decimal, single), bins = 5, local = local, remote = typed)
  })
  check("sensitivity, and the metrics and tests that need only sums", {
    same(calibration_sensitivity, y, q, bins = c(4, 8))
    sums <- c(
      "oe_ratio",
      "mean_gap",
      "ece",
      "rmsce_debiased",
      "brier",
      "log_loss",
      "accuracy",
      "sensitivity",
      "specificity"
    )
    same(
      calibration_metrics,
      y,
      c(q, spike),
      metrics = sums,
      by = order,
      weights = w,
      tolerance = 1e-7
    )
    same(
      calibration_metrics,
      offset,
      1e9 + forecast / 10,
      metrics = c("mean_gap", "mse"),
      tolerance = 1e-6
    )
    same(
      calibration_metrics,
      spread,
      10^(9 * p),
      weights = w,
      metrics = c("oe_ratio", "ece", "mse"),
      tolerance = 1e-6
    )
    same(calibration_test, y, p, tests = c("hosmer_lemeshow", "spiegelhalter"), counts = k)
    testthat::expect_identical(
      calibration_test(table, y, p)$test,
      c("hosmer_lemeshow", "spiegelhalter")
    )
  })
  check("bad input and what needs the rows are refused", {
    expect_refusal(calibration_bins(table, y, 100 * p), "Found [0-9,]+ values.*percent")
    expect_refusal(calibration_bins(table, y + 1, p), "1, 2")
    expect_refusal(calibration_bins(table, answer, p), "it's yes.*`event`")
    expect_refusal(calibration_bins(table, y, site), "not text")
    expect_refusal(calibration_bins(table, y, p, weights = w - 1), "negative")
    expect_refusal(calibration_bins(table, y, p, counts = w), "whole")
    expect_refusal(calibration_bins(table, y, p, bins = bins_breaks(c(0, 0.5))), "must cover")
    expect_refusal(calibration_bins(dplyr::filter(table, p > 2), y, p), "no usable rows")
    expect_refusal(calibration_bins(table, y, runif(3000)), "columns of the database table")
    expect_refusal(calibration_bins(table, y, p * d$q), "columns of the database table")
    expect_refusal(calibration_bins(table, y, p, bins = bins_quantile(5, "split")), "no row order")
    expect_refusal(calibration_bins(table, y, p, cluster = id), "needs the rows")
    expect_refusal(calibration_metrics(table, y, p, metrics = "auc"), "needs the rows")
    for (f in c(calibration_curve, calibration_compare, recalibrate)) {
      expect_refusal(f(table, y, c(p, q)), "needs the rows")
    }
  })
  check("a table that changes between scans is an error", {
    # A different sample of the rows answers each query.
    random <- dbplyr::sql(if (engine == "SQLite") "(ABS(RANDOM()) % 1000) / 1000.0" else "RANDOM()")
    shifting <- dplyr::filter(dplyr::mutate(table, chance = !!random), chance < 0.5)
    expect_refusal(calibration_bins(shifting, y, p), "changed while it was being read")
  })
}
