# The scans behind the intercept and the slope (core/src/model/summed.rs).
#
# In the SQL, `t` is the prediction on the scale of the link, and `kept` is 0 if that is infinite.

# The `cells`, the `scans` of the likelihood, and what the errors need: `stretches` and `leverages`.
lazy_fits <- function(study, request) {
  study <- revise_study(study, along = NULL)
  targets <- fit_targets[fit_targets %in% request$names & !is_log_ratio(fit_targets, study)]
  fits <- list(cells = scan_fit_cells(study))
  needs_terms <- request$details && !(study$outcome$is_binary && is_simple(study))
  stretches <- if (needs_terms && !study$outcome$is_binary) lazy_stretches(study)
  fits$stretches <- stretches$moments
  repeat {
    plan <- vctrs::new_data_frame(from_core(core_next_scan(study, fits, request), study$call))
    if (!any(plan$is_fitting == 1)) {
      break
    }
    fits$scans <- vctrs::vec_rbind(fits$scans, scan_likelihood(study, plan, unique(names(targets))))
  }
  if (needs_terms) {
    fits$leverages <- scan_leverages(study, plan, targets, stretches$cuts)
  }
  fits
}

# In the core's order, each named for its fit.
fit_targets <- c(offset = "intercept", line = "slope", line = "joint_intercept")

# One data frame of the `aggregates`. `values` has a row for each task, and numbers for the SQL.
scan_tasks <- function(study, aggregates, values, keys = NULL, steps = NULL) {
  of_series <- function(series) {
    own <- vec_slice(values, values$series == series$position)
    rows <- match(seq_len(group_count(study)), own$group)
    numbers <- own[setdiff(names(own), c("group", "series"))]
    lapply(numbers, \(x) pmin(replace(x[rows], is.na(x[rows]), 1e300), 1e300))
  }
  series <- Map(\(series, i) c(series, position = i), study$series, seq_along(study$series))
  study <- revise_study(study, series = series)
  scans <- scan_series(study, aggregates, of_series, keys, has_remote_logits(study), steps)
  found <- vctrs::vec_rbind(!!!lapply(scans, vctrs::new_data_frame))
  found[names(keys)] <- lapply(found[names(keys)], as.double)
  found
}

all_tasks <- function(study) {
  expand.grid(group = seq_len(group_count(study)), series = seq_along(study$series))
}

# `scale` is its step for `t` and `kept`, and `apply` does the same in R. `terms` gives a case's
# log-likelihood, residual, information and, for events, chance at the linear predictor `eta`.
lazy_family <- function(study) {
  engine <- study$database$engine
  if (study$outcome$is_rate) {
    terms <- function(eta) {
      mean <- sql_exp(eta, engine, most = 300)
      c(value = sprintf("y * %s - %s", eta, mean), r = paste("y -", mean), v = mean)
    }
    return(list(scale = c(t = sprintf("%s(p)", engine$ln), kept = "1"), apply = log, terms = terms))
  }
  if (!study$outcome$is_binary) {
    terms <- function(eta) {
      residual <- sprintf("(y - %s)", eta)
      square <- sql_product(engine, c(residual, residual))
      c(value = sprintf("-0.5 * %s", square), r = residual, v = "1")
    }
    return(list(scale = c(t = "p", kept = "1"), apply = identity, terms = terms))
  }
  inside <- "CASE WHEN p > 0 AND p < 1 THEN %s ELSE 0 END"
  scale <- if (has_remote_logits(study)) {
    c(t = "z", kept = "1")
  } else {
    c(t = sprintf(inside, sprintf("%s(p / (1 - p))", engine$ln)), kept = sprintf(inside, 1))
  }
  terms <- function(eta) {
    # The odds of the less likely outcome.
    odds <- sprintf("EXP(-%s(ABS(%s), 150))", engine$least, eta)
    chance <- \(side) sprintf("(CASE WHEN %s > 0 THEN 1 ELSE %s END / (1 + %2$s))", side, odds)
    against <- sprintf("((1 - 2 * y) * %s)", eta)
    c(
      value = paste0("-", sql_softplus(against, engine)),
      r = paste("(2 * y - 1) *", chance(against)),
      v = sprintf("%1$s / (1 + %1$s) / (1 + %1$s)", odds),
      f = chance(eta)
    )
  }
  list(scale = scale, apply = \(p) stats::qlogis(pmin(pmax(p, 1e-15), 1 - 1e-15)), terms = terms)
}

# The cells are narrowest at the mean prediction, and widen in proportion to the distance from it.
scan_fit_cells <- function(study) {
  database <- study$database
  engine <- database$engine
  family <- lazy_family(study)
  place <- function(series) {
    if (is.null(series$estimate)) {
      return(vctrs::data_frame(centre = rep(0, group_count(study)), spread = 1))
    }
    end <- function(fact, combine) {
      fact <- paste0(if (!is.null(study$exposure)) "rate_", fact)
      family$apply(group_fact(database, series$estimate, fact, combine))
    }
    low <- end("min", min)
    high <- end("max", max)
    spread <- pmin((high - low) / 8, if (is_centred(study)) Inf else 1)
    centre <- if (study$outcome$is_rate) {
      (low + high) / 2
    } else {
      family$apply(group_centres(database, series)$p)
    }
    known <- is.finite(centre) & spread > 0
    vctrs::data_frame(centre = ifelse(known, centre, 0), spread = ifelse(known, spread, 1))
  }
  values <- cbind(all_tasks(study), vctrs::vec_rbind(!!!lapply(study$series, place)))
  fineness <- max(min(cell_budget / 12 / group_count(study), 128), 2)
  distance <- sprintf("%s(1 + ABS(t - centre) / spread)", engine$ln)
  keys <- c(
    cell = sprintf("FLOOR(SIGN(t - centre) * %s * %s)", distance, sql_number(fineness)),
    kind = sql_cases(c("kept = 0 AND y = p", "kept = 0", "y <> 0"), c(2, 3, 1, 0))
  )
  aggregates <- c(
    n = sql_power(study, 0),
    mass = sql_power(study, 1),
    min = "MIN(t)",
    max = "MAX(t)",
    x_total = sql_weighted(study, "t"),
    y_total = sql_weighted(study, "y")
  )
  cells <- scan_tasks(study, aggregates, values, keys, list(family$scale))
  vec_slice(cells, order(cells$group, cells$series, cells$cell, cells$kind))
}

# The steps to each of the `fits`' terms, which are named as `line_r` is.
fit_steps <- function(study, fits) {
  family <- lazy_family(study)
  u <- "((t - centre) / spread)"
  predictors <- c(offset = "offset_0 + t", line = paste("line_0 + line_1 *", u))[fits]
  terms <- lapply(fits, function(fit) {
    own <- family$terms(paste0(fit, "_eta"))
    set_names(sprintf("kept * (%s)", own), paste0(fit, "_", names(own)))
  })
  list(family$scale, c(u = u, set_names(predictors, paste0(fits, "_eta"))), unlist(terms))
}

scan_likelihood <- function(study, plan, fits) {
  sums <- function(fit) {
    sum_of <- \(term, power) sql_weighted(study, c(paste0(fit, "_", term), rep("u", power)))
    own <- c(value = sum_of("value", 0), r0 = sum_of("r", 0), v0 = sum_of("v", 0))
    if (fit == "line") {
      own <- c(own, r1 = sum_of("r", 1), v1 = sum_of("v", 1), v2 = sum_of("v", 2))
    }
    set_names(own, paste(fit, names(own)))
  }
  values <- plan[c("group", "series", "centre", "spread", "offset_0", "line_0", "line_1")]
  scan_tasks(study, unlist(lapply(fits, sums)), values, steps = fit_steps(study, fits))
}

# A row for each task, target and part of a stretch, with the fields of the core's `LeverageSums`.
scan_leverages <- function(study, plan, targets, cuts) {
  engine <- study$database$engine
  is_binary <- study$outcome$is_binary
  leverages <- set_names(sprintf("%1$s_0 + %1$s_1 * u", targets), paste0(targets, "_l"))
  times <- \(...) sql_product(engine, c(...))
  term <- \(name) paste0(names(targets), "_", name)
  parts <- c(
    set_names(mapply(times, names(leverages), term("r")), paste0(targets, "_u")),
    set_names(mapply(times, names(leverages), names(leverages), term("v")), paste0(targets, "_h"))
  )
  sums <- function(target, fit) {
    power <- function(j, letter, k) {
      found <- sql_power(study, j, rep(paste0(target, "_", letter), k))
      set_names(found, sprintf("w%d%s%d", j, letter, k))
    }
    # One weight, and then `j` more of a `factor` of it.
    mixed <- function(name, factor, j, letter, k) {
      found <- sql_weighted(study, c(rep(factor, j), rep(paste0(target, "_", letter), k)))
      set_names(found, paste0(name, j, if (k > 0) paste0(letter, k)))
    }
    sampled <- \(j, k) mixed("s", sampling_factor(study), j, "l", k)
    own <- c(
      n = sql_power(study, 0),
      unlist(Map(sampled, 0:2, 0)),
      unlist(Map(power, 2:3, "u", 2:3)),
      unlist(Map(\(j) mixed("e", exposure_factor(study), j, "u", j + 1), 1:2)),
      unlist(Map(power, 1:3, "h", 1:3)),
      if (is_binary) {
        c(power(2, "h", 1), w1h1f = sql_weighted(study, paste0(c(target, fit), c("_h", "_f"))))
      } else {
        unlist(Map(sampled, c(0:1, 0:2), c(2, 2, 3, 3, 3)))
      }
    )
    set_names(own, paste(target, names(own)))
  }
  steps <- c(fit_steps(study, unique(names(targets))), list(leverages, parts))
  keys <- NULL
  if (!is_binary) {
    plan <- merge(plan, cuts)
    heavy <- grep("^heavy", names(plan), value = TRUE, perl = TRUE)
    weight <- sampling_factor(study) %||% "1"
    keys <- c(
      stretch = sql_stretch(seq_along(heavy) - 1),
      is_heavy = sql_cases(paste(weight, ">=", sql_stretch(heavy)), 1:0)
    )
  }
  aggregates <- unlist(unname(Map(sums, targets, names(targets))))
  found <- scan_tasks(study, aggregates, plan, keys, steps)
  of_target <- function(target) {
    own <- found[startsWith(names(found), paste0(target, " "))]
    names(own) <- sub(".* ", "", names(own), perl = TRUE)
    cbind(found[c("group", "series", names(keys))], own, target = match(target, fit_targets) - 1)
  }
  vctrs::vec_rbind(!!!lapply(unname(targets), of_target))
}

# The element of `values` for a row's stretch.
sql_stretch <- function(values) {
  sql_cases(sprintf("p < cut%d", seq_along(values)[-1] - 1), values)
}

# The tenths of each task's cases, as `stretch_ends()` in the core has them: their `moments`, in
# parts, and the `cuts` between them.
lazy_stretches <- function(study) {
  rules <- as_rules(10, FALSE, study$call)
  divides <- \(tiers) find_tenths(tiers)$holds_end & tiers$min < tiers$max
  tiers <- lazy_tiers(study, rules, divides)
  tiers$stretch <- find_tenths(tiers)$stretch
  cuts <- all_tasks(study)
  task <- tiers$group + (tiers$series - 1) * group_count(study)
  starts <- which(c(FALSE, diff(tiers$stretch) > 0))
  between <- matrix(Inf, nrow(cuts), 9, dimnames = list(NULL, paste0("cut", 1:9)))
  # Halfway, so that no rounding moves a case.
  between[cbind(task[starts], tiers$stretch[starts])] <-
    tiers$min[starts] - (tiers$min[starts] - tiers$max[starts - 1]) / 2.01
  list(moments = tiers, cuts = cbind(cuts, between))
}

# For each tier, its `stretch` from 0, and whether it `holds_end` of a tenth of the weight.
find_tenths <- function(tiers) {
  task <- vctrs::vec_group_id(tiers[c("group", "series")])
  within <- \(x, f) stats::ave(x, task, FUN = f)
  cases <- within(tiers$n, sum)
  size <- tiers$weight * (cases / within(tiers$weight, sum))
  through <- within(size, cumsum)
  lasts <- pmax(outer(cases, 1:9) / 10 - 1, 0) + 1e-9
  holds_end <- as.integer(rowSums(lasts >= through - size & lasts < through) > 0)
  list(stretch = within(holds_end, cumsum) - holds_end, holds_end = holds_end == 1)
}
