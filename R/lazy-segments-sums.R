# What a database sums of segments, over all its rows.

# R code as a call for dbplyr, in which functions mean what they do in R.
remote_call <- function(text, env, database) {
  quosure <- new_quosure(parse_expr(text), env)
  field <- list(arg = "features", label = text, quosure = quosure, deferred = TRUE)
  field_term(field, database$mask, database$engine)$call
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
  marks <- segment_marks(texts, study, columns)
  aliases <- names(marks)
  own <- set_names(paste(database$values$counts$sql %||% "1", "*", paste0("cb_", aliases)), aliases)
  top <- if (study$type == "top_label") {
    paste(
      classifier_columns(study, study$models[[series$model]], FALSE)[["top"]],
      "=",
      series$class
    )
  }
  from <- database$with_columns(marks, has_zeros = TRUE)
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

# For each of the segments' `texts`, a call that gives 1 in its rows and 0 in the others.
segment_marks <- function(texts, study, columns) {
  all <- c(columns$features, unlist(columns$estimates, recursive = FALSE))
  env <- Find(\(column) !is.null(column$field$quosure), all)$env %||% base_env()
  marks <- lapply(texts, function(text) {
    test <- remote_test(parse_expr(text), env, study$database)
    if (text == "TRUE") 1L else remote_cases(call("(", test), 1L, 0L)
  })
  set_names(marks, paste0("s", seq_along(marks)))
}

# The cells of the core's segments/unsearched.rs, for what it has `found` in a sample of a series.
segment_cells <- function(found, request, series, study, columns) {
  if (length(found$segments) == 0) {
    return(NULL)
  }
  segments <- vctrs::new_data_frame(found$segments)
  segments$text <- segment_texts(segments, found$conditions, request)
  baselines <- vctrs::new_data_frame(found$baselines)
  # Engines limit the columns of a query, and the branches of a CASE.
  batches <- (match(segments$group, segments$group) - 1) %/% 300
  cells <- lapply(unname(split(segments, batches)), function(own) {
    scan <- cell_scanner(own, series, study, columns)
    pieces <- vec_slice(baselines, baselines[["group"]] %in% own$group)
    revised <- lapply(unique(pieces[["number"]]), \(k) scan(vec_slice(pieces, pieces$number == k)))
    vctrs::vec_rbind(scan(NULL), !!!revised)
  })
  cells <- vctrs::vec_rbind(!!!cells)
  vec_slice(cells, order(cells$group, cells$segments))
}

# Gives a function that sums the cells of these `segments`, against any `pieces` of their baselines.
cell_scanner <- function(segments, series, study, columns) {
  engine <- study$database$engine
  texts <- unique(segments$text)
  marks <- segment_marks(texts, study, columns)
  database <- replace(study$database, "from", study$database$with_columns(marks))
  marked <- revise_study(study, database = database)
  rows <- remote_rows(marked, series, more = set_names(paste0("cb_", names(marks)), names(marks)))
  centres <- first_parents(study, series, 1)[c("y_centre", "r_centre")]
  values <- c(list(id = seq_len(group_count(study))), lapply(centres, sql_number))
  joined <- join_groups(study, rows, values)
  by_group <- \(sql, otherwise) sql_cases(paste("id =", names(sql)), c(sql, otherwise))
  bits <- sprintf("%d * %s", 2^(segments$number - 1), names(marks)[match(segments$text, texts)])
  own <- set_names(setdiff(c(rows$columns, names(values)), names(marks)))
  own[["segments"]] <- by_group(vapply(split(bits, segments$group), paste, "", collapse = " + "), 0)
  aggregates <- c(cell_aggregates(study), nonzero = sql_power(study, 0, sql_event(study)))

  function(pieces) {
    if (!is.null(pieces)) {
      own[c("p", "x")] <- by_group(
        vapply(split(pieces, pieces$group), sql_baseline, "", engine),
        "p"
      )
    }
    query <- sql_select(own, sql_subquery(joined$query))
    query <- paste(c(query, engine$fence), collapse = " ")
    keys <- c(id = "id", segments = "segments")
    sums <- c(aggregates, if (is.null(pieces)) rows$checksums)
    found <- run_aggregates(engine, sums, sql_subquery(query), keys, joined$with)
    if (anyNA(found$id)) {
      stop_table_changed(study$call)
    }
    if (is.null(pieces)) {
      check_totals(study, series, sum(found$n), found)
    }
    group <- as.integer(found$id)
    cells <- vctrs::data_frame(
      !!!found[names(aggregates)],
      !!!vec_slice(centres, group),
      group = group,
      series = 1L,
      segments = as.double(found$segments),
      baseline = as.double(pieces$number[1] %||% 0)
    )
    vec_slice(judge_precision(cells, study, TRUE), group %in% (pieces %||% segments)$group)
  }
}

# The prediction as the `pieces` of one baseline revise it. See `Piece` in the core.
sql_baseline <- function(pieces, engine) {
  times_p <- \(x) vapply(sql_number(x), \(factor) sql_product(engine, c(factor, "p")), "")
  values <- sprintf(
    "(%s + %s) / (1 + %s)",
    sql_number(pieces$intercept),
    times_p(pieces$slope),
    times_p(pieces$bend)
  )
  p <- sql_cases(sprintf("p <= %s", sql_number(pieces$upper[-nrow(pieces)])), values)
  within <- \(p, f, end) if (is.finite(end)) sprintf("%s(%s, %s)", f, p, sql_number(end)) else p
  within(within(p, engine$greatest, pieces$least[[1]]), engine$least, pieces$most[[1]])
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
