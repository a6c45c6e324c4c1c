#' Calibration curves
#'
#' Estimates the mean outcome as a smooth or rising function of the prediction,
#' without bins.
#'
#' * `"spline"` regresses the outcome on a natural cubic spline of the
#'   prediction: logistic on the logit for events, least squares for numbers, and
#'   for `Surv()` a binomial fit to the outcomes at the horizon, on the
#'   complementary log-log.
#' * `"cox"` is the spline in a Cox model, or with competing risks a Fine-Gray
#'   model, as many papers have it. It assumes proportional hazards.
#' * `"lowess"` is `stats::lowess(iter = 0)`. It has no band, and can leave 0 to
#'   1.
#' * `"isotonic"` pools adjacent violators, ties first. `null_low` and
#'   `null_high` give the band in which a calibrated model's curve would lie. It
#'   is simulated and follows [set.seed()]. It is `NA` with clusters, censoring,
#'   or a survey design that is more than weights.
#'
#' `"cumulative"` smooths nothing. It is the running sum of y - p over n, in order
#' of prediction or of `along`, so it rises where the model under-predicts and falls
#' where it over-predicts. Tied cases are one step. A calibrated model's whole curve
#' stays between `null_low` and `null_high` with the chance `level`. If the curve
#' leaves that band, the printed sentence says where the drift starts; that place is
#' an estimate. It names at most two stretches, so look at the plot for more.
#' [calibration_test()] has the tests of the same curve. For numbers, counts and amounts
#' the band rests on the residuals, so a few rows that are far off only widen it; bins show those.
#' If errors are correlated in time, give `cluster` periods that are nearly independent.
#' This is the one curve that works [in a database][calibins-databases].
#'
#' With `along`, `"spline"` and `"lowess"` smooth the outcomes and the predictions
#' alike, by least squares, and the band is that of the gap between them. Levels and
#' `Surv()` take only `"cumulative"`.
#'
#' A number that is never negative has no negative curve or limit.
#'
#' @inheritParams calibration_metrics
#' @param data,truth,estimate The data, what happened, and the predictions, with a column
#'   for each model or class. [calibration_bins()] has their other forms.
#' @param event,type,logits,exposure,horizon,censoring How to read `truth` and
#'   `estimate`; see [calibration_bins()].
#' @param weights,counts,cluster Sampling weights, repeats of rows, and clusters.
#' @param method `"spline"`, `"lowess"`, `"isotonic"`, `"cox"` or `"cumulative"`.
#' @param along <[`data-masked`][rlang::args_data_masking]> What the curve runs along
#'   in place of the prediction: numbers, dates, times, durations or levels.
#' @param simultaneous Widen the band so that all of a model's curves, in one
#'   group, lie in it everywhere at once? Otherwise it holds at each point.
#' @param times The samples behind the isotonic band; 0 leaves the band out.
#' @param at The predictions at which to evaluate the curve, up to 100,000 of them.
#'   They are probabilities also under `logits = TRUE`. A curve is `NA` beyond the
#'   predictions that it was fitted to. With `along`, these are values of that.
#' @return A tibble with the `by` columns, `model`, `class` or `horizon` where
#'   they apply, `predicted`, `observed`, `conf_low` and `conf_high`, by default at
#'   about 200 of the predictions. [autoplot()][autoplot.calibration_curve] draws it.
#'   With `along`, that column comes first.
#'
#'   A cumulative curve has `predicted` or `along`, the cases `n` up to there,
#'   `cumulative`, `null_low` and `null_high`. It has a row for each value or, if there
#'   are over 2,000, for up to 1,000 that include its highest and lowest points.
#' @examples
#' fit <- glm(type ~ glu + bmi + age, binomial, MASS::Pima.tr)
#' risk <- predict(fit, MASS::Pima.te, "response")
#'
#' autoplot(calibration_curve(MASS::Pima.te, type, risk, event = "Yes"))
#'
#' # Since when is it wrong?
#' loans <- data.frame(day = as.Date("2025-01-01") + rep(0:364, 20), risk = 0.1)
#' loans$default <- runif(7300) < ifelse(loans$day < as.Date("2025-08-01"), 0.1, 0.17)
#' drift <- calibration_curve(loans, default, risk, along = day, method = "cumulative")
#' drift
#' autoplot(drift)
#' @export
calibration_curve <- function(
  data = NULL,
  truth,
  estimate,
  ...,
  method = "spline",
  df = 4,
  times = 400,
  at = NULL,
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
  level = 0.95,
  simultaneous = FALSE
) {
  call <- environment()
  check_no_dots(..., .call = call)
  check_choice(method, c(smoothers, "cumulative"), call)
  check_whole(df, 1, 20, call)
  check_whole(times, 0, most_resamples, call)
  check_level(level, call)
  check_flag(simultaneous, call)
  if (simultaneous && method == "lowess") {
    fail("A band for lowess is not implemented, so {.arg simultaneous} can't be set.", call)
  }
  quosures <- enquo_given(truth, estimate, by, weights, counts, cluster, exposure, along)
  settings <- new_settings(call, event, type, logits, horizon, censoring)
  study <- read_study(data, quosures, settings, call)
  if (method == "cumulative") {
    return(new_cumulative(study, level, check_at(at, study), simultaneous))
  }
  refuse_lazy(study, "a curve other than the cumulative one")
  check_smoother(method, study$outcome, "method", call)
  check_smoothing_along(method, study)
  new_curve(study, level, method, df, times, check_at(at, study), simultaneous)
}

# If no curve can be fitted, that is an error, or with `is_optional` a note and NULL.
new_curve <- function(
  study,
  level,
  method = "spline",
  df = 4,
  times = 0,
  at = NULL,
  simultaneous = FALSE,
  is_optional = FALSE
) {
  call <- study$call
  check_curve_size(study, at, 200)

  times <- if (method == "isotonic") times else 0
  # All of a model's curves in one group hold at once.
  curves_per_model <- max(tabulate(series_models(study)))
  request <- list(
    smoother = method,
    df = df,
    times = times,
    level = if (simultaneous) level^(1 / curves_per_model) else level,
    simultaneous = simultaneous,
    at = at,
    seed = if (times > 0) draw_seeds() else 0
  )
  fit <- \(study, request) lapply(from_core(core_curve(study, request), call), decode_labels)
  found <- if (is.null(study$along)) fit(study, request) else fit_along(study, request, fit)
  curves <- found$curves
  what <- rep("curve", length(curves$reason))
  if (all(nzchar(curves$reason))) {
    if (is_optional) {
      note_missing(curves, what, study)
      return(NULL)
    }
    fail("{missing_sentences(curves, what, study)[[1]]}", call)
  }
  note_certain(curves)
  tails <- tail_probability(request$level)
  if (simultaneous) {
    tails <- rep(tube_tails(tails, curves$arc), curves$points)
  }
  table <- found$points
  if (simultaneous && !is.null(study$survey) && !is.null(table[["df"]])) {
    # The band rests on the covariance of all the spline's terms. As in Hotelling's T-squared, each
    # costs one of the design's degrees of freedom. Under one there would be no band.
    least <- pmax(table$df / 2, pmin(table$df, 1))
    table$df <- pmax(table$df - rep(curves$df, curves$points) - 1, least)
  }
  table[c("conf_low", "conf_high")] <- law_limits(table, tails)
  note_missing(curves, what, study)
  note_beyond(sum(is.na(table$observed) & !is.na(table[["along"]] %||% table$predicted)), study)
  about <- list(
    method = describe_curve(method, study),
    level = if (is_spline(method) || times > 0) level,
    simultaneous = simultaneous
  )
  facts <- list(
    cases = curves$cases,
    df = replace(as.integer(curves$df), nzchar(curves$reason) | !is_spline(method), NA),
    reason = curves$reason
  )
  null_band <- if (method == "isotonic") c("null_low", "null_high")
  columns <- c(
    if (!is.null(study$along)) "along",
    "predicted",
    "observed",
    "conf_low",
    "conf_high",
    null_band
  )
  new_result(study, table, columns, "calibration_curve", about, lapply(facts, rep, curves$points))
}

check_at <- function(at, study) {
  if (is.null(at)) {
    return(NULL)
  }
  axis <- study$about$axis
  if (are_levels(axis)) {
    fail("{.arg at} can't be used with levels, each of which has its point.", study$call)
  }
  if (is_temporal_value(at)) {
    at <- as_axis_numbers(at, axis, "at", study$call)
  }
  is_probability <- study$outcome$is_probability && is.null(study$along)
  is_valid <- is_plain_numeric(at) && is_whole_between(length(at), 1, 1e5) && all(is.finite(at))
  if (!is_valid || (is_probability && any(at < 0 | at > 1))) {
    wanted <- if (is_probability) "probabilities" else paste("finite", axis_noun(axis))
    stop_setting(at, "at", paste("up to 100,000", wanted), study$call)
  }
  unique(as.double(at))
}

# The tail probability at each point with which a whole curve has `tails`. By Hotelling's tube
# formula, a curve of length `arc` passes c with chance arc / (2 pi) exp(-c^2 / 2) + pnorm(-c).
tube_tails <- function(tails, arc) {
  pointwise <- tails
  for (i in 1:30) {
    crossings <- arc / (2 * pi) * exp(-critical_value(pointwise)^2 / 2)
    pointwise <- pointwise * tails / (pointwise + crossings)
  }
  pointwise
}

describe_curve <- function(method, study) {
  if (!is.null(study$along)) {
    paste(
      if (is_spline(method)) "least-squares natural spline" else "lowess",
      "along",
      valid_text(study$about$along)
    )
  } else if (is_spline(method)) {
    paste(study$outcome$splines(study$about)[[method]], "natural spline")
  } else {
    paste(method, "regression")
  }
}
