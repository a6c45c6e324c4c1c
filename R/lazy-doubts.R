# What the checks of doubtful input ask of a database. Each scans it only if it must.

remote_total_range <- function(source, columns, context, roughly = FALSE) {
  aliases <- vapply(columns, attr, "", "alias")
  fact <- \(name) vapply(aliases, \(alias) sum(remote_fact(source, alias, name), na.rm = TRUE), 0)
  mean <- sum(fact("sum") / fact("known"))
  is_complete <- all(fact("known") == sum(source$profile$rows))
  if (is_complete && (roughly || abs(mean - 1) >= total_slack)) {
    return(c(mean, mean))
  }
  total <- paste(vapply(source$values[aliases], `[[`, "", "sql"), collapse = " + ")
  ends <- c(least = sprintf("MIN(%s)", total), most = sprintf("MAX(%s)", total))
  unlist(run_aggregates(source$engine, ends, source$from), use.names = FALSE)
}

has_remote_halves <- function(source) {
  if (max(remote_fact(source, "truth", "fraction"), na.rm = TRUE) != 0.5) {
    return(FALSE)
  }
  y <- source$values$truth$sql
  others <- sprintf("COUNT(CASE WHEN %s > 0 AND %s < 0.5 THEN 1 END)", y, y)
  run_aggregates(source$engine, c(n = others), source$from)$n == 0
}

has_remote_repeats <- function(input, table, case, copy) {
  source <- input$lazy
  keys <- lapply(source$by, `[[`, "call")
  columns <- c(keys, list(mark = expr(.data[[!!(case %||% copy)]])))
  query <- render_query(source$engine, table, set_names(columns, paste0("cb_", names(columns))))
  counts <- c(marks = "COUNT(cb_mark)", different = "COUNT(DISTINCT cb_mark)")
  groups <- set_names(sprintf("cb_%s", names(keys)), names(keys))
  found <- run_aggregates(source$engine, counts, sql_subquery(query), groups)
  any(if (is.null(case)) found$different > 1 else found$different < found$marks)
}

# As `directions()`, from the first rows that the engine finds.
remote_directions <- function(input) {
  direction <- function(series) {
    # Rounded, so that no product underflows.
    p <- "ROUND(p * 1e6)"
    terms <- list(n = NULL, p = p, y = "y", pp = c(p, p), py = c(p, "y"))
    from <- sql_subquery(paste(remote_rows(input, series)$query, "LIMIT 8192"))
    sums <- vapply(terms, \(factors) sql_power(input, 0, factors), "")
    sums <- run_aggregates(input$lazy$engine, sums, from)
    spreads <- (sums$pp - sums$p^2 / sums$n) * (sums$y - sums$y^2 / sums$n)
    covariance <- sums$py - sums$p * sums$y / sums$n
    if (isTRUE(spreads > 1e-10 * sums$pp)) covariance * sqrt(sums$n / spreads) else 0
  }
  vapply(input$series, direction, 0)
}

# The greatest value of a `part` of the expression in a field.
largest_remote <- function(part, field, engine, table, mask) {
  field$quosure <- as_quosure(part, quo_get_env(field$quosure))
  number <- term_number(inner_term(field, mask, engine), engine)
  query <- render_query(engine, table, list(cb_part = number))
  run_aggregates(engine, c(largest = "MAX(cb_part)"), sql_subquery(query))$largest
}
