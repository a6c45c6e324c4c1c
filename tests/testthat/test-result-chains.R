# Random chains of verbs. Beside each result runs a plain table that holds the truth about every
# row, and what is printed, summed and drawn is checked against that.

skip_if_not_installed("dplyr")

sources <- list(
  list(data = events(600, 1), level = 0.95),
  list(data = events(330, 2), level = 0.9),
  list(data = events(600, 3), level = 0.95)
)

makers <- list(
  bins = \(d, level) calibration_bins(d, y, c(p, q), by = site, bins = c(3, 5), level = level),
  curve = \(d, level) calibration_curve(d, y, c(p, q), by = site, df = 1, level = level),
  metrics = \(d, level) {
    calibration_metrics(d, y, c(p, q), by = site, metrics = c("ece", "slope"), level = level)
  },
  test = \(d, level) calibration_test(d, y, c(p, q), by = site, tests = "spiegelhalter"),
  sensitivity = \(d, level) calibration_sensitivity(d, y, c(p, q), by = site, bins = 3),
  compare = \(d, level) {
    calibration_compare(d, y, c(p, q), by = site, metrics = "brier", times = 20, level = level)
  }
)

with_truth <- function(make, source) {
  d <- sources[[source]]$data
  x <- make(d, sources[[source]]$level)
  truth <- data.frame(source, site = x$site, model = as.character(x$model))
  truth$rule <- x[["n_bins"]] %||% 0
  truth$cases <- x[["n"]] %||% as.vector(table(d$site)[x$site])
  truth$gap <- x[["gap"]] %||% 0
  list(x = x, truth = truth)
}

pick_rows <- function(state, verb, rows) {
  list(x = verb(state$x, rows), truth = state$truth[rows, ])
}

row_verbs <- list(
  \(x, rows) x[rows, ],
  \(x, rows) dplyr::slice(dplyr::ungroup(x), rows),
  \(x, rows) vctrs::vec_slice(x, rows),
  \(x, rows) {
    x <- dplyr::mutate(dplyr::ungroup(x), place = match(dplyr::row_number(), rows))
    dplyr::select(dplyr::arrange(dplyr::filter(x, !is.na(place)), place), -place)
  }
)

column_verbs <- list(
  \(x) dplyr::mutate(x, coin = stats::runif(dplyr::n()) > 0.5, note = "same"),
  \(x) dplyr::mutate(x, model = as.character(model)),
  \(x) dplyr::select(dplyr::ungroup(x), -dplyr::any_of("site")),
  \(x) dplyr::rename(x, dplyr::any_of(if (!"region" %in% names(x)) c(region = "site"))),
  \(x) dplyr::relocate(x, model, .after = dplyr::last_col()),
  \(x) dplyr::group_by(x, model),
  \(x) dplyr::left_join(x, data.frame(model = c("p", "q"), cost = 1:2), by = "model"),
  \(x) unserialize(serialize(x, NULL)),
  \(x) dplyr::bind_rows(x),
  \(x) vctrs::vec_rbind(x)
)

binders <- list(
  \(a, b) dplyr::bind_rows(a, b),
  \(a, b) dplyr::bind_rows(old = a, new = b, .id = paste0("set", ncol(a))),
  \(a, b) rbind(a, b, make.row.names = FALSE),
  \(a, b) vctrs::vec_rbind(a, b),
  \(a, b) vctrs::vec_rbind(old = a, new = b, .names_to = paste0("set", ncol(a)))
)

one_of <- \(choices) choices[[sample.int(length(choices), 1)]]

random_chain <- function(starts) {
  state <- starts[[1]]
  unused <- starts[-1]
  for (step in seq_len(sample(2:6, 1))) {
    size <- nrow(state$x)
    kind <- one_of(c(
      "rows",
      "head",
      "columns",
      "columns",
      if (length(unused) > 0) c("bind", "bind")
    ))
    if (kind == "rows") {
      state <- pick_rows(state, one_of(row_verbs), sample.int(size, ceiling(size * 0.7)))
    } else if (kind == "head") {
      state <- pick_rows(state, \(x, rows) head(x, length(rows)), seq_len(ceiling(size / 2)))
    } else if (kind == "columns") {
      state$x <- one_of(column_verbs)(state$x)
    } else {
      state$x <- one_of(binders)(state$x, unused[[1]]$x)
      state$truth <- rbind(state$truth, unused[[1]]$truth)
      unused <- unused[-1]
    }
  }
  state
}

expect_true_header <- function(x, truth) {
  header <- tibble::tbl_sum(x)
  tables <- unique(truth$source)
  expect_identical("Combined" %in% names(header), length(tables) > 1)
  counted <- if (is.null(x[["n"]])) unique(truth) else truth
  spans <- lapply(split(counted, counted$source), \(rows) {
    used <- tapply(rows$cases, paste(rows$model, rows$rule), sum)
    paste(unique(range(used)), collapse = " to ")
  })
  said <- regmatches(
    header[["Cases"]],
    gregexpr("[0-9]+( to [0-9]+)?(?= used)", header[["Cases"]], perl = TRUE)
  )
  expect_setequal(said[[1]], unlist(spans, use.names = FALSE))
  if ("Interval" %in% names(header)) {
    expect_identical(grepl("90%", header[["Interval"]]), 2 %in% tables)
    expect_identical(grepl("95%", header[["Interval"]]), any(tables != 2))
  }
  if (inherits(x, "calibration_bins")) {
    expect_identical(grepl("5 equal", header[["Bins"]]), 5 %in% truth$rule)
  } else if (inherits(x, "calibration_metrics")) {
    expect_identical("Bins" %in% names(header), "ece" %in% x$metric)
  }
}

expect_true_summary <- function(x, truth, series) {
  totals <- summary(x)
  cases <- c(rowsum(truth$cases, series))
  expect_equal(totals$n, cases)
  expect_equal(totals$ece, c(rowsum(truth$cases * abs(truth$gap), series)) / cases)
  expect_identical(anyDuplicated(totals[seq_len(match("binning", names(totals)))]), 0L)
}

# Each series has a place of its own: a panel and colour, or a line of the axis.
expect_series_apart <- function(x, series) {
  if (inherits(x, c("calibration_metrics", "calibration_curve", "calibration_bins"))) {
    layers <- ggplot2::ggplot_build(ggplot2::ggplot() + autolayer(x))$data
    marks <- layers[[length(layers)]]
    lone <- if (inherits(x, "calibration_curve")) sum(table(series) == 1) else 0
    expect_equal(length(unique(marks$colour)), max(series) - lone)
  }
  if (inherits(x, c("calibration_bins", "calibration_compare", "calibration_sensitivity"))) {
    layers <- ggplot2::ggplot_build(autoplot(x))$data
    marks <- layers[[if (inherits(x, "calibration_sensitivity")) 1 else length(layers)]]
    place <- c("PANEL", "colour", if (inherits(x, "calibration_compare")) "y")
    expect_identical(nrow(marks), nrow(x))
    expect_identical(nrow(unique(marks[place])), max(series))
  }
}

for (name in names(makers)) {
  test_that(paste("chains of verbs say what is true of the rows:", name), {
    starts <- lapply(seq_along(sources), with_truth, make = makers[[name]])
    for (seed in 1:15) {
      set.seed(100 * match(name, names(makers)) + seed)
      state <- random_chain(sample(starts))
      expect_s3_class(state$x, paste0("calibration_", name))
      expect_false(any(startsWith(names(state$x), ".")))
      keys <- do.call(paste, state$truth[c("source", "site", "model", "rule")])
      series <- match(keys, unique(keys))
      expect_true_header(state$x, state$truth)
      if (name == "bins") {
        expect_true_summary(state$x, state$truth, series)
      }
      if (seed %% 3 == 0) {
        expect_series_apart(state$x, series)
      }
    }
  })
}
