# Segments as R code, which must mean the same to R and to dbplyr.

# The text of each row of `segments`. The core numbers a series' prediction as its first feature.
segment_texts <- function(segments, conditions, request) {
  texts <- rep("TRUE", nrow(segments))
  if (length(conditions) == 0) {
    return(texts)
  }
  conditions <- vctrs::new_data_frame(conditions)
  keys <- c("group", "series", "number")
  owners <- split(seq_len(nrow(conditions)), vctrs::vec_match(conditions[keys], segments[keys]))
  texts[as.integer(names(owners))] <- vapply(owners, FUN.VALUE = "", function(rows) {
    features <- c(request$predictions[conditions$series[[rows[[1]]]]], request$features)
    parts <- lapply(split(rows, conditions$feature[rows]), function(rows) {
      own <- lapply(conditions, `[[`, rows[[1]])
      own$level <- conditions$level[rows[!is.na(conditions$level[rows])]]
      condition_text(own, features[[own$feature]])
    })
    # The prediction comes last.
    parts <- parts[order(names(parts) == "1")]
    paste(vapply(parts, join_terms, "", length(parts) > 1), collapse = " & ")
  })
  texts
}

# The `terms` of one condition, and the `operator` between them.
condition_text <- function(condition, feature) {
  x <- feature$text
  missing <- c(sprintf("is.na(%s)", x), feature$nan_test)
  is_range <- !is.na(condition$lower) || !is.na(condition$upper)
  if (is_range && !is.null(feature$codes)) {
    condition$level <- feature$codes[is_within(feature$codes, condition)]
    is_range <- FALSE
  }
  terms <- if (is_range) {
    takes_nan <- is.na(condition$upper) && condition$takes_missing == 0
    c(range_terms(condition, feature), if (takes_nan) sprintf("!%s", feature$nan_test))
  } else if (length(condition$level) > 0) {
    level_term(x, feature$write(condition$level), condition$is_negated == 1)
  } else if (condition$is_negated == 1) {
    paste0("!", missing)
  }
  if (condition$takes_missing == 1) {
    either <- if (length(terms) > 0) join_terms(list(terms = terms, operator = "&"), TRUE)
    return(list(terms = c(either, missing), operator = "|"))
  }
  # R takes a missing value to be outside every set, and SQL does not know.
  is_outside <- condition$is_negated == 1 && length(condition$level) > 1 && feature$has_missing()
  list(terms = c(terms, if (is_outside) paste0("!", missing)), operator = "&")
}

join_terms <- function(condition, is_part) {
  text <- paste(condition$terms, collapse = paste0(" ", condition$operator, " "))
  if (is_part && length(condition$terms) > 1) paste0("(", text, ")") else text
}

is_within <- function(x, condition) {
  is_beyond <- \(x, end, is_closed) is.na(end) | x > end | (is_closed == 1 & x == end)
  is_beyond(x, condition$lower, condition$has_lower) &
    is_beyond(-x, -condition$upper, condition$has_upper)
}

range_terms <- function(condition, feature) {
  ends <- c(condition$lower, condition$upper)
  operators <- paste0(
    c(">", "<"),
    ifelse(c(condition$has_lower, condition$has_upper) == 1, "=", "")
  )
  if (isTRUE(ends[[1]] == ends[[2]])) {
    return(paste(feature$text, "==", feature$write(ends[[1]])))
  }
  known <- which(!is.na(ends))
  vapply(known, \(k) paste(feature$text, operators[[k]], feature$write(ends[[k]])), "")
}

level_term <- function(x, levels, is_negated) {
  if (identical(levels, "TRUE") || identical(levels, "FALSE")) {
    paste0(if (levels == "FALSE") "!", x)
  } else if (length(levels) == 1) {
    paste(x, if (is_negated) "!=" else "==", levels)
  } else {
    sprintf(if (is_negated) "!(%s %%in%% c(%s))" else "%s %%in%% c(%s)", x, toString(levels))
  }
}

name_text <- function(names) {
  names <- as.character(names)
  is_plain <- names == make.names(valid_text(names))
  texts <- ifelse(is_plain, names, encodeString(names, quote = "`"))
  # These mean something else even in backticks.
  is_special <- grepl("^[.]([.]([.]|[0-9]+)|data|env)$", names, perl = TRUE, useBytes = TRUE)
  replace(texts, is_special, sprintf(".data[[%s]]", string_text(names[is_special])))
}

string_text <- function(x) {
  encodeString(x, quote = "\"")
}

# The shortest that R reads as the very same number.
number_text <- function(x) {
  texts <- c(
    if (abs(x) >= 1e-4 && abs(x) < 1e15) formatC(x, 15, 1, "fg", decimal.mark = "."),
    sprintf(c("%.15g", "%.16g", "%.17g", "%a"), x + 0)
  )
  texts[[match(x, as.double(texts), length(texts))]]
}

date_text <- function(days) {
  text <- format(.Date(days), "%Y-%m-%d")
  if (isTRUE(as.double(as.Date(text, "%Y-%m-%d")) == days)) {
    sprintf("as.Date(\"%s\")", text)
  } else {
    sprintf(".Date(%s)", number_text(days))
  }
}

time_text <- function(seconds, zone) {
  format <- "%Y-%m-%d %H:%M:%S"
  text <- format(.POSIXct(seconds, zone), format)
  # An hour that comes twice, as clocks go back, can't be named.
  is_unique <- !anyDuplicated(format(.POSIXct(seconds + 1800 * (-2:2), zone), format))
  if (is_unique && isTRUE(as.double(as.POSIXct(text, zone, format = format)) == seconds)) {
    sprintf(
      "as.POSIXct(\"%s\", tz = %s)",
      sub(" 00:00:00", "", text, fixed = TRUE),
      string_text(zone)
    )
  } else {
    sprintf(".POSIXct(%s, tz = %s)", number_text(seconds), string_text(zone))
  }
}
