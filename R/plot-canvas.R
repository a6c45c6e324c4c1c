# What the plots of bins and of curves share: data, mappings, axes and panels.

# What `read_result()` gives, with its `data` in drawing order and `.series` numbering the lines.
# It adds the `abouts` of the tables, and the columns for the `x` axis, the `colour` and `panels`.
plot_result <- function(object, call) {
  if (nrow(object) == 0) {
    fail("There are no rows to plot.", call)
  }
  result <- read_result(object)
  check_no_repeats(result, call)
  result$abouts <- table_abouts(result)
  result$by <- by_columns(result$calls)
  is_along <- vapply(result$calls, \(about) !is.null(about$along), NA)
  result$has_levels <- all(is_along) && are_levels(result$data[["along"]])
  result$x <- if (all(is_along) && !result$has_levels) "along" else "predicted"
  result$colour <- if ("class" %in% setdiff(result$keys, c(result$by, result$labels))) {
    "class"
  } else {
    "model"
  }
  result$panels <- panel_names(result)
  data <- result$data
  data$.series <- if (result$has_levels && result$class == "calibration_bins") {
    seq_len(nrow(data))
  } else {
    unbroken_runs(result)
  }
  places <- intersect(c("along", "lower", "upper"), names(data))
  data[places] <- lapply(data[places], as_plottable)
  if (result$colour == "class" && anyNA(data$class)) {
    data$class <- addNA(data$class)
    levels(data$class)[is.na(levels(data$class))] <- "no class"
  }
  data <- show_labels(data, result)
  for (name in intersect(c("model", "class"), c(result$keys, result$colour))) {
    data[[name]] <- wrap_levels(data[[name]])
  }
  for (name in Filter(\(name) is.character(data[[name]]), result$labels)) {
    data[[name]] <- factor(data[[name]], unique(data[[name]]))
  }
  order <- order(
    data$.series,
    if (result$class == "calibration_quantiles") data$prob else data$.series,
    (if (!result$has_levels) data[[result$x]]) %||% seq_len(nrow(data))
  )
  result[c("data", "facts", "series")] <- lapply(
    list(data, result$facts, result$series),
    vec_slice,
    order
  )
  result
}

# A line or ribbon must not bridge rows that were left out, since it would make up their values.
unbroken_runs <- function(result) {
  if (!result$class %in% paste0("calibration_", c("bins", "curve", "cumulative", "benefit"))) {
    return(result$series)
  }
  row <- result$facts$row
  offset <- row -
    vctrs::vec_rank(vctrs::data_frame(series = result$series, row = row), ties = "sequential")
  # A table that has lost its origin can't tell what is missing.
  offset[per_row(result, \(about) !is.null(about$stored_rows), NA)] <- 0L
  group_ids(result$series, offset)
}

check_view <- function(view, call) {
  check_choice(view, c("calibration", "gap", "ratio"), call)
}

wrap_levels <- function(x) {
  x <- as.factor(x)
  levels(x) <- make.unique(wrap_text(levels(x), 30), sep = " ")
  x
}

varying_keys <- function(result) {
  keys <- c(result$keys, if (result$class == "calibration_bins") "binning")
  Filter(\(name) vctrs::vec_unique_count(result$data[[name]]) > 1, keys)
}

# The columns that get panels.
panel_names <- function(result) {
  is_bins <- result$class == "calibration_bins"
  names <- c(result$keys, if (is_bins) "binning")
  names <- setdiff(names[names %in% c(result$by, varying_keys(result))], result$colour)
  # A rule that follows from the table would only make a layer without rules add empty panels.
  others <- setdiff(names, "binning")
  if (
    length(result$labels) > 0 &&
      count_distinct(result$data[others]) == count_distinct(result$data[names])
  ) {
    names <- others
  }
  is_alone <- vctrs::vec_unique_count(result$data[[result$colour]]) == 1
  if (is_bins && length(names) == 0 && !is_alone) "binning" else names
}

plot_mapping <- function(result, view, ...) {
  vertical <- function(name) {
    against <- \(operator) call(operator, sym(name), sym("predicted"))
    switch(view, gap = against("-"), ratio = against("/"), sym(name))
  }
  colour <- sym(result$colour)
  all <- list(
    x = sym(result$x),
    group = sym(".series"),
    y = vertical("observed"),
    ymin = vertical("conf_low"),
    ymax = vertical("conf_high"),
    colour = colour,
    fill = colour
  )
  aes(!!!all[c("x", "group", ...)])
}

ribbon_layer <- function(result, view) {
  data <- result$data
  drawn <- data$.series %in% which(tabulate(data$.series[!is.na(data$conf_low)]) > 1)
  if (any(drawn)) {
    # The more ribbons overlap, the paler each must be.
    colours <- vctrs::vec_unique_count(data[[result$colour]])
    ggplot2::geom_ribbon(
      plot_mapping(result, view, "ymin", "ymax", "fill"),
      data = data[drawn, ],
      alpha = if (colours > 3) 0.12 else 0.2,
      na.rm = TRUE,
      inherit.aes = FALSE,
      show.legend = FALSE
    )
  }
}

line_layer <- function(result, view, width) {
  data <- result$data
  drawn <- data$.series %in% which(tabulate(data$.series[!is.na(data$observed)]) > 1)
  ggplot2::geom_line(
    plot_mapping(result, view, "y", "colour"),
    data = data[drawn, ],
    linewidth = width,
    na.rm = TRUE,
    inherit.aes = FALSE
  )
}

# Everything but the marks.
plot_canvas <- function(result, view, scale, square, call, room_below = FALSE) {
  data <- result$data
  check_view(view, call)
  check_choice(scale, c("linear", "sqrt", "log", "logit"), call)
  if (view == "ratio" && any(data$predicted <= 0, na.rm = TRUE)) {
    fail(
      "{.code view = \"ratio\"} needs predictions that are positive.",
      call,
      i = "Use {.code view = \"gap\"}, or filter out the rows whose {.field predicted} is not."
    )
  }
  check_flag(square, call)
  diagonal <- view == "calibration" && result$x == "predicted"
  many <- vctrs::vec_unique_count(data[[result$colour]]) > 20
  new_plot(structure(data, view = view)) +
    reference_layers(result, view) +
    plot_scales(result, view, scale, room_below, call) +
    plot_facets(result, view, free = !square) +
    (if (square && diagonal) coord_square() else coord_panels()) +
    (if (square && !diagonal) ggplot2::theme(aspect.ratio = 1)) +
    ggplot2::labs(!!!axis_titles(result, view), colour = NULL, fill = NULL) +
    ggplot2::guides(x = ggplot2::guide_axis(check.overlap = TRUE)) +
    ggplot2::guides(
      colour = if (many) {
        "none"
      } else {
        ggplot2::guide_legend(order = 1, override.aes = list(size = 2.4))
      }
    )
}

reference_layers <- function(result, view) {
  data <- result$data
  label <- "Perfect calibration"
  one <- data.frame(.label = label)
  layers <- if (view != "calibration") {
    level <- if (view == "ratio") 1 else 0
    ggplot2::geom_hline(aes(yintercept = !!level, linetype = .data$.label), one, colour = "red")
  } else if (result$x == "along") {
    along_reference(result)
  } else {
    # Blank marks keep the diagonal in view, and give a lone bin an axis of some width.
    lone <- tabulate(data$.series)[data$.series] == 1 & !is.na(data$observed)
    list(
      ggplot2::geom_abline(
        aes(slope = 1, intercept = 0, linetype = .data$.label),
        one,
        colour = "red"
      ),
      ggplot2::geom_blank(aes(.data$predicted, .data$predicted, group = .data$.series)),
      if (any(lone)) ggplot2::geom_blank(aes(.data$observed, .data$observed), data[lone, ])
    )
  }
  guide <- ggplot2::guide_legend(order = 2)
  # Colours and fills must list the same models, or a later layer's band would take another's hue.
  colours <- ggplot2::geom_blank(
    aes(colour = !!sym(result$colour), fill = !!sym(result$colour)),
    show.legend = FALSE
  )
  list(layers, colours, ggplot2::scale_linetype_manual(NULL, values = "dashed", guide = guide))
}

# Along another variable, a calibrated model's points lie on its own predictions.
along_reference <- function(result) {
  data <- result$data
  mapping <- aes(.data$along, .data$predicted, group = .data$.series, linetype = "Predicted")
  colour <- list(colour = "red")
  if (vctrs::vec_unique_count(data[[result$colour]]) > 1) {
    mapping$colour <- quo(!!sym(result$colour))
    colour <- NULL
  }
  joined <- tabulate(data$.series)[data$.series] > 1
  list(
    exec(ggplot2::geom_line, mapping, data[joined, ], !!!colour),
    exec(
      ggplot2::geom_point,
      mapping[names(mapping) != "linetype"],
      data[!joined | result$class == "calibration_bins", ],
      shape = 4,
      show.legend = FALSE,
      !!!colour
    )
  )
}

plot_facets <- function(result, view, free) {
  names <- result$panels
  if (
    view == "calibration" && result$x == "along" && vctrs::vec_unique_count(result$data$model) > 1
  ) {
    # The models share their observed means, which would hide each other.
    names <- union(names, "model")
  }
  if (
    count_distinct(result$data[names], are_numbers(result)) > count_distinct(result$data[names])
  ) {
    # On the axes of amounts, all probabilities would be one point.
    names <- union(names, result$colour)
  }
  if (length(names) == 0) {
    return(NULL)
  }
  # Five bins and five hundred need different axes; groups are easier to compare on the same.
  has_rules <- "binning" %in% names && vctrs::vec_unique_count(result$data$binning) > 1
  free <- free && (has_rules || count_distinct(are_numbers(result)) > 1)
  ggplot2::facet_wrap(
    ggplot2::vars(!!!syms(names)),
    scales = if (free) "free" else "fixed",
    labeller = panel_labeller(result)
  )
}

panel_labeller <- function(result) {
  calls <- lapply(result$calls, `[`, "titles")
  \(keys) panel_titles(keys, calls)
}

panel_titles <- function(keys, calls = NULL) {
  # plotly asks for the titles of rows of panels, which facet_wrap() does not have.
  if (length(keys) == 0) {
    return(list())
  }
  titles <- Map(
    function(key, name) {
      plain <- is.character(key) || is.factor(key)
      text <- as.character(key)
      title <- titles_of(calls, "by", name)
      titles <- ifelse(plain & title == name & !is.na(text), text, paste0(title, ": ", text))
      # Bound tables may be of different kinds of outcome.
      replace(titles, is.na(text) & name %in% c("horizon", "class"), paste("no", name))
    },
    keys,
    names(keys)
  )
  list(wrap_text(do.call(paste, c(unname(titles), sep = ", ")), 28))
}

axis_titles <- function(result, view) {
  titles <- vapply(result$abouts, own_axis_titles, character(2))
  # Tables of different outcomes share only the plainest words.
  shared <- \(titles, plain) if (all(titles == titles[[1]])) titles[[1]] else plain
  labelled <- \(title, label) paste(c(title, wrap_text(label[nzchar(label)], 40)), collapse = "\n")
  own <- function(arg, otherwise) {
    title <- \(about) unname(about$titles[[arg]] %||% otherwise(about))
    vapply(result$abouts, title, "")
  }
  x <- if (result$x == "along") {
    title <- paste(unique(own("along", along_title)), collapse = " or ")
    wrap_text(paste0(title, describe_period(result$data)), 50)
  } else {
    labelled(shared(titles[1, ], "Predicted"), lone_model_title(result))
  }
  y <- switch(
    view,
    gap = "Observed - predicted",
    ratio = "Observed / expected",
    shared(titles[2, ], "Observed")
  )
  list(x = x, y = labelled(y, shared(own("truth", \(about) ""), "")))
}

along_title <- function(about) {
  has_unit <- inherits(about$axis, "difftime") && !inherits(about$axis, "hms")
  paste0(valid_text(about$along), if (has_unit) paste0(" (", units(about$axis), ")"))
}

# The ticks of a short stretch of time leave out its year, and those of hours their day.
describe_period <- function(data) {
  places <- data[intersect(c("along", "lower", "upper"), names(data))]
  places <- Filter(\(x) inherits(x, c("Date", "POSIXct")), places)
  numbers <- unlist(lapply(places, temporal_numbers))
  if (!any(is.finite(numbers))) {
    return(NULL)
  }
  ends <- on_axis(range(numbers, finite = TRUE), temporal_axis(places[[1]]))
  days <- as.double(diff(ends), units = "days")
  if (days < 730) {
    shown <- unique(format(ends, if (days < 7) "%Y-%m-%d" else "%Y"))
    paste0(" (", paste(shown, collapse = " to "), ")")
  }
}

# A lone model has no legend to show its label in.
lone_model_title <- function(result) {
  name <- \(about) as.character(about$series[["model"]])
  models <- Map(
    \(about, series) name(about)[series],
    result$calls,
    split(result$facts$series, result$facts$call)
  )
  models <- unique(unlist(models))
  if (length(models) == 1) titles_of(result$calls, "estimate", models, "") else ""
}

own_axis_titles <- function(about) {
  switch(
    about$type,
    unknown = c("Predicted", "Observed"),
    continuous = c("Predicted value", "Observed mean"),
    count = ,
    amount = if (is.null(about$exposure)) {
      paste(c("Predicted", "Observed mean"), about$type)
    } else {
      paste(c("Predicted", "Observed"), about$type, "per unit of exposure")
    },
    ordinal = c("Predicted chance of the level or higher", "Observed proportion"),
    confidence = ,
    top_label = c("Confidence", "Accuracy"),
    survival = paste0(
      c("Predicted risk", "Observed risk"),
      if (length(about$horizon) == 1) paste(" by time", format_number(about$horizon, 7))
    ),
    c("Predicted probability", "Observed proportion")
  )
}

# Such as `y for "p", "q"`.
describe_subject <- function(result) {
  paste(describe_truths(result), "for", list_values(unique(as.character(result$data$model))))
}

describe_truths <- function(result) {
  truths <- vapply(result$abouts, \(about) valid_text(about$truth %||% "an outcome"), "")
  list_values(unique(truths), quote = FALSE)
}
