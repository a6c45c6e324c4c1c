# Rubin's rules. Each function of a `pool` gives what `pooled_result()` takes.

pool_imputations <- function(pool) {
  switch(
    pool$class,
    calibration_metrics = imputed_metrics(pool),
    calibration_bins = imputed_bins(pool),
    calibration_curve = imputed_curves(pool),
    calibration_benefit = imputed_benefit(pool),
    calibration_validate = imputed_validation(pool)
  )
}

# Every column's mean over the rows that have this `value`.
averaged <- function(pool, value) {
  is_used <- !is.na(pool$data[[value]])
  # A set without any value keeps its other columns.
  set <- replace(pool$set, !is_used & !all_by(!is_used, pool$set)[pool$set], NA)
  mean <- \(x) mean_by(replace(as.double(x), is.na(set), NA), pool$set)
  first <- !duplicated(pool$set)
  facts <- pool$facts[first, ]
  task <- group_ids(facts[c("call", "group", "series")])
  offset <- facts$row - vctrs::vec_rank(vctrs::data_frame(task = task, row = facts$row))
  skips <- diff(task) == 0 & diff(offset) != 0
  measured <- pool$data[measured_columns(pool)]
  list(
    columns = lapply(measured, \(x) on_axis(mean(x), temporal_axis(x))),
    is_used = is_used,
    follows_gap = c(FALSE, skips),
    facts = lapply(pool$facts[c("cases", "events")], mean)
  )
}

imputed_metrics <- function(pool) {
  pooled <- averaged(pool, "estimate")
  metrics <- pool$data$metric[!duplicated(pool$set)]
  found <- rubin_limits(pool, "estimate", metric_scales(metrics), metric_bounds(metrics), TRUE)
  found[-1] <- lapply(found[-1], replace, !has_poolable_error(metrics), NA)
  pooled$is_averaged <- !is.na(found$estimate) & is.na(found$conf_low)
  pooled$columns[names(found)] <- found
  pooled
}

imputed_benefit <- function(pool) {
  pooled <- averaged(pool, "net_benefit")
  found <- rubin_limits(pool, "net_benefit", "identity", list(least = -Inf, most = 1), TRUE)
  pooled$columns[names(found)] <- found
  pooled
}

outcome_bounds <- function(about) {
  if (outcome_of(about)$is_probability) {
    list(least = 0, most = 1)
  } else {
    list(least = if (outcome_of(about)$is_rate) 0 else -Inf, most = Inf)
  }
}

imputed_bins <- function(pool) {
  pooled <- averaged(pool, "observed")
  data <- pool$data
  found <- rubin_limits(pool, "observed", "identity", outcome_bounds(pool$about), FALSE)
  pooled$columns[names(found)] <- found
  # An imputation in which a bin is empty adds nothing to its totals.
  members <- members_in_line(pool)[!duplicated(pool$set)]
  totals <- c(
    "n",
    "weight",
    "exposure",
    "n_events",
    "n_at_risk",
    "observed_total",
    "expected_total"
  )
  for (name in intersect(totals, names(pooled$columns))) {
    pooled$columns[[name]] <- mean_by(data[[name]], pool$set) * tabulate(pool$set) / members
  }
  pooled$facts$cases <- sum_by(pool$facts$cases, pool$set) / members
  if (!is.null(data[["z"]])) {
    z <- rubin_moments(data$z, pool$set)
    total <- 1 + z$between
    pooled$columns$z <- as_normal(z$mean / sqrt(total), rubin_df(z$count, z$between / total))
    pooled$columns$z[is.infinite(z$mean)] <- z$mean[is.infinite(z$mean)]
  }
  pooled
}

imputed_curves <- function(pool) {
  pool <- on_common_grids(pool)
  pooled <- averaged(pool, "observed")
  outcome <- outcome_of(pool$about)
  link <- if (outcome$is_rate) {
    "log"
  } else if (outcome$is_probability) {
    "logit"
  } else {
    "identity"
  }
  scale <- if (all(is.na(pool$data[["conf_low"]]))) "identity" else link
  found <- rubin_limits(pool, "observed", scale, outcome_bounds(pool$about), FALSE)
  kept <- intersect(names(found), names(pooled$columns))
  pooled$columns[kept] <- found[kept]
  pooled$columns$predicted <- pool$data$predicted[!duplicated(pool$set)]
  c(pooled, list(pool = pool))
}

# The pool with each line's curves at the same predictions. An imputation without a curve has
# missing values there.
on_common_grids <- function(pool) {
  data <- pool$data
  columns <- setdiff(measured_columns(pool), "predicted")
  of_line <- function(rows) {
    members <- unname(split(rows, pool$member[rows]))
    drawn <- Filter(\(rows) !all(is.na(data$observed[rows])), members)
    at <- shared_grid(lapply(drawn, \(rows) data$predicted[rows]), pool$call)
    places <- lapply(members, function(rows) {
      x <- data$predicted[rows]
      # Nothing is made up where rows were filtered out.
      before <- if (anyNA(c(x, at))) rep(1L, length(at)) else pmax(findInterval(at, x), 1L)
      skips <- c(diff(pool$facts$row[rows] - rank(pool$facts$row[rows])) != 0, FALSE)
      is_inside_gap <- skips[before] & at > x[before]
      values <- lapply(data[columns], function(y) {
        if (anyNA(c(x, at))) rep(NA_real_, length(at)) else interpolate(x, y[rows], at)
      })
      place <- list(source = rows[before], number = seq_along(at) + cumsum(c(0L, skips))[before])
      vctrs::data_frame(!!!place, is_inside_gap = is_inside_gap, predicted = at, !!!values)
    })
    in_any <- \(is_so) Reduce(`|`, lapply(places, is_so))
    is_kept <- !in_any(\(place) place$is_inside_gap %in% TRUE)
    # A curve would jump where one imputation's ends.
    is_beyond <- in_any(\(place) is.na(place$observed) & !all(is.na(place$observed)))
    places <- lapply(places, function(place) {
      place[is_beyond, columns] <- NA_real_
      place
    })
    places <- vctrs::vec_rbind(!!!lapply(places, vec_slice, is_kept))
    vec_slice(places, order(places$predicted))
  }
  places <- vctrs::vec_rbind(!!!lapply(unname(split(seq_along(pool$line), pool$line)), of_line))
  parts <- c("data", "facts", "member", "line")
  pool[parts] <- lapply(pool[parts], vec_slice, places$source)
  pool$data[c("predicted", columns)] <- places[c("predicted", columns)]
  pool$facts$row <- places$number
  pool$set <- group_ids(pool$line, places$predicted)
  pool
}

shared_grid <- function(grids, call) {
  if (length(unique(grids)) <= 1) {
    return(if (length(grids) == 0) NA_real_ else grids[[1]])
  }
  ends <- vapply(grids, range, numeric(2))
  at <- common_grid(grids, c(max(ends[1, ]), min(ends[2, ])))
  if (length(at) == 0) {
    fail("The curves have no range of predictions in common.", call)
  }
  at
}

imputed_validation <- function(pool) {
  pooled <- averaged(pool, "estimate")
  columns <- pooled$columns
  if (!is.null(columns$apparent) && !is.null(columns$optimism)) {
    pooled$columns$optimism <- nan_to_na(columns$apparent - columns$estimate)
  }
  curves <- validated_curves(pool, !duplicated(group_ids(pool$line, pool$member)))
  curves$line <- pool$line[curves$source]
  mean_curve <- function(rows) {
    own <- split(vec_slice(curves, rows), curves$source[rows])
    at <- shared_grid(unname(lapply(own, `[[`, "predicted")), pool$call)
    observed <- lapply(own, \(curve) interpolate(curve$predicted, curve$observed, at))
    mean <- Reduce(`+`, observed) / length(own)
    vctrs::data_frame(curves[rows[[1]], c("line", "is_corrected")], predicted = at, observed = mean)
  }
  sets <- split(seq_len(nrow(curves)), group_ids(curves[c("line", "is_corrected")]))
  means <- vctrs::vec_rbind(!!!lapply(unname(sets), mean_curve))
  tasks <- pooled_tasks(pool)
  rows <- match(means$line, pool$line[!duplicated(pool$set)])
  means[c("group", "series")] <- lapply(tasks[c("group", "series")], `[`, rows)
  pooled$about <- list(curves = means)
  pooled
}

# For each set: the `count` and `mean` of its values, and what their spread adds to the variance.
rubin_moments <- function(x, set) {
  count <- tabulate(set[!is.na(x)], max(set))
  mean <- mean_by(x, set)
  between <- mean_by((x - mean[set])^2, set) * (count + 1) / (count - 1)
  list(count = count, mean = mean, between = replace(between, count < 2, NA))
}

# Barnard and Rubin's, where `share` of the variance is between the imputations.
rubin_df <- function(count, share, complete = Inf) {
  share[is.nan(share)] <- 0
  observed <- (complete + 1) / (complete + 3) * complete * (1 - share)
  1 / (share^2 / (count - 1) + ifelse(complete < Inf, 1 / observed, 0))
}

# The pooled `value`, its limits and any standard error. `scales` and `bounds` are for each set.
# The variance within imputations is from their limits, unless `by_errors` and those will do.
rubin_limits <- function(pool, value, scales, bounds, by_errors) {
  set <- pool$set
  x <- pool$data[[value]]
  is_used <- !is.na(x)
  column <- \(name) replace(rep_len(pool$data[[name]] %||% NA_real_, length(x)), !is_used, NA)
  holds <- \(is_so) all_by(is_so | !is_used, set)
  errors <- column("std_error")
  ends <- list(column("conf_low"), column("conf_high"))
  has_design <- per_row(pool, \(about) !is.null(about$weights) || !is.null(about$cluster), NA)
  by_errors <- by_errors & holds(errors > 0 & !has_design)

  scales <- rep_len(scales, max(set))
  fits <- \(x) holds(!is.infinite(to_scale(x, scales[set])))
  by_errors <- by_errors & fits(x)
  scales[!fits(x) | !(by_errors | fits(ends[[1]]) & fits(ends[[2]]))] <- "identity"
  centres <- to_scale(x, scales[set])
  moments <- rubin_moments(centres, set)
  squares <- \(x) replace(mean_by(x^2, set), !holds(!is.na(x)), NA)
  within <- squares(errors / scale_slope(x, scales[set]))
  complete <- ifelse(by_errors, pmax(mean_by(pool$facts$cases, set) - 1, 1, na.rm = TRUE), Inf)
  limit <- function(end, side) {
    own_critical <- critical_value(tail_probability(pool$about$level %||% NA))
    implied <- squares((to_scale(end, scales[set]) - centres) / own_critical)
    # Where few cases stretch one side far beyond what the error says, that side stays stretched.
    stretch <- pmin(pmax((sqrt(implied / within) - 1.25) / 0.25, 0), 1)
    stretched <- ifelse(is.finite(implied), within + stretch * (implied - within), within)
    total <- ifelse(by_errors, stretched, implied) + moments$between
    df <- pmax(rubin_df(moments$count, moments$between / total, complete), 1)
    reach <- stats::qt(tail_probability(pool$level %||% NA), df, lower.tail = FALSE) * sqrt(total)
    within_bounds(from_scale(moments$mean + side * reach, scales), bounds)
  }
  estimate <- from_scale(moments$mean, scales)
  found <- list(estimate, conf_low = limit(ends[[1]], -1), conf_high = limit(ends[[2]], 1))
  found$std_error <- nan_to_na(sqrt(within + moments$between) * scale_slope(estimate, scales))
  set_names(found, c(value, names(found)[-1]))
}
