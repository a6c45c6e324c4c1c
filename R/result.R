# The tibbles that calibins returns. Each has a class of its own and the class
# `calibins_result`. The attribute "about" describes the call that made it, and
# "origin" (result-origin.R) follows its rows through every verb.

# `table` is a list with the `columns` to show, and the `group` and `series` of each row.
# `facts` are further columns of `origin_facts`.
new_result <- function(study, table, columns, class, about = list(), facts = list()) {
  taken <- c(columns, if (!is.null(study$classes)) "class", if (!is.null(study$time)) "horizon")
  if (!is.null(study$groups) && any(study$groups$by %in% taken)) {
    stop_name_clash(intersect(study$groups$by, taken), study$call)
  }
  about <- c(study$about, about)
  keys <- series_keys(study)
  origin <- new_origin(table, columns, about, facts, study$groups$keys, keys)
  columns <- c(result_keys(study, table$group, table$series, keys), table[columns])
  as_result(columns, class, about, origin, length(table$group))
}

has_essentials <- function(columns, class, about) {
  kind <- result_classes[[class]]
  is_along <- !is.null(about$along) && isTRUE(kind$shows_along)
  !anyNA(match(c("model", kind$essential, if (is_along) "along"), names(columns)))
}

# Without a `class`, a plain or grouped tibble. `origin` is evaluated only if it is kept.
as_result <- function(columns, class, about, origin, rows = nrow(columns)) {
  keeps_class <- !is.null(about) && has_essentials(columns, class, about)
  groups <- attr(columns, "groups")
  attributes(columns) <- list(
    names = names(columns),
    row.names = .set_row_names(force(rows)),
    groups = groups,
    class = c(
      if (keeps_class) c(class, result_classes[[class]]$parent, "calibins_result"),
      if (!is.null(groups)) "grouped_df",
      "tbl_df",
      "tbl",
      "data.frame"
    ),
    about = if (keeps_class) about,
    origin = if (keeps_class) origin
  )
  columns
}

# Gives `x` the class of `to`, whose `rows` it holds: by default, the same ones.
restore_result <- function(x, to, rows = NULL) {
  if (!is.data.frame(x)) {
    return(x)
  }
  as_result(x, result_class(to), about(to), slice_origin(origin_of(to), rows), nrow(x))
}

without_class <- function(x) {
  as_result(x, NULL, NULL, NULL, nrow(x))
}

#' @export
`[.calibins_result` <- function(x, i, j, drop = FALSE, ...) {
  picks_rows <- !missing(i) && nargs() > if (missing(drop)) 2 else 3
  picked <- NextMethod()
  numbers <- tibble::new_tibble(list(row = seq_len(nrow(x))), nrow = nrow(x))
  restore_result(picked, x, if (picks_rows) suppressWarnings(numbers[i, ]$row))
}

#' @export
`[<-.calibins_result` <- function(x, ..., value) {
  changed <- NextMethod()
  is_foreign <- inherits(value, "calibins_result") || nrow(changed) != nrow(x)
  restore_result(changed, x, if (is_foreign) match_rows(changed, x))
}

#' @export
`names<-.calibins_result` <- function(x, value) {
  restore_result(NextMethod(), x)
}

#' @export
`$<-.calibins_result` <- function(x, name, value) {
  restore_result(NextMethod(), x)
}

#' @export
`[[<-.calibins_result` <- function(x, ..., value) {
  restore_result(NextMethod(), x)
}

#' @exportS3Method dplyr::dplyr_row_slice
dplyr_row_slice.calibins_result <- function(data, i, ...) {
  restore_result(dplyr::dplyr_row_slice(without_class(data), i, ...), data, i)
}

#' @exportS3Method dplyr::dplyr_col_modify
dplyr_col_modify.calibins_result <- function(data, cols) {
  restore_result(dplyr::dplyr_col_modify(without_class(data), cols), data)
}

#' @exportS3Method dplyr::group_by
group_by.calibins_result <- function(.data, ...) {
  restore_result(NextMethod(), .data)
}

#' @exportS3Method dplyr::ungroup
ungroup.calibins_result <- function(x, ...) {
  restore_result(NextMethod(), x)
}
