//! Fitting and applying recalibrations.

use calibins_core::data::keys::Partition;
use calibins_core::data::{Column, Rows, Study, Task};
use calibins_core::recalibrate::classes::{self, Probabilities};
use calibins_core::recalibrate::{scalar, Method, Outcome, Request};
use calibins_core::{memory, Result, Runner};
use extendr_api::prelude::*;

use crate::frame::{stack, Frame};
use crate::read::Value;
use crate::study::{Input, Needs};
use crate::threads::run;
use crate::write::{doubles, nan_to_na, reply, vector};

fn method(name: &str) -> Method {
    match name {
        "intercept" => Method::Scalar(scalar::Method::Intercept),
        "logistic" => Method::Scalar(scalar::Method::Logistic),
        "beta" => Method::Scalar(scalar::Method::Beta),
        "linear" => Method::Scalar(scalar::Method::Linear),
        "isotonic" => Method::Scalar(scalar::Method::Isotonic),
        "temperature" => Method::Classes(classes::Method::Temperature),
        _ => Method::Classes(classes::Method::Multinomial),
    }
}

/// Puts values, held column by column for some rows, in their places in a matrix of all the rows.
fn scatter(
    values: &[f64],
    rows: &Rows,
    out: &mut [f64],
    all_rows: usize,
    runner: Runner,
) -> Result<()> {
    runner.each(
        out.chunks_mut(all_rows).zip(values.chunks(rows.len().max(1))),
        |(out, values)| {
            values.iter().enumerate().for_each(|(i, &value)| out[rows.get(i)] = nan_to_na(value));
            Ok(())
        },
    )?;
    Ok(())
}

/// Each group's fit.
fn fit_groups(
    request: &Request,
    study: &Study,
    out_of_fold: &mut [f64],
    runner: Runner,
) -> Result<Vec<Outcome>> {
    let (first, all_rows) = (study.sample(0, 0), request.columns[0].len());
    if study.groups() == 1 && !first.is_filtered() {
        return Ok(vec![request.fit(
            &first.to_cases()?,
            Rows::Span(0..all_rows),
            out_of_fold,
            runner,
        )?]);
    }
    let width = out_of_fold.len() / all_rows;
    let batches = study.run(runner, |_, sample, out: &mut Vec<_>, runner| {
        let rows = sample.row_numbers()?;
        let mut values = memory::filled(0.0, rows.len() * width)?;
        let outcome = request.fit(&sample.to_cases()?, Rows::Listed(&rows), &mut values, runner)?;
        memory::push(out, (outcome, rows, values))
    })?;
    out_of_fold.fill(nan_to_na(f64::NAN));
    let mut outcomes = memory::with_capacity(study.groups())?;
    for (outcome, rows, values) in batches.into_iter().flatten() {
        scatter(&values, &Rows::Listed(&rows), out_of_fold, all_rows, runner)?;
        outcomes.push(outcome);
    }
    Ok(outcomes)
}

// The input has one series.
#[extendr]
fn core_recalibrate(input: Robj, columns: Robj, settings: Robj) -> Robj {
    let (input, settings) = (Input::new(&input), Value::new(&settings));
    let request = Request {
        method: method(&settings.get("method").text()),
        columns: Value::new(&columns).columns(),
        folds: settings.get("folds").count(),
        seed: settings.get("seed").count() as u64,
    };
    let values = input.rows() * request.columns.len();
    let work = values.saturating_mul(10 * request.columns.len() * (request.folds + 1));
    reply(|| {
        let (out_of_fold, outcomes) = vector(if request.folds > 0 { values } else { 0 }, |out| {
            input.run(work, Needs::Rows, |study, runner| fit_groups(&request, study, out, runner))
        })?;
        let (mut frame, mut parameters) = (Frame::default(), Vec::new());
        for (group, outcome) in outcomes.iter().enumerate() {
            frame
                .start(Task { group, series: 0 })?
                .reason(&outcome.as_ref().map_err(|refusal| refusal.reason))?;
            match outcome {
                Err(refusal) => frame.integer("in_fold", usize::from(refusal.in_fold))?,
                Ok(fit) => {
                    memory::append(&mut parameters, &fit.parameters)?;
                    let ([certain, impossible], [before, after]) =
                        (fit.certain, fit.squared_errors);
                    frame.integer("length", fit.parameters.len())?.numbers([
                        ("certain", certain),
                        ("impossible", impossible),
                        ("before", before),
                        ("after", after),
                        ("mass", fit.mass),
                    ])?
                }
            };
        }
        let (groups, parameters) = (stack(&[frame])?, doubles(&parameters)?);
        Ok(list!(groups = groups, parameters = parameters, out_of_fold = out_of_fold).into())
    })
}

fn apply_scalar(
    method: scalar::Method,
    column: Column,
    parameters: &[&[f64]],
    groups: Option<&[i32]>,
    out: &mut [f64],
    runner: Runner,
) -> Result<()> {
    let Some(groups) = groups else {
        runner.fill(out, |start, out| {
            out.copy_from_slice(
                column.read(&Rows::Span(start..start + out.len()), &mut Vec::new()),
            );
            Ok(())
        })?;
        return scalar::apply(method, parameters[0], out, runner);
    };
    let members = Partition::new(
        groups.len(),
        parameters.len(),
        |row| groups[row] as usize - 1,
        |row| row as u32,
        runner,
    )?;
    for (group, parameters) in parameters.iter().enumerate() {
        let rows = Rows::Listed(members.get(group));
        let mut values = memory::with_capacity(rows.len())?;
        column.copy_to(&rows, &mut values);
        scalar::apply(method, parameters, &mut values, runner)?;
        scatter(&values, &rows, out, groups.len(), runner)?;
    }
    Ok(())
}

// `parameters` has a vector for each group, and `groups` each row's group or is `NULL`.
#[extendr]
fn core_predict(columns: Robj, name: &str, parameters: Robj, groups: Robj, threads: i32) -> Robj {
    let (columns, method) = (Value::new(&columns).columns(), method(name));
    let parameters: Vec<&[f64]> =
        Value::new(&parameters).items().iter().map(Value::doubles).collect();
    let groups = Value::new(&groups).present().map(|groups| groups.integers());
    let rows = columns[0].len();
    let predict = |out: &mut [f64]| {
        run(threads, out.len() * 4, |runner| {
            match method {
                Method::Scalar(method) => {
                    apply_scalar(method, columns[0], &parameters, groups, out, runner)?
                }
                Method::Classes(method) => {
                    let of_row = |row: usize| {
                        parameters[groups.map_or(0, |groups| groups[row] as usize - 1)]
                    };
                    classes::apply(
                        method,
                        &Probabilities { columns: &columns, rows: Rows::Span(0..rows) },
                        of_row,
                        out,
                        runner,
                    )?;
                }
            }
            runner.fill(out, |_, out| {
                out.iter_mut().for_each(|value| *value = nan_to_na(*value));
                Ok(())
            })
        })
    };
    reply(|| Ok(vector(rows * columns.len(), predict)?.0))
}

extendr_module! {
    mod recalibrate;
    fn core_recalibrate;
    fn core_predict;
}
