//! Cumulative curves.

use calibins_core::{
    cumulative_curves, mark_unsettled, memory, summed_cumulative, Attempt, Cumulative,
    CumulativeRequest, Drift, Mark, Result, Task,
};
use extendr_api::prelude::*;

use crate::frame::{stack, Frame};
use crate::read::Value;
use crate::study::Input;
use crate::threads::run;
use crate::tiers::{setting, with_tasks};
use crate::write::{collect, reply};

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

fn request(settings: &Value) -> CumulativeRequest {
    CumulativeRequest {
        tail: settings.get("tail").number(),
        reach: settings.get("reach").number(),
        at: settings.optional("at").map(|at| at.doubles().to_vec()),
    }
}

fn tables(mut frames: Vec<[Frame; 3]>, threads: i32) -> Result<Robj> {
    let mut part = |k: usize| {
        stack(frames.iter_mut().map(|own| std::mem::take(&mut own[k])).collect(), threads)
    };
    Ok(list!(curves = part(0)?, points = part(1)?, drifts = part(2)?).into())
}

// `curves` has a row for each task, `points` its points or else one empty row, and `drifts` its
// drifts.
#[extendr]
fn core_cumulative(input: Robj, settings: Robj) -> Robj {
    let (input, request) = (Input::new(&input), request(&Value::new(&settings)));
    reply(|| {
        let work = input.values().saturating_mul(10).saturating_add(TASK_WORK);
        let frames =
            input.run(work, |study, runner| cumulative_curves(study, &request, runner, add))?;
        tables(frames, input.threads)
    })
}

// The same from the `sums` of `lazy_path()` in R.
#[extendr]
fn core_summed_cumulative(input: Robj, sums: Robj, settings: Robj) -> Robj {
    let (input, request) = (Value::new(&input), request(&Value::new(&settings)));
    let (setting, threads) = (setting(&input), input.get("threads").count() as i32);
    reply(|| {
        with_tasks(&Value::new(&sums), |tasks| {
            let curves = run(threads, tasks.len() * TASK_WORK, |runner| {
                runner.each(tasks.values(), |own| summed_cumulative(own, setting, &request, runner))
            })?;
            let mut frames = Default::default();
            for (&task, (cases, curve)) in tasks.keys().zip(curves) {
                add(&mut frames, (task, cases), Ok(curve))?;
            }
            tables(vec![frames], 1)
        })
    })
}

// For each of one series' `steps` among the `sums`: 2 if it must be divided, 1 if that only adds
// detail, and otherwise 0. Without the `settings` of a curve, only the tests are wanted.
#[extendr]
fn core_unsettled(input: Robj, sums: Robj, settings: Robj) -> Robj {
    let setting = setting(&Value::new(&input));
    let request = Value::new(&settings).present().as_ref().map(request);
    reply(|| {
        with_tasks(&Value::new(&sums), |tasks| {
            let mut marks = Vec::new();
            for own in tasks.values().filter(|own| own.steps.is_some()) {
                memory::append(&mut marks, &mark_unsettled(own, setting, request.as_ref())?)?;
            }
            collect(marks.len(), marks.into_iter().map(|mark| mark as i32))
        })
    })
}

extendr_module! {
    mod cumulative;
    fn core_cumulative;
    fn core_summed_cumulative;
    fn core_unsettled;
}
