# Shrunk vector scaling by optim(), with one pass for each value and its gradient. `prior` is that of
# a fit's map. Gives each class's bias and scale in turn.
vector_by_optim <- function(class, probabilities, prior) {
  # A row for each class, so that its coefficients recycle down the columns.
  logs <- t(log(probabilities)) - prior[[1]]
  size <- nrow(logs)
  own <- logs[cbind(as.integer(class), seq_along(class))]
  seen <- cbind(tabulate(class, size), tapply(own, class, sum, default = 0))
  last <- NULL
  evaluate <- function(point) {
    if (!identical(point, last$point)) {
      both <- matrix(point, size)
      powers <- exp(both[, 1] + both[, 2] * logs)
      totals <- colSums(powers)
      expected <- cbind(powers %*% (1 / totals), (powers * logs) %*% (1 / totals))
      apart <- scale(both, scale = FALSE)
      pull <- apart / rep(prior[2:3]^2, each = size)
      value <- sum(log(totals)) - sum(seen * both) + sum(pull * apart) / 2
      last <<- list(point = point, value = value, gradient = as.vector(expected - seen + pull))
    }
    last
  }
  found <- stats::optim(
    rep(0:1, each = size),
    \(point) evaluate(point)$value,
    \(point) evaluate(point)$gradient,
    method = "L-BFGS-B",
    control = list(maxit = 500)
  )
  both <- matrix(found$par, size)
  biases <- both[, 1] - prior[[1]] * both[, 2]
  rbind(biases - mean(biases), both[, 2])
}
