# Arrow data is read through DuckDB, which knows nothing of factor levels, haven's labels or zones.

# The `table` in DuckDB, and the `types` of its columns that have labels.
open_arrow <- function(data, call) {
  problem <- "Can't open {.arg data} in DuckDB."
  data <- dplyr::ungroup(data)
  if (inherits(data, "arrow_dplyr_query")) {
    # Arrow would sort the rows again for each scan.
    data[c("arrange_vars", "arrange_desc")] <- list(list(), logical())
  }
  types <- rethrow(labelled_types(data), problem, call)
  table <- rethrow(arrow::to_duckdb(data), problem, call)
  blanked <- Filter(Negate(is.null), Map(without_missing_codes, names(types), types))
  list(table = dplyr::mutate(table, !!!blanked), types = types)
}

labelled_types <- function(data) {
  first <- \(data, n) as.list(dplyr::collect(utils::head(data, n)))
  types <- Filter(
    \(column) inherits(column, c("factor", "haven_labelled", "POSIXct")),
    first(data, 0)
  )
  # Levels are stored with the rows, not in the schema.
  factors <- names(Filter(is.factor, types))
  if (length(factors) > 0) {
    types[factors] <- first(dplyr::select(data, tidyselect::all_of(factors)), 1)
  }
  types
}

without_missing_codes <- function(name, type) {
  codes <- attr(type, "na_values")
  range <- attr(type, "na_range")
  x <- expr(.data[[!!name]])
  tests <- c(
    if (length(codes) > 0) expr(!!x %in% !!codes),
    if (!is.null(range)) expr((!!x >= !!range[[1]] & !!x <= !!range[[2]]))
  )
  if (length(tests) > 0) {
    remote_cases(Reduce(\(a, b) call("|", a, b), tests), NA, x)
  }
}

# Values from the engine, with the levels or labels of their column's `type`.
restore_labels <- function(values, type) {
  if (is.factor(type)) {
    # Other files of a dataset may have further levels.
    levels <- union(levels(type), sort(as.character(values), method = "radix"))
    factor(values, levels, ordered = is.ordered(type))
  } else if (inherits(type, "haven_labelled")) {
    mostattributes(values) <- attributes(type)
    values
  } else {
    values
  }
}
