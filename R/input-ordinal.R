# Ordered classes. From the second level on, each is the event of that level or a higher one.

# As `read_labelled()`. Each model's columns run from the lowest level to the highest, and
# `places` says where the user had them.
read_ordinal <- function(fields, settings, source) {
  call <- source$call
  truth <- fields$truth
  if (source$knows_order && !is.ordered(truth$value)) {
    fail(
      "{.code type = \"ordinal\"} needs an ordered factor, and {field_name(truth)} is not one.",
      call,
      i = "Use {.code ordered(x, levels = c(...))}, with the lowest level first."
    )
  }
  labels <- read_outcome_levels(truth, source)
  estimates <- lapply(fields$estimate, name_in_order, labels$levels)
  check_not_cumulative(estimates, labels$levels, settings$logits, source)

  classes <- as_class_models(estimates, labels, settings$logits, source)
  if (is.null(classes)) {
    fail(
      "{.code type = \"ordinal\"} needs a column of {.arg estimate} named for each level.",
      call,
      i = "The levels of {.arg truth} are {list_values(labels$levels)}."
    )
  }
  order <- level_order(truth, labels$levels, classes, column_names(estimates), call)
  labels$levels <- classes$levels
  check_all_classes(labels, classes$models, "type = \"ordinal\"", call)
  event <- read_event(settings$event, truth, labels$levels, call)
  is_one_each <- length(estimates) == length(classes$models)
  models <- lapply(seq_along(classes$models), function(i) {
    model <- classes$models[[i]]
    model$places <- match(model$names, column_names(if (is_one_each) estimates[i] else estimates))
    parts <- c("columns", "names", "levels", "places")
    replace(model, parts, lapply(model[parts], `[`, order(match(model$levels, order))))
  })
  shown <- event %||% intersect(order, unlist(lapply(models, \(model) model$levels[-1])))
  models <- lapply(models, function(model) {
    model$classes <- c(NA, match(model$levels[-1], shown))
    model$has_all_classes <- TRUE
    if (all(is.na(model$classes))) {
      fail(
        "{.arg event} must be a level above the lowest that {field_name(model)} predicts, not
         {list_values(labels$levels[event])}.",
        call
      )
    }
    model
  })
  remark_on_alphabet(models[[1]], labels$levels, truth)
  reading <- labelled_reading("ordinal", models, labels, event, labels$levels[shown])
  reading$about$non_events <- NULL
  reading
}

# A column for each level needs no names, since the levels have an order.
name_in_order <- function(field, levels) {
  if (is.null(field$names) && length(field$columns) == length(levels)) {
    field$names <- levels
  }
  field
}

# Models that give the chance of each level or higher leave out the one that is certain.
check_not_cumulative <- function(estimates, levels, logits, source) {
  columns <- unlist(lapply(estimates, `[[`, "columns"), recursive = FALSE)
  is_one_model <- length(estimates) %in% c(1, length(columns))
  if (logits || !is_one_model || length(columns) < 2 || length(columns) != length(levels) - 1) {
    return(NULL)
  }
  if (isTRUE(source$typical_totals(columns)[[2]] > 1.1)) {
    fail(
      "{.code type = \"ordinal\"} needs the chance of each of the {length(levels)} levels itself,
       but {.arg estimate} has {length(columns)} columns, which add up to more than 1.",
      source$call,
      i = "If they are the chances of each level or higher, use {.code cbind(1, x) - cbind(x, 0)}.",
      i = "If of each level or lower, use {.code cbind(x, 1) - cbind(0, x)}.",
      i = "Then name the columns for the levels, which are {list_values(levels)}."
    )
  }
}

# `ordered()` sorts text unless it is given the levels, and a model's columns have their real order.
remark_on_alphabet <- function(model, levels, truth) {
  places <- model$places
  is_shuffled <- isTRUE(is.unsorted(places) && is.unsorted(rev(places)))
  if (is_shuffled && is.ordered(truth$value) && !is.unsorted(valid_text(levels))) {
    note(
      sprintf("The levels of `%s` are in alphabetical order, ", shorten(truth$label, 50)),
      sprintf("lowest first: %s. ", list_values(levels, 30)),
      "The columns of `estimate` have another. If theirs is meant, use `ordered(x, levels = )`."
    )
  }
}

# The positions among the levels of `classes`, from the lowest to the highest. Text in a database
# has no order but that of the `columns` of predictions.
level_order <- function(truth, levels, classes, columns, call) {
  all <- classes$levels
  if (is.character(truth$value) && !is.factor(truth$type)) {
    first <- classes$models[[1]]
    order <- first$levels[order(match(first$names, columns))]
    note(
      "The levels are in the order of the columns of `estimate`, lowest first: ",
      list_values(all[order], 30),
      "."
    )
    return(order)
  }
  numbers <- if (is.numeric(truth$value)) suppressWarnings(as.double(all)) else NA
  if (!anyNA(numbers)) {
    return(order(numbers))
  }
  if (length(all) > length(levels)) {
    fail(
      "{.arg estimate} has a column for {list_values(setdiff(all, levels))}, which has no place
       among the levels of {field_name(truth)}.",
      call,
      i = "The levels are {list_values(levels)}."
    )
  }
  seq_along(all)
}

# Chances that are already cumulative would be summed twice.
check_level_totals <- function(model, source) {
  totals <- source$typical_totals(model$columns)
  if (isTRUE(totals[[1]] < 0.9 || totals[[2]] > 1.1)) {
    fail(
      "{.code type = \"ordinal\"} needs the chance of each level itself, but the rows of
       {field_name(model)} add up to {paste(unique(format_number(totals)), collapse = ' to ')}.",
      source$call,
      i = "If they are cumulative, take their differences."
    )
  }
}

# In memory, the `tails` of a model: from its second column on, the `estimate` of that level or a
# higher one, and its `logit` if the classes were given as `logits`.
with_upper_tails <- function(model, logits, source) {
  n <- length(model$columns) - 1
  tails <- core_upper_tails(logits %||% model$columns, !is.null(logits), source$threads)
  tails <- as_columns(tails, n, source$call)
  model$tails <- if (is.null(logits)) {
    list(estimate = tails)
  } else {
    list(
      estimate = as_columns(core_probabilities(tails, source$threads), n, source$call),
      logit = tails
    )
  }
  model
}

# Elsewhere an ordinal `event` is that level or higher, so a repair of that one alone would mislead.
check_no_ordinal_event <- function(type, event, call) {
  if (type == "ordinal" && !is.null(event)) {
    fail(
      "Under {.code type = \"ordinal\"} all the levels are repaired, so {.arg event} can't be set.",
      call,
      i = "For one level or higher, use {.code truth = y >= level} and the sum of their columns.",
      i = "For that level alone, use {.code type = \"classwise\"}."
    )
  }
}
