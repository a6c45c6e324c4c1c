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
#' A number that is never negative has no negative curve or limit.
#'
#' @inheritParams calibration_metrics
#' @param method `"spline"`, `"lowess"`, `"isotonic"` or `"cox"`.
#' @param simultaneous Widen the band so that all of a model's curves, in one
#'   group, lie in it everywhere at once? Otherwise it holds at each point.
#' @param times The samples behind the isotonic band; 0 leaves the band out.
#' @param at The predictions at which to evaluate the curve, up to 100,000 of them.
#'   They are probabilities also under `logits = TRUE`. A curve is `NA` beyond the
#'   predictions that it was fitted to.
#' @return A tibble with the `by` columns, `model`, `class` or `horizon` where
#'   they apply, `predicted`, `observed`, `conf_low` and `conf_high`, by default at
#'   about 200 of the predictions. [autoplot()][autoplot.calibration_curve] draws it.
#' @examples
#' fit <- glm(type ~ glu + bmi + age, binomial, MASS::Pima.tr)
#' risk <- predict(fit, MASS::Pima.te, "response")
#'
#' autoplot(calibration_curve(MASS::Pima.te, type, risk, event = "Yes"))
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
  logits = FALSE,
  horizon = NULL,
  censoring = "auto",
  level = 0.95,
  simultaneous = FALSE
) {
  call <- environment()
  check_no_dots(..., .call = call)
  check_choice(method, smoothers, call)
  check_whole(df, 1, 20, call)
  check_whole(times, 0, most_resamples, call)
  check_level(level, call)
  check_flag(simultaneous, call)
  if (simultaneous && method == "lowess") {
    fail("A lowess curve has no band, so {.arg simultaneous} can't be set.", call)
  }
  quosures <- enquo_given(truth, estimate, by, weights, counts, cluster)
  settings <- new_settings(call, event, type, logits, horizon, censoring)
  study <- read_study(data, quosures, settings, call)
  refuse_lazy(study, "a curve")
  check_smoother(method, study$outcome, "method", call)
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
  points <- if (is.null(at)) min(200, study$rows / group_count(study)) else length(at)
  check_result_size(length(study$series) * group_count(study) * points, call)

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
  found <- lapply(from_core(core_curve(study, request), call), decode_labels)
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
  table[c("conf_low", "conf_high")] <- law_limits(table, tails)
  note_missing(curves, what, study)
  beyond <- sum(is.na(table$observed) & !is.na(table$predicted))
  if (beyond > 0) {
    note("The curve is NA at ", count_of(beyond, "point"), " beyond its predictions.")
  }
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
  columns <- c("predicted", "observed", "conf_low", "conf_high", null_band)
  new_result(study, table, columns, "calibration_curve", about, lapply(facts, rep, curves$points))
}

check_at <- function(at, study) {
  if (is.null(at)) {
    return(NULL)
  }
  is_probability <- study$outcome$is_probability
  is_valid <- is_plain_numeric(at) && is_whole_between(length(at), 1, 1e5) && all(is.finite(at))
  if (!is_valid || (is_probability && any(at < 0 | at > 1))) {
    wanted <- if (is_probability) "probabilities" else "finite numbers"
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
  if (is_spline(method)) {
    paste(study$outcome$splines(study$about)[[method]], "natural spline")
  } else {
    paste(method, "regression")
  }
}
