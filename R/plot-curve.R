#' Plot a calibration curve
#'
#' `autoplot()` draws the curve with its band. `autolayer()` adds them to
#' another plot, such as that of the bins. The band of an isotonic curve lies
#' around the diagonal: a curve that leaves it is miscalibrated there.
#'
#' @inheritParams autoplot.calibration_bins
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
  square = FALSE
) {
  call <- current_env()
  check_no_dots(..., .call = call)
  data <- curve_plot_data(object, interval, view, call)
  about <- about(object)
  band <- if (interval != "none" && !all(is.na(data[[band_names(object)[[1]]]]))) {
    kind <- if ("null_low" %in% names(object)) "band of a calibrated model" else "confidence band"
    paste(
      c(describe_interval(about), if (!isTRUE(about$simultaneous)) "pointwise", kind),
      collapse = " "
    )
  }
  worst <- which.max(abs(data$observed - data$predicted))
  plot_canvas(object, data, view, scale, square, call) +
    curve_layers(object, data, interval, view) +
    ggplot2::labs(
      caption = plot_caption(object, about$method, c(band, describe_design(about))),
      alt = paste0(
        "Calibration curve of ",
        valid_text(about$truth),
        " for ",
        list_values(unique(as.character(object$model))),
        ". It is furthest from the diagonal at a prediction of ",
        format_number(data$predicted[worst]),
        ", where it is ",
        format_number(data$observed[worst]),
        "."
      )
    )
}

#' @rdname autoplot.calibration_curve
#' @export
autolayer.calibration_curve <- function(object, ..., interval = "ribbon") {
  call <- current_env()
  check_no_dots(..., .call = call)
  view_layers(\(view) {
    curve_layers(object, curve_plot_data(object, interval, view, call), interval, view)
  })
}

curve_plot_data <- function(object, interval, view, call) {
  check_choice(interval, c("ribbon", "none"), call)
  plot_data(object[!is.na(object$predicted), ], view, call)
}

band_names <- function(object) {
  paste0(if ("null_low" %in% names(object)) "null" else "conf", c("_low", "_high"))
}

curve_layers <- function(object, data, interval, view) {
  has_band <- interval == "ribbon" && all(band_names(object) %in% names(data))
  list(
    if (has_band) ribbon_layer(object, data, view, band_names(object)),
    line_layer(object, data, view, 0.8)
  )
}
