# Why some rows of a result have no value.

reasons <- c(
  too_few_cases = "there are too few cases",
  one_outcome = "every case has the same outcome",
  one_decision = "every prediction is on one side of the threshold",
  constant_predictions = "the predictions are constant",
  certain_predictions = "nearly all predictions are exactly 0 or 1",
  constant_along = "`along` is constant",
  few_along = "`along` takes too few different values for this method",
  collinear = "the predictions take too few different values for this method",
  separation = "the predictions separate the outcomes, so the fit has no maximum",
  short_follow_up = "follow-up ends before the horizon",
  backwards = "higher predictions go with fewer events",
  absent_class = "some class has no usable case",
  too_few_events = "there are too few events to estimate the variance",
  one_outcome_in_fold = "a fold needs both outcomes",
  failed_fits = "every fit to a resample failed",
  too_few_bins = "there are too few bins",
  nothing_expected = "the predictions sum to zero",
  impossible_outcome = "an outcome was predicted to be impossible",
  unknown_error = "a bin or group lies within one cluster, so its noise is unknown"
)

# One sentence for each reason that some rows have no value. `what` and `keys` name the rows.
explain_missing <- function(reason, what, keys) {
  several <- vctrs::vec_unique_count(keys) > 1
  explain <- function(rows) {
    whose <- if (several) {
      paste0(" for ", list_values(describe_keys(vctrs::vec_unique(keys[rows, , drop = FALSE])), 3))
    }
    paste0(
      "No ",
      list_values(unique(what[rows]), 12, FALSE),
      whose,
      ": ",
      reasons[reason[rows[[1]]]],
      "."
    )
  }
  failed <- which(nzchar(reason))
  unname(vapply(split(failed, reason[failed]), explain, ""))
}

describe_keys <- function(keys, most = 1000) {
  keys <- utils::head(keys, most)
  describe <- function(key, name) {
    text <- as.character(key)
    # Among other keys, a bare number does not say what it is.
    valid_text(if (is.numeric(key) && length(keys) > 1) sprintf("%s %s", name, text) else text)
  }
  do.call(paste, c(unname(Map(describe, keys, names(keys))), sep = ", "))
}
