//! The jobs on what a database has summed, which give the same results as the rows would.
//!
//! A task's `tiers` are the moments of ranges of its predictions, in order.

use crate::binning::{merge, Binning, Rule};
use crate::data::Task;
use crate::distribution::{self, Bar};
use crate::metrics::scores::{Score, ScoreSums};
use crate::metrics::{self, Report, Request};
use crate::moments::Moments;
use crate::table::{self, BinTable, Setting};
use crate::verdict::{self, Tolerance};
use crate::{Result, Runner};

/// What a database has summed for one task.
#[derive(Default)]
pub struct Summed<'a> {
    pub scores: Vec<(Score, ScoreSums)>,
    pub tiers: Option<&'a [Moments]>,
    /// With scores, the moments that count the events and say whether any weights are ignorable.
    pub weighting: Option<Moments>,
}

/// Marks the tiers that must be divided before the bins of all the rules are exact.
pub fn mark_straddling(tiers: &[Moments], rules: &[Rule], marks: &mut [bool]) -> Result<()> {
    let mut rules = rules.iter().enumerate();
    rules.try_for_each(|(index, rule)| merge::mark_straddling(tiers, rule, index, marks))
}

fn binning(tiers: &[Moments], rule: &Rule, index: usize) -> Result<Binning> {
    let mut binning = merge::into_bins(tiers, rule, index)?;
    binning.merge_small(rule)?;
    Ok(binning)
}

pub fn summed_bins(
    task: Task,
    tiers: &[Moments],
    rules: &[Rule],
    setting: Setting,
    mut emit: impl FnMut(BinTable) -> Result<()>,
) -> Result<()> {
    rules.iter().enumerate().try_for_each(|(index, rule)| {
        let binning = binning(tiers, rule, index)?;
        let rows = &table::rows((&binning, rule), setting, None, Runner::SERIAL)?;
        emit(BinTable { task, rule: index, asked: binning.asked, rows, bars: &[] })
    })
}

/// The distribution of a task that has cases.
pub fn summed_bars(tiers: &[Moments], setting: Setting) -> Result<Vec<Bar>> {
    let has_events = !setting.outcome.is_real();
    distribution::of_tiers(tiers, has_events, has_events && setting.binned_on_prediction)
}

/// The `tiers` must be exact for five equal-count bins, and ten of equal width over their range.
pub fn summed_verdict_bins(
    task: Task,
    tiers: &[Moments],
    tolerance: Tolerance,
    setting: Setting,
    emit: impl FnMut(BinTable) -> Result<()>,
) -> Result<()> {
    let tabulate = |rules: &[Rule], keep: &mut verdict::Keep| {
        summed_bins(task, tiers, rules, setting, |table| keep(table.rows))
    };
    verdict::bins(task, tolerance, tabulate, emit)
}

pub fn summed_statistics(
    summed: &Summed,
    setting: Setting,
    request: &Request,
    runner: Runner,
) -> Result<Report> {
    let binning = summed.tiers.map(|all| binning(all, &request.rule, 0)).transpose()?;
    let sums =
        metrics::Sums { setting, scores: &summed.scores, binning, weighting: summed.weighting };
    metrics::of_sums(&sums, request, runner)
}
