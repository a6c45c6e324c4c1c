//! The jobs on a study's rows.
//!
//! Each shows its results to `emit`, which adds them to a batch of the caller's own type. The batches
//! come back in order of group and then series. A task without cases has no result.

use crate::benefit::{self, DecisionCurve, Thresholds};
use crate::binning::{self, members, Rule};
use crate::compare::{Comparison, Pair};
use crate::curve::{self, Curve, CurveRequest};
use crate::data::{Column, Fields, Gaps, Sample, Study, Task, BLOCK, MISSING_INTEGER};
use crate::forecast::{self, CheckedBin, Forecast};
use crate::metrics::cumulative::{self, Cumulative, CumulativeRequest};
use crate::metrics::{self, Report, Request};
use crate::moments::Moments;
use crate::outcome::Outcome;
use crate::segments::{self as search, Search, Segment};
use crate::table::{self, BinTable};
use crate::tasks::Tasks;
use crate::verdict::{self, Tolerance};
use crate::{memory, Attempt, Failure, Result, Runner};

/// The bins under each of the rules.
pub fn bins<B: Default + Send>(
    study: &Study,
    rules: &[Rule],
    runner: Runner,
    emit: impl Fn(&mut B, BinTable) -> Result<()> + Sync,
) -> Result<Vec<B>> {
    bins_and_bars(study, rules, false, runner, emit)
}

/// As [`bins`], and `with_bars` each task's distribution too.
pub fn bins_and_bars<B: Default + Send>(
    study: &Study,
    rules: &[Rule],
    with_bars: bool,
    runner: Runner,
    emit: impl Fn(&mut B, BinTable) -> Result<()> + Sync,
) -> Result<Vec<B>> {
    Tasks::of_values(study, runner)?.run(runner, |task, sample, batch, runner| {
        table::tabulate((task, sample), rules, with_bars, runner, |table| emit(batch, table))
    })
}

/// The profile of a column over the complete rows.
pub struct Extent {
    pub min: f64,
    pub max: f64,
    pub whole: bool,
}

/// The profiles of the outcomes and of the predictions, and their bins, if they prove to be events and
/// probabilities with no other `gaps`. That spares a pass over the rows for the profiles alone.
pub fn profile_and_bin(
    [outcomes, predictions]: [Column; 2],
    (gaps, usable): (Gaps, Option<&[u8]>),
    rules: &[Rule],
    runner: Runner,
    mut emit: impl FnMut(BinTable) -> Result<()>,
) -> Result<Option<[Extent; 2]>> {
    let columns = Fields { outcome: Some(outcomes), ..Fields::new(predictions) };
    let sample = Sample { unread: Some(gaps), usable, ..Sample::new(Outcome::EVENTS, columns) };
    let (task, mut all) = (Task { group: 0, series: 0 }, Moments::default());
    // Most other data shows itself in its first block.
    let found = sample.read(0..sample.span().min(BLOCK), |_, _| Ok(())).and_then(|()| {
        table::tabulate((task, &sample), rules, true, runner, |table| {
            let rows = table.rows.iter().filter(|_| table.rule == 0);
            rows.for_each(|row| all.merge(&row.bin.moments));
            emit(table)
        })
    });
    if let Err(Failure::NotEvents | Failure::OutsideEdges { .. }) = found {
        return Ok(None);
    }
    let events = found.map(|()| all.outcome.sum)?;
    let (min, max) = (f64::from(events == all.n), f64::from(events > 0.0));
    // Only predictions strictly between 0 and 1 add to the variance.
    let whole = all.bernoulli == 0.0;
    if usable.is_some() && (whole || min >= max) {
        // The rows that were passed over may hold what the others lack.
        return Ok(None);
    }
    Ok(Some([Extent { min, max, whole: true }, Extent { min: all.min, max: all.max, whole }]))
}

/// Writes the number of each row's bin.
pub fn assign_bins(sample: &Sample, rule: Rule, out: &mut [i32], runner: Runner) -> Result<()> {
    out.fill(MISSING_INTEGER);
    let binning = &binning::bin(sample, &[rule], runner)?[0];
    let numbers = memory::collect(binning.bins.iter().map(|bin| bin.number as i32))?;
    members::for_each(sample, binning, runner, |row, bin, _| {
        out[row] = numbers[bin];
        Ok(())
    })
}

/// Each task comes with its number of cases.
pub fn curves<B: Default + Send>(
    study: &Study,
    request: &CurveRequest,
    runner: Runner,
    emit: impl Fn(&mut B, (Task, f64), Attempt<Curve>) -> Result<()> + Sync,
) -> Result<Vec<B>> {
    Tasks::of_values(study, runner)?.run(runner, |task, sample, batch, runner| {
        let found = curve::fit(sample, request, runner)?;
        found.map_or(Ok(()), |(cases, curve)| emit(batch, (task, cases), curve))
    })
}

/// The running sums of y − p. Each task comes with its number of cases.
pub fn cumulative_curves<B: Default + Send>(
    study: &Study,
    request: &CumulativeRequest,
    runner: Runner,
    emit: impl Fn(&mut B, (Task, f64), Attempt<Cumulative>) -> Result<()> + Sync,
) -> Result<Vec<B>> {
    Tasks::of_values(study, runner)?.run(runner, |task, sample, batch, runner| {
        let found = cumulative::curve(sample, request, runner)?;
        found.map_or(Ok(()), |(cases, curve)| emit(batch, (task, cases), curve))
    })
}

pub fn decision_curves<B: Default + Send>(
    study: &Study,
    thresholds: &Thresholds,
    runner: Runner,
    emit: impl Fn(&mut B, Task, DecisionCurve) -> Result<()> + Sync,
) -> Result<Vec<B>> {
    Tasks::of_values(study, runner)?.run(runner, |task, sample, batch, runner| {
        benefit::of_sample(sample, thresholds, runner)?
            .map_or(Ok(()), |curve| emit(batch, task, curve))
    })
}

/// The bins that can be judged at a tolerance, as the first rule, and finer ones as the second.
pub fn verdict_bins<B: Default + Send>(
    study: &Study,
    tolerance: Tolerance,
    runner: Runner,
    emit: impl Fn(&mut B, BinTable) -> Result<()> + Sync,
) -> Result<Vec<B>> {
    Tasks::of_values(study, runner)?.run(runner, |task, sample, batch, runner| {
        let tabulate = |rules: &[Rule], keep: &mut verdict::Keep| {
            table::tabulate((task, sample), rules, false, runner, |table| keep(table.rows))
        };
        verdict::bins(task, tolerance, tabulate, |table| emit(batch, table))
    })
}

/// The checks of a forecast for each series, with the cases whose quantiles cross.
pub fn forecast_bins<B: Default + Send>(
    study: &Study,
    forecasts: &[Forecast],
    rule: Rule,
    runner: Runner,
    emit: impl Fn(&mut B, Task, &[CheckedBin], f64) -> Result<()> + Sync,
) -> Result<Vec<B>> {
    Tasks::new(study, runner)?.run(runner, |task, sample, batch, runner| {
        let found = forecast::tabulate(sample, &forecasts[task.series], rule, runner)?;
        found.map_or(Ok(()), |(bins, crossing)| emit(batch, task, &bins, crossing))
    })
}

/// The segments that a search of some units proposes, with what the other units show of them.
pub fn segments<B: Default + Send>(
    study: &Study,
    request: &Search,
    runner: Runner,
    emit: impl Fn(&mut B, Task, Vec<Segment>) -> Result<()> + Sync,
) -> Result<Vec<B>> {
    Tasks::new(study, runner)?.run(runner, |task, sample, batch, runner| {
        emit(batch, task, search::of_sample(sample, task, request, runner)?)
    })
}

/// Metrics and tests.
pub fn statistics<B: Default + Send>(
    study: &Study,
    request: &Request,
    runner: Runner,
    emit: impl Fn(&mut B, Task, Report) -> Result<()> + Sync,
) -> Result<Vec<B>> {
    Tasks::of_values(study, runner)?.run(runner, |task, sample, batch, runner| {
        let report = metrics::of_sample(sample, request, runner)?;
        report.map_or(Ok(()), |report| emit(batch, task, report))
    })
}

/// The series come in pairs: a reference, and then the rival whose task the result has. The
/// resamples of any `seeds` share its sort.
pub fn comparisons<B: Default + Send>(
    study: &Study,
    request: &Request,
    seeds: &[u64],
    runner: Runner,
    emit: impl Fn(&mut B, Task, Comparison) -> Result<()> + Sync,
) -> Result<Vec<B>> {
    each_pair(study, runner, |batch, task, pair, runner| {
        emit(batch, task, pair.compare(request, seeds, runner)?)
    })
}

/// For each difference of [`comparisons`] in turn, its value on each seed's resample, or NaN.
pub fn resample(
    study: &Study,
    request: &Request,
    seeds: &[u64],
    runner: Runner,
) -> Result<Vec<Vec<f64>>> {
    each_pair(study, runner, |batch, _, pair, runner| {
        memory::append(batch, &pair.resample(seeds, request, runner)?)
    })
}

fn each_pair<B: Default + Send>(
    study: &Study,
    runner: Runner,
    job: impl Fn(&mut B, Task, &Pair, Runner) -> Result<()> + Sync,
) -> Result<Vec<B>> {
    let tasks = Tasks::new(study, runner)?;
    tasks.run(runner, |task, rival, batch, runner| {
        if task.series % 2 == 0 {
            return Ok(());
        }
        let pair = Pair::new([&tasks.sample(task.group, task.series - 1), rival], runner)?;
        pair.map_or(Ok(()), |pair| job(batch, task, &pair, runner))
    })
}
