#' Coverage of central intervals
#'
#' Each pair of quantiles whose probabilities add up to 1 is a central interval.
#'
#' @param object A result of [calibration_quantiles()].
#' @param ... Must be empty.
#' @param by_bin Give a row for each bin? Without `along`, an interval has the bins of
#'   its upper end.
#' @return A tibble with a row for each group, model and interval:
#'
#' | column | meaning |
#' | --- | --- |
#' | `nominal`, `n` | the share of outcomes that it should hold, and the cases |
#' | `coverage`, `conf_low`, `conf_high` | the share that it does hold |
#' | `width` | its mean width |
#' | `interval_score`, and for draws `crps` | [scores][calibins-statistics]; less is better |
#'
#' If outcomes lie on an interval's ends, `coverage` is the value nearest `nominal`
#' between the shares without and with them. For draws it comes from the ranks.
#'
#' It sums the rows that it is given. A part of the bins has no limits.
#' @examples
#' draws <- as.matrix(simulate(lm(dist ~ speed, cars), 200, seed = 1))
#' x <- calibration_quantiles(cars, dist, draws, draws = TRUE, along = speed, bins = 2)
#' summary(x)
#' summary(x, by_bin = TRUE)
#' @export
summary.calibration_quantiles <- function(object, ..., by_bin = FALSE) {
  call <- current_env()
  check_no_dots(..., .call = call)
  check_flag(by_bin, call)
  result <- read_result(object)
  check_no_repeats(result, call)
  if (any(per_row(result, \(about) is.null(about$central), NA))) {
    fail("Some rows come from a plain data frame, so their intervals are not known.", call)
  }
  keys <- c(result$keys, if (by_bin) intersect(c("bin", "along"), names(result$data)))
  if (any(keys %in% names(no_coverage))) {
    stop_name_clash(intersect(keys, names(no_coverage)), call)
  }
  of_series <- \(rows) series_coverage(result, rows, by_bin)
  found <- vctrs::vec_rbind(
    no_coverage,
    !!!lapply(unname(split(seq_along(result$series), result$series)), of_series)
  )
  if (nrow(found) == 0 && nrow(object) > 0) {
    note("No two probabilities add up to 1, so there is no central interval.")
  }
  columns <- setdiff(names(found), c(".row", if (all(is.na(found$crps))) "crps"))
  bare_tibble(c(vec_slice(result$data[keys], found$.row), found[columns]), nrow(found))
}

# `.row` is a row of the result that has its keys.
no_coverage <- data.frame(
  .row = integer(),
  nominal = double(),
  n = double(),
  coverage = double(),
  conf_low = double(),
  conf_high = double(),
  width = double(),
  interval_score = double(),
  crps = double()
)

series_coverage <- function(result, rows, by_bin) {
  data <- vec_slice(result$data, rows)
  facts <- vec_slice(result$facts, rows)
  about <- result$calls[[facts$call[[1]]]]
  all <- about$central
  is_own <- all$group == facts$group[[1]] & all$series == facts$series[[1]]
  all <- vec_slice(all, is_own & all$lower_prob %in% data$prob & all$prob %in% data$prob)
  if (nrow(all) == 0) {
    return(lone_crps(data, rows, about$crps[facts$row], by_bin))
  }
  all$.row <- rows[vctrs::vec_match(
    all[c("prob", "bin")],
    bare_frame(list(prob = data$prob, bin = data$bin), nrow(data))
  )]
  shown <- if (by_bin) {
    vec_slice(all, !is.na(all$.row))
  } else {
    vctrs::vec_rbind(!!!lapply(unname(split(all, all$prob)), over_bins))
  }
  shown$coverage <- pmin(pmax(shown$nominal, shown$low_rate), shown$high_rate)
  shown[c("width", "interval_score")] <- shown[c("size", "loss")]
  shown[names(no_coverage)]
}

# One interval over the bins that are present. Bin 0 is all of them together.
over_bins <- function(bins) {
  present <- vec_slice(bins, !is.na(bins$.row))
  total <- vec_slice(bins, which.min(bins$bin))
  total$.row <- present$.row[[1]]
  if (nrow(present) == sum(bins$bin > 0)) {
    return(total)
  }
  if (nrow(present) == 1) {
    return(present)
  }
  means <- c("low_rate", "high_rate", "size", "loss", "crps")
  total[means] <- lapply(present[means], stats::weighted.mean, present$weight)
  total[c("n", "conf_low", "conf_high")] <- list(sum(present$n), NA_real_, NA_real_)
  total
}

# Draws have a CRPS also without any interval.
lone_crps <- function(data, rows, crps, by_bin) {
  first <- data$prob == data$prob[[1]]
  mass <- (data[["weight"]] %||% data$n)[first]
  set <- if (by_bin) seq_along(mass) else rep(1L, length(mass))
  if (!is.null(crps)) {
    vctrs::data_frame(
      .row = rows[first][!duplicated(set)],
      n = sum_by(data$n[first], set),
      crps = sum_by(mass * crps[first], set) / sum_by(mass, set)
    )
  }
}
