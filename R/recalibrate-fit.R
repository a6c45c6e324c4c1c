# Asking the core for repairs: of several methods, of each group, and of all groups as a fallback.

# The `fit_method()` with the least error out of fold, and for several methods their `comparison`.
fit_best_repair <- function(study, outcome, methods, folds, fallback, in_brief) {
  request <- new_repair_request(folds, with_errors = TRUE)
  request$in_brief <- in_brief
  request$are_logits <- study$models[[1]]$are_logits
  # The errors of two classes add up to twice that of one event.
  is_halved <- length(methods) > 1 && outcome == "classes" && length(study$series) == 2
  comparison <- vctrs::data_frame(method = methods, error = NA_real_, reason = "")
  best <- NULL
  for (i in seq_along(methods)) {
    found <- fit_method(study, outcome, methods[[i]], request, fallback)
    if (!is.null(found$refusal)) {
      comparison$reason[[i]] <- found$refusal$reason
      refusal <- if (i == 1) found$refusal else refusal
      next
    }
    if (is_halved && methods[[i]] %in% class_repairs) {
      found[c("errors", "noise")] <- lapply(found[c("errors", "noise")], `/`, 2)
    }
    comparison$error[[i]] <- found$errors[["after"]] %||% NA
    if (is.null(best) || isTRUE(comparison$error[[i]] < best$errors[["after"]])) {
      best <- found
    }
  }
  if (is.null(best)) {
    stop_refused(refusal, study)
  }
  best$comparison <- if (length(methods) > 1) comparison
  best
}

# One seed gives every method the same folds.
new_repair_request <- function(folds, with_errors = FALSE) {
  list(folds = folds, seed = if (folds > 0) draw_seeds() else 0, with_errors = with_errors)
}

# The `groups`, the `maps` of those that have one and the values `out_of_fold`, for a study with one
# series.
fit_repairs <- function(study, columns, method, request) {
  classes <- if (!isTRUE(request$in_brief)) study$classes
  found <- core_recalibrate(study, columns, classes, c(request, method = method))
  found <- from_core(found, study$call)
  found$groups <- decode_labels(found$groups)
  found
}

# A `refusal`, or else the `maps` of the `fitted_groups` and any `fallback`. With folds, also the
# values `out_of_fold`, the mean `errors` before and after, and the `noise` in their difference.
fit_method <- function(study, outcome, method, request, fallback) {
  as_event <- is_event_repair(outcome, method)
  fitting <- fitting_study(study, as_event)
  columns <- lapply(if (as_event) fitting$series else study$series, `[[`, "estimate")
  fit <- \(study, request) fit_repairs(study, columns, core_method(method, outcome), request)
  found <- fit(fitting, request)
  groups <- vctrs::new_data_frame(found$groups)
  refused <- vec_slice(groups, nzchar(groups$reason))
  scored <- vec_slice(groups, !nzchar(groups$reason))
  found[c("method", "fitted_groups")] <- list(method, scored$group)

  if (fallback && !is.null(study$groups)) {
    needs_values <- nrow(refused) > 0 && request$folds > 0
    if (needs_values) {
      request$scored <- as.integer(study$groups$lookup %in% refused$group)[study$groups$codes]
    } else {
      request$folds <- 0
    }
    pooled <- fit(revise_study(fitting, groups = NULL), request)
    if (nzchar(pooled$groups$reason)) {
      return(list(refusal = pooled$groups[c("reason", "in_fold")]))
    }
    if (needs_values) {
      borrows <- request$scored == 1
      found$out_of_fold[borrows] <- pooled$out_of_fold[borrows]
      found$fold_maps <- c(found$fold_maps, pooled$fold_maps)
      scored <- vctrs::vec_rbind(scored, vctrs::new_data_frame(pooled$groups))
    }
    keys <- vec_slice(study$groups$keys, refused$group)
    found$fallback <- list(map = pooled$maps[[1]], keys = keys, reasons = refused$reason)
  } else if (nrow(refused) > 0) {
    return(list(refusal = vec_slice(refused, 1)))
  }
  if (length(found$out_of_fold) > 0) {
    found$errors <- c(before = sum(scored$before), after = sum(scored$after)) / sum(scored$mass)
    found$noise <- change_noise(scored)
  }
  found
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

# Half the width of a 95% interval for the change in error, with Satterthwaite's degrees of freedom.
change_noise <- function(groups) {
  variances <- (groups$error / sum(groups$mass))^2
  df <- sum(variances)^2 / sum(variances^2 / groups$df)
  critical_value(0.025, if (is.finite(df)) df) * sqrt(sum(variances))
}

stop_refused <- function(refusal, study) {
  whose <- if (!is.null(study$groups) && !is.null(refusal[["group"]])) {
    paste(" the group", list_values(describe_keys(vec_slice(study$groups$keys, refusal$group))))
  } else {
    ""
  }
  in_fold <- refusal$in_fold == 1
  fail(
    "Can't recalibrate{whose}{if (in_fold) ' with a fold left out' else ''}:
     {reasons[refusal$reason]}.",
    study$call,
    i = if (in_fold) "The fit rests on very few cases. {.code folds = 0} skips the check.",
    i = if (nzchar(whose)) "{.code fallback = TRUE} gives such a group the map of all groups."
  )
}
