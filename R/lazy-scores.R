# The metrics and tests that are the mean of a score, from one scan for each series.

# A score for the outcome `y`, and the cases that count toward it.
sql_score <- function(name, y, threshold, input) {
  engine <- input$lazy$engine
  right <- sprintf(
    "(CASE WHEN p >= %s THEN %s ELSE 1 - %s END)",
    sql_number(threshold),
    y,
    y
  )
  chance <- sprintf("(CASE WHEN %s = 1 THEN p ELSE 1 - p END)", y)
  list(
    score = switch(
      name,
      outcome = y,
      prediction = "p",
      gap = sprintf("(%s - p)", y),
      squared_gap = sprintf("(%s)", sql_product(engine, rep(sprintf("(%s - p)", y), 2))),
      spiegelhalter = sprintf("((%s - p) * (1 - 2 * p))", y),
      log_loss = if (has_remote_logits(input)) {
        sql_softplus(sprintf("((1 - 2 * %s) * z)", y), engine)
      } else {
        sql_surprise(chance, engine)
      },
      right
    ),
    counted = switch(name, sensitivity = y, specificity = sprintf("(1 - %s)", y))
  )
}

# Some engines refuse the log of 0, so impossible outcomes are counted apart.
sql_surprise <- function(chance, engine) {
  sprintf("(CASE WHEN %s > 0 THEN -%s(%s) ELSE 0 END)", chance, engine$ln, chance)
}

# log(1 + exp(x)), with no exponent that an engine would refuse.
sql_softplus <- function(x, engine) {
  sprintf(
    "(CASE WHEN %1$s > 40 THEN %1$s WHEN %1$s < -40 THEN 0 ELSE %2$s(1 + EXP(%1$s)) END)",
    x,
    engine$ln
  )
}

# A classifier's own score, and its mean if the probabilities are right.
sql_class_score <- function(name, engine) {
  switch(
    name,
    accuracy = list(score = "y", expected = "p"),
    squared_gap = list(score = "(1 - 2 * q + squares)", expected = "(1 - squares)"),
    log_loss = list(score = sql_surprise("q", engine), expected = "entropy")
  )
}

score_aggregates <- function(input, name, threshold) {
  own <- (if (is_classifier(input)) sql_class_score(name, input$lazy$engine)) %||%
    sql_score(name, "y", threshold, input)
  centred <- input$outcome == "numbers" && name != "squared_gap"
  distance <- if (centred) sprintf("(%s - %s_centre)", own$score, name) else own$score
  powers <- Map(\(j, k) sql_powers(input, j, 0:k, distance, own$counted), 0:3, c(0, 3, 2, 3))
  aggregates <- c(n = sql_power(input, 0), unlist(powers))
  if (!is.null(own$expected)) {
    aggregates <- c(
      aggregates,
      null_weight = sql_power(input, 1),
      null_total = sql_weighted(input, own$expected),
      impossible = if (name == "log_loss") "SUM(CASE WHEN q = 0 THEN 1 ELSE 0 END)"
    )
  } else if (input$outcome == "events") {
    yes <- sql_score(name, "1", threshold, input)
    no <- sql_score(name, "0", threshold, input)
    expected <- \(yes, no) {
      product <- \(...) sql_product(input$lazy$engine, c(...))
      sql_weighted(input, sprintf("(%s + %s)", product("p", yes), product("(1 - p)", no)))
    }
    change <- sprintf("(%s - %s)", yes$score, no$score)
    aggregates <- c(
      aggregates,
      null_weight = expected(yes$counted, no$counted),
      null_total = expected(unlist(yes), unlist(no)),
      null_variance = if (name == "spiegelhalter") {
        sql_weighted(input, c("p * (1 - p)", change, change))
      },
      impossible = if (name == "log_loss" && !has_remote_logits(input)) {
        "SUM(CASE WHEN p = 1 - y THEN 1 ELSE 0 END)"
      }
    )
  }
  set_names(aggregates, paste(name, names(aggregates)))
}

# What `core_summed_statistics()` needs for a request.
lazy_sums <- function(input, request) {
  names <- unique(unlist(records(request$names)$scores))
  segments <- if (any(uses_part(request$names, "Bins"))) lazy_segments(input, list(request$rule))
  scores <- if (length(names) > 0) lazy_scores(input, names, request$threshold)
  list(
    segments = segments,
    ends = if (!is.null(segments)) task_ends(segments),
    scores = scores[scores$score != "weighting", ],
    weighting = if (!is.null(input$weights)) scores[scores$score == "weighting", ]
  )
}

lazy_scores <- function(input, names, threshold) {
  aggregates <- unlist(lapply(names, \(name) score_aggregates(input, name, threshold)))
  if (!is.null(input$weights)) {
    event <- if (input$outcome == "events") "y" else "0"
    weighting <- c(sql_weighting(input), sql_spread(input, "y", event))
    aggregates[paste("weighting", names(weighting))] <- weighting
    names <- c(names, "weighting")
  }
  moments <- lapply(cli::cli_progress_along(input$series, "Scanning the table"), function(index) {
    series <- input$series[[index]]
    y <- group_mean(input, series$truth)
    p <- group_mean(input, series$estimate)
    centres <- list(outcome_centre = y, prediction_centre = p, gap_centre = y - p)
    rows <- remote_rows(input, series, any(names %in% c("squared_gap", "log_loss")))
    joined <- join_groups(
      input,
      rows,
      c(list(id = seq_along(y)), lapply(centres, sql_number))
    )
    found <- run_aggregates(
      input$lazy$engine,
      c(aggregates, rows$checksums),
      sql_subquery(joined$query),
      c(id = "id"),
      joined$with
    )
    cases <- sum(found[[paste(names[[1]], "n")]])
    if (anyNA(found$id)) {
      stop_table_changed(input$call)
    }
    check_totals(input, series, cases, found)
    if (cases > 0) {
      vctrs::vec_rbind(
        !!!lapply(names, score_moments, found, index, if (input$outcome == "numbers") centres)
      )
    }
  })
  check_top_labels(input, vapply(moments, \(x) sum(x$n[x$score == names[[1]]]), 0))
  vctrs::vec_rbind(!!!moments)
}

score_moments <- function(name, found, series, centres) {
  columns <- found[startsWith(names(found), paste0(name, " "))]
  names(columns) <- sub(".* ", "", names(columns))
  group <- as.integer(found$id)
  if (!is.null(columns$impossible)) {
    columns$w1d1[columns$impossible > 0] <- Inf
  }
  columns$centre <- centres[[paste0(name, "_centre")]][group] %||% numeric(length(group))
  vctrs::data_frame(!!!columns, group = group, series = series, score = name)
}
