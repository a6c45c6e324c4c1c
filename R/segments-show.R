# Segments as sentences, since a table has no room for a long one.

#' @export
print.calibration_segments <- function(x, ...) {
  writeLines(segment_sentences(x, 10))
  if (nrow(x) > 10) {
    writeLines(paste("And", format_count(nrow(x) - 10), "more."))
  }
  NextMethod()
}

found_nothing <- function(x) {
  nrow(x) == 0 && identical(about(x)$found, 0L)
}

nothing_found <- "No segment was found in which the predictions are off."

# Two lines for each of the first rows.
segment_sentences <- function(x, most) {
  if (nrow(x) == 0) {
    return(if (found_nothing(x)) nothing_found else character())
  }
  result <- read_result(x)
  rows <- utils::head(result$data, most)
  keys <- varying_keys(result)
  whose <- if (length(keys) > 0) paste0(describe_keys(rows[keys]), ": ")
  interval <- sprintf("%s to %s", format_number(rows$conf_low), format_number(rows$conf_high))
  c(rbind(
    paste0(whose, segment_labels(rows$segment, 300)),
    sprintf(
      "  %s: observed %s (%s), predicted %s.",
      count_of(rows$n, "case"),
      format_number(rows$observed),
      interval,
      format_number(rows$predicted)
    )
  ))
}

segment_labels <- function(segments, width) {
  segments <- as.character(segments)
  replace(shorten(segments, width), segments %in% "TRUE", "TRUE (all cases)")
}
