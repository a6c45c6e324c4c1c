//! Cumulative curves.

use calibins_core::{
    cumulative_curves, Attempt, Cumulative, CumulativeRequest, Drift, Mark, Result, Task,
};
use extendr_api::prelude::*;

use crate::frame::{stack, Frame};
use crate::read::Value;
use crate::study::Input;
use crate::write::reply;

/// What a task may spend on simulation, in cheap steps.
const TASK_WORK: usize = 100_000;

fn add(
    [curves, marks, drifts]: &mut [Frame; 3],
    (task, cases): (Task, f64),
    curve: Attempt<Cumulative>,
) -> Result<()> {
    curves.start(task)?.reason(&curve)?.numbers([("cases", cases)])?;
    let curve = curve.unwrap_or_else(|reason| Cumulative {
        marks: vec![Mark { place: f64::NAN, cases, cumulative: f64::NAN }],
        band: Err(reason),
        drifts: Vec::new(),
        unfollowed: 0.0,
    });
    curves.label("why_no_band", curve.band.map_or_else(|reason| reason.name(), |_| ""))?;
    curves.integer("points", curve.marks.len())?.numbers([("unfollowed", curve.unfollowed)])?;
    let [low, high] = curve.band.unwrap_or([f64::NAN; 2]);
    for Mark { place, cases, cumulative } in curve.marks {
        marks.start(task)?.numbers([("place", place), ("n", cases), ("cumulative", cumulative)])?;
        marks.numbers([("null_low", low), ("null_high", high)])?;
    }
    for Drift { from, to, gap } in curve.drifts {
        drifts.start(task)?.numbers([("from", from), ("to", to), ("gap", gap)])?;
    }
    Ok(())
}

// `curves` has a row for each task, `points` its points or else one empty row, and `drifts` its
// drifts.
#[extendr]
fn core_cumulative(input: Robj, settings: Robj) -> Robj {
    let (input, settings) = (Input::new(&input), Value::new(&settings));
    let request = CumulativeRequest {
        tail: settings.get("tail").number(),
        reach: settings.get("reach").number(),
        at: settings.optional("at").map(|at| at.doubles().to_vec()),
    };
    reply(|| {
        let work = input.values().saturating_mul(10).saturating_add(TASK_WORK);
        let mut frames =
            input.run(work, |study, runner| cumulative_curves(study, &request, runner, add))?;
        let mut part = |k: usize| {
            stack(frames.iter_mut().map(|own| std::mem::take(&mut own[k])).collect(), input.threads)
        };
        Ok(list!(curves = part(0)?, points = part(1)?, drifts = part(2)?).into())
    })
}

extendr_module! {
    mod cumulative;
    fn core_cumulative;
}
