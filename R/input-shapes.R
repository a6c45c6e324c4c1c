# Predictions as `predict()` returns them, and outcomes with a column for each class. Each is read
# by its shape, whatever package made it.

# Gives a field of `estimate` a row for each case.
reshape_estimate <- function(field, rows, call) {
  value <- field$value
  if (is.null(dim(value)) && !is.list(value)) {
    return(field)
  }
  if (is.list(value) && !is.data.frame(value)) {
    part <- intersect(c("predictions", "posterior", "fit"), names(value))
    # ranger keeps the columns for a numeric outcome in the order in which it met the classes.
    field$was_list <- length(part) > 0
    value <- if (length(part) > 0) value[[part[[1]]]] else value
  }
  has_chains <- length(dim(value)) == 3 && identical(names(dimnames(value))[2], "chains")
  if (inherits(value, "draws_array") || has_chains) {
    # Its chains come one after the other.
    value <- matrix(value, ncol = dim(value)[[3]], dimnames = list(draw = NULL, variable = NULL))
  }
  if (length(dim(value)) == 3 && is.atomic(value)) {
    if (dim(value)[[3]] != 1) {
      fail(
        "{field_name(field)} holds {dim(value)[[3]]} sets of predictions, in its third dimension.",
        call,
        i = "Choose one, as with {.code x[, , 1]}, or for glmnet with {.arg s}.",
        i = if (dim(value)[[3]] == rows) {
          "If it is draws by chains by cases, use {.code matrix(x, ncol = dim(x)[3])}."
        }
      )
    }
    value <- matrix(value, nrow(value), ncol(value), dimnames = dimnames(value)[1:2])
  }
  if (is.matrix(value) && isTRUE(nrow(value) != rows && ncol(value) == rows)) {
    value <- t(value)
  }
  field["value"] <- list(value)
  field
}

size_hint <- function(field, rows) {
  times <- NROW(field$value) / rows
  if (inherits(field$value, "draws")) {
    "For a posterior's draws, give `posterior::as_draws_matrix()` of just the predictions."
  } else if (field$arg == "estimate" && is.data.frame(field$value) && ncol(field$value) == rows) {
    "If each of its columns is a case, turn it with `t()`."
  } else if (!isTRUE(times > 1 && times %% 1 == 0) || !is.null(dim(field$value))) {
    NULL
  } else if (field$arg == "truth") {
    "Join a 0/1 column for each class with `cbind()`, not `c()`."
  } else if (field$arg == "estimate") {
    sprintf(
      "If it lists each case's classes in turn, use `matrix(x, ncol = %d, byrow = TRUE)`.",
      times
    )
  }
}

# `truth` as a factor, if it has a 0/1 column for each class.
read_one_hot <- function(truth, estimates, source) {
  value <- truth$value
  if (length(dim(value)) != 2 || ncol(value) < 2 || inherits(value, "Surv")) {
    return(truth)
  }
  columns <- if (length(estimates) == 1 || NCOL(estimates[[1]]$value) > 1) {
    first <- estimates[[1]]$value
    colnames(if (is.data.frame(first)) as.data.frame(first)[!is_hard_label(first)] else first)
  } else {
    vapply(
      estimates,
      \(field) if (field$label %in% colnames(value)) field$label else field$name,
      ""
    )
  }
  classes <- one_hot_classes(colnames(value), columns, ncol(value))
  # Two columns are events and non-events, unless there is a prediction for each.
  if (
    is.matrix(value) &&
      ncol(value) == 2 &&
      !are_two_classes(colnames(value), columns, classes, estimates)
  ) {
    return(truth)
  }
  value <- as_numbers(replace(truth, "value", list(as.matrix(value))), source, TRUE)$value
  is_one <- value == 1
  odd <- which(rowSums(is_one) != 1 | rowSums(value != 0) != 1)
  if (length(odd) > 0 && is.matrix(truth$value) && ncol(value) == 2) {
    return(truth)
  }
  if (length(odd) > 0) {
    fail(
      "{field_name(truth)} has a column for each class, so each row must have one 1,
       and 0 in the rest.",
      source$call,
      x = "Row {odd[[1]]} has {list_values(unname(value[odd[[1]], ]))}.",
      i = "If a case can have several labels, check one column at a time."
    )
  }
  classes <- classes %||% colnames(value) %||% as.character(seq_len(ncol(value)) - 1)
  truth$value <- as_factor(as.integer(is_one %*% seq_len(ncol(value))), make.unique(classes))
  truth
}

are_two_classes <- function(own, predicted, classes, estimates) {
  if (is.null(own) || is.null(classes)) {
    return(FALSE)
  }
  values <- Filter(
    is.numeric,
    do.call(data.frame, unname(lapply(estimates, \(field) unclass(field$value))))
  )
  setequal(named_levels(predicted, own), 1:2) ||
    isTRUE(all(abs(rowSums(values) - 1) < total_slack, na.rm = TRUE))
}

# What to call the outcome's `own` columns so that they match the `predicted` ones, if they can.
one_hot_classes <- function(own, predicted, n) {
  if (length(predicted) != n) {
    return(NULL)
  }
  if (is.null(own)) {
    return(class_stems(predicted))
  }
  if (
    setequal(named_levels(predicted, own), seq_len(n)) || setequal(without_affixes(predicted), own)
  ) {
    return(own)
  }
  found <- match(without_affixes(own), without_affixes(predicted))
  if (setequal(found, seq_len(n))) class_stems(predicted[found])
}

check_sizes <- function(fields, call) {
  rows <- fields$rows
  singles <- fields[
    names(fields) %in% c("truth", "weights", "counts", "cluster", "along", "exposure")
  ]
  # Curves become a value for each row once the horizon is known.
  is_later <- \(field) {
    inherits(fields$truth$value, "Surv") && field$arg == "estimate" && is_curves(field)
  }
  for (field in c(singles, fields$estimate, fields$by)) {
    if (NROW(field$value) != rows && !is_later(field)) {
      hint <- size_hint(field, rows)
      fail(
        "{field_name(field)} must have one value for each of the {count_of(rows, 'row')},
         not {format_count(NROW(field$value))}.",
        call,
        i = if (!is.null(hint)) "{hint}"
      )
    }
  }
  if (rows == 0) {
    fail("There are no usable rows: the data is empty.", call)
  }
  if (rows > .Machine$integer.max) {
    fail("There are more than 2^31 rows. Use {.arg counts} or a database.", call)
  }
}
