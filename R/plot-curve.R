#' Plot a calibration curve
#'
#' `autoplot()` draws the curve with its band. `autolayer()` adds them to
#' another plot, such as that of the bins. The band of an isotonic curve lies
#' around the diagonal: a curve that leaves it is miscalibrated there.
#'
#' @inheritParams autoplot.calibration_bins
#' @param view,distribution,scale,square As for [bins][autoplot.calibration_bins].
#' @param object A result of [calibration_curve()].
#' @param interval `"ribbon"` or `"none"`.
#' @return A ggplot, or for `autolayer()` a list of layers.
#' @examples
#' fit <- glm(type ~ glu + bmi + age, binomial, MASS::Pima.tr)
#' test <- transform(MASS::Pima.te, y = type == "Yes")
#' test$risk <- predict(fit, test, "response")
#'
#' autoplot(calibration_bins(test, y, risk), interval = "bars", distribution = TRUE) +
#'   autolayer(calibration_curve(test, y, risk)) +
#'   autolayer(calibration_metrics(test, y, risk))
#' @export
autoplot.calibration_curve <- function(
  object,
  ...,
  interval = "ribbon",
  view = "calibration",
  scale = "linear",
  square = FALSE,
  distribution = FALSE
) {
  call <- current_env()
  check_no_dots(..., .call = call)
  check_flag(distribution, call)
  result <- curves_to_plot(object, interval, call)
  histogram <- if (distribution) plot_distribution(result, call)
  data <- result$data
  worst <- which.max(abs(data$observed - data$predicted))
  plot <- plot_canvas(result, view, scale, square, call, room_below = !is.null(histogram)) +
    histogram$layer +
    curve_layers(result, interval, view) +
    ggplot2::labs(
      caption = plot_caption(
        result,
        list(describe_method),
        list(if (has_band(result, interval)) describe_band, describe_design)
      ),
      alt = paste0(
        "Calibration curve of ",
        describe_subject(result),
        if (result$x == "along") {
          place <- format_places(data$along[worst], telling_digits(data$along))
          paste(". It is furthest from the predictions at", place)
        } else {
          paste(
            ". It is furthest from the diagonal at a prediction of",
            format_number(data$predicted[worst])
          )
        },
        ", where it is ",
        format_number(data$observed[worst]),
        "."
      )
    )
  extend_caption(plot, histogram$caption)
}

#' @rdname autoplot.calibration_curve
#' @export
autolayer.calibration_curve <- function(object, ..., interval = "ribbon") {
  call <- current_env()
  check_no_dots(..., .call = call)
  result <- curves_to_plot(object, interval, call)
  joining_layers(
    result,
    \(result, view) curve_layers(result, interval, view),
    layer_caption(
      result,
      "Curve",
      describe_method,
      if (has_band(result, interval)) describe_band,
      describe_design
    )
  )
}

has_band <- function(result, interval) {
  interval != "none" && !all(is.na(result$data[["conf_low"]]))
}

# Each curve's band, of either kind, goes in `conf_low` and `conf_high`.
curves_to_plot <- function(object, interval, call) {
  check_choice(interval, c("ribbon", "none"), call)
  result <- plot_result(object[!is.na(object$predicted), ], call)
  is_null <- per_row(result, has_null_band, NA)
  column <- \(name) result$data[[name]] %||% NA_real_
  low <- ifelse(is_null, column("null_low"), column("conf_low"))
  high <- ifelse(is_null, column("null_high"), column("conf_high"))
  result$data[c("conf_low", "conf_high")] <- list(replace(low, is.na(high), NA), high)
  result
}

has_null_band <- function(about) {
  "null_low" %in% about$columns
}

describe_band <- function(about) {
  if (!is.null(about$level)) {
    kind <- if (has_null_band(about)) "band of a calibrated model" else "confidence band"
    paste(
      c(describe_interval(about), if (!isTRUE(about$simultaneous)) "pointwise", kind),
      collapse = " "
    )
  }
}

curve_layers <- function(result, interval, view) {
  data <- result$data
  # A row without neighbours is no line, and is drawn as a bin is.
  lone <- data[tabulate(data$.series)[data$.series] == 1 & !is.na(data$observed), ]
  mark <- function(geom, ...) {
    if (nrow(lone) > 0) {
      geom(plot_mapping(result, view, ..., "colour"), lone, na.rm = TRUE, inherit.aes = FALSE)
    }
  }
  list(
    if (interval == "ribbon") ribbon_layer(result, view),
    if (interval == "ribbon") mark(ggplot2::geom_linerange, "ymin", "ymax"),
    mark(ggplot2::geom_point, "y"),
    line_layer(result, view, 0.8)
  )
}
