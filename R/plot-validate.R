#' @rdname calibration_validate
#' @order 2
#' @section Plot:
#' `autoplot()` draws two curves. The apparent one is that of the model on the data that it
#' was fitted to. The corrected one is what to expect on new cases: the curve of the out-of-fold
#' predictions, or under the bootstrap the apparent curve less its optimism.
#' @param object A result of `calibration_validate()`.
#' @param view,scale,square As for [bins][autoplot.calibration_bins].
#' @export
autoplot.calibration_validate <- function(
  object,
  ...,
  view = "calibration",
  scale = "linear",
  square = FALSE
) {
  call <- current_env()
  check_no_dots(..., .call = call)
  result <- plot_result(object, call)
  curves <- validated_curves(result, !duplicated(result$series))
  if (nrow(curves) == 0) {
    fail("There is no curve to plot: the predictions support none.", call)
  }
  is_whole <- count_distinct(curves$source, curves$is_corrected) == 2 * max(result$series)
  parts <- c("data", "facts", "series")
  result[parts] <- lapply(result[parts], vec_slice, curves$source)
  kinds <- c("Apparent", "Corrected")
  result$data <- vctrs::vec_cbind(
    result$data[unique(c(result$keys, "model"))],
    curves[c("predicted", "observed")],
    .series = group_ids(curves$source, curves$is_corrected),
    .curve = factor(kinds[curves$is_corrected + 1], kinds)
  )
  mapping <- plot_mapping(result, view, "y", "colour")
  mapping$linetype <- quo(.data$.curve)
  types <- c(Apparent = "dotted", Corrected = "solid", `Perfect calibration` = "dashed")
  guide <- ggplot2::guide_legend(order = 2)
  # A third entry would not fit the legend of a figure one column wide.
  linetypes <- ggplot2::scale_linetype_manual(NULL, values = types, breaks = kinds, guide = guide)

  plot <- plot_canvas(result, view, scale, square, call) +
    in_ink(ggplot2::geom_line(mapping, linewidth = 0.8, inherit.aes = FALSE))
  # The canvas has a scale for its diagonal alone.
  suppressMessages(plot + linetypes) +
    ggplot2::labs(
      caption = plot_caption(
        result,
        list(\(about) about$smoother, describe_design),
        list(
          \(about) if (!is.null(about$method)) paste("corrected by", about$method),
          if (!is_whole) "a curve that could not be fitted is left out"
        ),
        list("dashed line: perfect calibration")
      ),
      alt = paste0("Apparent and corrected calibration curves of ", describe_subject(result), ".")
    )
}
