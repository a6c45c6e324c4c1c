//! Moments that a database engine has summed, from which the core makes the same results as it
//! does from rows.

use std::collections::BTreeMap;

use calibins_core::binning::{merge, Binning, Rule};
use calibins_core::data::Task;
use calibins_core::design::Design;
use calibins_core::metrics::scores::{Expected, Score, ScoreSums};
use calibins_core::metrics::{self, Summed};
use calibins_core::moments::{Moments, Paired, Spread};
use calibins_core::table::{self, Reading};
use calibins_core::{memory, Result, Runner};
use extendr_api::prelude::*;

use crate::bins::Layout;
use crate::frame::{stack, Frame};
use crate::read::Value;
use crate::statistics::add_report;
use crate::study::outcome;
use crate::threads::run;
use crate::write::{collect, reply, Table};

/// Reads these columns by row. A sum that the engine was not asked for is zero.
fn columns<'a, const N: usize>(
    sums: &Value<'a>,
    names: [&str; N],
) -> impl Fn(usize) -> [f64; N] + 'a {
    let columns = names.map(|name| sums.optional(name).map(|column| column.doubles()));
    move |i| columns.map(|column| column.map_or(0.0, |values| values[i]))
}

fn moments(segments: &Value) -> Result<Vec<Moments>> {
    let sizes = columns(segments, ["n", "weight", "weight_squared", "key"]);
    let events = columns(segments, ["events", "events_weighted"]);
    let magnitudes = columns(segments, ["sizes", "sizes_square", "sizes_weighted"]);
    let powers = columns(segments, ["w1d2", "w1d3"]);
    let predictions = columns(segments, ["min", "max", "expected", "bernoulli"]);
    let outcome = columns(segments, ["y_centre", "y_sum", "y_cross", "y_square"]);
    let residual = columns(segments, ["r_centre", "r_sum", "r_cross", "r_square"]);
    let cubes = columns(segments, ["w3d0", "w3d1", "w3d2", "w3d3"]);
    let spread = |[centre, sum, cross, square]: [f64; 4]| Spread { centre, sum, cross, square };
    memory::collect((0..segments.get("n").doubles().len()).map(|i| {
        let ([n, weight, weight_squared, key], [min, max, expected, bernoulli]) =
            (sizes(i), predictions(i));
        let (outcome, residual, cubes) = (spread(outcome(i)), spread(residual(i)), cubes(i));
        let ([count, weighted_count], [sum, square, weighted]) = (events(i), magnitudes(i));
        let (events, sizes) =
            (Paired::of_events(count, weighted_count), Paired { sum, square, weighted });
        Moments {
            n,
            weight,
            weight_squared,
            min,
            max,
            key,
            expected,
            bernoulli,
            events,
            sizes,
            outcome,
            residual,
            cubes,
            powers: powers(i),
        }
    }))
}

fn score_sums(scores: &Value) -> Result<Vec<(Score, ScoreSums)>> {
    let power = |j: usize| {
        columns(scores, [0, 1, 2, 3].map(|k| format!("w{j}d{k}")).each_ref().map(String::as_str))
    };
    let powers = [0, 1, 2, 3].map(power);
    let others = columns(scores, ["n", "centre", "null_weight", "null_total", "null_variance"]);
    memory::collect(scores.get("score").texts().iter().enumerate().map(|(i, name)| {
        let score = Score::NAMES.iter().find(|(_, own)| own == name).expect("a score's name").0;
        let [cases, centre, weight, total, variance] = others(i);
        let powers = powers.each_ref().map(|power| power(i));
        (score, ScoreSums { cases, centre, powers, expected: Expected { weight, total, variance } })
    }))
}

/// The group and the series of each row, from 0.
fn keys<'a>(sums: &Value<'a>) -> impl Fn(usize) -> [usize; 2] + 'a {
    let columns = ["group", "series"].map(|name| sums.get(name).integers());
    move |i| columns.map(|column| column[i] as usize - 1)
}

fn reading(input: &Value) -> Reading {
    Reading {
        outcome: outcome(input, None),
        design: Design::independent(input.optional("weights").is_some()),
        binned_on_prediction: input.optional("along").is_none(),
        details: true,
    }
}

fn binning(segments: &[Moments], rule: &Rule, index: usize) -> Result<Binning> {
    let mut binning = merge::into_bins(segments, rule, index)?;
    binning.merge_small(rule)?;
    Ok(binning)
}

// 1 for each segment that must be divided. `ends` gives the last segment of each task.
#[extendr]
fn core_straddling(segments: Robj, ends: Robj, rules: Robj) -> Robj {
    let rules = Value::new(&rules).rules();
    reply(|| {
        let segments = moments(&Value::new(&segments))?;
        let mut marks = memory::filled(false, segments.len())?;
        for task in Value::new(&ends).ranges() {
            for (index, rule) in rules.iter().enumerate() {
                merge::mark_straddling(
                    &segments[task.clone()],
                    rule,
                    index,
                    &mut marks[task.clone()],
                )?;
            }
        }
        collect(marks.len(), marks.into_iter().map(i32::from))
    })
}

#[extendr]
fn core_merge_segments(
    input: Robj,
    segments: Robj,
    ends: Robj,
    rules: Robj,
    columns: Robj,
) -> Robj {
    let (segments, rules, layout) =
        (Value::new(&segments), Value::new(&rules).rules(), Layout::new(&columns));
    let reading = reading(&Value::new(&input));
    reply(|| {
        let (moments, keys, mut out) = (moments(&segments)?, keys(&segments), Table::default());
        for task in Value::new(&ends).ranges() {
            let [group, series] = keys(task.start);
            for (index, rule) in rules.iter().enumerate() {
                let binning = binning(&moments[task.clone()], rule, index)?;
                let rows = table::rows(&binning, reading, None, Runner::SERIAL)?;
                layout.add(&mut out, [group, series, index], binning.asked, &rows)?;
            }
        }
        layout.stack(vec![out], 1)
    })
}

// As `core_statistics()`. `sums` is as `lazy_sums()` in R makes it.
#[extendr]
fn core_summed_statistics(input: Robj, sums: Robj, request: Robj) -> Robj {
    let (input, sums, request) =
        (Value::new(&input), Value::new(&sums), Value::new(&request).request());
    let reading = reading(&input);
    reply(|| {
        let mut tasks = BTreeMap::new();
        let empty = || Summed { reading, scores: Vec::new(), binning: None, weighting: None };
        if let Some(segments) = sums.optional("segments") {
            let (moments, keys) = (moments(&segments)?, keys(&segments));
            for task in sums.get("ends").ranges() {
                let summed = tasks.entry(keys(task.start)).or_insert_with(empty);
                summed.binning = Some(binning(&moments[task], &request.rule, 0)?);
            }
        }
        if let Some(scores) = sums.optional("scores") {
            let keys = keys(&scores);
            for (i, score) in score_sums(&scores)?.into_iter().enumerate() {
                tasks.entry(keys(i)).or_insert_with(empty).scores.push(score);
            }
        }
        if let Some(weighting) = sums.optional("weighting") {
            let keys = keys(&weighting);
            for (i, moments) in moments(&weighting)?.into_iter().enumerate() {
                tasks.entry(keys(i)).or_insert_with(empty).weighting = Some(moments);
            }
        }
        let reports = run(input.get("threads").count() as i32, tasks.len() * 10_000, |runner| {
            runner.each(tasks.values(), |summed| metrics::of_sums(summed, &request, runner))
        })?;
        let mut frame = Frame::default();
        for (&[group, series], report) in tasks.keys().zip(&reports) {
            add_report(&mut frame, Task { group, series }, report, &request)?;
        }
        stack(&[frame])
    })
}

extendr_module! {
    mod segments;
    fn core_straddling;
    fn core_merge_segments;
    fn core_summed_statistics;
}
