library(ggplot2)
d <- events(1000)
bins <- calibration_bins(d, y, q)
curve <- calibration_curve(d, y, q)
scores <- calibration_metrics(d, y, q)
ink_of <- function(plot, geom = "GeomPoint") unique(layer_of(plot, geom)$colour)

test_that("a lone model is in ink, without a legend entry or a strip, until it has company", {
  expect_identical(ink_of(autoplot(bins)), "black")
  shown <- drawn(autoplot(bins) + autolayer(curve), 6, 4)$texts$label
  expect_false(any(c("q", "10 bins") %in% shown))
  expect_true("Perfect calibration" %in% shown)
  both <- autoplot(bins) + autolayer(calibration_curve(d, y, p))
  expect_length(setdiff(c(ink_of(both), ink_of(both, "GeomLine")), "black"), 2)
  expect_true(all(c("p", "q") %in% drawn(both, 6, 4)$texts$label))
  expect_identical(ink_of(autoplot(bins) + scale_colour_manual(values = c(q = "blue"))), "blue")
  own <- autoplot(bins) + geom_point(aes(p, y, colour = site), d)
  expect_length(ink_of(own), 3)
})

test_that("drawing a plot changes neither it nor the last plot", {
  plot <- autoplot(bins) + autolayer(scores)
  ggplot_build(plot)
  expect_s3_class(last_plot(), "calibins_plot")
  expect_false(plot$scales$has_scale("colour"))
})

test_that("marks follow the theme's ink, and stay visible on a dark panel", {
  dark <- theme(panel.background = element_rect(fill = "grey10"))
  compared <- calibration_compare(d, y, c(p, q), metrics = "brier", times = 20)
  layer <- ggplot(d, aes(p, y)) + geom_calibration()
  expect_identical(ink_of(autoplot(bins) + dark), "white")
  expect_identical(ink_of(autoplot(compared) + dark), "white")
  expect_identical(ink_of(layer + dark, "GeomCalibration"), "white")
  expect_identical(ink_of(autoplot(bins) + autolayer(scores) + dark, "GeomText"), "white")
  skip_if(packageVersion("ggplot2") < "4.0.0")
  expect_identical(ink_of(autoplot(curve) + theme_bw(ink = "navy"), "GeomLine"), "navy")
  expect_identical(ink_of(layer + theme_bw(ink = "navy"), "GeomCalibration"), "navy")
})

test_that("the caption describes later layers, unless it is the user's", {
  plot <- autoplot(curve) + autolayer(bins) + autolayer(scores)
  expect_match(plot$labels$caption, "spline.*\nPoints: 10 equal-count.*\nText: estimates with 95%")
  expect_identical(
    (autoplot(bins) + labs(caption = "Mine") + autolayer(curve))$labels$caption,
    "Mine"
  )
})

test_that("the whole caption is on the page, and metric text is off the points", {
  plot <- autoplot(bins, square = TRUE) + autolayer(curve) + autolayer(scores)
  flipped <- autoplot(calibration_bins(d, y, c(p, q)), view = "gap") + coord_flip()
  for (plot in list(plot + theme_bw(14), flipped + autolayer(scores))) {
    for (width in c(3.5, 8)) {
      page <- drawn(plot, width, 5)
      caption <- page$texts[grepl("equal-count", page$texts$label), ]
      expect_identical(gsub("\\s", "", caption$label), gsub("\\s", "", c(plot$labels$caption)))
      expect_true(caption$left >= 0 && caption$right <= width && caption$bottom >= 0)
      text <- page$texts[grepl("O/E", page$texts$label), ]
      expect_identical(nrow(text), 1L)
      expect_gte(nrow(page$points), 10)
      is_across <- page$points$x > text$left & page$points$x < text$right
      expect_false(any(is_across & page$points$y > text$bottom & page$points$y < text$top))
    }
  }
})

test_that("plots use the labels of columns, but not of what is computed from them", {
  skip_if_not_installed("haven")
  attr(d$y, "label") <- "Death"
  attr(d$p, "label") <- "Old score"
  attr(d$age, "label") <- "Age (years)"
  d$sex <- haven::labelled(d$id %% 2, c(Male = 0, Female = 1), "Sex")
  lone <- autoplot(calibration_curve(d, y, p))
  expect_identical(lone$labels$x, "Predicted probability\nOld score")
  expect_identical(lone$labels$y, "Observed proportion\nDeath")
  expect_identical(autoplot(calibration_bins(d, y, p, along = age))$labels$x, "Age (years)")
  shown <- drawn(autoplot(calibration_bins(d, y, c(p, q), by = sex)), 7, 4)$texts$label
  expect_true(all(c("Old score", "q", "Sex: Male", "Sex: Female") %in% shown))
  computed <- autoplot(calibration_bins(d, 1 - y, 1 - p))$labels
  expect_identical(c(computed$x, computed$y), c("Predicted probability", "Observed proportion"))
  expect_setequal(autoplot(calibration_bins(d, y, c(mine = p, q)))$data$model, c("mine", "q"))
})
