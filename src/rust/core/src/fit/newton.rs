//! Newton's method for a concave log-likelihood ℓ with gradient g and information I:
//!
//! β ← β + I⁻¹ g, where the step is divided by three until ℓ does not fall.

use std::ops::AddAssign;

use ndarray::{Array1, Array2};

use super::linear_algebra::Cholesky;
use crate::failure::{Attempt, Reason};
use crate::Result;

const MOST_EVALUATIONS: usize = 80;

/// A log-likelihood and its derivatives at one point.
pub struct Evaluation {
    pub value: f64,
    pub gradient: Array1<f64>,
    /// Minus the second derivatives. Only the lower triangle is read.
    pub information: Array2<f64>,
}

impl Evaluation {
    pub fn zero(dimension: usize) -> Self {
        let information = Array2::zeros((dimension, dimension));
        Evaluation { value: 0.0, gradient: Array1::zeros(dimension), information }
    }

    pub fn sum(dimension: usize, parts: Vec<Evaluation>) -> Self {
        let mut parts = parts.into_iter();
        let mut sum = parts.next().unwrap_or_else(|| Evaluation::zero(dimension));
        parts.for_each(|part| sum += part);
        sum
    }
}

impl AddAssign for Evaluation {
    fn add_assign(&mut self, other: Evaluation) {
        self.value += other.value;
        self.gradient += &other.gradient;
        self.information += &other.information;
    }
}

pub struct Maximum {
    pub point: Array1<f64>,
    pub value: f64,
    pub information: Cholesky,
}

/// The step that is small enough to be the last. The error after it is about its square, so on many
/// rows, where a pass is dear, the coefficients are still good to eight digits.
pub fn tolerance(rows: usize) -> f64 {
    if rows > 100_000 {
        1e-4
    } else {
        1e-9
    }
}

pub fn maximize(
    mut point: Array1<f64>,
    tolerance: f64,
    mut evaluate: impl FnMut(&[f64]) -> Result<Evaluation>,
) -> Result<Attempt<Maximum>> {
    let mut evaluate = |point: &Array1<f64>| evaluate(point.as_slice().expect("contiguous"));
    let mut here = evaluate(&point)?;
    let first_information = here.information.diag().to_owned();
    let mut evaluations = 1;
    while evaluations < MOST_EVALUATIONS {
        // Where there is no maximum, the steps stay large while the information drains away.
        let drained = here
            .information
            .diag()
            .iter()
            .zip(&first_information)
            .any(|(now, first)| *now < 1e-12 * first);
        let Some(information) = Cholesky::new(&here.information).filter(|_| !drained) else {
            return Ok(Err(if evaluations == 1 { Reason::Collinear } else { Reason::Separation }));
        };
        let mut step = information.solve(here.gradient.clone());
        if step.iter().zip(&point).all(|(step, at)| step.abs() <= tolerance * at.abs().max(1.0)) {
            let value = here.value + step.dot(&here.gradient) / 2.0;
            return Ok(Ok(Maximum { point: point + step, value, information }));
        }
        while evaluations < MOST_EVALUATIONS {
            evaluations += 1;
            let candidate = &point + &step;
            let there = evaluate(&candidate)?;
            if there.value >= here.value - 1e-11 * here.value.abs() {
                (point, here) = (candidate, there);
                break;
            }
            step /= 3.0;
        }
    }
    Ok(Err(Reason::Separation))
}

/// One step, which reaches the maximum of a quadratic.
pub fn step(
    point: Array1<f64>,
    evaluate: impl FnOnce(&[f64]) -> Result<Evaluation>,
) -> Result<Attempt<Maximum>> {
    let here = evaluate(point.as_slice().expect("contiguous"))?;
    Ok(Cholesky::new(&here.information).ok_or(Reason::ConstantPredictions).map(|information| {
        let step = information.solve(here.gradient.clone());
        Maximum {
            value: here.value + step.dot(&here.gradient) / 2.0,
            point: point + step,
            information,
        }
    }))
}
