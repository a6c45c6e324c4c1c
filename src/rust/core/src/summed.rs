//! The jobs on what a database has summed, which give the same results as the rows would.
//!
//! A task's `tiers` are the moments of ranges of its predictions, in order.

use crate::binning::{merge, Binning, Rule};
use crate::data::Task;
use crate::distribution::{self, Bar};
use crate::fit::basis::Basis;
use crate::metrics::cumulative::{self, Cumulative, CumulativeRequest, Steps, Unsettled};
use crate::metrics::scores::{Score, ScoreSums};
use crate::metrics::{self, Report, Request};
use crate::model::summed::{FitSums, Progress, Target};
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
    pub fits: Option<&'a FitSums>,
    /// For the running sum, which also needs the `weighting` and the score of the predictions.
    pub steps: Option<Steps<'a>>,
}

impl Summed<'_> {
    fn read(&self, setting: Setting, binning: Option<Binning>) -> metrics::Sums<'_> {
        let Summed { ref scores, weighting, fits, steps, .. } = *self;
        metrics::Sums { setting, scores, binning, weighting, fits, steps }
    }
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
    metrics::of_sums(&summed.read(setting, binning), request, runner)
}

/// For each tier of the `steps`, whether it must be divided for the running sum's tests, and for any
/// `curve`.
pub fn mark_unsettled(
    summed: &Summed,
    setting: Setting,
    curve: Option<&CumulativeRequest>,
) -> Result<Vec<Unsettled>> {
    cumulative::mark_unsettled(&summed.read(setting, None), curve)
}

/// The number of cases, and their curve.
pub fn summed_cumulative(
    summed: &Summed,
    setting: Setting,
    request: &CumulativeRequest,
    runner: Runner,
) -> Result<(f64, Cumulative)> {
    cumulative::summed_curve(&summed.read(setting, None), request, runner)
}

/// What the next scan for the fits needs. A case's `u` is its prediction on the scale of the link,
/// less the `centre` and over the `spread`. What belongs to a fit that failed is zero.
#[derive(Default)]
pub struct NextScan {
    /// Whether the likelihood is wanted again, and not yet the sums for the errors.
    pub is_fitting: bool,
    pub centre: f64,
    pub spread: f64,
    /// The intercept alone, and the line's coefficients on 1 and u.
    pub offset: f64,
    pub line: [f64; 2],
    /// Each target's leverage, likewise.
    pub leverages: [[f64; 2]; 3],
    /// For each stretch, the weight from which a case is heavy.
    pub heavy_weights: Vec<f64>,
}

pub fn next_scan(
    sums: &FitSums,
    setting: Setting,
    request: &Request,
    runner: Runner,
) -> Result<NextScan> {
    let mut next = NextScan { spread: 1.0, ..NextScan::default() };
    next.heavy_weights.extend(sums.near()?.iter().flat_map(|near| near.heavy_weights()));
    // The intercept of a rate needs no fit.
    let is_fitted = |target: &Target| target.is_of_line() || !setting.outcome.is_rate();
    for target in Target::ALL.into_iter().filter(|one| request.wants(one.name()) && is_fitted(one))
    {
        let Ok(Progress { fit, is_done }) =
            sums.progress(setting.outcome, target.is_of_line(), runner)?
        else {
            continue;
        };
        next.is_fitting |= !is_done;
        if let Basis::Line { centre, spread } = fit.basis {
            (next.centre, next.spread) = (centre, spread);
            next.line = [fit.coefficients[0], fit.coefficients[1]];
        } else {
            next.offset = fit.coefficients[0];
        }
        let leverage = fit.covariance.dot(&target.contrast(&fit));
        next.leverages[target as usize].iter_mut().zip(leverage).for_each(|(out, x)| *out = x);
    }
    Ok(next)
}
