#' Definitions of the statistics
#'
#' A case has outcome y and prediction p. O is the sum of y and E the sum of p.
#' With weights, every sum and mean is weighted. `vignette("figures")` shows how
#' each interval and test does in simulation.
#'
#' @section Bins:
#' | column | definition |
#' | --- | --- |
#' | `std_error` | sd / sqrt(n), and `NA` for one case. With weights or clusters, the linearised error of `survey::svyby()`, each bin being a domain of its group. |
#' | `expected_sd` | The root of the sum of p (1 - p). |
#' | `z` | (O - E) / `expected_sd`. With weights, clusters or censoring, `gap` over the binomial error of `predicted` at the effective size. For numbers, `gap` over the standard error of y - p. |
#'
#' The intervals are those of Wilson (1927), Clopper and Pearson (1934) and
#' Student. With weights or clusters, those for events use the *effective size*
#' `observed (1 - observed) / std_error^2`, or Kish's where `observed` is 0 or 1
#' (Korn and Graubard 1998). With clusters it is at most n, quantiles are t on the
#' bin's own clusters less one, and a bin within one cluster has no error,
#' interval or z. Simultaneous intervals follow Sidak (1967), and with weights
#' take at most Kish's size.
#'
#' With `Surv()`, `observed` is one minus the Kaplan-Meier estimate, or the
#' Aalen-Johansen estimate, with the error and log-log interval of
#' `survival::survfit()`. A bin where it is 0 or 1 gets Wilson's interval on the
#' cases whose outcome is known.
#'
#' @section Metrics:
#' | metric | definition | interval |
#' | --- | --- | --- |
#' | `oe_ratio`, `mean_gap` | O / E; the mean of y - p | Wilson's at the effective size; t for numbers |
#' | `intercept` | Logistic fit with logit(p) as an offset | Wald |
#' | `slope`, `joint_intercept` | Logistic fit on logit(p) (Cox 1958); least squares for numbers | Wald; sandwich for numbers, weights and clusters |
#' | `ece`, `mce`, `rmsce` | The mean, maximum and root mean square of the bins' absolute gaps | none |
#' | `rmsce_debiased` | The root of the mean of each squared gap less its squared standard error, floored at 0 (Kumar et al. 2019) | none |
#' | `brier`, `mse`, `log_loss` | The mean of (y - p)^2; of minus the log of the chance given to what happened, unclipped | t on the log scale |
#' | `miscalibration`, `discrimination`, `uncertainty` | The isotonic decomposition: the first - the second + the third = `brier` (Dimitriadis et al. 2021) | none |
#' | `ici`, `e50`, `e90`, `emax` | The mean, median, 90th percentile and maximum distance of the curve from p (Austin and Steyerberg 2019) | none |
#' | `auc` | The chance that an event has a higher p than a non-event; ties count half | DeLong et al. (1988), on the logit scale |
#' | `accuracy`, `sensitivity`, `specificity` | An event is predicted when p is at least `threshold` | Wilson |
#'
#' The metrics without an interval are biased upward by noise, so read them
#' beside `if_calibrated`. That is a formula for the means, the `auc` and the
#' `ece`. For the others it is the mean over simulated samples, which have a seed
#' of their own: it is the same on every call, and good to a few percent. It is
#' `NA` for the metrics of curves under clusters or censoring, and for the `mse`.
#'
#' Predictions of exactly 0 or 1 are left out of fits on the logit and of nothing
#' else; `ici` reads them at the ends of the spline. Nothing is fitted to fewer
#' than five cases.
#'
#' With `Surv()`, follow-up is cut at the horizon. The slope and the curve are Cox
#' fits on log(-log(1 - p)) with Efron's ties, or Fine and Gray's (1999) under
#' competing risks. Means and the `auc` weight each known outcome by the inverse
#' Kaplan-Meier chance of being followed that long (Graf et al. 1999), which
#' assumes that censoring does not depend on risk. A case censored exactly at the
#' horizon counts as having reached it.
#'
#' @section Tests:
#' | test | statistic | reference distribution |
#' | --- | --- | --- |
#' | `hosmer_lemeshow` | The sum over bins of (O - E)^2 / (E (1 - E / n)) | Chi-square on the bins formed, less 2 in sample. Simulated if a bin's variance is under 1 on new data. |
#' | `spiegelhalter` | The standardised sum of (y - p) (1 - 2 p) (Spiegelhalter 1986) | Normal, two-sided; t with clusters |
#' | `likelihood_ratio` | Of the logistic line against intercept 0 and slope 1 | Chi-square on 2. One impossible outcome makes the p-value 0. |
#' | `kuiper`, `kolmogorov_smirnov` | The range, and the largest size, of the running sum of y - p from the origin, read at the ends of runs of ties (Arrieta-Ibarra et al. 2022) | Brownian motion, corrected for its steps. Simulated if there are few steps or few events. |
#'
#' A simulated Hosmer-Lemeshow p-value is no smaller than 1 in 10,000.
#'
#' @references
#' Arrieta-Ibarra et al. (2022) Metrics of calibration for probabilistic
#' predictions. *JMLR* 23.
#'
#' Austin and Steyerberg (2019) The Integrated Calibration Index. *Statistics in
#' Medicine* 38.
#'
#' Clopper and Pearson (1934) *Biometrika* 26. Cox (1958) *Biometrika* 45. DeLong,
#' DeLong and Clarke-Pearson (1988) *Biometrics* 44.
#'
#' Dimitriadis, Gneiting and Jordan (2021) Stable reliability diagrams for
#' probabilistic classifiers. *PNAS* 118.
#'
#' Fine and Gray (1999) *JASA* 94. Graf et al. (1999) *Statistics in Medicine* 18.
#' Korn and Graubard (1998) *Survey Methodology* 24.
#'
#' Kumar, Liang and Ma (2019) Verified uncertainty calibration. *NeurIPS* 32.
#'
#' Sidak (1967) *JASA* 62. Spiegelhalter (1986) *Statistics in Medicine* 5. Wilson
#' (1927) *JASA* 22.
#' @examples
#' # Ten cases at 0.2 and ten at 0.6 expect 8 events, give or take 2.
#' x <- calibration_bins(truth = cbind(c(4, 8), c(6, 2)), estimate = c(0.2, 0.6), bins = 1)
#' x[c("observed_total", "expected_total", "expected_sd", "z")]
#' @name calibins-statistics
NULL
