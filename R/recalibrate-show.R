#' @importFrom generics tidy
#' @export
generics::tidy

#' @rdname predict.calibins_recalibration
#' @export
tidy.calibins_recalibration <- function(x, ...) {
  call <- current_env()
  check_no_dots(..., .call = call)
  x <- read_fit(x, call)
  maps <- x$traits$maps
  part <- \(name) lapply(maps, `[[`, name)
  sizes <- lengths(part("coefficients"))
  values <- unlist(part("coefficients"))
  columns <- if (x$method == "isotonic") {
    list(predicted = unlist(part("corners")), recalibrated = values)
  } else {
    errors <- lapply(part("std_errors"), \(errors) as.double(errors)[seq_len(sizes[[1]])])
    terms <- lapply(coefficient_terms(x), rep, length(sizes))
    # A scale is fitted as its logarithm.
    values <- if (x$method == "scale") exp(values) else values
    errors <- unlist(errors) * if (x$method == "scale") values else 1
    c(terms, list(estimate = values, std_error = errors))
  }
  own <- rep(replace(seq_along(maps), seq_along(maps) > length(x$maps), NA), sizes)
  keys <- if (!is.null(x$keys)) as.list(vec_slice(x$keys, own))
  keys <- c(keys, if (!is.null(x$fallback)) list(fallback = is.na(own)))
  tibble::as_tibble(c(keys, columns), .name_repair = make.unique)
}

#' @export
print.calibins_recalibration <- function(x, ...) {
  fit <- read_fit(x, current_env())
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
      horizon,
      if (!is.null(x[["exposure"]])) paste(", exposure", valid_text(x[["exposure"]]))
    ),
    paste("Cases:", describe_cases(x$about))
  ))
  print(tidy(x), ...)
  writeLines(strwrap(c(describe_fallback(fit), describe_repair(fit))))
  writeLines(describe_comparison(fit))
  invisible(x)
}

describe_fallback <- function(fit) {
  if (is.null(fit$fallback)) {
    return(character())
  }
  groups <- split(seq_along(fit$fallback$reasons), fit$fallback$reasons)
  explain <- function(rows, reason) {
    keys <- list_values(describe_keys(vec_slice(fit$fallback$keys, rows), Inf), 5)
    paste0("The map of all groups stands in for ", keys, ": ", reasons[[reason]], ".")
  }
  unlist(Map(explain, groups, names(groups)), use.names = FALSE) %||%
    "The map of all groups stands in for any new one."
}

describe_comparison <- function(fit) {
  tried <- fit$comparison
  if (is.null(tried)) {
    return(character())
  }
  tried <- vec_slice(tried, order(tried$error))
  errors <- format(c(tried$error, fit$errors[["before"]]), digits = 5)
  failed <- which(nzchar(tried$reason))
  errors[failed] <- paste("no fit:", reasons[tried$reason[failed]])
  kept <- ifelse(c(tried$method, "") == fit$method, "  kept", "")
  c(
    paste0("The ", repair_score_name(fit), " of each method, on the same folds:"),
    paste0("  ", format(c(tried$method, "(no repair)")), "  ", errors, kept)
  )
}

repair_score_name <- function(fit) {
  if (fit$traits$is_probability) {
    "Brier score"
  } else if (fit$traits$is_rate) {
    paste0("mean deviance (power ", format_number(fit$about$power), ")")
  } else {
    "mean squared error"
  }
}

describe_repair <- function(fit) {
  if (fit$folds == 0) {
    return("Not checked out of fold (folds = 0).")
  }
  errors <- fit$errors
  change <- errors[["after"]] - errors[["before"]]
  paste0(
    "Out of fold, the ",
    repair_score_name(fit),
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
