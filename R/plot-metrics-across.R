#' Plot metrics across groups, horizons or models
#'
#' Draws each metric, with its interval, in a panel of its own. Horizons run along
#' the x axis; groups, classes, bound tables or else models each get a row.
#'
#' A dashed line marks the value of perfect calibration: 1 for O/E and the slope,
#' and 0 for the intercepts and the mean gap. Noise keeps errors such as the ICI
#' above 0, so there a cross marks `if_calibrated`, what a calibrated model would be
#' expected to score.
#'
#' @inheritParams autolayer.calibration_metrics
#' @param ... Must be empty.
#' @return A ggplot.
#' @examples
#' fit <- glm(type ~ glu + bmi + age, binomial, MASS::Pima.tr)
#' test <- transform(MASS::Pima.te, risk = predict(fit, MASS::Pima.te, "response"))
#' test$ages <- cut(test$age, c(20, 25, 35, 85))
#' autoplot(calibration_metrics(test, type, risk, event = "Yes", by = ages))
#' @export
autoplot.calibration_metrics <- function(object, ..., metrics = NULL) {
  call <- current_env()
  check_no_dots(..., .call = call)
  result <- metrics_to_plot(object, metrics, 1, call)
  over_time <- sum(!is.na(unique(result$data[["horizon"]]))) > 1 && !anyNA(result$data$horizon)
  result <- if (over_time) metrics_by_horizon(result) else metrics_by_row(result)
  data <- with_references(result$data)
  # The mapping of a value and a place, whichever axis each is on.
  map <- function(value, place, end = NULL) {
    all <- list(value, place, end, if (!is.null(end)) place)
    names(all) <- if (over_time) c("y", "x", "yend", "xend") else c("x", "y", "xend", "yend")
    all$colour <- if (!is.null(result$colour)) sym(result$colour)
    aes(!!!Filter(length, all))
  }
  marks <- function(geom, rows, ...) {
    if (any(rows)) in_ink(geom(data = data[rows, ], ..., na.rm = TRUE))
  }
  place <- sym(".place")
  estimates <- map(sym("estimate"), place)
  lines <- aes(!!!estimates, group = .data$.line)
  is_joined <- over_time & vctrs::vec_duplicate_detect(data[c("metric", ".line")])
  has_limits <- !is.na(data$.low + data$.high)
  new_plot(data) +
    perfect_lines(data, over_time) +
    marks(ggplot2::geom_line, is_joined, lines, alpha = 0.5) +
    marks(ggplot2::geom_segment, has_limits, map(sym(".low"), place, sym(".high"))) +
    marks(
      ggplot2::geom_point,
      !is.na(data$.expected),
      map(sym(".expected"), place),
      shape = 4,
      show.legend = FALSE
    ) +
    marks(ggplot2::geom_point, TRUE, estimates, size = 2) +
    ggplot2::facet_wrap(
      ggplot2::vars(.data$.title),
      scales = if (over_time) "free_y" else "free_x"
    ) +
    result$axes +
    coord_panels() +
    ggplot2::guides(
      x = ggplot2::guide_axis(check.overlap = TRUE),
      y = ggplot2::guide_axis(check.overlap = TRUE)
    ) +
    ggplot2::labs(
      colour = NULL,
      caption = metrics_caption(result, data),
      alt = paste0(
        list_values(levels(data$.title), quote = FALSE),
        " of ",
        describe_subject(result),
        "."
      )
    )
}

# These two give each row its `.place`, and the result its `axes` and its `colour`, if it has one.
metrics_by_horizon <- function(result) {
  result <- colour_what_shares_a_panel(result, "horizon")
  horizons <- sort(unique(result$data$horizon))
  result$data$.line <- group_ids(result$data[setdiff(result$keys, "horizon")])
  result$data$.place <- result$data$horizon + min(diff(horizons)) * dodge(result$data$.line) / 3
  result$axes <- list(
    ggplot2::scale_x_continuous(breaks = horizons),
    ggplot2::labs(x = "Horizon", y = NULL)
  )
  result
}

metrics_by_row <- function(result) {
  data <- result$data
  keys <- setdiff(intersect(result$keys, c(result$by, varying_keys(result))), "model")
  labels <- panel_titles(data[if (length(keys) > 0) keys else "model"], result$calls)[[1]]
  row <- group_ids(data[if (length(keys) > 0) keys else "model"])
  result$colour <- if (length(keys) > 0) "model"
  result$data$.line <- row
  result$data$.place <- -row - if (length(keys) > 0) dodge(group_ids(data$model)) else 0
  result$axes <- list(
    ggplot2::scale_y_continuous(
      breaks = if (max(row) > 1 || length(keys) > 0) -seq_len(max(row)),
      labels = if (max(row) > 1 || length(keys) > 0) labels[!duplicated(row)],
      minor_breaks = NULL,
      expand = ggplot2::expansion(add = 0.5)
    ),
    ggplot2::scale_x_continuous(n.breaks = 4, labels = plain_labels),
    ggplot2::labs(x = NULL, y = NULL)
  )
  result
}

# Offsets that set things with these numbers side by side, within a width of 0.6.
dodge <- function(ids) {
  0.6 * ((ids - 0.5) / max(ids) - 0.5)
}

with_references <- function(data) {
  column <- \(name) data[[name]] %||% NA_real_
  titles <- metric_titles(data$metric)
  data$.title <- factor(titles, unique(titles))
  data$.perfect <- perfect_values(data$metric)
  data$.expected <- ifelse(is.na(data$.perfect), column("if_calibrated"), NA)
  data$.low <- column("conf_low")
  data$.high <- column("conf_high")
  data
}

perfect_lines <- function(data, over_time) {
  lines <- unique(data[!is.na(data$.perfect), c(".title", ".perfect")])
  if (nrow(lines) > 0) {
    geom <- if (over_time) ggplot2::geom_hline else ggplot2::geom_vline
    mapping <- if (over_time) aes(yintercept = .data$.perfect) else aes(xintercept = .data$.perfect)
    geom(mapping, lines, colour = "red", linetype = "dashed")
  }
}

metrics_caption <- function(result, data) {
  missing <- sum(is.na(data$estimate))
  plot_caption(
    result,
    list(describe_estimates(result), describe_bins, describe_method, describe_design),
    list(
      if (!all(is.na(data$.perfect))) "dashed line: perfect calibration",
      if (!all(is.na(data$.expected))) "cross: expected if calibrated",
      if (missing > 0) paste(count_of(missing, "estimate is", "estimates are"), "missing")
    )
  )
}
