# A term is a part of the user's expression: the `call` that dbplyr is to translate, and the `type`
# that R would give it, as an empty vector or NULL if unknown. A constant also has its `value`,
# a column its name as `column`, and a shifted time its `number` of seconds.

new_term <- function(call, type = NULL, value = NULL) {
  list(call = call, type = type, value = value)
}

constant_term <- function(value) {
  is_plain <- is.atomic(value) && !is.null(value) && !inherits(value, c("sql", "ident"))
  if (!is_plain) {
    return(new_term(value))
  }
  value <- unname(if (is.factor(value)) as.character(value) else value)
  new_term(if (is_duration(value)) as.double(value) else value, value[0], value)
}

column_term <- function(name, type, engine) {
  column <- sym(name)
  if (is_duration(type)) {
    return(new_term(time_call(engine, "duration", column), as.difftime(double(), units = "secs")))
  }
  if (engine$is_sqlite && is.logical(type)) {
    # SQLite does not know the type of a computed column.
    return(new_term(column))
  }
  if (inherits(type, "haven_labelled")) {
    type <- as.vector(unclass(type))
  }
  new_term(if (is_bare_double(type)) without_nan(column, engine) else column, type[0])
}

is_date <- function(type) inherits(type, "Date")
is_time <- function(type) inherits(type, "POSIXct")
is_duration <- function(type) inherits(type, "difftime")

is_text_column <- function(field) {
  is.character(field$type) || is.factor(field$type)
}

is_whole_type <- function(type) {
  is.logical(type) || is_bare_integer(type)
}

is_whole_term <- function(term) {
  is_bare_integer(term$type) ||
    inherits(term$type, "integer64") ||
    (is_bare_double(term$value) && isTRUE(term$value %% 1 == 0 && abs(term$value) < 2^31))
}

# What as.numeric() makes of a term, as a call.
term_number <- function(term, engine) {
  type <- term$type
  x <- term$call
  if (!is.null(term$value)) {
    return(remote_double(as.double(term$value), engine))
  }
  if (!is.null(term$number)) {
    return(term$number)
  }
  if (is.character(type) || (engine$is_sqlite && is.name(x) && !is.object(type))) {
    return(without_nan(dialect_call(engine, engine$read_number, x), engine))
  }
  number <- if (is.logical(type)) {
    remote_cases(x, 1L, call("!", call("(", x)), 0L)
  } else if (is.factor(type)) {
    codes <- lapply(seq_len(nlevels(type)), \(i) list(infix("==", x, levels(type)[[i]]), i))
    do.call(remote_cases, unlist(codes, recursive = FALSE), quote = TRUE)
  } else if (is_date(type)) {
    time_call(engine, "days", x)
  } else if (is_time(type)) {
    time_call(engine, "seconds", x)
  } else {
    x
  }
  remote_double(number, engine)
}

# What as.character() makes of a term, as a call. A fraction is spelt as the engine spells it.
term_text <- function(term) {
  if (is.logical(term$type)) {
    remote_cases(term$call, "TRUE", call("!", call("(", term$call)), "FALSE")
  } else if (is.character(term$type)) {
    term$call
  } else {
    call("as.character", term$call)
  }
}

# A term as a condition: any number but zero is true.
term_condition <- function(term) {
  if (is.numeric(term$type)) infix("!=", term$call, 0L) else call("(", term$call)
}

time_call <- function(engine, what, x) {
  if (is.null(engine[[what]])) {
    fail(
      "Arithmetic on dates and times is not implemented for {engine$name}.",
      engine$call,
      i = "Make a column of numbers first, with {.fn dplyr::mutate} and the engine's own functions."
    )
  }
  dialect_call(engine, engine[[what]], x)
}
