#' Calibration curves
#'
#' Estimates the mean outcome as a smooth or rising function of the prediction,
#' without bins.
#'
#' * `"spline"` regresses the outcome on a natural cubic spline of the
#'   prediction: logistic on the logit for events, least squares for numbers, and
#'   Cox (Fine-Gray with competing risks) on the complementary log-log for
#'   `Surv()`. Its band is pointwise.
#' * `"lowess"` is `stats::lowess(iter = 0)`. It has no band, and can leave 0 to
#'   1.
#' * `"isotonic"` pools adjacent violators, ties first. `null_low` and
#'   `null_high` give the pointwise band in which a calibrated model's curve
#'   would lie. It is simulated, follows [set.seed()], and is `NA` with clusters.
#'
#' @inheritParams calibration_metrics
#' @param method `"spline"`, `"lowess"` or `"isotonic"`.
#' @param times The samples behind the isotonic band; 0 leaves the band out.
#' @return A tibble with the `by` columns, `model`, `class` or `horizon` where
#'   they apply, `predicted`, `observed`, `conf_low` and `conf_high`, at about 200
#'   of the predictions. [autoplot()][autoplot.calibration_curve] draws it.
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
  check_choice(method, c("spline", "lowess", "isotonic"), call)
  check_whole(df, 1, 20, call)
  check_whole(times, 0, most_resamples, call)
  check_level(level, call)
  input <- read_input(call)
  refuse_lazy(input, "a curve")
  refuse_replicates(input)
  if (input$outcome == "survival" && method != "spline") {
    fail("Only the spline allows for censoring, so {.arg method} can't be {.val {method}}.", call)
  }
  check_result_size(length(input$series) * min(input$rows, 200 * (input$groups$size %||% 1)), call)

  times <- if (method == "isotonic") times else 0
  seed <- if (times > 0) draw_seeds() else 0
  settings <- list(smoother = method, df = df, times = times, level = level, seed = seed)
  table <- from_core(core_curve(input, settings, input$threads), call)
  what <- rep("curve", length(table$reason))
  if (all(table$reason > 0)) {
    fail("{explain_missing(table, what, input)[[1]]}", call)
  }
  if (method == "spline") {
    first <- !duplicated(table$group + table$series * (max(table$group) + 1))
    note_certain(table$certain[first], table$impossible[first])
  }
  table[c("conf_low", "conf_high")] <- spline_band(table, input, level)
  about <- list(
    method = describe_curve(method, input, table$df[table$reason == 0]),
    level = if (method == "spline" || times > 0) level,
    missing = note_missing(table, what, input)
  )
  columns <- c(
    "predicted",
    "observed",
    "conf_low",
    "conf_high",
    if (method == "isotonic") c("null_low", "null_high")
  )
  new_result(input, table, columns, "calibration_curve", about)
}

spline_band <- function(table, input, level) {
  df <- unit_df(table, input, input$outcome == "numbers")
  reach <- critical_value(tail_probability(level), df) * table$std_error
  invert <- switch(input$outcome, events = stats::plogis, numbers = identity, \(x) -expm1(-exp(x)))
  list(invert(table$linear - reach), invert(table$linear + reach))
}

describe_curve <- function(method, input, df) {
  if (method != "spline") {
    return(paste(method, "regression"))
  }
  model <- switch(
    input$outcome,
    events = "logistic",
    numbers = "least-squares",
    if (length(input$about$competing) > 0) "Fine-Gray" else "Cox"
  )
  paste(model, "natural spline with", paste(unique(range(df)), collapse = " to "), "df")
}
