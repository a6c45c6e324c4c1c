# Censored times, whose prediction is the risk by a horizon.

survival_outcome <- function() {
  intervals <- list(
    beta = new_interval("beta product", \(table, tails, ...) beta_limits(table, tails)),
    `log-log` = new_interval("log-log", log_log_limits, is_textbook = TRUE)
  )
  betas <- c("low_events", "low_others", "high_events", "high_others")
  new_outcome(
    name = "survival",
    noun = "a censored outcome",
    class = "Surv",
    read = read_survival,
    is_probability = TRUE,
    opposite = "survival",
    describe = describe_survival,
    statistics = c("Risks", "Linked"),
    splines = function(about) {
      c(
        spline = "complementary log-log",
        cox = if (length(about$competing) > 0) "Fine-Gray" else "Cox"
      )
    },
    repairs = c("cloglog", cloglog_intercept = "intercept", "isotonic"),
    columns = \(study) c("n_events", "n_at_risk", gap_columns, "size", betas),
    intervals = c(rate_intervals, mean_intervals, intervals),
    auto_interval = \(about, simultaneous) if (about$censoring == "km") "log-log" else "beta",
    distance = beta_distance
  )
}

describe_survival <- function(about) {
  c(
    paste("risk by time", list_values(about$horizon)),
    describe_event(about),
    if (length(about$competing) > 0) paste("competing", list_values(about$competing)),
    if (is.null(about$censored)) {
      "times marked + are censored"
    } else {
      paste(list_values(about$censored), "is censored")
    }
  )
}

beta_distance <- function(table, distance) {
  exact <- tail_distance(beta_log_tail(table, table$predicted, table$gap > 0))
  ifelse(is.finite(exact) & !is.na(distance), exact, distance)
}

# As survival::survfit() does: on survival, or with competing risks on the incidence.
log_log_limits <- function(table, tails, size, df, study) {
  competing <- length(study$about$competing) > 0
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
