#' Plot a cumulative curve
#'
#' Draws the running sum of observed minus predicted, over the band in which a
#' calibrated model's stays. Read its slope: it rises where the model
#' under-predicts, and is level where the model is right. If it leaves the band,
#' dotted lines mark where the drift is estimated to start and end.
#'
#' @param object A result of [calibration_curve()] with `method = "cumulative"`.
#' @param ... Must be empty.
#' @param interval `"ribbon"` or `"none"`.
#' @return A ggplot, or for `autolayer()` a list of layers.
#' @examples
#' fit <- lm(price ~ carat, ggplot2::diamonds)
#' autoplot(calibration_curve(ggplot2::diamonds, price, fitted(fit), method = "cumulative"))
#' @export
autoplot.calibration_cumulative <- function(object, ..., interval = "ribbon") {
  call <- current_env()
  check_no_dots(..., .call = call)
  result <- cumulative_to_plot(object, interval, call)
  titles <- axis_titles(result, "gap")
  sentences <- drift_sentences(result, 3)
  new_plot(structure(result$data, view = "gap")) +
    reference_layers(result, "gap") +
    cumulative_layers(result, interval) +
    plot_facets(result, "gap", free = TRUE) +
    coord_panels() +
    ggplot2::guides(x = ggplot2::guide_axis(check.overlap = TRUE)) +
    level_guide(result) +
    ggplot2::labs(
      x = titles$x,
      y = sub("^Observed", "Cumulative observed", titles$y),
      colour = NULL,
      fill = NULL,
      caption = plot_caption(
        result,
        list(
          if (max(result$series) == 1) {
            sub("[.]$", "", describe_drift(result, seq_along(result$series)))
          }
        ),
        list(if (has_band(result, interval)) describe_null_band, describe_design)
      ),
      alt = paste0(
        "Cumulative calibration curve of ",
        describe_subject(result),
        ". ",
        paste(sentences, collapse = " ")
      )
    )
}

#' @rdname autoplot.calibration_cumulative
#' @export
autolayer.calibration_cumulative <- function(object, ..., interval = "ribbon") {
  call <- current_env()
  check_no_dots(..., .call = call)
  result <- cumulative_to_plot(object, interval, call)
  joining_layers(
    result,
    \(result, view) cumulative_layers(result, interval),
    layer_caption(
      result,
      "Curve",
      describe_method,
      if (has_band(result, interval)) describe_null_band,
      describe_design
    )
  )
}

describe_null_band <- function(about) {
  if (!is.null(about$level)) {
    paste(describe_interval(about), "band of a calibrated model's whole curve")
  }
}

# With the columns of other curves, so that their layers can draw it.
cumulative_to_plot <- function(object, interval, call) {
  check_choice(interval, c("ribbon", "none"), call)
  result <- place_levels(
    plot_result(object[!is.na(object$cumulative) | !is.na(object[["null_low"]] %||% NA), ], call),
    "gap"
  )
  data <- result$data
  if (is.null(data[[result$x]]) || anyNA(data[[result$x]])) {
    fail(
      "The curves must all run along the predictions, or all {.arg along} a variable, and keep that
       column.",
      call
    )
  }
  band <- lapply(c("null_low", "null_high"), \(name) data[[name]] %||% NA_real_)
  result$data[c("observed", "conf_low", "conf_high")] <- c(list(data$cumulative), band)
  result
}

cumulative_layers <- function(result, interval) {
  curves <- unname(split(seq_along(result$series), result$series))
  of_curve <- function(rows) {
    drifts <- curve_drifts(result, rows)
    # Where two drifts meet, one line will do.
    places <- if (NROW(drifts) > 0) as.double(c(drifts$from, utils::tail(drifts$to, 1)))
    places <- places[!is.na(places)]
    marks <- vec_slice(result$data, rep(rows[[1]], length(places)))
    marks[[result$x]] <- on_axis(as.double(places), temporal_axis(marks[[result$x]]))
    marks
  }
  marks <- if (!result$has_levels) vctrs::vec_rbind(!!!lapply(curves, of_curve))
  mapping <- aes(xintercept = !!sym(result$x), colour = !!sym(result$colour))
  list(
    curve_layers(result, interval, "calibration"),
    if (NROW(marks) > 0) {
      ggplot2::geom_vline(mapping, marks, linetype = "dotted", show.legend = FALSE)
    }
  )
}
