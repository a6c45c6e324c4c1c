# Rewrites the user's expression so that, once dbplyr has translated it, it means what it does in
# R. A function that has no rule here is left to dbplyr and the engine.

# A field that is just a column is taken as it is. SQL has no factors, so R makes any later.
field_term <- function(field, mask, engine) {
  expr <- if (!is.null(field$quosure)) quo_get_expr(field$quosure)
  if (is_call(expr, c("factor", "as.factor"), n = 1)) {
    field$quosure <- quo_set_expr(field$quosure, expr[[2]])
    return(c(field_term(field, mask, engine), is_factor = TRUE))
  }
  term <- inner_term(field, mask, engine)
  name <- term$column
  if (is.null(name)) term else c(new_term(expr(.data[[!!name]]), mask[[name]]), is_column = TRUE)
}

inner_term <- function(field, mask, engine) {
  if (!is.null(field$quosure) && !isTRUE(field$deferred)) {
    stop_local_values(field, engine)
  }
  scope <- list(field = field, mask = mask, engine = engine)
  problem <- "Can't evaluate {field_name(field)}."
  term <- rethrow(as_term(field$quosure %||% sym(field$name), NULL, scope), problem, engine$call)
  if (length(term$value) > 1) {
    stop_local_values(field, engine)
  }
  term
}

# The column that `x` stands for, if any.
column_name <- function(x, env, mask) {
  if (is_call(x, c("$", "[[")) && identical(x[[2]], quote(.data))) {
    # The pronoun has its own error for a column that is not there.
    eval_tidy(x, mask, env)
    if (is_call(x, "$")) as.character(x[[3]]) else eval_tidy(x[[3]], env = env)
  } else if (is.name(x) && as.character(x) %in% names(mask)) {
    as.character(x)
  }
}

as_term <- function(x, env, scope) {
  if (is_quosure(x)) {
    return(as_term(quo_get_expr(x), quo_get_env(x), scope))
  }
  name <- column_name(x, env, scope$mask)
  if (!is.null(name)) {
    return(c(column_term(name, scope$mask[[name]], scope$engine), column = name))
  }
  if (!any(variables_in(x) %in% c(names(scope$mask), ".data")) && !is_call(x, "~")) {
    evaluate <- \() constant_term(eval_tidy(x, scope$mask, env))
    # A function that R does not know may be the engine's.
    term <- if (is.call(x) && !is_call(x, c("$", "[["))) {
      tryCatch(evaluate(), error = \(cnd) NULL)
    } else {
      evaluate()
    }
    if (!is.null(term)) {
      return(term)
    }
  }
  x <- portable_call(x)
  terms <- lapply(as.list(x)[-1], as_term, env, scope)
  name <- call_name(x) %||% ""
  has_vectors <- any(vapply(terms, \(term) length(term$value) > 1, NA))
  if (has_vectors && !name %in% c("%in%", "cut", "~")) {
    stop_local_values(scope$field, scope$engine)
  }
  # SQLite would take a date that is a number for a Julian day.
  if (name %in% date_parts && scope$engine$is_sqlite && length(terms) > 0) {
    terms[[1]] <- term_as_date(terms[[1]], scope$engine)
  }
  apply_rule(name, terms, scope$engine) %||% plain_term(x, terms, name)
}

date_parts <- c("year", "quarter", "month", "week", "isoweek", "day", "mday", "wday", "yday")

stop_local_values <- function(field, engine) {
  fail("{field_name(field)} must be made from columns of the database table.", engine$call)
}

# Functions that SQL lacks, in terms of others. Its LEAST and GREATEST pass over missing values.
portable_call <- function(x) {
  if (is_call(x, "plogis", n = 1)) {
    expr(1 / (1 + exp(-(!!x[[2]]))))
  } else if (is_call(x, "qlogis", n = 1)) {
    expr(log((!!x[[2]]) / (1 - (!!x[[2]]))))
  } else if (is_call(x, "log", n = 2) && names2(x)[[2]] != "base") {
    expr(log(!!x[[2]]) / log(!!x[[3]]))
  } else if (is_call(x, "xor", n = 2)) {
    call("&", call("|", x[[2]], x[[3]]), call("!", call("&", x[[2]], x[[3]])))
  } else if (is_call(x, "between", n = 3) && is.null(names(x))) {
    call("&", call(">=", x[[2]], x[[3]]), call("<=", x[[2]], x[[4]]))
  } else if (is_call(x, c("pmin", "pmax")) && is.null(names(x)) && length(x) > 2) {
    wins <- if (is_call(x, "pmin")) "<" else ">"
    Reduce(\(a, b) call("ifelse", call(wins, a, b), a, b), as.list(x)[-1])
  } else {
    x
  }
}

# The term for a call of `name`, or NULL if there is no rule for it.
apply_rule <- function(name, terms, engine) {
  if (name == "difftime" && length(terms) >= 2) {
    temporal_difference(terms[[1]], terms[[2]], terms$units$value, engine)
  } else if (name %in% c("as.numeric", "as.double") && !is.null(terms$units)) {
    unit <- as.difftime(double(), units = terms$units$value)
    new_term(in_unit_of(terms[[1]], unit, engine), double())
  } else if (length(terms) == 1) {
    unary_term(name, terms[[1]], engine)
  } else if (length(terms) == 2) {
    binary_term(name, terms[[1]], terms[[2]], engine)
  }
}

unary_term <- function(name, term, engine) {
  number <- \() term_number(term, engine)
  known <- \() without_nan(number(), engine)
  switch(
    name,
    "(" = ,
    "+" = term,
    "-" = arithmetic_term("*", constant_term(-1L), term, engine),
    "!" = new_term(call("(", call("!", term_condition(term))), logical()),
    is.na = if (is_bare_double(term$type)) new_term(call("is.na", known()), logical()),
    as.logical = if (is.numeric(term$type) || is.logical(term$type)) {
      new_term(term_condition(term), logical())
    },
    as.character = if (is.logical(term$type)) new_term(term_text(term), character()),
    as.numeric = ,
    as.double = new_term(number(), double()),
    as.integer = new_term(remote_truncate(known()), integer()),
    as.Date = term_as_date(term, engine),
    # SQLite's times are text or seconds as they stand.
    as.POSIXct = if (engine$is_sqlite && !is_date(term$type)) {
      new_term(term$call, .POSIXct(double(), "UTC"))
    },
    floor = ,
    ceiling = ,
    round = new_term(
      remote_whole(name, number()),
      if (is_duration(term$type)) term$type else double()
    ),
    exp = new_term(remote_exp(number(), engine), double()),
    log = ,
    log2 = ,
    log10 = ,
    sqrt = new_term(remote_root_or_log(name, known(), engine), double())
  )
}

binary_term <- function(name, a, b, engine) {
  if (name %in% c("+", "-", "*", "/", "^", "%%", "%/%")) {
    arithmetic_term(name, a, b, engine)
  } else if (name %in% c("==", "!=", "<", "<=", ">", ">=")) {
    check_comparable(a, b, engine)
    sides <- comparable_calls(a, b, engine, ordered = !name %in% c("==", "!="))
    new_term(infix(name, sides[[1]], sides[[2]]), logical())
  } else if (name %in% c("&", "|")) {
    new_term(infix(name, term_condition(a), term_condition(b)), logical())
  } else if (name == "%in%" && !is.null(b$value)) {
    membership_term(a, b$value, engine)
  } else if (name == "round" && is.numeric(b$value) && isTRUE(b$value < 0) && !is_temporal(a)) {
    unit <- 10^-round(b$value)
    rounded <- remote_whole("round", infix("/", term_number(a, engine), unit))
    new_term(infix("*", rounded, unit), double())
  }
}

# SQLite keeps a date as a plain number, and puts every number before any text.
check_comparable <- function(a, b, engine) {
  is_words <- \(term) is.character(term$value) && anyNA(suppressWarnings(as.double(term$value)))
  if ((is.numeric(a$type) && is_words(b)) || (is.numeric(b$type) && is_words(a))) {
    fail(
      "Can't compare a column of numbers with the text {list_values(c(a$value, b$value))}.",
      engine$call,
      i = "If the numbers are dates, compare them with {.fn as.Date} of that text, and if they are
           times, with {.fn as.POSIXct}."
    )
  }
}

arithmetic_term <- function(operator, a, b, engine) {
  if (operator %in% c("+", "-") && (is_temporal(a) || is_temporal(b))) {
    return(temporal_sum(operator, a, b, engine))
  }
  if (is_text_column(a) || is_text_column(b)) {
    fail(
      "Can't use {.code {operator}} on text.",
      engine$call,
      i = "Convert it with {.fn as.numeric}, or with {.fn as.Date} if it holds dates."
    )
  }
  x <- term_number(a, engine)
  y <- if (is_duration(a$type)) in_unit_of(b, a$type, engine) else term_number(b, engine)
  quotient <- \(x) remote_quotient(x, y, engine, may_be_zero = !isTRUE(b$value != 0))
  remainder <- \() remainder_call(a, b, x, y, engine)
  is_large <- \(term) is_whole_type(term$type) || isTRUE(abs(as.double(term$value)) >= 1)
  result <- switch(
    operator,
    "*" = remote_product(x, y, engine, may_vanish = !is_large(a) && !is_large(b)),
    "/" = quotient(x),
    "^" = remote_power(x, y, engine),
    "%%" = remainder(),
    "%/%" = remote_cases(
      infix("==", y, 0L),
      if (is_whole_type(a$type) && is_whole_type(b$type)) NA else quotient(x),
      expr(floor(!!infix("-", x, remainder()) / !!unless_zero(y) + 0.5))
    ),
    infix(operator, x, y)
  )
  is_whole <- is_whole_type(a$type) && is_whole_type(b$type) && !operator %in% c("/", "^")
  # A duration that is scaled keeps its unit.
  durations <- Filter(is_duration, list(a$type, b$type))
  new_term(
    result,
    if (length(durations) == 1) {
      durations[[1]]
    } else if (is_whole) {
      integer()
    } else {
      double()
    }
  )
}

# `x` and `y` are the terms `a` and `b` as doubles.
remainder_call <- function(a, b, x, y, engine) {
  # Columns and whole numbers stay as they are, since doubles can't hold all of 64 bits.
  bare <- function(term) {
    if (is_whole_term(term) && !is.null(term$value)) {
      as.integer(term$value)
    } else if (is.numeric(term$type) && !is.null(term$column)) {
      sym(term$column)
    }
  }
  is_integer <- \(term) is_whole_term(term) && !is.null(bare(term))
  if (engine$has_fmod || (is_integer(a) && is_integer(b))) {
    remote_double(remote_remainder(bare(a) %||% x, bare(b) %||% y, engine, native = TRUE), engine)
  } else {
    remote_remainder(x, y, engine, native = FALSE)
  }
}

comparable_calls <- function(a, b, engine, ordered = FALSE) {
  terms <- list(a, b)
  has <- \(test) any(vapply(terms, \(term) test(term$type), NA))
  if (any(vapply(terms, is_temporal, NA)) && !is.null(engine$days)) {
    return(on_one_scale(terms, engine))
  }
  if (ordered && has(is.factor)) {
    levels <- Find(\(term) is.factor(term$type), terms)$type
    return(lapply(terms, \(term) term_number(new_term(term$call, levels), engine)))
  }
  lapply(terms, function(term) {
    is_computed <- is_bare_double(term$type) && is.null(term$column)
    if (has(is.character) || is_whole_term(term)) {
      term$call
    } else if (is_computed || (is.logical(term$type) && has(is.numeric))) {
      without_nan(term_number(term, engine), engine)
    } else {
      term$call
    }
  })
}

# In R, `%in%` is never missing.
membership_term <- function(term, set, engine) {
  known <- set[!is.na(set)]
  found <- if (length(known) == 0) {
    FALSE
  } else if (is_temporal(term) || is_temporal(constant_term(set)) || is.logical(term$type)) {
    tests <- lapply(seq_along(known), \(i) binary_term("==", term, constant_term(known[i]), engine))
    Reduce(\(a, b) call("|", a, b), lapply(tests, `[[`, "call"))
  } else {
    call("%in%", term$call, known)
  }
  new_term(remote_cases(call("is.na", term$call), anyNA(set), call("(", found)), logical())
}

# A call as it was written, with its arguments rewritten.
plain_term <- function(x, terms, name) {
  calls <- lapply(terms, `[[`, "call")
  if (name %in% c("ifelse", "if_else") && !nzchar(names2(terms)[[1]])) {
    calls[[1]] <- term_condition(terms[[1]])
  }
  if (name %in% c("paste", "paste0")) {
    varies <- vapply(terms, \(term) is.null(term$value), NA)
    calls[varies] <- lapply(terms[varies], \(term) call("coalesce", term_text(term), "NA"))
  }
  results <- switch(
    name,
    ifelse = ,
    if_else = ,
    "~" = terms[-1],
    abs = ,
    coalesce = ,
    case_when = terms
  )
  types <- lapply(Filter(\(term) !identical(term$value, NA), results), `[[`, "type")
  type <- if (name %in% c("is.na", "grepl", "%in%", "%like%", "str_detect", "startsWith")) {
    logical()
  } else if (name == "round") {
    double()
  } else if (length(types) > 0 && !any(vapply(types, is.null, NA))) {
    tryCatch(vctrs::vec_ptype_common(!!!types), vctrs_error = \(cnd) NULL)
  }
  call <- as.call(c(x[[1]], calls))
  # An operator that the engine binds loosely must not take in its neighbours.
  new_term(if (startsWith(name, "%") || name == "is.na") call("(", call) else call, type)
}
