# Talking to a database. The user's names and expressions go through dbplyr and
# come back under aliases of ours, and labels are quoted by DBI. So the SQL
# written by hand in these files holds only those aliases and numbers.

is_lazy <- function(data) {
  inherits(data, c("tbl_lazy", "ArrowObject", "arrow_dplyr_query"))
}

new_engine <- function(table, call) {
  connection <- dbplyr::remote_con(table)
  is_sqlite <- inherits(connection, "SQLiteConnection")
  is_spark <- inherits(connection, "spark_connection")
  list(
    connection = connection,
    call = call,
    # An Arrow dataset stays registered with DuckDB only while its table lives.
    table = table,
    # SQLite has no NaN and no booleans, and any column may hold text.
    is_sqlite = is_sqlite,
    is_spark = is_spark,
    double = if (is_spark) "DOUBLE" else "DOUBLE PRECISION",
    text = if (is_spark) "STRING" else "TEXT",
    ln = sub("\\(.*", "", dbplyr::translate_sql(log(1), con = connection)),
    greatest = if (is_sqlite) "MAX" else "GREATEST",
    least = if (is_sqlite) "MIN" else "LEAST"
  )
}

run_query <- function(engine, sql) {
  problem <- "The database could not run the query."
  found <- rethrow(DBI::dbGetQuery(engine$connection, sql), problem, engine$call)
  # RPostgreSQL prints its errors and returns NULL.
  found %||% fail(problem, engine$call)
}

render_query <- function(engine, table) {
  sql <- rethrow(dbplyr::sql_render(table), "Can't translate the columns to SQL.", engine$call)
  as.character(sql)
}

# One row of missing values, which has the columns' types and none of their data.
column_types <- function(engine, query) {
  run_query(
    engine,
    paste0(
      "SELECT t.* FROM (SELECT 1 AS one) s LEFT JOIN (SELECT * FROM (",
      query,
      ") q LIMIT 0) t ON 1 = 1"
    )
  )
}

# Every engine reads a number with an exponent as a double, and 17 digits lose nothing.
sql_number <- function(x) {
  sprintf("%.17e", x)
}

sql_text <- function(engine, x) {
  if (engine$is_spark) {
    # Spark reads a backslash as an escape, which its DBI method overlooks. Bytes need no quoting.
    bytes <- vapply(
      enc2utf8(x),
      \(text) paste(charToRaw(text), collapse = ""),
      "",
      USE.NAMES = FALSE
    )
    return(sql_cast(sprintf("X'%s'", bytes), engine$text))
  }
  as.character(DBI::dbQuoteString(engine$connection, x))
}

sql_cast <- function(x, type) {
  sprintf("CAST(%s AS %s)", x, type)
}

# A column as doubles, with NULL for NaN.
sql_double <- function(engine, alias, type) {
  if (engine$is_sqlite) {
    return(sprintf(
      "(CASE WHEN typeof(%s) <> 'text' THEN %s END)",
      alias,
      sql_cast(alias, engine$double)
    ))
  }
  if (is.logical(type)) {
    return(sql_cast(
      sprintf("CASE WHEN %s THEN 1 WHEN NOT %s THEN 0 END", alias, alias),
      engine$double
    ))
  }
  sprintf("NULLIF(%s, %s)", sql_cast(alias, engine$double), sql_cast("'NaN'", engine$double))
}

sql_list <- function(x) {
  paste(x, collapse = ", ")
}

sql_and <- function(conditions) {
  if (length(conditions) == 0) "1 = 1" else paste0("(", conditions, ")", collapse = " AND ")
}

sql_product <- function(...) {
  if (length(c(...)) == 0) "1" else paste(c(...), collapse = " * ")
}

# `columns` are named for their aliases.
sql_select <- function(columns, from, where = NULL, group_by = NULL) {
  paste0(
    "SELECT ",
    sql_list(paste(columns, "AS", names(columns))),
    " FROM ",
    from,
    if (length(where) > 0) paste(" WHERE", sql_and(where)),
    if (length(group_by) > 0) paste(" GROUP BY", sql_list(group_by))
  )
}

sql_subquery <- function(query, alias = "q") {
  paste0("(", query, ") ", alias)
}

# A small table written into the query, so that no temporary table is needed.
sql_values <- function(name, columns) {
  rows <- do.call(paste, c(unname(columns), sep = ", "))
  sprintf(
    "%s (%s) AS (VALUES %s)",
    name,
    sql_list(names(columns)),
    sql_list(paste0("(", rows, ")"))
  )
}

# Runs a query of aggregates as doubles. One that is asked for under several names is computed once.
run_aggregates <- function(engine, aggregates, from, keys = NULL, with = NULL) {
  distinct <- unique(aggregates)
  columns <- set_names(sql_cast(distinct, engine$double), paste0("a", seq_along(distinct)))
  sql <- sql_select(c(keys, columns), from, group_by = unname(keys))
  found <- run_query(
    engine,
    paste(c(if (length(with) > 0) paste("WITH", sql_list(with)), sql), collapse = " ")
  )
  values <- lapply(match(aggregates, distinct), \(i) as.double(found[[paste0("a", i)]]))
  c(as.list(found)[intersect(names(keys), names(found))], set_names(values, names(aggregates)))
}

stop_table_changed <- function(call) {
  fail(
    "The table changed while it was being read.",
    call,
    i = "Use a snapshot, or a transaction, or a query that gives the same rows each time."
  )
}
