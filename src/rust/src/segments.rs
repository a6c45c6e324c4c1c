//! Moments that a database engine has summed, from which the core makes the same results as it
//! does from rows.

use calibins_core::binning::merge;
use calibins_core::metrics::scores;
use calibins_core::moments::{Moments, Spread};
use calibins_core::table::{self, Design};
use calibins_core::{memory, Result};
use extendr_api::prelude::*;

use crate::bins::Layout;
use crate::read::Value;
use crate::statistics::{add_estimate, stack_estimates};
use crate::write::{collect, reply, Table};

/// A sum that the engine was not asked for is zero.
fn moments(segments: &Value) -> Result<Vec<Moments>> {
    let columns = |names: [&str; 4]| {
        let columns = names.map(|name| segments.optional(name).map(|column| column.doubles()));
        move |i: usize| columns.map(|column| column.map_or(0.0, |values| values[i]))
    };
    let sizes = columns(["n", "weight", "weight_squared", "key"]);
    let predictions = columns(["min", "max", "expected", "bernoulli"]);
    let outcome = columns(["y_centre", "y_sum", "y_cross", "y_square"]);
    let residual = columns(["r_centre", "r_sum", "r_cross", "r_square"]);
    let spread = |[centre, sum, cross, square]: [f64; 4]| Spread { centre, sum, cross, square };
    memory::collect((0..segments.get("n").doubles().len()).map(|i| {
        let ([n, weight, weight_squared, key], [min, max, expected, bernoulli]) =
            (sizes(i), predictions(i));
        let (outcome, residual) = (spread(outcome(i)), spread(residual(i)));
        Moments { n, weight, weight_squared, min, max, key, expected, bernoulli, outcome, residual }
    }))
}

/// The group and the series of each segment, from 0.
fn keys<'a>(segments: &Value<'a>) -> impl Fn(usize) -> [usize; 2] + 'a {
    let columns = ["group", "series"].map(|name| segments.get(name).integers());
    move |i| columns.map(|column| column[i] as usize - 1)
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
    segments: Robj,
    ends: Robj,
    rules: Robj,
    columns: Robj,
    design: Robj,
) -> Robj {
    let (segments, rules, layout) =
        (Value::new(&segments), Value::new(&rules).rules(), Layout::new(&columns));
    let flag = |name| Value::new(&design).get(name).flag();
    let design = Design { weighted: flag("weighted"), binned_on_prediction: flag("on_prediction") };
    reply(|| {
        let (moments, keys, mut out) = (moments(&segments)?, keys(&segments), Table::default());
        for task in Value::new(&ends).ranges() {
            let [group, series] = keys(task.start);
            for (index, rule) in rules.iter().enumerate() {
                let mut binning = merge::into_bins(&moments[task.clone()], rule, index)?;
                binning.merge_small(rule)?;
                layout.add(
                    &mut out,
                    [group, series, index],
                    binning.asked,
                    &table::rows_from_moments(&binning, design)?,
                )?;
            }
        }
        layout.stack(vec![out], 1)
    })
}

// Each segment's outcome is a score, whose mean is wanted.
#[extendr]
fn core_mean_scores(segments: Robj) -> Robj {
    let segments = Value::new(&segments);
    let expected =
        ["null_weight", "null_total", "null_variance"].map(|name| segments.get(name).doubles());
    reply(|| {
        let (keys, mut out) = (keys(&segments), Table::default());
        for (i, moments) in moments(&segments)?.iter().enumerate() {
            let estimate = scores::from_moments(moments, expected.map(|column| column[i]));
            add_estimate(&mut out, keys(i), estimate, moments.n)?;
        }
        stack_estimates(vec![out], 1)
    })
}

extendr_module! {
    mod segments;
    fn core_straddling;
    fn core_merge_segments;
    fn core_mean_scores;
}
