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
  })
  # Left alone, each takes many seconds.
  calls <- rlang::exprs(
    calibration_bins(d, y, p, bins = bins_quantile(1:2000, "split"), along = g),
    calibration_metrics(d, y, p, by = g),
    calibration_curve(d, y, p, method = "isotonic", times = 2e5),
    calibration_compare(d, y, c(p, q), times = 1e5),
    recalibrate(d, y, p, method = "isotonic", folds = 1000)
  )
  for (call in calls) {
    session$call(
      \(call) tryCatch(eval(call, globalenv()), interrupt = \(cnd) "stopped"),
      list(call)
    )
    Sys.sleep(0.8)
    session$interrupt()
    expect_identical(session$poll_process(10000), "ready")
    expect_identical(session$read()$result, "stopped")
  }
  expect_equal(session$run(\() eval(quote(sum(calibration_bins(d, y, p)$n)), globalenv())), 2e6)
})
