d <- events()
long <- c(`Gradient boosting, tuned on the claims of 2024` = "p", `Logistic regression` = "q")
body_of <- function(x, ...) {
  grep("^#", utils::capture.output(print(x, ...)), invert = TRUE, value = TRUE)
}

test_that("names are printed whole, and z with them", {
  withr::local_options(width = 80)
  bins <- calibration_bins(d, y, all_of(long), bins = 2)
  for (x in list(
    bins,
    calibration_metrics(d, y, all_of(long)),
    calibration_test(d, y, all_of(long))
  )) {
    expect_match(body_of(x)[[3]], names(long)[[1]], fixed = TRUE)
    expect_lte(max(nchar(body_of(x))), 80)
  }
  for (x in list(bins, calibration_bins(d, y, c(p, q), by = site, weights = w, bins = 2:3))) {
    expect_match(body_of(x)[[1]], "predicted +observed.* z$")
  }
  wide <- withr::with_options(list(width = 300), body_of(bins))
  expect_identical(strsplit(trimws(wide[[1]]), " +")[[1]], names(bins))
  compared <- calibration_compare(d, y, all_of(long), times = 20)
  expect_identical(tibble::tbl_sum(compared)[["Reference"]], names(long)[[1]])
})

test_that("only a tiny value is scientific", {
  x <- calibration_test(d, y, p)[1:3, ]
  x$p_value <- c(0.25, 1e-40, NA)
  expect_identical(sub(".* ", "", trimws(body_of(x)[3:5])), c("0.25", "1.00e-40", "NA"))
})

test_that("R Markdown keeps the header, as text", {
  skip_if_not_installed("rmarkdown")
  skip_if_not(rmarkdown::pandoc_available())
  d[["<b>*y*"]] <- d$y
  x <- calibration_bins(d, `<b>*y*`, p, bins = 2)
  source <- file.path(withr::local_tempdir(), "report.Rmd")
  writeLines(c("---", "title: Report", "---", "```{r}", "x", "```"), source)
  for (how in c("kable", "paged", "tibble")) {
    page <- rmarkdown::render(
      source,
      rmarkdown::html_fragment(df_print = how, mathjax = FALSE),
      quiet = TRUE
    )
    expect_match(readLines(page), "Outcome:.*&lt;b&gt;\\*y\\*, event", all = FALSE)
  }
})

test_that("a knitted table keeps its header and sentences, with names as text", {
  skip_if_not_installed("rmarkdown")
  skip_if_not(rmarkdown::pandoc_available())
  d <- data.frame(`*y*[1](2)` = rep(0:1, 50), p = 0.5, check.names = FALSE)
  x <- calibration_verdict(d, "*y*[1](2)", p, tolerance = 0.3)
  source <- file.path(withr::local_tempdir(), "x.Rmd")
  writeLines(c("```{r}", "x", "```"), source)
  for (style in c("default", "kable")) {
    format <- rmarkdown::html_fragment(df_print = style)
    page <- paste(readLines(rmarkdown::render(source, format, quiet = TRUE)), collapse = " ")
    expect_match(page, "Outcome:(</strong>)? +\\*y\\*\\[1\\]\\(2\\)")
    expect_match(page, "good enough\\. Every")
    expect_identical(grepl("<table", page), style == "kable")
  }
})
