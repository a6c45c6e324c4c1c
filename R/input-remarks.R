# Input that is only suspicious gets a remark.

remark_on <- function(study, source) {
  if (study$type %in% class_types && !isTRUE(study$about$logits)) {
    lapply(study$models, remark_on_totals, source)
  }
  if (!is.null(study$outcome$opposite) && !is_classifier(study) && length(study$series) <= 40) {
    z <- source$directions(study)
    models <- if (any(z < 0)) series_models(study)
    for (k in unique.default(models[z < 0])) {
      remark_on_direction(study$models[[k]], min(z[models == k]), study)
    }
  }
  if (!is.null(study$exposure) && is.null(study$database)) {
    lapply(study$series, remark_on_rates, study)
  }
  study
}

# Many models predict a rate. Such predictions do not grow with the exposure, and come much nearer
# to the outcomes once they are multiplied by it.
remark_on_rates <- function(series, study) {
  # Neighbouring rows are quicker to fetch.
  starts <- round(seq.int(0, study$rows - 25, length.out = 200))
  rows <- if (study$rows > 5000) rep(starts, each = 25) + 1:25 else seq_len(study$rows)
  values <- lapply(list(series$truth, series$estimate, study$exposure), column_values, rows)
  is_usable <- is.finite(Reduce(`+`, values)) & values[[2]] > 0 & values[[3]] > 0
  y <- as.double(values[[1]][is_usable])
  p <- as.double(values[[2]][is_usable])
  exposure <- values[[3]][is_usable]
  if (sum(y > 0) < 10) {
    return(NULL)
  }
  misses <- abs(log(sum(y) / c(sum(p), sum(p * exposure))))
  growth <- stats::cov(log(p), log(exposure)) / stats::var(log(exposure))
  if (isTRUE(misses[[1]] > max(2 * misses[[2]], 0.25)) && !isTRUE(growth > 0.5)) {
    note(
      sprintf("`%s` looks like a rate, ", shorten(study$models[[series$model]]$label, 50)),
      "but `estimate` must be a total, as `truth` is. ",
      sprintf("If it is a rate, multiply it by `%s`.", shorten(study$about$exposure, 50))
    )
  }
}

# Some of a model's classes sum to less than 1, and rightly.
remark_on_totals <- function(model, source) {
  totals <- source$typical_totals(model$columns)
  is_short <- model$has_all_classes && totals[[1]] < 1 - total_slack
  if (isTRUE(totals[[2]] > 1 + total_slack || is_short)) {
    note(sprintf(
      "The classes of `%s` do not sum to 1: rows add up to %s. They are checked as they are.",
      shorten(model$label, 50),
      paste(unique(format_number(totals)), collapse = " to ")
    ))
  }
}

# `z` is the standard errors by which the model's worst series ranks above chance.
remark_on_direction <- function(model, z, study) {
  is_named <- isTRUE(model$is_named_survival)
  if (is_named && z < -2) {
    fail(
      "{list_values(model$label)} is named as survival, and its higher values go with fewer events,
       but {.arg estimate} must be the risk.",
      study$call,
      i = "Use {.code 1 - survival}.",
      i = "If it is the risk, give it another name: {.code estimate = c(risk = x)}."
    )
  }
  if (z < if (is_named) 0 else -3.5) {
    way_out <- if (study$type == "classwise") {
      "check the names of its columns"
    } else if (study$type == "ordinal") {
      "check the order of the levels"
    } else if (isTRUE(study$about$logits)) {
      "change its sign"
    } else {
      paste("use", describe_complement(model))
    }
    note(
      sprintf("The ranking of `%s` runs backwards: ", shorten(model$label, 50)),
      "its higher values go with fewer events. ",
      sprintf("If it predicts %s, %s.", study$outcome$opposite, way_out)
    )
  }
}

# How to ask for one minus a model's column. Its label may be a name that means nothing in the data.
describe_complement <- function(model) {
  expr <- if (!is.null(model$quosure)) quo_squash(model$quosure) else model[["name"]]
  is_code <- is.null(model$quosure) || is.language(expr)
  code <- if (is_code && !is.null(expr)) {
    deparse1(if (is_string(expr)) sym(expr) else expr, backtick = TRUE)
  }
  paste0(
    if (isTRUE(nchar(code) <= 50)) paste0("`1 - (", code, ")`") else "one minus it",
    if (isTRUE(model$names_event)) ", and name the `event`"
  )
}
