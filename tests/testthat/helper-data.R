# Events with a calibrated prediction `p`, an overconfident one `q`, and a column for each design.
events <- function(n = 600, seed = 1) {
  set.seed(seed)
  logit <- stats::rnorm(n, -0.4, 1.1)
  data.frame(
    y = stats::rbinom(n, 1, stats::plogis(logit)),
    p = stats::plogis(logit),
    q = stats::plogis(1.8 * logit + 0.5 + stats::rnorm(n, 0, 0.3)),
    amount = 50 + 10 * logit + stats::rnorm(n, 0, 5),
    forecast = 51 + 9 * logit,
    site = sample(c("north", "south", "west"), n, replace = TRUE),
    w = stats::rexp(n) + 0.1,
    k = sample(0:4, n, replace = TRUE),
    id = sample(40, n, replace = TRUE),
    age = round(stats::runif(n, 20, 80))
  )
}

classes <- function(n = 500, seed = 2, labels = c("a", "b", "c")) {
  set.seed(seed)
  scores <- matrix(stats::rnorm(n * length(labels), 0, 1.3), n, dimnames = list(NULL, labels))
  softmax <- \(x) exp(x) / rowSums(exp(x))
  drawn <- apply(softmax(scores), 1, \(p) sample(labels, 1, prob = p))
  data <- data.frame(y = factor(drawn, labels), softmax(scores))
  data$good <- softmax(scores)
  data$sharp <- softmax(2 * scores)
  data
}

# Counts `y` and amounts `cost` over the exposure `e`, whose true means are `p`. `q` is a worse model.
claims <- function(n = 2000, seed = 3) {
  d <- events(n, seed)[c("site", "w", "k", "id", "age")]
  d$e <- stats::rlnorm(n, 0, 0.8)
  d$p <- d$e * stats::rlnorm(n, -0.7, 0.6)
  d$q <- d$p * stats::rlnorm(n, 0.1, 0.4)
  d$y <- stats::rpois(n, d$p)
  d$cost <- stats::rgamma(n, 2 * d$y, 2)
  d
}

repeated <- function(data) {
  data[rep(seq_len(nrow(data)), data$k), ]
}

shapes <- list(
  smooth = \(n) stats::runif(n),
  tied = \(n) round(stats::runif(n), 1),
  spike = \(n) pmax(stats::runif(n) - 0.6, 0),
  rare = \(n) stats::plogis(stats::rnorm(n, -8, 3)),
  saturated = \(n) stats::plogis(stats::rnorm(n, 25, 10)),
  sorted = \(n) sort(round(stats::runif(n), 3)),
  outlier = \(n) c(1, stats::runif(n - 1) / 1e9)
)

# Breast-cancer patients with five-year risks from a model fitted on other patients.
gbsg_risks <- function() {
  train <- survival::rotterdam
  train$time <- pmin(train$rtime, train$dtime)
  train$status <- pmax(train$recur, train$death)
  fit <- survival::coxph(survival::Surv(time, status) ~ log1p(nodes) + grade + age, train)
  data <- survival::gbsg
  data$time <- data$rfstime
  risks <- 1 - t(summary(survival::survfit(fit, data), times = c(730, 1825))$surv)
  transform(data, early = risks[, 1], risk = risks[, 2])
}

# Progression competes with death.
mgus_risks <- function() {
  data <- survival::mgus2[!is.na(survival::mgus2$mspike), ]
  data$time <- ifelse(data$pstat == 0, data$futime, data$ptime)
  cause <- ifelse(data$pstat == 0, 2 * data$death, 1)
  data$cause <- factor(cause, 0:2, c("censored", "progression", "death"))
  data$risk <- stats::plogis(-3.6 + 0.8 * data$mspike - 0.01 * (data$age - 70))
  data
}

# Real predictions belong to others, so their tests run where CALIBINS_DATA names a folder with them.
validation_file <- function(name) {
  path <- file.path(Sys.getenv("CALIBINS_DATA"), "validation", name)
  testthat::skip_if_not(file.exists(path), "CALIBINS_DATA has no validation files")
  path
}

# Claims and their cost over an exposure `e`, with expected counts `p` that are too extreme.
policies <- function(n = 1000) {
  data <- events(n)[c("site", "w", "k", "id")]
  rate <- exp(stats::rnorm(n, -0.5, 0.8))
  data$days <- sample(30:730, n, replace = TRUE)
  data$e <- data$days / 365
  data$y <- stats::rpois(n, rate * data$e)
  data$cost <- stats::rgamma(n, 2 * data$y, 1 / 400)
  data$p <- 1.2 * rate^1.4 * data$e
  data
}
