# Survey design objects. The core estimates with the design's weights and finds
# each case's influence, and the survey package gives the variance of those.

survey_study <- function(design, quosures, settings, call) {
  source <- memory_source(call)
  study <- memory_study(survey_fields(design, quosures, call), settings, source)
  check_repeated_rows(study, stats::model.frame(design))
  survey <- list(
    structure = survey_structure(design, study),
    variance = survey_variance(design, study$weight_unit, study$exposure, call)
  )
  remark_on(revise_study(study, survey = survey), source)
}

as_frame_hint <- "Pass the data frame, with {.arg weights} and {.arg cluster}."

# The user's fields, with the design's weights and first-stage units.
survey_fields <- function(design, quosures, call) {
  check_installed("survey")
  given <- intersect(c("weights", "counts", "cluster"), names(quosures))
  if (length(given) > 0) {
    fail("A survey design has its own weights and clusters, so {.arg {given}} can't be set.", call)
  }
  variables <- stats::model.frame(design)
  if (!is.data.frame(variables) || inherits(design, c("twophase", "twophase2", "multiphase"))) {
    fail(
      "Survey designs of several phases, or with their variables in a database, are not
       implemented.",
      call,
      i = as_frame_hint
    )
  }
  fields <- evaluate_arguments(quosures, variables, call)
  if (is_trials(fields$truth$value)) {
    fail(
      "{.fn cbind} as {.arg truth} is not implemented for a survey design.",
      call,
      i = as_frame_hint
    )
  }
  weights <- sampling_weights(design)
  fields$weights <- list(arg = "weights", label = "the survey design", value = weights)
  units <- if (!inherits(design, "svyrep.design")) design$cluster[[1]]
  if (anyDuplicated(units) > 0) {
    fields$cluster <- list(arg = "cluster", label = "its sampling units", value = factor(units))
  }
  fields
}

sampling_weights <- function(design) {
  if (inherits(design, "svyrep.design")) {
    stats::weights(design, "sampling")
  } else {
    stats::weights(design)
  }
}

survey_structure <- function(design, study) {
  if (!is.null(study$cluster) || inherits(design, "svyrep.design")) {
    return("clustered")
  }
  has_more <- isTRUE(design$has.strata) ||
    !is.null(design$fpc$popsize) ||
    !is.null(design$postStrata) ||
    !inherits(design, "survey.design2")
  if (has_more) "stratified" else "independent"
}

# The function that answers the core's questions (core/src/data/survey.rs). It
# is called from Rust, so it returns its failures.
survey_variance <- function(design, weight_unit, exposure, call) {
  estimate <- if (inherits(design, "svyrep.design")) {
    by_replicates(design)
  } else {
    by_linearising(design)
  }
  # What the survey package has to say of the design, it says here, and once.
  problem <- "Can't compute standard errors from the survey design."
  rethrow(estimate(1L, matrix(1), NULL), problem, call)
  function(rows, influences, shares) {
    # The core's weights include any exposure, and the design's do not.
    exposed <- if (is.null(exposure)) 1 else .subset(exposure, rows)
    influences <- matrix(influences / weight_unit * exposed, length(rows))
    shares <- if (!is.null(shares)) shares * exposed
    tryCatch(
      suppressWarnings(estimate(rows, influences, shares)),
      error = identity,
      interrupt = identity
    )
  }
}

by_linearising <- function(design) {
  size <- length(stats::weights(design))
  function(rows, influences, shares) {
    values <- matrix(0, size, ncol(influences))
    values[rows, ] <- influences
    list(
      covariance = as.double(stats::vcov(survey::svytotal(values, design))),
      # As survey::degf(), without the cost of a subset.
      df = length(unique(design$cluster[[1]][rows])) - length(unique(design$strata[[1]][rows]))
    )
  }
}

by_replicates <- function(design) {
  replicates <- as.matrix(stats::weights(design, "analysis"))
  weights <- stats::weights(design, "sampling")
  most_df <- survey::degf(design)
  known_df <- new_environment()
  function(rows, influences, shares) {
    own <- replicates[rows, , drop = FALSE]
    changes <- crossprod(own, influences)
    if (!is.null(shares)) {
      # Each replicate has its own denominator.
      changes <- changes / drop(crossprod(own, shares)) * sum(weights[rows] * shares)
    }
    df <- if (length(rows) == sum(weights > 0)) {
      most_df
    } else {
      env_cache(known_df, hash(sort(rows)), min(qr(own, tol = 1e-5)$rank - 1, most_df))
    }
    covariance <- survey::svrVar(
      changes,
      design$scale,
      design$rscales,
      na.action = "na.omit",
      mse = design$mse,
      coef = numeric(ncol(changes))
    )
    list(covariance = as.double(covariance), df = df)
  }
}
