# What a report must say, for the headers of tables and the captions of plots.

#' @exportS3Method tibble::tbl_sum
tbl_sum.calibins_result <- function(x, ...) {
  usual <- NextMethod()
  # A search that found nothing still says what it searched.
  abouts <- if (identical(about(x)$found, 0L) && nrow(x) == 0) {
    list(about(x))
  } else {
    table_abouts(read_result(x))
  }
  line <- \(describe) describe_tables(abouts, describe)
  c(
    set_names(usual[[1]], result_classes[[result_class(x)]]$title),
    usual[-1],
    Combined = if (length(abouts) > 1) paste0("several tables (", length(abouts), ")"),
    Outcome = if (!inherits(x, "calibration_size")) line(describe_outcome),
    Reference = if (inherits(x, "calibration_compare")) describe_reference(x),
    Cases = line(describe_cases),
    Events = line(\(about) if (!is.null(about$n_events)) count_span(about$n_events)),
    Threshold = line(\(about) if (length(about$threshold) > 0) list_values(about$threshold)),
    Tolerance = line(\(about) {
      if (!is.null(about$tolerance)) describe_gap(about$tolerance$size, about$tolerance)
    }),
    Design = line(describe_design),
    Bins = line(describe_bins),
    Method = line(describe_method),
    Interval = line(describe_interval),
    `Fewer bins` = line(describe_short),
    Missing = line(\(about) if (!is.null(about$missing)) paste(about$missing, collapse = " ")),
    describe_remarks(abouts)
  )
}

# What `describe()` says of all the tables, or else of each by name.
describe_tables <- function(abouts, describe, most = 6) {
  texts <- vapply(abouts, \(about) describe(about) %||% "", "")
  if (all(texts == "")) {
    return(NULL)
  }
  if (all(texts == texts[[1]])) {
    return(texts[[1]])
  }
  texts <- texts[nzchar(texts)]
  whose <- split(names(texts), factor(texts, unique(texts)))
  phrases <- paste0(names(whose), " (", vapply(whose, list_values, "", most, FALSE), ")")
  more <- if (length(phrases) > most) paste("and", format_count(length(phrases) - most), "more")
  paste(c(utils::head(phrases, most), more), collapse = "; ")
}

# A line for each title among the remarks on the rows.
describe_remarks <- function(abouts, most = 4) {
  titles <- unique(unlist(lapply(abouts, \(about) about$remarks$title)))
  unlist(lapply(set_names(titles %||% character()), function(title) {
    describe_tables(abouts, function(about) {
      texts <- unique(about$remarks$text[about$remarks$title == title])
      more <- if (length(texts) > most) paste("and", format_count(length(texts) - most), "more")
      paste(c(utils::head(texts, most), more), collapse = "; ")
    })
  }))
}

note_remarks <- function(remarks) {
  lines <- describe_remarks(list(list(remarks = remarks)))
  if (length(lines) > 0) {
    note(names(lines), ": ", lines, ".")
  }
}

describe_outcome <- function(about) {
  own <- if (about$type == "unknown") "not recorded" else outcome_of(about)$describe(about)
  join_details(c(valid_text(about$truth), own, if (isTRUE(about$logits)) "from logits"))
}

# Its column is the first to lose its room.
describe_reference <- function(x) {
  references <- unique(as.character(x$reference))
  if (length(references) == 1) valid_text(references)
}

describe_cases <- function(about) {
  if (is.null(about$used)) {
    return(NULL)
  }

  dropped <- if (any(about$dropped > 0)) {
    paste(count_span(about$dropped), "dropped as missing")
  } else if (!is.null(about$dropped)) {
    "none dropped"
  }
  models <- names(about$used) %||% seq_along(about$used)
  by_model <- count_distinct(about$used) > 1 &&
    count_distinct(models, about$used) == count_distinct(models)
  join_details(c(paste(count_span(about$used), "used"), dropped, if (by_model) "by model"))
}

count_span <- function(x) {
  paste(format_count(unique(range(x))), collapse = " to ")
}

describe_method <- function(about) {
  if (length(about$df) > 0) {
    paste(about$method, "with", paste(unique(range(about$df)), collapse = " to "), "df")
  } else {
    about$method
  }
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
    is_counted <- \(rule) rule$method == "quantile"
    exposed <- !is.null(about$exposure) && any(vapply(about$rules, is_counted, NA))
    paste(
      c(describe_rules(about$rules), if (exposed) "counted by exposure", along),
      collapse = "; "
    )
  }
}

describe_interval <- function(about) {
  if (is.null(about$level)) {
    return(NULL)
  }
  title <- if (!is.null(about$interval)) outcome_of(about)$intervals[[about$interval]]$title
  percent <- paste0(format_number(100 * about$level, 6), "%")
  paste(
    c(percent, if (isTRUE(about$simultaneous)) "simultaneous", title),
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
    } else if (rule$ties == "split" || isTRUE(rule[["n"]] > about$fewest)) {
      "there are fewer cases than bins"
    } else {
      others <- c(
        if (!is.null(about$weights %||% about$exposure)) "a case is heavy",
        if (!is.null(about$by)) "a group is small"
      )
      paste(c("tied values stay together", others), collapse = " or ")
    }
  }
  reasons <- unique(vapply(rules, reason, ""))
  paste0("under ", list_values(about$short), ", because ", paste(reasons, collapse = " or "))
}

describe_gap <- function(gap, tolerance) {
  if (tolerance$is_relative) {
    paste0(format_number(100 * gap), "% of the prediction")
  } else {
    format_number(gap)
  }
}
