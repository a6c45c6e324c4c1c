#' Definitions of the statistics
#'
#' A case has outcome y and prediction p. O is the sum of y and E the sum of p.
#' With weights, every sum and mean is weighted. The definitions come first, and then how
#' intervals allow for skew, designs and censoring. `vignette("figures")` shows how each
#' interval and test does in simulation.
#'
#' @section Bins:
#' | column | definition |
#' | --- | --- |
#' | `predicted`, `observed`, `gap` | The mean of p, of y, and of y - p. A positive gap is under-prediction. |
#' | `std_error` | sd / sqrt(n), and `NA` for one case. With weights or clusters, the linearised error of `survey::svyby()`, each bin being a domain of its group. |
#' | `expected_sd` | The root of the sum of p (1 - p). |
#' | `gap_sd` | The error that `gap` would have if the model were calibrated. |
#' | `z` | (O - E) / `expected_sd` for unweighted events. Otherwise the normal deviate that is as far out as the gap. |
#'
#' Events get Wilson's (1927) interval, and Clopper and Pearson's (1934) when it
#' is simultaneous, since Wilson's fails far out in its tails. Numbers get
#' Student's, corrected for skew. Simultaneous intervals follow Sidak (1967).
#'
#' @section Metrics:
#' | metric | definition | interval |
#' | --- | --- | --- |
#' | `oe_ratio`, `mean_gap` | O / E; the mean of y - p | As for a bin |
#' | `intercept` | Binomial fit with logit(p) as an offset | Wald |
#' | `slope`, `joint_intercept` | Binomial fit on logit(p) (Cox 1958); least squares for numbers | Wald; sandwich for numbers and under any design |
#' | `ece`, `mce`, `rmsce` | The mean, maximum and root mean square of the bins' absolute gaps | For `ece`, the most that noise can add or take away |
#' | `rmsce_debiased` | The root of the mean of each squared gap less its squared standard error, floored at 0 (Kumar et al. 2019) | The values at which the sum of squares, as a scaled chi-square, is plausible |
#' | `brier`, `mse`, `log_loss` | The mean of (y - p)^2; of minus the log of the chance given to what happened, unclipped | t on the log scale; longer above for an `mse` of heavy-tailed errors |
#' | `deviance` | Tweedie's, of the given `power`, per unit of exposure | t on the log scale, stretched on the side of the skew; a few long exposures can take it down to 0 |
#' | `scaled_brier` | 1 - `brier` over that of predicting the observed rate for all | t on the log of that ratio |
#' | `miscalibration`, `discrimination`, `uncertainty` | The isotonic decomposition: the first - the second + the third = `brier`, `mse` or, for counts and amounts, `deviance` (Dimitriadis et al. 2021) | none |
#' | `ici`, `e50`, `e90`, `emax` | The mean, median, 90th percentile and maximum distance of the curve from p (Austin and Steyerberg 2019) | none |
#' | `auc` | The chance that an event has a higher p than a non-event; ties count half | DeLong et al. (1988), on the logit scale |
#' | `gini` | Twice the area between the diagonal and the concentration curve: the share of outcomes against that of exposure, from the lowest predicted rate up. Ties are pooled, and it is not normalised. | Linearised, and corrected for skew |
#' | `concordance` | With `Surv()`, the chance that of two cases the one with the event first, by the horizon, has the higher p (Uno et al. 2011); a competing event counts as never (Wolbers et al. 2014). Otherwise the `auc`. | Infinitesimal jackknife, on the logit scale |
#' | `accuracy`, `sensitivity`, `specificity`, `ppv`, `npv` | An event is predicted when p is at least `threshold`. The share that is right among all cases, events, non-events, predicted events and predicted non-events. | Wilson |
#' | `net_benefit` | The mean of (p >= t) (y - (1 - y) t / (1 - t)), at `threshold` t (Vickers and Elkin 2006) | t, with each limit stretched by the skew that one more treated case against it would give |
#'
#' With `Surv()`, the fits use log(-log(1 - p)) in place of the logit.
#' `smoother = "cox"` gives Cox fits up to the horizon, with Efron's ties, or Fine
#' and Gray's (1999) under competing risks.
#'
#' The binned and smoothed errors are biased upward by noise, so read them beside
#' `if_calibrated`. The intervals of `ece` and `rmsce_debiased` are for the error
#' in these bins without that noise. `if_calibrated` is a formula for the means,
#' the `auc`, the `ece` and the `mce` of up to 60 bins.
#' For the others it is the mean over simulated samples,
#' which have a seed of their own: it is the same on every call, and good to a few
#' percent, or a tenth with weights. It can be a third too high for the binned errors
#' of numbers, if a bin has two or three cases or a few carry its weight, and as much
#' too low for the `emax` of amounts that are mostly zero. It is `NA` for the `mse`,
#' and for the metrics of curves under clusters, censoring, or a survey design that
#' is more than weights.
#'
#' Predictions of exactly 0 or 1 are left out of these fits and of nothing else;
#' `ici` reads them at the ends of the spline. Nothing is fitted to fewer than
#' five cases. A spline's simultaneous band comes from the tube formula (Sun and
#' Loader 1994); in a survey, each of its terms costs one degree of freedom, but
#' half of them, and at least one, are kept.
#'
#' @section Names that are easily confused:
#' * `discrimination` is not the `auc`, though both measure how well cases are told
#'   apart. It is how much better than a constant the model would score once it was
#'   recalibrated, in the units of `brier`, `mse` or `deviance`.
#' * The metric `intercept` holds the slope at 1, as does
#'   `recalibrate(method = "intercept")`. The term `intercept` of a repair that also has
#'   a slope is the metric `joint_intercept`, which rms calls `Intercept`.
#' * The metric `sensitivity` is the share of events that are found.
#'   [calibration_sensitivity()] is about the choice of bins.
#' * `estimate` is the predictions as an argument, and a statistic's value as a column.
#'
#' @section Tests:
#' | test | statistic | reference distribution |
#' | --- | --- | --- |
#' | `hosmer_lemeshow` | The sum over bins of (O - E)^2 / (E (1 - E / n)) | Chi-square on the bins formed, less 2 in sample. From the bins' binomial laws if a bin's variance is under 1 on new data. |
#' | `spiegelhalter` | The standardised sum of (y - p) (1 - 2 p) (Spiegelhalter 1986) | Normal, two-sided; t under any design or censoring |
#' | `likelihood_ratio` | Of the logistic line against intercept 0 and slope 1 | Chi-square on 2. One impossible outcome makes the p-value 0. |
#' | `kuiper`, `kolmogorov_smirnov` | The range, and the largest size, of the running sum of y - p from the origin, read at the ends of runs of ties (Arrieta-Ibarra et al. 2022) | Brownian motion, corrected for its steps. Simulated if there are few steps or few events, or from a survey's covariance. |
#' | `jeffreys` | The number of events, d of n | The chance that a beta on d + 1/2 and n - d + 1/2 is below the mean prediction |
#' | `binomial` | The same | The chance of d or more, at the mean prediction; with `correlation`, averaged over one normal factor (Vasicek 2002). Predictions that vary within the group make both tests cautious. |

#'
#' A p-value from binomial laws is no smaller than 1e-9. With over 1,000 bins it is
#' simulated, and no smaller than 1 in 252. A test whose
#' variance comes from the data is `NA` unless that can be trusted. Under a design
#' or censoring it needs 25 effective events to be expected. For numbers, 25
#' outcomes must differ from zero, and 10 after weighting, or else half of them.
#'
#' @section Comparisons, decisions and forecasts:
#' | statistic | definition |
#' | --- | --- |
#' | `squared_error` | The square of `rmsce_debiased` before its floor, so it can be negative |
#' | `treat_all`, `standardized_benefit` | The `net_benefit` of treating everyone; `net_benefit` over the share of events |
#' | `optimism` | A metric on the data that the model was fitted to, less what to expect on new cases |
#' | `cumulative` | The running sum of y - p, over n |
#' | `pinball` | The mean of (1(y < q) - `prob`) (q - y) for a quantile q, not doubled |
#' | `interval_score` | The mean of the width plus 2 / (1 - `nominal`) times any miss (Gneiting and Raftery 2007) |
#' | `crps` | The mean continuous ranked probability score of the draws' empirical distribution |
#'
#' @section Along a variable:
#' With `along`, `hosmer_lemeshow` is the sum of the bins' squared `z`, and loses one
#' degree of freedom in sample. The running sum follows `along`, and the band of the
#' cumulative curve is where `kolmogorov_smirnov` does not reject.
#'
#' With clusters the sum is set against normal paths that have the covariance of the
#' clusters' totals, in 64 stretches. That is cautious when clusters are few. With
#' `Surv()`, each of up to 50 stretches has its own baseline of censoring, because
#' recent cases are followed for less time, and one with censored cases is a single
#' step. One in which fewer than three reach the horizon adds nothing.
#'
#' A stratified survey's sum in order of prediction is read at 25 places.
#'
#' A drift is placed where a gap that is constant over one stretch, and zero elsewhere,
#' fits best by least squares; or one that changes once. Each change must earn its
#' place, so a small drift may be said to have no clear start.
#'
#' @section Skewed numbers:
#' A sample that lacks its large values has a low mean and a low variance. So the
#' variance at a mean d away is taken as `std_error^2 + d * skew`, and Student's
#' interval is stretched on that side to the d that is t such errors away. `skew`
#' is the residuals' third moment over their second, in the bin and two
#' neighbours on each side; bins are first joined until they have 30 cases and
#' outcomes that differ. Rare large losses can miss five bins in a row, so the
#' skew is at least that of all the bins, scaled by a fitted power of the
#' prediction; where the residuals' skewness is over 4, so is a fit's variance.
#' A metric has no neighbours, so its own skew is raised by a factor of 1.5 to 4.5.
#' Fewer than 60 widely spread outcomes of one sign seldom show their skew, so
#' their mean is first given a gamma distribution's. An estimate whose skewness is
#' under 0.05 keeps Student's interval.
#'
#' A level of `along` borrows from the levels with the nearest mean predictions, and
#' keeps the skew that it would have alone if that is more.
#'
#' An outcome that is never negative has no negative limit. If every outcome in a
#' group is zero, nothing tells how large the others are: the upper limit is
#' infinite, and `z` is `NA`.
#'
#' @section Counts and amounts:
#' With an exposure e, y and p stand for the rates y / e and p / e, and every mean is
#' weighted by e. O and E stay totals. The fits are quasi-Poisson, on the log of the
#' predicted rate, and `intercept` is log(O / E) with the log of its interval. Amounts
#' are skewed numbers in all else.
#'
#' A count's bins and O/E have Garwood's interval, which is that of [poisson.test()]. Its
#' z is (O - E) / sqrt(E), or the mid-p deviate where that is smaller. Both allow for
#' overdispersion once Dean and Lawless's score for it, over all the bins, passes 0.5,
#' and in full from 1. A bin's variance is then the largest that it or its neighbours
#' show about their own rates, and its upper limit is stretched by any skew beyond
#' Poisson's. Bins of one row each can show no overdispersion. Weights and clusters
#' reduce the effective exposure as they do the effective size of events. Segments and
#' [calibration_sensitivity()] need a far tail, which for an excess is the negative binomial's.
#'
#' @section Weights, clusters and surveys:
#' Intervals for events use an *effective size*. The textbook's is
#' `observed (1 - observed) / std_error^2`, or Kish's where `observed` is 0 or 1,
#' and with clusters at most n (Korn and Graubard 1998). An `interval` that is
#' asked for by name uses that size (at most Kish's, if simultaneous), and t on
#' the bin's clusters less one. The default goes further:
#'
#' * Heavy cases may happen to have no event, or no large value. If a permutation
#'   test finds that the weights say nothing of the outcome, the variance is at
#'   least Kish's. If they do, as in a case-control study, events and non-events
#'   are given the weights that they have in the neighbouring bins.
#' * With `cluster`, the variance is the jackknife's, and the degrees of freedom
#'   are one less than the number of equal clusters that would share the estimate
#'   as evenly. Means and fits with weights get such degrees of freedom too.
#' * A survey design keeps the survey package's variance, unless Kish's shows that
#'   it is more than a fifth short, and has `survey::degf()` in the domain. A
#'   line's coefficients lose one more, as in `survey::svyglm()`. Skewed numbers
#'   are stretched on one side, as above.
#'
#' A bin within one cluster has no error, interval, z or verdict, and its group no
#' `rmsce_debiased`.
#'
#' @section Censoring:
#' Each case whose outcome at the horizon is known is weighted by the inverse of
#' its chance of being followed that long (Graf et al. 1999), and is then a
#' weighted event. Nothing assumes that the event's hazards are proportional. A
#' case censored at the horizon has reached it, and times that differ by rounding
#' are equal, as in `survival::survfit()`.
#'
#' With `censoring = "auto"`, the hazard of censoring is proportional to a spline
#' of log(-log(1 - p)), with one degree of freedom for every ten censored cases,
#' up to three. Each bin has its own baseline. So does each of up to 14 ranges of
#' predictions, if a score test finds that those hazards are not proportional, or
#' if a tenth of the cases at risk are censored at one time. A fit's variance is
#' then at least what the survivors that it expects would give. The errors allow
#' for estimating the baselines but not the spline, which makes them slightly too
#' large. No method can allow for censoring that goes with risks that neither the
#' prediction nor the bin reflects.
#'
#' The limits for a risk, and for O/E, each allow for most of one further case
#' late in follow-up that goes against the estimate, after the beta product
#' procedure (Fay et al. 2013). It counts for more where few are left.
#' With `censoring = "km"` the bins have the Kaplan-Meier or Aalen-Johansen
#' estimate, with the error and the log-log interval of `survival::survfit()` unless
#' the estimate is 0 or 1.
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
#' Fay, Brittain and Proschan (2013) *Biostatistics* 14.
#' Fine and Gray (1999) *JASA* 94. Gneiting and Raftery (2007) *JASA* 102.
#' Graf et al. (1999) *Statistics in Medicine* 18.
#' Korn and Graubard (1998) *Survey Methodology* 24.
#'
#' Kumar, Liang and Ma (2019) Verified uncertainty calibration. *NeurIPS* 32.
#'
#' Sidak (1967) *JASA* 62. Spiegelhalter (1986) *Statistics in Medicine* 5. Sun and
#' Loader (1994) *Annals of Statistics* 22. Uno et al. (2011) *Statistics in
#' Medicine* 30. Vickers and Elkin (2006) *Medical Decision Making* 26.
#' Wilson (1927) *JASA* 22. Wolbers et al. (2014) *Biostatistics* 15.
#' @examples
#' # Ten cases at 0.2 and ten at 0.6 expect 8 events, give or take 2.
#' x <- calibration_bins(truth = cbind(c(4, 8), c(6, 2)), estimate = c(0.2, 0.6), bins = 1)
#' x[c("observed_total", "expected_total", "expected_sd", "z")]
#' @name calibins-statistics
NULL
