# What the benchmarks and simulations share. Each writes one table to
# vignettes/figures/, where the page of figures reads it.

library(calibins)
options(calibins.threads = 2, width = 200)
set.seed(1)

# The median seconds of a call, after one run to warm up unless it is slow.
seconds <- function(f, budget = 1) {
  once <- function() {
    start <- bench::hires_time()
    f()
    as.numeric(bench::hires_time() - start)
  }
  gc()
  first <- once()
  if (first > 4) {
    return(first)
  }
  stats::median(replicate(min(max(ceiling(budget / first), 3), 2000), once()))
}

# The megabytes by which a call raises the process's peak memory, Rust's included (Linux only).
peak_megabytes <- function(f) {
  status <- function(field) {
    as.numeric(gsub("\\D", "", grep(field, readLines("/proc/self/status"), value = TRUE))) / 1024
  }
  gc()
  cat("5", file = "/proc/self/clear_refs")
  before <- status("^VmRSS")
  f()
  status("^VmHWM") - before
}

results <- new.env()

record <- function(...) {
  row <- lapply(list(...), \(x) if (is.double(x)) signif(x, 3) else x)
  results$rows <- rbind(results$rows, as.data.frame(row, check.names = FALSE))
  message(paste(names(row), row, sep = ": ", collapse = ", "))
}

save_results <- function(name) {
  path <- file.path("vignettes", "figures", paste0(name, ".csv"))
  utils::write.csv(results$rows, path, row.names = FALSE, na = "")
  results$rows <- NULL
}

# Times our call beside each peer's, once `agree(ours, theirs)` has held for all.
# `elsewhere` has the seconds of further peers.
race <- function(work, ours, peers, agree, must = NA, aim = NA, elsewhere = NULL) {
  answer <- ours()
  times <- vapply(
    names(peers),
    function(peer) {
      took <- system.time(theirs <- peers[[peer]]())[["elapsed"]]
      same <- agree(answer, theirs)
      if (!isTRUE(same)) {
        stop(work, ": ", peer, " disagrees: ", toString(same))
      }
      if (took > 4) took else seconds(peers[[peer]])
    },
    0
  )
  record_race(work, ours, c(times, elsewhere), must, aim)
}

# The seconds that each of Python's tools takes for a `job`, once its answer has proved `expected`.
python_times <- function(job, d, expected) {
  columns <- withr::local_tempfile()
  writeBin(c(d$y, d$p), columns)
  lines <- system2(".env-python/bin/python", c("bench/peer_arrays.py", job, columns), TRUE)
  found <- utils::read.table(text = lines, row.names = 1)
  stopifnot(apply(found[-1], 1, \(answer) isTRUE(close_to(answer, expected))))
  stats::setNames(found[[1]], paste(rownames(found), "(Python)"))
}

# Times a call against another, of ours or a peer's.
versus <- function(work, f, baseline, must = NA, aim = NA) {
  own <- seconds(\() suppressMessages(f()))
  record(
    work = work,
    calibins_ms = 1000 * own,
    times_baseline = own / seconds(baseline),
    must = must,
    aim = aim
  )
}

# `times` has the seconds that each peer took.
record_race <- function(work, ours, times, must, aim) {
  own <- seconds(ours)
  record(
    work = work,
    calibins_ms = 1000 * own,
    peer = names(which.min(times)),
    peer_ms = 1000 * min(times),
    ratio = min(times) / own,
    must = must,
    aim = aim,
    other_peers_ms = paste(names(times), signif(1000 * times, 3))[-which.min(times)] |> toString()
  )
}

close_to <- function(a, b, tolerance = 1e-6) {
  all.equal(as.vector(a), as.vector(b), tolerance = tolerance, check.attributes = FALSE)
}

simulate_events <- function(n) {
  logit <- stats::rnorm(n, -0.5, 1.2)
  data.frame(
    y = as.double(stats::rbinom(n, 1, stats::plogis(0.9 * logit))),
    p = stats::plogis(logit)
  )
}

# An overconfident classifier's logits, or their softmax.
simulate_classes <- function(n, classes, logits = FALSE) {
  z <- matrix(stats::rnorm(n * classes, sd = 2), n, dimnames = list(NULL, seq_len(classes)))
  y <- factor(max.col(z - log(stats::rexp(n * classes))), seq_len(classes))
  list(y = y, p = if (logits) 1.5 * z else exp(1.5 * z) / rowSums(exp(1.5 * z)))
}

# Claims over part of a year.
simulate_counts <- function(n) {
  years <- stats::runif(n, 0.05, 1)
  rate <- stats::rlnorm(n, -2, 0.6)
  data.frame(y = as.double(stats::rpois(n, years * 0.8 * rate^0.9)), p = years * rate, years)
}
