# Intervals and z for the bin table.

# The interval's name, and whether it is the default, which alone guards against a variance that is
# too small by chance.
choose_interval <- function(interval, input, simultaneous) {
  if (input$outcome == "numbers" && interval %in% c("wilson", "exact")) {
    fail(
      "{.code interval = \"{interval}\"} is for events, but the outcome is a number.",
      input$call,
      i = "Use {.val t} or {.val normal}."
    )
  }
  name <- if (interval != "auto") {
    interval
  } else {
    switch(
      input$outcome,
      # Wilson's interval fails far out in its tails when events are rare.
      events = if (simultaneous) "exact" else "wilson",
      numbers = "skewed-t",
      survival = if (input$about$censoring == "km") "log-log" else "beta"
    )
  }
  list(name = name, is_textbook = interval != "auto" || name == "log-log")
}

# The columns that the core must give for z and for the `interval`.
footing_columns <- function(input, interval) {
  if (input$outcome == "events" && is_simple(input)) {
    return("expected_sd")
  }
  c(
    c("gap", "gap_sd", "df"),
    if (input$outcome == "numbers") c("error", "skew") else "size",
    if (input$outcome == "survival") c("low_events", "low_others", "high_events", "high_others"),
    if (isTRUE(interval$is_textbook)) c("textbook_size", "textbook_df", "kish_size")
  )
}

family_sizes <- function(table, input) {
  models <- vapply(input$series, `[[`, 0L, "model")[table$series]
  rules <- table$rule %||% 1L
  family <- vctrs::vec_group_id(vctrs::data_frame(a = table$group, b = models, c = rules))
  tabulate(family)[family]
}

bin_z <- function(table, outcome) {
  if (!is.null(table$expected_sd)) {
    z <- (table$observed_total - table$expected_total) / table$expected_sd
    # No gap where none was possible.
    return(if (anyNA(z)) replace(z, is.na(z), 0) else z)
  }
  distance <- abs(table$gap) / table$gap_sd
  distance[which(table$gap == 0 & !is.na(table$gap_sd))] <- 0
  as_deviate <- \(log_tail) pmax(-stats::qnorm(log_tail, log.p = TRUE), 0)
  if (outcome == "events") {
    # A count of few events has a long tail, which its mid-p value allows for.
    law <- exact_law(table$observed, table$size)
    beyond <- exp(beta_log_tail(law, table$predicted, table$gap > 0))
    short <- exp(beta_log_tail(law, table$predicted, table$gap <= 0))
    distance <- pmin(distance, as_deviate(log(beyond / 2 + pmin(1 - short, beyond) / 2)))
  } else if (outcome == "survival") {
    exact <- as_deviate(beta_log_tail(table, table$predicted, table$gap > 0))
    distance <- ifelse(is.finite(exact) & !is.na(distance), exact, distance)
  }
  z <- as_normal(sign(table$gap) * distance, table$df)
  replace(z, is.nan(z), NA)
}

bin_intervals <- function(table, input, interval, level, simultaneous) {
  tails <- tail_probability(level, if (simultaneous) family_sizes(table, input))
  observed <- table$observed
  size <- table[["size"]] %||% table$n
  df <- table[["df"]]
  if (interval$is_textbook && !is.null(df)) {
    df <- table$textbook_df
    size <- if (simultaneous) pmin(table$textbook_size, table$kish_size) else table$textbook_size
  }
  if (interval$name == "t" && !has_design_df(input)) {
    df <- table$n - 1
  } else if (interval$name == "normal" && !has_design_df(input)) {
    df <- NULL
  }
  switch(
    interval$name,
    wilson = wilson_limits(observed, size, critical_value(tails, df)),
    exact = beta_limits(exact_law(observed, size * df_discount(tails, df)), tails),
    beta = beta_limits(table, tails),
    `skewed-t` = student_limits(skewed_law(table, input$bounds), tails),
    `log-log` = log_log_limits(table, tails, df, length(input$about$competing) > 0),
    lapply(c(-1, 1), \(side) observed + side * critical_value(tails, df) * table$std_error)
  )
}

has_design_df <- function(input) {
  !is.null(input$cluster) || !is.null(input$survey)
}

skewed_law <- function(table, bounds) {
  c(
    table[c("error", "df", "skew")],
    list(centre = table$observed, scale = "identity", least = bounds[[1]], most = bounds[[2]])
  )
}

# As survival::survfit() does: on survival, or with competing risks on the incidence.
log_log_limits <- function(table, tails, df, competing) {
  risk <- table$observed
  share <- if (competing) risk else 1 - risk
  power <- exp(critical_value(tails, df) * table$std_error / (share * abs(log(share))))
  ends <- if (competing) {
    list(share^power, share^(1 / power))
  } else {
    list(1 - share^(1 / power), 1 - share^power)
  }
  # The transformation has no width at 0 or 1.
  flat <- which(risk <= 0 | risk >= 1)
  Map(\(end, beta) replace(end, flat, beta[flat]), ends, beta_limits(table, tails))
}
