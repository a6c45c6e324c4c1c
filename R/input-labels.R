# Fields that hold labels: outcomes, groups and clusters.

# The distinct `values` of a vector, and each row's `codes` into them.
distinct_values <- function(x, call) {
  if (!typeof(x) %in% c("logical", "integer", "double", "character") || length(x) != NROW(x)) {
    codes <- as.vector(vctrs::vec_group_id(x))
    return(list(codes = codes, values = vctrs::vec_unique(x)))
  }
  found <- from_core(core_distinct(x, thread_count(call)), call)
  values <- if (is.object(x)) vec_slice(x, found$rows) else .subset(x, found$rows)
  list(codes = found$codes, values = unname(values))
}

# Factors and small positive integers are codes already, and need no copy. Only
# the codes in `used` occur.
own_codes <- function(x, call) {
  if (is.factor(x) || is_bare_integer(x)) {
    profile <- profile_numbers(list(value = x), new_context(call))
    if (!profile$missing && profile$min >= 1 && profile$max <= length(x)) {
      used <- which(tabulate(x, profile$max) > 0)
      values <- if (is.factor(x)) structure(used, levels = levels(x), class = class(x)) else used
      list(codes = x, values = values, used = used)
    }
  }
}

# Blank text becomes missing, and labels that are probably one label are refused.
check_labels <- function(labels, field, call, hint = NULL) {
  labels <- normalize_keys(labels)
  text <- valid_text(labels)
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

# `levels` as text, and each row's position among them as `codes`.
read_levels <- function(field, context) {
  value <- field$value
  if (is.factor(value)) {
    found <- list(codes = unclass(value), values = levels(value))
  } else {
    if (is.object(value)) {
      value <- bare_values(value)
    }
    if (!is.null(context$present)) {
      value[!as.logical(context$present)] <- NA
    }
    found <- distinct_values(value, context$call)
  }
  labels <- found$values
  if (is.character(labels)) {
    labels <- trim(valid_text(check_labels(labels, field, context$call)))
  }
  levels <- unique(labels[!is.na(labels)])
  if (!is.factor(value)) {
    levels <- sort(levels, method = "radix")
  }
  lookup <- match(labels, levels)
  codes <- if (identical(lookup, seq_along(lookup))) found$codes else lookup[found$codes]
  list(levels = as_level(levels), codes = codes, missing = anyNA(codes))
}

# An accent may be one character or two, and files from a Mac often have two.
normal_text <- function(x) {
  x <- valid_text(x)
  accented <- which(Encoding(x) == "UTF-8")
  if (length(accented) > 0) {
    x[accented] <- utf8::utf8_normalize(x[accented])
  }
  x
}

# The same, but keys with invalid bytes stay as they are.
normalize_keys <- function(x) {
  valid <- which(validUTF8(x) | Encoding(x) == "latin1")
  replace(x, valid, normal_text(x[valid]))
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

trim <- function(x) {
  trimws(x, whitespace = "[\\h\\v]")
}

as_level <- function(x) {
  if (is.numeric(x)) {
    formatC(x, format = "fg", digits = 15, width = 1, decimal.mark = ".")
  } else {
    as.character(x)
  }
}

# The sorted distinct `keys` of a field, each row's `codes`, and each code's key as `lookup`.
read_keys <- function(field, call, tags = TRUE) {
  value <- field$value
  if (is.matrix(value) || is.array(value)) {
    value <- as.vector(as_vector(field, call)$value)
  }
  if (!vctrs::vec_is(value) || is.data.frame(value) || vctrs::vec_is_list(value)) {
    fail("{field_name(field)} must be a vector, not {describe(value)}.", call)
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
  lookup <- vctrs::vec_rank(values, ties = "dense")
  keys <- vec_slice(values, match(seq_len(max(lookup)), lookup))
  if (!is.null(found$used)) {
    lookup <- replace(rep(1L, max(found$used)), found$used, lookup)
  }
  list(codes = unclass(found$codes), lookup = lookup, keys = keys)
}

read_groups <- function(fields, models, call) {
  if (length(fields) == 0) {
    return(NULL)
  }
  fields <- unlist(lapply(fields, unpack_columns), recursive = FALSE)
  names <- vapply(fields, `[[`, "", "label")
  check_group_names(names, models, call)
  supplies_model <- names == "model"
  columns <- lapply(fields[order(supplies_model)], read_keys, call)
  groups <- Reduce(\(a, b) cross_keys(a, b, call), lapply(columns, nest_keys))
  keys <- set_names(groups$keys, names[order(supplies_model)])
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
  pairs <- (a$lookup[a$codes] - 1) * width + b$lookup[b$codes] - 1
  crossed <- read_keys(list(value = pairs), call)
  crossed$keys <- c(
    lapply(a$keys, vec_slice, crossed$keys %/% width + 1),
    lapply(b$keys, vec_slice, crossed$keys %% width + 1)
  )
  crossed
}

check_group_names <- function(names, models, call) {
  taken <- c(names[duplicated(names)], if (length(models) > 1) intersect(names, "model"))
  if (length(taken) > 0) {
    stop_name_clash(taken, call)
  }
}

stop_name_clash <- function(names, call) {
  fail(
    "{.arg by} uses a name that the result needs for another column: {list_values(names)}.",
    call,
    i = "Rename it, as in {.code by = c(new_name = {names[[1]]})}."
  )
}

read_cluster <- function(field, context) {
  found <- read_keys(field, context$call, tags = FALSE)
  lookup <- found$lookup
  lookup[vctrs::vec_detect_missing(found$keys)[lookup]] <- NA
  merged <- anyNA(lookup) || vec_size(found$keys) < length(lookup)
  field$value <- if (merged) lookup[found$codes] else found$codes
  field$profile <- list(missing = anyNA(lookup))
  field
}

check_clusters <- function(input) {
  for (series in if (!is.null(input$cluster)) input$series[1]) {
    range <- from_core(core_profile(list(input$cluster), series$usable, input$threads), input$call)
    if (range[[1]] == range[[2]]) {
      fail(
        "{field_name(list(arg = 'cluster', label = input$about$cluster))} has only one cluster.",
        input$call,
        i = "Standard errors need at least two."
      )
    }
  }
}
