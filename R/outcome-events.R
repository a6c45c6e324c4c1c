# Events that happened or did not, among them each class against the rest.

events_outcome <- function() {
  new_outcome(
    name = "events",
    noun = "events",
    types = c("binary", class_types),
    read = read_events,
    is_probability = TRUE,
    is_binary = TRUE,
    opposite = "another level",
    describe = describe_events,
    statistics = c("Risks", "Events", "Linked"),
    splines = \(about) c(spline = "logistic"),
    repairs = c("logistic", "intercept", "beta", "isotonic"),
    columns = \(study) if (is_simple(study)) "expected_sd" else c(gap_columns, "size"),
    intervals = c(rate_intervals, mean_intervals),
    # Wilson's interval fails far out in its tails when events are rare.
    auto_interval = \(about, simultaneous) if (simultaneous) "exact" else "wilson",
    distance = mid_p_distance,
    tail_z = binomial_z
  )
}

read_events <- function(fields, settings, source) {
  read <- if (!is.null(fields$trials)) {
    trial_reading
  } else if (settings$type == "ordinal") {
    read_ordinal
  } else {
    read_labelled
  }
  reading <- read(fields, settings, source)
  of_classes <- length(reading$models[[1]]$columns) > 1
  link <- choose_link(settings$logits, of_classes)
  for (i in seq_along(reading$models)) {
    reading$models[[i]] <- expect_probabilities(
      reading$models[[i]],
      link,
      source,
      if (of_classes) class_hints else event_hints(reading$labels$levels)
    )
  }
  if (of_classes && isTRUE(settings$keeps_class_logits)) {
    reading$models <- lapply(reading$models, keep_class_logits)
  }
  if (reading$type == "ordinal" && !settings$logits) {
    lapply(reading$models, check_level_totals, source)
  }
  reading
}

describe_events <- function(about) {
  classes <- switch(
    about$type,
    classwise = if (is.null(about$event)) "each class against the rest",
    ordinal = if (is.null(about$event)) "each level or higher" else "that level or higher",
    confidence = "whether the most probable class is right",
    top_label = "whether the most probable class is right, by that class"
  )
  if (about$type == "ordinal") {
    c(describe_event(about), classes)
  } else {
    c(classes, describe_event(about))
  }
}

# A count of few events has a long tail, which its mid-p value allows for.
mid_p_distance <- function(table, distance) {
  law <- exact_law(table$observed, table$size)
  beyond <- exp(beta_log_tail(law, table$predicted, table$gap > 0))
  short <- exp(beta_log_tail(law, table$predicted, table$gap <= 0))
  pmin(distance, tail_distance(log(beyond / 2 + pmin(1 - short, beyond) / 2)))
}

binomial_z <- function(table) {
  law <- exact_law(table$observed, table[["size"]] %||% table$n)
  distance <- tail_distance(beta_log_tail(law, table$predicted, table$gap > 0))
  as_normal(distance, table[["df"]] %||% Inf)
}
