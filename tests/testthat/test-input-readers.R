# Data as each reader delivers it gives the clean result, or a message that names the cause.

d <- transform(events(60)[c("y", "p", "site")], p = round(p, 4), answer = c("no", "yes")[y + 1])
run <- \(data) calibration_bins(data, answer, p, event = "yes", by = site, bins = 2)
expect_clean <- \(data) expect_same_numbers(suppressMessages(run(data)), run(d))
lines <- c("y,p,site,answer", do.call(paste, c(d, sep = ",")))

test_that("comma-separated text, with empty rows and padded labels", {
  skip_if_not_installed("readr")
  skip_if_not_installed("data.table")
  skip_if_not_installed("arrow")
  readers <- list(
    read.csv,
    \(file) read.csv(file, stringsAsFactors = TRUE),
    \(file) readr::read_csv(file, show_col_types = FALSE),
    data.table::fread,
    arrow::read_csv_arrow
  )
  for (text in list(lines, c(lines, ",,,", ",,,"), c(lines[1], paste0(lines[-1], " ")))) {
    file <- withr::local_tempfile(lines = text)
    for (read in readers) {
      expect_clean(read(file))
    }
  }
})

test_that("decimal commas and percent signs are read rightly or named", {
  file <- withr::local_tempfile()
  write.csv2(d, file, row.names = FALSE)
  expect_clean(read.csv2(file))
  expect_refusal(run(read.csv(file, sep = ";")), "not text.*decimal commas")
  expect_refusal(run(read.csv(file, row.names = NULL)), "`truth` \\(`answer`\\)")
  expect_refusal(run(transform(d, p = paste0(100 * p, "%"))), "%\".*percent signs")
})

test_that("SPSS, Stata, Parquet and Excel files", {
  skip_if_not_installed("haven")
  skip_if_not_installed("arrow")
  skip_if_not_installed("readxl")
  file <- withr::local_tempfile()
  arrow::write_parquet(transform(d, site = factor(site)), file)
  expect_clean(arrow::read_parquet(file))
  for (format in list(c(haven::write_sav, haven::read_sav), c(haven::write_dta, haven::read_dta))) {
    format[[1]](transform(d, site = factor(site)), file)
    expect_clean(format[[2]](file))
  }
  cars <- readxl::read_excel(readxl::readxl_example("datasets.xlsx"), "mtcars")
  expect_same_numbers(calibration_bins(cars, am, 1 / wt), calibration_bins(mtcars, am, 1 / wt))
})
