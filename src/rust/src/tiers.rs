//! Moments that a database engine has summed, from which the core makes the same results as it
//! does from rows.

use std::collections::BTreeMap;

use calibins_core::{
    mark_straddling, memory, next_scan, summed_bars, summed_bins, summed_statistics, Design,
    Expected, FitCell, FitSums, LeverageSums, Moments, NextScan, Paired, Result, Sampling, Score,
    ScoreSums, Setting, Spread, StepSums, Steps, Summed, Task,
};
use extendr_api::prelude::*;

use crate::bars::{add_bars, stack_with_bars};
use crate::bins::Layout;
use crate::frame::{stack, Frame};
use crate::read::Value;
use crate::statistics::add_report;
use crate::study::outcome;
use crate::threads::run;
use crate::write::{collect, reply};

/// Reads these columns by row. A sum that the engine was not asked for is zero.
pub fn columns<'a, const N: usize>(
    sums: &Value<'a>,
    names: [&str; N],
) -> impl Fn(usize) -> [f64; N] + 'a {
    let columns = names.map(|name| sums.optional(name).map(|column| column.doubles()));
    move |i| columns.map(|column| column.map_or(0.0, |values| values[i]))
}

pub fn moments(tiers: &Value) -> Result<Vec<Moments>> {
    let sizes = columns(tiers, ["n", "weight", "weight_squared", "key"]);
    let events = columns(tiers, ["events", "events_weighted"]);
    let magnitudes = columns(tiers, ["sizes", "sizes_square", "sizes_weighted"]);
    let powers = columns(tiers, ["w1d2", "w1d3"]);
    let predictions = columns(tiers, ["min", "max", "expected", "bernoulli"]);
    let outcome = columns(tiers, ["y_centre", "y_sum", "y_cross", "y_square"]);
    let residual = columns(tiers, ["r_centre", "r_sum", "r_cross", "r_square"]);
    let cubes = columns(tiers, ["w3d0", "w3d1", "w3d2", "w3d3"]);
    let sampling = columns(tiers, ["s1", "s2", "w1s1", "w1s2", "outcomes"]);
    let spread = |[centre, sum, cross, square]: [f64; 4]| Spread { centre, sum, cross, square };
    memory::collect((0..tiers.get("n").doubles().len()).map(|i| {
        let ([n, weight, weight_squared, key], [min, max, expected, bernoulli]) =
            (sizes(i), predictions(i));
        let (outcome, residual, cubes) = (spread(outcome(i)), spread(residual(i)), cubes(i));
        let ([count, weighted_count], [sum, square, weighted]) = (events(i), magnitudes(i));
        let (events, sizes) =
            (Paired::of_events(count, weighted_count), Paired { sum, square, weighted });
        let [s1, s2, w1s1, w1s2, outcomes] = sampling(i);
        Moments {
            sampling: Sampling { weights: [s1, s2], exposed: [w1s1, w1s2], outcomes },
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
    let power = |prefix: &str| {
        columns(
            scores,
            [0, 1, 2, 3].map(|k| format!("{prefix}d{k}")).each_ref().map(String::as_str),
        )
    };
    let (powers, exposed) = (["w0", "w1", "w2", "w3"].map(power), ["e1", "e2"].map(power));
    let sampled = columns(scores, ["w1s1", "w1s2"]);
    let others = columns(scores, ["n", "centre", "null_weight", "null_total", "null_variance"]);
    memory::collect(scores.get("score").texts().iter().enumerate().map(|(i, name)| {
        let score = Score::named(name).expect("a score's name");
        let [cases, centre, weight, total, variance] = others(i);
        let powers = powers.each_ref().map(|power| power(i));
        let (expected, exposed) =
            (Expected { weight, total, variance }, exposed.each_ref().map(|power| power(i)));
        (score, ScoreSums { cases, centre, powers, expected, exposed, sampled: sampled(i) })
    }))
}

/// The task of each row.
pub fn keys<'a>(sums: &Value<'a>) -> impl Fn(usize) -> Task + 'a {
    let [groups, series] = ["group", "series"].map(|name| sums.get(name).integers());
    move |i| Task { group: groups[i] as usize - 1, series: series[i] as usize - 1 }
}

pub fn setting(input: &Value) -> Setting {
    Setting {
        outcome: outcome(input, None),
        design: Design::independent(input.optional("weights").is_some()),
        binned_on_prediction: input.optional("along").is_none(),
        details: true,
    }
}

// 1 for each tier that must be divided. `ends` gives the last tier of each task.
#[extendr]
fn core_straddling(tiers: Robj, ends: Robj, rules: Robj) -> Robj {
    let rules = Value::new(&rules).rules();
    reply(|| {
        let tiers = moments(&Value::new(&tiers))?;
        let mut marks = memory::filled(false, tiers.len())?;
        for task in Value::new(&ends).ranges() {
            mark_straddling(&tiers[task.clone()], &rules, &mut marks[task])?;
        }
        collect(marks.len(), marks.into_iter().map(i32::from))
    })
}

#[extendr]
fn core_merge_tiers(input: Robj, tiers: Robj, ends: Robj, rules: Robj, columns: Robj) -> Robj {
    let (tiers, rules, layout) =
        (Value::new(&tiers), Value::new(&rules).rules(), Layout::new(&columns));
    let setting = setting(&Value::new(&input));
    reply(|| {
        let (moments, keys) = (moments(&tiers)?, keys(&tiers));
        let mut out = Default::default();
        for range in Value::new(&ends).ranges() {
            let (task, own) = (keys(range.start), &moments[range]);
            summed_bins(task, own, &rules, setting, |table| layout.add(&mut out, table))?;
            if layout.has_bars {
                add_bars(&mut out.1, task, &summed_bars(own, setting)?)?;
            }
        }
        stack_with_bars(vec![out], 1)
    })
}

/// Each task's part of what `lazy_fits()` in R has summed so far.
fn fit_sums(fits: &Value) -> Result<BTreeMap<Task, FitSums>> {
    let mut tasks = BTreeMap::<Task, FitSums>::new();
    let rows = |frame: &Value| 0..frame.get("group").integers().len();
    let cells = fits.get("cells");
    let read = columns(&cells, ["n", "mass", "min", "max", "x_total", "y_total", "kind"]);
    for (i, task) in rows(&cells).zip(rows(&cells).map(keys(&cells))) {
        let [cases, mass, low, high, x, y, kind] = read(i);
        let cell = FitCell {
            cases,
            mass,
            range: (low, high),
            mean: x / mass,
            mean_outcome: y / mass,
            is_event: kind == 1.0,
            is_refuted: (kind > 1.0).then_some(kind == 3.0),
        };
        memory::push(&mut tasks.entry(task).or_default().cells, cell)?;
    }
    if let Some(scans) = fits.optional("scans") {
        for (k, fit) in ["offset", "line"].into_iter().enumerate() {
            let names = ["value", "r0", "r1", "v0", "v1", "v2"].map(|sum| format!("{fit} {sum}"));
            let (read, keys) =
                (columns(&scans, names.each_ref().map(String::as_str)), keys(&scans));
            for i in rows(&scans) {
                memory::push(&mut tasks.entry(keys(i)).or_default().scans[k], read(i))?;
            }
        }
    }
    if let Some(parts) = fits.optional("stretches") {
        let (keys, numbers) = (keys(&parts), parts.get("stretch").integers());
        for (i, part) in moments(&parts)?.iter().enumerate() {
            let stretches = &mut tasks.entry(keys(i)).or_default().stretches;
            stretches.resize(stretches.len().max(numbers[i] as usize + 1), Moments::default());
            stretches[numbers[i] as usize].merge(part);
        }
    }
    if let Some(sums) = fits.optional("leverages") {
        let powers = columns(&sums, ["w2u2", "w3u3", "w1h1", "w2h2", "w3h3"]);
        let weights = columns(&sums, ["n", "s0", "s1", "s2", "e1u2", "e2u3"]);
        let others = columns(&sums, ["target", "stretch", "is_heavy", "w2h1", "w1h1f"]);
        let (squares, cubes) =
            (columns(&sums, ["s0l2", "s1l2"]), columns(&sums, ["s0l3", "s1l3", "s2l3"]));
        for (i, task) in rows(&sums).zip(rows(&sums).map(keys(&sums))) {
            let [target, stretch, is_heavy, expected @ ..] = others(i);
            let part = LeverageSums {
                powers: powers(i),
                weights: weights(i),
                expected,
                squares: squares(i),
                cubes: cubes(i),
                stretch: stretch as usize,
                is_heavy: is_heavy == 1.0,
            };
            memory::push(&mut tasks.entry(task).or_default().leverages[target as usize], part)?;
        }
    }
    Ok(tasks)
}

// For each task, the numbers that the next scan for its fits needs.
#[extendr]
fn core_next_scan(input: Robj, fits: Robj, request: Robj) -> Robj {
    const HEAVY: [&str; 10] = [
        "heavy0", "heavy1", "heavy2", "heavy3", "heavy4", "heavy5", "heavy6", "heavy7", "heavy8",
        "heavy9",
    ];
    let (input, request) = (Value::new(&input), Value::new(&request).request());
    let setting = setting(&input);
    reply(|| {
        let tasks = fit_sums(&Value::new(&fits))?;
        let scans = run(input.get("threads").count() as i32, tasks.len() * 10_000, |runner| {
            runner.each(tasks.values(), |sums| next_scan(sums, setting, &request, runner))
        })?;
        let mut frame = Frame::default();
        for (&task, next) in tasks.keys().zip(&scans) {
            let NextScan { centre, spread, offset, line, leverages: [own, slope, joint], .. } =
                *next;
            frame.start(task)?.integer("is_fitting", usize::from(next.is_fitting))?.numbers([
                ("centre", centre),
                ("spread", spread),
                ("offset_0", offset),
                ("line_0", line[0]),
                ("line_1", line[1]),
                ("intercept_0", own[0]),
                ("intercept_1", own[1]),
                ("slope_0", slope[0]),
                ("slope_1", slope[1]),
                ("joint_intercept_0", joint[0]),
                ("joint_intercept_1", joint[1]),
            ])?;
            for (name, &weight) in HEAVY.into_iter().zip(&next.heavy_weights) {
                frame.numbers([(name, weight)])?;
            }
        }
        stack(vec![frame], 1)
    })
}

fn step_sums(steps: &Value) -> Result<Vec<StepSums>> {
    let own = columns(steps, ["step", "rise", "variance", "roughness", "expected_square", "cubes"]);
    let implied = columns(steps, ["implied_own", "implied_event", "implied_other"]);
    let weights = columns(steps, ["weight", "sampled1", "sampled2"]);
    let (powers, signs) =
        (columns(steps, ["total2", "total3"]), columns(steps, ["negative", "positive"]));
    memory::collect((0..steps.get("n").doubles().len()).map(|i| {
        let [sum, rise, variance, roughness, expected_square, cubes] = own(i);
        let (implied, weights, powers, signs) = (implied(i), weights(i), powers(i), signs(i));
        StepSums {
            sum,
            rise,
            variance,
            roughness,
            expected_square,
            implied,
            cubes,
            weights,
            powers,
            signs,
        }
    }))
}

/// Gives the `job` each task's part of the `sums`, which are as `lazy_sums()` in R makes them.
pub fn with_tasks<T>(
    sums: &Value,
    job: impl FnOnce(&BTreeMap<Task, Summed>) -> Result<T>,
) -> Result<T> {
    let fits = sums.optional("fits").as_ref().map(fit_sums).transpose()?.unwrap_or_default();
    let read = |name| sums.optional(name).as_ref().map(moments).transpose();
    let [of_tiers, of_steps] = [read("tiers")?, read("steps")?].map(Option::unwrap_or_default);
    let step_sums = sums.optional("steps").as_ref().map(step_sums).transpose()?.unwrap_or_default();
    let mut tasks = BTreeMap::<Task, Summed>::new();
    if let Some(tiers) = sums.optional("tiers") {
        let keys = keys(&tiers);
        for task in sums.get("ends").ranges() {
            tasks.entry(keys(task.start)).or_default().tiers = Some(&of_tiers[task.clone()]);
        }
    }
    if let Some(steps) = sums.optional("steps") {
        let keys = keys(&steps);
        for task in sums.get("step_ends").ranges() {
            let own = Steps { moments: &of_steps[task.clone()], sums: &step_sums[task.clone()] };
            tasks.entry(keys(task.start)).or_default().steps = Some(own);
        }
    }
    if let Some(scores) = sums.optional("scores") {
        let keys = keys(&scores);
        for (i, score) in score_sums(&scores)?.into_iter().enumerate() {
            tasks.entry(keys(i)).or_default().scores.push(score);
        }
    }
    if let Some(weighting) = sums.optional("weighting") {
        let keys = keys(&weighting);
        for (i, moments) in moments(&weighting)?.into_iter().enumerate() {
            tasks.entry(keys(i)).or_default().weighting = Some(moments);
        }
    }
    for (task, fits) in &fits {
        tasks.entry(*task).or_default().fits = Some(fits);
    }
    job(&tasks)
}

// As `core_statistics()`.
#[extendr]
fn core_summed_statistics(input: Robj, sums: Robj, request: Robj) -> Robj {
    let (input, sums, request) =
        (Value::new(&input), Value::new(&sums), Value::new(&request).request());
    let setting = setting(&input);
    reply(|| {
        with_tasks(&sums, |tasks| {
            let reports =
                run(input.get("threads").count() as i32, tasks.len() * 10_000, |runner| {
                    runner.each(tasks.values(), |summed| {
                        summed_statistics(summed, setting, &request, runner)
                    })
                })?;
            let mut frame = Frame::default();
            for (&task, report) in tasks.keys().zip(&reports) {
                add_report(&mut frame, task, report, &request)?;
            }
            stack(vec![frame], 1)
        })
    })
}

extendr_module! {
    mod tiers;
    fn core_straddling;
    fn core_merge_tiers;
    fn core_next_scan;
    fn core_summed_statistics;
}
