# A report's plots, as pictures that a page can hold.

panels_per_figure <- 9
most_panels <- 36

# The lists `calibration` and `benefit`, of figures as `render_figure()` gives them.
report_figures <- function(report) {
  last <- ggplot2::last_plot()
  on.exit(ggplot2::set_last_plot(last))
  keys <- report$keys
  by <- names(keys)[vapply(keys, count_distinct, 0) > 1]
  is_crowded <- has_many_classes(report$study)
  # Colours tell classes apart if there are any, and otherwise a few models.
  shares_panel <- is.null(report$study$classes) && count_distinct(keys$model) <= 3
  by <- setdiff(by, c(if (is_crowded) "class", if (shares_panel) "model"))
  panel <- if (length(by) > 0) as.integer(vctrs::vec_group_id(keys[by])) else rep(1L, nrow(keys))
  if (max(panel) > most_panels) {
    note("The figures show the first ", most_panels, " of ", count_of(max(panel), "panel"), ".")
  }
  page <- replace(ceiling(panel / panels_per_figure), panel > most_panels, NA)
  has_benefit <- any(!is.na(report$benefit$net_benefit))
  advance <- track_progress("Drawing", max(page, na.rm = TRUE) * (1 + has_benefit))
  figures <- function(plot, height) {
    lapply(unname(split(seq_along(page), page)), function(tasks) {
      own <- \(result) if (!is.null(result)) result[task_of(result, report$tasks) %in% tasks, ]
      layout <- figure_layout(count_distinct(panel[tasks]), height)
      style <- figure_style(by, layout$columns, report$study)
      figure <- render_figure(\() plot(own, style), layout)
      advance()
      figure
    })
  }
  benefit <- \(own, style) autoplot(own(report$benefit)) + style
  list(
    calibration = figures(\(own, style) calibration_figure(report, own, style), 1),
    benefit = if (has_benefit) figures(benefit, 0.7)
  )
}

calibration_figure <- function(report, own, style) {
  is_crowded <- has_many_classes(report$study)
  curve <- own(report$curve)
  plot <- autoplot(
    own(report$bins),
    interval = if (is_crowded) "none" else "bars",
    distribution = !is_crowded,
    scale = if (report$study$outcome$is_rate) "log" else "linear",
    square = TRUE
  )
  plot + style + if (any(!is.na(curve$observed))) autolayer(curve)
}

# In inches. `height` is that of a panel over its width.
figure_layout <- function(panels, height) {
  columns <- if (panels == 4) 2 else min(panels, 3)
  width <- c(5.2, 7, 7.5)[[columns]]
  rows <- ceiling(panels / columns)
  panel <- (width - 0.7) / columns * height + if (panels > 1) 0.35 else 0
  list(columns = columns, width = width, height = rows * panel + 1.2)
}

figure_style <- function(by, columns, study) {
  labeller <- panel_labeller(list(calls = list(study$about)))
  list(
    if (length(by) > 0) {
      ggplot2::facet_wrap(ggplot2::vars(!!!syms(by)), ncol = columns, labeller = labeller)
    } else {
      ggplot2::facet_null()
    },
    if (any(c("class", if (is.null(study$classes)) "model") %in% by) || has_many_classes(study)) {
      ggplot2::guides(colour = "none")
    },
    ggplot2::theme_bw(),
    ggplot2::theme(
      legend.position = "bottom",
      legend.box = "vertical",
      legend.spacing.y = grid::unit(0, "pt"),
      legend.margin = ggplot2::margin(),
      panel.grid.minor = ggplot2::element_blank(),
      panel.spacing = grid::unit(10, "pt"),
      strip.background = ggplot2::element_rect(fill = "grey94")
    )
  )
}

# The `layout` with the picture's `uri`, and its `alt` text and `caption`, which stay text.
render_figure <- function(make_plot, layout) {
  path <- tempfile(fileext = ".png")
  on.exit(unlink(path, expand = FALSE))
  labels <- with_png(path, layout, function() {
    plot <- make_plot()
    print(plot + ggplot2::labs(caption = NULL))
    plot$labels
  })
  c(
    layout,
    list(
      uri = base64enc::dataURI(file = path, mime = "image/png"),
      alt = labels$alt,
      caption = paste(caption_lines(labels$caption), collapse = " ")
    )
  )
}

with_png <- function(path, layout, draw) {
  before <- grDevices::dev.cur()
  open <- if (is_installed("ragg")) ragg::agg_png else grDevices::png
  # A device reads % in a name as the place for a page number.
  name <- gsub("%", "%%", path, fixed = TRUE)
  open(name, width = layout$width, height = layout$height, units = "in", res = 300)
  own <- grDevices::dev.cur()
  on.exit({
    grDevices::dev.off(own)
    if (before > 1) grDevices::dev.set(before)
  })
  draw()
}
