# Fields that hold numbers.

# Squares of sums of such numbers still fit in a double.
largest_number <- 1e100

# A one-column matrix or data frame is that column.
as_vector <- function(field, call) {
  value <- field$value
  if (is.data.frame(value) && ncol(value) == 1) {
    field$value <- value[[1]]
    return(as_vector(field, call))
  }
  if (!is.atomic(value) || is.null(value) || length(value) != NROW(value)) {
    fail("{field_name(field)} must be a vector, not {describe(value)}.", call)
  }
  field
}

# Makes `value` something that the core can read. Names and other attributes
# stay, since removing them would copy it.
as_numbers <- function(field, context, matrix = FALSE) {
  if (!matrix) {
    field <- as_vector(field, context$call)
  }
  value <- field$value
  if (!is.numeric(value) && !is.logical(value) && !is_numeric_class(value)) {
    stop_not_numbers(field, context$call)
  }
  if (is.object(value)) {
    field$value <- bare_values(value)
  }
  field
}

is_numeric_class <- function(x) {
  inherits(x, c("haven_labelled", "hardhat_case_weights")) && !is.character(x)
}

bare_values <- function(x) {
  if (inherits(x, "integer64")) {
    return(structure(bit64::as.double.integer64(x), dim = dim(x), dimnames = dimnames(x)))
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

stop_not_numbers <- function(field, call) {
  value <- field$value
  if (!is.character(value) && !is.factor(value)) {
    hint <- if (inherits(value, c("Date", "POSIXt", "difftime"))) {
      "Convert it with {.fn as.numeric}."
    }
    fail(
      "{field_name(field)} must hold numbers, not an object of class {.cls {class(value)[[1]]}}.",
      call,
      i = hint
    )
  }
  text <- valid_text(as.character(unique(as.vector(value))))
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

field_columns <- function(field) {
  field$columns %||% list(field$value)
}

column_values <- function(column) {
  if (is.list(column)) .subset(column[[1]], TRUE, column[[2]]) else as.vector(column)
}

# One pass that finds all that the checks need to know.
profile_numbers <- function(field, context, limit = largest_number) {
  if (isTRUE(context$assumed)) {
    return(list(min = 0, max = 1, missing = FALSE, whole = TRUE))
  }
  found <- core_profile(field_columns(field), context$present, context$threads)
  found <- from_core(found, context$call)
  if (found[[1]] < -limit || found[[2]] > limit) {
    infinite <- found[[1]] == -Inf || found[[2]] == Inf
    problem <- if (infinite) {
      "must be finite, never infinite"
    } else {
      "must be smaller in size than 1e100"
    }
    stop_values(field, problem, -limit, limit, context)
  }
  list(min = found[[1]], max = found[[2]], missing = found[[3]] == 1, whole = found[[4]] == 1)
}

read_numbers <- function(field, context) {
  field <- as_numbers(field, context)
  field$profile <- profile_numbers(field, context)
  field
}

if_missing <- function(field) {
  if (isTRUE(field$profile$missing)) field_columns(field)
}

# Rounding may carry a probability this far past 0 or 1.
probability_slack <- 1e-12

is_probability <- function(profile) {
  profile$min >= -probability_slack && profile$max <= 1 + probability_slack
}

# Each of these says, from a profile, what numbers that are not probabilities may be.
log_odds_hints <- function(profile) {
  if (profile$min < -0.5) {
    "If these are log-odds, use {.code logits = TRUE} or convert them with {.fn plogis}."
  } else if (could_be_percentages(profile)) {
    "If these are percentages, divide them by 100. For raw scores, use {.code logits = TRUE}."
  }
}

event_hints <- function(n_levels) {
  function(profile) {
    c(
      if (n_levels > 2) {
        "If it is one class's logit, give all the classes' columns, with {.code logits = TRUE}."
      },
      log_odds_hints(profile),
      "For a linear probability model, use {.code type = \"continuous\"}."
    )
  }
}

class_hints <- function(profile) {
  c(
    "If these are class logits, use {.code logits = TRUE}, which takes their softmax.",
    if (could_be_percentages(profile)) percentages_hint
  )
}

percentages_hint <- "If these are percentages, divide them by 100."

could_be_percentages <- function(profile) {
  profile$min >= 0 && profile$max > 1.5 && profile$max <= 100
}

check_probabilities <- function(field, profile, context, hints = log_odds_hints) {
  if (!is_probability(profile)) {
    slack <- probability_slack
    problem <- "must hold probabilities, from 0 to 1"
    field$columns <- field$all_columns %||% field$columns
    stop_values(field, problem, -slack, 1 + slack, context, hints = hints(profile))
  }
  if (profile$min < 0 || profile$max > 1) {
    clamp <- \(column) pmin(pmax(if (is.list(column)) column_values(column) else column, 0), 1)
    field$columns <- lapply(field_columns(field), clamp)
    field$value <- field$columns[[1]]
  }
  field
}

# The error for values outside `min` to `max` or, with `whole`, with a fraction.
stop_values <- function(field, problem, min, max, context, whole = FALSE, hints = NULL) {
  found <- context$locate(field, min, max, whole, context)
  digits <- if (whole && isTRUE(signif(found$value, 15) == round(found$value))) 17 else 15
  fail(
    "{field_name(field)} {problem}.",
    context$call,
    x = "Found {count_of(found$count, 'value')} that {ifelse(found$count == 1, 'is', 'are')}
         not; {found$where} is {format_number(found$value, digits)}.",
    set_names(hints %||% character(), "i")
  )
}

locate_rows <- function(field, min, max, whole, context) {
  found <- list(count = 0, row = Inf)
  for (column in field_columns(field)) {
    x <- column_values(column)
    rows <- which(
      (x < min | x > max | (whole & x != floor(x))) & as.logical(context$present %||% TRUE)
    )
    found$count <- found$count + length(rows)
    if (length(rows) > 0 && rows[[1]] < found$row) {
      found[c("row", "value")] <- list(rows[[1]], x[[rows[[1]]]])
    }
  }
  found$where <- sprintf("the first, in row %d,", found$row)
  found
}
