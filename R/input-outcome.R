# What kind of outcome `truth` is, and which level each column predicts.

read_outcome <- function(fields, design, settings, context) {
  call <- context$call
  estimates <- read_estimates(fields$estimate, context)
  if (!is.null(design$trials)) {
    check_trial_names(colnames(fields$truth$value), estimates, call)
    return(read_trial_outcome(estimates, settings, context))
  }
  truth <- as_vector(fields$truth, call)
  truth$value <- value <- use_value_labels(truth$value, estimates, settings$event)
  if (is.factor(value) || is.character(value)) {
    return(read_labelled(truth, context$read_levels(truth, context), estimates, settings, context))
  }
  truth <- read_numbers(truth, context)
  profile <- truth$profile
  if (profile$whole && profile$min >= 0 && profile$max <= 1) {
    levels <- if (is.logical(value)) c("FALSE", "TRUE") else c("0", "1")
    labels <- list(levels = levels, codes = truth$value, missing = profile$missing, zero_one = TRUE)
    return(read_labelled(truth, labels, estimates, settings, context))
  }
  wants_labels <- context$logits ||
    !is.null(settings$event) ||
    !settings$type %in% c("auto", "continuous")
  if (
    profile$whole &&
      (wants_labels || (settings$type == "auto" && suggest_labels(estimates, profile)))
  ) {
    labels <- context$read_levels(truth, context)
    return(read_labelled(truth, labels, estimates, settings, context))
  }
  if (wants_labels) {
    hint <- c(i = "Give proportions as {.code cbind(events, non_events)}, and a draw as 0 or 1.")
    problem <- "must be whole numbers or labels to hold events or classes"
    stop_values(truth, problem, -Inf, Inf, context, whole = TRUE, hints = hint)
  }
  if (settings$type == "auto") {
    check_not_events(truth, design, estimates, context)
  }
  list(
    kind = "numbers",
    type = "continuous",
    models = lapply(one_model_each(estimates, context), c, list(truth = truth$value)),
    incomplete = if_missing(truth),
    bounds = c(if (profile$min >= 0) 0 else -Inf, if (profile$max <= 0) 0 else Inf)
  )
}

# Whole numbers are taken for labels beside probabilities, or beside columns named like classes.
suggest_labels <- function(estimates, profile) {
  names <- valid_text(unlist(lapply(estimates, `[[`, "names")))
  prefix <- if (all(as_level(c(profile$min, profile$max)) %in% names)) "" else "(\\.pred_|prob\\.)"
  any(vapply(estimates, \(field) is_probability(field$profile), NA)) ||
    (length(names) > 1 && all(grepl(paste0("^", prefix, "-?[0-9]+$"), names)))
}

# haven's labelled numbers are plain numbers, unless the event or a column is named for a label.
use_value_labels <- function(value, estimates, event) {
  labels <- if (inherits(value, "haven_labelled")) attr(value, "labels")
  if (length(labels) == 0) {
    return(value)
  }
  names <- c(unlist(lapply(estimates, `[[`, "names")), if (is_string(event)) event)
  if (all(is.na(named_levels(names, names(labels))))) {
    return(value)
  }
  value <- as.vector(bare_values(value))
  codes <- sort(unique(value))
  factor(value, codes, ifelse(codes %in% labels, names(labels)[match(codes, labels)], codes))
}

check_trial_names <- function(levels, estimates, call) {
  names <- unlist(lapply(estimates, `[[`, "names"))
  contrary <- names[named_levels(names, levels %||% "") %in% 2]
  if (length(contrary) > 0) {
    fail(
      "The event is the first column of {.arg truth}, but {list_values(contrary)} is named for
       the second.",
      call
    )
  }
}

read_trial_outcome <- function(estimates, settings, context) {
  if (!is.null(settings$event) || !settings$type %in% c("auto", "binary")) {
    fail(
      "With {.code cbind(events, non_events)} the event is the first column, so {.arg event}
       and {.arg type} can't be set.",
      context$call
    )
  }
  models <- lapply(one_model_each(estimates, context), as_probabilities, context)
  list(kind = "events", type = "binary", models = models)
}

as_probabilities <- function(model, context, hints = log_odds_hints) {
  model <- from_logits(model, context)
  check_probabilities(model, model$profile, context, hints)
}

read_labelled <- function(truth, labels, estimates, settings, context) {
  call <- context$call
  type <- settings$type
  if (length(labels$levels) == 0) {
    fail("There are no usable rows: {field_name(truth)} is always missing.", call)
  }
  if (type == "continuous" && is.null(settings$event) && length(labels$levels) > 2) {
    stop_not_numbers(truth, call)
  }
  classes <- as_class_models(estimates, labels, context)
  labels$levels <- classes$levels %||% labels$levels
  event <- read_event(settings$event, truth, labels$levels, call)
  outcome <- if (is.null(classes)) {
    if (type %in% c("classwise", "confidence", "top_label")) {
      stop_no_classes(type, labels$levels, call)
    }
    models <- one_model_each(estimates, context)
    if (is.null(event) && type != "continuous") {
      check_not_classes(models, labels$levels, context)
    }
    event_outcome(truth, labels, models, event, call)
  } else {
    if (context$logits) {
      check_all_classes(labels, classes$models, "logits = TRUE", call)
    }
    models <- lapply(classes$models, from_logits, context, as_classes = TRUE)
    class_outcome(labels, models, event, type, call)
  }
  if (type == "continuous") {
    outcome[c("kind", "type", "bounds")] <- list("numbers", "continuous", zero_one_bounds(labels))
  } else {
    hints <- if (is.null(classes)) event_hints(length(labels$levels)) else class_hints
    outcome$models <- lapply(outcome$models, as_probabilities, context, hints)
  }
  outcome$models <- lapply(outcome$models, attach_truth, labels)
  outcome$incomplete <- if (labels$missing) list(labels$codes)

  outcome
}

# Zeros and ones may be counts that happen to be small.
zero_one_bounds <- function(labels) {
  c(0, if (isTRUE(labels$zero_one)) Inf else 1)
}

attach_truth <- function(model, labels) {
  model$truth <- labels$codes
  model$codes <- model$levels
  if (isTRUE(labels$zero_one)) {
    # Zeros and ones that already mark the event are read as they are.
    if (identical(model$levels, 2L)) {
      model$codes <- NULL
    } else {
      model$truth <- as.integer(labels$codes)
      model$codes <- model$levels - 1L
    }
  }
  model
}

read_event <- function(event, truth, levels, call) {
  if (is.null(event)) {
    return(NULL)
  }
  if (!is.atomic(event) || length(event) != 1 || is.na(event)) {
    stop_setting(event, "event", "one level of `truth`", call)
  }
  label <- trim(normal_text(as_level(event)))
  found <- match_level(label, levels)
  if (is.na(found)) {
    fail(
      "{.arg event} must be a level of {field_name(truth)}, not {list_values(label)}.",
      call,
      i = "The levels are {list_values(levels)}.",
      i = if (length(levels) == 1) "If the event never happened, make it a level of a factor."
    )
  }
  found
}

event_outcome <- function(truth, labels, models, event, call) {
  levels <- labels$levels
  named <- vapply(models, named_event, 0L, levels)
  given <- !is.null(event)
  event <- event %||%
    if (all(is.na(named))) default_event(truth, labels, models, call) else named[!is.na(named)][[1]]
  contrary <- which(named != event)
  if (length(contrary) > 0) {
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
  list(
    kind = "events",
    type = "binary",
    models = lapply(models, c, list(levels = event, names_event = !given && !all(is.na(named)))),
    about = list(
      event = c(levels, "1")[[event]],
      non_events = if (length(levels) > 2) levels[-event]
    )
  )
}

named_event <- function(model, levels) {
  names <- c(model$names, model$name, model$label)
  # Most names are plainly no level, and that is quick to see.
  could_be <- c(levels, "X0", "0", "FALSE")
  if (!any(names %in% could_be | grepl("[.]|^X|[^ -~]", names, useBytes = TRUE))) {
    return(NA_integer_)
  }
  found <- vapply(names, named_levels, 0L, levels, USE.NAMES = FALSE)
  c(found[!is.na(found)], NA)[[1]]
}

# 1 or TRUE. If no case has it, it is a level past the last.
default_event <- function(truth, labels, models, call) {
  levels <- labels$levels
  if (isTRUE(labels$zero_one)) {
    return(2L)
  }
  used <- tabulate(labels$codes, length(levels)) > 0
  values <- as_truth_value(levels)
  if (!anyNA(values[used]) && anyDuplicated(values[used]) == 0) {
    return(c(which(values & used), which(values), length(levels) + 1L)[[1]])
  }
  if (is.numeric(truth$value)) {
    fail(
      "{field_name(truth)} has whole numbers other than 0 and 1, but {.arg estimate} looks like
       probabilities.",
      call,
      x = "Its values are {list_values(levels, quote = FALSE)}.",
      i = "Set codes for missing values to {.code NA}, name the {.arg event}, or for counts use
           {.code type = \"continuous\"}.",
      i = top_label_hint
    )
  }
  fail(
    "Can't tell which level of {field_name(truth)} is the event.",
    call,
    x = "The levels are {list_values(levels)}.",
    x = if (length(models) > 1) {
      "None is the name of a column of {.arg estimate}:
       {list_values(vapply(models, `[[`, '', 'label'))}."
    },
    i = "Use {.arg event} to name the level that {.arg estimate} is the probability of.",
    i = if (length(levels) > 2 && length(models) == 1) top_label_hint,
    i = if (mean(grepl("^[-+$]?[0-9., ]+%?$", levels)) > 0.5) {
      "If these are numbers that arrived as text, convert them first."
    }
  )
}

class_outcome <- function(labels, models, event, type, call) {
  levels <- labels$levels
  if (type %in% c("confidence", "top_label")) {
    if (!is.null(event)) {
      fail("{.code type = \"{type}\"} uses every class, so {.arg event} can't be set.", call)
    }
    check_all_classes(labels, models, sprintf("type = \"%s\"", type), call)
  } else if (!is.null(event)) {
    models <- lapply(models, only_event, event, levels, call)
  } else if (type %in% c("binary", "continuous")) {
    fail(
      "{.arg estimate} has a column for each class, so {.code type = \"{type}\"} needs
       {.arg event}.",
      call
    )
  }
  type <- if (type == "auto") "classwise" else type
  shown <- sort(unique(unlist(lapply(models, `[[`, "levels"))))
  has_classes <- type %in% c("classwise", "top_label")
  list(
    kind = "events",
    type = type,
    models = lapply(models, \(model) c(model, list(classes = match(model$levels, shown)))),
    classes = if (has_classes) levels[shown],
    levels = length(levels),
    about = if (!is.null(event)) {
      list(event = levels[[event]], non_events = if (length(levels) > 2) levels[-event])
    }
  )
}

only_event <- function(model, event, levels, call) {
  keep <- model$levels == event
  if (!any(keep)) {
    fail("{field_name(model)} has no column for the event {list_values(levels[event])}.", call)
  }
  model$all_columns <- model$columns
  parts <- intersect(c("columns", "logits", "names", "levels"), names(model))
  model[parts] <- lapply(model[parts], `[`, keep)
  model
}

check_all_classes <- function(labels, models, setting, call) {
  used <- which(tabulate(labels$codes + isTRUE(labels$zero_one), length(labels$levels)) > 0)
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
