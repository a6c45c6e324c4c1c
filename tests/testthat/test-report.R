skip_if_not_installed("htmltools")
skip_if_not_installed("base64enc")

cases <- withr::with_seed(1, {
  x <- rnorm(2000)
  p <- plogis(x - 1)
  data.frame(x, p, y = rbinom(2000, 1, p), v = 10 + 3 * x + rnorm(2000), g = rep(1:20, 100))
})

read_page <- function(path) {
  paste(readLines(path, encoding = "UTF-8"), collapse = "\n")
}

page_of <- function(...) {
  read_page(calibration_report(..., file = withr::local_tempfile(fileext = ".html")))
}

# Drawing takes most of a report's time, and the words need none.
analyses_of <- function(data, truth, estimate, by = NULL, weights = NULL, ..., tolerance = NULL) {
  call <- environment()
  study <- read_study(
    data,
    enquo_given(truth, estimate, by, weights),
    new_settings(call, ...),
    call
  )
  analyse_study(
    study,
    10,
    NULL,
    if (!is.null(tolerance)) new_tolerance(tolerance, FALSE, call),
    0.95
  )
}
conclusion_of <- \(...) report_conclusion(analyses_of(...))$parts[[1]]

expect_says <- function(text, ...) {
  for (words in c(...)) {
    expect_match(paste(text, collapse = " "), words, fixed = TRUE)
  }
}

test_that("a report has the exports' own results, and leaves the session as it was", {
  path <- withr::local_tempfile(fileext = ".html")
  withr::local_pdf(NULL)
  withr::local_pdf(NULL)
  plot <- ggplot2::ggplot()
  withr::local_seed(1)
  state <- \() list(dev.list(), dev.cur(), ggplot2::last_plot(), .Random.seed)
  before <- state()
  data <- transform(cases, p = replace(p, 1:3, NA))
  said <- capture_messages(found <- calibration_report(data, y, p, file = path, tolerance = 0.2))
  expect_identical(found, path)
  expect_identical(state(), before)
  expect_length(said, 1)

  page <- read_page(path)
  data <- data[-(1:3), ]
  metrics <- calibration_metrics(data, y, p, metrics = c("oe_ratio", "slope", "auc", "brier"))
  expect_says(page, summary(metrics)$p, trimws(said), "1,997 cases", "3 more were dropped")
  expect_says(page, verdict_sentences(calibration_verdict(data, y, p, tolerance = 0.2), 1))
  expect_says(page, "Good enough:", "Figure 2. Decision curve", "logistic natural spline with 4 df")
  expect_lt(regexpr("<h2>Conclusion", page), regexpr("<img", page))
  expect_false(grepl("<script|<link|https?:|url\\(|src=\"(?!data:)", page, perl = TRUE))
  expect_false(grepl(basename(tempdir()), page, fixed = TRUE))
})

test_that("the conclusion names the faults that are there, and praises no absence of evidence", {
  headline <- \(...) conclusion_of(...)$headline
  expect_says(headline(cases, y, plogis(x)), "are too high on average.")
  expect_says(headline(cases, y, plogis(x - 2)), "are too low on average.")
  expect_says(headline(cases, y, plogis(2 * x - 1.4)), "too extreme")
  expect_says(headline(cases, v, 10 + 2 * x), "too timid")
  expect_says(suppressMessages(headline(cases, y, 1 - p)), "backwards")
  expect_says(headline(cases[1:40, ], y, p), "does not prove them right")
  expect_says(headline(cases[1:40, ], y, p, tolerance = 0.05), "Can't tell")
  expect_says(headline(cases, y, plogis(x), tolerance = 0.05), "Not good enough")

  weighted <- conclusion_of(cases, y, p, weights = g)$findings[["On average"]]
  means <- c(weighted.mean(cases$p, cases$g), weighted.mean(cases$y, cases$g))
  shown <- regmatches(weighted, gregexpr("[0-9.]+(?=%)", weighted, perl = TRUE))[[1]]
  expect_equal(as.numeric(shown), 100 * means, tolerance = 0.002)
})

test_that("many groups do not make findings out of chance, nor hide a real one", {
  withr::local_seed(2)
  data <- data.frame(p = runif(20000, 0.1, 0.7), g = rep(1:100, 200))
  data$y <- rbinom(20000, 1, data$p + 0.3 * (data$g == 7))
  alone <- calibration_metrics(data, y, p, by = g, metrics = "mean_gap")
  expect_gt(sum(alone$conf_low > 0 | alone$conf_high < 0), 2)
  found <- conclusion_of(data, y, p, by = g)$findings
  expect_says(found[["On average"]], "Too low on average in 1 (\"g: 7\")", "too low in 99")
})

test_that("a gain over treating everyone is claimed as the exact test of the untreated has it", {
  decisions <- analyses_of(cases, y, p)$decisions
  level <- 0.95^(1 / 99)
  for (i in 1:25) {
    spared <- cases$y[cases$p < i / 100]
    high <- if (length(spared) > 0) {
      binom.test(sum(spared), length(spared), conf.level = level)$conf.int[[2]]
    }
    expect_identical(decisions$is_better[[i]], isTRUE(high < i / 100))
  }
  expect_true(decisions$is_better[[25]])
  noise <- withr::with_seed(3, runif(2000))
  expect_false(any(analyses_of(cases, y, noise)$decisions$is_better))
  expect_true(any(analyses_of(cases, y, noise, weights = g)$decisions$is_worse))
  expect_equal(range(analyses_of(cases, y, p / 150)$thresholds), c(0.0001, 0.0099))
})

test_that("labels stay text", {
  data <- data.frame(cases["v"], 10 + 3 * cases$x, g = c("<script>a</script>", ""))
  data$g[c(FALSE, TRUE)] <- c("S\u00fcd & co", "bad\xff")
  names(data)[[2]] <- "\"><i onload='x'>"
  page <- page_of(data, v, !!sym(names(data)[[2]]), by = g, title = "</title><b>\xfe{1}\001")
  expect_true(validUTF8(page))
  expect_false(grepl("<script|<i |<b>|\001", page))
  expect_says(
    page,
    "&lt;script&gt;a",
    "S\u00fcd &amp; co",
    "bad&lt;ff&gt;",
    "&lt;b&gt;&lt;fe&gt;{1}"
  )
  expect_match(page, "alt=\"[^\"<>]*onload[^\"<>]*\" width")
})

test_that("the methods follow the outcome and the design", {
  skip_if_not_installed("survival")
  data <- withr::with_seed(4, {
    status <- factor(sample(3, 2000, TRUE), labels = c("censored", "relapse", "death"))
    data.frame(time = rexp(2000), status, risk = I(cbind(cases$p / 2, cases$p)))
  })
  found <- suppressMessages(analyses_of(
    data,
    survival::Surv(time, status),
    unclass(risk),
    event = "relapse",
    horizon = 1:2,
    censoring = "km"
  ))
  expect_says(report_methods(found), "Aalen-Johansen", "complementary log-log", "over the 2 sets")
  expect_length(report_conclusion(found)$parts, 2)
  numbers <- report_methods(analyses_of(cases, v, 10 + 3 * x, weights = g))
  expect_says(numbers, "least-squares", "sampling weights \"g\"")
  expect_false(any(grepl("AUC|Net benefit|Censoring|Sidak", numbers)))

  skip_if_not_installed("survey")
  design <- survey::svydesign(~g, weights = ~g, data = cases)
  methods <- report_methods(analyses_of(design, y, p))
  expect_says(methods, "survey's design")
  expect_false(any(grepl("independent|DeLong", methods)))
})

test_that("what can't be given is said", {
  scores <- withr::with_seed(5, matrix(runif(6000), 400, dimnames = list(NULL, letters[1:15])))
  class <- factor(rep_len(letters[1:15], 400))
  page <- suppressMessages(page_of(truth = class, estimate = scores / rowSums(scores)))
  expect_says(page, "15 classes", "no intervals, curves or histograms", "And 3 more")
  top <- suppressMessages(conclusion_of(NULL, class, scores / rowSums(scores), type = "confidence"))
  expect_says(top$findings, "confident, and right")

  said <- capture_messages(page <- page_of(truth = c(1.5, 2, 4), estimate = c(2, 2, 2)))
  expect_says(said, "No curve")
  expect_says(page, trimws(said))

  skip_if_not_installed("dbplyr")
  skip_if_not_installed("RSQLite")
  connection <- withr::local_db_connection(DBI::dbConnect(RSQLite::SQLite()))
  lazy <- analyses_of(dplyr::copy_to(connection, cases), y, p)
  expect_says(report_omissions(lazy), "no smooth curve or AUC")
  expect_identical(intersect(c("slope", "auc"), lazy$metrics$metric), "slope")
  topics <- c("On average", "Acting on it")
  expect_identical(
    report_conclusion(lazy)$parts[[1]]$findings[topics],
    conclusion_of(cases, y, p)$findings[topics]
  )
})

test_that("a bad destination is refused before any work, and a failure destroys nothing", {
  folder <- withr::local_tempdir()
  path <- file.path(folder, "report.html")
  writeLines("old", path)
  refuses <- function(words, ...) {
    expect_error(calibration_report(stop("work"), y, p, ...), words, class = "calibins_error")
  }
  refuses("must be supplied")
  refuses("one path", file = NA)
  refuses("overwrite = TRUE", file = path)
  refuses("is a folder", file = folder, overwrite = TRUE)
  refuses("no folder", file = file.path(folder, "none", "a.html"))
  refuses("is HTML", file = file.path(folder, "a.pdf"))
  refuses("that name", file = file.path(folder, strrep("a", 300)))
  refuses("title", file = path, title = NA)
  refuses("tolerance", file = path, relative = TRUE)
  refuses("Can't evaluate", file = path, overwrite = TRUE)
  expect_error(write_whole("new", path, FALSE, NULL), "exists already")
  devices <- dev.list()
  expect_error(render_figure(\() stop("no ink"), figure_layout(1, 1)), "no ink")
  expect_identical(dev.list(), devices)
  expect_identical(readLines(path), "old")
  expect_identical(list.files(folder, all.files = TRUE, no.. = TRUE), "report.html")

  skip_on_os("windows")
  link <- file.path(folder, "link.html")
  file.symlink(path, link)
  Sys.chmod(path, "600")
  calibration_report(cases, v, 10 + 3 * x, file = link, overwrite = TRUE)
  expect_says(read_page(path), "</html>")
  expect_identical(format(file.mode(path)), "600")
  close(fifo(file.path(folder, "pipe"), "w+"))
  refuses("not an ordinary file", file = file.path(folder, "pipe"), overwrite = TRUE)
})

test_that("a group without an interval gets no finding, and numbers of any size can be read", {
  call <- environment()
  quosures <- quos(truth = y, estimate = p, cluster = g)
  study <- suppressMessages(read_study(cases, quosures, new_settings(call), call))
  report <- analyse_study(study, 10, NULL, NULL, 0.95)
  report$estimates <- lapply(report$estimates, replace, c("low", "high"), NA_real_)
  found <- report_conclusion(report)$parts[[1]]
  expect_says(c(found$headline, found$findings), "not enough to judge", "There is no interval")
  expect_identical(say_pair(c(19.6, 20.1), 2), c("19.6", "20.1"))
  expect_identical(say_pair(c(0, 32), 3), c("0", "32.0"))
  expect_identical(say_pair(c(1.234e-30, 5e30), 3), c("1.23e-30", "5e+30"))
})

test_that("the widened interval for rare events is the exact one", {
  data <- data.frame(p = 0.02, y = rep(c(1, 0, 1, 0), c(6, 94, 2, 98)), g = rep(1:2, each = 100))
  gap <- suppressMessages(analyses_of(data, y, p, by = g))$estimates$mean_gap
  exact <- binom.test(6, 100, conf.level = sqrt(0.95))$conf.int
  # The metric's law has one case fewer, and Student's tails. Wilson's lower limit is 0.025.
  margins <- (c(gap$low[[1]], gap$high[[1]]) + 0.02 - exact) * c(-1, 1)
  expect_true(all(margins > 0 & margins < 0.002))
})
