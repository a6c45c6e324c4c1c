# The field `along`, as numbers with their `axis` (axis.R).

# A database has turned its values into numbers already.
read_along <- function(field, source) {
  value <- field$value
  if (is.data.frame(value) && ncol(value) == 1) {
    field$value <- value <- value[[1]]
  }
  if (NCOL(value) > 1) {
    fail("{field_name(field)} must be a vector, not {describe(value)}.", source$call)
  } else if (is_temporal_value(value)) {
    field[c("value", "axis")] <- list(temporal_numbers(value), temporal_axis(value))
  } else if (are_levels(value) && is.null(field$columns)) {
    field[c("value", "axis")] <- code_levels(field, source$call)
  } else if (
    (is.atomic(value) || inherits(value, "vctrs_rcrd")) &&
      !(is.numeric(value) || are_levels(value) || is_numeric_class(value))
  ) {
    fail(
      "{field_name(field)} must hold numbers, dates, times or levels, not {describe(value)}.",
      source$call,
      i = if (is.object(value)) "If it holds days, months or quarters, make it a {.cls Date}."
    )
  }
  field <- read_numbers(field, source)
  check_calendar(field, source$call)
  field
}

# R can neither print nor draw dates much further out.
check_calendar <- function(field, call) {
  day <- if (inherits(field$axis, "Date")) {
    1
  } else if (inherits(field$axis, "POSIXct")) {
    86400
  } else {
    Inf
  }
  if (max(-field$profile$min, field$profile$max) > 1e5 * 365.25 * day) {
    fail(
      "{field_name(field)} has {axis_noun(field$axis)} more than 100,000 years away.",
      call,
      i = "Was it converted from numbers in another unit, such as seconds for days?"
    )
  }
}

# Each value's number among the levels, and those. A factor keeps the levels that it does not use.
code_levels <- function(field, call) {
  found <- read_keys(field, call)
  keys <- found$keys
  levels <- if (is.factor(keys)) {
    structure(seq_len(nlevels(keys)), levels = levels(keys), class = oldClass(keys))
  } else {
    as.vector(keys[!is.na(keys)])
  }
  if (
    is.character(levels) &&
      length(levels) > 20 &&
      all(grepl(date_pattern, levels, perl = TRUE, useBytes = TRUE))
  ) {
    note(
      field_name(field),
      " is text, so each value is a level. If it holds dates, convert it with `as.Date()`."
    )
  }
  codes <- if (is.factor(keys)) as.integer(keys) else match(keys, levels)
  list(recode(as.vector(found$codes), codes[found$lookup], call), levels)
}

date_pattern <- "^([0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]|[0-9]{1,2}[-/.][[:alnum:]]{1,3}[-/.][0-9]{2})"

# A running sum depends on the order, and the alphabet's is seldom that of months or grades.
note_text_order <- function(study) {
  levels <- study$about$axis
  if (!is.character(levels) || length(levels) < 3) {
    return(invisible())
  }
  # Text such as "2025-03" or "2025 Q1" sorts as time does.
  year_first <- "^[0-9]{4}[^[:alpha:]]*[QWHMT]?[^[:alpha:]]*$"
  is_year_first <- grepl(year_first, levels, ignore.case = TRUE, perl = TRUE, useBytes = TRUE)
  if (!all(is_year_first) || count_distinct(nchar(levels, "bytes")) > 1) {
    note(
      "`along` is text, so the sum runs in alphabetical order: ",
      list_values(levels, 4),
      ". For another order, make it a factor or a date."
    )
  }
}
