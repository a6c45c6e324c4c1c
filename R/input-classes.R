# Which columns of `estimate` are the classes of one model, and the level of each.

# The models, if the columns are named for different levels; otherwise NULL.
as_class_models <- function(fields, labels, logits, source) {
  if (length(fields) == 1 && length(fields[[1]]$columns) == 1) {
    return(NULL)
  }
  levels <- labels$levels
  if (all(lengths(lapply(fields, `[[`, "columns")) == 1)) {
    model <- as_one_model(fields)
    unmatched <- is.na(named_levels(model$names, levels))
    model$names[unmatched] <- labels_of(fields[unmatched])
    fields <- list(model)
  }
  fields <- lapply(fields, name_by_position, labels, logits, source)
  lapply(fields, check_named, source$call)
  found <- lapply(fields, column_levels, levels, logits, source)
  if (all(is.na(unlist(found)))) {
    return(NULL)
  }
  has_unseen <- mapply(has_unseen_classes, fields, found, list(levels), logits, list(source))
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
        source$call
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
column_levels <- function(field, levels, logits, source) {
  found <- named_levels(field$names, levels)
  if (!anyNA(found) || length(found) < 2) {
    return(found)
  }
  are_classes <- if (logits) {
    length(found) == length(levels) &&
      (length(levels) > 2 || all(grepl("logit", field$names, ignore.case = TRUE, perl = TRUE)))
  } else {
    source$sums_to_one(field$columns)
  }
  (if (are_classes) affixed_levels(field$names, levels)) %||% found
}

# A matrix without names, as xgboost gives, is in the order of the classes if those are the numbers
# from 0 or 1 up, and no column speaks against it. The order of other labels is anyone's guess.
name_by_position <- function(field, labels, logits, source) {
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
  if (fits && (logits || source$sums_to_one(field$columns))) {
    codes <- match(classes, numbers, nomatch = -1) - as.double(isTRUE(labels$zero_one))
    # On many cases, a column that is only slightly off would count as one out of place.
    z <- core_class_directions(field$columns, codes, labels$column, NULL, 2000, source$threads)
    if (all(from_core(z, source$call) >= stats::qnorm(0.02 / n))) {
      field[c("names", "by_position")] <- list(as.character(classes), TRUE)
    }
  }
  field
}

# Columns beyond the levels are classes too if every level has one and the rows sum to 1. Logits
# have no sum to go by, so they must be one matrix.
has_unseen_classes <- function(field, found, levels, logits, source) {
  anyNA(found) &&
    all(seq_along(levels) %in% found) &&
    if (logits) is.matrix(field$value) else source$sums_to_one(field$columns)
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
check_not_classes <- function(models, levels, logits, source) {
  is_plain <- \(model) !isTRUE(model$complement) && model$profile$min < model$profile$max
  columns <- lapply(models, \(model) model$columns[[1]])
  labels <- labels_of(models)
  if (logits && !is.null(affixed_levels(labels, levels))) {
    fail(
      "{list_values(labels)} could be the logits of the classes, or a model each.",
      source$call,
      i = "If they are classes, name them for the levels, which are {list_values(levels)}.",
      i = "If each is a model, use {.arg event} to say which level they all predict."
    )
  }
  could_be <- length(levels) > 2 || all(vapply(models, is_plain, NA))
  if (could_be && !logits && source$sums_to_one(columns)) {
    fail(
      "The columns of {.arg estimate} sum to 1, as classes do, but
       {list_values(labels)} are not named for levels of {.arg truth}.",
      source$call,
      i = "Name them for the levels, which are {list_values(levels)}.",
      i = "If each is a model, use {.arg event} to say which level they all predict."
    )
  }
}
