# The SQL for the usable rows of one series.

# A checked column. Tests for what the profile has ruled out would only slow the scans.
remote_column <- function(database, alias) {
  if (!is.null(alias)) {
    field <- database$values[[alias]]
    is_complete <- !has_remote_missing(database, alias) && is.numeric(field$type)
    if (is_complete) sql_cast(field$raw, database$engine$double) else field$sql
  }
}

has_remote_logits <- function(study) {
  isTRUE(study$about$logits)
}

remote_logits <- function(database, aliases) {
  vapply(sub("p", "z", unlist(aliases)), remote_column, "", database = database, USE.NAMES = FALSE)
}

# The log-odds of one of a model's columns: of several, its logit against those of the rest.
remote_log_odds <- function(database, model, alias) {
  own <- remote_logits(database, alias)
  others <- remote_logits(database, setdiff(model$columns, alias))
  paste(c(own, if (length(others) > 0) sql_log_sum_exp(others, database$engine)), collapse = " - ")
}

remote_prediction <- function(alias, study) {
  p <- remote_column(study$database, alias)
  profile <- remote_profile(study$database, alias)
  if (!study$outcome$is_probability || (profile$min >= 0 && profile$max <= 1)) {
    return(p)
  }
  sprintf("(CASE WHEN %s < 0 THEN 0 WHEN %s > 1 THEN 1 ELSE %s END)", p, p, p)
}

# The condition that the outcome is the level with this code.
remote_is_level <- function(code, database) {
  labels <- database$labels
  if (is.null(labels$sql)) {
    return(paste(database$values$truth$sql, "=", code))
  }
  values <- labels$values[labels$codes == code]
  if (length(values) == 0) "1 = 0" else sprintf("%s IN (%s)", labels$sql, sql_list(values))
}

# The conditions under which a row has all that a model needs.
remote_usable <- function(database, model) {
  labels <- database$labels
  shared <- c(if (is.null(labels$sql)) "truth", "weights", "counts", "along", "exposure")
  aliases <- c(intersect(shared, names(database$values)), unlist(model$columns))
  aliases <- Filter(\(alias) has_remote_missing(database, alias), aliases)
  c(
    sprintf("%s IS NOT NULL", vapply(database$values[aliases], `[[`, "", "sql")),
    if (!is.null(labels$sql) && labels$missing) {
      # In this form DuckDB does not hand the test on to Arrow, which can't do it.
      sprintf("CASE WHEN %s IN (%s) THEN 1 ELSE 0 END > 0", labels$sql, sql_list(labels$values))
    }
  )
}

# The columns whose sums tell one sample of the rows from another of the same size.
checked_columns <- function(database, model) {
  total <- \(fact) remote_total(database, "truth", fact)
  c(check_p = model$columns[[1]], check_y = if (total("known") > 0 && total("texts") == 0) "truth")
}

# A series' prediction `p` and outcome `y`, and for the losses any log-odds `z`.
event_columns <- function(study, series, with_losses) {
  database <- study$database
  c(
    p = remote_prediction(series$estimate, study),
    z = if (with_losses && has_remote_logits(study)) {
      remote_log_odds(database, study$models[[series$model]], series$estimate)
    },
    y = if (is.null(series$event_code)) {
      remote_column(database, series$truth)
    } else {
      sql_indicator(remote_is_level(series$event_code, database), database$engine)
    }
  )
}

# The same for an ordered class, or any higher one.
ordinal_columns <- function(study, series, with_losses) {
  database <- study$database
  engine <- database$engine
  model <- study$models[[series$model]]
  is_above <- seq_along(model$columns) >= match(series$class, model$classes)
  chances <- vapply(model$columns[is_above], remote_prediction, "", study)
  log_total <- \(columns) sql_log_sum_exp(remote_logits(database, columns), engine)
  is_level <- vapply(model$codes[is_above], remote_is_level, "", database)
  c(
    p = sprintf("%s(%s, 1)", engine$least, paste(rev(chances), collapse = " + ")),
    z = if (with_losses && has_remote_logits(study)) {
      paste(log_total(model$columns[is_above]), "-", log_total(model$columns[!is_above]))
    },
    y = sql_indicator(paste(is_level, collapse = " OR "), engine)
  )
}

# The columns of totals as rates, as in the core's data/exposure.rs: the `weight` times any exposure
# as `w`, and the two apart as `s` and `e`.
rate_columns <- function(study, totals, weight) {
  exposure <- remote_column(study$database, study$exposure)
  if (is.null(exposure)) {
    return(c(totals, w = weight, s = weight))
  }
  rates <- set_names(sprintf("(%s / NULLIF(%s, 0))", totals, exposure), names(totals))
  rounded <- c("p", if (study$type != "count") "y")
  rates[rounded] <- sql_rounded_rate(rates[rounded])
  c(rates, w = paste(c(weight, exposure), collapse = " * "), s = weight, e = exposure)
}

sql_rounded_rate <- function(rate) {
  scaled <- sprintf("(%s * 1e8)", rate)
  sprintf("((%1$s * 32769 - (%1$s * 32769 - %1$s)) / 1e8)", scaled)
}

# A classifier's confidence `p`, whether it is right as `y`, and its `top` class. The losses need
# the chance `q` of the true class, its `surprise`, and two sums over the classes.
classifier_columns <- function(study, model, with_losses) {
  database <- study$database
  engine <- database$engine
  classes <- vapply(model$columns, remote_prediction, "", study)
  p <- sprintf("%s(%s)", engine$greatest, sql_list(classes))
  is_true <- vapply(model$codes, remote_is_level, "", database)
  cases <- \(tests, values, ...) {
    paste("CASE", paste("WHEN", tests, "THEN", values, collapse = " "), ..., "END")
  }
  is_top <- paste(classes, "=", p)
  columns <- c(
    p = p,
    y = cases(is_top, sql_indicator(is_true, engine)),
    top = cases(is_top, model$classes)
  )
  if (!with_losses) {
    return(columns)
  }
  over_classes <- \(terms) paste0("(", terms, ")", collapse = " + ")
  surprises <- sql_surprise(classes, engine)
  c(
    columns,
    z = if (has_remote_logits(study)) {
      cases(is_top, vapply(model$columns, remote_log_odds, "", database = database, model = model))
    },
    q = cases(is_true, classes, "ELSE 0"),
    surprise = if (has_remote_logits(study)) {
      logits <- remote_logits(database, model$columns)
      paste(sql_log_sum_exp(logits, engine), "-", cases(is_true, logits))
    } else {
      cases(is_true, surprises, "ELSE 0")
    },
    squares = over_classes(vapply(classes, \(p) sql_product(engine, c(p, p)), "")),
    entropy = over_classes(paste(classes, "*", surprises))
  )
}

sql_indicator <- function(condition, engine) {
  sql_cast(sprintf("CASE WHEN %s THEN 1 ELSE 0 END", condition), engine$double)
}

# A subquery with those columns, the value `x` that is binned, any weight `w` and count `c`, and the
# groups' keys as text. `more` are further columns.
remote_rows <- function(study, series, with_losses = FALSE, more = NULL) {
  database <- study$database
  model <- study$models[[series$model]]
  own <- if (is_classifier(study)) {
    classifier_columns(study, model, with_losses)
  } else if (study$type == "ordinal") {
    ordinal_columns(study, series, with_losses)
  } else {
    event_columns(study, series, with_losses)
  }
  where <- c(
    remote_usable(database, model),
    if (study$type == "top_label") paste(own[["top"]], "=", series$class)
  )
  weight <- remote_column(database, study$weights)
  if (!is.null(weight) && study$weight_unit != 1) {
    weight <- paste(weight, "/", sql_number(study$weight_unit))
  }
  own <- if (study$outcome$is_rate) rate_columns(study, own, weight) else c(own, w = weight)
  columns <- c(
    x = remote_column(database, study$along) %||% own[["p"]],
    own[names(own) != "top"],
    c = remote_column(database, study$counts)
  )
  # A checksum of a column that is summed anyway costs nothing.
  checked <- vapply(checked_columns(database, model), remote_column, "", database = database)
  columns <- c(columns, checked[!checked %in% columns], more)
  last <- rev(columns)
  list(
    columns = names(columns),
    checksums = set_names(sprintf("SUM(%s)", names(last)[match(checked, last)]), names(checked)),
    query = sql_select(c(columns, database$spellings), database$from, where)
  )
}

# Gives each of the `rows` the `values` of its group, which are SQL with an element for each group.
join_groups <- function(study, rows, values) {
  database <- study$database
  own <- set_names(paste0("r.", rows$columns), rows$columns)
  if (is.null(study$groups)) {
    return(list(query = sql_select(c(own, unlist(values)), sql_subquery(rows$query, "r"))))
  }
  keys <- names(database$spellings)
  texts <- vctrs::new_data_frame(lapply(database$profile[keys], \(text) {
    sql_text(database$engine, text)
  }))
  # A missing key and an empty one have the same text, and are the same group.
  first <- vctrs::vec_unique_loc(texts)
  groups <- database$groups[first]
  from <- paste(
    sql_subquery(rows$query, "r"),
    "LEFT JOIN cb_groups g ON",
    sql_and(sprintf("r.%s = g.%s", keys, keys))
  )
  list(
    with = sql_values(
      database$engine,
      "cb_groups",
      c(vec_slice(texts, first), lapply(values, `[`, groups))
    ),
    query = sql_select(c(own, set_names(paste0("g.", names(values)), names(values))), from)
  )
}
