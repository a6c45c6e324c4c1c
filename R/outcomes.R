# Every type of outcome, under its name.
outcomes <- function() {
  if (is.null(the$outcomes)) {
    all <- list(
      events_outcome(),
      numbers_outcome(),
      survival_outcome(),
      counts_outcome(),
      amounts_outcome()
    )
    the$outcomes <- set_names(all, vapply(all, `[[`, "", "name"))
  }
  the$outcomes
}

# The outcome of a stored result.
outcome_of <- function(about) {
  outcomes()[[about$outcome]]
}

# The values of `type`, with each outcome's usual one before the rest.
type_choices <- function() {
  types <- Filter(length, lapply(outcomes(), `[[`, "types"))
  unique(c("auto", vapply(types, `[[`, "", 1), unlist(types)))
}
