#' @rdname calibration_pool
#' @order 2
#' @section Plot:
#' For studies, `autoplot()` draws a forest plot: each study's estimate and interval, in a size
#' that shows its weight. Below them are the pooled estimate, and the interval in which a new
#' study's true value would lie. A dashed red line marks the value for a calibrated model,
#' where there is one.
#' @param object A result of `calibration_pool()`.
#' @param metrics The metrics to plot. The default is all of them if there are at most
#'   four, and otherwise O/E, the slope and the AUC.
#' @export
autoplot.calibration_pool <- function(object, ..., metrics = NULL) {
  call <- current_env()
  check_no_dots(..., .call = call)
  present <- unique(as.character(object$metric))
  usual <- intersect(c("oe_ratio", "slope", "auc"), present)
  metrics <- metrics %||% if (length(present) > 4 && length(usual) > 0) usual else present
  if (nrow(object) > 0) {
    offered <- set_names(character(length(present)), present)
    metrics <- choose_statistics(metrics, offered, "metrics", call)
  }
  result <- plot_result(object[object$metric %in% metrics, ], call)
  rows <- forest_rows(result, metrics)
  of_kind <- \(kind) rows[rows$.kind == kind, ]
  studies <- of_kind("study")
  ideals <- vctrs::data_frame(.title = rows$.title, x = perfect_values(rows$metric))
  ideals <- vctrs::vec_unique(ideals[!is.na(ideals$x), ])
  bars <- function(data, ...) {
    mapping <- aes(x = .data$conf_low, xend = .data$conf_high, yend = .data$.label)
    in_ink(ggplot2::geom_segment(mapping, data, na.rm = TRUE, ...))
  }
  points <- \(data, ...) in_ink(ggplot2::geom_point(data = data, na.rm = TRUE, ...))
  panels <- varying_keys(result)
  new_plot(rows, aes(.data$estimate, .data$.label)) +
    ggplot2::geom_blank() +
    ggplot2::geom_vline(aes(xintercept = .data$x), ideals, colour = "red", linetype = "dashed") +
    bars(studies) +
    points(studies[studies$is_used, ], aes(size = .data$share), shape = 15) +
    points(studies[!studies$is_used, ], shape = 4) +
    bars(of_kind("pooled"), linewidth = 1) +
    points(of_kind("pooled"), shape = 18, size = 4) +
    bars(of_kind("new"), linewidth = 2, alpha = 0.45) +
    ggplot2::scale_size_area(max_size = 3.2, guide = "none") +
    ggplot2::facet_grid(
      ggplot2::vars(!!!syms(if (length(panels) > 0) ".panel")),
      ggplot2::vars(.data$.title),
      scales = "free",
      space = "free_y"
    ) +
    coord_panels() +
    ggplot2::guides(x = ggplot2::guide_axis(check.overlap = TRUE)) +
    ggplot2::labs(x = NULL, y = NULL, caption = forest_caption(result, rows, nrow(ideals) > 0)) +
    ggplot2::labs(alt = forest_alt_text(result))
}

# A row for each mark, of the `.kind` "study", "pooled" or "new".
forest_rows <- function(result, metrics) {
  data <- result$data
  titles <- make.unique(metric_titles(metrics), sep = " ")
  panels <- vctrs::data_frame(
    metric = as.character(data$metric),
    .title = factor(titles[match(data$metric, metrics)], titles)
  )
  labels <- unlist(panel_titles(data[varying_keys(result)], result$calls)) %||% ""
  panels$.panel <- factor(rep_len(labels, nrow(data)), unique(labels))
  studies <- lapply(seq_along(result$calls), function(index) {
    about <- result$calls[[index]]
    own <- which(result$facts$call == index)
    if (is.null(about$studies)) {
      return(NULL)
    }
    studies <- about$studies
    keys <- set_names(studies["study"], about$over)
    keys <- show_labels(keys, list(by = about$over))
    studies$.label <- panel_titles(keys, result$calls)[[1]]
    studies$order <- vctrs::vec_rank(keys[[1]], ties = "dense")
    studies$source <- own[match(studies$row, result$facts$row[own])]
    largest <- stats::ave(studies$weight, studies$row, FUN = \(x) max(x, 0, na.rm = TRUE))
    studies$share <- ifelse(is.na(studies$weight), 0.3, pmax(studies$weight / largest, 0.1))
    studies <- studies[!is.na(studies$source), names(studies) != "study"]
    vctrs::vec_cbind(studies[order(studies$order), ], .kind = "study")
  })
  studies <- vctrs::vec_rbind(!!!studies)
  names <- unique(as.character(studies[[".label"]]))
  own <- utils::tail(make.unique(c(names, "Pooled", "A new study"), sep = " "), 2)
  summary <- function(kind, label, estimate, ends) {
    ends <- lapply(set_names(ends, c("conf_low", "conf_high")), \(end) data[[end]] %||% NA_real_)
    source <- seq_len(nrow(data))
    vctrs::data_frame(source = source, .kind = kind, .label = label, estimate = estimate, !!!ends)
  }
  new <- summary("new", own[[2]], NA_real_, c("pred_low", "pred_high"))
  rows <- vctrs::vec_rbind(
    studies,
    summary("pooled", own[[1]], data$estimate, c("conf_low", "conf_high")),
    new[!is.na(new$conf_low), ],
    .ptype = vctrs::data_frame(
      vctrs::vec_ptype(new),
      is_used = logical(),
      share = double(),
      vctrs::vec_ptype(studies[names(studies) %in% c("row", "weight", "order")])
    )
  )
  rows$.label <- factor(rows$.label, rev(c(names, own)))
  vctrs::vec_cbind(rows, vec_slice(panels, rows$source))
}

forest_caption <- function(result, rows, has_ideal) {
  describe_levels <- function(about) {
    own <- replace(about, "level", list(about$study_level))
    if (identical(about$level, own$level)) {
      describe_intervals(about)
    } else if (!is.null(about$level)) {
      paste(describe_intervals(own), "for studies, and", describe_interval(about), "below them")
    }
  }
  is_left_out <- rows$is_used %in% FALSE & !is.na(rows$estimate)
  plot_caption(
    result,
    list(
      describe_levels,
      describe_design,
      "larger squares weigh more",
      if (any(is_left_out)) "a cross is a study that could not be pooled",
      if (has_ideal) "dashed line: a calibrated model"
    )
  )
}

forest_alt_text <- function(result) {
  paste0(
    "Forest plot of ",
    describe_subject(result),
    ". Pooled: ",
    list_values(paste(metric_titles(result$data$metric), format_estimates(result$data)), 6, FALSE),
    "."
  )
}
