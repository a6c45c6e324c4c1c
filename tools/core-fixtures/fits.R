# Intercepts and slopes, from glm() and coxph().

link_of <- function(d) {
  if (d$is_real) gaussian() else quasibinomial(if (d$is_censored) "cloglog" else "logit")
}

# A regression on the columns `x`, with the inverse of its observed information and each case's
# influence on the coefficients.
regression <- function(d, x, offset = numeric(d$n)) {
  family <- link_of(d)
  mass <- d$w * d$known(d$w)
  fit <- glm.fit(x, d$y, mass, offset = offset, family = family, control = list(epsilon = 1e-14))
  score <- function(linear) {
    mean <- family$linkinv(linear)
    (d$y - mean) * family$mu.eta(linear) / family$variance(mean)
  }
  linear <- fit$linear.predictors
  fit$information <- (score(linear - 1e-5) - score(linear + 1e-5)) / 2e-5
  fit$bread <- solve(crossprod(x, x * mass * fit$information))
  totals <- \(w) colSums(x * w * d$known(w) * score(linear))
  fit$influences <- as.matrix(influence(totals, d$w)) %*% fit$bread
  c(fit, list(x = x))
}

# The variance from the survivors that the fit expects, less that from those seen. A survivor's score
# is minus the cumulative hazard.
unseen_survivors <- function(d, fit, leverage) {
  known <- d$known(d$w)
  expected <- (1 - fit$fitted.values) * pmin(d$at_horizon, 2 * max(known))
  sum((d$w * leverage * log1p(-fit$fitted.values))^2 * (expected - (1 - d$y) * known^2))
}

# Of one combination of the coefficients.
contrast_precision <- function(d, fit, contrast) {
  if (d$is_binomial) {
    return(list(error = sqrt(c(contrast %*% fit$bread %*% contrast)), df = Inf, skew = 0))
  }
  leverage <- c(fit$x %*% fit$bread %*% contrast)
  shares <- d$known(d$w) * fit$information * leverage^2
  found <- precision(d, c(fit$influences %*% contrast), shares)
  shortfall <- if (d$is_ignorable) found$shortfall else 1
  if (d$is_events) {
    shortfall <- sum(d$w * shares * typical_weight(d, fit$fitted.values, d$w)) / found$squares
  }
  if (d$is_real && !d$has("survey")) {
    near <- neighbourhood(d, stretches(d, 10), for_fit = TRUE)
    expected <- sum(leverage^2 * d$w * near$variance(d$w))
    shortfall <- max(shortfall, 1 + near$heaviness * (expected / found$squares - 1))
  }
  if (d$has("waves")) {
    shortfall <- max(shortfall, 1 + unseen_survivors(d, fit, leverage) / found$squares)
  }
  found$error <- found$error * sqrt(inflation(d, shortfall))
  if (!(d$is_real && d$has("survey") && d$has("by_outcome"))) {
    found$skew <- if (d$is_real) skew_of_total(d, leverage) else 0
  } else {
    found$skew <- lone_skew(found$skew, found$error)
  }
  found
}

coefficient_facts <- function(name, d, fit, k, null) {
  found <- contrast_precision(d, fit, replace(0 * fit$coefficients, k, 1))
  facts(
    name,
    value = fit$coefficients[k],
    centre = fit$coefficients[k],
    if_calibrated = null,
    error = found$error,
    df = found$df - d$has("survey") * (ncol(fit$x) - 1),
    skew = lone_skew(found$skew, found$error),
    bounds = c(-Inf, Inf)
  )
}

regression_facts <- function(d) {
  x <- link_of(d)$linkfun(d$p)
  line <- regression(d, cbind(1, x))
  calibrated <- -2 * sum(dbinom(d$y > 0, 1, pmin(d$p, 1), log = TRUE))
  c(
    if (!d$is_real) coefficient_facts("intercept", d, regression(d, matrix(1, d$n), x), 1, 0),
    coefficient_facts("joint_intercept", d, line, 1, 0),
    coefficient_facts("slope", d, line, 2, 1),
    if (d$is_binomial) facts("likelihood_ratio", value = calibrated - line$deviance, df = 2)
  )
}

# Cox's model up to the horizon, or Fine and Gray's, on the columns `x`.
cox_fit <- function(d, x, w = d$w, robust = !d$has("plain") || d$has("competing")) {
  rows <- data.frame(time = pmin(d$time, 1.01), status = d$status * (d$time <= 1), id = 1:d$n, w)
  long <- with(rows, data.frame(fgstart = 0, fgstop = time, fgstatus = status, fgwt = w, id))
  if (d$has("competing")) {
    long <- finegray(Surv(time, factor(status)) ~ id, rows, weights = w, etype = "1")
    # finegray() leaves the weights out of the chance of being followed. Events precede censoring.
    lost <- survfit(Surv(time + (status == 0) / 1000, status == 0) ~ 1, rows, weights = w)
    followed <- stepfun(lost$time, c(1, lost$surv))
    if (!d$has("plain")) {
      long$fgwt <- w[long$id] * followed(long$fgstop) / followed(rows$time[long$id])
    }
  }
  long$x <- as.matrix(x)[long$id, , drop = FALSE]
  long$unit <- d$unit[long$id]
  fit <- \(...) coxph(Surv(fgstart, fgstop, fgstatus) ~ x, long, long$fgwt, ..., eps = 1e-11)
  if (robust) fit(cluster = long$unit, model = TRUE) else fit(robust = FALSE, model = TRUE)
}

# The log of the cumulative hazard at the horizon, for each row of `x`, and its error.
cox_hazards <- function(fit, x) {
  curves <- survfit(fit, data.frame(x = I(as.matrix(x))))
  at_horizon <- \(values) as.matrix(values)[findInterval(1, curves$time), ]
  hazard <- at_horizon(curves$cumhaz)
  list(centre = log(hazard), error = at_horizon(curves$std.err) / hazard)
}

cox_facts <- function(d) {
  x <- link_of(d)$linkfun(d$p)
  fit <- cox_fit(d, x)
  origin <- cox_hazards(fit, 0)
  units <- if (d$has("clustered")) length(unique(d$unit)) else Inf
  error <- \(variance) sqrt(variance / (1 - 1 / units))
  slope <- facts("slope", value = coef(fit), error = error(vcov(fit)), df = units - 1)
  if (d$has("plain") && !d$has("competing")) {
    return(c(slope, facts("joint_intercept", value = origin$centre, error = origin$error)))
  }
  moved <- \(w) cox_hazards(cox_fit(d, x, w, robust = FALSE), 0)$centre
  totals <- \() influence(\(scale) moved(d$w * scale[d$unit]), rep(1, max(d$unit)))
  c(
    slope,
    facts("joint_intercept", value = origin$centre),
    # With Efron's ties a score residual is not quite the derivative in the weight.
    if (d$has("clustered")) {
      facts("joint_intercept", error = error(sum(totals()^2)), tolerance = 0.02)
    }
  )
}

# Predictions of exactly 0 or 1 are left out of the fit, and one that is wrong refutes the model.
certain_facts <- function(d) {
  line <- coef(summary(glm(
    d$y ~ qlogis(d$p),
    binomial,
    subset = d$p > 0 & d$p < 1,
    epsilon = 1e-14
  )))
  c(facts("slope", value = line[2, 1], error = line[2, 2]), facts("likelihood_ratio", value = Inf))
}

fits_fixture <- function() {
  waves <- c("survival.plain.modelled.waves", "competing.weighted.modelled.waves")
  cox <- outer(c("survival", "competing"), c("plain", "weighted", "clustered"), paste, sep = ".")
  c(
    across(c(scenarios, waves), regression_facts),
    across("events.plain.certain", certain_facts),
    across(paste0(cox, ".cox"), cox_facts)
  )
}
