# Rows that another package's columns mark as the same cases again.

# `case` numbers the cases, and `copy` says why they come again or, where nothing does, only
# shows which package made the table.
repeat_marks <- list(
  list(case = ".row", copy = ".config", stands_alone = TRUE, says_why = TRUE),
  list(case = ".id", copy = ".imp", stands_alone = TRUE, says_why = TRUE),
  list(case = "rowIndex", copy = "Resample", stands_alone = FALSE, says_why = TRUE),
  list(case = "rowIndex", copy = "obs", stands_alone = FALSE, says_why = FALSE),
  list(case = "row_ids", copy = "truth", stands_alone = FALSE, says_why = FALSE)
)

# `repeats(case, copy)` tells whether, within a group, the column `case` has a value twice or, if it
# is NULL, the column `copy` has two values.
check_repeats <- function(names, repeats, call) {
  if (!any(c(".config", ".imp", "rowIndex", "row_ids") %in% names)) {
    return(NULL)
  }
  for (mark in repeat_marks) {
    has_cases <- mark$case %in% names
    if (mark$copy %in% names && (has_cases || mark$stands_alone)) {
      if (repeats(if (has_cases) mark$case, mark$copy)) {
        has_copies <- mark$says_why && (!has_cases || repeats(NULL, mark$copy))
        stop_repeats(mark, has_cases, has_copies, call)
      }
    }
  }
}

stop_repeats <- function(mark, has_cases, has_copies, call) {
  shown <- c(mark$copy[has_copies], mark$case[has_cases])
  fail(
    "{.field {shown}} show{?s/} that the same cases come more than once, and they
     would count as new ones.",
    call,
    i = if (mark$case == "rowIndex") {
      "Keep the rows of one candidate, as {.code savePredictions = \"final\"} does, or give the
       tuning parameters as {.arg by}."
    } else if (has_copies) {
      "Use {.code by = {mark$copy}}, or keep the rows of one."
    },
    i = if (has_cases) "To pool repeats of one model, use {.code cluster = {mark$case}}."
  )
}

# Copies of a case that share a cluster are allowed for.
check_repeated_rows <- function(study, data) {
  repeats <- function(case, copy) {
    rows <- seq_len(nrow(data))
    marks <- vctrs::data_frame(
      group = study$groups$lookup[study$groups$codes[rows]] %||% 1L,
      mark = data[[case %||% copy]],
      unit = study$cluster[rows] %||% rows
    )
    marks <- vec_slice(marks, vctrs::vec_detect_complete(marks[-1]))
    distinct <- \(...) vctrs::vec_unique_count(marks[c("group", ...)])
    if (is.null(case)) {
      distinct("mark") > distinct() && distinct("mark", "unit") == distinct("unit")
    } else {
      distinct("mark", "unit") > distinct("mark")
    }
  }
  check_repeats(names(data), repeats, study$call)
}

# Each candidate is a group, in which a case that was predicted several times has its mean.
tuning_predictions <- function(results, call) {
  check_installed("tune")
  collect <- \(summarize) {
    rethrow(
      tune::collect_predictions(results, summarize = summarize),
      "Can't get the predictions of {.arg data}.",
      call
    )
  }
  data <- collect(FALSE)
  if (vctrs::vec_duplicate_any(data[c(".row", ".config")])) {
    data <- collect(TRUE)
  }
  if (length(unique(data$.config)) > 1) dplyr::grouped_df(data, ".config") else data
}
