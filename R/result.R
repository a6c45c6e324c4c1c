# The tibbles that calibins returns. Each has a class of its own and the class
# `calibins_result`, and describes its data in the attribute "about". It stays
# that class while it has the columns that its plot needs.

essential_columns <- list(
  calibration_bins = c(
    "model",
    "bin",
    "n",
    "predicted",
    "observed",
    "conf_low",
    "conf_high",
    "binning"
  ),
  calibration_curve = c("model", "predicted", "observed"),
  calibration_metrics = c("model", "metric", "estimate"),
  calibration_test = c("model", "test", "p_value"),
  calibration_sensitivity = c("model", "lower", "upper", "n", "gap_min", "gap_max", "verdict"),
  calibration_compare = c("model", "reference", "metric", "difference", "conf_low", "conf_high")
)

# `table` is a list with the `columns` to show, and the `group` and `series` of each row.
new_result <- function(input, table, columns, class, about = list()) {
  taken <- c(columns, if (!is.null(input$classes)) "class", if (!is.null(input$time)) "horizon")
  if (!is.null(input$by) && any(input$by %in% taken)) {
    stop_name_clash(intersect(input$by, taken), input$call)
  }
  columns <- c(result_keys(input, table$group, table$series), table[columns])
  as_result(columns, class, c(input$about, about), length(table$group))
}

as_result <- function(columns, class, about, rows = nrow(columns)) {
  essential <- c(
    essential_columns[[class]],
    if (!is.null(about$along) && class == "calibration_bins") "along"
  )
  keeps_class <- !is.null(about) && all(essential %in% names(columns))
  groups <- attr(columns, "groups")
  attributes(columns) <- list(
    names = names(columns),
    row.names = .set_row_names(force(rows)),
    groups = groups,
    class = c(
      if (keeps_class) c(class, "calibins_result"),
      if (!is.null(groups)) "grouped_df",
      "tbl_df",
      "tbl",
      "data.frame"
    ),
    about = if (keeps_class) about
  )
  columns
}

about <- function(x) {
  attr(x, "about", exact = TRUE)
}

result_class <- function(x) {
  class(x)[[match("calibins_result", class(x)) - 1]]
}

restore_result <- function(x, to) {
  if (is.data.frame(x)) as_result(x, result_class(to), about(to), nrow(x)) else x
}

plain_tibble <- function(x) {
  tibble::new_tibble(as.list(x)[names(x)], nrow = nrow(x))
}

# The columns that say whose result a row is.
key_names <- function(x) {
  intersect(c(about(x)$by, "model", "class", "horizon"), names(x))
}

#' @export
`[.calibins_result` <- function(x, ...) {
  restore_result(NextMethod(), x)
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

#' @exportS3Method dplyr::dplyr_reconstruct
dplyr_reconstruct.calibins_result <- function(data, template) {
  about <- about(template)
  # bind_rows() shows us only its first table, which can't speak for the rest.
  if (nrow(data) > nrow(template)) {
    about$combined <- TRUE
  }
  as_result(NextMethod(), result_class(template), about, nrow(data))
}

#' @exportS3Method dplyr::dplyr_row_slice
dplyr_row_slice.calibins_result <- function(data, i, ...) {
  restore_result(NextMethod(), data)
}

#' @exportS3Method dplyr::dplyr_col_modify
dplyr_col_modify.calibins_result <- function(data, cols) {
  restore_result(NextMethod(), data)
}

#' @exportS3Method dplyr::group_by
group_by.calibins_result <- function(.data, ...) {
  restore_result(NextMethod(), .data)
}

#' @exportS3Method dplyr::ungroup
ungroup.calibins_result <- function(x, ...) {
  restore_result(NextMethod(), x)
}

#' @exportS3Method vctrs::vec_restore
vec_restore.calibins_result <- function(x, to, ...) {
  restore_result(NextMethod(), to)
}

#' @exportS3Method vctrs::vec_ptype2
vec_ptype2.calibration_bins.calibration_bins <- function(x, y, ...) {
  about <- about(x)
  if (!identical(about, about(y))) {
    about$combined <- TRUE
  }
  as_result(vctrs::tib_ptype2(x, y, ...), "calibration_bins", about, 0L)
}

#' @exportS3Method vctrs::vec_cast
vec_cast.calibration_bins.calibration_bins <- function(x, to, ...) {
  restore_result(vctrs::tib_cast(x, to, ...), to)
}

#' @export
rbind.calibration_bins <- function(...) {
  vctrs::vec_rbind(...)
}
