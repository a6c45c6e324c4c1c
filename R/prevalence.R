#' Adjust predictions to another prevalence
#'
#' Repairs a model that was fitted where the event was more or less common, as
#' after downsampling or in a case-control study. It needs no outcomes. The odds are
#' multiplied by the ratio of the prevalences' odds; each class's probability by the
#' ratio of its prevalences, after which the row is scaled to sum to 1.
#'
#' This is right if events and non-events each look as they did, and only their mix
#' has changed (Saerens et al. 2002, *Neural Computation* 14). If the prevalence
#' differs because the cases have other risk factors, the model already allows for
#' it: check with [calibration_bins()], and use [recalibrate()].
#'
#' @param estimate A vector of probabilities, or a matrix or data frame with a
#'   column for each class.
#' @param from,to The prevalence where the model was fitted, and where it is used.
#'   For classes, a share or a count for each, such as a [base::table()]. These are
#'   matched to the columns by name, or without names by position.
#' @return `estimate`, adjusted. A missing prediction stays missing.
#' @examples
#' adjust_prevalence(c(0.2, 0.5, 0.8), from = 0.5, to = 0.1)
#'
#' chances <- predict(MASS::lda(Species ~ Sepal.Length, iris))$posterior
#' rarely_setosa <- c(setosa = 0.1, versicolor = 0.45, virginica = 0.45)
#' head(adjust_prevalence(chances, from = table(iris$Species), to = rarely_setosa))
#' @export
adjust_prevalence <- function(estimate, from, to) {
  call <- current_env()
  if (missing(estimate) || missing(from) || missing(to)) {
    fail("{.arg estimate}, {.arg from} and {.arg to} must all be supplied.", call)
  }
  source <- memory_source(call)
  columns <- read_chances(estimate, source)
  ratios <- if (length(columns) == 1) {
    prevalence_odds(to, "to", call) / prevalence_odds(from, "from", call)
  } else {
    # Where the columns have no names, `from` says which is which.
    names(columns) <- colnames(estimate) %||% if (length(from) == length(columns)) names(from)
    class_shares(to, "to", columns, call) / class_shares(from, "from", columns, call)
  }
  adjusted <- from_core(core_adjust_prevalence(columns, ratios, source$threads), call)
  if (is.data.frame(estimate)) {
    estimate[] <- as.data.frame(adjusted)
    return(estimate)
  }
  attributes(adjusted) <- attributes(estimate)
  adjusted
}

# The columns.
read_chances <- function(estimate, source) {
  call <- source$call
  is_numbers <- \(x) is.numeric(x) && !is.object(x) && length(dim(x)) <= 2
  is_frame <- is.data.frame(estimate) &&
    all(vapply(estimate, \(x) is_numbers(x) && NCOL(x) == 1, NA))
  if (!(is_frame || is_numbers(estimate)) || NCOL(estimate) == 0) {
    stop_setting(estimate, "estimate", "a vector, matrix or data frame of numbers", call)
  }
  columns <- if (is_frame) {
    unname(as.list(estimate))
  } else if (is.matrix(estimate)) {
    lapply(seq_len(ncol(estimate)), \(j) list(estimate, j))
  } else {
    list(estimate)
  }
  if (!is_probability(source$profile(columns))) {
    outside <- source$locate(columns, -probability_slack, 1 + probability_slack, FALSE)
    stop_setting(outside$value, "estimate", "probabilities, from 0 to 1", call)
  }
  # Several models' predictions side by side would be scaled against one another.
  totals <- if (length(columns) > 1) {
    from_core(core_total_range(columns, NULL, Inf, source$threads), call)
  }
  if (any(totals[1] < 0.95, totals[2] > 1.05)) {
    fail(
      "Each row of {.arg estimate} must sum to 1, with a column for every class.",
      call,
      i = "If the columns are separate models or events, adjust each on its own."
    )
  }
  columns
}

prevalence_odds <- function(share, arg, call) {
  if (length(share) != 1 || !is.numeric(share) || !isTRUE(share > 0 && share < 1)) {
    stop_setting(share, arg, "one number between 0 and 1", call)
  }
  as.vector(share / (1 - share))
}

# In the order of the columns.
class_shares <- function(shares, arg, columns, call) {
  if (length(shares) == 1 && length(columns) == 2) {
    fail(
      "{.arg estimate} has two columns, so {.arg {arg}} needs a share for each of the 2 classes.",
      call,
      i = "With one prevalence, give only the event's column."
    )
  }
  is_positive <- is.numeric(shares) && all(is.finite(shares) & shares > 0)
  if (!is_positive || length(shares) != length(columns)) {
    wanted <- paste("a positive number for each of the", length(columns), "classes")
    stop_setting(shares, arg, wanted, call)
  }
  order <- seq_along(shares)
  if (!is.null(names(shares)) && !is.null(names(columns))) {
    order <- named_levels(names(columns), names(shares))
    unmatched <- names(columns)[is.na(order) | duplicated(order)]
    if (length(unmatched) > 0) {
      fail(
        "{.arg {arg}} has no name for the column {list_values(unmatched)}.",
        call,
        i = "With {.fn unname} it is matched by position."
      )
    }
  }
  as.vector(shares / sum(shares))[order]
}
