# Runs the suite of tests/testthat/helper-engines.R on a database server.

library(calibins)
helpers <- normalizePath("tests/testthat")
source("tools/engines/connect.R")
invisible(testthat::source_test_helpers(helpers, globalenv()))

reporter <- testthat::MultiReporter$new(list(
  testthat::CheckReporter$new(),
  testthat::FailReporter$new()
))
testthat::with_reporter(reporter, {
  testthat::local_edition(3)
  test_engine(engine, copy)
})
if (engine != "Spark") {
  invisible(DBI::dbDisconnect(connection))
}
