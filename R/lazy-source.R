# A database as a source. It answers from its profile where it can, and otherwise by a scan.

database_source <- function(database) {
  call <- database$engine$call
  source <- list(
    profile = \(columns) remote_profile(database, unlist(columns)),
    locate = \(columns, min, max, whole) locate_remote(database, unlist(columns), min, max, whole),
    examples = function(field) {
      where <- if (database$engine$is_sqlite) sqlite_has_text(field$raw)
      distinct_remote(database, field$raw, 5, where)
    },
    levels = \(field) remote_levels(database, field),
    sums_to_one = function(columns) {
      # The mean, or else a few rows, are usually enough to show that they do not.
      aliases <- unlist(columns)
      some <- remote_mean_total(database, aliases) %||% remote_totals(database, aliases, 100)
      (anyNA(some) || are_near_one(some)) && are_near_one(remote_totals(database, aliases))
    },
    typical_totals = function(columns) {
      rep(remote_mean_total(database, unlist(columns)), 2) %||%
        remote_totals(database, unlist(columns))
    },
    # The query has left those rows out.
    without_zeros = \(weights, counts) source,
    directions = \(study) vapply(study$series, remote_direction, 0, study),
    knows_order = FALSE,
    present = NULL,
    threads = thread_count(call),
    call = call
  )
  source
}

# The fields for `resolve()`.
remote_fields <- function(database) {
  fields <- lapply(set_names(names(database$values)), function(alias) {
    field <- database$values[[alias]]
    field[c("value", "columns")] <- list(remote_type(database, alias), list(alias))
    field
  })
  is_estimate <- grepl("^p[0-9]+$", names(fields))
  c(fields[!is_estimate], list(estimate = unname(fields[is_estimate])))
}

# An empty vector of the type that the column's values have. In SQLite only they can show it.
remote_type <- function(database, alias) {
  field <- database$values[[alias]]
  if (is_text_column(field) || remote_total(database, alias, "texts") > 0) {
    character()
  } else if (is.null(remote_fact(database, alias, "known"))) {
    field$type[0]
  } else if (field$is_logical || (is.logical(field$type) && !database$engine$is_sqlite)) {
    logical()
  } else {
    restore_labels(double(), field$type)
  }
}

distinct_remote <- function(database, sql, limit, where = NULL) {
  query <- sql_select(c(label = sql), database$from, where, group_by = sql)
  run_query(database$engine, sprintf("%s LIMIT %d", query, limit))$label
}

# The labels have also the `sql` of the outcome, its distinct `values` as SQL, and their `codes`.
remote_levels <- function(database, field) {
  engine <- database$engine
  is_text <- is.character(field$value)
  # A cast in MySQL would change the collation.
  is_cast <- !is.character(field$type) || engine$is_sqlite
  sql <- if (!is_text) {
    field$sql
  } else if (is_cast) {
    sql_cast(field$raw, engine$text)
  } else {
    field$raw
  }
  values <- distinct_remote(database, sql, 10001)
  if (length(values) > 10000) {
    fail(
      "{field_name(field)} has more than 10,000 different labels.",
      engine$call,
      i = "If it is a count, use {.code type = \"count\"} or {.code type = \"continuous\"}."
    )
  }
  values <- if (is_text) as.character(values) else as.double(values)
  field$value <- if (is.factor(field$type) || field$by_label) {
    restore_labels(values, field$type)
  } else {
    values
  }
  labels <- read_levels(field, engine$call)
  known <- !is.na(labels$column)
  labels$codes <- labels$column[known]
  labels$values <- if (is_text) sql_text(engine, values[known]) else sql_number(values[known])
  labels[c("column", "sql")] <- list("truth", sql)
  labels
}

locate_remote <- function(database, aliases, min, max, whole) {
  found <- list(count = 0, where = "one of them")
  for (alias in aliases) {
    x <- database$values[[alias]]$sql
    tests <- c(
      if (is.finite(min)) paste(x, "<", sql_number(min)),
      if (is.finite(max)) paste(x, ">", sql_number(max)),
      if (whole) sprintf("%s <> ROUND(%s)", x, x)
    )
    bad <- sprintf("CASE WHEN %s THEN %s END", paste(tests, collapse = " OR "), x)
    part <- run_aggregates(
      database$engine,
      c(n = sprintf("COUNT(%s)", bad), x = sprintf("MAX(%s)", bad)),
      database$from
    )
    found$count <- found$count + part$n
    found$value <- found$value %||% if (part$n > 0) part$x
  }
  found
}

# The mean total of a row, if the profile shows it.
remote_mean_total <- function(database, aliases) {
  if (!remote_profile(database, aliases)$missing) {
    sum(vapply(aliases, remote_total, 0, database = database, "sum")) / sum(database$profile$rows)
  }
}

remote_totals <- function(database, aliases, limit = NULL) {
  total <- paste(vapply(database$values[aliases], `[[`, "", "sql"), collapse = " + ")
  ends <- c(least = sprintf("MIN(%s)", total), most = sprintf("MAX(%s)", total))
  from <- database$from
  if (!is.null(limit)) {
    from <- sql_subquery(paste("SELECT * FROM", from, "LIMIT", limit))
  }
  unlist(run_aggregates(database$engine, ends, from), use.names = FALSE)
}

# A remark is not worth a whole scan, so it rests on the rows that the engine finds first.
remote_direction <- function(series, study) {
  # Rounded, so that no product underflows.
  p <- "ROUND(p * 1e6)"
  terms <- list(n = NULL, p = p, y = "y", pp = c(p, p), py = c(p, "y"))
  from <- sql_subquery(paste(remote_rows(study, series)$query, "LIMIT 8192"))
  sums <- vapply(terms, \(factors) sql_power(study, 0, factors), "")
  core_summed_direction(run_aggregates(study$database$engine, sums, from))
}
