# Which rows of a result are pooled together, and the result that they make. A pool is what
# `read_result()` gives, with:
#
# over, method   as the user chose them
# keys           those that stay apart
# member         each row's imputation or study
# line           which pooled line of bins, curve or set of statistics each row goes into
# lead           the first call in that line, whose `about` the result takes
# set            which pooled row it goes into, numbered in their order

read_pool <- function(x, over, method, call) {
  # `read_result()` would name such rows "(all)".
  if (anyNA(x[[over]])) {
    fail(
      "Some rows have no {list_values(over)}, so they belong to none of the {method}.",
      call,
      i = "Filter them out, or give them a value."
    )
  }
  result <- read_result(x)
  check_no_repeats(result, call)
  data <- result$data
  result$member <- group_ids(data[[over]])
  # Another name for the same groups goes with it.
  is_alias <- \(name) {
    count_distinct(result$member, data[[name]]) == max(result$member) &&
      count_distinct(data[[name]]) == max(result$member) &&
      max(result$member) > 1
  }
  aliases <- Filter(is_alias, setdiff(result$keys, c("model", "class", "horizon")))
  result$keys <- setdiff(result$keys, c(over, aliases))
  result$line <- group_ids(data[c(result$keys, if (result$class == "calibration_bins") "binning")])
  result$lead <- result$facts$call[match(result$line, result$line)]
  pool <- c(result, list(over = over, method = method, call = call))
  check_poolable(pool)
  pool
}

check_something_shared <- function(pool) {
  if (max(pool$member) > 1 && all(members_in_line(pool) == 1)) {
    apart <- Filter(\(name) count_distinct(pool$data[[name]]) > 1, pool$keys)
    fail(
      "Nothing can be pooled, because {list_values(apart)} keeps all the {pool$method} apart.",
      pool$call,
      i = "If it names the same thing, give it one value, as with {.code mutate(model = \"risk\")}."
    )
  }
}

check_poolable <- function(pool) {
  call <- pool$call
  if (any(vapply(pool$calls, \(about) about$type == "unknown", NA))) {
    fail("Some rows of {.arg x} come from a plain data frame, so their outcome is not known.", call)
  }
  made <- unique(unlist(lapply(pool$calls, `[[`, "columns")))
  if (pool$class == "calibration_curve" && "along" %in% made) {
    fail("Pooling curves {.arg along} a variable is not implemented. Pool bins along it.", call)
  }
  lost <- setdiff(intersect(c("conf_low", "conf_high", "std_error"), made), names(pool$data))
  if (length(lost) > 0) {
    fail("The table has lost columns that pooling needs: {list_values(lost)}.", call)
  }
  if (pool$class == "calibration_metrics" && !"std_error" %in% made) {
    fail("These metrics were stored without {.field std_error}. Compute them again.", call)
  }
  if (any(vapply(pool$calls, \(about) isTRUE(about$simultaneous), NA))) {
    fail(
      "Simultaneous intervals are not implemented for pooling. Leave out {.arg simultaneous}.",
      call
    )
  }
  pairs <- vctrs::vec_unique(vctrs::data_frame(lead = pool$lead, own = pool$facts$call))
  shared <- c("outcome", "type", "event", "along", "axis", "level", "rules")
  shared <- c(shared, if (pool$class == "calibration_curve") "method")
  for (name in shared) {
    differs <- \(lead, own) !identical(pool$calls[[lead]][[name]], pool$calls[[own]][[name]])
    if (any(mapply(differs, pairs$lead, pairs$own))) {
      fail("Tables that differ in their {name} can't be pooled.", call)
    }
  }
}

# The rows of one `lead`, in the order of the pooled rows.
slice_pool <- function(pool, rows) {
  position <- pool$data[[result_classes[[pool$class]]$position]][rows]
  position <- if (is.numeric(position)) position else group_ids(position)
  pool$about <- pool$calls[[pool$lead[[rows[[1]]]]]]
  line <- group_ids(pool$line[rows])
  order <- order(line, position)
  parts <- c("data", "facts", "member")
  pool[parts] <- lapply(pool[parts], vec_slice, rows[order])
  pool$line <- line[order]
  pool$set <- group_ids(pool$line, position[order])
  if (count_distinct(pool$set, pool$member) < length(rows)) {
    fail("{list_values(pool$over)} does not tell the rows of {.arg x} apart.", pool$call)
  }
  if (count_distinct(pool$set, pool$facts$threshold, pool$facts$method) > max(pool$set)) {
    fail("Metrics that differ in their threshold or smoother can't be pooled.", pool$call)
  }
  pool
}

# For each row, the number of imputations or studies in its line.
members_in_line <- function(pool) {
  tabulate(pool$line[!duplicated(group_ids(pool$line, pool$member))])[pool$line]
}

# The columns of numbers that the call made and the table still has, but for its position.
measured_columns <- function(pool) {
  is_measured <- \(x) is.numeric(x) || is_temporal_value(x)
  columns <- intersect(pool$about$columns, names(Filter(is_measured, pool$data)))
  setdiff(columns, c("bin", "n_bins", "threshold"))
}

# The mean in each set of the values that are there.
mean_by <- function(x, set) {
  is_there <- !is.na(x)
  nan_to_na(sum_into(x[is_there], set[is_there], max(set)) / tabulate(set[is_there], max(set)))
}

# For each set, is `x` true in all its rows?
all_by <- function(x, set) {
  tabulate(set[!x %in% TRUE], max(set)) == 0
}

# `pooled` has the `columns` of the sets and whether each row `is_used`, and may have:
#
# facts, remarks, about      more of these
# follows_gap, is_averaged   for each set: were rows before it filtered out; is it a plain mean?
# class, order               another class of result, and the order of its columns
# pool                       the pool, if its rows have changed
pooled_result <- function(pool, pooled) {
  bars <- pooled_bars(pool)
  pool <- pooled$pool %||% pool
  first <- which(!duplicated(pool$set))
  data <- vec_slice(pool$data, first)
  tasks <- pooled_tasks(pool)
  groups <- tasks$groups
  own_columns <- intersect(pool$about$columns, names(data))
  columns <- pooled$order %||% own_columns
  if (any(names(groups) %in% columns)) {
    stop_name_clash(intersect(names(groups), columns), pool$call)
  }
  table <- utils::modifyList(as.list(data[own_columns]), pooled$columns)[columns]
  table[c("group", "series")] <- tasks[c("group", "series")]
  attr(table, "bars") <- bars

  facts <- pooled_facts(pool, pooled)
  about <- pooled_about(pool, pooled, facts$row)
  about$by <- if (length(groups) > 0) names(groups)
  keys <- if (length(groups) > 0) vctrs::vec_unique(groups)
  origin <- new_origin(table, columns, about, facts, keys, as.list(vctrs::vec_unique(tasks$own)))
  shown <- c(groups, tasks$own, table[columns])
  as_result(shown, pooled$class %||% pool$class, about, origin, length(first))
}

# For each set: the keys of its `groups` and its `own`, and the numbers of its `group` and `series`.
pooled_tasks <- function(pool) {
  data <- vec_slice(pool$data, !duplicated(pool$set))
  own <- union("model", setdiff(intersect(c("class", "horizon"), pool$keys), pool$about$by))
  groups <- data[setdiff(pool$keys, own)]
  list(groups = groups, own = data[own], group = group_ids(groups), series = group_ids(data[own]))
}

# The mean of the imputations' histograms, unless some of their bins or points were filtered out.
pooled_bars <- function(pool) {
  tasks <- lapply(pooled_tasks(pool)[c("group", "series")], `[`, pool$set)
  keys <- c("group", "series")
  sources <- group_ids(pool$facts[c("call", keys)])
  members <- members_in_line(pool)
  of_call <- function(index) {
    stored <- pool$calls[[index]]$distribution
    own <- which(pool$facts$call == index)
    all <- vctrs::new_data_frame(stored$rows[keys] %||% list())
    if (is.null(stored) || sum(vctrs::vec_in(all, pool$facts[own, keys])) != length(own)) {
      return(NULL)
    }
    own <- own[!duplicated(sources[own])]
    bars <- vctrs::new_data_frame(stored$bars[c(keys, "lower", "upper", "events", "others")])
    rows <- own[vctrs::vec_match(bars[keys], pool$facts[own, keys])]
    bars[keys] <- lapply(tasks, `[`, rows)
    bars[c("events", "others")] <- bars[c("events", "others")] / members[rows]
    vec_slice(bars, !is.na(rows))
  }
  bars <- lapply(unique(pool$facts$call), of_call)
  if (all(lengths(bars) > 0)) as.list(vctrs::vec_sort(vctrs::vec_rbind(!!!bars)))
}

pooled_facts <- function(pool, pooled) {
  rows <- order(pool$set, !pooled$is_used)
  first <- rows[!duplicated(pool$set[rows])]
  facts <- as.list(vec_slice(pool$facts, first))
  facts <- facts[setdiff(names(origin_facts), c("call", "group", "series"))]
  # A plot joins no rows whose numbers skip.
  facts$row <- cumsum(1L + (pooled$follows_gap %||% logical(length(first))))
  facts$short <- !all_by(!pool$facts$short, pool$set)
  facts$reason[!all_by(!pooled$is_used, pool$set)] <- ""
  utils::modifyList(facts, pooled$facts)
}

pooled_about <- function(pool, pooled, rows) {
  about <- pool$about
  about[c("groups", "series", "columns", "checksum", "stored_rows", "distribution")] <- NULL
  about$interval <- NULL
  about$level <- if (!is.null(about$level)) pool$level
  calls <- pool$calls[unique(pool$facts$call)]
  # Only one call's studies add up to its cases.
  if (pool$method == "imputations" || length(calls) > 1) {
    about$dropped <- if (all(unlist(lapply(calls, `[[`, "dropped")) == 0)) about$dropped
  }
  remarks <- pooling_remarks(pool, pooled)
  note_remarks(remarks[remarks$title == "Left out", ])
  remarks <- vctrs::vec_rbind(inherited_remarks(pool), remarks)
  remarks$row <- rows[remarks$row]
  about$remarks <- remarks
  replace(about, names(pooled$about), pooled$about)
}

# What was said of the rows is said of their sets.
inherited_remarks <- function(pool) {
  of_call <- function(index) {
    remarks <- pool$calls[[index]]$remarks
    own <- pool$facts$call == index
    if (!is.null(remarks)) {
      remarks$row <- pool$set[own][match(remarks$row, pool$facts$row[own])]
      remarks[!is.na(remarks$row), ]
    }
  }
  vctrs::vec_rbind(!!!lapply(unique(pool$facts$call), of_call))
}

pooling_remarks <- function(pool, pooled) {
  first <- !duplicated(pool$set)
  members <- members_in_line(pool)[first]
  noun <- if (pool$method == "studies") c("study", "studies") else c("imputation", "imputations")
  counted <- count_of(members, noun[[1]], noun[[2]])
  how <- if (pool$method == "studies") "random effects (REML, Hartung-Knapp)" else "Rubin's rules"
  how <- if (pool$class == "calibration_validate") "their mean" else how

  # A bin that is empty in one imputation has no row there.
  absent <- members - tabulate(pool$set[pooled$is_used], max(pool$set))
  short <- which(absent > 0 & absent < members)
  at_most <- if (pool$method == "studies" && length(short) > 0) "up to "
  text <- paste0("over ", at_most, counted, " (", valid_text(pool$over), "), by ", how)

  labels <- split(valid_text(as.character(pool$data[[pool$over]])), pool$set)
  used <- split(pooled$is_used, pool$set)
  named <- vapply(short, \(i) list_values(labels[[i]][!used[[i]]], 3, FALSE), "")
  whose <- paste0(format_count(absent[short]), " of ", counted[short], " with no usable estimate")
  whose <- paste0(whose, ifelse(nzchar(named), paste0(" (", named, ")"), ""))[seq_along(short)]
  position <- result_classes[[pool$class]]$position
  what <- as.character(pool$data[[position]][first][short])
  what <- vapply(split(what, whose), \(x) list_values(unique(x), 6, FALSE), "")[whose]
  what <- switch(position, metric = what, predicted = "the curve", paste(position, what))
  plain <- which(pooled$is_averaged %||% FALSE)
  metrics <- as.character(pool$data[["metric"]][first][plain])
  vctrs::vec_rbind(
    new_remarks("Pooled", seq_along(members), text),
    pooled$remarks,
    new_remarks("Only averaged", plain, metrics),
    new_remarks("Left out", short, paste0(whose, " for ", what)[seq_along(short)])
  )
}
