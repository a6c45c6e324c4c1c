//! The precisions of many estimates in which each case has the same share, several in each pass.

use super::{Jackknife, Linearizer};
use crate::data::{blocks, Cases, Rows, BLOCK};
use crate::inference::{Precision, TermSums};
use crate::{memory, Result};

/// What the estimates have in common. The cases are no survey's, and their outcome is no rate.
pub struct Shares<'a> {
    cases: &'a Cases<'a>,
    sums: Linearizer,
}

pub struct Influences<'a, const N: usize> {
    shares: &'a Shares<'a>,
    /// With weight w and influence u: Σ (w u)², Σ (w u)³, Σ w u² and Σ w u³.
    powers: [[f64; N]; 4],
    of_clusters: Vec<[f64; N]>,
}

impl<'a> Shares<'a> {
    pub fn new(cases: &'a Cases<'a>, share: impl Fn(usize) -> f64) -> Result<Self> {
        let (mut sums, mut shares) = (Linearizer::new(cases)?, [0.0; BLOCK]);
        for rows in blocks(0..cases.len()) {
            shares.iter_mut().zip(rows.clone()).for_each(|(own, row)| *own = share(row));
            let len = rows.len();
            sums.add(cases, &Rows::Span(rows), &[0.0; BLOCK][..len], &shares[..len])?;
        }
        Ok(Shares { cases, sums })
    }

    pub fn influences<const N: usize>(&self) -> Result<Influences<'_, N>> {
        let of_clusters = memory::filled([0.0; N], self.sums.totals.len())?;
        Ok(Influences { shares: self, powers: [[0.0; N]; 4], of_clusters })
    }
}

impl<const N: usize> Influences<'_, N> {
    /// Every row is added once.
    #[inline(always)]
    pub fn add(&mut self, row: usize, influences: &[f64; N]) {
        let cases = self.shares.cases;
        let (weight, mass) = (cases.weight(row), cases.mass(row));
        let [squares, cubes, light_squares, light_cubes] = &mut self.powers;
        for (k, u) in influences.iter().enumerate() {
            light_squares[k] += mass * u * u;
            light_cubes[k] += mass * u * u * u;
        }
        if cases.fields.weight.is_some() {
            for (k, u) in influences.iter().enumerate() {
                squares[k] += mass * u * u * weight;
                cubes[k] += mass * u * u * u * (weight * weight);
            }
        }
        if let Some(clusters) = &cases.clusters {
            let totals = &mut self.of_clusters[clusters.codes[row] as usize];
            for (k, u) in influences.iter().enumerate() {
                totals[k] += mass * u;
            }
        }
    }

    #[inline(always)]
    pub fn finish(self) -> [Precision; N] {
        let (Shares { cases, sums }, mut jackknife) = (self.shares, Jackknife::new());
        for (influences, cluster) in self.of_clusters.iter().zip(&sums.totals) {
            if cluster.is_seen {
                jackknife.add(influences, cluster.share / sums.powers[2]);
            }
        }
        let heavy = if cases.fields.weight.is_some() { 0 } else { 2 };
        std::array::from_fn(|k| {
            let (mut powers, mut weights) = (sums.powers, sums.weights);
            (powers[0], powers[1]) = (self.powers[heavy][k], self.powers[heavy + 1][k]);
            (weights[4], weights[5]) = (self.powers[2][k], self.powers[3][k]);
            let mut precision = Precision::of_cases(&TermSums::new(powers, weights), sums.units);
            if cases.clusters.is_some() {
                jackknife.finish(k, sums.units, &mut precision);
            }
            precision
        })
    }
}
