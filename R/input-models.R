# From the fields of `estimate` to models. A model has a `label`, one or more
# `columns`, their `names`, and for labelled outcomes the `levels` they predict.

# Each vector, matrix or data frame in `estimate`, with its columns as numbers.
read_estimates <- function(fields, context) {
  lapply(fields, function(field) {
    value <- field$value
    if (is.data.frame(value)) {
      labels <- is_hard_label(value)
      field$names <- names(value)[!labels]
      field$columns <- lapply(which(!labels), function(j) {
        part <- list(arg = field$arg, label = names(value)[[j]], value = value[[j]])
        as_numbers(part, context)$value
      })
    } else if (length(dim(value)) == 2 && ncol(value) != 1) {
      field <- as_numbers(field, context, matrix = TRUE)
      field$names <- colnames(value)
      field$columns <- lapply(seq_len(ncol(value)), \(j) list(field$value, j))
    } else {
      field <- as_numbers(field, context)
      field$names <- (if (is.matrix(value)) colnames(value)) %||% field$name
      field$columns <- list(field$value)
    }
    if (length(field$columns) == 1 && isTRUE(field$complement)) {
      field$names <- field$label
    }
    if (length(field$columns) == 0) {
      fail("{field_name(field)} has no columns of predictions.", context$call)
    }
    field$profile <- profile_numbers(field, context)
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
one_model_each <- function(fields, context) {
  models <- lapply(fields, function(field) {
    if (length(field$columns) == 1) {
      return(list(field))
    }
    check_named(field, context$call)
    lapply(seq_along(field$columns), function(j) {
      name <- field$names[[j]]
      label <- if (length(fields) > 1) paste(field$label, name) else name
      model <- list(arg = field$arg, label = label, names = name, columns = field$columns[j])
      model$profile <- profile_numbers(model, context)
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

check_model_labels <- function(models, call) {
  labels <- vapply(models, `[[`, "", "label")
  if (anyDuplicated(labels) > 0) {
    fail(
      "Each model in {.arg estimate} needs a name of its own.",
      call,
      x = "{list_values(unique(labels[duplicated(labels)]))} stands more than once."
    )
  }
}

as_series <- function(models, type, context) {
  check_model_labels(models, context$call)
  series <- lapply(seq_along(models), function(index) {
    model <- models[[index]]
    if (type %in% c("confidence", "top_label")) {
      return(top_label_series(model, index, type, context))
    }
    lapply(seq_along(model$columns), function(j) {
      list(
        estimate = model$columns[[j]],
        logit = model$logits[[j]],
        truth = model$truth,
        level = model$codes[j],
        usable = model$usable,
        model = index,
        class = model$classes[j],
        horizon = model$horizons[j],
        name = model$names[j],
        by_position = model$by_position,
        complement_code = \() describe_complement(model),
        is_named_survival = model$is_named_survival,
        model_columns = model$all_columns %||% model$columns
      )
    })
  })
  unlist(series, recursive = FALSE)
}

top_label_series <- function(model, index, type, context) {
  series <- list(
    usable = model$usable,
    model = index,
    model_columns = model$columns,
    model_codes = model$codes,
    model_truth = model$truth
  )
  # A database finds the most probable class itself.
  if (!isTRUE(context$stand_in)) {
    top <- from_core(core_most_probable(model$columns, model$codes, context$threads), context$call)
    series$estimate <- top$confidence
    if (!is.null(model$logits)) {
      top_logit <- core_most_probable(model$logits, model$codes, context$threads)
      series$logit <- from_core(top_logit, context$call)$confidence
    }
    series$truth <- top$labels == as.vector(model$truth)
    series$top_labels <- if (type == "top_label") model$classes[match(top$labels, model$codes)]
  }
  if (type == "confidence") {
    return(list(series))
  }
  lapply(model$classes, \(class) c(series, list(class = class, model_classes = model$classes)))
}
