# The repairs, from glm(), lm(), optimize() and nnet::multinom(). Each fit gives its coefficients
# and a function that predicts.

by_glm <- function(columns, offset = \(p) 0 * p) {
  function(p, y, w) {
    fit <- glm.fit(
      columns(p),
      y,
      w,
      offset = offset(p),
      family = quasibinomial(),
      control = list(epsilon = 1e-14, maxit = 100),
      start = numeric(ncol(columns(p)))
    )
    list(coefficients = coef(fit), at = \(p) plogis(columns(p) %*% coef(fit) + offset(p)))
  }
}

repairs <- list(
  intercept = by_glm(\(p) cbind(p^0), qlogis),
  logistic = by_glm(\(p) cbind(1, qlogis(p))),
  beta = function(p, y, w) {
    columns <- \(p) cbind(1, log(p), -log(1 - p))
    fit <- by_glm(columns)(p, y, w)
    # A term that would turn the map back is dropped.
    kept <- c(TRUE, fit$coefficients[-1] > 0)
    fit <- by_glm(\(p) columns(p)[, kept, drop = FALSE])(p, y, w)
    list(coefficients = replace(numeric(3), kept, fit$coefficients), at = fit$at)
  },
  linear = function(p, y, w) {
    line <- coef(lm(y ~ p, weights = w))
    list(coefficients = line, at = \(p) pmax(line[1] + line[2] * p, 0))
  },
  isotonic = function(p, y, w) {
    fitted <- signif(isotonic(p, y, w), 12)
    # A step with one outcome is given half a case of the other.
    unseen <- \(end) {
      min(0.5 / (kish_size(w[fitted == end]) + 1), abs(fitted - end)[fitted != end] / 2)
    }
    kept <- fitted
    if (all(y %in% 0:1)) {
      kept[fitted == 0] <- unseen(0)
      kept[fitted == 1] <- 1 - unseen(1)
    }
    corners <- unique(unlist(tapply(p, fitted, range)))
    at <- \(new) approx(p, kept, new, rule = 2, ties = mean)$y
    list(coefficients = at(corners), count = ceiling(length(corners) / 2), at = at)
  },
  temperature = function(p, y, w) {
    tempered <- \(p, temperature) proportions(p^(1 / temperature), 1)
    loss <- \(temperature) -sum(w * log(tempered(p, temperature)[cbind(seq_along(y), y)]))
    best <- optimize(loss, c(0.1, 10), tol = 1e-10)$minimum
    list(coefficients = best, at = \(p) tempered(p, best))
  },
  multinomial = function(p, y, w) {
    ratios <- \(p) log(p[, -1, drop = FALSE] / p[, 1])
    fit <- nnet::multinom(factor(y) ~ ratios(p), weights = w, reltol = 1e-16, trace = FALSE)
    at <- \(p) proportions(exp(cbind(0, cbind(1, ratios(p)) %*% t(coef(fit)))), 1)
    list(coefficients = t(coef(fit)), at = at)
  }
)

every <- \(values) values[seq(1, length(values), 16)]

# With as many folds as units, each case or cluster is left out in turn whatever the seed.
repair_facts <- function(name, d) {
  is_classes <- d$has("classes")
  p <- if (is_classes) as.matrix(d$rows[paste0("class_", 1:3)]) else d$p
  y <- if (is_classes) d$rows$class else d$y
  part <- \(rows) if (is_classes) p[rows, , drop = FALSE] else p[rows]
  fit <- repairs[[name]](p, y, d$w)
  held_out <- as.matrix(p)
  for (out in split(seq_len(d$n), d$unit)) {
    held_out[out, ] <- repairs[[name]](part(-out), y[-out], d$w[-out])$at(part(out))
  }
  happened <- if (is_classes) outer(y, 1:3, "==") else y
  errors <- cbind(rowSums(as.matrix(happened - p)^2), rowSums((happened - held_out)^2))
  change <- errors[, 2] - errors[, 1]
  squares <- sum((d$w * change)^2)
  found <- list(error = sqrt(squares), df = kish_size(d$w) - 1)
  if (d$has("clustered")) {
    found <- precision(d, change - weighted.mean(change, d$w))
  }
  totals <- colSums(d$w * errors)
  noise <- min(totals) / kish_size(d$w) * max(found$error^2 / squares, 1)
  facts(
    name,
    coefficients = fit$coefficients,
    repaired = every(fit$at(p)),
    out_of_fold = every(held_out),
    totals = c(totals, sum(d$w)),
    error = sqrt(found$error^2 + 8 * min(fit[["count"]], length(fit$coefficients)) * noise^2),
    df = found$df,
    tolerance = if (is_classes) 1e-4 else 1e-6
  )
}

# Exact 0 and 1 are read at the largest floor whose log-likelihood is within 1 of the best.
floored_facts <- function(name, d) {
  if (d$has("classes")) {
    p <- as.matrix(d$rows[paste0("class_", 1:3)])
    p[p < 0.06] <- 0
    y <- d$rows$class
  } else {
    p <- d$p
    y <- d$y
  }
  has_ones <- any(p == 1)
  nearest <- min(if (any(p == 0)) p[p > 0], if (has_ones) 1 - p[p < 1])
  floors <- c(1e-2, 3e-3, 1e-3, 1e-4, 1e-6, 1e-9)
  floors <- c(if (nearest / 2 > floors[1]) nearest / 2, floors)
  fitted <- lapply(floors, function(floor) {
    read <- pmin(pmax(p, floor * any(p == 0)), 1 - floor * has_ones)
    repairs[[name]](read, y, d$w)$at(read)
  })
  of_truth <- \(q) if (d$has("classes")) q[cbind(seq_along(y), y)] else dbinom(y, 1, q)
  fit <- vapply(fitted, \(q) sum(d$w * log(of_truth(q))) / mean(d$w), 0)
  facts(name, repaired = every(fitted[[which(fit >= max(fit) - 1)[1]]]), tolerance = 1e-4)
}

repairs_fixture <- function() {
  of <- function(outcome, methods) {
    names <- paste0(outcome, c(".plain.few", ".weighted.few", ".clustered"))
    across(names, \(d) unlist(lapply(methods, repair_facts, d)))
  }
  c(
    of("events", c("intercept", "logistic", "beta", "isotonic")),
    across(paste0("events.weighted.", c("certain", "zeros", "ones")), function(d) {
      c(floored_facts("intercept", d), floored_facts("logistic", d))
    }),
    across("classes.weighted.zeros", function(d) {
      c(floored_facts("temperature", d), floored_facts("multinomial", d))
    }),
    of("amounts", c("linear", "isotonic")),
    of("classes", c("temperature", "multinomial"))
  )
}
