#' Results after dplyr verbs
#'
#' A header, sentence, caption, axis title, `summary()` or plot describes the rows
#' that it is given. Each row remembers the call that made it, through filtering,
#' sorting, new columns, joins, binding and `saveRDS()`.
#'
#' @section Fewer rows or columns:
#' The header counts the cases behind the rows that are left, and names only their
#' rules, horizons and methods. It counts dropped cases while the rows cover all of
#' a model's data.
#'
#' A table that loses a column that its plot needs becomes a plain tibble.
#' [summary()][summary.calibration_bins] names any other column that it misses. A
#' column that you add never splits a model's bins or its curve.
#'
#' @section Bound tables:
#' Bind results of one class with `dplyr::bind_rows()`, `rbind()` or
#' `vctrs::vec_rbind()`. Where the tables differ, the header and the caption say
#' what holds for which. Tables that their models do not tell apart get panels, and
#' rows of their own in `summary()`. Their label is the `.id` column, or else a
#' column of yours that has one value in each, or else `"Table 1"` and so on. In a
#' layer, they follow the plot's panels, and otherwise get a colour each.
#'
#' If a plain data frame is among the tables, only the rows of the first keep their
#' origin, and the header says that the others' outcome is not recorded.
#' @examples
#' fit <- glm(type ~ glu + bmi + age, binomial, MASS::Pima.tr)
#' check <- function(data) {
#'   calibration_bins(data, type, c(glm = predict(fit, data, "response")), event = "Yes", bins = 4)
#' }
#' both <- rbind(check(MASS::Pima.tr), check(MASS::Pima.te))
#' both
#' both[both$bin == 4, ]
#' summary(both)
#' autoplot(both)
#' @name calibins-results
NULL
