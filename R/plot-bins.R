#' Plot a bin table
#'
#' `autoplot()` draws each bin's mean outcome against its mean prediction, with
#' a dashed red diagonal for perfect calibration. Points below the diagonal are
#' over-predicted. Rules, groups and horizons get panels; classes share one,
#' unless you add `facet_wrap(~class)`. Where bins differ in size or exposure, so do their
#' points. `autolayer()` adds the same marks to another plot, in that plot's view.
#'
#' Bins `along` numbers or dates have those on the x axis, and a dashed line of the
#' predictions. Levels are labelled points, or with `view = "gap"` the x axis.
#'
#' The result is an ordinary ggplot with no theme or palette of its own, and
#' works with `coord_flip()` and `plotly::ggplotly()`. A lone model is drawn in the
#' theme's ink, with the key below the panel; a colour scale of yours undoes both.
#' Axes, legends and strips use the `label` attributes that columns had in a data
#' frame. The caption gains a line for each `autolayer()`, and wraps to the figure.
#' For several models in a narrow figure, add `theme(legend.position = "bottom",
#' legend.box = "vertical")`; `labs(caption = NULL)` makes more room.
#'
#' @section The distribution:
#' Events point up and non-events down, each on its own scale, so that rare events
#' can be seen. With `Surv()`, the events are those seen by the horizon, and the
#' censored are among the others. Numbers have one histogram. Cases count by their
#' weight and their exposure, and after `filter()` only those of the rows that are left.
#'
#' A result stores a histogram of about 100 cells for each model and group, never
#' the cases. It is exact on a linear axis, and interpolated within cells on others
#' and for a database. Bins of more than 200 groups and models store none. The plot
#' then spreads each bin's cases evenly over its range, and its caption says so.
#'
#' @param object A result of [calibration_bins()].
#' @param ... Must be empty.
#' @param interval `"ribbon"`, `"bars"` or `"none"`. A bin without neighbours
#'   gets a bar in place of a ribbon.
#' @param view `"calibration"`; `"gap"` for observed minus predicted, which is
#'   easier to read when the intervals are tiny; or `"ratio"` for observed over expected.
#' @param distribution Show a histogram of the predictions, or of `along`, by
#'   outcome? See below.
#' @param scale `"linear"`, or for rare events and skewed predictions `"sqrt"`, `"log"`
#'   or `"logit"`. The last two bend at their ends, so that rates of 0 and 1 stay on
#'   them. A ratio follows only `"log"`.
#' @param square Give both axes the same limits and length?
#' @return A ggplot, or for `autolayer()` a list of layers.
#' @examples
#' fit <- glm(type ~ glu + bmi + age, binomial, MASS::Pima.tr)
#' risk <- predict(fit, MASS::Pima.te, "response")
#' cal <- calibration_bins(MASS::Pima.te, type, risk, event = "Yes")
#'
#' autoplot(cal, distribution = TRUE, square = TRUE)
#' autoplot(cal, interval = "bars", view = "gap")
#' @export
autoplot.calibration_bins <- function(
  object,
  ...,
  interval = "ribbon",
  view = "calibration",
  distribution = FALSE,
  scale = "linear",
  square = FALSE
) {
  call <- current_env()
  check_no_dots(..., .call = call)
  check_flag(distribution, call)
  result <- place_levels(bins_to_plot(object, interval, call), view)
  n <- result$data$n
  histogram <- if (distribution) plot_distribution(result, call)
  canvas <- plot_canvas(result, view, scale, square, call, room_below = distribution)
  # With an exposure, a bin's rows say little of its precision.
  is_exposed <- all(per_row(result, \(about) !is.null(about$exposure), NA)) &&
    isTRUE(all(result$data[["exposure"]] > 0))
  size <- if (is_exposed) "exposure" else "n"
  sized <- max(result$data[[size]]) > 1.25 * min(result$data[[size]])
  plot <- canvas +
    histogram$layer +
    bin_layers(result, interval, view, if (sized) size) +
    level_guide(result) +
    (if (sized) size_scale(result$data[[size]], size)) +
    ggplot2::labs(
      caption = plot_caption(
        result,
        list(describe_bins),
        list(
          if (!sized || is_exposed) describe_sizes(n),
          if (interval != "none") describe_intervals,
          describe_design
        )
      ),
      alt = bins_alt_text(result)
    )
  extend_caption(plot, histogram$caption)
}

#' @rdname autoplot.calibration_bins
#' @export
autolayer.calibration_bins <- function(object, ..., interval = "bars") {
  call <- current_env()
  check_no_dots(..., .call = call)
  result <- bins_to_plot(object, interval, call)
  joining_layers(
    result,
    \(result, view) bin_layers(place_levels(result, view), interval, view),
    layer_caption(
      result,
      "Points",
      describe_bins,
      if (interval != "none") describe_intervals,
      describe_design
    )
  )
}

bins_to_plot <- function(object, interval, call) {
  check_choice(interval, c("ribbon", "bars", "none"), call)
  result <- plot_result(object[!is.na(object$n), ], call)
  result$joins_bins <- result$colour == "class"
  result$data$.lone <- is_lone(result$data$.series, !is.na(result$data$conf_low))
  result
}

# A ribbon needs two neighbouring intervals.
is_lone <- function(series, has_interval) {
  n <- length(series)
  linked <- series[-1] == series[-n] & has_interval[-1] & has_interval[-n]
  has_interval & !c(FALSE, linked) & !c(linked, FALSE)
}

# `size` names the column that the points' areas show.
bin_layers <- function(result, interval, view, size = NULL) {
  data <- result$data
  map <- \(...) plot_mapping(result, view, ...)
  bars <- if (interval == "ribbon") data$.lone else interval == "bars" & !is.na(data$conf_low)
  most_bins <- max(tabulate(result$series))
  points <- map("y", "colour")
  ends <- map("ymin", "ymax")
  points$text <- quo(hover_text(.data$n, !!ends$ymin, !!ends$ymax))
  points$size <- if (!is.null(size)) quo(.data[[!!size]])
  list(
    if (interval == "ribbon") ribbon_layer(result, view),
    if (any(bars)) {
      ggplot2::geom_linerange(
        map("ymin", "ymax", "colour"),
        data = data[bars, ],
        alpha = 0.7,
        inherit.aes = FALSE,
        show.legend = FALSE
      )
    },
    if (result$joins_bins && anyDuplicated(data$.series) > 0) line_layer(result, view, 0.5),
    # layer() lets through the `text` that plotly shows on hover.
    ggplot2::layer(
      geom = "point",
      stat = "identity",
      position = "identity",
      mapping = points,
      data = data,
      params = c(
        list(alpha = 0.75, shape = 16, na.rm = TRUE),
        if (is.null(size)) list(size = if (most_bins > 60) 1.2 else 2.4)
      ),
      inherit.aes = FALSE,
      check.aes = FALSE
    ),
    level_labels(result, view, any(bars))
  )
}

hover_text <- function(n, low, high) {
  # Enough digits to tell the ends apart.
  digits <- 3 + pmin(pmax(floor(log10(abs(high) / (high - low))), 0, na.rm = TRUE), 12)
  sprintf(
    "n: %s<br />interval: %s to %s",
    format_count(n),
    with_decimal_mark(signif(low, digits)),
    with_decimal_mark(signif(high, digits))
  )
}

size_scale <- function(sizes, column) {
  ends <- range(sizes)
  ggplot2::scale_size(
    size_titles[[column]],
    range = c(1, 3.8),
    limits = \(sizes) c(0, max(sizes)),
    breaks = sort(c(ends, signif(prod(sqrt(ends)), 1)[ends[[2]] > 8 * ends[[1]]])),
    labels = \(x) ifelse(x < 100 & x != round(x), format_number(x, 2), format_count(round(x))),
    guide = ggplot2::guide_legend(order = 3)
  )
}

describe_sizes <- function(n) {
  paste(
    paste(format_count(unique(range(n))), collapse = " to "),
    if (max(n) == 1) "case" else "cases",
    "per bin"
  )
}

bins_alt_text <- function(result) {
  data <- result$data
  below <- sum(data$conf_high < data$predicted, na.rm = TRUE)
  above <- sum(data$conf_low > data$predicted, na.rm = TRUE)
  paste0(
    "Calibration plot of ",
    describe_subject(result),
    ". Of ",
    count_of(nrow(data), "bin"),
    ", ",
    format_count(below),
    " have an interval below the prediction and ",
    format_count(above),
    " have one above it."
  )
}
