# Writes the fixtures of the core's tests, from other packages and from published formulas. Nothing
# here may call calibins. From the repository's root:
#
#   Rscript tools/core-fixtures/write.R [topic ...]
library(survival)

source("tests/testthat/helper-reference.R")
for (part in c("cases", "precision", "neighbours", "censoring")) {
  source(sprintf("tools/core-fixtures/%s.R", part))
}

topics <- c("bins", "fits", "metrics", "chance", "paths", "curves", "comparisons", "repairs")
for (topic in topics) {
  source(sprintf("tools/core-fixtures/%s.R", topic))
}

fixture <- \(name) sprintf("src/rust/core/tests/reference/fixtures/%s.txt", name)
numbers <- \(values) paste(sprintf("%.10g", as.double(values)), collapse = " ")

# The lines of one subject: its name, a field's name, the relative tolerance and the values.
facts <- function(subject, ..., tolerance = 1e-6) {
  fields <- Filter(length, list(...))
  paste(subject, names(fields), tolerance, vapply(fields, numbers, ""), recycle0 = TRUE)
}

# Lines for each scenario, which `scenario()` and its twin in Rust turn into cases.
across <- function(names, lines) {
  unlist(lapply(names, function(name) {
    set.seed(1)
    d <- scenario(name)
    found <- lines(d)
    # Where hazards of censoring differ, the core's influences are right only to first order.
    is_loose <- d$has("modelled") & !grepl(" observed |^(oe_ratio|brier|auc|slope) value ", found)
    paste(name, ifelse(is_loose, sub(" 1e-0[56] ", " 0.005 ", found), found))
  }))
}

writeLines(paste(names(cases), vapply(cases, numbers, "")), fixture("cases"))
asked <- commandArgs(trailingOnly = TRUE)
for (topic in if (length(asked) > 0) asked else topics) {
  writeLines(match.fun(paste0(topic, "_fixture"))(), fixture(topic))
}
