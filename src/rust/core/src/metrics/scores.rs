//! Means of a score that each case has on its own.

use super::Estimate;
use crate::data::{Cases, Outcome, BLOCK, ONES};
use crate::failure::{attempt, require, Attempt, Reason};
use crate::math::{self, dot};
use crate::moments::Moments;
use crate::runner::{vectorized, CHUNK_ROWS};
use crate::survival::FollowUp;
use crate::variance::bessel;
use crate::{memory, Result, Runner};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Score {
    Outcome,
    Prediction,
    Gap,
    SquaredGap,
    LogLoss,
    /// (y − p)(1 − 2p): the squared gap less what a calibrated model expects of it.
    Spiegelhalter,
    /// Being on the right side of the threshold, among all cases or those with one outcome.
    Correct {
        threshold: f64,
        among: Option<f64>,
    },
}

impl Score {
    /// Writes each case's score.
    #[inline(always)]
    fn fill(self, y: &[f64], p: &[f64], out: &mut [f64]) {
        let rows = out.iter_mut().zip(y.iter().zip(p));
        match self {
            Score::Outcome => rows.for_each(|(out, (y, _))| *out = *y),
            Score::Prediction => rows.for_each(|(out, (_, p))| *out = *p),
            Score::Gap => rows.for_each(|(out, (y, p))| *out = y - p),
            Score::SquaredGap => rows.for_each(|(out, (y, p))| *out = (y - p) * (y - p)),
            Score::Spiegelhalter => rows.for_each(|(out, (y, p))| *out = (y - p) * (1.0 - 2.0 * p)),
            Score::LogLoss => {
                for (out, (&y, &p)) in rows {
                    *out = -math::ln(if y == 1.0 { p } else { 1.0 - p });
                }
            }
            Score::Correct { threshold, .. } => {
                rows.for_each(|(out, (&y, &p))| {
                    *out = if (p >= threshold) == (y == 1.0) { 1.0 } else { 0.0 }
                });
            }
        }
    }

    /// 1 if a case with this outcome counts toward the mean.
    #[inline(always)]
    fn counts(self, y: f64) -> f64 {
        f64::from(u8::from(
            !matches!(self, Score::Correct { among: Some(outcome), .. } if y != outcome),
        ))
    }

    fn all(self, y: &[f64], p: &[f64]) -> Result<Vec<f64>> {
        let mut scores = memory::filled(0.0, p.len())?;
        vectorized(
            #[inline(always)]
            || self.fill(y, p, &mut scores),
        );
        Ok(scores)
    }
}

/// If the model is calibrated: the expected weight that counts, total score, and variance of that.
type Expected = [f64; 3];

#[inline(always)]
fn add_expected(score: Score, p: &[f64], mass: &[f64], expected: &mut Expected) {
    let [mut if_yes, mut if_no, mut counted] = [[0.0; BLOCK]; 3];
    score.fill(&ONES, p, &mut if_yes);
    score.fill(&[0.0; BLOCK], p, &mut if_no);
    let (yes_counts, no_counts) = (score.counts(1.0), score.counts(0.0));
    for (((yes, no), counted), &p) in if_yes.iter_mut().zip(&mut if_no).zip(&mut counted).zip(p) {
        // An outcome that can't happen adds nothing, even with an infinite score.
        let (a, b) = (
            if p > 0.0 { *yes * yes_counts } else { 0.0 },
            if p < 1.0 { *no * no_counts } else { 0.0 },
        );
        *counted = p * yes_counts + (1.0 - p) * no_counts;
        (*yes, *no) = (p * a + (1.0 - p) * b, p * (1.0 - p) * (a - b) * (a - b));
    }
    for (sum, terms) in expected.iter_mut().zip([&counted, &if_yes, &if_no]) {
        *sum += dot(mass, terms);
    }
}

/// The mean score. Without `details`, only its value.
pub fn mean(
    cases: &Cases,
    score: Score,
    details: bool,
    runner: Runner,
) -> Result<Attempt<Estimate>> {
    let (y, p) = (cases.outcomes(), cases.predictions());
    let chunks = runner.chunks(cases.len(), CHUNK_ROWS, |chunk| {
        let (mut moments, mut expected) = (Moments::default(), [0.0; 3]);
        let [mut scores, mut masses, mut counted, mut squared] = [[0.0; BLOCK]; 4];
        let mut centre = None;
        vectorized(
            #[inline(always)]
            || {
                for first in chunk.clone().step_by(BLOCK) {
                    let rows = first..chunk.end.min(first + BLOCK);
                    let block = cases.fields.map(|values| &values[rows.clone()]);
                    let (y, p, len) = (&y[rows.clone()], block.prediction, rows.len());
                    let (counts, weights) =
                        (block.or_ones(block.count), block.or_ones(block.weight));
                    score.fill(y, p, &mut scores);
                    let is_numbers = cases.outcome == Outcome::Numbers;
                    let centre = *centre.get_or_insert(if is_numbers { scores[0] } else { 0.0 });
                    for i in 0..len.min(BLOCK) {
                        masses[i] = counts[i] * weights[i];
                        counted[i] = masses[i] * score.counts(y[i]);
                        scores[i] -= centre;
                        squared[i] = counted[i] * weights[i] * scores[i];
                    }
                    let (counted, squared) = (&counted[..len], &squared[..len]);
                    moments.weight += dot(counted, &ONES);
                    moments.outcome.sum += dot(counted, &scores);
                    moments.outcome.centre = centre;
                    moments.n += dot(counts, &ONES);
                    if details {
                        moments.weight_squared += dot(counted, weights);
                        moments.outcome.cross += dot(squared, &ONES);
                        moments.outcome.square += dot(squared, &scores);
                        if !is_numbers {
                            add_expected(score, p, &masses[..len], &mut expected);
                        }
                    }
                }
            },
        );
        Ok((moments, expected))
    })?;
    let (mut moments, mut expected) = (Moments::default(), [0.0; 3]);
    for (part, more) in chunks {
        moments.merge(&part);
        expected = std::array::from_fn(|k| expected[k] + more[k]);
    }
    let mut estimate = attempt!(from_moments(&moments, expected));
    if details && cases.clusters.is_some() {
        let scores = score.all(y, p)?;
        let influence =
            |row: usize| score.counts(y[row]) * (scores[row] - estimate.value) / moments.weight;
        estimate.std_error = cases.variance(influence)?.sqrt();
    }
    Ok(Ok(estimate))
}

/// The mean of scores that stand as the outcomes. `moments.n` counts all cases, whether they count or not.
pub fn from_moments(moments: &Moments, expected: Expected) -> Attempt<Estimate> {
    let spread = moments.outcome;
    require(moments.weight > 0.0, Reason::OneOutcome)?;
    let value = moments.mean(spread);
    let squares = if value.is_finite() { moments.sum_of_squares(spread) } else { f64::NAN };
    Ok(Estimate {
        value,
        std_error: (squares * bessel(moments.n)).sqrt() / moments.weight,
        size: moments.kish_size(),
        if_calibrated: expected[1] / expected[0],
        null_error: expected[2].sqrt() / expected[0],
    })
}

/// The mean score when outcomes are censored. The mean outcome is then just Kaplan-Meier's or
/// Aalen-Johansen's.
pub fn censored_mean(
    cases: &Cases,
    follow_up: &FollowUp,
    score: Score,
    details: bool,
) -> Result<Estimate> {
    let (p, weights) = (cases.predictions(), follow_up.weights());
    // Predictions are known for all cases, so need no weights.
    let known = match score {
        Score::Gap => -1.0,
        Score::Prediction => 1.0,
        _ => 0.0,
    };
    let mut terms =
        (if known == 0.0 { score } else { Score::Outcome }).all(follow_up.outcomes(), p)?;
    let factor = f64::from(u8::from(score != Score::Prediction));
    terms.iter_mut().zip(weights).for_each(|(term, weight)| *term *= factor * weight);
    let total = |term: &dyn Fn(usize) -> f64| {
        (0..p.len()).map(|row| cases.mass(row) * term(row)).sum::<f64>()
    };
    let mass = total(&|_| 1.0);
    let mut estimate = Estimate::new(total(&|row| terms[row] + known * p[row]) / mass);
    if details {
        follow_up.allow_for_weights(cases, &mut terms)?;
        let influence = |row: usize| (terms[row] + known * p[row] - estimate.value) / mass;
        estimate.std_error = cases.variance(influence)?.sqrt();
        estimate.size = mass * mass / total(&|row| cases.weight(row) * weights[row] * weights[row]);
        estimate.if_calibrated = total(&|row| p[row] * (1.0 - p[row])) / mass;
        if score != Score::SquaredGap {
            estimate.if_calibrated = f64::NAN;
        }
    }
    Ok(estimate)
}
