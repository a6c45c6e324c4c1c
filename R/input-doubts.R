# Input that could be read in two ways is refused. Input that is only suspicious gets a remark.

# Fractions beside probabilities may be numbers, or events in disguise.
check_not_events <- function(truth, design, estimates, context) {
  is_share <- \(field) is_probability(field$profile)
  if (!is_share(truth) || !all(vapply(estimates, is_share, NA))) {
    return(NULL)
  }
  if (context$has_only_halves(truth, context)) {
    fail(
      "{field_name(truth)} has 0.5 among outcomes of 0 and 1.",
      context$call,
      i = "To count a draw as no win, use {.code truth = {truth$label} == 1}. To leave draws out,
           filter their rows.",
      i = "To count it as half a win, use {.code type = \"continuous\"}."
    )
  }
  if (!is.null(design$counts)) {
    fail(
      "{field_name(truth)} has shares, and {.arg counts} would repeat each as it is.",
      context$call,
      i = "For shares of so many trials, leave out {.arg counts} and use
           {.code truth = round(cbind(share * trials, (1 - share) * trials))}.",
      i = "If it is a number, use {.code type = \"continuous\"}."
    )
  }
}

has_only_halves <- function(truth, context) {
  are_halves <- \(x) all(x == 0 | x == 0.5 | x == 1, na.rm = TRUE)
  x <- truth$value
  if (!is.null(context$present)) {
    x <- x[as.logical(context$present)]
  }
  are_halves(utils::head(x, 1000)) && are_halves(x)
}

remark_on <- function(input, context) {
  if (isTRUE(input$about$type %in% c("classwise", "confidence", "top_label"))) {
    remark_on_totals(input, context)
  }
  if (
    isTRUE(input$about$type %in% c("binary", "survival", "classwise")) && length(input$series) <= 40
  ) {
    remark_on_direction(input, context$directions(input))
  }
  input
}

# Some of a model's classes sum to less than 1, and rightly.
remark_on_totals <- function(input, context) {
  models <- vapply(input$series, `[[`, 0L, "model")
  for (series in input$series[!duplicated(models) & !context$logits]) {
    totals <- context$total_range(series$model_columns, context, roughly = TRUE)
    has_all <- length(series$model_columns) >= input$levels
    if (isTRUE(totals[[2]] > 1 + total_slack || (has_all && totals[[1]] < 1 - total_slack))) {
      note(
        "The classes of `",
        shorten(input$models[[series$model]], 50),
        "` do not sum to 1: rows add up to ",
        paste(unique(format_number(totals)), collapse = " to "),
        ". They are checked as they are."
      )
    }
  }
}

# For each series, how many standard errors its ranking is above chance.
directions <- function(input) {
  found <- matrix(from_core(core_directions(input), input$call), 2)
  found[1, ] * sqrt(found[2, ])
}

remark_on_direction <- function(input, z) {
  if (all(z >= 0)) {
    return(NULL)
  }
  for (series in input$series[z < -2 & input$outcome == "survival"]) {
    label <- input$models[[series$model]]
    if (series$is_named_survival) {
      fail(
        "{list_values(label)} is named as survival, and its higher values go with fewer events, but
         {.arg estimate} must be the risk.",
        input$call,
        i = "Use {.code 1 - survival}.",
        i = "If it is the risk, give it another name: {.code estimate = c(risk = x)}."
      )
    }
  }
  is_named <- vapply(input$series, \(series) isTRUE(series$is_named_survival), NA)
  models <- unique(vapply(input$series[z < ifelse(is_named, 0, -3.5)], `[[`, 0L, "model"))
  for (model in models) {
    label <- shorten(input$models[[model]], 50)
    code <- Find(\(series) series$model == model, input$series)$complement_code()
    other <- if (input$outcome == "survival") "survival" else "another level"
    way_out <- if (input$about$type == "classwise") {
      "check the names of its columns"
    } else if (isTRUE(input$about$logits)) {
      "change its sign"
    } else {
      paste("use", code)
    }
    note(
      "The ranking of `",
      label,
      "` runs backwards: its higher values go with fewer events. ",
      "If it predicts ",
      other,
      ", ",
      way_out,
      "."
    )
  }
}

is_named_survival <- function(model) {
  # A name that the user gave in `c()` overrides the column's.
  names <- c(model$label, if (length(model$columns) > 1 || is.matrix(model$value)) model$names)
  !isTRUE(model$complement) &&
    !isTRUE(model$is_risk) &&
    any(grepl("surv|alive|free|^s[_.]?(t|hat|[0-9]+y?)?$", valid_text(names), ignore.case = TRUE))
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
