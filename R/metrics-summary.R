#' A table of metrics for a paper
#'
#' @param object A result of [calibration_metrics()], [calibration_pool()] or
#'   [calibration_validate()].
#' @param ... Must be empty.
#' @param digits The significant digits of a typical estimate. A metric has the
#'   same decimals throughout, and more if an interval's ends need them to differ.
#' @return A tibble of text, ready for `knitr::kable()`. It has a row for each
#'   `metric`, under its title, in each group, class, horizon and
#'   [bound table][calibins-results], and a column for each model with
#'   `"estimate (low to high)"`, or for a validation `"estimate (apparent value)"`.
#'   A cell is empty where a model has no such row.
#' @examples
#' small <- fitted(glm(am ~ wt, binomial, mtcars))
#' full <- fitted(glm(am ~ wt + hp, binomial, mtcars))
#' summary(calibration_metrics(mtcars, am, c(small, full), metrics = c("brier", "auc")))
#' @export
summary.calibration_metrics <- function(object, ..., digits = 3) {
  check_no_dots(..., .call = current_env())
  paper_table(object, format_estimates, digits, current_env())
}

#' @rdname summary.calibration_metrics
#' @export
summary.calibration_pool <- summary.calibration_metrics

#' @rdname summary.calibration_metrics
#' @export
summary.calibration_validate <- function(object, ..., digits = 3) {
  check_no_dots(..., .call = current_env())
  paper_table(object, format_corrected, digits, current_env())
}

format_corrected <- function(data, digits) {
  both <- data.frame(metric = rep(data$metric, 2), estimate = c(data$estimate, data$apparent))
  cells <- matrix(format_estimates(both, digits), ncol = 2)
  sprintf("%s (apparent %s)", cells[, 1], cells[, 2])
}

paper_table <- function(object, format_cells, digits, call) {
  check_whole(digits, 1, 10, call)
  result <- read_result(object)
  check_no_repeats(result, call)
  result$by <- by_columns(result$calls)
  data <- show_labels(result$data, result)
  keys <- data[setdiff(result$keys, "model")]
  block <- group_ids(keys)
  row <- group_ids(block, data$metric)
  firsts <- which(!duplicated(row))
  firsts <- firsts[order(block[firsts])]
  cells <- format_cells(data, digits)
  models <- paste(data$model)
  columns <- lapply(split(seq_along(row), factor(models, unique(models))), function(own) {
    c(cells[own], "")[match(row[firsts], row[own], length(own) + 1)]
  })
  columns <- c(vec_slice(keys, firsts), list(metric = metric_titles(data$metric[firsts])), columns)
  names(columns) <- make.unique(names(columns), sep = "_")
  table <- bare_frame(columns, length(firsts), c("calibins_summary", "tbl_df", "tbl", "data.frame"))
  attr(table, "interval") <- describe_tables(table_abouts(result), describe_interval)
  table
}

#' @exportS3Method tibble::tbl_sum
tbl_sum.calibins_summary <- function(x, ...) {
  c(`Calibration metrics` = NextMethod()[[1]], Interval = attr(x, "interval"))
}

#' @exportS3Method pillar::ctl_new_pillar
ctl_new_pillar.calibins_summary <- function(controller, x, width, ..., title = NULL) {
  whole_pillar(whole_shaft(x), x, width, title) %||% NextMethod()
}

#' @exportS3Method knitr::knit_print
knit_print.calibins_summary <- function(x, ...) {
  # nolint: object_name_linter.
  knit_with_header(x, NextMethod())
}
