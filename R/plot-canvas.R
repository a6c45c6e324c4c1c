# What the plots of bins and of curves share: data, mappings, axes and panels.

# A plain tibble in drawing order, whose `.series` numbers the lines.
plot_data <- function(object, view, call) {
  check_choice(view, c("calibration", "gap"), call)
  if (nrow(object) == 0) {
    fail("There are no rows to plot.", call)
  }
  data <- plain_tibble(object)
  data$.series <- as.vector(vctrs::vec_group_id(data[unique(c(
    panel_names(object),
    key_names(object)
  ))]))
  for (name in intersect(c("model", "class"), names(data))) {
    data[[name]] <- wrap_levels(data[[name]])
  }
  vec_slice(data, order(data$.series, data[[x_name(object)]] %||% seq_len(nrow(data))))
}

wrap_text <- function(x, width) {
  x <- valid_text(x)
  long <- which(nchar(x) > width)
  x[long] <- vapply(strwrap(x[long], width, simplify = FALSE), paste, "", collapse = "\n")
  x
}

wrap_levels <- function(x) {
  x <- as.factor(x)
  levels(x) <- make.unique(wrap_text(levels(x), 30), sep = " ")
  x
}

x_name <- function(object) {
  if (!is.null(about(object)$along)) "along" else "predicted"
}

colour_name <- function(object) {
  if ("class" %in% setdiff(names(object), about(object)$by)) "class" else "model"
}

# The columns that get panels.
panel_names <- function(object) {
  varies <- \(name) vctrs::vec_unique_count(object[[name]]) > 1
  names <- setdiff(c(key_names(object), intersect("binning", names(object))), colour_name(object))
  names <- names[names %in% about(object)$by | vapply(names, varies, NA)]
  if (inherits(object, "calibration_bins")) {
    names <- c(source_names(object, quote(autoplot())), names)
    if (length(names) == 0) names <- "binning"
  }
  names
}

plot_mapping <- function(object, view, ..., band = c("conf_low", "conf_high")) {
  vertical <- \(name) if (view == "gap") expr(!!sym(name) - !!sym("predicted")) else sym(name)
  colour <- sym(colour_name(object))
  all <- list(
    x = sym(x_name(object)),
    group = sym(".series"),
    y = vertical("observed"),
    ymin = vertical(band[[1]]),
    ymax = vertical(band[[2]]),
    colour = colour,
    fill = colour
  )
  aes(!!!all[c("x", "group", ...)])
}

ribbon_layer <- function(object, data, view, band = c("conf_low", "conf_high")) {
  drawn <- data$.series %in% which(tabulate(data$.series[!is.na(data[[band[[1]]]])]) > 1)
  if (any(drawn)) {
    # The more ribbons overlap, the paler each must be.
    colours <- vctrs::vec_unique_count(data[[colour_name(object)]])
    ggplot2::geom_ribbon(
      plot_mapping(object, view, "ymin", "ymax", "fill", band = band),
      data = data[drawn, ],
      alpha = if (colours > 3) 0.12 else 0.2,
      na.rm = TRUE,
      inherit.aes = FALSE,
      show.legend = FALSE
    )
  }
}

line_layer <- function(object, data, view, width) {
  drawn <- data$.series %in% which(tabulate(data$.series[!is.na(data$observed)]) > 1)
  ggplot2::geom_line(
    plot_mapping(object, view, "y", "colour"),
    data = data[drawn, ],
    linewidth = width,
    na.rm = TRUE,
    inherit.aes = FALSE
  )
}

# Everything but the marks.
plot_canvas <- function(object, data, view, scale, square, call, room_below = FALSE) {
  check_choice(scale, c("linear", "sqrt", "logit"), call)
  check_flag(square, call)
  diagonal <- view == "calibration" && x_name(object) == "predicted"
  values <- unlist(
    data[intersect(
      c("predicted", "observed", "conf_low", "conf_high", "null_low", "null_high"),
      names(data)
    )],
    use.names = FALSE
  )
  limits <- if (square && diagonal) range(values, finite = TRUE)
  many <- vctrs::vec_unique_count(data[[colour_name(object)]]) > 20
  ggplot2::ggplot(structure(data, view = view)) +
    reference_layers(object, data, view) +
    plot_scales(object, data, view, scale, room_below, call) +
    plot_facets(object, view, free = !square) +
    (if (!is.null(limits)) ggplot2::coord_fixed(xlim = limits, ylim = limits)) +
    (if (square && !diagonal) ggplot2::theme(aspect.ratio = 1)) +
    ggplot2::labs(!!!axis_titles(object, view), colour = NULL, fill = NULL) +
    ggplot2::guides(x = ggplot2::guide_axis(check.overlap = TRUE)) +
    ggplot2::guides(
      colour = if (many) {
        "none"
      } else {
        ggplot2::guide_legend(order = 1, override.aes = list(size = 2.4))
      }
    )
}

reference_layers <- function(object, data, view) {
  label <- "Perfect calibration"
  one <- data.frame(.label = label)
  layers <- if (view == "gap") {
    ggplot2::geom_hline(aes(yintercept = 0, linetype = .data$.label), one, colour = "red")
  } else if (x_name(object) == "along") {
    along_reference(object, data, label)
  } else {
    # Blank marks keep the diagonal in view, and give a lone bin an axis of some width.
    lone <- tabulate(data$.series)[data$.series] == 1 & !is.na(data$observed)
    list(
      ggplot2::geom_abline(
        aes(slope = 1, intercept = 0, linetype = .data$.label),
        one,
        colour = "red"
      ),
      ggplot2::geom_blank(aes(.data$predicted, .data$predicted)),
      if (any(lone)) ggplot2::geom_blank(aes(.data$observed, .data$observed), data[lone, ])
    )
  }
  guide <- ggplot2::guide_legend(order = 2)
  list(layers, ggplot2::scale_linetype_manual(NULL, values = "dashed", guide = guide))
}

# Along another variable, a calibrated model's points lie on its own predictions.
along_reference <- function(object, data, label) {
  mapping <- aes(.data$along, .data$predicted, group = .data$.series, linetype = "Predicted")
  colour <- list(colour = "red")
  if (vctrs::vec_unique_count(data[[colour_name(object)]]) > 1) {
    mapping$colour <- quo(!!sym(colour_name(object)))
    colour <- NULL
  }
  joined <- tabulate(data$.series)[data$.series] > 1
  list(
    exec(ggplot2::geom_line, mapping, data[joined, ], !!!colour),
    exec(
      ggplot2::geom_point,
      mapping[names(mapping) != "linetype"],
      shape = 4,
      show.legend = FALSE,
      !!!colour
    )
  )
}

plot_facets <- function(object, view, free) {
  names <- panel_names(object)
  if (view != "gap" && x_name(object) == "along" && vctrs::vec_unique_count(object$model) > 1) {
    # The models share their observed means, which would hide each other.
    names <- union(names, "model")
  }
  if (length(names) == 0) {
    return(NULL)
  }
  # Five bins and five hundred need different axes; groups are easier to compare on the same.
  free <- free && "binning" %in% names && vctrs::vec_unique_count(object$binning) > 1
  ggplot2::facet_wrap(
    ggplot2::vars(!!!syms(names)),
    scales = if (free) "free" else "fixed",
    labeller = panel_titles
  )
}

panel_titles <- function(keys) {
  titles <- Map(
    function(key, name) {
      plain <- is.character(key) || is.factor(key)
      text <- as.character(key)
      ifelse(plain & !is.na(text), text, paste0(name, ": ", text))
    },
    keys,
    names(keys)
  )
  list(wrap_text(do.call(paste, c(unname(titles), sep = ", ")), 28))
}

axis_titles <- function(object, view) {
  about <- about(object)
  titles <- switch(
    about$type,
    continuous = c("Predicted value", "Observed mean"),
    confidence = ,
    top_label = c("Confidence", "Accuracy"),
    survival = paste0(
      c("Predicted risk", "Observed risk"),
      if (length(about$horizon) == 1) paste(" by time", format_number(about$horizon, 7))
    ),
    c("Predicted probability", "Observed proportion")
  )
  list(
    x = if (is.null(about$along)) titles[[1]] else valid_text(about$along),
    y = if (view == "gap") "Observed - predicted" else titles[[2]]
  )
}

# Each of `...` is a line of the caption, given as its sentences.
plot_caption <- function(object, ...) {
  lines <- vapply(
    Filter(length, list(...)),
    function(parts) {
      substr(parts, 1, 1) <- toupper(substr(parts, 1, 1))
      wrap_text(paste0(parts, ".", collapse = " "), 80)
    },
    ""
  )
  paste0(if (isTRUE(about(object)$combined)) "First table: ", paste(lines, collapse = "\n"))
}

# Layers that take the view of the plot that they are added to.
view_layers <- function(layers_for) {
  structure(layers_for("calibration"), gap = layers_for("gap"), class = "calibins_layers")
}

#' @exportS3Method ggplot2::ggplot_add
ggplot_add.calibins_layers <- function(object, plot, ...) {
  plot + if (identical(attr(plot$data, "view"), "gap")) attr(object, "gap") else c(unclass(object))
}
