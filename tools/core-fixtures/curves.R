# The curves, from splines::ns(), lowess() and isotonic regression, and their distances.

spline_columns <- function(d) {
  x <- link_of(d)$linkfun(d$p)
  knots <- weighted_quantile(x, d$w, 1:2 / 3)
  basis <- splines::ns(x, knots = knots)
  list(x = x, knots = c(min(x), knots, max(x)), at = \(x) predict(basis, x))
}

# The smoother's value at each case.
smoothed <- function(d) {
  mass <- d$w * d$known(d$w)
  if (d$has("isotonic")) {
    return(isotonic(d$p, d$y, mass))
  }
  if (d$has("lowess")) {
    return(approx(lowess(d$p, d$y, iter = 0), xout = d$p, ties = mean)$y)
  }
  spline <- spline_columns(d)
  x <- spline$at(spline$x)
  if (d$has("cox")) {
    return(-expm1(-exp(cox_hazards(cox_fit(d, x), x)$centre)))
  }
  glm.fit(
    cbind(1, x),
    d$y,
    mass,
    family = link_of(d),
    control = list(epsilon = 1e-14)
  )$fitted.values
}

# Amounts are never negative.
bounded <- \(d, values) pmax(values, if (d$is_real) 0 else -Inf)

distances <- function(d) {
  gaps <- abs(bounded(d, smoothed(d)) - d$p)
  quantiles <- weighted_quantile(gaps, d$w, c(0.5, 0.9))
  c(ici = weighted.mean(gaps, d$w), e50 = quantiles[1], e90 = quantiles[2], emax = max(gaps))
}

# Where a curve is reported: at each prediction or, if they are many, evenly by rank and by value.
grid <- function(p) {
  if (length(unique(p)) <= 200) {
    return(sort(unique(p)))
  }
  p <- sort(p)
  shares <- 0:100 / 100
  by_value <- findInterval(min(p) + shares * diff(range(p)), p, left.open = TRUE)
  sort(unique(p[pmin(1 + c(floor(shares * length(p)), by_value), length(p))]))
}

shown <- \(p) grid(p)[seq(1, length(grid(p)), 8)]

spline_facts <- function(d) {
  spline <- spline_columns(d)
  columns <- \(x) cbind(1, spline$at(x))
  fit <- regression(d, columns(spline$x))
  covariance <- fit$bread
  if (!d$is_binomial) {
    covariance <- vcov(survey::svytotal(fit$influences, survey_design(d)))
  }
  errors <- \(x) sqrt(rowSums(columns(x) %*% covariance * columns(x)))
  # The guards are found at the knots and midway between them, and joined by lines.
  looks <- approx(spline$knots, n = 7)$y
  found <- lapply(looks, \(x) contrast_precision(d, fit, c(columns(x))))
  field <- \(name) vapply(found, `[[`, 0, name)
  x <- link_of(d)$linkfun(shown(d$p))
  joined <- \(values) approx(looks, values, x, rule = 2)$y
  all <- columns(link_of(d)$linkfun(grid(d$p)))
  correlation <- cov2cor(all %*% covariance %*% t(all))
  facts(
    "curve",
    centre = bounded(d, columns(x) %*% fit$coefficients),
    error = errors(x) * joined(field("error") / errors(looks)),
    df = 1 / joined(1 / field("df")),
    skew = joined(1.5 * material_skew(field("skew"), field("error"))),
    arc = sum(acos(diag(correlation[-1, ]))),
    spline_df = 3,
    bounds = rep(c(0, if (d$is_real) Inf else 1), length(x)),
    tolerance = 1e-5
  )
}

curve_facts <- function(d) {
  rows <- match(shown(d$p), d$p)
  c(
    value_facts(distances(d)),
    if (!d$has("lowess")) {
      facts("curve", predicted = d$p[rows], observed = bounded(d, smoothed(d)[rows]))
    },
    if (!d$has("lowess", "isotonic", "cox")) spline_facts(d),
    if (d$has("cox") && d$has("survival") && d$has("plain")) {
      spline <- spline_columns(d)
      x <- spline$at(spline$x)
      facts("curve", error = cox_hazards(cox_fit(d, x), x[rows, ])$error)
    }
  )
}

curves_fixture <- function() {
  others <- c(
    "events.plain.untied",
    "events.plain.untied.lowess",
    "amounts.plain.wide.lowess",
    paste0(c("events.plain", "amounts.plain", "events.plain.few"), ".lowess"),
    paste0(c("events.plain", "amounts.weighted", "competing.weighted"), ".isotonic"),
    paste0(c("survival.plain", "survival.weighted", "competing.plain"), ".cox")
  )
  across(c(scenarios, others), curve_facts)
}
