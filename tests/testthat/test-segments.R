skip_if_not_installed("dplyr")

d <- with_features()
pair <- planted(d, b > 0.5 & c < 0.4)

test_that("a planted segment is the one row, with its own round bounds", {
  found <- segments_of(planted(d, b > 0.5 & c < 0.4, 4))
  expect_named(found, c("model", "segment", segment_measures))
  expect_identical(found$segment, "b > 0.5 & c < 0.4")
  expect_equal(found$gap, found$observed - found$predicted)
  expect_equal(found$n_confirmed / found$n, 0.4, tolerance = 0.15)
  exact <- stats::prop.test(found$observed * found$n_confirmed, found$n_confirmed, correct = FALSE)
  expect_equal(c(found$conf_low, found$conf_high), c(exact$conf.int))
})

test_that("every kind of condition is found, and its text selects its cases", {
  d$day <- as.Date("2024-01-01") + sample(300, nrow(d), TRUE)
  d$time <- as.POSIXct("2024-03-01", "America/New_York") + runif(nrow(d), 0, 3e7)
  d$grade <- ordered(sample(LETTERS[1:7], nrow(d), TRUE), LETTERS[7:1])
  d$flag <- sample(c(TRUE, FALSE, NA), nrow(d), TRUE)
  d$`a b\`` <- replace(rnorm(nrow(d)) * 1e-9, 1:900, c(Inf, -Inf, NaN))
  d$zip <- sprintf("%03d", sample(400, nrow(d), TRUE, rep(c(12, 1), c(3, 397))))
  d$kind <- addNA(factor(sample(c(letters[1:8], NA), nrow(d), TRUE)))
  d$wait <- as.difftime(rexp(nrow(d)), units = "hours")
  faults <- expression(
    b > -0.3 & b < 0.4,
    channel %in% c("it's \"shop\" \\", "t\u00e9l") & age >= 60,
    is.na(age),
    (is.na(age) | age < 30) & b < 1,
    day >= "2024-04-10" & day <= "2024-06-01",
    time > "2024-12-01",
    grade > "C" & !flag,
    is.na(flag) & `a b\`` > 5e-10,
    `a b\`` == Inf,
    zip <= "003",
    is.na(as.character(kind)),
    !kind %in% c("a", "b", NA) & wait > 1
  )
  for (fault in faults) {
    own <- rlang::inject(planted(d, !!fault, 3))
    rlang::inject(expect_segments(segments_of(own), own, !!fault))
  }
  three <- planted(d, a < 0.5 & b > 0 & channel == "web", 3)
  expect_segments(segments_of(three, depth = 3), three, a < 0.5 & b > 0 & channel == "web")
  expect_length(all.vars(str2lang(segments_of(three, depth = 1)$segment[[1]])), 1)
})

test_that("64-bit integers are cut exactly", {
  skip_if_not_installed("bit64")
  d$id <- bit64::as.integer64("1000000000000000000") + sample(100L, nrow(d), TRUE)
  d$small <- bit64::as.integer64(d$age)
  d <- planted(d, id > bit64::as.integer64("1000000000000000060") & small > 50, 3)
  found <- segments_of(d, features = c(id, small))
  expect_segments(found, d, id > bit64::as.integer64("1000000000000000060") & small > 50)
})

test_that("numbers, dates and times are written so that R reads the same", {
  set.seed(1)
  for (x in c(0.1 + 0.2, 1 / 3, 1e-300, 1e5, 123456.5, -2^60, Inf, rnorm(50) * 10^(-24:25))) {
    expect_identical(eval(str2lang(number_text(x))), x)
  }
  withr::local_options(OutDec = ",", scipen = -9)
  expect_identical(vapply(c(0.25, 1e5, -0), number_text, ""), c("0.25", "100000", "0"))
  for (days in c(0, 19000.5, -8e5, Inf)) {
    expect_identical(as.double(eval(str2lang(date_text(days)))), days)
  }
  # The first is in the hour that New York had twice.
  for (seconds in c(1730615400, 1730611800, 1709269200, 0.25)) {
    expect_identical(as.double(eval(str2lang(time_text(seconds, "America/New_York")))), seconds)
  }
})

test_that("one fault gives one row", {
  large <- with_features(40000)
  two <- planted(large, b > 1 & c < 0.5 | channel == "web" & age > 60)
  expect_segments(segments_of(two), two, rows = 2)
  large$id <- as.character(seq_len(nrow(large)))
  most <- planted(large, b < 1.3, 0.8)
  expect_segments(segments_of(most), most, b < 1.3)
  large$id <- NULL
  halves <- planted(large, b > 0 | c > 0.5)
  expect_false("TRUE" %in% segments_of(halves)$segment)
  for (wrong in list(\(p) plogis(qlogis(p) + 0.4), \(p) 0.7 * p, \(p) pmin(p + 0.1, 1))) {
    large$y <- rbinom(nrow(large), 1, wrong(large$p))
    expect_identical(segments_of(large)$segment, "TRUE")
  }
  large$y <- rbinom(nrow(large), 1, plogis(0.6 * qlogis(large$p) - 0.4))
  expect_match(segments_of(large)$segment, "^p [<>] [0-9.]+$")
  large$y <- rbinom(nrow(large), 1, plogis(qlogis(large$p) + 0.3 + (large$b > 1)))
  expect_setequal(sub(" .*", "", segments_of(large)$segment), c("TRUE", "b"))
  large$y <- large$p + 0.15 * (large$b > 1) + rnorm(nrow(large), sd = 0.3 * large$p)
  expect_identical(segments_of(large)$segment, "b > 1")
})

test_that("a right model seldom gets a row, also when its rows are alike or sorted", {
  set.seed(5)
  rows <- replicate(60, {
    d <- data.frame(g = sample(letters[1:4], 600, TRUE), h = sample(1:3, 600, TRUE))
    d <- planted(transform(d, p = h / 5))
    nrow(segments_of(d[order(d$y, d$g), ], level = 0.8))
  })
  expect_lte(sum(rows > 0), 12)
})

test_that("results depend on neither the order of rows, the threads nor the seed", {
  rounded <- planted(transform(with_features(70000), p = round(p, 1) + 0.01), b > 1, 0.3)
  for (data in list(pair, transform(pair, p = 0.3, b = round(b), c = round(c))[-1], rounded)) {
    seed <- .Random.seed
    found <- withr::with_options(list(calibins.threads = 2), segments_of(data))
    expect_identical(.Random.seed, seed)
    expect_gt(nrow(found), 0)
    shuffled <- data[sample(nrow(data)), ]
    expect_equal(withr::with_options(list(calibins.threads = 1), segments_of(shuffled)), found)
  }
})

test_that("counts, trials, groups, models, logits and the weights' scale change nothing", {
  same <- \(a, b) expect_equal(as.list(a)[segment_measures], as.list(b)[segment_measures])
  pair$k <- sample(0:3, nrow(pair), TRUE)
  pair$channel <- factor(pair$channel)
  same(segments_of(pair, counts = k), segments_of(repeated(pair), features = -k))
  trials <- calibration_segments(pair, cbind(y * k, (1 - y) * k), p, a:age)
  same(trials, segments_of(pair, counts = k))
  same(segments_of(pair, weights = a^2), segments_of(pair, weights = 1e6 * a^2))
  alone <- segments_of(pair, features = a:age)
  logits <- calibration_segments(pair, y, qlogis(p), a:age, logits = TRUE)
  same(logits, alone)
  models <- calibration_segments(pair, y, c(p, low = p / 3), a:age)
  same(models[models$model == "p", ], alone)
  grouped <- segments_of(pair, features = b:c, by = c(old = k > 1))
  same(grouped[grouped$old, ], segments_of(pair[pair$k > 1, ], features = b:c))
  same(calibration_segments(truth = pair$y, estimate = pair$p, features = pair[1:5]), alone)
})

test_that("the prediction is named as it was given", {
  multi <- classes(6000)
  multi$noise <- runif(6000)
  multi[c("sa", "sb", "sc")] <- as.data.frame(log(multi$sharp))
  for (type in c("classwise", "confidence")) {
    for (found in list(
      calibration_segments(multi, y, sharp, noise, type = type),
      calibration_segments(multi, y, c(a = sa, b = sb, c = sc), noise, type = type, logits = TRUE)
    )) {
      expect_segments(found, multi, rows = if (type == "classwise") 3 else 1)
    }
  }
  d$y <- rbinom(nrow(d), 1, 0.7)
  expect_match(calibration_segments(d, y, 1 - p, b)$segment, "^[(]1 - p[)] [<>]")
})

test_that("whole clusters are held out, also those of a survey", {
  pair$id <- rep(1:60, each = 100)
  everywhere <- segments_of(planted(pair, TRUE), cluster = id)
  expect_identical(everywhere$n_confirmed, 2400)
  expect_message(
    calibration_segments(planted(pair, TRUE), y, p, b, cluster = id > 30),
    "could not judge"
  )
  skip_if_not_installed("survey")
  pair$w <- runif(nrow(pair), 1, 3)
  design <- survey::svydesign(~id, weights = ~w, data = pair)
  expected <- as.list(segments_of(pair, features = a:c, weights = w, cluster = id))[-1]
  expect_length(expected$segment, 1)
  for (own in list(design, survey::as.svrepdesign(design))) {
    expect_equal(as.list(segments_of(own, features = a:c))[-1], expected)
  }
})

test_that("replicate weights give away their clusters, also when mild or calibrated", {
  skip_if_not_installed("survey")
  pair$id <- rep(1:60, each = 100)
  pair$w <- runif(nrow(pair), 1, 3)
  replicated <- function(size, ...) {
    design <- survey::svydesign(~id, strata = (pair$id - 1) %/% size, weights = ~w, data = pair)
    survey::as.svrepdesign(design, ...)
  }
  calibrated <- \(design) survey::calibrate(design, ~c, c(12000, 6000), compress = FALSE)
  expected <- segments_of(pair, features = a:c, cluster = id, weights = w)
  expect_length(expected$segment, 1)
  mild <- replicated(2, "Fay", fay.rho = 0.9)
  expect_equal(segments_of(mild, features = a:c)[2:7], expected[2:7], ignore_attr = TRUE)
  for (type in c("JKn", "subbootstrap")) {
    expect_identical(replicate_units(calibrated(replicated(5, type)))$ids, pair$id)
  }
})

test_that("the held-out units are a domain of the whole survey design", {
  skip_if_not_installed("survey")
  # Nearly all the variance is that of the clusters' levels.
  d <- with_features(4000)
  d$id <- rep(1:400, each = 10)

  d$level <- (d$id %% 7 - 3) / 2
  d$y <- d$p + 3 + d$level + stats::rnorm(nrow(d), 0, 0.1)

  d$w <- 1.25
  find <- \(design) segments_of(design, features = b)
  design <- \(...) survey::svydesign(~id, weights = ~w, data = d, ...)
  width <- \(found) found$conf_high - found$conf_low
  plain <- find(design())
  expect_identical(plain$segment, "TRUE")

  # To know the levels' total removes the held-out share of that variance.

  calibrated <- survey::calibrate(design(), ~level, c(5000, sum(d$w * d$level)))
  expect_equal(width(find(calibrated)) / width(plain), sqrt(1 - 0.4), tolerance = 0.08)

  stratified <- design(strata = ~ I(level))
  expect_equal(width(find(stratified)) / width(plain), sqrt(1 - 0.4), tolerance = 0.08)
  replicated <- survey::as.svrepdesign(stratified)
  expect_equal(find(replicated)$conf_low, find(stratified)$conf_low, tolerance = 1e-3)

  # Of a population of 500 clusters, 160 are held out.
  d$all <- 500
  d$y <- d$y - 2.6
  plain <- find(design())
  for (finite in list(design(fpc = ~all), survey::as.svrepdesign(design(fpc = ~all)))) {
    found <- find(finite)
    expect_equal(width(found) / width(plain), sqrt(1 - 160 / 500), tolerance = 0.005)
    expect_equal(log(found$p_value), log(plain$p_value), tolerance = 0.005)
  }
})

test_that("a censored outcome's segment is found, and censoring by a feature is not one", {
  skip_if_not_installed("survival")
  risk <- ifelse(d$b > 0.5, 1 - (1 - d$p)^2.5, d$p)
  event <- rexp(nrow(d), -log1p(-risk))
  dropout <- rexp(nrow(d), ifelse(d$c > 0.5, 2, 0.1))
  d$y <- survival::Surv(pmin(event, dropout), event < dropout)
  found <- segments_of(d, horizon = 1)
  expect_segments(found, d, b > 0.5)
  expect_equal(found$observed, mean(risk[d$b > 0.5]), tolerance = 0.1)
})

test_that("p-values are Holm's when the weights are equal", {
  p <- c(0.01, 0.2, 0.03, 0.004, 0.04)
  expected <- c(p.adjust(p[1:3], "holm"), p.adjust(p[4:5], "holm"))
  expect_equal(weighted_holm(p, rep(1, 5), c(1, 1, 1, 2, 2)), expected)
  expect_equal(weighted_holm(c(0.01, 0.02), c(1, 0.25), c(1, 1)), c(0.0125, 0.02))
})

test_that("features and settings are checked", {
  expect_refusal(calibration_segments(pair, y, p), "features.*must be supplied")
  expect_refusal(segments_of(pair, depth = 4), "depth")
  expect_refusal(segments_of(pair, features = c(a, 1:3)), "3 values")
  pair$notes <- as.list(pair$a)
  expect_refusal(segments_of(pair), "notes.*must be numbers")
  expect_message(calibration_segments(pair, y, p, -notes), "Left out of `features`.*: y")
  expect_true(all(segments_of(pair, features = b:c, min_n = 3000)$n >= 3000))
  expect_identical(nrow(segments_of(pair[1:3, ], features = b:c, min_n = 1)), 0L)
})

test_that("segments print and plot, also when there are none", {
  found <- segments_of(pair)
  expect_output(print(found), paste0(found$segment, "\n  [0-9,]+ cases: observed.*6,000 used"))
  points <- ggplot2::layer_data(autoplot(found), 4)
  expect_equal(points$x, found$observed)
  none <- segments_of(planted(d), level = 0.999)
  expect_output(print(none), "No segment was found.*6,000 used.*5 features")
  expect_match(ggplot2::layer_data(autoplot(none))$label, "No segment")
  both <- dplyr::bind_rows(before = none, after = found, later = found, .id = "when")
  expect_output(print(both), "later: b")
  expect_identical(nlevels(ggplot2::layer_data(autoplot(both))$PANEL), 2L)
})

test_that("NaN in a database is missing, and the text selects the same there as in memory", {
  skip_if_not_installed("duckdb")
  skip_if_not_installed("dbplyr")
  connection <- DBI::dbConnect(duckdb::duckdb())
  withr::defer(DBI::dbDisconnect(connection, shutdown = TRUE))
  d$b[1:900] <- rep(c(NaN, NaN, NA), 300)
  d$is_nan <- is.nan(d$b)
  for (fault in expression(is.na(b), b > 1, b < -1 | is.na(b), !is.na(b) & c > 0.5)) {
    own <- rlang::inject(planted(d, !!fault, 2))
    DBI::dbWriteTable(connection, "cases", own, overwrite = TRUE)
    DBI::dbExecute(connection, "UPDATE cases SET b = 'NaN' WHERE is_nan")
    table <- dplyr::tbl(connection, "cases")
    found <- segments_of(table, features = b:c)
    expect_segments(found, table)
    rlang::inject(expect_segments(found, own, !!fault))
  }
})

test_that("the labels of many long segments are packed and shrink", {
  segment <- 'grade %in% c("A", "B", "C", "D") & (x > 5 & x < 7.32) & is.na(income)'
  labels <- wrap_segments(rep(segment, 20), 1500)
  expect_identical(
    labels[[1]],
    'grade %in% c("A", "B", "C", "D") & (x > 5 & x < 7.32)\n& is.na(income) (1,500 cases)'
  )
  expect_null(label_room(labels[1:10]))
  expect_equal(unclass(label_room(labels)$axis.text.y$size), 0.65)
})

test_that("a wrong slope is shown at the end that is more off", {
  for (seed in 1:6) {
    set.seed(seed)
    own <- data.frame(a = rnorm(40000), b = runif(40000))
    own$p <- plogis(-2.5 + own$a)
    own$y <- rbinom(40000, 1, plogis(-2.5 + 0.6 * own$a))
    expect_match(segments_of(own, features = b)$segment[[1]], "^p >")
  }
})
