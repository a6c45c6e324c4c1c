# A report's conclusion in plain words. It claims only what an interval shows.

# A list of `parts`, each with a `name`, a `headline` and `findings`; an `overview` if they are
# many; and the `caveats` for all.
report_conclusion <- function(report) {
  claims <- report_claims(report)
  models <- name_keys(report$keys["model"], report$study)
  tasks <- seq_along(models)
  parts <- if (length(tasks) <= 6) {
    lapply(tasks, conclude_task, claims, report)
  } else if (count_distinct(models) <= 6) {
    sets <- split(tasks, factor(models, unique(models)))
    unname(Map(conclude_tasks, sets, names(sets), MoreArgs = list(claims, report)))
  } else {
    list(conclude_tasks(tasks, "All models", claims, report))
  }
  overview <- if (length(parts) > 2) headline_of_many(claims, telling_keys(report$keys), report)
  list(overview = overview, parts = parts, caveats = conclusion_caveats(report))
}

# What is shown of each task. "open" is an interval that shows nothing, and NA is no interval.
report_claims <- function(report) {
  side <- function(metric, null, below, above) {
    found <- report$estimates[[metric]]
    if (is.null(found)) {
      return(rep(NA_character_, nrow(report$tasks)))
    }
    # An interval of no width must not turn rounding into a finding.
    slack <- 1e-12 * if (metric %in% c("mean_gap", "ece")) abs(report$tasks$predicted) else 1
    c("open", below, above)[1 + (found$high < null - slack) + 2 * (found$low > null + slack)]
  }
  outcome <- report$study$outcome
  ranked_by <- if (outcome$is_probability) {
    list("auc", 0.5)
  } else {
    list(if (outcome$is_rate) "gini" else "slope", 0)
  }
  claims <- vctrs::data_frame(
    average = side("mean_gap", 0, "too high on average", "too low on average"),
    spread = side("slope", 1, "too extreme", "too timid"),
    bins = side("ece", 0, "open", "off in some ranges"),
    ranking = side(ranked_by[[1]], ranked_by[[2]], "backwards", "better than chance"),
    verdict = NA_character_
  )
  # A negative slope is no matter of degree.
  claims$spread[side("slope", 0, "backwards", "open") %in% "backwards"] <- "backwards"
  if (!is.null(report$verdict)) {
    claims$verdict[task_of(report$verdict, report$tasks)] <- as.character(report$verdict$verdict)
  }
  claims
}

faults_of <- function(claims) {
  faults <- c(claims$average, claims$spread, claims$ranking[claims$ranking %in% "backwards"])
  faults <- setdiff(faults, c("open", NA))
  if (length(faults) > 0) faults else setdiff(claims$bins, c("open", NA))
}

conclude_task <- function(task, claims, report) {
  claims <- vec_slice(claims, task)
  found <- lapply(report$estimates, vec_slice, task)
  faults <- faults_of(claims)
  headline <- if (length(faults) > 0) {
    start <- if (claims$verdict %in% "good enough") "Within that, the" else "The"
    paste0(start, " predictions are ", join_words(faults), ".")
  } else if (is.na(claims$average) && is.na(claims$spread)) {
    "The data is not enough to judge the predictions."
  } else if (claims$verdict %in% c("good enough", "not good enough")) {
    NULL
  } else {
    "The data shows no clear fault in the predictions, which does not prove them right."
  }
  study <- report$study
  findings <- c(
    `On average` = say_average(claims$average, found$mean_gap, report$tasks$predicted[task], study),
    Spread = say_spread(claims$spread, found$slope),
    `By range` = say_bins(claims$bins, found$ece, study),
    Ranking = say_ranking(claims$ranking, found, study),
    `Acting on it` = say_decisions(report$decisions[report$decisions$task == task, ])
  )
  list(
    name = paste0(report$tasks$name[task], " (", count_of(report$tasks$cases[task], "case"), ")"),
    headline = paste(c(say_verdict(claims$verdict, report), headline), collapse = " "),
    findings = findings
  )
}

say_verdict <- function(verdict, report) {
  if (!is.na(verdict)) {
    wording <- switch(
      verdict,
      "good enough" = "Good enough: in every range of predictions the mean gap is within %s.",
      "not good enough" = "Not good enough: in some range of predictions the mean gap is over %s.",
      "Can't tell whether the gaps between predictions and outcomes are all within %s."
    )
    sprintf(wording, say_tolerance(report))
  }
}

say_tolerance <- function(report) {
  tolerance <- report$tolerance
  if (tolerance$is_relative) {
    describe_gap(tolerance$size, tolerance)
  } else {
    say_gap(tolerance$size, report$study, 6)
  }
}

say_average <- function(claim, gap, predicted, study) {
  if (is.na(gap$value)) {
    return("The observed average could not be estimated.")
  }
  means <- c(predicted, predicted + gap$value)
  is_risk <- study$outcome$is_probability
  means <- paste0(say_pair(if (is_risk) 100 * round(means, 14) else means, 3), if (is_risk) "%")
  wording <- if (is_classifier(study)) {
    "The classifier was %s confident, and right %s of the time."
  } else if (!is.null(study$exposure)) {
    "Per unit of exposure, the prediction was %s, against %s observed."
  } else if (study$type == "ordinal") {
    "The mean predicted chance of this level or higher was %s, against %s observed."
  } else {
    "The mean prediction was %s, against %s observed."
  }
  ends <- abs(c(gap$low, gap$high))
  by <- function(side) {
    range <- say_pair(sort(ends) * if (is_risk) 100 else 1, 2)
    unit <- if (is_risk) " percentage points" else ""
    if (all(is.finite(ends))) {
      sprintf("That is too %s by %s to %s%s.", side, range[[1]], range[[2]], unit)
    } else {
      sprintf("That is too %s by at least %s.", side, say_gap(min(ends), study))
    }
  }
  judgement <- switch(
    claim %|% "unknown",
    "too high on average" = by("high"),
    "too low on average" = by("low"),
    open = sprintf(
      "The predictions could be too high by up to %s, or too low by up to %s.",
      say_gap(ends[[1]], study),
      say_gap(ends[[2]], study, unit = FALSE)
    ),
    "There is no interval to say whether the difference is chance."
  )
  paste(sprintf(wording, means[[1]], means[[2]]), judgement)
}

say_spread <- function(claim, slope) {
  if (is.null(slope)) {
    return(NULL)
  }
  if (is.na(claim)) {
    return("Whether the predictions are too extreme or too timid could not be judged.")
  }
  judgement <- switch(
    claim,
    "too extreme" = "The predictions differ more from case to case than the outcomes bear out.",
    "too timid" = "The outcomes differ more from case to case than the predictions say.",
    backwards = "Higher predictions go with lower outcomes.",
    "The data does not show that the predictions are too extreme or too timid."
  )
  paste0(judgement, " The slope is ", say_estimate("slope", slope), ", where 1 is ideal.")
}

say_estimate <- function(metric, found) {
  format_estimates(vctrs::data_frame(
    metric = metric,
    estimate = found$value,
    conf_low = found$low,
    conf_high = found$high
  ))
}

say_bins <- function(claim, ece, study) {
  if (claim %in% "off in some ranges") {
    paste0(
      "Among cases with like predictions, the average outcome is typically missed by at least ",
      say_gap(ece$low, study),
      "."
    )
  }
}

say_ranking <- function(claim, found, study) {
  if (is.na(claim)) {
    return(if (!is.null(found$auc %||% found$gini)) "How well it ranks cases could not be judged.")
  }
  if (is.null(found$auc)) {
    judgement <- switch(
      claim,
      backwards = "Cases with higher predictions have lower outcomes.",
      open = "The data does not show that cases with higher predictions have higher outcomes.",
      "Cases with higher predictions do have higher outcomes."
    )
    gini <- if (!is.null(found$gini)) {
      paste0("The Gini index is ", say_estimate("gini", found$gini), ", where 0 is chance.")
    }
    return(paste(c(judgement, gini), collapse = " "))
  }
  pair <- if (is_classifier(study)) {
    "Of a right and a wrong answer, it is more confident of the right one"
  } else if (study$type == "ordinal") {
    "Of two cases, one at this level or higher and one below it, it rates the first higher"
  } else {
    "Of two cases, one with the event and one without, it rates the first higher"
  }
  shares <- say_percent(unlist(found$auc), 3)
  judgement <- switch(claim, backwards = "worse", open = "not shown to be better", "better")
  sprintf(
    "%s %s of the time (%s to %s). That is %s than the 50%% of a coin toss.",
    pair,
    shares[[1]],
    shares[[2]],
    shares[[3]],
    judgement
  )
}

say_decisions <- function(decisions) {
  if (is.null(decisions)) {
    return(NULL)
  }
  at <- \(holds) say_run(decisions$threshold, holds)
  sentences <- c(
    if (any(decisions$is_better)) {
      paste0(
        "Treating by these predictions is shown to beat treating everyone or no one if the risk ",
        "at which you would treat is ",
        at(decisions$is_better),
        "."
      )
    } else {
      "Treating by these predictions is not shown to beat both treating everyone and no one."
    },
    if (any(decisions$seems & !decisions$is_better)) {
      paste0(
        "By the estimates alone, which may be chance, it is ahead if you would treat at a risk of ",
        at(decisions$seems),
        "."
      )
    },
    if (any(decisions$is_worse)) {
      paste0(
        "It is shown to do worse than one of those at a threshold of ",
        at(decisions$is_worse),
        "."
      )
    }
  )
  paste(sentences, collapse = " ")
}

# Such as "5% to 20%": the longest run of the rising `thresholds` at which something `holds`.
say_run <- function(thresholds, holds) {
  runs <- rle(holds)
  longest <- which.max(runs$lengths * runs$values)
  last <- cumsum(runs$lengths)[[longest]]
  ends <- say_percent(thresholds[unique(c(last - runs$lengths[[longest]] + 1, last))], 4)
  paste0(paste(ends, collapse = " to "), if (sum(runs$values) > 1) " (and some other thresholds)")
}

# Many tasks are counted, and the first few with each finding are named.
conclude_tasks <- function(tasks, name, claims, report) {
  claims <- vec_slice(claims, tasks)
  keys <- telling_keys(vec_slice(report$keys, tasks))
  names <- name_keys(keys, report$study)
  tally <- function(claim, open = NULL) {
    if (all(is.na(claim))) {
      return(NULL)
    }
    kinds <- sort(setdiff(claim, c(NA, "open")))
    counts <- vapply(kinds, \(kind) say_whose(kind, names, claim %in% kind), "")
    as_sentences(c(
      counts,
      if ("open" %in% claim) paste(open, "in", format_count(sum(claim %in% "open"))),
      if (anyNA(claim)) say_whose("could not be judged", names, is.na(claim))
    ))
  }
  shown <- \(holds) tasks %in% report$decisions$task[holds]
  findings <- c(
    Verdict = tally(claims$verdict),
    `On average` = tally(claims$average, "not shown to be too high or too low"),
    Spread = tally(claims$spread, "not shown to be too extreme or too timid"),
    `By range` = if (!all(claims$bins %in% c("open", NA))) tally(claims$bins, "not shown to be so"),
    Ranking = tally(claims$ranking, "not shown to be better than chance"),
    `Acting on it` = if (!is.null(report$decisions)) {
      better <- "better at some thresholds than treating everyone or no one"
      worse <- shown(report$decisions$is_worse)
      paste(
        c(
          tally(ifelse(shown(report$decisions$is_better), better, "open"), "no gain is shown"),
          if (any(worse)) as_sentences(say_whose("worse at some thresholds", names, worse))
        ),
        collapse = " "
      )
    }
  )
  list(name = name, headline = headline_of_many(claims, keys, report), findings = findings)
}

telling_keys <- function(keys) {
  keys[vapply(keys, count_distinct, 0) > 1 | nrow(keys) == 1]
}

headline_of_many <- function(claims, keys, report) {
  nouns <- c(model = "models", class = "classes", horizon = "horizons")[names(keys)] %|% "groups"
  noun <- join_words(unique(nouns))
  all <- paste(format_count(nrow(claims)), if (count_distinct(nouns) > 1) "combinations of")
  all <- paste(trimws(all), noun)
  faulty <- sum(lengths(lapply(vctrs::vec_chop(claims), faults_of)) > 0)
  sentences <- c(
    if (!is.null(report$verdict)) {
      counts <- table(factor(claims$verdict, c("good enough", "not good enough", "can't tell")))
      sprintf(
        "With gaps of up to %s allowed, the verdict is %s of %s.",
        say_tolerance(report),
        join_words(sprintf("\"%s\" for %s", names(counts), format_count(counts))[counts > 0]),
        all
      )
    },
    if (faulty > 0) {
      sprintf("The predictions show a fault in %s of %s.", format_count(faulty), all)
    } else if (all(is.na(claims$average) & is.na(claims$spread))) {
      "The data is not enough to judge the predictions."
    } else if (is.null(report$verdict)) {
      sprintf("No clear fault shows in any of %s, which does not prove the predictions right.", all)
    }
  )
  paste(sentences, collapse = " ")
}

say_whose <- function(finding, names, holds) {
  if (all(holds)) {
    return(paste(finding, "in all"))
  }
  sprintf("%s in %s (%s)", finding, format_count(sum(holds)), list_values(names[holds], 8))
}

conclusion_caveats <- function(report) {
  tasks <- nrow(report$tasks)
  c(
    paste0(
      "These findings rest on ",
      say_percent(report$level, 6),
      " confidence intervals",
      if (tasks > 1) {
        paste0(
          ", widened to hold for ",
          if (tasks == 2) "both" else paste("all", format_count(tasks)),
          " sets of predictions at once, so they are wider than those in the table"
        )
      },
      "."
    ),
    if (is.null(report$verdict)) {
      "No tolerance was set, so this does not say whether the gaps are small enough to accept."
    } else if (tasks > 1) {
      "Each verdict is judged on its own, so among many a few may be wrong by chance."
    },
    if (count_distinct(report$keys$model) > 1) "The models are not tested against each other.",
    "The findings hold for cases like these, and flatter a model that was fitted to them."
  )
}

say_number <- function(x, digits = 3, ...) {
  mark <- if (getOption("OutDec") == ".") "," else ""
  format_number(x, digits, big.mark = mark, scientific = 6, ...)
}

# Two numbers with so many `digits`, or up to two more if that tells them apart.
say_pair <- function(x, digits) {
  apart <- floor(log10(max(abs(x)))) - floor(log10(abs(diff(x)))) + 1
  digits <- if (is.finite(apart)) min(max(digits, apart), digits + 2) else digits
  decimals <- digits - 1 - floor(log10(abs(x)))
  decimals <- ifelse(is.finite(decimals) & decimals < 10, pmax(decimals, 0), 0)
  vapply(1:2, \(i) say_number(x[[i]], digits, nsmall = decimals[[i]]), "")
}

say_percent <- function(x, digits = 3) {
  paste0(say_number(100 * x, digits), "%")
}

say_gap <- function(gap, study, digits = 2, unit = TRUE) {
  if (!is.finite(gap)) {
    return("any amount")
  }
  if (!study$outcome$is_probability) {
    return(say_number(gap, digits + 1))
  }
  points <- say_number(100 * gap, digits)
  paste0(points, if (unit) " percentage point", if (unit && points != "1") "s")
}

join_words <- function(words) {
  if (length(words) < 2) {
    return(words)
  }
  paste(paste(utils::head(words, -1), collapse = ", "), "and", words[[length(words)]])
}
