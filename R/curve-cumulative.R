# The running sum of y - p, with its band and the sentence on its drift.

new_cumulative <- function(study, level, at = NULL, simultaneous = FALSE) {
  call <- study$call
  check_curve_size(study, at, 2000)
  tail <- 2 * tail_probability(level, if (simultaneous) max(tabulate(series_models(study))))
  request <- list(tail = tail, reach = brownian_reach(tail), at = if (!is.null(at)) sort(at))
  found <- if (is.null(study$database)) {
    core_cumulative(study, request)
  } else {
    sums <- lazy_path(study, lazy_scores(study, "prediction", 0), request)
    core_summed_cumulative(study, sums, request)
  }
  found <- lapply(from_core(found, call), decode_labels)
  curves <- found$curves
  what <- rep("curve", length(curves$reason))
  if (all(nzchar(curves$reason))) {
    fail("{missing_sentences(curves, what, study)[[1]]}", call)
  }
  note_missing(curves, what, study)
  bands <- replace(curves, "reason", list(replace(curves$why_no_band, nzchar(curves$reason), "")))
  note_missing(bands, rep("band", length(what)), study)
  note_text_order(study)
  table <- found$points
  if (sum(curves$unfollowed) > 0) {
    note(
      "The curve is NA over ",
      count_of(max(curves$unfollowed), "case"),
      " among which follow-up ends before the horizon. They add nothing to it."
    )
  } else {
    note_beyond(sum(is.na(table$cumulative) & !is.na(table$place)), study)
  }

  axis <- study$about$axis
  place <- if (is.null(study$along)) "predicted" else "along"
  table[[place]] <- on_axis(table$place, axis)
  order <- if (is.null(study$along)) {
    "in order of prediction"
  } else {
    paste("along", valid_text(study$about$along))
  }
  about <- list(
    method = paste("running sum of observed - predicted over n,", order),
    level = level,
    simultaneous = simultaneous,
    drifts = vctrs::new_data_frame(with_axis(found$drifts, c("from", "to"), axis))
  )
  facts <- list(cases = curves$cases, whole = as.double(curves$points), reason = curves$reason)
  columns <- c(place, "n", "cumulative", "null_low", "null_high")
  new_result(
    study,
    table,
    columns,
    "calibration_cumulative",
    about,
    lapply(facts, rep, curves$points)
  )
}

#' @export
print.calibration_cumulative <- function(x, ...) {
  sentences <- drift_sentences(read_result(x), 6)
  writeLines(strwrap(sentences, exdent = 2))
  NextMethod()
}

# A sentence for each of the first curves.
drift_sentences <- function(result, most) {
  curves <- unname(split(seq_along(result$series), result$series))
  say <- function(rows) {
    whose <- describe_keys(result$data[rows[[1]], result$keys])
    sprintf("%s: %s", whose, describe_drift(result, rows))
  }
  more <- if (length(curves) > most) paste("And", format_count(length(curves) - most), "more.")
  c(unlist(lapply(utils::head(curves, most), say)), more)
}

# The drifts of the curve that these rows are. NULL if they are only a part of it.
curve_drifts <- function(result, rows) {
  facts <- vec_slice(result$facts, rows)
  drifts <- result$calls[[facts$call[[1]]]]$drifts
  if (isTRUE(count_distinct(facts$row) == facts$whole[[1]])) {
    vec_slice(drifts, drifts$group == facts$group[[1]] & drifts$series == facts$series[[1]])
  }
}

describe_drift <- function(result, rows) {
  data <- vec_slice(result$data, rows)
  drifts <- curve_drifts(result, rows)
  if (NROW(drifts) > 0) {
    about <- result$calls[[result$facts$call[[rows[[1]]]]]]
    parts <- vapply(vctrs::vec_chop(drifts), describe_one_drift, "", about, data[["along"]])
    return(paste0("The curve leaves its band. It ", paste(parts, collapse = ", and "), "."))
  }
  is_outside <- data$cumulative < data[["null_low"]] | data$cumulative > data[["null_high"]]
  if (all(is.na(is_outside))) {
    "There is no band to judge the curve by."
  } else if (!is.null(drifts)) {
    "The curve stays in the band of a calibrated model, so it shows no drift."
  } else if (any(is_outside, na.rm = TRUE)) {
    "This part of the curve leaves its band."
  } else {
    "This part of the curve stays in its band."
  }
}

describe_one_drift <- function(drift, about, places) {
  say <- function(x) {
    if (are_levels(x)) {
      list_values(as.character(x))
    } else {
      paste("about", format_places(x, telling_digits(places)))
    }
  }
  ends <- c(
    if (!is.na(drift$from)) paste("from", say(drift$from)),
    if (!is.na(drift$to)) paste(if (is.na(drift$from)) "up to" else "to", say(drift$to)),
    if (is.na(drift$to) && !is.na(drift$from)) "on"
  )
  scale <- if (is.null(about$along)) "predictions" else valid_text(about$along)
  paste(
    if (drift$gap > 0) "under-predicts" else "over-predicts",
    "by",
    format_number(abs(drift$gap), 2),
    "on average",
    if (length(ends) == 0) {
      "over all the cases, with no clear start"
    } else {
      paste(c("for", scale, ends), collapse = " ")
    }
  )
}
