# Verdicts from the limits of the bins, and the cases that would settle those that are open.

# Each task's `verdict` if its bins had so many `times` their cases and the same gaps, and the
# `chance` of a verdict on a new sample of that size.
judge_bins <- function(bins, times, interval, study, level) {
  task <- match(bins$task, unique(bins$task))
  bins <- with_more_cases(bins, times)
  gaps <- function(tails) {
    limits <- interval$limits(bins, tails, bins[["size"]] %||% bins$n, bins[["df"]], study)
    lapply(limits, \(limit) limit - bins$predicted)
  }
  alpha <- min(1 - level, 0.49)
  own <- gaps(rep(alpha, length(task)))
  at_once <- gaps(alpha / 2 / tabulate(task)[task])
  excess <- \(ends) pmax.int(ends[[1]], -ends[[2]]) - bins$allowed
  holds <- \(x) !is.na(x) & x
  is_suspect <- holds(excess(own) > 0)
  is_beyond <- holds(excess(at_once) > 0)
  is_within <- holds(own[[1]] >= -bins$allowed & own[[2]] <= bins$allowed)
  none <- \(x) sum_by(as.double(x), task) == 0
  verdict <- rep("can't tell", max(task))
  verdict[none(is_suspect | (bins$rule == 1 & !is_within))] <- "good enough"
  verdict[!none(is_beyond)] <- "not good enough"

  error <- (own[[2]] - own[[1]]) / 2 / critical_value(alpha)
  within <- stats::pnorm((bins$allowed - own[[2]]) / error) -
    stats::pnorm((-bins$allowed - own[[1]]) / error)
  all_of <- \(chances) exp(sum_by(log(pmax.int(chances, 0)), task))
  chance <- all_of(ifelse(bins$rule == 1, pmax.int(within, is_within / 2, na.rm = TRUE), 1)) +
    1 -
    all_of(pmin.int(stats::pnorm(-excess(at_once) / error), 1 - is_beyond / 2, na.rm = TRUE))
  list(verdict = verdict, chance = chance, is_suspect = is_suspect, is_beyond = is_beyond)
}

with_more_cases <- function(bins, times) {
  more <- (times - 1) * bins[["size"]]
  for (end in if (!is.null(bins$low_events)) c("low_", "high_")) {
    shapes <- paste0(end, c("events", "others"))
    bins[shapes] <- Map(`+`, bins[shapes], list(more * bins$observed, more * (1 - bins$observed)))
  }
  powers <- c(n = 1, size = 1, error = -0.5, skew = -1)
  for (name in intersect(names(powers), names(bins))) {
    bins[[name]] <- bins[[name]] * times^powers[[name]]
  }
  bins[["df"]] <- if (!is.null(bins[["df"]])) (bins[["df"]] + 1) * times - 1
  bins
}

# For each task that is open, the factor from 1 to 100 by which its cases must grow. By bisection.
times_needed <- function(verdicts, tasks, judge) {
  open <- which(verdicts == "can't tell")
  times <- rep(NA_real_, length(verdicts))
  if (length(open) > 0) {
    rows <- tasks %in% open
    steps <- 100^(2^-(1:9))
    advance <- track_progress("Finding the cases needed", 1 + length(steps))
    settles <- function(times) {
      found <- judge(rows, times[match(tasks[rows], open)])
      advance()
      found$verdict != "can't tell" & found$chance >= 0.5
    }
    enough <- rep(100, length(open))
    is_in_reach <- settles(enough)
    for (step in steps) {
      enough <- enough / ifelse(settles(enough / step), step, 1)
    }
    times[open[is_in_reach]] <- enough[is_in_reach]
  }
  times
}
