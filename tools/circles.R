# The files of R/ must form layers: none may need, however indirectly, a file that needs it.

# For each file, the other files whose definitions it uses.
file_needs <- function(paths) {
  assignments <- lapply(paths, function(path) {
    Filter(\(code) rlang::is_call(code, "<-") && is.name(code[[2]]), parse(path))
  })
  code <- unlist(assignments)
  homes <- rep(paths, lengths(assignments))
  defined <- vapply(code, \(code) as.character(code[[2]]), "")
  uses <- \(code) codetools::findGlobals(rlang::new_function(NULL, code[[3]]))
  needs <- function(path) {
    used <- suppressWarnings(unlist(lapply(code[homes == path], uses)))
    setdiff(homes[defined %in% used], path)
  }
  lapply(rlang::set_names(paths), needs)
}

# The files along one circle, or NULL.
find_circle <- function(needs) {
  # What is left once the layers are peeled off from below all leads into a circle.
  repeat {
    needs <- lapply(needs, intersect, names(needs))
    if (all(lengths(needs) > 0)) {
      break
    }
    needs <- needs[lengths(needs) > 0]
  }
  walk <- names(needs)[1]
  while (length(needs) > 0 && anyDuplicated(walk) == 0) {
    walk <- c(walk, needs[[walk[[length(walk)]]]][[1]])
  }
  if (length(needs) > 0) walk[match(walk[[length(walk)]], walk):length(walk)]
}
