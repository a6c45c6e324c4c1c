#' @rdname calibration_sensitivity
#' @order 2
#' @section Plot:
#' `autoplot()` joins the gaps of each binning by a line. The background shows the verdict.
#' @param object A result of `calibration_sensitivity()`.
#' @export
autoplot.calibration_sensitivity <- function(object, ...) {
  call <- current_env()
  check_no_dots(..., .call = call)
  result <- plot_result(object, call)
  keys <- result$keys
  stretches <- result$data
  binnings <- binnings_behind(result)
  joined <- vctrs::vec_duplicate_detect(binnings$.series)
  colours <- set_names(c("#D55E00", "#0072B2", "#F0E442", "grey70"), verdicts)
  # The shading is finite, since plotly can't draw to the edge of a panel.
  stretches[c(".low", ".high")] <- gap_span(binnings, result)
  new_plot(binnings, aes(.data$.centre, .data$.gap, group = .data$.series)) +
    ggplot2::geom_rect(
      aes(
        xmin = .data$lower,
        xmax = .data$upper,
        ymin = .data$.low,
        ymax = .data$.high,
        fill = .data$verdict
      ),
      stretches,
      alpha = 0.25,
      inherit.aes = FALSE
    ) +
    ggplot2::geom_hline(yintercept = 0, colour = "red", linetype = "dashed") +
    in_ink(ggplot2::geom_line(data = binnings[joined, ], alpha = 0.35, na.rm = TRUE)) +
    in_ink(ggplot2::geom_point(alpha = 0.35, size = 0.8, na.rm = TRUE)) +
    ggplot2::scale_fill_manual(NULL, values = colours) +
    ggplot2::facet_wrap(
      ggplot2::vars(!!!syms(keys)),
      scales = if (count_distinct(are_numbers(result)) > 1) "free" else "fixed",
      labeller = panel_labeller(result)
    ) +
    coord_panels() +
    ggplot2::guides(x = ggplot2::guide_axis(check.overlap = TRUE)) +
    ggplot2::labs(
      !!!axis_titles(result, "gap"),
      caption = plot_caption(result, list(describe_lines), list(describe_design)),
      alt = paste0(
        "Gaps between ",
        describe_truths(result),
        " and its predictions under ",
        describe_tables(result$abouts, describe_method) %||% "many binnings",
        ". The verdicts are ",
        list_values(as.character(unique(object$verdict))),
        "."
      )
    )
}

# For each stretch, the least and greatest gap of the panels that share its axes.
gap_span <- function(binnings, result) {
  numbers <- are_numbers(result)
  of_numbers <- vctrs::vec_in(binnings[result$keys], result$data[numbers, result$keys])
  spans <- vapply(0:1, \(kind) range(0, binnings$.gap[of_numbers == kind], na.rm = TRUE), c(0, 0))
  list(spans[1, numbers + 1], spans[2, numbers + 1])
}

describe_lines <- function(about) {
  if (!is.null(about$method)) paste("one line for each of", about$method)
}

# The bins of every binning that reach into the stretches, with the keys that those now have.
# `.series` numbers the runs of neighbouring bins.
binnings_behind <- function(result) {
  firsts <- which(!duplicated(result$series))
  place <- vctrs::vec_ptype(result$data$lower)
  none <- list(.rule = integer(), .lower = place, .upper = place, .centre = place)
  none <- vctrs::data_frame(!!!none, .gap = numeric(), .bin = integer(), .series = integer())
  pieces <- lapply(split(firsts, result$facts$call[firsts]), function(firsts) {
    about <- result$calls[[result$facts$call[[firsts[[1]]]]]]
    if (is.null(about$family)) {
      return(NULL)
    }
    keys <- original_keys(about, vec_slice(result$facts, firsts))
    found <- vctrs::vec_group_loc(about$family[names(keys)])
    bins <- found$loc[vctrs::vec_match(keys, found$key)]
    binnings <- vec_slice(about$family[names(none)[1:5]], unlist(bins))
    # They take whatever type the stretches now have.
    binnings[2:4] <- lapply(binnings[2:4], \(x) on_axis(as.double(x), temporal_axis(place)))
    vctrs::data_frame(
      binnings,
      .bin = unlist(bins),
      .series = rep(result$series[firsts], lengths(bins))
    )
  })
  binnings <- vctrs::vec_rbind(none, !!!unname(pieces))
  binnings <- vec_slice(binnings, reaches_a_stretch(binnings, result))
  keys <- vec_slice(result$data[result$keys], firsts[binnings$.series])
  binnings$.series <- group_ids(
    binnings[c(".series", ".rule")],
    binnings$.bin - seq_len(nrow(binnings))
  )
  vctrs::data_frame(keys, binnings)
}

reaches_a_stretch <- function(binnings, result) {
  reaches <- rep(TRUE, nrow(binnings))
  shown <- sum_by(result$facts$cases, result$series)
  for (series in which(shown < result$facts$whole[!duplicated(result$series)])) {
    bins <- which(binnings$.series == series)
    stretches <- result$data[result$series == series, ]
    overlaps <- outer(binnings$.lower[bins], stretches$upper, `<=`) &
      outer(binnings$.upper[bins], stretches$lower, `>=`)
    reaches[bins] <- rowSums(overlaps, na.rm = TRUE) > 0
  }
  reaches
}
