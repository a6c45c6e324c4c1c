# A study is what the exports compute from. src/rust/src/study.rs reads it by these names.
#
# outcome       its `new_outcome()`
# type          how the predictions are set against it: `type`, once "auto" is decided
# models        as in input-models.R, under their labels
# series        what is analysed in each group: see `as_series()`
# classes       the labels of the series' `class`
# groups        from `by`: each row's `codes`, each code's group in `lookup`, the groups' `keys`,
#               their number as `size`, and the keys' names, but for "model", as `by`
# weights, counts, cluster, along, time, exposure       columns that all series share
# weight_unit   what `weights` in memory have been divided by, and those in a database must be
# survey        a survey design's `structure` and `variance`
# database      as in lazy-profile.R, if the rows are in one
# bounds        what the mean outcome must lie within
# rows          the number of the user's rows
# is_trials     is `truth` trials? Unless only bins are wanted, each row has then become two
# bins          the core's table, if reading has made it already: see read-ahead.R
# about         what a result must say about the data
# threads       how many the core may use
# call          the user's call, for errors
#
# It is made from the `plan` of `resolve()`, once the source has counted the `cases` and those that
# each model has `used`, and has found the `groups` and the field `cluster`.
new_study <- function(plan, cases, used, groups, rows, cluster = NULL, database = NULL) {
  column <- \(field) if (!is.null(field)) first_column(field)
  about <- list(
    used = used,
    dropped = cases - used,
    by = groups$by,
    weights = plan$weights$label,
    cluster = cluster$label,
    along = plan$along$label
  )
  about$axis <- plan$along$axis
  about$exposure <- plan$exposure$label
  list(
    outcome = plan$outcome,
    type = plan$type,
    models = plan$models,
    series = as_series(plan$models, plan$type),
    classes = plan$classes,
    groups = groups,
    weights = column(plan$weights),
    counts = column(plan$counts),
    cluster = column(cluster),
    along = column(plan$along),
    time = plan$time,
    exposure = column(plan$exposure),
    weight_unit = plan$weight_unit,
    survey = NULL,
    database = database,
    bounds = plan$bounds,
    rows = rows,
    bins = NULL,
    is_trials = isTRUE(database$is_trials),
    about = c(plan$about, about),
    threads = plan$source$threads,
    call = plan$source$call
  )
}

# The only way to change a study. A name that is not a field is an error.
revise_study <- function(study, ...) {
  changes <- list(...)
  if (!all(names(changes) %in% names(study))) {
    stop("A study has no field ", setdiff(names(changes), names(study)))
  }
  study[names(changes)] <- changes
  study
}

# One series for each model and class or horizon: the numbers of its `model` and `class`, its
# `horizon`, its columns `estimate`, `logit` and `truth`, the `event_code` of `truth` unless that is
# 0 or 1, and its `usable` rows. By top label, it has only the rows whose `top_labels` is its class.
# An ordered class has the event at its code `or_higher`. In a database, its series and a
# classifier's have no columns of their own.
as_series <- function(models, type) {
  of_model <- switch(
    type,
    confidence = confidence_series,
    top_label = top_label_series,
    ordinal = level_series,
    column_series
  )
  series <- list()
  for (index in seq_along(models)) {
    own <- of_model(models[[index]], index)
    series[length(series) + seq_along(own)] <- own
  }
  series
}

column_series <- function(model, index) {
  lapply(shown_columns(model), function(j) {
    list(
      model = index,
      class = model$classes[j],
      horizon = model$horizons[j],
      estimate = model$columns[[j]],
      logit = model$logits[[j]],
      truth = model$truth,
      event_code = model$codes[j],
      usable = model$usable
    )
  })
}

confidence_series <- function(model, index) {
  list(list(
    model = index,
    estimate = model$top$confidence,
    logit = model$top$logit,
    truth = model$top$is_right,
    usable = model$usable
  ))
}

top_label_series <- function(model, index) {
  series <- confidence_series(model, index)[[1]]
  series$top_labels <- model$classes[match(model$top$labels, model$codes)]
  lapply(model$classes, \(class) c(series, class = class))
}

level_series <- function(model, index) {
  lapply(which(!is.na(model$classes)), function(j) {
    list(
      model = index,
      class = model$classes[[j]],
      estimate = model$tails$estimate[[j - 1]],
      logit = model$tails$logit[[j - 1]],
      truth = model$truth,
      event_code = model$codes[[j]],
      or_higher = TRUE,
      usable = model$usable
    )
  })
}

# The types under which the largest probability is set against being right.
classifier_types <- c("confidence", "top_label")
class_types <- c("classwise", classifier_types, "ordinal")

is_classifier <- function(study) {
  study$type %in% classifier_types
}

is_simple <- function(study) {
  is.null(study$weights) && !has_design_df(study)
}

has_design_df <- function(study) {
  !is.null(study$cluster) || !is.null(study$survey)
}

series_models <- function(study) {
  vapply(study$series, `[[`, 0L, "model", USE.NAMES = FALSE)
}

# The number of each row's model, which a group may name.
model_ids <- function(table, study) {
  named <- study$groups$keys[["model"]]
  if (is.null(named)) series_models(study)[table$series] else match(named, named)[table$group]
}

group_count <- function(study) {
  study$groups$size %||% 1
}

# The key columns of each series.
series_keys <- function(study) {
  field <- \(name) unlist(lapply(study$series, `[[`, name))
  keys <- list(model = as_factor(series_models(study), names(study$models)))
  if (!is.null(study$classes)) {
    keys$class <- as_factor(field("class"), study$classes)
  }
  if (!is.null(study$time)) {
    keys$horizon <- field("horizon")
  }
  keys
}

# The key columns of rows that belong to these groups and series. A group may name the model.
result_keys <- function(study, group, series, of_series = series_keys(study)) {
  keys <- if (!is.null(study$groups)) as.list(vec_slice(study$groups$keys, group)) else list()
  for (name in names(of_series)) {
    if (is.null(keys[[name]])) {
      key <- .subset(of_series[[name]], series)
      attributes(key) <- attributes(of_series[[name]])
      keys[[name]] <- key
    }
  }
  keys
}
