//! The skew of any total of numbers, from what is known near each case's prediction.

use super::neighbours::Neighbourhoods;
use crate::data::Cases;
use crate::ranked::Ranked;
use crate::{binning, math, Result};

pub struct Stretches {
    /// The row after each stretch of predictions.
    pub ends: Vec<usize>,
    pub near: Neighbourhoods,
}

impl Stretches {
    pub fn new(ranked: &Ranked) -> Result<Self> {
        let ends = ranked.stretch_ends(10);
        let moments = binning::stretches(&ranked.cases.as_sample(), &ends)?;
        Ok(Stretches { ends, near: Neighbourhoods::new(moments.iter())? })
    }

    /// Of Σ w l y: Σ l³ m₃ / Σ l² m₂, with the moments m of the residuals near each row.
    pub fn skew(&self, cases: &Cases, leverages: &[f64]) -> f64 {
        let (mut start, mut sums) = (0, [0.0; 2]);
        for (stretch, &end) in self.ends.iter().enumerate() {
            let (variance, skew) = (self.near.variance(stretch), self.near.skew(stretch));
            let mut add = |weight: f64, squares: f64, cubes: f64| {
                let variance = variance.at_weight(weight);
                sums[0] += variance * squares;
                sums[1] += variance * cubes * skew.at_weight(weight);
            };
            let own = &leverages[start..end];
            if cases.fields.is_plain() {
                add(1.0, math::dot(own, own), own.iter().map(|l| l * l * l).sum());
            } else {
                for (row, l) in (start..end).zip(own) {
                    add(cases.weight(row), cases.mass(row) * l * l, cases.mass(row) * l * l * l);
                }
            }
            start = end;
        }
        sums[1] / sums[0]
    }
}
