//! Logistic splines fitted to many imagined samples, a batch at a time, by Newton's method from the
//! diagonal. Two or three digits are enough, so it works in single precision.
//!
//! A sample enters only through its score at the diagonal, T = Σ n (y − p) x. Its log-likelihood at a
//! change β in the coefficients is Tᵀβ plus a function of β alone.

use ndarray::Array2;

use crate::math::{single_exp, single_larger};
use crate::runner::vectorized;
use crate::strips::batches::{combine_each, lanes, Lanes, LANES};

const MOST_EVALUATIONS: usize = 30;
/// A step that promises to take less than this off the deviance is the last.
const TOLERANCE: f32 = 0.1;
/// Unless it moves a knot's logit further than this. Among all but certain predictions the
/// likelihood is so flat that such a step, unchecked, can turn the curve over.
const LONGEST_LAST_STEP: f32 = 2.0;

/// A strip, seen from its rarer outcome so that no chance rounds to 1.
#[derive(Clone, Copy)]
pub struct Point {
    /// −1 if that is the non-event.
    pub sign: f32,
    pub chance: f32,
    pub logit: f32,
    /// Its cases, or zero if it is left out of the fit.
    pub size: f32,
}

pub struct Logistic<'a> {
    points: &'a [Point],
    dimension: usize,
    /// Column after column, with the points' signs.
    design: Vec<f32>,
    /// The products of those columns, for the lower triangle of the information, row by row.
    products: Vec<f32>,
    /// Of the samples that were added, one after another.
    scores: Vec<f32>,
}

/// The part of the log-likelihood that all samples share, and its derivatives.
#[derive(Clone)]
struct Evaluation {
    value: Lanes,
    gradient: Vec<Lanes>,
    information: Vec<Lanes>,
}

/// The chance at a logit, its variance, and the odds of the less likely outcome.
#[inline(always)]
fn chance_at(logit: f32) -> [f32; 3] {
    let odds = single_exp(-logit.abs());
    let likely = 1.0 / (1.0 + odds);
    [if logit > 0.0 { likely } else { odds * likely }, odds * likely * likely, odds]
}

impl<'a> Logistic<'a> {
    /// `rises` is the design matrix of a spline at the points.
    pub fn new(points: &'a [Point], rises: &Array2<f64>) -> Self {
        let dimension = rises.ncols();
        // Coefficients that are the values at the knots keep the information nearly diagonal.
        let at =
            |i: usize, j: usize| (rises[[i, j]] - rises.get([i, j + 1]).unwrap_or(&0.0)) as f32;
        let column = |j| points.iter().enumerate().map(move |(i, point)| point.sign * at(i, j));
        let design: Vec<f32> = (0..dimension).flat_map(column).collect();
        let mut products = Vec::with_capacity(design.len() * (dimension + 1) / 2);
        for (j, a) in design.chunks(points.len()).enumerate() {
            for b in design.chunks(points.len()).take(j + 1) {
                products.extend(a.iter().zip(b).map(|(a, b)| a * b));
            }
        }
        Logistic { points, dimension, design, products, scores: Vec::new() }
    }

    /// Adds the `chosen` samples of a batch with these `gaps` from the predictions.
    pub fn add(&mut self, gaps: &[Lanes], chosen: impl Iterator<Item = usize>) {
        let mut scores = vec![[0.0; LANES]; self.dimension];
        let weigh = |(x, point): (&f32, &Point)| x * point.sign * point.size;
        let weights = Vec::from_iter(self.design.iter().zip(self.points.iter().cycle()).map(weigh));
        vectorized(
            #[inline(always)]
            || combine_each(&weights, gaps, &mut scores),
        );
        chosen.for_each(|k| self.scores.extend(scores.iter().map(|score| score[k])));
    }

    /// Shows `visit` the gaps of the fits from the predictions, a batch at a time, and how many of
    /// its lanes are samples.
    pub fn fit(&self, mut visit: impl FnMut(&[Lanes], usize)) {
        let mut gaps = vec![[0.0; LANES]; self.points.len()];
        let mut changes = vec![[0.0; LANES]; self.dimension];
        for batch in self.maximize().chunks(LANES * self.dimension) {
            for (k, own) in batch.chunks(self.dimension).enumerate() {
                changes.iter_mut().zip(own).for_each(|(all, &own)| all[k] = own);
            }
            vectorized(
                #[inline(always)]
                || {
                    for (i, (gaps, point)) in gaps.iter_mut().zip(self.points).enumerate() {
                        let shifts = self.shifts(i, &changes);
                        *gaps = lanes(
                            #[inline(always)]
                            |k| point.sign * (chance_at(point.logit + shifts[k])[0] - point.chance),
                        );
                    }
                },
            );
            visit(&gaps, batch.len() / self.dimension);
        }
    }

    /// Each sample's change in the coefficients. Those that are not done make up the next batches.
    fn maximize(&self) -> Vec<f32> {
        let (width, zeros) = (self.dimension, |len: usize| vec![[0.0; LANES]; len]);
        let [mut best, mut steps] = [(); 2].map(|()| vec![0.0; self.scores.len()]);
        let mut highest = vec![f32::NEG_INFINITY; self.scores.len() / width];
        let mut going = Vec::from_iter(0..highest.len());
        let [mut trials, mut scores, mut next] = [width; 3].map(zeros);
        let mut terms = [self.points.len(); 2].map(zeros);
        let at_diagonal = self.evaluate(&trials, &mut terms);
        for round in 0..MOST_EVALUATIONS {
            for batch in std::mem::take(&mut going).chunks(LANES) {
                for (k, sample) in batch.iter().enumerate() {
                    for (j, at) in (sample * width..).take(width).enumerate() {
                        (trials[j][k], scores[j][k]) = (best[at] + steps[at], self.scores[at]);
                    }
                }
                let here = if round == 0 {
                    at_diagonal.clone()
                } else {
                    self.evaluate(&trials, &mut terms)
                };
                let [values, promises] = vectorized(
                    #[inline(always)]
                    || here.step(&scores, &trials, &mut next),
                );
                for (k, &sample) in batch.iter().enumerate() {
                    let own = sample * width..(sample + 1) * width;
                    if values[k] >= highest[sample] - 1e-5 * highest[sample].abs() {
                        highest[sample] = values[k];
                        let is_short = next.iter().all(|step| step[k].abs() < LONGEST_LAST_STEP);
                        let is_done = promises[k] < TOLERANCE * if is_short { 1.0 } else { 0.01 };
                        let taken = f32::from(u8::from(is_done && is_short));
                        for (j, at) in own.enumerate() {
                            (best[at], steps[at]) = (trials[j][k] + taken * next[j][k], next[j][k]);
                        }
                        going.extend((!is_done).then_some(sample));
                    } else {
                        steps[own].iter_mut().for_each(|step| *step /= 3.0);
                        going.push(sample);
                    }
                }
            }
        }
        best
    }

    /// What `changes` in the coefficients add to a point's logit.
    #[inline(always)]
    fn shifts(&self, point: usize, changes: &[Lanes]) -> Lanes {
        let mut shifts = [0.0; LANES];
        for (j, changes) in changes.iter().enumerate() {
            let x = self.design[j * self.points.len() + point];
            shifts = lanes(|k| shifts[k] + x * changes[k]);
        }
        shifts
    }

    /// The second argument is room for a value at each point.
    fn evaluate(
        &self,
        changes: &[Lanes],
        [residuals, variances]: &mut [Vec<Lanes>; 2],
    ) -> Evaluation {
        let (mut value, mut gradient) = ([0.0; LANES], vec![[0.0; LANES]; self.dimension]);
        let mut information = vec![[0.0; LANES]; self.products.len() / self.points.len()];
        vectorized(
            #[inline(always)]
            || {
                for (i, &Point { chance, logit, size, .. }) in self.points.iter().enumerate() {
                    let (shifts, mut own) = (self.shifts(i, changes), [[0.0; LANES]; 3]);
                    for k in 0..LANES {
                        let [fitted, variance, odds] = chance_at(logit + shifts[k]);
                        let softplus = single_larger(logit + shifts[k], 0.0) + ln_1p(odds);
                        own[0][k] = value[k] + size * (chance * shifts[k] - softplus);
                        (own[1][k], own[2][k]) = (size * (chance - fitted), size * variance);
                    }
                    [value, residuals[i], variances[i]] = own;
                }
                combine_each(&self.design, residuals, &mut gradient);
                combine_each(&self.products, variances, &mut information);
            },
        );
        Evaluation { value, gradient, information }
    }
}

/// To four digits, for `x` from 0 to 1. The floor keeps clear of the slow denormals.
#[inline(always)]
fn ln_1p(x: f32) -> f32 {
    let z = x / (2.0 + x);
    let square = single_larger(z, 1e-6) * single_larger(z, 1e-6);
    z * (2.0 + square * (2.0 / 3.0 + square * (0.4 + square * 0.31)))
}

impl Evaluation {
    /// Writes Newton's `steps` for samples with these `scores`, from the `changes` that were
    /// evaluated. Returns their log-likelihoods, and what the steps promise to take off the deviance.
    #[inline(always)]
    fn step(mut self, scores: &[Lanes], changes: &[Lanes], steps: &mut [Lanes]) -> [Lanes; 2] {
        for ((gradient, scores), changes) in self.gradient.iter_mut().zip(scores).zip(changes) {
            self.value = lanes(|k| self.value[k] + scores[k] * changes[k]);
            *gradient = lanes(|k| gradient[k] + scores[k]);
        }
        solve(&mut self.information, &self.gradient, steps);
        let mut promises = [0.0; LANES];
        for (gradient, steps) in self.gradient.iter().zip(&*steps) {
            promises = lanes(|k| promises[k] + gradient[k] * steps[k]);
        }
        [self.value, promises]
    }
}

/// Cholesky's method, in place, with the reciprocals of the pivots on the diagonal. A pivot that
/// rounding has emptied is given a little, which shortens the step that way.
#[inline(always)]
fn solve(lower: &mut [Lanes], right: &[Lanes], x: &mut [Lanes]) {
    let at = |i: usize, j: usize| i * (i + 1) / 2 + j;
    for i in 0..x.len() {
        for j in 0..=i {
            let (whole, mut rest) = (lower[at(i, j)], lower[at(i, j)]);
            for before in 0..j {
                let (a, b) = (&lower[at(i, before)], &lower[at(j, before)]);
                rest = lanes(|k| rest[k] - a[k] * b[k]);
            }
            let pivot = &lower[at(j, j)];
            lower[at(i, j)] = if j < i {
                lanes(|k| rest[k] * pivot[k])
            } else {
                lanes(|k| 1.0 / single_larger(rest[k], 1e-5 * whole[k] + 1e-7).sqrt())
            };
        }
        let mut rest = right[i];
        for (a, b) in lower[at(i, 0)..at(i, i)].iter().zip(&*x) {
            rest = lanes(|k| rest[k] - a[k] * b[k]);
        }
        x[i] = lanes(|k| rest[k] * lower[at(i, i)][k]);
    }
    for i in (0..x.len()).rev() {
        let mut rest = x[i];
        for after in i + 1..x.len() {
            let (a, b) = (&lower[at(after, i)], &x[after]);
            rest = lanes(|k| rest[k] - a[k] * b[k]);
        }
        x[i] = lanes(|k| rest[k] * lower[at(i, i)][k]);
    }
}
