# Sets of rows: numbering them, summing over them, and telling them apart.

# Numbers the combinations of vectors and data frames, in order of appearance.
group_ids <- function(...) {
  parts <- list(...)
  names(parts) <- seq_along(parts)
  c(vctrs::vec_group_id(vctrs::new_data_frame(parts, n = vec_size(parts[[1]]))))
}

count_distinct <- function(...) {
  max(group_ids(...), 0L)
}

# Sums within sets that are numbered from 1 in order of appearance.
sum_by <- function(x, set) {
  as.vector(rowsum(x, set, reorder = FALSE))
}

# For each row, the cases of its whole group and series.
series_totals <- function(table) {
  task <- group_ids(table$group, table$series)
  sum_by(table$n, task)[task]
}

# For each row, does its binning end before the last bin that was asked for?
is_short <- function(table) {
  binning <- vctrs::vec_identify_runs(vctrs::new_data_frame(table[c("group", "series", "rule")]))
  !binning %in% binning[table$bin == table$n_bins]
}

# The few `candidates` that split the groups in `have` furthest toward those in `wanted`.
separating_columns <- function(candidates, have, wanted) {
  chosen <- character()
  goal <- count_distinct(have, wanted)
  while (length(candidates) > 0 && max(have, 0L) < goal) {
    reached <- vapply(candidates, \(column) count_distinct(have, column), 0L)
    if (max(reached) == max(have)) {
      break
    }
    is_text <- vapply(candidates, \(column) is.character(column) || is.factor(column), NA)
    best <- order(-reached, vapply(candidates, vctrs::vec_unique_count, 0L), !is_text)[[1]]
    chosen <- c(chosen, names(candidates)[[best]])
    have <- group_ids(have, candidates[[best]])
    candidates <- candidates[-best]
  }
  chosen
}
