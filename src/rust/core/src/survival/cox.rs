//! Cox regression up to the horizon, with Efron's rule for ties. Cases with a competing event stay
//! at risk, weighted by their chance of still being followed, which makes it Fine and Gray's.
//!
//! With r = exp(xᵀβ), a time at which d events of mean mass m̄ happen adds to the log-likelihood
//!
//! Σ m xᵀβ − m̄ Σₖ ln(S − F k / d), for k from 0 to d − 1,
//!
//! where the first sum and F = Σ m r are over those events, and S = Σ m r over the cases at risk.
//!
//! The fit's intercept is the log of the baseline's cumulative hazard at the horizon, so it reads
//! like any other fit with a complementary log-log link.

use std::ops::Range;

use ndarray::{Array1, Array2, ArrayView1, Axis};

use super::{FollowUp, Status, COMPETING, EVENT};
use crate::data::{Cases, BLOCK};
use crate::failure::attempt;
use crate::failure::Attempt;
use crate::fit::basis::{Basis, Columns};
use crate::fit::newton::{self, Evaluation};
use crate::fit::Fit;
use crate::inference::{bessel, Link};
use crate::math::{self, dot};
use crate::runner::{vectorized, CHUNK_ROWS};
use crate::variance::Covariance;
use crate::{memory, Result, Runner};

/// More tied events than this share Efron's fractions, to within a part in ten million.
const MOST_FRACTIONS: f64 = 1024.0;

/// The cases to fit. `x` belongs to those of `rows`.
pub struct Subjects<'a> {
    pub cases: &'a Cases<'a>,
    /// With censoring that depends on time alone.
    pub follow_up: &'a FollowUp,
    pub rows: Range<usize>,
    pub x: &'a [f64],
}

#[derive(Clone, Copy, Default)]
struct Subject {
    row: u32,
    status: Status,
    /// Whether this is the first subject with its time.
    starts_time: bool,
    count: f64,
    mass: f64,
    uncensored: f64,
}

/// The subjects in order of time, and their centred columns (without the intercept) row by row.
struct Problem {
    subjects: Vec<Subject>,
    features: Vec<f64>,
    width: usize,
}

/// Sums over event times of `dN / S0` times `[1, 1 / S0, S1 / S0]`: the cumulative hazard, its
/// variance, and its derivative in the coefficients.
type Hazards = Vec<f64>;

struct Sweep {
    evaluation: Evaluation,
    risks: Vec<f64>,
    totals: Hazards,
    /// For each subject, the first `kept` totals as they apply to that subject's time at risk.
    exposures: Vec<f64>,
    /// If all are kept, for each subject with the event: the mean `[1 / S0, S1 / S0]` at its time.
    at_event: Vec<f64>,
}

impl Problem {
    fn new(model: &Subjects, basis: &Basis, centre: &[f64], runner: Runner) -> Result<Self> {
        let (cases, follow_up) = (model.cases, model.follow_up);
        let early = follow_up.early.iter().zip(follow_up.chances()?);
        let early =
            early.map(|(&(time, (row, status)), uncensored)| (time, row, status, uncensored));
        let late = follow_up.late.iter().map(|&row| (f64::INFINITY, row, 0, 1.0));
        let mut last_time = f64::NAN;
        let fitted = early.chain(late).filter(|item| model.rows.contains(&(item.1 as usize)));
        let subjects = memory::collect(fitted.map(|(time, row, status, uncensored)| {
            let starts_time = std::mem::replace(&mut last_time, time) != time;
            let (count, mass) = (cases.count(row as usize), cases.mass(row as usize));
            Subject { row, status, starts_time, count, mass, uncensored }
        }))?;
        let width = basis.dimension() - 1;
        let mut features = runner.tabulate(subjects.len() * width, |_| 0.0)?;
        runner.each(
            features.chunks_mut(BLOCK * width).zip(subjects.chunks(BLOCK)),
            |(out, subjects)| {
                let x: Vec<f64> =
                    subjects.iter().map(|s| model.x[s.row as usize - model.rows.start]).collect();
                let mut columns = Columns::new(width + 1, x.len());
                basis.fill(&x, &mut columns);
                for (j, centre) in centre.iter().enumerate() {
                    let column = columns.get(j + 1, x.len()).iter();
                    out[j..]
                        .iter_mut()
                        .step_by(width)
                        .zip(column)
                        .for_each(|(out, v)| *out = v - centre);
                }
                Ok(())
            },
        )?;
        Ok(Problem { subjects, features, width })
    }

    #[inline(always)]
    fn features(&self, subject: usize) -> &[f64] {
        &self.features[subject * self.width..][..self.width]
    }

    /// Adds `factor` times `[1, features]`.
    #[inline(always)]
    fn add(&self, sums: &mut [f64], subject: usize, factor: f64) {
        sums[0] += factor;
        sums[1..].iter_mut().zip(self.features(subject)).for_each(|(sum, x)| *sum += factor * x);
    }

    /// The subjects of each time, from the last time back.
    fn times(&self) -> impl Iterator<Item = Range<usize>> + '_ {
        let mut end = self.subjects.len();
        let starts = (0..end).rev().filter(|&i| self.subjects[i].starts_time);
        starts.map(move |start| start..std::mem::replace(&mut end, start))
    }

    fn sweep(&self, coefficients: &[f64], kept: usize, runner: Runner) -> Result<Sweep> {
        let (len, width, subjects) = (self.subjects.len(), self.width, &self.subjects);
        let linear =
            |i: usize| self.features(i).iter().zip(coefficients).map(|(x, b)| x * b).sum::<f64>();
        let risks = runner.tabulate(len, |i| math::exp(linear(i)))?;
        let mut evaluation = Evaluation::zero(width);
        let mut exposures = memory::filled(0.0, len * kept)?;
        let mut at_event = memory::filled(0.0, if kept > 1 { len * (width + 1) } else { 0 })?;
        // Sums of m r [1, x] over those at risk, those who had a competing event earlier, and those
        // with the event now; and of m [1, x] over all with the event.
        let sums = || vec![0.0; width + 1];
        let (mut at_risk, mut competed, mut failing, mut failed) = (sums(), sums(), sums(), sums());
        let (mut means, mut mean_of_time) = (sums(), sums());
        // In all; times the chance of being followed; and what Efron's rule takes from tied events.
        let hazards = || vec![0.0; width + 2];
        let (mut totals, mut followed_totals, mut not_at_risk) = (hazards(), hazards(), hazards());
        let mut products = vec![0.0; width * width];
        for i in (0..len).filter(|&i| subjects[i].status == COMPETING) {
            self.add(&mut competed, i, subjects[i].mass * risks[i] / subjects[i].uncensored);
        }
        let mut unchecked = 0;
        for tied in self.times() {
            if unchecked >= CHUNK_ROWS {
                unchecked = 0;
                runner.check()?;
            }
            unchecked += 1;
            let (mut events, mut event_mass, uncensored) =
                (0.0, 0.0, subjects[tied.start].uncensored);
            for i in tied.clone() {
                let Subject { status, count, mass, .. } = subjects[i];
                self.add(&mut at_risk, i, mass * risks[i]);
                // Until the totals are known, hold minus what comes after the subject's time.
                let exposure = &mut exposures[i * kept..][..kept];
                exposure.iter_mut().zip(&totals).for_each(|(out, later)| *out = -later);
                if status == COMPETING {
                    self.add(&mut competed, i, -mass * risks[i] / uncensored);
                    exposure
                        .iter_mut()
                        .zip(&followed_totals)
                        .for_each(|(out, h)| *out += h / uncensored);
                } else if status == EVENT {
                    self.add(&mut failing, i, mass * risks[i]);
                    self.add(&mut failed, i, mass);
                    (events, event_mass) = (events + count, event_mass + mass);
                }
            }
            if events == 0.0 {
                continue;
            }
            let fractions = f64::min(events, MOST_FRACTIONS);
            let share = event_mass / fractions;
            unchecked += fractions as usize;
            for k in 0..fractions as usize {
                let gone = (k as f64 + 0.5) / fractions - 0.5 / events;
                let sum = |j: usize| at_risk[j] + uncensored * competed[j] - gone * failing[j];
                let per_risk = 1.0 / sum(0);
                evaluation.value += share * per_risk.ln();
                means.iter_mut().enumerate().for_each(|(j, mean)| *mean = sum(j) * per_risk);
                means[0] = per_risk;
                for (j, term) in std::iter::once(&1.0).chain(&means).enumerate() {
                    totals[j] += share * per_risk * term;
                    followed_totals[j] += uncensored * share * per_risk * term;
                    not_at_risk[j] += gone * share * per_risk * term;
                }
                mean_of_time
                    .iter_mut()
                    .zip(&means)
                    .for_each(|(sum, mean)| *sum += mean / fractions);
                for (row, a) in products.chunks_exact_mut(width).zip(&means[1..]) {
                    row.iter_mut()
                        .zip(&means[1..])
                        .for_each(|(product, b)| *product += share * a * b);
                }
            }
            for i in tied.filter(|&i| subjects[i].status == EVENT && (events > 1.0 || kept > 1)) {
                exposures[i * kept..][..kept]
                    .iter_mut()
                    .zip(&not_at_risk)
                    .for_each(|(out, h)| *out -= h);
                if kept > 1 {
                    at_event[i * (width + 1)..][..=width].copy_from_slice(&mean_of_time);
                }
            }
            for (gradient, mean) in evaluation.gradient.iter_mut().zip(&mean_of_time[1..]) {
                *gradient -= event_mass * mean;
            }
            for sums in [&mut failing, &mut not_at_risk, &mut mean_of_time] {
                sums.fill(0.0);
            }
        }
        for exposure in exposures.chunks_exact_mut(kept) {
            exposure.iter_mut().zip(&totals).for_each(|(out, total)| *out += total);
        }
        evaluation.value += dot(&failed[1..], coefficients);
        evaluation.gradient += &ndarray::aview1(&failed[1..]);
        evaluation.information -=
            &ndarray::aview1(&products).into_shape_with_order((width, width)).expect("square");
        let expected = |i: usize| subjects[i].mass * risks[i] * exposures[i * kept];
        evaluation.information += &self.second_moments(expected, runner)?;
        Ok(Sweep { evaluation, risks, totals, exposures, at_event })
    }

    /// Σ weight × features × featuresᵀ
    fn second_moments(
        &self,
        weight: impl Fn(usize) -> f64 + Sync,
        runner: Runner,
    ) -> Result<Array2<f64>> {
        let width = self.width;
        let parts = runner.chunks(self.subjects.len(), CHUNK_ROWS, |chunk| {
            let mut products = vec![0.0; width * width];
            vectorized(
                #[inline(always)]
                || chunk.for_each(|i| add_product(&mut products, self.features(i), weight(i))),
            );
            Ok(Array2::from_shape_vec((width, width), products).expect("square"))
        })?;
        Ok(parts.iter().fold(Array2::zeros((width, width)), |sum, part| sum + part))
    }

    /// The sandwich's filling for the log cumulative hazard at fixed coefficients, and the score.
    fn score_products(&self, sweep: &Sweep, cases: &Cases) -> Result<Array2<f64>> {
        let (len, width) = (cases.len(), self.width);
        let mut scores = memory::filled(0.0, len * (width + 1))?;
        for (i, subject) in self.subjects.iter().enumerate() {
            let exposure = &sweep.exposures[i * (width + 2)..][..width + 2];
            let means = &sweep.at_event[i * (width + 1)..][..=width];
            let (had_event, row) = (f64::from(subject.status == EVENT), subject.row as usize);
            scores[row] = (means[0] - sweep.risks[i] * exposure[1]) / sweep.totals[0];
            for (j, x) in self.features(i).iter().enumerate() {
                scores[(j + 1) * len + row] = had_event * (x - means[j + 1])
                    - sweep.risks[i] * (x * exposure[0] - exposure[j + 2]);
            }
        }
        // As in survival::coxph(), independent cases get no small-sample correction.
        let correction = if cases.design().needs_rows() { 1.0 } else { bessel(cases.units()) };
        Ok(Covariance::of(cases, &scores)? / correction)
    }
}

#[inline(always)]
fn add_product(products: &mut [f64], values: &[f64], factor: f64) {
    for (row, a) in products.chunks_exact_mut(values.len()).zip(values) {
        row.iter_mut().zip(values).for_each(|(product, b)| *product += factor * a * b);
    }
}

pub fn fit(model: &Subjects, basis: Basis, runner: Runner) -> Result<Attempt<Fit>> {
    let without_intercept = |all: Array1<f64>| Array1::from_iter(all.into_iter().skip(1));
    let centre = without_intercept(basis.row(model.x[model.x.len() / 2]));
    let problem = Problem::new(model, &basis, &centre.to_vec(), runner)?;
    let width = problem.width;
    let evaluate = |coefficients: &[f64]| Ok(problem.sweep(coefficients, 1, runner)?.evaluation);
    let tolerance = newton::tolerance(problem.subjects.len());
    let mut maximum = newton::maximize(without_intercept(basis.identity()), tolerance, evaluate)?;
    if maximum.is_err() {
        maximum = newton::maximize(Array1::zeros(width), tolerance, evaluate)?;
    }
    let maximum = attempt!(maximum);

    let competing = problem.subjects.iter().any(|subject| subject.status == COMPETING);
    let robust = competing || !model.cases.is_simple();
    let sweep =
        problem.sweep(&maximum.point.to_vec(), if robust { width + 2 } else { 1 }, runner)?;
    let (hazard, inverse) = (sweep.totals[0], maximum.information.inverse());
    // First the covariance of the baseline at fixed coefficients, and of the coefficients.
    let mut covariance = Array2::eye(width + 1);
    covariance.slice_each_axis_mut(|_| (1..).into()).assign(&inverse);
    if robust {
        covariance = covariance.dot(&problem.score_products(&sweep, model.cases)?).dot(&covariance);
    } else {
        covariance[[0, 0]] = sweep.totals[1] / (hazard * hazard);
    }
    // Then the baseline moves with the coefficients, and from the centre to the origin.
    let mut change = Array2::eye(width + 1);
    let derivative = ArrayView1::from(&sweep.totals[2..]).mapv(|total| -total / hazard) - &centre;
    change.row_mut(0).assign(&ndarray::concatenate![Axis(0), [1.0], derivative]);
    let intercept = [hazard.ln() - centre.dot(&maximum.point)];
    Ok(Ok(Fit {
        link: Link::ComplementaryLogLog,
        basis,
        coefficients: ndarray::concatenate![Axis(0), intercept, maximum.point],
        covariance: change.dot(&covariance).dot(&change.t()),
        log_likelihood: maximum.value,
    }))
}
