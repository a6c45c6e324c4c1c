# What metrics, tests, curves and comparisons share: asking the core for
# statistics, and saying why one is missing.

# The statistics that the core computes together, in its order. A family that
# is not listed has one, of its own name.
family_members <- list(
  line = c("slope", "joint_intercept", "likelihood_ratio"),
  decomposition = c("miscalibration", "discrimination", "uncertainty"),
  smoothed = c("ici", "e50", "e90", "emax"),
  cumulative = c("kuiper", "kolmogorov_smirnov"),
  certain = c("certain", "impossible")
)

logit_families <- c("intercept", "line", "smoothed")

# The requests that yield these statistics, and the names of all that they yield.
plan_statistics <- function(names, settings, outcome) {
  owners <- rep(names(family_members), lengths(family_members))
  families <- owners[match(names, unlist(family_members))]
  families <- unique(ifelse(is.na(families), names, families))
  on_logit <- setdiff(logit_families, if (!identical(settings$smoother, "spline")) "smoothed")
  if (outcome != "numbers" && any(families %in% on_logit)) {
    families <- c(families, "certain")
  }
  list(
    requests = lapply(families, \(family) c(list(family = family), settings)),
    names = unlist(lapply(families, \(family) family_members[[family]] %||% family))
  )
}

# A list with an element for each statistic, whose vectors have an element for each task.
compute_statistics <- function(input, names, settings = list(), details = TRUE) {
  plan <- plan_statistics(names, settings, input$outcome)
  found <- if (is.null(input$lazy)) {
    from_core(core_statistics(input, plan$requests, details, input$threads), input$call)
  } else {
    lazy_scores(input, plan$names, settings)
  }
  statistics <- deal_rows(found, plan$names)
  note_certain(statistics$certain$value, statistics$impossible$value)
  statistics
}

# Splits columns whose rows go through `names` again and again.
deal_rows <- function(columns, names) {
  turns <- length(columns[[1]]) / length(names)
  rows <- \(i) seq.int(i, by = length(names), length.out = turns)
  lapply(set_names(seq_along(names), names), \(i) lapply(columns, `[`, rows(i)))
}

# The reverse: one table, with the elements' names in the column `label`.
gather_rows <- function(parts, columns, label) {
  tasks <- length(parts[[1]]$group)
  gather <- function(column) {
    values <- lapply(parts, \(part) rep_len(part[[column]] %||% NA_real_, tasks))
    as.vector(do.call(rbind, values))
  }
  table <- lapply(set_names(c("group", "series", "reason", columns)), gather)
  table[[label]] <- rep(names(parts), tasks)
  table
}

note_certain <- function(certain, impossible) {
  if (sum(certain, na.rm = TRUE) > 0) {
    note(
      "Left ",
      count_of(sum(certain, na.rm = TRUE), "prediction"),
      " of exactly 0 or 1 out of the regressions, with ",
      count_of(sum(impossible, na.rm = TRUE), "impossible outcome"),
      " among them."
    )
  }
}

# Reasons by number. The core gives the first eight.
reasons <- c(
  "there are too few cases",
  "every case has the same outcome",
  "the predictions are constant",
  "the predictions separate the outcomes, so the fit has no maximum",
  "follow-up ends before the horizon",
  "higher predictions go with fewer events",
  "some class has no usable case",
  "there are too few events to estimate the variance",
  "there are too few bins",
  "the predictions sum to zero",
  "an outcome was predicted to be impossible"
)
too_few_cases <- 1L
short_follow_up <- 5L
too_few_events <- 8L
too_few_bins <- 9L
nothing_expected <- 10L
impossible_outcome <- 11L

# One sentence for each reason that some rows of `table` have no value. `what` names the rows.
explain_missing <- function(table, what, input) {
  keys <- vctrs::new_data_frame(result_keys(input, table$group, table$series))
  several <- vctrs::vec_unique_count(keys) > 1
  explain <- function(rows) {
    whose <- if (several) {
      paste0(" for ", list_values(describe_keys(vctrs::vec_unique(keys[rows, , drop = FALSE])), 3))
    }
    paste0(
      "No ",
      list_values(unique(what[rows]), 12, FALSE),
      whose,
      ": ",
      reasons[table$reason[rows[[1]]]],
      "."
    )
  }
  failed <- which(table$reason > 0)
  unname(vapply(split(failed, table$reason[failed]), explain, ""))
}

describe_keys <- function(keys) {
  keys <- utils::head(keys, 1000)
  do.call(paste, c(unname(lapply(keys, \(key) valid_text(as.character(key)))), sep = ", "))
}

note_missing <- function(table, what, input) {
  if (!any(table$reason > 0, na.rm = TRUE)) {
    return(NULL)
  }
  sentences <- explain_missing(table, what, input)
  note(sentences)
  sentences
}

# The names asked for, or all that apply. `obstacles` says why each one that does not apply doesn't.
choose_statistics <- function(asked, obstacles, arg, call) {
  force(obstacles)
  if (is.null(asked)) {
    if (all(nzchar(obstacles))) {
      fail(
        "None of the {arg} can be computed here.",
        call,
        x = "For {.val {names(obstacles)[[1]]}}, {obstacles[[1]]}."
      )
    }
    return(names(obstacles)[!nzchar(obstacles)])
  }
  if (!is.character(asked) || length(asked) == 0 || !all(asked %in% names(obstacles))) {
    shown <- if (is.character(asked) && length(asked) > 0) {
      setdiff(asked, names(obstacles))
    } else {
      asked
    }
    stop_setting(shown, arg, paste("among", list_values(names(obstacles), 30)), call)
  }
  refused <- asked[nzchar(obstacles[asked])]
  if (length(refused) > 0) {
    fail("Can't compute {.val {refused[[1]]}}: {obstacles[[refused[[1]]]]}.", call)
  }
  unique(as.vector(asked))
}

outcome_obstacle <- function(outcome) {
  kind <- switch(outcome, events = "events", numbers = "a numeric outcome", "a censored outcome")
  paste("it has no valid estimator for", kind)
}

rows_obstacle <- "it needs the rows, which stay in the database; use `collect()` to fetch them"

refuse_lazy <- function(input, what) {
  if (!is.null(input$lazy)) {
    fail("Can't compute {what}: {rows_obstacle}.", input$call)
  }
}

# Beyond the bin table, a survey design is read as weights and clusters, which replicates lack.
refuse_replicates <- function(input) {
  if (inherits(input$survey, "svyrep.design")) {
    fail(
      "Only {.fn calibration_bins} and {.fn calibration_sensitivity} can use replicate weights.",
      input$call,
      i = "Use a design with its sampling units, or the data frame with {.arg weights}."
    )
  }
}

# Clusters give Student's t; so do cases, if `always`.
unit_df <- function(statistic, input, always = FALSE) {
  if (always || !is.null(input$cluster)) statistic$units - 1
}

draw_seeds <- function(n = 1) {
  floor(stats::runif(n) * 2^26) * 2^26 + floor(stats::runif(n) * 2^26)
}
