# A result is put together from several scans, which must all have seen the same rows.

# An engine that sums in parallel rounds differently each time, by less than this share.
rounding_noise <- 1e-9

# For each model, its cases `n`, and the sums of its `checked_columns()` in their rows.
remote_checksums <- function(database, models) {
  cases <- sum(database$profile$cases)
  of_model <- function(model) {
    aliases <- checked_columns(database, model)
    totals <- c(n = cases, vapply(aliases, remote_total, 0, database = database, "sum"))
    usable <- remote_usable(database, model)
    terms <- c(
      database$values$counts$sql %||% "1",
      vapply(database$values[aliases], `[[`, "", "sql")
    )
    sums <- sprintf("SUM(CASE WHEN %s THEN %s ELSE 0 END)", sql_and(usable), terms)
    list(totals = totals, sums = if (length(usable) > 0) sums)
  }
  found <- lapply(models, of_model)
  totals <- lapply(found, `[[`, "totals")
  sums <- lapply(found, `[[`, "sums")
  incomplete <- which(lengths(sums) > 0)
  if (length(incomplete) > 0) {
    scanned <- unlist(run_aggregates(database$engine, unlist(sums), database$from))
    totals[incomplete] <- utils::relist(unname(scanned), totals[incomplete])
  }
  if (!isTRUE(all(vapply(totals, `[[`, 0, "n") <= cases))) {
    stop_table_changed(database$engine$call)
  }
  totals
}

# A scan of all of a series' rows must find its `cases`, and the checksums among its `sums`.
check_totals <- function(study, series, cases, sums) {
  if (study$type == "top_label") {
    # It has only the rows of one top label. See `check_top_labels()`.
    return(invisible())
  }
  expected <- study$database$checksums[[series$model]]
  aliases <- checked_columns(study$database, study$models[[series$model]])
  agrees <- function(name) {
    profile <- remote_profile(study$database, aliases[[name]])
    size <- study$rows * max(abs(profile$min), abs(profile$max))
    abs(sum(sums[[name]]) - expected[[name]]) <= rounding_noise * size
  }
  if (!isTRUE(cases == expected[["n"]] && all(vapply(names(aliases), agrees, NA)))) {
    stop_table_changed(study$call)
  }
}

# `cases` has a count for each series.
check_top_labels <- function(study, cases) {
  models <- series_models(study)
  if (study$type == "top_label" && any(sum_by(cases, models) != study$about$used)) {
    stop_table_changed(study$call)
  }
}

# The cells must add up to their parents, which the scan before saw.
check_children <- function(children, parents, study) {
  total <- \(x) as.vector(tapply(x, factor(children$parent, seq_len(nrow(parents))), sum))
  near <- \(a, b, size) all(abs(a - b) <= rounding_noise * size)
  y_total <- children$y_centre * children$weight + children$y_sum
  y_size <- total(abs(y_total)) + abs(parents$y_total) + sqrt(parents$y_square * parents$rows)
  same <- all(total(children$n) == parents$n) &&
    near(total(children$weight), parents$weight, parents$weight) &&
    near(total(y_total), parents$y_total, y_size)
  if (!isTRUE(same)) {
    stop_table_changed(study$call)
  }
}

# The cells must lie within the newest of the `generations` of parents.
check_inside <- function(children, generations, study) {
  parents <- generations[[length(generations)]]
  slack <- rounding_noise *
    max(abs(generations[[1]]$min), abs(generations[[1]]$max)) +
    if (study$outcome$is_probability) probability_slack else 0
  inside <- children$min >= parents$min[children$parent] - slack &
    children$max <= parents$max[children$parent] + slack
  if (!isTRUE(all(inside))) {
    stop_table_changed(study$call)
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
