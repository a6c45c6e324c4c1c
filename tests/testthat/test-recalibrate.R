d <- events(1000)
multi <- classes(900)
tight <- glm.control(1e-14, 100)

test_that("coefficients and predictions equal glm()'s and lm()'s", {
  references <- list(
    intercept = glm(y ~ offset(qlogis(q)), binomial, d, control = tight),
    logistic = glm(y ~ qlogis(q), binomial, d, control = tight),
    beta = glm(y ~ log(q) + I(-log(1 - q)), binomial, d, control = tight)
  )
  new <- data.frame(q = c(1e-6, 0.3, NA, 0.9999))
  for (method in names(references)) {
    fit <- recalibrate(d, y, q, method = method, folds = 0)
    expect_equal(tidy(fit)$estimate, unname(coef(references[[method]])))
    expect_equal(predict(fit, new), unname(predict(references[[method]], new, "response")))
  }
  fit <- recalibrate(d, amount, forecast, weights = w)
  expect_equal(tidy(fit)$estimate, unname(coef(lm(amount ~ forecast, d, weights = w))))
})

test_that("the isotonic map equals isoreg(), and is level beyond its range", {
  sorted <- d[order(d$forecast), ]
  fit <- recalibrate(d, amount, forecast, method = "isotonic")
  expected <- isoreg(sorted$amount)$yf
  expect_equal(predict(fit, sorted), expected)
  expect_equal(predict(fit, c(-1e6, 1e6)), range(expected))
})

test_that("class fits equal optimize() and nnet::multinom()", {
  softmax <- \(x) exp(x) / rowSums(exp(x))
  loss <- \(t) -sum(log(softmax(log(multi$sharp) / t)[cbind(1:900, multi$y)]))
  best <- optimize(loss, c(0.1, 10), tol = 1e-10)$minimum
  fit <- recalibrate(multi, y, sharp)
  expect_equal(tidy(fit)$estimate, best, tolerance = 1e-6)
  expect_equal(predict(fit, multi$sharp[, 3:1]), softmax(log(multi$sharp) / best), tolerance = 1e-6)
  skip_if_not_installed("nnet")
  ratios <- log(multi$sharp[, -1] / multi$sharp[, 1])
  reference <- nnet::multinom(multi$y ~ ratios, trace = FALSE, reltol = 1e-14)
  fit <- recalibrate(multi, y, sharp, method = "multinomial")
  expect_equal(tidy(fit)$estimate, as.vector(t(coef(reference))), tolerance = 1e-5)
  expect_equal(predict(fit, multi), fitted(reference), tolerance = 1e-5, ignore_attr = TRUE)
})

test_that("certain and missing predictions give sensible values", {
  for (method in c("intercept", "logistic", "beta", "isotonic")) {
    values <- predict(recalibrate(d, y, q, method = method), c(0, 1e-300, 0.5, 1, NaN))
    expect_true(!is.unsorted(values[1:4]) && values[1] >= 0 && values[4] <= 1)
    expect_identical(values[5], NA_real_)
  }
  edge <- rbind(c(a = 1, b = 0, c = 0), c(0, 0, 0), c(NA, 0.5, 0.5))
  for (method in c("temperature", "multinomial")) {
    expect_equal(rowSums(predict(recalibrate(multi, y, sharp, method = method), edge)), c(1, 1, NA))
  }
})

# A forest of a few trees: its votes are coarse, and often unanimous.
votes <- function(n, classes = c("a", "b", "c"), trees = 20) {
  truth <- classes(n, runif(1, 0, 1e6), classes)
  shares <- t(apply(truth$sharp, 1, \(p) rmultinom(1, trees, p))) / trees
  truth$votes <- structure(shares, dimnames = list(NULL, classes))
  truth
}

test_that("predictions of exactly 0 or 1 stay in the fit, and are repaired", {
  set.seed(1)
  train <- votes(3000)
  test <- votes(20000)
  hot <- outer(test$y, levels(test$y), `==`)
  certain <- rowSums(test$votes == 0) > 0
  brier <- \(p) mean((hot - p)[certain, ]^2)
  for (method in c("temperature", "multinomial")) {
    repaired <- predict(recalibrate(train, y, votes, method = method), test)
    expect_lt(brier(repaired), 1.04 * brier(test$good))
    expect_true(all(repaired > 0 & repaired < 1))
  }
  for (method in c("logistic", "intercept", "beta", "isotonic")) {
    fit <- recalibrate(train, y == "a", votes[, "a"], method = method)
    expect_equal(mean(predict(fit, train$votes[, "a"])), mean(train$y == "a"), tolerance = 0.005)
    values <- c(predict(fit, c(0, 5e-324, 1e-9, 0.5, 1 - 1e-16, 1)), fitted(fit))
    expect_true(!is.unsorted(values[1:6]) && all(values > 0 & values < 1))
  }
  fit <- recalibrate(train, y == "a", votes[, "a"])
  ends <- fit$maps[[1]]$certain_as
  read <- pmin(pmax(qlogis(train$votes[, "a"]), ends[1]), ends[2])
  expect_equal(
    tidy(fit)$estimate,
    unname(coef(glm(train$y == "a" ~ read, binomial, control = tight)))
  )
  hard <- recalibrate(d, y, round(q))
  expect_equal(predict(hard, 0:1), as.vector(tapply(d$y, round(d$q), mean)))
})

test_that("numbers keep the sign that all their outcomes have", {
  counts <- transform(d, y = rpois(1000, exp(6 * p - 3)))
  fit <- recalibrate(counts, y, p, type = "continuous")
  expect_identical(min(predict(fit, counts), fitted(fit)), 0)
  expect_identical(max(predict(recalibrate(counts, -y, -p, type = "continuous"), -counts$p)), 0)
  expect_lt(min(predict(recalibrate(counts, y - 1e-9, p, type = "continuous"), counts)), 0)
})

test_that("two classes are repaired as one event", {
  two <- transform(d, y = c("no", "yes")[y + 1], .pred_yes = q, .pred_no = 1 - q)
  for (method in list(NULL, "isotonic")) {
    run <- \(...) withr::with_seed(1, recalibrate(two, y, ..., method = method))
    both <- run(c(.pred_yes, .pred_no))
    one <- run(.pred_yes)
    expect_equal(predict(both, two), cbind(no = 1 - predict(one, two), yes = predict(one, two)))
    expect_equal(fitted(both)[, "yes"], fitted(one))
  }
  expect_identical(
    tidy(recalibrate(two, y, c(.pred_yes, .pred_no), method = "temperature"))$term,
    "temperature"
  )
})

test_that("groups are matched by value", {
  skip_if_not_installed("bit64")
  noon <- as.POSIXct("2020-01-01 12:00", "UTC") + c(0, 0.25)
  long <- c("1234567890123456789", "1234567890123456788")
  pairs <- list(
    list(c(0.3, 0.1 + 0.2), c(0.3, 0.1 + 0.2)),
    list(noon, structure(noon, tzone = "Asia/Tokyo")),
    list(bit64::as.integer64(long), bit64::as.integer64(long)),
    list(bit64::as.integer64(long), long),
    list(c(1e15, 1e15 + 1), bit64::as.integer64(c(1e15, 1e15 + 1))),
    list(c(100000L, NA), c("100000", NA)),
    list(factor(c("b", "a")), c("b", "a"))
  )
  side <- 1 + (d$age > 50)
  expected <- predict(recalibrate(d, y, q, by = side), data.frame(q = 0.5, side = 1:2))
  for (pair in pairs) {
    fit <- recalibrate(d, y, q, by = c(key = pair[[1]][side]))
    expect_equal(predict(fit, data.frame(q = 0.5, key = pair[[2]])), expected)
  }
  fit <- recalibrate(d, y, q, by = c(key = c(1L, NA)[side]))
  expect_refusal(predict(fit, data.frame(q = 0.5, key = "none")), "not seen")
  fit <- recalibrate(d, y, q, by = site, weights = 1 * (site != "north"))
  expect_identical(fit$keys$site, c("south", "west"))
})

test_that("fitted() is out of fold, with clusters whole and dropped rows missing", {
  d$fold <- d$id %% 4
  multi$fold <- 1:900 %% 4
  d$q[1] <- NA
  check <- function(data, ...) {
    fit <- suppressMessages(recalibrate(data, ..., cluster = fold))
    held <- data$fold == 2
    without <- suppressMessages(recalibrate(data[!held, ], ..., folds = 0))
    expect_equal(
      vctrs::vec_slice(fitted(fit), held),
      predict(without, data[held, ]),
      tolerance = 1e-7
    )
    fit
  }
  for (method in c("logistic", "beta", "isotonic")) {
    expect_identical(which(is.na(fitted(check(d, y, q, method = method)))), 1L)
  }
  check(d, amount, forecast, by = site)
  check(multi, y, sharp)
  check(multi, y, sharp, method = "multinomial")
  run <- \() withr::with_seed(1, fitted(recalibrate(d, y, p)))
  expect_identical(run(), run())
})

test_that("counts and groups equal the plain fits, and an unseen group is named", {
  expect_equal(tidy(recalibrate(d, y, q, counts = k)), tidy(recalibrate(repeated(d), y, q)))
  fit <- recalibrate(d, cbind(k, 4 - k), q)
  expect_equal(tidy(fit)$estimate, unname(coef(glm(cbind(k, 4 - k) ~ qlogis(q), binomial, d))))
  expect_length(fitted(fit), 1000)
  fit <- recalibrate(d, y, q, by = site)
  west <- d$site == "west"
  expect_equal(
    predict(fit, transform(d, site = factor(site)))[west],
    predict(recalibrate(d[west, ], y, q), d$q[west])
  )
  expect_refusal(predict(fit, data.frame(q = 0.5, site = "east")), "not seen: \"east\"")
  expect_refusal(predict(fit, 0.5), "data frame with \"site\"")
  q <- d$q
  expect_refusal(predict(fit, d["site"]), "no column \"q\"")
})

test_that("it reports the change, and says when it is for the worse", {
  set.seed(1)
  fit <- recalibrate(d, y, q)
  expect_equal(fit$errors, c(before = mean((d$y - d$q)^2), after = mean((d$y - fitted(fit))^2)))
  expect_output(print(fit), "slope.*Brier score goes from")
  says <- \(fit) paste(capture.output(print(fit)), collapse = " ")
  expect_match(says(recalibrate(d, y, p)), "no more than noise")
  steady <- transform(d, y = 1:1000 + rnorm(1000, 0, 0.1), exact = 1:1000)
  expect_match(
    says(recalibrate(steady[1:300, ], y, exact, method = "isotonic")),
    "isotonic method made the predictions worse"
  )
  advised <- replicate(200, grepl("keep them", says(recalibrate(d, rbinom(1000, 1, p), p))))
  expect_lt(mean(advised), 0.05)
  expect_identical(augment(fit, data = d)$.fitted, fitted(fit))
  expect_identical(augment(fit, d)$.fitted, predict(fit, d$q))
  repaired <- augment(recalibrate(multi, y, sharp), data = multi)
  expect_s3_class(calibration_bins(repaired, y, c(sharp, .fitted)), "calibration_bins")
})

test_that("data that can't support a fit is refused", {
  for (method in c("logistic", "beta", "isotonic")) {
    run <- \(y, p) recalibrate(truth = y, estimate = p, method = method)
    expect_refusal(run(rep(0:1, each = 10), 1:20 / 21), "separate")
    expect_refusal(run(rep(1, 20), 1:20 / 21), "same outcome")
    expect_refusal(run(c(0, 1, 0), 1:3 / 4), "too few")
  }
  expect_refusal(recalibrate(multi, colnames(good)[max.col(good)], good), "separate")
  expect_refusal(
    recalibrate(d, y, 0.2 + 0.5 * (q > 0.5), method = "beta"),
    "too few different values"
  )
  expect_refusal(recalibrate(multi, y, 0 * good + 1 / 3), "constant")
  expect_refusal(
    recalibrate(multi, y, 0 * good + 1 / 3, method = "multinomial"),
    "too few different values"
  )
  expect_refusal(recalibrate(d, y, 0 * p), "constant")
  expect_refusal(recalibrate(d, y, c(p, q)), "one model")
  expect_refusal(recalibrate(d, y, p, method = "temperature"), "For events")
  expect_refusal(fitted(recalibrate(d, y, p, folds = 0)), "folds = 0")
})

test_that("a fit is plain data, and stored results of format 1 still open", {
  fit <- recalibrate(d, y, q, by = site)
  is_plain <- \(x) {
    if (is.list(x)) {
      all(vapply(c(unclass(x), attributes(x)[-1]), is_plain, NA))
    } else {
      is.atomic(x) || is.null(x)
    }
  }
  expect_true(is_plain(fit))
  stored <- readRDS(test_path("fixtures", "format-1.rds"))
  for (case in stored$fits) {
    expect_equal(predict(case$fit, case$new_data), case$predictions)
    expect_output(print(case$fit), "Out of fold")
    expect_silent(ggplot2::ggplot_build(autoplot(case$fit)))
  }
  expect_identical(tibble::tbl_sum(stored$bins)[-1], stored$header[-1])
  expect_equal(summary(stored$bins), stored$summary)
  expect_silent(ggplot2::ggplot_build(autoplot(stored$bins)))
  fit$format <- 3L
  expect_refusal(predict(fit, d), "newer version")
})

test_that("fits of format 2 predict what they did when they were stored", {
  for (case in readRDS(test_path("fixtures", "fits-2.rds"))) {
    expect_equal(predict(case$fit, case$new_data), case$predictions)
    expect_output(print(case$fit), "Out of fold")
    expect_silent(ggplot2::ggplot_build(autoplot(case$fit)))
  }
})

test_that("a fit predicts the same in a new process", {
  skip_if_not_installed("callr")
  file <- withr::local_tempfile()
  fit <- recalibrate(d, y, q, method = "beta")
  saveRDS(fit, file)
  elsewhere <- callr::r(
    function(file, q) {
      loadNamespace("calibins")
      predict(readRDS(file), q)
    },
    list(file, d$q)
  )
  expect_identical(elsewhere, predict(fit, d$q))
})

test_that("the cases of a counted row go to different folds", {
  tallies <- data.frame(
    y = c(0, 1),
    p = rep(c(0.2, 0.5, 0.7), each = 2),
    k = 10 * c(90, 10, 60, 40, 20, 80)
  )
  set.seed(1)
  expect_equal(
    recalibrate(tallies, y, p, counts = k)$errors,
    recalibrate(repeated(tallies), y, p)$errors,
    tolerance = 0.005
  )
  expect_equal(
    fitted(recalibrate(truth = cbind(c(100, 800), c(900, 200)), estimate = c(0.2, 0.7))),
    c(0.1, 0.8),
    tolerance = 0.01
  )
})

test_that("temperature scaling repairs extreme overconfidence, and keys match across types", {
  extreme <- multi$good^30 / rowSums(multi$good^30)
  expect_equal(
    tidy(recalibrate(multi, y, extreme))$estimate,
    30 * tidy(recalibrate(multi, y, good))$estimate
  )
  expect_refusal(recalibrate(multi, y, 1 / good / rowSums(1 / good)), "fewer events")
  fit <- recalibrate(transform(d, key = 100000L * (1L + id %% 2L)), y, q, by = key)
  expect_length(predict(fit, data.frame(q = 0.5, key = c(1e5, 2e5))), 2)
})

test_that("a damaged fit is refused by name", {
  fits <- c(
    list(
      recalibrate(d, y, q, by = site),
      recalibrate(multi, y, sharp),
      recalibrate(d, y, q, method = "isotonic")
    ),
    lapply(readRDS(test_path("fixtures", "format-1.rds"))$fits, `[[`, "fit")
  )
  for (fit in fits) {
    stored <- if (fit$format == 1) "parameters" else "maps"
    for (part in c("format", "method", "outcome", "columns", stored)) {
      for (value in list(NULL, NA, list("a"), character())) {
        expect_refusal(
          tidy(replace(fit, part, list(value))),
          paste("damaged: its", if (part != stored) part)
        )
      }
    }
    fit[[stored]][[1]][[1]][[1]] <- NaN
    expect_refusal(predict(fit, d), paste("damaged: its", stored))
  }
})

test_that("a fit that is damaged after it has been used is still refused", {
  fit <- recalibrate(events(), y, p, folds = 0)
  predict(fit, 0.5)
  fit$maps[[1]]$coefficients <- 1
  expect_refusal(predict(fit, 0.5), "damaged")
})
