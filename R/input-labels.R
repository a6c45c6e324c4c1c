# An outcome that is labels is read as a list of:
#
# levels     the labels, as text
# column     each row's position among them or, if `zero_one`, that less 1
# missing    has any row no label?
# used()     the positions that some row has

# The distinct `values` of a vector, and each row's `codes` into them.
distinct_values <- function(x, call) {
  clock <- clock_parts(x)
  found <- if (!is.null(clock)) {
    core_distinct_clocks(as.double(clock[[1]]), lapply(clock[-1], as.integer), thread_count(call))
  } else if (
    typeof(x) %in% c("logical", "integer", "double", "character") && length(x) == NROW(x)
  ) {
    core_distinct(x, thread_count(call))
  } else {
    return(list(codes = as.vector(vctrs::vec_group_id(x)), values = vctrs::vec_unique(x)))
  }
  found <- from_core(found, call)
  values <- if (is.object(x)) vec_slice(x, found$rows) else .subset(x, found$rows)
  list(codes = found$codes, values = unname(values))
}

# What tells the times of a POSIXlt apart, without the cost of converting them all.
clock_parts <- function(x) {
  if (inherits(x, "POSIXlt")) {
    parts <- unclass(x)[c("sec", "min", "hour", "mday", "mon", "year", "isdst")]
    if (count_distinct(lengths(unclass(x))) == 1) parts
  }
}

recode <- function(codes, lookup, call) {
  if (identical(lookup, seq_along(lookup))) {
    return(codes)
  }
  from_core(core_recode(codes, lookup, thread_count(call)), call)
}

# Blank text becomes missing, and labels that are probably one label are refused.
check_labels <- function(labels, field, call, hint = NULL) {
  text <- labels
  if (!are_plain(labels)) {
    labels <- normalize_keys(labels)
    text <- valid_text(labels)
  }
  first <- from_core(core_lookalikes(text), call)
  blank <- first == 0
  clash <- which(!blank & first != seq_along(first))
  clash <- clash[text[clash] != text[first[clash]]]
  if (length(clash) > 0) {
    alike <- unique(as.vector(rbind(text[first[clash]], text[clash])))
    fail(
      "{field_name(field)} has labels that differ only in case or spaces: {list_values(alike)}.",
      call,
      i = "Spell each label one way.",
      i = hint
    )
  }
  if (any(blank)) {
    labels[blank] <- NA
  }
  labels
}

read_levels <- function(field, call, present = NULL) {
  value <- if (isTRUE(field$by_label)) as_labelled_factor(field$value) else field$value
  if (is.factor(value)) {
    found <- list(codes = unclass(value), values = levels(value))
  } else {
    if (is.object(value)) {
      value <- bare_values(value)
    }
    if (!is.null(present)) {
      value[!as.logical(present)] <- NA
    }
    found <- distinct_values(value, call)
  }
  labels <- found$values
  if (is.character(labels)) {
    labels <- check_labels(labels, field, call)
    labels <- if (are_plain(labels)) labels else trim(valid_text(labels))
  }
  levels <- unique(labels[!is.na(labels)])
  if (!is.factor(value)) {
    levels <- levels[order(levels, method = "radix")]
  }
  lookup <- match(labels, levels)
  codes <- recode(found$codes, lookup, call)
  # Only a factor can have levels that no row has, and missing codes of its own.
  is_factor <- is.factor(value)
  list(
    levels = as_level(levels),
    column = codes,
    missing = anyNA(if (is_factor) codes else lookup),
    used = \() if (is_factor) which(tabulate(codes, length(levels)) > 0) else seq_along(levels)
  )
}

is_zero_one <- function(profile) {
  !is.null(profile) && profile$whole && profile$min >= 0 && profile$max <= 1
}

zero_one_levels <- function(field) {
  list(
    levels = if (is.logical(field$value)) c("FALSE", "TRUE") else c("0", "1"),
    column = first_column(field),
    missing = field$profile$missing,
    used = \() which(0:1 %in% c(field$profile$min, field$profile$max)),
    zero_one = TRUE
  )
}

# haven's labelled numbers are plain numbers, unless the event or a column is named for a label.
names_value_label <- function(value, estimates, event) {
  labels <- if (inherits(value, "haven_labelled")) attr(value, "labels")
  given <- \() c(column_names(estimates), if (is_string(event)) event)
  length(labels) > 0 && !all(is.na(named_levels(given(), names(labels))))
}

as_labelled_factor <- function(value) {
  labels <- attr(value, "labels")
  value <- as.vector(bare_values(value))
  codes <- sort(unique(value))
  factor(value, codes, ifelse(codes %in% labels, names(labels)[match(codes, labels)], codes))
}

read_event <- function(event, truth, levels, call) {
  if (is.null(event)) {
    return(NULL)
  }
  if (!is.atomic(event) || length(event) != 1 || is.na(event)) {
    stop_setting(event, "event", "one level of `truth`", call)
  }
  label <- trim(normal_text(as_level(event)))
  found <- match_level(label, levels)
  if (is.na(found)) {
    fail(
      "{.arg event} must be a level of {field_name(truth)}, not {list_values(label)}.",
      call,
      i = "The levels are {list_values(levels)}.",
      i = if (length(levels) == 1) "If the event never happened, make it a level of a factor."
    )
  }
  found
}
