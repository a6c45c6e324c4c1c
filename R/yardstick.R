#' Use a calibration metric in tidymodels
#'
#' Makes a yardstick metric, for `metric_set()`, `fit_resamples()`, `tune_grid()`
#' and `select_best()`. It follows yardstick's `event_level`, groups and case
#' weights; frequency weights are counts. With more than two classes it is the
#' mean over the classes, each against the rest (`estimator = "macro"`), and is
#' refused for `accuracy` and for the metrics whose errors would cancel. With many
#' classes that mean hides overconfidence, since nearly every chance is near 0: use
#' `type = "confidence"`, whose estimator is `"multiclass"`. An `estimator` that does
#' not fit the `type` and the number of classes is an error.
#'
#' Under `type = "ordinal"` the mean is over each level or higher, which makes `brier`
#' the ranked probability score.
#'
#' yardstick has no exposure. For the same estimates, score the rates under
#' `type = "amount"`, with the exposure as case weights.
#'
#' tune finds a metric by the name that it has in the set, so assign it to a
#' variable of the metric's own name, or of the name that you give as `name`.
#'
#' @inheritParams calibration_metrics
#' @param metric A metric of [calibration_metrics()] that has a better direction,
#'   which is any but `oe_ratio`, `slope` and `uncertainty`.
#' @param outcome `"classes"` for a metric of class probabilities, or `"numbers"`
#'   for one of regression. The default is `"classes"` if the metric suits them.
#' @param type,bins,smoother,df,threshold,power As in [calibration_metrics()]. `type`
#'   settles `outcome`.
#' @param name What the results call the metric.
#' @return A yardstick metric function.
#' @examplesIf rlang::is_installed("yardstick")
#' ece <- as_yardstick_metric("ece", bins = 5)
#' scores <- yardstick::metric_set(ece, yardstick::roc_auc)
#' scores(yardstick::two_class_example, truth, Class1)
#' @export
as_yardstick_metric <- function(
  metric,
  ...,
  outcome = NULL,
  type = "auto",
  name = metric,
  bins = 10,
  smoother = "spline",
  df = 4,
  threshold = 0.5,
  power = NULL
) {
  call <- current_env()
  check_no_dots(..., .call = call)
  directed <- metric_names()[recorded(metric_names(), "better") != "Neither"]
  check_choice(maybe_missing(metric, NULL), directed, call, "metric")
  if (!is_string(name)) {
    stop_setting(name, "name", "one string", call)
  }
  check_choice(type, type_choices(), call)
  if (!is.null(power)) {
    check_power(power, type, call)
  }
  outcome <- metric_outcome(metric, outcome, type, call)
  choose_statistics(metric, outcome_obstacles(metric, outcome), "metric", call)
  check_installed("yardstick")
  spec <- list(
    metric = metric,
    power = power,
    type = if (type == "auto" && !outcome$is_probability) outcome$types[[1]] else type,
    rules = as_one_rule(bins, outcome$is_probability, call),
    options = request_options(call, smoother, df, threshold),
    direction = c(Lower = "minimize", Higher = "maximize", NearerZero = "zero")[[
      recorded(metric, "better")
    ]]
  )
  check_smoother(smoother, outcome, "smoother", call)
  if (!outcome$is_probability) {
    yardstick::new_numeric_metric(numeric_metric(name, spec), spec$direction)
  } else {
    yardstick::new_prob_metric(probability_metric(name, spec), spec$direction)
  }
}

metric_outcome <- function(metric, kind, type, call) {
  if (!is.null(kind)) {
    check_choice(kind, c("classes", "numbers"), call, "outcome")
  }
  if (type == "auto") {
    is_numbers <- (kind %||% tolower(recorded(metric, "outcomes"))) == "numbers"
    return(outcomes()[[if (is_numbers) "numbers" else "events"]])
  }
  outcome <- outcome_of_type(type)
  if (!is.null(kind) && (kind == "classes") != outcome$is_probability) {
    fail("{.code type = \"{type}\"} is not for {.code outcome = \"{kind}\"}.", call)
  }
  outcome
}

# What yardstick calls the way in which the classes are scored.
fitting_estimator <- function(type, classes) {
  if (classes == 2 && type != "top_label") {
    "binary"
  } else if (type == "confidence") {
    "multiclass"
  } else {
    "macro"
  }
}

check_estimator <- function(estimator, type, classes, call) {
  if (type == "binary" && classes > 2) {
    fail("{.code type = \"binary\"} needs two classes, not {classes}.", call)
  }
  fitting <- fitting_estimator(type, classes)
  if (!is.null(estimator) && !identical(estimator, fitting)) {
    expected <- sprintf("\"%s\" for %d classes under type \"%s\"", fitting, classes, type)
    stop_setting(estimator, "estimator", expected, call)
  }
}

probability_metric <- function(name, spec) {
  force(name)
  score <- function(
    truth,
    estimate,
    case_weights = NULL,
    na_rm = TRUE,
    event_level = "first",
    estimator = NULL,
    ...
  ) {
    call <- caller_env()
    check_choice(event_level, c("first", "second"), call)
    if (!is.factor(truth) || NCOL(estimate) != if (nlevels(truth) == 2) 1 else nlevels(truth)) {
      fail(
        "{.arg truth} must be a factor, with one column of probabilities if it has two levels
         and otherwise one for each.",
        call
      )
    }
    check_estimator(estimator, spec$type, nlevels(truth), call)
    event <- NULL
    if (nlevels(truth) == 2) {
      first <- match(event_level, c("first", "second"))
      if (spec$type %in% classifier_types) {
        estimate <- cbind(as.vector(estimate), 1 - as.vector(estimate))
        colnames(estimate) <- levels(truth)[c(first, 3 - first)]
      } else {
        event <- levels(truth)[[first]]
      }
    }
    if (is.null(event)) {
      if (spec$type != "confidence" && !recorded(spec$metric, "averages_over_classes")) {
        fail("The mean of {.val {spec$metric}} over the classes would mislead.", call)
      }
      # yardstick gives the columns in the order of the levels; names, where they tell, come first.
      named <- named_levels(colnames(estimate) %||% "", levels(truth))
      colnames(estimate) <- levels(truth)[if (anyNA(named)) seq_len(nlevels(truth)) else named]
    }
    score_metric(spec, truth, estimate, case_weights, na_rm, event = event, call = call)
  }
  function(
    data,
    truth,
    ...,
    estimator = NULL,
    na_rm = TRUE,
    event_level = "first",
    case_weights = NULL
  ) {
    scores <- yardstick::prob_metric_summarizer(
      name,
      score,
      data,
      !!enquo(truth),
      ...,
      estimator = estimator,
      na_rm = na_rm,
      event_level = event_level,
      case_weights = !!enquo(case_weights)
    )
    # yardstick's own label goes only by the number of classes.
    if (spec$type == "top_label") {
      scores$.estimator <- rep("macro", nrow(scores))
    } else if (spec$type == "confidence") {
      scores$.estimator <- sub("macro", "multiclass", scores$.estimator, fixed = TRUE)
    }
    scores
  }
}

numeric_metric <- function(name, spec) {
  force(name)
  score <- function(truth, estimate, case_weights = NULL, na_rm = TRUE, ...) {
    score_metric(spec, truth, estimate, case_weights, na_rm, call = caller_env())
  }
  function(data, truth, estimate, na_rm = TRUE, case_weights = NULL, ...) {
    yardstick::numeric_metric_summarizer(
      name,
      score,
      data,
      !!enquo(truth),
      !!enquo(estimate),
      na_rm = na_rm,
      case_weights = !!enquo(case_weights)
    )
  }
}

score_metric <- function(spec, truth, estimate, weights, na_rm, event = NULL, call) {
  has_missing <- anyNA(truth) || anyNA(estimate) || anyNA(weights)
  any_complete <- function(rows) {
    any(stats::complete.cases(truth[rows], vec_slice(estimate, rows), unclass(weights[rows])))
  }
  # The first rows nearly always show that there is something to score.
  rows <- seq_along(truth)
  if (has_missing && !(na_rm && (any_complete(utils::head(rows, 100)) || any_complete(rows)))) {
    return(NA_real_)
  }
  field <- \(arg, value) list(arg = arg, label = arg, name = arg, value = value)
  fields <- list(truth = field("truth", truth), estimate = list(field("estimate", estimate)))
  fields$weights <- if (!is.null(weights)) field("weights", weights)
  type <- if (is.null(event)) spec$type else "auto"
  study <- memory_study(
    fields,
    new_settings(call, event, type, power = spec$power),
    memory_source(call)
  )
  request <- new_request(study, spec$metric, spec$rules, spec$options, details = FALSE)
  table <- compute_statistics(study, request)
  note_missing(table, table$name, study)
  mean(table$value)
}
