# The R side of every call into Rust.

# 0 leaves the choice to the core.
thread_count <- function(call) {
  threads <- getOption("calibins.threads")
  if (is.null(threads)) {
    # R CMD check allows two.
    return(if (nzchar(Sys.getenv("_R_CHECK_LIMIT_CORES_"))) 2L else 0L)
  }
  check_whole(threads, 1, 1024, call, arg = "options(calibins.threads)")
  as.integer(threads)
}

from_core <- function(result, call, rules = NULL) {
  if (!inherits(result, "calibins_failure")) {
    return(result)
  }
  switch(
    result$cause,
    # A time limit is an error.
    interrupted = if (is.null(result$error)) interrupt() else stop(result$error),
    assumption = abort("The input is not as assumed.", "calibins_assumption"),
    survey = fail(
      "Stopped while the survey package computed a variance.",
      call,
      parent = result$error
    ),
    memory = fail("There is not enough memory for this job.", call),
    edges = stop_outside_edges(rules[[result$rule]], result$range, call)
  )
}

# The columns of a frame (src/frame.rs), with its labels as text.
read_frame <- function(frame) {
  lapply(frame, \(column) attr(column, "labels")[column] %||% column)
}

# Which of `n` rows each of the core's results belongs to, as key columns.
result_keys <- function(input, group, series) {
  keys <- if (!is.null(input$groups)) as.list(vec_slice(input$groups$keys, group))
  field <- \(name) unlist(lapply(input$series, `[[`, name))[series]
  keys[["model"]] <- keys[["model"]] %||% as_factor(field("model"), input$models)
  if (!is.null(input$classes)) {
    keys$class <- as_factor(field("class"), input$classes)
  }
  if (input$outcome == "survival") {
    keys$horizon <- field("horizon")
  }
  keys
}

as_factor <- function(codes, levels) {
  attributes(codes) <- list(levels = levels, class = "factor")
  codes
}

# The first call into Rust sets memory aside, which must not wait until there is none.
.onLoad <- function(libname, pkgname) {
  core_lookalikes(character())
}
