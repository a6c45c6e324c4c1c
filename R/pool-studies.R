# A random-effects meta-analysis of each metric.

pool_studies <- function(pool) {
  data <- pool$data
  set <- pool$set
  scales <- metric_scales(data$metric)
  centres <- to_scale(data$estimate, scales)
  errors <- data$std_error / scale_slope(data$estimate, scales)
  sizes <- counted_sizes(pool)
  is_counted <- !is.na(sizes) & tabulate(set[!is.na(sizes)], max(set))[set] > 1
  is_weighed <- is.finite(centres + errors) & errors > 0 & has_poolable_error(data$metric)
  is_weighed <- is_weighed | is_counted
  is_averaged <- all_by(!is_weighed, set)
  is_used <- is_weighed | (is_averaged[set] & !is.na(data$estimate))

  fits <- map_with_progress(unname(split(seq_along(set), set)), "Pooling", function(rows) {
    rows <- rows[is_weighed[rows]]
    if (any(is_counted[rows])) {
      rows <- rows[is_counted[rows]]
      family <- count_families[[scales[[rows[[1]]]]]]
      counted_effects(data$estimate[rows], sizes[rows], family, tail_probability(pool$level))
    } else {
      random_effects(centres[rows], errors[rows], tail_probability(pool$level))
    }
  })
  columns <- as.list(as.data.frame(do.call(rbind, fits)))
  first <- !duplicated(set)
  for (name in c("estimate", "conf_low", "conf_high", "pred_low", "pred_high")) {
    columns[[name]] <- from_scale(columns[[name]], scales[first])
  }
  limits <- c("conf_low", "conf_high", "pred_low", "pred_high")
  columns[limits] <- lapply(columns[limits], within_bounds, metric_bounds(data$metric[first]))
  columns$std_error <- columns$std_error * scale_slope(columns$estimate, scales[first])
  columns$estimate[is_averaged] <- mean_by(data$estimate, set)[is_averaged]
  columns <- c(list(n_studies = tabulate(set[is_used], max(set))), columns)

  errors[is_counted] <- (sizes * scale_slope(columns$estimate[set], scales))[is_counted]^-0.5
  by_counts <- which(!all_by(!is_counted, set))
  studies <- vctrs::data_frame(
    row = set,
    study = data[[pool$over]],
    data[c("estimate", "conf_low", "conf_high")],
    is_used = is_used,
    weight = ifelse(is_weighed, 1 / (errors^2 + pmax(columns$tau[set], 0, na.rm = TRUE)^2), NA)
  )
  list(
    class = "calibration_pool",
    order = c("metric", names(columns)),
    columns = columns,
    is_used = is_used,
    is_averaged = is_averaged & !is.na(columns$estimate),
    remarks = vctrs::vec_rbind(
      new_remarks(
        vapply(count_families[scales[first][by_counts]], `[[`, "", "title", USE.NAMES = FALSE),
        by_counts,
        as.character(data$metric[first][by_counts])
      ),
      small_study_remarks(pool, replace(!is_averaged, by_counts, FALSE))
    ),
    facts = lapply(pool$facts[c("cases", "events")], sum_by, set),
    about = list(studies = studies, over = pool$over, study_level = pool$about$level)
  )
}

# A study's weight then depends on its own noise.
small_study_remarks <- function(pool, is_weighed) {
  sets <- which(has_small_studies(pool) & is_weighed)

  text <- "most studies have under 10 events or non-events, so expect bias and too narrow intervals"
  new_remarks("Caution", sets, text)
}

random_effects <- function(x, errors, tails) {
  k <- length(x)
  if (k < 2) {
    return(set_names(c(x, rep(NA_real_, 8 - k)), effect_columns))
  }
  # The search is the same whatever the metric's unit.
  unit <- stats::median(errors)
  variances <- (errors / unit)^2
  x <- x / unit
  fit <- function(between) {
    weights <- 1 / (variances + between)
    mean <- sum(weights * x) / sum(weights)
    list(weights = weights, mean = mean, q = sum(weights * (x - mean)^2))
  }
  between <- reml_variance(fit, max(diff(range(x))^2, variances))
  random <- fit(between)
  error <- sqrt(random$q / (k - 1) / sum(random$weights))
  pooled_effect(random$mean * unit, error * unit, sqrt(between) * unit, k, tails, fit(0)$q)
}

# The restricted likelihood can have two peaks, so a grid finds the higher before it is climbed.
reml_variance <- function(fit, largest) {
  deviance <- function(between) {
    found <- fit(between)
    log(sum(found$weights)) - sum(log(found$weights)) + found$q
  }
  grid <- c(0, 2 * largest * 2^(-60:0))
  best <- which.min(vapply(grid, deviance, 0))
  ends <- grid[c(max(best - 1, 1), min(best + 1, length(grid)))]
  peak <- stats::optimize(deviance, ends, tol = 1e-10 * ends[[2]])
  if (peak$objective < deviance(0) - 1e-10) peak$minimum else 0
}
