# Coordinates for plots with panels side by side.

# A label at the end of the x axis would run into the next panel's first, so it is moved inwards.
# More space between panels would be a theme, which the user's own would replace.
coord_panels <- function(coord = ggplot2::coord_cartesian(default = TRUE)) {
  ggplot2::ggproto(NULL, coord, render_axis_h = function(self, ...) {
    lapply(ggplot2::ggproto_parent(coord, self)$render_axis_h(...), keep_labels_inside)
  })
}

keep_labels_inside <- function(grob) {
  if (inherits(grob, "text") && all(grob$rot == 0, grob$hjust == 0.5)) {
    half <- grid::stringWidth(grob$label) * 0.5
    grob$x <- grid::unit.pmin(grid::unit.pmax(grob$x, half), grid::unit(1, "npc") - half)
  }
  for (part in intersect(c("children", "grobs"), names(grob))) {
    grob[[part]][] <- lapply(grob[[part]], keep_labels_inside)
  }
  grob
}

# Both axes span all that is drawn, by later layers too.
coord_square <- function() {
  fixed <- coord_panels(ggplot2::coord_fixed())
  ggplot2::ggproto(NULL, fixed, setup_panel_params = function(self, scale_x, scale_y, ...) {
    both <- c(scale_x$range$range, scale_y$range$range)
    scale_x$train(both)
    scale_y$train(both)
    ggplot2::ggproto_parent(fixed, self)$setup_panel_params(scale_x, scale_y, ...)
  })
}
