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
        Stretches::of_moments(&moments, &ends)
    }

    /// From the `moments` of each stretch, and the row after its last.
    pub fn of_moments(moments: &[Moments], ends: &[usize]) -> Result<Self> {
        let near = Neighbourhoods::new(moments.iter())?;
        let heaviness = ramp(near.skewness().abs(), 4.0).max(0.0);
        let stretch = |(k, (&end, own)): (usize, (&usize, &Moments))| {
            let guarded = || near.guarded_variance(k, own.expected / own.weight);
            let variance = if heaviness > 0.0 { guarded() } else { near.variance(k) };
            Stretch { end, variance, skew: near.skew(k) }
        };
        let stretches = ends.iter().zip(moments).enumerate().map(stretch).collect();
        Ok(Stretches { stretches, heaviness })
    }

    /// For each stretch, the sampling weight from which a case's skew is in proportion to it.
    pub fn heavy_weights(&self) -> impl Iterator<Item = f64> + '_ {
        self.stretches.iter().map(|stretch| stretch.skew.heavy_from())
    }

    /// Σ l² k₂ and Σ l³ k₃ over a stretch's heavy cases or its others. With mass m and sampling weight
    /// w, `squares` has Σ m wʲ l² for j of 0 and 1, and `cubes` has Σ m wʲ l³ for j from 0 to 2.
    pub fn summed_cumulants(
        &self,
        stretch: usize,
        is_heavy: bool,
        squares: &[f64],
        cubes: &[f64],
    ) -> [f64; 2] {
        let Stretch { variance, skew, .. } = &self.stretches[stretch];
        let [flat, one] = [variance.at_weight(0.0), variance.at_weight(1.0)];
        let total = |sums: &[f64]| flat * sums[0] + (one - flat) * sums[1];
        [total(squares), skew.factor(is_heavy) * total(&cubes[usize::from(is_heavy)..])]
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
