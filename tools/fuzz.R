# Usage: Rscript tools/fuzz.R CALLS
# The long run of tests/testthat/test-fuzz.R. Prints each kind of fault with seeds that show it.

library(calibins)
helpers <- new.env(parent = asNamespace("calibins"))
invisible(testthat::source_test_helpers("tests/testthat", helpers))
options(calibins.threads = 1)

seeds <- seq_len(as.numeric(commandArgs(trailingOnly = TRUE)))
outcomes <- unlist(parallel::mclapply(
  split(seeds, (seeds - 1) %/% 500),
  helpers$fuzz,
  mc.cores = 2
))
stopifnot("a worker crashed" = length(outcomes) == length(seeds))
kinds <- sort(table(outcomes), decreasing = TRUE)
examples <- vapply(names(kinds), \(kind) toString(utils::head(which(outcomes == kind), 6)), "")
writeLines(sprintf("%6d %s (seeds %s)", kinds, names(kinds), examples))
quit(status = !all(outcomes %in% c("result", "refused")))
