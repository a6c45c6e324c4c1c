test_that("each stated limit is refused", {
  d <- events(200)
  expect_refusal(calibration_bins(d, y, p, bins = 1e7 + 1), "10 million")
  split <- bins_quantile(1e7 - 0:10, "split")
  expect_refusal(calibration_bins(d, y, p, counts = k * 1e6, bins = split), "100 million")
  expect_refusal(calibration_curve(d, y, p, times = 1e6 + 1), "1,000,000")
  expect_refusal(calibration_bins(d, amount * 1e200, forecast), "1e100")
  expect_refusal(calibration_bins(d, y, p, weights = 1e150^k * (k < 3)), "1e100 times")
  expect_refusal(
    withr::with_options(list(calibins.threads = "all"), calibration_bins(d, y, p)),
    "calibins.threads"
  )
})

test_that("a limit counts the rows that a result would really have", {
  d <- data.frame(p = rep(1:5 / 6, 2e4), y = 0:1, id = 1:1e5)
  many <- 1e5 + 0:1000
  expect_identical(nrow(calibration_bins(d, y, p, bins = many)), 5005L)
  expect_refusal(calibration_bins(d, y, id / 1e5, bins = many), "100,100,000 rows")
  # Only one of the groups has any predictions.
  d <- data.frame(p = 1:4000 / 4001, y = 0:1, g = pmax(1:4000, 2000))
  curve <- \(...) suppressMessages(calibration_curve(d, y, ..., by = g, at = 1:5e4 / 1e5))
  expect_identical(nrow(curve(ifelse(g == 2000, p, NA))), 50000L)
  expect_refusal(curve(p), "100,050,000 rows")

  skip_if_not_installed("RSQLite")
  skip_if_not_installed("dbplyr")
  connection <- withr::local_db_connection(DBI::dbConnect(RSQLite::SQLite()))
  # One large group among many small ones.
  d <- data.frame(p = 1:3000 / 3001, y = 0:1, g = pmin(1:3000, 500))
  remote <- dplyr::copy_to(connection, d, "cases")
  bins <- \(data, ...) suppressMessages(calibration_bins(data, y, p, ...))
  expect_equal(bins(remote, by = g, bins = 1000)$n, bins(d, by = g, bins = 1000)$n)
  expect_refusal(bins(remote, bins = 3000 + 0:40), "100,000 bins")
})

test_that("running out of memory is an error, and R goes on", {
  skip_on_cran()
  skip_on_os(c("windows", "mac", "solaris"))
  script <- withr::local_tempfile(
    lines = c(
      "library(calibins)",
      "p <- runif(3e7); y <- p > runif(3e7)",
      "try_it <- function(call) tryCatch(class(call)[1], calibins_error = conditionMessage)",
      "writeLines(try_it(calibration_metrics(truth = y, estimate = p)))",
      "writeLines(try_it(calibration_bins(truth = y, estimate = p, bins = 1e7)))",
      "writeLines(try_it(calibration_bins(truth = y, estimate = p)))"
    )
  )
  command <- paste(
    "ulimit -v 1500000; OPENBLAS_NUM_THREADS=1",
    shQuote(file.path(R.home("bin"), "Rscript")),
    shQuote(script)
  )
  expect_identical(
    system(command, intern = TRUE),
    c(rep("There is not enough memory for this job.", 2), "calibration_bins")
  )
})

test_that("Ctrl-C stops each long call, and leaves R usable", {
  skip_on_cran()
  skip_on_os("windows")
  skip_if_not_installed("callr")
  session <- callr::r_session$new()
  withr::defer(session$close())
  session$run(function() {
    library(calibins)
    d <- data.frame(p = stats::runif(2e6), q = stats::runif(2e6), g = 1:20000)
    d$y <- d$p > stats::runif(2e6)
    assign("d", d, globalenv())
    NULL
  })
  worked <- \() sum(session$get_cpu_times()[c("user", "system")])
  # Left alone, each takes many seconds.
  calls <- rlang::exprs(
    calibration_bins(d, y, p, bins = bins_quantile(1:2000, "split"), along = g),
    calibration_metrics(d, y, p, by = g),
    calibration_curve(d, y, p, method = "isotonic", times = 2e5),
    calibration_compare(d, y, c(p, q), times = 1e5),
    recalibrate(d, y, p, method = "isotonic", folds = 1000)
  )
  for (call in calls) {
    before <- worked()
    session$call(
      \(call) tryCatch(eval(call, globalenv()), interrupt = \(cnd) "stopped"),
      list(call)
    )
    # By the work that is done, since on a busy machine the call may be slow to start.
    while (worked() < before + 0.5 && session$poll_process(20) == "timeout") {}
    session$interrupt()
    expect_identical(session$poll_process(10000), "ready")
    expect_identical(session$read()$result, "stopped")
  }
  expect_equal(session$run(\() eval(quote(sum(calibration_bins(d, y, p)$n)), globalenv())), 2e6)
})

# Runs R code in a new process, after some shell commands, and gives what it writes.
run_apart <- function(shell, ...) {
  script <- withr::local_tempfile(lines = unlist(lapply(rlang::enexprs(...), deparse)))
  rscript <- shQuote(file.path(R.home("bin"), "Rscript"))
  system(paste(shell, "OPENBLAS_NUM_THREADS=1", rscript, shQuote(script)), intern = TRUE)
}

# What each export answers with more and more memory to spare, until it has enough.
answers_under_caps <- function(spares, settings = "") {
  run_apart(
    paste("RUST_BACKTRACE=0", settings),
    library(calibins),
    d <- data.frame(p = runif(4e5), q = runif(4e5), w = runif(4e5), id = paste(1:4e5), g = 1:2e4),
    d$y <- d$p > runif(4e5),
    d$s <- survival::Surv(d$w, d$y),
    d$m <- cbind("FALSE" = 1 - d$p, "TRUE" = d$p),
    calls <- rlang::exprs(
      calibration_bins(d, y, p, weights = w, cluster = id, bins = 1e5),
      calibration_bins(d, s, p, horizon = 0.5, by = g),
      calibration_metrics(d, y, p, weights = w),
      calibration_metrics(d, y, m, type = "confidence"),
      calibration_test(d, w, p),
      calibration_curve(d, s, p, horizon = 0.5, method = "cox"),
      calibration_curve(d, y, p, method = "isotonic", times = 20),
      calibration_sensitivity(d, y, p),
      calibration_verdict(d, y, p, by = g, tolerance = 0.9),
      calibration_benefit(d, s, p, horizon = 0.5, thresholds = 1:2 / 3, recalibrated = TRUE),
      calibration_metrics(d, s, p, horizon = 0.5, metrics = "concordance"),
      calibration_compare(d, y, c(p, q), times = 20),
      predict(recalibrate(d, y, m, method = "multinomial", folds = 2), d),
      recalibrate(d, y, p, method = "isotonic", folds = 2),
      assign_bins(d$p, bins_quantile(1e5, "split"))
    ),
    cap <- function(bytes) system(sprintf("prlimit --pid %d --as=%s:", Sys.getpid(), bytes)),
    attempt <- function(call, spare) {
      cap(sprintf("%.0f", 4096 * scan("/proc/self/statm", quiet = TRUE)[[1]] + spare))
      tryCatch(c("done", class(suppressMessages(eval(call))))[[1]], error = conditionMessage)
    },
    for (call in calls) {
      suppressMessages(eval(call, list(d = d[1:300, ])))
    },
    # Each attempt has a process of its own, which gives no answer if it ends.
    for (call in calls) {
      for (spare in !!spares) {
        answer <- parallel::mccollect(parallel::mcparallel(attempt(call, spare)))[[1]]
        writeLines(gsub("\n", " ", c(answer, "ended")[[1]]))
        if (identical(answer, "done")) break
      }
    },
    writeLines("all tried")
  )
}

test_that("no export ends R, wherever its memory runs out", {
  skip_on_cran()
  skip_on_os(c("windows", "mac", "solaris"))
  skip_if(Sys.which("prlimit") == "")
  found <- answers_under_caps(2^c(21, 23:26))
  expect_identical(found[[length(found)]], "all tried")
  expect_false("ended" %in% found)
  expect_gt(sum(grepl("not enough memory", found)), 10)

  # glibc serves many requests from room that it holds already, and those never meet the cap.
  tight <- answers_under_caps(2^c(20, 22), "MALLOC_ARENA_MAX=1 MALLOC_MMAP_THRESHOLD_=65536")
  expect_identical(tight[[length(tight)]], "all tried")
  expect_false("ended" %in% tight)
  expect_gt(sum(grepl("not enough memory", tight)), 12)
})

test_that("work runs on R's thread when there is no other", {
  skip_on_cran()
  skip_on_os(c("windows", "mac", "solaris"))
  skip_if_not_installed("survey")
  run <- function(shell) {
    run_apart(
      shell,
      set.seed(1),
      d <- data.frame(p = runif(2e5), y = runif(2e5) < 0.5, id = 1:20),
      design <- survey::svydesign(~id, weights = ~p, data = d[1:500, ]),
      dput(calibins::calibration_bins(d, y, p)$observed),
      dput(calibins::calibration_metrics(design, y, p, metrics = "slope")$conf_low)
    )
  }
  # No thread can be given so large a stack.
  alone <- run("ulimit -v 4000000; RUST_MIN_STACK=9000000000")
  expect_null(attr(alone, "status"))
  expect_identical(alone, run(""))
})

test_that("a time limit is an error that can be caught, in small jobs too", {
  skip_if_not_installed("survival")
  d <- events(2000)
  long <- events(2e4)
  calls <- rlang::exprs(
    calibration_curve(d, y, p, method = "isotonic", times = 1e5),
    calibration_curve(
      long,
      survival::Surv(w, y),
      p,
      counts = k * 1e9,
      horizon = 3,
      method = "cox",
      df = 20
    )
  )
  for (call in calls) {
    withr::defer(setTimeLimit())
    setTimeLimit(elapsed = 0.05, transient = TRUE)
    caught <- tryCatch(eval(call), error = conditionMessage, interrupt = \(cnd) "interrupt")
    setTimeLimit()
    expect_match(caught, "time limit")
  }
  expect_identical(sum(calibration_bins(d, y, p)$n), 2000)
})

test_that("a decimal comma and the C locale change no reading", {
  d <- data.frame(y = c("caf\u00e9", "th\u00e9", NA), p = 1:3000 / 3001, g = c(0.5, 1.5))
  run <- \() suppressMessages(calibration_bins(d, y, p, event = "th\u00e9", by = g))
  want <- run()
  withr::local_options(OutDec = ",", warn = 2)
  withr::local_locale(c(LC_CTYPE = "C", LC_COLLATE = "C"))
  expect_identical(run()$observed, want$observed)
  expect_output(print(run()), "2,000 used")
  Encoding(d$y) <- "unknown"
  expect_identical(run()$observed, want$observed)
})
