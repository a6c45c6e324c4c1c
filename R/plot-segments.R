#' @rdname calibration_segments
#' @order 2
#' @section Plot:
#' `autoplot()` draws each segment's mean prediction as a ring, and what was observed as a point
#' with its interval. If no segment was found, the plot says so.
#' @param object A result of `calibration_segments()`.
#' @export
autoplot.calibration_segments <- function(object, ...) {
  call <- current_env()
  check_no_dots(..., .call = call)
  if (found_nothing(object)) {
    return(plot_no_segments(about(object)))
  }
  result <- plot_result(object, call)
  data <- vec_slice(result$data, order(result$facts$table, result$facts$row))
  labels <- wrap_segments(data$segment, data$n)
  # Panels may share a segment, and each has its own order.
  data$.row <- factor(seq_along(labels), rev(seq_along(labels)))
  panels <- unlist(panel_titles(data[varying_keys(result)], result$calls))
  data$.panel <- if (length(panels) > 0) factor(panels, unique(panels))
  span <- \(from, to, ...) {
    mapping <- aes(x = .data[[from]], xend = .data[[to]], yend = .data$.row)
    in_ink(ggplot2::geom_segment(mapping, na.rm = TRUE, ...))
  }
  new_plot(data, aes(.data$observed, .data$.row)) +
    span("predicted", "observed", linetype = "dotted", alpha = 0.6) +
    span("conf_low", "conf_high", linewidth = 0.8) +
    ggplot2::geom_point(aes(x = .data$predicted), shape = 1, size = 3, colour = "red") +
    in_ink(ggplot2::geom_point(size = 2.4, na.rm = TRUE)) +
    ggplot2::scale_y_discrete(labels = set_names(labels, seq_along(labels))) +
    (if (length(panels) > 0) {
      ggplot2::facet_grid(ggplot2::vars(.data$.panel), scales = "free_y", space = "free_y")
    }) +
    coord_panels() +
    label_room(labels) +
    ggplot2::guides(x = ggplot2::guide_axis(check.overlap = TRUE)) +
    ggplot2::labs(
      x = "Mean outcome",
      y = NULL,
      caption = plot_caption(
        result,
        list("red rings are predicted, and points observed", describe_intervals, describe_design),
        list(describe_method)
      ),
      alt = paste0(
        "Observed and predicted outcomes in ",
        count_of(nrow(data), "segment"),
        ". ",
        paste(trimws(segment_sentences(object, 3)), collapse = " ")
      )
    )
}

# Lines break between conditions, and within one only if it is long. The size joins the last line
# where it fits.
wrap_segments <- function(segments, sizes, width = 56) {
  add <- function(lines, part) {
    last <- length(lines)
    joined <- paste(lines[[last]], part)
    if (nchar(joined, "width") <= width) replace(lines, last, joined) else c(lines, part)
  }
  wrap <- function(label, size) {
    parts <- strsplit(label, "(?<=.) (?=[&|] )", perl = TRUE)[[1]]
    parts <- vapply(
      shorten(parts, 2 * width - 10),
      \(x) paste(wrap_text(x, width), collapse = "\n"),
      ""
    )
    paste(Reduce(add, c(unlist(strsplit(parts, "\n", fixed = TRUE)), size)), collapse = "\n")
  }
  sizes <- sprintf("(%s)", count_of(sizes, "case"))
  unname(mapply(wrap, segment_labels(segments, 300), sizes))
}

# A plot of the usual height has room for about 26 lines. Beyond that the labels shrink.
label_room <- function(labels) {
  lines <- length(labels) * max(lengths(strsplit(labels, "\n", fixed = TRUE)))
  if (lines > 26) {
    size <- ggplot2::rel(max(26 / lines, 0.6))
    ggplot2::theme(axis.text.y = ggplot2::element_text(size = size))
  }
}

plot_no_segments <- function(about) {
  new_plot(vctrs::data_frame(label = nothing_found), aes(0, 0, label = .data$label)) +
    in_ink(ggplot2::geom_text()) +
    ggplot2::scale_x_continuous(NULL, breaks = NULL) +
    ggplot2::scale_y_continuous(NULL, breaks = NULL) +
    ggplot2::labs(caption = new_caption(as_sentences(about$method)), alt = nothing_found)
}
