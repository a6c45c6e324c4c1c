# On many rows, profiling two columns takes a third as long as binning them. So the core first tries
# to do both in one pass. It has checked every row, and `resolve()` decides as always.

event_bin_columns <- c(
  c("n", "predicted", "observed", "std_error", "observed_total", "expected_total"),
  c("lower", "upper", "expected_sd")
)

# The two `columns`, their `profiles` and their `bins` as events, or NULL if they are anything else.
# Those that plainly have `gaps` are masked first, which gives the `usable` rows.
read_ahead <- function(fields, settings, bins, source) {
  call <- source$call
  if (length(fields$truth$value) <= 1e5) {
    return(NULL)
  }
  columns <- list(truth = fields$truth$value, estimate = fields$estimate[[1]]$value)
  is_plain <- function(x) {
    (is_bare_numeric(x) || is_bare_logical(x)) &&
      is.null(dim(x)) &&
      length(x) == length(columns$truth)
  }
  is_worth_trying <-
    all(names(fields) %in% c("rows", "truth", "estimate")) &&
    length(fields$estimate) == 1 &&
    is.null(settings$event) &&
    all(vapply(columns, is_plain, NA))
  rules <- if (is_worth_trying) as_rules(bins, TRUE, call)
  # Many bins must first pass the limit on a result's size.
  if (is_worth_trying && sum(unlist(lapply(rules, `[[`, "n"))) <= 1e4) {
    rows <- seq.int(1, length(columns$truth), length.out = 1000)
    gaps <- vapply(columns, \(column) anyNA(column[rows]), NA)
    usable <- if (any(gaps)) mask_rows(unname(columns[gaps]), NULL, NULL, source)
    found <- core_profile_and_bin(
      columns,
      gaps,
      usable$mask,
      rules,
      event_bin_columns,
      source$threads
    )
    if (!is.null(from_core(found, call))) {
      c(found, list(columns = columns, gaps = unname(columns[gaps]), usable = usable))
    }
  }
}

with_known_profiles <- function(source, ahead) {
  profile <- source$profile
  source$profile <- function(columns) {
    known <- Position(\(column) identical(list(column), columns), ahead$columns)
    if (is.na(known)) profile(columns) else ahead$profiles[[known]]
  }
  source$known_mask <- ahead[c("gaps", "usable")]
  source
}

# The bins stand only if the study proves to be of just those columns, as events.
with_known_bins <- function(study, ahead) {
  series <- study$series[[1]]
  is_same <- study$outcome$is_binary &&
    length(study$series) == 1 &&
    is.null(series$event_code) &&
    identical(series[c("truth", "estimate")], ahead$columns)
  if (is_same) revise_study(study, bins = ahead$bins) else study
}
