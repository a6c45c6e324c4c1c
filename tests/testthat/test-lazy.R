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
