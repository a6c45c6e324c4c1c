# Where every export starts:
#
#   arguments -> fields -> a source (frame, survey or database) -> resolve() -> a study

# `bins` are those that will be asked for, if any.
read_study <- function(data, quosures, settings, call, bins = NULL) {
  absent <- c("truth", "estimate")[c(is.null(quosures$truth), is.null(quosures$estimate))]
  if (length(absent) > 0) {
    fail("{.arg {absent}} must be supplied.", call, i = vectors_hint)
  }
  data <- rethrow(data, "Can't evaluate {.arg data}.", call)
  force(settings)
  if (inherits(data, "tune_results")) {
    data <- tuning_predictions(data, call)
  }
  if (is.null(data) || is.data.frame(data)) {
    frame_study(data, quosures, settings, call, bins)
  } else if (inherits(data, c("survey.design", "svyrep.design"))) {
    survey_study(data, quosures, settings, call)
  } else if (is_lazy(data)) {
    database_study(data, quosures, settings, call)
  } else {
    fail(
      "{.arg data} must be a data frame, a survey design or a database table,
       not {describe(data)}.",
      call,
      i = vectors_hint
    )
  }
}

vectors_hint <- "Without a data frame, name the vectors: {.code truth = y, estimate = p}."

# As `enquos()`, under the arguments' names and without those that are NULL or missing.
enquo_given <- function(...) {
  env <- parent.frame()
  args <- substitute(list(...))
  # Most are left at NULL, which is quicker to see than to capture.
  written <- eval(call("substitute", args), env, NULL)
  quosures <- list()
  for (i in 1 + seq_len(...length())) {
    if (!is.null(written[[i]])) {
      quosure <- eval(as.call(list(enquo, args[[i]])), env, NULL)
      is_name <- is.name(written[[i]]) && nzchar(written[[i]])
      if (is_name || (!quo_is_null(quosure) && !quo_is_missing(quosure))) {
        quosures[[as.character(args[[i]])]] <- quosure
      }
    }
  }
  quosures
}
