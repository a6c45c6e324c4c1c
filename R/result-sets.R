# Sets of rows: numbering them, summing over them, and telling them apart.

# Numbers the combinations of vectors and data frames, in order of appearance.
group_ids <- function(...) {
  row_ids(list(...), vec_size(..1))
}

# A data frame of columns that are known to have this size, and none of their list's attributes.
bare_frame <- function(columns, size, class = "data.frame", names = base::names(columns)) {
  attributes(columns) <- list(names = names, row.names = .set_row_names(size), class = class)
  columns
}

# As `group_ids()`, for a list of columns.
row_ids <- function(columns, size) {
  c(vctrs::vec_group_id(bare_frame(columns, size, names = as.character(seq_along(columns)))))
}

count_distinct <- function(...) {
  max(group_ids(...), 0L)
}

# Sums within sets that are numbered from 1 in order of appearance.
sum_by <- function(x, set) {
  c(rowsum.default(x, set, reorder = FALSE))
}

# Sums within the sets 1 to `size`, of which some may be empty. A set of NA is none.
sum_into <- function(x, set, size) {
  set <- as.integer(set)
  is_in <- !is.na(set)
  sum_by(c(numeric(size), x[is_in]), c(seq_len(size), set[is_in]))
}

# For each row, the cases of its whole group and series.
series_totals <- function(table) {
  task <- group_ids(table$group, table$series)
  sum_by(table$n, task)[task]
}

# For each row, does its binning end before the last bin that was asked for?
is_short <- function(table) {
  binning <- combine_codes(table$group, combine_codes(table$series, table$rule))
  !binning %in% binning[table$bin == table$n_bins]
}

# One number for each pair of positive whole numbers.
combine_codes <- function(a, b) {
  a * (max(b, 0, na.rm = TRUE) + 1) + b
}

# The few `candidates` that split the groups in `have` furthest toward those in `wanted`.
separating_columns <- function(candidates, have, wanted) {
  chosen <- character()
  goal <- if (length(candidates) > 0) count_distinct(have, wanted)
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
