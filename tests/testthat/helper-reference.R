# Slow, obvious versions of what the package computes.

reference_quantile_bins <- function(x, n, ties = "keep", weights = rep(1, length(x))) {
  size <- length(x)
  if (ties == "keep" && length(unique(x)) <= n) {
    return(match(x, sort(unique(x))))
  }
  n <- min(n, size)
  ranks <- cumsum(size %/% n + (seq_len(n) <= size %% n))[-n]
  if (ties == "split") {
    return(findInterval(rank(x, ties.method = "first"), ranks + 1) + 1L)
  }
  values <- sort(unique(x))
  ends <- c(0, cumsum(as.vector(rowsum(weights / mean(weights), match(x, values)))))
  nearest <- vapply(ranks, \(rank) max(which(abs(ends - rank) <= min(abs(ends - rank)) + 1e-9)), 0)
  bins <- findInterval(match(x, values), unique(nearest))
  match(bins, sort(unique(bins)))
}

reference_table <- function(y, p, bins) {
  over <- \(x, f) as.vector(tapply(x, bins, f))
  list(
    bin = sort(unique(bins)),
    n = over(y, length),
    predicted = over(p, mean),
    observed = over(y, mean),
    std_error = over(y, stats::sd) / sqrt(over(y, length)),
    observed_total = over(y, sum),
    expected_total = over(p, sum)
  )
}

expect_columns <- function(table, expected, tolerance = 1e-10) {
  found <- lapply(as.list(table)[names(expected)], as.vector)
  testthat::expect_equal(found, lapply(expected, as.vector), tolerance = tolerance)
}

# Compares the numbers of two results, whatever their labels.
expect_same_numbers <- function(a, b, tolerance = 1e-10) {
  expect_columns(a, Filter(is.numeric, as.list(b)[names(b)]), tolerance)
}

# Not by `expect_error()`, which would format the message again, and take longer than most calls do.
expect_refusal <- function(object, pattern) {
  found <- tryCatch(list(object), calibins_error = conditionMessage)
  if (is.list(found)) {
    return(testthat::fail(paste0("`", deparse1(substitute(object)), "` was not refused.")))
  }
  testthat::expect_match(gsub("\\s+", " ", cli::ansi_strip(found)), pattern)
}
