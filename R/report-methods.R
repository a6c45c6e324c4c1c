# A report's methods: what was done for this outcome and design, and nothing that was not.

# One string for each paragraph.
report_methods <- function(report) {
  paragraphs <- list(
    c(methods_of_data(report), methods_of_design(report$study), methods_of_censoring(report$study)),
    c(methods_of_plot(report), methods_of_metrics(report)),
    c(methods_of_benefit(report), methods_of_verdict(report), methods_of_claims(report)),
    methods_of_software(report$study)
  )
  vapply(paragraphs, paste, "", collapse = " ")
}

methods_of_software <- function(study) {
  sprintf(
    "The analysis used calibins %s%s in R %s.",
    getNamespaceVersion("calibins"),
    if (!is.null(study$survey)) paste(" and survey", getNamespaceVersion("survey")) else "",
    getRversion()
  )
}

about_of <- function(result) {
  table_abouts(read_result(result))[[1]]
}

# The events of each model, class and horizon, over all groups.
report_events <- function(report) {
  events <- about_of(report$metrics)$n_events
  if (!is.null(events)) count_span(events)
}

methods_of_data <- function(report) {
  study <- report$study
  about <- study$about
  events <- report_events(report)
  details <- describe_outcome(replace(about, "truth", ""))
  counted <- if (is_classifier(study)) {
    "right answers"
  } else if (!is.null(study$time)) {
    "events seen by the horizon"
  } else if (study$type == "ordinal") {
    "cases at a level or higher"
  } else if (!is.null(study$classes)) {
    "cases in a class"
  } else {
    "events"
  }
  c(
    sprintf(
      "The predictions of %s were compared with the outcome %s%s.",
      list_values(unique(as.character(report$keys$model)), 12),
      list_values(about$truth),
      if (nzchar(details)) paste0(" (", details, ")") else ""
    ),
    sprintf(
      "The analysis used %s cases%s; %s dropped for a missing value.",
      count_span(about$used),
      if (is.null(events)) "" else paste(", with", events, counted),
      if (any(about$dropped > 0)) paste(count_span(about$dropped), "more were") else "none was"
    ),
    if (count_distinct(about$used) > 1) "Each model was judged on all the cases that it predicts.",
    if (!is.null(study$exposure)) {
      sprintf(
        "Outcomes and predictions were divided by the exposure %s, and weighted by it.",
        list_values(about$exposure)
      )
    },
    if (study$type == "ordinal") {
      "From the second level on, each was checked as the event of that level or a higher one."
    },
    if (!is.null(study$counts)) "Each row stood for its count of cases.",
    if (length(about$by) > 0) {
      sprintf("Each group of %s was analysed on its own.", list_values(about$by))
    },
    if (!is.null(study$database)) "All was computed from sums, in the database that holds the rows."
  )
}

methods_of_design <- function(study) {
  about <- study$about
  if (!is.null(study$survey)) {
    return(paste(
      "Estimates were weighted by the survey's design, which also gave their variances and",
      "degrees of freedom, through the survey package. Counts of cases and events are unweighted."
    ))
  }
  c(
    if (!is.null(about$weights)) {
      sprintf(
        "Estimates and intervals allow for the sampling weights %s; counts are unweighted.",
        list_values(about$weights)
      )
    },
    if (is.null(about$cluster)) {
      "Cases were taken to be independent."
    } else {
      sprintf(
        "Variances and degrees of freedom allow for clustering by %s.",
        list_values(about$cluster)
      )
    }
  )
}

methods_of_censoring <- function(study) {
  about <- study$about
  if (is.null(about$censoring)) {
    return(NULL)
  }
  competes <- length(about$competing) > 0
  c(
    "Cases whose outcome at the horizon was known were weighted by the inverse of their chance of",
    "being followed that long.",
    if (about$censoring == "km") {
      sprintf(
        "Censoring was taken to be unrelated to the prediction, and bins have the %s estimate.",
        if (competes) "Aalen-Johansen" else "Kaplan-Meier"
      )
    } else {
      "That chance was allowed to depend on the prediction."
    },
    if (competes) "A competing event counted as no event, so risks are cumulative incidences.",
    "The event's hazards were not assumed to be proportional."
  )
}

methods_of_plot <- function(report) {
  bins <- about_of(report$bins)
  formed <- count_span(tabulate(task_of(report$bins, report$tasks)))
  c(
    sprintf(
      "Predictions were binned (%s), which gave %s %s%s.",
      describe_bins(bins),
      formed,
      if (formed == "1") "bin" else "bins",
      if (nrow(report$tasks) > 1) " for each set of predictions" else ""
    ),
    if (!has_many_classes(report$study)) paste0("Bins have ", describe_intervals(bins), "."),
    if (report$study$type == "count") "They are widened where the counts are overdispersed.",
    if (!is.null(report$curve)) {
      curve <- about_of(report$curve)
      sprintf("The curve is a %s, and has a %s.", describe_method(curve), describe_band(curve))
    }
  )
}

methods_of_metrics <- function(report) {
  study <- report$study
  has <- \(metric) metric %in% names(report$estimates)
  regression <- study$outcome$splines(study$about)[["spline"]]
  is_plain <- has_plain_events(study)
  c(
    "O/E is the observed total over the predicted, and the mean gap is observed less predicted.",
    if (has("slope")) {
      sprintf(
        "The slope is from a %s regression of the outcome on the prediction%s, with %s.",
        regression,
        if (study$outcome$is_rate) {
          "'s logarithm"
        } else if (has("intercept")) {
          " on that scale"
        } else {
          ""
        },
        if (is_plain) "a Wald interval" else "a sandwich variance"
      )
    },
    if (study$outcome$is_rate) {
      "The intercept is the logarithm of O/E."
    } else if (has("intercept")) {
      "The intercept is from the same regression with the slope fixed at 1."
    },
    if (has("deviance")) {
      sprintf(
        "The deviance is Tweedie's, of power %s, per unit of exposure.",
        format_number(study$about$power)
      )
    },
    if (has("gini")) {
      "The Gini index is twice the area between the concentration curve and the diagonal."
    },
    "The expected calibration error (ECE) is the mean absolute gap of the bins.",
    if (has("scaled_brier")) "The Brier score is scaled by that of predicting the observed rate.",
    if (is_classifier(study)) "Accuracy, Brier score and log loss are over all classes.",
    if (has("auc")) {
      paste0(
        "The area under the ROC curve (AUC)",
        if (!is.null(study$time)) " is for events by the horizon. It",
        " counts ties as half, and has ",
        if (is_plain) "DeLong's" else "its",
        " interval on the logit scale."
      )
    }
  )
}

methods_of_benefit <- function(report) {
  thresholds <- report$thresholds
  if (!is.null(thresholds)) {
    sprintf(
      "Net benefit (Vickers and Elkin 2006) was computed at %s (%s), %s.",
      count_of(length(thresholds), "threshold"),
      paste(say_percent(unique(range(thresholds)), 4), collapse = " to "),
      "for treating the cases whose prediction is at least the threshold"
    )
  }
}

methods_of_verdict <- function(report) {
  if (!is.null(report$verdict)) {
    paste0(
      "The verdict used a tolerance of ",
      say_tolerance(report),
      ", in bins of its own (",
      about_of(report$verdict)$method,
      "). \"Good enough\" needs two one-sided tests to put every bin's gap within it, and \"not ",
      "good enough\" needs some gap to be beyond it after allowing for all the bins. Either claim ",
      "is false at most ",
      say_percent(1 - report$level, 6),
      " of the time."
    )
  }
}

methods_of_claims <- function(report) {
  c(
    sprintf(
      "The conclusion states a finding only where its two-sided %s interval excludes %s.",
      say_percent(report$level, 6),
      "the ideal value, or for ranking that of chance"
    ),
    if (nrow(report$tasks) > 1) {
      sprintf(
        "For each kind of finding, Sidak's rule widened intervals over the %s of predictions%s.",
        count_of(nrow(report$tasks), "set"),
        if (report$study$outcome$is_binary) ", and Clopper and Pearson's replaced Wilson's" else ""
      )
    },
    "No allowance was made for looking at several kinds of finding.",
    if (!is.null(report$decisions)) {
      c(
        "A gain or loss in net benefit is stated only where intervals that were widened over all",
        "thresholds show it: against treating no one, that of the net benefit;",
        if (has_plain_events(report$study)) {
          "against treating everyone, Clopper and Pearson's for the risk of the untreated."
        } else {
          "against treating everyone, that interval must be clear of the strategy's own."
        }
      )
    }
  )
}

# Why parts that a reader may look for are not there.
report_omissions <- function(report) {
  study <- report$study
  c(
    if (!is.null(study$database)) {
      paste0(
        "The rows stayed in their database, so there is no smooth curve",
        if (study$outcome$is_probability) " or AUC",
        if (study$outcome$is_rate) " or Gini index",
        "."
      )
    },
    if (has_many_classes(study)) {
      "With so many classes, the plot has no intervals, curves or histograms."
    },
    if (count_distinct(report$keys$model) > 1) {
      paste(
        "Differences between models are not tested, and whether two intervals overlap is no test",
        "of them. calibration_compare() gives paired differences."
      )
    },
    if (is.null(report$benefit)) {
      "There is no net benefit, which is for the decision to act on the risk of one event."
    }
  )
}
