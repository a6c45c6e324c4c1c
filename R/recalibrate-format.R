# What a stored recalibration holds, and how one of an earlier format is read.
#
# Format 2 has a map for each group in `maps` (core/src/recalibrate/map.rs).
# Format 1 had a vector of `parameters` for each.

recalibration_format <- 2L

class_repairs <- c("temperature", "multinomial")

# A fit's `outcome` is "classes" or an outcome's name. The default method comes first.
methods_for <- function(outcome, classes) {
  if (outcome == "classes") {
    c(if (classes == 2) outcomes()$events$repairs, class_repairs)
  } else {
    outcomes()[[outcome]]$repairs
  }
}

core_method <- function(method, outcome) {
  methods <- methods_for(outcome, 2)
  own <- names2(methods)[methods == method]
  if (nzchar(own)) own else method
}

repairs_probabilities <- function(fit) {
  fit$outcome == "classes" || outcome_of(fit)$is_probability
}

# The fit in today's format.
read_fit <- function(fit, call) {
  # Checking takes longer than predicting a few cases, so the last sound fit is remembered.
  parts <- .subset(fit, !names(fit) %in% c("fitted", "bins"))
  if (identical(parts, the$sound_fit)) {
    return(fit)
  }
  if (is_scalar_integerish(fit$format) && isTRUE(fit$format > recalibration_format)) {
    fail(
      "This recalibration has format {fit$format}, but this version of calibins reads only formats
       up to {recalibration_format}.",
      call,
      i = "It was made by a newer version. Update calibins."
    )
  }
  check_fit_labels(fit, call)
  if (fit$format == 1 && is_list(fit$parameters) && all(vapply(fit$parameters, is.double, NA))) {
    fit$maps <- lapply(fit$parameters, map_of_format_1, fit$method)
  }
  groups <- if (is.null(fit$keys)) 1 else nrow(fit$keys)
  if (!is_list(fit$maps, groups) || !all(vapply(fit$maps, is_sound_map, NA, fit))) {
    stop_damaged(if (fit$format == 1) "parameters" else "maps", call)
  }
  the$sound_fit <- if (fit$format == recalibration_format) parts
  fit
}

map_of_format_1 <- function(parameters, method) {
  everything <- c(-Inf, Inf)
  map <- list(
    coefficients = parameters,
    corners = numeric(),
    certain_as = everything,
    clipped_to = everything,
    bounds = everything
  )
  n <- length(parameters)
  if (method == "isotonic") {
    map[c("corners", "coefficients")] <- list(
      parameters[seq_len(n) <= n / 2],
      parameters[seq_len(n) > n / 2]
    )
  } else if (method %in% class_repairs) {
    map$certain_as <- c(if (method == "multinomial") exp(-36.04) else 0, 1)
  } else {
    # The last parameter is the logit that 0 and 1 were read as.
    map$coefficients <- parameters[-n]
    map$certain_as <- c(-parameters[n], parameters[n])
    map$clipped_to <- c(-parameters[n], Inf)
  }
  map
}

check_fit_labels <- function(fit, call) {
  is_classes <- identical(fit$outcome, "classes")
  is_outcome <- is_string(fit$outcome) && length(methods_for(fit$outcome, 0)) > 0
  sound <- c(
    format = is_scalar_integerish(fit$format) && isTRUE(fit$format >= 1),
    outcome = is_outcome,
    classes = !is_classes || (is.character(fit$classes) && length(fit$classes) > 1),
    method = is_outcome && is_string(fit$method, methods_for(fit$outcome, length(fit$classes))),
    model = is_string(fit$model),
    columns = is_character(fit$columns, if (is_classes) length(fit$classes) else 1),
    keys = is.null(fit$keys) || (is.data.frame(fit$keys) && all(dim(fit$keys) > 0)),
    folds = is_scalar_integerish(fit$folds) && !is.na(fit$folds),
    logits = is_bool(fit$logits) || isTRUE(all.equal(fit$format, 1)),
    about = is.list(fit$about) && is.numeric(fit$about$used)
  )
  if (!all(sound)) {
    stop_damaged(names(sound)[!sound][[1]], call)
  }
}

is_sound_map <- function(map, fit) {
  is_range <- \(x) is_double(x, 2) && isTRUE(x[[1]] <= x[[2]])
  is_finite <- \(x) is.double(x) && all(is.finite(x))
  if (!is.list(map) || !is_finite(map$coefficients) || !is_finite(map$corners)) {
    return(FALSE)
  }
  terms <- if (fit$method == "isotonic") {
    max(length(map$corners), 1)
  } else {
    length(coefficient_terms(fit)$term)
  }
  length(map$coefficients) == terms &&
    (fit$method != "isotonic" || (length(map$corners) == terms && !is.unsorted(map$corners))) &&
    (fit$method != "temperature" || map$coefficients > 0) &&
    all(vapply(map[c("certain_as", "clipped_to", "bounds")], is_range, NA))
}

stop_damaged <- function(part, call) {
  fail(
    "This recalibration is damaged: its {.field {part}} is not as {.fn recalibrate} wrote it.",
    call,
    i = "Read it again from where it was saved, or fit it again."
  )
}

coefficient_terms <- function(fit) {
  if (fit$method != "multinomial") {
    return(list(
      term = switch(
        fit$method,
        intercept = "intercept",
        temperature = "temperature",
        beta = c("intercept", "log(p)", "-log(1 - p)"),
        c("intercept", "slope")
      )
    ))
  }
  others <- fit$classes[-1]
  terms <- c("intercept", sprintf("log(%s / %s)", others, fit$classes[[1]]))
  list(
    class = factor(rep(others, each = length(terms)), fit$classes),
    term = rep(terms, length(others))
  )
}

# Two classes as the chance of the second.
second_share <- function(columns) {
  second <- column_values(columns[[2]])
  total <- column_values(columns[[1]]) + second
  replace(second / total, which(total == 0), 0.5)
}

both_classes <- function(second) {
  c(pmin(1 - second, 1 - .Machine$double.eps), second)
}

class_attributes <- function(values, classes) {
  list(dim = c(length(values) / length(classes), length(classes)), dimnames = list(NULL, classes))
}
