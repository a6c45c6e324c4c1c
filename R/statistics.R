# What metrics, tests, curves and comparisons share: asking the core for
# statistics, and saying why one is missing.

smoothers <- c("spline", "lowess", "isotonic", "cox")

# The settings of a request to the core, which `new_request()` completes.
request_settings <- function(
  call,
  smoother = "spline",
  df = 4,
  threshold = 0.5,
  in_sample = FALSE
) {
  check_choice(smoother, smoothers, call)
  check_whole(df, 1, 20, call)
  if (length(threshold) != 1 || !is_plain_numeric(threshold) || threshold < 0 || threshold > 1) {
    stop_setting(threshold, "threshold", "a number from 0 to 1", call)
  }
  check_flag(in_sample, call)
  list(smoother = smoother, df = df, threshold = threshold, in_sample = in_sample)
}

# Without `details`, only the values are wanted.
new_request <- function(input, names, rules, settings, details = TRUE) {
  check_smoother(settings$smoother, input, "smoother")
  if (any(uses_part(names, "Bins"))) {
    check_rules(input, rules)
  }
  c(
    settings,
    list(
      names = names,
      rule = rules[[1]],
      bounds = input$bounds,
      details = details,
      of_classifier = is_classifier(input)
    )
  )
}

check_smoother <- function(smoother, input, arg) {
  if (smoother == "cox" && input$outcome != "survival") {
    fail("{.code {arg} = \"cox\"} needs a {.fn Surv} outcome.", input$call)
  }
}

# A row for each task and statistic, with its `name`, its `value` or `reason`, and its law.
compute_statistics <- function(input, request) {
  found <- if (is.null(input$lazy)) {
    core_statistics(with_class_losses(input, request$names), request)
  } else {
    core_summed_statistics(input, lazy_sums(input, request), request)
  }
  table <- read_frame(from_core(found, input$call, list(request$rule)))
  note_certain(table)
  table
}

note_certain <- function(table) {
  if (sum(table$certain) > 0) {
    note(
      "Left ",
      count_of(sum(table$certain), "prediction"),
      " of exactly 0 or 1 out of the regressions, with ",
      count_of(sum(table$impossible), "impossible outcome"),
      " among them."
    )
  }
}

reasons <- c(
  too_few_cases = "there are too few cases",
  one_outcome = "every case has the same outcome",
  constant_predictions = "the predictions are constant",
  certain_predictions = "nearly all predictions are exactly 0 or 1",
  collinear = "the predictions take too few different values for this method",
  separation = "the predictions separate the outcomes, so the fit has no maximum",
  short_follow_up = "follow-up ends before the horizon",
  backwards = "higher predictions go with fewer events",
  absent_class = "some class has no usable case",
  too_few_events = "there are too few events to estimate the variance",
  too_few_bins = "there are too few bins",
  nothing_expected = "the predictions sum to zero",
  impossible_outcome = "an outcome was predicted to be impossible",
  unknown_error = "a bin or group lies within one cluster, so its noise is unknown"
)

# One sentence for each reason that some rows of `table` have no value. `what` names the rows.
explain_missing <- function(table, what, input) {
  keys <- vctrs::new_data_frame(result_keys(input, table$group, table$series))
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
      reasons[table$reason[rows[[1]]]],
      "."
    )
  }
  failed <- which(nzchar(table$reason))
  unname(vapply(split(failed, table$reason[failed]), explain, ""))
}

describe_keys <- function(keys) {
  keys <- utils::head(keys, 1000)
  do.call(paste, c(unname(lapply(keys, \(key) valid_text(as.character(key)))), sep = ", "))
}

note_missing <- function(table, what, input) {
  if (!any(nzchar(table$reason))) {
    return(NULL)
  }
  sentences <- explain_missing(table, what, input)
  note(sentences)
  sentences
}

draw_seeds <- function(n = 1) {
  floor(stats::runif(n) * 2^26) * 2^26 + floor(stats::runif(n) * 2^26)
}
