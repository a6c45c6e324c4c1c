# From the fields of `estimate` to models. A model is a field with one or more `columns` and their
# `names`. Its outcome's reader adds what applies of:
#
# truth       the outcome's column
# codes       for each column, the value of `truth` that it predicts, unless `truth` is 0 or 1
# levels      the same, as positions among the outcome's levels
# classes     the same, as positions among the study's `classes`
# horizons    for each column, the time by which it is the risk
# shown       which columns get a series, if not all
# link        see `expect_probabilities()`
# by_position, has_all_classes, names_event, is_named_survival      for remarks and `predict()`
#
# In memory it also gets the mask of its `usable` rows, the cases `used`, any `logits`, and as a
# classifier its `top` class. Ordered classes get their `tails`.

# Each vector, matrix or data frame in `estimate`, with its columns as numbers.
read_estimates <- function(fields, source) {
  lapply(fields, function(field) {
    value <- field$value
    if (is.data.frame(value)) {
      labels <- is_hard_label(value)
      field$names <- names(value)[!labels]
      field$columns <- lapply(which(!labels), function(j) {
        part <- list(arg = field$arg, label = names(value)[[j]], value = value[[j]])
        as_numbers(part, source)$value
      })
    } else if (length(dim(value)) == 2 && ncol(value) != 1) {
      field <- as_numbers(field, source, matrix = TRUE)
      field$names <- colnames(value)
      field$columns <- lapply(seq_len(ncol(value)), \(j) list(field$value, j))
    } else {
      field <- as_numbers(field, source)
      field$names <- (if (is.matrix(value)) colnames(value)) %||% field[["name"]]
      field$columns <- field_columns(field)
    }
    if (length(field$columns) == 1 && isTRUE(field$complement)) {
      field$names <- field$label
    }
    if (length(field$columns) == 0) {
      fail("{field_name(field)} has no columns of predictions.", source$call)
    }
    field$profile <- profile_numbers(field, source)
    field
  })
}

check_named <- function(field, call) {
  names <- field$names
  if (length(field$columns) > 1 && (is.null(names) || anyNA(names) || !all(nzchar(names)))) {
    fail(
      "{field_name(field)} has several columns, so each must have a name.",
      call,
      i = "Name them for the levels of {.arg truth}, or for the models.",
      i = "If they are in the order of the levels, use
           {.code colnames(x) <- levels(factor(truth))}.",
      i = if (!is_probability(field$profile)) {
        "If they are class logits, use {.code logits = TRUE}."
      },
      i = "A model that is fitted to a factor usually names them itself."
    )
  }
}

# Every column as a model of its own.
one_model_each <- function(fields, source) {
  if (length(fields) == 1 && length(fields[[1]]$columns) == 1) {
    return(fields)
  }
  models <- lapply(fields, function(field) {
    if (length(field$columns) == 1) {
      return(list(field))
    }
    check_named(field, source$call)
    lapply(seq_along(field$columns), function(j) {
      name <- field$names[[j]]
      label <- if (length(fields) > 1) paste(field$label, name) else name
      model <- list(arg = field$arg, label = label, names = name, columns = field$columns[j])
      model$profile <- profile_numbers(model, source)
      model
    })
  })
  unlist(models, recursive = FALSE)
}

# Several one-column fields as the columns of one model.
as_one_model <- function(fields) {
  profiles <- lapply(fields, `[[`, "profile")
  list(
    arg = "estimate",
    label = "estimate",
    names = vapply(fields, `[[`, "", "names"),
    columns = lapply(fields, \(field) field$columns[[1]]),
    profile = list(
      min = min(vapply(profiles, `[[`, 0, "min")),
      max = max(vapply(profiles, `[[`, 0, "max")),
      missing = any(vapply(profiles, `[[`, NA, "missing"))
    )
  )
}

check_model_labels <- function(labels, call) {
  if (length(labels) > 1 && anyDuplicated(labels) > 0) {
    fail(
      "Each model in {.arg estimate} needs a name of its own.",
      call,
      x = "{list_values(unique(labels[duplicated(labels)]))} stands more than once."
    )
  }
}

shown_columns <- function(model) {
  model$shown %||% seq_along(model$columns)
}

# In memory, finds each row's most probable class, its `confidence`, and whether it `is_right`.
with_top_class <- function(model, threads, call) {
  most_probable <- \(columns) from_core(core_most_probable(columns, model$codes, threads), call)
  model$top <- most_probable(model$columns)
  model$top$logit <- if (!is.null(model$logits)) most_probable(model$logits)$confidence
  model$top$is_right <- model$top$labels == as.vector(model$truth)
  model
}
