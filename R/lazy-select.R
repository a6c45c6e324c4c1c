# From the user's expressions to a query, through dbplyr.

# The query for just the columns in use. `values` and `by` are their fields,
# named for their aliases.
select_remote <- function(engine, table, mask, fields, trials) {
  term <- \(field) field_term(field, mask, engine)
  if (trials) {
    number <- \(field) term_number(inner_term(field, mask, engine), engine)
    ends <- lapply(call_args(fields$truth$quosure), as_quosure, quo_get_env(fields$truth$quosure))
    times <- if (is.null(fields$counts)) 1 else number(fields$counts)
    ends <- lapply(ends, \(end) number(list(arg = "truth", quosure = end, deferred = TRUE)))
    fields$truth$quosure <- quo(1)
    fields$counts <- fields$truth
  }
  singles <- fields[intersect(c("truth", "weights", "counts", "along", "exposure"), names(fields))]
  values <- c(singles, set_names(fields$estimate, paste0("p", seq_along(fields$estimate))))
  values[sprintf("z%d", seq_along(fields$logits))] <- fields$logits
  by <- set_names(fields$by %||% list(), sprintf("k%d", seq_along(fields$by)))
  terms <- lapply(c(values, by), term)
  if (!is.null(values$along)) {
    along <- \() along_term(values$along, terms$along, engine, table, mask)
    terms$along <- blame_expressions(along(), engine, values["along"])
    values$along$axis <- terms$along$axis
  }
  select <- function(...) {
    chosen <- utils::modifyList(lapply(terms, `[[`, "call"), list(...))
    # Spark already tries the query as it is rendered.
    chosen <- set_names(chosen, paste0("cb_", names(chosen)))
    blame_expressions(render_query(engine, table, chosen), engine, c(values, by))
  }
  select_rows <- function(...) {
    if (!trials) {
      return(select(...))
    }
    # A row of events and a row of non-events. If either count is missing, so is one case.
    events <- select(truth = 1, counts = expr((!!ends[[1]] + 0 * !!ends[[2]]) * !!times), ...)
    others <- select(
      truth = 0,
      counts = call("coalesce", expr((!!ends[[2]] + 0 * !!ends[[1]]) * !!times), 0),
      ...
    )
    paste("SELECT * FROM", sql_subquery(c(events, others)), collapse = " UNION ALL ")
  }
  query <- select_rows()
  if (isTRUE(terms$along$is_levels)) {
    coded <- code_remote_levels(query, names(terms), values$along, terms$along, engine)
    query <- coded$query
    values$along$axis <- coded$axis
    terms$along <- new_term(NULL, double())
  }
  types <- blame_expressions(column_types(engine, query), engine, c(values, by))
  for (alias in names(values)) {
    own <- terms[[alias]]$type
    has_labels <- isTRUE(terms[[alias]]$is_column) && inherits(own, c("factor", "haven_labelled"))
    values[[alias]]$type <- if (has_labels) own else types[[paste0("cb_", alias)]]
    values[[alias]]$is_logical <- is.logical(own) && is.null(terms[[alias]]$is_column)
    values[[alias]]$raw <- paste0("cb_", alias)
    values[[alias]]$sql <- sql_double(engine, values[[alias]]$raw, values[[alias]]$type)
  }
  for (alias in names(by)) {
    by[[alias]]$call <- terms[[alias]]$call
    by[[alias]]$r_type <- terms[[alias]]$type
    by[[alias]]$is_column <- terms[[alias]]$is_column
    by[[alias]]$is_factor <- terms[[alias]]$is_factor
  }
  amounts <- vapply(values[intersect(c("weights", "counts"), names(values))], `[[`, "", "sql")
  present <- c(
    sprintf("COALESCE(%s, 1) <> 0", amounts),
    # An outcome without exposure stays, to be refused.
    sprintf("(COALESCE(%s, 1) <> 0 OR COALESCE(%s, 0) <> 0)", values$exposure$sql, values$truth$sql)
  )
  as_from <- \(query) {
    sql_subquery(paste("SELECT * FROM", sql_subquery(query), "WHERE", sql_and(present)))
  }
  list(
    engine = engine,
    from = as_from(query),
    with_columns = function(calls, has_zeros = FALSE) {
      query <- do.call(select_rows, calls, quote = TRUE)
      if (has_zeros) sql_subquery(query) else as_from(query)
    },
    values = values,
    by = by,
    is_trials = trials
  )
}

# The table itself has been read already, so a failure here comes from an expression.
blame_expressions <- function(expr, engine, fields) {
  withCallingHandlers(expr, calibins_error = function(cnd) {
    written <- unique(vapply(Filter(\(field) !is.null(field$quosure), fields), field_name, ""))
    if (length(written) > 0) {
      fail(
        "The database can't compute {.or {written}}.",
        engine$call,
        i = "Make the column first, with {.fn dplyr::mutate} and the engine's own functions, or
             bring the data into R with {.fn dplyr::collect}.",
        parent = cnd$parent
      )
    }
  })
}

# As `select_remote()`, with probabilities for the logits. Those stay too, for the log loss.
select_probabilities <- function(engine, table, mask, fields, trials, link) {
  # In a query of their own, since SQLite parses only so deep an expression.
  names <- paste0("cb_logit", seq_along(fields$estimate))
  numbers <- lapply(fields$estimate, \(field) term_number(inner_term(field, mask, engine), engine))
  table <- dplyr::mutate(table, !!!set_names(numbers, names))
  mask[names] <- list(double())
  logits <- syms(names)
  as_field <- \(field, call) utils::modifyList(field, list(quosure = quo(!!call), deferred = TRUE))
  probability <- function(own) {
    if (link != "softmax") {
      return(call("plogis", own))
    }
    expr(1 / !!Reduce(\(a, b) call("+", a, b), lapply(logits, \(z) expr(exp((!!z) - (!!own))))))
  }
  fields$logits <- Map(as_field, fields$estimate, logits)
  fields$estimate <- Map(as_field, fields$estimate, lapply(logits, probability))
  select_remote(engine, table, mask, fields, trials)
}
