d <- events()
x <- calibration_bins(d, y, c(p, q), bins = c(4, 8))
header <- function(x) tibble::tbl_sum(x)

test_that("the header says what a report must", {
  d$grade <- c("mild", "none", "severe")[1 + d$id %% 3]
  d$p[1:2] <- NA
  x <- suppressMessages(calibration_bins(
    d,
    grade,
    round(p, 1),
    event = "severe",
    bins = 30,
    weights = w
  ))
  expect_identical(header(x)[["Outcome"]], 'grade, event "severe", non-events "mild", "none"')
  expect_identical(header(x)[["Cases"]], "598 used, 2 dropped as missing")
  expect_identical(header(x)[["Bins"]], "30 equal-count bins, ties kept together")
  expect_identical(header(x)[["Interval"]], "95% Wilson")
  expect_match(header(x)[["Fewer bins"]], "tied values stay together")
  expect_output(print(x), "weighted by w")
  expect_match(
    header(calibration_bins(d, y, q, bins = bins_width(5)))[["Bins"]],
    "from 0 to 1, closed on the right"
  )
})

test_that("the table survives dplyr, subsetting and saving, and still plots", {
  skip_if_not_installed("dplyr")
  file <- withr::local_tempfile()
  saveRDS(x, file)
  expect_identical(readRDS(file), x)
  changed <- list(
    dplyr::filter(x, bin > 1),
    dplyr::arrange(x, gap),
    dplyr::mutate(x, big = z > 2),
    dplyr::select(x, -z),
    x[1:3, ],
    head(x),
    rbind(x[1:2, ], x[3:4, ]),
    dplyr::bind_rows(x, calibration_bins(d, y, c(half = p / 2)))
  )
  for (table in changed) {
    expect_s3_class(table, "calibration_bins")
    expect_identical(header(table)[["Outcome"]], header(x)[["Outcome"]])
    expect_silent(ggplot2::ggplot_build(autoplot(table)))
  }
})

test_that("without its columns it is a plain tibble", {
  skip_if_not_installed("dplyr")
  plain <- list(
    x[1:3],
    dplyr::select(x, -observed),
    dplyr::rename(x, rate = observed),
    dplyr::count(x, model)
  )
  x$predicted <- NULL
  for (table in c(plain, list(x))) {
    expect_identical(class(table), c("tbl_df", "tbl", "data.frame"))
    expect_null(attr(table, "about"))
  }
})

test_that("tables bound together are described and drawn as what they are", {
  skip_if_not_installed("dplyr")
  first <- calibration_bins(d[1:200, ], y, p, bins = 3)
  second <- calibration_bins(d[-(1:200), ], y, p, bins = 3, interval = "exact")
  both <- dplyr::bind_rows(train = first, test = second, .id = "set")
  expect_match(header(both)[["Combined"]], "several tables")
  expect_match(header(rbind(first, second))[["Combined"]], "several tables")
  expect_equal(summary(both)$n, c(200, 400))
  expect_setequal(ggplot2::ggplot_build(autoplot(both))$layout$layout$set, c("train", "test"))
})

test_that("grouping keeps the class, and bins that can't be told apart are refused", {
  skip_if_not_installed("dplyr")
  grouped <- dplyr::filter(dplyr::mutate(dplyr::group_by(x, model), share = n / sum(n)), bin > 1)
  expect_equal(sum(grouped$share), 2 * (3 / 4 + 7 / 8) / 2)
  expect_silent(ggplot2::ggplot_build(autoplot(dplyr::ungroup(grouped))))
  expect_false(inherits(dplyr::summarise(grouped, n = sum(n)), "calibration_bins"))
  expect_refusal(summary(dplyr::bind_rows(x, x)), "more than once")
  weighted <- calibration_bins(d, y, c(heavy = p), weights = w, bins = 4)
  expect_equal(
    summary(dplyr::bind_rows(x, weighted))$if_calibrated,
    c(summary(x)$if_calibrated, summary(weighted)$if_calibrated)
  )
  expect_identical(nrow(summary(calibration_bins(d, y, p, by = c(weight = site)))), 3L)
})
