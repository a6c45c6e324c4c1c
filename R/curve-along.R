# Smooth curves along another variable. The smoothers are linear, so the outcomes' curve is that of
# the predictions plus that of the gaps, and only the gaps are noisy.

check_smoothing_along <- function(method, study) {
  obstacle <- if (is.null(study$along)) {
    NULL
  } else if (are_levels(study$about$axis)) {
    "levels"
  } else if (!is.null(study$time)) {
    "a variable when outcomes are censored: that is not implemented"
  } else if (method == "isotonic") {
    "a variable, with which outcomes need not rise"
  }
  if (!is.null(obstacle)) {
    fail(
      "{.code method = \"{method}\"} can't run {.arg along} {obstacle}.",
      study$call,
      i = "Use {.code method = \"cumulative\"}, or {.fn calibration_bins}."
    )
  }
}

# What `fit(study, request)` would give, with the column `along` among the points.
fit_along <- function(study, request, fit) {
  along <- as.double(study$along)
  exposure <- if (!is.null(study$exposure)) as.double(study$exposure)
  as_rate <- \(x) if (is.null(exposure)) x else x / replace(exposure, which(exposure == 0), NA)
  predictions <- lapply(study$series, \(series) as_rate(as.double(column_values(series$estimate))))
  gaps <- Map(\(series, p) as_rate(series_outcomes(series)) - p, study$series, predictions)
  # The core takes its residuals from the "prediction", which must therefore be next to nothing.
  size <- max(vapply(gaps, \(x) max(abs(x), 0, na.rm = TRUE), 0), 1e-100)
  ends <- range(along, finite = TRUE)
  shrink <- \(x) (x - mean(ends)) / max(diff(ends), 1e-300) * size * 1e-9
  place <- shrink(along)
  at <- request$at
  request$at <- if (!is.null(at)) shrink(at)
  as_numbers <- function(series, value) {
    series[c("truth", "estimate", "logit", "event_code")] <- list(value, place, NULL, NULL)
    series
  }
  numbers <- revise_study(study, outcome = outcomes()$numbers, along = NULL, bounds = c(-Inf, Inf))
  if (!is.null(exposure)) {
    numbers <- revise_study(numbers, weights = exposure * (study$weights %||% 1), exposure = NULL)
  }
  smooth <- \(values) {
    fit(revise_study(numbers, series = Map(as_numbers, study$series, values)), request)
  }
  found <- smooth(gaps)
  predicted <- smooth(predictions)$points$observed
  found$points$along <- c(at, along)[match(found$points$predicted, c(request$at, place))]

  points <- with_axis(found$points, "along", study$about$axis)
  within <- \(x) pmin(pmax(x, study$bounds[[1]]), study$bounds[[2]])
  points$observed <- within(predicted + points$observed)
  points$predicted <- if (study$outcome$is_probability) within(predicted) else predicted
  points$centre <- if (!is.null(points$centre)) predicted + points$centre
  points[c("least", "most")] <- lapply(study$bounds, rep, length(predicted))
  attr(points, "bars") <- NULL
  own <- c(constant_predictions = "constant_along", collinear = "few_along")[found$curves$reason]
  found$curves$reason[!is.na(own)] <- own[!is.na(own)]
  list(curves = found$curves, points = points)
}

series_outcomes <- function(series) {
  truth <- column_values(series$truth)
  is_event <- if (isTRUE(series$or_higher)) `>=` else `==`
  as.double(if (is.null(series$event_code)) truth else is_event(truth, series$event_code))
}

note_beyond <- function(points, study) {
  if (points > 0) {
    whose <- if (is.null(study$along)) "its predictions" else "the values of `along`"
    note("The curve is NA at ", count_of(points, "point"), " beyond ", whose, ".")
  }
}
