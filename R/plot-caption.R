# Captions: wording them, adding to them, and fitting them to the figure.

# Each of `...` is a line of the caption: a list of its sentences, as text or as functions of
# a table's "about".
plot_caption <- function(result, ...) {
  lines <- list(list(outcomes_that_differ(result)), ..., list(describe_pooling))
  lines <- lapply(lines, caption_parts, result)
  new_caption(vapply(Filter(length, lines), as_sentences, ""))
}

# The line for a layer, which starts with the name of its `marks`. Its `brief` form is for a plot
# that already states the same `design`.
layer_caption <- function(result, marks, ...) {
  line <- \(parts) paste0(marks, ": ", paste(parts, collapse = "; "), ".")
  parts <- caption_parts(list(...), result)
  design <- intersect(parts, caption_parts(list(describe_design), result))
  if (length(design) == 0 || length(parts) == 1) {
    return(line(parts))
  }
  structure(line(parts), brief = line(setdiff(parts, design)), design = as_sentences(design))
}

caption_parts <- function(parts, result) {
  say <- \(part) if (is.function(part)) describe_tables(result$abouts, part) else part
  unlist(lapply(parts, say))
}

as_sentences <- function(parts) {
  substr(parts, 1, 1) <- toupper(substr(parts, 1, 1))
  paste0(parts, ".", collapse = " ")
}

new_caption <- function(lines) {
  structure(paste(wrap_text(lines, 80), collapse = "\n"), lines = lines)
}

caption_lines <- function(caption) {
  attr(caption, "lines") %||% strsplit(caption, "\n", fixed = TRUE)[[1]]
}

# A caption that the user wrote or removed stays as it is.
extend_caption <- function(plot, line) {
  lines <- attr(plot$labels$caption, "lines")
  design <- attr(line, "design")
  if (!is.null(design) && any(grepl(design, lines, fixed = TRUE))) {
    line <- attr(line, "brief")
  }
  if (is.null(lines)) plot else plot + ggplot2::labs(caption = new_caption(union(lines, line)))
}

outcomes_that_differ <- function(result) {
  if (length(unique(lapply(result$abouts, describe_outcome))) > 1) {
    paste("outcome:", describe_tables(result$abouts, describe_outcome))
  }
}

describe_pooling <- function(about) {
  texts <- unique(about$remarks$text[about$remarks$title == "Pooled"])
  if (length(texts) > 0) {
    counted <- about$remarks[startsWith(about$remarks$title, "By a "), ]
    how <- sub("By", "by", counted$title, fixed = TRUE)
    others <- unique(sprintf("%s %s", metric_titles(counted$text), how))
    paste(c(paste("pooled", list_values(texts, 2, FALSE)), others), collapse = "; ")
  }
}

describe_intervals <- function(about) {
  if (!is.null(about$level)) paste(describe_interval(about), "intervals")
}

# A caption that would be cut off gets the whole width of the figure, and is wrapped to that.
fit_caption <- function(table, size) {
  caption <- attr(table, "caption")
  index <- match("caption", table$layout$name)
  if (is.null(caption) || is.na(index)) {
    return(table)
  }
  cell <- table$layout[index, ]
  widths <- cell_sizes(table, size)$widths
  draw <- \(text) ggplot2::element_grob(caption$style, text, margin_x = TRUE, margin_y = TRUE)
  # Text that is set to the right can run on under the axis.
  first <- if (caption$style$hjust == 1) 2 else cell$l
  font <- grid::gpar(
    fontsize = caption$style$size,
    fontfamily = caption$style$family,
    fontface = caption$style$face
  )
  if (text_width(caption$text, font) <= sum(widths[first:cell$r])) {
    return(table)
  }
  # A square plot can be much narrower than its figure.
  whole <- min(size[[1]], max(sum(widths), 4.5))
  for (paper in which(table$layout$name == "background")) {
    wide <- grid::viewport(width = grid::unit(whole, "in"))
    table$grobs[[paper]] <- grobTree(table$grobs[[paper]], vp = wide)
    table$layout$clip[[paper]] <- "off"
  }
  room <- whole - widths[[1]] - widths[[length(widths)]]
  lines <- unlist(lapply(caption_lines(caption$text), wrap_to_inches, room, font))
  text <- draw(paste(lines, collapse = "\n"))
  table$grobs[[index]] <- grobTree(text, vp = grid::viewport(width = grid::unit(room, "in")))
  table$layout[index, c("l", "r")] <- list(1, length(widths))
  table$heights[cell$t] <- grid::grobHeight(text)
  attr(table, "caption") <- NULL
  table
}

wrap_to_inches <- function(text, room, font) {
  fits <- \(line) text_width(line, font) <= room
  lines <- ""
  add <- function(piece, space) {
    last <- lines[[length(lines)]]
    longer <- paste0(last, if (nzchar(last)) space, piece)
    lines <<- if (fits(longer)) c(lines[-length(lines)], longer) else c(lines, piece)
  }
  for (word in strsplit(text, " ", fixed = TRUE)[[1]]) {
    pieces <- if (fits(word)) word else strsplit(word, "")[[1]]
    for (i in seq_along(pieces)) {
      add(pieces[[i]], if (i == 1) " " else "")
    }
  }
  lines
}

wrap_text <- function(x, width) {
  x <- valid_text(x)
  long <- which(nchar(x) > width)
  x[long] <- vapply(strwrap(x[long], width, simplify = FALSE), paste, "", collapse = "\n")
  x
}
