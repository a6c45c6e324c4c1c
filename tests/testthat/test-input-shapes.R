multi <- classes()
by_name <- calibration_bins(multi, y, good, bins = 3)
expect_classes <- function(...) {
  x <- calibration_bins(..., bins = 3)
  expect_equal(c(x$predicted, x$observed), c(by_name$predicted, by_name$observed))
}

test_that("class predictions are read in the shapes that predict() gives", {
  p <- multi$good
  expect_classes(multi, y, array(p, c(500, 3, 1), c(dimnames(p), "s0")))
  expect_refusal(calibration_bins(multi, y, array(p, c(500, 3, 2))), "2 sets")
  expect_classes(multi, y, list(num.trees = 5, predictions = p))
  expect_classes(multi, y, t(p))
  expect_classes(multi, y, data.frame(predict = rev(multi$y), p[, 3:1]))
  expect_classes(data.frame(y = multi$y, response = multi$y, prob = p), y, !y)
  for (first in 0:1) {
    expect_classes(multi, as.integer(y) - 1 + first, unname(p))
    numbered <- setNames(data.frame(p), paste0("p", 0:2 + first))
    expect_classes(multi, as.integer(y) - 1 + first, numbered[3:1])
  }
  expect_refusal(calibration_bins(multi, y, unname(p)), "colnames")
  flat <- c(t(p))
  expect_refusal(calibration_bins(multi, as.integer(y), flat), "ncol = 3, byrow")
  expect_classes(multi, as.integer(y), matrix(flat, ncol = 3, byrow = TRUE))
  fit <- recalibrate(multi, as.integer(y) - 1, unname(p), folds = 0)
  expect_equal(
    predict(fit, unname(p)),
    predict(recalibrate(multi, y, good, folds = 0), p),
    ignore_attr = TRUE
  )
})

test_that("real classifiers' predictions work as they come", {
  for (package in c("glmnet", "ranger", "caret")) {
    skip_if_not_installed(package)
  }
  x <- as.matrix(iris[1:2])
  net <- glmnet::glmnet(x, iris$Species, "multinomial", lambda = 0.02)
  forest <- ranger::ranger(x = x, y = iris$Species, probability = TRUE, num.trees = 20)
  neighbours <- caret::knn3(x, iris$Species)
  predictions <- list(
    predict(net, x, type = "response"),
    predict(forest, x),
    predict(neighbours, x),
    predict(MASS::lda(x, iris$Species))
  )
  matrices <- list(
    drop(predictions[[1]]),
    predictions[[2]]$predictions,
    predictions[[3]],
    predictions[[4]]$posterior
  )
  for (i in 1:4) {
    x <- calibration_bins(iris, Species, predictions[[i]], bins = 1)
    expect_equal(x$predicted, unname(colMeans(matrices[[i]])))
  }
})

test_that("levels match their columns through make.names(), prefixes and accents", {
  labels <- c("1st class", "caf\u00e9 au lait", "very-high")
  y <- factor(labels[multi$y], labels)
  for (prefix in c("", ".pred_", "prob.")) {
    p <- `colnames<-`(multi$good, paste0(prefix, labels))
    expect_classes(truth = y, estimate = data.frame(p[, 3:1]))
  }
  expect_classes(truth = y, estimate = `colnames<-`(multi$good, sub("\u00e9", "e\u0301", labels)))
  d <- transform(events(), risk = c("low risk", "high risk")[y + 1], high.risk = p)
  expect_same_numbers(calibration_bins(d, risk, high.risk), calibration_bins(d, y, p))
})

test_that("columns are classes only if they sum to 1, in every row", {
  d <- transform(events(), p0 = q, p1 = p, neg = 1 - p, pos = p)
  expect_identical(levels(calibration_bins(d, y, c(p0, p1))$model), c("p0", "p1"))
  expect_identical(levels(calibration_bins(d, y, c(p0 = neg, p1))$class), c("0", "1"))
  expect_refusal(calibration_bins(d, y, c(neg, pos)), "\"neg\", \"pos\" are not named")
  unseen <- cbind(0.9 * multi$good, d = 0.1)
  expect_identical(nlevels(calibration_bins(multi, y, unseen)$class), 4L)
  unseen[333, "d"] <- 0.5
  expect_refusal(calibration_bins(multi, y, unseen), "\"d\"")
  expect_message(calibration_bins(multi, y, sqrt(good)), "do not sum to 1")
  expect_silent(calibration_bins(multi, y, c(a, b)))
})

test_that("a 0/1 column for each class is the outcome", {
  hot <- stats::model.matrix(~ y - 1, multi)
  expect_classes(multi, hot[, 3:1][, 3:1], good)
  expect_classes(multi, unname(hot == 1), good)
  expect_classes(multi, data.frame(hot), c(a, b, c))
  expect_refusal(calibration_bins(multi, replace(hot, 7 + 0:2 * 500, 1), good), "Row 7")
  expect_message(calibration_bins(multi, replace(hot, 7, NA), good), "Dropped 1 row")
  expect_refusal(calibration_bins(multi, c(hot), good), "cbind")
  d <- transform(events(), no = 1 - p, yes = p)
  x <- calibration_bins(d, cbind(yes = y, no = 1 - y), c(no, yes), bins = 1)
  expect_equal(x$observed, c(mean(d$y), 1 - mean(d$y)))
})

test_that("predicted survival curves become risks by the horizon", {
  for (package in c("survival", "riskRegression", "ranger")) {
    skip_if_not_installed(package)
  }
  # The time that survival takes to summarise stratified curves grows with the square of their number.
  d <- gbsg_risks()[c(TRUE, FALSE, FALSE, FALSE), ]
  d$y <- survival::Surv(d$time, d$status)
  times <- c(500, 1500)
  run <- \(p, ...) calibration_bins(d, y, p, bins = 2, ...)$predicted
  withr::local_package("survival")
  for (model in c(Surv(time, status) ~ nodes, Surv(time, status) ~ nodes + strata(hormon))) {
    fit <- rlang::inject(survival::coxph(!!model, d[names(d) != "y"], x = TRUE))
    curves <- survival::survfit(fit, d)
    at_times <- summary(curves, times = times)
    want <- run(1 - matrix(at_times$surv, 2), horizon = times)
    expect_equal(run(curves, horizon = times), want)
    expect_equal(run(at_times), want)
    expect_equal(
      run(riskRegression::predictCox(fit, times = times, newdata = d[c("nodes", "hormon")])),
      want
    )
    expect_refusal(run(at_times, horizon = 900), "500, 1500")
  }
  expect_identical(run(curves, horizon = 1), 0)
  forest <- predict(ranger::ranger(y = d$y, x = d["nodes"], num.trees = 5), d)
  step <- max(which(forest$unique.death.times <= 900))
  expect_equal(run(forest, horizon = 900), run(1 - forest$survival[, step], horizon = 900))
  expect_equal(
    run(cbind("1825" = d$risk, "730" = d$early), horizon = c(730, 1825)),
    run(cbind(d$early, d$risk), horizon = c(730, 1825))
  )

  d <- mgus_risks()[1:300, ]
  d$y <- survival::Surv(d$time, d$cause)
  curves <- survival::survfit(survival::coxph(y ~ age, d, id = id), d)
  want <- summary(curves, times = 100)$pstate[1, , 3]
  expect_equal(
    run(curves, horizon = 100, event = "death"),
    run(want, horizon = 100, event = "death")
  )
})

test_that("other packages' outcomes are read as Surv() would be", {
  skip_if_not_installed("prodlim")
  d <- transform(mgus_risks(), code = as.integer(cause) - 1)
  run <- \(y, ...) calibration_bins(d, y, risk, horizon = 100, bins = 3, ...)
  want <- run(survival::Surv(d$time, d$cause), event = "progression")
  expect_same_numbers(run(prodlim::Hist(d$time, d$code), event = 1), want)
  by_name <- prodlim::Hist(d$time, as.character(d$cause), cens.code = "censored")
  expect_same_numbers(run(by_name, event = "progression"), want)
  expect_same_numbers(run(structure(cbind(d$time, 9 - d$code), cens.code = 9), event = 8), want)
  expect_same_numbers(run(prodlim::Hist(d$time, d$pstat)), run(survival::Surv(d$time, d$pstat)))
  expect_refusal(run(prodlim::Hist(d$time, d$pstat, entry = d$time / 2)), "right-censored")
})

test_that("keys that differ in Unicode form are one group, and tagged missing values several", {
  d <- transform(events(), g = c("caf\u00e9", "cafe\u0301", "tea"))
  for (key in list(d$g, factor(d$g, unique(d$g)))) {
    expect_identical(calibration_bins(d, y, p, by = key, bins = 1)$n, c(400, 200))
  }
  fit <- recalibrate(d, y, q, by = g, folds = 0)
  expect_identical(predict(fit, transform(d[1, ], g = "cafe\u0301")), predict(fit, d[1, ]))
  skip_if_not_installed("haven")
  d$g <- haven::labelled(rep(c(1, haven::tagged_na("b", "a"), NA), 150), c(one = 1))
  x <- calibration_bins(d, y, p, by = g, bins = 1)
  expect_identical(as.character(x$g), c("1", "NA(a)", "NA(b)", NA))
  expect_equal(x$observed[[2]], mean(d$y[seq(3, 600, 4)]))
})

test_that("public files give their published figures", {
  top <- utils::read.csv(validation_file("resnext101_32x8d.csv"))
  expect_refusal(calibration_bins(top, true_label, confidence), "true_class == predicted_class")
  x <- calibration_metrics(
    top,
    true_label == pred_label,
    confidence,
    bins = bins_width(20),
    metrics = c("ece", "mce")
  )
  expect_equal(x$estimate, c(0.0807362915, 0.1919470947))

  games <- utils::read.csv(validation_file("nfl_games.csv"))
  expect_refusal(calibration_bins(games, prob1_outcome, prob1), "prob1_outcome == 1")
  x <- calibration_bins(games, prob1_outcome == 1, prob1, bins = 1)
  halves <- calibration_bins(games, prob1_outcome, prob1, bins = 1, type = "continuous")
  expect_equal(halves$observed_total - x$observed_total, 7 / 2)

  cup <- utils::read.csv(validation_file("world_cup_matches_men.csv"))
  x <- calibration_bins(
    cup,
    cbind(prob1_outcome, probtie_outcome, prob2_outcome),
    c(prob2, probtie, prob1),
    bins = 1
  )
  expect_equal(x$observed_total, c(78, 28, 70))
  expect_equal(x$predicted[[1]], mean(cup$prob1))

  rain <- get(load(validation_file("precip_Niamey_2016.rda")))
  parts <- c("brier", "miscalibration", "discrimination", "uncertainty")
  expect_equal(
    signif(calibration_metrics(rain, obs, EMOS, metrics = parts)$estimate, 3),
    c(0.232, 0.0183, 0.0305, 0.244)
  )
})

test_that("a matrix without names is read by position only where nothing speaks against it", {
  d <- events()
  both <- cbind(1 - d$p, d$p)
  expect_equal(calibration_bins(d, y, both, bins = 1)$predicted, colMeans(both))
  expect_refusal(calibration_bins(d, y, both[, 2:1]), "must have a name")
  expect_refusal(calibration_bins(d, y, list(predictions = both)), "must have a name")
  expect_refusal(calibration_bins(d, factor(y, 1:0), both), "must have a name")
  expect_refusal(calibration_bins(multi, as.integer(y), unname(good[, c(1, 3, 2)])), "have a name")
  expect_message(calibration_bins(multi, y, c(a = b + 0, b = a + 0, c)), "names of its columns")
  named <- recalibrate(multi, as.integer(y), `colnames<-`(good, 1:3), folds = 0)
  expect_refusal(predict(named, unname(multi$good)), "no column named")
})

test_that("levels with something around them are classes, unless they could be models", {
  expect_classes(multi, y, c(prob_c = c + 0, prob_a = a + 0, prob_b = b + 0))
  expect_classes(multi, as.integer(y), c(z1 = log(a), z2 = log(b), z3 = log(c)), logits = TRUE)
  d <- transform(events(), y1 = y, y0 = 1 - y, m0 = p, m1 = q, logit_0 = 2, logit_1 = 2 + qlogis(p))
  x <- calibration_bins(d, y, c(logit_0, logit_1), logits = TRUE, bins = 1)
  expect_equal(x$predicted[[2]], mean(d$p))
  expect_refusal(calibration_bins(d, y, c(m0, m1), logits = TRUE), "or a model each")
  expect_same_numbers(
    calibration_bins(d, cbind(y1, y0), c(m0, m1)),
    calibration_bins(d, y, c(p, q))
  )
})
