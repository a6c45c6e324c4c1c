# A fit's maps as SQL: what core/src/recalibrate does to new predictions.
#
# The work is a list of steps. Each is SQL for some columns, named for their aliases, which may use
# those of the steps before. The `aliases` are `x` for the predictions, `map` for the position of a
# row's map, and `top`, `total` and `exposure`. Engines differ in what they do with log(0) or a
# huge exponent, so no step meets one.

# The `steps`, and then the repaired `values`: one, or one for each class.
repair_steps <- function(fit, aliases, engine) {
  maps <- fit$traits$maps
  sql <- list(
    engine = engine,
    aliases = aliases,
    maps = maps,
    # The `i`th number in a part of each row's map.
    parameter = function(part, i) {
      sql_by_map(sql_constant(vapply(maps, \(map) map[[part]][[i]], 0)), aliases$map)
    }
  )
  if (fit$method %in% class_repairs) class_steps(fit, sql) else scalar_steps(fit, sql)
}

scalar_steps <- function(fit, sql) {
  x <- sql$aliases$x[[1]]
  as_event <- fit$traits$as_event
  steps <- list()
  if (as_event) {
    template <- if (fit$traits$of_logits) {
      "%2$s - %1$s"
    } else {
      "CASE WHEN %1$s + %2$s = 0 THEN 0.5 ELSE %2$s / (%1$s + %2$s) END"
    }
    steps <- list(sprintf(template, x, sql$aliases$x[[2]]))
  } else if (isTRUE(fit$logits) && !fit$traits$of_logits) {
    steps <- list(sql_expit(x, sql$engine))
  }
  if (fit$method == "isotonic") {
    value <- sql_by_map(vapply(sql$maps, sql_polyline, "", x, sql$engine), sql$aliases$map)
  } else {
    link <- sql_links[[repair_link(fit)]]
    if (!fit$traits$of_logits && !is.null(link$apply)) {
      steps <- c(steps, link$apply(x, sql))
    }
    steps <- c(steps, sql_linear_predictor(fit$method, x, sql))
    value <- sql_within(link$invert(x, sql$engine), "bounds", sql)
  }
  steps <- lapply(c(steps, value), set_names, x)
  if (fit$traits$is_rate) {
    exposure <- if (fit$traits$needs_exposure) sql$aliases$exposure else "1"
    # `total` is 0 where the answer is.
    total <- sql$aliases$total
    is_some <- sprintf("%s > 0 AND %s > 0", x, exposure)
    rate <- sql_cases(is_some, c(paste(x, "/", exposure), 1))
    first <- set_names(c(rate, sql_cases(is_some, c(exposure, 0))), c(x, total))
    return(list(steps = c(list(first), steps), values = paste(x, "*", total)))
  }
  other <- sprintf("%s(1 - %s, %s)", sql$engine$least, x, sql_number(1 - .Machine$double.eps))
  list(steps = steps, values = c(if (as_event) other, x))
}

repair_link <- function(fit) {
  switch(
    fit$traits$method,
    linear = "identity",
    scale = ,
    log_linear = "log",
    cloglog = ,
    cloglog_intercept = "cloglog",
    "logit"
  )
}

# `apply` reads a prediction on the scale of the link, and `invert` comes back.
sql_links <- list(
  identity = list(invert = \(x, engine) x),
  log = list(apply = \(p, sql) sprintf("%s(%s)", sql$engine$ln, p), invert = \(x, engine) {
    sql_exp(x, engine, 600)
  }),
  logit = list(
    apply = \(p, sql) sql_reading(p, sprintf("%2$s(%1$s / (1 - %1$s))", p, sql$engine$ln), sql),
    invert = \(x, engine) sql_expit(x, engine)
  ),
  # SQL has no log1p() or expm1(), so series stand in for them near 0.
  cloglog = list(
    apply = function(p, sql) {
      small <- sprintf("%s(%s, 1e-30)", sql$engine$greatest, p)
      series <- sprintf("%1$s * (1 + %2$s * (0.5 + %2$s / 3))", p, small)
      hazard <- sprintf(
        "CASE WHEN %1$s < 1e-4 THEN %2$s ELSE -%3$s(1 - %1$s) END",
        p,
        series,
        sql$engine$ln
      )
      sql_reading(p, sprintf("%s(%s)", sql$engine$ln, hazard), sql)
    },
    invert = function(x, engine) {
      hazard <- sql_exp(x, engine, most = 6)
      sprintf("CASE WHEN %1$s < -12 THEN %2$s * (1 - %2$s / 2) ELSE 1 - EXP(-%2$s) END", x, hazard)
    }
  )
)

sql_reading <- function(p, on_scale, sql) {
  sprintf(
    "CASE WHEN %1$s <= 0 THEN %2$s WHEN %1$s >= 1 THEN %3$s ELSE %4$s END",
    p,
    sql$parameter("certain_as", 1),
    sql$parameter("certain_as", 2),
    sql_within(on_scale, "clipped_to", sql)
  )
}

sql_linear_predictor <- function(method, x, sql) {
  times <- \(i, term) paste(sql$parameter("coefficients", i), "*", term)
  rest <- switch(
    method,
    intercept = ,
    scale = x,
    beta = paste(
      times(3, sql_softplus(x, sql$engine)),
      "-",
      times(2, sql_softplus(sprintf("(-%s)", x), sql$engine))
    ),
    times(2, x)
  )
  paste(sql$parameter("coefficients", 1), "+", rest)
}

# A search among the corners, sixteen ways at a time, so that it is neither long nor deep.
sql_polyline <- function(map, x, engine) {
  corners <- map$corners
  heights <- pmin(pmax(map$coefficients, map$bounds[[1]]), map$bounds[[2]])
  pieces <- sql_constant(c(heights[[1]], heights))
  rising <- which(diff(heights) != 0)
  pieces[rising + 1] <- vapply(
    rising,
    function(i) {
      width <- sql_constant(corners[[i + 1]] - corners[[i]])
      share <- sprintf("((%s - %s) / %s)", x, sql_constant(corners[[i]]), width)
      rise <- sql_constant(heights[[i + 1]] - heights[[i]])
      paste(pieces[[i + 1]], "+", sql_product(engine, c(share, rise)))
    },
    ""
  )
  # Each piece holds below its end, and the last everywhere else.
  ends <- c(corners, Inf)
  while (length(pieces) > 1) {
    runs <- unname(split(seq_along(pieces), (seq_along(pieces) - 1) %/% 16))
    choose <- \(run) {
      sql_cases(sprintf("%s < %s", x, sql_constant(ends[run[-length(run)]])), pieces[run])
    }
    pieces <- vapply(runs, choose, "")
    ends <- ends[vapply(runs, max, 0)]
  }
  pieces
}

class_steps <- function(fit, sql) {
  engine <- sql$engine
  x <- sql$aliases$x
  top <- sql$aliases$top
  total <- sql$aliases$total
  each <- \(values) set_names(values, x)
  powers <- sprintf("EXP(%s(%s - %s, -700))", engine$greatest, x, top)
  softmax <- list(
    set_names(sql_fold(x, \(x) sprintf("%s(%s)", engine$greatest, sql_list(x))), top),
    set_names(sql_fold(powers, sql_sum), total)
  )
  # A map of format 1 may leave 0 as it is.
  floor_log <- function(part) {
    floors <- vapply(sql$maps, \(map) log(max(map[[part]][[1]], 0)), 0)
    sql_by_map(sql_constant(pmax(floors, -1e100)), sql$aliases$map)
  }
  at_least <- \(logs) sprintf("%s(%s, %s)", engine$greatest, logs, floor_log("clipped_to"))
  logs <- if (isTRUE(fit$logits)) {
    c(softmax, list(each(at_least(sprintf("%s - %s - %s(%s)", x, top, engine$ln, total)))))
  } else {
    positive <- at_least(sprintf("%s(%s)", engine$ln, x))
    list(each(sprintf(
      "CASE WHEN %s > 0 THEN %s ELSE %s END",
      x,
      positive,
      floor_log("certain_as")
    )))
  }
  coefficients <- \(i) vapply(i, sql$parameter, "", part = "coefficients")
  k <- seq_along(x)
  of_ratios <- function(class) {
    own <- coefficients((class - 2) * length(x) + k)
    sql_sum(c(own[[1]], sprintf("%s * (%s - %s)", own[-1], x[-1], x[[1]])))
  }
  scores <- switch(
    fit$method,
    temperature = paste(x, "/", coefficients(1)),
    vector = paste(coefficients(2 * k - 1), "+", coefficients(2 * k), "*", x),
    multinomial = c(sql_number(0), vapply(k[-1], of_ratios, ""))
  )
  chances <- each(sql_within(paste(powers, "/", total), "bounds", sql))
  list(steps = c(logs, list(each(scores)), softmax, list(chances)), values = x)
}

# `x`, kept within the range that is a `part` of the maps.
sql_within <- function(x, part, sql) {
  for (end in 1:2) {
    if (any(vapply(sql$maps, \(map) is.finite(map[[part]][[end]]), NA))) {
      limit <- sql$engine[[c("greatest", "least")[[end]]]]
      x <- sprintf("%s(%s, %s)", limit, x, sql$parameter(part, end))
    }
  }
  x
}

sql_by_map <- function(values, map) {
  if (all(values == values[[1]])) {
    return(values[[1]])
  }
  paste("CASE", map, paste("WHEN", seq_along(values), "THEN", values, collapse = " "), "END")
}

# As short as it can be without loss, since people read this SQL. Not every engine has an infinity.
sql_constant <- function(x) {
  x <- pmin(pmax(x, -1e300), 1e300)
  short <- sprintf("%.12e", x)
  digits <- sub("\\.?0*e", "e", ifelse(as.double(short) == x, short, sql_number(x)), perl = TRUE)
  ifelse(startsWith(digits, "-"), paste0("(", digits, ")"), digits)
}

sql_sum <- function(x) {
  paste0("(", paste(x, collapse = " + "), ")")
}

# Combines many values a few at a time. Engines limit a call's arguments and an expression's depth.
sql_fold <- function(x, combine) {
  while (length(x) > 1) {
    runs <- unname(split(x, (seq_along(x) - 1) %/% 40))
    x <- vapply(runs, \(run) if (length(run) > 1) combine(run) else run, "")
  }
  x
}
