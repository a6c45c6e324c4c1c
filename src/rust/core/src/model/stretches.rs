//! The variance and skew of each case's residual, from what is known near its prediction.

use std::ops::Range;

use crate::data::Cases;
use crate::inference::neighbours::{Neighbourhoods, Skew, Variance};
use crate::inference::ramp;
use crate::moments::Moments;
use crate::ranked::Ranked;
use crate::{binning, math, Result, Runner};

struct Stretch {
    /// The row after its last.
    end: usize,
    variance: Variance,
    skew: Skew,
}

pub struct Stretches {
    stretches: Vec<Stretch>,
    /// From 0 to 1: how far a few large values carry the variance. They can miss a whole stretch,
    /// which is then given the trend's.
    pub heaviness: f64,
}

impl Stretches {
    pub fn new(ranked: &Ranked, runner: Runner) -> Result<Self> {
        let ends = ranked.stretch_ends(10);
        let moments = binning::stretches(&ranked.cases.as_sample(), &ends, runner)?;
        let near = Neighbourhoods::new(moments.iter())?;
        let heaviness = ramp(near.skewness().abs(), 4.0).max(0.0);
        let stretch = |(k, (&end, own)): (usize, (&usize, &Moments))| {
            let guarded = || near.guarded_variance(k, own.expected / own.weight);
            let variance = if heaviness > 0.0 { guarded() } else { near.variance(k) };
            Stretch { end, variance, skew: near.skew(k) }
        };
        let stretches = ends.iter().zip(&moments).enumerate().map(stretch).collect();
        Ok(Stretches { stretches, heaviness })
    }

    /// Writes the second and third cumulants, k₂ and k₃, of these rows' weighted residuals. A total
    /// Σ w l y then has the skew Σ l³ k₃ / Σ l² k₂.
    pub fn cumulants(&self, cases: &Cases, rows: &Range<usize>, [second, third]: [&mut [f64]; 2]) {
        let (mut start, sampling) = (rows.start, cases.sampling_weight());
        for stretch in self.stretches.iter().filter(|stretch| stretch.end > rows.start) {
            let at = |mass: f64, weight: f64| {
                let variance = mass * stretch.variance.at_weight(weight);
                (variance, variance * stretch.skew.at_weight(weight))
            };
            let own = start - rows.start..stretch.end.min(rows.end) - rows.start;
            if cases.fields.is_plain() {
                second[own.clone()].fill(at(1.0, 1.0).0);
                third[own].fill(at(1.0, 1.0).1);
            } else {
                for (i, row) in own.zip(start..) {
                    (second[i], third[i]) = at(cases.mass(row), sampling(row));
                }
            }
            start = stretch.end.min(rows.end);
        }
    }
}

/// Σ l² k₂ and Σ l³ k₃
#[inline(always)]
pub fn cumulants_of_total(leverages: &[f64], [second, third]: [&[f64]; 2]) -> [f64; 2] {
    math::sums([leverages, second, third], |[l, second, third]| [l * l * second, l * l * l * third])
}
