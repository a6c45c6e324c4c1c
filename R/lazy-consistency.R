# A result is put together from several scans, which must all have seen the same rows.

# An engine that sums in parallel rounds differently each time, by less than this share.
rounding_noise <- 1e-9

# Counts the cases that each model can use, and notes the `checksums` of their rows.
count_remote_cases <- function(input) {
  source <- input$lazy
  cases <- sum(source$profile$cases)
  models <- vapply(input$series, `[[`, 0L, "model")
  sums <- NULL
  totals <- NULL
  for (series in input$series) {
    aliases <- vapply(checked_columns(input, series), attr, "", "alias")
    names <- paste(series$model, c("n", aliases))
    totals[names] <- c(
      cases,
      vapply(aliases, \(alias) sum(remote_fact(source, alias, "sum"), na.rm = TRUE), 0)
    )
    usable <- remote_usable(input, series)
    if (length(usable) > 0) {
      terms <- c(source$values$counts$sql %||% "1", vapply(source$values[aliases], `[[`, "", "sql"))
      sums[names] <- sprintf("SUM(CASE WHEN %s THEN %s ELSE 0 END)", sql_and(usable), terms)
    }
  }
  if (length(sums) > 0) {
    totals[names(sums)] <- unlist(run_aggregates(source$engine, sums, source$from))
  }
  used <- unname(totals[paste(unique(models), "n")])
  if (anyNA(used) || any(used > cases)) {
    stop_table_changed(input$call)
  }
  report_dropped(input$models, used, cases - used, !is.null(input$counts), input$call)
  input$about$used[] <- used
  input$about$dropped[] <- cases - used
  input$rows <- sum(source$profile$rows)
  input$lazy$checksums <- totals
  input
}

# A scan of all of a series' rows must find its `cases`, and the checksums among its `sums`.
check_totals <- function(input, series, cases, sums) {
  if (input$about$type == "top_label") {
    # It has only the rows of one top label. See `check_top_labels()`.
    return(invisible())
  }
  columns <- checked_columns(input, series)
  agrees <- vapply(
    names(columns),
    function(name) {
      expected <- input$lazy$checksums[[paste(series$model, attr(columns[[name]], "alias"))]]
      size <- input$rows * max(abs(remote_range(input, columns[[name]])))
      abs(sum(sums[[name]]) - expected) <= rounding_noise * size
    },
    NA
  )
  if (!isTRUE(cases == input$about$used[[series$model]] && all(agrees))) {
    stop_table_changed(input$call)
  }
}

# `cases` has a count for each series.
check_top_labels <- function(input, cases) {
  models <- vapply(input$series, `[[`, 0L, "model")
  if (input$about$type == "top_label" && any(sum_by(cases, models) != input$about$used)) {
    stop_table_changed(input$call)
  }
}

# The cells must add up to their parents, which the scan before saw.
check_children <- function(children, parents, input) {
  total <- \(x) as.vector(tapply(x, factor(children$parent, seq_len(nrow(parents))), sum))
  near <- \(a, b, size) all(abs(a - b) <= rounding_noise * size)
  y_total <- children$y_centre * children$weight + children$y_sum
  y_size <- total(abs(y_total)) + abs(parents$y_total) + sqrt(parents$y_square * parents$rows)
  same <- all(total(children$n) == parents$n) &&
    near(total(children$weight), parents$weight, parents$weight) &&
    near(total(y_total), parents$y_total, y_size)
  if (!isTRUE(same)) {
    stop_table_changed(input$call)
  }
}

# The cells must lie within the newest of the `levels` of parents.
check_inside <- function(children, levels, input) {
  parents <- levels[[length(levels)]]
  slack <- rounding_noise *
    max(abs(levels[[1]]$min), abs(levels[[1]]$max)) +
    if (input$outcome == "numbers") 0 else probability_slack
  inside <- children$min >= parents$min[children$parent] - slack &
    children$max <= parents$max[children$parent] + slack
  if (!isTRUE(all(inside))) {
    stop_table_changed(input$call)
  }
}

stop_table_changed <- function(call) {
  fail(
    "The table changed while it was being read.",
    call,
    i = "If the query takes a random sample, store it first with {.fn dplyr::compute}.",
    i = "If others write to the table, use a snapshot or a transaction."
  )
}
