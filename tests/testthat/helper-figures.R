layer_of <- function(plot, geom) {
  is_geom <- vapply(plot$layers, \(layer) inherits(layer$geom, geom), NA)
  ggplot2::layer_data(plot, max(which(is_geom)))
}

# What is on the page of a figure of this size: the boxes of its `texts` and the centres of its
# `points`, in inches.
drawn <- function(plot, width, height) {
  withr::local_pdf(NULL, width = width, height = height)
  print(plot)
  grid::grid.force()
  found <- grid::grid.ls(viewports = TRUE, print = FALSE)
  texts <- points <- list()
  for (i in grep("\\.(text|points)\\.", found$name)) {
    grob <- grid::grid.get(found$name[[i]])
    grid::upViewport(0)
    path <- strsplit(found$vpPath[[i]], "::", fixed = TRUE)[[1]][-1]
    grid::downViewport(do.call(grid::vpPath, as.list(path)))
    if (inherits(grob, "points")) {
      points <- c(points, list(as.data.frame(grid::deviceLoc(grob$x, grob$y, valueOnly = TRUE))))
    } else if (inherits(grob, "text") && length(grob$label) == 1) {
      sides <- list(grid::grobX(grob, c(180, 0)), grid::grobY(grob, c(270, 90)))
      box <- grid::deviceLoc(sides[[1]], sides[[2]], valueOnly = TRUE)
      box <- rlang::set_names(c(box$x, box$y), c("left", "right", "bottom", "top"))
      texts <- c(texts, list(data.frame(label = c(grob$label), as.list(box))))
    }
  }
  list(texts = do.call(rbind, texts), points = do.call(rbind, points))
}
