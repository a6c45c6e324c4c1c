#' Print metrics in the corner of a plot
#'
#' The text takes a corner of the panel that has no marks. If the figure is too
#' small or too full for that, it goes above the panel.
#'
#' @param object A result of [calibration_metrics()].
#' @param ... Passed to [ggplot2::geom_text()], such as `size`, or `x` and `y`
#'   to place the text yourself.
#' @param metrics The metrics to show. The default is all of them if there are
#'   at most six, and otherwise the usual few.
#' @return A list of ggplot2 layers.
#' @examples
#' fit <- glm(am ~ wt, binomial, mtcars)
#' scores <- calibration_metrics(mtcars, am, fitted(fit), metrics = c("brier", "auc"))
#' autoplot(calibration_bins(mtcars, am, fitted(fit), bins = 4)) + autolayer(scores)
#' @export
autolayer.calibration_metrics <- function(object, ..., metrics = NULL) {
  call <- current_env()
  style <- utils::modifyList(list(hjust = 0, vjust = 1, size = 3, lineheight = 1), list2(...))
  whole <- plot_result(object, call)
  result <- metrics_to_plot(object, metrics, count_distinct(whole$data[[whole$colour]]), call)
  joining_layers(
    result,
    \(result, view) list(metrics_layer(result, style)),
    layer_caption(
      result,
      "Text",
      describe_estimates(result),
      describe_bins,
      describe_method,
      describe_design
    )
  )
}

# The more `colours` share a corner, the fewer metrics each has room for.
metrics_to_plot <- function(object, metrics, colours, call) {
  if (nrow(object) == 0) {
    fail("There are no rows to plot.", call)
  }
  present <- unique(as.character(object$metric))
  usual <- c(
    "oe_ratio",
    if (colours == 1) "intercept",
    "slope",
    "ici",
    if (colours < 3) c("brier", if ("deviance" %in% present) "deviance" else "mse", "auc", "gini")
  )
  metrics <- metrics %||%
    if (length(present) > 6 && any(usual %in% present)) intersect(usual, present) else present
  metrics <- choose_statistics(
    metrics,
    set_names(character(length(present)), present),
    "metrics",
    call
  )
  plot_result(object[object$metric %in% metrics, ], call)
}

describe_estimates <- function(result) {
  has_limits <- !all(is.na(result$data[["conf_low"]]))
  \(about) paste(c("estimates", if (has_limits) describe_intervals(about)), collapse = " with ")
}

metrics_layer <- function(result, style) {
  data <- result$data
  colour <- result$colour
  blocks <- data[!duplicated(data$.series), unique(c(result$keys, colour))]
  lines <- split(metric_lines(data), data$.series)
  # Text has no legend, so the blocks of several tables or groups get headings.
  if ((colour == ".legend" || length(result$abouts) > 1) && count_distinct(blocks[[colour]]) > 1) {
    lines <- Map(c, gsub("\n", " ", blocks[[colour]], fixed = TRUE), lines)
  }
  blocks$.text <- vapply(lines, paste, "", collapse = "\n")
  mapping <- aes(y = Inf, label = .data$.text)
  # A scale of dates would refuse a number that was mapped.
  corner <- if (!"x" %in% names(style)) list(x = -Inf)
  if (count_distinct(blocks[[colour]]) > 1) {
    mapping$colour <- quo(!!sym(colour))
  }
  layer <- exec(
    ggplot2::geom_text,
    mapping,
    blocks,
    inherit.aes = FALSE,
    show.legend = FALSE,
    !!!corner,
    !!!style
  )
  # Text that the user has placed stays there.
  if (!any(c("x", "y") %in% names(style))) {
    layer$geom <- geom_corner_text(style[["size.unit"]])
  }
  in_ink(layer)
}

metric_lines <- function(data) {
  paste(metric_titles(data$metric), format_estimates(data))
}
