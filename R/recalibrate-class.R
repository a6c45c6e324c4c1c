# tidymodels' predicted class, once the probabilities have been repaired.

# The `labels` that `.pred_class` may take, in the order that settles a tie, and for each its column
# of the repaired values as `chances`. For one event, that is 1 and the other class's is 2. NULL if
# there is nothing to repair.
class_choices <- function(fit, columns) {
  old <- columns[[".pred_class"]]
  if (is.null(old) || !(fit$outcome == "classes" || isTRUE(outcome_of(fit)$is_binary))) {
    return(NULL)
  }
  outcome <- outcome_label(fit)
  labels <- if (is.factor(old)) {
    levels(old)
  } else if (is.character(old)) {
    named <- grep("^\\.pred_(?!class$)", names(columns), value = TRUE, perl = TRUE)
    unique(c(class_stems(named), fit$classes, outcome$event, sort(unique(old))))
  }
  chances <- if (fit$outcome == "classes") {
    match(seq_along(labels), match_level(fit$classes, labels))
  } else if (length(labels) == 2 && is.null(fit$about$non_events)) {
    event <- c(
      match_level(outcome$event, labels),
      if (outcome$by_name) named_levels(fit$columns, labels)
    )
    c(2, 1)[1 + (1:2 == event[!is.na(event)][1])]
  }
  if (sum(!is.na(chances)) < max(length(fit$classes), 2)) {
    note(
      "Left `.pred_class` as it was: the repair does not name a chance for each of its classes."
    )
    return(NULL)
  }
  list(labels = labels[!is.na(chances)], chances = chances[!is.na(chances)])
}

# The class that is the fit's `event`, if its outcome tells, and whether the predictions' column may
# tell instead, `by_name`. The TRUE or 1 of a computed outcome, such as `y == 0`, is not a class.
outcome_label <- function(fit) {
  event <- fit$about$event %||% "1"
  truth <- tryCatch(str2lang(fit$about$truth), error = \(cnd) NULL)
  operators <- c("==", "!=", "!", "-", "<", "<=", ">", ">=", "%in%", "ifelse", "if_else")
  if (!event %in% truth_values || !any(all.names(truth) %in% operators)) {
    return(list(event = event, by_name = TRUE))
  }
  is_true <- as_truth_value(event)
  compared <- if (is_true && is_call(truth, "==") && is.atomic(truth[[3]])) as.character(truth[[3]])
  # The classes of `claims == 0` may be those of `claims` or of the comparison.
  is_false <- compared %in% truth_values & !as_truth_value(compared)
  list(event = compared[!is_false], by_name = is_true)
}

repaired_class <- function(fit, columns, values) {
  old <- columns[[".pred_class"]]
  choices <- class_choices(fit, columns)
  if (is.null(choices)) {
    return(old)
  }
  if (!is.matrix(values)) {
    values <- cbind(values, 1 - values)
  }
  is_in_order <- identical(as.integer(choices$chances), seq_len(ncol(values)))
  top <- max.col(if (is_in_order) values else values[, choices$chances, drop = FALSE], "first")
  old[] <- choices$labels[top]
  old
}
