# The installed package tells the linter which names exist.
library(calibins)

files <- list.files(c("R", "tests", "tools", "bench"), "\\.R$", recursive = TRUE, full.names = TRUE)
lints <- do.call(c, lapply(files, lintr::lint))

# lintr does not see a variable that is used only inside the braces of a message.
is_interpolated <- function(lint) {
  name <- sub("^local variable '(.*)' assigned but may not be used$", "\\1", lint$message)
  after <- utils::head(readLines(lint$filename)[-seq_len(lint$line_number)], 15)
  name != lint$message && any(grepl(sprintf("\\{[^\"]*\\b%s\\b[^\"]*\\}", name), after))
}
lints <- Filter(Negate(is_interpolated), lints)

for (lint in lints) {
  writeLines(sprintf("%s:%d: [%s] %s", lint$filename, lint$line_number, lint$linter, lint$message))
}

# R lets a later file replace a function of an earlier one without a word.
lines <- unlist(lapply(list.files("R", full.names = TRUE), readLines))
defined <- sub(" <- .*", "", grep("^[[:alnum:]._]+ <- ", lines, value = TRUE))
writeLines(sprintf("`%s` is defined twice in R/", defined[duplicated(defined)]))

source("tools/circles.R")
circle <- find_circle(file_needs(list.files("R", full.names = TRUE)))
if (!is.null(circle)) {
  writeLines(paste("These files need one another:", paste(circle, collapse = " -> ")))
}
quit(status = length(lints) + anyDuplicated(defined) + length(circle) > 0)
