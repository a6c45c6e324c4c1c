#' For whom is a model wrong?
#'
#' Searches the features for segments of the cases in which outcomes differ from
#' the predictions, and keeps its error rate while doing so. A model that is right
#' *given the features* gets any row at most `1 - level` of the time. One that
#' ignores a useful feature has real segments, however well it is calibrated overall.
#'
#' The search sees 60% of the cases, or of the clusters. Each segment that it
#' proposes is then tested on the other 40%, as a bin of [calibration_bins()] would
#' be, with Holm's correction. The estimates rest on those cases alone, so the
#' search does not inflate them. The split depends on the data's values, not on the
#' order of the rows or on the random seed. Other data gets another split, so a
#' segment on the edge of being found may come and go.
#'
#' The error rate holds for each model in each group, over all its classes and
#' horizons. No rows means that nothing was found, not that nothing is there: to be
#' found reliably, a segment of two conditions must be off by about seven standard errors.
#'
#' @section Segments:
#' A segment joins up to `depth` conditions, each on another feature: a bound, an
#' interval, a set of levels, or being missing. Its text is an R expression, so
#' `dplyr::filter(data, !!rlang::parse_expr(segment))` selects its `n` cases, within
#' its group and any top label. Cuts are as round as the data allows. Text is a set of
#' levels, unless it holds dates or times such as `"2025-07-01"`, which keep their order.
#'
#' One fault gives one row, and there are at most ten. A segment must be
#' miscalibrated also outside those that were found before it. A shift everywhere is
#' the segment `TRUE`. The prediction is itself a feature, so a wrong slope is a
#' segment such as `risk > 0.6`. Later segments are judged net of those two.
#' Where `estimate` gives no expression for the prediction, it is called `.predicted`.
#'
#' @section Designs and databases:
#' With `Surv()`, each segment has its own model of censoring, which may so depend on
#' the features. In a survey, the held-out units are a domain of the design, with its
#' strata, calibration or replicate weights. A finite population correction narrows the
#' interval by the held-out share of it. It leaves the p-value alone, since even a
#' census has segments that are off by chance.
#'
#' From a database table, at most about 500,000 rows are fetched for each model and
#' class; `options(calibins.segment_rows = )` changes that number. Of a larger table that
#' is a sample, as the header then says, and the search sees 60% of it. The test and the
#' estimates rest on all the table's other cases, which the database sums. So they are
#' precise, but a fault that is too slight to show in the sample is not found. The engine
#' sorts the rows to draw it, so the same table gives the same sample; Spark's follows
#' the partitions instead.
#'
#' `NaN` is missing, as in memory. To an engine
#' it is above every number, so a condition on a feature that has it says which is meant.
#' A feature that is an expression means what it does in R, also where it divides by zero.
#' Where SQLite stores dates as numbers, `as.Date(day)` makes a segment name the date.
#'
#' @inheritParams calibration_bins
#' @param data,truth,estimate The data, what happened, and the predictions, with a column
#'   for each model or class. [calibration_bins()] has their other forms.
#' @param event,type,logits,exposure,horizon,censoring How to read `truth` and
#'   `estimate`; see [calibration_bins()].
#' @param weights,counts,cluster Sampling weights, repeats of rows, and clusters.
#' @param features <[`tidy-select`][tidyselect::language]> What is known of each case
#'   before its outcome: numbers, factors, text, logicals, dates and times. A missing
#'   value is a value. Expressions work too, as in `c(age, debt / income)`, and so does a
#'   data frame or a matrix. The columns behind the other arguments are left out, so
#'   `everything()` is fine.
#' @param depth The most conditions in a segment: 1, 2 or 3.
#' @param min_n The fewest cases in a segment.
#' @return A tibble with a row for each segment, the surest fault of each model and group
#'   first.
#'
#' | column | meaning |
#' | --- | --- |
#' | the `by` columns, `model`, `class`, `horizon` | whose segment it is |
#' | `segment` | its conditions |
#' | `n` | the cases that they select, with or without an outcome |
#' | `n_confirmed` | those that were held out, on which the other columns rest |
#' | `predicted`, `observed`, `gap` | the mean prediction and outcome, and `observed - predicted` |
#' | `conf_low`, `conf_high` | for `observed` |
#' | `p_value` | two-sided, for its gap and for what it adds, and allowing for the search |
#' @examples
#' fit <- lm(log(price) ~ log(carat) + cut + color, ggplot2::diamonds)
#' stones <- transform(ggplot2::diamonds, fitted = fitted(fit))
#'
#' # The model knows nothing of clarity.
#' found <- calibration_segments(stones, log(price), fitted, features = c(clarity, depth, table))
#' found
#' autoplot(found)
#' nrow(subset(stones, eval(str2lang(found$segment[[1]]))))
#' @order 1
#' @export
calibration_segments <- function(
  data = NULL,
  truth,
  estimate,
  features,
  ...,
  depth = 2,
  min_n = 50,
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
  check_whole(depth, 1, 3, call)
  check_whole(min_n, 1, 2^53, call)
  check_level(level, call)
  quosures <- enquo_given(truth, estimate, by, weights, counts, cluster, exposure)
  features <- enquo_given(features)$features %||%
    fail(
      "{.arg features} must be supplied.",
      call,
      i = "To search all the other columns, use {.code features = everything()}."
    )
  settings <- new_settings(call, event, type, logits, horizon, censoring)
  data <- rethrow(data, "Can't evaluate {.arg data}.", call)
  if (inherits(data, "tune_results")) {
    data <- tuning_predictions(data, call)
  }
  study <- read_study(data, quosures, settings, call)
  design <- if (!is.null(study$survey)) data
  if (!is.null(design)) {
    study <- with_hidden_clusters(study, design)
    data <- stats::model.frame(design)
  }
  mask <- study$database$mask %||% if (!is.null(data)) data_mask(data)
  columns <- select_features(features, quosures, mask, study)
  if (max(study$about$used) < min_n) {
    note("There are fewer cases than `min_n`, so no segment can be found.")
  }
  request <- list(depth = depth, min_n = min_n)
  proposed <- if (!is.null(study$database)) {
    lazy_segments(study, columns, request)
  } else if (!is.null(design)) {
    survey_segments(study, columns, request, design)
  } else {
    memory_segments(study, columns, request)
  }
  table <- confirm_segments(proposed, study, min_n, level)
  if (!is.null(study$database)) {
    table$n <- count_remote_segments(table, study, columns)
  }
  new_segments(study, table, length(columns$features), depth, level)
}

# Those of the proposals that the held-out cases bear out, in order.
confirm_segments <- function(table, study, min_n, level) {
  table <- if (!is.null(table)) vec_slice(table, table$n >= min_n)
  if (vec_size(table) == 0) {
    return(no_segments())
  }
  unjudged <- sum(table$is_clear & is.na(table$z))
  if (unjudged > 0) {
    note(
      "The search found ",
      count_of(unjudged, "segment"),
      " that the held-out cases could not judge: they are in too few clusters, ",
      "have no outcome but 0, or are not followed to the horizon."
    )
  }
  table$z[is.na(table$z)] <- 0
  models <- series_models(study)[table$series]
  # A doubtful proposal takes little from the clear ones.
  weights <- ifelse(table$is_clear == 1, 1, 0.25)
  p <- 2 * stats::pnorm(-table$z)
  table$p_value <- weighted_holm(p, weights, group_ids(table$group, models))
  table <- vec_slice(table, order(table$group, models, table$p_value, -table$z))
  table <- vec_slice(table, table$p_value <= 1 - level)
  if (nrow(table) == 0) {
    return(no_segments())
  }
  bins <- as.list(table$bin)
  limits <- bin_limits(bins, study, choose_interval("auto", study, FALSE), level, FALSE)
  c(
    table[c("group", "series", "segment", "n", "p_value")],
    list(n_confirmed = bins$n, conf_low = limits[[1]], conf_high = limits[[2]]),
    bins[c("predicted", "observed", "gap")]
  )
}

# Holm's (1979) step-down within each of the `families`, with the error shared out by the `weights`.
weighted_holm <- function(p, weights, families) {
  ranks <- order(p / weights)
  left <- stats::ave(weights[ranks], families[ranks], FUN = \(own) rev(cumsum(rev(own))))
  adjusted <- stats::ave((p / weights)[ranks] * left, families[ranks], FUN = cummax)
  replace(p, ranks, pmin(adjusted, 1))
}

segment_measures <- c(
  c("n", "n_confirmed", "predicted", "observed", "gap"),
  c("conf_low", "conf_high", "p_value")
)

no_segments <- function() {
  numbers <- lapply(set_names(segment_measures), \(name) double())
  c(list(group = integer(), series = integer(), segment = character()), numbers)
}

new_segments <- function(study, table, features, depth, level) {
  about <- list(
    level = level,
    interval = choose_interval("auto", study, FALSE)$name,
    method = paste0(
      "up to ",
      count_of(depth, "condition"),
      " on the prediction and ",
      count_of(features, "feature"),
      "; ",
      describe_split(study)
    ),
    found = length(table$segment)
  )
  new_result(study, table, c("segment", segment_measures), "calibration_segments", about)
}

describe_split <- function(study) {
  if (is.null(study$database) || study$rows <= most_segment_rows(study)) {
    return(paste("tested on held-out", if (is.null(study$cluster)) "cases" else "clusters"))
  }
  searched <- format_count(round((1 - held_out_share) * most_segment_rows(study)))
  paste("searched in a sample of about", searched, "rows, and tested on all other cases")
}
