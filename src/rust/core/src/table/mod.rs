//! The bin table: estimates from the moments, and from the rows where the design or censoring needs
//! them, each with what its interval and its z rest on.

mod guard;
mod members;

pub use members::{gap_correlations, Members};

use crate::binning::{self, Bin, Binning, Rule};
use crate::data::{Cases, Outcome, Rows, Sample};
use crate::design::{bessel, Design};
use crate::runner::CHUNK_ROWS;
use crate::survival::{censoring, Beta, Followed, Steps};
use crate::{memory, Result, Runner};

/// One bin. What cannot be estimated is NaN.
#[derive(Clone, Copy, Debug)]
pub struct BinRow {
    pub bin: Bin,
    pub predicted: f64,
    pub observed: f64,
    pub observed_total: f64,
    pub gap: f64,
    /// The linearized errors of `observed` and of `gap`.
    pub std_error: f64,
    pub gap_error: f64,
    /// The standard deviation of `gap` if the model is calibrated.
    pub gap_sd: f64,
    /// What the default interval rests on.
    pub safe: Footing,
    /// What an interval that is asked for by name rests on.
    pub textbook: Footing,
    /// For numbers, how the variance of `observed` grows with its true value.
    pub skew: f64,
    pub followed: Followed,
    pub steps: Steps,
}

#[derive(Clone, Copy, Debug)]
pub struct Footing {
    /// For a rate, the number of independent, unweighted cases that would be as precise.
    pub size: f64,
    pub error: f64,
    pub df: f64,
}

impl BinRow {
    /// For a censored outcome, the distributions whose quantiles are the limits.
    pub fn limits(&self) -> [Beta; 2] {
        self.steps.limits(self.observed, self.safe.size)
    }
}

/// What the moments of a sample must be read with.
#[derive(Clone, Copy)]
pub struct Reading {
    pub outcome: Outcome,
    pub design: Design,
    pub binned_on_prediction: bool,
    /// Whether more is wanted than the estimates and their linearized errors.
    pub details: bool,
}

impl Reading {
    pub fn of(sample: &Sample) -> Self {
        Reading {
            outcome: sample.outcome,
            design: Design::of_sample(sample),
            binned_on_prediction: sample.columns.along.is_none(),
            details: true,
        }
    }

    pub fn needs_rows(self) -> bool {
        self.design.needs_rows() || matches!(self.outcome, Outcome::Survival { .. })
    }
}

/// The rows as they would be if the cases were independent, unweighted events.
fn plain_rows(binning: &Binning, reading: Reading) -> Result<Vec<BinRow>> {
    let cases: f64 = binning.bins.iter().map(|bin| bin.moments.n).sum();
    let is_numbers = reading.outcome == Outcome::Numbers;
    memory::collect(binning.bins.iter().map(|bin| {
        let moments = &bin.moments;
        // A weighted bin is a domain of its group, so its own size is not fixed.
        let units = if reading.design.weighted && moments.n > 1.0 { cases } else { moments.n };
        let error =
            |spread| (moments.sum_of_squares(spread) * bessel(units)).sqrt() / moments.weight;
        let mut predicted = moments.expected / moments.weight;
        if reading.binned_on_prediction {
            predicted = predicted.clamp(moments.min, moments.max);
        }
        let (observed, std_error) = (moments.mean(moments.outcome), error(moments.outcome));
        let footing = Footing { size: moments.n, error: std_error, df: f64::INFINITY };
        BinRow {
            bin: *bin,
            predicted,
            observed,
            observed_total: moments.total(moments.outcome),
            // The mean of y − p is not rounded away by a large offset.
            gap: if is_numbers { moments.mean(moments.residual) } else { observed - predicted },
            std_error,
            gap_error: if is_numbers { error(moments.residual) } else { std_error },
            gap_sd: moments.bernoulli.sqrt() / moments.n,
            safe: footing,
            textbook: footing,
            skew: 0.0,
            followed: Followed::default(),
            steps: Steps::default(),
        }
    }))
}

/// The rows of one binning. The `members` are needed if the reading needs rows.
pub fn rows(
    binning: &Binning,
    reading: Reading,
    members: Option<&Members>,
    runner: Runner,
) -> Result<Vec<BinRow>> {
    let mut rows = plain_rows(binning, reading)?;
    let is_plain = reading.outcome == Outcome::Events && reading.design.is_simple();
    if is_plain || rows.is_empty() {
        return Ok(rows);
    }
    let found = members.map(|members| members.revise(&mut rows, runner)).transpose()?;
    if reading.details {
        guard::apply(&mut rows, found.as_deref(), reading)?;
    }
    Ok(rows)
}

/// Calls `emit(rule, bins asked for, rows)` for each rule in turn.
pub fn tabulate(
    sample: &Sample,
    rules: &[Rule],
    runner: Runner,
    mut emit: impl FnMut(usize, usize, &[BinRow]) -> Result<()>,
) -> Result<()> {
    let reading = Reading::of(sample);
    // A small group is gathered once, and then read from the cache.
    let scattered = matches!(sample.rows, Rows::Listed(_)) || sample.only.is_some();
    let gather = reading.needs_rows() || (scattered && sample.span() <= 8 * CHUNK_ROWS);
    let cases = gather.then(|| censoring::gather(sample, runner)).transpose()?;
    let sample = cases.as_ref().map_or(sample.clone(), Cases::as_sample);
    for (index, binning) in binning::bin(&sample, rules, runner)?.iter().enumerate() {
        let cases = cases.as_ref().filter(|cases| reading.needs_rows() && !cases.is_empty());
        let members = cases.map(|cases| Members::new(cases, binning, runner)).transpose()?;
        emit(index, binning.asked, &rows(binning, reading, members.as_ref(), runner)?)?;
    }
    Ok(())
}
