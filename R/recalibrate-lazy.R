# A repair's predictions as new columns of a lazy table.

predict_lazily <- function(fit, data, call, with_class = FALSE) {
  opened <- open_table(data, call)
  engine <- opened$engine
  mask <- opened$mask
  added <- if (fit$outcome == "classes") paste0(".fitted_", fit$classes) else ".fitted"
  choices <- if (with_class) class_choices(fit, mask)
  kept <- names(mask)[!names(mask) %in% added]
  aliases <- repair_aliases(fit, kept)

  args <- c("estimate", if (fit$traits$needs_exposure) "exposure")
  fields <- unlist(lapply(args, lazy_fields, fit = fit, mask, call), recursive = FALSE)
  numbers <- lapply(fields, lazy_prediction, mask, engine)
  key_fields <- lazy_fields(fit, "by", mask, call)
  keys <- Map(lazy_key, key_fields, fit$keys, list(mask), list(engine))
  for (k in seq_along(keys)) {
    check_made_key(quo_get_expr(key_fields[[k]]$quosure), keys[[k]], fit$keys[[k]], opened)
  }
  inputs <- set_names(
    c(numbers, lapply(keys, `[[`, "call")),
    c(aliases$x, aliases$exposure, aliases$keys)
  )
  own <- set_names(lapply(kept, \(name) expr(.data[[!!name]])), kept)
  query <- render_query(engine, opened$table, c(own, inputs))

  rows <- read_new_rows(fit, aliases, keys, engine)
  note_unrepaired(rows, query, engine)
  repair <- repair_steps(fit, aliases, engine)
  # An engine that writes each step into the next would make a large map vastly larger.
  corners <- sum(lengths(lapply(fit$traits$maps, `[[`, "corners")))
  is_large <- fit$method %in% class_repairs || length(fit$maps) > 10 || corners > 50
  select <- function(columns, query) {
    from <- paste(c("\n", query, if (is_large) c(" ", engine$fence), "\n"), collapse = "")
    paste0("SELECT ", paste(columns, collapse = ",\n  "), "\nFROM ", sql_subquery(from))
  }
  quoted <- set_names(sql_name(engine, kept), kept)
  known <- character()
  for (step in c(list(rows$step), repair$steps)) {
    carried <- sql_list(c(quoted, setdiff(known, names(step))))
    query <- select(c(carried[nzchar(carried)], paste(step, "AS", names(step))), query)
    known <- union(known, names(step))
  }

  if_known <- \(x) sprintf("CASE WHEN %s IS NOT NULL THEN %s END", aliases$map, x)
  if (!is.null(choices)) {
    top <- if_known(sql_top_class(choices, repair$values, engine))
    quoted[[".pred_class"]] <- paste(top, "AS", quoted[[".pred_class"]])
  }
  fitted <- paste(sql_cast(if_known(repair$values), engine$double), "AS", sql_name(engine, added))
  as_lazy_table(select(c(quoted, fitted), query), opened, data)
}

repair_aliases <- function(fit, taken) {
  prefix <- "cb_"
  while (any(startsWith(tolower(valid_text(taken)), prefix))) {
    prefix <- paste0(prefix, "_")
  }
  aliases <- list(
    x = paste0("x", seq_along(fit$columns)),
    keys = sprintf("key%d", seq_along(fit$keys)),
    exposure = if (fit$traits$needs_exposure) "exposure",
    map = "map",
    top = "top",
    total = "total"
  )
  lapply(aliases, \(names) sprintf("%s%s", prefix, names))
}

# A field for each of the fit's columns for `arg`.
lazy_fields <- function(fit, arg, mask, call) {
  wanted <- fitted_columns(fit, arg)
  made <- usable_expressions(fit, arg, mask, call)
  offered <- replace(set_names(syms(names(mask)), names(mask)), names(made), made)
  if (arg == "estimate" && fit$outcome == "classes") {
    wanted <- names(offered)[class_columns(fit, names(offered), call)]
  } else if (!all(wanted %in% names(offered))) {
    stop_no_columns(fit, arg, wanted, names(offered), call)
  }
  lapply(unname(offered[wanted]), function(expr) {
    quosure <- new_quosure(expr, expression_home())
    list(arg = "new_data", label = as_label(expr), quosure = quosure, deferred = TRUE)
  })
}

lazy_prediction <- function(field, mask, engine) {
  term <- inner_term(field, mask, engine)
  if (is_text_column(term) || is_temporal(term)) {
    fail("{field_name(field)} must hold numbers, not {class(term$type)[[1]]} values.", engine$call)
  }
  term_number(term, engine)
}

# The `call` for a key's column, and a function for the `tests` that it has each `known` value. They
# match as `match_key()` does.
lazy_key <- function(field, known, mask, engine) {
  expr <- quo_get_expr(field$quosure)
  # SQL has no factors, and their labels are compared anyway.
  if (is_call(expr, c("factor", "as.factor"), n = 1)) {
    field$quosure <- quo_set_expr(field$quosure, expr[[2]])
  }
  term <- inner_term(field, mask, engine)
  missing <- vctrs::vec_detect_missing(known)
  is_text <- is.character(known) || is.factor(known)
  is_long <- inherits(known, "integer64")
  if (is_text && (is.numeric(term$type) || is.logical(term$type))) {
    known <- as.character(known)
    known <- if (is.logical(term$type)) as.logical(known) else suppressWarnings(as.double(known))
  } else if (is_text || (is_long && is_text_column(term))) {
    return(list(call = term$call, tests = \(key) text_tests(key, as.character(known), engine)))
  }
  if (is_long) {
    values <- as.character(known)
  } else {
    if (is_date(known) || is_time(known)) {
      term <- read_as(term, known[0], engine)
    }
    term$call <- without_nan(in_unit_of(term, known[0], engine), engine)
    values <- sql_number(as.double(bare_values(known)))
    values[is.infinite(known)] <- paste0(ifelse(known < 0, "-", ""), engine$infinity)[is.infinite(
      known
    )]
  }
  values[is.na(known)] <- "NULL"
  list(call = term$call, tests = \(key) {
    ifelse(missing, paste(key, "IS NULL"), paste(key, "=", values))
  })
}

text_tests <- function(key, known, engine) {
  text <- sql_cast(key, engine$text)
  tests <- rep(sprintf("COALESCE(TRIM(%s), '') = ''", text), length(known))
  spelled <- \(x) sprintf(engine$spelling, x)
  # Only SQLite spells a number otherwise than its text.
  key <- if (engine$is_sqlite) text else key
  tests[!is.na(known)] <- paste(spelled(key), "=", spelled(sql_text(engine, known[!is.na(known)])))
  tests
}

# The first `step`, which finds each row's map, and the conditions that a row `falls_back`,
# `is_invalid` or `is_unseen`. The last two and the incomplete rows have no map.
read_new_rows <- function(fit, aliases, keys, engine) {
  x <- c(aliases$x, aliases$exposure)
  is_share <- fit$traits$is_probability && !isTRUE(fit$logits)
  least <- if (is_share || fit$traits$is_rate) 0 else -largest_number
  limits <- c(least, if (is_share) 1 else largest_number)
  ends <- limits + is_share * c(-1, 1) * probability_slack
  in_range <- sprintf("%s BETWEEN %s AND %s", x, sql_constant(ends[[1]]), sql_constant(ends[[2]]))
  is_valid <- sql_fold(in_range, \(tests) sprintf("(%s)", sql_and(tests)))
  map <- "1"
  if (length(keys) > 0 && length(fit$maps) > 0) {
    tests <- Map(\(key, alias) key$tests(alias), keys, aliases$keys)
    map <- sql_cases(do.call(paste, c(unname(tests), sep = " AND ")), seq_along(fit$traits$maps))
  }
  limits <- sql_constant(limits)
  within <- sprintf("%s(%s(%s, %s), %s)", engine$least, engine$greatest, x, limits[1], limits[2])
  is_beyond <- sprintf("(%s IS NOT NULL AND NOT %s)", sql_double(engine, x, double()), in_range)
  list(
    step = set_names(c(sql_cases(is_valid, map), within), c(aliases$map, x)),
    is_invalid = sql_fold(is_beyond, \(tests) sprintf("(%s)", paste(tests, collapse = " OR "))),
    is_unseen = sprintf("(%s) IS NULL", map),
    falls_back = if (length(fit$maps) > 0) sprintf("(%s) > %d", map, length(fit$maps)) else "1 = 0",

    fault = if (is_share) {
      "a prediction that is not a probability, from 0 to 1"
    } else if (fit$traits$is_rate) {
      "a prediction or exposure that is negative or infinite"
    } else {
      "an infinite prediction"
    }
  )
}

# SQL can't raise an error, and a lazy table is not worth a whole scan.
note_unrepaired <- function(rows, query, engine) {
  tests <- c(invalid = rows$is_invalid, unseen = rows$is_unseen, pooled = rows$falls_back)
  counts <- set_names(sprintf("COUNT(CASE WHEN %s THEN 1 END)", tests), names(tests))
  first <- sql_subquery(paste("SELECT * FROM", sql_subquery(query), "LIMIT 10000"))
  found <- run_aggregates(engine, c(counts, all = "COUNT(*)"), first)
  causes <- c(
    invalid = rows$fault,
    unseen = "a group that the fit has not seen; `fallback = TRUE` would cover those"
  )
  some <- \(cause) paste(format_count(found[[cause]]), "of the first", count_of(found$all, "row"))
  for (cause in names(causes)[unlist(found[names(causes)]) > 0]) {
    note("No repair for ", some(cause), ", with ", causes[[cause]], ".")
  }
  if (found$pooled > 0) {
    note("The map of all groups stands in for ", some("pooled"), ".")
  }
}

sql_top_class <- function(choices, values, engine) {
  chances <- c(values, sprintf("1 - %s", values))[choices$chances]
  top <- sql_fold(chances, \(x) sprintf("%s(%s)", engine$greatest, sql_list(x)))
  branches <- paste("WHEN", chances, "THEN", sql_text(engine, choices$labels), collapse = " ")
  paste("CASE", top, branches, "END")
}

# The `query` as a table that is grouped and sorted as the user's `data` was.
as_lazy_table <- function(query, opened, data) {
  call <- opened$engine$call
  source <- dbplyr::remote_con(opened$table)
  table <- rethrow(
    dplyr::tbl(source, dbplyr::sql(query)),
    "The database could not run the query.",
    call
  )
  # Arrow data stays registered with DuckDB only while its table lives.
  attr(table, "calibins_source") <- if (!inherits(data, "tbl_lazy")) opened$table
  order <- dbplyr::op_sort(opened$table)
  if (length(order) > 0 && all(unlist(lapply(order, all.vars)) %in% dplyr::tbl_vars(table))) {
    table <- dplyr::arrange(table, !!!order)
  }
  dplyr::group_by(table, !!!syms(dplyr::group_vars(data)))
}
