# Segments of a database table. The search needs rows, so it fetches a bounded number of them.

lazy_segments <- function(study, columns, request) {
  most <- getOption("calibins.segment_rows", 5e5)
  check_whole(most, 100, 2^31 - 1, study$call, "options(calibins.segment_rows)")
  found <- map_with_progress(seq_along(study$series), "Searching the table", function(index) {
    series <- study$series[[index]]
    own <- c(list(remote_prediction_column(series, columns, study)), columns$features)
    rows <- fetch_sample(study, series, own, most)
    if (nrow(rows) == 0) {
      return(NULL)
    }
    features <- lapply(seq_along(own), function(k) {
      column <- replace(own[[k]], "value", list(rows[[paste0("f", k)]]))
      feature <- as_feature(column, study$call, is_remote = TRUE)
      if (is_bare_double(column$value) && any(is.nan(column$value))) {
        feature$nan_test <- sprintf(study$database$engine$nan_test, feature$text)
      }
      feature
    })
    request[c("predictions", "features")] <- list(features[1], features[-1])
    table <- propose_segments(sample_study(study, rows), request)
    if (!is.null(table)) replace(table, "series", index)
  })
  vctrs::vec_rbind(!!!found)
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

# R code as a call for dbplyr, in which functions mean what they do in R.
remote_call <- function(text, env, database) {
  quosure <- new_quosure(parse_expr(text), env)
  field <- list(arg = "features", label = text, quosure = quosure, deferred = TRUE)
  field_term(field, database$mask, database$engine)$call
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

# The cases that each row's segment selects, by a scan for each series that has any.
count_remote_segments <- function(table, study, columns) {
  counts <- table$n
  # Engines limit the columns of a query.
  batches <- group_ids(table$series, (seq_along(counts) - 1) %/% 500)
  for (rows in split(seq_along(counts), batches)) {
    texts <- unique(table$segment[rows])
    found <- count_remote_cases(texts, study$series[[table$series[[rows[[1]]]]]], study, columns)
    counts[rows] <- found[cbind(table$group[rows], match(table$segment[rows], texts))]
  }
  counts
}

# A row for each group, and a column for each of the segments' `texts`.
count_remote_cases <- function(texts, series, study, columns) {
  database <- study$database
  all <- c(columns$features, unlist(columns$estimates, recursive = FALSE))
  env <- Find(\(column) !is.null(column$field$quosure), all)$env %||% base_env()
  marks <- lapply(texts, function(text) {
    test <- remote_test(parse_expr(text), env, database)
    if (text == "TRUE") 1L else remote_cases(call("(", test), 1L, 0L)
  })
  aliases <- paste0("s", seq_along(marks))
  own <- set_names(paste(database$values$counts$sql %||% "1", "*", paste0("cb_", aliases)), aliases)
  top <- if (study$type == "top_label") {
    paste(
      classifier_columns(study, study$models[[series$model]], FALSE)[["top"]],
      "=",
      series$class
    )
  }
  from <- database$with_columns(set_names(marks, aliases), has_zeros = TRUE)
  rows <- list(columns = aliases, query = sql_select(c(own, database$spellings), from, top))
  joined <- join_groups(study, rows, list(id = seq_len(group_count(study))))
  sums <- set_names(sprintf("SUM(%s)", aliases), aliases)
  found <- run_aggregates(
    database$engine,
    sums,
    sql_subquery(joined$query),
    c(id = "id"),
    joined$with
  )
  do.call(cbind, found[aliases])[match(seq_len(group_count(study)), found$id), , drop = FALSE]
}

# A segment for dbplyr, as dplyr::filter() would pass it, unless a feature is an expression.
remote_test <- function(test, env, database) {
  if (is_call(test, c("&", "|", "!", "("))) {
    return(as.call(c(test[[1]], lapply(as.list(test)[-1], remote_test, env, database))))
  }
  if (!is.call(test)) {
    return(test)
  }
  if (!is_call(test, c("<", "<=", "==", "!=", ">=", ">", "%in%", "is.na", "is.nan"))) {
    return(remote_call(deparse1(test), env, database))
  }
  if (is.call(test[[2]])) {
    test[[2]] <- call("(", remote_call(deparse1(test[[2]]), env, database))
  }
  # Labels come from the data, and dbplyr does not escape a backslash where the engine needs it.
  labels <- if (is_call(test, c("==", "!=", "%in%"))) eval(test[[3]], base_env())
  if (is.character(labels)) {
    listed <- dbplyr::sql(paste0("(", sql_list(sql_text(database$engine, labels)), ")"))
    test <- call(if (is_call(test, "!=")) "%NOT IN%" else "%IN%", test[[2]], listed)
  }
  new_quosure(test, base_env())
}
