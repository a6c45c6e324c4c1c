# Does each interval cover, and each test keep its size, for every outcome under every design?

source("bench/harness.R")
source("bench/settings.R")
source("bench/promises.R")
options(calibins.threads = 1, mc.cores = 2)
samples <- 500

truths <- lapply(outcomes, \(outcome) true_metrics(draw_samples(outcome, designs$plain, 2e6, 1)))
grid <- expand.grid(outcome = names(outcomes), design = names(designs), n = c(300, 2000))
crossed <- function(i) {
  setting <- lapply(grid[i, ], as.vector)
  drawn <- draw_samples(outcomes[[setting$outcome]], designs[[setting$design]], setting$n, samples)
  data.frame(setting, stacked_promises(drawn, truths[[setting$outcome]]))
}

sampled_on_outcome <- function(sigma) {
  found <- stacked_promises(
    case_control(10000, samples, 20, sigma),
    true_metrics(case_control(2e6, 1, 1, 0))
  )
  data.frame(
    outcome = "rare events",
    design = paste0("case-control", if (sigma > 0) ", weighted"),
    n = 750,
    found
  )
}

# Two clusters in each of 12 strata, which differ in their weights. The survey package takes its
# time, so there are fewer samples.
surveyed <- function(outcome, replicates) {
  drawn <- draw_samples(outcomes[[outcome]], clustered(rep(1, 24), 0.1, 0.5), 1200, 250)
  arguments <- drawn$arguments[setdiff(names(drawn$arguments), c("cluster", "weights"))]
  surveys <- lapply(split(drawn$data, drawn$data$sample), function(d) {
    d <- transform(d, stratum = (id + 1) %/% 2, w = w * id)
    design <- survey::svydesign(~id, strata = ~stratum, weights = ~w, data = d)
    list(data = if (replicates) survey::as.svrepdesign(design) else design, arguments = arguments)
  })
  each <- \(f, ...) {
    vctrs::vec_rbind(!!!lapply(surveys, \(one) as.data.frame(analyse(f, one, by = sample, ...))))
  }
  verdicts <- vapply(
    surveys,
    \(one) is_accused(analyse(calibration_sensitivity, one, bins = 5)),
    NA
  )
  design <- if (replicates) "survey, replicate weights" else "survey, 24 clusters in 12 strata"
  data.frame(outcome, design, n = 1200, promises(each, truths[[outcome]], verdicts))
}

# The second model is the first with noise. The true differences come from one large sample.
compared <- function(outcome, design) {
  with_rival <- function(drawn) {
    p <- drawn$data$p
    noise <- rnorm(length(p), 0.2, 0.4)
    drawn$data$q <- if (!is.null(drawn$arguments$type)) {
      p * exp(noise)
    } else {
      plogis(qlogis(p) + noise)
    }
    drawn
  }
  compare <- \(drawn, ...) {
    suppressMessages(rlang::inject(calibration_compare(
      drawn$data,
      y,
      c(p, q),
      !!!drawn$arguments,
      ...
    )))
  }
  truth <- compare(with_rival(draw_samples(outcomes[[outcome]], designs$plain, 1e6, 1)), times = 20)
  x <- compare(
    with_rival(draw_samples(outcomes[[outcome]], designs[[design]], 1000, 300)),
    by = sample,
    times = 300
  )
  covered <- percent(holds(x, truth$difference), x$metric)
  data.frame(
    outcome,
    design,
    n = 1000,
    kind = "coverage",
    statistic = paste("difference in", names(covered)),
    value = round(covered, 1)
  )
}

pairs <- expand.grid(
  outcome = c("events", "premiums", "competing risks", "counts in clumps", "Tweedie amounts"),
  design = c("plain", "very unequal weights", "10 unequal clusters"),
  stringsAsFactors = FALSE
)
job <- \(f, ...) .mapply(\(...) as.call(list(f, ...)), list(...), NULL)
jobs <- c(
  job(crossed, seq_len(nrow(grid))),
  job(sampled_on_outcome, 0:1),
  job(surveyed, c("events", "premiums", "competing risks"), c(FALSE, TRUE, FALSE)),
  job(surveyed, c("negative binomial counts", "Tweedie amounts"), c(TRUE, FALSE)),
  job(compared, pairs$outcome, pairs$design)
)
found <- parallel::mclapply(
  seq_along(jobs),
  \(i) withr::with_seed(i, eval(jobs[[i]])),
  mc.preschedule = FALSE
)
stopifnot(vapply(found, is.data.frame, NA))
found <- do.call(rbind, found)
found <- found[!is.na(found$value), ]

for (rows in split(found, factor(found$statistic, unique(found$statistic)))) {
  is_size <- rows$kind[[1]] == "size"
  rows <- rows[order(rows$value, decreasing = is_size), ]
  record(
    kind = rows$kind[[1]],
    statistic = rows$statistic[[1]],
    settings = nrow(rows),
    median = median(rows$value),
    tenth_worst = rows$value[10],
    worst = rows$value[[1]],
    worst_setting = paste0(rows$outcome[[1]], "; ", rows$design[[1]], "; ", rows$n[[1]], " cases")
  )
}
save_results("promises")

set.seed(1)
for (n in c(300, 1000, 2000)) {
  drawn <- draw_samples(hidden_losses, designs$plain, n, samples)
  found <- stacked_promises(drawn, c(oe_ratio = 1, slope = 1))
  shown <- c("bins", "oe_ratio", "slope", "whole curve", "kuiper", "verdicts")
  rlang::inject(record(
    cases = n,
    samples_without_one = 100 * 0.995^n,
    !!!setNames(found$value, found$statistic)[shown]
  ))
}
save_results("hidden-losses")
