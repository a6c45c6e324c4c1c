# Segments of a survey. The held-out units are a domain of the design.
#
# A finite population correction takes the units that were sampled as known. But only those that
# were held out are, so an interval keeps just their share of it. The test is of the model, and even
# a census has segments that are off by chance, so it keeps none.

survey_segments <- function(study, columns, request, design) {
  units <- if (inherits(design, "svyrep.design")) replicate_units(design) else first_units(design)
  search <- function(corrected) {
    survey <- replace(
      study$survey,
      "variance",
      c(held_out_variance(study, design, units, corrected))
    )
    memory_segments(revise_study(study, survey = survey), columns, request)
  }
  table <- search(0)
  if (!is.null(table) && mean(units$fractions, na.rm = TRUE) > 1e-9) {
    table$bin <- search(held_out_share)$bin
  }
  table
}

# Replicates hide the clusters, which must be held out whole.
with_hidden_clusters <- function(study, design) {
  if (!inherits(design, "svyrep.design")) {
    return(study)
  }
  about <- c(study$about, cluster = "its replicates")
  revise_study(study, cluster = replicate_units(design)$ids, about = about)
}

# For each row, the `ids` of its unit, and the `fractions` of such units that were sampled.
replicate_units <- function(design) {
  factors <- as.matrix(stats::weights(design, "analysis")) / stats::weights(design, "sampling")
  scales <- design$scale * rep_len(design$rscales, ncol(factors))
  # Replicates drop, keep or double the rows of one unit together, or do so in part, as Fay's do.
  reach <- min(max(abs(range(factors, 1, finite = TRUE) - 1)), 1)
  fates <- apply(factors, 2, function(own) {
    cuts <- lapply(c(-reach, reach), \(way) widest_gap(own, 1 + way * c(0.1, 0.75)))
    (own > cuts[[1]]) + (own > cuts[[2]])
  })
  list(
    ids = c(vctrs::vec_group_id(fates)),
    fractions = 1 - drop((factors - 1)^2 %*% scales)
  )
}

# The middle of the longest stretch between the `ends` that has no value. Calibration spreads the
# factors of a unit's rows, and a cut among them would split it.
widest_gap <- function(values, ends) {
  points <- sort(c(ends, values[which(values > min(ends) & values < max(ends))]))
  mean(points[which.max(diff(points)) + 0:1])
}

# As `replicate_units()`, with each row's stratum and the units that were `sampled` in it.
first_units <- function(design) {
  sampled <- design$fpc$sampsize[, 1]
  list(
    ids = c(vctrs::vec_group_id(design$cluster[[1]])),
    fractions = sampled / (design$fpc$popsize[, 1] %||% Inf),
    strata = c(vctrs::vec_group_id(design$strata[[1]])),
    sampled = sampled
  )
}

# As `survey_variance()`, with the share `corrected` of any finite population correction.
held_out_variance <- function(study, design, units, corrected) {
  of_design <- study$survey$variance
  weights <- sampling_weights(design) / study$weight_unit * as.double(study$exposure %||% 1)
  count <- max(units$ids)
  function(rows, influences, shares) {
    # The core allows for the estimate's being a ratio, and for few units.
    first_stage <- with_options(of_design(rows, influences, NULL), survey.ultimate.cluster = TRUE)
    whole <- if (corrected > 0) of_design(rows, influences, NULL) else first_stage
    failure <- Find(is_condition, list(first_stage, whole))
    if (!is.null(failure)) {
      return(failure)
    }
    firsts <- rows[!duplicated(units$ids[rows])]
    totals <- rowsum(influences * weights[rows], units$ids[rows], reorder = FALSE)
    uncorrected <- first_stage$covariance + max(sum(units$fractions[firsts] * totals^2), 0)
    variance <- corrected * whole$covariance + (1 - corrected) * uncorrected
    list(
      covariance = max(variance, 0) * (count - 1) / count,
      df = held_out_df(units, firsts, whole)
    )
  }
}

# A stratum costs a degree of freedom only if all its units are in the domain. `firsts` has a row of
# each such unit.
held_out_df <- function(units, firsts, answer) {
  if (is.null(units$strata)) {
    return(answer$df)
  }
  strata <- units$strata[firsts]
  is_whole <- tabulate(strata)[strata] >= units$sampled[firsts]
  length(firsts) - max(count_distinct(strata[is_whole]), 1)
}
