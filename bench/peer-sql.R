# The bin table in plain SQL, and the check that two bin tables agree.

bins_sql <- function(connection, table, width = FALSE) {
  bin <- if (width) "CEIL(10 * p)" else "NTILE(10) OVER (ORDER BY p)"
  DBI::dbGetQuery(
    connection,
    sprintf(
      "SELECT AVG(p) AS predicted, AVG(y) AS observed, STDDEV_SAMP(y) / SQRT(COUNT(*)) AS std_error
     FROM (SELECT y, p, %s AS bin FROM %s) q GROUP BY bin ORDER BY bin",
      bin,
      table
    )
  )
}

same_bins <- function(a, b) {
  columns <- c("predicted", "observed", "std_error")
  close_to(
    unlist(as.list(a)[columns], use.names = FALSE),
    unlist(as.list(b)[columns], use.names = FALSE)
  )
}
