#' Calibration bins as a ggplot2 layer
#'
#' Bins `x`, the prediction, within each group and panel, and draws the mean of
#' `y`, the outcome, with its interval. The `weight` aesthetic gives sampling
#' weights, and `exposure` the exposure of counts and amounts.
#'
#' The bins are computed from the values as they are in the data. A transformed
#' scale or an axis limit changes where the bins are drawn, never what they
#' hold: `ylim(0, 0.2)` does not discard the events.
#'
#' @param mapping,data,position,show.legend,inherit.aes,... As in [ggplot2::geom_point()].
#' @inheritParams calibration_bins
#' @param bins One [binning rule][bins_quantile], or a number of equal-count
#'   bins.
#' @param type `"auto"`, `"binary"`, `"continuous"`, `"count"` or `"amount"`.
#' @param se Draw the interval?
#' @param geom The geom that draws the bins, such as `"point"` or `"ribbon"`.
#' @param na.rm Drop rows with a missing value without a message?
#' @section Computed variables:
#' The columns of [calibration_bins()], such as `after_stat(n)` and
#' `after_stat(gap)`, but with `bin_lower`, `bin_upper` and `bin_z`. `x`, `y`,
#' `ymin` and `ymax` are `predicted`, `observed`, `conf_low` and `conf_high`.
#' @return A ggplot2 layer.
#' @examples
#' library(ggplot2)
#' fit <- lm(price ~ carat + clarity, diamonds)
#'
#' ggplot(diamonds, aes(fitted(fit), price, colour = cut)) +
#'   geom_abline(linetype = "dashed") +
#'   geom_calibration(bins = 20)
#' @export
# nolint start: object_name_linter. ggplot2 sets these names.
geom_calibration <- function(
  mapping = NULL,
  data = NULL,
  position = "identity",
  ...,
  bins = 10,
  event = NULL,
  type = "auto",
  logits = FALSE,
  interval = "auto",
  level = 0.95,
  se = TRUE,
  na.rm = FALSE,
  show.legend = NA,
  inherit.aes = TRUE
) {
  check_flag(se, current_env())
  stat_calibration(
    mapping,
    data,
    geom_calibration_marks,
    position,
    ...,
    se = se,
    bins = bins,
    event = event,
    type = type,
    logits = logits,
    interval = interval,
    level = level,
    na.rm = na.rm,
    show.legend = show.legend,
    inherit.aes = inherit.aes
  )
}

#' @rdname geom_calibration
#' @export
stat_calibration <- function(
  mapping = NULL,
  data = NULL,
  geom = "pointrange",
  position = "identity",
  ...,
  bins = 10,
  event = NULL,
  type = "auto",
  logits = FALSE,
  interval = "auto",
  level = 0.95,
  na.rm = FALSE,
  show.legend = NA,
  inherit.aes = TRUE
) {
  call <- current_env()
  as_one_rule(bins, TRUE, call)
  check_level(level, call)
  check_choice(type, setdiff(type_choices(), class_types), call)
  settings <- list(
    bins = bins,
    event = event,
    type = type,
    logits = logits,
    interval = interval,
    level = level
  )
  layer <- ggplot2::layer(
    stat = stat_calibration_bins,
    geom = geom,
    data = data,
    mapping = mapping,
    position = position,
    show.legend = show.legend,
    inherit.aes = inherit.aes,
    params = list2(settings = settings, na.rm = na.rm, ...)
  )
  layer <- with_raw_values(layer, call)
  if (inherits(geom, "GeomCalibration")) in_ink(layer) else layer
}
# nolint end

# Scales transform and censor x and y before a stat sees them, and would group
# by a discrete y. So the layer sets both aside, and maps numbers in their place.
with_raw_values <- function(layer, call) {
  ggplot2::ggproto("LayerCalibration", layer, compute_aesthetics = function(self, data, plot) {
    mapping <- self$computed_mapping
    if (is.null(mapping[["x"]]) || is.null(mapping[["y"]])) {
      fail("The layer needs the prediction as {.field x} and the outcome as {.field y}.", call)
    }
    mask <- data_mask(data)
    estimate <- evaluate_field(mapping[["x"]], "x", mask, call)
    truth <- evaluate_field(mapping[["y"]], "y", mask, call)
    rows <- max(nrow(data), NROW(estimate$value))
    self$computed_mapping[c("x", "y")] <- list(quo(numeric(!!rows)))
    on.exit(self$computed_mapping <- mapping)
    mapped <- ggplot2::ggproto_parent(layer, self)$compute_aesthetics(data, plot)
    mapped[c("x", "y")] <- NULL
    if (rows > 0) {
      check_sizes(list(rows = rows, truth = truth, estimate = list(estimate)), call)
      # A one-column data frame carries the name, which may say what the event is.
      mapped$estimate <- set_names(data.frame(as_vector(estimate, call)$value), estimate$name)
      mapped$truth <- truth$value
      mapped$truth_name <- truth$label
    }
    mapped
  })
}

stat_calibration_bins <- ggplot2::ggproto(
  "StatCalibration",
  ggplot2::Stat,
  optional_aes = c("x", "y", "weight", "exposure"),
  extra_params = c("na.rm", "settings"),
  compute_layer = function(self, data, params, layout) {
    if (nrow(data) == 0) {
      return(data)
    }
    compute <- \() layer_bins(data, params$settings)
    bins <- if (params$na.rm) suppressMessages(compute()) else compute()
    # ggplot2 would read `lower`, `upper` and `z` as positions.
    bins <- as.list(bins)[setdiff(names(bins), c("model", "weight"))]
    bins <- vctrs::new_data_frame(set_names(bins, sub("^(lower|upper|z)$", "bin_\\1", names(bins))))

    keys <- c("PANEL", "group")
    first <- vctrs::vec_match(bins[keys], data[keys])
    own_first <- vctrs::vec_match(data[keys], data[keys])
    is_constant <- \(x) all(vctrs::vec_equal(x, vec_slice(x, own_first), na_equal = TRUE))
    aesthetics <- Filter(
      is_constant,
      data[setdiff(names(data), c(keys, "estimate", "truth", "truth_name", "weight", "exposure"))]
    )

    scales <- layout$get_scales(bins$PANEL[[1]])
    if (scales$y$is_discrete()) {
      hint <- "Map the outcome to 0 and 1 in the other layers."
      fail("The bins need a continuous y axis.", quote(geom_calibration()), i = hint)
    }
    bins$x <- scales$x$transform(bins$predicted)
    bins[c("y", "ymin", "ymax")] <- lapply(
      bins[c("observed", "conf_low", "conf_high")],
      scales$y$transform
    )
    bins$text <- hover_text(bins$n, bins$conf_low, bins$conf_high)
    cbind(bins, vec_slice(aesthetics, first))
  }
)

layer_bins <- function(data, settings) {
  # Messages show the outcome under the user's name for it.
  names <- make.unique(c("PANEL", "group", data$truth_name[[1]]))
  rows <- set_names(data[c("PANEL", "group", "truth")], names)
  withCallingHandlers(
    inject(calibration_bins(
      rows,
      !!sym(names[[3]]),
      !!data$estimate,
      by = c("PANEL", "group"),
      weights = !!data[["weight"]],
      exposure = !!data[["exposure"]],
      !!!settings
    )),
    calibins_error = function(cnd) {
      cnd$body <- c(
        cnd$body,
        i = "In this layer, `truth` is `y` and `estimate` is `x`, in `aes()`."
      )
      cnd_signal(cnd)
    }
  )
}

calibration_marks <- function(data, se) {
  band <- data
  band$fill <- ifelse(is.na(data$fill), data$colour, data$fill)
  band$alpha <- ifelse(is.na(data$alpha), 0.2, data$alpha)
  lone <- is_lone(paste(data$PANEL, data$group), !is.na(data$ymin) & !is.na(data$ymax))
  ribbon <- band[se & !lone, ]
  ribbon$colour <- rep(NA, nrow(ribbon))
  list(GeomRibbon = ribbon, GeomLinerange = data[se & lone, ], GeomPoint = data)
}

geom_calibration_marks <- ggplot2::ggproto(
  "GeomCalibration",
  ggplot2::Geom,
  required_aes = c("x", "y"),
  optional_aes = c("ymin", "ymax"),
  default_aes = aes(
    colour = "black",
    fill = NA,
    alpha = NA,
    size = 2,
    shape = 16,
    stroke = 0.5,
    linewidth = 0.5,
    linetype = 1
  ),
  draw_key = function(data, params, size) {
    band <- rectGrob(gp = grid::gpar(col = NA, fill = scales::alpha(data$fill, 0.3)))
    grobTree(if (!is.na(data$fill)) band, ggplot2::draw_key_point(data, params, size))
  },
  draw_group = function(data, panel_params, coord, se = TRUE) {
    marks <- calibration_marks(data, se)
    grobTree(
      if (sum(!is.na(marks$GeomRibbon$ymin)) > 1) {
        ggplot2::GeomRibbon$draw_group(marks$GeomRibbon, panel_params, coord, na.rm = FALSE)
      },
      if (nrow(marks$GeomLinerange) > 0) {
        ggplot2::GeomLinerange$draw_panel(marks$GeomLinerange, panel_params, coord)
      },
      ggplot2::GeomPoint$draw_panel(marks$GeomPoint, panel_params, coord)
    )
  }
)

#' @exportS3Method plotly::to_basic
to_basic.GeomCalibration <- function(data, prestats_data, layout, params, p, ...) {
  # nolint: object_name_linter.
  marks <- Filter(\(mark) nrow(mark) > 0, calibration_marks(data, params$se %||% TRUE))
  basic <- function(mark, geom) {
    mark$hovertext <- if (geom == "GeomPoint") paste0(mark$hovertext, "<br />", mark$text)
    class(mark) <- c(geom, "data.frame")
    plotly::to_basic(mark, prestats_data, layout, params, p, ...)
  }
  unname(Map(basic, marks, names(marks)))
}
