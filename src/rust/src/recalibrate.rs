//! Fitting and applying recalibrations.

use calibins_core::{
    adjust_prevalence, apply_repairs, fit_repairs, memory, Change, ClassRepair, Map, Reading,
    Repair, RepairRequest, Result, Runner, ScalarRepair, Task,
};
use extendr_api::prelude::*;

use crate::frame::{stack, Frame};
use crate::read::Value;
use crate::study::Input;
use crate::threads::run;
use crate::write::{doubles, nan_to_na, reply, vector};

fn method(name: &str) -> Repair {
    match name {
        "intercept" => Repair::Scalar(ScalarRepair::Intercept),
        "logistic" => Repair::Scalar(ScalarRepair::Logistic),
        "beta" => Repair::Scalar(ScalarRepair::Beta),
        "linear" => Repair::Scalar(ScalarRepair::Linear),
        "cloglog" => Repair::Scalar(ScalarRepair::Cloglog),
        "cloglog_intercept" => Repair::Scalar(ScalarRepair::CloglogIntercept),
        "scale" => Repair::Scalar(ScalarRepair::Scale),
        "log_linear" => Repair::Scalar(ScalarRepair::LogLinear),
        "isotonic" => Repair::Scalar(ScalarRepair::Isotonic),
        "temperature" => Repair::Classes(ClassRepair::Temperature),
        "vector" => Repair::Classes(ClassRepair::Vector),
        "multinomial" => Repair::Classes(ClassRepair::Multinomial),
        other => panic!("no method `{other}`"),
    }
}

/// A map as a stored fit holds it.
fn write_map(map: &Map, errors: &[f64], prior: &[f64]) -> Result<Robj> {
    let pair = |(low, high): (f64, f64)| doubles(&[low, high]);

    Ok(list!(
        coefficients = doubles(&map.coefficients)?,
        corners = doubles(&map.corners)?,
        certain_as = pair(map.reading.certain)?,
        clipped_to = pair(map.reading.others)?,
        bounds = pair(map.bounds)?,
        std_errors = doubles(errors)?,
        prior = doubles(prior)?
    )
    .into())
}

fn read_map(map: &Value, of_logits: bool) -> Result<Map> {
    let numbers = |name| memory::collect(map.get(name).doubles().iter().copied());
    Ok(Map {
        coefficients: numbers("coefficients")?,
        corners: numbers("corners")?,
        reading: Reading {
            certain: map.get("certain_as").bounds(),
            others: map.get("clipped_to").bounds(),
            of_logits,
        },
        bounds: map.get("bounds").bounds(),
    })
}

/// Several columns become a matrix here, since R would copy them to make one.
fn as_matrix(mut values: Robj, columns: usize, names: Robj) -> Robj {
    if columns > 1 {
        let shape = [(values.len() / columns) as i32, columns as i32];
        values.set_attrib("dim", shape).expect("as many values as cells");
        if !names.is_null() {
            values.set_attrib("dimnames", list!((), names)).expect("a name for each column");
        }
    }
    values
}

fn mark_missing(values: &mut [f64], runner: Runner) -> Result<()> {
    runner.fill(values, |_, values| {
        values.iter_mut().for_each(|value| *value = nan_to_na(*value));
        Ok(())
    })
}

// The input has one series. `groups` has a row, and `maps` an element, for each group with cases.
// In brief, `fold_maps` has a list beside each of the `maps`.
#[extendr]
fn core_recalibrate(input: Robj, columns: Robj, classes: Robj, settings: Robj) -> Robj {
    let (input, settings) = (Input::new(&input), Value::new(&settings));
    let request = RepairRequest {
        method: method(&settings.get("method").text()),
        columns: Value::new(&columns).columns(),
        are_logits: settings.optional("are_logits").is_some_and(|are| are.flag()),
        in_brief: settings.optional("in_brief").is_some_and(|is| is.flag()),
        folds: settings.get("folds").count(),
        seed: settings.get("seed").count() as u64,
        scored: settings.optional("scored").map(|scored| scored.integers()),
        with_errors: settings.get("with_errors").flag(),
    };
    let values = input.rows() * request.columns.len();
    let work = values.saturating_mul(10 * request.columns.len() * (request.folds + 1));
    reply(|| {
        let (out_of_fold, outcomes) =
            vector(input.rows() * request.width(), input.threads, |out| {
                input.run(work, |study, runner| {
                    let outcomes = fit_repairs(&request, study, out, runner)?;
                    mark_missing(out, runner).map(|()| outcomes)
                })
            })?;
        let (mut frame, mut maps, mut fold_maps) = (Frame::default(), Vec::new(), Vec::new());
        for (group, outcome) in outcomes.iter().enumerate() {
            let Some(outcome) = outcome else { continue };
            frame
                .start(Task { group, series: 0 })?
                .reason(&outcome.as_ref().map_err(|refusal| refusal.reason))?;
            frame.integer(
                "in_fold",
                usize::from(outcome.as_ref().is_err_and(|refusal| refusal.in_fold)),
            )?;
            let Ok(fit) = outcome else { continue };
            let prior =
                fit.prior.map(|prior| vec![prior.centre, prior.spreads[0], prior.spreads[1]]);
            memory::push(&mut maps, write_map(&fit.map, &fit.errors, &prior.unwrap_or_default())?)?;
            if request.in_brief {
                let mut own = Vec::new();
                for map in &fit.by_fold {
                    memory::push(&mut own, write_map(map, &[], &[])?)?;
                }
                memory::push(&mut fold_maps, List::from_values(own))?;
            }
            if let Some(Change { before, after, mass, error, df }) = fit.change {
                frame.numbers([
                    ("before", before),
                    ("after", after),
                    ("mass", mass),
                    ("error", error),
                    ("df", df),
                ])?;
            }
        }
        Ok(list!(
            groups = stack(vec![frame], 1)?,
            maps = List::from_values(maps),
            fold_maps = List::from_values(fold_maps),
            out_of_fold = as_matrix(out_of_fold, request.width(), classes.clone())
        )
        .into())
    })
}

// `groups` has the position of each row's map, or is `NULL` if there is only one.
#[extendr]
fn core_predict(
    columns: Robj,
    name: &str,
    of_logits: bool,
    maps: Robj,
    groups: Robj,
    classes: Robj,
    threads: i32,
) -> Robj {
    let (columns, method) = (Value::new(&columns).columns(), method(name));
    let groups = Value::new(&groups).present().map(|groups| groups.integers());
    let group = |row: usize| groups.map_or(0, |groups| groups[row] as usize - 1);
    reply(|| {
        let (stored, mut maps) = (Value::new(&maps).items(), Vec::new());
        for map in &stored {
            memory::push(&mut maps, read_map(map, of_logits)?)?;
        }
        let predict = |out: &mut [f64]| {
            run(threads, out.len() * 4, |runner| {
                apply_repairs(method, &columns, &maps, group, out, runner)?;
                mark_missing(out, runner)
            })
        };
        let (values, ()) = vector(columns[0].len() * columns.len(), threads, predict)?;
        Ok(as_matrix(values, columns.len(), classes.clone()))
    })
}

#[extendr]
fn core_adjust_prevalence(columns: Robj, ratios: &[f64], threads: i32) -> Robj {
    let columns = Value::new(&columns).columns();
    let adjust = |out: &mut [f64]| {
        run(threads, out.len(), |runner| {
            adjust_prevalence(&columns, ratios, out, runner)?;
            mark_missing(out, runner)
        })
    };
    reply(|| {
        let (values, ()) = vector(columns[0].len() * columns.len(), threads, adjust)?;
        Ok(as_matrix(values, columns.len(), Robj::default()))
    })
}

extendr_module! {
    mod recalibrate;
    fn core_recalibrate;
    fn core_predict;
    fn core_adjust_prevalence;
}
