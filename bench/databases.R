# Bins in a database beside the engine's own ntile(). Alone it uses DuckDB on
# Parquet; tools/engines/with-postgres and with-spark run it on their engines.

source("bench/harness.R")
source("bench/peer-sql.R")

engine <- Sys.getenv("CALIBINS_ENGINE", "DuckDB")
rows <- c(DuckDB = 2e8, PostgreSQL = 2e7, Spark = 5e7)[[engine]]
target <- file.path(getwd(), "vignettes")
file <- tempfile(fileext = ".parquet")
numbers <- if (engine == "PostgreSQL") "generate_series(1, %.0f) s" else "range(%.0f) s"
predictions <- paste(
  "SELECT (RANDOM() + RANDOM() * RANDOM()) / 2 AS p, RANDOM() AS u FROM",
  sprintf(numbers, rows)
)
cases <- sprintf("SELECT p, CASE WHEN u < p THEN 1 ELSE 0 END AS y FROM (%s) q", predictions)

if (engine == "DuckDB") {
  connection <- DBI::dbConnect(duckdb::duckdb(config = list(threads = "2", memory_limit = "14GB")))
  DBI::dbExecute(connection, sprintf("COPY (%s) TO '%s'", cases, file))
  DBI::dbExecute(connection, sprintf("CREATE VIEW cases AS FROM '%s'", file))
} else {
  source("tools/engines/connect.R")
  if (engine == "Spark") {
    sparklyr::spark_write_parquet(sparklyr::sdf_sql(connection, cases), file)
    sparklyr::spark_read_parquet(connection, "cases", file, memory = FALSE)
  } else {
    DBI::dbExecute(connection, paste("CREATE TABLE cases AS", cases))
    DBI::dbExecute(connection, "VACUUM ANALYZE cases")
  }
  setwd(dirname(target))
}
table <- dplyr::tbl(connection, "cases")

# Counts the queries that read the table, and the rows that they return.
returned <- integer()
trace(
  "run_query",
  exit = quote(if (!grepl("LIMIT 0", sql)) returned <<- c(returned, nrow(returnValue()))),
  where = asNamespace("calibins"),
  print = FALSE
)
invisible(gc(reset = TRUE))
ours <- calibration_bins(table, y, p)
r_megabytes <- sum(gc()[, 6])
untrace("run_query", where = asNamespace("calibins"))

own <- stats::median(replicate(3, system.time(calibration_bins(table, y, p))[["elapsed"]]))
peer <- system.time(theirs <- bins_sql(connection, "cases"))[["elapsed"]]
stopifnot(isTRUE(same_bins(ours, theirs)))
record(
  engine = engine,
  million_rows = rows / 1e6,
  calibins_s = own,
  ntile_s = peer,
  ratio = peer / own,
  queries = length(returned),
  rows_returned = sum(returned),
  r_heap_mb = r_megabytes
)
save_results(paste0("database-", tolower(engine)))
