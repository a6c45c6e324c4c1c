d <- events(80)
clean <- calibration_bins(d, y, p, bins = 4)
expect_clean <- function(...) expect_same_numbers(calibration_bins(..., bins = 4), clean)
d$answer <- c("no", "yes")[d$y + 1]

test_that("every spelling of a 0/1 outcome gives the same table", {
  spellings <- list(
    as.double(d$y),
    d$y == 1,
    factor(d$y),
    factor(d$y, 1:0),
    factor(d$y, c(0, 1, 9)),
    as.character(d$y),
    as.character(d$y == 1),
    array(d$y),
    matrix(d$y),
    setNames(d$y, seq_along(d$y)),
    d["y"],
    I(d$y),
    paste0(d$y, " ")
  )
  for (truth in spellings) {
    expect_clean(truth = truth, estimate = d$p)
  }
  expect_clean(d, y + 1, p, event = 2)
  expect_clean(d, 1 - y, p, event = 0)
  expect_clean(d, y == 0, p, event = FALSE)
  expect_clean(d, "y", "p")
})

test_that("integer64 and haven's vectors are read as their numbers", {
  skip_if_not_installed("bit64")
  skip_if_not_installed("haven")
  expect_clean(truth = bit64::as.integer64(d$y), estimate = d$p)
  expect_clean(truth = haven::labelled(d$y, c(no = 0L, yes = 1L)), estimate = d$p)
  coded <- haven::labelled_spss(c(d$y, 9, -5), na_values = 9, na_range = c(-9, -1))
  expect_message(expect_clean(truth = coded, estimate = c(d$p, 0.5, 0.5)), "Dropped 2 rows")
  big <- calibration_bins(truth = bit64::as.integer64(c(3, 9)), estimate = c(4, 8), bins = 1)
  expect_equal(big$observed, 6)
})

test_that("the event comes from `event` or a column's name, and is never guessed", {
  expect_clean(d, answer, p, event = "yes")
  for (name in c("yes", ".pred_yes", "prob.yes")) {
    d[[name]] <- d$p
    expect_clean(d, answer, all_of(name))
    expect_clean(d, answer, c(Forest = all_of(name)))
    expect_refusal(calibration_bins(d, answer, all_of(name), event = "no"), "is named for \"yes\"")
  }
  expect_clean(truth = d$answer, estimate = d$.pred_yes)
  expect_clean(transform(d, X0 = p), 1 - y, X0)
  expect_clean(transform(d, .pred_0 = p), factor(1 - y), .pred_0)
  expect_refusal(calibration_bins(d, answer, p), "\"no\", \"yes\".*`event`")
  expect_refusal(calibration_bins(d, answer, p, event = "YES"), "not \"YES\"")
  expect_refusal(calibration_bins(d, y + 1, p), "1, 2.*`event`.*continuous")
  expect_refusal(calibration_bins(d, replace(y, 3, -999), p), "-999")
  expect_refusal(calibration_bins(d, amount, p, event = 1), "whole numbers or labels")
})

test_that("two columns are two classes, and `event` shows one", {
  d <- transform(d, .pred_no = 1 - p, .pred_yes = p, .pred_class = factor(answer))
  x <- calibration_bins(d, answer, starts_with(".pred"), bins = 4)
  expect_same_numbers(x[x$class == "yes", ], clean)
  expect_clean(d, answer, c(.pred_no, .pred_yes), event = "yes")
  expect_refusal(calibration_bins(d, answer, c(.pred_no, .pred_yes, q)), "\"q\"")
  expect_refusal(calibration_bins(d, answer, cbind(1 - p, p + 0)), "must have a name")
})

test_that("a class that no case has is still a class", {
  d <- classes()
  d <- d[d$y != "c", ]
  x <- calibration_bins(d, as.character(y), good, bins = 1)
  expect_equal(x$observed, c(mean(d$y == "a"), mean(d$y == "b"), 0))
  digits <- d$good
  colnames(digits) <- 1:3
  expect_same_numbers(calibration_bins(d, as.integer(y), digits, bins = 1), x)
})

test_that("arithmetic is arithmetic, and selections are selections", {
  d <- transform(d, negative = -p, mu = 3 * p, exposure = 3, rest = 1 - p)
  outside <- d$p
  for (estimate in rlang::exprs(
    -negative,
    mu / exposure,
    1 - rest,
    c(1 - rest),
    c(a = -negative),
    outside,
    .data$p
  )) {
    rlang::inject(expect_clean(d, y, !!estimate))
  }
  models <- \(x) levels(x$model)
  wanted <- c("q", "p")
  expect_identical(models(calibration_bins(d, y, p:q)), c("p", "q"))
  expect_identical(models(calibration_bins(d, y, wanted)), wanted)
  expect_identical(models(calibration_bins(d, y, c(p, 1 - rest))), c("p", "1 - rest"))
  expect_identical(models(calibration_bins(d[1:3], y, !y)), c("p", "q"))
  expect_identical(
    models(calibration_bins(truth = d$y, estimate = c(a = d$p, b = d$q))),
    c("a", "b")
  )
  wrapper <- \(data, outcome, risk) calibration_bins(data, {{ outcome }}, c({{ risk }}, q))
  expect_identical(models(wrapper(d, y, p)), c("p", "q"))
  expect_refusal(calibration_bins(d, y, c(p, -q)), "leave a column out or negate it")
  expect_refusal(calibration_bins(d, y, 2), "one value for each of the 80 rows")
  expect_refusal(calibration_bins(d, y, p, by = 1), "one value for each")
  expect_refusal(calibration_bins(d, y, starts_with("zz")), "at least one column")
  expect_refusal(calibration_bins(d, y, nowhere), "`estimate` \\(`nowhere`\\)")
})

test_that("probabilities outside 0 to 1 are refused with the likely cause", {
  expect_refusal(calibration_bins(d, y, qlogis(p)), "row 1.*log-odds")
  expect_refusal(calibration_bins(d, y, 100 * p), "80 values.*percent")
  expect_refusal(calibration_bins(d, y, replace(p, 7, 1.01)), "1 value.*row 7, is 1.01")
  x <- calibration_bins(truth = c(0, 0, 1), estimate = c(-1e-13, 1e-13, 1 + 1e-13), bins = 3)
  expect_identical(x$predicted, c(0, 1e-13, 1))
  linear <- calibration_bins(d, y, 2 * p - 0.5, type = "continuous", bins = 4)
  expect_equal(linear$predicted, 2 * clean$predicted - 0.5)
})

test_that("missing values are dropped per model, and counted", {
  d$q[1:3] <- c(NA, NaN, NA)
  d$answer[4:5] <- c("", " ")
  expect_message(
    x <- calibration_bins(d, answer, c(p, q), event = "yes"),
    "2 rows of p and 5 rows of q",
    class = "calibins_message"
  )
  expect_equal(attr(x, "about")$dropped, c(p = 2, q = 5))
  expect_same_numbers(x[x$model == "q", ], calibration_bins(d[-(1:5), ], y, q))
  multi <- classes()
  multi$a[1] <- NA
  x <- suppressMessages(calibration_bins(multi, y, a:c, bins = 1))
  expect_equal(x$n, rep(499, 3))
})

test_that("unusable input names its cause", {
  expect_refusal(calibration_bins(d[0, ], y, p), "no usable rows")
  expect_refusal(calibration_bins(d, y, p * NA), "no usable rows")
  expect_refusal(calibration_bins(d, replace(amount, 2, Inf), forecast), "infinite.*row 2")
  expect_refusal(calibration_bins(truth = d$y, estimate = d$p[-1]), "80 rows, not 79")
  expect_refusal(calibration_bins(d, y, sub(".", ",", round(p, 2), fixed = TRUE)), "not text.*\"0,")
  expect_refusal(calibration_bins(d, y, factor(answer)), "not predicted classes")
  expect_refusal(
    calibration_bins(d, replace(answer, 1:2, c("Yes", "no ")), p),
    "case or spaces.*\"Yes\""
  )
  expect_refusal(calibration_bins(d, y, p, bnis = 5), "bnis = 5")
  expect_refusal(calibration_bins(d$y, d$p, d$q), "`data` must be a data frame")
  expect_refusal(calibration_bins(d, y), "`estimate` must be supplied")
  expect_refusal(calibration_bins(d, y, p, level = 95), "`level`")
  expect_refusal(calibration_bins(cbind(d, p = 0), y, p), "more than one column named \"p\"")
})

test_that("errors name the user's call, and users' text stays text", {
  error <- tryCatch(calibration_bins(d, y, 100 * p), error = identity)
  expect_identical(conditionCall(error), quote(calibration_bins(d, y, 100 * p)))
  d[["{stop('ran')} 95%s"]] <- 100 * d$p
  expect_refusal(calibration_bins(d, y, ends_with("%s")), "\\{stop\\('ran'\\)\\} 95%s")
  expect_refusal(calibration_bins(d, paste0("{", answer), p), "\"\\{no\"")
})

test_that("the caller's data is never changed", {
  skip_if_not_installed("data.table")
  table <- data.table::as.data.table(transform(d, p = replace(p, 1, -1e-13)))
  before <- data.table::copy(table)
  calibration_bins(table, y, p, by = site, weights = w)
  expect_identical(table, before)
})

test_that("a fault deep in a long, clean-looking column is found", {
  long <- events(2e5)
  for (rule in list(10, bins_width(4), bins_width(4, "data"))) {
    run <- \(y, p) calibration_bins(truth = y, estimate = p, bins = rule)
    deep <- \(x, value) replace(x, 150001, value)
    expect_refusal(run(long$y, deep(long$p, 1.5)), "row 150001")
    expect_refusal(run(long$y, deep(long$p, -1e-9)), "row 150001")
    expect_refusal(run(deep(long$y, Inf), long$p), "infinite")
    expect_refusal(run(deep(long$y, 9L), long$p), "0, 1, 9")
    expect_message(run(long$y, deep(long$p, NaN)), "Dropped 1 row")
    expect_message(run(deep(long$y, NA), long$p), "Dropped 1 row")
    expect_refusal(run(deep(long$y, 0.5), long$p), "0.5 among")
    expect_identical(attr(run(deep(long$y, 0.4), long$p), "about")$outcome, "numbers")
    expect_identical(attr(run(deep(long$y, 1e-200), long$p), "about")$outcome, "numbers")
    expect_same_numbers(run(long$y, deep(long$p, -1e-13)), run(long$y, deep(long$p, 0)))
  }
})

test_that("a name that says what the event is counts however it arrives, but not after `1 -`", {
  d <- transform(d, .pred_0 = 1 - p, no = 1 - p, z = 1 - y, FALSE. = 1 - p, TRUE. = p)
  expect_clean(d, y, 1 - d[".pred_0"])
  expect_clean(d, answer, 1 - as.matrix(d["no"]), event = "yes")
  mirrored <- calibration_bins(d, z, 1 - p, bins = 4)
  name <- ".pred_0"
  for (estimate in rlang::exprs(d[[name]], d[, name], (.pred_0))) {
    rlang::inject(expect_same_numbers(calibration_bins(d, y, !!estimate, bins = 4), mirrored))
  }
  expect_clean(d, y == 1, c(FALSE., TRUE.), event = TRUE)
  expect_refusal(calibration_bins(d, cbind(yes = y, no = z), no), "named for the second")
  skip_if_not_installed("haven")
  labelled <- haven::labelled(d$y + 1, c(no = 1, yes = 2))
  expect_clean(d, labelled, p, event = "yes")
  expect_same_numbers(calibration_bins(d, labelled, no, bins = 4), mirrored)
})

test_that("dots passed on inside c() find the data's columns first", {
  p <- rev(d$p)
  wrapper <- \(data, ...) calibration_bins(data, y, c(...), bins = 4)
  expect_same_numbers(wrapper(d, p), clean)
  expect_identical(levels(wrapper(d, p, other = q)$model), c("p", "other"))
  expect_refusal(calibration_bins(d, y, p, weights = weights), "no column of that name")
  expect_refusal(calibration_bins(d, y, p, cluster = ~id), "Leave out the `~`")
})
