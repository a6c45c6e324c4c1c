# Writes the generated files: R/extendr-wrappers.R, NAMESPACE and man/.
# The wrappers come from the installed library, laid out as rextendr does.

library <- system.file("libs", package = "calibins", mustWork = TRUE)
dll <- dyn.load(file.path(library, paste0("calibins", .Platform$dynlib.ext)))
code <- .Call("wrap__make_calibins_wrappers", TRUE, "calibins", PACKAGE = "calibins")
lines <- strsplit(code, "\n", fixed = TRUE)[[1]]
writeLines(
  c(lines[1], "", "# nolint start", "", lines[-1], "", "# nolint end"),
  "R/extendr-wrappers.R"
)

roxygen2::roxygenise(load_code = "installed")
