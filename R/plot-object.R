# The plots have a class of their own. Layers and a theme can be added up to the last moment, so
# colours are settled when a plot is built, and text is fitted when the figure's size is known.

new_plot <- function(...) {
  as_calibins_plot(ggplot2::ggplot(...))
}

as_calibins_plot <- function(plot) {
  class(plot) <- union("calibins_plot", class(plot))
  plot
}

# The plain ggplot that a plot stands for.
finish_plot <- function(plot) {
  # Adding to a plot makes it the one that ggsave() takes.
  last <- ggplot2::last_plot()
  on.exit(ggplot2::set_last_plot(last))
  class(plot) <- setdiff(class(plot), "calibins_plot")
  ink <- theme_ink(plot_theme(plot))
  plot$layers[] <- lapply(plot$layers, apply_ink, ink)
  plot + lone_model_style(plot, ink)
}

#' @exportS3Method ggplot2::ggplot_build
ggplot_build.calibins_plot <- function(plot, ...) {
  built <- ggplot2::ggplot_build(finish_plot(plot), ...)
  class(built) <- c("calibins_built", class(built))
  built
}

#' @exportS3Method ggplot2::ggplot_gtable
ggplot_gtable.calibins_built <- function(data) {
  table <- gather_corner_text(NextMethod())
  caption <- data$plot$labels$caption
  theme <- plot_theme(data$plot)
  attr(table, "inks") <- c(theme_ink(theme), theme_ink(theme, "plot.background"))
  style <- ggplot2::calc_element("plot.caption", theme)
  # Other elements, such as ggtext's, have their own ideas of a line.
  if (is_string(caption) && class(style)[[1]] %in% c("element_text", "ggplot2::element_text")) {
    attr(table, "caption") <- list(text = caption, style = style)
  }
  class(table) <- c("calibins_figure", class(table))
  table
}

#' @exportS3Method grid::makeContext
makeContext.calibins_figure <- function(x) {
  # nolint: object_name_linter.
  class(x) <- setdiff(class(x), "calibins_figure")
  size <- viewport_size(x$vp)
  # Text above square panels narrows them, and with them the caption's room.
  grid::makeContext(fit_caption(fit_corner_text(fit_caption(x, size), size), size))
}
