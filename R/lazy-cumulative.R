# The running sum of y - p in a database, without a sort.
#
# It is known at the end of each cell of lazy-bins.R. The core says which cells may hide an extreme
# of the sum or a point of its curve, and those are divided until none is left.

# Dates and levels get a cell each, as long as the first scan returns no more than this.
most_remote_steps <- 1e6

# Adds the `steps` to the `sums` of `lazy_scores()`, for the tests and any `curve`.
lazy_path <- function(study, sums, curve = NULL) {
  with_steps <- \(steps) c(sums, list(steps = steps, step_ends = task_ends(steps)))
  left <- new_environment(list(most = 0))
  divides <- function(tiers) {
    marks <- from_core(core_unsettled(study, with_steps(tiers), curve), study$call)
    fits <- \(least) sum(marks >= least) <= most_remote_cuts && nrow(tiers) <= most_remote_steps
    least <- Find(fits, 1:2) %||% 3
    left$most <- max(left$most, marks[marks < least])
    marks >= least
  }
  steps <- lazy_tiers(study, list(), divides, first_steps(study), step_aggregates(study))
  if (left$most == 2) {
    note(
      "The database would send too many sums, so the running sum is read at fewer places. ",
      "It may miss its extremes, which makes its tests too cautious."
    )
  } else if (left$most == 1 && !is.null(curve)) {
    note("The database would send too many sums, so the curves have fewer points than in memory.")
  }
  with_steps(steps)
}

# The cells of each group in the first scan.
first_steps <- function(study) {
  if (study$rows <= cell_budget) {
    return(finest_cells)
  }
  is_discrete <- is_date(study$about$axis) || are_levels(study$about$axis)
  budget <- if (is_discrete) most_remote_steps / 2 else cell_budget
  ceiling(min(most_first_cells, budget / group_count(study)))
}

# The sums of the core's `StepSums`.
step_aggregates <- function(study) {
  gap <- "(y - p)"
  chance <- c("p", "(1 - p)")
  root_count <- if (!is.null(study$counts)) "SQRT(c)"
  steps <- c(
    step = sql_weighted(study, gap),
    rise = sql_weighted(study, "(CASE WHEN y > p THEN y - p ELSE 0 END)")
  )
  if (study$outcome$is_binary && is_simple(study)) {
    return(c(
      steps,
      variance = sql_weighted(study, "p * (1 - p)"),
      roughness = sql_weighted(study, c(chance, root_count, "SQRT(p * (1 - p))")),
      expected_square = sql_weighted(study, c("p", "p"))
    ))
  }
  steps <- c(
    steps,
    variance = sql_power(study, 2, rep(gap, 2)),
    roughness = sql_power(study, 3, c(root_count, rep("ABS(y - p)", 3))),
    cubes = sql_power(study, 3, rep(gap, 3))
  )
  if (study$outcome$is_binary) {
    return(c(
      steps,
      implied_own = sql_power(study, 2, chance),
      implied_event = sql_weighted(study, c(chance, "(1 - p)")),
      implied_other = sql_weighted(study, c(chance, "p"))
    ))
  }
  total <- c(exposure_factor(study), gap)
  c(
    steps,
    negative = sql_power(study, 0, "(CASE WHEN y < 0 THEN 1 ELSE 0 END)"),
    positive = sql_power(study, 0, "(CASE WHEN y > 0 THEN 1 ELSE 0 END)"),
    if (!is.null(study$weights)) {
      c(
        sampled1 = sql_weighted(study, sampling_factor(study)),
        sampled2 = sql_weighted(study, rep(sampling_factor(study), 2)),
        total2 = sql_weighted(study, c(gap, total)),
        total3 = sql_weighted(study, c(gap, total, total))
      )
    }
  )
}
