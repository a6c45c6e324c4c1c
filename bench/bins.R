# calibration_bins() beside its peers, and beside itself on awkward data.

source("bench/harness.R")
source("bench/peers.R")
source("bench/peer-sql.R")
duck <- DBI::dbConnect(duckdb::duckdb(config = list(threads = "2")))

race_bins <- function(work, d, width = FALSE, ...) {
  duckdb::duckdb_register(duck, "d", d, overwrite = TRUE)
  rule <- if (width) bins_width(10) else 10
  peers <- list(
    collapse = \() bins_collapse(d$y, d$p, width = width),
    data.table = \() bins_data_table(d, width),
    dplyr = \() bins_dplyr(d, width),
    DuckDB = \() bins_sql(duck, "d", width),
    tutorial = if (!width) \() bins_tutorial(d)
  )
  ours <- \() calibration_bins(d, y, p, bins = rule)
  expected <- unlist(ours()[c("predicted", "observed", "std_error")])
  python <- python_times(if (width) "width" else "count", d, expected)
  race(work, ours, Filter(length, peers), same_bins, ..., elsewhere = python)
}

n <- 1e7
d <- simulate_events(n)
race_bins("10 million rows, 10 quantile bins", d, must = 8, aim = 12)
race_bins("1 million rows", d[1:1e6, ])
race_bins("10 million rows, equal-width bins", d, width = TRUE, must = 4, aim = 6)
small <- d[1:4000, ]
race(
  "4,000 rows",
  \() calibration_bins(small, y, p),
  list(tutorial = \() bins_tutorial(small)),
  same_bins,
  3,
  6
)

for (groups in c(1000, 1e5)) {
  key <- sample.int(groups, n, replace = TRUE)
  keys <- list(integer = key, factor = factor(key), text = sprintf("g%06d", seq_len(groups))[key])
  for (type in names(keys)) {
    grouped <- cbind(d, g = keys[[type]])
    race(
      sprintf(
        "10 million rows, %s groups, %s key",
        format(groups, big.mark = ",", scientific = FALSE),
        type
      ),
      \() calibration_bins(grouped, y, p, by = g),
      list(data.table = \() bins_data_table(grouped, by = "g")),
      \(a, b) close_to(a$observed, b$observed, 1e-4),
      must = if (groups == 1000) 8 else 3,
      aim = if (groups == 1000) 15 else 8
    )
  }
}
rm(grouped, keys, key)

clustered <- cbind(d[1:1e6, ], id = sample.int(1e4, 1e6, replace = TRUE), one = 1)
design <- survey::svydesign(
  ~id,
  weights = ~one,
  data = transform(clustered, bin = dplyr::ntile(p, 10))
)
race(
  "1 million rows in 10,000 clusters",
  \() calibration_bins(clustered, y, p, cluster = id),
  list(svyby = \() survey::svyby(~y, ~bin, design, survey::svymean)),
  \(a, b) close_to(a$std_error, survey::SE(b)),
  must = 50,
  aim = 150
)
rm(design)

scores <- matrix(exp(rnorm(5e7, 0, 2)), 5e4, dimnames = list(NULL, sprintf("c%04d", 1:1000)))
scores <- scores / rowSums(scores)
class <- factor(sample(colnames(scores), 5e4, replace = TRUE), colnames(scores))
race(
  "50,000 rows by 1,000 classes",
  \() calibration_bins(truth = class, estimate = scores),
  list(collapse = \() {
    lapply(1:1000, \(j) bins_collapse(as.double(unclass(class) == j), scores[, j]))
  }),
  \(a, b) same_bins(a, dplyr::bind_rows(b)),
  must = 10,
  aim = 20
)
rm(scores)
save_results("bins")

versus_usual <- function(work, f, must = 2, aim = 1.3) {
  usual <- seconds(\() calibration_bins(d, y, p))
  own <- seconds(f)
  record(work = work, calibins_ms = 1000 * own, times_usual = own / usual, must = must, aim = aim)
}
versus_usual("bins = c(5, 10, 20, 100)", \() calibration_bins(d, y, p, bins = c(5, 10, 20, 100)))
awkward <- list(
  "rare events" = \() transform(d, p = plogis(qlogis(p) - 5), y = as.double(runif(n) < 0.01)),
  "heavy ties" = \() transform(d, p = round(p, 1)),
  "a spike at 0" = \() transform(d, p = p * (runif(n) < 0.4)),
  "saturation near 1" = \() transform(d, p = plogis(6 * qlogis(p) + 18)),
  "sorted rows" = \() d[order(d$p), ],
  "one outlier" = \() transform(d, p = c(1, p[-1] / 1e6)),
  "integer outcomes" = \() transform(d, y = as.integer(y)),
  "logical outcomes" = \() transform(d, y = y == 1),
  "numeric outcomes" = \() transform(d, y = p + rnorm(n))
)
for (work in names(awkward)) {
  changed <- awkward[[work]]()
  versus_usual(work, \() calibration_bins(changed, y, p))
}
w <- rexp(n)
versus_usual("weights", \() calibration_bins(d, y, p, weights = w))
versus_usual(
  "reading the two columns once",
  \() calibins:::core_profile(as.list(d), NULL, 2L),
  NA,
  NA
)
save_results("shapes")
DBI::dbDisconnect(duck)
