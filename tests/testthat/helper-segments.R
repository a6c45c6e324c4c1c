# Cases with a right prediction `p`, and features of every usual type.
with_features <- function(n = 6000, seed = 3) {
  set.seed(seed)
  d <- data.frame(a = stats::rnorm(n), b = stats::rnorm(n), c = stats::runif(n))
  d$channel <- sample(c("web", "it's \"shop\" \\", "t\u00e9l", "post"), n, TRUE)
  d$age <- replace(sample(20:80, n, TRUE), stats::runif(n) < 0.15, NA)
  d$p <- stats::plogis(-1 + 0.7 * d$a + stats::rnorm(n, 0, 0.3))
  d
}

# Adds events whose log-odds are `shift` too high where `fault` holds.
planted <- function(d, fault = FALSE, shift = 1.5) {
  is_wrong <- eval(substitute(fault), d, parent.frame()) %in% TRUE
  d$y <- stats::rbinom(nrow(d), 1, stats::plogis(stats::qlogis(d$p) + shift * is_wrong))
  d
}

segments_of <- function(d, ..., features = everything()) {
  suppressMessages(calibration_segments(d, "y", "p", {{ features }}, ...))
}

# Each row's text selects its `n` cases, and the first selects about those of the `fault`.
expect_segments <- function(found, d, fault = NULL, rows = 1) {
  testthat::expect_identical(nrow(found), as.integer(rows))
  count <- \(...) as.double(dplyr::pull(dplyr::count(dplyr::filter(d, ...))))
  segments <- rlang::parse_exprs(found$segment)
  counts <- vapply(segments, \(segment) count(!!segment), 0)
  testthat::expect_identical(counts, found$n)
  fault <- substitute(fault)
  if (!is.null(fault) && nrow(found) > 0) {
    both <- count(!!segments[[1]], !!fault)
    testthat::expect_gt(both / (found$n[[1]] + count(!!fault) - both), 0.85)
  }
}

test_engine_segments <- function(engine, copy) {
  d <- with_features()
  d$day <- as.Date("2024-01-01") + sample(300, nrow(d), TRUE)
  d$written <- format(d$day)
  d$`odd name` <- d$b > 0
  d$site <- rep(c("x", "y", "y"), length.out = nrow(d))
  d <- planted(d, channel != "web" & channel != "post" & b > 0 | is.na(age), 2)
  d$z <- stats::qlogis(d$p)
  d$k <- sample(0:3, nrow(d), TRUE)
  d$late <- planted(d, day > "2024-08-01", 2)$y
  d$steep <- stats::rbinom(nrow(d), 1, stats::plogis(2 * d$z + 1))
  d$layered <- stats::rbinom(nrow(d), 1, stats::plogis(d$z + 0.7 + 2 * (d$b > 0.7)))
  d$bent <- stats::rbinom(nrow(d), 1, stats::plogis(2 * d$z + 1 + 2 * (d$b > 0.7)))
  d$span <- stats::runif(nrow(d), 0.5, 2)
  d$due <- d$p * d$span
  d$cost <- stats::rexp(nrow(d)) * d$due * ifelse(d$c < 0.15, 0, ifelse(d$b > 0.7, 4, 1.6))
  d$y[1:30] <- NA
  # Spark's copy would change the name.
  table <- copy(dplyr::rename(d, odd = "odd name"), "segments") |> dplyr::rename(`odd name` = "odd")
  find <- \(...) suppressMessages(calibration_segments(...))

  test_that(paste0(engine, ": a small table has the segments that it has in memory"), {
    found <- find(table, "y", "p", c("a", "b", "channel", "age"))
    # On MariaDB, dplyr::filter() itself can't pass a label that ends in a backslash.
    expect_segments(found, d, rows = 2)
    expected <- find(d, "y", "p", c("a", "b", "channel", "age"))
    testthat::expect_equal(as.list(found)[-2], as.list(expected)[-2])
    expect_segments(find(table, "y", "p", c("channel", "odd name", "age")), d, rows = 2)
    expect_segments(find(table, "late", "p", "day"), table)
    expect_segments(find(table, "steep", plogis(.data$z), "c"), table)
  })
  test_that(paste0(engine, ": a segment names its date, however that is stored"), {
    for (feature in rlang::exprs(written, as.Date(written), as.Date(day))) {
      found <- find(table, "late", "p", !!feature)
      testthat::expect_match(found$segment, "^[^&|]* >=? [^&|]*\"2024-0(7-3|8-0)[^&|]*$")
      expect_segments(found, table)
      expect_segments(found, d)
    }
    expect_segments(find(d, "late", "p", "written"), d, day > "2024-08-01")
  })
  test_that(
    paste0(engine, ": a large table is sampled, and its segments are tested on all other cases"),
    {
      withr::local_options(calibins.segment_rows = 2000)
      found <- find(table, "late", "p", c("a", "day"), by = "site", counts = "k")
      if (engine != "Spark") {
        backwards <- copy(d[rev(seq_len(nrow(d))), ], "segments_backwards")
        again <- find(backwards, "late", "p", c("a", "day"), by = "site", counts = "k")
        testthat::expect_equal(as.data.frame(again), as.data.frame(found))
      }
      found <- found[!duplicated(found$site), ]
      testthat::expect_identical(found$site, c("x", "y"))
      for (i in 1:2) {
        own <- dplyr::filter(table, .data$site == !!found$site[[i]], !!str2lang(found$segment[[i]]))
        testthat::expect_equal(found$n[[i]], sum(dplyr::pull(own, "k")))
        # Of each group's cases 1,000 are fetched, and three in five of those are searched.
        share <- found$n[[i]] / sum(d$k[d$site == found$site[[i]]])
        testthat::expect_equal(found$n[[i]] - found$n_confirmed[[i]], 600 * share, tolerance = 0.25)
      }
      header <- tibble::tbl_sum(found)[["Method"]]
      testthat::expect_match(header, "sample of about 1,200 rows, and tested on all other cases")
    }
  )
  test_that(paste0(engine, ": a table's sums less the searched cases are those held out"), {
    # A sample of everything leaves the very cases that are held out in memory.
    withr::local_options(calibins.segment_rows = 2000)
    whole <- \(database, most) rep(1, max(database$groups))
    local_internal("sample_shares", whole)
    same <- function(..., rows) {
      found <- lapply(list(table, d), \(data) as.list(find(data, ..., features = c("b", "c"))))
      testthat::expect_gte(length(found[[2]]$segment), rows)
      testthat::expect_equal(found[[1]][-1], found[[2]][-1], tolerance = 1e-8)
    }
    same("layered", "p", weights = "span", by = "site", rows = 4)
    same("bent", "p", counts = "k", rows = 2)
    same("cost", "due", type = "amount", exposure = "span", rows = 2)
    same("cost", "due", rows = 2)
  })
}
