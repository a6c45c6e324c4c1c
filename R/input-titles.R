# The `label` attributes that haven and labelled give to columns, for plots to show.

# A list with those of `truth`, `along`, each `estimate` and each of `by`; NULL if there are none.
column_titles <- function(fields) {
  titles <- list()
  for (field in c(list(fields$truth, fields$along), fields$estimate, fields$by)) {
    title <- attr(field$value, "label", exact = TRUE)
    if (!is.null(title) && is_string(title) && nzchar(title) && is_bare_column(field)) {
      titles[[field$arg]] <- c(titles[[field$arg]], set_names(valid_text(title), field$label))
    }
  }
  if (length(titles) > 0) titles
}

# Arithmetic keeps a label that is no longer true, and a name that the user gave comes first.
is_bare_column <- function(field) {
  if (is.null(field$quosure)) {
    return(identical(field$label, field$name))
  }
  expr <- quo_get_expr(field$quosure)
  (is.name(expr) || is_call(expr, c("$", "[["))) &&
    identical(field$label, if (is.name(expr)) field$name else expression_label(expr, field$arg))
}
