//! The bin table: estimates from the moments, and from the rows where the design or censoring needs
//! them, each with what its interval and its z rest on.

mod levels;
mod members;

pub use members::{gap_correlations, Members};

use crate::binning::{self, Binning, Rule};
use crate::data::{Cases, Rows, Sample, Task};
use crate::distribution::{self, Bar, FineCounts};
use crate::inference::{bessel, Design, Steps};
use crate::outcome::{BinRow, Followed, Footing, Outcome};
use crate::runner::CHUNK_ROWS;
use crate::survival::{censoring, events_by};
use crate::{memory, Result, Runner};

/// One task's bins under one rule.
pub struct BinTable<'a> {
    pub task: Task,
    /// The rule's position, and the number of bins that it asked for.
    pub rule: usize,
    pub asked: usize,
    pub rows: &'a [BinRow],
    /// The task's distribution, if that was asked for and this is the first rule.
    pub bars: &'a [Bar],
}

/// What the moments of a sample must be read with.
#[derive(Clone, Copy)]
pub struct Setting {
    pub outcome: Outcome,
    pub design: Design,
    pub binned_on_prediction: bool,
    /// Whether more is wanted than the estimates and their linearized errors.
    pub details: bool,
}

impl Setting {
    pub fn of(sample: &Sample) -> Self {
        Setting {
            outcome: sample.outcome,
            design: sample.design(),
            binned_on_prediction: sample.columns.along.is_none(),
            details: true,
        }
    }

    pub fn needs_rows(self) -> bool {
        self.design.needs_rows() || self.outcome.survival().is_some()
    }
}

/// The rows as they would be if the cases were independent, unweighted events.
fn plain_rows(binning: &Binning, setting: Setting) -> Result<Vec<BinRow>> {
    let cases: f64 = binning.bins.iter().map(|bin| bin.moments.n).sum();
    let is_numbers = setting.outcome.is_real();
    memory::collect(binning.bins.iter().map(|bin| {
        let moments = &bin.moments;
        // A weighted bin is a domain of its group, so its own size is not fixed.
        let units = if setting.design.weighted && moments.n > 1.0 { cases } else { moments.n };
        let error =
            |spread| (moments.sum_of_squares(spread) * bessel(units)).sqrt() / moments.weight;
        let mut predicted = moments.expected / moments.weight;
        if setting.binned_on_prediction {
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
            safe_gap_error: std_error,
            gap_sd: moments.bernoulli.sqrt() / moments.n,
            safe: footing,
            textbook: footing,
            skew: 0.0,
            followed: Followed::default(),
            steps: Steps::default(),
        }
    }))
}

/// The rows of one binning. The `members` are needed if the setting needs rows.
pub fn rows(
    (binning, rule): (&Binning, &Rule),
    setting: Setting,
    members: Option<&Members>,
    runner: Runner,
) -> Result<Vec<BinRow>> {
    let mut rows = plain_rows(binning, setting)?;
    if rows.is_empty() {
        return Ok(rows);
    }
    let found = members.map(|members| members.revise(&mut rows, runner)).transpose()?;
    if setting.details && rule.of_levels {
        levels::guard(&mut rows, found.as_deref(), setting.outcome, setting.design)?;
    } else if setting.details {
        setting.outcome.guard_bins(&mut rows, found.as_deref(), setting.design)?;
    }
    Ok(rows)
}

/// Shows `emit` the task's table under each rule in turn.
pub fn tabulate(
    (task, sample): (Task, &Sample),
    rules: &[Rule],
    with_bars: bool,
    runner: Runner,
    mut emit: impl FnMut(BinTable) -> Result<()>,
) -> Result<()> {
    let setting = Setting::of(sample);
    // A small group is gathered once, and then read from the cache.
    let scattered = matches!(sample.rows, Rows::Listed(_)) || sample.only.is_some();
    let gather = setting.needs_rows() || (scattered && sample.span() <= 8 * CHUNK_ROWS);
    let cases = gather.then(|| censoring::gather(sample, runner)).transpose()?;
    let mut sample = cases.as_ref().map_or(sample.clone(), Cases::as_sample);
    let censored = cases.as_ref().zip(setting.outcome.survival()).filter(|_| with_bars);
    if let Some((cases, at)) = censored {
        sample.columns.outcome = Some(events_by(cases, at.horizon, runner)?);
    }
    let counts_finely = with_bars && FineCounts::pay_off(&sample);
    let (binnings, fine) = binning::bin_and_count(&sample, rules, counts_finely, runner)?;
    let bars = match binnings.first().filter(|_| with_bars).and_then(Binning::cases_and_extent) {
        Some(whole) => distribution::of_sample(&sample, whole, fine, runner)?,
        None => Vec::new(),
    };

    for (rule, binning) in binnings.iter().enumerate() {
        let cases = cases.as_ref().filter(|cases| setting.needs_rows() && !cases.is_empty());
        let members = cases.map(|cases| Members::new(cases, binning, runner)).transpose()?;
        let rows = &rows((binning, &rules[rule]), setting, members.as_ref(), runner)?;
        let bars = if rule == 0 { &bars[..] } else { &[] };
        emit(BinTable { task, rule, asked: binning.asked, rows, bars })?;
    }
    Ok(())
}
