# The fields of `by` and `cluster`, as codes.

read_groups <- function(fields, models, call) {
  if (length(fields) == 0) {
    return(NULL)
  }
  fields <- unlist(lapply(fields, unpack_columns), recursive = FALSE)
  names <- labels_of(fields)
  check_group_names(names, models, call)
  supplies_model <- names == "model"
  model_last <- c(which(!supplies_model), which(supplies_model))
  columns <- lapply(fields[model_last], read_keys, call)
  groups <- Reduce(\(a, b) cross_keys(a, b, call), lapply(columns, nest_keys))
  keys <- set_names(groups$keys, names[model_last])
  if (any(supplies_model) && !is.factor(keys$model)) {
    keys$model <- factor(keys$model, vctrs::vec_sort(unique(keys$model)))
  }
  groups$keys <- vctrs::new_data_frame(keys)
  c(groups, list(size = nrow(groups$keys), by = names[!supplies_model]))
}

unpack_columns <- function(field) {
  if (is.data.frame(field$value)) {
    column_fields(names(field$value), field$arg, field$value, NULL)
  } else {
    list(field)
  }
}

nest_keys <- function(column) {
  column$keys <- list(column$keys)
  column
}

# The combinations that occur, sorted by `a` and then by `b`.
cross_keys <- function(a, b, call) {
  width <- as.double(max(b$lookup))
  narrow <- if (max(a$lookup) * width <= .Machine$integer.max) as.integer else as.double
  a$lookup <- narrow((a$lookup - 1) * width)
  b$lookup <- narrow(b$lookup)
  sums <- from_core(core_add_lookups(a, b, thread_count(call)), call)
  crossed <- read_keys(list(value = sums), call, tags = FALSE)
  crossed$keys <- c(
    lapply(a$keys, vec_slice, (crossed$keys - 1) %/% width + 1),
    lapply(b$keys, vec_slice, (crossed$keys - 1) %% width + 1)
  )
  crossed
}

check_group_names <- function(names, models, call) {
  taken <- c(names[duplicated(names)], if (length(models) > 1) intersect(names, "model"))
  if (length(taken) > 0) {
    stop_name_clash(taken, call)
  }
}

# The distinct `keys` of a field, each row's `codes`, and each code's key as `lookup`.
read_keys <- function(field, call, tags = TRUE, sorts = TRUE) {
  value <- field$value
  if (is.matrix(value) || is.array(value)) {
    value <- as.vector(as_vector(field, call)$value)
  }
  if (!vctrs::vec_is(value) || is.data.frame(value) || vctrs::vec_is_list(value)) {
    fail("{field_name(field)} must be a vector, not {describe(value)}.", call)
  }
  if (inherits(value, "Period")) {
    text <- as.character(value)
    value <- factor(text, unique(text[order(bare_values(value))]))
  }
  found <- own_codes(value, call) %||% distinct_values(value, call)
  values <- found$values
  if (inherits(values, "haven_labelled_spss")) {
    values[is.na(bare_values(values))] <- NA
  }
  if (
    tags && (is_bare_double(values) || (is.double(values) && inherits(values, "haven_labelled")))
  ) {
    values <- name_tagged(values)
  }
  if (is.character(values)) {
    hint <- "If they really differ, make it a factor."
    values <- check_labels(values, field, call, hint)
  } else if (is.factor(values)) {
    levels(values) <- normalize_keys(levels(values))
    blank <- from_core(core_lookalikes(valid_text(levels(values))), call) == 0
    is.na(values) <- which(blank[values])
  } else if (is_bare_double(values)) {
    values[is.nan(values)] <- NA
  }
  if (sorts) {
    lookup <- vctrs::vec_rank(values, ties = "dense")
    keys <- vec_slice(values, match(seq_len(max(lookup)), lookup))
  } else {
    lookup <- c(vctrs::vec_group_id(values))
    keys <- if (max(lookup) < length(lookup)) vctrs::vec_unique(values) else values
  }
  if (!is.null(found$used)) {
    lookup <- replace(rep(1L, max(found$used)), found$used, lookup)
  }
  list(codes = unclass(found$codes), lookup = lookup, keys = keys)
}

# Factors and small positive integers are codes already, and need no copy. Only
# the codes in `used` occur.
own_codes <- function(x, call) {
  if (is.factor(x) || is_bare_integer(x)) {
    threads <- thread_count(call)
    most <- if (is.factor(x)) {
      nlevels(x)
    } else {
      profile_rows(list(x), NULL, threads, call)$max
    }
    used <- if (most >= 1 && most <= length(x)) from_core(core_used_codes(x, most, threads), call)
    if (!is.null(used)) {
      values <- if (is.factor(x)) structure(used, levels = levels(x), class = class(x)) else used
      list(codes = x, values = values, used = used)
    }
  }
}

# Stata's and SAS's missing values .a to .z, which haven keeps in a byte of the NA, as a factor.
name_tagged <- function(values) {
  bare <- as.vector(unclass(values))
  missing <- which(is.na(bare))
  tags <- matrix(writeBin(bare[missing], raw(), endian = "little"), 8)[5, ]
  tagged <- missing[tags != 0]
  if (length(tagged) == 0) {
    return(values)
  }
  text <- replace(as_level(bare), missing, NA)
  text[tagged] <- sprintf("NA(%s)", rawToChar(tags[tags != 0], multiple = TRUE))
  factor(text, unique(text[order(bare, text)]))
}

read_cluster <- function(field, call) {
  found <- read_keys(field, call, tags = FALSE, sorts = FALSE)
  lookup <- found$lookup
  lookup[vctrs::vec_detect_missing(found$keys)[lookup]] <- NA
  merged <- anyNA(lookup) || vec_size(found$keys) < length(lookup)
  field$value <- if (merged) recode(found$codes, lookup, call) else found$codes
  field$profile <- list(missing = anyNA(lookup))
  field
}

check_clusters <- function(field, usable, source) {
  profile <- profile_rows(list(field$value), usable, source$threads, source$call)
  if (profile$min == profile$max) {
    fail(
      "{field_name(field)} has only one cluster.",
      source$call,
      i = "Standard errors need at least two."
    )
  }
}
