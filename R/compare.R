#' Compare models
#'
#' Sets each model against the first, on the rows that both predict, by a paired
#' bootstrap of cases or of clusters. The result follows [set.seed()] whatever
#' the number of threads.
#'
#' Binned error is compared as `squared_error`: the bins' mean squared gap less
#' its sampling variance, which can be negative. A bootstrap of `ece` would
#' inherit its bias, and so would one of `ici` and the other metrics of a curve.
#'
#' The interval is the difference plus and minus the `level` quantile of the
#' resampled differences' distances from their mean. The p-value is the share of
#' those distances that are as large as the difference.
#'
#' @inheritParams calibration_metrics
#' @param estimate Two or more models, as in [calibration_bins()]. The first is
#'   the reference.
#' @param metrics Any of `squared_error`, `oe_ratio`, `mean_gap`, `intercept`,
#'   `slope`, `joint_intercept`, `brier`, `mse`, `log_loss`, `auc`, `accuracy`,
#'   `sensitivity` and `specificity`. The default is those of `squared_error`,
#'   `brier`, `mse`, `log_loss` and `auc` that suit the outcome.
#' @param times The number of resamples, up to 1 million.
#' @return A tibble with the `by` columns, `model`, `class` or `horizon` where
#'   they apply, `reference`, `metric`, `difference` (the model's less the
#'   reference's), `conf_low`, `conf_high` and `p_value`.
#'   [autoplot()][autoplot.calibration_compare] draws it.
#' @examples
#' predict_with <- function(formula) {
#'   predict(glm(formula, binomial, MASS::Pima.tr), MASS::Pima.te, "response")
#' }
#' test <- transform(MASS::Pima.te, small = predict_with(type ~ age), full = predict_with(type ~ .))
#'
#' set.seed(1)
#' calibration_compare(test, type, c(small, full), event = "Yes")
#' @export
calibration_compare <- function(
  data = NULL,
  truth,
  estimate,
  ...,
  metrics = NULL,
  times = 1000,
  bins = 10,
  threshold = 0.5,
  by = NULL,
  event = NULL,
  type = "auto",
  weights = NULL,
  counts = NULL,
  cluster = NULL,
  horizon = NULL,
  level = 0.95
) {
  call <- environment()
  check_no_dots(..., .call = call)
  check_whole(times, 20, most_resamples, call)
  check_level(level, call)
  settings <- metric_settings("spline", 1, threshold, call)
  input <- read_input(call)
  refuse_lazy(input, "a bootstrap")
  refuse_replicates(input)
  rules <- as_one_rule(bins, bins_probabilities(input), call)
  check_rules(input, rules)
  metrics <- choose_comparisons(metrics, input)
  input$series <- pair_series(input)

  needed <- unlist(lapply(metrics, comparison_inputs))
  plan <- plan_statistics(needed, c(settings, list(rule = rules[[1]])), input$outcome)
  check_result_size(
    times * length(plan$names) * length(input$series) / 2 * (input$groups$size %||% 1),
    call
  )
  score <- function(seeds) {
    deal_rows(
      from_core(core_compare(input, plan$requests, seeds, input$threads), call, rules),
      plan$names
    )
  }
  found <- score(numeric())
  if (length(found[[1]]$group) == 0) {
    fail("There are no usable rows that both models predict.", call)
  }
  note_certain(
    c(found$certain$value, found$certain$reference),
    c(found$impossible$value, found$impossible$reference)
  )
  resampled <- resample(\(seeds) lapply(set_names(metrics), difference_in, score(seeds)), times)
  parts <- lapply(set_names(metrics), \(metric) {
    summarize_resamples(metric, found, resampled[[metric]], input, level)
  })

  columns <- c("difference", "conf_low", "conf_high", "p_value")
  table <- gather_rows(parts, columns, "metric")
  table$reference <- as_factor(rep(1L, length(table$metric)), input$models)
  about <- list(
    level = level,
    rules = if ("squared_error" %in% metrics) rules,
    method = paste("paired bootstrap,", count_of(times, "resample")),
    missing = note_missing(table, table$metric, input)
  )
  new_result(input, table, c("reference", "metric", columns), "calibration_compare", about)
}

most_resamples <- 1e6

choose_comparisons <- function(metrics, input) {
  obstacles <- c(squared_error = "", metric_obstacles(input, "spline"))
  biased <- c("mce", family_members$smoothed, family_members$decomposition)
  obstacles[biased] <- "its bootstrap is biased; compare \"squared_error\""
  if (is.null(metrics)) {
    usual <- c("squared_error", "brier", "mse", "log_loss", "auc")
    return(usual[!nzchar(obstacles[usual])])
  }
  metrics <- choose_statistics(metrics, obstacles, "metrics", input$call)
  if (any(metrics %in% binned_metrics)) {
    note("Binned error is compared as `squared_error`, whose bootstrap is not biased.")
  }
  unique(replace(metrics, metrics %in% binned_metrics, "squared_error"))
}

# The reference's series and then its rival's, again and again, on the rows that both can use.
pair_series <- function(input) {
  if (length(input$models) < 2) {
    fail(
      "{.arg estimate} must hold at least two models.",
      input$call,
      i = "Cases are paired by row, so each model needs a column of its own."
    )
  }
  if (input$about$type == "top_label") {
    fail(
      "Models put different cases under a top label. Use {.code type = \"confidence\"}.",
      input$call
    )
  }
  subject <- vapply(input$series, \(series) paste(series$class, series$horizon, ""), "")
  is_reference <- vapply(input$series, `[[`, 0L, "model") == 1
  references <- which(is_reference)[match(subject, subject[is_reference])]
  if (anyNA(references)) {
    fail("The first model must predict every class that the others do.", input$call)
  }
  pairs <- lapply(which(!is_reference), function(i) {
    pair <- input$series[c(references[[i]], i)]
    masks <- Filter(length, lapply(pair, `[[`, "usable"))
    lapply(pair, \(series) replace(series, "usable", list(Reduce(`&`, masks))))
  })
  unlist(pairs, recursive = FALSE)
}

comparison_inputs <- function(metric) {
  switch(metric, oe_ratio = c("outcome", "prediction"), mean_gap = "gap", metric_inputs(metric))
}

difference_in <- function(metric, found) {
  parts <- found[comparison_inputs(metric)]
  value <- \(model) Reduce(`/`, lapply(parts, `[[`, model))
  value("value") - value("reference")
}

# For each metric, a matrix with a row for each resample and a column for each
# task. Resamples go in batches of about a second, to show progress.
resample <- function(differences, times) {
  seeds <- draw_seeds(times)
  batches <- list()
  done <- 0
  size <- 16
  cli::cli_progress_bar("Resampling", total = times)
  while (done < times) {
    size <- min(size, times - done)
    started <- proc.time()[["elapsed"]]
    batches[[length(batches) + 1]] <- lapply(
      differences(seeds[done + seq_len(size)]),
      matrix,
      nrow = size
    )
    done <- done + size
    cli::cli_progress_update(set = done)
    size <- 16 * ceiling(size / 16 / max(proc.time()[["elapsed"]] - started, 0.01))
  }
  do.call(Map, c(list(rbind), batches))
}

summarize_resamples <- function(metric, found, resampled, input, level) {
  result <- found[[comparison_inputs(metric)[[1]]]]
  difference <- difference_in(metric, found)
  # With few units the bootstrap is too narrow, as the normal is beside Student's t.
  df <- pmax(result$units - 1, 1)
  widen <- sqrt(1 + 1 / df) *
    critical_value(tail_probability(level), df) /
    critical_value(tail_probability(level))
  usable <- colMeans(is.finite(resampled)) >= 0.9 &
    result$units >= if (is.null(input$cluster)) 5 else 2
  summary <- vapply(
    seq_along(difference),
    function(task) {
      if (!usable[[task]] || !is.finite(difference[[task]])) {
        return(c(NA_real_, NA_real_))
      }
      values <- resampled[is.finite(resampled[, task]), task]
      distances <- widen[[task]] * abs(values - mean(values))
      c(
        stats::quantile(distances, level, names = FALSE),
        mean(c(TRUE, distances >= abs(difference[[task]])))
      )
    },
    numeric(2)
  )
  result$reason[result$reason == 0 & !usable & is.finite(difference)] <- too_few_cases
  infinite <- result$reason == 0 & !is.finite(difference)
  result$reason[infinite] <- switch(
    metric,
    log_loss = impossible_outcome,
    oe_ratio = nothing_expected,
    short_follow_up
  )
  difference[!is.finite(difference)] <- NA
  c(
    result,
    list(
      difference = difference,
      conf_low = difference - summary[1, ],
      conf_high = difference + summary[1, ],
      p_value = summary[2, ]
    )
  )
}
