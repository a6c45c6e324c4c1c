# A hint must lead to the right answer, not to a wrong one or back to the same error.

m <- classes()
logits <- log(m$good) + 1
codes <- as.integer(m$y) - 1
d <- events()

test_that("class logits are never taken for numbers or for log-odds", {
  expect_refusal(calibration_bins(truth = codes, estimate = unname(logits)), "logits = TRUE")
  numbered <- `colnames<-`(logits, 0:2)
  expect_refusal(calibration_bins(truth = codes, estimate = numbered), "class logits")
  expect_refusal(calibration_bins(m, y, logits, event = "b"), "class logits")
  expect_refusal(calibration_bins(m, y, logits + 20, event = "b"), "class logits")
  expect_refusal(calibration_bins(m, y, logits[, "b"], event = "b"), "all the classes' columns")
})

test_that("numbered models of a count stay models", {
  models <- cbind(`1` = d$forecast, `2` = d$age)
  expect_identical(levels(calibration_bins(d, k, models)$model), c("1", "2"))
})

test_that("a logical outcome has its columns in the order of 0 and 1", {
  both <- cbind(1 - d$p, d$p)
  expect_equal(calibration_bins(d, y == 1, both)$observed, calibration_bins(d, y, both)$observed)
})

test_that("a time beside zeros and ones is not trials", {
  d$time <- d$age
  d$ontime <- d$age
  expect_refusal(calibration_bins(d, cbind(time, y), p), "Surv")
  expect_refusal(calibration_bins(d, cbind(y, time), p), "Surv")
  expect_no_error(suppressMessages(calibration_bins(d, cbind(ontime, k), p)))

  skip_if_not_installed("RSQLite")
  skip_if_not_installed("dbplyr")
  connection <- withr::local_db_connection(DBI::dbConnect(RSQLite::SQLite()))
  table <- dplyr::copy_to(connection, d)
  expect_refusal(calibration_bins(table, cbind(time, y), p), "Surv")
  expect_no_error(suppressMessages(calibration_bins(table, cbind(ontime, k), p)))
})

test_that("rounded shares and draws each get their own way out", {
  d$share <- round(d$k / 7, 3)
  d$trials <- 7
  expect_refusal(calibration_bins(d, share, p, counts = trials), "round\\(cbind")
  expect_refusal(calibration_bins(d, cbind(share * 7, 7 - share * 7), p), "round\\(\\)")
  expect_refusal(calibration_bins(d, replace(y, 1:9, 0.5), p, counts = trials), "draw")
})

test_that("mlr3's repeated cases are refused unless they are clusters", {
  twice <- data.frame(row_ids = seq_len(nrow(d)), truth = c(d$y, d$y), p = d$p)
  expect_refusal(calibration_bins(twice, truth, p), "cluster = row_ids")
  expect_no_error(calibration_bins(twice, truth, p, cluster = row_ids))
  expect_no_error(calibration_bins(twice[seq_len(nrow(d)), ], truth, p))
})

test_that("`by` renames a grouping column", {
  grouped <- dplyr::group_by(transform(d, bin = site), bin)
  expect_identical(attr(calibration_bins(grouped, y, p, by = c(area = bin)), "about")$by, "area")
})

test_that("a fit predicts from the shape that it was fitted to", {
  one <- recalibrate(m, y, good, event = "b", method = "isotonic", folds = 0)
  expect_identical(predict(one, m$good), predict(one, m$b))
  all <- recalibrate(truth = m$y, estimate = t(m$good), folds = 0)
  expect_identical(predict(all, t(m$good)), predict(all, m$good))
  expect_refusal(recalibrate(m, y, logits, logits = TRUE, method = "isotonic"), "softmax")
})

test_that("the code for one minus a column is code that runs", {
  d$back <- 1 - d$p
  d$.pred_no <- d$p
  expect_message(calibration_bins(d, y, c(p = back)), "`1 - (back)`", fixed = TRUE)
  expect_message(calibration_bins(d, y, c(m = 1 - p)), "`1 - (1 - p)`", fixed = TRUE)
  expect_message(calibration_bins(d, y, cbind(q, back), event = 1), "use one minus it")
  expect_message(calibration_bins(d, c("no", "yes")[y + 1], .pred_no), "name the `event`")
})

test_that("small mistakes get the hint that fits", {
  expect_refusal(calibration_bins(d, y, paste0("b-", y)), "not predicted classes")
  expect_refusal(calibration_bins(truth = d$y, estimate = new.env()), "out of it")
  skip_if_not_installed("survival")
  surv <- survival::Surv(d$age, d$y)
  hazards <- rlang::catch_cnd(calibration_bins(d, surv, exp(2 * p), horizon = 50))
  expect_no_match(conditionMessage(hazards), "logits")
  curve <- survival::survfit(survival::coxph(surv ~ d$p))
  expect_refusal(calibration_bins(d, surv, curve, horizon = 50), "newdata")
})

test_that("h2o's names for levels that are not syntactic are read", {
  named <- \(levels, names) {
    calibration_bins(truth = levels[d$y + 1], estimate = `colnames<-`(cbind(1 - d$p, d$p), names))
  }
  expected <- named(c("a", "b"), c("a", "b"))$observed
  expect_equal(named(c(-1, 1), c("p.1", "p1"))$observed, expected)
  expect_equal(named(c("3", "b-1"), c("p3", "b.1"))$observed, expected)
})
