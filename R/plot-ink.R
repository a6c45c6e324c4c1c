# What has no colour of its own is drawn in the theme's ink, and so is a model that is alone.

plot_theme <- function(plot) {
  if (length(plot$theme) > 0) ggplot2::theme_get() + plot$theme else ggplot2::theme_get()
}

# Before ggplot2 4 a theme has no ink, and a dark one may still set only its backgrounds.
theme_ink <- function(theme, backgrounds = c("panel.background", "plot.background")) {
  ink <- theme$geom$colour %||% theme$geom$ink %||% "black"
  fills <- lapply(backgrounds, \(name) ggplot2::calc_element(name, theme)$fill)
  is_opaque <- \(fill) is_string(fill) && grDevices::col2rgb(fill, alpha = TRUE)[[4]] > 127
  paper <- Find(is_opaque, fills)
  if (is.null(paper) || abs(lightness(ink) - lightness(paper)) > 0.3) {
    ink
  } else if (lightness(paper) < 0.5) {
    "white"
  } else {
    "black"
  }
}

lightness <- function(colour) {
  sum(c(0.3, 0.59, 0.11) * grDevices::col2rgb(colour)) / 255
}

# Marks a layer whose colour, unless it is mapped or set, is to be the ink.
in_ink <- function(layer) {
  layer$is_inked <- TRUE
  layer
}

apply_ink <- function(layer, ink) {
  if (!isTRUE(layer$is_inked)) {
    return(layer)
  }
  geom <- layer$geom
  defaults <- geom$default_aes
  defaults$colour <- ink
  ggplot2::ggproto(NULL, layer, geom = ggplot2::ggproto(NULL, geom, default_aes = defaults))
}

# What to add to a plot whose colours would tell nothing apart. A scale of the user's stands.
lone_model_style <- function(plot, ink) {
  free <- Filter(\(aesthetic) !plot$scales$has_scale(aesthetic), c("colour", "fill"))
  keys <- if ("colour" %in% free) colour_keys(plot, free)
  if (length(keys) != 1 || !names(keys) %in% c("model", "class")) {
    return(NULL)
  }
  scales <- lapply(free, ggplot2::scale_discrete_manual, values = ink)
  # Nothing else says which class it is.
  if (names(keys) == "class") {
    return(scales)
  }
  c(scales, list(ggplot2::guides(colour = "none", fill = "none"), legend_below(plot)))
}

# The values that the layers map to these aesthetics, each named for its column. Any other
# mapping counts as one value without a name.
colour_keys <- function(plot, aesthetics) {
  of_layer <- function(layer) {
    data <- if (is.data.frame(layer$data)) layer$data else plot$data
    mapping <- c(as.list(layer$mapping), if (isTRUE(layer$inherit.aes)) as.list(plot$mapping))
    mapped <- Filter(Negate(is.null), mapping[setdiff(aesthetics, names(layer$aes_params))])
    lapply(unname(mapped), function(value) {
      name <- as_label(value)
      values <- if (name %in% c("model", "class")) unique(as.character(data[[name]]))
      if (length(values) > 0) set_names(values, name) else set_names(NA_character_, "")
    })
  }
  keys <- unlist(lapply(unname(plot$layers), of_layer))
  keys[!duplicated(keys)]
}

# Beside the panel, the key of the reference line would take half of a narrow figure.
legend_below <- function(plot) {
  is_chosen <- !is.null(plot$theme$legend.position) && !isTRUE(attr(plot$theme, "complete"))
  is_ours <- !is.null(attr(plot$data, "view"))
  if (is_ours && !is_chosen && identical(plot_theme(plot)$legend.position, "right")) {
    ggplot2::theme(
      legend.position = "bottom",
      legend.box = "vertical",
      legend.box.spacing = grid::unit(3, "pt"),
      legend.spacing.y = grid::unit(0, "pt"),
      legend.margin = ggplot2::margin()
    )
  }
}
