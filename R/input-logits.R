# `logits = TRUE`. A model keeps its `logits` for the fits, and its `columns` become probabilities.

from_logits <- function(model, context, as_classes = FALSE) {
  if (!context$logits || !is.null(model$logits)) {
    return(model)
  }
  model$profile[c("min", "max")] <- list(0, 1)
  # A database works them out itself.
  if (isTRUE(context$stand_in)) {
    return(model)
  }
  n <- length(model$columns)
  as_columns <- function(values) {
    values <- from_core(values, context$call)
    dim(values) <- if (n > 1) c(length(values) / n, n)
    if (n > 1) lapply(seq_len(n), \(j) list(values, j)) else list(values)
  }
  model$logits <- if (as_classes) {
    as_columns(core_class_log_odds(model$columns, context$threads))
  } else {
    model$columns
  }
  model$columns <- as_columns(core_probabilities(model$logits, context$threads))
  model
}

check_logits <- function(settings, call) {
  check_flag(settings$logits, call, arg = "logits")
  if (settings$logits && identical(settings$type, "continuous")) {
    fail(
      "{.code logits = TRUE} is for events and classes, not {.code type = \"continuous\"}.",
      call
    )
  }
}
