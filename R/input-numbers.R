# Fields that hold numbers.

# Squares of sums of such numbers still fit in a double.
largest_number <- 1e100

# Makes `value` something that the core can read. Names and other attributes
# stay, since removing them would copy it.
as_numbers <- function(field, source, matrix = FALSE) {
  if (!matrix) {
    field <- as_vector(field, source$call)
  }
  value <- field$value
  if (!is.numeric(value) && !is.logical(value) && !is_numeric_class(value)) {
    stop_not_numbers(field, source)
  }
  if (is.object(value)) {
    field$value <- bare_values(value)
  }
  field
}

is_numeric_class <- function(x) {
  inherits(x, c("haven_labelled", "hardhat_case_weights")) && !is.character(x)
}

stop_not_numbers <- function(field, source) {
  value <- field$value
  if (is.character(value) || is.factor(value)) {
    stop_text(field, source$examples(field), source$call)
  }
  fail(
    "{field_name(field)} must hold numbers, not an object of class {.cls {class(value)[[1]]}}.",
    source$call,
    i = if (inherits(value, c("Date", "POSIXt", "difftime"))) "Convert it with {.fn as.numeric}."
  )
}

stop_text <- function(field, examples, call) {
  text <- valid_text(as.character(examples))
  text <- text[!is.na(text)]
  if (length(text) == 0) {
    fail("There are no usable rows: {field_name(field)} is always missing.", call)
  }
  unreadable <- is.na(suppressWarnings(as.numeric(text)))
  fail(
    "{field_name(field)} must hold numbers, not text.",
    call,
    x = "It has values such as {list_values(text[order(!unreadable)], 4)}.",
    i = if (field$arg == "estimate" && !any(grepl("^[^[:alpha:]]*[0-9]", text))) {
      "Calibration needs predicted probabilities, not predicted classes."
    } else if (any(grepl("[0-9]", text))) {
      "Convert it first, minding decimal commas, percent signs and codes for missing."
    }
  )
}

profile_numbers <- function(field, source, limit = largest_number) {
  profile <- source$profile(field_columns(field))
  if (profile$min < -limit || profile$max > limit) {
    problem <- if (profile$min == -Inf || profile$max == Inf) {
      "must be finite, never infinite"
    } else {
      "must be smaller in size than 1e100"
    }
    stop_values(field, problem, -limit, limit, source)
  }
  profile
}

read_numbers <- function(field, source, limit = largest_number) {
  field <- as_numbers(field, source)
  field$profile <- profile_numbers(field, source, limit)
  field
}

# The error for values outside `min` to `max` or, with `whole`, with a fraction.
stop_values <- function(field, problem, min, max, source, whole = FALSE, hints = NULL) {
  found <- source$locate(field_columns(field), min, max, whole)
  digits <- if (whole && isTRUE(signif(found$value, 15) == round(found$value))) 17 else 15
  fail(
    "{field_name(field)} {problem}.",
    source$call,
    x = "Found {count_of(found$count, 'value')} that {ifelse(found$count == 1, 'is', 'are')}
         not; {found$where} is {format_number(found$value, digits)}.",
    set_names(hints %||% character(), "i")
  )
}
