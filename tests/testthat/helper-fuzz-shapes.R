# Clean data in a random disguise. The answer must be the one that plain arithmetic gives on the
# clean data, in any order of the rows.

disguised_classes <- function(n) {
  k <- pick(2, 3, 7)
  labels <- pick(
    letters,
    paste("grade", 1:7),
    c("1st", "caf\u00e9", "a-b", "{x}", "if", "%s", "NA?"),
    0:6,
    1:7
  )[1:k]
  z <- matrix(stats::rnorm(n * k, 0, pick(0.1, 2, 30)), n)
  p <- exp(z) / rowSums(exp(z))
  class <- sample(c(1:k, sample(k, n - k, TRUE)))
  logits <- stats::runif(1) < 0.25
  given <- if (logits) z + stats::rnorm(n) else p
  prefix <- pick("", ".pred_", "prob.", if (is.numeric(labels) && !logits) "p" else "")
  colnames(given) <- paste0(prefix, labels)
  given <- given[, sample(k)]
  hot <- `colnames<-`(outer(class, 1:k, "==") + 0, labels)
  frame <- data.frame(given, check.names = !(logits && is.numeric(labels)))
  list(
    arguments = list(
      truth = pick(
        labels[class],
        factor(labels[class], labels),
        if (prefix == "p") labels[class] else pick(hot, as.data.frame(hot))
      ),
      estimate = pick(
        given,
        frame,
        cbind(predict = factor(labels[class]), frame),
        if (n > k) t(given) else given,
        array(given, c(n, k, 1), c(dimnames(given), "s0")),
        list(predictions = given)
      ),
      logits = logits
    ),
    answer = \(x) match(as.character(labels), x$class),
    predicted = colMeans(p),
    observed = tabulate(class, k) / n
  )
}

# Nobody is censored before the horizon, so the risk is a plain share.
disguised_times <- function(n) {
  cause <- sample(c(1, 2, sample(0:2, n - 2, TRUE)))
  time <- ifelse(cause == 0, 3, stats::runif(n, 0, 3))
  risks <- outer(stats::runif(n), c(0.5, 1))
  named <- factor(cause, 0:2, c(pick("alive", "censored", "0"), "1", "other"))
  order <- sample(2)
  list(
    arguments = list(
      truth = pick(
        survival::Surv(time, named),
        survival::Surv(time, factor(cause, 0:2)),
        structure(cbind(time, cause), cens.code = 0)
      ),
      estimate = pick(
        risks[, order],
        t(risks[, order]),
        as.data.frame(risks[, order]),
        `colnames<-`(risks, 1:2),
        list(times = 1:2, absRisk = risks)
      ),
      horizon = order,
      event = "1"
    ),
    answer = \(x) match(1:2, x$horizon),
    predicted = colMeans(risks),
    observed = c(mean(cause == 1 & time <= 1), mean(cause == 1 & time <= 2))
  )
}

disguised_tallies <- function(n) {
  trials <- stats::rpois(n, pick(3, 1e4)) + 1
  p <- stats::runif(n)
  share <- stats::rbinom(n, trials, p) / trials
  logits <- stats::runif(1) < 0.5
  list(
    arguments = list(
      truth = cbind(share * trials, (1 - share) * trials),
      estimate = pick(identity, as.matrix, t, \(x) list(fit = x))(
        if (logits) stats::qlogis(p) else p
      ),
      logits = logits
    ),
    answer = \(x) 1,
    predicted = stats::weighted.mean(p, trials),
    observed = stats::weighted.mean(share, trials)
  )
}

fuzz_disguise <- function() {
  made <- pick(disguised_classes, disguised_classes, disguised_times, disguised_tallies)(pick(
    8,
    30,
    400
  ))
  x <- rlang::exec(calibration_bins, !!!made$arguments, bins = 1)
  rows <- made$answer(x)
  stopifnot(
    all.equal(x$predicted[rows], unname(made$predicted)),
    all.equal(x$observed[rows], made$observed)
  )
}
