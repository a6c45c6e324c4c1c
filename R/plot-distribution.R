# The distribution of the predictions behind the rows of a plot, from the histogram that their
# call stored, or else from the bins themselves.

# The `layer` and its line in the `caption`, or NULL if there is nothing to draw.
plot_distribution <- function(result, call) {
  if (result$has_levels || (result$x == "along" && result$class != "calibration_bins")) {
    fail(
      "{.arg distribution} is not implemented for levels, or for a curve {.arg along} a variable.",
      call
    )
  }
  if (result$x != "along" && any(per_row(result, \(about) !is.null(about$along), NA))) {
    fail(
      "{.arg distribution} can't mix bins of predictions with bins {.arg along} a variable.",
      call
    )
  }
  rows <- unname(split(seq_along(result$series), result$series))
  firsts <- vapply(rows, `[[`, 0L, 1)
  is_stored <- per_row(result, \(about) !is.null(about$distribution), NA)[firsts]
  if (!all(is_stored) && result$class != "calibration_bins") {
    note(
      "A curve that was cut and then pooled, or saved by an earlier version, has no distribution."
    )
  }
  cells <- Map(
    \(rows, is_stored) if (is_stored) stored_cells(result, rows) else bin_cells(result, rows, call),
    rows,
    is_stored
  )
  whose <- rep(firsts, vapply(cells, NROW, 0L))
  if (length(whose) == 0) {
    return(NULL)
  }
  keys <- intersect(c(result$keys, "binning", result$colour), names(result$data))
  data <- vec_slice(result$data[keys], whose)
  data$.series <- result$series[whose]
  data$.cases <- sum_by(case_counts(result), group_ids(result$series))[group_ids(result$series)[
    whose
  ]]
  data$.mirrored <- !are_numbers(result)[whose]
  data[c(".lower", ".upper", ".events", ".others")] <- vctrs::vec_rbind(!!!cells)
  data <- with_axis(data, c(".lower", ".upper"), temporal_axis(result$data[[result$x]]))
  from_bins <- if (!all(is_stored) && result$class == "calibration_bins") {
    "spread evenly over each bin"
  }
  marks <- paste(
    "Histogram of",
    if (result$x == "along") gsub("\n", " ", axis_titles(result, "gap")$x) else "predictions"
  )
  list(
    layer = histogram_layer(data, result$colour),
    caption = layer_caption(result, marks, describe_histogram, from_bins)
  )
}

# What each row adds to the cases of its series.
case_counts <- function(result) {
  if (result$class == "calibration_bins") {
    as.double(result$data$n)
  } else {
    result$facts$cases * !duplicated(result$series)
  }
}

describe_histogram <- function(about) {
  sides <- switch(
    about$type,
    confidence = ,
    top_label = c("right", "wrong"),
    survival = c("events by the horizon", "other cases"),
    c("events", "non-events")
  )
  if (outcome_of(about)$is_probability) {
    paste0(sides[[1]], " up, ", sides[[2]], " down, scaled separately")
  } else if (!is.null(about$exposure)) {
    paste0("by exposure (", valid_text(about$exposure), ")")
  } else {
    "all cases"
  }
}

# The `lower` and `upper` edges, `events` and `others` of the cells behind these rows of a series.
stored_cells <- function(result, rows) {
  facts <- vec_slice(result$facts, rows)
  about <- result$calls[[facts$call[[1]]]]
  is_own <- \(table) table$group == facts$group[[1]] & table$series == facts$series[[1]]
  bars <- about$distribution$bars
  cells <- vctrs::new_data_frame(lapply(
    bars[c("lower", "upper", "events", "others")],
    `[`,
    is_own(bars)
  ))
  all <- about$distribution$rows
  whole <- which(is_own(all) & if (is.null(all$rule)) TRUE else all$rule == facts$rule[[1]])
  is_kept <- whole %in% facts$row
  if (all(is_kept)) {
    cells
  } else if (result$class == "calibration_bins") {
    events <- if (outcome_of(about)$is_binary) all$events[whole]
    cells_of_bins(cells, all$mass[whole], events, is_kept)
  } else {
    runs <- lapply(split(result$data[[result$x]][rows], result$data$.series[rows]), range)
    reaches <- lapply(runs, \(run) cells$upper >= run[[1]] & cells$lower <= run[[2]])
    vec_slice(cells, Reduce(`|`, reaches))
  }
}

# A cell that several bins share is divided by rank, which is right for ties too.
cells_of_bins <- function(cells, masses, events, is_kept) {
  kept_of <- function(in_cells, in_bins) {
    ranks <- \(x) c(0, cumsum(x)) / max(sum(x), .Machine$double.xmin)
    if (sum(in_cells) == 0) {
      return(in_cells)
    }
    kept <- c(0, cumsum(in_bins * is_kept)) / sum(in_bins)
    shares <- diff(stats::approx(ranks(in_bins), kept, ranks(in_cells), rule = 2, ties = min)$y)
    sum(in_cells) * replace(shares, shares < 1e-12, 0)
  }
  if (is.null(events)) {
    totals <- cells$events + cells$others
    cells[c("events", "others")] <- cells[c("events", "others")] * kept_of(totals, masses) / totals
  } else {
    cells$events <- kept_of(cells$events, events)
    cells$others <- kept_of(cells$others, pmax(masses - events, 0))
  }
  vec_slice(cells, cells$events + cells$others > 0)
}

# As `stored_cells()`, with a cell for each bin.
bin_cells <- function(result, rows, call) {
  if (result$class != "calibration_bins") {
    return(NULL)
  }
  data <- vec_slice(result$data, rows)
  if (!all(c("lower", "upper") %in% names(data))) {
    fail("{.arg distribution} needs the columns {.field lower} and {.field upper}.", call)
  }
  places <- c("lower", "upper", result$x)
  data[places] <- lapply(data[places], as.double)
  or_else <- \(x, other) ifelse(is.finite(x), x, other)
  column <- \(name) data[[name]] %||% rep(NA_real_, nrow(data))
  # An open end is drawn as far beyond the bin's mean as its other edge is short of it.
  centre <- data[[result$x]]
  lower <- or_else(data$lower, pmin(2 * centre - data$upper, centre))
  upper <- or_else(data$upper, pmax(2 * centre - lower, centre))
  mass <- or_else(column("exposure"), or_else(column("weight"), data$n))
  rate <- or_else(column("n_events") / data$n, or_else(data$observed, 0))
  if (!outcome_of(result$calls[[result$facts$call[[rows[[1]]]]]])$is_probability) {
    rate <- 0
  }
  vctrs::data_frame(
    lower = or_else(lower, centre),
    upper = or_else(upper, centre),
    events = mass * rate,
    others = mass * (1 - rate)
  )
}
