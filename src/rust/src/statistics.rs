//! The statistics behind metrics, tests and comparisons.

use calibins_core::bootstrap::{Pair, Scored};
use calibins_core::metrics::binned::{self, Gap, Noise};
use calibins_core::metrics::scores::Score;
use calibins_core::metrics::{self, Estimate, Family};
use calibins_core::ranked::Ranked;
use calibins_core::{memory, Attempt, Result};
use extendr_api::prelude::*;

use crate::read::{Input, Value};
use crate::threads::run;
use crate::write::{doubles, reply, stack, Table};

/// What a task costs beyond its rows, in cheap steps, when it may simulate.
const TASK_WORK: usize = 100_000;

fn family<'a>(request: &Value<'a>) -> Family<'a> {
    let correct = |among| {
        Family::Mean(Score::Correct { threshold: request.get("threshold").number(), among })
    };
    match request.get("family").text().as_str() {
        "outcome" => Family::Mean(Score::Outcome),
        "prediction" => Family::Mean(Score::Prediction),
        "gap" => Family::Mean(Score::Gap),
        "squared_gap" => Family::Mean(Score::SquaredGap),
        "log_loss" => Family::Mean(Score::LogLoss),
        "spiegelhalter" => Family::Mean(Score::Spiegelhalter),
        "accuracy" => correct(None),
        "sensitivity" => correct(Some(1.0)),
        "specificity" => correct(Some(0.0)),
        "auc" => Family::Auc,
        "intercept" => Family::Intercept,
        "line" => Family::Line,
        "decomposition" => Family::Decomposition,
        "smoothed" => Family::Smoothed(request.smoother()),
        "cumulative" => Family::Cumulative,
        "squared_error" => Family::SquaredError(request.get("rule").rule()),
        "certain" => Family::Certain,
        other => panic!("no family `{other}`"),
    }
}

fn families(requests: &Robj) -> Vec<Family<'_>> {
    Value::new(requests).items().iter().map(family).collect()
}

/// 0, or the number of the reason for which there is no value.
pub fn reason_code<T>(attempt: &Attempt<T>) -> f64 {
    attempt.as_ref().map_or_else(|&reason| f64::from(reason as u8), |_| 0.0)
}

/// `keys` are the group and the series, from 0.
pub fn add_estimate(
    table: &mut Table,
    keys: [usize; 2],
    attempt: Attempt<Estimate>,
    units: f64,
) -> Result<()> {
    let [group, series] = keys.map(|key| key as f64 + 1.0);
    let Estimate { value, std_error, size, if_calibrated, null_error } =
        attempt.unwrap_or(Estimate::new(f64::NAN));
    table.push(&[
        group,
        series,
        reason_code(&attempt),
        value,
        std_error,
        size,
        if_calibrated,
        null_error,
        units,
    ])
}

pub fn stack_estimates(tables: Vec<Table>, threads: i32) -> Result<Robj> {
    let names = [
        "group",
        "series",
        "reason",
        "value",
        "std_error",
        "size",
        "if_calibrated",
        "null_error",
        "units",
    ];
    stack(tables, &names, 3, threads)
}

// For each task that has cases, a row for every statistic of every family.
#[extendr]
fn core_statistics(input: Robj, requests: Robj, details: bool, threads: i32) -> Robj {
    let (input, families) = (Input::new(&input), families(&requests));
    let sorts = families.iter().any(Family::needs_order);
    reply(|| {
        let work = input.values().saturating_mul(10) + if sorts && details { TASK_WORK } else { 0 };
        stack_estimates(
            run(threads, work, |runner| {
                input.study_of_values(runner)?.run(
                    runner,
                    |task, sample, out: &mut Table, runner| {
                        let ranked = if sorts {
                            Ranked::new(sample, runner)?
                        } else {
                            Ranked::from_sorted(sample.to_cases()?)?
                        };
                        if ranked.is_empty() {
                            return Ok(());
                        }
                        let (keys, units) = ([task.group, task.series], ranked.cases.units());
                        let estimates = metrics::compute(&ranked, &families, details, runner)?;
                        estimates
                            .into_iter()
                            .try_for_each(|estimate| add_estimate(out, keys, estimate, units))
                    },
                )
            })?,
            threads,
        )
    })
}

// The series come in pairs. For each pair in each group, both models' statistics: on the data if
// there are no seeds, and otherwise on each seed's resample.
#[extendr]
fn core_compare(input: Robj, requests: Robj, seeds: &[f64], threads: i32) -> Robj {
    let (input, families) = (Input::new(&input), families(&requests));
    let work = (input.values() + 1000).saturating_mul(10 * (seeds.len() + 1));
    reply(|| {
        let tables = run(threads, work, |runner| {
            let study = input.study(runner)?;
            study.run(runner, |task, sample, out: &mut Table, runner| {
                if task.series % 2 == 1 {
                    return Ok(());
                }
                let pair = Pair::new([sample, &study.sample(task.group, task.series + 1)], runner)?;
                let scored: Vec<Scored> = match seeds {
                    _ if pair.is_empty() => Vec::new(),
                    [] => vec![pair.score(&families, runner)?],
                    _ => runner.each(seeds.iter(), |&seed| {
                        pair.score_resample(seed as u64, &families, runner.alone())
                    })?,
                };
                let (group, series, units) =
                    (task.group as f64 + 1.0, task.series as f64 + 2.0, pair.units());
                for (first, second) in
                    scored.iter().flat_map(|[first, second]| first.iter().zip(second))
                {
                    let [a, b] = [first, second].map(|value| value.unwrap_or(f64::NAN));
                    out.push(&[group, series, reason_code(&first.and(*second)), a, b, units])?;
                }
                Ok(())
            })
        })?;
        stack(tables, &["group", "series", "reason", "reference", "value", "units"], 3, threads)
    })
}

fn noises(bins: &Value) -> Result<Vec<Noise>> {
    let [weight, error, chance, size] =
        ["weight", "null_error", "chance", "size"].map(|name| bins.get(name).doubles());
    memory::collect((0..weight.len()).map(|i| Noise {
        weight: weight[i],
        std_error: error[i],
        chance: chance[i],
        size: size[i],
    }))
}

// For each set of bins, the errors and, if `expected`, what a calibrated model would score.
#[extendr]
fn core_binned_errors(bins: Robj, ends: Robj, expected: bool, threads: i32) -> Robj {
    let (bins, sets) = (Value::new(&bins), Value::new(&ends).ranges().collect::<Vec<_>>());
    let [weight, gap, std_error] =
        ["weight", "gap", "std_error"].map(|name| bins.get(name).doubles());
    reply(|| {
        let noises = noises(&bins)?;
        let rows = run(threads, weight.len() * if expected { 1000 } else { 1 }, |runner| {
            runner.each(sets.into_iter(), |set| {
                let gaps = set.clone().map(|i| Gap {
                    weight: weight[i],
                    gap: gap[i],
                    std_error: std_error[i],
                });
                let null = if expected {
                    binned::expected_errors(&noises[set], runner)?
                } else {
                    [f64::NAN; 3]
                };
                Ok((binned::errors(gaps), null))
            })
        })?;
        let mut table = Table::default();
        rows.iter().try_for_each(|(found, null)| table.push(&[&found[..], &null[..]].concat()))?;
        stack(
            vec![table],
            &[
                "ece",
                "mce",
                "rmsce",
                "squared_error",
                "null_mce",
                "null_rmsce",
                "null_rmsce_debiased",
            ],
            0,
            threads,
        )
    })
}

// For each set of bins whose Hosmer-Lemeshow statistic is given, its p-value by simulation.
#[extendr]
fn core_simulated_p_values(bins: Robj, ends: Robj, statistics: &[f64], threads: i32) -> Robj {
    let sets: Vec<_> = Value::new(&ends).ranges().zip(statistics).collect();
    reply(|| {
        let noises = noises(&Value::new(&bins))?;
        doubles(&run(threads, noises.len() * 1000, |runner| {
            runner.each(sets.into_iter(), |(set, &statistic)| match statistic {
                _ if statistic.is_nan() => Ok(f64::NAN),
                _ => binned::simulated_p_value(&noises[set], statistic, runner),
            })
        })?)
    })
}

extendr_module! {
    mod statistics;
    fn core_statistics;
    fn core_compare;
    fn core_binned_errors;
    fn core_simulated_p_values;
}
