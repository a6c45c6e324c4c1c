# Metrics under `type = "confidence"` and `"top_label"`. The bins and the fits
# concern the largest probability, but accuracy and losses are the classifier's.

# Gives each series its model's `losses` over all classes, if the statistics need them.
with_class_losses <- function(study, names) {
  if (!is_classifier(study) || !any(unlist(recorded(names, "scores")) %in% class_loss_scores)) {
    return(study)
  }
  losses <- lapply(study$models, function(model) {
    found <- core_class_losses(model$columns, model$logits, model$codes, model$truth, study$threads)
    from_core(found, study$call)
  })
  series <- lapply(study$series, \(series) c(series, list(losses = losses[[series$model]])))
  revise_study(study, series = series)
}

# The scores to which all of a classifier's probabilities contribute.
class_loss_scores <- c("squared_gap", "log_loss")

misleads <- function(names, study) {
  is_classifier(study) & recorded(names, "misleads_of_confidence")
}

# What the result calls each statistic.
label_statistics <- function(names, study) {
  if (is_classifier(study)) {
    ifelse(misleads(names, study), paste0("confidence_", names), names)
  } else {
    names
  }
}
