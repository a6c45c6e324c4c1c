# One scan for each series, which sums the same aggregates in each of its groups.

# For each series that has cases, a list of the `aggregates`, their `group` and `series`, and any
# `keys` that divide the groups. `values(series)` gives numbers for each group that the SQL can use.
# Each of the `steps` adds columns, which the later ones and the keys can use too.
scan_series <- function(
  study,
  aggregates,
  values = \(series) NULL,
  keys = NULL,
  with_losses = FALSE,
  steps = NULL
) {
  scans <- map_with_progress(seq_along(study$series), "Scanning the table", function(index) {
    series <- study$series[[index]]
    rows <- remote_rows(study, series, with_losses)
    own <- c(list(id = seq_len(group_count(study))), lapply(values(series), sql_number))
    joined <- join_groups(study, rows, own)
    columns <- c(rows$columns, names(own))
    # Each step is a named query. Nested, a few would overflow the parser of an older SQLite.
    queries <- joined$query
    last <- \() paste0("cb_step", length(queries))
    for (step in c(steps, list(keys))) {
      query <- sql_select(c(set_names(columns), step), last())
      # Each later step uses the first's columns many times, and each sum the last's.
      is_fenced <- length(steps) > 0 && (identical(step, steps[[1]]) || identical(step, keys))
      queries <- c(
        queries,
        paste(c(query, if (is_fenced) study$database$engine$fence), collapse = " ")
      )
      columns <- c(columns, names(step))
    }
    found <- run_aggregates(
      study$database$engine,
      c(aggregates, cases = sql_power(study, 0), rows$checksums),
      last(),
      set_names(c("id", names(keys))),
      c(joined$with, sprintf("cb_step%d AS (%s)", seq_along(queries), queries))
    )
    if (anyNA(found$id)) {
      stop_table_changed(study$call)
    }
    check_totals(study, series, sum(found$cases), found)
    c(found, list(group = as.integer(found$id), series = rep(index, length(found$id))))
  })
  cases <- vapply(scans, \(found) sum(found$cases), 0)
  check_top_labels(study, cases)
  scans[cases > 0]
}

# What `core_summed_benefit()` needs: in each task, the cases that pass so many `thresholds`.
lazy_tallies <- function(study, thresholds) {
  powers <- \(name, factor) {
    set_names(vapply(0:3, \(j) sql_power(study, j, factor), ""), paste0(name, 0:3))
  }
  # A search by halves, for a prediction that passes from `least` to `most` of them.
  passed <- function(least, most) {
    middle <- (least + most + 1) %/% 2
    if (least == most) {
      return(sprintf("%d", least))
    }
    sql_if_treated(thresholds[[middle]], passed(middle, most), passed(least, middle - 1))
  }
  aggregates <- c(powers("others", "(1 - y)"), powers("events", "y"))
  scans <- scan_series(study, aggregates, keys = c(passed = passed(0, length(thresholds))))
  columns <- c("group", "series", "passed", names(aggregates))
  tallies <- vctrs::vec_rbind(!!!lapply(scans, \(found) vctrs::new_data_frame(found[columns])))
  tallies$passed <- as.integer(tallies$passed)
  vec_slice(tallies, order(tallies$group, tallies$series))
}
