# Progress, for a person who waits. A loop in R counts its steps, and the core's work gets a
# spinner. Only the outermost of them is shown.

# A function to call after some steps of a loop in the caller.
track_progress <- function(name, total = NA, frame = caller_env()) {
  if (!is_interactive()) {
    return(\(steps = 1) NULL)
  }
  outer <- loop_bar()
  if (!is.null(outer)) {
    return(\(steps = 1) cli::cli_progress_update(0, id = outer))
  }
  # The call may have been long in coming here.
  wait <- progress_wait() - seconds_worked()
  local_options(cli.progress_show_after = max(wait, 0))
  bar <- cli::cli_progress_bar(name, total = total, auto_terminate = FALSE, .envir = frame)
  frame$.calibins_bar <- bar
  \(steps = 1) cli::cli_progress_update(steps, id = bar)
}

# As `lapply()`.
map_with_progress <- function(x, name, f) {
  advance <- track_progress(name, length(x))
  lapply(x, function(element) {
    found <- f(element)
    advance()
    found
  })
}

loop_bar <- function() {
  for (frame in sys.frames()) {
    if (!is.null(frame$.calibins_bar)) {
      return(frame$.calibins_bar)
    }
  }
}

progress_wait <- function() {
  getOption("cli.progress_show_after", 2)
}

# The seconds since this was first asked during the user's call, which may use the core many times.
seconds_worked <- function() {
  is_ours <- \(i) identical(topenv(environment(sys.function(i))), topenv())
  frame <- sys.frame(Find(is_ours, seq_len(sys.nframe())))
  now <- proc.time()[["elapsed"]]
  frame$.calibins_started <- frame$.calibins_started %||% now
  now - frame$.calibins_started
}

# The core calls this by name every 40 ms of a job, and then `end_core_progress()`. Both run apart
# from the caller's handlers, so that nothing can jump through Rust's frames. An interrupt that came
# meanwhile could leave an option set or a bar half made, so it must wait.
show_core_progress <- function() {
  suspendInterrupts(draw_core_progress())
}

end_core_progress <- function() {
  suspendInterrupts(clear_core_progress())
}

draw_core_progress <- function() {
  if (!is_interactive() || are_messages_suppressed()) {
    return(NULL)
  }
  bar <- loop_bar()
  if (!is.null(bar)) {
    return(cli::cli_progress_update(0, id = bar))
  }
  seconds <- seconds_worked()
  if (seconds >= progress_wait()) {
    is_new <- is.null(the$spinner)
    local_options(cli.progress_show_after = 0)
    the$spinner <- the$spinner %||%
      cli::cli_progress_bar(
        format = "{cli::pb_spin} Computing, {cli::pb_status}",
        current = FALSE,
        .auto_close = FALSE
      )
    cli::cli_progress_update(status = sprintf("%.0fs", seconds), id = the$spinner, force = is_new)
  }
}

clear_core_progress <- function() {
  spinner <- the$spinner
  the$spinner <- NULL
  if (!is.null(spinner)) {
    cli::cli_progress_done(spinner)
  }
}

are_messages_suppressed <- function() {
  any(vapply(seq_len(sys.nframe()), \(i) identical(sys.function(i), suppressMessages), NA))
}
