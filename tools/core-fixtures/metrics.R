# The metrics that need no fit, and their laws.

mean_precision <- function(d, x, counts = rep(1, d$n)) {
  u <- influence(\(w) mean_of(d, x, w, counts), d$w)
  within <- counts > 0 | d$is_tied | d$is_censored
  with_kish(d, precision(d, u, counts * d$known(d$w), within))
}

loss_facts <- function(name, d, loss) {
  value <- mean_of(d, loss(d$y))
  found <- mean_precision(d, loss(d$y))
  error <- found$error / value
  skewness <- material_skew(found$skew, found$error) / found$error
  heaviness <- ramp(error / sqrt(2 / kish_size(d$w)) - 1, 0.5)
  reach <- min(exp(2 * error * (1 + 8 * skewness)), 100) - 1
  facts(
    name,
    value = value,
    if_calibrated = if (d$is_real) NaN else weighted.mean(d$p * loss(1) + (1 - d$p) * loss(0), d$w),
    centre = log(value),
    error = error,
    df = found$df,
    skew = if (d$is_real) heaviness * value * reach / 4 else 0,
    bounds = c(0, if (name == "brier") 1 else Inf)
  )
}

# The share that is classed rightly at a threshold of 0.4, of the cases that `counts()`.
share_facts <- function(name, d, counts) {
  is_high <- d$p >= 0.4
  value <- mean_of(d, is_high == d$y, counts = counts(d$y))
  found <- mean_precision(d, is_high == d$y, counts(d$y))
  chances <- cbind(d$p * counts(1), (1 - d$p) * counts(0)) * d$w
  facts(
    name,
    value = value,
    if_calibrated = sum(chances * cbind(is_high, !is_high)) / sum(chances),
    rate = value,
    size = if (d$is_binomial) sum(counts(d$y)) else value * (1 - value) / found$error^2,
    df = if (d$is_binomial) Inf else found$df,
    of = c(0, 1)
  )
}

scaled_brier_facts <- function(d) {
  skill <- function(w) {
    rate <- mean_of(d, d$y, w)
    -log(mean_of(d, (d$y - d$p)^2, w) / rate / (1 - rate))
  }
  found <- with_kish(d, precision(d, influence(skill, d$w), d$known(d$w)))
  expected <- weighted.mean(d$p * (1 - d$p), d$w)
  rate <- weighted.mean(d$p, d$w)
  facts(
    "scaled_brier",
    value = 1 - exp(-skill(d$w)),
    if_calibrated = 1 - expected / (rate * (1 - rate) - expected / kish_size(d$w)),
    centre = skill(d$w),
    error = found$error,
    df = found$df,
    skew = 0,
    bounds = c(-Inf, 1)
  )
}

benefit_facts <- function(d, odds = 0.4 / 0.6) {
  gain <- \(y) (d$p >= 0.4) * (y - (1 - y) * odds)
  value <- mean_of(d, gain(d$y))
  found <- mean_precision(d, gain(d$y))
  # The skew with one more false positive, and with one more true one.
  steps <- (c(-odds, 1) - value) / kish_size(d$w)
  skews <- (found$skew * found$error^2 + steps^3) / (found$error^2 + steps^2)
  c(
    facts(
      "net_benefit",
      value = value,
      if_calibrated = weighted.mean(gain(d$p), d$w),
      centre = value,
      error = found$error,
      df = found$df
    ),
    if (!d$is_censored && (d$is_binomial || d$is_ignorable)) {
      facts("net_benefit", growth = pmax(skews * sign(steps), 0))
    }
  )
}

spiegelhalter_facts <- function(d) {
  score <- (d$y - d$p) * (1 - 2 * d$p)
  if (d$is_binomial) {
    z <- rms::val.prob(d$p, d$y, pl = FALSE)[["S:z"]]
    return(facts("spiegelhalter", value = z, df = Inf))
  }
  value <- mean_of(d, score)
  found <- mean_precision(d, score)
  growth <- max(-value * lone_skew(found$skew, found$error), 0) * !(d$is_events && d$is_ignorable)
  facts("spiegelhalter", value = value / sqrt(found$error^2 + growth), df = found$df)
}

in_the_large_facts <- function(name, d) {
  is_ratio <- name == "oe_ratio"
  of <- \(w) if (is_ratio) c(0, weighted.mean(d$p, w)) else c(weighted.mean(d$p, w), 1)
  estimate <- \(w) (mean_of(d, d$y, w) - of(w)[1]) / of(w)[2]
  rate <- mean_of(d, d$y)
  unit <- of(d$w)[2]
  shares <- if (is_ratio && d$has("survey")) d$p else 1
  found <- precision(d, influence(estimate, d$w) * unit, shares)
  if (!d$is_tied && !d$is_censored) {
    # Sums give only the gaps' higher moments.
    gaps <- precision(d, (d$y - d$p - mean_of(d, d$y - d$p)) / sum(d$w))
    noise <- min(found$error / gaps$error, 1)^4
    found[c("skew", "kish_skew")] <- noise * c(gaps$skew, gaps$kish_skew)
    found$shortfall <- gaps$shortfall
  }
  found <- with_kish(d, found)
  size <- rate * (1 - rate) / found$error^2
  law <- if (d$is_real) {
    skew <- skew_of_amounts(found$skew, found$error, rate, d$n)
    list(
      centre = estimate(d$w),
      error = found$error / unit,
      skew = skew / unit,
      bounds = c(-of(d$w)[1], Inf)
    )
  } else if (d$is_censored) {
    list(limits = beta_limits(d, rate, size), of = of(d$w))
  } else {
    list(rate = rate, size = size, of = of(d$w))
  }
  do.call(facts, c(name, value = estimate(d$w), if_calibrated = is_ratio, df = found$df, law))
}

concordance_of <- function(p) {
  ordered <- outer(p, p, ">") + outer(p, p, "==") / 2
  diag(ordered) <- 0
  \(yes, no) c(yes %*% ordered %*% no) / (sum(yes) * sum(no) - sum(yes * no))
}

auc_facts <- function(d, name = "auc") {
  concordance <- concordance_of(d$p)
  auc <- \(w, mass = w * d$known(w)) concordance(mass * d$y, mass * (1 - d$y))
  value <- auc(d$w)
  mass <- d$w * d$known(d$w)
  sizes <- c(kish_size(mass * d$y), kish_size(mass * (1 - d$y)))
  shares <- d$known(d$w) * ifelse(d$y == 1, sizes[2] / sum(mass * d$y), sizes[1] / sum(mass * !d$y))
  found <- with_kish(d, precision(d, influence(auc, d$w), shares))
  if (d$is_binomial) {
    roc <- pROC::roc(d$y, d$p, direction = "<", quiet = TRUE)
    found <- list(error = sqrt(pROC::var(roc, method = "delong")), df = Inf)
  }
  facts(
    name,
    value = value,
    if_calibrated = concordance(d$w * d$p, d$w * (1 - d$p)),
    centre = qlogis(value),
    error = found$error / value / (1 - value),
    df = min(found$df, sizes - 1),
    skew = 0,
    bounds = c(0, 1)
  )
}

# Every pair, with the chance of being followed taken afresh at each event's time.
concordance_facts <- function(d) {
  known <- d$known(d$w)
  pairs_of <- function(i) {
    is_followed <- d$time > d$time[i] | (d$time == d$time[i] & d$status == 0)
    until <- followed_weights(d$time / d$time[i], d$status, d$w, d$hazard, d$baseline)
    followed <- is_followed * attr(until, "at_horizon")
    event_free <- sum((d$w * known)[is_followed])
    competed <- known * (d$status == 2 & d$time <= d$time[i])
    known[i] * d$y[i] * (followed * event_free / max(sum(d$w * followed), 1e-300) + competed)
  }
  pairs <- t(vapply(seq_len(d$n), \(i) if (d$y[i]) pairs_of(i) else numeric(d$n), d$w))
  ordered <- pairs * (outer(d$p, d$p, ">") + outer(d$p, d$p, "==") / 2)
  share <- \(w) c(w %*% ordered %*% w / w %*% pairs %*% w)
  value <- share(d$w)
  found <- with_kish(d, precision(d, influence(share, d$w), c((pairs + t(pairs)) %*% d$w)))
  facts("concordance", value = value, error = found$error / value / (1 - value))
}

binned_errors <- function(share, gap, error) {
  c(
    ece = sum(share * abs(gap)),
    mce = max(abs(gap)),
    rmsce = sqrt(sum(share * gap^2)),
    rmsce_debiased = sqrt(max(sum(share * (gap^2 - error^2)), 0)),
    squared_error = sum(share * (gap^2 - error^2))
  )
}

value_facts <- \(values) unlist(Map(\(name, x) facts(name, value = x), names(values), values))

binned_facts <- function(d) {
  bins <- bin_table(d)
  share <- proportions(bins$weight)
  errors <- binned_errors(share, bins$gap, bins$gap_error)
  s <- pmax(bins$gap_error, bins$gap_sd, if (d$is_real) 0 else bins$error)
  r <- diag(length(s))
  if (d$has("clustered")) {
    r <- cov2cor(crossprod(rowsum(d$w * bins$influences, d$unit)))
  } else if (d$has("survey")) {
    r <- cov2cor(vcov(survey::svytotal(bins$influences, survey_design(d))))
  }
  form <- \(x, r) c((share * x) %*% r %*% (share * x))
  df <- if (d$is_tied) max(bins$df) else sum(bins$df)
  square <- errors[["rmsce"]]^2
  c(
    value_facts(errors),
    facts(
      "ece",
      bias = sqrt(2 / pi) * sum(share * s),
      variance = (1 - 2 / pi) * form(s, r^2),
      error = sqrt(form(s, abs(r))),
      df = df
    ),
    facts(
      "rmsce_debiased",
      square = square,
      bias = c(sum(share * bins$gap_error^2), sum(share * s^2)),
      variance = 2 * form(s^2, r^2),
      growth = 4 * max(form(s * bins$gap, r) / square, form(s^2, r^2) / sum(share * s^2)),
      df = df
    )
  )
}

# Pearson's statistic for the table of events and non-events by bin.
hosmer_lemeshow <- function(y, p, bin) {
  expected <- rowsum(cbind(p, 1 - p), bin)
  sum((rowsum(cbind(y, 1 - y), bin) - expected)^2 / expected)
}

# Isotonic regression at each case, as the slope of the greatest convex minorant. isoreg() takes no
# weights, and does not keep ties together.
isotonic <- function(p, y, w) {
  x <- c(0, cumsum(rowsum(w, p)))
  total <- c(0, cumsum(rowsum(w * y, p)))
  hull <- sort(chull(c(x, mean(range(x))), c(total, 1e9)))
  hull <- hull[hull <= length(x)]
  hull <- hull[!duplicated(x[hull])]
  slopes <- diff(total[hull]) / diff(x[hull])
  slopes[pmin(findInterval(x[match(p, sort(unique(p)))], x[hull]), length(slopes))]
}

decomposition <- function(d) {
  loss <- \(fitted) mean_of(d, (d$y - fitted)^2)
  best <- loss(isotonic(d$p, d$y, d$w * d$known(d$w)))
  flat <- loss(mean_of(d, d$y))
  c(miscalibration = loss(d$p) - best, discrimination = flat - best, uncertainty = flat)
}

metric_facts <- function(d) {
  c(
    in_the_large_facts("oe_ratio", d),
    in_the_large_facts("mean_gap", d),
    loss_facts(if (d$is_real) "mse" else "brier", d, \(y) (y - d$p)^2),
    binned_facts(d),
    value_facts(decomposition(d)),
    if (!d$is_real) {
      c(
        loss_facts("log_loss", d, \(y) -dbinom(y, 1, d$p, log = TRUE)),
        share_facts("accuracy", d, \(y) y^0),
        share_facts("sensitivity", d, \(y) y),
        share_facts("specificity", d, \(y) 1 - y),
        spiegelhalter_facts(d),
        share_facts("ppv", d, \(y) as.double(d$p >= 0.4)),
        share_facts("npv", d, \(y) as.double(d$p < 0.4)),
        benefit_facts(d),
        scaled_brier_facts(d),
        auc_facts(d),
        if (d$is_censored) {
          concordance_facts(d)
        } else if (d$is_binomial) {
          auc_facts(d, "concordance")
        }
      )
    }
  )
}

count_facts <- function(d) {
  of_test <- \(name) facts(name, value = sum(d$y), cases = length(d$y), chance = mean(d$p))
  c(of_test("jeffreys"), of_test("binomial"))
}

# Amounts over an exposure, which is one of the columns of weights.
rate_facts <- function(d) {
  exposure <- d$rows$weight_by_y
  mass <- d$w * exposure
  y <- d$y / exposure
  p <- signif(d$p / exposure, 11)
  deviances <- 4 * (y / sqrt(p) - 2 * sqrt(y) + sqrt(p))
  # Half the mean difference in outcomes, of the higher prediction less the lower, over their mean.
  gini <- sum(outer(mass, mass) * outer(y, y, `-`) * sign(outer(p, p, `-`))) /
    (2 * sum(mass) * sum(mass * y))
  c(facts("deviance", value = weighted.mean(deviances, mass)), facts("gini", value = gini))
}

metrics_fixture <- function() {
  test <- function(d) {
    df <- max(bins_of(d)) - 2 * d$has("in_sample")
    facts(
      "hosmer_lemeshow",
      value = hosmer_lemeshow(d$y, d$p, bins_of(d)),
      df = df,
      simulated = NaN
    )
  }
  c(
    across(c(scenarios, "survival.plain.modelled.waves"), metric_facts),
    across(c("events.plain", "events.plain.in_sample", "rare.plain.in_sample"), test),
    across(c("events.plain", "rare.plain"), count_facts),
    across(c("amounts.plain.exposed", "amounts.weighted.exposed"), rate_facts)
  )
}
