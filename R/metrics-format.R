# Metrics as a paper shows them.

metric_titles <- function(metrics) {
  metrics <- as.character(metrics)
  titles <- recorded(metrics, "title")
  # As a classifier's "confidence_auc" is.
  of_confidence <- recorded(sub("^confidence_", "", metrics), "title")
  titles <- ifelse(
    is.na(titles) & !is.na(of_confidence),
    paste(of_confidence, "of confidence"),
    titles
  )
  ifelse(is.na(titles), sub("^(.)", "\\U\\1", gsub("_", " ", metrics), perl = TRUE), titles)
}

# What a calibrated model scores but for noise, where that is the same for all; otherwise NA.
perfect_values <- function(metrics) {
  values <- ifelse(recorded(metrics, "better") %in% "NearerZero", 0, NA_real_)
  replace(values, metrics %in% c("oe_ratio", "slope"), 1)
}

# "estimate (low to high)" for each row. The rows of one metric have the same decimals.
format_estimates <- function(data, digits = 3) {
  limit <- \(name) data[[name]] %||% rep(NA_real_, nrow(data))
  low <- limit("conf_low")
  high <- limit("conf_high")
  decimals <- stats::ave(
    decimals_for(data$estimate, low, high, data$metric, digits),
    data$metric,
    FUN = common_decimals
  )
  show <- function(x) {
    text <- sprintf("%.*f", as.integer(pmin(decimals, 20)), x)
    is_extreme <- which(x != 0 & (decimals > digits + 5 | abs(x) >= 1e12))
    text[is_extreme] <- sprintf("%.*e", as.integer(digits - 1), x[is_extreme])
    with_decimal_mark(sub("^-(?=[0.]+$)", "", text, perl = TRUE))
  }
  interval <- ifelse(is.na(low) & is.na(high), "", sprintf(" (%s to %s)", show(low), show(high)))
  paste0(show(data$estimate), interval)
}

# Three digits suit most metrics, but 0.012 needs no more than two, nor do the coefficients of a
# line. An estimate near 0 goes by its interval, and the ends of a narrow interval must differ.
decimals_for <- function(estimate, low, high, metric, digits) {
  size <- pmax(abs(estimate), ifelse(is.finite(high - low), (high - low) / 2, 0))
  power <- floor(log10(size))
  is_coefficient <- recorded(metric, "part") %in% c("Line", "Offset") | metric == "oe_ratio"
  decimals <- digits - 1 - ifelse(is_coefficient & power < 1, 0, power + (power < -1))
  apart <- -floor(log10(abs(high - low) / 3))
  decimals <- pmax(decimals, ifelse(is.finite(apart), pmin(apart, decimals + 3), 0), 0)
  replace(decimals, !is.finite(decimals), NA)
}

# A value that is 0 but for rounding must not set the decimals of the others.
common_decimals <- function(decimals) {
  known <- decimals[!is.na(decimals)]
  if (length(known) == 0) 2 else max(known[known <= min(known) + 3])
}
