#' Use a recalibration
#'
#' * `predict()` repairs new predictions. A missing one stays missing. Exactly 0
#'   and 1 are read as they were in fitting, and the isotonic map is level beyond
#'   the range that it was fitted on. Class probabilities are scaled to sum to 1.
#'   Groups are matched by value. A fit made with `logits = TRUE` expects logits.
#' * `fitted()` gives each training row's out-of-fold value, and `NA` for a row
#'   that was dropped.
#' * `augment()` adds one or the other to a data frame, as `.fitted`.
#' * `tidy()` gives the coefficients, or the corners of the isotonic map.
#' * `autoplot()` shows the bins before and, out of fold, after.
#'
#' @param object,x A result of [recalibrate()].
#' @param new_data A vector of predictions, a matrix with a named column for each
#'   class, or a data frame with the columns that were fitted, including those of
#'   `by`. Nothing is looked up elsewhere.
#' @param data The training data, to which `augment()` adds the out-of-fold values.
#' @param ... For `autoplot()`, passed to [autoplot.calibration_bins()]. Otherwise
#'   must be empty.
#' @return `predict()` and `fitted()` give a vector, or for classes a matrix whose
#'   rows sum to 1. `tidy()` and `augment()` give a tibble, and `autoplot()` a
#'   ggplot.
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
  source <- memory_source(call)
  logits <- isTRUE(object$logits)
  of_classes <- object$outcome == "classes"
  field <- read_new_predictions(object, new_data, source)
  if (repairs_probabilities(object)) {
    hints <- if (of_classes) class_hints else log_odds_hints
    field <- expect_probabilities(field, choose_link(logits, of_classes), source, hints)
    field <- apply_link(field, source)
  }
  groups <- new_groups(object, new_data, call)
  as_event <- of_classes && !object$method %in% class_repairs
  # Only the fits of events read logits as they are.
  of_logits <- logits && (as_event || isTRUE(outcome_of(object)$is_binary))
  method <- core_method(object$method, object$outcome)
  columns <- if (of_logits) {
    utils::tail(field$logits, 1)
  } else if (as_event) {
    list(second_share(field$columns))
  } else {
    field$columns
  }
  values <- from_core(
    core_predict(columns, method, of_logits, object$maps, groups, source$threads),
    call
  )
  if (as_event) {
    values <- both_classes(values)
  }
  if (of_classes) {
    attributes(values) <- class_attributes(values, object$classes)
  }
  values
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
    mask <- data_mask(new_data, call)
    has_classes <- fit$outcome == "classes"
    # Classes may have come as one matrix column, or as a column each.
    wanted <- if (has_classes && NCOL(mask[[fit$model]]) > 1) fit$model else fit$columns
    if (has_classes && !all(wanted %in% names(mask))) {
      wanted <- names(mask)[class_columns(fit, names(mask), call)]
    } else if (!all(wanted %in% names(mask))) {
      fail(
        "{.arg new_data} has no column {list_values(fit$columns)}.",
        call,
        i = "Add that column, or pass the predictions as a vector."
      )
    }
    check_unambiguous(wanted, mask, call)
    value <- if (length(wanted) == 1) mask[[wanted]] else vctrs::new_data_frame(mask[wanted])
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

class_columns <- function(fit, names, call) {
  found <- match(fit$columns, names)
  if (anyNA(found)) {
    found <- match(seq_along(fit$classes), named_levels(names %||% "", fit$classes))
  }
  if (anyNA(found)) {
    fail("{.arg new_data} has no column named for {list_values(fit$classes[is.na(found)])}.", call)
  }
  found
}

# The position of each row's group among the fit's.
new_groups <- function(fit, new_data, call) {
  if (is.null(fit$keys)) {
    return(NULL)
  }
  names <- names(fit$keys)
  if (!is.data.frame(new_data) || !all(names %in% names(new_data))) {
    fail(
      "The fit has groups, so {.arg new_data} must be a data frame with {list_values(names)}.",
      call
    )
  }
  if (nrow(new_data) == 0) {
    return(integer())
  }
  groups <- read_groups(column_fields(names, "new_data", data_mask(new_data, call), call), "", call)
  positions <- \(keys) vctrs::new_data_frame(Map(match_key, keys[names], fit$keys))
  found <- vctrs::vec_match(positions(groups$keys), positions(fit$keys))
  if (anyNA(found)) {
    unseen <- describe_keys(vec_slice(groups$keys, is.na(found)))
    fail("{.arg new_data} has groups that the fit has not seen: {list_values(unseen)}.", call)
  }
  found[groups$lookup][groups$codes]
}

# The first of the `known` keys that has the value of each new one, whatever their types.
match_key <- function(new, known) {
  is_text <- \(x) is.character(x) || is.factor(x)
  is_number <- \(x) is.numeric(x) && !is.object(x)
  missing <- vctrs::vec_detect_missing(new)
  if (is_text(new) && is_number(known)) {
    new <- suppressWarnings(as.double(as.character(new)))
  } else if (inherits(new, "integer64") != inherits(known, "integer64")) {
    # Whole numbers are compared by their digits, since a double can't hold them all.
    digits <- \(x) {
      if (is_number(x)) {
        ifelse(x == trunc(x), sprintf("%.0f", x + 0), as_level(x))
      } else {
        as.character(x)
      }
    }
    new <- digits(new)
    known <- digits(known)
  }
  found <- if (!is_text(new) && !is_text(known)) {
    tryCatch(vctrs::vec_match(new, known), vctrs_error_incompatible_type = \(cnd) NULL)
  }
  as_text <- \(x) {
    replace(if (is_number(x)) as_level(x) else normalize_keys(as.character(x)), is.na(x), NA)
  }
  found <- found %||% vctrs::vec_match(as_text(new), as_text(known))
  replace(found, is.na(new) & !missing, NA)
}

#' @rdname predict.calibins_recalibration
#' @export
fitted.calibins_recalibration <- function(object, ...) {
  call <- current_env()
  check_no_dots(..., .call = call)
  check_folds(object, call)
  object$fitted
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
  values <- if (is.null(new_data)) fitted(x) else predict(x, new_data)
  table <- new_data %||% data
  if (!is.null(data) && NROW(data) != NROW(values)) {
    fail("{.arg data} must have the {count_of(NROW(values), 'row')} that were fitted.", call)
  }
  columns <- if (is.data.frame(table)) as.list(table)[names(table)] else list()
  columns[[".fitted"]] <- values
  tibble::new_tibble(columns, nrow = NROW(values))
}
