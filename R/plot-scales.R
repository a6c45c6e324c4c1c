# Axes for rare events, on which no bin is lost.

plot_scales <- function(result, view, scale, room_below, call) {
  data <- result$data
  is_probability <- !any(are_numbers(result))
  if (scale == "logit" && !is_probability) {
    fail("{.code scale = \"logit\"} is for probabilities, but the outcome is a number.", call)
  }
  transform <- switch(
    scale,
    sqrt = signed_sqrt(),
    logit = bent_logit(c(data$predicted, data$observed))
  )
  y <- list()
  if (room_below) {
    y$expand <- ggplot2::expansion(mult = c(distribution_height + 0.09, 0.05))
    if (is_probability && view != "gap" && scale == "linear") {
      y$breaks <- \(limits) Filter(\(x) x >= 0, scales::extended_breaks()(limits))
    }
  }
  # ggplot2 3.5 renamed the argument.
  argument <- intersect(c("transform", "trans"), names(formals(ggplot2::scale_x_continuous)))[[1]]
  x <- if (!is.null(transform)) set_names(list(transform), argument)
  y <- c(y, if (view != "gap") x)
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
  formatC(zapsmall(x, 12), format = "fg", digits = 10, width = 1)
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
