# The expressions that a fit was made from, as text that needs neither the user's data nor session.
#
# A fit's `expressions` has those of `estimate`, `by` and `exposure`, each named for the column that
# it makes. Where one could not be stored and has the name of a column of the data, new data is
# likely to hold that column unchanged. Then `shadowed` has, likewise, the kind of the raw column.

storable_expressions <- function(fit, quosures, data, call) {
  if (!is.data.frame(data)) {
    data <- if (!is.null(data)) stats::model.frame(data)
  }
  is_written <- \(quosure) !is.null(quosure) && is.call(quo_get_expr(quosure))
  if (
    is.null(data) ||
      !(is_written(quosures$estimate) || is_written(quosures$by) || is_written(quosures$exposure))
  ) {
    return(NULL)
  }
  mask <- data_mask(data)
  store <- function(arg, targets) {
    fields <- written_fields(quosures[[arg]], arg, mask, nrow(data), call)
    is_whole <- arg != "by" && length(fields) == 1
    names(fields) <- vapply(fields, \(x) if (x$label %in% targets) x$label else x$name, "")
    if (is_whole) {
      names(fields) <- if (fit$outcome == "classes") fit$model else targets
    }
    fields <- fields[is_whole | names(fields) %in% targets]
    texts <- Map(\(field, name) storable_text(field, name, mask), fields, names(fields))
    lost <- names(fields)[lengths(texts) == 0 & !vapply(fields, is_as_given, NA, mask)]
    shadowed <- intersect(if (is_whole && length(lost) > 0) c(lost, targets) else lost, names(mask))
    list(expressions = unlist(texts), shadowed = vapply(mask[shadowed], column_kind, ""))
  }
  args <- set_names(c("estimate", "by", "exposure"))
  found <- lapply(args, \(arg) store(arg, fitted_columns(fit, arg)))
  parts <- set_names(c("expressions", "shadowed"))
  found <- Filter(length, lapply(parts, \(part) Filter(length, lapply(found, `[[`, part))))
  shadowed <- unlist(lapply(found$shadowed, names), use.names = FALSE)
  if (length(shadowed) > 0) {
    note(
      "The fit can't keep the expression for ",
      list_values(shadowed),
      ", so `predict()` will refuse a column of that name that may be the raw one."
    )
  }
  found
}

is_as_given <- function(field, mask) {
  is.null(field$quosure) || identical(field$value, mask[[field$label]])
}

column_kind <- function(x) {
  if (is.character(x) || is.factor(x)) {
    "text"
  } else if (is.numeric(x)) {
    "number"
  } else {
    class(x)[[1]]
  }
}

# Refuses a column of new data that could be the raw one where the fit has read an expression of it.
check_finished <- function(fit, arg, mask, call) {
  raw <- fit$shadowed[[arg]]
  for (name in intersect(names(raw), names(mask))) {
    finished <- if (arg == "by") column_kind(fit$keys[[name]]) else raw[[name]]
    if (finished == raw[[name]] || column_kind(mask[[name]]) != finished) {
      fail(
        "Can't tell that {list_values(name)} in {.arg new_data} is what {.arg {arg}} made of it for
         the fit, which could not keep that expression.",
        call,
        i = expression_rule,
        i = "Compute the column before {.fn recalibrate} and before {.fn predict}.",
        i = if (arg == "estimate") "Or pass the predictions as a vector or matrix."
      )
    }
  }
}

expression_rule <- "A fit keeps an expression only if it works row by row, on columns, a few
  constants and the functions of packages."

fitted_columns <- function(fit, arg) {
  switch(arg, estimate = fit$columns, by = names(fit$keys), exposure = fit[["exposure"]])
}

# The fields of an argument that uses columns or takes their names, with its expressions left as
# they are.
written_fields <- function(quosure, arg, mask, rows, call) {
  expr <- if (!is.null(quosure)) quo_get_expr(quosure)
  if (!uses_columns(expr, mask) && !(is_call(expr, "c") && any(names(expr) %in% names(mask)))) {
    return(list())
  }
  attr(mask, "deferred") <- TRUE
  tryCatch(select_fields(quosure, arg, mask, rows, call), calibins_error = \(cnd) list())
}

uses_columns <- function(expr, mask) {
  any(variables_in(expr) %in% c(names(mask), ".data"))
}

# NULL for a column under its own name, and for what can't be stored.
storable_text <- function(field, target, mask) {
  if (is.null(field$quosure)) {
    return(if (field$name != target) deparse(sym(field$name), backtick = TRUE))
  }
  attempt <- function() {
    expr <- standalone(field$quosure, NULL, mask)
    exactly <- c("keepInteger", "keepNA", "niceNames", "showAttributes", "digits17")
    text <- paste(deparse(expr, 500L, backtick = TRUE, control = exactly), collapse = "\n")
    if (is_row_by_row(str2lang(text), field$quosure, mask)) text
  }
  tryCatch(suppressMessages(suppressWarnings(attempt())), error = \(cnd) NULL)
}

# The expression with a few constants written out, and its functions named with their packages.
# Anything else from outside the data is an error.
standalone <- function(x, env, mask) {
  if (is_quosure(x)) {
    return(standalone(quo_get_expr(x), quo_get_env(x), mask))
  }
  name <- column_name(x, env, mask)
  if (!is.null(name)) {
    # SQLite has only 0 and 1, which paste() would spell otherwise.
    is_flag <- is_bare_logical(mask[[name]]) && is.null(dim(mask[[name]]))
    return(if (is_flag) call("as.logical", sym(name)) else sym(name))
  }
  if (!uses_columns(x, mask) && !is_call(x, "~")) {
    value <- eval_tidy(x, mask, env)
    stopifnot(is.null(value) || is.atomic(value), length(value) <= 100)
    stopifnot(NROW(value) != NROW(mask[[1]]))
    return(if (is.null(dim(value)) && length(value) == 1) unname(value) else value)
  }
  parts <- as.list(x)
  inner <- if (is_call(x, "$")) 2 else which(!vapply(parts, is_missing, NA))[-1]
  parts[inner] <- lapply(parts[inner], standalone, env, mask)
  parts[[1]] <- packaged_function(x[[1]], env)
  as.call(parts)
}

packaged_function <- function(head, env) {
  if (is_call(head, "::")) {
    return(head)
  }
  name <- as_string(head)
  found <- get(name, env, mode = "function")
  package <- if (is.primitive(found)) "base" else getNamespaceName(topenv(environment(found)))
  stopifnot(identical(found, getExportedValue(package, name)))
  if (package %in% c("base", "stats")) head else call("::", sym(unname(package)), head)
}

# Base R and stats, and nothing of the session.
expression_home <- function() {
  the$expression_home <- the$expression_home %||%
    list2env(
      mget(getNamespaceExports("stats"), asNamespace("stats"), inherits = TRUE),
      NULL,
      baseenv()
    )
}

# Whether rows give alone what the `original` gives them together. A rank or `p / max(p)`
# would mean something else in new data.
is_row_by_row <- function(expr, original, mask) {
  columns <- mask[unique(c(variables_in(expr), intersect(all.vars(original), names(mask))))]
  size <- NROW(columns[[1]])
  holes <- unlist(lapply(Filter(anyNA, columns), \(x) match(FALSE, vctrs::vec_detect_complete(x))))
  rows <- unique(c(holes, round(seq(1, size, length.out = min(size, 200)))))
  some <- lapply(columns, vec_slice, rows)
  together <- eval_tidy(original, some)
  ends <- order(if (is.null(dim(together))) together else together[, 1], na.last = NA)
  tried <- unique(c(seq_along(holes), ends[round(seq(1, length(ends), length.out = 5))]))
  bare <- \(x) as.vector(if (is.data.frame(x)) as.matrix(x) else x)
  agrees <- function(i) {
    alone <- eval(expr, lapply(some, vec_slice, i), expression_home())
    among <- bare(vec_slice(together, i))
    # ifelse() gives a lone missing value no type.
    (identical(bare(alone), NA) && anyNA(among)) ||
      isTRUE(all.equal(bare(alone), among, 1e-12, check.attributes = FALSE))
  }
  NROW(together) == length(rows) &&
    all(vapply(tried, agrees, NA)) &&
    !has_summary(expr, some, tried)
}

# Whether a part of `expr` sums up the rows, even one that does not matter in these `columns`: the
# mean in `coalesce(p, mean(p))` counts only once a value is missing.
has_summary <- function(expr, columns, tried) {
  if (!is.call(expr) || !uses_columns(expr, columns)) {
    return(FALSE)
  }
  value_in <- \(rows) tryCatch(eval(expr, rows, expression_home()), error = \(cnd) NULL)
  whole <- value_in(columns)
  differs <- \(i) !identical(value_in(lapply(columns, vec_slice, i)), whole)
  is_short <- is.atomic(whole) && NROW(whole) < NROW(columns[[1]])
  (is_short && any(vapply(tried, differs, NA))) ||
    any(vapply(Filter(is.call, as.list(expr)[-1]), has_summary, NA, columns, tried))
}

# Those of the fit's expressions for `arg` that can be made from the columns of this `mask`. The
# others' columns must be there, finished.
usable_expressions <- function(fit, arg, mask, call) {
  check_finished(fit, arg, mask, call)
  parsed <- rethrow(
    lapply(fit$expressions[[arg]], str2lang),
    "This recalibration is damaged.",
    call
  )
  sources <- lapply(parsed, variables_in)
  is_usable <- vapply(sources, \(names) all(names %in% names(mask)), NA)
  for (name in names(parsed)[!is_usable]) {
    if (name %in% sources[[name]]) {
      stop_no_columns(fit, arg, sources[[name]], names(mask), call)
    }
  }
  parsed[is_usable]
}

# The columns of a data frame, with those that the fit's expressions for `arg` make.
with_made_columns <- function(fit, arg, data, call) {
  mask <- data_mask(data)
  if (is.null(fit$expressions[[arg]]) && is.null(fit$shadowed)) {
    return(mask)
  }
  make <- function(expr) {
    check_unambiguous(variables_in(expr), mask, call)
    problem <- "Can't evaluate {.code {as_label(expr)}} in {.arg new_data}."
    value <- rethrow(eval(expr, mask, expression_home()), problem, call)
    if (nrow(data) == 1 && is.null(dim(value)) && length(value) > 1) t(value) else value
  }
  made <- lapply(usable_expressions(fit, arg, mask, call), make)
  replace(mask, names(made), made)
}

stop_no_columns <- function(fit, arg, wanted, names, call) {
  stored <- fit$expressions[[arg]]
  sources <- function(name) {
    if (name %in% names(stored)) variables_in(str2lang(stored[[name]])) else name
  }
  absent <- setdiff(unlist(lapply(setdiff(wanted, names), sources)), names)
  is_code <- any(grepl("[(+*/^<>$[-]", absent, perl = TRUE))
  fail(
    "{.arg new_data} has no column {list_values(absent)}.",
    call,
    i = if (is_code) {
      paste(
        "That is how {.arg {arg}} was written, and it was no column of the data.",
        expression_rule
      )
    },
    i = if (arg == "exposure") {
      "The fit repairs rates, so it needs each new row's exposure, even if it was fitted with one
       number for all."
    },
    i = if (arg == "estimate") {
      "Add it, or pass the predictions as a vector."
    } else {
      "Add a column of just that name, or fit again with {.arg {arg}} as a column of {.arg data}."
    }
  )
}
