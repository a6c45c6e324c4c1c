# Data as it comes, against our own call on the same rows in their plainest form.

source("bench/harness.R")

n <- 1e7
d <- simulate_events(n)
versus_plain <- function(work, changed, must, aim, ...) {
  force(changed)
  bins <- \() calibration_bins(changed, y, p, ...)
  versus(paste("10 million rows,", work), bins, \() calibration_bins(d, y, p), must, aim)
}
with_outcome <- \(y) tibble::tibble(y = y, p = d$p)
with_gaps <- \(x) replace(x, runif(length(x)) < 0.01, NA)
among <- \(values, size = n) values[sample.int(length(values), size, replace = TRUE)]

trials <- 1L + rpois(n, 3)
events <- rbinom(n, trials, d$p)
versus_plain("cbind(events, non_events)", with_outcome(cbind(events, trials - events)), 3, 1.5)
times <- list(event = rexp(n, -log(1 - d$p)), exit = rexp(n, 0.5))
followed <- survival::Surv(do.call(pmin, times), times$event <= times$exit)
versus_plain("Kaplan-Meier", with_outcome(followed), 12, 6, horizon = 1, censoring = "km")
rm(trials, events, times, followed)
days <- as.Date("2024-01-01") + 0:364
two <- cbind(d, site = among(1:20), day = among(days))
versus_plain("by two columns, 7,300 groups", two, 10, 5, by = c(site, day))
rm(two)
versus_plain("by 20 sites, as text", cbind(d, site = among(paste("site", 1:20))), 4, 2.5, by = site)
answers <- with_gaps(c("no", "yes")[d$y + 1])
versus_plain("a text outcome, 1% missing", with_outcome(answers), 3, 2, event = "yes")
versus_plain("1% of predictions missing", transform(d, p = with_gaps(p)), 1.4, 1.1)

some <- cbind(d[1:1e5, ], g = among(1:1000, 1e5))
for (name in c("calibration_metrics", "calibration_test")) {
  f <- match.fun(name)
  work <- paste0(name, "() of 100,000 rows in 1,000 groups, against one")
  versus(work, \() f(some, y, p, by = g), \() f(some, y, p), 20)
}
few <- d[1:200, ]
versus(
  "default metrics of 200 rows, against val.prob()",
  \() calibration_metrics(few, y, p),
  \() rms::val.prob(few$p, few$y, pl = FALSE),
  1
)
d$q <- sqrt(d$p)
million <- d[1:1e6, ]
compare <- \(rows) \() calibration_compare(rows, y, c(p, q), times = 20)
versus("calibration_compare(), 10 million rows against 1 million", compare(d), compare(million), 12)

million$ct <- among(as.POSIXct(format(days[1:50]), "Europe/Paris"), 1e6)
million$lt <- as.POSIXlt(million$ct)
million$id <- among(1:2e5, 1e6)
million$name <- sprintf("id%06d", million$id)
bins <- \(...) \() calibration_bins(million, y, p, ...)
versus("1 million rows by POSIXlt, against POSIXct", bins(by = lt), bins(by = ct), 3)
versus("200,000 clusters as text, against integers", bins(cluster = name), bins(cluster = id), 3)

duck <- DBI::dbConnect(duckdb::duckdb(config = list(threads = "2")))
DBI::dbWriteTable(duck, "d", transform(d, q = 10^(-300 * runif(n))))
stored <- dplyr::tbl(duck, "d")
versus(
  "DuckDB, predictions from 1e-300 to 1 against ordinary ones",
  \() calibration_bins(stored, y, q),
  \() calibration_bins(stored, y, p),
  3
)
DBI::dbDisconnect(duck)
save_results("cliffs")
