# The labels that the columns of the data had (input-titles.R), in place of their names.

# The labels that these columns of an argument had in the user's data, or else `otherwise`.
titles_of <- function(calls, arg, names, otherwise = names) {
  titles <- unlist(lapply(unname(calls), \(about) about$titles[[arg]]))
  found <- unname(c(titles, character())[names])
  ifelse(is.na(found), otherwise, found)
}

# Models go by their columns' labels, and groups by the labels of their values.
show_labels <- function(data, result) {
  if (is.factor(data$model)) {
    names <- levels(data$model)
    titles <- titles_of(result$calls, "estimate", names)
    levels(data$model) <- ifelse(vctrs::vec_duplicate_detect(titles), names, titles)
  }
  for (name in intersect(result$by, names(data))) {
    labels <- attr(data[[name]], "labels", exact = TRUE)
    if (inherits(data[[name]], "haven_labelled")) {
      values <- as.vector(unclass(data[[name]]))
      text <- as.character(names(labels))[match(values, labels)]
      text <- ifelse(is.na(text), as.character(values), text)
      data[[name]] <- if (is.null(labels)) values else factor(text, unique(text[order(values)]))
    }
  }
  data
}
