#' Predictions in a database
#'
#' `data` may be a dbplyr or sparklyr table, or an Arrow dataset, which is read
#' through DuckDB. The engine sums the moments of the bins, and the result is the
#' same as in memory. Only read access is needed. DuckDB, SQLite, PostgreSQL and
#' Spark are tested. `vignette("databases")` says how it works and how it scales.
#'
#' | works | is refused |
#' | --- | --- |
#' | [calibration_bins()], with every rule, `by`, `weights`, `counts` and `along` | `ties = "split"`, `cluster`, `Surv()` |
#' | [calibration_sensitivity()] | curves, comparison and recalibration |
#' | `oe_ratio`, `mean_gap`, the binned errors, `brier`, `mse`, `log_loss`, `accuracy`, `sensitivity`, `specificity` | the other metrics |
#' | `hosmer_lemeshow`, `spiegelhalter` | the other tests |
#'
#' Expressions are translated by dbplyr, with arithmetic done in doubles. `NULL`
#' and `NaN` are missing. Division by zero is as the engine has it. A table whose
#' scans disagree is an error.
#'
#' The limits are 10,000 groups, 10,000 outcome labels, and 100,000 bins for each
#' model over all its groups and rules.
#' @examplesIf rlang::is_installed(c("dbplyr", "RSQLite"))
#' connection <- DBI::dbConnect(RSQLite::SQLite())
#' DBI::dbWriteTable(connection, "diamonds", ggplot2::diamonds)
#'
#' calibration_bins(dplyr::tbl(connection, "diamonds"), price, 7756 * carat - 2256)
#' DBI::dbDisconnect(connection)
#' @name calibins-databases
NULL
