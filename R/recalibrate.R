#' Repair a miscalibrated model
#'
#' Fits a map from a model's predictions to better calibrated ones. Fit it on
#' cases that the model has not seen. [fitted()] gives out-of-fold values, so
#' that a check of the repair on the same cases is honest, and
#' [predict()][predict.calibins_recalibration] repairs new predictions.
#'
#' | outcome | `method` | the map |
#' | --- | --- | --- |
#' | events | `"logistic"` (default) | a line on the logit scale |
#' | | `"intercept"` | a shift on the logit scale |
#' | | `"beta"` | logistic on `log(p)` and `-log(1 - p)`, less a term that would turn back |
#' | | `"isotonic"` | the best rising map, with its steps joined by lines |
#' | `Surv()` | `"cloglog"` (default) | a line on the complementary log-log, log(-log(1 - p)) |
#' | | `"intercept"` | a shift on that scale, which updates the baseline risk |
#' | | `"isotonic"` | as for events |
#' | classes | `"temperature"` (default) | log probabilities divided by one number |
#' | | `"multinomial"` | logistic on the log ratios to the first class; up to 30 classes |
#' | numbers | `"linear"` (default) | least squares; never negative if no outcome was |
#' | | `"isotonic"` | as for events |
#'
#' A censored outcome is fitted as weighted events at one `horizon`, which does not
#' assume proportional hazards; see [calibins-statistics].
#'
#' Two classes are repaired as one event, the second, unless a method for classes
#' is named. `predict()` still gives both columns.
#'
#' No repaired probability is exactly 0 or 1. An isotonic step without events gets
#' the chance of half a case. Predictions of exactly 0 or 1 stay in the other
#' fits, and are read as a value just inside, to which more extreme ones are
#' clipped too. That value is from 0.01 down, or half of the nearest other
#' prediction: the mildest whose log-likelihood is within 1 of the best. The fit
#' stores it, and `predict()` reads new data the same way.
#'
#' Fewer than ten cases (for `"multinomial"`, two for each coefficient), a single
#' outcome, constant predictions and separation are errors.
#'
#' @inheritParams calibration_bins
#' @param data A data frame or a survey design. Leave it out to pass vectors.
#' @param estimate One model's predictions, as in [calibration_bins()].
#' @param horizon With `Surv()`, the one time by which `estimate` is the risk.
#' @param method See Details. The default suits the outcome.
#' @param folds The folds behind `fitted()`, up to 1,000; 0 skips them. Clusters
#'   stay whole. The cases of a row with a count are dealt out separately, and it
#'   gets their mean. The folds follow [set.seed()].
#' @param type `"auto"`, `"binary"`, `"continuous"` or `"classwise"`.
#' @return A plain list of class `calibins_recalibration`, which [saveRDS()] keeps
#'   whole. Its `format` is 2, and fits of format 1 predict as they always did.
#'   Of the training data it holds only the out-of-fold values and a table of bins
#'   before and after.
#' @examples
#' fit <- MASS::qda(type ~ ., MASS::Pima.tr)
#' test <- transform(MASS::Pima.te, risk = predict(fit, MASS::Pima.te)$posterior[, "Yes"])
#'
#' set.seed(1)
#' repair <- recalibrate(test, type, risk, event = "Yes")
#' repair
#' autoplot(repair)
#' predict(repair, c(0.01, 0.5, 0.99))
#' @export
recalibrate <- function(
  data = NULL,
  truth,
  estimate,
  ...,
  method = NULL,
  folds = 10,
  by = NULL,
  event = NULL,
  type = "auto",
  weights = NULL,
  counts = NULL,
  cluster = NULL,
  logits = FALSE,
  horizon = NULL,
  censoring = "auto"
) {
  call <- environment()
  check_no_dots(..., .call = call)
  if (!identical(type, "auto")) {
    check_choice(type, setdiff(type_choices(), classifier_types), call)
  }
  check_whole(folds, 0, 1000, call)
  if (folds == 1) {
    stop_setting(folds, "folds", "0, or at least 2", call)
  }
  quosures <- enquo_given(truth, estimate, by, weights, counts, cluster)
  settings <- new_settings(call, event, type, logits, horizon, censoring)
  study <- read_study(data, quosures, settings, call)
  refuse_lazy(study, "a recalibration")
  if (length(study$models) > 1) {
    fail("{.arg estimate} must be one model, not {list_values(names(study$models))}.", call)
  }
  if (length(study$about$horizon) > 1) {
    fail("A repair is for one {.arg horizon}.", call, i = "Fit one for each.")
  }
  model <- study$models[[1]]
  outcome <- if (length(study$series) > 1) "classes" else study$outcome$name
  method <- choose_method(method, outcome, length(study$series), logits, call)

  check_class_logits(study, method)
  as_event <- outcome == "classes" && !method %in% class_repairs
  fitting <- fitting_study(study, as_event)
  columns <- lapply(if (as_event) fitting$series else study$series, `[[`, "estimate")
  found <- fit_repairs(fitting, columns, core_method(method, outcome), folds)
  groups <- found$groups
  stop_if_refused(groups, study)

  fit <- list(
    format = recalibration_format,
    method = method,
    outcome = outcome,
    about = c(study$about[c("truth", "event", "used", "dropped")], horizon = study$about$horizon),
    model = model$label,
    columns = unname(model$names[shown_columns(model)] %||% model$label),
    classes = if (outcome == "classes") study$classes,
    keys = if (!is.null(study$groups)) vec_slice(study$groups$keys, groups$group),
    maps = found$maps,
    folds = folds,
    logits = logits,
    by_position = isTRUE(model$by_position)
  )
  if (as_event) {
    fit$about$event <- study$classes[[2]]
  }
  if (folds > 0) {
    values <- found$out_of_fold
    found$out_of_fold <- NULL
    if (as_event) {
      values <- both_classes(values)
    }
    if (outcome == "classes") {
      attributes(values) <- class_attributes(values, study$classes)
    }
    fit$errors <- c(before = sum(groups$before), after = sum(groups$after)) / sum(groups$mass)
    fit$noise <- change_noise(groups)
    fit$bins <- before_and_after(study, values)
    fit$fitted <- if (study$is_trials) fold_trials(values, study$rows) else values
  }
  structure(fit, class = "calibins_recalibration")
}

# The `groups`, their `maps` and the values `out_of_fold`, for a study with one series.
fit_repairs <- function(study, columns, method, folds) {
  request <- list(method = method, folds = folds, seed = if (folds > 0) draw_seeds() else 0)
  found <- from_core(core_recalibrate(study, columns, request), study$call)
  found$groups <- decode_labels(found$groups)
  found
}

# Half the width of a 95% interval for the change in error, with Satterthwaite's degrees of freedom.
change_noise <- function(groups) {
  variances <- (groups$error / sum(groups$mass))^2
  df <- sum(variances)^2 / sum(variances^2 / groups$df)
  critical_value(0.025, if (is.finite(df)) df) * sqrt(sum(variances))
}

choose_method <- function(method, outcome, classes, logits, call) {
  methods <- methods_for(outcome, classes)
  method <- method %||% methods[[1]]
  if (identical(method, "logistic") && "cloglog" %in% methods) {
    note("For a censored outcome the line is on the complementary log-log: method \"cloglog\".")
    method <- "cloglog"
  }
  if (!is_string(method) || !method %in% methods) {
    fail(
      "For {outcome}, {.arg method} must be one of {list_values(methods)}, not {describe(method)}.",
      call,
      i = if (classes > 2 && logits) {
        "To repair one class's probability, give their softmax, and name the class as {.arg event}."
      } else if (classes > 2) {
        "To repair one class's probability, name it as {.arg event}."
      }
    )
  }
  if (method == "multinomial" && classes > 30) {
    fail(
      "The multinomial fit takes at most 30 classes, not {classes}. Use {.val temperature}.",
      call
    )
  }
  method
}

check_class_logits <- function(study, method) {
  columns <- study$models[[1]]$columns
  if (!isTRUE(study$about$logits) || length(columns) < 2) {
    return(NULL)
  }
  if (length(study$series) == 1) {
    fail("Class logits are repaired together, so {.arg event} can't be set.", study$call)
  }
  source <- memory_source(study$call, study$threads, study$models[[1]]$usable)
  if (method %in% class_repairs && source$profile(columns)$min == 0) {
    fail(
      "Class logits that differ by more than 700 can't be repaired.",
      study$call,
      i = "Divide them all by one number, here and in {.fn predict}."
    )
  }
}

# The study with one series. For classes, its outcome is the position of the true class's column or,
# `as_event`, whether that is the second.
fitting_study <- function(study, as_event) {
  if (length(study$series) == 1) {
    return(study)
  }
  model <- study$models[[1]]
  series <- study$series[[1]]
  truth <- match(model$truth, model$codes)
  if (anyNA(truth) && any(is.na(truth) & as.logical(model$usable %||% TRUE))) {
    fail("{.arg estimate} must have a column for every class in {.arg truth}.", study$call)
  }
  series[c("truth", "event_code")] <- list(truth, if (as_event) 2L)
  if (as_event) {
    series[c("estimate", "logit")] <- list(second_share(model$columns), model$logits[[2]])
  }
  revise_study(study, series = list(series))
}

fold_trials <- function(values, rows) {
  means <- rowMeans(matrix(values, rows), na.rm = TRUE)
  replace(means, is.nan(means), NA)
}

stop_if_refused <- function(groups, study) {
  first <- match(TRUE, nzchar(groups$reason))
  if (is.na(first)) {
    return(NULL)
  }
  whose <- if (is.null(study$groups)) {
    ""
  } else {
    paste(
      " the group",
      list_values(describe_keys(vec_slice(study$groups$keys, groups$group[[first]])))
    )
  }
  in_fold <- groups$in_fold[[first]] == 1
  fail(
    "Can't recalibrate{whose}{if (in_fold) ' with a fold left out' else ''}:
     {reasons[groups$reason[first]]}.",
    study$call,
    i = if (in_fold) "The fit rests on very few cases. {.code folds = 0} skips the check."
  )
}

# The bins of the predictions and of their out-of-fold values. Many classes are shown by confidence.
before_and_after <- function(study, values) {
  before <- study$models[[1]]
  before$logits <- NULL
  after <- before
  shown <- shown_columns(before)
  after$columns[shown] <- lapply(seq_along(shown), \(j) {
    if (is.matrix(values)) list(values, j) else values
  })
  models <- list(Before = before, `After (out of fold)` = after)
  about <- study$about
  is_many <- length(shown) > 10
  if (is_many) {
    about$type <- "confidence"
    models <- lapply(models, with_top_class, study$threads, study$call)
  }
  groups <- study$groups
  if (!is.null(groups)) {
    # Group names must not clash with the table's own.
    keys <- names(groups$keys)
    keys <- ifelse(keys %in% c("model", "class", bin_columns), paste0("by_", keys), keys)
    names(groups$keys) <- groups$by <- about$by <- keys
  }
  study <- revise_study(
    study,
    type = about$type,
    models = models,
    series = as_series(models, about$type),
    classes = if (!is_many) study$classes,
    groups = groups,
    about = about
  )
  new_bins(study, as_rules(10, TRUE, study$call))
}
