# The core sees `along` as numbers. Its axis says what they stand for: NULL for numbers, an empty
# vector for dates, times and durations, or the levels that they count.

is_temporal_value <- function(x) {
  inherits(x, c("Date", "POSIXt", "difftime"))
}

are_levels <- function(x) {
  is.factor(x) || is.character(x) || is.logical(x)
}

# NULL unless `x` has dates, times or durations.
temporal_axis <- function(x) {
  if (inherits(x, "Date")) {
    .Date(double())
  } else if (inherits(x, "POSIXt")) {
    .POSIXct(double(), attr(x, "tzone")[1] %||% "")
  } else if (inherits(x, "difftime")) {
    .difftime(double(), units(x), c(if (inherits(x, "hms")) "hms", "difftime"))
  }
}

on_axis <- function(x, axis) {
  if (is.null(axis)) {
    x
  } else if (are_levels(axis)) {
    vec_slice(axis, round(x))
  } else {
    `attributes<-`(as.double(x), attributes(axis))
  }
}

# Gives a table's `columns` the type of the axis.
with_axis <- function(table, columns, axis) {
  columns <- if (!is.null(axis)) intersect(columns, names(table))
  table[columns] <- lapply(table[columns], on_axis, axis)
  table
}

temporal_numbers <- function(x) {
  as.double(unclass(if (inherits(x, "POSIXlt")) as.POSIXct(x) else x))
}

# A setting as numbers on the axis. A date starts at midnight in the zone of the times.
as_axis_numbers <- function(x, axis, arg, call) {
  own <- temporal_axis(x)
  if (is.null(own)) {
    return(as.double(x))
  }
  if (!is_temporal_value(axis) || inherits(own, "difftime") != inherits(axis, "difftime")) {
    fail("{.arg {arg}} has {axis_noun(own)}, but the values are {axis_noun(axis)}.", call)
  }
  numbers <- temporal_numbers(x)
  finite <- is.finite(numbers)
  x <- on_axis(numbers[finite], own)
  numbers[finite] <- if (inherits(own, "difftime")) {
    as.double(x, units = units(axis))
  } else if (inherits(own, "Date") == inherits(axis, "Date")) {
    numbers[finite]
  } else if (inherits(own, "Date")) {
    as.double(as.POSIXct(format(x), tz = attr(axis, "tzone")))
  } else {
    clock <- as.POSIXlt(x)
    as.double(as.Date(clock)) + (clock$hour + (clock$min + clock$sec / 60) / 60) / 24
  }
  numbers
}

axis_noun <- function(axis) {
  switch(
    class(axis)[[1]],
    Date = "dates",
    POSIXct = "times",
    hms = ,
    difftime = "durations",
    if (are_levels(axis)) "levels" else "numbers"
  )
}

# Numbers, dates, times or durations as a sentence has them.
format_places <- function(x, digits = 3) {
  if (!is_temporal_value(x)) {
    return(format_number(x, digits))
  }
  numbers <- temporal_numbers(x)
  say <- function(number) {
    if (!is.finite(number)) {
      format(number)
    } else if (inherits(x, "POSIXct")) {
      format(on_axis(round(number), x), usetz = TRUE)
    } else if (inherits(x, c("Date", "hms"))) {
      format(on_axis(floor(number), x))
    } else {
      paste(format_number(number, digits), units(x))
    }
  }
  x <- temporal_axis(x)
  vapply(numbers, say, "")
}

# Enough digits to tell apart numbers that are far from zero, such as years.
telling_digits <- function(places) {
  places <- if (is.numeric(places)) places[is.finite(places)]
  if (length(places) == 0 || min(places) == max(places)) {
    return(3)
  }
  min(3 + max(floor(log10(max(abs(places)) / diff(range(places)))), 0), 15)
}

# ggplot2 has no scale for a plain duration.
as_plottable <- function(x) {
  if (inherits(x, "difftime") && !inherits(x, "hms")) as.double(x) else x
}
