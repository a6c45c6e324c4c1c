# The records of the metrics and tests (core/src/metrics/catalogue.rs), and which apply.

the <- new_environment()

# The records with these names, or all, as a list of columns.
records <- function(names = NULL) {
  all <- env_cache(the, "catalogue", core_catalogue())
  if (is.null(names)) all else lapply(all, `[`, match(names, all$name))
}

names_in_role <- function(roles) {
  records()$name[records()$role %in% roles]
}

uses_part <- function(names, part) {
  records(names)$part == part
}

# For each of the statistics, why it does not apply to the input, or "".
obstacles <- function(names, input) {
  records <- records(names)
  found <- set_names(character(length(names)), names)
  found[!is.null(input$lazy) & !records$from_sums] <- rows_obstacle
  found[!is.null(input$weights) & records$designs == "Simple"] <- "it is not valid with weights"
  is_clustered <- !is.null(input$cluster) || identical(input$survey$structure, "clustered")
  found[is_clustered & records$designs != "All"] <- "it is not valid with clusters"
  valid <- switch(
    input$outcome,
    events = c("Risks", "Events"),
    numbers = "Numbers",
    survival = "Risks"
  )
  kind <- switch(
    input$outcome,
    events = "events",
    numbers = "a numeric outcome",
    "a censored outcome"
  )
  found[!records$outcomes %in% c("All", valid)] <- paste("it has no valid estimator for", kind)
  found
}

# The names asked for, or all that apply.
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

metric_names <- function() {
  names_in_role(c("Metric", "BiasedMetric"))
}

rows_obstacle <- "it needs the rows, which stay in the database; use `collect()` to fetch them"

refuse_lazy <- function(input, what) {
  if (!is.null(input$lazy)) {
    fail("Can't compute {what}: {rows_obstacle}.", input$call)
  }
}
