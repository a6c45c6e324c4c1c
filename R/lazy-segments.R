# Segments of a database table. The search needs rows, so it fetches a bounded number of them.

most_segment_rows <- function(study) {
  most <- getOption("calibins.segment_rows", 5e5)
  check_whole(most, 100, 2^31 - 1, study$call, "options(calibins.segment_rows)")
  most
}

lazy_segments <- function(study, columns, request) {
  most <- most_segment_rows(study)
  if (study$database$engine$is_sqlite) {
    columns$features <- lapply(columns$features, as_stored)
  }
  found <- map_with_progress(seq_along(study$series), "Searching the table", function(index) {
    series <- study$series[[index]]
    own <- c(list(remote_prediction_column(series, columns, study)), columns$features)
    rows <- fetch_sample(study, series, own, most)
    if (nrow(rows) == 0) {
      return(NULL)
    }
    features <- lapply(seq_along(own), function(k) {
      remote_feature(replace(own[[k]], "value", list(rows[[paste0("f", k)]])), study)
    })
    request[c("predictions", "features")] <- list(features[1], features[-1])
    sample <- sample_study(study, rows)
    if (study$rows > most) {
      # The search gives the same again, and takes less time than the rows took to come.
      request$cells <- segment_cells(
        search_segments(sample, request),
        request,
        series,
        study,
        columns
      )
    }
    table <- propose_segments(sample, request)
    if (!is.null(table)) replace(table, "series", index)
  })
  vctrs::vec_rbind(!!!found)
}

# SQLite has no dates, and dbplyr's as.Date() gives only the year there. So a segment must be of the
# column as it is stored, and `read_by` names the function that the user put around it.
as_stored <- function(column) {
  expr <- parse_expr(column$text)
  if (is_call(expr, c("as.Date", "as.POSIXct"), n = 1) && is.name(expr[[2]])) {
    column[c("text", "read_by")] <- list(name_text(expr[[2]]), call_name(expr))
  }
  column
}

remote_feature <- function(column, study) {
  value <- column$value
  is_stored_number <- !is.null(column$read_by) && is.numeric(value)
  if (is_stored_number) {
    value <- as.double(value)
    are_days <- column$read_by == "as.Date" && all(abs(value) <= most_days, na.rm = TRUE)
    column$value <- if (are_days) .Date(value) else .POSIXct(value, "UTC")
  }
  feature <- as_feature(column, study$call, is_remote = TRUE)
  if (is_stored_number) {
    write <- feature$write
    feature$write <- \(cut) {
      sprintf("local(as.numeric(%s))", sub("^local[(](.*)[)]$", "\\1", write(cut), perl = TRUE))
    }
  } else if (is_bare_double(value) && any(is.nan(value))) {
    feature$nan_test <- sprintf(study$database$engine$nan_test, feature$text)
  }
  feature
}

remote_prediction_column <- function(series, columns, study) {
  aliases <- unlist(study$models[[series$model]]$columns)
  own <- lapply(columns$estimates[as.integer(substring(aliases, 2))], `[[`, 1)
  if (study$type == "ordinal") {
    return(list(text = upper_tail_text(texts_of(own), series, study), env = own[[1]]$env))
  }
  texts <- rate_text(prediction_texts(texts_of(own), study), columns$exposure)
  if (length(texts) == 0) {
    # Too many classes to write out. A constant is in no segment.
    return(list(text = "0", env = base_env()))
  }
  expr <- str2lang(texts[[if (is_classifier(study)) 1 else match(series$estimate, aliases)]])
  # dbplyr can't translate it, and the log-odds have the same order.
  expr <- if (is_call(expr, "plogis", n = 1)) expr[[2]] else expr
  text <- field_text(list(quosure = new_quosure(expr), label = "estimate"))
  list(text = text, env = own[[1]]$env)
}

# The usable rows of a series, with the `columns` as f1, f2 and so on, and their group as `id`.
fetch_sample <- function(study, series, columns, most) {
  database <- study$database
  aliases <- paste0("f", seq_along(columns))
  calls <- lapply(columns, function(column) {
    if (!is.null(column$field$quosure) && !isTRUE(column$field$deferred)) {
      stop_local_values(column$field, database$engine)
    }
    remote_call(column$text, column$env, database)
  })
  database$from <- database$with_columns(set_names(calls, aliases))
  more <- set_names(paste0("cb_", aliases), aliases)
  rows <- remote_rows(revise_study(study, database = database), series, more = more)
  shares <- sample_shares(database, most)
  values <- list(id = seq_along(shares), log_left = sql_number(pmax(log1p(-shares), -700)))
  joined <- join_groups(study, rows, values)
  is_sampled <- any(shares < 1)
  query <- if (is_sampled) sql_sample(joined$query, rows, study) else joined$query
  found <- run_query(
    database$engine,
    paste(c(sprintf("WITH %s", joined$with), query), collapse = " ")
  )
  found$id <- as.integer(found$id)
  if (anyNA(found$id)) {
    stop_table_changed(study$call)
  }
  if (is_sampled && !is.null(study$counts)) {
    # The draw that took a row also says how many of its cases were taken.
    found$c <- pmax(stats::qbinom(found$draw, found$c, shares[found$id], lower.tail = FALSE), 1)
  }
  found
}

# For each group, the share of its cases to fetch. Small groups are fetched whole.
sample_shares <- function(database, most) {
  total <- \(fact) vapply(split(database$profile[[fact]], database$groups), sum, 0)
  rows <- total("rows")
  sizes <- sort(rows)
  each <- max((most - (cumsum(sizes) - sizes)) / rev(seq_along(sizes)))
  unname(ifelse(rows <= each, 1, each / total("cases")))
}

# Each case is taken as if by chance, and a row if any of its cases is. Squares modulo a prime give
# every row's number a `draw` from 0 to 1, since engines' own random numbers can't be repeated.
# Rows are numbered in the order of their values, since the order in which they are read may vary.
sql_sample <- function(query, rows, study) {
  engine <- study$database$engine
  extend <- \(query, column) sprintf("SELECT q.*, %s FROM %s", column, sql_subquery(query))
  number <- sub("%s", toString(c(rows$columns, "id")), engine$row_number, fixed = TRUE)
  root <- "((%s %% 2147483647) * 1103515245 + %.0f) %% 2147483647 AS root"
  query <- extend(query, sprintf(root, number, sample_seed(rows, study)))
  square <- sql_cast("(root * root) % 2147483647", engine$double)
  query <- extend(query, sprintf("(%s + 0.5) / 2147483647 AS draw", square))
  log_left <- paste(c(if (!is.null(study$counts)) "c", "log_left"), collapse = " * ")
  sprintf(
    "SELECT * FROM %s WHERE draw < 1 - EXP(%s(%s, -700))",
    sql_subquery(query),
    engine$greatest,
    log_left
  )
}

# Rows that differ only in their outcome are sorted by it. One seed for all tables would favour the
# same outcome in each, so it follows from their total, less the last digits, which may vary.
sample_seed <- function(rows, study) {
  total <- c(total = if (is.null(study$counts)) "SUM(y)" else "SUM(y * c)")
  total <- run_aggregates(study$database$engine, total, sql_subquery(rows$query))$total
  round(1e8 * log1p(min(abs(as.double(total)), 1e300, na.rm = TRUE))) %% 2147483647
}

# The study of one series' fetched `rows`.
sample_study <- function(study, rows) {
  numbers <- \(name) if (!is.null(rows[[name]])) as.double(rows[[name]])
  groups <- study$groups
  if (!is.null(groups)) {
    groups[c("codes", "lookup")] <- list(rows$id, seq_len(groups$size))
  }
  # The database gives rates, and the core takes totals.
  total <- \(name) numbers(name) * (numbers("e") %||% 1)
  revise_study(
    study,
    database = NULL,
    series = list(list(model = 1L, estimate = total("p"), truth = total("y"))),
    groups = groups,
    weights = numbers(if (study$outcome$is_rate) "s" else "w"),
    exposure = numbers("e"),
    counts = numbers("c"),
    rows = nrow(rows)
  )
}
