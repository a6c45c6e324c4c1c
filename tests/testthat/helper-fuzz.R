# A seeded generator of odd calls to every export. Each must give a result whose
# invariants hold, or a calibins_error, and no warning. It also draws sound calls,
# in helper-fuzz-*.R, whose answers are known.

pick <- function(...) {
  # Only the chosen argument is evaluated.
  ...elt(sample.int(...length(), 1))
}

rarely <- function(odd, usual, chance = 0.04) {
  if (stats::runif(1) < chance) odd else usual
}

odd_value <- function(n) {
  pick(
    NULL,
    NA,
    character(),
    "",
    "a",
    -1,
    0,
    1.5,
    Inf,
    1e300,
    TRUE,
    list(),
    list(1, "a"),
    sum,
    quote(quote(x)),
    as.raw(seq_len(n) %% 256),
    complex(n),
    Sys.Date() + seq_len(n),
    as.list(seq_len(n)),
    matrix(0.5, n, 0),
    matrix(0.5, n, 3),
    array(0.5, c(n, 1, 2)),
    data.frame(a = seq_len(n)),
    rep(NA, n),
    rep(NA_character_, n),
    factor(rep(NA, n)),
    rep("{x}%s", n),
    rep("\xff", n),
    seq_len(n + 1),
    as.difftime(seq_len(n), units = "days"),
    as.POSIXlt(.POSIXct(seq_len(n), "UTC")),
    I(stats::runif(n)),
    table(seq_len(n)),
    emptyenv()
  )
}

spoil <- function(x, odd = c(NA, NaN, Inf, -1, 0, 5e-324, 1e100, 1e308)) {
  if (length(x) > 0 && stats::runif(1) < 0.15) {
    x[sample.int(length(x), sample.int(min(length(x), 3), 1))] <- if (is.numeric(x)) {
      rarely(sample(odd, 1), NA, 0.4)
    } else {
      NA
    }
  }
  rarely(odd_value(NROW(x)), x, 0.015)
}

fuzz_probabilities <- function(n) {
  u <- stats::runif(n)
  pick(
    u,
    u,
    u,
    round(u, 1),
    round(u),
    rep(pick(0, 1, 0.3), n),
    u * 1e-310,
    1 - u * 1e-15,
    exp(-745 * u),
    0.3 + u * 1e-16,
    sort(u)
  )
}

# The data, and the arguments that go with its kind of outcome.
fuzz_outcome <- function(n) {
  p <- fuzz_probabilities(n)
  y <- pick(
    stats::rbinom(n, 1, p),
    stats::rbinom(n, 1, 0.5),
    stats::rbinom(n, 1, 0.5),
    as.integer(p > 0.5),
    rep(0:1, length.out = n) * 0L
  )
  scale <- pick(1, 1, 1e-300, 1e-20, 1e9, 1e99)
  classes <- matrix(fuzz_probabilities(3 * n), n, 3, dimnames = list(NULL, c("a", "b", "c")))
  time <- pick(stats::rexp(n), round(stats::rexp(n)), rep(1, n))
  q <- fuzz_probabilities(n)
  pick(
    list(y = y, p = p, q = q),
    list(y = y == 1, p = p, q = q),
    list(y = pick(factor, identity)(c("no", "yes")[y + 1]), p = p, q = q, event = "yes"),
    list(
      y = (y + stats::rnorm(n) * pick(0.5, 1e-12)) * scale,
      p = (p + pick(0, 2, 1e9)) * scale,
      q = q * scale
    ),
    list(
      y = stats::rpois(n, pick(0, 0.1, 3, 1e6)) * pick(1, 1, scale),
      p = (p + pick(0, 0.01, 0.01)) * pick(1, scale),
      q = q + 0.01,
      type = pick("count", "amount"),
      exposure = pick(NULL, 2, quote(e), quote(e), quote(e), quote(w)),
      power = pick(NULL, NULL, 0, 1.2, 2, 4)
    ),
    list(
      y = ordered(sample(c("a", "b", "c"), n, TRUE), c("a", "b", "c")),
      p = (classes + 1e-300) / rowSums(classes + 1e-300),
      q = matrix(1 / 3, n, 3),
      type = "ordinal"
    ),
    list(y = cbind(stats::rpois(n, 1), stats::rpois(n, 2)), p = p, q = q),
    list(
      y = sample(c("a", "b", "c"), n, TRUE),
      p = classes,
      q = classes^2,
      type = pick("auto", "confidence", "top_label")
    ),
    if (n > 0) list(y = survival::Surv(time, y), p = p, q = q, horizon = pick(1, 0.5, 0, 50)),
    if (n > 0) {
      list(
        y = survival::Surv(time, factor(y * sample(2, n, TRUE), 0:2)),
        p = p,
        q = q,
        horizon = 1,
        event = "1"
      )
    }
  )
}

fuzz_rule <- function() {
  n <- rarely(odd_value(2), pick(1, 2, 10, 1000, 1e7, "auto"))
  min_n <- pick(1, 1, 3, 1e9)
  closed <- pick("left", "right")
  pick(
    n,
    bins_quantile(n, pick("keep", "split"), min_n),
    bins_width(
      n,
      rarely(odd_value(2), pick(NULL, "data", c(-1e100, 1e100), c(0, 5e-324))),
      closed,
      min_n
    ),
    bins_breaks(
      rarely(odd_value(3), pick(c(-Inf, Inf), c(0, 0.5, 1), c(-Inf, 0, 5e-324, 1e308, Inf))),
      closed,
      min_n
    )
  )
}

fuzz_arguments <- function(name) {
  n <- pick(1, 2, 3, 6, 12, 12, 40, 40, 170, rarely(0, 700, 0.3))
  made <- fuzz_outcome(n)
  columns <- list(
    y = spoil(made$y),
    p = spoil(made$p),
    q = spoil(made$q),
    g = spoil(pick(
      sample(2, n, TRUE),
      sample(c("u", "v", ""), n, TRUE),
      factor(rep("u", n), c("t", "u")),
      seq_len(n) %% 7 / 2
    )),
    w = spoil(
      stats::rexp(n)^pick(1, 1, 60) * pick(1, 1e-300, 1e200) * stats::rbinom(n, 1, pick(1, 0.6))
    ),
    e = spoil(stats::rexp(n)^pick(1, 1, 8) * pick(1, 1, 1e-12, 1e12)),
    k = spoil(stats::rpois(n, 2) * pick(1, 1, 1e12))
  )
  is_column <- vapply(columns, \(x) vctrs::vec_is(x) && NROW(x) == n, NA)
  two <- name %in%
    c("calibration_compare", "calibration_quantiles") ||
    (name != "recalibrate" && stats::runif(1) < 0.3)
  optional <- list(
    by = \() quote(g),
    weights = \() quote(w),
    counts = \() quote(k),
    cluster = \() pick(quote(g), quote(k)),
    along = \() pick(quote(k), quote(w), quote(g), quote(.Date(k)), quote(.POSIXct(w, "UTC"))),
    bins = \() if (name == "calibration_sensitivity") pick(2, c(3, 50)) else fuzz_rule(),
    level = \() pick(0.5, 1 - 1e-12, 1e-9),
    simultaneous = \() TRUE,
    in_sample = \() TRUE,
    logits = \() TRUE,
    interval = \() pick("wilson", "exact", "t", "normal"),
    smoother = \() pick("lowess", "isotonic"),
    method = \() {
      pick(
        "lowess",
        "isotonic",
        "isotonic",
        "beta",
        "intercept",
        "multinomial",
        "cumulative",
        "vector",
        "scale",
        c("logistic", "isotonic"),
        c("vector", "temperature")
      )
    },
    df = \() pick(1, 20),
    threshold = \() pick(0, 1),
    metrics = \() sample(calibins:::metric_names(), 2),
    folds = \() pick(0, 2, 50),
    fallback = \() TRUE,
    at = \() pick(0:1, 0.3, stats::runif(5)),
    thresholds = \() pick(0, c(0.5, 1e-300), 1 - 1e-16),
    recalibrated = \() TRUE,
    depth = \() pick(1, 3),
    min_n = \() pick(1, 1, 5),
    relative = \() TRUE
  )
  optional <- optional[
    names(optional) %in% names(formals(name)) & stats::runif(length(optional)) < 0.22
  ]
  settings <- c(
    lapply(optional, \(make) make()),
    if (name == "calibration_quantiles") {
      pick(list(probs = pick(c(0.1, 0.9), c(1 - 1e-16, 1e-300))), list(draws = TRUE))
    } else {
      made[intersect(names(made), c("event", "type", "horizon"))]
    },
    made[intersect(names(made), intersect(c("exposure", "power"), names(formals(name))))]
  )
  list(
    data = rarely(odd_value(n), vctrs::new_data_frame(columns[is_column], n = as.integer(n)), 0.01),
    outside = columns[!is_column],
    arguments = c(
      list(truth = quote(y), estimate = if (two) quote(c(p, q)) else quote(p)),
      lapply(settings, \(value) rarely(odd_value(n), value, 0.02)),
      if ("times" %in% names(formals(name))) list(times = 20),
      if (name == "calibration_segments") {
        list(features = pick(quote(everything()), quote(c(g, k)), quote(c(w, q)), odd_value(n)))
      },
      if (name == "calibration_verdict") list(tolerance = pick(0.1, 0.9, 1e-300))
    )
  )
}

is_risk <- function(outcome) {
  outcome %in% c("events", "survival")
}

check_invariants <- function(x) {
  numbers <- Filter(is.double, as.list(x)[setdiff(names(x), attr(x, "about")$by)])
  ordered <- function(a, b) {
    high <- as.double(x[[b]])
    is.null(x[[a]]) || all(as.double(x[[a]]) <= high + 1e-9 * abs(high), na.rm = TRUE)
  }
  stopifnot(
    nrow(x) > 0 || inherits(x, "calibration_segments"),
    "NaN in a result" = !any(vapply(numbers, \(column) any(is.nan(column)), NA)),
    ordered("conf_low", "conf_high"),
    ordered("lower", "upper"),
    ordered("gap_min", "gap_max"),
    ordered("null_low", "null_high"),
    all(x[["p_value"]] >= 0 & x[["p_value"]] <= 1, na.rm = TRUE)
  )
  about <- attr(x, "about")
  counts_apart <- c("calibration_cumulative", "calibration_quantiles", "calibration_segments")
  if (!is.null(x[["n"]]) && !inherits(x, counts_apart)) {
    copies <- if (about$type %in% c("classwise", "ordinal")) {
      nlevels(x$class)
    } else {
      max(length(about$horizon), 1)
    }
    stopifnot(
      "every case is counted once" = sum(x$n) / copies / max(nlevels(x[["binning"]]), 1) ==
        sum(about$used)
    )
  }
  if (inherits(x, "calibration_quantiles")) {
    stopifnot(ordered("below", "at_or_below"), ordered("conf_low", "observed"), x$pinball >= 0)
    stopifnot(sum(x$n[x$prob == x$prob[[1]]]) == sum(about$used))
    summary(x)
  }
  if (inherits(x, "calibration_bins")) {
    stopifnot(all(is.finite(x$predicted)), all(x$std_error >= 0 & x$std_error < Inf, na.rm = TRUE))
    stopifnot(!is_risk(about$outcome) || all(x$observed >= 0 & x$observed <= 1, na.rm = TRUE))
    summary(x)
  }
}

use_result <- function(x, data) {
  if (inherits(x, "calibins_recalibration")) {
    new <- rarely(odd_value(3), data, 0.2)
    values <- c(predict(x, new), if (x$folds > 0) fitted(x))
    stopifnot(
      !any(is.nan(values) | is.infinite(values)),
      !is_risk(x$outcome) || all(values >= 0 & values <= 1, na.rm = TRUE)
    )
    augment(x, new)
    tidy(x)
  } else {
    check_invariants(x)
  }
  rarely(utils::capture.output(print(x)), NULL)
  if (stats::runif(1) < 0.015 && !inherits(x, c("calibration_test", "calibration_verdict"))) {
    options <- if (inherits(x, "calibration_bins")) {
      list(
        scale = pick("linear", "sqrt", "log", "logit"),
        view = pick("calibration", "gap", "ratio"),
        distribution = pick(TRUE, FALSE),
        square = pick(TRUE, FALSE)
      )
    }
    plot <- if (inherits(x, "calibration_metrics")) {
      ggplot2::ggplot() + autolayer(x)
    } else {
      rlang::exec(autoplot, x, !!!options)
    }
    withr::with_pdf(NULL, ggplot2::ggplotGrob(plot))
  }
}

fuzz_once <- function(seed) {
  set.seed(seed)
  name <- pick(
    "calibration_bins",
    "calibration_bins",
    "calibration_bins",
    "calibration_metrics",
    "calibration_test",
    "calibration_curve",
    "calibration_sensitivity",
    "calibration_compare",
    pick(
      "calibration_benefit",
      "calibration_verdict",
      "calibration_quantiles",
      "calibration_segments"
    ),
    "recalibrate",
    pick("assign_bins", "assign_bins", "small"),
    "disguise",
    "disguise"
  )
  name <- rarely("chain", name, 0.06)
  if (name %in% c("disguise", "chain")) {
    # Nothing in these is ambiguous, so a refusal is a fault.
    tryCatch(
      if (name == "chain") fuzz_chain() else fuzz_disguise(),
      calibins_error = \(cnd) stop("refused: ", conditionMessage(cnd))
    )
  } else if (name == "assign_bins") {
    x <- spoil(fuzz_probabilities(pick(0, 1, 9, 400)) * pick(1, -1e50))
    bins <- assign_bins(x, fuzz_rule())
    stopifnot(is.integer(bins), length(bins) == NROW(x))
  } else if (name == "small") {
    pick(
      utils::capture.output(print(fuzz_rule())),
      geom_calibration(bins = fuzz_rule(), level = rarely(odd_value(1), 0.9, 0.3)),
      if (rlang::is_installed("yardstick")) {
        as_yardstick_metric(
          rarely(odd_value(1), sample(calibins:::metric_names(), 1), 0.3),
          bins = fuzz_rule()
        )
      }
    )
  } else {
    made <- fuzz_arguments(name)
    call <- rlang::call2(name, quote(data), !!!made$arguments)
    use_result(eval(call, c(made$outside, list(data = made$data))), made$data)
  }
  "result"
}

# For each seed: "result", "refused", or what went wrong.
fuzz <- function(seeds) {
  withr::local_options(`rlang:::disable_trace_capture` = TRUE)
  vapply(
    seeds,
    function(seed) {
      tryCatch(
        suppressMessages(fuzz_once(seed)),
        calibins_error = \(cnd) "refused",
        error = \(cnd) {
          paste("error:", conditionMessage(cnd), "in", deparse(conditionCall(cnd))[[1]])
        },
        warning = \(cnd) {
          paste("warning:", conditionMessage(cnd), "in", deparse(conditionCall(cnd))[[1]])
        }
      )
    },
    ""
  )
}
