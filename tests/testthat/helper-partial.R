# A partial match in the package's code fails the test. Those of other packages are passed over.

test_that <- function(desc, code) {
  guarded <- rlang::expr(withCallingHandlers(!!substitute(code), warning = !!on_partial_match))
  rlang::inject(testthat::test_that(!!desc, !!call("{", guarded)), parent.frame())
}

on_partial_match <- function(cnd) {
  if (grepl("^partial (argument )?match of", conditionMessage(cnd))) {
    if (grepl(as_text(conditionCall(cnd)), package_text, fixed = TRUE)) {
      stop(conditionMessage(cnd), " in ", deparse1(conditionCall(cnd)), call. = FALSE)
    }
    invokeRestart("muffleWarning")
  }
}

as_text <- function(code) {
  gsub("\\s", "", deparse1(code))
}

# It takes a second to write out, and most files meet no partial match.
delayedAssign(
  "package_text",
  as_text(Filter(
    \(object) is.function(object) || is.vector(object),
    as.list(asNamespace("calibins"))
  ))
)
