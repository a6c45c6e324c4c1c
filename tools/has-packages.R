# Usage: Rscript has-packages.R DESCRIPTION FIELD
# Fails unless this R has the Imports and FIELD's packages, in versions that will do.

arguments <- commandArgs(trailingOnly = TRUE)
fields <- read.dcf(arguments[[1]], unique(c("Depends", "Imports", arguments[[2]])))
for (entry in trimws(unlist(strsplit(fields, ",")))) {
  name <- sub("[ (].*", "", entry)
  found <- if (name == "R") getRversion() else packageVersion(name)
  stopifnot(entry == name || found >= gsub(".*>= *|\\)", "", entry))
}
