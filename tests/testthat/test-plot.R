library(ggplot2)
d <- events(3000)
x <- calibration_bins(d, y, c(p, q), bins = c(5, 10))

test_that("the marks are the table's numbers, in a panel for each rule", {
  plot <- autoplot(x)
  expect_equal(
    layer_of(plot, "GeomPoint")[c("x", "y")],
    data.frame(x = x$predicted, y = x$observed)
  )
  expect_setequal(layer_of(plot, "GeomRibbon")$ymin, x$conf_low)
  expect_identical(as.character(ggplot_build(plot)$layout$layout$binning), c("5 bins", "10 bins"))
  expect_equal(
    layer_of(autoplot(x, view = "gap", interval = "bars"), "GeomLinerange")$ymax,
    x$conf_high - x$predicted
  )
  expect_match(get_alt_text(plot), "Of 30 bins")
  expect_refusal(autoplot(x, scale = "probit"), "`scale`")
})

test_that("no theme or palette is forced", {
  plot <- autoplot(x)
  expect_length(plot$theme, 0)
  expect_silent(ggplot_build(
    plot + scale_colour_brewer() + scale_fill_brewer() + scale_x_continuous()
  ))
})

test_that("small bins look small, and no bin is lost off a transformed axis", {
  uneven <- calibration_bins(
    truth = rep(c(0, 1, 1), c(3000, 1000, 4)),
    estimate = rep(c(0, 0.3, 1), c(1000, 3000, 4))
  )
  for (scale in c("sqrt", "logit")) {
    points <- layer_of(autoplot(uneven, scale = scale), "GeomPoint")
    expect_true(all(is.finite(c(points$x, points$y))))
    expect_gt(max(points$size) / min(points$size), 3)
  }
})

test_that("geom_calibration() follows groups, facets and weights, whatever the scales", {
  expected <- calibration_bins(d, y, p, by = c(k, site), weights = w, bins = 3)
  plot <- ggplot(d, aes(p, y == 1, colour = site, weight = w)) +
    geom_calibration(bins = 3) +
    facet_wrap(~k)
  expect_equal(
    layer_data(plot)[c("y", "ymin")],
    data.frame(y = expected$observed, ymin = expected$conf_low)
  )
  expect_equal(layer_data(plot + scale_x_log10() + scale_y_sqrt())$y, sqrt(expected$observed))
  expect_equal(layer_data(plot + ylim(0, 0.9))$observed, expected$observed)
  d$answer <- c("no", "yes")[d$y + 1]
  sized <- ggplot(d, aes(p, answer)) +
    stat_calibration(aes(size = after_stat(n)), geom = "point", event = "yes")
  expect_equal(layer_data(sized)$y, calibration_bins(d, y, p)$observed)
})

test_that("geom_calibration() words a hint in the layer's own terms", {
  d$score <- replace(d$y, 1, 0.5)
  error <- expect_error(layer_data(ggplot(d, aes(p, score)) + geom_calibration()))
  expect_refusal(stop(error$parent), "score == 1.*`truth` is `y`")
  expect_message(layer_data(ggplot(d, aes(1 - p, y)) + geom_calibration()), "use one minus it")
})

test_that("the labels of the x axis stay within their panel, in any theme", {
  withr::local_pdf(NULL, width = 1.5)
  texts <- function(grob) {
    if (inherits(grob, "text")) {
      list(grob)
    } else {
      do.call(c, lapply(c(grob$children, grob$grobs), texts))
    }
  }
  for (plot in list(
    autoplot(x) + theme_bw(20),
    autoplot(x, square = TRUE),
    autoplot(calibration_curve(d, y, p, by = site)),
    autoplot(calibration_sensitivity(d, y, c(p, q), bins = 3)),
    autoplot(calibration_compare(d, y, c(p, q), times = 20))
  )) {
    table <- ggplotGrob(plot)
    axes <- table$grobs[startsWith(table$layout$name, "axis-b")]
    labels <- do.call(c, lapply(axes, texts))[[1]]
    centres <- grid::convertX(labels$x, "in", TRUE)
    halves <- grid::convertWidth(grid::stringWidth(labels$label), "in", TRUE) / 2
    expect_true(all(abs(centres - 0.75) + halves < 0.75 + 1e-6))
  }
  expect_silent(autoplot(x) + coord_flip())
})

test_that("plotly shows each bin's size and interval", {
  skip_if_not_installed("plotly")
  hover <- \(plot) unlist(lapply(plotly::ggplotly(plot)$x$data, `[[`, "text"))
  for (plot in list(
    autoplot(x, distribution = TRUE),
    ggplot(d, aes(p, y)) + geom_calibration(bins = 5)
  )) {
    expect_match(expect_silent(hover(plot)), "n: 600<br />interval: 0[.0-9]+ to", all = FALSE)
  }
  set.seed(1)
  for (result in list(
    calibration_curve(d, y, q),
    calibration_sensitivity(d, y, q),
    calibration_compare(d, y, c(p, q), times = 20)
  )) {
    expect_gt(length(expect_silent(hover(autoplot(result)))), 0)
  }
})

test_that("the plots look as they did when last inspected", {
  # Unannounced, the pictures of a skipped test would be deleted.
  for (file in list.files(test_path("_snaps", "plot"))) {
    announce_snapshot_file(name = file)
  }
  skip_if_not_installed("vdiffr")
  skip_if_not_installed("survival")
  # Other versions of ggplot2 draw other pixels.
  skip_if(packageVersion("ggplot2")[, 1:2] != "4.0")
  set.seed(1)
  d$rare <- plogis(qlogis(d$p) - 4)
  d$rare_y <- rbinom(3000, 1, d$rare)
  d[paste0("m", 1:4)] <- lapply(1:4, \(i) plogis(qlogis(d$p) * (0.4 + i / 4) + (i - 2) / 3))
  long <- "A model whose name goes on and on, tuned on last year's claims"
  plots <- list(
    counts = autoplot(x),
    `one bin` = autoplot(calibration_bins(d, y, q, bins = 1)),
    `six models` = autoplot(calibration_bins(d, y, c(p, q, m1:m4))),
    `twelve groups` = autoplot(calibration_bins(
      d,
      y,
      all_of(setNames("q", long)),
      by = c(month = id %% 12 + 1),
      bins = 3
    )),
    rare = autoplot(calibration_bins(d, rare_y, rare), scale = "logit", distribution = TRUE),
    classes = autoplot(calibration_bins(classes(), y, good, bins = bins_width(6, "data"))),
    along = autoplot(
      calibration_bins(d, amount, forecast, along = age, bins = 5),
      interval = "bars"
    ),
    gap = autoplot(calibration_bins(d, y, q, bins = bins_width(8)), view = "gap"),
    clinical = autoplot(calibration_bins(d, y, q), interval = "bars", square = TRUE) +
      autolayer(calibration_curve(d, y, q)) +
      autolayer(calibration_metrics(d, y, q)),
    isotonic = autoplot(calibration_curve(d[1:150, ], y, q, method = "isotonic")),
    sensitivity = autoplot(calibration_sensitivity(d, y, q, bins = c(4, 8))),
    metrics = autoplot(calibration_metrics(d, y, c(p, q), by = site)),
    compare = autoplot(calibration_compare(d, y, c(p, q, m1), times = 50)),
    repair = autoplot(recalibrate(d, y, q)),
    horizons = autoplot(calibration_bins(
      gbsg_risks(),
      survival::Surv(time, status),
      c(early, risk),
      horizon = c(730, 1825),
      bins = 4
    )),
    layer = ggplot(d, aes(q, y, colour = site)) + geom_calibration(bins = 4)
  )
  for (name in names(plots)) {
    vdiffr::expect_doppelganger(name, plots[[name]])
  }
})

test_that("layers follow the plot that they join", {
  curve <- calibration_curve(d, y, q)
  expect_equal(
    layer_of(autoplot(x, view = "gap") + autolayer(curve), "GeomLine")$y[1:3],
    (curve$observed - curve$predicted)[1:3]
  )
  plain <- ggplot(d, aes(p, y)) + geom_calibration()
  expect_false("z" %in% names(expect_silent(layer_data(plain + coord_flip()))))
  expect_identical(layer_data(ggplot() + geom_calibration(aes(d$p, d$y)))$y, layer_data(plain)$y)
  expect_identical(nrow(layer_data(ggplot(d[0, ], aes(p, y)) + geom_calibration())), 0L)
  labelled <- autoplot(calibration_bins(d, y, p, by = c(label = site)))
  expect_identical(nrow(layer_of(labelled, "GeomAbline")), 3L)
  expect_identical(plain_labels(c(-1e-19, 0.00099999999999999, 0.5)), c("0", "0.001", "0.5"))
})
