# Users' text reaches a message only as an interpolated value, which cli never
# reads as markup.
fail <- function(message, call, ..., parent = NULL, .envir = parent.frame()) {
  cli::cli_abort(
    c(message, ...),
    class = "calibins_error",
    call = call,
    parent = parent,
    .envir = .envir
  )
}

# Plain text, pasted together. Formatting with cli would take longer than most calls do.
note <- function(...) {
  condition <- simpleMessage(paste0(..., "\n", collapse = ""))
  class(condition) <- c("calibins_message", class(condition))
  message(condition)
}

# Gives an error in other code, such as the user's own expression, our class.
rethrow <- function(expr, message, call, .envir = parent.frame()) {
  withCallingHandlers(expr, error = function(cnd) {
    if (!inherits(cnd, "calibins_error")) {
      fail(message, call, parent = cnd, .envir = .envir)
    }
  })
}

format_count <- function(x) {
  digits <- sprintf("%.0f", x)
  if (any(nchar(digits) > 3)) gsub("(\\d)(?=(\\d{3})+$)", "\\1,", digits, perl = TRUE) else digits
}

count_of <- function(n, noun, plural = paste0(noun, "s")) {
  paste(format_count(n), ifelse(n == 1, noun, plural))
}

format_number <- function(x, digits = 3, ...) {
  vapply(x, format, "", digits = digits, ..., USE.NAMES = FALSE)
}

# A few values as one string. Quotes make stray spaces visible.
list_values <- function(x, most = 8, quote = is.character(x)) {
  shown <- x[seq_len(min(length(x), most))]
  shown <- if (quote) {
    encodeString(shorten(shown, 40), quote = "\"")
  } else if (is.double(shown)) {
    # A decimal comma would run into the commas of the list.
    format_number(shown, 15, decimal.mark = ".")
  } else {
    as.character(shown)
  }
  more <- if (length(x) > most) {
    paste("and", format_count(length(x) - most), "more")
  }
  paste(c(shown, more), collapse = ", ")
}

shorten <- function(x, width) {
  x <- valid_text(x)
  ifelse(nchar(x) > width, paste0(substr(x, 1, width - 3), "..."), x)
}

# Bytes that are not valid in the text's encoding are shown as <xx>.
valid_text <- function(x) {
  x <- x %||% character()
  # The C locale gives bytes no meaning, and files are mostly in UTF-8.
  if (!l10n_info()[["UTF-8"]] && length(x) > 0) {
    Encoding(x)[Encoding(x) == "unknown" & validUTF8(x)] <- "UTF-8"
  }
  x <- enc2utf8(x)
  invalid <- !validUTF8(x)
  if (any(invalid)) {
    x[invalid] <- iconv(x[invalid], "UTF-8", "UTF-8", sub = "byte")
  }
  x
}

describe <- function(x) {
  if (is.atomic(x) && !is.object(x) && is.null(dim(x)) && length(x) %in% 1:30) {
    list_values(x)
  } else if (is.null(x)) {
    "NULL"
  } else {
    sprintf("an object of class <%s> and length %d", class(x)[[1]], length(x))
  }
}

stop_name_clash <- function(names, call) {
  fail(
    "{.arg by} uses a name that the result needs for another column: {list_values(names)}.",
    call,
    i = "Rename it, as in {.code by = c(new_name = {names[[1]]})}."
  )
}
