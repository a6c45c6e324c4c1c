#' @rdname calibration_quantiles
#' @order 2
#' @section Plot:
#' With one bin, `autoplot()` draws the share of outcomes below each
#' quantile against its probability. With more, each quantile is a line across the
#' bins, which should stay at the dashed line of its probability.
#'
#' `view = "histogram"` is the PIT or rank histogram, over all the bins, with a bar
#' between each two quantiles. A right forecast's is flat. A U says that the
#' forecasts are too narrow, a hump too wide, and a slope that they are biased. For
#' independent, unweighted cases, whiskers show where each bar of a right forecast would end.
#' @param object A result of `calibration_quantiles()`.
#' @param view `"calibration"` or `"histogram"`.
#' @param interval `"ribbon"`, `"bars"` or `"none"`.
#' @export
autoplot.calibration_quantiles <- function(object, ..., view = "calibration", interval = "ribbon") {
  call <- current_env()
  check_no_dots(..., .call = call)
  check_choice(view, c("calibration", "histogram"), call)
  check_choice(interval, c("ribbon", "bars", "none"), call)
  result <- plot_result(object[!is.na(object$prob), ], call)
  is_binned <- anyDuplicated(group_ids(result$series, result$data$prob)) > 0 ||
    result$has_levels ||
    result$x == "along"
  if (view == "histogram" || is_binned) {
    # Colours are not free to tell the models apart.
    result$panels <- union(result$panels, intersect("model", varying_keys(result)))
  }
  if (view != "histogram") {
    result <- place_levels(result, "gap")
  }
  plot <- if (view == "histogram") {
    rank_histogram(result, interval)
  } else if (is_binned) {
    shares_by_bin(result, interval)
  } else {
    shares_by_probability(result, interval)
  }
  facets <- if (length(result$panels) > 0) {
    scales <- if (is_binned && view != "histogram" && result$x != "along") "free_x" else "fixed"
    ggplot2::facet_wrap(
      ggplot2::vars(!!!syms(result$panels)),
      scales = scales,
      labeller = panel_labeller(result)
    )
  }
  has_limits <- view != "histogram" && interval != "none"
  plot +
    facets +
    coord_panels() +
    ggplot2::guides(x = ggplot2::guide_axis(check.overlap = TRUE)) +
    level_guide(result) +
    ggplot2::labs(
      caption = plot_caption(
        result,
        list(describe_method, if (view != "histogram") describe_bins),
        list(if (has_limits) describe_intervals, attr(plot$data, "whiskers"), describe_design)
      ),
      alt = quantiles_alt_text(result, view)
    )
}

share_title <- "Share of outcomes below"

shares_by_probability <- function(result, interval) {
  result$x <- "prob"
  result$joins_bins <- TRUE
  result$data$.lone <- is_lone(result$data$.series, !is.na(result$data$conf_low))
  label <- data.frame(.label = "Perfect calibration")
  new_plot(structure(result$data, view = "calibration")) +
    ggplot2::geom_abline(
      aes(slope = 1, intercept = 0, linetype = .data$.label),
      label,
      colour = "red"
    ) +
    ggplot2::scale_linetype_manual(NULL, values = "dashed") +
    bin_layers(result, interval, "calibration") +
    ggplot2::expand_limits(x = 0:1, y = 0:1) +
    ggplot2::labs(x = "Probability of the quantile", y = share_title, colour = NULL, fill = NULL)
}

shares_by_bin <- function(result, interval) {
  data <- result$data
  probs <- sort(unique(data$prob))
  data$.prob <- factor(data$prob, probs, make.unique(paste0(format_number(100 * probs, 6), "%")))
  # A line must not bridge bins that were left out.
  line <- group_ids(result$series, data$prob)
  place <- vctrs::vec_rank(
    vctrs::data_frame(line = line, row = result$facts$row),
    ties = "sequential"
  )
  data$.series <- if (result$has_levels) {
    seq_along(line)
  } else {
    group_ids(line, result$facts$row - place)
  }
  data <- vec_slice(data, order(data$.series, data$bin))
  data$.lone <- is_lone(data$.series, !is.na(data$conf_low))
  result[c("data", "colour", "joins_bins")] <- list(data, ".prob", TRUE)
  targets <- vctrs::vec_unique(data[c("prob", ".prob", result$panels)])
  new_plot(data) +
    ggplot2::geom_hline(
      aes(yintercept = .data$prob, colour = .data$.prob),
      targets,
      linetype = "dashed",
      show.legend = FALSE
    ) +
    bin_layers(result, interval, "calibration") +
    ggplot2::guides(colour = ggplot2::guide_legend(reverse = TRUE)) +
    ggplot2::labs(
      x = if (result$x == "along") axis_titles(result, "gap")$x else "Predicted quantile",
      y = share_title,
      colour = "Quantile"
    )
}

rank_histogram <- function(result, interval) {
  series <- unname(split(seq_along(result$series), result$series))
  bars <- vctrs::vec_rbind(!!!lapply(series, \(rows) histogram_bars(result, rows)))
  whiskers <- bars[!is.na(bars$.low) & interval != "none", ]
  level <- \(about) {
    if (!is.null(about$level)) {
      paste("whiskers hold", describe_interval(about), "of a right forecast's bars")
    }
  }
  new_plot(structure(bars, whiskers = if (nrow(whiskers) > 0) level)) +
    ggplot2::geom_rect(
      aes(xmin = .data$.from, xmax = .data$.to, ymin = 0, ymax = .data$.density),
      fill = "grey60",
      colour = "grey85",
      linewidth = 0.3
    ) +
    ggplot2::geom_hline(yintercept = 1, colour = "red", linetype = "dashed") +
    ggplot2::geom_linerange(
      aes(x = (.data$.from + .data$.to) / 2, ymin = .data$.low, ymax = .data$.high),
      whiskers,
      colour = "red"
    ) +
    ggplot2::labs(x = "Place of the outcome in its forecast", y = "Density")
}

histogram_bars <- function(result, rows) {
  data <- vec_slice(result$data, rows[order(result$data$prob[rows])])
  about <- result$calls[[result$facts$call[[rows[[1]]]]]]
  set <- group_ids(data$prob)
  mass <- data[["weight"]] %||% data$n
  mass <- ifelse(is.na(mass), data$n, mass)
  mean <- \(x) sum_by(mass * x, set) / sum_by(mass, set)
  probs <- unique(data$prob)
  shares <- if (is.null(about$crps) && all(c("below", "at_or_below") %in% names(data))) {
    pmin(pmax(probs, mean(data$below)), mean(data$at_or_below))
  } else {
    mean(data$observed)
  }
  widths <- diff(c(0, probs, 1))
  is_plain <- !is.null(about$level) && is.null(about$weights) && is.null(about$cluster)
  cases <- round(min(sum_by(data$n, set)))
  end <- function(...) {
    if (is_plain) {
      stats::qbinom(tail_probability(about$level), cases, widths, ...) / cases / widths
    } else {
      NA_real_
    }
  }
  vctrs::data_frame(
    vec_slice(data[result$keys], 1),
    .from = c(0, probs),
    .to = c(probs, 1),
    .density = diff(c(0, shares, 1)) / widths,
    .low = end(),
    .high = end(lower.tail = FALSE)
  )
}

quantiles_alt_text <- function(result, view) {
  data <- result$data
  paste0(
    if (view == "histogram") "Rank histogram of " else "Share below each predicted quantile of ",
    describe_subject(result),
    ". Of ",
    count_of(nrow(data), "share"),
    ", ",
    format_count(sum(data$conf_high < data$prob, na.rm = TRUE)),
    " have an interval below their probability and ",
    format_count(sum(data$conf_low > data$prob, na.rm = TRUE)),
    " have one above it."
  )
}
