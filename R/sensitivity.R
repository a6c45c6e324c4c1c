#' Check that a conclusion does not rest on the bins
#'
#' Bins the predictions in many ways: for each count in `bins`, by equal counts
#' and by equal widths over the data's range, each also shifted by half a bin.
#' For each stretch of predictions it then compares the bins that hold its middle case.
#'
#' The verdict is
#' * `"no evidence"` unless one of those bins has a gap that is significant
#'   after allowing for all the model's bins, in every group and class;
#' * `"over-predicts"` or `"under-predicts"` if, besides, every binning shows a
#'   gap of that sign and at least a third show it as significant on its own;
#' * `"depends on binning"` otherwise;
#' * `NA` if none of those bins has a standard error.
#'
#' A calibrated model therefore gets any verdict but `"no evidence"` at most
#' `1 - level` of the time. Neighbouring stretches with one verdict are joined.
#' `"no evidence"` is about single bins: [calibration_test()] has more power
#' against a small gap that runs through many.
#'
#' @inheritParams calibration_bins
#' @param data,truth,estimate The data, what happened, and the predictions, with a column
#'   for each model or class. [calibration_bins()] has their other forms.
#' @param event,type,logits,exposure,horizon,censoring How to read `truth` and
#'   `estimate`; see [calibration_bins()].
#' @param weights,counts,cluster Sampling weights, repeats of rows, and clusters.
#' @param along <[`data-masked`][rlang::args_data_masking]> Numbers, dates or times to bin
#'   on in place of the prediction.
#' @param bins The bin counts to try. The largest sets the finest stretch.
#' @return A tibble with the `by` columns, `model`, `class` or `horizon` where
#'   they apply, the stretch's `lower` and `upper` ends, its cases `n`, the least
#'   and greatest gap that any binning shows there, and the `verdict`. It prints
#'   as sentences.
#' @examples
#' fit <- lm(price ~ carat, ggplot2::diamonds)
#' verdicts <- calibration_sensitivity(ggplot2::diamonds, price, fitted(fit))
#' verdicts
#' autoplot(verdicts)
#' @order 1
#' @export
calibration_sensitivity <- function(
  data = NULL,
  truth,
  estimate,
  ...,
  bins = c(5, 10, 20),
  by = NULL,
  event = NULL,
  type = "auto",
  weights = NULL,
  counts = NULL,
  cluster = NULL,
  exposure = NULL,
  logits = FALSE,
  horizon = NULL,
  censoring = "auto",
  along = NULL,
  level = 0.95
) {
  call <- environment()
  check_no_dots(..., .call = call)
  check_level(level, call)
  if (length(bins) == 0 || !is_whole_between(bins, 2, 1000)) {
    stop_setting(bins, "bins", "whole numbers from 2 to 1,000", call)
  }
  quosures <- enquo_given(truth, estimate, by, weights, counts, cluster, exposure, along)
  settings <- new_settings(call, event, type, logits, horizon, censoring)
  study <- read_study(data, quosures, settings, call)
  axis <- study$about$axis
  if (are_levels(axis)) {
    fail(
      "Each level of {.arg along} is a bin, so there are no other binnings to try.",
      call,
      i = "To judge all levels at once, use {.code calibration_bins(simultaneous = TRUE)}."
    )
  }
  counts <- which(tabulate(bins) > 0)
  rules <- varied_rules(rev(counts))
  binned <- bin_table(study, rules)
  binned$centre <- binned$along %||% binned$predicted
  # A gap of rounding error has no sign.
  binned$gap[which(abs(binned$gap) < 1e-13 * abs(binned$predicted))] <- 0
  binned$p_value <- bin_p_values(binned, study)
  note_unknown_risks(binned)

  binned$model <- model_ids(binned, study)
  table <- decode_labels(from_core(core_judge_stretches(binned, 1 - level), call))
  table$verdict <- as_factor(match(table$verdict, verdicts), verdicts)
  table <- with_axis(table, c("lower", "upper"), axis)
  shown <- binned[c("rule", "lower", "upper", "centre", "gap")]
  shown <- with_axis(shown, c("lower", "upper", "centre"), axis)
  about <- list(
    method = paste0(length(rules), " binnings, of ", list_values(counts), " bins"),
    family = vctrs::new_data_frame(c(
      result_keys(study, binned$group, binned$series),
      set_names(shown, paste0(".", names(shown)))
    ))
  )
  columns <- c("lower", "upper", "n", "gap_min", "gap_max", "verdict")

  facts <- list(cases = table$n, whole = series_totals(table))
  new_result(study, table, columns, "calibration_sensitivity", about, facts)
}

verdicts <- c("over-predicts", "under-predicts", "depends on binning", "no evidence")

# The first rule's bins are the stretches.
varied_rules <- function(counts) {
  # A bin of a handful of cases would contradict the rest by chance alone.
  rules <- list(bins_quantile(counts, min_n = 10), bins_width(counts, "data", min_n = 10))
  plain <- as_rules(rules, FALSE, NULL)
  c(plain, lapply(plain, c, shifted = TRUE))
}

bin_p_values <- function(table, study) {
  z <- study$outcome$tail_z(table)
  replace(2 * stats::pnorm(-abs(z)), which(table$gap == 0 & !is.na(z)), 1)
}

#' @export
print.calibration_sensitivity <- function(x, ...) {
  result <- read_result(x)
  count <- max(result$series, 0)
  for (series in seq_len(min(count, 6))) {
    rows <- which(result$series == series)
    rows <- rows[!duplicated(result$facts$row[rows])]
    rows <- rows[order(result$data$lower[rows])]
    facts <- vec_slice(result$facts, rows)
    sentence <- describe_verdicts(
      result$data[rows, ],
      result$calls[[facts$call[[1]]]],
      is_whole = isTRUE(sum(facts$cases) == facts$whole[[1]])
    )
    whose <- describe_keys(result$data[rows[[1]], result$keys])
    writeLines(strwrap(paste0(whose, ": ", sentence), exdent = 2))
  }
  if (count > 6) {
    writeLines(paste("And", format_count(count - 6), "more."))
  }
  NextMethod()
}

describe_verdicts <- function(rows, about, is_whole) {
  scale <- if (is.null(about$along)) "predictions" else valid_text(about$along)
  untested <- if (!is.null(about$series[["horizon"]]) && anyNA(rows$gap_min)) {
    "follow-up ends too early to tell."
  } else {
    "the gaps can't be tested, because their errors are unknown."
  }
  digits <- telling_digits(if (!is.null(about$along)) c(rows$lower, rows$upper))
  ranges <- paste(format_places(rows$lower, digits), "to", format_places(rows$upper, digits))
  where <- function(verdict, template) {
    found <- ranges[rows$verdict %in% verdict]
    if (length(found) > 0) sprintf(template, scale, paste(found, collapse = " and from "))
  }
  sentences <- c(
    where(verdicts[[1]], "It over-predicts for %s from %s, under every binning."),
    where(verdicts[[2]], "It under-predicts for %s from %s, under every binning."),
    where(verdicts[[3]], "For %s from %s, the conclusion depends on the bins."),
    where(NA, paste("For %s from %s,", untested))
  )
  if (verdicts[[4]] %in% rows$verdict) {
    sentences <- c(
      sentences,
      if (!is_whole) {
        where(verdicts[[4]], "For %s from %s, no single bin's gap stands out.")
      } else if (length(sentences) > 0) {
        "Elsewhere, no single bin's gap stands out."
      } else {
        "No single bin's gap stands out. calibration_test() can find one that is spread thinly."
      }
    )
  }
  paste(sentences, collapse = " ")
}
