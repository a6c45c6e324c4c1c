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
  sums <- if (!is.null(input$lazy)) lazy_sums(input, request)
  found <- if (is.null(sums)) {
    core_statistics(with_class_losses(input, request$names), request)
  } else {
    core_summed_statistics(input, sums, request)
  }
  table <- read_frame(from_core(found, input$call, list(request$rule)))
  note_certain(table)
  # A database has already counted the cases, and need not scan again.
  if (!is.null(sums)) {
    scores <- sums$scores
    counted <- sums$segments %||% scores[scores$score == scores$score[[1]], ]
    table$cases <- cases_by_task(table, counted)
  }
  table
}

# The cases of each row's group and series.
task_cases <- function(table, input) {
  if (!is.null(table[["cases"]])) {
    table$cases
  } else if (is.null(input$groups) && input$about$type != "top_label") {
    unname(input$about$used)[vapply(input$series, `[[`, 0L, "model")[table$series]]
  } else {
    count_task_cases(table, input)
  }
}

count_task_cases <- function(table, input) {
  one_bin <- from_core(core_bins(input, as_rules(1, FALSE, NULL), "n"), input$call)
  cases_by_task(table, one_bin)
}

cases_by_task <- function(table, counted) {
  task <- \(rows) {
    vctrs::data_frame(group = as.integer(rows$group), series = as.integer(rows$series))
  }
  tasks <- task(counted)
  cases <- sum_by(counted[["n"]], group_ids(tasks))
  cases[vctrs::vec_match(task(table), vctrs::vec_unique(tasks))]
}

# The `origin_facts` of a table of statistics.
statistic_facts <- function(table, input, cases = task_cases(table, input)) {
  list(cases = cases, rule = rule_behind(table$name), reason = table$reason)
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

missing_sentences <- function(table, what, input) {
  keys <- vctrs::new_data_frame(result_keys(input, table$group, table$series))
  explain_missing(table$reason, what, keys)
}

note_missing <- function(table, what, input) {
  if (any(nzchar(table$reason))) {
    note(missing_sentences(table, what, input))
  }
}

draw_seeds <- function(n = 1) {
  floor(stats::runif(n) * 2^26) * 2^26 + floor(stats::runif(n) * 2^26)
}
