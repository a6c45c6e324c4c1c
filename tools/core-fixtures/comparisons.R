# A rival's metrics less the reference's.

comparison_facts <- function(d) {
  if (d$has("modelled")) {
    hazard <- censoring_hazards(d, list(d$p, d$rival))
    d$known <- \(w) followed_weights(d$time, d$status, w, hazard, d$baseline)
  }
  squares <- (d$y - d$rival)^2 - (d$y - d$p)^2
  leverage <- -2 * (d$rival - d$p) / sum(d$w)
  # The skew of events is the one that they would have at the models' mean prediction.
  chance <- (d$p + d$rival) / 2
  typical <- typical_weight(d, chance, d$w)
  variance <- d$w * typical * chance * (1 - chance) * leverage^2
  skew <- sum(variance * typical * leverage * (1 - 2 * chance)) / sum(variance)
  mass <- d$w * d$known(d$w)
  auc <- \(p) concordance_of(p)(mass * d$y, mass * (1 - d$y))
  name <- if (d$is_real) "mse" else "brier"
  c(
    facts(name, value = mean_of(d, squares)),
    if (!d$is_real) facts("auc", value = auc(d$rival) - auc(d$p)),
    facts(
      "comparison",
      units = max(d$unit),
      df = kish_size(rowsum(d$w, d$unit)) - 1,
      skew = if (d$is_real) {
        skew_of_total(d, leverage)
      } else if (d$is_events) {
        skew
      } else {
        0
      }
    ),
    if (d$has("survey")) survey_difference(d, name, mean_precision(d, squares))
  )
}

survey_difference <- function(d, name, found) {
  skew <- if (d$is_real) lone_skew(found$skew, found$error) else 0
  square <- function(p) {
    bin <- bins_of(replace(d, "p", list(p)))
    \(w) sum(rowsum(w * (d$y - p), bin)^2 / rowsum(w, bin)) / sum(w)
  }
  ratio <- \(p) \(w) sum(w * d$y) / sum(w * p)
  slope <- \(p) regression(d, cbind(1, link_of(d)$linkfun(p)))$influences[, 2]
  auc <- function(p) {
    concordance <- concordance_of(p)
    \(w) concordance(w * d$y, w * (1 - d$y))
  }
  error <- function(name, estimate, u = \(p) influence(estimate(p), d$w)) {
    facts(name, error = with_kish(d, precision(d, u(d$rival) - u(d$p)))$error)
  }
  c(
    facts(name, error = found$error, df = found$df, skew = skew),
    error("squared_error", square),
    error("oe_ratio", ratio),
    error("slope", u = slope),
    if (!d$is_real) error("auc", auc)
  )
}

comparisons_fixture <- \() across(scenarios, comparison_facts)
