#' Check quantiles, intervals and draws
#'
#' A forecast of a distribution is right if a tenth of the outcomes fall below its
#' 10% quantile, and so on. This gives that share for each quantile, over all the
#' cases or bin by bin. [summary()][summary.calibration_quantiles] gives the coverage
#' of each central interval.
#'
#' An outcome that is discrete often equals a quantile, and a right forecast then
#' has `prob` anywhere between the shares `below` and `at_or_below`. So `observed` is
#' the value between them that is nearest `prob`, and the limits run from the first's
#' lower one to the second's upper one.
#'
#' With `draws = TRUE`, the quantiles are those of [stats::quantile()]. A few draws
#' are narrower than their distribution, so `observed` and its limits come from the
#' outcome's rank among the m draws, spread evenly over ties and over its 1 / (m + 1)
#' of the range. That is right for any m, and draws no random numbers.
#'
#' The limits are Wilson's. One with fewer than 10 cases on its side moves out toward
#' Clopper and Pearson's, which it reaches at 4. With weights or clusters they use an
#' effective size, which is at most Kish's.
#'
#' Quantiles that cross are counted, and are checked as they are.
#' A case with a missing quantile or draw is dropped. An infinite one is an error, so give
#' an unbounded interval a very large end. The rows must be in memory.
#'
#' @inheritParams calibration_bins
#' @param weights,counts,cluster Sampling weights, repeats of rows, and clusters.
#' @param data A data frame or a survey design. Leave it out to pass vectors.
#' @param truth <[`data-masked`][rlang::args_data_masking]> What happened, as a number.
#' @param estimate One model's forecasts: a column for each of `probs`, a matrix of
#'   such columns, or a [hardhat::quantile_pred()] column. With `draws = TRUE`, a matrix
#'   with a column for each draw, a list of each case's draws, or posterior's `rvar`.
#'   A matrix with a row for each draw, as `posterior_predict()` gives, is turned,
#'   unless it is square. For several models, select several matrices, or use `by`.
#' @param probs The probability of each column, in their order. Draws are read at
#'   these, by default the deciles. A `quantile_pred` column, or columns with names
#'   such as `"10%"`, `"quantile= 0.1"` or `"tau= 0.1"`, know their own, and `probs`
#'   chooses among them. Use [unname()] if such names are the levels of intervals.
#' @param draws Does `estimate` hold draws from each case's distribution?
#' @param bins One [binning rule][bins_quantile], or a number of equal-count bins. Each
#'   quantile is binned on its own value. For draws that value counts the outcome as
#'   one more draw, or else their noise would make a right forecast look wrong.
#' @param along <[`data-masked`][rlang::args_data_masking]> What to bin on in place of
#'   the quantile, as in [calibration_bins()]. Unless `bins` is given, there are then 10.
#' @return A tibble of class `calibration_quantiles`, with a row for each quantile and bin:
#'
#' | column | meaning |
#' | --- | --- |
#' | the `by` columns, `model`, `prob`, `bin` | what the row belongs to |
#' | `n`, `weight`, `along` | its cases, and any weight and mean or level of `along` |
#' | `predicted` | the mean quantile |
#' | `below`, `at_or_below` | the shares of outcomes that are below it, and at or below it |
#' | `observed`, `conf_low`, `conf_high` | the share to set against `prob` |
#' | `pinball` | the quantile's [loss][calibins-statistics] |
#' @examples
#' fit <- lm(dist ~ speed, cars)
#' ends <- predict(fit, cars, interval = "prediction", level = 0.8)
#' x <- calibration_quantiles(cars, dist, ends, probs = c(0.5, 0.1, 0.9))
#' x
#' summary(x)
#'
#' # Right on average, but too wide for small stones and too narrow for large ones
#' stones <- ggplot2::diamonds[seq(1, 53940, 10), ]
#' draws <- as.matrix(simulate(lm(price ~ carat, stones), 50, seed = 1))
#' by_size <- calibration_quantiles(stones, price, draws, draws = TRUE, along = carat)
#' autoplot(by_size)
#' autoplot(by_size, view = "histogram")
#' @order 1
#' @export
calibration_quantiles <- function(
  data = NULL,
  truth,
  estimate,
  ...,
  probs = NULL,
  draws = FALSE,
  bins = 1,
  by = NULL,
  weights = NULL,
  counts = NULL,
  cluster = NULL,
  along = NULL,
  level = 0.95
) {
  call <- environment()
  check_no_dots(..., .call = call)
  check_level(level, call)
  quosures <- enquo_given(truth, estimate, by, weights, counts, cluster, along)
  settings <- new_settings(call, type = "continuous")
  settings$choose_outcome <- forecast_chooser(probs, draws, call)
  study <- read_study(data, quosures, settings, call)
  is_given <- !missing(bins)
  rules <- as_one_rule(if (is_given || is.null(study$along)) bins else 10, FALSE, call)
  rules <- along_rules(rules, study, is_given)
  new_quantiles(study, forecast_table(study, rules), rules, level)
}

# The core's row for each task, quantile or central interval, and bin.
forecast_table <- function(study, rules) {
  forecasts <- lapply(unname(study$models), `[[`, "forecast")
  check_rules(study, rep(rules, max(lengths(lapply(forecasts, `[[`, "probs")))))
  table <- from_core(core_forecast_bins(study, forecasts, rules[[1]]), study$call, rules)
  table$weight <- table$weight * (study$weight_unit %||% 1)
  table$nominal <- round(table$nominal, 12)
  vctrs::new_data_frame(table)
}

# Wilson's interval fails far out in its tails, where the `exact` one is needed. So does its limit
# on the side where there are few cases, as there are beyond an extreme quantile.
share_limits <- function(table, tails, exact = FALSE) {
  end <- function(side, rate, size, df) {
    wide <- beta_limits(exact_law(rate, size, df), tails)[[side]]
    if (exact) {
      return(nan_to_na(wide))
    }
    limit <- wilson_limits(rate, size, critical_value(tails, df))[[side]]
    cases <- size * abs(side - 1 - rate)
    shortfall <- list(pmin, pmax)[[side]](wide - limit, 0)
    nan_to_na(limit + shortfall * pmin(pmax((10 - cases) / 6, 0), 1))
  }
  list(
    end(1, table$low_rate, table$low_size, table$low_df),
    end(2, table$high_rate, table$high_size, table$high_df)
  )
}

new_quantiles <- function(study, checks, rules, level) {
  checks[c("conf_low", "conf_high")] <- share_limits(checks, tail_probability(level))
  checks$along <- on_axis(checks$along, study$about$axis)
  is_interval <- !is.na(checks$lower_prob)
  table <- as.list(vec_slice(checks, !is_interval))
  table[c("predicted", "pinball")] <- table[c("size", "loss")]
  quantile <- group_ids(table$group, table$series, table$prob)
  cases <- sum_by(table$n, quantile)[quantile]
  draws <- unlist(lapply(study$models, \(model) model$forecast$draws))
  kept <- c(
    "group",
    "series",
    "lower_prob",
    "prob",
    "bin",
    "nominal",
    "n",
    "weight",
    "low_rate",
    "high_rate"
  )
  kept <- c(kept, "conf_low", "conf_high", "size", "loss", "crps")
  about <- list(
    rules = rules,
    level = level,
    method = if (!is.null(draws)) paste("ranks among", count_span(draws), "draws"),
    remarks = remark_on_crossing(table, cases, study),
    central = vec_slice(checks[kept], is_interval),
    crps = if (!is.null(draws)) table$crps
  )
  columns <- c(
    c(
      "prob",
      "bin",
      "n",
      if (!is.null(study$weights)) "weight",
      if (!is.null(study$along)) "along"
    ),
    c("predicted", "below", "at_or_below", "observed", "conf_low", "conf_high", "pinball")
  )
  is_binned <- !identical(rules[[1]][["n"]], 1) || !is.null(study$along)
  facts <- list(cases = cases, rule = if (is_binned) 1L else NA_integer_)
  new_result(study, table, columns, "calibration_quantiles", about, facts)
}

remark_on_crossing <- function(table, cases, study) {
  rows <- which(table$crossing > 0)
  if (length(rows) == 0) {
    return(NULL)
  }
  text <- paste("in", format_count(table$crossing[rows]), "of", count_of(cases[rows], "case"))
  if (count_distinct(table$group, table$series) > 1) {
    keys <- vctrs::new_data_frame(result_keys(study, table$group[rows], table$series[rows]))
    text <- paste0(text, " (", describe_keys(keys, Inf), ")")
  }
  remarks <- new_remarks("Quantiles cross", rows, text)
  note(
    "Quantiles cross ",
    describe_remarks(list(list(remarks = remarks))),
    ". They are checked as they are.",
    if (any(table$crossing > cases / 2)) {
      " Is `probs` in the order of the columns? For `fit`, `lwr` and `upr`, 0.5 comes first."
    }
  )
  remarks
}
