# Resamples of one group of a sample. A part of the group is a list of the positions `at` of its
# rows, which may repeat, and, where cases are drawn apart from their rows, its own `cases`.

# Up to this many counted cases are dealt out one by one. More are each drawn independently.
most_dealt_cases <- 1e6

# Gives each group the number of `units` that are resampled, and what applies of:
#
# members    the `positions` cluster by cluster, with each cluster's `start` and `size` among them
# cases      the group's part of the sample's, if they are drawn apart from their rows
# cells      for each of those cases, its element of `cases`
# strata     for each unit, the outcome on which folds are balanced
# rewrite    function(data, cases), which puts these numbers into the columns that count
with_units <- function(sample) {
  study <- sample$study
  rewrite <- if (!is.null(sample$cases) && is.null(study$cluster)) count_writer(sample)
  strata <- outcome_strata(study)
  lapply(seq_along(sample$groups), function(index) {
    group <- sample$groups[[index]]
    if (!is.null(study$cluster)) {
      cluster <- group_ids(study$cluster[group$rows])
      size <- tabulate(cluster, max(cluster, 0, na.rm = TRUE))
      start <- cumsum(size) - size + 1L
      group$members <- list(positions = order(cluster), start = start, size = size)
      group$units <- length(size)
    } else if (is.null(rewrite)) {
      group[c("units", "strata")] <- list(length(group$rows), strata[group$rows])
    } else {
      cases <- sample$cases[group$rows, , drop = FALSE]
      group[c("units", "cases", "rewrite")] <- list(sum(cases), cases, rewrite)
      if (group$units <= most_dealt_cases) {
        group$cells <- rep(seq_along(cases), cases)
        group$strata <- matrix(strata, nrow(sample$cases))[group$rows, ][group$cells]
      }
    }
    if (group$units == 1) {
      fail(
        "There is only one {unit_noun(study)} to resample{describe_group(sample, index)}.",
        sample$call
      )
    }
    group
  })
}

unit_noun <- function(study) {
  if (is.null(study$cluster)) "case" else "cluster"
}

outcome_strata <- function(study) {
  outcome <- as.double(column_values(study$models[[1]]$truth))
  if (!is.null(study$time)) {
    ifelse(column_values(study$time) <= max(study$about$horizon), outcome, -1)
  } else if (study$outcome$is_probability) {
    outcome
  } else {
    findInterval(outcome, stats::quantile(outcome, 1:3 / 4, na.rm = TRUE), left.open = TRUE)
  }
}

count_writer <- function(sample) {
  fields <- sample$fields
  is_trials <- sample$study$is_trials
  counts <- if (is_trials) sample$trial_repeats else fields$counts
  # For each column, its values as a function of the cases.
  writers <- if (is_trials) trial_writers(fields$truth, names(sample$data))
  if (is_trials && is.null(writers) || !is.null(counts$quosure)) {
    fail(
      "A row stands for several cases, and {.code train} must say how many of them it has. That
       can't be written back into
       {field_name(if (is.null(counts$quosure)) fields$truth else counts)}.",
      sample$call,
      i = "Name columns of {.arg data}, as in {.code counts = n}, {.code cbind(events, others)} or
           {.code cbind(events, n - events)}.",
      i = "To resample whole rows, give each row a {.arg cluster} of its own."
    )
  }
  if (!is.null(counts)) {
    writers[[counts$name]] <- if (is_trials) \(cases) 1 else \(cases) cases[, 1]
  }
  function(data, cases) {
    for (name in names(writers)) {
      column <- unclass(data[[name]])
      values <- writers[[name]](cases)
      column[] <- if (is.integer(column)) as.integer(values) else values
      data[[name]] <- `oldClass<-`(column, oldClass(data[[name]]))
    }
    data
  }
}

trial_writers <- function(truth, columns) {
  if (is.null(truth$quosure)) {
    return(set_names(list(identity), truth$name))
  }
  expr <- quo_squash(truth$quosure)
  parts <- if (is_call(expr, "cbind", n = 2)) call_args(expr)
  is_column <- \(part) is.name(part) && as.character(part) %in% columns
  writers <- list()
  for (j in seq_along(parts)) {
    part <- parts[[j]]
    if (is_column(part)) {
      writers[[as.character(part)]] <- local({
        own <- j
        \(cases) cases[, own]
      })
    } else if (
      is_call(part, "-", n = 2) && is_column(part[[2]]) && identical(part[[3]], parts[[3 - j]])
    ) {
      writers[[as.character(part[[2]])]] <- rowSums
    }
  }
  if (length(writers) == 2) writers
}

part_data <- function(group, part) {
  data <- vec_slice(group$data, part$at)
  if (is.null(part$cases)) data else group$rewrite(data, part$cases)
}

# The part that has these `cases` of each of the group's rows.
counted_part <- function(group, cases) {
  dim(cases) <- dim(group$cases)
  at <- which(rowSums(cases) > 0)
  list(at = at, cases = cases[at, , drop = FALSE])
}

# The part that has these units.
units_part <- function(group, units) {
  if (!is.null(group$members)) {
    members <- group$members
    list(at = members$positions[sequence(members$size[units], members$start[units])])
  } else if (!is.null(group$cells)) {
    counted_part(group, as.double(tabulate(group$cells[units], length(group$cases))))
  } else {
    list(at = units)
  }
}

is_dealt <- function(group) {
  is.null(group$cases) || !is.null(group$cells)
}

# A `train` part, and a function that gives the part `outside` it.
draw_bootstrap <- function(group) {
  if (is_dealt(group)) {
    units <- sample.int(group$units, replace = TRUE)
    outside <- \() units_part(group, which(tabulate(units, group$units) == 0))
    return(list(train = units_part(group, units), outside = outside))
  }
  # Each case comes a Poisson number of times.
  size <- length(group$cases)
  absent <- stats::rbinom(size, group$cases, exp(-1))
  cases <- draw_positive_poissons(group$cases - absent)
  list(train = counted_part(group, cases), outside = \() counted_part(group, as.double(absent)))
}

# Sums of so many Poisson variables of mean 1 that are known not to be 0.
draw_positive_poissons <- function(left) {
  total <- left <- as.double(left)
  for (least in 1:20) {
    beyond <- stats::ppois(least - 0:1, 1, lower.tail = FALSE)
    left <- stats::rbinom(length(left), left, beyond[[1]] / beyond[[2]])
    total <- total + left
  }
  total
}

# A function of a fold's number, which gives its `train` and `test` parts.
draw_folds <- function(group, folds) {
  if (is_dealt(group)) {
    order <- sample.int(group$units)
    order <- if (is.null(group$strata)) order else order[order(group$strata[order])]
    fold <- replace(order, order, rep_len(seq_len(folds), group$units))
    return(function(k) {
      list(train = units_part(group, which(fold != k)), test = units_part(group, which(fold == k)))
    })
  }
  left <- group$cases
  held <- vector("list", folds)
  for (k in seq_len(folds)) {
    held[[k]] <- as.double(stats::rbinom(length(left), left, 1 / (folds - k + 1)))
    left <- left - held[[k]]
  }
  function(k) {
    list(
      train = counted_part(group, group$cases - held[[k]]),
      test = counted_part(group, held[[k]])
    )
  }
}
