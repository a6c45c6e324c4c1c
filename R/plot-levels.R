# Bins that are the levels of `along`: labelled points, or in the view of gaps an axis of levels.

place_levels <- function(result, view) {
  if (result$has_levels) {
    levels <- result$data$along
    text <- valid_text(replace(as.character(levels), is.na(as.character(levels)), "NA"))
    order <- order(if (is.factor(levels)) levels else result$data[["bin"]] %||% seq_along(levels))
    result$data$along <- wrap_levels(factor(text, unique(text[order])))
    result$x <- if (identical(view, "gap")) "along" else "predicted"
  }
  result
}

# Every level keeps its label, unless there are too many to read.
level_guide <- function(result) {
  if (result$has_levels && result$x == "along") {
    is_crowded <- sum(nchar(levels(result$data$along)) + 2) > 60
    guide <- if (nlevels(result$data$along) > 40) {
      ggplot2::guide_axis(angle = 90, check.overlap = TRUE)
    } else if (is_crowded) {
      ggplot2::guide_axis(angle = 45)
    } else {
      ggplot2::guide_axis()
    }
    ggplot2::guides(x = guide)
  }
}

level_labels <- function(result, view, has_bars) {
  if (result$has_levels && result$x != "along") {
    mapping <- plot_mapping(result, view, "y", "colour", if (has_bars) c("ymin", "ymax"))
    mapping$label <- quo(as.character(.data$along))
    mapping$yintercept <- if (view == "ratio") quo(1 + 0 * .data$predicted)
    ggplot2::layer(
      geom = geom_point_label,
      stat = "identity",
      position = "identity",
      data = result$data,
      mapping = mapping,
      params = list(size = 3.2, hjust = -0.5, na.rm = TRUE),
      inherit.aes = FALSE,
      show.legend = FALSE
    )
  }
}

# Text beside its point. Where it goes depends on the size of the panel, so that is left to grid.
geom_point_label <- ggplot2::ggproto(
  NULL,
  ggplot2::GeomText,
  optional_aes = c("yintercept", "ymin", "ymax"),
  draw_panel = function(data, panel_params, coord, na.rm = FALSE) {
    # nolint: object_name_linter.
    # Two points of the line of perfect calibration, which is level at any `yintercept`.
    x <- coord$backtransform_range(panel_params)$x
    line <- data.frame(x, y = data[["yintercept"]][1] %||% x)
    grid::gTree(
      points = coord$transform(data, panel_params),
      line = coord$transform(line, panel_params),
      cl = "calibins_labels"
    )
  }
)

#' @exportS3Method grid::makeContent
makeContent.calibins_labels <- function(x) {
  # nolint: object_name_linter.
  points <- x$points
  font <- grid::gpar(fontsize = points$size[[1]] * ggplot2::.pt, fontfamily = points$family[[1]])
  whole <- grid::unit(1, "npc")
  panel <- c(grid::convertWidth(whole, "in", TRUE), grid::convertHeight(whole, "in", TRUE))
  labels <- as.character(points$label)
  lines <- lengths(strsplit(labels, "\n", fixed = TRUE))
  sizes <- cbind(vapply(labels, text_width, 0, font), lines * font$fontsize / 72)
  at <- cbind(points$x * panel[[1]], points$y * panel[[2]])
  line <- cbind(x$line$x * panel[[1]], x$line$y * panel[[2]])
  centres <- spread_labels(at, sizes, panel, line, bar_boxes(points, panel))
  nearest <- pmin(pmax(at, centres - sizes / 2), centres + sizes / 2)
  is_far <- sqrt(rowSums((nearest - at)^2)) > 0.13 |
    vapply(
      seq_along(labels),
      \(i) is_nearer_another(centres[i, , drop = FALSE], sizes[i, ], at, i),
      NA
    )
  font$col <- points$colour
  leaders <- if (any(is_far)) {
    ends <- cbind(at, nearest)[is_far, , drop = FALSE]
    pen <- grid::gpar(col = points$colour[is_far], lwd = 0.5, alpha = 0.6)
    grid::segmentsGrob(ends[, 1], ends[, 2], ends[, 3], ends[, 4], "in", gp = pen)
  }
  text <- grid::textGrob(labels, centres[, 1], centres[, 2], default.units = "in", gp = font)
  grid::setChildren(x, grid::gList(leaders, text))
}

# A row for each interval, with its centre and its size in inches. It may lie either way.
bar_boxes <- function(points, panel) {
  ends <- \(side) {
    end <- \(axis) points[[paste0(axis, side)]] %||% points[[axis]]
    cbind(end("x") * panel[[1]], end("y") * panel[[2]])
  }
  boxes <- cbind((ends("min") + ends("max")) / 2, abs(ends("max") - ends("min")))
  boxes[is.finite(rowSums(boxes)), , drop = FALSE]
}

# The centres of boxes of these `sizes`, each at the nearest free place around the point that it is
# `at`, and if it can be, off the `bars` and the `line` through two points. All are in inches, with
# a column for x and for y.
spread_labels <- function(at, sizes, panel, line = NULL, bars = matrix(0, 0, 4)) {
  angles <- c(0, 4, -1, 1, 3, -3, 2, -2) * pi / 4
  directions <- cbind(cos(angles), sin(angles))[rep(1:8, 10), ]
  distances <- rep(0.08 + 0.1 * 0:9, each = 8)
  # The points are boxes too.
  taken <- cbind(at, 0.1, 0.1)
  for (i in seq_len(nrow(at))) {
    centre <- \(k) {
      at[i, k] + directions[, k] * distances + sign(round(directions[, k], 6)) * sizes[i, k] / 2
    }
    meets <- \(boxes, k) {
      abs(outer(centre(k), boxes[, k], `-`)) <
        rep((sizes[i, k] + boxes[, k + 2]) / 2 + 0.01, each = 80)
    }
    overlaps <- \(boxes) rowSums(meets(boxes, 1) & meets(boxes, 2))
    leaves <- \(k) abs(centre(k) - panel[[k]] / 2) > (panel[[k]] - sizes[i, k]) / 2
    # Such a label needs room for its line to be seen.
    doubt <- is_nearer_another(cbind(centre(1), centre(2)), sizes[i, ], at, i) *
      (1 + (distances < 0.25)) /
      3
    crossed <- if (is.null(line)) 0 else is_crossed(cbind(centre(1), centre(2)), sizes[i, ], line)
    clutter <- 0.5 * crossed + 0.4 * (overlaps(bars) > 0)
    best <- which.min(overlaps(taken) + clutter + doubt + 10 * (leaves(1) | leaves(2)))
    taken <- rbind(taken, c(centre(1)[[best]], centre(2)[[best]], sizes[i, ]))
  }
  taken[-seq_len(nrow(at)), 1:2, drop = FALSE]
}

# Whether the `line` touches a label at each of these `centres`.
is_crossed <- function(centres, size, line) {
  across <- rev(line[2, ] - line[1, ]) * c(1, -1)
  distances <- abs(centres %*% across - sum(line[1, ] * across))
  (distances < sum(abs(across) * (size / 2 + 0.02))) %in% TRUE
}

# Whether a label at each of these `centres` is nearer to another point than to its `own`.
# Points that hide each other are one.
is_nearer_another <- function(centres, size, at, own) {
  apart <- \(k) pmax(abs(outer(centres[, k], at[, k], `-`)) - size[[k]] / 2, 0)
  distances <- sqrt(apart(1)^2 + apart(2)^2)
  is_other <- (at[, 1] - at[own, 1])^2 + (at[, 2] - at[own, 2])^2 > 0.05^2
  rowSums(distances[, is_other, drop = FALSE] < distances[, own]) > 0
}
