//! What is checked of a forecast, and what each case adds to that.

use super::draws::{summary_len, Summary};
use crate::data::Column;
use crate::{memory, Result};

pub struct Forecast<'a> {
    /// In increasing order.
    pub probs: &'a [f64],
    pub source: Source<'a>,
}

pub enum Source<'a> {
    /// A column for each probability.
    Quantiles(Vec<Column<'a>>),
    /// What [`summarise_draws`](super::summarise_draws) wrote.
    Draws(&'a [f64]),
}

/// A quantile, or the central interval that ends at it. Both are positions among the probabilities.
#[derive(Clone, Copy)]
pub struct Check {
    pub lower: Option<usize>,
    pub upper: usize,
}

/// Of one case, or the means over several. Those that only draws have are otherwise NaN.
#[derive(Clone, Copy)]
pub struct Values {
    /// Whether the outcome is below the quantile or inside the interval: without, and with, its ends.
    pub strictly: f64,
    pub at_most: f64,
    /// For draws, the share of its rank that is.
    pub by_rank: f64,
    /// The quantile, or the interval's width.
    pub size: f64,
    /// The pinball loss, or the interval score.
    pub loss: f64,
    pub crps: f64,
}

impl Values {
    pub fn to_array(self) -> [f64; 6] {
        [self.strictly, self.at_most, self.by_rank, self.size, self.loss, self.crps]
    }

    pub fn from_array([strictly, at_most, by_rank, size, loss, crps]: [f64; 6]) -> Self {
        Values { strictly, at_most, by_rank, size, loss, crps }
    }
}

impl<'a> Forecast<'a> {
    /// Each quantile, and then each central interval from the narrowest.
    pub fn checks(&self) -> Result<Vec<Check>> {
        let probs = self.probs;
        let interval = |upper: usize| {
            let lower = probs[..upper].partition_point(|prob| prob + probs[upper] < 1.0 - 1e-9);
            (lower < upper && probs[lower] + probs[upper] < 1.0 + 1e-9)
                .then_some(Check { lower: Some(lower), upper })
        };
        let quantiles = (0..probs.len()).map(|upper| Check { lower: None, upper });
        memory::collect(quantiles.chain((0..probs.len()).filter_map(interval)))
    }

    /// The share of outcomes that a right forecast has there.
    pub fn nominal(&self, Check { lower, upper }: Check) -> f64 {
        self.probs[upper] - lower.map_or(0.0, |lower| self.probs[lower])
    }

    pub fn has_draws(&self) -> bool {
        matches!(self.source, Source::Draws(_))
    }

    #[inline(always)]
    fn summary(&self, summaries: &'a [f64], row: usize) -> Summary<'a> {
        let len = summary_len(self.probs.len());
        Summary(&summaries[row * len..][..len])
    }

    #[inline(always)]
    fn quantile(&self, index: usize, row: usize) -> f64 {
        match &self.source {
            Source::Quantiles(columns) => columns[index].get(row),
            Source::Draws(summaries) => self.summary(summaries, row).quantile(index),
        }
    }

    /// What the bins of a quantile are cut on.
    pub fn key(&self, index: usize, row: usize) -> f64 {
        match &self.source {
            Source::Quantiles(columns) => columns[index].get(row),
            Source::Draws(summaries) => self.summary(summaries, row).pooled_quantile(index),
        }
    }

    /// Whether some quantile is below that of a lower probability.
    pub fn crosses(&self, row: usize) -> bool {
        let falls = |index| self.quantile(index, row) < self.quantile(index - 1, row);
        !self.has_draws() && (1..self.probs.len()).any(falls)
    }

    #[inline(always)]
    pub fn values(&self, Check { lower, upper }: Check, row: usize, y: f64) -> Values {
        let of_quantile = |index: usize| {
            let (quantile, prob) = (self.quantile(index, row), self.probs[index]);
            let [strictly, at_most] = [y < quantile, y <= quantile].map(f64::from);
            let [by_rank, crps] = match self.source {
                Source::Draws(summaries) => {
                    let summary = self.summary(summaries, row);
                    [summary.rank_below(prob), summary.crps()]
                }
                Source::Quantiles(_) => [f64::NAN; 2],
            };
            Values {
                strictly,
                at_most,
                by_rank,
                size: quantile,
                loss: (strictly - prob) * (quantile - y),
                crps,
            }
        };
        let high = of_quantile(upper);
        let Some(lower) = lower else { return high };
        let low = of_quantile(lower);
        Values {
            strictly: high.strictly * (1.0 - low.at_most),
            at_most: high.at_most * (1.0 - low.strictly),
            by_rank: high.by_rank - low.by_rank,
            size: high.size - low.size,
            // The width, and 2 / α times the distance by which the outcome misses it
            loss: (high.loss + low.loss) / self.probs[lower],
            crps: high.crps,
        }
    }
}
