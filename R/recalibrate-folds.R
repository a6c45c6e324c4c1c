# What a fit keeps of its folds: the `bins` before and after, and either the `fitted` values or,
# where those would be a large matrix, what it takes to make them, as `held_out`:
#
# predictions, columns    a matrix, which may be the caller's own, and its columns
# are_logits              whether those are class logits
# maps, map_of_row        the maps of all folds, and each row's position among them, or NA

keep_values <- function(found, study, as_event) {
  values <- found$out_of_fold
  if (as_event) {
    values <- both_classes(values, study$classes)
  } else if (!is.null(study$exposure)) {
    values <- values * column_values(study$exposure)
  }
  before <- study$models[[1]]
  if (isTRUE(before$are_logits)) {
    before <- apply_link(c(before, link = "softmax"), study)
  }
  before$logits <- NULL
  after <- before
  shown <- shown_columns(before)
  after$columns[shown] <- lapply(seq_along(shown), \(j) {
    if (is.matrix(values)) list(values, j) else values
  })
  models <- list(before, after)
  if (length(shown) > few_classes) {
    models <- lapply(models, with_top_class, study$threads, study$call)
  }
  list(
    bins = before_and_after(study, models),
    fitted = if (study$is_trials) fold_trials(values, study$rows) else values
  )
}

fold_trials <- function(values, rows) {
  means <- .rowMeans(values, rows, 2, na.rm = TRUE)
  if (anyNA(means)) replace(means, is.nan(means), NA) else means
}

# The columns of `out_of_fold` are those of core/src/recalibrate/classes/held_out.rs.
keep_fold_maps <- function(found, study) {
  model <- study$models[[1]]
  brief <- found$out_of_fold
  with_top <- function(confidence, column) {
    labels <- model$codes[column]
    is_right <- labels == as.vector(model$truth)
    c(model, list(top = list(confidence = confidence, labels = labels, is_right = is_right)))
  }
  models <- list(with_top(brief[, 1], brief[, 2]), with_top(brief[, 3], brief[, 4]))

  # Any maps of the fallback come last.
  starts <- cumsum(c(0, lengths(found$fold_maps)))
  own <- match(study$groups$lookup, found$fitted_groups, length(found$maps) + 1)
  start <- if (is.null(study$groups)) 0 else starts[own][study$groups$codes]
  held_out <- list(
    are_logits = isTRUE(model$are_logits),
    maps = unlist(found$fold_maps, recursive = FALSE),
    map_of_row = as.integer(start + brief[, 5])
  )
  list(bins = before_and_after(study, models), held_out = c(lasting_columns(model), held_out))
}

# A matrix is shared. Separate columns are copied, since data.table sorts and changes those of any
# data frame in place.
lasting_columns <- function(model) {
  columns <- unname(model$columns)
  is_of_first <- \(x) is.list(x) && length(x) == 2 && identical(x[[1]], columns[[1]][[1]])
  if (all(vapply(columns, is_of_first, NA))) {
    return(list(predictions = columns[[1]][[1]], columns = vapply(columns, `[[`, 0, 2)))
  }
  copy <- vapply(columns, column_values, double(length(model$truth)))
  list(predictions = copy, columns = seq_along(columns))
}

held_out_values <- function(fit, call) {
  kept <- fit$held_out
  columns <- lapply(kept$columns, \(j) list(kept$predictions, j))
  positions <- kept$map_of_row
  if (!is_sound_held_out(kept, fit)) {
    stop_damaged("held_out", call)
  }
  dropped <- which(is.na(positions))
  positions[dropped] <- 1L
  threads <- thread_count(call)
  values <- from_core(
    core_predict(columns, fit$method, kept$are_logits, kept$maps, positions, fit$classes, threads),
    call
  )
  if (length(dropped) > 0) {
    values[dropped, ] <- NA
  }
  values
}

is_sound_held_out <- function(kept, fit) {
  is_among <- \(positions, n) all(positions >= 1 & positions <= n, na.rm = TRUE)
  all(
    is.matrix(kept$predictions) && is.numeric(unclass(kept$predictions)),
    NROW(kept$predictions) == length(kept$map_of_row),
    length(kept$columns) == length(fit$classes),
    is_among(kept$columns, NCOL(kept$predictions)),
    is_bool(kept$are_logits),
    is.integer(kept$map_of_row) && is_among(kept$map_of_row, length(kept$maps)),
    vapply(kept$maps, is_sound_map, NA, fit)
  )
}

# The bins of the `models` before and after. Many classes are shown by their `top` class.
before_and_after <- function(study, models) {
  names(models) <- c("Before", "After (out of fold)")
  about <- study$about
  is_many <- !is.null(models[[1]][["top"]])
  if (is_many) {
    about$type <- "confidence"
  }
  groups <- study$groups
  if (!is.null(groups)) {
    # Group names must not clash with the table's own.
    keys <- names(groups$keys)
    keys <- ifelse(keys %in% c("model", "class", bin_columns), paste0("by_", keys), keys)
    names(groups$keys) <- groups$by <- about$by <- keys
  }
  study <- revise_study(
    study,
    type = about$type,
    models = models,
    series = as_series(models, about$type),
    classes = if (!is_many) study$classes,
    groups = groups,
    about = about
  )
  new_bins(study, as_rules(10, TRUE, study$call))
}
