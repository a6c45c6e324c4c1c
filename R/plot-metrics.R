#' Print metrics in the corner of a plot
#'
#' @param object A result of [calibration_metrics()].
#' @param ... Passed to [ggplot2::geom_text()], such as `size`.
#' @param metrics The metrics to show. The default is all of them if there are
#'   at most six, and otherwise the usual few.
#' @return A ggplot2 layer.
#' @examples
#' fit <- glm(am ~ wt, binomial, mtcars)
#' scores <- calibration_metrics(mtcars, am, fitted(fit), metrics = c("brier", "auc"))
#' autoplot(calibration_bins(mtcars, am, fitted(fit), bins = 4)) + autolayer(scores)
#' @export
autolayer.calibration_metrics <- function(object, ..., metrics = NULL) {
  call <- current_env()
  present <- unique(object$metric)
  colour <- colour_name(object)
  colours <- vctrs::vec_unique_count(object[[colour]])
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

  data <- plot_data(object[object$metric %in% metrics, ], "calibration", call)
  blocks <- data[!duplicated(data$.series), key_names(object)]
  blocks$.label <- vapply(split(metric_lines(data), data$.series), paste, "", collapse = "\n")
  # Each model's block starts below the one before.
  position <- as.integer(droplevels(blocks[[colour]])) - 1
  blocks$.label <- paste0(
    strrep("\n", position * (length(metrics) + 1) + 1),
    gsub("(^|\n)", "\\1  ", blocks$.label)
  )
  mapping <- aes(x = -Inf, y = Inf, label = .data$.label)
  if (colours > 1) {
    mapping$colour <- quo(!!sym(colour))
  }
  style <- utils::modifyList(list(hjust = 0, vjust = 1, size = 3, lineheight = 1), list2(...))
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
  show <- \(x) sprintf("%.*f", decimals, x)
  interval <- if (!is.null(data[["conf_low"]]) && !is.null(data[["conf_high"]])) {
    ifelse(
      is.na(data$conf_low),
      "",
      sprintf(" (%s to %s)", show(data$conf_low), show(data$conf_high))
    )
  }
  paste0(metric_titles(data$metric), " ", show(data$estimate), interval)
}
