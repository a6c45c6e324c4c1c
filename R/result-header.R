# What a report must say, for the headers of tables and the captions of plots.

#' @exportS3Method tibble::tbl_sum
tbl_sum.calibins_result <- function(x, ...) {
  about <- about(x)
  usual <- NextMethod()
  title <- switch(
    result_class(x),
    calibration_bins = "Calibration bins",
    calibration_curve = "Calibration curve",
    calibration_metrics = "Calibration metrics",
    calibration_test = "Calibration tests",
    calibration_sensitivity = "Sensitivity to binning",
    calibration_compare = "Model comparison"
  )
  c(
    set_names(usual[[1]], title),
    usual[-1],
    Combined = if (isTRUE(about$combined)) "several tables; the lines below describe the first",
    Outcome = describe_outcome(about),
    Cases = describe_cases(about),
    Design = describe_design(about),
    Bins = describe_bins(about),
    Method = about$method,
    Interval = describe_interval(about),
    `Fewer bins` = describe_short(about),
    Missing = if (!is.null(about$missing)) paste(about$missing, collapse = " ")
  )
}

describe_outcome <- function(about) {
  event <- if (!is.null(about$event)) paste("event", list_values(about$event))
  kind <- switch(
    about$type,
    continuous = "a number",
    classwise = if (is.null(event)) "each class against the rest",
    confidence = "whether the most probable class is right",
    top_label = "whether the most probable class is right, by that class",
    survival = paste("risk by time", list_values(about$horizon))
  )
  join_details(c(
    valid_text(about$truth),
    kind,
    event,
    if (length(about$non_events) > 0) paste("non-events", list_values(about$non_events)),
    if (length(about$competing) > 0) paste("competing", list_values(about$competing))
  ))
}

describe_cases <- function(about) {
  span <- function(x) paste(format_count(unique(range(x))), collapse = " to ")
  dropped <- if (all(about$dropped == 0)) {
    "none dropped"
  } else {
    paste(span(about$dropped), "dropped as missing")
  }
  varies <- length(unique(about$used)) > 1
  paste0(span(about$used), " used, ", dropped, if (varies) ", by model")
}

describe_design <- function(about) {
  design <- c(
    if (!is.null(about$weights)) paste("weighted by", valid_text(about$weights)),
    if (!is.null(about$cluster)) paste("clustered by", valid_text(about$cluster)),
    if (identical(about$censoring, "auto")) "censoring by prediction",
    if (identical(about$censoring, "km")) "censoring alike for all"
  )
  if (!is.null(design)) join_details(design)
}

describe_bins <- function(about) {
  if (!is.null(about$rules)) {
    along <- if (!is.null(about$along)) paste("along", valid_text(about$along))
    paste(c(describe_rules(about$rules), along), collapse = "; ")
  }
}

describe_interval <- function(about) {
  if (is.null(about$level)) {
    return(NULL)
  }
  names <- c(
    wilson = "Wilson",
    exact = "Clopper-Pearson",
    t = "Student's t",
    normal = "normal",
    `skewed-t` = "skew-corrected t",
    beta = "beta product",
    `log-log` = "log-log"
  )
  percent <- paste0(format_number(100 * about$level, 6), "%")
  paste(
    c(percent, if (isTRUE(about$simultaneous)) "simultaneous", names[about$interval]),
    collapse = " "
  )
}

describe_short <- function(about) {
  rules <- about$rules[about$short]
  if (length(rules) == 0) {
    return(NULL)
  }
  reason <- function(rule) {
    if (rule$min_n > 1) {
      "small bins are merged"
    } else if (rule$ties == "split" || isTRUE(rule[["n"]] > min(about$used))) {
      "there are fewer cases than bins"
    } else {
      others <- c(
        if (!is.null(about$weights)) "a case is heavy",
        if (!is.null(about$by)) "a group is small"
      )
      paste(c("tied values stay together", others), collapse = " or ")
    }
  }
  reasons <- unique(vapply(rules, reason, ""))
  paste0("under ", list_values(about$short), ", because ", paste(reasons, collapse = " or "))
}
