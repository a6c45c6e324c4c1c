#' @importFrom generics tidy
#' @export
generics::tidy

#' @rdname predict.calibins_recalibration
#' @export
tidy.calibins_recalibration <- function(x, ...) {
  call <- current_env()
  check_no_dots(..., .call = call)
  x <- read_fit(x, call)
  part <- \(name) lapply(x$maps, `[[`, name)
  sizes <- lengths(part("coefficients"))
  values <- unlist(part("coefficients"))
  columns <- if (x$method == "isotonic") {
    list(predicted = unlist(part("corners")), recalibrated = values)
  } else {
    c(lapply(coefficient_terms(x), rep, length(sizes)), list(estimate = values))
  }
  keys <- if (!is.null(x$keys)) as.list(vctrs::vec_rep_each(x$keys, sizes))
  tibble::as_tibble(c(keys, columns), .name_repair = make.unique)
}

#' @export
print.calibins_recalibration <- function(x, ...) {
  read_fit(x, current_env())
  event <- if (!is.null(x$about$event)) paste(", event", list_values(x$about$event))
  horizon <- if (!is.null(x$about$horizon)) paste(", risk by time", list_values(x$about$horizon))
  writeLines(c(
    paste0(
      "Recalibration (",
      x$method,
      ") of ",
      valid_text(x$model),
      " for ",
      valid_text(x$about$truth),
      event,
      horizon
    ),
    paste("Cases:", describe_cases(x$about))
  ))
  print(tidy(x), ...)
  writeLines(strwrap(describe_repair(x)))
  invisible(x)
}

describe_repair <- function(fit) {
  if (fit$folds == 0) {
    return("Not checked out of fold (folds = 0).")
  }
  errors <- fit$errors
  change <- errors[["after"]] - errors[["before"]]
  paste0(
    "Out of fold, the ",
    if (repairs_probabilities(fit)) "Brier score" else "mean squared error",
    " goes from ",
    format_number(errors[["before"]], 5),
    " to ",
    format_number(errors[["after"]], 5),
    if (errors[["before"]] > 0) {
      with_decimal_mark(sprintf(" (%+.1f%%)", 100 * change / errors[["before"]]))
    },
    ".",
    # A fit of format 1 does not know its noise.
    if (isTRUE(abs(change) <= fit$noise)) {
      " That change is no more than noise."
    } else if (isTRUE(change > fit$noise)) {
      paste(
        " The",
        fit$method,
        "method made the predictions worse: keep them as they are, or try another."
      )
    }
  )
}

#' @rdname predict.calibins_recalibration
#' @export
autoplot.calibins_recalibration <- function(object, ...) {
  check_folds(object, current_env())
  autoplot(object$bins, ...)
}
