//! The linearized covariance of several estimates: Σ t tᵀ over the independent units, where t is a
//! unit's weighted total of the influences.

use std::ops::Range;

use ndarray::{Array2, ArrayView2};

use crate::data::{blocks, Cases, Question, Rows, BLOCK};
use crate::inference::bessel;
use crate::math::dot;
use crate::runner::vectorized;
use crate::{memory, Result};

pub struct Covariance<'a> {
    cases: &'a Cases<'a>,
    dimension: usize,
    /// For each estimate in turn: a survey's influences, the clusters' totals, or else the products.
    values: Vec<f64>,
}

impl<'a> Covariance<'a> {
    pub fn new(cases: &'a Cases<'a>, dimension: usize) -> Result<Self> {
        let len = match (cases.survey, &cases.clusters) {
            (Some(_), _) => cases.len(),
            (None, Some(clusters)) => clusters.count,
            (None, None) => dimension,
        };
        Ok(Covariance { cases, dimension, values: memory::filled(0.0, len * dimension)? })
    }

    /// `influences` holds, for each estimate in turn, a value for every row.
    pub fn of(cases: &Cases, influences: &[f64]) -> Result<Array2<f64>> {
        let mut covariance = Covariance::new(cases, influences.len() / cases.len())?;
        for rows in blocks(0..cases.len()) {
            covariance.add(&rows, |j| &influences[j * cases.len()..][rows.clone()]);
        }
        covariance.finish()
    }

    /// Adds at most a block of rows. `influences(j)` gives theirs on estimate `j`.
    pub fn add<'b>(&mut self, rows: &Range<usize>, influences: impl Fn(usize) -> &'b [f64]) {
        let (cases, len) = (self.cases, self.values.len() / self.dimension);
        let [counts, weights] = cases.counts_and_weights(rows);
        for (j, values) in self.values.chunks_mut(len).enumerate() {
            let own = influences(j).iter().zip(counts.iter().zip(weights));
            match (cases.survey, &cases.clusters) {
                (Some(_), _) => values[rows.clone()].copy_from_slice(influences(j)),
                (None, Some(clusters)) => {
                    for (&code, (u, (count, weight))) in
                        clusters.codes[rows.clone()].iter().zip(own)
                    {
                        values[code as usize] += count * weight * u;
                    }
                }
                (None, None) => vectorized(
                    #[inline(always)]
                    || {
                        let mut scaled = [0.0; BLOCK];
                        for (out, (u, (count, weight))) in scaled.iter_mut().zip(own) {
                            *out = count * weight * weight * u;
                        }
                        for (i, product) in values[..=j].iter_mut().enumerate() {
                            *product += dot(influences(i), &scaled);
                        }
                    },
                ),
            }
        }
    }

    pub fn finish(self) -> Result<Array2<f64>> {
        let Covariance { cases, dimension, values } = self;
        let shape = (dimension, dimension);
        if let Some(survey) = cases.survey {
            let rows = cases.callers_rows(&Rows::Span(0..cases.len()))?;
            let answer = (survey.ask)(Question { rows, influences: values, shares: None })?;
            return Ok(Array2::from_shape_vec(shape, answer.covariance).expect("square"));
        }
        let products = match cases.clusters {
            Some(_) => products(&values, dimension),
            None => Array2::from_shape_fn(shape, |(i, j)| values[i.max(j) * dimension + i.min(j)]),
        };
        Ok(products * bessel(cases.units()))
    }
}

/// Σ t tᵀ over units, given each of so many estimates' totals t in turn.
pub fn products(totals: &[f64], dimension: usize) -> Array2<f64> {
    let totals = ArrayView2::from_shape((dimension, totals.len() / dimension), totals)
        .expect("a row for each estimate");
    totals.dot(&totals.t())
}
