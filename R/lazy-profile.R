# A `database` is a query and what one scan of it has found:
#
# engine, from   as in lazy-engine.R, and the query
# with_columns   function(calls, has_zeros), which gives `from` with more columns, or all its rows
# values, by     the fields under their aliases, with their `type`, `raw` name and `sql` as a double
# is_trials      has each of the user's rows become two?
# spellings      the keys of `by` as text
# profile        the facts about each group as the engine sees them
#
# A study's also has the outcome's `labels`, the `groups` of the profile's rows, `checksums`, and
# the types of the table's columns as `mask`.

# For each group as the engine sees them: its rows, and each column's range, sum and missing values.
# `fractions` is 1 if the only one is 0.5, and 2 if there are others.
profile_remote <- function(database) {
  engine <- database$engine
  database$spellings <- key_spellings(database)
  keys <- c(key_columns(database), database$spellings)
  if (length(keys) > 0) {
    check_group_count(database, keys)
  }
  scan <- function(careful) {
    aggregates <- profile_aggregates(database, careful)
    run_aggregates(engine, aggregates, database$from, keys, facts = key_facts(database))
  }
  # Looking out for NaN triples the cost, so it is done only once a sum has shown that there is one.
  database$profile <- scan(engine$is_sqlite)
  shows_nan <- \(alias) {
    any(is.na(remote_fact(database, alias, "sum")) & remote_fact(database, alias, "known") > 0)
  }
  if (engine$has_nan && any(vapply(names(database$values), shows_nan, NA))) {
    database$profile <- scan(TRUE)
  }
  if (sum(database$profile$rows) == 0) {
    fail("There are no usable rows: the table is empty, or every weight is zero.", engine$call)
  }
  database
}

profile_aggregates <- function(database, careful) {
  engine <- database$engine
  counts <- database$values$counts$sql
  aggregates <- c(
    rows = "COUNT(*)",
    cases = if (is.null(counts)) "COUNT(*)" else sprintf("SUM(COALESCE(%s, 1))", counts)
  )
  for (alias in names(database$values)) {
    field <- database$values[[alias]]
    if (is.numeric(field$type) || is.logical(field$type)) {
      facts <- c(
        min = "MIN(x)",
        max = "MAX(x)",
        sum = sprintf("SUM(%s)", sql_cast("x", engine$double)),
        known = "COUNT(x)"
      )
      if (alias %in% c("truth", "counts") && (is.double(field$type) || engine$is_sqlite)) {
        facts[["fractions"]] <- paste(
          "MAX(CASE WHEN x <> 0 AND x <> 1 AND x <> ROUND(x)",
          "THEN CASE WHEN x = 0.5 THEN 1 ELSE 2 END END)"
        )
      }
      if (!is.null(database$values$exposure) && grepl("^p[0-9]+$", alias)) {
        rate <- sprintf("(x / NULLIF(%s, 0))", database$values$exposure$sql)
        facts[c("rate_min", "rate_max")] <- paste0(c("MIN", "MAX"), rate)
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

remote_fact <- function(database, alias, fact) {
  database$profile[[paste(alias, fact)]]
}

remote_total <- function(database, alias, fact) {
  sum(remote_fact(database, alias, fact), na.rm = TRUE)
}

has_remote_missing <- function(database, alias) {
  remote_total(database, alias, "known") < sum(database$profile$rows)
}

# The profile of these columns together. Only outcomes and counts are searched for fractions.
remote_profile <- function(database, aliases) {
  facts <- \(fact) unlist(lapply(aliases, \(alias) remote_fact(database, alias, fact)))
  fractions <- if (all(aliases %in% c("truth", "counts"))) 0 else NA
  fractions <- fractions + max(facts("fractions"), 0, na.rm = TRUE)
  list(
    min = min(facts("min"), Inf, na.rm = TRUE),
    max = max(facts("max"), -Inf, na.rm = TRUE),
    missing = any(vapply(aliases, has_remote_missing, NA, database = database)),
    whole = fractions == 0,
    whole_or_half = fractions <= 1
  )
}

# A fact for each of the study's groups, combined where the engine saw several. Without a column, 0.
group_fact <- function(database, alias, fact, combine) {
  values <- remote_fact(database, alias, fact) %||% (0 * database$profile$rows)
  of_group <- \(x) if (all(is.na(x))) 0 else combine(x, na.rm = TRUE)
  vapply(split(values, database$groups), of_group, 0, USE.NAMES = FALSE)
}

# For each group, numbers near the means of a series' `y` and `p`, about which sums are precise.
group_centres <- function(database, series) {
  total <- \(alias, fact) group_fact(database, alias, fact, sum)
  mean <- \(alias) total(alias, "sum") / pmax(total(alias, "known"), 1)
  list(y = mean(if (is.null(series$event_code)) series$truth), p = mean(series$estimate))
}
