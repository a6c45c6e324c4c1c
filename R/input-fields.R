# An evaluated argument is a field, which is a list of:
#
# arg, label   the argument, and what messages and results call the field
# name         the column that it is, or was taken from, which may name a level
# quosure      its expression, unless it is just a column
# complement   is it one minus something?
# value        its values; in a database, only an empty vector of their type
# columns      how its source finds the values, if they are not just `value`
# profile      what its source says of them, once they have been read as numbers
#
# In memory a column is a vector, `list(matrix, j)` or a `combined_column()`, so that none is ever
# copied. In a database it is an alias.

field_name <- function(field) {
  label <- field$label %||% field$arg
  if (label == field$arg) {
    sprintf("`%s`", label)
  } else {
    sprintf("`%s` (`%s`)", field$arg, shorten(label, 50))
  }
}

field_columns <- function(field) {
  columns <- field[["columns"]]
  if (is.null(columns)) list(field$value) else columns
}

first_column <- function(field) {
  field_columns(field)[[1]]
}

# The core works it out as it reads: `a` "plus" `b`, or `a` as a "share" of that.
combined_column <- function(a, b, operation) {
  list(a, b, operation)
}

column_values <- function(column, rows = NULL) {
  if (is.list(column) && length(column) == 2) {
    return(.subset(column[[1]], rows %||% TRUE, column[[2]]))
  }
  if (is.list(column)) {
    column <- from_core(core_values(list(column), thread_count(NULL)), NULL)
  }
  as.vector(if (is.null(rows)) column else .subset(column, rows))
}

if_missing <- function(field) {
  if (isTRUE(field$profile$missing)) field_columns(field)
}

# A one-column matrix or data frame is that column.
as_vector <- function(field, call) {
  value <- field$value
  if (is.list(value) && is.data.frame(value) && ncol(value) == 1) {
    field$value <- value[[1]]
    return(as_vector(field, call))
  }
  if (!is.atomic(value) || is.null(value) || length(value) != NROW(value)) {
    fail("{field_name(field)} must be a vector, not {describe(value)}.", call)
  }
  field
}

bare_values <- function(x) {
  if (inherits(x, "integer64")) {
    return(structure(bit64::as.double.integer64(x), dim = dim(x), dimnames = dimnames(x)))
  }
  # Beneath its class, a period of lubridate has only its odd seconds.
  if (inherits(x, "Period")) {
    return(as.numeric(x))
  }
  codes <- attr(x, "na_values")
  range <- attr(x, "na_range")
  x <- unclass(x)
  if (!is.null(codes)) {
    x[x %in% codes] <- NA
  }
  if (!is.null(range)) {
    x[which(x >= range[[1]] & x <= range[[2]])] <- NA
  }
  x
}

column_field <- function(name, arg, mask, call, label = name) {
  if (sum(names(mask) == name) > 1) {
    check_unambiguous(name, mask, call)
  }
  list(arg = arg, label = label, name = name, value = mask[[name]])
}

column_fields <- function(names, arg, mask, call) {
  check_unambiguous(names, mask, call)
  labels <- ifelse(have_name(names), names2(names), names)
  lapply(seq_along(names), \(i) {
    list(arg = arg, label = labels[[i]], name = names[[i]], value = mask[[names[[i]]]])
  })
}

check_unambiguous <- function(names, mask, call) {
  if (anyDuplicated(names(mask)) > 0) {
    twice <- intersect(names, names(mask)[duplicated(names(mask))])
    if (length(twice) > 0) {
      fail("{.arg data} has more than one column named {list_values(twice)}.", call)
    }
  }
}

# The column that `x$name`, `x[["name"]]` or `x[, "name"]` takes, which may name an event.
extracted_name <- function(expr, env) {
  if (is_call(expr, "$")) {
    as.character(expr[[3]])
  } else if (is_call(expr, c("[[", "[")) && !is_missing(expr[[length(expr)]])) {
    parts <- as.list(expr)[names2(as.list(expr)) != "drop"]
    index <- parts[[length(parts)]]
    index <- if (is.name(index)) get0(as.character(index), env) else index
    if (is_string(index)) index
  }
}

# What tidymodels, h2o, mlr3 and caret call the predicted class, which they keep beside the chances.
is_hard_label <- function(columns) {
  names(columns) %in%
    c(".pred_class", "predict", "response", "pred") &
    !vapply(columns, is.numeric, NA)
}


column_names <- function(fields) {
  unlist(lapply(fields, `[[`, "names"))
}

labels_of <- function(fields) {
  vapply(fields, `[[`, "", "label")
}
