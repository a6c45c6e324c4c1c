# Input from a database. One scan profiles the columns. The ordinary input
# checks then run on stand-ins: short vectors with the same range and kind of
# values, which carry their column's SQL in an attribute.

read_lazy <- function(data, quosures, settings, context) {
  call <- context$call
  check_installed(c("DBI", "dbplyr", "dplyr", if (!inherits(data, "tbl_lazy")) "duckdb"))
  grouping <- dplyr::group_vars(data)
  opened <- if (inherits(data, "tbl_lazy")) list(table = data) else open_arrow(data, call)
  table <- dplyr::ungroup(opened$table)
  engine <- new_engine(table, call)
  mask <- table_types(engine, table)
  mask[names(opened$types)] <- opened$types
  attr(mask, "deferred") <- TRUE
  fields <- evaluate_fields(quosures, mask, Inf, grouping, call)
  truth <- quo_squash(quosures$truth)
  if (!is.null(fields$cluster) || !is.null(settings$horizon) || is_call(truth, "Surv")) {
    fail("Can't allow for clusters or censoring: {rows_obstacle}.", call)
  }
  trials <- is_call(truth, "cbind", n = 2)
  if (trials) {
    read_trial_outcome(list(), settings, context)
    largest <- \(part) largest_remote(part, fields$truth, engine, table, mask)
    check_not_follow_up(trial_names(fields$truth), vapply(call_args(truth), largest, 0), call)
  } else if (is_call(truth, "cbind")) {
    fail(
      "In a database, {.arg truth} can't have a column for each class.",
      call,
      i = "Make one column of labels, as with
           {.code case_when(a == 1 ~ \"a\", b == 1 ~ \"b\", ...)}."
    )
  }
  read <- \(fields, context) {
    check_remote(select_remote(engine, table, mask, fields, trials), settings, context)
  }
  input <- read(fields, context)
  if (context$logits) {
    # Only now is it known whether the columns are classes.
    context$logits <- FALSE
    # In a query of their own, since SQLite parses only so deep an expression.
    names <- paste0("cb_logit", seq_along(fields$estimate))
    logits <- lapply(fields$estimate, \(field) term_number(inner_term(field, mask, engine), engine))
    table <- dplyr::mutate(table, !!!set_names(logits, names))
    mask[names] <- list(double())
    input <- read(remote_probabilities(fields, syms(names), input), context)
    input$about$logits <- TRUE
  }
  input$trials <- trials
  input <- count_remote_cases(input)
  check_repeats(input, names(mask), \(case, copy) has_remote_repeats(input, table, case, copy))
  context$total_range <- \(...) remote_total_range(input$lazy, ...)
  context$directions <- remote_directions
  remark_on(input, context)
}

check_remote <- function(source, settings, context) {
  source <- profile_remote(source)
  labels <- new_environment()
  context$stand_in <- TRUE
  context$locate <- \(...) locate_remote(source, ...)
  context$read_levels <- \(field, context) remote_levels(source, field, context, labels)
  context$total_range <- \(...) remote_total_range(source, ...)
  context$has_only_halves <- \(...) has_remote_halves(source)
  input <- check_input(stand_ins(source), settings, context)

  input$groups <- read_groups(remote_keys(source), input$models, context$call)
  input$by <- input$groups$by
  input$about["by"] <- list(input$by)
  input$lazy <- c(source, list(labels = as.list(labels)))
  if (!is.null(input$groups)) {
    check_spellings(input)
  }
  input
}

# The fields with probabilities for their logits. One event's `logits` stay, for the log loss.
remote_probabilities <- function(fields, logits, input) {
  as_field <- \(field, call) utils::modifyList(field, list(quosure = quo(!!call), deferred = TRUE))
  if (length(input$series[[1]]$model_columns) > 1) {
    softmax <- function(own) {
      expr(1 / !!Reduce(\(a, b) call("+", a, b), lapply(logits, \(z) expr(exp((!!z) - (!!own))))))
    }
    fields$estimate <- Map(as_field, fields$estimate, lapply(logits, softmax))
  } else {
    fields$logits <- Map(as_field, fields$estimate, logits)
    fields$estimate <- Map(as_field, fields$estimate, lapply(logits, \(z) call("plogis", z)))
  }
  fields
}

# For each group as the engine sees them: its rows, and each column's range, sum and missing values.
profile_remote <- function(source) {
  engine <- source$engine
  source$spellings <- key_spellings(source)
  keys <- c(key_columns(source), source$spellings)
  if (length(keys) > 0) {
    check_group_count(source, keys)
  }
  scan <- function(careful) {
    aggregates <- profile_aggregates(source, careful)
    run_aggregates(engine, aggregates, source$from, keys, facts = key_facts(source))
  }
  # Looking out for NaN triples the cost, so it is done only once a sum has shown that there is one.
  source$profile <- scan(engine$is_sqlite)
  shows_nan <- \(alias) {
    any(is.na(remote_fact(source, alias, "sum")) & remote_fact(source, alias, "known") > 0)
  }
  if (engine$has_nan && any(vapply(names(source$values), shows_nan, NA))) {
    source$profile <- scan(TRUE)
  }
  if (sum(source$profile$rows) == 0) {
    fail("There are no usable rows: the table is empty, or every weight is zero.", engine$call)
  }
  source
}

profile_aggregates <- function(source, careful) {
  engine <- source$engine
  counts <- source$values$counts$sql
  aggregates <- c(
    rows = "COUNT(*)",
    cases = if (is.null(counts)) "COUNT(*)" else sprintf("SUM(COALESCE(%s, 1))", counts)
  )
  for (alias in names(source$values)) {
    field <- source$values[[alias]]
    if (is.numeric(field$type) || is.logical(field$type)) {
      facts <- c(
        min = "MIN(x)",
        max = "MAX(x)",
        sum = sprintf("SUM(%s)", sql_cast("x", engine$double)),
        known = "COUNT(x)"
      )
      if (alias %in% c("truth", "counts") && (is.double(field$type) || engine$is_sqlite)) {
        facts[["fraction"]] <- "MAX(CASE WHEN x <> 0 AND x <> 1 AND x <> ROUND(x) THEN x END)"
      }
      x <- if (careful || is.logical(field$type)) field$sql else field$raw
      facts <- gsub("\\bx\\b", x, facts)
      if (engine$is_sqlite) {
        facts[["texts"]] <- sprintf("SUM(%s)", sqlite_has_text(field$raw))
      }
      aggregates[paste(alias, names(facts))] <- facts
    }
  }
  aggregates
}

sqlite_has_text <- function(column) {
  sprintf("typeof(%s) = 'text' AND TRIM(%s) <> ''", column, column)
}

stand_ins <- function(source) {
  fields <- lapply(set_names(names(source$values)), function(alias) {
    field <- source$values[[alias]]
    field$value <- structure(stand_in(source, alias), alias = alias)
    field
  })
  is_estimate <- grepl("^p[0-9]+$", names(fields))
  c(fields[!is_estimate], list(estimate = unname(fields[is_estimate])))
}

stand_in <- function(source, alias) {
  field <- source$values[[alias]]
  fact <- \(name) stats::na.omit(remote_fact(source, alias, name))
  if (is_text_column(field) || sum(fact("texts")) > 0) {
    where <- if (source$engine$is_sqlite) sqlite_has_text(field$raw)
    examples <- if (alias != "truth") distinct_remote(source, field$raw, 5, where)
    return(rep_len(c(as.character(examples), NA), 23))
  }
  if (sum(fact("known")) == 0) {
    return(rep_len(if (is.null(remote_fact(source, alias, "known"))) field$type else NA, 23))
  }
  ends <- c(min(fact("min")), max(fact("max")))
  # The means come first, for `remote_total_range()`.
  usual <- sum(fact("sum")) / sum(fact("known"))
  usual <- if (alias %in% c("truth", "counts") || !is.finite(usual)) {
    ends[[1]]
  } else {
    min(max(usual, ends[[1]]), ends[[2]])
  }
  values <- c(rep(usual, 20), ends, c(fact("fraction"), usual)[[1]])
  is_logical <- field$is_logical || (is.logical(field$type) && !source$engine$is_sqlite)
  if (is_logical) as.logical(values) else restore_labels(values, field$type)
}

distinct_remote <- function(source, sql, limit, where = NULL) {
  query <- sql_select(c(label = sql), source$from, where, group_by = sql)
  run_query(source$engine, sprintf("%s LIMIT %d", query, limit))$label
}

# Leaves in `labels` the SQL of the outcome, its distinct values as SQL, and the level of each.
remote_levels <- function(source, field, context, labels) {
  is_text <- is.character(field$value)
  # A cast in MySQL would change the collation.
  is_cast <- !is.character(field$type) || source$engine$is_sqlite
  text <- if (is_cast) sql_cast(field$raw, source$engine$text) else field$raw
  labels$sql <- if (is_text) text else field$sql
  # Labelled numbers are a factor by now if the event or a column is named for a label.
  by_label <- is.factor(field$value)
  values <- distinct_remote(source, labels$sql, 10001)
  if (length(values) > 10000) {
    fail(
      "{field_name(field)} has more than 10,000 different labels.",
      context$call,
      i = "If it is a count, use {.code type = \"continuous\"}."
    )
  }
  field$value <- if (is_text) as.character(values) else as.double(values)
  found <- read_levels(
    if (is.factor(field$type)) {
      replace(field, "value", list(restore_labels(values, field$type)))
    } else if (by_label) {
      replace(
        field,
        "value",
        list(droplevels(haven::as_factor(restore_labels(values, field$type))))
      )
    } else {
      field
    },
    context
  )
  known <- !is.na(found$codes)
  labels$values <- if (is_text) {
    sql_text(source$engine, field$value[known])
  } else {
    sql_number(field$value[known])
  }
  labels$codes <- found$codes[known]
  labels$missing <- found$missing
  # The stand-ins have no missing labels, and every level is in use.
  list(levels = found$levels, codes = labels$codes, missing = FALSE)
}

locate_remote <- function(source, field, min, max, whole, context) {
  found <- list(count = 0, where = "one of them")
  for (column in field_columns(field)) {
    x <- source$values[[attr(column, "alias")]]$sql
    tests <- c(
      if (is.finite(min)) paste(x, "<", sql_number(min)),
      if (is.finite(max)) paste(x, ">", sql_number(max)),
      if (whole) sprintf("%s <> ROUND(%s)", x, x)
    )
    bad <- sprintf("CASE WHEN %s THEN %s END", paste(tests, collapse = " OR "), x)
    part <- run_aggregates(
      source$engine,
      c(n = sprintf("COUNT(%s)", bad), x = sprintf("MAX(%s)", bad)),
      source$from
    )
    found$count <- found$count + part$n
    found$value <- found$value %||% if (part$n > 0) part$x
  }
  found
}
