# The intervals of the bin table that several outcomes share.

# `limits` is function(table, tails, size, df, study), where `size` and `df` are each bin's
# effective cases and degrees of freedom. Those guard against a variance that is too small by
# chance, unless the interval `is_textbook` or the user has named it.
new_interval <- function(title, limits, is_textbook = FALSE) {
  list(title = title, limits = limits, is_textbook = is_textbook)
}

rate_intervals <- list(
  wilson = new_interval("Wilson", function(table, tails, size, df, study) {
    wilson_limits(table$observed, size, critical_value(tails, df))
  }),
  exact = new_interval("Clopper-Pearson", function(table, tails, size, df, study) {
    beta_limits(exact_law(table$observed, size * df_discount(tails, df)), tails)
  })
)

mean_intervals <- list(
  t = new_interval("Student's t", function(table, tails, size, df, study) {
    even_limits(table, critical_value(tails, if (has_design_df(study)) df else table$n - 1))
  }),
  normal = new_interval("normal", function(table, tails, size, df, study) {
    even_limits(table, critical_value(tails, if (has_design_df(study)) df))
  })
)

even_limits <- function(table, critical) {
  lapply(c(-1, 1), \(side) table$observed + side * critical * table$std_error)
}

# What z needs, unless the bin's events are a plain count.
gap_columns <- c("gap", "gap_sd", "df")

choose_interval <- function(name, study, simultaneous) {
  is_named <- name != "auto"
  name <- if (is_named) name else study$outcome$auto_interval(study$about, simultaneous)
  known <- study$outcome$intervals
  interval <- known[[name]]
  if (is.null(interval)) {
    fail(
      "{.code interval = \"{name}\"} is for events, but the outcome is
       {if (study$outcome$is_rate) study$outcome$noun else 'a number'}.",
      study$call,
      i = "Use one of {list_values(intersect(c('exact', 't', 'normal'), names(known)))}."
    )
  }
  list(name = name, limits = interval$limits, is_textbook = is_named || interval$is_textbook)
}

bin_limits <- function(table, study, interval, level, simultaneous) {
  tails <- tail_probability(level, if (simultaneous) bins_at_once(table, study))
  size <- table[["size"]] %||% table$n
  df <- table[["df"]]
  if (interval$is_textbook && !is.null(df)) {
    df <- table$textbook_df
    size <- if (simultaneous) pmin(table$textbook_size, table$kish_size) else table$textbook_size
  }
  interval$limits(table, tails, size, df, study)
}

# For each bin, how many its model has in its group and under its rule.
bins_at_once <- function(table, study) {
  set <- group_ids(table$group, series_models(study)[table$series], table$rule)
  tabulate(set)[set]
}
