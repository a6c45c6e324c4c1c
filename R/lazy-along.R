# `along` in a database, which turns its dates, times and levels into numbers.

# The `term` to select, with the `axis` of dates and times, or with `is_levels` set.
along_term <- function(field, term, engine, table, mask) {
  query <- \() render_query(engine, table, list(cb_along = term$call))
  if (is.null(term$type) || (engine$is_sqlite && isTRUE(term$is_column) && is.logical(term$type))) {
    term$type <- expression_type(engine, query())
  }
  if (isTRUE(term$is_factor) || are_levels(term$type)) {
    return(c(term, is_levels = TRUE))
  }
  if (!is_temporal_value(term$type)) {
    return(term)
  }
  if (isTRUE(term$is_column)) {
    term <- inner_term(field, mask, engine)
  }
  axis <- temporal_axis(term$type)
  c(new_term(term_number(term, engine), double()), list(axis = axis))
}

# SQLite knows the type only of a value.
expression_type <- function(engine, query) {
  if (!engine$is_sqlite) {
    return(column_types(engine, query)$cb_along[0])
  }
  first <- sql_select(c(cb_along = "cb_along"), sql_subquery(query), "cb_along IS NOT NULL")
  if (is.character(run_query(engine, paste(first, "LIMIT 1"))$cb_along)) character() else double()
}

most_remote_levels <- 1000

# The `query` of these `aliases`, with `along` as the number of its level; and the `axis`.
code_remote_levels <- function(query, aliases, field, term, engine) {
  from <- list(engine = engine, from = sql_subquery(query))
  # A cast in MySQL would change the collation.
  sql <- if (is.character(term$type) && !engine$is_sqlite) {
    "cb_along"
  } else if (is.numeric(term$type) || is.logical(term$type)) {
    sql_double(engine, "cb_along", term$type)
  } else {
    sql_cast("cb_along", engine$text)
  }
  values <- distinct_remote(from, sql, most_remote_levels + 1, paste(sql, "IS NOT NULL"))
  if (length(values) > most_remote_levels) {
    fail(
      "{field_name(field)} has more than 1,000 levels, the limit for a database table.",
      engine$call,
      i = "If it holds dates, convert it with {.fn as.Date}."
    )
  }
  if (length(values) == 0) {
    fail("There are no usable rows: {field_name(field)} is always missing.", engine$call)
  }
  field$value <- if (is.logical(term$type)) {
    as.logical(values)
  } else {
    restore_labels(values, term$type)
  }
  if (isTRUE(term$is_factor)) {
    field$value <- as.factor(field$value)
  }
  coded <- code_levels(field, engine$call)
  literals <- if (is.character(values)) sql_text(engine, values) else sql_number(values)
  tests <- paste("WHEN", literals, "THEN", coded[[1]])[!is.na(coded[[1]])]
  # SQLite takes only so many branches in one CASE.
  branches <- vapply(split(tests, (seq_along(tests) - 1) %/% 400), paste, "", collapse = " ")
  code <- sprintf(
    "COALESCE(%s)",
    sql_list(c(sprintf("CASE %s %s END", sql, branches), "NULL", "NULL"))
  )
  columns <- replace(set_names(paste0("cb_", aliases)), "cb_along", sql_cast(code, engine$double))
  list(query = sql_select(columns, from$from), axis = coded[[2]])
}
