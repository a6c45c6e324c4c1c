# Where each row of a result came from. The attribute "origin" holds:
#
# calls    what each call was about, with the keys of its `groups` and `series`, and its `columns`;
#          for bins and curves, also the `distribution` of the predictions
# rows     `origin_facts` for each row of the table
# labels   the columns that `bind_rows(.id = )` added
#
# It is no column, so that a result is written, joined and pivoted as the table that it shows.

origin_facts <- list(
  call = 1L,
  row = NA_integer_, # its number in the call's result
  group = 1L,
  series = 1L,
  rule = NA_integer_, # the binning rule behind it
  cases = NA_real_, # those of a bin or a stretch, and otherwise of its group and series
  whole = NA_real_, # the cases of all the stretches of its series
  short = FALSE, # has its series fewer bins than were asked for?
  events = NA_real_, # among those cases
  threshold = NA_real_,
  method = NA_character_,
  df = NA_integer_,
  reason = NA_character_ # why it has no value
)

distinct_defaults <- unique(origin_facts)
default_ids <- vapply(origin_facts, \(x) Position(\(y) identical(x, y), distinct_defaults), 1L)

# Facts that are left at one default share one vector.
new_facts <- function(facts, size) {
  all <- distinct_defaults
  for (i in seq_along(all)) {
    all[[i]] <- rep_len(all[[i]], size)
  }
  for (i in seq_along(facts)) {
    if (length(facts[[i]]) != size) {
      facts[[i]] <- rep_len(facts[[i]], size)
    }
  }
  all <- all[default_ids]
  names(all) <- names(origin_facts)
  all[names(facts)] <- facts
  bare_frame(all, size, names = names(all))
}

# An "about" may have `remarks`: text that the header shows under a title while a `row` is present.
new_remarks <- function(title, row, text) {
  vctrs::data_frame(title = title, row = row, text = text, .size = length(row))
}

unknown_facts <- function(size) {
  new_facts(list(call = NA_integer_), size)
}

new_origin <- function(table, columns, about, facts, groups, series) {
  size <- length(table$group)
  about$groups <- groups
  # Calls on different data can agree in all else.
  checksum <- double()
  for (name in witness_columns[match(witness_columns, columns, 0L) > 0L]) {
    checksum[[name]] <- finite_sum(table[[name]])
  }
  about <- c(about, list(series = series, columns = columns, checksum = checksum))
  about$distribution <- stored_distribution(table)
  facts <- c(list(row = seq_len(size), group = table$group, series = table$series), facts)
  list(calls = list(about), rows = new_facts(facts, size), labels = character())
}

finite_sum <- function(x) {
  total <- sum(x, na.rm = TRUE)
  if (is.finite(total)) total else sum(x[is.finite(x)])
}

# The core's histogram, and enough of the whole table to tell later what part of it some rows cover.
stored_distribution <- function(table) {
  bars <- attr(table, "bars", exact = TRUE)
  if (length(bars) > 0) {
    rows <- list(group = table$group, series = table$series, rule = table[["rule"]])
    rows$mass <- table[["exposure"]] %||% table[["weight"]] %||% table[["n"]]
    rows$events <- table[["observed_total"]]
    list(bars = bars, rows = rows)
  }
}

witness_columns <- c(
  c("predicted", "observed", "estimate", "statistic", "gap_min", "difference"),
  c("net_benefit", "largest_gap")
)

origin_of <- function(x) {
  origin <- attr(x, "origin", exact = TRUE)
  if (is.null(origin) && !isTRUE(about(x)$combined)) {
    stored_origin(x)
  } else if (identical(nrow(origin$rows), nrow(x))) {
    origin
  } else {
    list(calls = list(), rows = unknown_facts(nrow(x)))
  }
}

slice_origin <- function(origin, rows) {
  if (!is.null(rows)) {
    origin$rows <- vec_slice(origin$rows, rows)
  }
  origin
}

# The keys with which the call labelled these rows.
original_keys <- function(about, rows) {
  groups <- if (!is.null(about$groups)) as.list(vec_slice(about$groups, rows$group))
  series <- lapply(about$series[setdiff(names(about$series), names(groups))], `[`, rows$series)
  vctrs::new_data_frame(c(groups, series), n = nrow(rows))
}

# Joins and vctrs do not say which rows of `to` they kept, so the rows are known by their values.
match_rows <- function(x, to, class = result_class(to)) {
  comparable <- \(table) {
    columns <- Filter(\(column) is.atomic(column) && is.null(dim(column)), as.list(table))
    lapply(columns, \(column) if (is.factor(column)) as.character(column) else column)
  }
  # Splitting a table asks this of every piece, so one number first narrows the search.
  value <- result_classes[[class]]$value
  candidates <- which(to[[value]] %in% x[[value]])
  wanted <- comparable(x)
  known <- comparable(vec_slice(plain_tibble(to), candidates))
  is_alike <- \(name) identical(class(wanted[[name]]), class(known[[name]]))
  shared <- Filter(is_alike, intersect(names(wanted), names(known)))
  wanted <- vctrs::new_data_frame(wanted[shared], n = nrow(x))
  known <- vctrs::new_data_frame(known[shared], n = length(candidates))
  if (identical(wanted, known)) candidates else candidates[vctrs::vec_match(wanted, known)]
}

# The origin of a table that version 0.1.0 stored, which has only its "about".
stored_origin <- function(x) {
  about <- about(x)
  is_binned <- inherits(x, c("calibration_bins", "calibration_sensitivity"))
  # Its counts are each model's own, not those of the pairs.
  is_unpaired <- inherits(x, "calibration_compare") && any(about$dropped > 0)
  origin <- read_origin_from_keys(plain_tibble(x), about, result_class(x))
  rows <- origin$rows
  if (is_binned) {
    rows$cases <- as.double(x$n)
    rows$whole <- series_totals(c(rows, list(n = rows$cases)))
  } else if (is.null(about$by) && about$type != "top_label" && !is_unpaired) {
    rows$cases <- unname(about$used[as.character(x$model)])
  }
  if (inherits(x, "calibration_bins")) {
    rows$rule <- match(as.character(x$binning), names(about$rules))
    rows$short <- x$binning %in%
      about$short &
      is_short(c(rows, x[names(x) %in% c("bin", "n_bins")]))
  } else if (!is_binned && !inherits(x, "calibration_curve")) {
    rows$rule <- rule_behind(x[[result_classes[[result_class(x)]]$position]])
  }
  if (inherits(x, "calibration_metrics")) {
    rows$method[recorded(x$metric, "part") %in% c("Line", "Distances")] <- about$method %||% NA
  }
  origin$rows <- rows
  origin
}

# What the visible keys tell of rows that carry no origin.
read_origin_from_keys <- function(data, about, class) {
  groups <- data[intersect(about$by, names(data))]
  series <- data[setdiff(intersect(c("model", "class", "horizon"), names(data)), about$by)]
  position <- data[[result_classes[[class]]$position]]
  facts <- list(group = group_ids(groups), series = group_ids(series))
  facts$row <- group_ids(groups, series, position, data[names(data) == "binning"])
  about$groups <- if (length(groups) > 0) vctrs::vec_unique(groups)
  about$series <- as.list(vctrs::vec_unique(series))
  filled <- names(Filter(\(column) !all(is.na(column)), data))
  about$columns <- union(
    setdiff(intersect(filled, c(bin_columns, measure_columns)), about$by),
    c(if (!is.null(about$weights)) "weight", if (!is.null(about$exposure)) "exposure")
  )
  about$checksum <- hash(data)
  about$stored_rows <- nrow(data)
  list(calls = list(about), rows = new_facts(facts, nrow(data)))
}

# Rows of unknown origin, such as those of a plain tibble that was bound on, get a call of their
# own that claims nothing. Only their columns of text can say which table they are from.
complete_origin <- function(x) {
  origin <- origin_of(x)
  unknown <- which(is.na(origin$rows$call))
  if (length(unknown) == 0) {
    return(origin)
  }
  data <- vec_slice(plain_tibble(x), unknown)
  about <- list(outcome = about(x)$outcome, type = "unknown", by = about(x)$by)
  about$along <- if (!anyNA(data[["along"]])) about(x)$along
  texts <- setdiff(names(data), c("model", "class", about$by, bin_columns, measure_columns))
  # Which columns are filled tells the designs apart.
  designs <- data[intersect(c("weight", "expected_sd"), names(data))]
  designs[] <- lapply(designs, is.na)
  for (rows in split(seq_along(unknown), group_ids(Filter(is.character, data[texts]), designs))) {
    found <- read_origin_from_keys(vec_slice(data, rows), about, result_class(x))
    found$rows$call <- length(origin$calls) + 1L
    origin$calls <- c(origin$calls, found$calls)
    origin$rows <- vctrs::vec_assign(origin$rows, unknown[rows], found$rows)
  }
  origin
}

call_keys <- function(calls) {
  series <- unlist(lapply(calls, \(about) names(about$series)))
  kinds <- c("model", "class", "horizon")
  unique(c(by_columns(calls), kinds[kinds %in% series]))
}

by_columns <- function(calls) {
  unique(unlist(lapply(calls, `[[`, "by")))
}

# 1 for the statistics that come from the call's one binning rule.
rule_behind <- function(names) {
  match(names %in% records()$name[records()$part == "Bins"], TRUE)
}
