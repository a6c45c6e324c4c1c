//! Regression of outcomes on a function of the predictions.

pub mod basis;
pub mod glm;
pub mod linear_algebra;
pub mod newton;
#[cfg(test)]
mod tests;

use ndarray::{Array1, Array2, ArrayView1};

use crate::data::BLOCK;
use crate::inference::Link;
use crate::math;
use crate::runner::vectorized;
use basis::{Basis, Columns};

#[derive(Clone, Debug)]
pub struct Fit {
    pub link: Link,
    pub basis: Basis,
    pub coefficients: Array1<f64>,
    pub covariance: Array2<f64>,
    pub log_likelihood: f64,
}

impl Fit {
    /// The value and standard error of a combination of the coefficients.
    pub fn contrast(&self, weights: ArrayView1<f64>) -> (f64, f64) {
        let variance = weights.dot(&self.covariance.dot(&weights));
        (weights.dot(&self.coefficients), if variance < 0.0 { 0.0 } else { variance.sqrt() })
    }

    /// Replaces each `x`, on the scale of the link, by the mean outcome fitted there.
    pub fn predict(&self, x: &mut [f64]) {
        let mut columns = Columns::new(self.basis.dimension(), x.len());
        let coefficients = self.coefficients.as_slice().expect("contiguous");
        vectorized(
            #[inline(always)]
            || {
                let mut linear = [0.0; BLOCK];
                for x in x.chunks_mut(BLOCK) {
                    let linear = self.basis.linear(x, coefficients, &mut columns, &mut linear);
                    let pairs = x.iter_mut().zip(linear);
                    match self.link {
                        Link::Logit => pairs.for_each(|(x, &linear)| *x = math::expit(linear)),
                        Link::Log => pairs.for_each(|(x, &linear)| *x = math::exp(linear)),
                        link => pairs.for_each(|(x, &linear)| *x = link.invert(linear)),
                    }
                }
            },
        );
    }
}
