# The limit on a result's rows.

most_result_rows <- 1e8

check_result_size <- function(rows, call) {
  if (rows > most_result_rows) {
    fail(
      "The result would have {format_count(rows)} rows or more; the limit is 100 million.",
      call,
      i = "Ask for fewer bins, points, groups, classes or models."
    )
  }
}

# For a result in which each task has the rows that `count(cases, values)` gives, from the tasks'
# cases and numbers of different values. Those are found only if the `bound` is over the limit.
check_task_rows <- function(study, bound, count) {
  if (bound <= most_result_rows) {
    return(NULL)
  }
  rows <- 0
  for (series in study$series) {
    tasks <- task_sizes(study, series)
    rows <- rows + count(tasks$cases, tasks$values)
    check_result_size(rows, study$call)
  }
}

# A curve has a point at each of `at`, or else at each different value, up to `most`.
check_curve_size <- function(study, at, most) {
  groups <- group_count(study)
  bound <- length(study$series) *
    if (is.null(at)) min(most * groups, 2 * study$rows) else length(at) * groups
  if (!is.null(study$database)) {
    return(check_result_size(bound, study$call))
  }
  check_task_rows(study, bound, \(cases, values) {
    if (is.null(at)) sum(pmin(values, most)) else length(at) * length(values)
  })
}

# For each group in which a series in memory has cases: their number, and that of its different
# values.
task_sizes <- function(study, series) {
  key <- column_values(study$along %||% series$logit %||% series$estimate)
  if (is.null(study$along) && !is.null(study$exposure)) {
    key <- key / column_values(study$exposure)
  }
  rows <- vctrs::data_frame(
    group = if (is.null(study$groups)) 1L else study$groups$lookup[study$groups$codes],
    key = key,
    count = column_values(study$counts %||% 1)
  )
  if (!is.null(series$usable) || !is.null(series$top_labels)) {
    is_own <- if (is.null(series$top_labels)) TRUE else series$top_labels == series$class
    rows <- vec_slice(rows, which(as.logical(series$usable %||% TRUE) & is_own))
  }
  values <- tabulate(rows$group[vctrs::vec_unique_loc(rows[1:2])])
  list(cases = as.vector(rowsum(as.double(rows$count), rows$group)), values = values[values > 0])
}

# The bins that the `rules` can make of tasks with these `cases` and different `values`.
count_possible_bins <- function(rules, cases, values) {
  of_rule <- function(rule) {
    apart <- if (identical(rule$ties, "split")) cases else values
    sum(pmin(rule[["n"]] %||% ceiling(cases^(1 / 3)), apart, pmax(cases %/% rule$min_n, 1)))
  }
  sum(vapply(rules, of_rule, 0))
}

check_resampled_size <- function(values, call) {
  if (values > most_result_rows) {
    fail(
      "The resamples would hold {format_count(values)} differences; the limit is 100 million.",
      call,
      i = "Ask for fewer {.arg times}, metrics, groups or models."
    )
  }
}
