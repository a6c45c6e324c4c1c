//! The metrics and tests that are means of a score, from the rows or from a database's sums.

use std::borrow::Cow;

use super::scores::{Score, ScoreSums, Shape};
use super::{Estimate, Found, Request, Sums};
use crate::data::Cases;
use crate::failure::attempt;
use crate::failure::{require, Attempt, Reason, FEWEST_CASES};
use crate::inference::law::{Law, OfRate, Scale, UNBOUNDED};
use crate::inference::weights::{TypicalWeights, Weighting};
use crate::inference::{effective_size, Design, Precision};
use crate::observed::Observed;
use crate::outcome::{MeanOutcome, Outcome};
use crate::variance::{Linearizer, Term};
use crate::{math, memory, Result, Runner};

/// With weights, clusters or censoring, a test needs so many effective events to be expected.
const FEWEST_EVENTS: f64 = 25.0;

enum Source<'a> {
    Cases(&'a Observed<'a>),
    Sums(&'a [(Score, ScoreSums)]),
}

pub struct Means<'a> {
    source: Source<'a>,
    pub request: &'a Request<'a>,
    outcome: Outcome,
    design: Design,
    weighting: Weighting,
}

pub struct Mean {
    pub value: f64,
    pub sums: ScoreSums,
    pub precision: Precision,
    /// Kish's size, with any weights for censoring.
    pub size: f64,
}

impl<'a> Means<'a> {
    pub fn of_cases(observed: &'a Observed<'a>, request: &'a Request<'a>) -> Self {
        let (outcome, design) = (observed.cases.outcome, observed.cases.design());
        let weighting = if request.details { observed.weighting() } else { Weighting::Unweighted };
        Means { source: Source::Cases(observed), request, outcome, design, weighting }
    }

    pub fn of_sums(summed: &'a Sums, request: &'a Request<'a>) -> Self {
        let (outcome, design) = (summed.setting.outcome, summed.setting.design);
        let weighting = summed.weighting();
        Means { source: Source::Sums(summed.scores), request, outcome, design, weighting }
    }

    /// The one number that a score's formula may take.
    fn setting(&self, score: Score) -> f64 {
        self.outcome.power().filter(|_| score == Score::Deviance).unwrap_or(self.request.threshold)
    }

    pub fn sums(&self, score: Score, runner: Runner) -> Result<ScoreSums> {
        match self.source {
            Source::Sums(all) => Ok(all.iter().find(|(own, _)| *own == score).expect("summed").1),
            Source::Cases(observed) => {
                let (cases, details) = (&observed.cases, self.request.details);
                let sum = |y: &[f64], score| {
                    ScoreSums::new(cases, y, (score, self.setting(score)), details, runner)
                };
                let (y, applied) = self.scoring(observed, score)?;
                let mut sums = sum(&y, applied)?;
                if let Some(expected) =
                    details.then(|| own_losses(cases, score, true)).transpose()?.flatten()
                {
                    sums.expected.total = sum(&expected, applied)?.powers[1][1];
                }
                Ok(sums)
            }
        }
    }

    /// What to score, and how. A classifier is right when its most probable class is, whatever the
    /// threshold, and its losses are over all its classes.
    fn scoring(&self, observed: &'a Observed, score: Score) -> Result<(Cow<'a, [f64]>, Score)> {
        Ok(match own_losses(&observed.cases, score, false)? {
            Some(losses) => (losses.into(), Score::Outcome),
            None if self.request.of_classifier && score == Score::Accuracy => {
                (observed.outcomes().into(), Score::Outcome)
            }
            None => (observed.outcomes().into(), score),
        })
    }

    /// The cases, if sums are not enough.
    pub fn rows(&self) -> Option<&'a Observed<'a>> {
        match self.source {
            Source::Cases(observed) if observed.follow_up.is_some() => Some(observed),
            Source::Cases(observed) if self.design.needs_rows() && self.request.details => {
                Some(observed)
            }
            _ => None,
        }
    }

    /// Allows for heavy cases that happened to add little to the variance.
    pub fn guarded(&self, precision: Precision) -> Precision {
        if self.weighting.is_ignorable() {
            precision.with_ignorable_weights(self.design)
        } else {
            precision
        }
    }

    fn mean(&self, score: Score, runner: Runner) -> Result<Attempt<Mean>> {
        let sums = self.sums(score, runner)?;
        let is_of_decided = matches!(score, Score::Ppv | Score::Npv);
        let nobody = if is_of_decided { Reason::OneDecision } else { Reason::OneOutcome };
        let Some(observed) = self.rows() else { return Ok(self.of_totals(sums).ok_or(nobody)) };
        let (p, y, threshold) =
            (observed.cases.predictions(), observed.outcomes(), self.setting(score));
        let (scored, applied) = self.scoring(observed, score)?;
        let (scores, counts) = (applied.all(&scored, p, threshold)?, score.counts(threshold));
        let mean = self.of_rows(observed, sums, &scores, |row| counts(y[row], p[row]))?;
        Ok(mean.ok_or(if sums.weight() > 0.0 && is_of_decided {
            Reason::ShortFollowUp
        } else {
            nobody
        }))
    }

    /// The mean over independent cases, if any count.
    pub fn of_totals(&self, sums: ScoreSums) -> Option<Mean> {
        let (size, precision) = (sums.weight() / sums.typical_weight(), sums.precision());
        let mean = Mean { value: sums.mean(), sums, precision: self.guarded(precision), size };
        (sums.weight() > 0.0).then_some(mean)
    }

    /// The mean of the `scores`, over the rows for which `counts` gives 1.
    pub fn of_rows(
        &self,
        observed: &Observed,
        sums: ScoreSums,
        scores: &[f64],
        counts: impl Fn(usize) -> f64,
    ) -> Result<Option<Mean>> {
        let (cases, share) = (&observed.cases, |row: usize| counts(row) * observed.stands_for(row));
        let (mut total, mut weight, mut squares) = (0.0, 0.0, 0.0);
        for row in (0..cases.len()).filter(|&row| share(row) > 0.0) {
            let mass = cases.mass(row) * share(row);
            (total, weight) = (total + mass * (scores[row] - sums.centre), weight + mass);
            squares += mass * cases.weight(row) * share(row);
        }
        if weight == 0.0 {
            return Ok(None);
        }
        let (value, size) = (sums.centre + total / weight, weight / squares * weight);
        let mut precision = Precision::of_likelihood(f64::NAN);
        if self.request.details && value.is_finite() {
            let influences =
                observed.influences(|row| counts(row) * (scores[row] - value) / weight)?;
            let term = |row: usize| Term { influence: influences[row], share: share(row) };
            precision = self.guarded(Linearizer::whole(cases, term)?);
        }
        Ok(Some(Mean { value, sums, precision, size }))
    }

    fn is_binomial(&self) -> bool {
        self.outcome.is_binomial(self.design)
    }

    pub fn estimate(&self, score: Score, runner: Runner) -> Result<Attempt<Estimate>> {
        let mut mean = attempt!(self.mean(score, runner)?);
        if let Some(rows) =
            self.rows().filter(|rows| score == Score::NetBenefit && rows.follow_up.is_some())
        {
            let threshold = self.request.threshold;
            mean.value = within_treated(mean.value, threshold, rows.cases.share_from(threshold));
        }
        let (value, precision, expected) = (mean.value, &mean.precision, mean.sums.expected);
        let law = match (score, score.shape()) {
            (Score::Spiegelhalter, _) => return self.spiegelhalter(&mean, runner),
            (Score::NetBenefit, _) => self.law_of_benefit(self.request.threshold, &mean),
            (_, Shape::Share) if self.is_binomial() => Law::Binomial {
                rate: value,
                size: mean.size,
                df: f64::INFINITY,
                of: OfRate::ITSELF,
            },
            (_, Shape::Share) => {
                let size = effective_size(value, precision.error).unwrap_or(mean.size);
                Law::Binomial { rate: value, size, df: precision.df, of: OfRate::ITSELF }
            }
            (_, Shape::Loss) => self.law_of_loss(score, &mean),
            (_, Shape::Signed) => Law::student(value, precision, precision.lone_skew(), UNBOUNDED),
        };
        let estimate = Estimate::new(value, expected.total / expected.weight, law);
        Ok(Ok(Estimate { influences: mean.precision.influences, ..estimate }))
    }

    /// Few treated cases may happen to include no event, or no non-event. So each limit takes the
    /// skew that the estimate would have with one more treated case that goes against it.
    pub fn law_of_benefit(
        &self,
        threshold: f64,
        Mean { value, sums, precision, size }: &Mean,
    ) -> Law {
        let &Precision { error, df, skew, .. } = precision;
        let odds = threshold / (1.0 - threshold);
        let typical = self.weighting.typical(sums.typical_weight());
        let follow_up = self.rows().and_then(|rows| rows.follow_up.as_ref());
        let survivor =
            follow_up.map(|found| found.steps(TypicalWeights::alike(typical.non_event)).up);
        let [event, other] = match self.weighting {
            Weighting::ByOutcome(_) => {
                [typical.event, typical.non_event].map(|own| own / sums.weight())
            }
            _ => [1.0 / size; 2],
        };
        let (variance, cubes) =
            (error * error, if error > 0.0 { skew * error * error } else { 0.0 });
        let growth = |step: f64| {
            ((cubes + step.powi(3)) / (variance + step * step) * step.signum()).max(0.0)
        };
        let down = (-odds - value) * other.max(survivor.unwrap_or(0.0));
        let growth = (growth(down), growth((1.0 - value) * event));
        Law::Stretched { centre: *value, error, df, growth, bounds: (-odds, 1.0) }
    }

    /// Losses are skewed, and their logarithm less so.
    fn law_of_loss(&self, score: Score, Mean { value, precision, size, .. }: &Mean) -> Law {
        let error = if precision.error == 0.0 { 0.0 } else { precision.error / value };
        let is_brier = score == Score::SquaredGap && !self.outcome.is_real();
        let most_brier = if self.request.of_classifier { value.max(2.0) } else { 1.0 };
        Law::Student {
            centre: value.ln(),
            error,
            df: precision.df,
            skew: self.outcome.skew_of_loss(*value, precision, *size),
            scale: Scale::Log,
            bounds: (0.0, if is_brier { most_brier } else { f64::INFINITY }),
        }
    }

    /// Whether a variance that comes from the events that happened can be trusted.
    pub fn check_enough_events(&self, runner: Runner) -> Result<Attempt<()>> {
        if self.outcome.is_real() || self.is_binomial() {
            return Ok(Ok(()));
        }
        let sums = self.sums(Score::Prediction, runner)?;
        let (rate, typical) = (sums.mean(), self.weighting.typical(sums.typical_weight()));
        let events = sums.weight() / typical.at(rate) * rate.min(1.0 - rate);
        Ok(require(events >= FEWEST_EVENTS, Reason::TooFewEvents))
    }

    fn spiegelhalter(&self, mean: &Mean, runner: Runner) -> Result<Attempt<Estimate>> {
        attempt!(self.check_enough_events(runner)?);
        let (precision, expected) = (&mean.precision, mean.sums.expected);
        attempt!(require(mean.sums.cases >= FEWEST_CASES, Reason::TooFewCases));
        let (sd, df) = if self.is_binomial() {
            (expected.variance.sqrt() / expected.weight, f64::INFINITY)
        } else {
            // With ignorable weights, Kish's variance has allowed for the events that are missing.
            let is_guarded = self.outcome.is_bernoulli() && self.weighting.is_ignorable();
            let growth =
                if is_guarded { 0.0 } else { (-mean.value * precision.lone_skew()).max(0.0) };
            ((precision.error.powi(2) + growth).sqrt(), precision.df)
        };
        let z = if mean.value == 0.0 { 0.0 } else { mean.value / sd };
        attempt!(require(!z.is_nan(), Reason::UnknownError));
        Ok(Ok(Estimate::new(z, f64::NAN, Law::TwoSided { df })))
    }

    /// O / E and the mean gap. For risks both rest on an interval for the rate, so that they stay
    /// sound when events are few or none.
    pub fn in_the_large(&self, runner: Runner) -> Result<Attempt<Found>> {
        let [outcome, prediction, gap] = [Score::Outcome, Score::Prediction, Score::Gap];
        let sums =
            [self.sums(outcome, runner)?, self.sums(prediction, runner)?, self.sums(gap, runner)?];
        let [mut observed, expected, mut gap] = sums.map(|sums| sums.mean());
        if let Some((follow_up, cases)) =
            self.rows().and_then(|rows| rows.follow_up.as_ref().zip(Some(&rows.cases)))
        {
            observed = follow_up.risk(cases);
            gap = observed - expected;
        }
        let finish = |name, value: f64, of: OfRate, null: f64, factor: f64| -> Result<_> {
            let mut estimate = Estimate::new(value, null, Law::Unknown);
            let is_wanted = self.request.wants(name) || (null == 1.0 && self.outcome.is_rate());
            if self.request.details && is_wanted && value.is_finite() {
                let precision =
                    self.guarded(self.of_difference(&sums, observed, factor, null == 1.0)?);
                let typical = self.weighting.typical(sums[0].sampling_weight());
                let follow_up = self.rows().and_then(|rows| rows.follow_up.as_ref());

                estimate.law = self.outcome.law_of_mean(&MeanOutcome {
                    value,
                    of,
                    observed,
                    precision: &precision,
                    cases: sums[0].cases,
                    weight: sums[0].weight(),
                    typical,
                    design: self.design,
                    is_all_zero: observed == 0.0 && sums[0].powers[1][2] == 0.0,
                    steps: follow_up.map(|follow_up| follow_up.steps(typical)),
                });
                if let Some(all) = precision.influences {
                    let rescaled = memory::collect(all.iter().map(|one| one / of.unit))?;
                    estimate.influences = Some(rescaled.into());
                }
            }
            Ok((name, require(value.is_finite(), Reason::NothingExpected).map(|()| estimate)))
        };
        let ratio = observed / expected;
        let mut found = vec![
            finish("oe_ratio", ratio, OfRate { origin: 0.0, unit: expected }, 1.0, ratio)?,
            finish("mean_gap", gap, OfRate { origin: expected, unit: 1.0 }, 0.0, 1.0)?,
        ];
        if self.outcome.is_rate() {
            found.push(("intercept", logarithm(&found[0].1)?));
        }
        Ok(Ok(found))
    }

    /// The precision of the mean of y − `factor` × p. `sums` are those of y, p and y − p.
    fn of_difference(
        &self,
        sums: &[ScoreSums; 3],
        observed: f64,
        factor: f64,
        is_ratio: bool,
    ) -> Result<Precision> {
        let Some(rows) = self.rows() else {
            let [y, p, mut gap] = sums.map(|sums| sums.precision());
            let variance = (1.0 - factor) * y.error.powi(2)
                + factor * gap.error.powi(2)
                + factor * (factor - 1.0) * p.error.powi(2);
            let error = if variance < 0.0 { 0.0 } else { variance.sqrt() };
            // What the factor explains of the gaps is no noise, and nor is its part of their skew.
            let noise = (error / gap.error).min(1.0).powi(4);
            (gap.error, gap.skew, gap.kish_skew) = (error, noise * gap.skew, noise * gap.kish_skew);
            return Ok(gap);
        };
        let (y, p, weight) = (rows.outcomes(), rows.cases.predictions(), sums[1].weight());
        let of_outcomes = rows.influences(|row| (y[row] - observed) / weight)?;
        let (expected, is_survey_ratio) = (sums[1].mean(), is_ratio && self.design.is_survey);
        Linearizer::whole(&rows.cases, |row| Term {
            influence: of_outcomes[row] - factor * (p[row] - expected) / weight,
            share: if is_survey_ratio { p[row] } else { 1.0 },
        })
    }
}

/// With censoring, the known cases may stand for more than all who are treated.
pub fn within_treated(benefit: f64, threshold: f64, treated: f64) -> f64 {
    benefit.min(treated).max(-treated * threshold / (1.0 - threshold))
}

fn logarithm(ratio: &Attempt<Estimate>) -> Result<Attempt<Estimate>> {
    let Estimate { value, law, influences, .. } = attempt!(ratio.clone());
    attempt!(require(value > 0.0, Reason::OneOutcome));
    let rescaled = |all: &Vec<f64>| memory::collect(all.iter().map(|one| one / value));
    let influences = influences.as_deref().map(rescaled).transpose()?.map(Into::into);
    Ok(Ok(Estimate { influences, is_logarithm: true, ..Estimate::new(value.ln(), 0.0, law) }))
}

/// Each case's loss, or the one `expected` of it, where its probability alone can't give that.
fn own_losses(cases: &Cases, score: Score, expected: bool) -> Result<Option<Vec<f64>>> {
    let of_classifier = match (score, cases.losses, &cases.fields.logit) {
        (Score::SquaredGap, Some(losses), _) => losses.brier,
        (Score::LogLoss, Some(losses), _) => losses.log_loss,
        (Score::LogLoss, None, Some(logits)) => {
            let chances = if expected { cases.predictions() } else { cases.outcomes() };
            let loss =
                |(&x, y): (&f64, &f64)| y * math::softplus(-x) + (1.0 - y) * math::softplus(x);
            return memory::collect(logits.iter().zip(chances).map(loss)).map(Some);
        }
        _ => return Ok(None),
    };
    let values = if expected { of_classifier.expected } else { of_classifier.observed };
    let rows = cases.fields.row.as_deref().expect("cases with losses know their rows");
    memory::collect(rows.iter().map(|&row| values[row as usize])).map(Some)
}
