# Limits and p-values from the laws that the core gives (core/src/inference/law.rs). A law
# is a list of parameters, each with an element for every row, and `tails` is
# the probability beyond each limit.

# Calls `finish(law)` for the rows of each law in `table`, and puts the `n`
# vectors that it returns back in the order of the rows.
by_law <- function(table, n, finish) {
  laws <- unique.default(table$law)
  if (length(laws) == 1 && laws != "unknown") {
    return(lapply(finish(laws, table), nan_to_na))
  }
  found <- rep(list(rep(NA_real_, length(table$law))), n)
  for (name in laws[laws != "unknown"]) {
    rows <- which(table$law == name)
    parts <- finish(name, lapply(table, `[`, rows))
    for (i in seq_len(n)) {
      found[[i]][rows] <- nan_to_na(parts[[i]])
    }
  }
  found
}

nan_to_na <- function(x) {
  if (anyNA(x)) replace(x, is.na(x), NA) else x
}

law_limits <- function(table, tails) {
  table$tails <- rep_len(tails, length(table$law))
  ends <- by_law(table, 2, function(name, law) {
    of_rate <- \(ends) lapply(ends, \(end) (end - law$origin) / law$unit)
    switch(
      name,
      student = student_limits(law, law$tails),
      stretched = stretched_limits(law, critical_value(law$tails, law$df)),
      binomial = of_rate(wilson_limits(law$rate, law$size, critical_value(law$tails, law$df))),
      poisson = of_rate(poisson_limits(law, law$tails)),
      betas = of_rate(beta_limits(law, law$tails)),
      root_mean_square = root_mean_square_limits(law, critical_value(law$tails, law$df)),
      mean_absolute = mean_absolute_limits(law, critical_value(law$tails, law$df))
    )
  })
  logged <- which(table[["is_logarithm"]] == 1)
  lapply(ends, \(end) replace(end, logged, log(end[logged])))
}

law_p_values <- function(table, correlation = 0) {
  by_law(table, 1, function(name, law) {
    list(switch(
      name,
      student = 2 * stats::pt(-abs(null_distance(law$centre, law$error, law$skew)), law$df),
      two_sided = 2 * stats::pt(-abs(law$value), law$df),
      chi_square = ifelse(
        is.na(law$simulated),
        stats::pchisq(law$value, law$df, lower.tail = FALSE),
        law$simulated
      ),
      jeffreys = stats::pbeta(law$rate, law$value + 0.5, law$size - law$value + 0.5),
      at_least = mapply(binomial_tail, law$value, law$size, law$rate, correlation),
      brownian_p_values(law, name == "brownian_range")
    ))
  })[[1]]
}

# The chance of at least so many `events`, if the cases share one normal factor (Vasicek's model).
binomial_tail <- function(events, size, rate, correlation) {
  at_least <- \(chance) stats::pbinom(events - 1, size, chance, lower.tail = FALSE)
  if (correlation == 0 || events == 0 || rate %in% 0:1) {
    return(at_least(rate))
  }
  shift <- stats::qnorm(rate)
  chance_at <- \(z) stats::pnorm((shift + sqrt(correlation) * z) / sqrt(1 - correlation))
  # With many cases the tail is a step in the factor, which a quadrature could miss.
  turning <- stats::qbeta(c(1e-12, 1e-4, 0.5, 1 - 1e-4, 1 - 1e-12), events, size - events + 1)
  step <- (sqrt(1 - correlation) * stats::qnorm(turning) - shift) / sqrt(correlation)
  ends <- sort(unique(c(-9, 0, 4, 12, 38, pmin(pmax(step, -9), 38))))
  piece <- function(from, to) {
    density <- \(z) at_least(chance_at(z)) * stats::dnorm(z)
    stats::integrate(density, from, to, rel.tol = 1e-8, abs.tol = 0, stop.on.error = FALSE)$value
  }
  min(sum(mapply(piece, ends[-length(ends)], ends[-1])), 1)
}

# The probability in each tail, by Sidak's rule if several intervals must hold `at_once`.
tail_probability <- function(level, at_once = NULL) {
  if (is.null(at_once)) (1 - level) / 2 else -expm1(log(level) / at_once) / 2
}

# Student's t where there are degrees of freedom, and otherwise the normal.
critical_value <- function(tails, df = NULL) {
  if (is.null(df)) {
    return(stats::qnorm(tails, lower.tail = FALSE))
  }
  # qt() is slow, and many rows share their arguments.
  if (isTRUE(all(tails == tails[1] & df == df[1] & df >= 1))) {
    return(rep(stats::qt(tails[1], df[1], lower.tail = FALSE), max(length(tails), length(df))))
  }
  arguments <- complex(real = tails, imaginary = df)
  distinct <- unique(arguments)
  df <- Im(distinct)
  df[df < 1] <- NA
  stats::qt(Re(distinct), df, lower.tail = FALSE)[match(arguments, distinct)]
}

# The normal deviate that is as far out as Student's `t`.
as_normal <- function(t, df) {
  rows <- which(df < Inf & is.finite(t))
  tails <- stats::pt(-abs(t[rows]), pmax.int(df[rows], 1), log.p = TRUE)
  replace(t, rows, -sign(t[rows]) * stats::qnorm(tails, log.p = TRUE))
}

# Student's limits, joined with the limit on the side of the skew.
student_limits <- function(law, tails) {
  scales <- unique.default(law$scale)
  invert <- function(x) {
    for (scale in scales[scales != "identity"]) {
      rows <- law$scale == scale
      x[rows] <- switch(
        scale,
        log = exp(x[rows]),
        log_of_rest = -expm1(-x[rows]),
        logit = 1 / (1 + exp(-x[rows])),
        cloglog = -expm1(-exp(x[rows]))
      )
    }
    x
  }
  critical <- critical_value(tails, law$df)
  ends <- lapply(c(-1, 1), \(side) invert(law$centre + side * critical * law$error))
  if (any(law$skew != 0, na.rm = TRUE)) {
    value <- invert(law$centre)
    error <- law$error * replace(value, law$scale != "log", 1)
    far <- value + skewed_reach(critical, error, law$skew)
    ends <- list(pmin.int(ends[[1]], far), pmax.int(ends[[2]], far))
  }
  lapply(ends, \(end) pmin.int(pmax.int(end, law$least), law$most))
}

stretched_limits <- function(law, critical) {
  reach <- \(growth) pmax.int(skewed_reach(critical, law$error, growth), critical * law$error)
  list(
    pmax.int(law$centre - reach(law$growth_below), law$least),
    pmin.int(law$centre + reach(law$growth_above), law$most)
  )
}

# The distance d, of the skew's sign, that solves d^2 = critical^2 (error^2 + d skew).
skewed_reach <- function(critical, error, skew) {
  lean <- critical^2 * skew / 2
  lean + sign(lean) * sqrt(lean^2 + (critical * error)^2)
}

# How many errors an estimate is from zero, with the error that it would have there.
null_distance <- function(value, error, skew) {
  replace(value / sqrt(error^2 + pmax.int(-value * skew, 0)), which(value == 0), 0)
}

wilson_limits <- function(rate, size, critical) {
  share <- critical^2 / size
  reach <- share / 2 + sqrt(share * (rate * (1 - rate) + share / 4))
  # In this form the ends are exactly 0 and 1 where the rate is.
  far <- rate + reach
  list(rate^2 / far, pmin.int(far / (1 + share), 1))
}

# Clopper and Pearson's limits, as a law.
exact_law <- function(rate, size, df = NULL) {
  events <- rate * size
  others <- (1 - rate) * size
  list(
    low_events = events,
    low_others = others + 1,
    high_events = events + 1,
    high_others = others,
    df = df
  )
}

# Few degrees of freedom cost cases, as Korn and Graubard propose.
df_discount <- function(tails, df) {
  (critical_value(tails) / critical_value(tails, df))^2
}

beta_limits <- function(law, tails) {
  discount <- df_discount(tails, law[["df"]])
  limit <- \(events, others, ...) stats::qbeta(tails, discount * events, discount * others, ...)
  # On trillions of cases qbeta() warns that no double is nearer than the one it gives.
  suppressWarnings(list(
    limit(law$low_events, law$low_others),
    limit(law$high_events, law$high_others, lower.tail = FALSE)
  ))
}

# Garwood's limits for a `rate` over an exposure of `size`. A `skew` may stretch the upper one.
poisson_limits <- function(law, tails) {
  size <- law$size * df_discount(tails, law$df)
  events <- law$rate * size
  reach <- skewed_reach(critical_value(tails, law$df), sqrt(law$rate / law$size), law$skew)
  high <- stats::qgamma(tails, events + 1, lower.tail = FALSE) / size
  list(stats::qgamma(tails, events) / size, pmax.int(high, law$rate + reach))
}

# The log of the chance, under a true rate of `null`, of an estimate at least as far `above` it, or
# else below it.
beta_log_tail <- function(law, null, above) {
  # pbeta() underflows on a denormal, and warns where its logarithm does.
  null <- pmax.int(null, 1e-100) * (null > 0)
  tail <- function(rows, events, others, ...) {
    suppressWarnings(stats::pbeta(null[rows], events[rows], others[rows], log.p = TRUE, ...))
  }
  found <- rep(NA_real_, length(above))
  low <- which(above)
  high <- which(!above)
  found[low] <- tail(low, law$low_events, law$low_others)
  found[high] <- tail(high, law$high_events, law$high_others, lower.tail = FALSE)
  found
}

# The normal deviate beyond which lies a tail with this log, or 0 for a tail of more than half.
tail_distance <- function(log_tail) {
  pmax.int(-stats::qnorm(log_tail, log.p = TRUE), 0)
}

# The quantile, at a normal deviate, of a gamma distribution (Wilson and Hilferty).
gamma_quantile <- function(mean, variance, deviate) {
  spread <- variance / mean / mean / 9
  spread[which(mean == 0)] <- 0
  mean * pmax.int(1 - spread + deviate * sqrt(spread), 0)^3
}

root_mean_square_limits <- function(law, critical) {
  # The least true mean square whose quantile reaches `square`, by bisection on its root.
  solve <- function(square, bias, deviate) {
    falls_short <- function(root) {
      gamma_quantile(root^2 + bias, law$variance + root^2 * law$growth, deviate) < square
    }
    root <- 0 * square
    step <- sqrt(square) + abs(deviate) * (sqrt(law$growth) + law$variance^0.25)
    for (i in 1:32) {
      root <- root + step * falls_short(root + step)
      step <- step / 2
    }
    root
  }
  # Gaps that are smaller than their own noise must not make the upper limit vanish.
  list(
    solve(law$square, law$bias, critical),
    solve(pmax.int(law$square, law$least_bias), law$least_bias, -critical)
  )
}

mean_absolute_limits <- function(law, critical) {
  list(
    pmax.int(law$value - gamma_quantile(law$bias, law$variance, critical), 0),
    law$value + critical * law$error
  )
}

# The tail of the range, or of the largest distance from the origin, of Brownian motion on [0, 1].
brownian_p_values <- function(law, of_range) {
  tails <- function(x) {
    x <- pmax.int(x, 0.1)
    total <- replace(x, !is.na(x), 0)
    rows <- which(!is.na(x))
    k <- 1
    while (length(rows) > 0) {
      multiple <- if (of_range) k else 2 * k - 1
      term <- (if (of_range) 8 * k else 4) * stats::pnorm(-multiple * x[rows])
      total[rows] <- total[rows] - (-1)^k * term
      rows <- rows[term > 1e-17 * abs(total[rows])]
      k <- k + 1
    }
    pmin.int(total, 1)
  }
  simulated <- law$simulated
  # The uncorrected tail is an upper bound, which sees further out than simulation can.
  ifelse(
    is.na(simulated),
    tails(law$value + law$shortfall),
    pmin.int(simulated, pmax.int(tails(law$value), simulated * (simulated > 1e-3)))
  )
}

# The distance from the origin that Brownian motion on [0, 1] passes with the chance `tail`.
brownian_reach <- function(tail) {
  beyond <- \(x) brownian_p_values(list(value = x, shortfall = 0, simulated = NA), FALSE) - tail
  if (beyond(0.2) <= 0) 0.2 else stats::uniroot(beyond, c(0.2, 40), tol = 1e-10)$root
}
