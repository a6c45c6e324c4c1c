# Sizes in inches, which are known only while a figure is being drawn.

inches_wide <- function(x) {
  grid::convertWidth(x, "in", valueOnly = TRUE)
}

inches_high <- function(x) {
  grid::convertHeight(x, "in", valueOnly = TRUE)
}

text_width <- function(text, font) {
  inches_wide(grid::grobWidth(grid::textGrob(text, gp = font)))
}

# The width and height of the current viewport, or of `inner` within it.
viewport_size <- function(inner = NULL) {
  whole <- grid::unit(1, "npc")
  c(inches_wide(inner$width %||% whole), inches_high(inner$height %||% whole))
}

# The `widths` of a gtable's columns and the `heights` of its rows, in a figure of this size.
cell_sizes <- function(table, size) {
  fixed <- list(widths = inches_wide(table$widths), heights = inches_high(table$heights))
  shares <- lapply(list(table$widths, table$heights), function(lengths) {
    as.numeric(lengths) * (grid::unitType(lengths) == "null")
  })
  each <- pmax(size - vapply(fixed, sum, 0), 0) / pmax(vapply(shares, sum, 0), 1e-9)
  if (isTRUE(table$respect)) {
    each[] <- min(each)
  }
  Map(\(fixed, shares, each) fixed + shares * each, fixed, shares, each)
}
