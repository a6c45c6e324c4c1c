# The search for segments, against a tree on the residuals and against the sums for every pair of
# features in DuckDB. Neither of those keeps an error rate. All must find the planted pair.

source("bench/harness.R")

plant <- function(n = 1e6, features = 30) {
  d <- as.data.frame(lapply(stats::setNames(nm = paste0("x", seq_len(features))), \(x) rnorm(n)))
  d$p <- plogis(-1.5 + 0.6 * d$x1 + 0.5 * d$x2 - 0.4 * d$x3)
  d$y <- rbinom(n, 1, pmin(d$p * ifelse(d$x5 > 0.5 & d$x7 < -0.3, 1.74, 1), 1))
  d
}
d <- plant()
features <- setdiff(names(d), c("y", "p"))
search <- \(depth) calibration_segments(d, y, p, all_of(features), depth = depth)

by_tree <- function() {
  control <- rpart::rpart.control(
    maxdepth = 2,
    minbucket = 50,
    cp = 1e-4,
    xval = 0,
    maxcompete = 0,
    maxsurrogate = 0
  )
  tree <- rpart::rpart(reformulate(features, quote(y - p)), d, control = control)
  setdiff(tree$frame$var, "<leaf>")
}

connection <- DBI::dbConnect(duckdb::duckdb())
invisible(DBI::dbExecute(connection, "SET threads = 2"))
DBI::dbWriteTable(connection, "d", d)
# It is given ten bins of each feature for nothing.
bins <- sprintf("CAST(LEAST(GREATEST(FLOOR(2 * %1$s), -5), 4) AS TINYINT) AS %1$s", features)
invisible(DBI::dbExecute(
  connection,
  sprintf("CREATE TABLE binned AS SELECT %s, y - p AS r, p * (1 - p) AS v FROM d", toString(bins))
))
by_grouping_sets <- function() {
  pairs <- utils::combn(features, 2, \(pair) sprintf("(%s)", toString(pair)))
  worst <- DBI::dbGetQuery(
    connection,
    sprintf(
      "SELECT %s FROM binned GROUP BY GROUPING SETS (%s) ORDER BY SUM(r) * SUM(r) / SUM(v) DESC LIMIT 1",
      toString(features),
      toString(pairs)
    )
  )
  features[!is.na(worst)]
}

race(
  "segments of depth 2, 1 million rows by 30 features",
  \() search(2),
  list(rpart = by_tree, `DuckDB grouping sets` = by_grouping_sets),
  \(ours, theirs) {
    identical(intersect(features, all.vars(str2lang(ours$segment[[1]]))) %in% theirs, c(TRUE, TRUE))
  },
  must = 10,
  aim = 30
)
DBI::dbDisconnect(connection, shutdown = TRUE)
save_results("segments")

# In a fresh process, which can't reuse what another search freed.
extra_megabytes <- function(depth) {
  callr::r(args = list(plant, depth), function(plant, depth) {
    source("bench/harness.R")
    search <- \(d) calibration_segments(d, y, p, starts_with("x"), depth = depth)
    search(plant(1e4))
    d <- plant()
    peak_megabytes(\() search(d))
  })
}
times <- vapply(1:3, \(depth) seconds(\() search(depth)), 0)
for (depth in 1:3) {
  record(
    depth = depth,
    calibins_ms = 1000 * times[[depth]],
    times_depth_2 = times[[depth]] / times[[2]],
    input_mb = as.numeric(utils::object.size(d)) / 2^20,
    extra_mb = extra_megabytes(depth)
  )
}
save_results("segments-depth")
