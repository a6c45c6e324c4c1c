# plotly names traces and words hover text from a plot's mappings, and reads text as HTML.
# Both are put right here.

size_titles <- c(n = "Cases", exposure = "Exposure")

#' @exportS3Method ggplot2::ggplot_add
ggplot_add.LayerCalibration <- function(object, plot, ...) {
  # nolint: object_name_linter.
  as_calibins_plot(NextMethod())
}

#' @exportS3Method plotly::ggplotly
ggplotly.calibins_plot <- function(p = ggplot2::last_plot(), ...) {
  p <- finish_plot(p)
  widget <- plotly::ggplotly(p, ...)
  # Blank layers leave traces that are never shown.
  traces <- Filter(\(trace) !isFALSE(trace$visible), widget$x$data)
  in_corner <- vapply(traces, is_corner_text, NA)
  notes <- stack_notes(unlist(lapply(traces[in_corner], corner_annotations), recursive = FALSE))
  widget$x$layout$annotations <- c(widget$x$layout$annotations, notes)
  traces <- lapply(traces[!in_corner], tidy_trace, legend_entries(p))
  widget$x$data <- one_legend_entry_each(traces)
  widget$x$layout <- escape_titles(widget$x$layout)
  # plotly has no legend of sizes, but would keep its title.
  title <- setdiff(html_lines(widget$x$layout$legend$title$text %||% "")[[1]], size_titles)
  widget$x$layout$legend$title$text <- paste(title, collapse = "<br />")
  widget
}

is_corner_text <- function(trace) {
  identical(trace$mode, "text") && isTRUE(all(trace[["x"]] == -Inf, trace[["y"]] == Inf))
}

# plotly draws no trace at an infinite position. An annotation stays in its corner through a zoom.
corner_annotations <- function(trace) {
  lapply(strsplit(trace$text, "\n|<br />"), function(lines) {
    list(
      text = paste(lines, collapse = "<br />"),
      x = 0,
      y = 1,
      xref = paste(trace$xaxis, "domain"),
      yref = paste(trace$yaxis, "domain"),
      xanchor = "left",
      yanchor = "top",
      xshift = 4,
      align = "left",
      font = lapply(trace$textfont, `[[`, 1),
      showarrow = FALSE
    )
  })
}

# Puts each block below the one before in its panel. plotly's lines are 1.3 times the font's size.
stack_notes <- function(notes) {
  panels <- vapply(notes, \(note) paste(note$xref, note$yref), "")
  heights <- vapply(notes, \(note) 1.3 * note$font$size * (lengths(html_lines(note$text)) + 1), 0)
  tops <- stats::ave(heights, panels, FUN = cumsum) - heights
  Map(\(note, top) c(note, yshift = -4 - top), notes, tops)
}

# The values of the plot's discrete scales, as plotly spells them, longest first.
legend_entries <- function(plot) {
  scales <- ggplot2::ggplot_build(plot)$plot$scales$non_position_scales()$scales
  entries <- unlist(lapply(scales, \(scale) if (scale$is_discrete()) scale$get_limits()))
  entries <- unique(paste(entries))
  entries[order(-nchar(entries))]
}

tidy_trace <- function(trace, entries) {
  if (is_string(trace$name)) {
    trace$name <- trace$legendgroup <- escape_html(trace_name(trace$name, entries))
  }
  if (identical(trace$mode, "text")) {
    trace$text[] <- escape_html(trace$text)
  } else if (!is.null(trace[["text"]])) {
    trace$text[] <- tidy_hover(as.character(unlist(trace$text)))
  }
  if (is.character(trace$hovertext)) {
    trace$hovertext[] <- tidy_hover(trace$hovertext)
  }
  trace
}

# plotly pads a name with the panel's number and NA for each scale that the layer lacks: "(p,1,NA)".
trace_name <- function(name, entries) {
  if (name %in% entries || !startsWith(name, "(")) {
    return(name)
  }
  rest <- sub("^\\((.*)\\)$", "\\1,", name)
  parts <- character()
  while (length(parts) == 0 || !grepl("^(([0-9]+|NA),)*$", rest)) {
    part <- entries[startsWith(rest, paste0(entries, ","))][1]
    if (is.na(part)) {
      return(name)
    }
    parts <- c(parts, part)
    rest <- substring(rest, nchar(part) + 2)
  }
  paste(parts, collapse = ", ")
}

# Of the traces with one name, the last is drawn on top and stands for them all.
one_legend_entry_each <- function(traces) {
  names <- vapply(traces, \(trace) trace$name %||% "", "")
  is_listed <- names %in% names[vapply(traces, \(trace) isTRUE(trace$showlegend), NA)]
  is_label <- vapply(traces, \(trace) identical(trace$mode, "text"), NA)
  names[is_label] <- ""
  shown <- is_listed & nzchar(names) & !duplicated(names, fromLast = TRUE)
  Map(\(trace, shown) replace(trace, "showlegend", shown), traces, shown)
}

# Hover text has a line for each mapping. Those of our own columns lose their name, or go.
tidy_hover <- function(text) {
  tidy <- function(lines) {
    lines <- lines[!grepl("^(\\.(series|low|high)|slope|[xy]?intercept): ", lines)]
    lines <- sub("^\\.(label|legend|title): ", "", lines)
    paste(unique(sub("^\\.(centre|gap): ", "\\1: ", lines)), collapse = "<br />")
  }
  replace(vapply(html_lines(escape_html(text)), tidy, ""), is.na(text), NA)
}

html_lines <- function(text) {
  strsplit(text, "<br />", fixed = TRUE)
}

# Line breaks stay, and so do the bold and italic with which plotly wraps a theme's whole title.
escape_html <- function(text) {
  text <- gsub(">", "&gt;", gsub("<", "&lt;", gsub("&", "&amp;", text)))
  text <- gsub("&lt;br /&gt;", "<br />", text, fixed = TRUE)
  text <- sub("^&lt;([bi])&gt; (.*) &lt;/\\1&gt;$", "<\\1> \\2 </\\1>", text)
  sub("^<b> &lt;i&gt; (.*) &lt;/i&gt; </b>$", "<b> <i> \\1 </i> </b>", text)
}

escape_titles <- function(layout) {
  for (i in seq_along(layout)) {
    if (is_bare_list(layout[[i]])) {
      layout[[i]] <- escape_titles(layout[[i]])
    } else if (
      is.character(layout[[i]]) &&
        names2(layout)[[i]] %in% c("text", "title", "ticktext", "categoryarray")
    ) {
      layout[[i]][] <- escape_html(layout[[i]])
    }
  }
  layout
}
