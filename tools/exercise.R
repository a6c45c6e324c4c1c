# Calls every binding, on R's thread and on the pool, for valgrind. With the
# argument `torture`, each call into Rust runs under gctorture().

library(calibins)
source("tests/testthat/helper-data.R")
options(calibins.threads = 2)

bindings <- ls(asNamespace("calibins"), pattern = "^core_")
called <- character()
torture <- "torture" %in% commandArgs()
for (name in bindings) {
  # The arguments are evaluated first, so that only the binding is tortured.
  enter <- bquote({
    called <<- union(called, .(name))
    # An argument may call another binding, and a tracer runs with tracing off.
    tracingState(TRUE)
    as.list(environment())
    gctorture(.(torture))
  })
  suppressMessages(trace(
    name,
    enter,
    quote(gctorture(FALSE)),
    print = FALSE,
    where = asNamespace("calibins")
  ))
}

d <- events(60)
d$q[1] <- NA
multi <- classes(60)
connection <- DBI::dbConnect(RSQLite::SQLite())
DBI::dbWriteTable(connection, "d", d)
table <- dplyr::tbl(connection, "d")

run <- function() {
  set.seed(1)
  list(
    calibration_bins(d, y, c(p, q), by = site, weights = w, cluster = id, bins = 2),
    calibration_bins(multi, y, good, type = "top_label", bins = 2),
    calibration_bins(events(120000), y, p),
    calibration_bins(d, cbind(y, 2), p, by = c(site, day = as.POSIXlt(.Date(id %% 2))), bins = 1),
    assign_bins(round(d$p, 1), bins_quantile(3, "split")),
    calibration_metrics(d, y, p),
    summary(calibration_bins(d, y, p)),
    calibration_metrics(survey::svydesign(~id, weights = ~w, data = d), y, p, metrics = "slope"),
    calibration_compare(
      multi,
      y,
      c(good, sharp),
      type = "confidence",
      metrics = "brier",
      times = 20
    ),
    calibration_test(d, cbind(y, 2), p),
    calibration_quantiles(d, amount, outer(forecast, 1:20 - 10, `+`), draws = TRUE, bins = 2),
    calibration_curve(d, y, p, along = age, method = "cumulative"),
    calibration_bins(multi, y, log(good), logits = TRUE),
    calibration_bins(multi, ordered(y), good, type = "ordinal", bins = 2),
    calibration_metrics(d, y, p * w, type = "count", exposure = w),
    calibration_curve(d, survival::Surv(w, y), p, horizon = 1),
    calibration_bins(d, survival::Surv(w, y), c(p / 2, p), horizon = c(0.5, 1), bins = 1),
    calibration_bins(multi, as.integer(y), unname(good), bins = 2),
    calibration_compare(d, y, c(p, q), times = 20),
    predict(recalibrate(d, y, p, folds = 2), d),
    predict(recalibrate(multi, y, sharp, method = "vector", folds = 2), multi),
    adjust_prevalence(multi$good, 1:3, 3:1),
    calibration_sensitivity(d, y, p, bins = 2),
    calibration_benefit(d, y, p, thresholds = 0.3),
    calibration_verdict(d, y, p, tolerance = 0.1),
    calibration_segments(d, y, p / 9, c(q, site), min_n = 2),
    calibration_benefit(table, y, p, thresholds = 0.3),
    calibration_verdict(table, y, p, tolerance = 0.1),
    calibration_bins(table, y, p, bins = 2),
    calibration_curve(table, y, p, method = "cumulative"),
    calibration_metrics(table, y, p, metrics = c("brier", "slope")),
    tryCatch(assign_bins(1:3, bins_breaks(0:1)), calibins_error = conditionMessage)
  )
}
watched <- suppressMessages(run())
for (name in bindings) {
  suppressMessages(untrace(name, where = asNamespace("calibins")))
}
if (!setequal(called, bindings)) {
  stop("Never called: ", toString(setdiff(bindings, called)))
}
stopifnot(identical(watched, suppressMessages(run())))
DBI::dbDisconnect(connection)
message("Called all ", length(bindings), " bindings.")
