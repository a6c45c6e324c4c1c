# Which columns of `estimate` are the classes of one model, and the level of each.

class_stems <- function(names) {
  sub("^(\\.pred_|prob\\.)", "", normal_text(names))
}

# The level that each name stands for, or NA.
named_levels <- function(names, levels) {
  stems <- class_stems(names)
  if ("X0" %in% names) {
    stems <- sub("^X([0-9]+)$", "\\1", stems)
  }
  found <- match(names, levels)
  found[is.na(found)] <- match_level(stems[is.na(found)], levels)
  if (anyNA(found)) {
    # read.csv() and data.frame() change names so. X1 and X2 could be anything.
    has_prefix <- stems != normal_text(names)
    for (prefix in c("", "a")) {
      changed <- substring(make.names(paste0(prefix, levels)), nchar(prefix) + 1)
      changed[grepl("^X[0-9]+$", changed) | changed %in% changed[duplicated(changed)]] <- NA
      rows <- is.na(found) & (has_prefix | prefix == "")
      found[rows] <- match(stems[rows], changed, incomparables = NA)
    }
  }
  found
}

# 0 and 1 are also FALSE and TRUE.
match_level <- function(labels, levels) {
  found <- match(labels, levels)
  truth <- as_truth_value(levels)
  if (anyNA(found) && !anyNA(truth)) {
    found[is.na(found)] <- match(as_truth_value(labels[is.na(found)]), truth)
  }
  found
}

as_truth_value <- function(labels) {
  falses <- c("0", "FALSE", "False", "false", "0.0", "FALSE.")
  trues <- c("1", "TRUE", "True", "true", "1.0", "TRUE.")
  match(labels, c(falses, trues)) > length(falses)
}

# The models, if the columns are named for different levels; otherwise NULL.
as_class_models <- function(fields, labels, context) {
  levels <- labels$levels
  single <- lengths(lapply(fields, `[[`, "columns")) == 1
  if (all(single)) {
    if (length(fields) == 1) {
      return(NULL)
    }
    model <- as_one_model(fields)
    unmatched <- is.na(named_levels(model$names, levels))
    model$names[unmatched] <- vapply(fields[unmatched], `[[`, "", "label")
    fields <- list(model)
  }
  fields <- lapply(fields, name_by_position, labels, context)
  lapply(fields, check_named, context$call)
  found <- lapply(fields, column_levels, levels, context)
  has_unseen <- mapply(has_unseen_classes, fields, found, list(levels), list(context))
  are_classes <- has_unseen | vapply(found, \(x) length(unique(x[!is.na(x)])) > 1, NA)
  if (!any(are_classes)) {
    return(NULL)
  }
  for (i in seq_along(fields)) {
    twice <- duplicated(fields[[i]]$names) | duplicated(found[[i]], incomparables = NA)
    strays <- is.na(found[[i]]) & !has_unseen[[i]]
    if (!are_classes[[i]] || any(twice | strays)) {
      stop_mixed_columns(
        fields[[i]]$names[twice | strays | !are_classes[[i]]],
        levels,
        context$call
      )
    }
    # A class that no case has becomes a level of its own.
    unseen <- class_stems(fields[[i]]$names[is.na(found[[i]])])
    levels <- union(levels, unseen)
    found[[i]][is.na(found[[i]])] <- match(unseen, levels)
    fields[[i]]$columns <- fields[[i]]$columns[order(found[[i]])]
    fields[[i]]$names <- fields[[i]]$names[order(found[[i]])]
    fields[[i]]$levels <- sort(found[[i]])
  }
  list(models = fields, levels = levels)
}

# Names may be the levels with something around them: p0 and p1 from h2o, or prob_a and prob_b.
# Models are named so too, but theirs do not sum to 1.
column_levels <- function(field, levels, context) {
  found <- named_levels(field$names, levels)
  others <- if (anyNA(found) && length(found) > 1) affixed_levels(field$names, levels)
  if (is.null(others)) {
    return(found)
  }
  are_logits <- context$logits &&
    length(others) == length(levels) &&
    (length(levels) > 2 || all(grepl("logit", field$names, ignore.case = TRUE)))
  if (are_logits || sums_to_one(field$columns, context)) others else found
}

# A different level for each name, or NULL.
affixed_levels <- function(names, levels) {
  numbers <- sub("^[^0-9]+(?=[0-9]+$)", "", valid_text(names), perl = TRUE)
  stems <- without_affixes(names)
  for (found in list(match_level(numbers, levels), match(stems, without_affixes(levels)))) {
    if (!anyNA(found) && anyDuplicated(found) == 0) {
      return(found)
    }
  }
}

# A matrix without names, as xgboost gives, is in the order of the classes if those are the numbers
# from 0 or 1 up, and no column speaks against it. The order of other labels is anyone's guess.
name_by_position <- function(field, labels, context) {
  n <- length(field$columns)
  numbers <- if (n > 1 && is.null(field$names)) {
    if (isTRUE(labels$zero_one)) 0:1 else suppressWarnings(as.double(labels$levels))
  }
  if (is.null(numbers) || anyNA(numbers) || is.unsorted(numbers) || isTRUE(field$was_list)) {
    return(field)
  }
  first <- if (n %in% numbers) 1 else 0
  classes <- seq_len(n) - 1 + first
  fits <- all(numbers %in% classes) && (first == 1 || 0 %in% numbers)
  if (fits && (context$logits || sums_to_one(field$columns, context))) {
    truth <- numbers[labels$codes + isTRUE(labels$zero_one)]
    if (!any_runs_backwards(field$value, truth, classes)) {
      field[c("names", "by_position")] <- list(as.character(classes), TRUE)
    }
  }
  field
}

any_runs_backwards <- function(scores, truth, classes) {
  rows <- which(!is.na(truth))
  # Spread over the classes, whatever the order of the rows.
  rows <- rows[order(truth[rows])][unique(round(seq.int(1, length(rows), length.out = 2000)))]
  scores <- scores[rows, , drop = FALSE] - rowMeans(scores[rows, , drop = FALSE])
  correlation <- function(j) {
    suppressWarnings(stats::cor(scores[, j], truth[rows] == classes[[j]], use = "na.or.complete"))
  }
  z <- vapply(seq_along(classes), correlation, 0) * sqrt(length(rows))
  any(z < stats::qnorm(0.02 / length(classes)), na.rm = TRUE)
}

# Columns beyond the levels are classes too if every level has one and the rows sum to 1. Logits
# have no sum to go by, so they must be one matrix.
has_unseen_classes <- function(field, found, levels, context) {
  anyNA(found) &&
    all(seq_along(levels) %in% found) &&
    if (context$logits) is.matrix(field$value) else sums_to_one(field$columns, context)
}

# Probabilities in a file may be rounded to two places.
total_slack <- 0.021

sums_to_one <- function(columns, context) {
  !context$logits && isTRUE(all(abs(context$total_range(columns, context) - 1) < total_slack))
}

# The least and the greatest total of a row, or if `roughly` those of some of the rows.
total_range <- function(columns, context, roughly = FALSE) {
  size <- NROW(if (is.list(columns[[1]])) columns[[1]][[1]] else columns[[1]])
  range_in <- function(rows) {
    read <- \(column) if (is.list(column)) .subset(column[[1]], rows, column[[2]]) else column[rows]
    totals <- Reduce(\(total, column) total + read(column), columns, 0)
    totals <- totals[!is.na(totals) & as.logical(context$present[rows] %||% TRUE)]
    if (length(totals) > 0) range(totals) else c(NA, NA)
  }
  some <- range_in(unique(round(seq.int(1, size, length.out = if (roughly) 20 else 100))))
  if (roughly || size <= 100 || isTRUE(any(abs(some - 1) >= total_slack))) {
    some
  } else {
    range_in(seq_len(size))
  }
}

stop_mixed_columns <- function(names, levels, call) {
  fail(
    "Some columns of {.arg estimate} are named for levels of {.arg truth}, so they must be the
     classes of one model, each named for a different level.",
    call,
    x = "That does not hold for {list_values(names)}.",
    i = "The levels are {list_values(levels)}.",
    i = "Give several multiclass models as a matrix or data frame each."
  )
}

# Columns that sum to 1 are classes. Taken for models, all but one would be mirrored.
check_not_classes <- function(models, levels, context) {
  is_plain <- \(model) !isTRUE(model$complement) && model$profile$min < model$profile$max
  columns <- lapply(models, \(model) model$columns[[1]])
  labels <- vapply(models, `[[`, "", "label")
  if (context$logits && length(models) > 1 && !is.null(affixed_levels(labels, levels))) {
    fail(
      "{list_values(labels)} could be the logits of the classes, or a model each.",
      context$call,
      i = "If they are classes, name them for the levels, which are {list_values(levels)}.",
      i = "If each is a model, use {.arg event} to say which level they all predict."
    )
  }
  could_be <- length(levels) > 2 || all(vapply(models, is_plain, NA))
  if (length(models) > 1 && could_be && sums_to_one(columns, context)) {
    fail(
      "The columns of {.arg estimate} sum to 1, as classes do, but
       {list_values(labels)} are not named for levels of {.arg truth}.",
      context$call,
      i = "Name them for the levels, which are {list_values(levels)}.",
      i = "If each is a model, use {.arg event} to say which level they all predict."
    )
  }
}
