# What a new session writes to its console, at which a person may or may not sit.
console_of <- function(code, interactive = TRUE, wait = 0.1) {
  run <- function(code, interactive, wait) {
    library(calibins)
    options(rlang_interactive = interactive, cli.progress_show_after = wait, cli.dynamic = TRUE)
    d <- data.frame(p = 1:2000 / 2001, y = 1:2000 %% 3 == 0)
    # It would take many seconds.
    long <- function(seconds = 0.7) {
      setTimeLimit(elapsed = seconds, transient = TRUE)
      on.exit(setTimeLimit())
      calibration_curve(d[rep(1:2000, 20), ], y, p, method = "isotonic", times = 1e6)
    }
    value <- tryCatch(eval(code), error = conditionMessage)
    cat("Value: ", value, ". Bars left: ", cli::cli_progress_num(), "\n", sep = "", file = stderr())
  }
  call <- as.call(list(run, call("quote", substitute(code)), interactive, wait))
  script <- withr::local_tempfile(lines = deparse(call))
  text <- system2(file.path(R.home("bin"), "Rscript"), shQuote(script), TRUE, TRUE)
  paste(text, collapse = "\n")
}

skip_on_cran()

test_that("the core's work gets a spinner, which goes when it stops and is caught by no handler", {
  found <- console_of(tryCatch(long(), message = \(cnd) "jumped"))
  expect_match(found, "Computing, \\d+s.*Value: [^.]*time limit. Bars left: 0")
})

test_that("Ctrl-C waits until the spinner is drawn, and so leaves nothing half done", {
  skip_on_os("windows")
  found <- console_of({
    drawn <- FALSE
    press <- function() {
      tools::pskill(Sys.getpid(), tools::SIGINT)
      vapply(1:1e4, identity, 0L)
      drawn <<- TRUE
      10
    }
    utils::assignInNamespace("seconds_worked", press, "calibins")
    tryCatch(long(20), interrupt = \(cnd) drawn)
  })
  expect_match(found, "Computing, 10s.*Value: TRUE. Bars left: 0")
})

test_that("nothing is shown in a script, under suppressMessages(), or before the wait is over", {
  only_value <- "^Value: [^.]*time limit. Bars left: 0$"
  expect_match(console_of(long(0.4), interactive = FALSE), only_value)
  expect_match(console_of(suppressMessages(long(0.4))), only_value)
  expect_match(console_of(long(0.4), wait = 60), only_value)
})

test_that("a loop has the only bar, which the core keeps alive", {
  found <- console_of({
    fits <- 0
    model <- function(train, test) {
      fits <<- fits + 1
      if (fits == 3) {
        try(long(), silent = TRUE)
      }
      test$p
    }
    nrow(calibration_validate(d, y, model, times = 10))
  })
  expect_match(found, "Refitting.*Value: [1-9][0-9]*. Bars left: 0")
  expect_no_match(found, "Computing")
})
