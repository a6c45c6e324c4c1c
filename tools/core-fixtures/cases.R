# The synthetic cases. Values are rounded, so that the fixture holds them exactly and some are tied.
cases <- local({
  set.seed(13)
  n <- 400
  cluster <- sample(25, n, replace = TRUE, prob = sqrt(1:25))
  x <- rnorm(n)
  shared <- rnorm(25, 0, 0.4)[cluster]
  chance <- \(logit) pmin(pmax(round(plogis(logit), 2), 0.01), 0.99)
  p <- chance(x - 0.4)
  y <- rbinom(n, 1, plogis(0.7 * x - 0.1 + shared))
  cost <- round(5 * exp(0.6 * x), 1)
  amount <- round(cost^0.9 * exp(shared + rnorm(n, 0, 0.7)), 2)
  weight <- round(exp(rnorm(n, 0.5, 0.5)), 2)
  exit <- rexp(n, 0.7 * exp(0.6 * x + shared))
  lost <- rexp(n, 0.6 * exp(0.5 * x))
  scores <- matrix(rnorm(3 * n), n)
  classes <- round(proportions(exp(scores), 1), 4)
  data.frame(
    p,
    rival = chance(0.6 * x + rnorm(n, 0, 0.6)),
    rare = round(p / 20, 4),
    y,
    rare_y = rbinom(n, 1, p / 14),
    cost,
    rival_cost = round(cost * exp(rnorm(n, 0, 0.3)), 1),
    amount,
    weight,
    count = sample(3, n, replace = TRUE),
    cluster,
    stratum = 1 + cluster %% 3,
    # As in a case-control study, and as exposures are.
    weight_by_y = round(weight * (4 - 3 * y), 2),
    weight_by_amount = round(weight * 9 / (2 + abs(amount - cost)), 2),
    time = ceiling(50 * pmin(exit, lost)) / 50,
    ended = as.double(exit <= lost),
    cause = (exit <= lost) * sample(2, n, replace = TRUE, prob = c(0.7, 0.3)),
    class = apply(exp(0.6 * scores), 1, \(odds) sample(3, 1, prob = odds)),
    class_1 = classes[, 1],
    class_2 = classes[, 2],
    class_3 = classes[, 3],
    # Other forms of `p`: without ties, with 0 and 1, and with a 0 or a 1 that is never wrong.
    untied = round(plogis(x - 0.4), 6),
    certain = replace(replace(p, p <= 0.1, 0), p >= 0.85, 1),
    zeros = replace(p, p <= 0.25 & y == 0, 0),
    ones = replace(p, p >= 0.6 & y == 1, 1)
  )
})

# The cases that a name such as "events.weighted.lowess" stands for: an outcome, a design, and any
# options. `known(w)` is how many outcomes each case stands for under the weights `w`.
scenario <- function(name) {
  words <- strsplit(name, ".", fixed = TRUE)[[1]]
  has <- \(...) any(c(...) %in% words)
  rows <- cases[seq_len(if (has("few")) 45 else nrow(cases)), ]
  d <- list(has = has, rows = rows, n = nrow(rows), y = rows$y, p = rows$p, rival = rows$rival)
  d$is_real <- has("amounts")
  d$is_censored <- has("survival", "competing")
  d$is_events <- !d$is_real && !d$is_censored
  d$is_binomial <- d$is_events && has("plain")
  d$is_ignorable <- has("weighted", "clustered", "survey") && !has("by_outcome")
  d$is_tied <- has("clustered", "survey")
  d$known <- \(w) rep(1, length(w))
  if (has("rare")) {
    d[c("y", "p")] <- rows[c("rare_y", "rare")]
  }
  for (form in intersect(c("untied", "certain", "zeros", "ones"), words)) {
    d$p <- rows[[form]]
  }
  if (d$is_real) {
    d[c("y", "p", "rival")] <- rows[c("amount", "cost", "rival_cost")]^if (has("wide")) 3 else 1
  }
  if (has("high")) {
    d$p <- 2 * d$p
  }
  d$w <- if (has("plain")) rep(1, d$n) else rows$weight
  if (has("by_outcome")) {
    d$w <- if (d$is_real) rows$weight_by_amount else rows$weight_by_y
  }
  d$unit <- if (has("clustered")) rows$cluster else seq_len(d$n)
  d$stratum <- if (has("survey")) rows$stratum
  if (d$is_censored) {
    # A wave of every other case leaves at one time.
    leaves <- has("waves") & seq_len(d$n) %% 2 == 0 & rows$time > 0.5
    status <- if (has("competing")) rows$cause else rows$ended
    d <- censored(d, replace(rows$time, leaves, 0.5), status * !leaves)
  }
  d
}

survey_design <- function(d) {
  rows <- data.frame(y = d$y, p = d$p, gap = d$y - d$p, w = d$w)
  population <- if (d$has("half")) 2 * ave(d$w, d$stratum, FUN = length)
  survey::svydesign(d$unit, fpc = population, strata = d$stratum, weights = ~w, data = rows)
}

mean_of <- \(d, x, w = d$w, counts = 1) weighted.mean(x, w * d$known(w) * counts)

# What most topics are checked on.
designs <- c("plain", "weighted", "by_outcome", "clustered", "survey")
scenarios <- c(
  paste0("events.", designs),
  paste0("amounts.", designs),
  "survival.plain",
  "survival.weighted",
  "competing.plain",
  "competing.clustered",
  "competing.weighted.modelled",
  "amounts.survey.half",
  "amounts.plain.few",
  "amounts.weighted.few",
  "amounts.weighted.wide",
  "amounts.by_outcome.wide",
  "amounts.weighted.high",
  "amounts.by_outcome.survey.half",
  "events.by_outcome.clustered"
)
