# Axes for rare events, on which no bin is lost.

plot_scales <- function(result, view, scale, room_below, call) {
  data <- result$data
  is_probability <- !any(are_numbers(result))
  if (scale == "logit" && !is_probability) {
    fail("{.code scale = \"logit\"} is for probabilities, but the outcome is a number.", call)
  }
  # A smoother may dip below zero, and is then drawn there.
  means <- c(data$predicted, if (result$class == "calibration_bins") data$observed)
  if (scale == "log" && any(means < 0, na.rm = TRUE)) {
    fail(
      "{.code scale = \"log\"} has no place for negative numbers.",
      call,
      i = "Use {.code scale = \"sqrt\"}, which keeps their sign."
    )
  }
  values <- c(data$predicted, data$observed)
  transform <- switch(
    scale,
    sqrt = signed_sqrt(),
    log = bent_log(values, data[["conf_low"]]),
    logit = bent_logit(values)
  )
  y <- list()
  if (room_below) {
    y$expand <- ggplot2::expansion(mult = c(distribution_height + 0.09, 0.05))
    is_never_negative <- all(
      per_row(result, \(about) outcome_of(about)$is_rate, NA) | !are_numbers(result)
    )
    if (is_never_negative && view != "gap" && scale == "linear") {
      y$breaks <- \(limits) Filter(\(x) x >= 0, scales::extended_breaks()(limits))
    }
  }
  # ggplot2 3.5 renamed the argument.
  argument <- intersect(c("transform", "trans"), names(formals(ggplot2::scale_x_continuous)))[[1]]
  x <- if (!is.null(transform)) set_names(list(transform), argument)
  if (view == "ratio" && scale == "log") {
    y[[argument]] <- bent_log(
      c(1, data$observed / data$predicted),
      data[["conf_low"]] / data$predicted
    )
  } else if (view == "calibration") {
    y <- c(y, x)
  }
  if (is.null(x) && vctrs::vec_unique_count(data[result$panels]) > 6) {
    # Narrow panels have room for few labels.
    x <- list(n.breaks = 4, labels = plain_labels)
  }
  list(
    if (!is.null(x) && result$x != "along") exec(ggplot2::scale_x_continuous, !!!x),
    if (length(y) > 0) exec(ggplot2::scale_y_continuous, !!!y)
  )
}

are_numbers <- function(result) {
  per_row(result, \(about) !outcome_of(about)$is_probability, NA)
}

plain_labels <- function(x) {
  # A break that has been transformed and back is off by rounding.
  plain_digits(zapsmall(x, 12))
}

plain_digits <- function(x) {
  formatC(x, format = "fg", digits = 10, width = 1)
}

signed_sqrt <- function() {
  root <- \(x) sign(x) * sqrt(abs(x))
  square <- \(x) sign(x) * x^2
  breaks <- function(limits) {
    # The margin of the panel is no reason for a negative break.
    if (limits[[1]] > -0.1 * limits[[2]]) {
      limits[[1]] <- max(limits[[1]], 0)
    }
    even <- square(seq(root(limits[[1]]), root(limits[[2]]), length.out = 6))
    rounded <- unique(signif(even, 1))
    if (length(rounded) >= 5) rounded else scales::extended_breaks()(limits)
  }
  scales::trans_new("sqrt", root, square, breaks = breaks, format = plain_labels)
}

# The logarithm down to below the smallest of the `values`, and of their `lows` within reason. From
# there it runs straight to 0.
bent_log <- function(values, lows) {
  positive <- values[which(values > 0)]
  least <- if (length(positive) > 0) min(positive) else 1
  has_zero <- any(c(values, lows) <= 0, na.rm = TRUE)
  bend <- max(min(least, lows[which(lows > 0)]), least / 10) / if (has_zero) 2 else 5
  transform <- function(x) {
    ifelse(is.infinite(x), x, log(pmax(x, bend)) + pmin(pmax(x, 0) / bend - 1, 0))
  }
  inverse <- \(x) ifelse(x >= log(bend), exp(x), bend * (x - log(bend) + 1))
  breaks <- function(limits) {
    above <- Filter(\(x) x >= bend, scales::log_breaks(6)(pmax(limits, bend * 1:2)))
    c(if (has_zero) 0, above)
  }
  labels <- \(x) plain_digits(replace(x, which(x < bend / 1e6), 0))
  scales::trans_new("log", transform, inverse, breaks = breaks, format = labels)
}

# The logit, eased at its ends so that 0 lies just beyond the smallest of the `values`.
bent_logit <- function(values) {
  nearest <- pmin(values, 1 - values)
  ease <- max(min(nearest[nearest > 0], 0.1, na.rm = TRUE) / 2, 1e-9)
  transform <- function(x) {
    inside <- pmin(pmax(x, 0), 1)
    ifelse(is.infinite(x), x, log((inside + ease) / (1 - inside + ease)))
  }
  breaks <- function(limits) {
    lower <- c(0.5, 0.1, 10^-(2:9), 0.2, 0.03, 0.3, 0.05, 0.02, 0.003, 0.4)
    candidates <- c(0, 1, rbind(lower, 1 - lower))
    candidates <- candidates[
      candidates >= limits[[1]] - ease / 100 & candidates <= limits[[2]] + ease / 100
    ]
    spacing <- diff(transform(limits)) / 9
    kept <- numeric()
    for (candidate in candidates) {
      if (all(abs(transform(kept) - transform(candidate)) > spacing)) kept <- c(kept, candidate)
    }
    if (length(kept) > 1) sort(kept) else scales::extended_breaks()(limits)
  }
  inverse <- \(x) stats::plogis(x) * (1 + 2 * ease) - ease
  scales::trans_new("logit", transform, inverse, breaks = breaks, format = plain_labels)
}
