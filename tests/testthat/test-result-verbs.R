skip_if_not_installed("dplyr")

d <- events()
few <- events(200, 2)
header <- function(x) tibble::tbl_sum(x)
quietly <- suppressMessages

one_of_each <- function(data) {
  list(
    calibration_bins(data, y, q, bins = 4),
    calibration_curve(data, y, q),
    calibration_metrics(data, y, q, metrics = c("brier", "slope")),
    calibration_test(data, y, q, tests = c("spiegelhalter", "hosmer_lemeshow")),
    calibration_sensitivity(data, y, q, bins = 3),
    calibration_compare(data, y, c(p, q), metrics = c("brier", "auc"), times = 20)
  )
}

test_that("the header counts the cases behind the rows that are left", {
  d$p[which(d$site == "south")[1:5]] <- NA
  north <- paste(sum(d$site == "north"), "used")
  for (f in list(calibration_bins, calibration_curve, calibration_metrics, calibration_test)) {
    x <- quietly(f(d, y, p, by = site))
    expect_identical(header(x)[["Cases"]], "595 used, 5 dropped as missing")
    expect_identical(header(x[x$site == "north", ])[["Cases"]], north)
  }
  models <- quietly(calibration_metrics(d, y, c(p, q), metrics = "brier"))
  expect_identical(header(models[2, ])[["Cases"]], "600 used, none dropped")
  expect_identical(header(head(calibration_bins(d, y, q), 2))[["Cases"]], "120 used, none dropped")
  counted <- calibration_metrics(d, y, q, by = site, counts = k, metrics = "brier")
  expect_match(header(counted[1, ])[["Cases"]], paste0("^", sum(d$k[d$site == "north"]), " used"))
  expect_named(header(models[0, ]), "Calibration metrics")
})

test_that("classes each have all the cases, and top labels share them", {
  multi <- classes()
  each <- calibration_metrics(multi, y, good, metrics = "ece")
  expect_match(header(each[1:2, ])[["Cases"]], "^500 used")
  top <- calibration_metrics(multi, y, good, type = "top_label", metrics = "ece")
  expect_match(header(top)[["Cases"]], "^500 used")
  expect_match(header(top[1, ])[["Cases"]], paste0("^", sum(max.col(multi$good) == 1), " used"))
})

test_that("a database's groups are counted as those in memory are", {
  skip_if_not_installed("dbplyr")
  skip_if_not_installed("RSQLite")
  connection <- withr::local_db_connection(DBI::dbConnect(RSQLite::SQLite()))
  DBI::dbWriteTable(connection, "d", d)
  for (metric in c("brier", "ece")) {
    x <- calibration_metrics(dplyr::tbl(connection, "d"), y, p, by = site, metrics = metric)
    expect_match(header(x[3, ])[["Cases"]], paste0("^", sum(d$site == "west"), " used"))
  }
})

test_that("a comparison counts its pairs", {
  d$p[1:100] <- NA
  d$q[51:200] <- NA
  x <- quietly(calibration_compare(
    d,
    y,
    c(p, q, flat = w * 0 + 0.4),
    metrics = "brier",
    times = 20
  ))
  expect_identical(header(x[1, ])[["Cases"]], "400 used, 200 dropped as missing")
  expect_identical(header(x[2, ])[["Cases"]], "500 used, 100 dropped as missing")
})

test_that("rules, methods and reasons leave the header with their rows", {
  x <- calibration_bins(d, y, c(p, tied = round(p, 1)), bins = c(3, 20))
  expect_identical(header(x[x$n_bins == 3, ])[["Bins"]], "3 equal-count bins, ties kept together")
  expect_match(header(x[x$model == "tied", ])[["Fewer bins"]], "20 bins")
  expect_false("Fewer bins" %in% names(header(x[x$model == "p", ])))

  d$y[d$site == "north"] <- 0
  x <- quietly(calibration_metrics(d, y, p, by = site, metrics = c("ece", "ici", "auc")))
  expect_match(header(x[x$metric == "auc", ])[["Missing"]], '^No auc for "north, p"')
  expect_named(
    header(x[x$metric == "auc" & x$site == "west", ]),
    c("Calibration metrics", "Outcome", "Cases", "Events", "Interval")
  )
  expect_false("Interval" %in% names(header(x[c("model", "metric", "estimate")])))
})

test_that("the horizon in the header and on the axes is that of the rows", {
  skip_if_not_installed("survival")
  x <- calibration_bins(
    gbsg_risks(),
    survival::Surv(time, status),
    c(early, risk),
    horizon = c(730, 1825),
    bins = 3
  )
  early <- dplyr::filter(x, horizon == 730)
  expect_no_match(header(early)[["Outcome"]], "1825")
  expect_identical(autoplot(early)$labels$x, "Predicted risk by time 730")
})

test_that("no sentence clears the stretches that were filtered out", {
  x <- calibration_sensitivity(events(2000), y, q)
  said <- \(rows) paste(trimws(utils::capture.output(print(rows))), collapse = " ")
  expect_match(said(x), "Elsewhere, no single")
  calm <- x[x$verdict == "no evidence", ]
  expect_match(said(calm), "^q: For predictions from [^A-Z]*, no single bin's gap stands out")
  expect_no_match(said(x[-1, ]), "Elsewhere")
  high <- x[x$verdict == "over-predicts", ]
  expect_true(all(autoplot(high)$data$.upper >= min(high$lower)))
})

test_that("a column that was added is no key, but may be a label", {
  marked <- \(data, name) {
    dplyr::mutate(calibration_bins(data, y, q), clear = abs(z) > 2, sample = name)
  }
  x <- marked(d, "all")
  expect_identical(summary(x), summary(calibration_bins(d, y, q)))
  expect_equal(summary(do.call(rbind, split(x, x$clear))), summary(x))
  both <- summary(dplyr::bind_rows(x, marked(few, "few")))
  expect_identical(as.list(both[c(1, 4)]), list(sample = c("all", "few"), n = c(600, 200)))
  expect_identical(summary(rbind(x, marked(d, "again")))$sample, c("all", "again"))
})

test_that("groups stay apart when their key is renamed, dropped or overwritten", {
  x <- calibration_bins(d, y, p, by = site)
  expect_identical(summary(dplyr::select(x, -site)), summary(x))
  expect_identical(summary(dplyr::rename(x, area = site))$area, summary(x)$site)
  expect_identical(summary(dplyr::mutate(x, site = "any"))$n, summary(x)$n)
})

test_that("the summary names a column that it misses, and needs no other", {
  x <- calibration_bins(d, y, p, weights = w)
  for (name in c("weight", "gap_sd", "gap", "expected_total")) {
    expect_refusal(summary(x[names(x) != name]), paste0('needs: "', name))
  }
  expect_identical(summary(dplyr::select(x, -z, -std_error, -lower)), summary(x))
  expect_refusal(summary(dplyr::select(calibration_bins(d, y, p), -expected_sd)), "expected_sd")
})

test_that("every class binds, and the header says what holds for which table", {
  later <- function(data) {
    by_site <- calibration_metrics(data, y, q, by = site, metrics = c("brier", "slope"))
    list(
      calibration_validate(data, y, \(train, test) test$q, "cv", 2, 2, metrics = c("brier", "auc")),
      calibration_pool(by_site, site)
    )
  }
  pairs <- Map(list, c(one_of_each(d), later(d)), c(one_of_each(few), later(few)))
  for (pair in pairs) {
    both <- rbind(pair[[1]], pair[[2]], make.row.names = FALSE, stringsAsFactors = FALSE)
    expect_identical(class(both), class(pair[[1]]))
    expect_identical(names(both), names(pair[[1]]))
    expect_match(header(both)[["Cases"]], "^600 used.*\\(Table 1\\); 200 used.*\\(Table 2\\)$")
    named <- dplyr::bind_rows(big = pair[[1]], small = pair[[2]], .id = "set")
    expect_match(header(named)[["Cases"]], "\\(big\\); 200 used.*\\(small\\)$")
    expect_identical(header(named[named$set == "small", ])[-1], header(pair[[2]])[-1])
    expect_identical(rbind(pair[[1]][1, ], pair[[1]][-1, ]), pair[[1]])
  }
})

test_that("`.id` keeps apart the parts of one result", {
  x <- calibration_bins(d, y, p, bins = 4)
  both <- dplyr::bind_rows(all = x, low = head(x, 1), .id = "part")
  expect_match(header(both)[["Cases"]], "^600 used.*\\(all\\); 150 used.*\\(low\\)$")
  expect_identical(summary(both)$n, c(600, 150))
})

test_that("rows of unknown origin are not described as the others are", {
  x <- calibration_bins(d, y, p)
  other <- calibration_bins(few, y, p, weights = w)
  both <- dplyr::bind_rows(x, tibble::as_tibble(other))
  expect_match(header(both)[["Outcome"]], "not recorded \\(Table 2\\)")
  expect_equal(summary(both)$ece, c(summary(x)$ece, summary(other)$ece))
})

test_that("results are ordinary tables to other tools", {
  x <- calibration_bins(d, y, p, by = site, bins = 2)
  file <- withr::local_tempfile()
  utils::write.csv(rbind(x, x), file, row.names = FALSE)
  expect_named(utils::read.csv(file), names(x))
  each <- dplyr::summarise(
    dplyr::group_by(d, site),
    calibration_metrics(truth = y, estimate = p, metrics = "brier")
  )
  expect_equal(each$estimate, calibration_metrics(d, y, p, by = site, metrics = "brier")$estimate)
})

test_that("stored tables print, summarise and plot, alone and bound to new ones", {
  new <- calibration_bins(d, y, c(new = p), bins = 3)
  for (file in c("format-1.rds", "bins-2.rds")) {
    stored <- readRDS(test_path("fixtures", file))
    expect_identical(header(stored$bins)[-1], stored$header[-1])
    west <- stored$bins[stored$bins$site == "west", ]
    expect_match(header(west)[["Cases"]], paste0("^", utils::tail(stored$summary$n, 1), " used"))
    both <- dplyr::bind_rows(new, stored$bins)
    expect_match(header(both)[["Design"]], "^weighted by w \\(")
    expect_equal(
      summary(both)$if_calibrated,
      c(summary(new)$if_calibrated, stored$summary$if_calibrated)
    )
    expect_silent(ggplot2::ggplot_build(autoplot(both)))
  }
})

test_that("tables of every class work with no more than version 0.1.0 stored", {
  for (x in one_of_each(d)) {
    stored <- structure(x, origin = NULL)
    lines <- c("Outcome", "Cases", "Interval")
    expect_identical(header(stored)[lines], header(x)[lines])
    expect_output(print(rbind(stored, x)), "several tables")
    if (!inherits(x, c("calibration_test", "calibration_metrics"))) {
      expect_identical(
        ggplot2::ggplot_build(autoplot(stored))$data,
        ggplot2::ggplot_build(autoplot(x))$data
      )
    }
  }
})

test_that("numbers in labels follow the decimal mark", {
  x <- calibration_metrics(d, y, p, metrics = "slope")
  withr::local_options(OutDec = ",")
  expect_match(metric_lines(x), "^Slope [01],[0-9]{2} \\([01],[0-9]{2} to [01],[0-9]{2}\\)$")
})

test_that("a table of all the cases is not taken for those with a missing key", {
  d <- events()
  both <- dplyr::bind_rows(calibration_bins(d, y, p), calibration_bins(d, y, p, by = site))
  expect_identical(as.character(summary(both)$site), c("(all)", "north", "south", "west"))
})
