d <- events(150)
d$x <- qlogis(d$p)
d$noise <- rnorm(150)
header <- function(x) tibble::tbl_sum(x)
few <- c("slope", "brier", "auc")

logistic <- function(train, test, w = NULL) {
  design <- \(data) cbind(1, data$x, data$noise)
  fit <- glm.fit(design(train), train$y, w, family = quasibinomial())
  plogis(drop(design(test) %*% fit$coefficients))
}

# The result, and what the model was given and gave back in each resample.
watch <- function(data, truth, fit, ...) {
  calls <- list()
  model <- function(train, test) {
    calls[[length(calls) + 1]] <<- list(train = train, test = test, p = fit(train, test))
    calls[[length(calls)]]$p
  }
  set.seed(1)
  list(result = calibration_validate(data, {{ truth }}, model, ...), calls = calls[-1])
}

by_hand <- function(y, p, w = rep(1, length(y))) {
  pairs <- outer(w * y, w * (1 - y))
  c(
    glm.fit(cbind(1, qlogis(p)), y, w, family = quasibinomial())$coefficients[[2]],
    weighted.mean((y - p)^2, w),
    sum(pairs * (sign(outer(p, p, "-")) + 1) / 2) / sum(pairs)
  )
}

test_that("the bootstrap is Harrell's correction", {
  seen <- watch(d, y, logistic, "bootstrap", 8, metrics = few, weights = w)
  optimism <- sapply(seen$calls, function(call) {
    with(call, by_hand(train$y, logistic(train, train), train$w) - by_hand(d$y, p, d$w))
  })
  apparent <- by_hand(d$y, logistic(d, d), d$w)
  expect_equal(seen$result$apparent, apparent, tolerance = 1e-6)
  expect_equal(seen$result$optimism, rowMeans(optimism), tolerance = 1e-5)
  expect_equal(seen$result$estimate, seen$result$apparent - seen$result$optimism)
})

test_that("the slope on the Pima data is that of rms::validate()", {
  skip_if_not_installed("MASS")
  pima <- data.frame(y = MASS::Pima.tr$type == "Yes")
  pima$x <- model.matrix(type ~ ., MASS::Pima.tr)
  full <- function(train, test) {
    plogis(test$x %*% glm.fit(train$x, train$y, family = binomial())$coefficients)
  }
  set.seed(1)
  x <- calibration_validate(pima, y, full, "bootstrap", 400)
  estimate <- setNames(x$estimate, x$metric)
  expect_equal(estimate[["slope"]], 0.87, tolerance = 0.03)
  expect_equal(estimate[["auc"]], 0.828, tolerance = 0.01)
  expect_false(any(c("ece", "ici") %in% x$metric))
  # The corrected curve is flatter than the apparent one.
  curves <- autoplot(x)$data
  at <- \(kind) with(curves[curves$.curve == kind, ], approx(predicted, observed, c(0.05, 0.9))$y)
  expect_equal(sign(at("Corrected") - at("Apparent")), c(1, -1))
})

test_that("cross-validation pools each repeat, and ranks within folds", {
  seen <- watch(transform(d, row = 1:150), y, logistic, times = 9, folds = 5, metrics = few)
  expect_length(seen$calls, 10)
  expect_identical(header(seen$result)[["Method"]], "cross-validation, 2 repeats of 5 folds")
  repeats <- sapply(split(seen$calls, rep(1:2, each = 5)), function(calls) {
    test <- do.call(rbind, lapply(calls, \(call) transform(call$test, p = call$p)))
    expect_setequal(test$row, 1:150)
    expect_lte(diff(range(sapply(calls, \(call) sum(call$test$y)))), 1)
    by_hand(test$y, test$p)
  })
  for (call in seen$calls) {
    expect_identical(sort(c(call$train$row, call$test$row)), 1:150)
  }
  within <- sapply(seen$calls, \(call) by_hand(call$test$y, call$p)[[3]])
  expect_equal(seen$result$estimate, c(rowMeans(repeats)[1:2], mean(within)), tolerance = 1e-6)
})

test_that("the corrected curve of one repeat is that of its out-of-fold predictions", {
  seen <- watch(d, y, logistic, times = 3, folds = 3)
  test <- do.call(rbind, lapply(seen$calls, \(call) transform(call$test, p = call$p)))
  curves <- split(autoplot(seen$result)$data, ~.curve)
  expect_equal(curves$Corrected$observed, calibration_curve(test, y, p)$observed)
  expect_equal(curves$Apparent$observed, calibration_curve(d, y, logistic(d, d))$observed)
})

test_that("a forest on noise ranks no better than chance, and the bootstrap refuses it", {
  skip_if_not_installed("ranger")
  set.seed(1)
  noise <- data.frame(matrix(rnorm(5000), 1000), y = factor(sample(c("a", "b"), 1000, TRUE)))
  forest <- function(train, test) {
    fit <- ranger::ranger(y ~ ., train, num.trees = 15, probability = TRUE, num.threads = 1)
    predict(fit, test, num.threads = 1)
  }
  x <- calibration_validate(noise, y, forest, times = 10, event = "a", metrics = "auc")
  expect_gt(x$apparent, 0.98)
  expect_lt(abs(x$estimate - 0.5), 0.08)
  expect_error(calibration_validate(noise, y, forest, "bootstrap", 5), "memorises")
})

test_that("the bootstrap accepts a regression with few cases for each coefficient", {
  linear <- function(train, test) predict(lm(mpg ~ wt + hp + qsec + drat + disp + am, train), test)
  for (seed in 1:3) {
    set.seed(seed)
    x <- calibration_validate(mtcars, mpg, linear, "bootstrap", 25, metrics = "mse")
    expect_gt(x$estimate, 1.2 * x$apparent)
  }
})

test_that("the result follows the seed, even if the model sets its own", {
  run <- function(model, seed = 1) {
    set.seed(seed)
    calibration_validate(d, y, model, "bootstrap", 4, metrics = few)$estimate
  }
  seeded <- function(train, test) {
    set.seed(9)
    logistic(train, test)
  }
  expect_identical(run(seeded), run(logistic))
  expect_false(identical(run(logistic, 2), run(logistic)))
})

test_that("clusters stay whole, in a data frame and in a survey", {
  for (call in watch(d, y, logistic, times = 4, folds = 4, cluster = id, metrics = "brier")$calls) {
    expect_length(intersect(call$train$id, call$test$id), 0)
  }
  seen <- watch(d, y, logistic, "bootstrap", 3, cluster = id, weights = w, metrics = few)
  for (call in seen$calls) {
    copies <- table(factor(call$train$id, unique(d$id))) / table(factor(d$id, unique(d$id)))
    expect_true(all(copies %% 1 == 0) && sum(copies) == length(unique(d$id)))
  }
  sites <- watch(d, y, logistic, cluster = site, metrics = "brier")
  expect_length(sites$calls, 3)
  expect_match(header(sites$result)[["Method"]], "each cluster once")

  skip_if_not_installed("survey")
  design <- survey::svydesign(~id, weights = ~w, data = d)
  same <- watch(design, y, logistic, "bootstrap", 3, metrics = few)
  expect_equal(same$result$estimate, seen$result$estimate)
  expect_error(calibration_validate(survey::as.svrepdesign(design), y, logistic), "Replicate")
})

test_that("counted rows are resampled as the cases that they stand for", {
  for (method in c("cv", "bootstrap")) {
    weighted <- \(train, test) logistic(train, test, train$k)
    counted <- watch(d, y, weighted, method, 5, 5, counts = k, metrics = few)$result
    long <- watch(repeated(d), y, logistic, method, 5, 5, metrics = few)$result
    expect_equal(counted$estimate, long$estimate, tolerance = 1e-6)
  }
  expect_error(calibration_validate(d, y, logistic, counts = k + 1), "written back")
})

test_that("trials are dealt out, however they are written and however many", {
  doses <- data.frame(dose = 1:6, n = 30L, dead = c(2L, 5L, 9L, 17L, 22L, 28L))
  doses$alive <- doses$n - doses$dead
  doses$both <- cbind(doses$dead, doses$alive)
  fit <- \(formula) \(train, test) predict(glm(formula, binomial, train), test, "response")
  run <- function(data, truth, method) {
    formula <- eval(bquote(.(substitute(truth)) ~ dose))
    watch(data, {{ truth }}, fit(formula), method, 4, 4, metrics = few)
  }
  for (method in c("cv", "bootstrap")) {
    first <- run(doses, cbind(dead, alive), method)$result$estimate
    expect_equal(run(doses, cbind(dead, n - dead), method)$result$estimate, first)
    expect_equal(run(doses, both, method)$result$estimate, first)
  }
  many <- transform(doses, dead = dead * 1e8, alive = alive * 1e8)
  for (data in list(doses, many)) {
    for (call in run(data, cbind(dead, alive), "cv")$calls) {
      both <- rbind(call$train, call$test)
      expect_equal(c(rowsum(both$dead, both$dose)), data$dead)
    }
  }
  drawn <- sapply(run(many, cbind(dead, alive), "bootstrap")$calls, \(call) call$train$dead)
  expect_equal(sd((drawn - many$dead) / sqrt(many$dead)), 1, tolerance = 0.4)
})

test_that("each group has its own fits, and unusable rows reach none", {
  d$y[1:3] <- NA
  d$w[4:6] <- 0
  expect_message(
    seen <- watch(d, y, logistic, times = 2, folds = 2, by = site, weights = w, metrics = "brier"),
    "Dropped 3 rows"
  )
  for (call in seen$calls) {
    expect_length(unique(c(call$train$site, call$test$site)), 1)
    expect_true(!anyNA(call$train$y) && all(call$train$w > 0))
  }
  north <- d[-(1:6), ][d$site[-(1:6)] == "north", ]
  expect_equal(seen$result$apparent[[1]], by_hand(north$y, logistic(north, north), north$w)[[2]])
})

test_that("censored outcomes take risks or survival curves", {
  skip_if_not_installed("survival")
  data <- survival::gbsg[1:200 * 3, ]
  data$outcome <- survival::Surv(data$rfstime, data$status)
  curves <- function(train, test) {
    survival::survfit(survival::coxph(outcome ~ nodes + size, train, model = TRUE), test)
  }
  risks <- \(train, test) 1 - t(summary(curves(train, test), times = c(700, 1400))$surv)
  run <- \(model) watch(data, outcome, model, "cv", 2, 2, horizon = c(700, 1400), metrics = few)
  seen <- run(risks)
  expect_equal(run(curves)$result$estimate, seen$result$estimate)
  test <- vctrs::vec_rbind(!!!lapply(seen$calls, `[[`, "test"))
  p <- do.call(rbind, lapply(seen$calls, `[[`, "p"))
  pooled <- calibration_metrics(test, outcome, unname(p), horizon = c(700, 1400), metrics = few[-3])
  expect_equal(seen$result$estimate[seen$result$metric != "auc"], pooled$estimate)
})

test_that("classes, several models and logits are read as `estimate` is", {
  multi <- classes(120)
  shuffled <- \(train, test) as.data.frame(test$good)[sample(3)]
  for (type in c("auto", "confidence", "top_label")) {
    x <- watch(multi, y, shuffled, "cv", 3, 3, type = type, metrics = "brier")$result
    expect_equal(
      x$estimate,
      calibration_metrics(multi, y, good, type = type, metrics = "brier")$estimate
    )
  }
  two <- \(train, test) cbind(fit = qlogis(logistic(train, test)), given = test$x)
  x <- watch(d, y, two, "cv", 3, 3, logits = TRUE, metrics = "brier")$result
  expect_equal(
    x$estimate[[1]],
    watch(d, y, logistic, "cv", 3, 3, metrics = "brier")$result$estimate
  )
  expect_equal(x$optimism[[2]], 0)
})

test_that("fits that fail, warn or leave gaps are counted", {
  fits <- 0
  moody <- function(train, test) {
    fits <<- fits + 1
    if (fits %in% 3:4) {
      stop("no {luck}")
    }
    if (fits == 5) {
      warning("unsure")
    }
    replace(logistic(train, test), if (fits == 6) 1:2, NA)
  }
  expect_message(x <- calibration_validate(d, y, moody, times = 10, metrics = few), "Failed fits")
  expect_identical(header(x)[["Failed fits"]], "2 of 10, first with \"no {luck}\"")
  expect_identical(header(x)[["Fits that warned"]], "1 of 10, first with \"unsure\"")
  expect_match(header(x)[["Left out"]], "^2 missing predictions")

  sure <- \(train, test) replace(test$p, test$p == min(d$p), 0)
  x <- suppressMessages(calibration_validate(d, y, sure, times = 20, metrics = few))
  expect_identical(
    header(x)[["Left out"]],
    "slope without 2 resampled predictions of exactly 0 or 1"
  )

  rare <- transform(d, y = rank(-x) %in% c(1, 9, 30))
  given <- \(train, test) test$p
  x <- suppressMessages(calibration_validate(rare, y, given, times = 10, metrics = few))
  expect_match(header(x)[["No value"]], "auc in 7 of 10 resamples, as a fold needs both outcomes")
  expect_false("No value" %in% names(header(x[1:2, ])))
})

test_that("a model that is wrongly written is told why", {
  refuses <- function(pattern, ...) {
    expect_error(calibration_validate(d, y, ..., times = 3), pattern, class = "calibins_error")
  }
  refuses("must be supplied")
  refuses("must be a function", lm(y ~ x, d))
  refuses("two arguments", \(data) data$p)
  refuses("failed on all the data", \(train, test) stop("never"))
  refuses("every resample", \(train, test) if (nrow(train) < 150) stop("small") else test$p)
  refuses("must return predictions", \(train, test) NULL)
  refuses("not text", \(train, test) factor(test$y))
  refuses("must hold probabilities", \(train, test) test$x, type = "binary")
  refuses("135 predictions for the 15 rows", \(train, test) train$p)
  refuses("rows of `train`", \(train, test) logistic(train, train), "bootstrap")
  refuses("noise inflates", logistic, "bootstrap", metrics = "ece")
  refuses("only one case", \(train, test) test$p, by = seq_len(150) == 1)
})

test_that("the header and the plot follow the rows", {
  x <- watch(d, y, logistic, "cv", 2, 2, by = site, metrics = "brier")$result
  y <- watch(d, y, logistic, "bootstrap", 2, metrics = "brier")$result
  both <- rbind(x[2, ], y)
  expect_s3_class(both, "calibration_validate")
  expect_match(header(both)[["Method"]], "cross-validation.*bootstrap")
  expect_setequal(as.character(autoplot(both)$data$site), c("south", "(all)"))
  expect_identical(nrow(ggplot2::ggplot_build(autoplot(x, view = "gap"))$layout$layout), 3L)
})

test_that("differences between a few clusters are not taken for optimism", {
  set.seed(1)
  centres <- data.frame(centre = rep(1:8, each = 100))
  centres$p <- plogis(rnorm(800, centres$centre / 2 - 2.5, 0.5))
  centres$y <- rbinom(800, 1, centres$p)
  x <- calibration_validate(centres, y, \(train, test) test$p, cluster = centre, metrics = "auc")
  expect_equal(x$optimism, 0)
})
