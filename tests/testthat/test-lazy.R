skip_if_not_installed("dbplyr")
skip_if_not_installed("dplyr")

copier <- function(connection) {
  function(data, name) {
    DBI::dbWriteTable(connection, name, data)
    dplyr::tbl(connection, name)
  }
}

if (rlang::is_installed("RSQLite")) {
  sqlite <- withr::local_db_connection(DBI::dbConnect(RSQLite::SQLite()))
  test_engine("SQLite", copier(sqlite))
}
if (rlang::is_installed("duckdb")) {
  duck <- withr::local_db_connection(DBI::dbConnect(duckdb::duckdb()))
  test_engine("DuckDB", copier(duck))
}

test_that("text in a numeric column of SQLite is not read as zero", {
  skip_if_not_installed("RSQLite")
  table <- copier(sqlite)(events(20), "stray")
  DBI::dbExecute(sqlite, "UPDATE stray SET p = 'n/a' WHERE rowid = 3")
  expect_refusal(calibration_bins(table, y, p), "not text.*n/a")
})

test_that("read-only access is enough, and a lost connection is an error", {
  skip_if_not_installed("RSQLite")
  file <- withr::local_tempfile()
  withr::with_db_connection(
    list(writer = DBI::dbConnect(RSQLite::SQLite(), file)),
    copier(writer)(events(), "d")
  )
  reader <- DBI::dbConnect(RSQLite::SQLite(), file, flags = RSQLite::SQLITE_RO)
  DBI::dbExecute(reader, "PRAGMA query_only = ON")
  table <- dplyr::tbl(reader, "d")
  expect_same_numbers(
    calibration_bins(table, y, p, by = site),
    calibration_bins(events(), y, p, by = site)
  )
  DBI::dbDisconnect(reader)
  expect_refusal(calibration_bins(table, y, p), "database|SQL")
})

test_that("large tables are refined over several scans, and Arrow datasets work", {
  skip_if_not_installed("duckdb")
  skip_if_not_installed("arrow")
  set.seed(1)
  d <- as.data.frame(lapply(shapes, \(shape) shape(5e5)))
  d$logs <- exp(-600 * d$smooth)
  d$y <- rbinom(5e5, 1, 0.3)
  file <- withr::local_tempfile(fileext = ".parquet")
  arrow::write_parquet(d, file)
  expect_same_numbers(
    calibration_bins(arrow::open_dataset(file), y, !y, bins = c(7, 100)),
    calibration_bins(d, y, !y, bins = c(7, 100))
  )
})

test_that("64-bit keys stay apart, and an ENUM keeps its order", {
  skip_if_not_installed("duckdb")
  table <- dplyr::tbl(
    duck,
    dbplyr::sql("SELECT 9007199254740992 + i % 2 AS id, 1 AS y, 0.5 AS p FROM range(6) t(i)")
  )
  expect_identical(
    calibration_bins(table, y, p, by = id)$id,
    c("9007199254740992", "9007199254740993")
  )
  tied <- data.frame(y = factor(c("b", "b", "b", "a"), c("b", "a")), a = 0.5, b = 0.5)
  expect_equal(
    calibration_bins(copier(duck)(tied, "tied"), y, c(a, b), type = "confidence")$observed,
    0.75
  )
})

test_that("pools give what their connections give, and get them back", {
  skip_if_not_installed("pool")
  skip_if_not_installed("RSQLite")
  pool <- pool::dbPool(RSQLite::SQLite(), dbname = withr::local_tempfile())
  withr::defer(pool::poolClose(pool))
  d <- transform(events(), p = round(p, 1), site = paste0(site, "'s"))
  DBI::dbWriteTable(pool, "d", d)
  # pool 1.0.4 can't quote a table's name for dbplyr 2.6.
  table <- dplyr::tbl(pool, dbplyr::sql("SELECT * FROM d"))
  expect_same_numbers(
    calibration_bins(table, y, p, by = c(site, high = k / 4 > 0.5), counts = k),
    calibration_bins(d, y, p, by = c(site, high = k / 4 > 0.5), counts = k)
  )
  expect_same_numbers(
    calibration_metrics(table, y, q, metrics = "log_loss"),
    calibration_metrics(d, y, q, metrics = "log_loss")
  )
  expect_equal(pool$counters$taken, 0)
})

test_that("an unknown engine is used only if it passes the probe", {
  skip_if_not_installed("RSQLite")
  skip_if_not_installed("duckdb")
  skip_if_not_installed("testthat", "3.1.7")
  local_mocked_bindings(engine_name = \(connection) "Stranger")
  d <- transform(events(), day = as.Date("2020-01-01"))
  table <- copier(duck)(d, "stranger")
  expect_same_numbers(
    calibration_bins(table, y, p, by = site),
    calibration_bins(d, y, p, by = site)
  )
  expect_refusal(calibration_bins(table, y, p, along = as.numeric(day)), "Stranger.*mutate")
  # SQLite reads the standard SQL for NaN as zero.
  expect_refusal(calibration_bins(copier(sqlite)(d, "stranger"), y, p), "Stranger.*collect")
})

test_that("keys follow their column's collation", {
  skip_if_not_installed("RSQLite")
  skip_if_not_installed("duckdb")
  for (connection in list(sqlite, duck)) {
    DBI::dbExecute(connection, "CREATE TABLE cased (g TEXT COLLATE NOCASE, h INTEGER, y INTEGER)")
    DBI::dbExecute(
      connection,
      "INSERT INTO cased VALUES ('a', 1, 1), ('A', 1, 0), ('a', 2, 1), ('b', 1, 0)"
    )
    x <- calibration_bins(dplyr::tbl(connection, "cased"), y, y / 2, by = c(g, h), bins = 1)
    expect_identical(x$g, c("A", "A", "b"))
    expect_equal(x$n, c(2, 1, 1))
  }
})

test_that("SQLite's keys may mix their types", {
  skip_if_not_installed("RSQLite")
  DBI::dbExecute(sqlite, "CREATE TABLE mixed (a, b, c, y INTEGER)")
  DBI::dbExecute(
    sqlite,
    "INSERT INTO mixed VALUES (1, 1, 1, 0), (1.0, 'x', '', 1), (2.5, 'y', 2, 1), (2.5, 0, 2, 0)"
  )
  bins <- \(by) calibration_bins(dplyr::tbl(sqlite, "mixed"), y, y / 2, by = {{ by }}, bins = 1)
  expect_identical(expect_silent(bins(a))$a, c(1, 2.5))
  expect_identical(expect_silent(bins(b))$b, c("0", "1", "x", "y"))
  expect_identical(expect_silent(bins(c))$c, c(1L, 2L, NA))
})

test_that("SQLite's dates may be numbers", {
  skip_if_not_installed("RSQLite")
  skip_if_not_installed("hms")
  typed <- withr::local_db_connection(DBI::dbConnect(RSQLite::SQLite(), extended_types = TRUE))
  d <- transform(events(), start = as.Date("2020-01-01") + id)
  d$end <- d$start + d$age
  bins <- function(data) {
    calibration_bins(data, end - start <= 40, p, by = c(late = start > as.Date("2020-01-20")))
  }
  expect_same_numbers(bins(copier(typed)(d, "days")), bins(d))
  expect_same_numbers(bins(copier(sqlite)(d, "days")), bins(d))
})

test_that("rounding noise between scans is not a change", {
  skip_if_not_installed("duckdb")
  d <- transform(events(3000), tied = round(forecast))
  noisy <- dplyr::mutate(
    copier(duck)(d, "noisy"),
    dplyr::across(c(amount, forecast, tied), ~ .x * (1 + 1e-15 * (RANDOM() - 0.5)))
  )
  for (i in 1:3) {
    expect_equal(
      calibration_bins(noisy, amount, forecast)$observed,
      calibration_bins(d, amount, forecast)$observed
    )
    expect_equal(sum(calibration_bins(noisy, amount, tied)$n), 3000)
  }
})

test_that("Arrow keeps factor levels, labels and codes for missing", {
  skip_if_not_installed("duckdb")
  skip_if_not_installed("arrow")
  skip_if_not_installed("haven")
  d <- events()
  d$site <- factor(d$site, c("west", "east", "north", "south"), ordered = TRUE)
  d$answer <- factor(ifelse(d$y == 1, "bad", "good"), c("good", "bad"))
  d$coded <- haven::labelled_spss(replace(d$y + 0, 1:9, 9), c(No = 0, Yes = 1), na_values = 9)
  d$risk <- haven::labelled_spss(replace(d$p, 5:20, -99), na_range = c(-Inf, -1))
  d$wave <- haven::labelled_spss(d$k + 0, c(First = 1), na_values = 4)
  d$No <- 1 - d$p
  file <- withr::local_tempfile(fileext = ".parquet")
  arrow::write_parquet(d, file)
  for (data in list(arrow::open_dataset(file), dplyr::arrange(arrow::arrow_table(d), p))) {
    same <- function(...) {
      found <- evaluate_promise(calibration_bins(data, ..., bins = 2))
      expected <- evaluate_promise(calibration_bins(d, ..., bins = 2))
      expect_identical(found$messages, expected$messages)
      # A database knows the histogram's totals exactly, but not each of its cells.
      with_totals <- function(x) {
        x <- as.list(x)
        bars <- attr(x, "origin")$calls[[1]]$distribution$bars
        totals <- rowsum(cbind(bars$events, bars$others), bars$group)
        attr(x, "origin")$calls[[1]]$distribution$bars <- totals
        x
      }
      expect_equal(with_totals(found$result), with_totals(expected$result))
    }
    same(answer, p, event = "bad", by = site)
    same(y, p, by = c(far = site > "east", wave))
    same(coded, risk)
    same(coded, No)
    same(coded, p, event = "Yes")
  }
})

test_that("the parts of a date that SQLite keeps as a number are those of the date", {
  skip_if_not_installed("RSQLite")
  d <- transform(events(), day = as.Date("2019-12-20") + id)
  table <- dplyr::copy_to(withr::local_db_connection(DBI::dbConnect(RSQLite::SQLite())), d)
  found <- calibration_bins(table, y, p, by = c(year = year(day)), bins = 1)
  expect_equal(found$year, 2019:2020)
  expect_equal(found$n, c(sum(d$id < 12), sum(d$id >= 12)))

  d$time <- as.POSIXct(format(d$day), "UTC") + 3600
  table <- dplyr::copy_to(dbplyr::remote_con(table), d, "times")
  sizes <- \(data, by) calibration_bins(data, y, p, by = {{ by }}, bins = 1)$n
  expect_equal(sizes(table, year(time)), found$n)
  expect_equal(sizes(table, time > as.Date("2020-01-01")), found$n)
  expect_equal(sizes(table, as.Date(time)), sizes(d, day))
  expect_refusal(sizes(table, time > "2020-01-01"), "as.POSIXct")
})

test_that("Arrow data may have a missing class, and times with a zone", {
  skip_if_not_installed("arrow")
  skip_if_not_installed("duckdb")
  d <- classes()[1:4]
  d$y <- replace(as.character(d$y), 1, NA)
  d$time <- .POSIXct(1.6e9 + seq_len(nrow(d)), "Europe/Paris")
  path <- withr::local_tempfile(fileext = ".parquet")
  arrow::write_parquet(d, path)
  run <- \(data) suppressMessages(calibration_bins(data, y, c(a, b, c), along = as.numeric(time)))
  expect_equal(as.list(run(arrow::open_dataset(path)))[-1], as.list(run(d))[-1])
  days <- \(data) suppressMessages(calibration_bins(data, y, c(a, b, c), by = as.Date(time)))[[1]]
  expect_equal(days(arrow::open_dataset(path)), days(d))
})

test_that("a repair's table is lazy, keeps its groups and order, and covers later rows", {
  skip_if_not_installed("RSQLite")
  d <- transform(events(), row = 1:600, .fitted = 0, .pred_yes = q, .pred_no = 1 - q)
  d$y <- c("no", "yes")[d$y + 1]
  d$.pred_class <- ifelse(d$q > 0.5, "yes", "no")
  table <- copier(sqlite)(d[1:300, ], "deployed")
  fit <- recalibrate(d, y, .pred_yes, by = site)
  scored <- augment(fit, dplyr::arrange(dplyr::group_by(table, site), dplyr::desc(row)))
  DBI::dbAppendTable(sqlite, "deployed", d[301:600, ])
  expect_identical(dplyr::group_vars(scored), "site")
  found <- DBI::dbGetQuery(sqlite, dbplyr::sql_render(scored))
  expect_equal(found[names(d)], as.data.frame(augment(fit, d[600:1, ])))
  expect_equal(
    suppressWarnings(calibration_bins(scored, y, .fitted, event = "yes"))$observed,
    calibration_bins(augment(fit, d), y, .fitted, event = "yes", by = site)$observed
  )
  expect_refusal(predict(fit, dplyr::select(table, -site)), "no column \"site\"")
  expect_refusal(predict(fit, dplyr::mutate(table, .pred_yes = site)), "must hold numbers")
  expect_message(predict(fit, dplyr::mutate(table, .pred_yes = 100 * q)), "not a probability")
  expect_refusal(augment(fit, data = table), "no row order")
})

test_that("stored fits predict in a database what they did in memory", {
  skip_if_not_installed("duckdb")
  cases <- c(
    readRDS(test_path("fixtures", "format-1.rds"))$fits,
    readRDS(test_path("fixtures", "fits-2.rds"))
  )
  for (i in seq_along(cases)) {
    new <- cases[[i]]$new_data
    new <- if (is.null(dim(new))) stats::setNames(data.frame(new), cases[[i]]$fit$columns) else new
    own <- if (is.data.frame(new)) new[[cases[[i]]$fit$model]]
    new <- as.data.frame(if (is.matrix(own)) own else new)
    new <- Filter(Negate(is.matrix), new)
    new$row <- seq_len(nrow(new))
    expect_same_repair(cases[[i]]$fit, new, copier(duck)(new, paste0("stored", i)))
  }
})
