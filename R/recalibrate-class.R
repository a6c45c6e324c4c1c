# tidymodels' predicted class, once the probabilities have been repaired.

# The `labels` that `.pred_class` may take, in the order that settles a tie, and for each its column
# of the repaired values as `chances`. For one event, that is 1 and the other class's is 2. NULL if
# there is nothing to repair.
class_choices <- function(fit, columns) {
  old <- columns[[".pred_class"]]
  if (is.null(old) || !(fit$outcome == "classes" || isTRUE(outcome_of(fit)$is_binary))) {
    return(NULL)
  }
  labels <- if (is.factor(old)) {
    levels(old)
  } else if (is.character(old)) {
    named <- grep("^\\.pred_(?!class$)", names(columns), value = TRUE, perl = TRUE)
    unique(c(class_stems(named), fit$classes, fit$about$event, sort(unique(old))))
  }
  chances <- if (fit$outcome == "classes") {
    match(seq_along(labels), match_level(fit$classes, labels))
  } else if (length(labels) == 2 && is.null(fit$about$non_events)) {
    # An outcome such as `class == "yes"` has no labels, but its column may name one.
    event <- c(match_level(fit$about$event %||% "1", labels), named_levels(fit$columns, labels))
    c(2, 1)[1 + (1:2 == event[!is.na(event)][1])]
  }
  if (sum(!is.na(chances)) < max(length(fit$classes), 2)) {
    note("Left `.pred_class` as it was: the repair does not give a chance to each of its classes.")
    return(NULL)
  }
  list(labels = labels[!is.na(chances)], chances = chances[!is.na(chances)])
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
