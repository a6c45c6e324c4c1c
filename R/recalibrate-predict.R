#' Use a recalibration
#'
#' * `predict()` repairs new predictions. A missing one stays missing. Exactly 0
#'   and 1 are read as they were in fitting, and the isotonic map is level beyond
#'   the range that it was fitted on. Class probabilities are scaled to sum to 1.
#'   Groups are matched by value. A fit made with `logits = TRUE` expects logits.
#' * `fitted()` gives each training row's out-of-fold value, and `NA` for a row
#'   that was dropped.
#' * `augment()` adds one or the other to a data frame, as `.fitted`. If the frame
#'   has tidymodels' `.pred_class`, that becomes the most probable class after the
#'   repair. The model's own probabilities stay, for comparison.
#' * `tidy()` gives the coefficients with their `std_error`, or the corners of the
#'   isotonic map. A fallback's rows have missing keys, and `fallback` is `TRUE`.
#'   Beside a `slope`, the term `intercept` is the metric `joint_intercept`.
#' * `autoplot()` shows the bins before and, out of fold, after.
#'
#' @section Expressions:
#' A fit made from `plogis(lp)`, or with `by = c(old = age > 65)`, makes those from
#' the columns `lp` and `age` of `new_data`. It stores the expression as text, with
#' the values of any constants. It can't store one that calls a function of your
#' own, uses an object outside the data, or depends on other rows, as `rank(x)`
#' does. Then `new_data` needs the finished column, under a name that no raw one had.
#'
#' @section Databases:
#' On a lazy table, `predict()` and `augment()` return that table with `.fitted`
#' added, or for classes `.fitted_<class>`. [dplyr::show_query()] prints the SQL,
#' which needs no R and changes nothing in the database. Where a data frame would
#' get an error, for a group that was never seen or a prediction that is out of
#' range, the SQL gives `NULL`. The first 10,000 rows are checked for both, with a
#' message, which also counts those that get the fallback. Text keys must match
#' exactly, whatever the collation. A key made by a function such as `substr()` is
#' checked against R on the table's different values, and refused if it differs.
#'
#' sparklyr takes a dot in a name for a separator. To use `.fitted` in further verbs
#' there, connect with `sparklyr.dplyr.period.splits = FALSE`.
#'
#' @section Standard errors:
#' For unweighted, independent events and classes they are the likelihood's, as in
#' [glm()]. Otherwise they are the sandwich's, as in the survey package, which allows
#' for weights, clusters, censoring and unequal variances. Those of `"vector"` are
#' posterior standard deviations, given the amount of shrinkage; with over 50 classes
#' they leave out the covariances between classes. Fits of format 1 may have none.
#'
#' @param object,x A result of [recalibrate()].
#' @param new_data A vector of predictions, a matrix with a named column for each
#'   class (or one row of it), or a data frame or lazy table with the columns that were
#'   fitted, including those of `by` and `exposure`. Nothing is looked up elsewhere.
#' @param data The training data, to which `augment()` adds the out-of-fold values.
#' @param ... For `autoplot()`, passed to [autoplot.calibration_bins()]. Otherwise
#'   must be empty.
#' @return `predict()` and `fitted()` give a vector, or for classes a matrix whose
#'   rows sum to 1. `tidy()` and `augment()` give a tibble, and `autoplot()` a
#'   ggplot. A lazy table gives a lazy table.
#' @examples
#' diamonds <- ggplot2::diamonds
#' diamonds$guess <- 5000 * diamonds$carat
#' repair <- recalibrate(diamonds, price, guess, by = cut)
#'
#' tidy(repair)
#' augment(repair, diamonds[1:3, c("cut", "guess")])
#' @importFrom stats predict fitted
#' @export
predict.calibins_recalibration <- function(object, new_data, ...) {
  call <- current_env()
  check_no_dots(..., .call = call)
  object <- read_fit(object, call)
  if (missing(new_data) || is.null(new_data)) {
    fail("{.arg new_data} is missing.", call, i = "{.fn fitted} gives the out-of-fold values.")
  }
  if (is_lazy(new_data)) {
    return(predict_lazily(object, new_data, call))
  }
  source <- memory_source(call)
  traits <- object$traits
  of_classes <- object$outcome == "classes"
  field <- read_new_predictions(object, new_data, source)
  if (traits$is_probability) {
    logits <- isTRUE(object$logits)
    hints <- if (of_classes) class_hints else log_odds_hints
    field <- expect_probabilities(field, choose_link(logits, of_classes), source, hints)
    field <- apply_link(if (logits) keep_class_logits(field) else field, source)
  }
  groups <- new_groups(object, new_data, call)
  as_event <- traits$as_event
  of_logits <- traits$of_logits
  columns <- if (of_logits) {
    utils::tail(field$logits, 1)
  } else if (as_event) {
    list(second_share(field$columns))
  } else {
    field$columns
  }
  are_logits <- of_logits || isTRUE(field$are_logits)
  repair <- function(columns) {
    classes <- object$classes
    from_core(
      core_predict(
        columns,
        traits$method,
        are_logits,
        traits$maps,
        groups,
        classes,
        source$threads
      ),
      call
    )
  }
  if (traits$is_rate) {
    return(repair_totals(object, field, new_data, repair, source))
  }
  values <- repair(columns)
  if (as_event) both_classes(values, object$classes) else values
}

# `repair` is for rates. Where nothing is predicted, or nothing is exposed, the total is 0.
repair_totals <- function(fit, field, new_data, repair, source) {
  call <- source$call
  check_sign <- function(field) {
    if (field$profile$min < 0) {
      stop_values(field, "must be zero or more, never negative", 0, Inf, source)
    }
  }
  check_sign(field)
  totals <- column_values(field$columns[[1]])
  exposure <- 1
  if (fit$traits$needs_exposure) {
    name <- fit[["exposure"]]
    if (!is.data.frame(new_data)) {
      fail(
        "The fit has an exposure, so {.arg new_data} must be a data frame with
         {list_values(name)}.",
        call
      )
    }
    mask <- with_made_columns(fit, "exposure", new_data, call)
    if (!name %in% names(mask)) {
      stop_no_columns(fit, "exposure", name, names(mask), call)
    }
    exposure <- read_numbers(column_field(name, "new_data", mask, call), source)
    check_sign(exposure)
    exposure <- as.vector(exposure$value)
  }
  replace(repair(list(totals / exposure)) * exposure, which(totals * exposure == 0), 0)
}

# The columns of `new_data` that the fit repairs, in its order.
read_new_predictions <- function(fit, new_data, source) {
  call <- source$call
  field <- new_predictions(fit, new_data, call)
  if (is.double(field$value) && is.null(attributes(field$value)) && fit$outcome != "classes") {
    field$columns <- list(field$value)
    return(c(field, list(profile = profile_numbers(field, source))))
  }
  field <- reshape_estimate(field, count_new_rows(fit, field$value), call)
  field <- read_estimates(list(field), source)[[1]]
  if (fit$outcome == "classes") {
    is_as_fitted <- isTRUE(fit$by_position) && length(field$columns) == length(fit$classes)
    field$names <- field$names %||% if (is_as_fitted) fit$columns
    field$columns <- field$columns[class_columns(fit, field$names, call)]
  } else if (length(field$columns) > 1) {
    # One class's logit means nothing without the others.
    own <- if (isTRUE(fit$logits)) NA else match(fit$columns, field$names)
    if (is.na(own)) {
      fail("{.arg new_data} must be one column of predictions, not {length(field$columns)}.", call)
    }
    field$columns <- field$columns[own]
    field$profile <- profile_numbers(field, source)
  }
  field
}

new_predictions <- function(fit, new_data, call) {
  value <- new_data
  if (is.data.frame(new_data)) {
    mask <- with_made_columns(fit, "estimate", new_data, call)
    has_classes <- fit$outcome == "classes"
    # Classes may have come as one matrix column, or as a column each.
    wanted <- if (has_classes && NCOL(mask[[fit$model]]) > 1) fit$model else fit$columns
    if (has_classes && !all(wanted %in% names(mask))) {
      wanted <- names(mask)[class_columns(fit, names(mask), call)]
    } else if (!all(wanted %in% names(mask))) {
      stop_no_columns(fit, "estimate", wanted, names(mask), call)
    }
    check_unambiguous(wanted, mask, call)
    value <- if (length(wanted) == 1) mask[[wanted]] else vctrs::new_data_frame(mask[wanted])
  } else if (fit$outcome == "classes" && is_bare_numeric(value) && !is.null(names(value))) {
    # One case, as a row of a matrix comes.
    value <- t(value)
  }
  list(arg = "new_data", name = "new_data", value = value)
}

# The cases of a matrix that has a row for each class, and otherwise NA.
count_new_rows <- function(fit, value) {
  if (!is.matrix(value)) {
    return(NA)
  }
  has_classes <- function(side) {
    names <- dimnames(value)[[side]]
    all(fit$columns %in% names) ||
      (isTRUE(fit$by_position) && is.null(names) && dim(value)[[side]] == length(fit$columns))
  }
  if (has_classes(1) && !has_classes(2)) ncol(value) else NA
}

# The position of each row's group among the fit's.
new_groups <- function(fit, new_data, call) {
  if (is.null(fit$keys)) {
    return(NULL)
  }
  names <- names(fit$keys)
  if (!is.data.frame(new_data)) {
    fail(
      "The fit has groups, so {.arg new_data} must be a data frame with {list_values(names)}.",
      call
    )
  }
  mask <- with_made_columns(fit, "by", new_data, call)
  if (!all(names %in% names(mask))) {
    stop_no_columns(fit, "by", names, names(mask), call)
  }
  if (nrow(new_data) == 0) {
    return(integer())
  }
  groups <- read_new_groups(mask[names], call)
  positions <- \(keys) vctrs::new_data_frame(Map(match_key, keys[names], fit$keys))
  found <- vctrs::vec_match(positions(groups$keys), positions(fit$keys))
  if (!is.null(fit$fallback)) {
    found[is.na(found)] <- length(fit$maps) + 1L
  } else if (anyNA(found)) {
    fail(
      "{.arg new_data} has groups that the fit has not seen:
       {list_values(describe_keys(vec_slice(groups$keys, is.na(found))))}.",
      call,
      i = "A fit with {.code fallback = TRUE} gives them the map of all groups."
    )
  }
  found[groups$lookup][groups$codes]
}

#' @rdname predict.calibins_recalibration
#' @export
fitted.calibins_recalibration <- function(object, ...) {
  call <- current_env()
  check_no_dots(..., .call = call)
  check_folds(object, call)
  if (is.null(object$held_out)) object$fitted else held_out_values(object, call)
}

check_folds <- function(fit, call) {
  read_fit(fit, call)
  if (fit$folds == 0) {
    fail("There are no out-of-fold values, because the fit has {.code folds = 0}.", call)
  }
}

#' @importFrom generics augment
#' @export
generics::augment

#' @rdname predict.calibins_recalibration
#' @export
augment.calibins_recalibration <- function(x, new_data = NULL, ..., data = NULL) {
  call <- current_env()
  check_no_dots(..., .call = call)
  if (!is.null(new_data) && !is.null(data)) {
    fail("Give {.arg new_data} or {.arg data}, not both.", call)
  }
  if (is_lazy(data)) {
    fail("A lazy table has no row order, so pass it as {.arg new_data}.", call)
  }
  if (is_lazy(new_data)) {
    return(predict_lazily(read_fit(x, call), new_data, call, with_class = TRUE))
  }
  values <- if (is.null(new_data)) fitted(x) else predict(x, new_data)
  table <- new_data %||% data
  if (!is.null(data) && NROW(data) != NROW(values)) {
    fail("{.arg data} must have the {count_of(NROW(values), 'row')} that were fitted.", call)
  }
  columns <- if (is.data.frame(table)) as.list(table)[names(table)] else list()
  columns[[".fitted"]] <- values
  columns[[".pred_class"]] <- repaired_class(x, columns, values)
  augmented <- tibble::new_tibble(columns, nrow = NROW(values))
  is_grouped <- inherits(table, c("grouped_df", "rowwise_df")) && is_installed("dplyr")
  if (is_grouped) dplyr::dplyr_reconstruct(augmented, table) else augmented
}
