# Dates, times and their differences in an expression. They are worked on as numbers, as in R.

is_temporal <- function(term) {
  is_date(term$type) || is_time(term$type) || is_duration(term$type)
}

unit_seconds <- function(type) {
  if (is_duration(type)) {
    as.double(as.difftime(1, units = units(type)), units = "secs")
  } else if (is_date(type)) {
    86400
  } else {
    1
  }
}

# A term as a number in the unit of `type`. A plain number is in that unit already.
in_unit_of <- function(term, type, engine) {
  number <- term_number(term, engine)
  if (!is_temporal(term) || unit_seconds(term$type) == unit_seconds(type)) {
    return(number)
  }
  infix("/", infix("*", number, unit_seconds(term$type)), unit_seconds(type))
}

# Beside a date or a time, text is one too. So is a number in SQLite, which has no other way.
read_as <- function(term, type, engine) {
  if (is_temporal(term) || is_duration(type)) {
    term
  } else if (is.character(term$value)) {
    constant_term(if (is_date(type)) as.Date(term$value) else as.POSIXct(term$value))
  } else if (engine$is_sqlite && is.null(term$value)) {
    new_term(term$call, type)
  } else if (is.character(term$type)) {
    new_term(call(if (is_date(type)) "as.Date" else "as.POSIXct", term$call), type)
  } else {
    term
  }
}

# Terms of which one is temporal, as numbers that can be compared.
on_one_scale <- function(terms, engine) {
  type <- Find(is_temporal, terms)$type
  lapply(terms, \(term) in_unit_of(read_as(term, type, engine), type, engine))
}

temporal_sum <- function(operator, a, b, engine) {
  is_point <- \(term) is_date(term$type) || is_time(term$type)
  if (operator == "-" && is_point(b)) {
    a <- read_as(a, b$type, engine)
    if (!is_date(a$type) || !is_date(b$type)) {
      stop_no_unit(engine)
    }
    return(temporal_difference(a, b, "days", engine))
  }
  type <- (Find(is_point, list(a, b)) %||% Find(is_temporal, list(a, b)))$type
  total <- infix(operator, in_unit_of(a, type, engine), in_unit_of(b, type, engine))
  if (is_date(type)) {
    new_term(time_call(engine, "date", total), type)
  } else if (is_time(type)) {
    # The engine's own time stays at hand for its own functions, where it can make one.
    c(new_term(infix(operator, a$call, b$call), type), list(number = total))
  } else {
    new_term(total, type)
  }
}

temporal_difference <- function(a, b, units, engine) {
  ends <- list(a, b)
  if (!any(vapply(ends, is_temporal, NA))) {
    if (engine$is_sqlite && !is.character(a$type)) {
      fail(
        "SQLite does not say whether these numbers are dates or times.",
        engine$call,
        i = "Subtract them, which gives days for dates and seconds for times."
      )
    }
    ends[[1]] <- read_as(a, .POSIXct(double()), engine)
  }
  if (!is_string(units) || units == "auto") {
    stop_no_unit(engine)
  }
  unit <- as.difftime(double(), units = units(difftime(.POSIXct(0), .POSIXct(0), units = units)))
  numbers <- on_one_scale(ends, engine)
  own_unit <- as.difftime(
    double(),
    units = if (is_date(Find(is_temporal, ends)$type)) "days" else "secs"
  )
  difference <- new_term(infix("-", numbers[[1]], numbers[[2]]), own_unit)
  new_term(in_unit_of(difference, unit, engine), unit)
}

# R would choose one from the smallest difference in the data.
stop_no_unit <- function(engine) {
  fail(
    "A difference of times needs its unit.",
    engine$call,
    i = "Write it as {.code difftime(end, start, units = \"days\")}."
  )
}

term_as_date <- function(term, engine) {
  type <- .Date(double())
  # DuckDB can't cast a time that has a zone.
  if (is_time(term$type) && engine$name %in% c("SQLite", "DuckDB")) {
    new_term(time_call(engine, "date", in_unit_of(term, type, engine)), type)
  } else if (engine$is_sqlite) {
    new_term(time_call(engine, "date", time_call(engine, "days", term$call)), type)
  } else {
    new_term(call("as.Date", term$call), type)
  }
}
