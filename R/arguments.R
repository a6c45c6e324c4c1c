# Checks of the arguments that are settings and not data.

stop_setting <- function(x, arg, expected, call) {
  fail("{.arg {arg}} must be {expected}, not {describe(x)}.", call)
}

check_choice <- function(x, choices, call, arg = caller_arg(x)) {
  if (!is.character(x) || length(x) != 1 || is.na(match(x, choices))) {
    stop_setting(x, arg, paste("one of", list_values(choices, 30)), call)
  }
}

check_flag <- function(x, call, arg = caller_arg(x)) {
  if (!is.logical(x) || length(x) != 1 || is.na(x)) {
    stop_setting(x, arg, "TRUE or FALSE", call)
  }
}

is_plain_numeric <- function(x) {
  is.numeric(x) && !is.object(x) && is.null(dim(x)) && !anyNA(x)
}

is_whole_between <- function(x, min, max) {
  is_plain_numeric(x) && all(x >= min & x <= max & x == trunc(x))
}

check_whole <- function(x, min, max, call, arg = caller_arg(x)) {
  if (length(x) != 1 || !is_whole_between(x, min, max)) {
    range <- paste(format_count(min), "to", format_count(max))
    stop_setting(x, arg, paste("a whole number from", range), call)
  }
}

check_level <- function(level, call) {
  if (length(level) != 1 || !is_plain_numeric(level) || level <= 0 || level >= 1) {
    stop_setting(level, "level", "a number between 0 and 1, such as 0.95", call)
  }
}

check_no_dots <- function(..., .call) {
  if (...length() > 0) {
    dots <- eval(substitute(alist(...)))
    labels <- vapply(dots, as_label, "")
    given <- ifelse(have_name(dots), paste(names(dots), "=", labels), labels)
    fail(
      "{.arg ...} must be empty, but holds {.code {given}}.",
      .call,
      i = "Is an argument misspelt, or is its name left out?"
    )
  }
}
