# The call into the core, which proposes segments and reports their held-out cases.

# As in the core's segments/split.rs.
held_out_share <- 0.4

memory_segments <- function(study, columns, request) {
  repeated <- \(feature) {
    replace(feature, "values", list(rep(column_values(unclass(feature$values)), 2)))
  }
  features <- lapply(columns$features, \(column) as_feature(column, study$call))
  request$features <- if (study$is_trials) lapply(features, repeated) else features
  request$predictions <- lapply(
    study$series,
    prediction_feature,
    columns$estimates,
    columns$exposure,
    study
  )
  propose_segments(study, request)
}

# The core's tables of the segments that it proposes.
search_segments <- function(study, request) {
  columns <- c("n", "weight", "predicted", "observed", "observed_total", "expected_total")
  columns <- c(columns, "std_error", study$outcome$columns(study))
  from_core(core_segments(study, request, columns), study$call)
}

# A row for each of those, with its estimates and its `z`.
propose_segments <- function(study, request) {
  found <- search_segments(study, request)
  if (length(found$segments) == 0) {
    return(NULL)
  }
  bins <- bin_table(revise_study(study, bins = found$bins), list())
  table <- vctrs::new_data_frame(found$segments)
  # Each has two bins, of all its cases and of what it adds. Both must be off as the search found.
  z <- abs(study$outcome$tail_z(bins)) * ((bins$gap > 0) == rep(table$is_above, each = 2))
  is_whole <- seq_along(z) %% 2 == 1
  table$z <- pmin(z[is_whole], z[!is_whole])
  table$bin <- vec_slice(vctrs::new_data_frame(bins), is_whole)
  table$segment <- segment_texts(table, found$conditions, request)
  table
}
