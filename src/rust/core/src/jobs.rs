//! The jobs on a study's rows.
//!
//! Each shows its results to `emit`, which adds them to a batch of the caller's own type. The batches
//! come back in order of group and then series. A task without cases has no result.

use crate::binning::{self, members, Rule};
use crate::compare::{Comparison, Pair};
use crate::curve::{self, Curve, CurveRequest};
use crate::data::{Sample, Study, Task, MISSING_INTEGER};
use crate::metrics::{self, Report, Request};
use crate::table::{self, BinTable};
use crate::tasks::Tasks;
use crate::{memory, Attempt, Result, Runner};

/// The bins under each of the rules.
pub fn bins<B: Default + Send>(
    study: &Study,
    rules: &[Rule],
    runner: Runner,
    emit: impl Fn(&mut B, BinTable) -> Result<()> + Sync,
) -> Result<Vec<B>> {
    Tasks::of_values(study, runner)?.run(runner, |task, sample, batch, runner| {
        table::tabulate(sample, rules, runner, |rule, asked, rows| {
            emit(batch, BinTable { task, rule, asked, rows })
        })
    })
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

pub fn curves<B: Default + Send>(
    study: &Study,
    request: &CurveRequest,
    runner: Runner,
    emit: impl Fn(&mut B, Task, Attempt<Curve>) -> Result<()> + Sync,
) -> Result<Vec<B>> {
    Tasks::of_values(study, runner)?.run(runner, |task, sample, batch, runner| {
        curve::fit(sample, request, runner)?.map_or(Ok(()), |curve| emit(batch, task, curve))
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

/// The series come in pairs: a reference, and then the rival whose task the result has.
pub fn comparisons<B: Default + Send>(
    study: &Study,
    request: &Request,
    runner: Runner,
    emit: impl Fn(&mut B, Task, Comparison) -> Result<()> + Sync,
) -> Result<Vec<B>> {
    each_pair(study, runner, |batch, task, pair, runner| {
        emit(batch, task, pair.compare(request, runner)?)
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
        let resamples =
            runner.each(seeds.iter(), |&seed| pair.resample(seed, request, runner.alone()))?;
        (0..request.records.len())
            .flat_map(|k| resamples.iter().map(move |found| found[k].unwrap_or(f64::NAN)))
            .try_for_each(|value| memory::push(batch, value))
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
