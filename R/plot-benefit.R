#' @rdname calibration_benefit
#' @order 2
#' @section Plot:
#' `autoplot()` draws each model's net benefit against the threshold, beside those of treating
#' everyone and no one. Any `if_recalibrated` is a dotted line. The vertical axis
#' stops a little below zero; add [ggplot2::coord_cartesian()] to see more.
#' @param object A result of `calibration_benefit()`.
#' @param interval `"ribbon"` or `"none"`. There is no ribbon where no case is treated.
#' @export
autoplot.calibration_benefit <- function(object, ..., interval = "ribbon") {
  call <- current_env()
  check_no_dots(..., .call = call)
  check_choice(interval, c("ribbon", "none"), call)
  result <- benefit_to_plot(object, call)
  data <- result$data
  has_band <- has_band(result, interval)
  recalibrated <- recalibrated_line(result)
  top <- max(data$observed, data$treat_all, data[["if_recalibrated"]], 0.01, na.rm = TRUE)
  bottom <- min(data$observed, data[["if_recalibrated"]], -top / 20, na.rm = TRUE)
  limits <- c(
    max(bottom, -top / 4),
    min(max(top, if (has_band) data$conf_high, na.rm = TRUE), 2 * top)
  )
  new_plot(structure(data, view = "benefit")) +
    default_strategies(result) +
    curve_layers(result, if (has_band) "ribbon" else "none", "calibration") +
    recalibrated +
    ggplot2::scale_linetype_manual(
      NULL,
      values = strategy_lines,
      # A third entry would not fit the legend of a figure one column wide.
      breaks = c("Treat all", "Treat none"),
      guide = ggplot2::guide_legend(order = 2)
    ) +
    plot_facets(result, "calibration", free = FALSE) +
    coord_panels(ggplot2::coord_cartesian(ylim = limits, default = TRUE)) +
    ggplot2::guides(
      x = ggplot2::guide_axis(check.overlap = TRUE),
      colour = ggplot2::guide_legend(order = 1)
    ) +
    ggplot2::labs(
      x = "Threshold of risk for treating",
      y = "Net benefit",
      colour = NULL,
      fill = NULL,
      caption = plot_caption(
        result,
        list(describe_method, if (any(tabulate(data$.series) == 1)) "a cross marks treating all"),
        list(if (!is.null(recalibrated)) "dotted line: if recalibrated"),
        list(if (has_band) describe_band, describe_design)
      ),
      alt = paste0(
        "Decision curve of ",
        describe_subject(result),
        ". It is above treating everyone and no one at ",
        format_count(sum(data$observed > pmax(data$treat_all, 0), na.rm = TRUE)),
        " of ",
        count_of(nrow(data), "point"),
        "."
      )
    )
}

strategy_lines <- c(`Treat all` = "dashed", `Treat none` = "solid", `If recalibrated` = "dotted")

# With the names that the layers of a calibration curve draw.
benefit_to_plot <- function(object, call) {
  result <- plot_result(object[!is.na(object$threshold), ], call)
  # Each class has its own line for treating everyone.
  result$panels <- setdiff(c(result$panels, intersect(varying_keys(result), "class")), "model")
  result[c("x", "colour")] <- list("threshold", "model")
  data <- result$data
  data$observed <- data$net_benefit
  data <- data[order(data$.series, data$threshold), ]
  is_idle <- (data[["treated"]] %||% 1) == 0
  for (end in c("conf_low", "conf_high")) {
    data[[end]] <- replace(data[[end]] %||% (NA * data$observed), which(is_idle), NA)
  }
  result$data <- data
  result
}

default_strategies <- function(result) {
  data <- result$data
  # Models of the same cases share one line.
  lines <- split(data[c(result$panels, "threshold", "treat_all")], data$.series)
  own <- data[data$.series %in% which(!duplicated(lapply(lines, as.list))), ]
  is_line <- vctrs::vec_duplicate_detect(own$.series)
  all <- aes(.data$threshold, .data$treat_all, group = .data$.series, linetype = .data$.label)
  own$.label <- "Treat all"
  none <- data.frame(.label = "Treat none")
  faint <- \(geom, ...) in_ink(geom(..., alpha = 0.55, na.rm = TRUE))
  list(
    faint(ggplot2::geom_hline, aes(yintercept = 0, linetype = .data$.label), none),
    faint(ggplot2::geom_line, all, own[is_line, ]),
    if (!all(is_line)) faint(ggplot2::geom_point, all[1:3], own[!is_line, ], shape = 4, size = 3)
  )
}

recalibrated_line <- function(result) {
  data <- result$data
  data <- data[!is.na(data[["if_recalibrated"]] %||% (NA * data$observed)), ]
  data <- data[vctrs::vec_duplicate_detect(data$.series), ]
  if (nrow(data) > 0) {
    data$.label <- "If recalibrated"
    mapping <- plot_mapping(result, "calibration", "colour")
    mapping[c("y", "linetype")] <- aes(y = .data$if_recalibrated, linetype = .data$.label)
    ggplot2::geom_line(mapping, data, linewidth = 0.7, inherit.aes = FALSE)
  }
}
