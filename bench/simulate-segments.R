# Does the search for segments keep its promises? A right model must get a row at most 5% of the time.
# A planted fault must come first, as one row, with about its true cases, and an interval that covers.
#
# Arguments, if any: the number of samples for each setting, and a pattern that chooses settings.

source("bench/harness.R")
options(calibins.threads = 1)
`%||%` <- rlang::`%||%`

chosen <- commandArgs(TRUE)
times <- if (length(chosen) > 0) as.integer(chosen[[1]]) else 400

# Ten numbers, two sets of levels, a date, and a number that is often missing.
cases <- function(n = 8000, intercept = -1.3, correlation = 0, levels = 12) {
  x <- sqrt(correlation) * rnorm(n) + sqrt(1 - correlation) * matrix(rnorm(10 * n), n)
  d <- stats::setNames(as.data.frame(x), paste0("x", 1:10))
  d$channel <- sample(c("web", "shop", "phone", "post"), n, TRUE)
  d$region <- factor(sample.int(levels, n, TRUE))
  d$day <- as.Date("2024-01-01") + sample.int(365, n, TRUE)
  d$income <- ifelse(runif(n) < 0.12, NA, round(rlnorm(n, 10, 0.6)))
  d$p <- plogis(intercept + 0.6 * d$x1 + 0.5 * d$x2 - 0.4 * d$x3)
  d
}

# Each gives `d` its outcome `y`, given its true mean `mean`.
events <- \(d) transform(d, y = rbinom(nrow(d), 1, mean))
normal <- \(d) transform(d, y = mean + rnorm(nrow(d), sd = 0.35))
amounts <- \(sd) \(d) transform(d, y = mean * rlnorm(nrow(d), -sd^2 / 2, sd))
claims <- \(d) transform(d, y = rbinom(nrow(d), 1, 0.05) * rexp(nrow(d), 0.05 / mean))
weighted <- \(draw) \(d) transform(draw(d), w = rlnorm(nrow(d), 0, 1))
case_control <- function(d) {
  d <- transform(events(d), w = ifelse(y == 1, 1, 5))
  d[runif(nrow(d)) < 1 / d$w, ]
}
clustered <- function(d) {
  latent <- sqrt(0.15) * rnorm(max(d$id))[d$id] + sqrt(0.85) * rnorm(nrow(d))
  transform(d, y = as.integer(latent < qnorm(mean)))
}
in_clusters <- function(d, clusters) {
  d$id <- sample.int(clusters, nrow(d), TRUE, rlnorm(clusters, 0, 0.6))
  for (shared in c("x5", "x6", "region")) {
    d[[shared]] <- d[[shared]][d$id]
  }
  d
}
# Dropout depends on a feature that drives the risk, and on one that does not.
censored <- function(d) {
  event <- (rexp(nrow(d)) / -log1p(-d$mean))^(1 / 1.5)
  dropout <- rexp(nrow(d), 0.35 * exp(0.7 * d$x1 + (d$x8 > 0)))
  d$y <- survival::Surv(pmin(event, dropout), event < dropout)
  d
}

# Half of a population's clusters, `each` in every stratum.
in_strata <- function(d, each) {
  d$stratum <- (d$id - 1) %/% (2 * each)
  d$is_sampled <- (d$id - 1) %% (2 * each) < each
  d$all <- 2 * each
  d
}
population <- \(clusters, each, n = 8000) \() in_strata(in_clusters(cases(n), clusters), each)
stratified <- function(d, ...) {
  survey::svydesign(~id, strata = ~stratum, weights = ~ I(0 * p + 2), data = d[d$is_sampled, ], ...)
}
finite <- \(d) stratified(d, fpc = ~all)
calibrated <- \(d) survey::calibrate(stratified(d), ~x1, c(nrow(d), sum(d$x1)))

search <- function(d, depth, survey) {
  design <- list(weights = d[["w"]], cluster = d[["id"]], horizon = if (is.matrix(d$y)) 1)
  features <- setdiff(names(d), c("y", "mean", "w", "id", "stratum", "is_sampled", "all"))
  if (!is.null(survey)) {
    d <- survey(d)
    design <- NULL
  }
  suppressMessages(rlang::inject(
    calibration_segments(d, y, p, all_of(features), depth = depth, !!!design)
  ))
}

selects <- \(segment, d) rep_len(eval(segment, d) %in% TRUE, nrow(d))

# What the search makes of one sample.
judge <- function(d, faults, depth, survey) {
  found <- search(d, depth, survey)
  selected <- lapply(lapply(found$segment, str2lang), selects, d)
  overlap <- \(a, b) sum(a & b) / sum(a | b)
  overlaps <- vapply(lapply(faults, selects, d), FUN.VALUE = 0, function(true) {
    max(vapply(utils::head(selected, length(faults)), overlap, 0, true), 0)
  })
  named <- all.vars(str2expression(utils::head(found$segment, length(faults))))
  # A wrong slope has no true bounds.
  is_first <- setequal(named, all.vars(faults)) && (all(overlaps > 0.8) || identical(named, "p"))
  # A finite population's outcomes are its truth.
  truth <- if (identical(survey, finite)) d$y else d$mean
  true_mean <- if (nrow(found) > 0) weighted.mean(truth, selected[[1]] * (d[["w"]] %||% 1))
  covers <- if (nrow(found) > 0) {
    found$conf_low[[1]] <= true_mean && true_mean <= found$conf_high[[1]]
  }
  c(
    cases = sum(d[["is_sampled"]] %||% nrow(d)),
    any = nrow(found) > 0,
    first = is_first,
    only = is_first && nrow(found) == length(faults),
    covers = covers %||% NA
  )
}

# `faults` are the true segments, in which the mean is `wrong(p)`.
simulate <- function(
  setting,
  draw = events,
  make = cases,
  faults = NULL,
  wrong = \(p) pmin(1.74 * p, 0.98),
  depth = 2,
  survey = NULL
) {
  if (length(chosen) > 1 && !grepl(chosen[[2]], setting)) {
    return(invisible())
  }
  samples <- if (is.null(faults)) times else ceiling(times / 2)
  # Features take nearly as long to draw as to search, so each set of them serves five samples.
  runs <- lapply(seq_len(ceiling(samples / 5)), function(batch) {
    d <- make()
    is_wrong <- Reduce(`|`, lapply(faults, selects, d), logical(nrow(d)))
    d$mean <- ifelse(is_wrong, wrong(d$p), d$p)
    replicate(5, judge(draw(d), faults, depth, survey))
  })
  runs <- do.call(cbind, runs)
  percent <- \(name) {
    if (is.null(faults) && name != "any") NA else 100 * mean(runs[name, ], na.rm = TRUE)
  }
  record(
    setting = setting,
    cases = signif(mean(runs["cases", ]), 2),
    samples = ncol(runs),
    any_row = percent("any"),
    found_first = percent("first"),
    and_no_other_row = percent("only"),
    interval_covers = percent("covers")
  )
}

simulate("right: events")
simulate("right: few cases", make = \() cases(400))
simulate("right: depth 3", make = \() cases(3000), depth = 3)
simulate("right: rare events", make = \() cases(intercept = -5.5))
simulate("right: correlated features", make = \() cases(correlation = 0.8))
simulate("right: 500 levels", make = \() cases(levels = 500))
simulate("right: lognormal amounts", amounts(1.5))
simulate("right: claims, mostly zero", claims)
simulate("right: unequal weights", weighted(events), \() cases(intercept = -3))
simulate("right: weighted amounts", weighted(amounts(1)))
simulate("right: case-control", case_control, \() cases(intercept = -3))
simulate("right: 200 clusters", clustered, \() in_clusters(cases(), 200))
simulate("right: 15 clusters", clustered, \() in_clusters(cases(), 15))
simulate("right: censoring by feature", censored)
simulate(
  "right: calibrated survey, 2 clusters a stratum",
  clustered,
  population(60, 2),
  survey = calibrated
)
simulate("right: survey of half a population", clustered, population(200, 25), survey = finite)

two <- expression(x5 > 0.5 & x7 < -0.3)
more <- \(...) \() cases(20000, ...)
simulate("two conditions, few cases", make = \() cases(4000), faults = two)
simulate("two conditions", faults = two)
simulate("two conditions, more cases", make = more(), faults = two)
simulate(
  "correlated features",
  make = more(correlation = 0.6),
  faults = expression(x1 > 0 & x7 > 0.5)
)
three <- expression(x5 > 0 & x7 < 0.3 & channel == "web")
simulate("rare events", make = \() cases(30000, -4.5), faults = two, wrong = \(p) pmin(3 * p, 0.98))
simulate("three conditions", make = more(), faults = three, depth = 3)
simulate("an interval", faults = expression(x4 > 0.2 & x4 < 0.7))
simulate("a set of levels", faults = expression(region %in% c(2, 5, 9) & x6 > 0))
simulate("a range of dates", faults = expression(day >= "2024-06-10" & day <= "2024-07-31"))
simulate("a missing value", faults = expression(is.na(income)))
simulate("a missing value and a bound", make = more(), faults = expression(is.na(income) & x9 > 0))
simulate("two faults", make = more(), faults = c(two, expression(channel == "post" & x9 > 0.2)))
many <- c(two, expression(is.na(income), channel == "post" & x9 > 0.2))
simulate("three faults", make = more(), faults = many)
simulate("a wrong slope", faults = expression(p > -1), wrong = \(p) plogis(0.65 * qlogis(p) - 0.4))
simulate("a shift everywhere", faults = expression(TRUE), wrong = \(p) plogis(qlogis(p) + 0.3))
simulate("a factor everywhere", make = more(), faults = expression(TRUE), wrong = \(p) 0.7 * p)
simulate("normal numbers", normal, faults = two, wrong = \(p) p + 0.14)
simulate("lognormal amounts", amounts(1), faults = two)
simulate("unequal weights", weighted(events), more(), two)
simulate("200 clusters", clustered, \() in_clusters(cases(20000), 200), two)
simulate("censoring by feature", censored, more(), two)
simulate("survey of half a population", clustered, population(400, 25, 30000), two, survey = finite)
if (length(chosen) < 2) {
  save_results("segments-simulated")
}
