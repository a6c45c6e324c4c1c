# Layers that suit the plot that they are added to: its view and its panels.

# `draw(result, view)` makes the layers. Until they join a plot, they are those for a plain one.
# `caption` is their line in the caption of a plot of ours.
joining_layers <- function(result, draw, caption = NULL) {
  layers_for <- function(view, panels) {
    result <- colour_what_shares_a_panel(result, panels)
    structure(draw(result, view), untitled = result$colour == ".legend")
  }
  structure(
    layers_for("calibration", NULL),
    layers_for = layers_for,
    caption = caption,
    class = "calibins_layers"
  )
}

#' @exportS3Method ggplot2::ggplot_add
ggplot_add.calibins_layers <- function(object, plot, ...) {
  facets <- plot$facet$params
  panels <- names(c(facets$facets, facets$rows, facets$cols))
  view <- attr(plot$data, "view") %||% "calibration"
  layers <- attr(object, "layers_for")(view, panels)
  plot <- extend_caption(plot + layers, attr(object, "caption"))
  # The legend's entries say what they are, and ".legend" is no title.
  if (attr(layers, "untitled") && is.null(attr(plot$data, "view"))) {
    plot <- plot + ggplot2::labs(colour = NULL, fill = NULL)
  }
  as_calibins_plot(plot)
}

# Series that the plot's panels do not keep apart get a colour each, and so a place in the legend.
colour_what_shares_a_panel <- function(result, panels) {
  data <- result$data
  told <- group_ids(data[intersect(c(panels, result$colour), names(data))])
  sharing <- separating_columns(data[varying_keys(result)], told, result$series)
  if (length(sharing) > 0) {
    labels <- panel_titles(
      data[c(result$colour, intersect(varying_keys(result), sharing))],
      result$calls
    )[[1]]
    result$data$.legend <- factor(labels, unique(labels))
    result$colour <- ".legend"
  }
  result
}
