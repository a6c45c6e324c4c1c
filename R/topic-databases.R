#' Predictions in a database
#'
#' `data` may be a dbplyr or sparklyr table, on a connection or a pool, or an Arrow
#' dataset, which is read through DuckDB. The engine sums the moments of the bins,
#' and the result is the same as in memory. Only read access is needed.
#' `vignette("databases")` says how it works and how it scales.
#'
#' | works | needs `collect()` |
#' | --- | --- |
#' | [calibration_bins()], with every rule, `by`, `weights`, `counts`, `exposure` and `along` | `ties = "split"`, `cluster`, `Surv()` |
#' | [calibration_sensitivity()], [calibration_verdict()], [calibration_benefit()], the cumulative curve, and [predict()][predict.calibins_recalibration] of a repair | other curves, quantiles, comparison, fitting a repair and [calibration_validate()] |
#' | `oe_ratio`, `mean_gap`, `intercept`, `slope`, `joint_intercept`, the binned errors, `brier`, `scaled_brier`, `mse`, `log_loss`, `deviance`, and the metrics at a threshold | the other metrics |
#' | `hosmer_lemeshow`, `spiegelhalter`, `kuiper`, `kolmogorov_smirnov`, `jeffreys`, `binomial` | `likelihood_ratio` |
#'
#' The slope and the intercept take about three more scans, and one more with weights.
#' For outcomes that are not events, their errors take two or three more again.
#'
#' The cumulative curve, `kuiper` and `kolmogorov_smirnov` take two to four more scans. The
#' curve and the statistics are those of the rows. Beyond 150,000 rows, ties among values
#' that are very close go unseen. That widens the band, usually by next to nothing and by
#' up to about 1% unless there are hundreds of groups, and raises the p-values likewise. A
#' simulated p-value may differ by its own noise.
#' A message says when there are too many groups to read each sum in full.
#'
#' [calibration_segments()] works too. It alone fetches rows: of a large table, a sample
#' to search in. What it finds is tested on all the other rows.
#'
#' The limits are 10,000 groups, 10,000 outcome labels, and 100,000 bins for each
#' model over all its groups and rules.
#'
#' @section Engines:
#' DuckDB, SQLite, PostgreSQL, MariaDB and Spark are tested. Any other, MySQL
#' included, must first get zero, `NaN` and a division right on one row. If it
#' does not, it is refused: use [dplyr::collect()].
#'
#' If `dplyr::tbl(pool, "name")` fails, as it does with pool 1.0.4 and dbplyr 2.6,
#' use `dplyr::tbl(pool, dplyr::sql("SELECT * FROM name"))`, or a connection from
#' `pool::poolCheckout()`, on which `compute()` works too.
#'
#' Arrow data keeps its factor levels, and haven's labels and codes for missing.
#'
#' @section Expressions:
#' In every argument, arithmetic, comparisons, `%in%`, `exp()`, `log()`, `sqrt()`,
#' `plogis()`, `qlogis()`, `pmin()`, `pmax()`, `as.numeric()`, `as.integer()` and
#' rounding to whole numbers mean what they do in R. So `1L / 2L` is 0.5 and
#' `1 / 0` is infinite. `NULL` and `NaN` are missing. Other functions, and the
#' verbs that made the table, are as dbplyr translates them.
#'
#' A difference of dates is in days. One of times needs its unit, as in
#' `difftime(end, start, units = "hours")`. Dates that are stored as text need
#' `as.Date()`.
#'
#' `along` takes dates and times, and up to 1,000 levels. SQLite has no such types, so
#' write `along = as.Date(day)` or `as.POSIXct(time)`. Times have the driver's zone.
#'
#' Keys that are equal in the engine are one group. Under a collation that ignores
#' case, `"a"` and `"A"` are.
#'
#' @section Tables that change:
#' The table is scanned several times, and it is an error if the scans disagree by
#' more than rounding. Store a random sample with [dplyr::compute()] first.
#' @examplesIf rlang::is_installed(c("dbplyr", "RSQLite"))
#' connection <- DBI::dbConnect(RSQLite::SQLite())
#' DBI::dbWriteTable(connection, "diamonds", ggplot2::diamonds)
#'
#' calibration_bins(dplyr::tbl(connection, "diamonds"), price, 7756 * carat - 2256)
#' DBI::dbDisconnect(connection)
#' @name calibins-databases
NULL
