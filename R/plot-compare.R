#' @rdname calibration_compare
#' @order 2
#' @section Plot:
#' `autoplot()` draws the differences, with a panel for each metric.
#' @param object A result of `calibration_compare()`.
#' @export
autoplot.calibration_compare <- function(object, ...) {
  call <- current_env()
  check_no_dots(..., .call = call)
  result <- plot_result(object, call)
  data <- result$data
  data$reference <- titles_of(result$calls, "estimate", as.character(data$reference))
  references <- unique(data$reference)
  # A horizon that all rows share is said once, to leave the panels their room.
  shared <- setdiff(intersect("horizon", result$keys), varying_keys(result))
  labels <- panel_titles(data[setdiff(result$keys, shared)], result$calls)[[1]]
  horizon <- unlist(panel_titles(data[1, shared, drop = FALSE], result$calls))
  if (length(references) > 1) {
    labels <- paste0(labels, "\nagainst ", data$reference)
  }
  data$.label <- factor(labels, rev(unique(labels)))
  directions <- c(Lower = "\n(lower is better)", Higher = "\n(higher is better)")
  better <- directions[records(data$metric)$better]
  titles <- paste0(metric_titles(data$metric), ifelse(is.na(better), "", better))
  data$.title <- factor(titles, unique(titles))
  reference <- if (length(references) == 1) valid_text(references) else "the reference"
  clear <- sum(data$conf_low > 0 | data$conf_high < 0, na.rm = TRUE)
  new_plot(data, aes(.data$difference, .data$.label)) +
    ggplot2::geom_vline(xintercept = 0, colour = "red", linetype = "dashed") +
    in_ink(ggplot2::geom_segment(
      aes(x = .data$conf_low, xend = .data$conf_high, yend = .data$.label),
      na.rm = TRUE
    )) +
    in_ink(ggplot2::geom_point(size = 2.4, na.rm = TRUE)) +
    ggplot2::facet_wrap(ggplot2::vars(.data$.title), scales = "free_x") +
    coord_panels() +
    ggplot2::guides(x = ggplot2::guide_axis(check.overlap = TRUE)) +
    ggplot2::labs(
      x = paste("Difference from", reference),
      y = NULL,
      caption = plot_caption(result, list(horizon, describe_method, describe_intervals)),
      alt = paste0(
        "Differences from ",
        reference,
        " with their intervals, ",
        clear,
        " of ",
        nrow(data),
        " of which exclude zero."
      )
    )
}
