# What segments are made of.
#
# A column is a list of its `text` as R code, the `env` of that code, and in memory its `value`.
# A feature has that `text`, what src/rust/src/segments.rs reads, and:
#
# write         function(values), which gives cuts or levels as R code
# codes         for one with an order, all its values, if a range is to be written as a set
# has_missing   function(), which tells whether any value is
# nan_test      for one with NaN in a database, where is.na() misses it, the code that finds it

# The columns of the `features`, and for each field of `estimate` its columns as `estimates`.
select_features <- function(quosure, quosures, mask, study) {
  call <- study$call
  expr <- quo_get_expr(quosure)
  parts <- if (is_call(expr, "c")) as.list(expr)[-1] else list(expr)
  # To negate a feature would change nothing, so a minus leaves columns out.
  fields <- if (any(vapply(parts, is_call, NA, "-", n = 1))) {
    tidyselect_fields(quosure, "features", mask, call)
  } else {
    select_fields(quosure, "features", mask, study$rows, call)
  }
  features <- lapply(without_outcome(fields, quosures, study), split_field, is.null(mask))
  features <- unlist(features, recursive = FALSE)
  estimates <- select_fields(quosures$estimate, "estimate", mask, study$rows, call)
  estimates <- lapply(estimates, split_field, FALSE)
  texts <- texts_of(features)
  known <- c(unlist(lapply(estimates, texts_of)), name_text(study$groups$by))
  features <- features[!texts %in% known & !duplicated(texts)]
  if (is.null(study$database)) {
    lapply(features, check_feature_size, study)
  }
  exposure <- if (!is.null(study$exposure)) {
    field_text(evaluate_field(quosures$exposure, "exposure", mask, study$call))
  }
  list(features = features, estimates = estimates, exposure = exposure)
}

# Weights and counts may follow from the outcome, and a cluster is never in both parts of the data.
without_outcome <- function(fields, quosures, study) {
  others <- quosures[intersect(
    c("truth", "weights", "counts", "cluster"),
    names(quosures)
  )]
  taken <- c(
    unlist(lapply(others, column_mentions)),
    unlist(study$about[c("truth", "weights", "cluster")])
  )
  left_out <- character()
  for (i in seq_along(fields)) {
    field <- fields[[i]]
    if (is.data.frame(field$value) && !is.null(field$quosure)) {
      left_out <- c(left_out, intersect(names(field$value), taken))
      fields[[i]]$value <- as.data.frame(field$value)[!names(field$value) %in% taken]
    } else if (field$name %in% taken) {
      left_out <- c(left_out, field$name)
      fields[i] <- list(NULL)
    }
  }
  if (length(left_out) > 0) {
    names <- list_values(valid_text(left_out), quote = FALSE)
    note("Left out of `features`, as part of the outcome or the design: ", names, ".")
  }
  Filter(length, fields)
}

# The names in an argument, also those that it gives as text.
column_mentions <- function(quosure) {
  expr <- quo_get_expr(quosure)
  c(all.vars(expr), extracted_name(expr, quo_get_env(quosure)), if (is_string(expr)) expr)
}

texts_of <- function(columns) {
  vapply(columns, `[[`, "", "text")
}

# The columns of a field. Those of a data frame or matrix that `is_data` go by their own names.
split_field <- function(field, is_data) {
  value <- field$value
  text <- field_text(field)
  env <- if (is.null(field$quosure)) base_env() else quo_get_env(field$quosure)
  column <- \(text, value) list(text = text, value = value, env = env, field = field)
  if (length(dim(value)) != 2) {
    return(list(column(text, value)))
  }
  names <- colnames(value)
  is_named <- !is.null(names) && !anyNA(names) && all(nzchar(names)) && !anyDuplicated(names)
  lapply(seq_len(ncol(value)), function(j) {
    index <- if (is_named) string_text(names[[j]]) else j
    own <- if (is_named && is_data) {
      name_text(names[[j]])
    } else {
      sprintf(if (is.data.frame(value)) "%s[[%s]]" else "%s[, %s]", text, index)
    }
    # A column of a plain matrix of numbers is read where it is.
    is_bare <- is.numeric(value) && !is.object(value)
    column(
      own,
      if (is.data.frame(value)) {
        value[[j]]
      } else if (is_bare) {
        I(list(value, j))
      } else {
        value[, j]
      }
    )
  })
}

field_text <- function(field) {
  if (is.null(field$quosure)) {
    return(name_text(field$name))
  }
  expr <- quo_squash(field$quosure)
  lines <- deparse(expr, 500L, backtick = TRUE, nlines = 2L, control = c("keepInteger", "keepNA"))
  if (length(lines) > 1 || !is.language(expr)) {
    # The values themselves were written into the call.
    return(name_text(field$label))
  }
  is_operator <- is.call(expr) && is.name(expr[[1]]) && !is_call(expr, c("$", "[", "[[", "("))
  if (is_operator && make.names(expr[[1]]) != expr[[1]]) paste0("(", lines, ")") else lines
}

is_matrix_column <- function(value) {
  inherits(value, "AsIs") && is.list(value) && length(value) == 2 && is.matrix(value[[1]])
}

check_feature_size <- function(column, study) {
  size <- NROW(if (is_matrix_column(column$value)) column$value[[1]] else column$value)
  if (size != study$rows) {
    fail(
      "{feature_name(column)} has {count_of(size, 'value')}, for {count_of(study$rows, 'row')}.",
      study$call
    )
  }
}

feature_name <- function(column) {
  field_name(list(arg = "features", label = gsub("^`|`$", "", column$text, perl = TRUE)))
}

as_feature <- function(column, call, is_remote = FALSE) {
  value <- column$value
  if (is_matrix_column(value)) {
    return(number_feature(unclass(value), column$text))
  }
  value <- if (inherits(value, "POSIXlt")) as.POSIXct(value) else value
  is_vector <- typeof(value) %in% c("logical", "integer", "double", "character")
  if (!is_vector || length(value) != NROW(value) || (is_remote && is_duration(value))) {
    fail(
      "{feature_name(column)} must be numbers, a factor, text, logical, dates or times, not
       {describe(value)}.",
      call,
      i = "Convert it, or leave it out of {.arg features}."
    )
  }
  feature <- typed_feature(value, column$text, call, is_remote)
  # A sample may lack the missing values that its table has.
  if (is_remote) replace(feature, "has_missing", list(\() TRUE)) else feature
}

typed_feature <- function(value, text, call, is_remote) {
  if (inherits(value, "haven_labelled_spss")) {
    # Its codes for missing compare as numbers, so they are taken as numbers throughout.
    text <- sprintf("unclass(%s)", text)
  }
  if (is.factor(value)) {
    factor_feature(value, text)
  } else if (is.character(value)) {
    found <- distinct_values(as.vector(unclass(value)), call)
    kind <- if (are_iso_dates(found$values)) "rank" else "levels"
    ranked_feature(found$values, found$codes, text, kind, string_text)
  } else if (is.logical(value)) {
    new_feature(value, text, "rank", \(codes) as.character(codes == 1), codes = 0:1)
  } else if (is_date(value)) {
    new_feature(value, text, "rank", date_text)
  } else if (is_time(value)) {
    time_feature(value, text, is_remote)
  } else if (inherits(value, "integer64")) {
    long_feature(value, text, is_remote)
  } else {
    # Other classes of number may refuse to be compared with a plain one.
    is_plain <- !is.object(value) || inherits(value, c("difftime", "haven_labelled", "AsIs"))
    number_feature(value, if (is_plain) text else sprintf("as.vector(unclass(%s))", text))
  }
}

# Dates and times that are all written alike, from the year down, sort as text in any collation.
are_iso_dates <- function(x) {
  x <- x[!is.na(x) & nzchar(x)]
  pattern <- "^[0-9]{4}-(0[1-9]|1[0-2])(-[0-3][0-9]([ T][0-9:.]+(Z|[+-][0-9:]+)?)?)?$"
  are_dates <- \(x) all(grepl(pattern, x, perl = TRUE, useBytes = TRUE))
  if (length(x) <= 2 || !are_dates(x[[1]]) || !are_dates(x)) {
    return(FALSE)
  }
  shapes <- unique(chartr("123456789", "000000000", x))
  all(startsWith(shapes[[which.max(nchar(shapes))]], shapes))
}

new_feature <- function(values, text, kind, write, ...) {
  has_missing <- \() anyNA(column_values(unclass(values)))
  list(values = values, text = text, kind = kind, write = write, has_missing = has_missing, ...)
}

number_feature <- function(values, text) {
  new_feature(values, text, "number", number_text)
}

factor_feature <- function(value, text) {
  levels <- levels(value)
  if (anyNA(levels)) {
    # is.na() does not see a level that is NA.
    text <- sprintf("as.character(%s)", text)
    value <- factor(value, levels[!is.na(levels)], exclude = NA)
    levels <- levels(value)
  }
  write <- \(codes) string_text(levels[codes])
  if (is.ordered(value)) {
    new_feature(value, text, "rank", write, codes = seq_along(levels))
  } else {
    new_feature(value, text, "levels", write, size = length(levels))
  }
}

# Numbers the `distinct` values in order, so that the order of the rows does not matter.
ranked_feature <- function(distinct, codes, text, kind, write) {
  ranks <- vctrs::vec_rank(valid_keys(distinct), ties = "dense", incomplete = "na")
  of_rank <- \(wanted) write(distinct[match(wanted, ranks)])
  new_feature(ranks[codes], text, kind, of_rank, size = max(ranks, 0, na.rm = TRUE))
}

valid_keys <- function(x) {
  if (is.character(x)) replace(valid_text(x), is.na(x), NA) else x
}

time_feature <- function(value, text, is_remote) {
  zone <- attr(value, "tzone")[1]
  zone <- if (is_remote || !isTRUE(nzchar(zone))) "UTC" else zone
  latest <- .POSIXct(max(unclass(value), 0, na.rm = TRUE), zone)
  offset <- if (is.finite(latest)) as.POSIXlt(latest)$gmtoff
  # dbplyr leaves to R only what is marked as local.
  write <- \(cut) sprintf(if (is_remote) "local(%s)" else "%s", time_text(cut, zone))
  new_feature(value, text, "time", write, offset = if (isTRUE(offset != 0)) offset else 0)
}

long_feature <- function(value, text, is_remote) {
  numbers <- suppressWarnings(bit64::as.double.integer64(value))
  if (is_remote || max(abs(numbers), 0, na.rm = TRUE) < 1e15) {
    return(number_feature(numbers, text))
  }
  write <- \(cut) sprintf("bit64::as.integer64(\"%s\")", as.character(cut))
  ranked_feature(value, seq_along(value), text, "rank", write)
}

# A series' prediction, under whichever expression of the `estimates` gives its values.
prediction_feature <- function(series, estimates, exposure, study) {
  rows <- which(as.logical(utils::head(series$usable %||% rep(TRUE, 50), study$rows)))
  rows <- utils::head(rows[rows <= study$rows], 50)
  at_rows <- \(values) {
    if (is.list(values)) values[[1]][rows, values[[2]]] else as.vector(unclass(values[rows]))
  }
  is_fit <- function(column) {
    value <- column$value
    is_matrix_column(value) || (is.numeric(value) && length(value) == study$rows)
  }
  estimates <- lapply(estimates, \(columns) Filter(is_fit, columns))
  # A classifier's columns are one field, or a field each.
  sets <- c(estimates, list(unlist(estimates[lengths(estimates) == 1], recursive = FALSE)))
  own <- (if (!is_classifier(study)) series$logit) %||% series$estimate
  wanted <- at_rows(own)
  model <- study$models[[series$model]]
  write <- function(texts) {
    if (study$type != "ordinal") {
      prediction_texts(texts, study)
    } else if (setequal(model$places, seq_along(texts))) {
      upper_tail_text(texts[model$places], series, study)
    }
  }
  values_of_own <- if (is.null(exposure)) own else column_values(own) / as.vector(study$exposure)
  for (columns in sets[lengths(sets) > 0]) {
    probes <- lapply(columns, \(column) at_rows(column$value))
    names(probes) <- paste0("v", seq_along(probes))
    values <- lapply(write(names(probes)), \(x) eval(str2lang(x), probes))
    found <- Position(\(x) isTRUE(all(x == wanted | abs(x - wanted) < 1e-7)), values)
    if (!is.na(found)) {
      return(number_feature(values_of_own, rate_text(write(texts_of(columns))[[found]], exposure)))
    }
  }
  number_feature(values_of_own, ".predicted")
}

rate_text <- function(text, exposure) {
  if (is.null(exposure)) text else sprintf("(%s / %s)", text, exposure)
}

# The chance of a series' level or a higher one, or its log-odds, from the `texts` of all in order.
upper_tail_text <- function(texts, series, study) {
  is_above <- seq_along(texts) >= match(series$class, study$models[[series$model]]$classes)
  total <- \(texts) sprintf("(%s)", paste(texts, collapse = " + "))
  if (!isTRUE(study$about$logits)) {
    return(total(rev(texts[is_above])))
  }
  terms <- sprintf("exp(%s)", texts)
  sprintf("(log%s - log%s)", total(terms[is_above]), total(terms[!is_above]))
}

# From those of one model's columns, the expressions that order the cases as its series do.
prediction_texts <- function(texts, study) {
  is_softmax <- isTRUE(study$about$logits) && length(texts) > 1 && study$type %in% class_types
  exponentials <- \(texts) paste0("exp(", texts, ")", collapse = " + ")
  top <- sprintf("pmax(%s)", toString(texts))
  if (!is_softmax && !is_classifier(study)) {
    texts
  } else if (length(texts) > 30) {
    character()
  } else if (!is_classifier(study)) {
    vapply(
      seq_along(texts),
      \(j) sprintf("(%s - log(%s))", texts[[j]], exponentials(texts[-j])),
      ""
    )
  } else if (is_softmax) {
    sprintf("(exp(%s) / (%s))", top, exponentials(texts))
  } else {
    top
  }
}
