# The bin table as other tools make it: each bin's size, means and standard error.

data.table::setDTthreads(2)
collapse::set_collapse(nthreads = 2)

bins_collapse <- function(y, p, bins = 10, width = FALSE) {
  cuts <- seq_len(bins - 1) / bins
  bin <- findInterval(p, if (width) cuts else collapse::.quantile(p, cuts), left.open = TRUE) + 1L
  groups <- structure(bin, N.groups = bins, class = c("qG", "na.included"))
  n <- tabulate(bin, bins)
  list(
    predicted = collapse::fmean(p, groups, use.g.names = FALSE, na.rm = FALSE),
    observed = collapse::fmean(y, groups, use.g.names = FALSE, na.rm = FALSE),
    std_error = collapse::fsd(y, groups, use.g.names = FALSE, na.rm = FALSE) / sqrt(n)
  )
}

bins_data_table <- function(d, width = FALSE, by = NULL) {
  table <- data.table::as.data.table(d)
  if (width) {
    table[, bin := ceiling(10 * p)]
  } else {
    data.table::setorderv(table, c(by, "p"))
    table[, bin := ntile_sorted(.N), by = by]
  }
  table[, list(n = .N, predicted = mean(p), observed = mean(y), sd = sd(y)), keyby = c(by, "bin")][,
    std_error := sd / sqrt(n)
  ]
}

bins_dplyr <- function(d, width = FALSE) {
  d |>
    dplyr::group_by(bin = if (width) ceiling(10 * p) else dplyr::ntile(p, 10)) |>
    dplyr::summarise(predicted = mean(p), observed = mean(y), std_error = sd(y) / sqrt(dplyr::n()))
}

ntile_sorted <- function(n) {
  rep.int(1:10, n %/% 10L + (1:10 <= n %% 10L))
}

# As the tutorial does it: ntile(), then tapply() and table() into a tibble.
bins_tutorial <- function(d) {
  bin <- dplyr::ntile(d$p, 10)
  n <- as.numeric(table(bin))
  over <- \(x, f) tapply(x, bin, f)
  tibble::tibble(
    predicted = over(d$p, mean),
    observed = over(d$y, mean),
    n = n,
    std_error = over(d$y, stats::sd) / sqrt(n)
  )
}
