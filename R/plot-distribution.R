# A histogram of the bins along the foot of each panel. Like a rug, it is drawn
# in the panel's own units, so it suits any scale and any facets.

distribution_height <- 0.14

distribution_layer <- function(result, call) {
  data <- result$data
  if (!all(c("lower", "upper") %in% names(data))) {
    fail("{.arg distribution} needs the columns {.field lower} and {.field upper}.", call)
  }
  if (result$x != "along" && any(per_row(result, \(about) !is.null(about$along), NA))) {
    fail(
      "{.arg distribution} can't mix bins of predictions with bins {.arg along} a variable.",
      call
    )
  }
  # An open end is drawn as far beyond the bin's mean as its other edge is short of it.
  centre <- data[[result$x]]
  data$lower <- ifelse(is.finite(data$lower), data$lower, pmin(2 * centre - data$upper, centre))
  data$upper <- ifelse(is.finite(data$upper), data$upper, pmax(2 * centre - data$lower, centre))
  data$lower <- ifelse(is.finite(data$lower), data$lower, centre)
  data$upper <- ifelse(is.finite(data$upper), data$upper, centre)
  ggplot2::layer(
    geom = geom_bin_mass,
    stat = "identity",
    position = "identity",
    data = data,
    mapping = aes(
      xmin = .data$lower,
      xmax = .data$upper,
      cases = .data$n,
      fill = !!sym(result$colour),
      group = .data$.series
    ),
    inherit.aes = FALSE,
    show.legend = FALSE
  )
}

# Bars from 0 to 1 in height whose areas show the cases. A run of ties gets a little width.
bin_mass_bars <- function(data) {
  least <- max(max(data$xmax) - min(data$xmin), 1e-8) / 100
  extra <- pmax(least - (data$xmax - data$xmin), 0) / 2
  data$xmin <- data$xmin - extra
  data$xmax <- data$xmax + extra
  density <- data$cases / (data$xmax - data$xmin)
  data$height <- density / max(density)
  data
}

geom_bin_mass <- ggplot2::ggproto(
  "GeomBinMass",
  ggplot2::Geom,
  required_aes = c("xmin", "xmax", "cases"),
  default_aes = aes(fill = "grey35", alpha = 0.4),
  draw_panel = function(data, panel_params, coord) {
    bars <- bin_mass_bars(coord$transform(data, panel_params))
    rectGrob(
      x = bars$xmin,
      y = 0,
      width = bars$xmax - bars$xmin,
      height = pmax(bars$height * distribution_height, 0.004),
      just = c("left", "bottom"),
      gp = grid::gpar(col = NA, fill = scales::alpha(bars$fill, bars$alpha))
    )
  }
)

#' @exportS3Method plotly::to_basic
to_basic.GeomBinMass <- function(data, prestats_data, layout, params, p, ...) {
  # nolint: object_name_linter.
  panels <- layout$layout[match(data$PANEL, layout$layout$PANEL), ]
  data <- bin_mass_bars(data)
  data$ymin <- panels$y_min
  data$ymax <- panels$y_min + data$height * distribution_height * (panels$y_max - panels$y_min)
  data$colour <- NA
  data$hovertext <- NULL
  class(data) <- c("GeomRect", "data.frame")
  plotly::to_basic(data, prestats_data, layout, params, p, ...)
}
