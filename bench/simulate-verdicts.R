# Does each claim of calibration_verdict() keep its error rate where the true gap is just the
# tolerance, and do the cases that it asks for settle it?

source("bench/harness.R")
source("bench/settings.R")
options(calibins.threads = 1, mc.cores = 2)
samples <- 600

verdicts <- function(drawn, ...) {
  suppressMessages(rlang::inject(
    calibration_verdict(drawn$data, y, p, by = sample, !!!drawn$arguments, ...)
  ))
}

# The predictions are moved so that every gap is this share of them.
moved <- function(outcome, design, n, share, times = samples) {
  drawn <- draw_samples(outcomes[[outcome]], designs[[design]], n, times)
  drawn$data$p <- drawn$data$p / (1 + share)
  drawn
}

# "Good enough" is likeliest in one bin, and "not good enough" in many, with every gap on the edge.
at_boundary <- function(outcome, design) {
  is_number <- outcome %in% c("amounts", "premiums", "rare counts")
  claims <- function(share) {
    drawn <- moved(outcome, design, 2000, share)
    judged <- \(bins) verdicts(drawn, tolerance = abs(share), relative = TRUE, bins = bins)$verdict
    c(
      good_enough = max(mean(judged(1) == "good enough"), mean(judged(2) == "good enough")),
      not_good_enough = max(
        mean(judged(1) == "not good enough"),
        mean(judged(NULL) == "not good enough")
      )
    )
  }
  # Risks can't be moved up, since they would pass 1.
  rates <- sapply(c(0.4, if (is_number || outcome == "rare events") -0.4), claims)
  data.frame(outcome, design, t(100 * apply(rates, 1, max)))
}

grid <- expand.grid(
  outcome = c(
    "events",
    "rare events",
    "amounts",
    "premiums",
    "rare counts",
    "the sick leave",
    "competing risks"
  ),
  design = c("plain", "very unequal weights", "10 unequal clusters"),
  stringsAsFactors = FALSE
)
outcomes[["rare events"]] <- risks(-4.5, 0.6)
found <- parallel::mclapply(seq_len(nrow(grid)), \(i) {
  withr::with_seed(i, at_boundary(grid$outcome[[i]], grid$design[[i]]))
})
found <- do.call(rbind, found)
for (claim in c("good_enough", "not_good_enough")) {
  worst <- found[which.max(found[[claim]]), ]
  record(
    false_claim = gsub("_", " ", claim),
    settings = nrow(found),
    median = median(found[[claim]]),
    worst = worst[[claim]],
    worst_setting = paste0(worst$outcome, "; ", worst$design)
  )
}
save_results("verdicts")

# Each open pilot is taken as the population, so that its gaps are the true ones.
settled <- function(outcome, design) {
  pilots <- moved(outcome, design, 400, 0.15, 60)
  judged <- \(drawn) verdicts(drawn, tolerance = 0.3, relative = TRUE, bins = 3)
  needed <- judged(pilots)$cases_needed
  open <- which(!is.na(needed))
  percent <- function(times) {
    redraw <- function(pilot, copy) {
      rows <- pilots$data[pilots$data$sample == pilot, ]
      rows$k <- rmultinom(1, round(times * needed[[pilot]]), rep(1, nrow(rows)))[, 1]
      rows$sample <- 100 * pilot + copy
      rows
    }
    copies <- vctrs::vec_rbind(!!!Map(redraw, rep(open, each = 10), 1:10))
    drawn <- list(data = copies, arguments = c(pilots$arguments, counts = quote(k)))
    100 * mean(judged(drawn)$verdict != "can't tell")
  }
  record(
    outcome = outcome,
    design = design,
    pilots = length(open),
    with_half = percent(0.5),
    with_as_many = percent(1),
    with_twice = percent(2)
  )
}
set.seed(1)
for (outcome in c("events", "amounts", "the sick leave")) {
  lapply(c("plain", "unequal weights"), settled, outcome = outcome)
}
save_results("cases-needed")
