#' Compare predictions with outcomes, bin by bin
#'
#' Groups cases with similar predictions and reports, for each group, the mean
#' prediction and what happened. [autoplot()][autoplot.calibration_bins] draws
#' the result. [calibins-input] has the rules that all functions share for
#' reading data, and [calibins-statistics] defines every number.
#'
#' @param data A data frame, a survey design or a
#'   [database table][calibins-databases]. Leave it out to pass vectors.
#' @param truth <[`data-masked`][rlang::args_data_masking]> What happened: 0/1,
#'   logical, a factor, text, a number, `cbind(events, non_events)` or
#'   `Surv(time, status)`.
#' @param estimate The predictions: a [tidyselect][tidyselect::language]
#'   selection with a column for each model or class, such as
#'   `c(Forest = rf, nb)`, or an expression with a value or a matrix row for each
#'   case, such as `plogis(lp)`.
#' @param ... Must be empty.
#' @param bins Numbers of equal-count bins, a [binning rule][bins_quantile], or a
#'   list of rules.
#' @param by Groups that are each analysed on their own: a selection, or a vector
#'   with a value for each case. [dplyr::group_by()] does the same.
#' @param event The level of `truth` that `estimate` is the probability of. It
#'   is needed unless `truth` is 0/1 or logical, or the column is named for it.
#' @param type `"auto"`, `"binary"`, `"continuous"`, or for classes:
#'   `"classwise"` (each class against the rest, which `"auto"` picks),
#'   `"confidence"` (the largest probability against being right) or
#'   `"top_label"` (confidence, by predicted class). Tied top probabilities go to
#'   the first level. Three types are never guessed:
#'   `"count"`, `"amount"` (any number that is never negative) and `"ordinal"` (each
#'   level of an ordered factor, or a higher one). See `vignette("outcomes")`.
#' @param weights <`data-masked`> Sampling weights. Their scale changes only the
#'   totals.
#' @param exposure <`data-masked`> For counts and amounts, what `truth` and
#'   `estimate` are both totals over, such as years at risk. Results are per unit of
#'   it, and equal-count bins hold equal exposure. The default is 1 for each case.
#' @param counts <`data-masked`> How many identical cases each row stands for.
#' @param cluster <`data-masked`> Rows with the same value are not independent.
#' @param logits Does `estimate` hold log-odds, raw scores or a logit for each
#'   class? Results are still probabilities.
#' @param horizon With `Surv()`, the time by which `estimate` is the predicted
#'   risk. Several times take one column of `estimate` each.
#' @param censoring With `Surv()`: `"auto"` lets the chance of being censored
#'   depend on the prediction. `"km"` takes it to be the same for all, which
#'   gives the Kaplan-Meier and Aalen-Johansen estimates.
#' @param along <`data-masked`> What to bin on in place of the prediction: numbers,
#'   dates, times or durations. A factor, text or logical gives a bin for each
#'   level, whatever `bins` is.
#' @param interval `"auto"` suits the outcome and allows for skew, unequal
#'   weights, few clusters and thin follow-up; see [calibins-statistics]. The
#'   others are the textbook's formulas as they stand: `"wilson"`, `"exact"`
#'   (Clopper-Pearson, or for counts as in [poisson.test()]), `"t"`,
#'   or `"normal"` (the mean plus and minus z standard
#'   errors, not clipped).
#' @param level The confidence level.
#' @param simultaneous Widen the intervals so that all of a model's bins, in one
#'   group and under one rule, hold at once?
#' @return A tibble of class `calibration_bins` with a row for each bin:
#'
#' | column | meaning |
#' | --- | --- |
#' | the `by` columns, `model`, `class`, `horizon` | what the bin belongs to |
#' | `n_bins`, `bin` | the bins asked for, and this bin's number |
#' | `n`, `weight` | its cases, and their weight if there are weights |
#' | `exposure` | their total exposure, if that is given; means are then per unit of it |
#' | `n_events`, `n_at_risk` | with `Surv()`: events by the horizon; cases followed to it |
#' | `along` | the mean of `along`, or its level; it keeps its type |
#' | `predicted`, `observed` | the mean prediction and the mean outcome |
#' | `conf_low`, `conf_high`, `std_error` | for `observed` |
#' | `gap` | `observed - predicted` |
#' | `observed_total`, `expected_total` | the sums of outcomes and of predictions |
#' | `expected_sd` | the standard deviation of a calibrated model's count of events |
#' | `gap_sd` | for numbers, and under any design: that of a calibrated model's `gap` |
#' | `z` | the gap, on the scale of a standard normal |
#' | `lower`, `upper` | the edges; for equal-count bins, the least and greatest value |
#' | `binning` | the rule |
#'
#' Levels have no `lower` and `upper`.
#'
#' It keeps its header and still plots after dplyr verbs and `saveRDS()`; see
#' [calibins-results]. `attr(x, "about")$dropped` counts each model's cases with
#' a missing value.
#' @examples
#' fit <- glm(type ~ glu + bmi + age, binomial, MASS::Pima.tr)
#' test <- transform(MASS::Pima.te, risk = predict(fit, MASS::Pima.te, "response"))
#'
#' cal <- calibration_bins(test, type, risk, event = "Yes", bins = c(5, 10))
#' cal
#' summary(cal)
#' autoplot(cal)
#'
#' # Does the model hold at every age?
#' calibration_bins(test, type, risk, event = "Yes", along = age, bins = 4)
#'
#' # A labelled point for each grade. For low risks, add `scale = "log"`.
#' test$grade <- cut(test$risk, c(0, 0.1, 0.25, 0.5, 0.75, 1), LETTERS[1:5])
#' autoplot(calibration_bins(test, type, risk, event = "Yes", along = grade))
#' @export
calibration_bins <- function(
  data = NULL,
  truth,
  estimate,
  ...,
  bins = 10,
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
  along = NULL,
  interval = "auto",
  level = 0.95,
  simultaneous = FALSE
) {
  call <- environment()
  check_no_dots(..., .call = call)
  check_level(level, call)
  check_flag(simultaneous, call)
  check_choice(interval, c("auto", "wilson", "exact", "t", "normal"), call)
  quosures <- enquo_given(truth, estimate, by, weights, counts, cluster, exposure, along)
  settings <- new_settings(call, event, type, logits, horizon, censoring)
  study <- read_study(data, quosures, settings, call, bins)
  rules <- along_rules(as_rules(bins, bins_probabilities(study), call), study, !missing(bins))
  new_bins(study, rules, interval, level, simultaneous)
}

new_bins <- function(study, rules, interval = "auto", level = 0.95, simultaneous = FALSE) {
  interval <- choose_interval(interval, study, simultaneous)
  table <- bin_table(study, rules, interval, keeps_bars(study))
  note_unknown_risks(table)
  limits <- bin_limits(table, study, interval, level, simultaneous)
  table$conf_low <- nan_to_na(limits[[1]])
  table$conf_high <- nan_to_na(limits[[2]])
  names(rules) <- rule_labels(rules)
  table$binning <- as_factor(table$rule, names(rules))
  about <- list(
    format = 2L,
    rules = rules,
    interval = interval$name,
    level = level,
    simultaneous = simultaneous
  )
  is_quantile <- logical()
  for (rule in rules) {
    is_quantile <- c(is_quantile, rule$method == "quantile")
  }
  # Equal-count bins are numbered from 1, so this tells cheaply that none is short.
  is_full <- all(is_quantile) && sum(table$bin == 1L) == sum(table$bin == table$n_bins)
  facts <- list(
    rule = table$rule,
    cases = table$n,
    short = if (is_full) FALSE else is_quantile[table$rule] & is_short(table)
  )
  if (!is.null(study$about$axis)) {
    table <- bins_on_axis(table, study$about$axis)
  }
  columns <- bin_columns[bin_columns %in% names(table)]
  new_result(study, table, columns, "calibration_bins", about, facts)
}

# A level has no edges.
bins_on_axis <- function(table, axis) {
  if (are_levels(axis)) {
    table[c("lower", "upper")] <- NULL
  }
  with_axis(table, c("along", "lower", "upper"), axis)
}

# The distributions of very many groups would take more room than their bins.
keeps_bars <- function(study) {
  group_count(study) * length(study$series) <= 200 && !are_levels(study$about$axis)
}

bins_probabilities <- function(study) {
  study$outcome$is_probability && is.null(study$along)
}

# The columns of the bin table as a list, keyed by `group`, `series` and `rule`.
bin_table <- function(study, rules, interval = NULL, with_bars = FALSE) {
  check_rules(study, rules)
  own <- study$outcome$columns(study)
  columns <- c(
    c("n", "predicted", "observed", "std_error", "observed_total", "expected_total"),
    c("lower", "upper"),
    if (!is.null(study$weights)) "weight",
    if (!is.null(study$exposure)) "exposure",
    if (!is.null(study$along)) "along",
    own,
    if (with_bars) "bars",
    if (isTRUE(interval$is_textbook) && "df" %in% own) {
      c("textbook_size", "textbook_df", "kish_size")
    }
  )
  table <- study$bins %||% count_bins(study, rules, columns)
  if (!is.null(study$weights)) {
    totals <- c("weight", "exposure", "observed_total", "expected_total")
    totals <- totals[totals %in% names(table)]
    table[totals] <- lapply(table[totals], `*`, study$weight_unit)
  }
  table[["gap"]] <- table[["gap"]] %||% (table$observed - table$predicted)
  table$z <- bin_z(table, study$outcome)
  table
}

count_bins <- function(study, rules, columns) {
  if (is.null(study$database)) {
    from_core(core_bins(study, rules, columns), study$call, rules)
  } else {
    lazy_bins(study, rules, columns)
  }
}

bin_z <- function(table, outcome) {
  if (!is.null(table$expected_sd)) {
    z <- (table$observed_total - table$expected_total) / table$expected_sd
    # No gap where none was possible.
    return(if (anyNA(z)) replace(z, is.na(z), 0) else z)
  }
  distance <- abs(table$gap) / table$gap_sd
  distance[which(table$gap == 0 & !is.na(table$gap_sd))] <- 0
  nan_to_na(as_normal(sign(table$gap) * outcome$distance(table, distance), table$df))
}

check_rules <- function(study, rules) {
  cases <- max(study$about$used)
  most <- 0
  for (rule in rules) {
    if (is.null(study$along) && (is.object(rule$breaks) || is.object(rule$range))) {
      fail("Edges that are dates or times are for bins {.arg along} those.", study$call)
    }
    splits <- identical(rule$ties, "split")
    obstacle <- if (!splits) {
      NULL
    } else if (!is.null(study$database)) {
      "a database table, which has no row order"
    } else if (!is.null(study$weights)) {
      "weights, where a case can't be divided"
    } else if (!is.null(study$exposure)) {
      "an exposure, where a case can't be divided"
    } else if (study$is_trials) {
      "`cbind(events, non_events)`, whose cases have no order"
    }
    if (!is.null(obstacle)) {
      fail("{.code ties = \"split\"} has no meaning with {obstacle}.", study$call)
    }
    asked <- (rule[["n"]] %||% ceiling(cases^(1 / 3))) * group_count(study)
    most <- most + min(asked, if (splits) cases else 2 * study$rows, cases)
  }
  # A database has a lower limit of its own.
  if (is.null(study$database)) {
    count <- \(cases, values) count_possible_bins(rules, cases, values)
    check_task_rows(study, most * length(study$series), count)
  }
}

note_unknown_risks <- function(table) {
  if (anyNA(table$observed)) {
    note(
      "In ",
      count_of(sum(is.na(table$observed)), "bin"),
      ", follow-up ends before the horizon, so the observed risk is NA. ",
      "Use fewer bins or an earlier `horizon`."
    )
  }
}
