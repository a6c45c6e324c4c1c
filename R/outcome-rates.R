# Counts and amounts: totals over an exposure, which the core analyses as rates.

counts_outcome <- function() {
  intervals <- list(
    poisson = new_interval("Poisson", function(table, tails, size, df, study) {
      poisson_limits(list(rate = table$observed, size = size, df = df, skew = table$skew), tails)
    }),
    exact = new_interval("exact Poisson", function(table, tails, size, df, study) {
      law <- list(rate = table$observed, size = table$textbook_size, df = df, skew = 0)
      poisson_limits(law, tails)
    })
  )
  new_rate_outcome(
    "count",
    "a count",
    power = 1,
    columns = \(study) c(gap_columns, "size", "skew"),
    intervals = c(mean_intervals, intervals),
    auto_interval = \(about, simultaneous) "poisson",
    distance = poisson_distance,
    tail_z = dispersed_z
  )
}

amounts_outcome <- function() {
  of_numbers <- numbers_outcome()[c("columns", "intervals", "auto_interval")]
  exec(new_rate_outcome, "amount", "an amount", power = 1.5, !!!of_numbers)
}

# `power` is that of the deviance, unless the user gives another.
new_rate_outcome <- function(type, noun, power, ...) {
  new_outcome(
    name = paste0(type, "s"),
    noun = noun,
    types = type,
    read = function(fields, settings, source) {
      read_totals(fields, settings, settings$power %||% power, source)
    },
    is_probability = FALSE,
    is_rate = TRUE,
    describe = function(about) {
      c(noun, if (!is.null(about$exposure)) paste("exposure", valid_text(about$exposure)))
    },
    statistics = c("Numbers", "Rates", "Linked"),
    splines = \(about) c(spline = "quasi-Poisson"),
    repairs = c("log_linear", "scale", "isotonic"),
    ...
  )
}

read_totals <- function(fields, settings, power, source) {
  type <- settings$type
  if (!is.null(fields$trials)) {
    check_trial_settings(settings, source$call)
  }
  if (!is.null(settings$event)) {
    fail("{.code type = \"{type}\"} has no levels, so {.arg event} can't be set.", source$call)
  }
  truth <- fields$truth
  if (is.null(truth$profile)) {
    truth <- read_numbers(truth, source)
  }
  check_outcome_totals(truth, type, power, source)
  models <- one_model_each(fields$estimate, source)
  lapply(models, expect_positive, source)
  new_reading(
    type,
    lapply(models, c, list(truth = first_column(truth))),
    incomplete = if_missing(truth),
    about = list(power = power),
    bounds = c(0, Inf)
  )
}

check_outcome_totals <- function(truth, type, power, source) {
  profile <- truth$profile
  if (profile$min < 0) {
    hint <- "For numbers of either sign, use {.code type = \"continuous\"}."
    stop_values(truth, "must be zero or more, never negative", 0, Inf, source, hints = hint)
  }
  if (type == "count" && !profile$whole) {
    hints <- c(
      "If it is a rate, give the count itself, and its {.arg exposure}.",
      "If it need not be whole, use {.code type = \"amount\"}."
    )
    stop_values(truth, "must be whole numbers to be counts", 0, Inf, source, TRUE, hints)
  }
  if (power >= 2 && profile$min == 0) {
    hint <- "An outcome of zero has a finite deviance only at a {.arg power} below 2."
    problem <- "must be positive at a `power` of 2 or more"
    stop_values(truth, problem, .Machine$double.xmin, Inf, source, hints = hint)
  }
}

# Over any exposure, this is still a rate that has a logarithm.
least_prediction <- 1e-200

expect_positive <- function(model, source) {
  least <- model$profile$min
  if (least < least_prediction) {
    hints <- c(
      if (least < 0) "If these are logarithms, convert them with {.fn exp}.",
      "Give them a floor, as with {.code pmax(x, 1e-6)}, or use {.code type = \"continuous\"}."
    )
    problem <- if (least > 0) "must be at least 1e-200" else "must be positive"
    stop_values(model, problem, least_prediction, Inf, source, hints = hints)
  }
}

# As `mid_p_distance()`.
poisson_distance <- function(table, distance) {
  events <- table$observed * table$size
  expected <- table$predicted * table$size
  tail <- \(lower) {
    stats::pgamma(expected, events, lower.tail = lower) /
      2 +
      stats::pgamma(expected, events + 1, lower.tail = lower) / 2
  }
  pmin(distance, tail_distance(log(ifelse(table$gap > 0, tail(TRUE), tail(FALSE)))))
}

# One large count can fill a bin, and overdispersed counts have a longer upper tail than a scaled
# Poisson. This is that of the negative binomial with the bin's variance and skew.
dispersed_z <- function(table) {
  rows <- which(table$gap > 0 & table$skew > 0)
  size <- table$size[rows]
  # The share of the variance that is beyond Poisson's.
  excess <- pmin(table$skew[rows] * size / 2, 0.99)
  events <- table$observed[rows] * size / (1 - excess)
  at_least <- \(k) stats::pbeta(excess, k, table$predicted[rows] * size / excess)
  distance <- tail_distance(log(at_least(events) / 2 + at_least(events + 1) / 2))
  replace(table$z, rows, pmin(table$z[rows], as_normal(distance, table$df[rows])))
}
