# The study of a database table, or of Arrow data.

database_study <- function(data, quosures, settings, call) {
  opened <- open_table(data, call)
  grouping <- dplyr::group_vars(data)
  table <- opened$table
  engine <- opened$engine
  mask <- opened$mask
  attr(mask, "deferred") <- TRUE
  fields <- recycle_exposure(evaluate_fields(quosures, mask, Inf, grouping, call))
  trials <- check_remote_truth(fields, quo_squash(quosures$truth), settings, engine, table, mask)

  database <- profile_remote(select_remote(engine, table, mask, fields, trials))
  plan <- resolve(remote_fields(database), settings, database_source(database))
  if (settings$logits) {
    link <- plan$models[[1]]$link
    database <- profile_remote(select_probabilities(engine, table, mask, fields, trials, link))
  }
  groups <- read_groups(remote_keys(database), names(plan$models), call)
  database$labels <- plan$labels
  database$mask <- mask
  database$groups <- groups$lookup[groups$codes] %||% 1L
  if (!is.null(groups)) {
    check_spellings(database)
  }
  database$checksums <- remote_checksums(database, plan$models)
  cases <- sum(database$profile$cases)
  used <- set_names(vapply(database$checksums, `[[`, 0, "n"), names(plan$models))
  report_dropped(used, cases, plan$counts, call)

  study <- new_study(plan, cases, used, groups, sum(database$profile$rows), database = database)
  if (trials) {
    # The labels 0 and 1 are not the user's.
    study$about$event <- NULL
  }
  check_repeats(names(mask), \(case, copy) has_remote_repeats(database, table, case, copy), call)
  remark_on(study, plan$source)
}

# The `table` without its groups, its `engine`, and the types of its columns as a `mask`.
open_table <- function(data, call) {
  check_installed(c("DBI", "dbplyr", "dplyr", if (!inherits(data, "tbl_lazy")) "duckdb"))
  opened <- if (inherits(data, "tbl_lazy")) list(table = data) else open_arrow(data, call)
  table <- dplyr::ungroup(opened$table)
  engine <- new_engine(table, call)
  mask <- table_types(engine, table)
  mask[names(opened$types)] <- opened$types
  list(table = table, engine = engine, mask = mask)
}

# Refuses what a database can't sum, and tells whether the expression `truth` is trials.
check_remote_truth <- function(fields, truth, settings, engine, table, mask) {
  call <- engine$call
  if (!is.null(fields$cluster) || !is.null(settings$horizon) || is_call(truth, "Surv")) {
    fail("Can't allow for clusters or censoring: {rows_obstacle}.", call)
  }
  if (!is.null(chosen_outcome(fields, settings))) {
    fail("Can't check quantiles or draws: {rows_obstacle}.", call)
  }
  if (!is_call(truth, "cbind")) {
    return(FALSE)
  }
  if (length(call_args(truth)) != 2) {
    fail(
      "A {.arg truth} with a column for each class is not implemented for a database.",
      call,
      i = "Make one column of labels, as with
           {.code case_when(a == 1 ~ \"a\", b == 1 ~ \"b\", ...)}."
    )
  }
  check_trial_settings(settings, call)
  largest <- \(part) largest_remote(part, fields$truth, engine, table, mask)
  check_not_follow_up(trial_names(fields$truth), vapply(call_args(truth), largest, 0), call)
  TRUE
}

# The greatest value of a `part` of the expression in a field.
largest_remote <- function(part, field, engine, table, mask) {
  field$quosure <- as_quosure(part, quo_get_env(field$quosure))
  number <- term_number(inner_term(field, mask, engine), engine)
  query <- render_query(engine, table, list(cb_part = number))
  run_aggregates(engine, c(largest = "MAX(cb_part)"), sql_subquery(query))$largest
}

has_remote_repeats <- function(database, table, case, copy) {
  keys <- lapply(database$by, `[[`, "call")
  columns <- c(keys, list(mark = expr(.data[[!!(case %||% copy)]])))
  query <- render_query(database$engine, table, set_names(columns, paste0("cb_", names(columns))))
  counts <- c(marks = "COUNT(cb_mark)", different = "COUNT(DISTINCT cb_mark)")
  groups <- set_names(sprintf("cb_%s", names(keys)), names(keys))
  found <- run_aggregates(database$engine, counts, sql_subquery(query), groups)
  any(if (is.null(case)) found$different > 1 else found$different < found$marks)
}
