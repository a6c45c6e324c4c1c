library(ggplot2)
d <- events(1000)
few <- events(300, 2)

last_layer <- function(plot) layer_data(plot, length(plot$layers))
panels <- function(plot) ggplot_build(plot)$layout$layout

test_that("bound tables get panels, and a caption that is true of each", {
  for (f in list(calibration_bins, calibration_curve, calibration_sensitivity)) {
    plot <- autoplot(rbind(f(d, y, q), f(few, y, q, weights = w)))
    expect_identical(as.character(panels(plot)$table), c("Table 1", "Table 2"))
    expect_match(gsub("\n", " ", plot$labels$caption), "Weighted by w (Table 2)", fixed = TRUE)
  }
})

test_that("bound curves each keep their own kind of band", {
  spline <- calibration_curve(d, y, q)
  isotonic <- calibration_curve(few, y, q, method = "isotonic", times = 50)
  plot <- autoplot(rbind(spline, isotonic))
  band <- layer_data(plot, length(plot$layers) - 1)
  expect_equal(band$ymin, c(spline$conf_low, isotonic$null_low))
})

test_that("axes claim only what holds for every table", {
  plot <- autoplot(rbind(calibration_bins(d, y, p), calibration_bins(d, amount, forecast)))
  expect_identical(c(plot$labels$x, plot$labels$y), c("Predicted", "Observed"))
  mixed <- rbind(calibration_bins(d, y, p, along = age), calibration_bins(d, y, q))
  expect_setequal(last_layer(autoplot(mixed))$x, mixed$predicted)
  expect_refusal(autoplot(mixed, distribution = TRUE), "can't mix")
})

test_that("a comparison names each row's reference when they differ", {
  compare <- \(...) calibration_compare(d, y, c(...), metrics = "brier", times = 20)
  d$r <- d$p / 2
  plot <- autoplot(rbind(compare("p", "q"), compare("r", "q")))
  expect_identical(plot$labels$x, "Difference from the reference")
  expect_identical(sub(".*\n", "", plot$data$.label), c("against p", "against r"))
})

test_that("a layer's tables follow the plot's panels, or else get a legend", {
  skip_if_not_installed("dplyr")
  bound <- \(f, ...) dplyr::bind_rows(all = f(d, y, q, ...), few = f(few, y, q, ...), .id = "set")
  for (layer in list(bound(calibration_curve), bound(calibration_metrics, metrics = "auc"))) {
    apart <- unique(last_layer(autoplot(bound(calibration_bins)) + autolayer(layer))[c(
      "PANEL",
      "colour"
    )])
    expect_identical(unname(lengths(lapply(apart, unique))), c(2L, 1L))
    together <- last_layer(autoplot(calibration_bins(d, y, q)) + autolayer(layer))
    expect_length(unique(together$colour), 2)
  }
  expect_identical(sub("^\\s*([^\n]*)\n.*", "\\1", together$label), c("q, all", "q, few"))
})

test_that("a later layer's band has its line's colour", {
  plot <- autoplot(calibration_bins(d, y, p), interval = "bars") +
    autolayer(calibration_curve(d, y, q))
  band <- layer_data(plot, length(plot$layers) - 1)
  expect_identical(unique(band$fill), unique(last_layer(plot)$colour))
})

test_that("no limit crops a layer that is added later", {
  for (scale in c("linear", "sqrt", "logit")) {
    plot <- autoplot(calibration_bins(d, y, p, bins = 3), square = TRUE, scale = scale) +
      annotate("point", x = 0.99, y = 0.01)
    ranges <- ggplot_build(plot)$layout$panel_params[[1]]
    expect_equal(ranges$x.range, ranges$y.range)
    expect_gt(ranges$x.range[[2]], last_layer(plot)$x)
    expect_lt(ranges$y.range[[1]], last_layer(plot)$y)
  }
  sized <- autoplot(calibration_bins(d, y, p, bins = bins_width(5))) +
    geom_point(aes(0.5, 0.5, size = n), data.frame(n = 5000))
  expect_false(anyNA(last_layer(sized)$size))
})

test_that("plotly shows no internals, and users' markup stays text", {
  skip_if_not_installed("plotly")
  d$site[d$site == "west"] <- "<b>west"
  d[["<b>p"]] <- d$p
  bins <- calibration_bins(d, y, c(`<b>p`, `q,1` = q), by = site, bins = bins_width(4))
  plots <- list(
    autoplot(bins, distribution = TRUE),
    autoplot(bins, interval = "bars", view = "gap") + autolayer(calibration_metrics(d, y, p)),
    autoplot(calibration_curve(d, y, `<b>p`)),
    autoplot(calibration_bins(d, y, c(`<b>p`, q), along = age)),
    autoplot(calibration_sensitivity(d, y, `<b>p`, bins = 3)),
    autoplot(calibration_compare(d, y, c(q, `<b>p`), times = 20)),
    ggplot(d, aes(p, y, colour = site)) + geom_calibration(bins = 3)
  )
  for (plot in plots) {
    shown <- unlist(plotly::plotly_build(plot)$x[c("data", "layout")])
    expect_no_match(shown, "character\\(0\\)|(^|>)\\.[a-z]+: |^\\(.*\\)$|<b>|Inf: ")
    expect_match(shown, "&lt;b&gt;", all = FALSE)
  }
  listed <- Filter(\(trace) trace$showlegend, plotly::ggplotly(plots[[1]])$x$data)
  expect_identical(vapply(listed, `[[`, "", "name"), c("Perfect calibration", "&lt;b&gt;p", "q,1"))
})

test_that("no line or ribbon bridges rows that were left out", {
  # The number of rows in each unbroken piece of the layer.
  pieces <- function(plot, geom) {
    layer <- Position(\(layer) inherits(layer$geom, geom), plot$layers, right = TRUE)
    if (!is.na(layer)) c(table(layer_data(plot, layer)$group), use.names = FALSE)
  }
  bins <- calibration_bins(d, y, p)
  curve <- calibration_curve(d, y, p)
  for (x in list(bins, curve)) {
    for (plot in list(
      autoplot(x[c(9, 1:3, 8, 5), ]),
      ggplot() + autolayer(x[c(9, 1:3, 8, 5), ], interval = "ribbon")
    )) {
      expect_setequal(pieces(plot, "GeomRibbon"), c(3, 2))
      expect_equal(pieces(plot, "GeomLinerange"), 1)
    }
    expect_equal(pieces(autoplot(x[rev(seq_len(nrow(x))), ]), "GeomRibbon"), nrow(x))
  }
  expect_setequal(pieces(autoplot(curve[-(4:5), ]), "GeomLine"), c(3, nrow(curve) - 5))
  saved <- calibration_bins(d, y, c(p, q))[order(rep(1:10, 2)), ]
  attr(saved, "origin") <- NULL
  expect_equal(pieces(autoplot(saved), "GeomRibbon"), c(10, 10))
})

test_that("tables of different kinds of outcome are named and scaled apart", {
  skip_if_not_installed("survival")
  bound <- \(f, ...) vctrs::vec_rbind(f(d, y, p), f(...))
  timed <- autoplot(bound(calibration_bins, d, survival::Surv(w, y), q, horizon = 0.5))
  expect_identical(panel_titles(panels(timed)["horizon"])[[1]], c("horizon: 0.5", "no horizon"))
  classed <- autoplot(bound(calibration_bins, classes(), y, good))
  expect_true("no class" %in% classed$data$class)
  for (f in list(calibration_bins, calibration_curve, calibration_sensitivity)) {
    mixed <- ggplot_build(autoplot(bound(f, d, amount * 1e4, forecast * 1e4)))
    ranges <- lapply(mixed$layout$panel_params, \(panel) c(panel$x.range, panel$y.range))
    expect_identical(vapply(ranges, \(range) max(abs(range)) < 2, NA), c(TRUE, FALSE))
  }
})

test_that("plotly shows each block of metrics in its own panel's corner", {
  skip_if_not_installed("plotly")
  scores <- calibration_metrics(d, y, c(`<b>p` = p, q), by = site, metrics = c("auc", "brier"))
  plot <- autoplot(calibration_bins(d, y, c(`<b>p` = p, q), by = site)) + autolayer(scores)
  notes <- Filter(
    \(note) grepl("AUC", note$text),
    plotly::ggplotly(plot, tooltip = "text")$x$layout$annotations
  )
  expect_setequal(
    vapply(notes, `[[`, "", "text"),
    apply(matrix(metric_lines(scores), 2), 2, paste, collapse = "<br />")
  )
  places <- lapply(notes, `[`, c("xref", "yref", "yshift"))
  expect_length(unique(places), nrow(scores) / 2)
})
