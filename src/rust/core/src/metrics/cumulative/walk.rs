//! What one pass along the running sum finds.

use super::path::Path;
use crate::inference::larger_skew;
use crate::inference::weights::Weighting;
use crate::outcome::Outcome;

/// Sums over all the cases, of weight w, sampling weight s and residual r.
#[derive(Default)]
pub struct Totals {
    /// The sum of the steps' variances as the residuals show them, and of those to the power 3/2.
    pub squares: f64,
    pub roughness: f64,
    /// Σ (w r)³
    pub cubes: f64,
    /// For events, the squares that calibration implies.
    pub implied: f64,
    /// Σ w sᵏ for k from 0 to 2, and Σ w r t and Σ w r t², where t is w r / s. From these,
    /// ignorable weights imply the squares and cubes of numbers.
    pub weights: [f64; 3],
    pub powers: [f64; 2],
}

pub struct Walk {
    pub path: Path,
    pub squares: f64,
    pub roughness: f64,
    /// No less than calibration implies.
    pub variance: f64,
    pub skew: f64,
}

impl Walk {
    pub fn new(path: Path, totals: Totals, outcome: Outcome, weighting: Weighting) -> Self {
        let Totals { squares, roughness, cubes, mut implied, weights, powers } = totals;
        let mut skew = cubes / squares;
        if weighting.is_ignorable() && !outcome.is_bernoulli() {
            implied = powers[0] * weights[1] / weights[0];
            skew = larger_skew(powers[1] / powers[0] * weights[2] / weights[1], skew);
        }
        Walk { path, squares, roughness, variance: squares.max(implied), skew }
    }
}
