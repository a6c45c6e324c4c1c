//! Binomial and Poisson regression and least squares, streamed a block at a time.
//!
//! A row with mass m and columns x has the linear predictor η = xᵀβ, and
//!
//! | link | its log-likelihood ℓ |
//! | --- | --- |
//! | identity | −(y − η)² / 2 |
//! | log | y η − exp η |
//! | logit | y η − ln(1 + exp η) |
//! | complementary log-log | y ln(1 − exp(−h)) − (1 − y) h, with h = exp η |
//!
//! With the residual ℓ′ and the variance −ℓ″, the gradient is Σ m ℓ′ x and the information
//! −Σ m ℓ″ x xᵀ.

use std::ops::Range;

use ndarray::{Array1, Array2};

use super::basis::{Basis, Columns};
use super::linear_algebra::Cholesky;
use super::newton::{self, Evaluation, Maximum};
use super::Fit;
use crate::data::{blocks, BLOCK, ONES};
use crate::failure::attempt;
use crate::failure::{Attempt, Reason};
use crate::inference::Link;
use crate::math::{self, dot, larger, smaller};
use crate::runner::{vectorized, CHUNK_ROWS};
use crate::{Result, Runner};

#[derive(Clone, Copy)]
pub struct Points<'a> {
    pub link: Link,
    /// The predictions on the scale of the link.
    pub x: &'a [f64],
    pub y: &'a [f64],
    /// `None` where every mass is 1.
    pub mass: Option<&'a [f64]>,
    /// Each row's fold, and the fold to leave out.
    pub held_out: Option<(&'a [u32], u32)>,
}

/// One block's contributions to the likelihood, before they are weighted.
pub struct Terms {
    pub columns: Columns,
    pub linear: [f64; BLOCK],
    pub value: [f64; BLOCK],
    /// The first derivative of each row's log-likelihood in its linear predictor, and minus the second.
    pub residual: [f64; BLOCK],
    pub variance: [f64; BLOCK],
}

impl Terms {
    pub fn new(basis: &Basis, rows: usize) -> Self {
        let zeros = [0.0; BLOCK];
        let columns = Columns::new(basis.dimension(), rows);
        Terms { columns, linear: zeros, value: zeros, residual: zeros, variance: zeros }
    }

    #[inline(always)]
    pub fn compute(
        &mut self,
        points: &Points,
        rows: Range<usize>,
        basis: &Basis,
        coefficients: &[f64],
    ) {
        let (x, y) = (&points.x[rows.clone()], &points.y[rows]);
        let linear = basis.linear(x, coefficients, &mut self.columns, &mut self.linear);
        let outputs = self.value.iter_mut().zip(&mut self.residual).zip(&mut self.variance);
        let rows = outputs.zip(linear.iter().zip(y));
        if points.link == Link::Identity {
            for (((value, residual), variance), (&linear, &y)) in rows {
                (*value, *residual, *variance) =
                    (-(y - linear) * (y - linear) / 2.0, y - linear, 1.0);
            }
            return;
        }
        if points.link == Link::Log {
            for (((value, residual), variance), (&linear, &y)) in rows {
                let mean = math::exp(linear);
                (*value, *residual, *variance) = (y * linear - mean, y - mean, mean);
            }
            return;
        }
        if points.link == Link::ComplementaryLogLog {
            for (((value, residual), variance), (&linear, &y)) in rows {
                // With hazard h, a non-event has log-likelihood −h and an event ln(1 − exp(−h)).
                let h = math::exp(smaller(linear, 200.0));
                let free = if h < 600.0 { math::exp(-h) } else { 0.0 };
                let series = h * (1.0 - h / 2.0 * (1.0 - h / 3.0 * (1.0 - h / 4.0)));
                let risk = if h < 1e-3 { series } else { 1.0 - free };
                let score = h * free / risk;
                *value = y * math::ln(risk) - (1.0 - y) * h;
                *residual = y * score - (1.0 - y) * h;
                *variance = y * score * larger(h + score - 1.0, h / 4.0) + (1.0 - y) * h;
            }
            return;
        }
        for (((value, residual), variance), (&linear, &y)) in rows {
            // Both chances are computed, since 1 − p would round to 0 and hide separation.
            let odds = math::exp(-linear.abs());
            let likely = 1.0 / (1.0 + odds);
            let (yes, no) =
                if linear > 0.0 { (likely, odds * likely) } else { (odds * likely, likely) };
            *value = y * linear - larger(linear, 0.0) - math::ln(1.0 + odds);
            *residual = y * no - (1.0 - y) * yes;
            *variance = yes * no;
        }
    }
}

impl Points<'_> {
    #[inline(always)]
    pub fn mass_of(&self, row: usize) -> f64 {
        let is_out = self.held_out.is_some_and(|(folds, fold)| folds[row] == fold);
        if is_out {
            0.0
        } else {
            self.mass.map_or(1.0, |mass| mass[row])
        }
    }

    pub fn evaluate(
        &self,
        basis: &Basis,
        coefficients: &[f64],
        runner: Runner,
    ) -> Result<Evaluation> {
        let dimension = basis.dimension();
        let parts = runner.chunks(self.x.len(), CHUNK_ROWS / 4, |chunk| {
            let mut sum = Evaluation::zero(dimension);
            let mut terms = Terms::new(basis, chunk.len());
            let (mut kept, mut product) = ([0.0; BLOCK], [0.0; BLOCK]);
            vectorized(
                #[inline(always)]
                || {
                    for rows in blocks(chunk) {
                        let len = rows.len();
                        let mut mass = self.mass.map_or(&ONES[..len], |mass| &mass[rows.clone()]);
                        if let Some((folds, fold)) = self.held_out {
                            let masses = kept.iter_mut().zip(mass).zip(&folds[rows.clone()]);
                            masses.for_each(|((out, &mass), &own)| {
                                *out = if own == fold { 0.0 } else { mass }
                            });
                            mass = &kept[..len];
                        }
                        terms.compute(self, rows, basis, coefficients);
                        sum.value += dot(mass, &terms.value);
                        terms.residual.iter_mut().zip(mass).for_each(|(term, mass)| *term *= mass);
                        terms.variance.iter_mut().zip(mass).for_each(|(term, mass)| *term *= mass);
                        for i in 0..dimension {
                            let column = terms.columns.get(i, len);
                            sum.gradient[i] += dot(column, &terms.residual);
                            let products = product.iter_mut().zip(column).zip(&terms.variance);
                            products.for_each(|((out, a), b)| *out = a * b);
                            for j in 0..=i {
                                sum.information[[i, j]] += dot(terms.columns.get(j, len), &product);
                            }
                        }
                    }
                },
            );
            Ok(sum)
        })?;
        Ok(Evaluation::sum(dimension, parts))
    }

    /// Maximizes the likelihood. `start` is a point near the answer and the tolerance to use.
    pub fn maximize(
        &self,
        basis: &Basis,
        start: Option<(Array1<f64>, f64)>,
        runner: Runner,
    ) -> Result<Attempt<Maximum>> {
        let evaluate = |coefficients: &[f64]| self.evaluate(basis, coefficients, runner);
        if self.link == Link::Identity {
            // One step is exact, and a second removes its rounding error.
            let first = attempt!(newton::step(basis.identity(), evaluate)?);
            return newton::step(first.point, evaluate);
        }
        let tolerance = newton::tolerance(self.x.len());
        let start = match start {
            Some(start) => Some(start),
            None => self.pilot(basis, runner)?.map(|point| (point, tolerance)),
        };
        if let Some((start, tolerance)) = start {
            if let Ok(maximum) = newton::maximize(start, tolerance, evaluate)? {
                return Ok(Ok(maximum));
            }
        }
        // A flat curve is a safe start however extreme the predictions are.
        let mut flat = Array1::zeros(basis.dimension());
        if let Basis::Offset = basis {
            flat[0] = self.bracket_intercept(runner)?;
        } else if self.link == Link::Log {
            flat[0] = self.mean_outcome().ln();
        }
        newton::maximize(flat, tolerance, evaluate)
    }

    fn mean_outcome(&self) -> f64 {
        let terms =
            self.y.iter().enumerate().map(|(row, y)| [y * self.mass_of(row), self.mass_of(row)]);
        let [total, mass] = terms.fold([0.0; 2], math::plus);
        total / mass
    }

    /// An intercept near the best, by bisection: with an offset there is no flat start.
    fn bracket_intercept(&self, runner: Runner) -> Result<f64> {
        let (mut low, mut high) = (-800.0, 800.0);
        for _ in 0..12 {
            let middle = (low + high) / 2.0;
            let rising = self.evaluate(&Basis::Offset, &[middle], runner)?.gradient[0] > 0.0;
            *(if rising { &mut low } else { &mut high }) = middle;
        }
        Ok((low + high) / 2.0)
    }

    /// A start near the answer: for many rows, a fit to a few of them.
    fn pilot(&self, basis: &Basis, runner: Runner) -> Result<Option<Array1<f64>>> {
        const PILOT_ROWS: usize = 1 << 14;
        if self.x.len() < 4 * PILOT_ROWS {
            // Most models are roughly calibrated, so the diagonal saves a step unless it is extreme.
            let (low, high) = math::range(self.x);
            let is_near = self.link == Link::Logit && low > -10.0 && high < 10.0;
            return Ok((is_near || matches!(basis, Basis::Offset)).then(|| basis.identity()));
        }
        let rows = || crate::scale::example_positions(self.x.len(), PILOT_ROWS);
        let x: Vec<f64> = rows().map(|row| self.x[row]).collect();
        let y: Vec<f64> = rows().map(|row| self.y[row]).collect();
        let mass: Vec<f64> = rows().map(|row| self.mass_of(row)).collect();
        let few = Points { link: self.link, x: &x, y: &y, mass: Some(&mass), held_out: None };
        Ok(few.maximize(basis, None, runner)?.ok().map(|maximum| maximum.point))
    }

    /// The fit, with the covariance that the likelihood gives.
    pub fn fit(&self, basis: Basis, runner: Runner) -> Result<Attempt<Fit>> {
        let maximum = attempt!(self.maximize(&basis, None, runner)?);
        Ok(Ok(Fit {
            link: self.link,
            basis,
            covariance: maximum.information.inverse(),
            coefficients: maximum.point,
            log_likelihood: maximum.value,
        }))
    }
}

/// The matrix that takes the points' weighted residuals to Newton's step, and the design matrix.
/// `variances` are the points' variances times their masses.
pub fn projection(
    basis: &Basis,
    x: &[f64],
    variances: &[f64],
) -> Attempt<(Array2<f64>, Array2<f64>)> {
    let design = basis.matrix(x);
    let weighted = &design.t() * &ndarray::aview1(variances);
    let information = Cholesky::new(&weighted.dot(&design)).ok_or(Reason::ConstantPredictions)?;
    Ok((information.inverse().dot(&design.t()), design))
}
