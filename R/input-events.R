# Outcomes that are events or classes, and which level each column predicts.

# `fields` are as `profile_fields()` leaves them: a `truth` that is not numbers has no profile.
holds_events <- function(fields, settings) {
  profile <- fields$truth$profile
  is.null(profile) ||
    is_zero_one(profile) ||
    settings$logits ||
    !is.null(settings$event) ||
    (settings$type == "auto" && profile$whole && suggest_labels(fields$estimate, profile))
}

# Whole numbers are taken for labels beside probabilities, or beside columns named like classes.
suggest_labels <- function(estimates, profile) {
  names <- valid_text(column_names(estimates))
  prefix <- if (all(as_level(c(profile$min, profile$max)) %in% names)) "" else "(\\.pred_|prob\\.)"
  any(vapply(estimates, \(field) is_probability(field$profile), NA)) ||
    (length(names) > 1 && all(grepl(paste0("^", prefix, "-?[0-9]+$"), names, perl = TRUE)))
}

# A reading whose predictions have yet to be checked.
read_labelled <- function(fields, settings, source) {
  call <- source$call
  truth <- fields$truth
  type <- settings$type
  labels <- read_outcome_levels(truth, source)
  if (type == "continuous" && is.null(settings$event) && length(labels$levels) > 2) {
    stop_text(truth, labels$levels, call)
  }
  classes <- as_class_models(fields$estimate, labels, settings$logits, source)
  labels$levels <- classes$levels %||% labels$levels
  event <- read_event(settings$event, truth, labels$levels, call)
  if (!is.null(classes)) {
    if (settings$logits) {
      check_all_classes(labels, classes$models, "logits = TRUE", call)
    }
    return(class_reading(labels, classes$models, event, type, call))
  }
  if (type %in% class_types) {
    stop_no_classes(type, labels$levels, call)
  }
  models <- one_model_each(fields$estimate, source)
  if (length(models) > 1 && is.null(event) && type != "continuous") {
    check_not_classes(models, labels$levels, settings$logits, source)
  }
  event_reading(truth, labels, models, event, call)
}

read_outcome_levels <- function(truth, source) {
  if (is_zero_one(truth$profile)) {
    return(zero_one_levels(truth))
  }
  if (isFALSE(truth$profile$whole)) {
    hint <- "Give proportions as {.code cbind(events, non_events)}, and a draw as 0 or 1."
    problem <- "must be whole numbers or labels to hold events or classes"
    stop_values(truth, problem, -Inf, Inf, source, whole = TRUE, hints = hint)
  }
  labels <- source$levels(truth)
  if (length(labels$levels) == 0) {
    fail("There are no usable rows: {field_name(truth)} is always missing.", source$call)
  }
  labels
}

# `event` is the level that all models predict, if there is one.
labelled_reading <- function(type, models, labels, event, classes = NULL) {
  zero_one <- isTRUE(labels$zero_one)
  for (i in seq_along(models)) {
    levels <- models[[i]]$levels
    models[[i]]$truth <- labels$column
    # Zeros and ones that already mark the event are read as they are.
    models[[i]]$codes <- if (!zero_one || !identical(levels, 2L)) levels - zero_one
  }
  levels <- labels$levels
  new_reading(
    type,
    models,
    incomplete = if (labels$missing) list(labels$column),
    about = if (!is.null(event)) {
      list(event = c(levels, "1")[[event]], non_events = if (length(levels) > 2) levels[-event])
    },
    labels = labels,
    classes = classes
  )
}

event_reading <- function(truth, labels, models, event, call) {
  levels <- labels$levels
  named <- integer(length(models))
  for (i in seq_along(models)) {
    named[[i]] <- named_event(models[[i]], levels)
  }
  given <- !is.null(event)
  event <- event %||%
    if (all(is.na(named))) default_event(truth, labels, models, call) else named[!is.na(named)][[1]]
  if (any(named != event, na.rm = TRUE)) {
    contrary <- which(named != event)
    model <- models[[contrary[[1]]]]
    fail(
      "The event is {list_values(levels[event])}, but {field_name(model)} is named for
       {list_values(levels[named[contrary[[1]]]])}.",
      call,
      i = "Give the column that holds the probability of the event."
    )
  }
  if (!given && anyNA(named) && !all(is.na(named)) && !isTRUE(as_truth_value(levels[event]))) {
    fail(
      "Only some columns of {.arg estimate} are named for the level {list_values(levels[event])}.",
      call,
      i = "Use {.arg event} to say which level they all predict."
    )
  }
  more <- list(levels = event, names_event = !given && !all(is.na(named)))
  for (i in seq_along(models)) {
    models[[i]] <- c(models[[i]], more)
  }
  labelled_reading("binary", models, labels, event)
}

named_event <- function(model, levels) {
  tried <- NULL
  for (name in c(model$names, model[["name"]], model$label)) {
    found <- if (identical(name, tried)) NA else named_levels(name, levels)
    if (!is.na(found)) {
      return(found)
    }
    tried <- name
  }
  NA_integer_
}

# 1 or TRUE. If no case has it, it is a level past the last.
default_event <- function(truth, labels, models, call) {
  levels <- labels$levels
  if (isTRUE(labels$zero_one)) {
    return(2L)
  }
  used <- seq_along(levels) %in% labels$used()
  values <- as_truth_value(levels)
  if (!anyNA(values[used]) && anyDuplicated(values[used]) == 0) {
    return(c(which(values & used), which(values), length(levels) + 1L)[[1]])
  }
  if (!is.null(truth$profile)) {
    fail(
      "{field_name(truth)} has whole numbers other than 0 and 1, but {.arg estimate} looks like
       probabilities.",
      call,
      x = "Its values are {list_values(levels, quote = FALSE)}.",
      i = "Set codes for missing values to {.code NA}, name the {.arg event}, or for counts use
           {.code type = \"count\"} or {.code type = \"continuous\"}.",
      i = top_label_hint
    )
  }
  fail(
    "Can't tell which level of {field_name(truth)} is the event.",
    call,
    x = "The levels are {list_values(levels)}.",
    x = if (length(models) > 1) {
      "None is the name of a column of {.arg estimate}:
       {list_values(labels_of(models))}."
    },
    i = "Use {.arg event} to name the level that {.arg estimate} is the probability of.",
    i = if (length(levels) > 2 && length(models) == 1) top_label_hint,
    i = if (mean(grepl("^[-+$]?[0-9., ]+%?$", levels)) > 0.5) {
      "If these are numbers that arrived as text, convert them first."
    }
  )
}

class_reading <- function(labels, models, event, type, call) {
  levels <- labels$levels
  if (type %in% classifier_types) {
    if (!is.null(event)) {
      fail("{.code type = \"{type}\"} uses every class, so {.arg event} can't be set.", call)
    }
    check_all_classes(labels, models, sprintf("type = \"%s\"", type), call)
  } else if (is.null(event) && type %in% c("binary", "continuous")) {
    fail(
      "{.arg estimate} has a column for each class, so {.code type = \"{type}\"} needs
       {.arg event}.",
      call
    )
  }
  type <- if (type == "auto") "classwise" else type
  shown <- event %||% sort(unique(unlist(lapply(models, `[[`, "levels"))))
  models <- lapply(models, function(model) {
    model$classes <- match(model$levels, shown)
    model$shown <- which(!is.na(model$classes))
    model$has_all_classes <- length(model$columns) >= length(levels)
    if (length(model$shown) == 0) {
      fail("{field_name(model)} has no column for the event {list_values(levels[event])}.", call)
    }
    model
  })
  classes <- if (type %in% c("classwise", "top_label")) levels[shown]
  labelled_reading(type, models, labels, event, classes)
}

check_all_classes <- function(labels, models, setting, call) {
  used <- labels$used()
  for (model in models) {
    absent <- labels$levels[setdiff(used, model$levels)]
    if (length(absent) > 0) {
      fail(
        "{.code {setting}} needs every class, but {field_name(model)} has no column for
         {list_values(absent)}.",
        call
      )
    }
  }
}

stop_no_classes <- function(type, levels, call) {
  fail(
    "{.code type = \"{type}\"} needs a column of {.arg estimate} named for each class.",
    call,
    i = "The levels of {.arg truth} are {list_values(levels)}.",
    i = top_label_hint
  )
}

top_label_hint <- "For the confidence in a predicted class, use
  {.code truth = true_class == predicted_class}, and leave out {.arg type}."
