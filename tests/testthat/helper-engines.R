# One suite for every database engine. `copy` puts a data frame in the engine
# and returns the lazy table.
test_engine <- function(engine, copy) {
  test_engine_segments(engine, copy)
  test_engine_cumulative(engine, copy)
  d <- events(3000)
  d$tied <- round(d$p, 1)
  d$spike <- pmax(d$p - 0.4, 0)
  d$tiny <- exp(-300 * d$p)
  d$answer <- c("it's \\ no", "it's yes", "", NA)[ifelse(d$id > 38, d$id - 36, d$y + 1)]
  d$holes <- replace(d$q, 1:40, c(NA, NaN))
  d$site[d$id == 1] <- NA
  d$site[d$id == 2] <- "d'ici"
  d$flag <- d$y == 1
  d$order <- d$id %% 3L
  d$big <- 2000000000L - d$id
  d$offset <- 1e9 + d$amount / 10
  d$spread <- 10^(9 * d$p) * (1 + d$q / 1e3)
  table <- copy(d, "events")
  multi <- classes(800)[1:4]
  multi$y <- as.character(multi$y)
  multi_table <- copy(multi, "classes")

  same <- function(f, ..., local = d, remote = table, tolerance = 1e-9) {
    withr::local_options(cli.progress_show_after = Inf)
    expected <- testthat::evaluate_promise(f(local, ...))
    found <- testthat::evaluate_promise(f(remote, ...))
    testthat::expect_identical(found$messages, expected$messages)
    testthat::expect_equal(
      as.list(found$result)[-1],
      as.list(expected$result)[-1],
      tolerance = tolerance
    )
    testthat::expect_equal(as.character(found$result[[1]]), as.character(expected$result[[1]]))
    testthat::expect_identical(
      attr(found$result, "about")$used,
      attr(expected$result, "about")$used
    )
  }
  check <- function(what, code) {
    rlang::inject(
      test_that(!!paste0(engine, ": ", what), !!substitute(code)),
      parent.frame()
    )
  }
  rules <- list(
    c(3, 10),
    bins_width(7),
    bins_width("auto", "data", "left", min_n = 150),
    bins_breaks(c(0, 0.3, 1))
  )

  check("every rule is exact on every shape", {
    same(calibration_bins, y, c(p, tied, spike, tiny), bins = rules)
  })
  check("a large table's tiny predictions start in logarithmic cells", {
    local_internal("cell_budget", 2000)
    same(calibration_bins, y, c(tiny, tiny * (q > 0.3), spike / 50 + (id == 1) / 2), bins = rules)
    same(calibration_bins, y, tiny, by = site)
  })
  check("counts and amounts are rates over their exposure", {
    local <- claims(600)
    local$tariff <- local$e * round(local$p / local$e + 0.05, 1)
    local[1:2, c("e", "y", "cost", "p")] <- 0
    local$e[3] <- NA
    remote <- copy(local, "claims")
    both <- \(f, ...) same(f, ..., local = local, remote = remote)
    both(calibration_bins, y, c(p, tariff + (e == 0)), type = "count", exposure = e, by = site)
    both(calibration_bins, cost, p, type = "amount", exposure = e, weights = w, along = age)
    judge <- \(...) calibration_verdict(..., tolerance = 0.2)
    both(judge, y, q, type = "count", exposure = 2)
    metrics <- c("oe_ratio", "intercept", "deviance", "ece")
    score <- \(...) both(calibration_metrics, ..., exposure = e, metrics = metrics)
    score(y, p, type = "count", weights = w, counts = k)
    score(cost, p, type = "amount")
    expect_refusal(
      calibration_bins(remote, y + 1, q, type = "count", exposure = e),
      "positive wherever the outcome"
    )
  })
  check("ordered classes are in the order of their columns", {
    local <- transform(multi, y = ordered(y, c("b", "c", "a")))
    for (logits in c(FALSE, TRUE)) {
      run <- function(data) {
        metrics <- c("oe_ratio", "ece", "log_loss")
        calibration_metrics(
          data,
          y,
          c(b, c, a),
          type = "ordinal",
          logits = logits,
          metrics = metrics
        )
      }
      testthat::expect_message(found <- run(multi_table), "\"b\", \"c\", \"a\"")
      testthat::expect_equal(as.list(found)[-1], as.list(run(local))[-1])
    }
  })
  check("few distinct predictions each get a bin", {
    same(calibration_bins, y, c(tied, ifelse(id == 1, 0.5, tied / 1e6)), bins = c(11, 22))
  })
  check("the log loss of class logits is not that of rounded probabilities", {
    far <- data.frame(y = c(0L, 1L, 2L, 0L), l0 = c(0, 50, 0, 1), l1 = c(1, 0, 900, 0), l2 = 0.5)
    remote <- copy(far, "far_logits")
    for (type in c("classwise", "confidence")) {
      found <- lapply(list(far, remote), function(data) {
        suppressMessages(calibration_metrics(
          data,
          y,
          c(`0` = l0, `1` = l1, `2` = l2),
          logits = TRUE,
          type = type,
          metrics = "log_loss"
        ))$estimate
      })
      testthat::expect_equal(found[[2]], found[[1]])
    }
    logits <- as.matrix(far[-1])
    top <- apply(logits, 1, max)
    losses <- top + log(rowSums(exp(logits - top))) - logits[cbind(1:4, far$y + 1)]
    testthat::expect_equal(found[[1]], mean(losses))
  })
  check("groups by a factor or by tens, and names an expression that the engine lacks", {
    same(calibration_bins, y, p, by = factor(id), bins = 1)
    same(calibration_bins, y, p, by = round(age, -1), bins = 1)
    expect_refusal(calibration_bins(table, y, no_such_function(p)), "`estimate`.*mutate")
  })
  check("labels, booleans and missing values", {
    same(calibration_bins, answer, c(p, holes), event = "it's yes", bins = 4)
    same(calibration_bins, answer, 1 - p, event = "it's \\ no", bins = 4)
    same(
      calibration_bins,
      y,
      c(pmin(holes, 0.9), pmax(holes, 0.1), ifelse(holes > 0.9, 0.9, holes)),
      bins = 3
    )
    same(calibration_bins, flag, p, bins = 4, interval = "exact")
  })
  check("levels of `along` are bins", {
    same(calibration_bins, y, p, along = site)
    same(calibration_bins, amount, forecast, along = factor(k), weights = w, by = order)
    same(calibration_bins, y, p, along = age > 50)
    same(calibration_test, y, p, along = answer, tests = "hosmer_lemeshow")
  })
  check("groups, weights, counts and along", {
    same(calibration_bins, y, tied, by = c(site, order), counts = k, bins = 3)
    same(
      calibration_bins,
      amount,
      forecast,
      weights = w,
      along = age,
      bins = list(5, bins_width(4))
    )
    same(calibration_bins, cbind(k, order), p, weights = w)
    same(
      calibration_bins,
      y,
      p,
      local = dplyr::group_by(d, site),
      remote = dplyr::group_by(table, site)
    )
  })
  check("integers neither divide as integers nor overflow", {
    same(calibration_bins, y, c(order / (k + 3L), plogis(forecast - 50)), bins = 3)
    same(calibration_bins, y, p, counts = big, bins = 3)
  })
  same_keys <- function(by, local = d, remote = table) {
    by <- rlang::enquo(by)
    bins <- \(data) calibration_bins(data, y, p, by = c(key = !!by), bins = 1)
    label <- rlang::as_label(by)
    found <- bins(remote)
    expected <- bins(local)
    testthat::expect_equal(found$key, expected$key, label = label)
    testthat::expect_identical(typeof(found$key), typeof(expected$key), label = label)
    testthat::expect_identical(found$n, expected$n, label = label)
  }
  check("keys that are equal are one group, and keep their type", {
    same_keys(round(p - 0.5))
    same_keys((k - 2) * 0)
    same_keys(ifelse(y == 1, tied + 0.2, tied))
    same_keys(p > 0.5)
    same_keys(k + order)
    same_keys(ifelse(y == 1, k > 2, NA))
  })
  check("arithmetic is R's", {
    same_keys(k / (order + 1L) > 0.5)
    same_keys(k / order)
    same_keys(-k / order < -1)
    same_keys((p > 0.5) + (q > 0.5))
    same_keys((p > 0.5) / 2)
    same_keys((k - 2L) %% 3L)
    same_keys((k - 2L) %/% order)
    same_keys(k %% -1.5)
    same_keys(age %/% 10)
    same_keys(tied %/% 0.1)
    same_keys(round(k / 2))
    same_keys(floor(k / order))
    same_keys(as.integer(3 * p - 1.5))
    same_keys(k / 3 >= 1 / 3)
    same_keys(log(k) < 1)
    same_keys((k - 2)^-order)
    same_keys(site %in% c("north", "west"))
    same_keys(holes > 0.5 & k)
    same_keys(xor(k > 1, y == 1))
    same_keys(dplyr::case_when(k / 4 > 0.6 ~ "high", TRUE ~ "low"))
    suppressWarnings(same_keys(sqrt(k - 2) + (k - 3)^0.5 > 1))
    same(calibration_bins, y, pmin(k / order, 1), bins = 3)
    expect_refusal(calibration_bins(table, amount, k / order), "finite|smaller in size")
    expect_refusal(calibration_bins(table, y, site / 2), "on text.*as.numeric")
  })
  check("the pronouns are what they stand for", {
    column <- "holes"
    k <- 2
    same_keys(.data$holes > 0.5)
    same_keys(.data[[column]] > 0.5)
    same_keys(.data$k / .env$k)
    same(calibration_bins, .data$y, .data$order / (.data$k + 3L), by = .data$site, bins = 3)
    expect_refusal(calibration_bins(table, y, .data$absent), "absent")
  })
  check("dates and times are R's", {
    local <- d[1:400, c("y", "p")]
    local$start <- as.Date("2020-01-20") + d$id[1:400]
    local$end <- local$start + d$age[1:400]
    local$opened <- as.POSIXct("2020-01-01", "UTC") + 3600 * d$age[1:400]
    local$closed <- local$opened + 1800 * d$k[1:400]
    texts <- local
    texts[3:6] <- lapply(local[3:6], format)
    remote <- copy(texts, "dates")
    if (engine == "SQLite") {
      same_keys(as.Date(end) - as.Date(start) <= 30, local, remote)
      same_keys(start > as.Date("2020-02-10"), local, remote)
      same(calibration_bins, y, p, along = as.Date(start), local = local, remote = remote)
      same(calibration_bins, y, p, along = as.POSIXct(opened), local = local, remote = remote)
      same_keys(difftime(closed, opened, units = "hours"), local, remote)
      expect_refusal(calibration_bins(remote, end - start <= 30, p), "on text.*as.Date")
    } else {
      time <- if (engine %in% c("MariaDB", "MySQL")) "DATETIME" else "TIMESTAMP"
      casts <- sprintf("CAST(%s AS %s)", c("a", "b", "c", "d"), c("DATE", "DATE", time, time))
      casts <- rlang::set_names(lapply(casts, dbplyr::sql), names(local)[3:6])
      remote <- dplyr::rename(remote, a = start, b = end, c = opened, d = closed)
      remote <- dplyr::mutate(remote, !!!casts)
      test_dates(same_keys, local, remote)
      same(calibration_bins, end - start <= 30, p, bins = 2, local = local, remote = remote)
      same(calibration_bins, y, p, along = as.numeric(start), local = local, remote = remote)
      months <- bins_breaks(as.Date(c("2020-01-01", "2020-02-01", "2020-03-01")), "left")
      same(calibration_bins, y, p, along = start, bins = months, local = local, remote = remote)
      same(calibration_bins, y, p, along = end - start, local = local, remote = remote)
      times <- calibration_bins(remote, y, p, along = opened)$along
      testthat::expect_s3_class(times, "POSIXct")
      testthat::expect_equal(
        as.double(times),
        as.double(calibration_bins(local, y, p, along = opened)$along)
      )
    }
  })
  check("tiny predictions and huge log-odds raise no error", {
    local <- transform(
      d[1:500, c("y", "p", "w", "age")],
      tiny = exp(-744 * p),
      z = 4000 * (p - 0.5)
    )
    local <- transform(local, a = tiny, b = 1 - tiny)
    remote <- copy(local, "extremes")
    both <- \(...) same(..., local = local, remote = remote, tolerance = 1e-6)
    both(calibration_bins, y, c(tiny, plogis(z), tiny * tiny, tiny^3, tiny / 1e9), bins = 2)
    both(calibration_bins, y, pmin(exp(z), 1), weights = w, bins = 2)
    both(calibration_bins, y, p, along = tiny * age, weights = w, bins = 2)
    both(calibration_bins, y, tiny, type = "continuous", weights = w, bins = 2)
    both(calibration_metrics, y, tiny, weights = w, metrics = c("oe_ratio", "brier", "log_loss"))
    both(calibration_test, y, tiny, tests = "spiegelhalter")
    both(
      calibration_metrics,
      ifelse(y == 1, "a", "b"),
      c(a, b),
      type = "confidence",
      metrics = c("brier", "log_loss")
    )
  })
  check("an order is dropped unless it chooses the rows", {
    sorted <- dplyr::arrange(table, p)
    testthat::expect_no_match(scanned_sql(sorted), "ORDER BY")
    testthat::expect_no_match(scanned_sql(dplyr::filter(sorted, k > 0)), "ORDER BY")
    same(calibration_bins, y, p, remote = sorted)
    same(calibration_bins, y, p, local = head(d[order(d$p), ], 500), remote = head(sorted, 500))
  })
  check("a decimal comma stays out of the SQL", {
    withr::local_options(OutDec = ",")
    same(calibration_bins, y, pmax(0.5 * p, 0.125), by = c(key = tied %in% c(0.5, 2.5)), bins = 3)
  })
  check("outcomes keep their variance at any size", {
    same(calibration_bins, offset, 1e9 + forecast / 10, tolerance = 1e-6)
    x <- calibration_bins(table, spread, p, bins = 20)
    testthat::expect_equal(
      x$std_error / calibration_bins(d, spread, p, bins = 20)$std_error,
      rep(1, 20)
    )
  })
  check("classes", {
    for (type in c("classwise", "confidence", "top_label")) {
      same(
        calibration_bins,
        y,
        c(c, a, b),
        type = type,
        bins = 3,
        local = multi,
        remote = multi_table
      )
      scores <- c("accuracy", "brier", "log_loss", "sensitivity")
      same(
        calibration_metrics,
        y,
        c(c, a, b),
        type = type,
        metrics = scores,
        local = multi,
        remote = multi_table
      )
    }
  })
  check("FLOAT and DECIMAL columns", {
    single <- if (engine %in% c("MariaDB", "MySQL")) "FLOAT" else "REAL"
    typed <- dplyr::mutate(
      dplyr::transmute(table, outcome = y, tied = tied, eighths = floor(p * 8) / 8),
      decimal = dbplyr::sql("CAST(tied AS DECIMAL(4, 2))"),
      single = dbplyr::sql(!!sprintf("CAST(eighths AS %s)", single))
    )
    local <- transform(d, outcome = y, decimal = tied, single = floor(p * 8) / 8)
    same(calibration_bins, outcome, c(decimal, single), bins = 5, local = local, remote = typed)
  })
  check("sensitivity, and the metrics and tests that need only sums", {
    same(calibration_sensitivity, y, q, bins = c(4, 8))
    sums <- c(
      c("oe_ratio", "mean_gap", "ece", "rmsce_debiased", "brier", "scaled_brier", "log_loss"),
      c("accuracy", "sensitivity", "specificity", "ppv", "npv", "net_benefit")
    )
    same(
      calibration_metrics,
      y,
      c(q, spike),
      metrics = sums,
      by = order,
      weights = w,
      tolerance = 1e-7
    )
    same(
      calibration_metrics,
      offset,
      1e9 + forecast / 10,
      metrics = c("mean_gap", "mse"),
      tolerance = 1e-6
    )
    same(
      calibration_metrics,
      spread,
      10^(9 * p),
      weights = w,
      metrics = c("oe_ratio", "ece", "mse"),
      tolerance = 1e-6
    )
    same(calibration_test, y, p, tests = c("hosmer_lemeshow", "spiegelhalter"), counts = k)
    same(calibration_test, y, p, tests = c("jeffreys", "binomial"), counts = k, by = site)

    testthat::expect_identical(
      calibration_test(table, y, p)$test,
      c("hosmer_lemeshow", "spiegelhalter", "kuiper", "kolmogorov_smirnov")
    )
  })
  check("bad input and what needs the rows are refused", {
    expect_refusal(calibration_bins(table, y, 100 * p), "Found [0-9,]+ values.*percent")
    expect_refusal(calibration_bins(table, y + 1, p), "1, 2")
    expect_refusal(calibration_bins(table, answer, p), "it's yes.*`event`")
    expect_refusal(calibration_bins(table, y, site), "not text")
    expect_refusal(calibration_bins(table, y, p, weights = w - 1), "negative")
    expect_refusal(calibration_bins(table, y, p, counts = w), "whole")
    expect_refusal(calibration_bins(table, y, p, bins = bins_breaks(c(0, 0.5))), "must cover")
    expect_refusal(calibration_bins(dplyr::filter(table, p > 2), y, p), "no usable rows")
    expect_refusal(calibration_bins(table, y, runif(3000)), "columns of the database table")
    expect_refusal(calibration_bins(table, y, p * d$q), "columns of the database table")
    expect_refusal(calibration_bins(table, y, p, bins = bins_quantile(5, "split")), "no row order")
    expect_refusal(calibration_bins(table, y, p, cluster = id), "needs the rows")
    expect_refusal(calibration_metrics(table, y, p, metrics = "auc"), "needs the rows")
    for (f in c(calibration_curve, calibration_compare, recalibrate)) {
      expect_refusal(f(table, y, c(p, q)), "needs the rows")
    }
  })
  check("the slope and the intercept are exact, with their errors", {
    test_lazy_fits(same, copy)
  })
  check("repairs predict as they do in memory", {
    test_lazy_repairs(copy)
    test_lazy_class_repairs(copy)
  })
  check("net benefit and verdicts", {
    same(calibration_benefit, y, c(tied, holes), by = order, weights = w)
    same(calibration_benefit, y, q, counts = k, thresholds = c(0.5, 0))
    within <- \(size) \(...) calibration_verdict(..., tolerance = size)
    same(within(0.1), y, c(p, q, spike), by = order)
    same(within(2), amount, forecast, weights = w)
    expect_refusal(calibration_benefit(table, y, p, recalibrated = TRUE), "needs the rows")
  })
  check("logits, and doubtful input, are read as in memory", {
    same(calibration_bins, y, qlogis(q), logits = TRUE, by = order)
    same(calibration_metrics, y, 900 * qlogis(p), logits = TRUE, metrics = "log_loss")
    in_classes <- \(...) same(calibration_bins, y, ..., local = multi, remote = multi_table)
    in_classes(c(a = 3 * a, b = log(b), c = c - 300), logits = TRUE)
    in_classes(c(a = a / 2, b = b / 2, c = c / 2, d = 0.5 + 0 * a))
    expect_refusal(calibration_bins(multi_table, y, c(a, b, c, d = a - 1 / 3)), "\"d\"")
    same(calibration_bins, y, c(mirrored = 1 - p))
    expect_refusal(calibration_bins(table, ifelse(id == 1, 0.5, y), p), "0.5 among")
    same(calibration_bins, y / 4 + order / 8, p)
    expect_refusal(calibration_bins(table, cbind(time = k, status = y), p), "Surv")
    expect_refusal(calibration_bins(table, cbind(y, k, id), p), "column for each class")
    same(calibration_bins, cbind(events = k, non_events = order), 0.5 + 0 * p)
    same(calibration_bins, y, p, by = is.na(y / k))
    expect_refusal(calibration_bins(table, y, p, by = age > "2020-06-01"), "as.Date")
    stacked <- dplyr::mutate(table, .imp = order)
    expect_refusal(calibration_bins(stacked, y, p, by = flag), "by = .imp")
    same(calibration_bins, y, p, by = .imp, local = transform(d, .imp = order), remote = stacked)
  })
  check("a table that changes between scans is an error", {
    # A different sample of the rows answers each query.
    random <- switch(
      engine,
      SQLite = "(ABS(RANDOM()) % 1000) / 1000.0",
      MySQL = ,
      MariaDB = "RAND()",
      "RANDOM()"
    )
    shuffled <- dplyr::mutate(table, chance = dbplyr::sql(!!random))
    shifting <- dplyr::filter(shuffled, chance < 0.5)
    expect_refusal(calibration_bins(shifting, y, p), "changed while it was being read")
    # These samples agree in their size.
    sampled <- dplyr::filter(shuffled, row_number(chance) <= 1500)
    expect_refusal(calibration_bins(sampled, amount, forecast, bins = 1), "changed while.*compute")
    expect_refusal(calibration_metrics(sampled, y, p, metrics = "brier"), "changed while")
  })
}

test_dates <- function(same_keys, local, remote) {
  both <- \(by) same_keys({{ by }}, local, remote)
  day <- as.Date("2020-02-10")
  both(end - start)
  both(end - start <= 30)
  both(end - start > as.difftime(5, units = "weeks"))
  both(as.numeric(end - start) / 7 > 5)
  both(as.numeric(end - start, units = "weeks") > 5)
  both(start > day)
  both(start <= "2020-02-10")
  both(start %in% (day + 0:3))
  both(start + 30 < end)
  both(start - 1)
  both(day - start)
  both(floor((end - start) / 7))
  both(difftime(end, start, units = "weeks"))
  both(difftime(closed, opened, units = "hours"))
  both(opened + 3600 < closed)
  both(opened >= as.POSIXct("2020-01-03", "UTC"))
  both(as.Date(opened))
  expect_refusal(calibration_bins(remote, closed - opened > 1, p), "needs its unit.*difftime")
}

# The query that each scan of `table` reads.
scanned_sql <- function(table) {
  quosures <- rlang::quos(truth = y, estimate = p)
  call <- environment()
  calibins:::read_study(table, quosures, calibins:::new_settings(call), call)$database$from
}

# The oldest testthat that the engines are tested with can't mock bindings.
local_internal <- function(name, value, frame = parent.frame()) {
  set <- \(value) utils::assignInNamespace(name, value, "calibins")
  old <- utils::getFromNamespace(name, "calibins")
  set(value)
  withr::defer(set(old), frame)
}
