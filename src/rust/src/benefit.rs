//! Decision curves, from rows or from a database's tallies.

use calibins_core::{
    decision_curves, summed_decision_curve, DecisionCurve, Result, Task, Thresholds,
};
use extendr_api::prelude::*;

use crate::frame::{stack, Frame};
use crate::read::Value;
use crate::study::Input;
use crate::tiers::{columns, keys, setting};
use crate::write::reply;

fn add(frame: &mut Frame, task: Task, curve: DecisionCurve) -> Result<()> {
    for point in curve.points {
        frame
            .start(task)?
            .numbers([("threshold", point.threshold)])?
            .estimate(&point.net_benefit)?;
        frame.numbers([("treat_all", point.treat_all), ("treated", point.treated)])?;
        frame.numbers([("cases", curve.cases), ("events", curve.events)])?;
    }
    Ok(())
}

// For each task that has cases, a row for each of the rising `thresholds`.
#[extendr]
fn core_benefit(input: Robj, thresholds: &[f64]) -> Robj {
    let input = Input::new(&input);
    reply(|| {
        let (work, thresholds) = (input.values().saturating_mul(10), Thresholds::new(thresholds)?);
        let frames =
            input.run(work, |study, runner| decision_curves(study, &thresholds, runner, add))?;
        stack(frames, input.threads)
    })
}

// `tallies` has a row for the cases of a task that have `passed` so many thresholds.
#[extendr]
fn core_summed_benefit(input: Robj, tallies: Robj, ends: Robj, thresholds: &[f64]) -> Robj {
    let (sums, setting) = (Value::new(&tallies), setting(&Value::new(&input)));
    let others = columns(&sums, ["others0", "others1", "others2", "others3"]);
    let events = columns(&sums, ["events0", "events1", "events2", "events3"]);
    reply(|| {
        let (thresholds, keys, mut out) =
            (Thresholds::new(thresholds)?, keys(&sums), Frame::default());
        for task in Value::new(&ends).ranges() {
            let (mut tallies, passed) = (thresholds.tallies()?, sums.get("passed").integers());
            task.clone().for_each(|i| tallies[passed[i] as usize] = [others(i), events(i)]);
            if let Some(curve) = summed_decision_curve(&tallies, &thresholds, setting)? {
                add(&mut out, keys(task.start), curve)?;
            }
        }
        stack(vec![out], 1)
    })
}

extendr_module! {
    mod benefit;
    fn core_benefit;
    fn core_summed_benefit;
}
