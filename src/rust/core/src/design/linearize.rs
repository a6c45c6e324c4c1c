//! Variances from each case's influence on an estimate, under weights, clusters or a survey.

use ndarray::Array2;

use super::precision::{bessel, effective_df, Precision, TermSums};
use crate::data::{Cases, Question};
use crate::{memory, Result};

/// What one case of weight 1 does to an estimate.
#[derive(Clone, Copy)]
pub struct Term {
    pub influence: f64,
    /// Its part in the estimate, on any scale: 1 in a mean, the squared leverage in a slope.
    pub share: f64,
}

impl Term {
    pub fn of_mean(influence: f64) -> Self {
        Term { influence, share: 1.0 }
    }
}

#[derive(Clone, Copy, Default)]
struct ClusterTotal {
    influence: f64,
    share: f64,
    is_seen: bool,
}

/// Finds the precision of estimates in one group of cases, or in domains of it such as bins.
pub struct Linearizer {
    units: f64,
    totals: Vec<ClusterTotal>,
    seen: Vec<u32>,
}

impl Linearizer {
    pub fn new(group: &Cases) -> Result<Self> {
        let clusters = group.clusters.as_ref().map_or(0, |clusters| clusters.count);
        Ok(Linearizer {
            units: group.units(),
            totals: memory::filled(ClusterTotal::default(), clusters)?,
            seen: memory::with_capacity(clusters)?,
        })
    }

    /// Of an estimate on all the cases.
    pub fn whole(cases: &Cases, term: impl Fn(usize) -> Term) -> Result<Precision> {
        Linearizer::new(cases)?.precision(cases, 0..cases.len(), term)
    }

    /// Of an estimate on these `rows` of the `cases`, which are the group or were taken from it.
    #[inline(always)]
    pub fn precision(
        &mut self,
        cases: &Cases,
        rows: impl Iterator<Item = usize> + Clone,
        term: impl Fn(usize) -> Term,
    ) -> Result<Precision> {
        let (mut sums, mut weights) = (TermSums::default(), [0.0; 3]);
        let codes = cases.clusters.as_ref().map(|clusters| &clusters.codes[..]);
        for row in rows.clone() {
            let (Term { influence, share }, count) = (term(row), cases.count(row));
            let weight = cases.weight(row);
            let (total, part) = (weight * influence, weight * share);
            sums.cases += count;
            sums.squares += count * total * total;
            sums.cubes += count * total * total * total;
            sums.kish_squares += count * total * influence;
            sums.kish_cubes += count * total * influence * influence;
            let shares = [count * part, count * part * part, count * part * part * part];
            sums.shares = std::array::from_fn(|k| sums.shares[k] + shares[k]);
            let powers =
                [count * weight, count * weight * weight, count * weight * weight * weight];
            weights = std::array::from_fn(|k| weights[k] + powers[k]);
            if let Some(codes) = codes {
                let cluster = &mut self.totals[codes[row] as usize];
                if !std::mem::replace(&mut cluster.is_seen, true) {
                    self.seen.push(codes[row]);
                }
                cluster.influence += count * total;
                cluster.share += count * part;
            }
        }
        sums.kish_squares *= weights[1] / weights[0];
        sums.kish_cubes *= weights[2] / weights[0];
        let mut precision = Precision::of_cases(&sums, self.units);
        if codes.is_some() {
            self.jackknife(&mut precision, sums.shares[0]);
        }
        if let Some(survey) = cases.survey.filter(|_| precision.units > 1.0) {
            let influences = || memory::collect(rows.clone().map(|row| term(row).influence));
            precision.influences = Some(influences()?.into());
            let answer = (survey.ask)(Question {
                rows: callers_rows(cases, rows.clone())?,
                influences: influences()?,
                shares: Some(memory::collect(rows.map(|row| term(row).share))?),
            })?;
            // Cases that were certain to be sampled add no variance, and so no skew.
            let kept = (answer.covariance[0] / precision.std_error.powi(2)).min(1.0);
            precision.skew *= kept;
            precision.std_error = answer.covariance[0].sqrt();
            (precision.error, precision.df) = (precision.std_error, answer.df.max(1.0));
        }
        Ok(precision)
    }

    /// Leaving out a cluster with total influence t and share h moves the estimate by t / (1 − h).
    /// The degrees of freedom are those of as many equal clusters as would share as evenly.
    fn jackknife(&mut self, precision: &mut Precision, all_shares: f64) {
        let clusters = self.seen.len() as f64;
        let (mut squares, mut moves, mut squared_shares) = (0.0, 0.0, 0.0);
        for code in self.seen.drain(..) {
            let ClusterTotal { influence, share, .. } =
                std::mem::take(&mut self.totals[code as usize]);
            let share = share / all_shares;
            squares += influence * influence;
            moves += (influence / (1.0 - share.clamp(0.0, 1.0 - 1e-9))).powi(2);
            squared_shares += share * share;
        }
        let all_clusters = if clusters > 1.0 { self.units } else { 1.0 };
        precision.std_error = (squares * bessel(all_clusters)).sqrt();
        precision.error = (moves / bessel(clusters)).sqrt();
        (precision.df, precision.units) = (effective_df(squared_shares), clusters);
    }
}

fn callers_rows(cases: &Cases, rows: impl Iterator<Item = usize>) -> Result<Vec<u32>> {
    let numbers = cases.fields.row.as_deref().expect("a survey's cases know their rows");
    memory::collect(rows.map(|row| numbers[row] as u32))
}

/// The linearized covariance of several estimates. `influences` holds, for each in turn, a value
/// for every row.
pub fn covariance(cases: &Cases, influences: Vec<f64>) -> Result<Array2<f64>> {
    let (len, dimension) = (cases.len(), influences.len() / cases.len());
    if let Some(survey) = cases.survey {
        let rows = callers_rows(cases, 0..len)?;
        let answer = (survey.ask)(Question { rows, influences, shares: None })?;
        return Ok(
            Array2::from_shape_vec((dimension, dimension), answer.covariance).expect("square")
        );
    }
    let mut totals = influences;
    if let Some(clusters) = &cases.clusters {
        let mut sums = memory::filled(0.0, clusters.count * dimension)?;
        for (sums, values) in sums.chunks_mut(clusters.count).zip(totals.chunks(len)) {
            (0..len).for_each(|row| {
                sums[clusters.codes[row] as usize] += cases.mass(row) * values[row]
            });
        }
        totals = sums;
    } else if !cases.fields.is_plain() {
        for values in totals.chunks_mut(len) {
            (0..len).for_each(|row| values[row] *= cases.weight(row) * cases.count(row).sqrt());
        }
    }
    Ok(products(&totals, dimension) * bessel(cases.units()))
}

/// Σ t tᵀ over units, given each of so many estimates' totals t in turn.
pub fn products(totals: &[f64], dimension: usize) -> Array2<f64> {
    let totals = ndarray::ArrayView2::from_shape((dimension, totals.len() / dimension), totals)
        .expect("a row for each estimate");
    totals.dot(&totals.t())
}
