#' Write a report for a colleague
#'
#' Writes one HTML file that needs nothing else to be read, mailed or printed. It opens
#' with the conclusion in plain words. Then come the calibration plot and the table for
#' a paper, net benefit where it applies, and a paragraph of methods. Whatever the
#' analyses remark on is in the page too.
#'
#' It needs the htmltools and base64enc packages, and draws with ragg if that is
#' installed. It needs no pandoc and no network, and draws no random numbers.
#'
#' @section What the conclusion claims:
#' A fault or a merit is stated only if its interval shows it. Where there are several
#' models, groups, classes or horizons, those intervals are widened to hold for all of
#' them at once, and those of net benefit for all thresholds too. The figures and the
#' table keep the usual intervals. To find no fault is not to show that there is none,
#' so predictions are called good enough only against a `tolerance`, by
#' [calibration_verdict()]. Models are shown side by side; [calibration_compare()] tests
#' their differences.
#'
#' @section What is left out:
#' The page says what it leaves out. A database table gives no curve, AUC or Gini index.
#' More than 6 sets of predictions are summed up in the conclusion, and more than 12
#' classes share a panel. A plot has up to 36 panels, and the table up to 1,000 groups,
#' classes and horizons.
#'
#' The file holds summaries and pictures, and no rows. A very small group or bin still
#' tells much about its few cases.
#'
#' @inheritParams calibration_bins
#' @param data,truth,estimate The data, what happened, and the predictions, with a column
#'   for each model or class. [calibration_bins()] has their other forms.
#' @param event,type,logits,exposure,horizon,censoring How to read `truth` and
#'   `estimate`; see [calibration_bins()].
#' @param weights,counts,cluster Sampling weights, repeats of rows, and clusters.
#' @param file The path to write to, such as `"report.html"`. The file appears whole or
#'   not at all.
#' @param tolerance,relative The largest gap that would not matter, and whether it is a
#'   share of the prediction, as in [calibration_verdict()]. With `NULL` there is no verdict.
#' @param overwrite Replace `file` if it exists?
#' @param title The page's title, as plain text.
#' @param bins One [binning rule][bins_quantile], or a number of equal-count bins, for the
#'   plot and the ECE. The verdict has its own bins.
#' @param thresholds The risks at which one would treat, as in [calibration_benefit()].
#'   By default events and `Surv()` get 99 that suit the size of the predictions, and
#'   classes get no net benefit.
#' @param probs,draws For forecasts of a distribution, as in [calibration_quantiles()]. The
#'   page then has their coverage, rank histogram and scores. A `quantile_pred` column
#'   needs neither.
#' @return `file`, invisibly.
#' @examplesIf rlang::is_installed(c("htmltools", "base64enc"))
#' fit <- glm(type ~ glu + bmi + age, binomial, MASS::Pima.tr)
#' risk <- predict(fit, MASS::Pima.te, "response")
#' path <- calibration_report(
#'   MASS::Pima.te, type, risk,
#'   event = "Yes", tolerance = 0.1, file = tempfile(fileext = ".html")
#' )
#' if (interactive()) browseURL(path)
#' @export
calibration_report <- function(
  data = NULL,
  truth,
  estimate,
  ...,
  file,
  tolerance = NULL,
  relative = FALSE,
  overwrite = FALSE,
  title = "Calibration report",
  bins = 10,
  thresholds = NULL,
  probs = NULL,
  draws = FALSE,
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
  level = 0.95
) {
  call <- environment()
  check_no_dots(..., .call = call)
  check_flag(overwrite, call)
  check_flag(relative, call)
  check_level(level, call)
  if (!is_string(title) || !nzchar(trimws(page_text(title)))) {
    stop_setting(title, "title", "one piece of text", call)
  }
  tolerance <- if (!is.null(tolerance) || relative) new_tolerance(tolerance, relative, call)
  thresholds <- if (!is.null(thresholds)) sort(check_thresholds(thresholds, call))
  path <- check_destination(maybe_missing(file, NULL), overwrite, call)
  check_installed(c("htmltools", "base64enc", if (!capabilities("png")) "ragg"), "for a report.")
  quosures <- enquo_given(truth, estimate, by, weights, counts, cluster, exposure)
  settings <- new_settings(call, event, type, logits, horizon, censoring)

  settings$choose_outcome <- forecast_chooser(probs, draws, call, is_sure = FALSE)

  remarks <- new_remark_log()
  withCallingHandlers(calibins_message = remarks$keep, {
    study <- read_study(data, quosures, settings, call)
    # A warning from the user's own expressions is not about the analyses.
    page <- if (has_forecasts(study)) {
      check_forecast_settings(
        c(settings, list(tolerance = tolerance, thresholds = thresholds)),
        call
      )
      forecast_report(study, bins, level)
    } else {
      report <- withCallingHandlers(
        analyse_study(study, bins, thresholds, tolerance, level),
        warning = remarks$keep
      )
      list(results = results_html(report, report_figures(report)), texts = report_texts(report))
    }
  })
  write_whole(report_page(page$texts, title, page$results, remarks$all()), path, overwrite, call)
  invisible(file)
}

check_forecast_settings <- function(settings, call) {
  given <- c(
    names(Filter(length, settings[c("tolerance", "thresholds", "event", "horizon")])),
    if (settings$logits) "logits",
    if (!settings$type %in% c("auto", "continuous")) "type"
  )
  if (length(given) > 0) {
    fail("{.arg {given}} can't be used with quantiles or draws.", call)
  }
}

# `keep` is a handler that records a message or warning, and lets it through only the first time.
new_remark_log <- function() {
  texts <- character()
  keep <- function(condition) {
    text <- trimws(page_text(conditionMessage(condition)))
    if (text %in% texts) {
      cnd_muffle(condition)
    }
    texts <<- c(texts, text)
  }
  list(keep = keep, all = \() texts)
}
