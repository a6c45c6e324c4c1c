# The part of the engines' suite that fits and applies repairs. `same` is `test_engine()`'s.

test_lazy_fits <- function(same, copy) {
  line <- c("slope", "joint_intercept")
  fits <- \(...) same(calibration_metrics, ..., tolerance = 1e-6)
  fits(y, c(spike, tiny), metrics = c("intercept", line), counts = k)
  fits(y, spike, metrics = c("intercept", line), by = order, weights = w * (5 - 4 * y))
  fits(y, 900 * qlogis(q), logits = TRUE, metrics = c("intercept", "slope"))
  # Some of these groups are too small, have one outcome, or are separated.
  fits(y, p, by = c(id, k, order), metrics = c("intercept", "slope"))
  fits(amount, tied, metrics = line, by = order)
  fits(spread, 10^(9 * p), weights = w, along = age, metrics = line)
  local <- policies()
  remote <- copy(local, "repair_claims")
  totals <- \(...) {
    fits(..., exposure = e, metrics = c("intercept", line), local = local, remote = remote)
  }
  totals(y, p, type = "count")
  totals(cost, 900 * p, type = "amount", weights = w)
}

# Expects the same from `predict()` in R and in the engine.
expect_same_repair <- function(fit, local, remote) {
  found <- suppressMessages(predict(fit, remote))
  testthat::expect_s3_class(found, "tbl_lazy")
  found <- as.data.frame(dplyr::collect(found))
  expected <- as.matrix(predict(fit, local))
  added <- if (ncol(expected) > 1) paste0(".fitted_", colnames(expected)) else ".fitted"
  testthat::expect_identical(names(found), c(names(local), added))
  found <- as.matrix(found[order(found$row), added])
  testthat::expect_identical(as.vector(is.na(found)), as.vector(is.na(expected)))
  error <- abs(found - expected) / pmax(abs(expected), 1e-200)
  testthat::expect_lt(max(error, na.rm = TRUE), 1e-8, label = fit$method)
}

test_lazy_repairs <- function(copy) {
  d <- events(600)
  d$site <- factor(c("it's", "IT'S", "a\\b; --", NA)[1 + d$id %% 4])
  d$day <- as.Date("2020-01-01") + d$id %% 2
  d$flag <- d$age > 50
  d$lp <- stats::qlogis(d$q)
  d$no <- 1 - d$q
  d$time <- ifelse(d$y == 1, d$w, 2 * d$w)
  d[c("count", "e", "total")] <- policies(600)[c("y", "e", "p")]
  new <- cbind(
    d[setdiff(names(d), c("y", "p", "w", "amount", "time", "count"))],
    row = 1:600,
    cb_x1 = 1
  )
  new$q[1:7] <- c(0, 1, NA, NaN, 1e-200, 1e-7, 1 - 1e-7)
  new$no[1] <- 0
  new$lp[1:3] <- c(-900, 900, NA)
  new$e[1:2] <- c(0, NA)
  new$total[3] <- 0
  remote <- copy(replace(new, "site", list(as.character(new$site))), "repair_events")
  same <- \(...) {
    expect_same_repair(suppressMessages(recalibrate(d, ..., folds = 0)), new, remote)
  }
  for (method in c("intercept", "logistic", "beta", "isotonic")) {
    same(y, q, method = method, by = site)
  }
  same(y, lp, method = "beta", logits = TRUE)
  same(y, lp, method = "isotonic", logits = TRUE)
  same(y, plogis(lp / 3), by = c(flag, old = age > 70), fallback = TRUE)
  same(y, q, by = day)
  same(y, q, by = factor(paste(site, age > 70)), fallback = TRUE)
  same(y, q, by = toupper(substr(site, 1, 1)), fallback = TRUE)
  same(y, ifelse(flag, q, q / 2), by = c(paste(k > 0, flag), ifelse(flag, "a", "b")))
  same(y, q, by = c(factor(k), id), fallback = TRUE, method = "intercept")
  same(c("no", "yes")[y + 1], c(no, yes = q))
  same(c("no", "yes")[y + 1], c(no, yes = lp), logits = TRUE)
  same(amount, forecast)
  same(forecast^2, forecast, method = "isotonic")
  for (method in c("log_linear", "scale", "isotonic")) {
    same(count, total, exposure = e, type = "count", method = method)
  }
  if (rlang::is_installed("survival")) {
    same(survival::Surv(time, y), q, horizon = 1)
    same(survival::Surv(time, y), lp, horizon = 1, logits = TRUE, method = "intercept")
  }

  fit <- recalibrate(d[!is.na(d$site), ], y, q, by = site)
  testthat::expect_message(found <- predict(fit, remote), "No repair for .* not seen")
  testthat::expect_equal(
    sum(is.na(dplyr::collect(found)$.fitted)),
    sum(is.na(new$site) | is.na(new$q))
  )
}

test_lazy_class_repairs <- function(copy) {
  d <- classes(400)[1:4]
  d$y <- replace(as.character(d$y), 1:80, "a")
  d$g <- 1:2
  new <- cbind(d, row = seq_len(400))
  new[1:3, c("a", "b", "c")] <- rbind(c(1, 0, 0), c(0, 0, 0), c(NA, 0.5, 0.5))
  remote <- copy(new, "repair_classes")
  fit <- \(...) recalibrate(d, y, ..., folds = 0)
  for (method in c("temperature", "vector", "multinomial")) {
    expect_same_repair(fit(c(a, b, c), by = g, method = method), new, remote)
  }
  expect_same_repair(fit(c(a = 9 * a, b = 9 * b, c = 9 * c), logits = TRUE), new, remote)
  many <- classes(300, labels = sprintf("c%d", 1:45))[1:46]
  many$row <- seq_len(300)
  fit <- suppressMessages(recalibrate(many, y, c1:c45, method = "vector", folds = 0))
  expect_same_repair(fit, many[-1], copy(many[-1], "repair_many"))
}
