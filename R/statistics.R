# What metrics, tests, curves and comparisons share: asking the core for
# statistics, and saying why one is missing.

smoothers <- c("spline", "lowess", "isotonic", "cox")

# The options of a request to the core, which `new_request()` completes.
request_options <- function(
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
new_request <- function(study, names, rules, options, details = TRUE) {
  check_smoother(options$smoother, study$outcome, "smoother", study$call)
  if (options$threshold == 1 && any(uses_part(names, "Mean(NetBenefit)"))) {
    fail(
      "Net benefit needs a {.arg threshold} below 1, at which the odds are infinite.",
      study$call
    )
  }
  if (any(uses_part(names, "Bins"))) {
    check_rules(study, rules)
  }
  own <- list(names = names, rule = rules[[1]], details = details)
  c(options, own, of_classifier = is_classifier(study))
}

is_spline <- function(smoother) {
  smoother %in% c("spline", "cox")
}

check_smoother <- function(smoother, outcome, arg, call) {
  if (smoother == "cox" && !smoother %in% names(outcome$splines(NULL))) {
    fail("{.code {arg} = \"cox\"} needs a {.fn Surv} outcome.", call)
  }
}

# A row for each task and statistic, with its `name`, its `value` or `reason`, and its law.
compute_statistics <- function(study, request) {
  found <- if (is.null(study$database)) {
    core_statistics(with_class_losses(study, request$names), request)
  } else {
    core_summed_statistics(study, lazy_sums(study, request), request)
  }
  table <- decode_labels(from_core(found, study$call, list(request$rule)))
  note_certain(table)
  table
}

uses_power <- function(names, study) {
  study$outcome$is_rate & recorded(names, "part") %in% c("Mean(Deviance)", "Decomposition")
}

# Nothing, unless one of these statistics depends on it.
describe_power <- function(names, study) {
  paste("deviance of power", format_number(study$about$power %||% NA, 7))[any(uses_power(
    names,
    study
  ))]
}

# The `origin_facts` of a table of statistics.
statistic_facts <- function(table) {
  list(cases = table$cases, rule = rule_behind(table$name), reason = table$reason)
}

threshold_facts <- function(table, threshold, study) {
  # A classifier is right or wrong whatever the threshold.
  is_own <- is_classifier(study) & !misleads(table$name, study)
  list(threshold = ifelse(recorded(table$name, "uses_threshold") & !is_own, threshold, NA_real_))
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

missing_sentences <- function(table, what, study) {
  keys <- vctrs::new_data_frame(result_keys(study, table$group, table$series))
  explain_missing(table$reason, what, keys)
}

note_missing <- function(table, what, study) {
  if (any(nzchar(table$reason))) {
    note(missing_sentences(table, what, study))
  }
}

draw_seeds <- function(n = 1) {
  floor(stats::runif(n) * 2^26) * 2^26 + floor(stats::runif(n) * 2^26)
}

most_resamples <- 1e6
