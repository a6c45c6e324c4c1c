# What a stored recalibration holds, and how one of an earlier format is read.
#
# Format 2 has a map for each group in `maps` (core/src/recalibrate/map.rs).
# It may have `expressions` (recalibrate-expressions.R), and a `fallback`: the `map` of all groups,
# with the `keys` of those that had no fit and their `reasons`. A map may lack `std_errors`.
# A fit of totals over an `exposure` names that column, and its maps are of rates.
# With folds it has `fitted` or `held_out` (recalibrate-folds.R).
# Format 1 had a vector of `parameters` for each.

recalibration_format <- 2L

class_repairs <- c("temperature", "vector", "multinomial")

# Are two classes repaired as the chance of the second?
is_event_repair <- function(outcome, method) {
  outcome == "classes" && !method %in% class_repairs
}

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

# The fit in today's format, with the `traits` that predicting asks of it.
read_fit <- function(fit, call) {
  # Checking takes longer than predicting a few cases, so the last sound fit is remembered.
  fit <- unclass(fit)
  fit[c("fitted", "held_out", "bins")] <- NULL
  if (!identical(fit, the$last_fit$given)) {
    the$last_fit <- list(given = fit, read = with_traits(check_fit(fit, call)))
  }
  the$last_fit$read
}

with_traits <- function(fit) {
  outcome <- outcome_of(fit)
  as_event <- is_event_repair(fit$outcome, fit$method)
  fit$traits <- list(
    method = core_method(fit$method, fit$outcome),
    # The groups' maps, and then any fallback.
    maps = c(fit$maps, unname(fit$fallback["map"])),
    as_event = as_event,
    is_probability = fit$outcome == "classes" || outcome$is_probability,
    is_rate = isTRUE(outcome$is_rate),
    # Only the fits of events read logits as they are.
    of_logits = isTRUE(fit$logits) && (as_event || isTRUE(outcome$is_binary)),
    # One factor repairs a total as it does a rate.
    needs_exposure = !is.null(fit[["exposure"]]) && fit$method != "scale"
  )
  fit
}

check_fit <- function(fit, call) {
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
  if (!is.null(fit$fallback) && !(is.list(fit$fallback) && is_sound_map(fit$fallback$map, fit))) {
    stop_damaged("fallback", call)
  }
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
    exposure = is.null(fit[["exposure"]]) || is_string(fit[["exposure"]]),
    columns = is_character(fit$columns, if (is_classes) length(fit$classes) else 1),
    keys = is.null(fit$keys) ||
      (is.data.frame(fit$keys) && all(dim(fit$keys) >= c(is.null(fit$fallback), 1))),
    expressions = is.null(fit$expressions) ||
      (is.list(fit$expressions) && all(vapply(fit$expressions, is_named_text, NA))),
    shadowed = is.null(fit$shadowed) ||
      (is.list(fit$shadowed) && all(vapply(fit$shadowed, is_named_text, NA))),
    folds = is_scalar_integerish(fit$folds) && !is.na(fit$folds),
    logits = is_bool(fit$logits) || isTRUE(all.equal(fit$format, 1)),
    about = is.list(fit$about) && is.numeric(fit$about$used)
  )
  if (!all(sound)) {
    stop_damaged(names(sound)[!sound][[1]], call)
  }
}

is_named_text <- function(x) {
  is.character(x) && !anyNA(x) && all(have_name(x))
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
    length(map$std_errors) %in% c(0, terms) &&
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
  if (fit$method == "vector") {
    return(list(
      class = factor(rep(fit$classes, each = 2), fit$classes),
      term = rep(c("bias", "scale"), length(fit$classes))
    ))
  }
  if (fit$method != "multinomial") {
    return(list(
      term = switch(
        fit$method,
        intercept = "intercept",
        scale = "scale",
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

both_classes <- function(second, classes) {
  values <- cbind(pmin(1 - second, 1 - .Machine$double.eps), second)
  dimnames(values) <- list(NULL, classes)
  values
}

class_columns <- function(fit, names, call) {
  found <- match(fit$columns, names)
  if (anyNA(found)) {
    found <- match(seq_along(fit$classes), named_levels(names %||% "", fit$classes))
  }
  if (anyNA(found)) {
    fail("{.arg new_data} has no column named for {list_values(fit$classes[is.na(found)])}.", call)
  }
  found
}
