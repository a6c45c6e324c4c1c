#' Pool over imputations or studies
#'
#' Takes a result that was computed with `by`, or results that were bound with a
#' label, and pools over that column. Its other groups, models, classes and horizons
#' stay apart.
#'
#' O/E is pooled on the log scale. The AUC, concordance and shares such as sensitivity
#' are pooled on the logit, and the rest as they are. Metrics without a standard error,
#' and those that noise inflates, such as `ece`, are averaged and get no interval.
#' The header counts the groups that had no estimate.
#'
#' @section Imputations:
#' `"imputations"` is Rubin's rules, for metrics, bins, curves, net benefit and the
#' averages of [calibration_validate()]. It leaves out `.imp == 0`, which is mice's
#' incomplete data.
#'
#' Metrics and net benefit get Barnard and Rubin's degrees of freedom, as in
#' `mice::pool.scalar()`. For bins and curves, under weights or clusters, and where an
#' interval reaches much further than its standard error says, the rules are applied to each
#' side of the groups' own intervals. That keeps their allowances for few events, skew and few
#' clusters.
#'
#' Bins are pooled by their number, and not on the logit, so that their totals still add
#' up. Curves are interpolated over the predictions that all imputations reach,
#' unless they share a grid already.
#'
#' @section Studies:
#' `"studies"` is a random-effects meta-analysis of metrics, by REML with Hartung and
#' Knapp's interval, as in `metafor::rma(test = "knha")`. A study without a standard
#' error on the pooling scale, such as one with an AUC of 1, is left out,
#' and named. Studies with fewer than about ten events can bias the result and make its
#' intervals too narrow, so merge such centres; the header says when most are that small. With few
#' studies, `tau` and the prediction interval are very uncertain.
#'
#' That weighting would bias a share at a threshold, such as sensitivity, if some study has under
#' ten cases on one side of it. Such a share is pooled from its counts, by a binomial likelihood
#' with normal logits (Stijnen et al. 2010, *Statistics in Medicine* 29), which leaves no study out.
#' So is O/E, by a Poisson likelihood, if most studies have under ten events or non-events.
#'
#' With both imputations and studies, pool over the imputations first.
#'
#' @inheritParams calibration_bins
#' @param x A result with groups. It may have been filtered or bound.
#' @param over The column to pool over.
#' @param method `"imputations"`, which is the default when `over` is `.imp`, or
#'   `"studies"`. Any other column with "imp" in its name needs it to be said.
#' @param level The confidence level. The default is that of `x`.
#' @return For `"imputations"`, a result like `x` without the column `over`, which prints and
#'   plots as `x` does.
#'
#'   For `"studies"`, a tibble:
#'
#' | column | meaning |
#' | --- | --- |
#' | `metric`, `n_studies` | the metric, and the studies behind it |
#' | `estimate`, `conf_low`, `conf_high`, `std_error` | for the average study |
#' | `tau` | the standard deviation between studies, on the pooling scale |
#' | `pred_low`, `pred_high` | where a new study's true value would lie, by t on `n_studies - 2` |
#' | `p_heterogeneity` | of Cochran's Q |
#' @examples
#' people <- subset(survival::flchain, sample.yr < 2002)
#' people$risk <- fitted(glm(death ~ age + sex, binomial, people))
#' years <- calibration_metrics(people, death, risk, by = sample.yr, metrics = c("oe_ratio", "auc"))
#' pooled <- calibration_pool(years, sample.yr, "studies")
#' pooled
#' autoplot(pooled)
#' @examplesIf rlang::is_installed("mice")
#' imputed <- mice::complete(mice::mice(MASS::Pima.tr2, seed = 1, printFlag = FALSE), "long")
#' imputed$risk <- predict(glm(type ~ ., binomial, MASS::Pima.te), imputed, "response")
#' bins <- calibration_bins(imputed, type, risk, by = .imp, event = "Yes", bins = 5)
#' autoplot(calibration_pool(bins, .imp))
#' @order 1
#' @export
calibration_pool <- function(x, over, method = NULL, ..., level = NULL) {
  call <- environment()
  check_no_dots(..., .call = call)
  x <- rethrow(maybe_missing(x, NULL), "Can't evaluate {.arg x}.", call)
  if (!inherits(x, "calibins_result")) {
    fail(
      "{.arg x} must be a result such as that of {.fn calibration_metrics}, not {describe(x)}.",
      call
    )
  }
  if (!is.null(level)) {
    check_level(level, call)
  }
  over <- choose_over(enquo(over), read_result(x), call)
  is_guessed <- is.null(method)
  method <- choose_pooling(method, over, result_class(x), call)
  is_zero <- method == "imputations" & as.character(x[[over]]) %in% "0"
  if (over == ".imp") {
    x <- x[!as.character(x$.imp) %in% "0", ]
  } else if (any(is_zero)) {
    note("Imputation 0 is pooled too. If it is mice's incomplete data, filter it out.")
  }
  if (nrow(x) == 0) {
    fail("There are no rows to pool.", call)
  }
  pool <- read_pool(x, over, method, call)
  check_something_shared(pool)
  is_alike <- count_distinct(pool$facts$cases) == 1 && max(pool$member) > 1
  if (is_guessed && method == "studies" && is_alike) {
    note(
      "Every group has the same number of cases. ",
      "If they are imputations, use `method = \"imputations\"`."
    )
  }
  finish <- if (method == "studies") pool_studies else pool_imputations
  # Tables that were bound but are not pooled together keep their own headers.
  parts <- lapply(unname(split(seq_along(pool$line), pool$lead)), function(rows) {
    part <- slice_pool(pool, rows)
    part$level <- level %||% part$about$level
    pooled_result(part, finish(part))
  })
  if (length(parts) == 1) parts[[1]] else do.call(rbind, parts)
}

choose_over <- function(quosure, result, call) {
  measures <- unlist(lapply(result$calls, `[[`, "columns"))
  offered <- setdiff(names(result$data), c("model", "class", "horizon", measures))
  offered <- union(intersect(by_columns(result$calls), names(result$data)), offered)
  offered <- setdiff(offered, "model")
  hint <- if (length(offered) == 0) {
    "Compute {.arg x} with {.arg by}, or bind results with {.code bind_rows(.id = )}."
  } else {
    "It can be {list_values(offered)}."
  }
  if (quo_is_missing(quosure)) {
    fail("{.arg over} must be supplied.", call, i = hint)
  }
  name <- if (quo_is_symbol(quosure)) as_name(quosure) else ""
  if (!name %in% names(result$data)) {
    select <- \() names(tidyselect::eval_select(quosure, result$data, allow_rename = FALSE))
    name <- tryCatch(if (nzchar(name)) eval_tidy(quosure) else select(), error = \(cnd) NULL)
    name <- if (is_string(name)) name else as_label(quosure)
  }
  if (!name %in% offered) {
    fail("{.arg over} must be one column of groups, not {list_values(name)}.", call, i = hint)
  }
  name
}

pooled_classes <- list(
  imputations = paste0("calibration_", c("metrics", "bins", "curve", "benefit", "validate")),
  studies = "calibration_metrics"
)

choose_pooling <- function(method, over, class, call) {
  if (is.null(method) && over != ".imp" && grepl("(?i)imp", valid_text(over), perl = TRUE)) {
    fail(
      "Is {list_values(over)} a column of imputations or of studies?",
      call,
      i = "Say so with {.code method = \"imputations\"} or {.code method = \"studies\"}."
    )
  }
  method <- method %||% if (over == ".imp") "imputations" else "studies"
  check_choice(method, names(pooled_classes), call)
  if (class == "calibration_cumulative") {
    fail("Pooling cumulative curves is not implemented. Pool bins instead.", call)
  }
  if (!class %in% pooled_classes[[method]]) {
    fail(
      "Pooling over {method} is not implemented for {.fn {class}}. It takes the result of
       {.or {.fn {pooled_classes[[method]]}}}.",
      call,
      i = if (class %in% pooled_classes$imputations) {
        "If the groups are imputations, use {.code method = \"imputations\"}."
      } else if (class == "calibration_pool") {
        "Pool over the imputations first."
      }
    )
  }
  method
}
