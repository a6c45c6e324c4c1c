# What should a repair read predictions of exactly 0 or 1 as? Each rule is fitted to 1,000 cases and
# scored on 50,000 new ones. The figure is the log loss beyond that of the true chances, times 1,000.

source("bench/harness.R")

votes <- \(trees, sharpness) \(x) rbinom(length(x), trees, plogis(sharpness * x)) / trees
models <- list(
  "10 trees" = votes(10, 1),
  "100 overconfident trees" = votes(100, 3),
  "500 overconfident trees" = votes(500, 3),
  "rounded to percent" = \(x) round(plogis(1.5 * x), 2),
  "saturated in doubles" = \(x) plogis(40 * x)
)

clipped_at <- function(floor) {
  function(train, test) {
    read <- \(p) qlogis(pmin(pmax(p, floor), 1 - floor))
    fit <- suppressWarnings(glm(y ~ read(p), binomial, train))
    predict(fit, test, "response")
  }
}
rules <- list(
  "calibins" = \(train, test) predict(recalibrate(train, y, p, folds = 0), test),
  "left out" = \(train, test) clipped_at(2e-16)(train[train$p %% 1 > 0, ], test),
  "1e-15" = clipped_at(1e-15),
  "1e-6" = clipped_at(1e-6),
  "0.001" = clipped_at(1e-3),
  "0.01" = clipped_at(1e-2)
)

for (name in names(models)) {
  draw <- function(n) {
    x <- rnorm(n, -0.5, 1.8)
    data.frame(y = rbinom(n, 1, plogis(x)), p = models[[name]](x), truth = plogis(x))
  }
  test <- draw(5e4)
  loss <- \(p) -mean(test$truth * log(p) + (1 - test$truth) * log1p(-p))
  excess <- replicate(60, {
    train <- draw(1000)
    vapply(rules, \(rule) loss(rule(train, test)) - loss(test$truth), 0)
  })
  rlang::exec(record, predictions = name, !!!(1000 * rowMeans(excess)))
}
save_results("repair")


# Does vector scaling do harm where the classes are alike, and good where they are not? The figure is
# as above, on 2,000 new cases.
set.seed(1)
softmax <- \(x) exp(x) / rowSums(exp(x))
for (design in list(
  c(40, 3, 200),
  c(300, 3, 200),
  c(50, 10, 100),
  c(200, 100, 20),
  c(2000, 1000, 2)
)) {
  cases <- design[[1]]
  labels <- paste0("c", seq_len(design[[2]]))
  for (spread in c(0, 0.3, 1)) {
    excess <- replicate(design[[3]], {
      logs <- matrix(rnorm((cases + 2000) * length(labels), 0, 2.5), ncol = length(labels))
      colnames(logs) <- labels
      p <- softmax(1.5 * logs)
      truth <- softmax(logs + rep(rnorm(length(labels), 0, spread), each = nrow(logs)))
      y <- factor(labels[max.col(log(truth) - log(rexp(length(truth))))], labels)
      train <- seq_len(cases)
      loss <- function(method) {
        fit <- recalibrate(truth = y[train], estimate = p[train, ], method = method, folds = 0)
        mean(rowSums(truth[-train, ] * log(truth[-train, ] / predict(fit, p[-train, ]))))
      }
      # A few cases may be all right, or of one class.
      tryCatch(
        suppressMessages(c(loss("temperature"), loss("vector"))),
        calibins_error = \(cnd) c(NA, NA)
      )
    })
    means <- 1000 * rowMeans(excess, na.rm = TRUE)
    record(
      cases = cases,
      classes = length(labels),
      spread_of_biases = spread,
      temperature = means[[1]],
      vector = means[[2]]
    )
  }
}
save_results("vector")
