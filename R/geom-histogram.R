# A histogram along the foot of each panel. Like a rug, its height is in the panel's own units, and
# its bars are even on the axis, so it suits any scale and any facets.

distribution_height <- 0.16

histogram_layer <- function(data, colour) {
  ggplot2::layer(
    geom = geom_foot_histogram,
    stat = "identity",
    position = "identity",
    data = data,
    mapping = aes(
      xmin = .data$.lower,
      xmax = .data$.upper,
      events = .data$.events,
      others = .data$.others,
      cases = .data$.cases,
      mirrored = .data$.mirrored,
      fill = !!sym(colour),
      group = .data$.series
    ),
    inherit.aes = FALSE,
    show.legend = FALSE
  )
}

# The bars of one panel. Their width is a power of two, as that of the stored cells is, so that on
# a plain axis no cell is divided.
even_bars <- function(cells) {
  ends <- range(cells$xmin, cells$xmax)
  span <- if (ends[[1]] < ends[[2]]) diff(ends) else max(abs(ends), 1) / 8
  width <- 2^floor(log2(span / if (isTRUE(min(cells$cases) >= 1000)) 32 else 16))
  first <- floor(cells$xmin / width)
  sizes <- pmax(ceiling(cells$xmax / width) - first, 1)
  pieces <- vctrs::vec_rep_each(cells, sizes)
  bar <- rep(first, sizes) + sequence(sizes) - 1
  overlap <- pmin(pieces$xmax, (bar + 1) * width) - pmax(pieces$xmin, bar * width)
  share <- ifelse(rep(sizes, sizes) == 1, 1, overlap / (pieces$xmax - pieces$xmin))
  pieces[c("xmin", "xmax")] <- list(bar * width, (bar + 1) * width)
  id <- group_ids(pieces$group, bar)
  bars <- vec_slice(pieces, !duplicated(id))
  bars$events <- sum_by(pieces$events * share, id)
  bars$others <- sum_by(pieces$others * share, id)
  bars
}

# A rectangle for each bar and outcome, from `foot` to `head` in shares of the panel's height. Each
# outcome has its own scale, or rare events would not be seen.
bar_rectangles <- function(bars) {
  is_mirrored <- any(bars$mirrored)
  reach <- distribution_height / (1 + is_mirrored) - 0.008
  side <- function(masses, foot, direction) {
    shares <- masses / stats::ave(masses, bars$group, FUN = sum)
    drawn <- which(shares > 0)
    bars <- vec_slice(bars, drawn)
    bars$foot <- rep(foot, length(drawn))
    bars$head <- foot + direction * pmax(reach * shares[drawn] / max(shares[drawn], 0), 0.003)
    bars
  }
  if (!is_mirrored) {
    return(side(bars$others, 0, 1))
  }
  middle <- distribution_height / 2
  down <- side(bars$others, middle - 0.002, -1)
  down$alpha <- 0.6 * down$alpha
  vctrs::vec_rbind(side(bars$events, middle + 0.002, 1), down)
}

by_panel <- function(data, f) {
  vctrs::vec_rbind(!!!unname(lapply(split(data, data$PANEL, drop = TRUE), f)))
}

geom_foot_histogram <- ggplot2::ggproto(
  "GeomFootHistogram",
  ggplot2::Geom,
  required_aes = c("xmin", "xmax", "events", "others"),
  optional_aes = c("cases", "mirrored"),
  default_aes = aes(fill = "grey35", alpha = 0.5),
  setup_data = function(data, params) {
    # A log axis has no 0, and limits leave cells out.
    data$xmin <- ifelse(data$xmin %in% -Inf, data$xmax, data$xmin)
    data <- data[is.finite(data$xmin + data$xmax), ]
    data[c("xmin", "xmax")] <- list(pmin(data$xmin, data$xmax), pmax(data$xmin, data$xmax))
    if (nrow(data) == 0) data else by_panel(data, even_bars)
  },
  draw_panel = function(data, panel_params, coord) {
    bars <- bar_rectangles(data)
    is_flipped <- inherits(coord, "CoordFlip")
    place <- \(x) {
      coord$transform(data.frame(x = x, y = -Inf), panel_params)[[if (is_flipped) "y" else "x"]]
    }
    sides <- list(cbind(place(bars$xmin), place(bars$xmax)), cbind(bars$foot, bars$head))
    if (is_flipped) {
      sides <- rev(sides)
    }
    rectGrob(
      x = sides[[1]][, 1],
      y = sides[[2]][, 1],
      width = sides[[1]][, 2] - sides[[1]][, 1],
      height = sides[[2]][, 2] - sides[[2]][, 1],
      just = c("left", "bottom"),
      gp = grid::gpar(col = NA, fill = scales::alpha(bars$fill, bars$alpha))
    )
  }
)

#' @exportS3Method plotly::to_basic
to_basic.GeomFootHistogram <- function(data, prestats_data, layout, params, p, ...) {
  # nolint: object_name_linter.
  class(data) <- "data.frame"
  data <- by_panel(data, bar_rectangles)
  panels <- layout$layout[match(data$PANEL, layout$layout$PANEL), ]
  ends <- panels[paste0(if (inherits(p$coordinates, "CoordFlip")) "x" else "y", c("_min", "_max"))]
  data$ymin <- ends[[1]] + data$foot * (ends[[2]] - ends[[1]])
  data$ymax <- ends[[1]] + data$head * (ends[[2]] - ends[[1]])
  data$colour <- NA
  data$alpha <- max(data$alpha)
  # plotly would take a column `others` for a variable of its own.
  data[c("hovertext", "others")] <- NULL
  class(data) <- c("GeomRect", "data.frame")
  plotly::to_basic(data, prestats_data, layout, params, p, ...)
}
