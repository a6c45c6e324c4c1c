# Text that keeps off the data. It takes an empty corner of its panel, or else goes above it.

corner_padding <- 0.06

# Without a class of its own, plotly still knows it for text.
geom_corner_text <- function(size_unit = NULL) {
  points <- c(mm = ggplot2::.pt, pt = 1, cm = 10 * ggplot2::.pt, `in` = 72.27, pc = 12)
  ggplot2::ggproto(NULL, ggplot2::GeomText, draw_panel = function(data, panel_params, coord) {
    blocks <- lapply(seq_len(nrow(data)), function(i) {
      row <- data[i, ]
      font <- grid::gpar(
        col = scales::alpha(row$colour, row$alpha),
        fontsize = row$size * points[[size_unit %||% "mm"]],
        fontfamily = row$family,
        fontface = row$fontface,
        lineheight = row$lineheight
      )
      grid::textGrob(row$label, hjust = 0, vjust = 1, gp = font)
    })
    grid::gTree(blocks = blocks, marks = matrix(0, 0, 2), cl = "calibins_corner")
  })
}

panel_indices <- function(table) {
  is_drawn <- vapply(table$grobs, inherits, NA, "gTree")
  which(startsWith(table$layout$name, "panel") & is_drawn)
}

corner_names <- function(panel) {
  names(Filter(\(child) inherits(child, "calibins_corner"), panel$children))
}

# Joins the text of each panel's layers, and tells it where the panel has marks.
gather_corner_text <- function(table) {
  for (index in panel_indices(table)) {
    panel <- table$grobs[[index]]
    names <- corner_names(panel)
    if (length(names) > 0) {
      text <- panel$children[[names[[1]]]]
      text$blocks <- do.call(c, lapply(unname(panel$children[names]), `[[`, "blocks"))
      layers <- panel$children[!grepl("^(grill|panel\\.)", names(panel$children))]
      text$marks <- do.call(rbind, c(list(text$marks), lapply(layers, marked_points)))
      panel <- Reduce(grid::removeGrob, names, panel)
      table$grobs[[index]] <- grid::addGrob(panel, text)
    }
  }
  table
}

# Points, from 0 to 1 across the panel, on all that a grob draws.
marked_points <- function(grob) {
  at <- \(name) as.numeric(grob[[name]])
  if (inherits(grob, "gTree")) {
    do.call(rbind, lapply(grob$children, marked_points))
  } else if (inherits(grob, c("points", "text"))) {
    cbind(at("x"), at("y"))
  } else if (inherits(grob, "segments")) {
    points_between(cbind(at("x0"), at("y0")), cbind(at("x1"), at("y1")))
  } else if (inherits(grob, c("polyline", "polygon", "lines", "pathgrob"))) {
    corners <- cbind(at("x"), at("y"))
    joined <- which(diff(grob[["id"]] %||% numeric(nrow(corners))) == 0)
    points_between(corners[joined, , drop = FALSE], corners[joined + 1, , drop = FALSE])
  } else if (inherits(grob, "rect")) {
    size <- cbind(at("width"), at("height"))
    just <- c(grid::resolveHJust(grob$just, grob$hjust), grid::resolveVJust(grob$just, grob$vjust))
    low <- cbind(at("x") - just[[1]] * size[, 1], at("y") - just[[2]] * size[, 2])
    across <- cbind(size[, 1], 0)
    points_between(rbind(low, low + across), rbind(low + size, low + size - across))
  }
}

points_between <- function(from, to) {
  steps <- pmin(ceiling(100 * rowSums(abs(to - from))), 1000, na.rm = TRUE) + 1
  line <- rep(seq_along(steps), steps + 1)
  share <- (sequence(steps + 1) - 1) / steps[line]
  from[line, , drop = FALSE] * (1 - share) + to[line, , drop = FALSE] * share
}

# The blocks in rows of `columns`: the `left` and `top` of each and their whole `size`, in inches.
arrange_blocks <- function(blocks, columns = 1) {
  gap <- 2 * corner_padding
  width <- max(vapply(blocks, \(block) inches_wide(grid::grobWidth(block)), 0)) + gap
  height <- max(vapply(blocks, \(block) inches_high(grid::grobHeight(block)), 0)) + gap
  place <- seq_along(blocks) - 1
  left <- place %% columns * width
  top <- place %/% columns * height
  list(
    left = left + corner_padding,
    top = top + corner_padding,
    size = c(max(left) + width, max(top) + height)
  )
}

# The `corner` of a panel, and the `shrink` of the text, at which it covers the fewest marks.
emptiest_corner <- function(text, panel) {
  places <- expand.grid(corner = list(c(0, 1), c(1, 0), c(1, 1), c(0, 0)), shrink = c(1, 0.9, 0.8))
  whole <- arrange_blocks(text$blocks)$size / pmax(panel, 1e-6)
  marks <- t(text$marks)
  count_covered <- function(corner, shrink) {
    is_near <- abs(marks - corner) < shrink * whole & abs(marks - 0.5) <= 0.5
    sum(colSums(is_near) == 2, na.rm = TRUE) + any(shrink * whole > 1)
  }
  covered <- mapply(count_covered, places$corner, places$shrink)
  best <- which.min(covered)
  list(corner = places$corner[[best]], shrink = places$shrink[[best]], is_free = min(covered) == 0)
}

#' @exportS3Method grid::makeContent
makeContent.calibins_corner <- function(x) {
  # nolint: object_name_linter.
  room <- viewport_size()
  spot <- if (is.null(x$columns)) emptiest_corner(x, room) else list(corner = c(0, 0), shrink = 1)
  layout <- arrange_blocks(x$blocks, x$columns %||% 1)
  shrink <- max(min(spot$shrink, room / layout$size), 0.1)
  start <- spot$corner * (room - shrink * layout$size)
  place <- function(block, left, top) {
    block$x <- grid::unit(start[[1]] + shrink * left, "in")
    block$y <- grid::unit(start[[2]] + shrink * (layout$size[[2]] - top), "in")
    block$gp$fontsize <- shrink * block$gp$fontsize
    block
  }
  grid::setChildren(x, do.call(grid::gList, Map(place, x$blocks, layout$left, layout$top)))
}

# If any panel has no empty corner, the text of them all moves to a new row above each.
fit_corner_text <- function(table, size) {
  panels <- Filter(\(i) length(corner_names(table$grobs[[i]])) > 0, panel_indices(table))
  if (length(panels) == 0) {
    return(table)
  }
  texts <- lapply(table$grobs[panels], \(panel) panel$children[[corner_names(panel)]])
  cells <- table$layout[panels, ]
  sizes <- cell_sizes(table, size)
  rooms <- Map(c, sizes$widths[cells$l], sizes$heights[cells$t])
  if (all(mapply(\(text, room) emptiest_corner(text, room)$is_free, texts, rooms))) {
    return(table)
  }
  texts <- Map(as_text_above, texts, rooms, list(attr(table, "inks")))
  height <- max(mapply(height_above, texts, rooms))
  for (row in sort(unique(cells$t), decreasing = TRUE)) {
    table <- gtable::gtable_add_rows(table, grid::unit(height, "in"), row - 1)
  }
  table$grobs[panels] <- Map(
    \(i, text) grid::removeGrob(table$grobs[[i]], text$name),
    panels,
    texts
  )
  cells <- table$layout[panels, ]
  gtable::gtable_add_grob(table, texts, cells$t - 1, cells$l, clip = "off", name = "metrics")
}

# `inks` are those for the panel and for the paper around it.
as_text_above <- function(text, room, inks) {
  text$columns <- max(floor(1.15 * room[[1]] / arrange_blocks(text$blocks)$size[[1]]), 1)
  text$blocks <- lapply(text$blocks, function(block) {
    if (identical(grDevices::col2rgb(block$gp$col), grDevices::col2rgb(inks[[1]]))) {
      block$gp$col <- inks[[2]]
    }
    block
  })
  text
}

# The text is made smaller sooner than take much of its panel.
height_above <- function(text, room) {
  size <- arrange_blocks(text$blocks, text$columns)$size
  min(size[[2]] * min(0.9, room[[1]] / size[[1]]), 0.4 * room[[2]])
}
