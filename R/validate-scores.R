# Scoring many resamples in one call of the core, as the groups of one long study.
#
# A piece is some predicted cases: the `rows` of the sample, their `predictions`, and their `cases`
# if those are not the rows' own.

new_piece <- function(group, part, predictions) {
  list(rows = group$rows[part$at], cases = part$cases, predictions = predictions)
}

# The study in which the pieces with the same number in `sets` are one group.
stack_pieces <- function(sample, pieces, sets = seq_along(pieces)) {
  part <- \(name) lapply(pieces, .subset2, name)
  rows <- unlist(part("rows"), use.names = FALSE)
  field <- \(arg, value) list(arg = arg, label = arg, value = value)
  fields <- sample$fields[names(sample$fields) %in% c("truth", "weights", "cluster", "exposure")]
  for (arg in names(fields)) {
    fields[[arg]]$value <- slice_field(fields[[arg]]$value, rows)
  }
  if (!is.null(sample$cases)) {
    cases <- lapply(pieces, \(piece) piece$cases %||% sample$cases[piece$rows, , drop = FALSE])
    cases <- do.call(rbind, cases)
    if (sample$study$is_trials) {
      fields$truth <- field("truth", `colnames<-`(cases, c("(events)", "(others)")))
    } else {
      fields$counts <- field("counts", cases[, 1])
    }
  }
  predictions <- do.call(rbind, part("predictions"))
  colnames(predictions) <- colnames(sample$predictions)
  if (anyNA(sample$predictions)) {
    # Every score is of the cases that the apparent one has.
    predictions[is.na(sample$predictions[rows, ])] <- NA
  }
  fields$estimate <- estimate_fields(sample, predictions)
  fields$by <- list(field("by", rep.int(sets, lengths(part("rows")))))
  withCallingHandlers(
    memory_study(fields, sample$settings, memory_source(sample$call)),
    calibins_message = \(cnd) invokeRestart("muffleMessage"),
    calibins_error = function(cnd) {
      fail("Can't read the resamples' predictions, taken end to end.", sample$call, parent = cnd)
    }
  )
}

# The stack with each of its sets put into the one that `sets` gives for it.
regroup <- function(stack, sets) {
  groups <- stack$groups
  sets <- sets[groups$keys[[1]]]
  groups$lookup <- match(sets, unique(sets))[groups$lookup]
  groups$keys <- vctrs::data_frame(by = unique(sets))
  groups$size <- nrow(groups$keys)
  revise_study(stack, groups = groups)
}

# A `Surv()` needs no package to be loaded for this.
slice_field <- function(value, rows) {
  if (!inherits(value, "Surv")) {
    return(vec_slice(value, rows))
  }
  kept <- attributes(value)
  kept[c("dim", "dimnames")] <- list(c(length(rows), ncol(value)), list(NULL, colnames(value)))
  `attributes<-`(unclass(value)[rows, ], kept)
}

# The core's table with each row's `set`, and its `series` numbered as in the apparent study.
in_sample_terms <- function(table, stack, sample) {
  keys <- \(study) vctrs::new_data_frame(lapply(series_keys(study), as.character))
  table$set <- stack$groups$keys[[1]][table$group]
  table$series <- vctrs::vec_match(keys(stack), keys(sample$study))[table$series]
  table
}

# A row for each set, series and metric.
score_stack <- function(stack, sample, request, names = request$names) {
  request$names <- names
  table <- in_sample_terms(suppressMessages(compute_statistics(stack, request)), stack, sample)
  vctrs::new_data_frame(table[c("set", "series", "name", "value", "reason", "cases", "certain")])
}

# For each group and series that has a curve: the `group`, the `series`, its `cases`, and as lists
# the `predicted` values and the `gap` there.
study_curves <- function(study, request) {
  request <- curve_request(request$smoother, request$df)
  found <- from_core(core_curve(study, request), study$call)
  points <- found$points
  ends <- cumsum(found$curves$points)
  kept <- which(found$curves$points > 1)
  rows <- lapply(kept, \(i) (ends[[i]] - found$curves$points[[i]] + 1):ends[[i]])
  list(
    group = found$curves$group[kept],
    series = found$curves$series[kept],
    cases = found$curves$cases[kept],
    predicted = vctrs::vec_chop(points$predicted, rows),
    gap = vctrs::vec_chop(points$observed - points$predicted, rows)
  )
}

curve_request <- function(smoother, df) {
  list(smoother = smoother, df = df, times = 0, level = 0.95, simultaneous = FALSE, seed = 0)
}

# A row for each curve of the stack.
stack_curves <- function(stack, sample, request) {
  curves <- in_sample_terms(study_curves(stack, request), stack, sample)
  vctrs::new_data_frame(curves[c("set", "series", "cases", "predicted", "gap")])
}

# The mean of the curves' gaps at `at`, or NA where fewer than half of them reach. Each keeps its
# last gap beyond its ends, so that the mean does not jump where one stops.
mean_gap_at <- function(curves, at) {
  total <- reach <- 0 * at
  shares <- curves$cases / sum(curves$cases)
  for (i in seq_along(shares)) {
    x <- curves$predicted[[i]]
    total <- total + shares[[i]] * interpolate(x, curves$gap[[i]], at)
    reach <- reach + shares[[i]] * (at >= x[[1]] & at <= x[[length(x)]])
  }
  replace(total, reach < 0.5, NA)
}
