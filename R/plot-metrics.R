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
  present <- unique(object$metric)
  whole <- plot_result(object, call)
  colours <- vctrs::vec_unique_count(whole$data[[whole$colour]])
  usual <- c(
    "oe_ratio",
    if (colours == 1) "intercept",
    "slope",
    "ici",
    if (colours < 3) c("brier", "mse", "auc")
  )
  metrics <- metrics %||%
    if (length(present) > 6 && any(usual %in% present)) intersect(usual, present) else present
  metrics <- choose_statistics(
    metrics,
    set_names(character(length(present)), present),
    "metrics",
    call
  )

  style <- utils::modifyList(list(hjust = 0, vjust = 1, size = 3, lineheight = 1), list2(...))
  result <- plot_result(object[object$metric %in% metrics, ], call)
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
  mapping <- aes(x = -Inf, y = Inf, label = .data$.text)
  if (count_distinct(blocks[[colour]]) > 1) {
    mapping$colour <- quo(!!sym(colour))
  }
  layer <- exec(
    ggplot2::geom_text,
    mapping,
    blocks,
    inherit.aes = FALSE,
    show.legend = FALSE,
    !!!style
  )
  # Text that the user has placed stays there.
  if (!any(c("x", "y") %in% names(style))) {
    layer$geom <- geom_corner_text()
  }
  in_ink(layer)
}

metric_titles <- function(metrics) {
  titles <- records(metrics)$title
  ifelse(is.na(titles), sub("^(.)", "\\U\\1", gsub("_", " ", metrics), perl = TRUE), titles)
}

metric_lines <- function(data) {
  # Three decimals suit most metrics; very small and very large ones get three digits.
  digits <- ifelse(
    is.finite(data$estimate) & data$estimate != 0,
    floor(log10(abs(data$estimate))),
    0
  )
  ratio <- data$metric %in% c("oe_ratio", "intercept", "slope", "joint_intercept")
  decimals <- as.integer(pmin(
    pmax(ifelse(ratio & digits < 1, 2, ifelse(digits < -1, 1 - digits, 2 - digits)), 0),
    6
  ))
  show <- \(x) with_decimal_mark(sprintf("%.*f", decimals, x))
  interval <- if (!is.null(data[["conf_low"]]) && !is.null(data[["conf_high"]])) {
    ifelse(
      is.na(data$conf_low),
      "",
      sprintf(" (%s to %s)", show(data$conf_low), show(data$conf_high))
    )
  }
  paste0(metric_titles(data$metric), " ", show(data$estimate), interval)
}
