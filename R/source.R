# A source holds the rows, and answers all that `resolve()` asks about them. This is the one for
# rows in memory, and `database_source()` is the other. Each has:
#
# profile(columns)      their `min` and `max`, whether any value is `missing`, and whether all are
#                       `whole` or `whole_or_half`
# locate(columns, min, max, whole)    the `count` of values beyond those ends or, with `whole`, with
#                       a fraction; one such `value`, and `where` it is
# examples(field)       some of its different values, if they are text
# levels(field)         the outcome as labels: see input-labels.R
# sums_to_one(columns)  do they, in every row?
# typical_totals(columns)             a low and a high total of a row, which must be cheap to find
# without_zeros(weights, counts)      the source less the rows where either field is zero
# directions(study)     for each series, the standard errors by which its ranking is above chance
# knows_order           can its labels be an ordered factor?
# present                 in memory, a mask of the rows that it holds, or NULL for all
# known_mask            the result of a `mask_rows()` that reading ahead has made already
# threads, call         as in a study
memory_source <- function(call, threads = thread_count(call), present = NULL) {
  totals <- \(columns, rows) from_core(core_total_range(columns, present, rows, threads), call)
  source <- list(
    profile = \(columns) profile_rows(columns, present, threads, call),
    locate = \(columns, min, max, whole) locate_rows(columns, min, max, whole, present),
    examples = \(field) unique(as.vector(field$value)),
    levels = \(field) read_levels(field, call, present),
    sums_to_one = function(columns) {
      # A few rows are usually enough to show that they do not.
      some <- totals(columns, 100)
      (some[[1]] > some[[2]] || are_near_one(some)) && are_near_one(totals(columns, Inf))
    },
    typical_totals = \(columns) totals(columns, 20),
    without_zeros = function(weights, counts) {
      amounts <- Filter(length, list(weights$value, first_column(counts)))
      memory_source(call, threads, mask_rows(amounts, present, NULL, source, zeros = TRUE)$mask)
    },
    directions = \(study) from_core(core_directions(study), call),
    knows_order = TRUE,
    present = present,
    threads = threads,
    call = call
  )
  source
}

profile_rows <- function(columns, present, threads, call) {
  found <- from_core(core_profile(columns, present, threads), call)
  list(
    min = found[[1]],
    max = found[[2]],
    missing = found[[3]] == 1,
    whole = found[[4]] == 1,
    whole_or_half = found[[5]] == 1
  )
}

are_near_one <- function(totals) {
  isTRUE(all(abs(totals - 1) < total_slack))
}

# The `mask` of the `present` rows at which no column is missing or, with `zeros`, zero; and their
# `cases`.
mask_rows <- function(columns, present, counts, source, zeros = FALSE) {
  if (is.null(present) && identical(columns, source$known_mask$gaps)) {
    return(source$known_mask$usable)
  }
  from_core(core_mask(columns, present, zeros, counts, source$threads), source$call)
}

locate_rows <- function(columns, min, max, whole, present) {
  found <- list(count = 0, row = Inf)
  for (column in columns) {
    x <- column_values(column)
    rows <- which(
      (x < min | x > max | (whole & x != floor(x))) & as.logical(present %||% TRUE)
    )
    found$count <- found$count + length(rows)
    if (length(rows) > 0 && rows[[1]] < found$row) {
      found[c("row", "value")] <- list(rows[[1]], x[[rows[[1]]]])
    }
  }
  found$where <- sprintf("the first, in row %d,", found$row)
  found
}
