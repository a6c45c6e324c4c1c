# What the rows of a result are, for all that prints, sums or draws them.

# A list with:
#
# data      the plain table, with any label that its rows need and lack
# keys      the columns of `data` that say whose result a row is
# labels    those of them that tell bound tables apart
# series    which line of bins, curve or set of statistics each row is part of
# repeats   is any row there twice?
# facts     the rows' `origin_facts`, and which bound `table` each is from
# calls     what the calls behind them were about
read_result <- function(x) {
  origin <- complete_origin(x)
  facts <- unclass(origin$rows)
  present <- which(tabulate(facts$call) > 0)
  calls <- origin$calls[present]
  facts$call <- match(facts$call, present)
  data <- plain_tibble(x)
  size <- length(facts$call)
  ids <- \(codes, columns = NULL) row_ids(c(codes, .subset(data, columns)), size)
  rules <- if (inherits(x, "calibration_bins")) "binning"
  own_keys <- call_keys(if (size > 0) calls else origin$calls)
  keys <- unique(c(origin$labels, own_keys))
  keys <- keys[keys %in% names(data)]
  added <- .subset(data, !names(data) %in% c(keys, unlist(lapply(calls, `[[`, "columns"))))
  added <- added[vapply(added, \(column) is.atomic(column) && is.null(dim(column)), NA)]

  series <- ids(facts[c("call", "group", "series", if (!is.null(rules)) "rule")], c(keys, rules))
  rows <- combine_codes(series, facts$row)
  # Copies of one row, as a join makes, differ only in what the user added.
  apart <- separating_columns(added, ids(list(rows)), seq_len(size))
  if (length(apart) > 0) {
    series <- ids(list(series), apart)
    rows <- combine_codes(series, facts$row)
  }
  facts$table <- ids(facts["call"], c(apart, keys[keys %in% origin$labels]))
  result <- list(
    class = result_class(x),
    data = data,
    keys = c(apart, keys),
    series = series,
    repeats = anyDuplicated(rows) > 0,
    facts = `class<-`(facts, "data.frame"),
    calls = calls
  )
  result <- label_series(result, names(added)[!names(added) %in% apart], rules)
  result$data <- name_ungrouped(result)
  result$labels <- result$keys[!result$keys %in% if (size > 0) own_keys]
  result
}

# Beside a table with groups, the rows of one without are all the cases, not those with no key.
name_ungrouped <- function(result) {
  data <- result$data
  for (name in if (length(result$calls) > 1) intersect(by_columns(result$calls), names(data))) {
    lacks <- \(about) about$type != "unknown" && !name %in% about$by
    whole <- per_row(result, lacks, NA) & is.na(data[[name]])
    if (any(whole)) {
      levels <- as.character(vctrs::vec_sort(unique(data[[name]])))
      data[[name]] <- factor(
        replace(as.character(data[[name]]), whole, "(all)"),
        union("(all)", levels)
      )
    }
  }
  data
}

# Series that the keys no longer tell apart are named by a column of the user's, or by their
# table's number, or by a key that was dropped or overwritten. No label splits a series.
label_series <- function(result, added, rules) {
  series <- result$series
  shown <- \() row_ids(.subset(result$data, c(result$keys, rules)), length(series))
  if (max(shown(), 0L) == max(series, 0L)) {
    return(result)
  }
  constant <- Filter(\(column) count_distinct(series, column) == max(series), result$data[added])
  result$keys <- c(separating_columns(constant, shown(), series), result$keys)
  tables <- paste("Table", seq_len(max(result$facts$table)))
  for (spare in list(list(table = as_factor(result$facts$table, tables)), lost_keys(result))) {
    for (name in separating_columns(spare, shown(), series)) {
      free <- utils::tail(make.unique(c(names(result$data), name), sep = "_"), 1)
      result$data[[free]] <- spare[[name]]
      result$keys <- c(free, result$keys)
    }
  }
  result
}

# The keys and the rule of each row as its call gave them.
lost_keys <- function(result) {
  rows <- split(seq_along(result$series), result$facts$call)
  keys <- Map(
    function(about, rows) {
      facts <- vec_slice(result$facts, rows)
      keys <- original_keys(about, facts)
      if (result$class == "calibration_bins") {
        keys$binning <- names(about$rules)[facts$rule]
      }
      # Calls may give one name to keys of different types.
      if (length(result$calls) > 1) {
        keys[] <- lapply(keys, as.character)
      }
      keys
    },
    result$calls,
    rows
  )
  vec_slice(vctrs::vec_rbind(!!!unname(keys)), order(unlist(rows)))
}

check_no_repeats <- function(result, call) {
  if (result$repeats) {
    fail(
      "The table has the same row of the same model more than once.",
      call,
      i = "Tell bound tables apart with {.code bind_rows(a = , b = , .id = \"source\")}."
    )
  }
}

# For each row, what `get()` finds in its call's "about".
per_row <- function(result, get, type) {
  vapply(result$calls, get, type)[result$facts$call]
}

# For each bound table, its call's "about" cut down to the rows that are present.
table_abouts <- function(result) {
  rows <- split(seq_along(result$series), result$facts$table)
  names(rows) <- if (length(rows) > 1) table_names(result, rows)
  lapply(rows, \(rows) narrow_about(result, rows))
}

table_names <- function(result, rows) {
  tables <- result$facts$table
  constant <- Filter(\(key) count_distinct(tables, key) == length(rows), result$data[result$keys])
  firsts <- vec_slice(constant, match(seq_along(rows), tables))
  naming <- separating_columns(firsts, rep(1L, length(rows)), seq_along(rows))
  if (count_distinct(firsts[naming]) == length(rows)) {
    describe_keys(firsts[naming], Inf)
  } else {
    paste("Table", seq_along(rows))
  }
}

narrow_about <- function(result, rows) {
  facts <- vec_slice(result$facts, rows)
  about <- result$calls[[facts$call[[1]]]]
  present <- \(x) sort(unique(x))
  about$fewest <- min(about$used, Inf)
  about[c("used", "dropped")] <- count_cases(about, facts, result$class)
  about$horizon <- present(about$series[["horizon"]][facts$series])
  about$short <- names(about$rules)[present(facts$rule[facts$short])]
  about$rules <- if (!all(is.na(facts$rule))) about$rules[present(facts$rule)]
  if (result$class %in% c("calibration_metrics", "calibration_pool")) {
    about$method <- if (!all(is.na(facts$method))) join_details(present(facts$method))
  }
  about$df <- present(facts$df)
  about$remarks <- about$remarks[about$remarks$row %in% facts$row, ]
  about$threshold <- present(facts$threshold)
  about$n_events <- count_events(about, facts)
  if (!any(c("conf_low", "conf_high", "null_low", "null_high") %in% names(result$data))) {
    about$level <- NULL
  }
  if (!identical(about$stored_rows, length(rows))) {
    about$missing <- explain_missing_rows(result, rows, facts$reason)
  }
  about
}

explain_missing_rows <- function(result, rows, reasons) {
  if (any(nzchar(reasons) & !is.na(reasons))) {
    class <- result_classes[[result$class]]
    what <- rep(class$noun, length(rows)) %||% as.character(result$data[[class$position]][rows])
    explain_missing(reasons, what, vec_slice(result$data[result$keys], rows))
  }
}

# The cases behind the rows of each model, rule, class and horizon. The dropped cases are known
# only for all of a model's data, so they are given only when the rows cover it.
count_cases <- function(about, facts, class) {
  if (class == "calibration_segments") {
    # All the cases were searched, whichever rows came of it.
    return(list(about$used, about$dropped))
  }
  adds_up <- class %in% c("calibration_bins", "calibration_sensitivity")
  once <- if (adds_up) facts$row else group_ids(facts[c("group", "series")])
  facts <- vec_slice(facts, !duplicated(once))
  if (anyNA(facts$cases)) {
    return(list(NULL, NULL))
  }
  models <- as.character(about$series[["model"]])[facts$series]
  # Top labels share out the cases, where classes and horizons each have them all.
  set <- group_ids(
    if (about$type == "top_label") models else facts$series,
    if (class == "calibration_bins") facts$rule else models
  )
  models <- if (length(about$used) == 1) rep(1L, max(set)) else models[!duplicated(set)]
  used <- set_names(sum_by(facts$cases, set), models)
  dropped <- about$dropped[models]
  list(used, if (isTRUE(all(used == about$used[models]) || all(dropped == 0))) dropped)
}

count_events <- function(about, facts) {
  if (!is.null(facts$events) && !anyNA(facts$events)) {
    facts$cases <- facts$events
    count_cases(about, facts, "")[[1]]
  }
}
