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
#' those distances that are as large as the difference. The distances are widened
#' for few or unequal clusters or weights, and on the long side of a skewed
#' difference.
#'
#' A survey design is not resampled: each difference gets the design's own error.
#' With `Surv()`, the two models of a pair share one model of censoring.
#'
#' @inheritParams calibration_metrics
#' @param data,truth A data frame or a survey design, and what happened.
#' @param event,type,logits,exposure,horizon,censoring How to read `truth` and
#'   `estimate`; see [calibration_bins()].
#' @param weights,counts,cluster Sampling weights, repeats of rows, and clusters.
#' @param estimate Two or more models, as in [calibration_bins()]. The first is
#'   the reference.
#' @param metrics Any of `squared_error`, `oe_ratio`, `mean_gap`, `intercept`,
#'   `slope`, `joint_intercept`, `brier`, `scaled_brier`, `mse`, `log_loss`, `deviance`, `gini`,
#'   `auc`, `concordance`, and at the `threshold` `net_benefit`, `accuracy`,
#'   `sensitivity`, `specificity`, `ppv` and `npv`. The default is those of
#'   `squared_error`, `brier`, `mse`, `log_loss`, `deviance`, `auc` and `gini` that suit
#'   the outcome.
#' @param times The number of resamples, up to 1 million.
#' @return A tibble with the `by` columns, `model`, `class` or `horizon` where
#'   they apply, `reference`, `metric`, `difference` (the model's less the
#'   reference's), `conf_low`, `conf_high` and `p_value`.
#' @examples
#' predict_with <- function(formula) {
#'   predict(glm(formula, binomial, MASS::Pima.tr), MASS::Pima.te, "response")
#' }
#' test <- transform(MASS::Pima.te, small = predict_with(type ~ age), full = predict_with(type ~ .))
#'
#' set.seed(1)
#' differences <- calibration_compare(test, type, c(small, full), event = "Yes")
#' differences
#' autoplot(differences)
#' @order 1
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
  power = NULL,
  by = NULL,
  event = NULL,
  type = "auto",
  weights = NULL,
  counts = NULL,
  cluster = NULL,
  exposure = NULL,
  logits = FALSE,
  horizon = NULL,
  censoring = "auto",
  level = 0.95
) {
  call <- environment()
  check_no_dots(..., .call = call)
  check_whole(times, 20, most_resamples, call)
  check_level(level, call)
  options <- request_options(call, threshold = threshold)
  quosures <- enquo_given(truth, estimate, by, weights, counts, cluster, exposure)
  settings <- new_settings(call, event, type, logits, horizon, censoring, power)
  study <- read_study(data, quosures, settings, call)
  refuse_lazy(study, "a bootstrap")
  rules <- as_one_rule(bins, bins_probabilities(study), call)
  metrics <- choose_comparisons(metrics, study)
  study <- revise_study(study, series = pair_series(with_class_losses(study, metrics)))

  is_survey <- !is.null(study$survey)
  request <- new_request(study, metrics, rules, options, details = is_survey)
  pairs <- length(study$series) / 2 * group_count(study)
  if (!is_survey) {
    check_resampled_size(times * length(metrics) * pairs, call)
  }
  seeds <- draw_seeds(if (is_survey) 0 else times)
  found <- from_core(core_compare(study, request, utils::head(seeds, least_batch)), call, rules)
  table <- decode_labels(found$differences)
  if (length(table) == 0) {
    fail("There are no usable rows that both models predict.", call)
  }
  note_unpaired(table, study)
  note_certain(table)
  if (is_survey) {
    table[c("conf_low", "conf_high")] <- law_limits(table, tail_probability(level))
    table$p_value <- law_p_values(table)
    method <- "paired differences, with the survey's errors"
  } else {
    differences <- \(seeds) from_core(core_resample(study, request, seeds), call, rules)
    units <- lapply(found$units, rep, each = length(metrics))
    resampled <- resample(differences, seeds, found$resampled)
    table <- bootstrap_limits(table, resampled, units, study, level)
    method <- paste("paired bootstrap,", count_of(times, "resample"))
  }

  table[c("metric", "difference")] <- list(label_statistics(table$name, study), table$value)
  table$reference <- as_factor(rep(1L, length(table$metric)), names(study$models))
  note_missing(table, table$metric, study)

  study <- revise_study(study, about = count_pairs(study, table))
  facts <- c(statistic_facts(table), threshold_facts(table, threshold, study))
  method <- join_details(c(method, describe_power(metrics, study)))
  about <- list(level = level, rules = rules, method = method)
  columns <- c("reference", "metric", "difference", "conf_low", "conf_high", "p_value")
  new_result(study, table, columns, "calibration_compare", about, facts)
}

# A rival uses only the cases that the reference predicts too.
count_pairs <- function(study, table) {
  about <- study$about
  once <- !duplicated(group_ids(table$group, table$series))
  paired <- sum_by(table$cases[once], table$series[once])
  rivals <- series_models(study)[unique(table$series)]
  about$dropped[rivals] <- about$dropped[rivals] + about$used[rivals] - paired
  about$used[rivals] <- paired
  about
}

note_unpaired <- function(table, study) {
  absent <- names(study$models)[-c(1, series_models(study)[table$series])]
  if (length(absent) > 0) {
    note("Left out ", list_values(absent), ": no case has a prediction from the reference too.")
  }
}

choose_comparisons <- function(metrics, study) {
  offered <- records(c(names_in_role("Difference"), metric_names()))
  obstacles <- obstacles(offered$name, study)
  if (is.null(metrics)) {
    is_usual <- offered$compared_by_default & !nzchar(obstacles) & !misleads(offered$name, study)
    return(offered$name[is_usual])
  }
  is_biased <- offered$role == "BiasedMetric" & offered$compared_as == offered$name
  obstacles[is_biased] <- paste("its bootstrap is biased; compare", list_values(offered$name[[1]]))
  metrics <- choose_statistics(metrics, obstacles, "metrics", study$call)
  compared <- recorded(metrics, "compared_as")
  for (name in unique(compared[compared != metrics])) {
    note("Binned error is compared as `", name, "`, whose bootstrap is not biased.")
  }
  unique(compared)
}

# The reference's series and then its rival's, again and again, on the rows that both can use.
pair_series <- function(study) {
  if (length(study$models) < 2) {
    fail(
      "{.arg estimate} must hold at least two models.",
      study$call,
      i = "Cases are paired by row, so each model needs a column of its own."
    )
  }
  if (study$type == "top_label") {
    fail(
      "Models put different cases under a top label. Use {.code type = \"confidence\"}.",
      study$call
    )
  }
  subject <- vapply(study$series, \(series) paste(series$class, series$horizon, ""), "")
  is_reference <- series_models(study) == 1
  references <- which(is_reference)[match(subject, subject[is_reference])]
  if (anyNA(references)) {
    fail("The first model must predict every class that the others do.", study$call)
  }
  pairs <- lapply(which(!is_reference), function(i) {
    pair <- study$series[c(references[[i]], i)]
    masks <- Filter(length, lapply(pair, `[[`, "usable"))
    lapply(pair, \(series) replace(series, "usable", list(Reduce(`&`, masks))))
  })
  unlist(pairs, recursive = FALSE)
}

# Each batch of resamples sorts the cases again, but for the first.
least_batch <- 32

# A matrix with a row for each resample and a column for each difference.
# Resamples go in batches of about a second, to show progress.
resample <- function(differences, seeds, first) {
  times <- length(seeds)
  done <- min(least_batch, times)
  batches <- list(matrix(first, done))
  size <- least_batch
  advance <- track_progress("Resampling", times)
  advance(done)
  while (done < times) {
    size <- min(size, times - done)
    started <- proc.time()[["elapsed"]]
    batches[[length(batches) + 1]] <- matrix(differences(seeds[done + seq_len(size)]), size)
    done <- done + size
    advance(size)
    seconds <- max(proc.time()[["elapsed"]] - started, 0.01)
    size <- least_batch * ceiling(size / least_batch / seconds)
  }
  do.call(rbind, batches)
}

bootstrap_limits <- function(table, resampled, units, study, level) {
  # With few or unequal units the bootstrap is too narrow, as the normal is beside Student's t.
  critical <- critical_value(tail_probability(level), units$df)
  widen <- sqrt(1 + 1 / units$df) * critical / critical_value(tail_probability(level))
  usable <- colMeans(!is.na(resampled)) >= 0.9 &
    units$count >= if (is.null(study$cluster)) 5 else 2
  skew <- ifelse(recorded(table$name, "is_of_squares"), units$skew, 0)
  skew <- ifelse(uses_part(table$name, "Mean(Deviance)"), units$skew_of_deviance, skew)
  skew[!is.finite(skew)] <- 0
  # The resamples of binned error are skewed by squaring their own noise, which says nothing.
  shows <- !uses_part(table$name, "Bins")
  limits <- matrix(NA_real_, 3, length(table$value))
  for (i in which(usable & !is.na(table$value))) {
    values <- resampled[!is.na(resampled[, i]), i]
    limits[, i] <- summarize_resamples(table$value[i], values, widen[i], skew[i], shows[i], level)
  }
  table$reason[!usable & !nzchar(table$reason)] <- "too_few_cases"
  c(table, list(conf_low = limits[1, ], conf_high = limits[2, ], p_value = limits[3, ]))
}

# The limits and the p-value. As in the bins, a skewed difference has more variance on one side.
# The resamples show some skew, and the predictions may imply one that the sample has missed.
summarize_resamples <- function(difference, values, widen, implied_skew, shows_skew, level) {
  deviations <- values - mean(values)
  # Squares of the deviations themselves could overflow.
  largest <- max(abs(deviations))
  sd <- if (largest > 0) largest * sqrt(mean((deviations / largest)^2)) else 0
  distances <- widen * abs(deviations)
  reach <- stats::quantile(distances, level, names = FALSE)
  far <- 0
  distance <- abs(difference)
  if (sd > 0) {
    skewness <- c(shows_skew * mean((deviations / sd)^3), implied_skew / sd)
    # Only what noise can't explain, and what is enough to matter.
    least <- c(sqrt(6 / length(deviations)), 0.04)
    skews <- 2 * skewness * pmin(pmax(abs(skewness) / least - 2, 0), 1)
    far <- sd * skewed_reach(reach / sd, 1, skews)
    distance <- min(distance, sd * abs(null_distance(difference / sd, 1, skews[skews != 0])))
  }
  c(difference + range(-reach, reach, far), mean(c(TRUE, distances >= distance)))
}
