# Verdicts as sentences.

#' @export
print.calibration_verdict <- function(x, ...) {
  writeLines(strwrap(verdict_sentences(x, 6), exdent = 2))
  if (nrow(x) > 6) {
    writeLines(paste("And", format_count(nrow(x) - 6), "more."))
  }
  NextMethod()
}

#' @exportS3Method knitr::knit_print
knit_print.calibration_verdict <- function(x, ...) {
  # nolint: object_name_linter.
  shown <- withVisible(NextMethod())
  table <- shown$value
  if (inherits(table, "knit_asis") && is.character(table)) {
    table[] <- paste(c("", escape_markdown(verdict_sentences(x, 6)), table), collapse = "\n\n")
  }
  if (shown$visible) table else invisible(table)
}

# One paragraph for each of the first rows whose origin is known.
verdict_sentences <- function(x, most) {
  result <- read_result(x)
  sentences <- lapply(seq_len(min(nrow(x), most)), function(i) {
    about <- result$calls[[result$facts$call[[i]]]]
    if (!is.null(about$judged)) {
      bins <- about$judged[about$judged$task == result$facts$row[[i]], ]
      whose <- describe_keys(result$data[i, result$keys])
      paste0(whose, ": ", describe_verdict(bins, about$tolerance))
    }
  })
  as.character(unlist(sentences))
}

describe_verdict <- function(bins, tolerance) {
  amount <- \(gap) describe_gap(gap, tolerance)
  allowed <- amount(tolerance$size)
  verdict <- bins$verdict[[1]]
  named <- if (any(bins$is_beyond)) bins[bins$is_beyond, ] else bins
  worst <- named[which.max(abs(named$shown_gap)), ]
  ends <- format_number(unique(c(worst$min, worst$max)))
  unknown <- sum(is.na(bins$shown_gap))
  judged <- bins[bins$rule == 1, ]
  sentences <- c(
    switch(
      verdict,
      "good enough" = paste0("Every bin's gap is shown to be within ", allowed, "."),
      "not good enough" = paste0("Some bin's gap is shown to be beyond ", allowed, "."),
      paste0("The gaps may or may not all be within ", allowed, ".")
    ),
    if (nrow(worst) > 0) {
      sprintf(
        "%s for predictions %s%s, where outcomes are %s by %s.",
        if (any(bins$is_beyond)) "That is so" else "The largest is",
        paste(if (worst$min < worst$max) "from" else "of", paste(ends, collapse = " to ")),
        if (worst$rule == 2) " (a part of one bin)" else "",
        if (worst$shown_gap < 0) "lower than predicted" else "higher than predicted",
        amount(abs(worst$shown_gap))
      )
    },
    if (unknown > 0) paste0("The gap is unknown in ", count_of(unknown, "bin"), "."),
    if (verdict == "can't tell") describe_cases_needed(bins$cases_needed[[1]]),
    sprintf(
      "Gaps are averages over %s, with edges %s.",
      count_of(nrow(judged), "bin"),
      list_values(signif(c(judged$min[[1]], judged$max), 3), 16)
    )
  )
  paste0(verdict, ". ", paste(sentences, collapse = " "))
}

describe_cases_needed <- function(cases) {
  if (is.na(cases)) {
    return("If they are as observed, even 100 times the cases would not settle it.")
  }
  paste("If they are as observed, about", format_count(signif(cases, 2)), "cases would settle it.")
}
