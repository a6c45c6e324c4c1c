#' Print metrics in the corner of a plot
#'
#' @param object A result of [calibration_metrics()].
#' @param ... Passed to [ggplot2::geom_text()], such as `size`.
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
  joining_layers(plot_result(object[object$metric %in% metrics, ], call), \(result, view) {
    list(metrics_layer(result, style))
  })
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
  # Each block starts below the one before.
  position <- as.integer(droplevels(blocks[[colour]])) - 1
  blocks$.text <- paste0(
    strrep("\n", position * (max(lengths(lines)) + 1) + 1),
    vapply(lines, \(block) paste0("  ", block, collapse = "\n"), "")
  )
  mapping <- aes(x = -Inf, y = Inf, label = .data$.text)
  if (max(position) > 0) {
    mapping$colour <- quo(!!sym(colour))
  }
  exec(ggplot2::geom_text, mapping, blocks, inherit.aes = FALSE, show.legend = FALSE, !!!style)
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
