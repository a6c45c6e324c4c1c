d <- events(1000)
multi <- classes(900)
tight <- glm.control(1e-14, 100)
softmax <- \(x) exp(x) / rowSums(exp(x))

# Overconfident chances, of classes whose biases and scales have these spreads.
shifted <- function(n, classes, bias = 0, scale = 0) {
  labels <- sprintf("c%d", seq_len(classes))
  p <- softmax(matrix(rnorm(n * classes, 0, 3), n, dimnames = list(NULL, labels)))
  each <- \(x) rep(x, each = n)
  logs <- log(p) / 1.5 * each(exp(rnorm(classes, 0, scale))) + each(rnorm(classes, 0, bias))
  data <- data.frame(y = factor(labels[max.col(logs - log(rexp(n * classes)))], labels))
  data[c("p", "true")] <- list(I(p), I(softmax(logs)))
  data
}

test_that("vector scaling is the mode that optim() finds, with its posterior's errors", {
  set.seed(1)
  data <- shifted(3000, 4, 1, 0.3)
  fit <- recalibrate(data, y, p, method = "vector")
  prior <- fit$maps[[1]]$prior
  logs <- log(unclass(data$p))
  own <- cbind(1:3000, data$y)
  expect_equal(prior[[1]], mean(logs[own]), tolerance = 1e-6)
  unpack <- \(x) rbind(c(x[1:3], -sum(x[1:3])), x[4:7])
  chances <- \(x) softmax(t(x[1, ] + x[2, ] * t(logs)))
  loss <- function(x) {
    x <- unpack(x)
    apart <- cbind(x[1, ] + prior[[1]] * x[2, ], x[2, ])
    sum(colSums(scale(apart, scale = FALSE)^2) / prior[2:3]^2) / 2 - sum(log(chances(x)[own]))
  }
  control <- list(reltol = 1e-15)
  best <- optim(rep(0:1, 3:4), loss, method = "BFGS", control = control, hessian = TRUE)
  found <- tidy(fit)
  expect_equal(found$estimate, as.vector(unpack(best$par)), tolerance = 1e-4)
  expect_equal(
    found$std_error[c(1, 3, 5, 2, 4, 6, 8)],
    sqrt(diag(solve(best$hessian))),
    tolerance = 1e-3
  )
  expect_equal(predict(fit, data), chances(matrix(found$estimate, 2)))
  expect_equal(
    tidy(recalibrate(data, y, log(p) + 7, logits = TRUE, method = "vector")),
    found,
    tolerance = 1e-6
  )

  data$k <- rep(0:2, 1000)
  run <- \(data, ...) tidy(recalibrate(data, y, p, method = "vector", folds = 0, ...))
  expect_equal(run(data, counts = k), run(repeated(data)), tolerance = 1e-6)
  expect_equal(run(data, weights = 7 + 0 * k)$estimate, found$estimate, tolerance = 1e-6)
  # Copies of a case tell no more than it does.
  copies <- transform(data[rep(1:3000, 4), ], case = 1:3000)
  expect_equal(run(copies, cluster = case), found, tolerance = 0.1)
})

test_that("vector scaling does no harm with few cases, and repairs classes that differ", {
  set.seed(2)
  excess <- function(n, classes, bias) {
    data <- shifted(n + 500, classes, bias)
    test <- data[-seq_len(n), ]
    loss <- function(method) {
      fit <- suppressMessages(recalibrate(data[seq_len(n), ], y, p, method = method, folds = 0))
      expect_true(all(is.finite(tidy(fit)$std_error)))
      mean(rowSums(test$true * log(test$true / predict(fit, test))))
    }
    c(loss("temperature"), loss("vector"))
  }
  alike <- cbind(replicate(10, excess(60, 10, 0)), excess(500, 1000, 0))
  expect_lt(mean(alike[2, ] - alike[1, ]), 0.005)
  for (losses in list(excess(500, 5, 1), excess(2000, 200, 1))) {
    expect_lt(losses[[2]], losses[[1]] / 3)
  }
})

test_that("vector scaling's fitted values are out of fold", {
  set.seed(3)
  data <- shifted(200, 3, 2)
  changed <- data
  changed$y[1] <- setdiff(levels(data$y), data$y[1])[[1]]
  run <- \(data) withr::with_seed(1, fitted(recalibrate(data, y, p, method = "vector")))
  expect_equal(run(changed)[1, ], run(data)[1, ], tolerance = 1e-6)
  expect_gt(max(abs(run(changed) - run(data))), 1e-3)
})

test_that("standard errors equal those of glm(), nnet and sandwich", {
  errors <- \(...) tidy(recalibrate(...))$std_error
  formulas <- list(
    intercept = y ~ offset(qlogis(q)),
    logistic = y ~ qlogis(q),
    beta = y ~ log(q) + I(-log(1 - q))
  )
  for (method in names(formulas)) {
    plain <- glm(formulas[[method]], binomial, repeated(d), control = tight)
    expect_equal(
      errors(d, y, q, method = method, counts = k),
      unname(sqrt(diag(vcov(plain)))),
      tolerance = 1e-6
    )
  }
  skip_if_not_installed("sandwich")
  robust <- function(fit, cluster = NULL) {
    unname(sqrt(diag(sandwich::vcovCL(fit, cluster, type = "HC0"))))
  }
  for (method in names(formulas)) {
    weighted <- glm(formulas[[method]], quasibinomial, d, weights = w, control = tight)
    expect_equal(errors(d, y, q, method = method, weights = w), robust(weighted), tolerance = 1e-6)
    expect_equal(
      errors(d, y, q, method = method, weights = w, cluster = id),
      robust(weighted, d$id),
      tolerance = 1e-6
    )
  }
  expect_equal(errors(d, amount, forecast, cluster = id), robust(lm(amount ~ forecast, d), d$id))

  # With two classes, the fits of classes are logistic regressions.
  two <- transform(d, y = c("no", "yes")[y + 1], yes = q, no = 1 - q)
  through <- glm(d$y ~ 0 + qlogis(q), quasibinomial, d, weights = w, control = tight)
  expect_equal(
    errors(two, y, c(no, yes), method = "temperature", weights = w, cluster = id),
    robust(through, d$id) / unname(coef(through))^2,
    tolerance = 1e-6
  )
  expect_equal(
    errors(two, y, c(no, yes), method = "multinomial", cluster = id),
    errors(d, y, q, cluster = id),
    tolerance = 1e-6
  )
  skip_if_not_installed("nnet")
  ratios <- log(multi$sharp[, -1] / multi$sharp[, 1])
  reference <- nnet::multinom(multi$y ~ ratios, trace = FALSE, reltol = 1e-14, Hess = TRUE)
  expect_equal(
    errors(multi, y, sharp, method = "multinomial"),
    unname(sqrt(diag(vcov(reference)))),
    tolerance = 1e-4
  )
})

test_that("standard errors allow for surveys and censoring, and old fits have none", {
  old <- readRDS(test_path("fixtures", "format-1.rds"))$fits
  expect_true(all(is.na(unlist(lapply(old, \(case) tidy(case$fit)[["std_error"]])))))
  skip_if_not_installed("survey")
  design <- survey::svydesign(~id, strata = ~site, weights = ~w, data = d, nest = TRUE)
  reference <- survey::svyglm(y ~ qlogis(q), design, family = quasibinomial, epsilon = 1e-14)
  fit <- recalibrate(design, y, q^1)
  expect_equal(tidy(fit)$std_error, unname(survey::SE(reference)), tolerance = 1e-6)
  expect_identical(predict(fit, d), predict(fit, d$q))

  skip_if_not_installed("survival")
  data <- gbsg_risks()
  run <- \(data) {
    tidy(recalibrate(data, survival::Surv(time, status), risk, horizon = 1500, folds = 0))
  }
  set.seed(1)
  resampled <- replicate(200, run(data[sample(686, replace = TRUE), ])$estimate)
  expect_equal(run(data)$std_error, apply(resampled, 1, sd), tolerance = 0.15)
})

test_that("several methods share their folds, and the best is kept", {
  d$bent <- d$p^3 / 2
  run <- \(method, ...) withr::with_seed(1, recalibrate(d, y, bent, method = method, ...))
  methods <- c("intercept", "beta", "isotonic")
  fit <- run(methods)
  alone <- vapply(methods, \(method) run(method)$errors[["after"]], 0)
  expect_identical(fit$comparison$error, unname(alone))
  expect_identical(fit$method, names(which.min(alone)))
  expect_identical(fitted(fit), fitted(run(fit$method)))
  expect_output(print(fit), "beta .* kept.*isotonic.*intercept.*no repair")
  expect_refusal(run(methods, folds = 0), "`folds` can't be 0")
  expect_refusal(run(c("beta", "vector")), "not \"vector\"")

  fit <- recalibrate(d, y, 0.2 + 0.5 * (q > 0.5), method = c("beta", "logistic"))
  expect_output(print(fit), "logistic .* kept.*beta +no fit: the predictions take too few")
  expect_refusal(recalibrate(d, y, 0 * p, method = c("beta", "logistic")), "constant")
  two <- transform(d, y = c("no", "yes")[y + 1], yes = q, no = 1 - q)
  scores <- recalibrate(two, y, c(no, yes), method = c("logistic", "multinomial"))$comparison$error
  expect_equal(scores[[1]], scores[[2]])
})

test_that("a fallback stands in for small groups and new ones", {
  d$site[1:4] <- "tiny"
  expect_refusal(recalibrate(d, y, q, by = site), "tiny.*fallback = TRUE")
  run <- \(...) withr::with_seed(1, recalibrate(d, y, q, ...))
  expect_message(
    fit <- run(by = site, fallback = TRUE),
    "stands in for \"tiny\": there are too few"
  )
  pooled <- run()
  new <- data.frame(q = 0.3, site = c("tiny", "new", NA, "west"))
  own <- predict(recalibrate(d[d$site == "west", ], y, q), 0.3)
  expect_equal(predict(fit, new), c(rep(predict(pooled, 0.3), 3), own))
  expect_identical(fitted(fit)[1:4], fitted(pooled)[1:4])
  expect_equal(fit$errors, c(before = mean((d$y - d$q)^2), after = mean((d$y - fitted(fit))^2)))
  expect_identical(tidy(fit)[tidy(fit)$fallback, -(1:2)], tidy(pooled))
  expect_output(print(fit), "stands in for")
  expect_refusal(predict(replace(fit, "fallback", 1), new), "damaged: its fallback")

  each <- suppressMessages(run(by = c(row = seq_along(y)), fallback = TRUE))
  expect_identical(predict(each, data.frame(q = 0.3, row = 1)), predict(pooled, 0.3))
  multi$site <- rep(c("a", "b"), c(5, 895))
  fit <- suppressMessages(recalibrate(multi, y, sharp, by = site, fallback = TRUE))
  expect_equal(predict(fit, multi)[1:5, ], predict(recalibrate(multi, y, sharp), multi)[1:5, ])
  expect_equal(rowSums(fitted(fit)), rep(1, 900))
  expect_refusal(recalibrate(d, y, 0 * q, by = site, fallback = TRUE), "recalibrate: .*constant")
})

test_that("a fit keeps its expressions, and nothing else of the session", {
  d$lp <- qlogis(d$q)
  fit <- local({
    ballast <- runif(1e6)
    shift <- c(by = 1 / 3)
    column <- "lp"
    recalibrate(d, y, plogis(.data[[column]] + shift[1]), by = c(old = age > 50), folds = 0)
  })
  expect_lt(length(serialize(fit, NULL)), 3000)
  made <- transform(d, risk = plogis(lp + 1 / 3), old = age > 50)
  expected <- predict(recalibrate(made, y, risk, by = old), made)
  expect_identical(predict(fit, d[c("lp", "age")]), expected)
  expect_identical(predict(fit, made[1, c("lp", "old")]), expected[[1]])
  lp <- d$lp
  expect_refusal(predict(fit, d["age"]), "no column \"lp\"")
  expect_refusal(predict(fit, d["lp"]), "no column \"age\"")

  renamed <- with(multi, data.frame(y, first = a, second = 100 * b, c))
  expect_equal(
    predict(recalibrate(renamed, y, c(a = first, b = second / 100, c)), renamed),
    predict(recalibrate(multi, y, good), multi)
  )
  fit <- recalibrate(multi, y, good^2 / rowSums(good^2))
  expect_equal(predict(fit, multi[1, ]), predict(fit, multi$sharp[1, , drop = FALSE]))

  own <- \(x) 1 / (1 + exp(-x))
  outside <- runif(1000, 0.9, 1)
  d$holes <- replace(d$q, 777, NA)
  for (estimate in rlang::exprs(
    own(lp),
    q * outside,
    rank(q) / 1001,
    q / max(q),
    pmin(q, quantile(q, 0.99)),
    ifelse(is.na(holes), mean(holes, na.rm = TRUE), holes)
  )) {
    expect_refusal(predict(recalibrate(d, y, !!estimate), d), "row by row")
  }

  skip_if_not_installed("callr")
  fit <- recalibrate(d, y, plogis(lp), by = cut(age, c(0, 50, 100)))
  elsewhere <- function(fit, data) {
    assign("plogis", stop, globalenv())
    loadNamespace("calibins")
    predict(fit, data)
  }
  expect_identical(callr::r(elsewhere, list(fit, d)), predict(fit, d))
})

test_that("augment() repairs the predicted class", {
  two <- transform(d, y = factor(y, 1:0, c("yes", "no")), .pred_yes = q, .pred_no = 1 - q)
  two$.pred_class <- factor(two$q >= 0.5, c(TRUE, FALSE), c("yes", "no"))
  two$q[1] <- two$.pred_yes[1] <- NA
  expected <- \(chance) factor(chance >= 0.5, c(TRUE, FALSE), c("yes", "no"))
  fit <- \(...) suppressMessages(recalibrate(two, ...))
  for (one in list(fit(y, .pred_yes), fit(y == "yes", .pred_yes), fit(y, q, event = "yes"))) {
    found <- augment(one, two)
    expect_identical(found$.pred_class, expected(found$.fitted))
  }
  expect_gt(sum(found$.pred_class != two$.pred_class, na.rm = TRUE), 50)
  expect_identical(found$.pred_yes, two$.pred_yes)
  found <- augment(fit(y, c(.pred_yes, .pred_no)), data = two)
  expect_identical(found$.pred_class, expected(found$.fitted[, "yes"]))

  multi$.pred_class <- factor("a", c("c", "b", "a"))
  found <- augment(recalibrate(multi, y, sharp, method = "multinomial"), multi)
  expect_identical(found$.pred_class, factor(letters[max.col(found$.fitted)], c("c", "b", "a")))
  expect_message(found <- augment(recalibrate(multi, y, a), multi), "Left `.pred_class`")
  expect_identical(found$.pred_class, multi$.pred_class)
})

test_that("counts and amounts are repaired as glm() does, over their exposure", {
  data <- policies()
  fit <- \(...) recalibrate(data, y, p, exposure = days / 365, type = "count", ...)
  reference <- glm(y ~ log(p / e) + offset(log(e)), poisson, data, control = tight)
  expect_equal(tidy(fit())$estimate, unname(coef(reference)))
  expect_equal(predict(fit(), data[c("p", "days")]), unname(fitted(reference)))
  expect_equal(predict(fit(method = "scale"), data$p), data$p * sum(data$y) / sum(data$p))
  expect_equal(tidy(fit(method = "scale"))$estimate, sum(data$y) / sum(data$p))
  expect_equal(sum(predict(fit(method = "isotonic"), data)), sum(data$y), tolerance = 0.002)
  expect_identical(predict(fit(), data.frame(p = c(0, 1, NA), days = c(9, 0, 9))), c(0, 0, NA))
  expect_refusal(predict(fit(), data$p), "has an exposure")
  expect_refusal(predict(fit(), data["p"]), "no column \"days\"")
  expect_refusal(predict(fit(), data.frame(p = 1, days = -1)), "never negative")
  expect_refusal(recalibrate(data, 0 * y, p, type = "count"), "same outcome")

  for (method in c("log_linear", "scale", "isotonic")) {
    found <- recalibrate(
      data,
      cost,
      900 * p,
      exposure = e,
      type = "amount",
      weights = w,
      method = method
    )
    data$after <- fitted(found)
    scores <- calibration_metrics(
      data,
      cost,
      c(900 * p, after),
      exposure = e,
      type = "amount",
      weights = w,
      metrics = "deviance"
    )
    expect_equal(unname(found$errors), scores$estimate)
  }
  expect_output(print(fit(method = c("scale", "log_linear"))), "mean deviance.*log_linear .* kept")
  skip_if_not_installed("sandwich")
  expect_equal(
    tidy(fit(cluster = id))$std_error,
    unname(sqrt(diag(sandwich::vcovCL(reference, data$id, type = "HC0")))),
    tolerance = 1e-6
  )
})

test_that("stored fits with every later part predict what they did", {
  for (case in readRDS(test_path("fixtures", "fits-2-parts.rds"))) {
    expect_equal(predict(case$fit, case$new_data), case$predictions)
    expect_output(print(case$fit), "Out of fold")
  }
})

test_that("the TRUE of a computed outcome is not taken for a predicted class", {
  d$none <- d$.pred_0 <- 1 - d$q
  d$.pred_class <- factor(as.integer(d$q > 0.5))
  fit <- \(...) suppressMessages(recalibrate(d, ..., folds = 0))
  for (unclear in list(fit(y == 0, none), fit(1 - y, none), fit(!y, none), fit(y == 0, .pred_0))) {
    expect_message(found <- augment(unclear, d), "Left `.pred_class`")
    expect_identical(found$.pred_class, d$.pred_class)
  }
  found <- augment(fit(y == 1, q), d)
  expect_identical(found$.pred_class, factor(as.integer(found$.fitted > 0.5)))

  d$.pred_0 <- NULL
  d$answer <- d$.pred_class <- c("no", "yes")[d$y + 1]
  found <- augment(fit(answer == "no", none), d)
  expect_identical(found$.pred_class, ifelse(found$.fitted > 0.5, "no", "yes"))
})

test_that("a row's group does not depend on how other rows are spelt", {
  d$site <- factor(c("web", "Web", "app")[1 + d$id %% 3])
  fit <- recalibrate(d, y, q, by = site, fallback = TRUE, folds = 0)
  new <- data.frame(q = 0.3, site = c("web", "Web", "APP", "app", "", NA))
  expect_identical(predict(fit, new), vapply(1:6, \(i) predict(fit, new[i, ]), 0))
  expect_identical(predict(fit, transform(d, site = as.character(site))), predict(fit, d))
})

test_that("an expression that can't be kept does not change its meaning unnoticed", {
  fit <- recalibrate(d, y, ifelse(is.na(q), mean(q, na.rm = TRUE), q), folds = 0)
  expect_refusal(predict(fit, d), "row by row")
  by_age <- \(...) recalibrate(d, y, q, ..., fallback = TRUE, folds = 0)
  expect_message(by_age(by = c(age = age > median(age))), "can't keep the expression for \"age\"")
  expect_no_message(by_age(by = c(age = age > 50)))
  expect_no_message(recalibrate(d, y, plogis(qlogis(q)), by = c(k), folds = 0))

  skip_if_not_installed("RSQLite")
  skip_if_not_installed("dbplyr")
  connection <- DBI::dbConnect(RSQLite::SQLite())
  on.exit(DBI::dbDisconnect(connection))
  remote <- dplyr::copy_to(connection, d[c("q", "age")], "cases")
  expect_no_message(predict(by_age(by = age > 50), remote))
  # SQLite spells TRUE as 1, and a whole double as 1.0.
  fit <- by_age(by = as.character(age > 50))
  expect_equal(dplyr::pull(predict(fit, remote), ".fitted"), predict(fit, d))
  fit <- by_age(by = paste("decade", floor(age / 10) + 0))
  expect_refusal(predict(fit, remote), "does not compute `paste.*as R does")
  fit <- suppressMessages(by_age(by = c(age = age > median(age))))
  expect_refusal(predict(fit, remote), "could not keep that expression")
})

test_that("a raw column is never read in place of an expression that was named for it", {
  fit <- \(...) suppressMessages(recalibrate(d, y, ..., fallback = TRUE, folds = 0))
  halves <- fit(q, by = c(age = age > median(age)))
  expect_refusal(predict(halves, d), "Can't tell that \"age\"")
  finished <- transform(d, age = age > median(age))
  expect_identical(
    predict(halves, finished),
    predict(recalibrate(finished, y, q, by = age), finished)
  )
  expect_refusal(predict(fit(q, by = c(k = 1 + (k > mean(k)))), d), "Can't tell that \"k\"")
  outside <- d$age > 50
  expect_refusal(predict(fit(q, by = c(age = outside)), d), "Can't tell")
  expect_identical(predict(fit(q, by = c(k = d$k)), d), predict(fit(q, by = k), d))
  expect_refusal(predict(fit(q, by = c(age = age > 20 * k)), d[c("q", "age")]), "no column \"k\"")

  sharpen <- \(x) x^2 / rowSums(x^2)
  classes <- suppressMessages(recalibrate(multi, y, sharpen(cbind(a, b, c))))
  expect_refusal(predict(classes, multi[c("a", "b", "c")]), "vector or matrix")
  expect_identical(dim(predict(classes, sharpen(multi$good))), dim(multi$good))
})

test_that("one case is repaired as it is among others", {
  d$age[1:30] <- NA
  fit <- recalibrate(d, y, q, by = ifelse(age > 50, "old", "young"), method = "intercept")
  expect_identical(c(predict(fit, d[1, ]), predict(fit, d[31, ])), predict(fit, d)[c(1, 31)])
  fit <- suppressMessages(recalibrate(d, y, ifelse(age > 50, q, q / 2)))
  expect_identical(c(predict(fit, d[1, ]), predict(fit, d[31, ])), predict(fit, d)[c(1, 31)])
  fit <- recalibrate(multi, y, good)
  expect_identical(predict(fit, rev(multi$good[2, ])), predict(fit, multi)[2, , drop = FALSE])
})

test_that("what was no column at the fit is explained when it is missed", {
  fit <- recalibrate(d, y, q, by = d$site)
  expect_refusal(predict(fit, d), "no column of the data.*fit again with `by` as a column")
  fit <- recalibrate(d, k, 3 * q, exposure = 0.5, type = "count")
  expect_refusal(predict(fit, d), "one number for all.*Add a column")
  expect_equal(sum(predict(fit, cbind(d, exposure = 0.5))), sum(d$k))
})

test_that("augment() keeps dplyr's groups, also those of a class that it repairs", {
  skip_if_not_installed("dplyr")
  data <- data.frame(
    y = factor(d$y),
    .pred_1 = d$q / 3,
    .pred_class = factor(0, 0:1),
    site = d$site
  )
  fit <- recalibrate(data, y, .pred_1, event = "1")
  grouped <- dplyr::group_by(data, site, .pred_class)
  expect_identical(augment(fit, grouped), dplyr::group_by(augment(fit, data), site, .pred_class))
  expect_identical(dplyr::group_vars(augment(fit, data = grouped)), c("site", ".pred_class"))
  expect_s3_class(augment(fit, dplyr::rowwise(data)), "rowwise_df")
})

many_classes <- function(n = 2500, classes = 12) {
  withr::local_seed(5)
  z <- matrix(rnorm(n * classes), n, dimnames = list(NULL, letters[seq_len(classes)]))
  y <- factor(colnames(z)[max.col(z - log(rexp(n * classes)))])
  data <- data.frame(y, site = c("few", rep_len(c("u", "v"), n - 1)), one = 1)
  data$z <- 2 * z + rnorm(n, 0, 30)
  data$z[7, 3] <- data$y[9] <- NA
  data$p <- exp(data$z) / rowSums(exp(data$z))
  data
}

test_that("the values of many classes are made when asked for, and are those that were scored", {
  data <- many_classes()
  truth <- outer(as.integer(data$y), 1:12, `==`)
  for (method in c("temperature", "vector")) {
    fit <- \(data, ...) {
      withr::local_seed(1)
      suppressMessages(recalibrate(data, y, ..., method = method, by = site, fallback = TRUE))
    }
    shared <- fit(data, p)
    values <- fitted(shared)
    expect_identical(which(is.na(values[, 1])), c(7L, 9L))
    expect_equal(shared$errors[["after"]], mean(rowSums((truth - values)^2), na.rm = TRUE))
    expect_identical(fitted(unserialize(serialize(shared, NULL))), values)
    expect_lt(length(serialize(shared, NULL)), 1.3 * length(serialize(values, NULL)))

    # A fit of a data.table keeps the values themselves.
    kept <- fit(structure(data, class = c("data.table", "data.frame")), p)
    expect_null(kept$held_out)
    expect_identical(fitted(kept), values)
    expect_equal(as.data.frame(kept$bins), as.data.frame(shared$bins))
    expect_identical(fitted(fit(data.frame(data[c("y", "site")], data$p), a:l)), values)

    from_logits <- fit(data, z, logits = TRUE)
    expect_identical(from_logits$held_out$predictions, data$z)
    expect_equal(fitted(from_logits), values, tolerance = 1e-5)
    expect_equal(predict(from_logits, data), predict(shared, data), tolerance = 1e-5)
    expect_equal(from_logits$bins$predicted, shared$bins$predicted, tolerance = 1e-5)
    counted <- fit(data, z, logits = TRUE, counts = one)
    expect_equal(
      counted$bins$predicted,
      fit(data, p, counts = one)$bins$predicted,
      tolerance = 1e-5
    )
  }
  shared$held_out$map_of_row[1] <- 1000L
  expect_refusal(fitted(shared), "damaged")
  expect_refusal(recalibrate(data, y, 200 * z, logits = TRUE), "differ by more than 700")
})

test_that("a fit of many classes keeps its values when the caller's columns change", {
  data <- many_classes(300)
  fit <- \(...) withr::with_seed(1, suppressMessages(recalibrate(truth = data$y, ...)))
  values <- fitted(fit(estimate = data$p))
  apart <- tibble::as_tibble(lapply(as.data.frame(data$p), as.matrix))
  expect_identical(fitted(fit(estimate = apart)), values)

  skip_if_not_installed("data.table")
  for (columns in list(as.data.frame(data$p), data.table::as.data.table(data$p))) {
    repair <- fit(estimate = columns)
    data.table::setorderv(columns, "a")
    data.table::set(columns, 1L, "b", 0)
    expect_identical(fitted(repair), values)
  }
})

test_that("a fold of many rows is fitted as glm() would fit it", {
  withr::local_seed(2)
  data <- data.frame(lp = rnorm(4e4), w = runif(4e4), half = 1:2)
  data$y <- rbinom(4e4, 1, plogis(0.3 + 0.7 * data$lp))
  formulas <- list(
    intercept = y ~ offset(lp),
    logistic = y ~ lp,
    beta = y ~ log(plogis(lp)) + log(plogis(-lp))
  )
  first <- data$half == 1
  for (method in names(formulas)) {
    fit <- recalibrate(data, y, plogis(lp), weights = w, cluster = half, method = method)
    reference <- glm(formulas[[method]], quasibinomial, data[!first, ], weights = w)
    expected <- unname(predict(reference, data[first, ], type = "response"))
    expect_equal(fitted(fit)[first], expected, tolerance = 1e-5)
  }
})
