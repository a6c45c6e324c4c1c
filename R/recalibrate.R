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
#' | | `"vector"` | a bias and a scale for each class, shrunk toward temperature scaling |
#' | | `"multinomial"` | logistic on the log ratios to the first class; up to 30 classes |
#' | numbers | `"linear"` (default) | least squares; never negative if no outcome was |
#' | | `"isotonic"` | as for events |
#' | counts, amounts | `"log_linear"` (default) | a quasi-Poisson regression on `log(p)` |
#' | | `"scale"` | multiplies by observed over expected |
#' | | `"isotonic"` | as for events |
#'
#' With an `exposure`, the map is from rate to rate, and the repaired values are
#' totals again. `predict()` then needs that column too, except for `"scale"`.
#'
#' A censored outcome is fitted as weighted events at one `horizon`, which does not
#' assume proportional hazards; see [calibins-statistics].
#'
#' `"vector"` gives class k a chance in proportion to exp(bias + scale * log(p)). The
#' classes' scales, and their levels at the mean log probability of the true class,
#' have normal priors about their means. The two spreads are estimated from the
#' data, and each must add 2 to the marginal log-likelihood. So where the classes
#' look alike, or have too few cases to tell, it is temperature scaling. A class
#' needs no case. A map's `prior` holds that mean and the two spreads.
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
#' outcome, constant predictions and separation are errors, unless another `method`
#' or the `fallback` takes over.
#'
#' @inheritParams calibration_bins
#' @param event,logits,exposure,censoring How to read `truth` and
#'   `estimate`; see [calibration_bins()].
#' @param weights,counts,cluster Sampling weights, repeats of rows, and clusters.
#' @param data A data frame or a survey design. Leave it out to pass vectors.
#' @param estimate One model's predictions, as in [calibration_bins()].
#' @param horizon With `Surv()`, the one time by which `estimate` is the risk.
#' @param method See Details. The default suits the outcome. Several are fitted on
#'   the same folds, and the one with the least Brier score, squared error or
#'   deviance out of fold is kept, for all groups. Having won, its score is a little
#'   optimistic.
#' @param fallback With `by`, should a group that can't be fitted, or that
#'   `predict()` meets for the first time, get the map of all groups together?
#'   Otherwise either is an error.
#' @param folds The folds behind `fitted()`, up to 1,000; 0 skips them. Clusters
#'   stay whole. The cases of a row with a count are dealt out separately, and it
#'   gets their mean. The folds follow [set.seed()].
#' @param type `"auto"`, `"binary"`, `"continuous"`, `"count"`, `"amount"` or
#'   `"classwise"`. Under `"ordinal"` too, the classes' own chances are repaired.
#' @param power For counts and amounts, that of the deviance by which the repair is
#'   judged, as in [calibration_metrics()]. It does not change the map.
#' @return A plain list of class `calibins_recalibration`, which [saveRDS()] keeps
#'   whole. Its `format` is 2, and fits of format 1 predict as they always did.
#' Of the training data it holds only the out-of-fold values and a table of bins
#'   before and after. With over ten classes it may keep the predictions instead, from
#'   which `fitted()` makes those values. With several methods, `comparison` has their scores.
#' @examples
#' fit <- MASS::qda(type ~ ., MASS::Pima.tr)
#' test <- transform(MASS::Pima.te, risk = predict(fit, MASS::Pima.te)$posterior[, "Yes"])
#'
#' set.seed(1)
#' repair <- recalibrate(test, type, risk, event = "Yes")
#' repair
#' autoplot(repair)
#' predict(repair, c(0.01, 0.5, 0.99))
#'
#' recalibrate(test, type, risk, event = "Yes", method = c("logistic", "beta", "isotonic"))
#' @export
recalibrate <- function(
  data = NULL,
  truth,
  estimate,
  ...,
  method = NULL,
  folds = 10,
  by = NULL,
  fallback = FALSE,
  event = NULL,
  type = "auto",
  weights = NULL,
  counts = NULL,
  cluster = NULL,
  exposure = NULL,
  logits = FALSE,
  horizon = NULL,
  censoring = "auto",
  power = NULL
) {
  call <- environment()
  check_no_dots(..., .call = call)
  if (!identical(type, "auto")) {
    check_choice(type, setdiff(type_choices(), classifier_types), call)
    check_no_ordinal_event(type, event, call)
    type <- if (type == "ordinal") "classwise" else type
  }
  check_whole(folds, 0, 1000, call)
  if (folds == 1) {
    stop_setting(folds, "folds", "0, or at least 2", call)
  }
  check_flag(fallback, call)
  quosures <- enquo_given(truth, estimate, by, weights, counts, cluster, exposure)
  settings <- new_settings(call, event, type, logits, horizon, censoring, power)
  settings$keeps_class_logits <- TRUE
  study <- read_study(data, quosures, settings, call)
  refuse_lazy(study, "a recalibration")
  if (length(study$models) > 1) {
    fail("{.arg estimate} must be one model, not {list_values(names(study$models))}.", call)
  }
  if (length(study$about$horizon) > 1) {
    fail(
      "A repair is for one {.arg horizon}; a joint one is not implemented.",
      call,
      i = "Fit one for each."
    )
  }
  model <- study$models[[1]]
  outcome <- if (length(study$series) > 1) "classes" else study$outcome$name
  methods <- choose_methods(method, outcome, length(study$series), logits, call)
  if (length(methods) > 1 && folds == 0) {
    fail("Several methods are compared out of fold, so {.arg folds} can't be 0.", call)
  }
  check_class_logits(study, methods)
  # In a data.table even a matrix may be changed in place, so a fit can't share it.
  in_brief <- length(study$series) > few_classes &&
    is.null(study$counts) &&
    !inherits(data, "data.table")
  found <- fit_best_repair(study, outcome, methods, folds, fallback, in_brief)
  as_event <- is_event_repair(outcome, found$method)

  fit <- list(
    format = recalibration_format,
    method = found$method,
    outcome = outcome,
    about = c(study$about[c("truth", "event", "used", "dropped")], horizon = study$about$horizon),
    model = model$label,
    columns = unname(model$names[shown_columns(model)] %||% model$label),
    classes = if (outcome == "classes") study$classes,
    keys = if (!is.null(study$groups)) vec_slice(study$groups$keys, found$fitted_groups),
    maps = found$maps,
    folds = folds,
    logits = logits,
    by_position = isTRUE(model$by_position)
  )
  fit$about$non_events <- study$about$non_events
  fit$about$power <- study$about$power
  if (!is.null(study$exposure)) {
    written <- quosures$exposure
    fit$exposure <- extracted_name(quo_get_expr(written), quo_get_env(written)) %||%
      study$about$exposure
  }
  fit <- c(fit, storable_expressions(fit, quosures, data, call))
  fit$comparison <- found$comparison
  fit$fallback <- found$fallback
  if (length(fit$fallback$reasons) > 0) {
    note(paste(describe_fallback(fit), collapse = "\n"))
  }
  if (as_event) {
    fit$about$event <- study$classes[[2]]
  }
  if (folds > 0) {
    fit[c("errors", "noise")] <- found[c("errors", "noise")]
    fit <- c(
      fit,
      if (in_brief) keep_fold_maps(found, study) else keep_values(found, study, as_event)
    )
  }
  structure(fit, class = "calibins_recalibration")
}

choose_methods <- function(methods, outcome, classes, logits, call) {
  if (!is.character(methods) || length(methods) < 2) {
    return(choose_method(methods, outcome, classes, logits, call))
  }
  unique(vapply(unique(methods), choose_method, "", outcome, classes, logits, call))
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
      "The multinomial fit takes at most 30 classes, not {classes}. Use {.val vector}.",
      call
    )
  }
  method
}

check_class_logits <- function(study, methods) {
  columns <- study$models[[1]]$columns
  if (!isTRUE(study$about$logits) || length(columns) < 2) {
    return(NULL)
  }
  if (length(study$series) == 1) {
    fail("Class logits are repaired together, so {.arg event} can't be set.", study$call)
  }
  source <- memory_source(study$call, study$threads, study$models[[1]]$usable)
  are_chances <- !isTRUE(study$models[[1]]$are_logits)
  if (are_chances && any(methods %in% class_repairs) && source$profile(columns)$min == 0) {
    fail(
      "Class logits that differ by more than 700 can't be repaired.",
      study$call,
      i = "Divide them all by one number, here and in {.fn predict}."
    )
  }
}
