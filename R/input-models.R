# From the fields of `estimate` to models. A model has a `label`, one or more
# `columns`, their `names`, and for labelled outcomes the `levels` they predict.

# Each vector, matrix or data frame in `estimate`, with its columns as numbers.
read_estimates <- function(fields, context) {
  lapply(fields, function(field) {
    value <- field$value
    if (is.data.frame(value)) {
      labels <- names(value) == ".pred_class" & !vapply(value, is.numeric, NA)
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
      i = "Name them for the levels of {.arg truth}, or for the models."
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

# The level that each name stands for, or NA.
named_levels <- function(names, levels) {
  stems <- sub("^(\\.pred_|prob\\.)", "", valid_text(names))
  if ("X0" %in% names) {
    stems <- sub("^X([0-9]+)$", "\\1", stems)
  }
  found <- match(names, levels)
  found[is.na(found)] <- match_level(stems[is.na(found)], levels)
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
  spellings <- c(
    "0",
    "1",
    "FALSE",
    "TRUE",
    "False",
    "True",
    "false",
    "true",
    "0.0",
    "1.0",
    "FALSE.",
    "TRUE."
  )
  match(labels, spellings) %% 2 == 0
}

# The models, if the columns are named for different levels; otherwise NULL.
as_class_models <- function(fields, levels, context) {
  single <- lengths(lapply(fields, `[[`, "columns")) == 1
  if (all(single)) {
    if (length(fields) == 1) {
      return(NULL)
    }
    model <- as_one_model(fields)
    labels <- vapply(fields, `[[`, "", "label")
    if (all(is.na(named_levels(model$names, levels)))) {
      model$names <- labels
    }
    fields <- list(model)
  }
  lapply(fields, check_named, context$call)
  found <- lapply(fields, \(field) named_levels(field$names, levels))
  are_classes <- vapply(found, \(x) length(unique(x[!is.na(x)])) > 1, NA) |
    mapply(has_unseen_classes, fields, found, length(levels))
  if (!any(are_classes)) {
    return(NULL)
  }
  for (i in seq_along(fields)) {
    twice <- duplicated(fields[[i]]$names) | duplicated(found[[i]], incomparables = NA)
    strays <- is.na(found[[i]]) & !has_unseen_classes(fields[[i]], found[[i]], length(levels))
    if (!are_classes[[i]] || any(twice | strays)) {
      stop_mixed_columns(
        fields[[i]]$names[twice | strays | !are_classes[[i]]],
        levels,
        context$call
      )
    }
    # A class that no case has becomes a level of its own.
    unseen <- sub("^(\\.pred_|prob\\.)", "", fields[[i]]$names[is.na(found[[i]])])
    levels <- union(levels, unseen)
    found[[i]][is.na(found[[i]])] <- match(unseen, levels)
    fields[[i]]$columns <- fields[[i]]$columns[order(found[[i]])]
    fields[[i]]$names <- fields[[i]]$names[order(found[[i]])]
    fields[[i]]$levels <- sort(found[[i]])
  }
  list(models = fields, levels = levels)
}

# Columns beyond the levels are classes too if every level has one and the rows sum to 1.
has_unseen_classes <- function(field, found, n_levels) {
  if (!anyNA(found) || !all(seq_len(n_levels) %in% found)) {
    return(FALSE)
  }
  first_rows <- function(column) {
    rows <- seq_len(min(20, NROW(if (is.list(column)) column[[1]] else column)))
    if (is.list(column)) column[[1]][rows, column[[2]]] else column[rows]
  }
  all(abs(Reduce(`+`, lapply(field$columns, first_rows)) - 1) < 0.02, na.rm = TRUE)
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
        truth = model$truth,
        level = model$codes[j],
        usable = model$usable,
        model = index,
        class = model$classes[j],
        horizon = model$horizons[j],
        name = model$names[j],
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
    series$truth <- top$labels == as.vector(model$truth)
    series$top_labels <- if (type == "top_label") model$classes[match(top$labels, model$codes)]
  }
  if (type == "confidence") {
    return(list(series))
  }
  lapply(model$classes, \(class) c(series, list(class = class, model_classes = model$classes)))
}
