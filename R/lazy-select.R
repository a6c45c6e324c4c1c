# From the user's expressions to a query, through dbplyr.

# The query for just the columns in use. `values` and `by` are their fields,
# named for their aliases.
select_remote <- function(engine, table, mask, fields, trials) {
  if (trials) {
    ends <- lapply(call_args(fields$truth$quosure), as_quosure, quo_get_env(fields$truth$quosure))
    times <- if (is.null(fields$counts)) 1 else remote_expression(fields$counts, mask, engine)
    ends <- lapply(ends, \(end) {
      remote_expression(list(arg = "truth", quosure = end, deferred = TRUE), mask, engine)
    })
    fields$counts <- fields$truth
  }
  singles <- fields[intersect(c("truth", "weights", "counts", "along"), names(fields))]
  values <- c(singles, set_names(fields$estimate, paste0("p", seq_along(fields$estimate))))
  by <- set_names(fields$by %||% list(), sprintf("k%d", seq_along(fields$by)))
  columns <- c(
    lapply(values, remote_expression, mask, engine),
    lapply(by, remote_expression, mask, engine, FALSE)
  )
  select <- function(...) {
    chosen <- utils::modifyList(columns, list(...))
    chosen <- rethrow(
      dplyr::transmute(table, !!!set_names(chosen, paste0("cb_", names(chosen)))),
      "Can't translate the columns to SQL.",
      engine$call
    )
    render_query(engine, chosen)
  }
  query <- if (trials) {
    # A row of events and a row of non-events. If either count is missing, so is one case.
    events <- select(truth = 1, counts = expr((!!ends[[1]] + 0 * !!ends[[2]]) * !!times))
    others <- select(
      truth = 0,
      counts = call("coalesce", expr((!!ends[[2]] + 0 * !!ends[[1]]) * !!times), 0)
    )
    paste("SELECT * FROM", sql_subquery(c(events, others)), collapse = " UNION ALL ")
  } else {
    select()
  }
  types <- column_types(engine, query)
  for (alias in names(values)) {
    values[[alias]]$type <- types[[paste0("cb_", alias)]]
    values[[alias]]$raw <- paste0("cb_", alias)
    values[[alias]]$sql <- sql_double(engine, values[[alias]]$raw, values[[alias]]$type)
  }
  amounts <- vapply(values[intersect(c("weights", "counts"), names(values))], `[[`, "", "sql")
  present <- sprintf("COALESCE(%s, 1) <> 0", amounts)
  query <- paste("SELECT * FROM", sql_subquery(query), "WHERE", sql_and(present))
  list(engine = engine, from = sql_subquery(query), values = values, by = by)
}

# Arithmetic is done in doubles, where integers neither divide as integers nor overflow.
remote_expression <- function(field, mask, engine, in_doubles = TRUE) {
  if (is.null(field$quosure)) {
    return(expr(.data[[!!field$name]]))
  }
  if (!isTRUE(field$deferred)) {
    stop_local_values(field, engine)
  }
  rewrite <- function(x, env, is_operand = FALSE) {
    if (is_quosure(x)) {
      return(quo_set_expr(x, rewrite(quo_get_expr(x), quo_get_env(x), is_operand)))
    }
    x <- portable_call(x)
    if (is.call(x) && !is_call(x, c("$", "[[", "("))) {
      is_arithmetic <- in_doubles && is_call(x, c("+", "-", "*", "/", "^"))
      x[-1] <- lapply(x[-1], \(part) {
        if (is_call(x, "%in%")) part else rewrite(part, env, is_arithmetic)
      })
    } else if (is_call(x, "(")) {
      x[[2]] <- rewrite(x[[2]], env)
    } else if (!any(variables_in(x) %in% c(names(mask), ".data"))) {
      if (
        length(rethrow(
          eval_tidy(x, env = env),
          "Can't evaluate {field_name(field)}.",
          engine$call
        )) >
          1
      ) {
        stop_local_values(field, engine)
      }
    } else if (is.name(x) && is_bare_double(mask[[as.character(x)]]) && !engine$is_sqlite) {
      # Engines sort NaN above all numbers, so a comparison would take it for one.
      x <- call("NULLIF", x, dbplyr::sql(sql_cast("'NaN'", engine$double)))
    }
    # as.numeric() would be NUMERIC in some engines, which rounds or stays an integer.
    if (is_operand) expr((!!x) * (!!dbplyr::sql(sql_cast(1, engine$double)))) else x
  }
  rewrite(field$quosure)
}

stop_local_values <- function(field, engine) {
  fail("{field_name(field)} must be made from columns of the database table.", engine$call)
}

# SQL lacks the logistic functions, and its LEAST and GREATEST pass over missing values.
portable_call <- function(x) {
  if (is_call(x, "plogis", n = 1)) {
    expr(1 / (1 + exp(-(!!x[[2]]))))
  } else if (is_call(x, "qlogis", n = 1)) {
    expr(log((!!x[[2]]) / (1 - (!!x[[2]]))))
  } else if (is_call(x, c("pmin", "pmax")) && is.null(names(x))) {
    wins <- if (is_call(x, "pmin")) "<" else ">"
    Reduce(\(a, b) call("ifelse", call(wins, a, b), a, b), as.list(x)[-1])
  } else {
    x
  }
}
