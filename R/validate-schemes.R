# Cross-validation and the bootstrap. A round is one repeat or one resample of every group. A scheme
# is a list of:
#
# fits       function(round), the number of fits for each group in that round
# draw       function(group, fits), which gives a function from a fit's number to its `train` and
#            any `test` part
# score      function(fits, request), the `scores` and `curves` of a batch's successful fits
# check      function(fits, request), which refuses a model that the scheme does not suit
# correct    function(apparent, curves), the `predicted` and `gap` of one corrected curve
# describe   function(rounds), for the header

# A batch of rounds is scored once it holds this many predictions.
batch_predictions <- 5e5
# The model is checked after this many fits.
fits_before_check <- 25

# A seed for each round.
draw_rounds <- function(rounds) {
  sample.int(.Machine$integer.max, rounds)
}

run_resamples <- function(sample, model, scheme, seeds, request) {
  total <- sum(scheme$fits(1)) + sum(scheme$fits(2)) * (length(seeds) - 1)
  tick <- track_progress("Refitting", total)
  batches <- waiting <- list()
  is_checked <- FALSE
  held <- 0
  for (round in seq_along(seeds)) {
    waiting[[length(waiting) + 1]] <- fit_round(sample, model, scheme, round, seeds[[round]], tick)
    held <- held + length(sample$predictions)
    is_due <- held >= batch_predictions || round == length(seeds)
    if (!is_checked && (is_due || round * max(scheme$fits(1)) >= fits_before_check)) {
      fits <- succeeded(unlist(waiting, recursive = FALSE))
      is_checked <- length(fits) > 0
      if (is_checked) scheme$check(fits, request)
    }
    if (is_due) {
      fits <- unlist(waiting, recursive = FALSE)
      batches[[length(batches) + 1]] <- score_batch(fits, sample, scheme, request)
      waiting <- list()
      held <- 0
    }
  }
  bound <- \(name) vctrs::vec_rbind(!!!lapply(batches, `[[`, name))
  fits <- bound("fits")
  if (!anyNA(fits$error)) {
    fail(
      "{.arg model} failed on every resample.",
      sample$call,
      x = if (is.null(batches[[1]]$cause)) "In the first, {fits$error[[1]]}.",
      parent = batches[[1]]$cause
    )
  }
  curves <- corrected_curves(sample, scheme, bound("curves"), request)
  list(scores = bound("scores"), fits = fits, curves = curves)
}

fit_round <- function(sample, model, scheme, round, seed, tick) {
  counts <- scheme$fits(round)
  groups <- which(counts > 0)
  # A model that sets a seed of its own must not make every round the same.
  set.seed(seed)
  draws <- lapply(groups, \(index) scheme$draw(sample$groups[[index]], counts[[index]]))
  fits <- vector("list", sum(counts))
  done <- 0
  for (i in seq_along(groups)) {
    group <- sample$groups[[groups[[i]]]]
    for (k in seq_len(counts[[groups[[i]]]])) {
      parts <- draws[[i]](k)
      train <- part_data(group, parts$train)
      test <- if (is.null(parts$test)) group$data else part_data(group, parts$test)
      done <- done + 1
      fits[[done]] <- c(
        try_fit(model, train, test, sample),
        parts,
        group = groups[[i]],
        round = round
      )
      tick()
    }
  }
  fits
}

succeeded <- function(fits) {
  fits[is.na(vapply(fits, .subset2, "", "error"))]
}

score_batch <- function(fits, sample, scheme, request) {
  unpredicted <- function(fit) {
    if (!anyNA(fit$predictions)) {
      return(0)
    }
    rows <- sample$groups[[fit$group]]$rows[fit$test$at %||% TRUE]
    sum(is.na(fit$predictions) & !is.na(sample$predictions[rows, ]))
  }
  log <- vctrs::data_frame(
    group = factor(vapply(fits, .subset2, 0L, "group"), seq_along(sample$groups)),
    error = vapply(fits, .subset2, "", "error"),
    warning = vapply(fits, .subset2, "", "warning"),
    unpredicted = vapply(fits, unpredicted, 0)
  )
  found <- if (anyNA(log$error)) scheme$score(succeeded(fits), request)
  c(found, list(fits = log, cause = if (length(fits) > 0) fits[[1]]$cause))
}

# A row for each point of each group's and series' apparent and corrected curve.
corrected_curves <- function(sample, scheme, resampled, request) {
  apparent <- vctrs::new_data_frame(study_curves(sample$study, request))
  keys <- c("group", "series")
  tasks <- vctrs::vec_unique(vctrs::vec_rbind(
    apparent[keys],
    resampled[names(resampled) %in% keys]
  ))
  rows_by_task <- function(curves) {
    task <- if (nrow(curves) > 0) vctrs::vec_match(curves[keys], tasks)
    split(seq_len(nrow(curves)), factor(task, seq_len(nrow(tasks))))
  }
  bounds <- sample$study$bounds
  points <- function(task, own, others) {
    own <- lapply(vec_slice(apparent, own), unlist)
    corrected <- if (length(others) > 0) scheme$correct(own, vec_slice(resampled, others))
    predicted <- as.double(c(own$predicted, corrected$predicted))
    vctrs::data_frame(
      !!!vec_slice(tasks, task),
      is_corrected = seq_along(predicted) > length(own$predicted),
      predicted = predicted,
      observed = pmin(pmax(predicted + c(own$gap, corrected$gap), bounds[[1]]), bounds[[2]])
    )
  }
  curves <- Map(points, seq_len(nrow(tasks)), rows_by_task(apparent), rows_by_task(resampled))
  curves <- vctrs::vec_rbind(!!!curves)
  vec_slice(curves, !is.na(curves$observed))
}

cross_validation <- function(sample, folds) {
  units <- vapply(sample$groups, \(group) as.double(group$units), 0)
  # A fold of a few clusters lacks the differences between the others, which a model may rank well.
  ranks_within <- is.null(sample$study$cluster) || all(units[units > 0] >= 10 * folds)
  # Leaving out one at a time gives the same folds in every round.
  fits <- \(round) ifelse(units > folds, folds, units * (round == 1))
  describe <- function(rounds) {
    unit <- unit_noun(sample$study)
    ways <- c(
      if (any(units > folds)) paste(count_of(rounds, "repeat"), "of", count_of(folds, "fold")),
      if (any(units > 0 & units <= folds)) paste("leaving out each", unit, "once")
    )
    ways <- paste(ways, collapse = " or, in small groups, ")
    paste0("cross-validation, ", ways, if (!ranks_within) ", with ranking across the folds")
  }
  list(
    fits = fits,
    draw = draw_folds,
    score = \(fits, request) score_folds(fits, sample, request, ranks_within),
    check = \(fits, request) NULL,
    correct = function(apparent, curves) {
      at <- common_grid(curves$predicted)
      list(predicted = at, gap = mean_gap_at(curves, at))
    },
    describe = describe
  )
}

score_folds <- function(fits, sample, request, ranks_within) {
  group <- vapply(fits, .subset2, 0L, "group")
  repeats <- group_ids(group, vapply(fits, .subset2, 0L, "round"))
  pieces <- lapply(fits, \(fit) new_piece(sample$groups[[fit$group]], fit$test, fit$predictions))
  pooled <- stack_pieces(sample, pieces, repeats)
  of_repeats <- function(table) {
    table$group <- group[match(table$set, repeats)]
    table
  }
  is_ranking <- ranks_within & request$names %in% ranking_metrics
  scores <- if (!all(is_ranking)) {
    of_repeats(score_stack(pooled, sample, request, request$names[!is_ranking]))
  }
  if (any(is_ranking)) {
    within <- score_stack(stack_pieces(sample, pieces), sample, request, request$names[is_ranking])
    within$group <- group[within$set]
    within$reason[within$reason == "one_outcome"] <- "one_outcome_in_fold"
    scores <- vctrs::vec_rbind(scores, within)
  }
  list(scores = scores, curves = of_repeats(stack_curves(pooled, sample, request)))
}

ranking_metrics <- c("auc", "concordance", "gini")

bootstrap <- function(sample, model) {
  fits <- vapply(sample$groups, \(group) as.double(group$units > 0), 0)
  list(
    fits = \(round) fits,
    draw = function(group, fits) {
      parts <- draw_bootstrap(group)
      \(k) parts
    },
    score = \(fits, request) score_bootstraps(fits, sample, request),
    check = function(fits, request) {
      check_predicts_test(fits, sample)
      check_not_memorised(fits, sample, model, request)
    },
    correct = function(apparent, curves) {
      at <- apparent$predicted
      if (length(at) > 0) {
        gap_of <- \(rows) mean_gap_at(vec_slice(curves, rows), at)
        list(predicted = at, gap = apparent$gap - gap_of(curves$is_own) + gap_of(!curves$is_own))
      }
    },
    describe = \(rounds) paste("optimism bootstrap,", count_of(rounds, "resample"))
  )
}

# Each fit's predictions for the part of its group that `part_of(fit)` gives, or else for all of it.
bootstrap_pieces <- function(fits, sample, part_of = NULL) {
  lapply(fits, function(fit) {
    group <- sample$groups[[fit$group]]
    if (is.null(part_of)) {
      return(list(rows = group$rows, predictions = fit$predictions))
    }
    part <- part_of(fit)
    new_piece(group, part, fit$predictions[part$at, , drop = FALSE])
  })
}

# The fits on their own resamples, then on the data, then on any `others`.
stack_bootstraps <- function(fits, sample, others = NULL) {
  own <- bootstrap_pieces(fits, sample, \(fit) fit$train)
  stack_pieces(sample, c(own, bootstrap_pieces(fits, sample), others))
}

score_bootstraps <- function(fits, sample, request) {
  group <- vapply(fits, .subset2, 0L, "group")
  stack <- stack_bootstraps(fits, sample)
  table <- score_stack(stack, sample, request)
  scores <- vec_slice(table, table$set > length(fits))
  scores$set <- scores$set - length(fits)
  keys <- c("set", "series", "name")
  own <- vec_slice(table, vctrs::vec_match(scores[keys], table[keys]))
  scores$value <- own$value - scores$value
  scores$reason <- ifelse(nzchar(scores$reason), scores$reason, own$reason)
  scores$group <- group[scores$set]

  # One curve through all the resamples costs far less than one through each.
  stack <- regroup(stack, c(group, group + length(sample$groups)))
  curves <- stack_curves(stack, sample, request)
  curves$is_own <- curves$set <= length(sample$groups)
  curves$group <- (curves$set - 1L) %% length(sample$groups) + 1L
  list(scores = scores, curves = curves)
}

# A resample has as many rows as the data, so the fitted values of `train` would pass for
# predictions of `test`. They show themselves by repeating just where the resample does.
check_predicts_test <- function(fits, sample) {
  follows_train <- function(fit) {
    at <- fit$train$at
    if (length(at) != nrow(fit$predictions)) {
      return(FALSE)
    }
    repeats <- \(x) isTRUE(all.equal(x, x[match(at, at)], tolerance = 1e-10))
    apparent <- sample$predictions[sample$groups[[fit$group]]$rows, 1]
    repeats(fit$predictions[, 1]) && !repeats(apparent)
  }
  if (is.null(Find(Negate(follows_train), fits))) {
    fail(
      "{.arg model} returns predictions for the rows of {.code train}, not of {.code test}.",
      sample$call,
      i = "Give {.code test} to {.fn predict}, as its {.arg newdata}."
    )
  }
}

# The correction takes the data, 63% of which a fit has seen, for new cases. A model that memorises
# does far worse outside the resample. So does a small regression, for want of cases, and a short
# cross-validation tells the two apart.
check_not_memorised <- function(fits, sample, model, request) {
  study <- sample$study
  request$names <- if (study$outcome$is_probability) "brier" else "mse"
  size <- length(fits)
  outside <- bootstrap_pieces(fits, sample, \(fit) fit$outside())
  scores <- score_stack(stack_bootstraps(fits, sample, outside), sample, request)
  scores$group <- vapply(fits, .subset2, 0L, "group")[(scores$set - 1) %% size + 1]
  # For each model.
  mean_error <- function(table, rows = TRUE) {
    rows <- rows & !is.na(table$value) & table$group %in% scores$group
    total <- \(x) sum_into(x[rows], series_models(study)[table$series[rows]], length(study$models))
    total(table$value * table$cases) / total(table$cases)
  }
  errors <- lapply(0:2, \(kind) mean_error(scores, (scores$set - 1) %/% size == kind))
  corrected <- mean_error(compute_statistics(study, request)) + errors[[2]] - errors[[1]]
  is_suspect <- corrected < 0.8 * errors[[3]]
  if (!any(is_suspect, na.rm = TRUE)) {
    return(NULL)
  }
  folds <- run_resamples(sample, model, cross_validation(sample, 10), draw_rounds(3), request)
  crossed <- mean_error(folds$scores)
  # The comparison is noisy on few units.
  units <- sum(vapply(sample$groups, \(group) as.double(group$units), 0))
  for (i in which(is_suspect & corrected < (0.8 - 2.5 / units) * crossed)) {
    fail(
      "The bootstrap would flatter {list_values(names(study$models)[[i]])}, which memorises its
       cases.",
      sample$call,
      x = "Its mean squared error would be corrected to {format_number(corrected[[i]])}, but is
           {format_number(errors[[3]][[i]])} outside the resamples and
           {format_number(crossed[[i]])} by cross-validation.",
      i = "Use {.code method = \"cv\"}."
    )
  }
}
