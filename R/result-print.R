# Printing: which columns are shown if not all fit, how numbers look, and the header in knitr.

# After the columns that say whose row it is, those that are given room first. Pairs go together.
telling_columns <- c(
  c(
    "segment",
    "metric",
    "test",
    "prob",
    "bin",
    "along",
    "predicted",
    "observed",
    "estimate",
    "difference",
    "z"
  ),
  list(c("threshold", "net_benefit"), "cumulative"),
  list("p_value", "verdict", "n", c("conf_low", "conf_high"), c("gap_min", "gap_max")),
  list(c("pred_low", "pred_high"), "tau"),
  c("treat_all", "if_recalibrated", "if_calibrated", "reference", "n_bins", "gap")
)

# Of the columns that take what room is left, these mean little apart.
edge_columns <- c("lower", "upper")

#' @exportS3Method pillar::tbl_format_setup
tbl_format_setup.calibins_result <- function(x, width, ..., n) {
  # pillar would shorten the names to squeeze in one more column.
  rlang::local_options(pillar.min_title_chars = Inf)
  # NextMethod() would pass the table as it came.
  usual <- utils::getS3method("tbl_format_setup", "tbl", envir = asNamespace("pillar"))
  # pillar first asks for the header alone.
  if ("setup" %in% ...names() && is.null(list(...)$setup)) {
    return(usual(x, width, ..., n = n))
  }
  rows <- vec_slice(plain_tibble(x), seq_len(min(nrow(x), n)))
  # Making a column's shaft is most of the work, so each is made once, and only if it is needed.
  shafts <- vector("list", length(rows))
  shaft_of <- function(i) {
    shafts[i] <<- list(shafts[[i]] %||% whole_shaft(rows[[i]]))
    shafts[[i]]
  }
  shown <- x[printing_order(x, rows, shaft_of, width - nchar(nrow(rows)))]
  attr(shown, "shaft_of") <- function(column) {
    known <- Position(\(own) identical(own, column), rows)
    if (is.na(known)) whole_shaft(column) else shaft_of(known)
  }
  usual(shown, width, ..., n = n)
}

# A tibble shows its first columns, so those that have no room go last.
printing_order <- function(x, rows, shaft_of, room) {
  titles <- utf8::utf8_width(valid_text(names(x))) + 2 * (names(x) != make.names(names(x)))
  width_of <- function(i) {
    shaft <- shaft_of(i) %||% pillar::pillar_shaft(rows[[i]])
    type <- if (is.object(rows[[i]]) || is.list(rows[[i]])) pillar::type_sum(rows[[i]]) else "dbl"
    1 + max(attr(shaft, "width"), titles[[i]], nchar(type) + 2)
  }
  own <- unlist(lapply(origin_of(x)$calls, `[[`, "columns")) %||% c(bin_columns, measure_columns)
  keys <- which(!names(x) %in% own & seq_along(x) <= match(TRUE, names(x) %in% own, 0))
  # These tell rows apart only if they vary.
  varying <- Filter(
    \(name) count_distinct(x[[name]]) > 1,
    intersect(c("n_bins", "reference"), names(x))
  )
  first <- lapply(c("model", names(x)[keys], varying, telling_columns), \(set) {
    which(names(x) %in% set)
  })
  kept <- integer()
  # The header names a lone rule.
  tried <- which(names(x) == "binning" & identical(nlevels(x[["binning"]]), 1L))
  for (columns in c(first, seq_along(x))) {
    if (any(names(x)[columns] %in% edge_columns)) {
      columns <- which(names(x) %in% edge_columns)
    }
    columns <- columns[!columns %in% tried]
    tried <- c(tried, columns)
    may_fit <- length(kept) == 0 || sum(1 + pmax(titles[columns], 5)) <= room
    needed <- if (may_fit) sum(vapply(columns, width_of, 0)) else Inf
    if (needed <= room || length(kept) == 0) {
      kept <- c(kept, columns)
      room <- room - needed
    }
  }
  union(sort(kept), seq_along(x))
}

#' @exportS3Method pillar::ctl_new_pillar
ctl_new_pillar.calibins_result <- function(controller, x, width, ..., title = NULL) {
  if (isTRUE(nchar(title, "width", allowNA = TRUE) > width)) {
    return(NULL)
  }
  shaft <- (attr(controller, "shaft_of") %||% whole_shaft)(x)
  whole_pillar(shaft, x, width, title) %||% NextMethod()
}

# pillar is slow to name a type, and most columns are doubles.
type_of <- function(x) {
  if (!is_bare_double(x) || !is.null(attributes(x))) {
    return(pillar::new_pillar_type(x))
  }
  the$double_type <- the$double_type %||% pillar::new_pillar_type(x)
  the$double_type
}

# NULL if the `shaft` has no room.
whole_pillar <- function(shaft, x, width, title) {
  if (is.null(shaft)) {
    return(NULL)
  }
  parts <- list(
    title = pillar::new_pillar_title(title),
    type = type_of(x),
    data = shaft
  )
  widths <- lapply(parts, attr, "width")
  if (!isTRUE(max(unlist(widths)) > width)) {
    pillar::new_pillar(Map(
      \(part, own) pillar::new_pillar_component(list(part), width = own),
      parts,
      widths
    ))
  }
}

# The cells of a column, which must be neither cut short nor turned scientific to save room.
whole_shaft <- function(x) {
  if (is.factor(x) || is_bare_character(x) || (is_bare_integer(x) && is.null(dim(x)))) {
    pillar::pillar_shaft(x)
  } else if (is_bare_double(x) && is.null(dim(x))) {
    is_tiny <- x != 0 & abs(x) < 1e-4 * pmin(max(abs(x[is.finite(x)]), 0), 1)
    if (any(is_tiny, na.rm = TRUE)) mixed_shaft(x, is_tiny %in% TRUE) else pillar::pillar_shaft(x)
  }
}

# Only the tiny values are scientific. Their decimal marks line up with the others'.
mixed_shaft <- function(x, is_tiny) {
  digits <- getOption("pillar.sigfig", 3)
  is_tiny <- is_tiny | (x != 0 & abs(x) < 1e-6) %in% TRUE
  text <- formatC(x, digits, 1, "fg")
  text[is_tiny] <- formatC(x[is_tiny], digits - 1, 1, "e")
  text <- trimws(text)
  before <- nchar(sub("^(-?[[:alnum:]]*).*", "\\1", text, perl = TRUE))
  pillar::new_pillar_shaft_simple(paste0(strrep(" ", max(before) - before), text), align = "left")
}

#' @exportS3Method knitr::knit_print
knit_print.calibins_result <- function(x, ...) {
  # nolint: object_name_linter.
  knit_with_header(x, NextMethod())
}

# `printed` is evaluated only if it is needed.
knit_with_header <- function(x, printed) {
  # R Markdown would print a plain tibble.
  if (identical(knitr::opts_knit$get("rmarkdown.df_print"), "tibble")) {
    return(knitr::normal_print(x))
  }
  shown <- withVisible(printed)
  table <- shown$value
  if (inherits(table, "knit_asis") && is.character(table)) {
    header <- tibble::tbl_sum(x)
    lines <- paste0("**", escape_markdown(names(header)), ":** ", escape_markdown(header))
    table[] <- paste0(
      "\n\n",
      paste(lines, collapse = "  \n"),
      "\n\n",
      paste(table, collapse = "\n")
    )
  }
  if (shown$visible) table else invisible(table)
}

# R Markdown would read an escaped bracket as the start of mathematics.
escape_markdown <- function(text) {
  text <- gsub(
    "([!-'*+/<-@\\\\^-`{-~])",
    "\\\\\\1",
    gsub("\\s+", " ", text, perl = TRUE),
    perl = TRUE
  )
  gsub("]", "&#93;", gsub("[", "&#91;", text, fixed = TRUE), fixed = TRUE)
}
