//! The precision of one estimate.

mod together;

use std::mem::take;

use crate::data::{Cases, Clusters, Column, Question, Rows, BLOCK, ONES};
use crate::inference::{bessel, effective_df, Precision, TermSums};
use crate::math::{plus, sums};
use crate::runner::vectorized;
use crate::{memory, Result};
pub use together::Shares;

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
#[derive(Default)]
pub struct Linearizer {
    units: f64,
    /// With weight w, influence u and share h: Σ (w u)ᵏ for k of 2 and 3, and Σ (w h)ᵏ from 1 to 3.
    powers: [f64; 5],
    /// Σ wᵏ for k from 0 to 3, Σ w u² and Σ w u³. A rate has one w, and otherwise its sampling weight
    /// beside the weights and its exposure beside the influences.
    weights: [f64; 6],
    totals: Vec<ClusterTotal>,
    seen: Vec<u32>,
    /// What a survey is asked: the rows, their influences and their shares.
    asked: (Vec<u32>, Vec<f64>, Vec<f64>),
    buffers: [Vec<f64>; 3],
}

impl Linearizer {
    pub fn new(group: &Cases) -> Result<Self> {
        let clusters = group.clusters.as_ref().map_or(0, |clusters| clusters.count);
        Ok(Linearizer {
            units: group.units(),
            totals: memory::filled(ClusterTotal::default(), clusters)?,
            seen: memory::with_capacity(clusters)?,
            ..Linearizer::default()
        })
    }

    /// Of an estimate on all the cases.
    pub fn whole(cases: &Cases, term: impl Fn(usize) -> Term) -> Result<Precision> {
        Linearizer::new(cases)?.precision(cases, Rows::Span(0..cases.len()), term)
    }

    /// Of an estimate on these `rows` of the `cases`, which are the group or were taken from it.
    pub fn precision(
        &mut self,
        cases: &Cases,
        rows: Rows,
        term: impl Fn(usize) -> Term,
    ) -> Result<Precision> {
        let [mut influences, mut shares] = [[0.0; BLOCK]; 2];
        for rows in rows.blocks() {
            let outs = influences.iter_mut().zip(&mut shares);
            let write = |((influence, share), row): ((&mut f64, &mut f64), usize)| {
                Term { influence: *influence, share: *share } = term(row);
            };
            match &rows {
                Rows::Span(span) => outs.zip(span.clone()).for_each(write),
                Rows::Listed(rows) => {
                    outs.zip(rows.iter().map(|&row| row as usize)).for_each(write)
                }
            }
            self.add(cases, &rows, &influences[..rows.len()], &shares[..rows.len()])?;
        }
        self.finish(cases)
    }

    /// Adds at most a block of rows to the estimate at hand.
    pub fn add(
        &mut self,
        cases: &Cases,
        rows: &Rows,
        influences: &[f64],
        shares: &[f64],
    ) -> Result<()> {
        let ([first, second, third], fields) = (&mut self.buffers, &cases.fields);
        let [counts, weights, sampling] =
            [(&fields.count, first), (&fields.weight, second), (&fields.sampling, third)].map(
                |(field, buffer)| match field {
                    Some(values) => Column::Doubles(values).read(rows, buffer),
                    None => &ONES[..rows.len()],
                },
            );
        let is_rate = cases.outcome.is_rate();
        let powers = |count: f64, total: f64, part: f64| {
            let (square, share) = (count * total * total, count * part);
            [square, square * total, share, share * part, share * part * part]
        };
        let (powers, of_weights) = vectorized(
            #[inline(always)]
            || {
                if cases.fields.is_plain() {
                    let (found, n) =
                        (sums([influences, shares], |[u, h]| powers(1.0, u, h)), rows.len() as f64);
                    return (found, [n, n, n, n, found[0], found[1]]);
                }
                let found = sums([counts, weights, influences, shares], |[c, w, u, h]| {
                    powers(c, w * u, w * h)
                });
                let terms = |c: f64, w: f64, s: f64, u: f64, total: f64| {
                    [
                        c,
                        c * w,
                        c * w * s,
                        c * w * s * s,
                        c * w * u * total,
                        c * w * u * total * total,
                    ]
                };
                let columns = [counts, weights, sampling, influences];
                let of_weights = match is_rate {
                    true => sums(columns, |[c, w, s, u]| terms(c, w, s, u, w / s * u)),
                    false => sums(columns, |[c, w, _, u]| terms(c, w, w, u, u)),
                };
                (found, of_weights)
            },
        );
        (self.powers, self.weights) = (plus(self.powers, powers), plus(self.weights, of_weights));
        if let Some(Clusters { codes, .. }) = &cases.clusters {
            for i in 0..rows.len() {
                let (code, mass) = (codes[rows.get(i)], counts[i] * weights[i]);
                let cluster = &mut self.totals[code as usize];
                if !std::mem::replace(&mut cluster.is_seen, true) {
                    self.seen.push(code);
                }
                cluster.influence += mass * influences[i];
                cluster.share += mass * shares[i];
            }
        }
        if cases.survey.is_some() {
            memory::append(&mut self.asked.0, &cases.callers_rows(rows)?)?;
            memory::append(&mut self.asked.1, influences)?;
            memory::append(&mut self.asked.2, shares)?;
        }
        Ok(())
    }

    /// Σ (w u)² so far.
    pub fn independent_variance(&self) -> f64 {
        self.powers[0]
    }

    /// The precision of the estimate at hand. The next one can then start.
    pub fn finish(&mut self, cases: &Cases) -> Result<Precision> {
        let sums = TermSums::new(take(&mut self.powers), take(&mut self.weights));
        let mut precision = Precision::of_cases(&sums, self.units);
        if cases.clusters.is_some() {
            self.jackknife(&mut precision, sums.shares[0]);
        }
        let (rows, influences, shares) = take(&mut self.asked);
        if let Some(survey) = cases.survey.filter(|_| precision.units > 1.0) {
            precision.influences = Some(memory::collect(influences.iter().copied())?.into());
            let answer = (survey.ask)(Question { rows, influences, shares: Some(shares) })?;
            let own = if survey.is_part { bessel(self.units) } else { 1.0 };
            let effect = answer.covariance[0] * own / precision.std_error.powi(2);
            // Cases that were certain to be sampled add no variance, and so no skew.
            precision.skew *= effect.min(1.0);
            precision.std_error = answer.covariance[0].sqrt();
            (precision.error, precision.df) = if survey.is_part {
                let effect = if effect.is_finite() { effect } else { 1.0 };
                (precision.error * effect.sqrt(), precision.df.min(answer.df.max(1.0)))
            } else {
                (precision.std_error, answer.df.max(1.0))
            };
        }
        Ok(precision)
    }

    fn jackknife(&mut self, precision: &mut Precision, all_shares: f64) {
        let mut jackknife = Jackknife::new();
        for code in self.seen.drain(..) {
            let ClusterTotal { influence, share, .. } = take(&mut self.totals[code as usize]);
            jackknife.add(&[influence], share / all_shares);
        }
        jackknife.finish(0, self.units, precision);
    }
}

/// Leaving out a cluster with total influence t and share h moves an estimate by t / (1 − h).
/// The degrees of freedom are those of as many equal clusters as would share as evenly.
struct Jackknife<const ESTIMATES: usize> {
    clusters: f64,
    squared_shares: f64,
    squares: [f64; ESTIMATES],
    moves: [f64; ESTIMATES],
}

impl<const ESTIMATES: usize> Jackknife<ESTIMATES> {
    fn new() -> Self {
        let zeros = [0.0; ESTIMATES];
        Jackknife { clusters: 0.0, squared_shares: 0.0, squares: zeros, moves: zeros }
    }

    #[inline(always)]
    fn add(&mut self, influences: &[f64; ESTIMATES], share: f64) {
        let rest = 1.0 - share.clamp(0.0, 1.0 - 1e-9);
        for (k, influence) in influences.iter().enumerate() {
            self.squares[k] += influence * influence;
            self.moves[k] += (influence / rest).powi(2);
        }
        self.clusters += 1.0;
        self.squared_shares += share * share;
    }

    /// The clusters that were added are a domain of all the `units`.
    fn finish(&self, estimate: usize, units: f64, precision: &mut Precision) {
        let all_clusters = if self.clusters > 1.0 { units } else { 1.0 };
        precision.std_error = (self.squares[estimate] * bessel(all_clusters)).sqrt();
        precision.error = (self.moves[estimate] / bessel(self.clusters)).sqrt();
        (precision.df, precision.units) = (effective_df(self.squared_shares), self.clusters);
    }
}
