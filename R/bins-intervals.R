# Intervals and z for the bin table.

choose_interval <- function(interval, outcome, simultaneous, call) {
  if (outcome == "numbers" && interval %in% c("wilson", "exact")) {
    fail(
      "{.code interval = \"{interval}\"} is for events, but the outcome is a number.",
      call,
      i = "Use {.val t} or {.val normal}."
    )
  }
  if (interval != "auto") {
    return(interval)
  }
  switch(
    outcome,
    # Wilson's interval fails far out in its tails when events are rare.
    events = if (simultaneous) "exact" else "wilson",
    numbers = "t",
    survival = "log-log"
  )
}

# The probability in each tail, by Sidak's rule if `family` intervals must hold at once.
tail_probability <- function(level, family = NULL) {
  if (is.null(family)) (1 - level) / 2 else -expm1(log(level) / family) / 2
}

family_sizes <- function(table, input) {
  models <- vapply(input$series, `[[`, 0L, "model")[table$series]
  family <- vctrs::vec_group_id(vctrs::data_frame(a = table$group, b = models, c = table$rule))
  tabulate(family)[family]
}

# The number of independent, unweighted cases that would be as precise.
effective_size <- function(table, input) {
  if (input$outcome == "events" && is_simple(input)) {
    return(table$n)
  }
  observed <- table$observed
  size <- observed * (1 - observed) / table$std_error^2
  fallback <- table$kish_size %||% table$n
  if (input$outcome == "survival") {
    fallback <- fallback * table$n_known / table$n
  }
  constant <- which(observed <= 0 | observed >= 1 | (size == Inf & is.null(table$clusters)))
  size[constant] <- fallback[constant]
  if (!is.null(table$df)) {
    size <- pmin(size, table$n)
    size[table$df < 1] <- NA
  }
  size
}

# Far out in the tails, a bin whose heavy cases happened to have no event would
# overstate its precision, so there the size is at most Kish's.
cautious_size <- function(table) {
  if (is.null(table$size) || is.null(table$kish_size)) {
    table$size
  } else {
    pmin(table$size, table$kish_size)
  }
}

bin_z <- function(table) {
  z <- if (!is.null(table$expected_sd)) {
    (table$observed_total - table$expected_total) / table$expected_sd
  } else {
    table$gap / null_error(table)
  }
  if (anyNA(z)) {
    # No gap where none was possible.
    z[is.nan(z)] <- NA
    z[which(table$gap == 0 & !is.na(null_error(table)))] <- 0
  }
  z
}

# The standard deviation of each gap if the model is calibrated.
null_error <- function(table) {
  if (!is.null(table$expected_sd)) {
    return(table$expected_sd / table$n)
  }
  table$gap_error %||% sqrt(table$predicted * (1 - table$predicted) / table$size)
}

# Student's t where there are degrees of freedom, and otherwise the normal.
critical_value <- function(tails, df = NULL) {
  if (is.null(df)) {
    return(stats::qnorm(tails, lower.tail = FALSE))
  }
  # qt() is slow, and many bins share their arguments.
  arguments <- complex(real = tails, imaginary = df)
  distinct <- unique(arguments)
  df <- Im(distinct)
  df[df < 1] <- NA
  stats::qt(Re(distinct), df, lower.tail = FALSE)[match(arguments, distinct)]
}

bin_intervals <- function(table, input, interval, tails) {
  observed <- table$observed
  critical <- critical_value(tails, table$df %||% if (interval == "t") table$n - 1)
  switch(
    interval,
    wilson = wilson_interval(observed, table$size, critical),
    # Few clusters cost cases, as Korn and Graubard propose.
    exact = exact_interval(observed, table$size * (critical_value(tails) / critical)^2, tails),
    `log-log` = log_log_interval(table, critical, length(input$about$competing) > 0),
    list(observed - critical * table$std_error, observed + critical * table$std_error)
  )
}

wilson_interval <- function(observed, size, critical) {
  share <- critical^2 / size
  reach <- share / 2 + sqrt(share * (observed * (1 - observed) + share / 4))
  # In this form the ends are exactly 0 and 1 where the rate is.
  far <- observed + reach
  list(observed^2 / far, pmin(far / (1 + share), 1))
}

exact_interval <- function(observed, size, tails) {
  events <- observed * size
  non_events <- (1 - observed) * size
  # On trillions of cases qbeta() warns that no double is nearer than the one it gives.
  suppressWarnings(list(
    stats::qbeta(tails, events, non_events + 1),
    stats::qbeta(tails, events + 1, non_events, lower.tail = FALSE)
  ))
}

# As survival::survfit() does: on survival, or with competing risks on the incidence.
log_log_interval <- function(table, critical, competing) {
  risk <- table$observed
  share <- if (competing) risk else 1 - risk
  power <- exp(critical * table$std_error / (share * abs(log(share))))
  ends <- if (competing) {
    list(share^power, share^(1 / power))
  } else {
    list(1 - share^(1 / power), 1 - share^power)
  }
  # The transformation has no width at 0 or 1.
  flat <- which(risk <= 0 | risk >= 1)
  Map(
    \(end, wilson) replace(end, flat, wilson[flat]),
    ends,
    wilson_interval(risk, table$size, critical)
  )
}
