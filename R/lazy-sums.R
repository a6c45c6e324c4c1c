# The SQL for the sums of the core's moments, over the rows of `remote_rows()`.

# The sum over cases of their weight to the power `j`, times the `factors`.
sql_power <- function(study, j, factors = NULL) {
  term <- sql_product(
    study$database$engine,
    c(
      if (!is.null(study$counts)) "c",
      if (!is.null(study$weights %||% study$exposure)) rep("w", j),
      factors
    )
  )
  if (term == "1") "COUNT(*)" else sprintf("SUM(%s)", term)
}

sql_weighted <- function(study, factors) {
  sql_power(study, 1, factors)
}

# The sums of w^j d^k for each `k`, named "w<j>d<k>", where d is the `distance`.
sql_powers <- function(study, j, k, distance, counted = NULL) {
  # Zeros and ones are their own powers.
  most <- if (distance == "y" && study$outcome$is_binary) 1 else Inf
  sums <- vapply(k, \(k) sql_power(study, j, c(counted, rep(distance, min(k, most)))), "")
  set_names(sums, sprintf("w%dd%d", j, k))
}

# The sums of `Moments` in the core for a variable's `distance` from its centre.
sql_spread <- function(study, prefix, distance) {
  sums <- c(
    sql_power(study, 0),
    sql_powers(study, 1, 0:1, distance),
    sql_powers(study, 2, 0:2, distance)
  )
  own <- paste0(prefix, c("_sum", "_cross", "_square"))
  set_names(sums, c("n", "weight", own[[1]], "weight_squared", own[2:3]))
}

# The sums that show whether the weights go with the outcomes.
sql_weighting <- function(study) {
  if (is.null(study$weights)) {
    return(NULL)
  }
  event <- sql_event(study)
  gap <- c(exposure_factor(study), "(y - p)")
  size <- c(exposure_factor(study), "ABS(y - p)")
  c(
    events = sql_sampled(study, 0, event),
    events_weighted = sql_sampled(study, 1, event),
    if (!study$outcome$is_binary) {
      c(
        sizes = sql_sampled(study, 0, size),
        sizes_square = sql_sampled(study, 0, c(gap, gap)),
        sizes_weighted = sql_sampled(study, 1, size)
      )
    }
  )
}

sql_event <- function(study) {
  if (study$outcome$is_binary) "y" else "(CASE WHEN y <> 0 THEN 1 ELSE 0 END)"
}

# As `sql_power()`, with the sampling weight apart from any exposure.
sql_sampled <- function(study, j, factors = NULL) {
  sql_power(study, 0, c(rep(sampling_factor(study), j), factors))
}

sampling_factor <- function(study) {
  if (!is.null(study$weights)) {
    if (study$outcome$is_rate) "s" else "w"
  }
}

# Without sampling weights it is the weight, whose sums are wanted anyway.
exposure_factor <- function(study) {
  if (!is.null(study$exposure)) {
    if (is.null(study$weights)) "w" else "e"
  }
}

# For a rate, the sums of the core's `Sampling`.
sql_sampling <- function(study) {
  if (study$outcome$is_rate) {
    c(
      s1 = sql_sampled(study, 1),
      s2 = sql_sampled(study, 2),
      w1s1 = sql_weighted(study, sampling_factor(study)),
      w1s2 = sql_weighted(study, rep(sampling_factor(study), 2)),
      outcomes = sql_power(study, 0, c(exposure_factor(study), "y"))
    )
  }
}

# For a rate, the sums of w e^j d^k.
sql_exposed <- function(study, j, k, distance) {
  sql_powers(study, 1, k, distance, rep(exposure_factor(study), j))
}

# Sums of numbers are taken about a centre. Those of rates and of events are precise about zero.
is_centred <- function(study) {
  !study$outcome$is_binary && !study$outcome$is_rate
}

# Some engines refuse the log of 0, so impossible outcomes are counted apart.
sql_surprise <- function(chance, engine) {
  sprintf("(CASE WHEN %s > 0 THEN -%s(%s) ELSE 0 END)", chance, engine$ln, chance)
}

# log(1 + exp(x)), with no exponent that an engine would refuse.
sql_softplus <- function(x, engine) {
  sprintf(
    "(CASE WHEN %1$s > 40 THEN %1$s WHEN %1$s < -40 THEN 0 ELSE %2$s(1 + EXP(%1$s)) END)",
    x,
    engine$ln
  )
}

# log(sum(exp(x))), likewise.
sql_log_sum_exp <- function(x, engine) {
  if (length(x) == 1) {
    return(x)
  }
  top <- sprintf("%s(%s)", engine$greatest, sql_list(x))
  terms <- sprintf("EXP(%s(%s - %s, -700))", engine$greatest, x, top)
  sprintf("(%s + %s(%s))", top, engine$ln, paste(terms, collapse = " + "))
}

sql_if_treated <- function(threshold, yes, no) {
  sprintf("(CASE WHEN p >= %s THEN %s ELSE %s END)", sql_number(threshold), yes, no)
}

sql_exp <- function(x, engine, most = 700) {
  sprintf("EXP(%s(%s(%s, -700), %s))", engine$least, engine$greatest, x, most)
}

sql_expit <- function(x, engine) {
  sprintf("(1 / (1 + %s))", sql_exp(paste0("-", x), engine))
}

# The first of the `values` whose test holds. One more value than `tests` is for all other rows.
sql_cases <- function(tests, values) {
  otherwise <- if (length(values) > length(tests)) values[[length(values)]]
  if (length(tests) == 0) {
    return(otherwise %||% "NULL")
  }
  branches <- paste("WHEN", tests, "THEN", values[seq_along(tests)], collapse = " ")
  paste(c("CASE", branches, if (!is.null(otherwise)) c("ELSE", otherwise), "END"), collapse = " ")
}
