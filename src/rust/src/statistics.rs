//! Metrics, tests and comparisons.

use calibins_core::{
    comparisons, memory, resample, statistics, Record, Report, Request, Result, Task, CATALOGUE,
};
use extendr_api::prelude::*;

use crate::frame::{stack, Frame};
use crate::read::Value;
use crate::study::Input;
use crate::write::{collect, nan_to_na, reply};

/// What a task costs beyond its rows, in cheap steps, when it may simulate.
const TASK_WORK: usize = 100_000;

// The record of each metric and test.
#[extendr]
fn core_catalogue() -> Robj {
    let texts = |text: fn(&Record) -> String| CATALOGUE.iter().map(text).collect::<Vec<_>>();
    let flags = |flag: fn(&Record) -> bool| CATALOGUE.iter().map(flag).collect::<Vec<_>>();
    let scores =
        |record: &Record| Strings::from_values(record.part.scores().iter().map(|one| one.name()));
    list!(
        name = texts(|record| record.name.into()),
        title = texts(|record| record.title.into()),
        role = texts(|record| format!("{:?}", record.role)),
        better = texts(|record| format!("{:?}", record.better)),
        outcomes = texts(|record| format!("{:?}", record.outcomes)),
        designs = texts(|record| format!("{:?}", record.designs)),
        part = texts(|record| format!("{:?}", record.part)),
        compared_as = texts(|record| record.compared_as.into()),
        is_default = flags(|record| record.is_default),
        uses_threshold = flags(|record| record.part.uses_threshold()),
        compared_by_default = flags(|record| record.is_compared_by_default),
        is_of_squares = flags(Record::is_of_squares),
        averages_over_classes = flags(Record::averages_over_classes),
        from_sums = flags(Record::is_summable),
        misleads_of_confidence = flags(|record| record.part.misleads_of_confidence()),
        scores = List::from_values(CATALOGUE.iter().map(scores))
    )
    .into()
}

/// Adds a row for each statistic, on the first of which are the counts of certain predictions.
pub fn add_report(frame: &mut Frame, task: Task, report: &Report, request: &Request) -> Result<()> {
    for (k, (record, estimate)) in request.records.iter().zip(&report.estimates).enumerate() {
        let [certain, impossible] = if k == 0 { report.certain } else { [0.0; 2] };
        frame.start(task)?.label("name", record.name)?.estimate(estimate)?;
        frame.numbers([("cases", report.cases), ("events", report.events)])?;
        frame.numbers([("certain", certain), ("impossible", impossible)])?;
    }
    Ok(())
}

// For each task that has cases, a row for each statistic.
#[extendr]
fn core_statistics(input: Robj, request: Robj) -> Robj {
    let (input, request) = (Input::new(&input), Value::new(&request).request());
    let work = input.values().saturating_mul(10) + if request.details { TASK_WORK } else { 0 };
    reply(|| {
        let frames = input.run(work, |study, runner| {
            statistics(study, &request, runner, |out, task, report| {
                add_report(out, task, &report, &request)
            })
        })?;
        stack(frames, input.threads)
    })
}

fn work_of_pairs(input: &Input, resamples: usize) -> usize {
    (input.values() + 1000).saturating_mul(10 * (resamples + 1))
}

fn as_seeds(seeds: &[f64]) -> Result<Vec<u64>> {
    memory::collect(seeds.iter().map(|&seed| seed as u64))
}

fn join_resamples(batches: &[Vec<f64>]) -> Result<Robj> {
    collect(batches.iter().map(Vec::len).sum(), batches.iter().flatten().copied().map(nan_to_na))
}

// As `core_statistics()`, for the differences within each pair. `units` has a row for each pair,
// and `resampled` is as from `core_resample()`.
#[extendr]
fn core_compare(input: Robj, request: Robj, seeds: &[f64]) -> Robj {
    let (input, request) = (Input::new(&input), Value::new(&request).request());
    reply(|| {
        let seeds = as_seeds(seeds)?;
        let batches = input.run(work_of_pairs(&input, seeds.len()), |study, runner| {
            comparisons(
                study,
                &request,
                &seeds,
                runner,
                |((out, units), resampled): &mut ((Frame, Frame), Vec<f64>), task, found| {
                    memory::append(resampled, &found.resampled)?;
                    let skew = found.skew_of_squares;
                    units.start(task)?.numbers([
                        ("count", found.units),
                        ("df", found.df),
                        ("skew", skew),
                        ("skew_of_deviance", found.skew_of_deviance),
                    ])?;
                    add_report(out, task, &found.differences, &request)
                },
            )
        })?;
        let ((differences, units), resampled): ((Vec<_>, Vec<_>), Vec<_>) =
            batches.into_iter().unzip();
        Ok(list!(
            differences = stack(differences, input.threads)?,
            units = stack(units, input.threads)?,
            resampled = join_resamples(&resampled)?
        )
        .into())
    })
}

// For each row of `core_compare()`'s differences in turn, its value on each seed's resample.
#[extendr]
fn core_resample(input: Robj, request: Robj, seeds: &[f64]) -> Robj {
    let (input, request) = (Input::new(&input), Value::new(&request).request());
    reply(|| {
        let seeds = as_seeds(seeds)?;
        let batches = input.run(work_of_pairs(&input, seeds.len()), |study, runner| {
            resample(study, &request, &seeds, runner)
        })?;
        join_resamples(&batches)
    })
}

extendr_module! {
    mod statistics;
    fn core_catalogue;
    fn core_statistics;
    fn core_compare;
    fn core_resample;
}
