#' Plot every binning with the verdicts
#'
#' Each line joins the gaps of one binning. The background shows the verdict.
#'
#' @param object A result of [calibration_sensitivity()].
#' @param ... Must be empty.
#' @return A ggplot.
#' @examples
#' fit <- lm(price ~ carat, ggplot2::diamonds)
#' autoplot(calibration_sensitivity(ggplot2::diamonds, price, fitted(fit)))
#' @export
autoplot.calibration_sensitivity <- function(object, ...) {
  call <- current_env()
  check_no_dots(..., .call = call)
  if (nrow(object) == 0) {
    fail("There are no rows to plot.", call)
  }
  keys <- key_names(object)
  stretches <- plain_tibble(object)
  family <- about(object)$family
  family <- family[vctrs::vec_in(family[keys], as.data.frame(stretches[keys])), ]
  joined <- vctrs::vec_duplicate_detect(family[c(keys, ".rule")])
  colours <- set_names(c("#D55E00", "#0072B2", "#F0E442", "grey70"), verdicts)
  # The shading is finite, since plotly can't draw to the edge of a panel.
  span <- range(0, family$.gap, na.rm = TRUE)
  ggplot2::ggplot(family, aes(.data$.centre, .data$.gap, group = .data$.rule)) +
    ggplot2::geom_rect(
      aes(
        xmin = .data$lower,
        xmax = .data$upper,
        ymin = span[[1]],
        ymax = span[[2]],
        fill = .data$verdict
      ),
      stretches,
      alpha = 0.25,
      inherit.aes = FALSE
    ) +
    ggplot2::geom_hline(yintercept = 0, colour = "red", linetype = "dashed") +
    ggplot2::geom_line(data = family[joined, ], alpha = 0.35, na.rm = TRUE) +
    ggplot2::geom_point(alpha = 0.35, size = 0.8, na.rm = TRUE) +
    ggplot2::scale_fill_manual(NULL, values = colours) +
    ggplot2::facet_wrap(ggplot2::vars(!!!syms(keys)), labeller = panel_titles) +
    ggplot2::labs(
      !!!axis_titles(object, "gap"),
      caption = plot_caption(
        object,
        paste("one line for each of", about(object)$method),
        describe_design(about(object))
      ),
      alt = paste0(
        "Gaps between ",
        valid_text(about(object)$truth),
        " and its predictions under ",
        about(object)$method,
        ". The verdicts are ",
        list_values(as.character(unique(object$verdict))),
        "."
      )
    )
}
