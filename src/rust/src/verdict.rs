//! The bins of a verdict, from rows or from a database's tiers.

use calibins_core::{summed_verdict_bins, verdict_bins, Tolerance};
use extendr_api::prelude::*;

use crate::bars::stack_with_bars;
use crate::bins::Layout;
use crate::read::Value;
use crate::study::Input;
use crate::tiers::{keys, moments, setting};
use crate::write::reply;

fn tolerance(settings: &Robj) -> Tolerance {
    let settings = Value::new(settings);
    Tolerance {
        size: settings.get("size").number(),
        is_relative: settings.get("is_relative").flag(),
    }
}

#[extendr]
fn core_verdict_bins(input: Robj, settings: Robj, columns: Robj) -> Robj {
    let (input, tolerance, layout) =
        (Input::new(&input), tolerance(&settings), Layout::new(&columns));
    reply(|| {
        let frames = input.run(input.values().saturating_mul(4), |study, runner| {
            verdict_bins(study, tolerance, runner, |out, table| layout.add(out, table))
        })?;
        stack_with_bars(frames, input.threads)
    })
}

#[extendr]
fn core_summed_verdict_bins(
    input: Robj,
    tiers: Robj,
    ends: Robj,
    settings: Robj,
    columns: Robj,
) -> Robj {
    let (tiers, tolerance, layout) =
        (Value::new(&tiers), tolerance(&settings), Layout::new(&columns));
    let setting = setting(&Value::new(&input));
    reply(|| {
        let (moments, keys, mut out) = (moments(&tiers)?, keys(&tiers), Default::default());
        for task in Value::new(&ends).ranges() {
            summed_verdict_bins(keys(task.start), &moments[task], tolerance, setting, |table| {
                layout.add(&mut out, table)
            })?;
        }
        stack_with_bars(vec![out], 1)
    })
}

extendr_module! {
    mod verdict;
    fn core_verdict_bins;
    fn core_summed_verdict_bins;
}
