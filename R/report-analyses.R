# All that a report computes, from one study.

# A list with the `study`, `level` and `tolerance`; the results `bins`, `curve`, `metrics`,
# `benefit` and `verdict`, or NULL where one does not apply; and for the conclusion:
#
# tasks       each one's `group`, `series`, `name`, `cases` and mean `predicted`
# keys        their key columns
# estimates   under each metric's name, the tasks' `value`, and `low` and `high` for all at once
# decisions   see `judge_thresholds()`
analyse_study <- function(study, bins, thresholds, tolerance, level) {
  rules <- as_one_rule(bins, bins_probabilities(study), study$call)
  report <- list(study = study, level = level, tolerance = tolerance)
  report$verdict <- if (!is.null(tolerance)) new_verdict(study, tolerance, NULL, level)
  report$bins <- new_bins(study, rules, level = level)
  report$tasks <- report_tasks(report$bins)
  keys <- result_keys(study, report$tasks$group, report$tasks$series)
  report$keys <- vctrs::new_data_frame(keys)
  report$tasks$name <- name_keys(report$keys, study)

  request <- new_request(study, report_metrics(study), rules, request_options(study$call))
  table <- compute_statistics(study, request)
  report$metrics <- new_metrics(study, table, request, rules, level)
  report$estimates <- joint_estimates(table, report$tasks, level)
  if (is.null(study$database) && !has_many_classes(study)) {
    report$curve <- new_curve(study, level, is_optional = TRUE)
  }
  if (!is.null(thresholds) || has_decisions(study)) {
    report$thresholds <- thresholds %||% usual_thresholds(report$bins$predicted)
    table <- benefit_table(study, report$thresholds)
    report$benefit <- new_benefit(study, report$thresholds, FALSE, level, table)
    report$decisions <- judge_thresholds(table, report)
  }
  report
}

has_many_classes <- function(study) {
  count_distinct(series_keys(study)$class %||% 1) > 12
}

has_decisions <- function(study) {
  is_one_class <- count_distinct(series_keys(study)$class %||% 1) == 1
  study$outcome$is_probability && !is_classifier(study) && is_one_class
}

report_metrics <- function(study) {
  names <- c(
    c("oe_ratio", "mean_gap", "intercept", "slope", "ece", "brier"),
    c(if (study$outcome$is_rate) "deviance" else "mse", "auc", "gini"),
    if (is_classifier(study)) c("log_loss", "accuracy") else "scaled_brier"
  )
  names[!nzchar(obstacles(names, study))]
}

# 1% to 99%, or a round fraction of those for risks that are all low.
usual_thresholds <- function(predicted) {
  tops <- c(outer(c(1, 0.5, 0.2), 10^-(0:8)))
  signif(1:99 / 100 * min(tops[tops >= min(1.5 * max(predicted), 1)]), 6)
}

report_tasks <- function(bins) {
  facts <- read_result(bins)$facts
  task <- group_ids(facts$group, facts$series)
  task <- match(task, unique(task))
  mass <- as.double(bins[["exposure"]] %||% bins[["weight"]] %||% bins$n)
  vctrs::data_frame(
    group = facts$group[!duplicated(task)],
    series = facts$series[!duplicated(task)],
    cases = sum_by(as.double(bins$n), task),
    predicted = sum_by(mass * bins$predicted, task) / sum_by(mass, task)
  )
}

# For each row of a result or of one of the core's tables, its row of `tasks`.
task_of <- function(table, tasks) {
  if (inherits(table, "calibins_result")) {
    table <- read_result(table)$facts
  }
  id <- \(x) complex(real = x$group, imaginary = x$series)
  match(id(table), id(tasks))
}

# As the panels of a plot are named.
name_keys <- function(keys, study) {
  calls <- list(study$about)
  keys <- show_labels(keys, list(calls = calls, by = study$about$by))
  gsub("\n", " ", panel_titles(keys, calls)[[1]], fixed = TRUE)
}

joint_estimates <- function(table, tasks, level) {
  # Wilson's interval fails far out in its tails when events are rare.
  rates <- which(table$law == "binomial" & nrow(tasks) > 1)
  if (length(rates) > 0) {
    exact <- c(exact_law(table$rate[rates], table$size[rates])[1:4], law = "betas")
    for (name in names(exact)) {
      table[[name]] <- replace(table[[name]] %||% (NA * table$value), rates, exact[[name]])
    }
  }
  limits <- law_limits(table, tail_probability(level, nrow(tasks)))
  all <- vctrs::data_frame(value = table$value, low = limits[[1]], high = limits[[2]])
  task <- task_of(table, tasks)
  lapply(split(seq_along(task), table$name), function(rows) {
    vec_slice(all, rows[match(seq_len(nrow(tasks)), task[rows])])
  })
}

# For each `task` and `threshold`, whether the model `seems` better than treating both everyone
# and no one, and whether it `is_better` or `is_worse` by limits that hold for all at once.
judge_thresholds <- function(table, report) {
  task <- task_of(table, report$tasks)
  tails <- tail_probability(report$level, length(task))
  own <- law_limits(table, tails)
  gain <- if (has_plain_events(report$study)) {
    gain_from_counts(table, tails)
  } else {
    # Treating everyone is as uncertain as the rate of events.
    gap <- vec_slice(report$estimates$mean_gap, task)
    all <- \(end) table$treat_all + (end - gap$value) / (1 - table$threshold)
    list(own[[1]] - all(gap$high), own[[2]] - all(gap$low))
  }
  vctrs::data_frame(
    task = task,
    threshold = table$threshold,
    seems = (table$value > pmax(table$treat_all, 0) + 1e-12) %in% TRUE,
    is_better = (own[[1]] > 0 & gain[[1]] > 0) %in% TRUE,
    is_worse = (own[[2]] < 0 | gain[[2]] < 0) %in% TRUE
  )
}

has_plain_events <- function(study) {
  is_simple(study) && study$outcome$is_binary
}

# Limits of the gain over treating everyone. It comes from the cases left untreated, and is
# positive just if their rate of events is below the threshold.
gain_from_counts <- function(table, tails) {
  threshold <- table$threshold
  spared <- 1 - table$treated
  missed <- threshold * spared - (table$value - table$treat_all) * (1 - threshold)
  rate <- ifelse(spared > 0, pmin(pmax(missed / spared, 0), 1), 0)
  ends <- beta_limits(exact_law(rate, spared * table$cases), tails)
  lapply(rev(ends), \(end) spared * (threshold - end) / (1 - threshold))
}
