# Talking to a database. The user's names and expressions go through dbplyr and
# come back under aliases of ours, and labels are quoted by DBI. So the SQL
# written by hand in these files holds only those aliases and numbers.

is_lazy <- function(data) {
  inherits(data, c("tbl_lazy", "ArrowObject", "arrow_dplyr_query"))
}

new_engine <- function(table, call) {
  connection <- dbplyr::remote_con(table)
  problem <- "Can't reach the database."
  if (inherits(connection, "Pool")) {
    # One connection serves all scans, and goes back when the user's call ends.
    connection <- rethrow(pool::localCheckout(connection, call), problem, call)
  }
  name <- rethrow(engine_name(connection), problem, call)
  engine <- c(
    find_dialect(name),
    list(
      name = name,
      connection = connection,
      call = call,
      # An Arrow dataset stays registered with DuckDB only while its table lives.
      table = table,
      is_sqlite = name == "SQLite",
      ln = sub("\\(.*", "", dbplyr::translate_sql(log(1), con = connection))
    )
  )
  # Whether DuckDB needs no guard here depends on its version and settings.
  engine$divides_by_zero <- name == "DuckDB" &&
    is.infinite(run_query(engine, "SELECT CAST(1 AS DOUBLE) / 0")[[1]])
  if (!engine$tested) {
    probe_engine(engine)
  }
  engine
}

# An engine that misreads this SQL would give wrong numbers and no error.
probe_engine <- function(engine) {
  number <- \(x) sql_double(engine, x, double())
  row <- c(
    zero = number("a"),
    nan = number(if (engine$has_nan) sql_cast("'NaN'", engine$double) else "NULL"),
    third = paste(number("b"), "/", number("c"))
  )
  values <- sql_values(engine, "cb_probe", list(a = 0L, b = 1L, c = 3L))
  refuse <- function(cause = NULL) {
    fail(
      "Can't use a database of class {.cls {engine$name}}: it failed a check of zero, NaN and
       division.",
      engine$call,
      i = "Bring the columns into R with {.fn dplyr::collect}.",
      parent = cause
    )
  }
  found <- tryCatch(
    run_query(
      engine,
      paste("WITH", values, sql_select(set_names(row, paste0("cb_", names(row))), "cb_probe"))
    ),
    calibins_error = \(cnd) refuse(cnd$parent)
  )
  found <- as.double(unlist(found))
  if (!isTRUE(all.equal(found, c(0, NA, 1 / 3), tolerance = 1e-14)) || is.nan(found[[2]])) {
    refuse()
  }
}

run_query <- function(engine, sql) {
  force(sql)
  problem <- "The database could not run the query."
  # See `sqlite_keys()` for columns of mixed type.
  found <- muffle(
    rethrow(DBI::dbGetQuery(engine$connection, sql), problem, engine$call),
    "mixed type"
  )
  # RPostgreSQL prints its errors and returns NULL.
  found %||% fail(problem, engine$call)
}

# As a subquery, which dbplyr does not sort unless a LIMIT depends on it.
render_query <- function(engine, table, columns = NULL) {
  local_options(OutDec = ".")
  render <- function() {
    # With no verb at all, a table is rendered as its bare name.
    query <- if (is.null(columns)) {
      dplyr::filter(table, 1L == 1L)
    } else {
      dplyr::transmute(table, !!!columns)
    }
    dbplyr::sql_render(query, engine$connection, subquery = TRUE)
  }
  sql <- rethrow(muffle(render(), "ORDER BY"), "Can't translate the columns to SQL.", engine$call)
  as.character(sql)
}

muffle <- function(expr, pattern) {
  withCallingHandlers(expr, warning = function(cnd) {
    if (grepl(pattern, conditionMessage(cnd), fixed = TRUE)) {
      invokeRestart("muffleWarning")
    }
  })
}

# The types of a table's columns, under their own names.
table_types <- function(engine, table) {
  names <- as.character(dplyr::tbl_vars(table))
  # dbplyr takes milliseconds for each column that it translates, and tables can be wide.
  columns <- set_names(sql_name(engine, names), paste0("cb_", seq_along(names)))
  query <- sql_select(columns, sql_subquery(render_query(engine, table)))
  set_names(as.list(column_types(engine, query)), names)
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
  if (engine$name == "Spark") {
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

sql_name <- function(engine, x) {
  if (engine$name == "Spark") {
    # sparklyr would split a name at its dots.
    return(sprintf("`%s`", gsub("`", "``", x, fixed = TRUE)))
  }
  as.character(DBI::dbQuoteIdentifier(engine$connection, x))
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
  number <- sql_cast(alias, engine$double)
  if (engine$has_nan) {
    sprintf("NULLIF(%s, %s)", number, sql_cast("'NaN'", engine$double))
  } else {
    number
  }
}

sql_list <- function(x) {
  paste(x, collapse = ", ")
}

sql_and <- function(conditions) {
  if (length(conditions) == 0) "1 = 1" else paste0("(", conditions, ")", collapse = " AND ")
}

sql_product <- function(engine, factors) {
  product <- if (length(factors) == 0) "1" else paste(factors, collapse = " * ")
  if (!engine$traps_underflow || length(factors) < 2) {
    return(product)
  }
  # The first test is the cheaper, and no product here has enough factors to vanish without it.
  sizes <- sprintf("ABS(%s)", factors)
  sprintf(
    "(CASE WHEN LEAST(%s) < 1e-35 AND %s < -740 THEN 0 ELSE %s END)",
    sql_list(unique(sizes)),
    paste(sprintf("LN(LEAST(GREATEST(%s, 5e-324), 1))", sizes), collapse = " + "),
    product
  )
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
sql_values <- function(engine, name, columns) {
  rows <- do.call(paste, c(unname(columns), sep = ", "))
  sprintf(
    "%s (%s) AS (VALUES %s)",
    name,
    sql_list(names(columns)),
    sql_list(sprintf(engine$row, rows))
  )
}

# Runs a query of aggregates as doubles. One that is asked for under several names is computed once.
# `facts` are further columns, which keep their type.
run_aggregates <- function(engine, aggregates, from, keys = NULL, with = NULL, facts = NULL) {
  distinct <- unique(aggregates)
  columns <- set_names(sql_cast(distinct, engine$double), paste0("a", seq_along(distinct)))
  sql <- sql_select(c(keys, facts, columns), from, group_by = unname(keys))
  found <- run_query(
    engine,
    paste(c(if (length(with) > 0) paste("WITH", sql_list(with)), sql), collapse = " ")
  )
  values <- lapply(match(aggregates, distinct), \(i) as.double(found[[paste0("a", i)]]))
  c(
    as.list(found)[intersect(names(c(keys, facts)), names(found))],
    set_names(values, names(aggregates))
  )
}
