# The records of the metrics and tests (core/src/metrics/catalogue.rs), and which apply.

# The records with these names, or all, as a list of columns.
records <- function(names = NULL) {
  all <- the$catalogue %||% (the$catalogue <- core_catalogue())
  if (is.null(names)) all else lapply(all, `[`, match(names, all$name))
}

# One column of them.
recorded <- function(names, column) {
  all <- records()
  all[[column]][match(names, all$name)]
}

names_in_role <- function(roles) {
  records()$name[records()$role %in% roles]
}

uses_part <- function(names, part) {
  recorded(names, "part") == part
}

# The intercept of a rate is the log of O / E, and needs no fit.
is_log_ratio <- function(names, study) {
  study$outcome$is_rate & uses_part(names, "Offset")
}

# For each of the statistics, why it does not apply to the input, or "".
obstacles <- function(names, study) {
  records <- records(names)
  found <- set_names(character(length(names)), names)
  found[!is.null(study$database) & !records$from_sums] <- rows_obstacle
  if (!is.null(study$weights)) {
    is_simple <- records$designs == "Simple"
    found[is_simple] <- design_obstacles(records$part[is_simple], "weights")
  }
  is_clustered <- !is.null(study$cluster) || identical(study$survey$structure, "clustered")
  if (is_clustered) {
    is_refused <- records$designs != "All" & (records$part != "Path" | is.null(study$along))
    found[is_refused] <- design_obstacles(records$part[is_refused], "clusters")
  }
  reasons <- outcome_obstacles(names, study$outcome)
  replace(found, nzchar(reasons), reasons[nzchar(reasons)])
}

design_obstacles <- function(parts, design) {
  invalid <- paste("not valid with", design)
  ifelse(
    parts == "Count",
    paste("it counts independent cases, so is", invalid),
    paste0("its usual form is ", invalid, ", and one that allows for them is not implemented")
  )
}

outcome_obstacles <- function(names, outcome) {
  is_valid <- recorded(names, "outcomes") %in% c("All", outcome$statistics)
  verbs <- misfits[names]
  verbs[is.na(verbs)] <- "not defined"
  reasons <- paste("it is", verbs, "for", outcome$noun)
  # Neither type is ever guessed, so the data may well suit.
  reasons[recorded(names, "outcomes") == "Rates"] <- "it needs `type = \"count\"` or `\"amount\"`"
  set_names(replace(reasons, is_valid, ""), names)
}

# What a statistic is for the outcomes that lack it, unless it has no meaning there.
misfits <- c(
  intercept = "called \"mean_gap\"",
  brier = "called \"mse\"",
  mse = "called \"brier\"",
  scaled_brier = "not implemented",
  concordance = "not implemented",
  hosmer_lemeshow = "not implemented",
  likelihood_ratio = "not implemented",
  jeffreys = "not implemented",
  binomial = "not implemented"
)

# The names asked for, or all that apply.
choose_statistics <- function(asked, obstacles, arg, call) {
  force(obstacles)
  if (is.null(asked)) {
    if (all(nzchar(obstacles))) {
      reasons <- obstacles[!duplicated(obstacles)]
      lines <- sprintf("For {.val {names(reasons)[[%d]]}}, {reasons[[%1$d]]}.", seq_along(reasons))
      fail("None of the {arg} can be computed here.", call, set_names(lines, "x"))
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

metric_names <- function() {
  names_in_role(c("Metric", "BiasedMetric"))
}

rows_obstacle <- "it is not implemented in SQL, so it needs the rows; use `collect()` to fetch them"

refuse_lazy <- function(study, what) {
  if (!is.null(study$database)) {
    fail("Can't compute {what}: {rows_obstacle}.", study$call)
  }
}
