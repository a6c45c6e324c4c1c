# Numbers, whose prediction is their mean.

numbers_outcome <- function() {
  new_outcome(
    name = "numbers",
    noun = "a numeric outcome",
    types = "continuous",
    read = read_numeric,
    is_probability = FALSE,
    describe = \(about) c("a number", describe_event(about)),
    statistics = "Numbers",
    splines = \(about) c(spline = "least-squares"),
    repairs = c("linear", "isotonic"),
    columns = \(study) c(gap_columns, "error", "skew"),
    intervals = c(
      mean_intervals,
      list(`skewed-t` = new_interval("skew-corrected t", skewed_limits))
    ),
    auto_interval = \(about, simultaneous) "skewed-t"
  )
}

read_numeric <- function(fields, settings, source) {
  if (!is.null(fields$trials)) {
    check_trial_settings(settings, source$call)
  }
  if (holds_events(fields, settings)) {
    reading <- read_labelled(fields, settings, source)
    # Zeros and ones may be counts that happen to be small.
    bounds <- c(0, if (isTRUE(reading$labels$zero_one)) Inf else 1)
    return(replace(reading, c("type", "bounds"), list("continuous", bounds)))
  }
  if (settings$type == "auto") {
    check_not_events(fields, source$call)
  }
  truth <- fields$truth
  new_reading(
    "continuous",
    lapply(one_model_each(fields$estimate, source), c, list(truth = first_column(truth))),
    incomplete = if_missing(truth),
    bounds = c(if (truth$profile$min >= 0) 0 else -Inf, if (truth$profile$max <= 0) 0 else Inf)
  )
}

# Fractions beside probabilities may be numbers, or events in disguise.
check_not_events <- function(fields, call) {
  truth <- fields$truth
  is_share <- \(field) is_probability(field$profile)
  if (!is_share(truth) || !all(vapply(fields$estimate, is_share, NA))) {
    return(NULL)
  }
  if (truth$profile$whole_or_half) {
    fail(
      "{field_name(truth)} has 0.5 among outcomes of 0 and 1.",
      call,
      i = "To count a draw as no win, use {.code truth = {truth$label} == 1}. To leave draws out,
           filter their rows.",
      i = "To count it as half a win, use {.code type = \"continuous\"}."
    )
  }
  if (!is.null(fields$counts)) {
    fail(
      "{field_name(truth)} has shares, and {.arg counts} would repeat each as it is.",
      call,
      i = "For shares of so many trials, leave out {.arg counts} and use
           {.code truth = round(cbind(share * trials, (1 - share) * trials))}.",
      i = "If it is a number, use {.code type = \"continuous\"}."
    )
  }
}

skewed_limits <- function(table, tails, size, df, study) {
  bounds <- list(least = study$bounds[[1]], most = study$bounds[[2]])
  law <- c(
    table[c("error", "df", "skew")],
    list(centre = table$observed, scale = "identity"),
    bounds
  )
  student_limits(law, tails)
}
