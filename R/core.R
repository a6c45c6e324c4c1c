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
  if (!is.object(result) || !inherits(result, "calibins_failure")) {
    return(result)
  }
  switch(
    result$cause,
    # A time limit is an error.
    interrupted = if (is.null(result$error)) interrupt() else stop(result$error),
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
decode_labels <- function(frame) {
  for (i in seq_along(frame)) {
    labels <- attr(frame[[i]], "labels")
    if (!is.null(labels)) {
      frame[[i]] <- labels[frame[[i]]]
    }
  }
  frame
}

as_factor <- function(codes, levels) {
  attributes(codes) <- list(levels = levels, class = "factor")
  codes
}

# The first call into Rust sets memory aside, which must not wait until there is none. Nor must
# loading what the core calls.
.onLoad <- function(libname, pkgname) {
  list(show_core_progress, draw_core_progress, end_core_progress, clear_core_progress)
  is_interactive()
  core_lookalikes(character())
}

stop_outside_edges <- function(rule, range, call) {
  arg <- if (rule$method == "breaks") "breaks" else "range"
  span <- \(x) paste(format_places(on_axis(x, temporal_axis(rule[[arg]])), 15), collapse = " to ")
  fail(
    "{.arg {arg}} must cover every value that is binned.",
    call,
    x = paste0(
      "The edges run from ",
      span(range(rule[[arg]])),
      ", but the values from ",
      span(range),
      "."
    )
  )
}

# What is worked out once, or passed between methods.
the <- new_environment()
