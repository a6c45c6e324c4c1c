#' @importFrom generics tidy
#' @export
generics::tidy

#' @rdname predict.calibins_recalibration
#' @export
tidy.calibins_recalibration <- function(x, ...) {
  call <- current_env()
  check_no_dots(..., .call = call)
  check_format(x, call)
  if (x$method == "isotonic") {
    sizes <- lengths(x$parameters) / 2
    first_half <- sequence(2 * sizes) <= rep(sizes, 2 * sizes)
    values <- unlist(x$parameters)
    columns <- list(predicted = values[first_half], recalibrated = values[!first_half])
  } else {
    terms <- coefficient_terms(x)
    sizes <- rep(length(terms$term), length(x$parameters))
    values <- unlist(lapply(x$parameters, `[`, seq_along(terms$term)))
    columns <- c(lapply(terms, rep, length(sizes)), list(estimate = values))
  }
  keys <- if (!is.null(x$keys)) as.list(vctrs::vec_rep_each(x$keys, sizes))
  tibble::as_tibble(c(keys, columns), .name_repair = make.unique)
}

coefficient_terms <- function(fit) {
  if (fit$method != "multinomial") {
    return(list(
      term = switch(
        fit$method,
        intercept = "intercept",
        temperature = "temperature",
        beta = c("intercept", "log(p)", "-log(1 - p)"),
        c("intercept", "slope")
      )
    ))
  }
  others <- fit$classes[-1]
  terms <- c("intercept", sprintf("log(%s / %s)", others, fit$classes[[1]]))
  list(
    class = factor(rep(others, each = length(terms)), fit$classes),
    term = rep(terms, length(others))
  )
}

#' @export
print.calibins_recalibration <- function(x, ...) {
  check_format(x, current_env())
  event <- if (!is.null(x$about$event)) paste(", event", list_values(x$about$event))
  writeLines(c(
    paste0(
      "Recalibration (",
      x$method,
      ") of ",
      valid_text(x$model),
      " for ",
      valid_text(x$about$truth),
      event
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
  paste0(
    "Out of fold, the ",
    if (fit$outcome == "numbers") "mean squared error" else "Brier score",
    " goes from ",
    format_number(errors[["before"]], 5),
    " to ",
    format_number(errors[["after"]], 5),
    if (errors[["before"]] > 0) {
      sprintf(" (%+.1f%%)", 100 * (errors[["after"]] / errors[["before"]] - 1))
    },
    ".",
    if (errors[["after"]] > errors[["before"]]) {
      " Recalibrating made the predictions worse: keep them as they are."
    }
  )
}

#' @rdname predict.calibins_recalibration
#' @export
autoplot.calibins_recalibration <- function(object, ...) {
  check_folds(object, current_env())
  autoplot(object$bins, ...)
}
