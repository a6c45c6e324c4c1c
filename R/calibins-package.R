#' @section Where to start:
#' [calibration_bins()] and its plot. `vignette("study")` goes on to metrics, a verdict
#' and a report. [calibins-input] says how data is read, and [calibins-statistics] what
#' each number means.
#'
#' @section Threads:
#' Large inputs use every core. `options(calibins.threads = 2)` sets another
#' number, which never changes a result.
#'
#' @section Progress:
#' In an interactive session, a call that runs past two seconds shows its progress,
#' unless messages are suppressed. `options(cli.progress_show_after = 10)` waits longer.
#'
#' @section Limits:
#' A call past one of these is refused at once: 10 million bins in a rule, 100
#' million rows in a result, 1 million resamples, numbers beyond 1e100 in size,
#' and weights that differ by a larger factor than that. Only the bins that a
#' group's different values can fill count as rows.
#'
#' @section Conditions:
#' Errors have class `calibins_error`, and messages `calibins_message`.
#' @keywords internal
#' @useDynLib calibins, .registration = TRUE
#' @import rlang
#' @importFrom ggplot2 aes
#' @importFrom grid grobTree rectGrob
#' @importFrom vctrs vec_size vec_slice
"_PACKAGE"

#' @importFrom ggplot2 autoplot
#' @export
ggplot2::autoplot

#' @importFrom ggplot2 autolayer
#' @export
ggplot2::autolayer
