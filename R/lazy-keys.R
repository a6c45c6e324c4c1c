# The groups of a database table. Keys that are equal in the engine are one group.
#
# R can't hold every key exactly, so later scans find a row's group by its keys' spellings. Equal
# keys may have several, as 0 and -0 do, and the engine's own ranking says which belong together.

most_remote_groups <- 1e4

key_columns <- function(database, prefix = "k", template = "%s") {
  raw <- sprintf("cb_%s", names(database$by))
  set_names(sprintf(template, raw), sprintf("%s%d", prefix, seq_along(raw)))
}

key_spellings <- function(database) {
  key_columns(database, "t", sprintf("COALESCE(%s, '')", database$engine$spelling))
}

# What the profile must say about the keys of each of its rows.
key_facts <- function(database) {
  c(
    key_columns(database, "rank", "DENSE_RANK() OVER (ORDER BY %s)"),
    key_columns(database, "label", sql_cast("%s", database$engine$text))
  )
}

check_group_count <- function(database, keys) {
  groups <- sql_select(keys, database$from, group_by = unname(keys))
  groups <- sprintf("%s LIMIT %d", groups, most_remote_groups + 1)
  found <- run_aggregates(database$engine, c(n = "COUNT(*)"), sql_subquery(groups))
  if (found$n > most_remote_groups) {
    fail(
      "{.arg by} makes more than 10,000 groups, the limit for a database table.",
      database$engine$call
    )
  }
}

# The `by` fields, with a value for each row of the profile.
remote_keys <- function(database) {
  lapply(seq_along(database$by), function(i) {
    field <- database$by[[i]]
    fact <- \(name) database$profile[[paste0(name, i)]]
    ranks <- as.double(fact("rank"))
    keys <- fact("k")
    if (database$engine$is_sqlite) {
      keys <- sqlite_keys(keys, fact("t"), fact("label"))
    }
    # The first spelling stands for the others, whatever the order of the rows.
    sorted <- order(enc2utf8(fact("t")), method = "radix")
    first <- sorted[match(ranks, ranks[sorted])]
    keys <- vec_slice(keys, first)
    known <- !vctrs::vec_detect_missing(keys)
    # Keys that R can't tell apart, such as 64-bit integers, are given as the engine's text.
    merged <- vctrs::vec_unique_count(vec_slice(keys, known)) < length(unique(ranks[known]))
    field$value <- if (merged) fact("label")[first] else restore_key(keys, field, database$engine)
    if (isTRUE(field$is_factor)) {
      field$value <- as.factor(field$value)
    }
    field
  })
}

# The driver forces a column that mixes numbers and text into the type of its first value.
sqlite_keys <- function(keys, spellings, labels) {
  is_text <- startsWith(spellings, "'")
  is_number <- !is_text & !is.na(labels)
  if (!any(is_text) || !any(is_number) || (is.object(keys) && !inherits(keys, "integer64"))) {
    keys
  } else if (all(trim(labels[is_text]) == "")) {
    utils::type.convert(replace(spellings, !is_number, NA), as.is = TRUE, numerals = "no.loss")
  } else {
    labels
  }
}

# Gives keys the type that they would have in R.
restore_key <- function(keys, field, engine) {
  type <- field$r_type
  if (isTRUE(field$is_column)) {
    return(restore_labels(keys, type))
  }
  if (is_bare_double(type)) {
    keys <- as.double(keys) + 0
    infinite <- which(!engine$has_nan & !engine$is_sqlite & abs(keys) > largest_number)
    replace(keys, infinite, keys[infinite] * Inf)
  } else if (is.logical(type)) {
    as.logical(keys)
  } else if (is_bare_integer(type) && all(abs(keys) < 2^31, na.rm = TRUE)) {
    as.integer(keys)
  } else if (is_duration(type)) {
    as.difftime(as.double(keys), units = units(type))
  } else if (is_date(type)) {
    as.Date(keys, origin = "1970-01-01")
  } else {
    keys
  }
}

check_spellings <- function(database) {
  spellings <- vctrs::new_data_frame(database$profile[names(database$spellings)])
  if (count_distinct(spellings, database$groups) > count_distinct(spellings)) {
    fail(
      "{.arg by} has different values that the database writes alike.",
      database$engine$call,
      i = "Round them, or convert them with {.fn as.numeric}."
    )
  }
}
