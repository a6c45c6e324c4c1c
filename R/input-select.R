# Evaluating the user's expressions as fields.

evaluate_arguments <- function(quosures, data, call) {
  mask <- if (!is.null(data)) data_mask(data)
  grouping <- if (inherits(data, "grouped_df")) setdiff(names(attr(data, "groups")), ".rows")
  evaluate_fields(quosures, mask, if (!is.null(data)) .row_names_info(data, 2L), grouping, call)
}

evaluate_fields <- function(quosures, mask, rows, grouping, call) {
  fields <- list(rows = rows)
  args <- names(quosures)
  for (arg in args[args != "estimate" & args != "by"]) {
    field <- evaluate_field(quosures[[arg]], arg, mask, call)
    if (!is.null(field$value) || arg == "truth") {
      fields[[arg]] <- field
    }
  }
  rows <- fields$rows %||% NROW(fields$truth$value)
  fields$estimate <- select_fields(quosures$estimate, "estimate", mask, rows, call)
  if (length(fields$estimate) == 0) {
    fail("{.arg estimate} must select at least one column.", call)
  }
  if (length(grouping) > 0) {
    fields$by <- column_fields(grouping, "by", mask, call)
  }
  if (!is.null(quosures$by)) {
    for (field in select_fields(quosures$by, "by", mask, rows, call)) {
      # A grouping column keeps its place, under any new name.
      place <- if (is.null(field$quosure)) match(field$name, grouping) else NA
      fields$by[[if (is.na(place)) length(fields$by) + 1 else place]] <- field
    }
  }
  fields
}

# The columns as a plain list. A name that stands twice is refused when it is used.
data_mask <- function(data) {
  columns <- unclass(data)
  attributes(columns) <- list(names = names(data))
  named <- !is.na(names(columns)) & nzchar(names(columns))
  if (all(named)) columns else columns[named]
}

evaluate_field <- function(quosure, arg, mask, call) {
  expr <- quo_get_expr(quosure)
  while (is.call(expr) && is_call(expr, "(")) {
    expr <- expr[[2]]
  }
  if (is.name(expr) || is_string(expr)) {
    name <- as.character(expr)
    if (name %in% names(mask)) {
      return(column_field(name, arg, mask, call))
    }
  }
  label <- if (is.name(expr)) name else expression_label(expr, arg)
  name <- extracted_name(expr, quo_get_env(quosure)) %||% label
  # One minus a column keeps that column's name, which then names the wrong level.
  field <- list(
    arg = arg,
    label = label,
    name = name,
    quosure = quosure,
    complement = is_call(expr, "-")
  )
  check_unambiguous(all.vars(expr), mask, call)
  # A database evaluates expressions of its own columns.
  if (!is.null(attr(mask, "deferred")) && any(variables_in(expr) %in% c(names(mask), ".data"))) {
    return(c(field, value = NA, deferred = TRUE))
  }
  value <- rethrow(
    withCallingHandlers(eval_tidy(quosure, mask), condition = \(cnd) {
      refuse_unread_status(cnd, call)
    }),
    "Can't evaluate {field_name(field)}.",
    call
  )
  if (is_string(value) && value %in% names(mask)) {
    return(column_field(unname(value), arg, mask, call, names(value) %||% value))
  }
  if (is.function(value) || is_formula(value) || is.environment(value)) {
    hint <- if (is_formula(value)) {
      "Leave out the `~`."
    } else if (is.environment(value)) {
      "Take the values out of it, as with `x$prob` or `as.data.frame(x)`."
    } else if (!is.null(mask)) {
      "The data has no column of that name."
    }
    fail("{field_name(field)} must be a vector, not {describe(value)}.", call, i = hint)
  }
  c(field, list(value = value))
}

# As all.vars(), but `d$p` uses only `d`.
variables_in <- function(expr) {
  if (is_quosure(expr)) {
    expr <- quo_get_expr(expr)
  }
  if (!is.call(expr)) {
    return(all.vars(expr))
  }
  unlist(lapply(as.list(expr)[if (is_call(expr, "$")) 2 else -1], variables_in))
}

expression_label <- function(expr, arg) {
  if (!is.call(expr)) {
    return(arg)
  }
  if (is_call(expr, c("$", "[[")) && identical(expr[[2]], quote(.data))) {
    return(as_label(expr))
  }
  label <- deparse(quo_squash(expr), width.cutoff = 60L, nlines = 1L)
  if (nchar(label) > 50) paste0(substr(label, 1, 47), "...") else label
}

# `estimate` and `by` are selections where they can only be selections, and
# values everywhere else.
select_fields <- function(quosure, arg, mask, rows, call) {
  expr <- quo_get_expr(quosure)
  if (is.call(expr)) {
    if (is_quosure(expr)) {
      return(select_fields(expr, arg, mask, rows, call))
    }
    if (is_call(expr, "c")) {
      return(combine_fields(quosure, arg, mask, rows, call))
    }
    if (is_selection(expr, arg, mask)) {
      return(tidyselect_fields(quosure, arg, mask, call))
    }
  }
  field <- evaluate_field(quosure, arg, mask, call)
  value <- field$value
  if (is.null(value)) {
    if (arg == "estimate") {
      fail("{field_name(field)} is NULL.", call)
    }
    list()
  } else if (
    is.character(value) && !is.null(field$quosure) && length(value) < max(rows, 2) && !is.null(mask)
  ) {
    tidyselect_fields(quo(tidyselect::all_of(!!value)), arg, mask, call)
  } else {
    list(field)
  }
}

tidyselect_fields <- function(quosure, arg, mask, call) {
  if (is.null(mask)) {
    fail("{.arg {arg}} selects columns, so {.arg data} must be supplied.", call)
  }
  chosen <- rethrow(
    tidyselect::eval_select(quosure, mask[!duplicated(names(mask))], error_call = NULL),
    "Can't select the columns of {.arg {arg}}.",
    call
  )
  chosen <- set_names(unique(names(mask))[chosen], names(chosen))
  if (arg == "estimate" && length(chosen) > 1) {
    chosen <- chosen[!is_hard_label(mask[chosen])]
  }
  column_fields(chosen, arg, mask, call)
}

is_selection <- function(expr, arg, mask) {
  if (is_call(expr, c(names(tidyselect::vars_select_helpers), "where"))) {
    return(TRUE)
  }
  if (!is_call(expr, c(":", "!", "&", "|", "-", "("))) {
    return(FALSE)
  }
  operands <- as.list(expr)[-1]
  are_columns <- function(x) {
    if (is_call(x, "c")) {
      return(all(vapply(as.list(x)[-1], are_columns, NA)))
    }
    name <- if (is.name(x) || is_string(x)) as.character(x) else ""
    name %in% names(mask) && !(arg == "by" && !is_call(expr, ":") && is.logical(mask[[name]]))
  }
  any(vapply(operands, is_selection, NA, arg, mask)) ||
    (!is_call(expr, c("-", "(")) && all(vapply(operands, are_columns, NA)))
}

# `c(a, b)` is several fields if each part has a value for every row, and
# otherwise one vector, such as `c(0.1, 0.4)`.
combine_fields <- function(quosure, arg, mask, rows, call) {
  parts <- as.list(quo_get_expr(quosure))[-1]
  names <- vapply(parts, \(part) if (is.name(part)) as.character(part) else "", "")
  if (is.null(names(parts)) && all(names %in% names(mask))) {
    return(lapply(unique(names), column_field, arg, mask, call))
  }
  # Capturing the parts again expands any `...` among them.
  capture <- as.call(c(quos, parts, .ignore_empty = "all"))
  quosures <- rethrow(eval(capture, quo_get_env(quosure)), "Can't evaluate {.arg {arg}}.", call)
  exprs <- lapply(quosures, quo_get_expr)
  labels <- names2(exprs)
  negated <- vapply(exprs, is_call, NA, "-", n = 1) & !nzchar(labels)
  for (expr in exprs[negated & !is.null(mask)]) {
    if (length(all.vars(expr)) > 0 || is_selection(expr, arg, mask)) {
      stop_ambiguous_minus(expr, arg, call)
    }
  }
  parts <- lapply(seq_along(exprs), function(i) {
    fields <- select_fields(quosures[[i]], arg, mask, rows, call)
    for (j in seq_along(fields)[nzchar(labels[[i]])]) {
      fields[[j]]$label <- paste0(labels[[i]], if (length(fields) > 1) j)
    }
    fields
  })
  fields <- unlist(parts, recursive = FALSE)
  is_column <- vapply(fields, \(field) is.null(field$quosure) || isTRUE(field$deferred), NA)
  sizes <- vapply(fields, \(field) NROW(field$value), 0)
  if (any(is_column) || (any(sizes == rows) && rows > 1) || length(fields) == 0) {
    return(fields[!duplicated(lapply(fields, `[`, c("label", "name", "quosure")))])
  }
  value <- rethrow(do.call(c, lapply(fields, `[[`, "value")), "Can't combine {.arg {arg}}.", call)
  list(list(arg = arg, label = arg, name = arg, value = value, quosure = quosure))
}

stop_ambiguous_minus <- function(expr, arg, call) {
  operand <- as_label(expr[[2]])
  fail(
    "In {.arg {arg}}, {.code c(..., -{operand})} could leave a column out or negate it.",
    call,
    i = "To leave it out, write {.code c(...) & !{operand}}.",
    i = "To negate it, give it a name: {.code c(..., negated = -{operand})}."
  )
}
