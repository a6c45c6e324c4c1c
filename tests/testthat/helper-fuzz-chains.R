# Random chains of verbs. Beside each result runs a plain table that holds the truth about every
# row, and what is printed, summed and drawn is checked against that.

chain_sources <- list(
  list(size = 600, level = 0.95, truth = quote(y)),
  list(size = 330, level = 0.9, truth = quote(y)),
  list(size = 600, level = 0.95, truth = quote(y)),
  list(size = 450, level = 0.95, truth = quote(survival::Surv(w, y)), horizon = 0.5),
  list(size = 510, level = 0.9, truth = quote(amount))
)

chain_settings <- list(
  calibration_bins = list(bins = c(3, 5)),
  calibration_curve = list(df = 1),
  calibration_metrics = list(metrics = c("ece", "slope")),
  calibration_test = list(),
  calibration_sensitivity = list(bins = 3),
  calibration_compare = list(metrics = "squared_error", times = 20)
)

with_truth <- function(source, name) {
  from <- chain_sources[[source]]
  d <- events(from$size, source)
  settings <- c(from[names(from) %in% names(formals(name))], chain_settings[[name]])
  x <- rlang::inject(get(name)(d, estimate = c(p, q), by = site, !!!settings))
  truth <- data.frame(source, site = x$site, model = as.character(x$model), level = from$level)
  truth$rule <- x[["n_bins"]] %||% 0
  truth$cases <- x[["n"]] %||% as.vector(table(d$site)[x$site])
  truth$gap <- x[["gap"]] %||% 0
  truth$row <- seq_len(nrow(x))
  list(x = x, truth = truth)
}

# The results take longer to make than a chain does, so each is made once.
chain_starts <- local({
  made <- rlang::new_environment()
  function(name) {
    make <- \() withr::with_seed(1, lapply(seq_along(chain_sources), with_truth, name))
    rlang::env_cache(made, name, make())
  }
})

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

check_header <- function(x, truth) {
  header <- tibble::tbl_sum(x)
  counted <- if (is.null(x[["n"]])) unique(truth[names(truth) != "row"]) else truth
  spans <- lapply(split(counted, counted$source), \(rows) {
    used <- tapply(rows$cases, paste(rows$model, rows$rule), sum)
    paste(unique(range(used)), collapse = " to ")
  })
  said <- regmatches(
    header[["Cases"]],
    gregexpr("[0-9]+( to [0-9]+)?(?= used)", header[["Cases"]], perl = TRUE)
  )
  stopifnot(
    "Combined" %in% names(header) == (length(spans) > 1),
    setequal(said[[1]], unlist(spans))
  )
  if ("Interval" %in% names(header)) {
    stopifnot(
      grepl("90%", header[["Interval"]]) == 0.9 %in% truth$level,
      grepl("95%", header[["Interval"]]) == 0.95 %in% truth$level
    )
  }
  if (inherits(x, "calibration_bins")) {
    stopifnot(grepl("5 equal", header[["Bins"]]) == 5 %in% truth$rule)
  } else if (inherits(x, "calibration_metrics")) {
    stopifnot("Bins" %in% names(header) == "ece" %in% x$metric)
  }
}

check_summary <- function(x, truth, series) {
  totals <- summary(x)
  cases <- c(rowsum(truth$cases, series))
  stopifnot(
    all.equal(totals$n, cases),
    all.equal(totals$ece, c(rowsum(truth$cases * abs(truth$gap), series)) / cases),
    anyDuplicated(totals[seq_len(match("binning", names(totals)))]) == 0
  )
}

# Each series has a place of its own: a panel and colour, or a line of the axis.
check_series_apart <- function(x, series) {
  if (inherits(x, c("calibration_metrics", "calibration_curve", "calibration_bins"))) {
    layers <- ggplot2::ggplot_build(ggplot2::ggplot() + autolayer(x))$data
    # A curve's rows are lines, or points where they have no neighbour.
    marks <- Filter(\(layer) !is.null(layer[["y"]]) && is.null(layer[["ymin"]]), layers)
    stopifnot(length(unique(unlist(lapply(marks, `[[`, "colour")))) == max(series))
  }
  if (inherits(x, c("calibration_bins", "calibration_compare", "calibration_sensitivity"))) {
    layers <- ggplot2::ggplot_build(autoplot(x))$data
    marks <- layers[[if (inherits(x, "calibration_sensitivity")) 1 else length(layers)]]
    place <- c("PANEL", "colour", if (inherits(x, "calibration_compare")) "y")
    stopifnot(nrow(marks) == nrow(x), nrow(unique(marks[place])) == max(series))
  }
}

# A ribbon joins just the rows that were neighbours.
check_ribbons <- function(x, truth, series) {
  place <- paste(series, truth$row)
  pairs <- sum(paste(series, truth$row + 1) %in% place)
  layers <- autolayer(x, interval = "ribbon")
  ribbon <- Find(\(layer) inherits(layer$geom, "GeomRibbon"), layers)$data
  stopifnot(sum(duplicated(ribbon$.series)) == pairs)
}

fuzz_chain <- function() {
  name <- one_of(names(chain_settings))
  state <- random_chain(sample(chain_starts(name), 3))
  x <- state$x
  stopifnot(inherits(x, name), !any(startsWith(names(x), ".")))
  keys <- do.call(paste, state$truth[c("source", "site", "model", "rule")])
  series <- match(keys, unique(keys))
  check_header(x, state$truth)
  if (name == "calibration_bins") {
    check_summary(x, state$truth, series)
  }
  if (stats::runif(1) < 1 / 3) {
    check_series_apart(x, series)
    if (name %in% c("calibration_bins", "calibration_curve")) {
      check_ribbons(x, state$truth, series)
    }
  }
}
