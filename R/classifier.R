# Metrics under `type = "confidence"` and `"top_label"`. The bins and the fits
# concern the largest probability, but accuracy and losses are the classifier's.

is_classifier <- function(input) {
  isTRUE(input$about$type %in% c("confidence", "top_label"))
}

# Gives each series its model's losses over all classes, if the statistics need them.
with_class_losses <- function(input, names) {
  scores <- unlist(records(names)$scores)
  if (!is_classifier(input) || !any(scores %in% c("squared_gap", "log_loss"))) {
    return(input)
  }
  models <- vapply(input$series, `[[`, 0L, "model")
  for (model in unique(models)) {
    first <- input$series[[match(model, models)]]
    losses <- core_class_losses(
      first$model_columns,
      first$model_codes,
      first$model_truth,
      input$threads
    )
    losses <- list(losses = from_core(losses, input$call))
    input$series[models == model] <- lapply(input$series[models == model], c, losses)
  }
  input
}

misleads <- function(names, input) {
  is_classifier(input) & records(names)$misleads_of_confidence
}

# What the result calls each statistic.
label_statistics <- function(names, input) {
  if (is_classifier(input)) {
    ifelse(misleads(names, input), paste0("confidence_", names), names)
  } else {
    names
  }
}
