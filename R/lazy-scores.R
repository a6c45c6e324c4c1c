# The metrics and tests that are the mean of a score, from one scan for each series.

# Each of the core's scores for an outcome `y`, which is the column or a constant.
sql_score <- function(name, y, threshold, study) {
  engine <- study$database$engine
  gap <- sprintf("(%s - p)", y)
  if_treated <- \(yes, no) sql_if_treated(threshold, yes, no)
  switch(
    name,
    outcome = ,
    ppv = y,
    npv = sprintf("(1 - %s)", y),
    prediction = "p",
    gap = gap,
    event_loss = ,
    other_loss = ,
    squared_gap = sprintf("(%s)", sql_product(engine, c(gap, gap))),
    deviance = sql_deviance(study$about$power, engine),
    spiegelhalter = sprintf("(%s * (1 - 2 * p))", gap),
    log_loss = if (has_remote_logits(study)) {
      sql_softplus(sprintf("((1 - 2 * %s) * z)", y), engine)
    } else {
      sql_surprise(sprintf("(CASE WHEN %s = 1 THEN p ELSE 1 - p END)", y), engine)
    },
    accuracy = ,
    sensitivity = ,
    specificity = if_treated(y, paste("1 -", y)),
    net_benefit = if_treated(sprintf("(%1$s - %2$s) / (1 - %2$s)", y, sql_number(threshold)), 0),
    stop("There is no SQL for the score ", name)
  )
}

# As in the core's metrics/deviance.rs.
sql_deviance <- function(power, engine) {
  ln <- engine$ln
  formula <- switch(
    as.character(power),
    `0` = sql_product(engine, c("(y - p)", "(y - p)")),
    `1` = sprintf("2 * (CASE WHEN y > 0 THEN y * %s(y / p) ELSE 0 END - y + p)", ln),
    `2` = sprintf("2 * (y / p - 1 - %s(y / p))", ln),
    sprintf(
      "2 * POWER(p, %2$s) * (POWER(y / p, %2$s) / %1$s / %2$s - y / p / %1$s + 1 / %2$s)",
      sprintf("(%s)", sql_number(1 - power)),
      sprintf("(%s)", sql_number(2 - power))
    )
  )
  sprintf("(CASE WHEN y = p THEN 0 ELSE %s(%s, 0) END)", engine$greatest, formula)
}

# The `score`, and which cases are `counted` toward its mean if not all.
score_terms <- function(name, y, threshold, study) {
  counted <- switch(
    name,
    sensitivity = ,
    event_loss = y,
    specificity = ,
    other_loss = sprintf("(1 - %s)", y),
    ppv = sql_if_treated(threshold, 1, 0),
    npv = sql_if_treated(threshold, 0, 1)
  )
  list(score = sql_score(name, y, threshold, study), counted = counted)
}

# A classifier's own score, and its mean if the probabilities are right.
class_score_terms <- function(name) {
  switch(
    name,
    accuracy = list(score = "y", expected = "p"),
    squared_gap = list(score = "(1 - 2 * q + squares)", expected = "(1 - squares)"),
    log_loss = list(score = "surprise", expected = "entropy")
  )
}

score_aggregates <- function(study, name, threshold) {
  own <- (if (is_classifier(study)) class_score_terms(name)) %||%
    score_terms(name, "y", threshold, study)
  centred <- is_centred(study) && name %in% c("outcome", "prediction", "gap")
  distance <- if (centred) sprintf("(%s - %s_centre)", own$score, name) else own$score
  powers <- Map(\(j, k) sql_powers(study, j, 0:k, distance, own$counted), 0:3, c(0, 3, 2, 3))
  aggregates <- c(n = sql_power(study, 0), unlist(powers))
  if (study$outcome$is_rate) {
    exposed <- c(sql_exposed(study, 1, 0:2, distance), sql_exposed(study, 2, 0:3, distance))
    names(exposed) <- c(paste0("e1d", 0:2), paste0("e2d", 0:3))
    aggregates <- c(aggregates, exposed, sql_sampling(study)[c("w1s1", "w1s2")])
  }
  may_be_infinite <- name == "log_loss" && !has_remote_logits(study)
  if (!is.null(own$expected)) {
    aggregates <- c(
      aggregates,
      null_weight = sql_power(study, 1),
      null_total = sql_weighted(study, own$expected),
      impossible = if (may_be_infinite) "SUM(CASE WHEN q = 0 THEN 1 ELSE 0 END)"
    )
  } else if (study$outcome$is_binary) {
    yes <- score_terms(name, "1", threshold, study)
    no <- score_terms(name, "0", threshold, study)
    expected <- \(yes, no) {
      product <- \(...) sql_product(study$database$engine, c(...))
      sql_weighted(study, sprintf("(%s + %s)", product("p", yes), product("(1 - p)", no)))
    }
    change <- sprintf("(%s - %s)", yes$score, no$score)
    aggregates <- c(
      aggregates,
      null_weight = expected(yes$counted, no$counted),
      null_total = expected(unlist(yes), unlist(no)),
      null_variance = if (name == "spiegelhalter") {
        sql_weighted(study, c("p * (1 - p)", change, change))
      },
      impossible = if (may_be_infinite) "SUM(CASE WHEN p = 1 - y THEN 1 ELSE 0 END)"
    )
  }
  set_names(aggregates, paste(name, names(aggregates)))
}

# What `core_summed_statistics()` needs for a request.
lazy_sums <- function(study, request) {
  scored <- replace(request$names, is_log_ratio(request$names, study), "oe_ratio")
  names <- unique(unlist(recorded(scored, "scores")))
  fits <- if (any(recorded(scored, "part") %in% c("Offset", "Line"))) lazy_fits(study, request)
  # A fit needs the moments that come with any score.
  names <- if (length(names) == 0 && !is.null(fits)) "gap" else names
  tiers <- if (any(uses_part(request$names, "Bins"))) lazy_tiers(study, list(request$rule))
  sums <- c(
    list(fits = fits, tiers = tiers, ends = if (!is.null(tiers)) task_ends(tiers)),
    if (length(names) > 0) lazy_scores(study, names, request$threshold)
  )
  if (any(uses_part(request$names, "Path"))) lazy_path(study, sums) else sums
}

# The sums of the `scores` with these names, and those of the `weighting`.
lazy_scores <- function(study, names, threshold) {
  aggregates <- unlist(lapply(names, \(name) score_aggregates(study, name, threshold)))
  event <- sql_event(study)
  weighting <- c(
    sql_weighting(study),
    sql_sampling(study)["outcomes"],
    n = sql_power(study, 0),
    weight = sql_sampled(study, 1),
    weight_squared = sql_sampled(study, 2),
    y_sum = sql_sampled(study, 1, event),
    y_cross = sql_sampled(study, 2, event),
    y_square = sql_sampled(study, 2, event)
  )
  aggregates[paste("weighting", names(weighting))] <- weighting
  names <- c(names, "weighting")
  centres <- function(series) {
    means <- group_centres(study$database, series)
    list(outcome_centre = means$y, prediction_centre = means$p, gap_centre = means$y - means$p)
  }
  with_losses <- any(names %in% class_loss_scores)
  scans <- scan_series(study, aggregates, centres, with_losses = with_losses)
  moments <- lapply(scans, function(found) {
    own <- if (is_centred(study)) centres(study$series[[found$series[[1]]]])
    vctrs::vec_rbind(!!!lapply(names, score_moments, found, own))
  })
  moments <- vctrs::vec_rbind(!!!moments)
  is_score <- moments$score != "weighting"
  list(scores = moments[is_score, ], weighting = moments[!is_score, ])
}

score_moments <- function(name, found, centres) {
  columns <- found[startsWith(names(found), paste0(name, " "))]
  names(columns) <- sub(".* ", "", names(columns))
  if (!is.null(columns$impossible)) {
    columns$w1d1[columns$impossible > 0] <- Inf
  }
  columns$centre <- centres[[paste0(name, "_centre")]][found$group] %||% (0 * found$group)
  vctrs::data_frame(!!!columns, !!!found[c("group", "series")], score = name)
}
