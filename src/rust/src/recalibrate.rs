//! Fitting and applying recalibrations.

use calibins_core::calibrated::seeded_random;
use calibins_core::data::keys::Partition;
use calibins_core::data::{Column, Rows};
use calibins_core::recalibrate::classes::{self, Probabilities};
use calibins_core::recalibrate::{scalar, Folds, Outcome};
use calibins_core::{memory, Result, Runner};
use extendr_api::prelude::*;

use crate::read::{Input, Value};
use crate::threads::run;
use crate::write::{collect, nan_to_na, reply, stack, vector, Table};

#[derive(Clone, Copy)]
enum Method {
    Scalar(scalar::Method),
    Classes(classes::Method),
}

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

// The input has one series; `columns` are its predictions, one column for each class.
#[extendr]
fn core_recalibrate(input: Robj, columns: Robj, settings: Robj, threads: i32) -> Robj {
    let (input, columns, settings) =
        (Input::new(&input), Value::new(&columns).columns(), Value::new(&settings));
    let method = method(&settings.get("method").text());
    let (folds, seed) = (settings.get("folds").count(), settings.get("seed").count() as u64);
    let values = input.rows() * columns.len();
    let fit_all = |out_of_fold: &mut [f64]| {
        run(threads, values.saturating_mul(10 * (folds + 1)), |runner| {
            let batches =
                input.study(runner)?.run(runner, |task, sample, out: &mut Vec<_>, runner| {
                    let cases = sample.to_cases()?;
                    let numbers = (sample.span() < input.rows() || sample.is_filtered())
                        .then(|| sample.row_numbers())
                        .transpose()?;
                    let folds = (folds > 0)
                        .then(|| Folds::new(&cases, folds, &mut seeded_random(seed)))
                        .transpose()?;
                    let outcome: Outcome = match method {
                        Method::Scalar(method) => {
                            scalar::recalibrate(&cases, method, folds.as_ref(), runner)?
                        }
                        Method::Classes(method) => {
                            let rows = numbers
                                .as_deref()
                                .map_or(Rows::Span(0..input.rows()), Rows::Listed);
                            classes::recalibrate(
                                &cases,
                                &Probabilities { columns: &columns, rows },
                                method,
                                folds.as_ref(),
                                runner,
                            )?
                        }
                    };
                    memory::push(out, (task.group, numbers, outcome))
                })?;
            runner.fill(out_of_fold, |_, out| {
                out.fill(nan_to_na(f64::NAN));
                Ok(())
            })?;
            let (mut table, mut parameters) = (Table::default(), Vec::new());
            for (group, numbers, outcome) in batches.into_iter().flatten() {
                let mut row = [0.0; 9];
                row[0] = group as f64 + 1.0;
                match outcome {
                    Err(refusal) => {
                        (row[1], row[2]) =
                            (f64::from(refusal.reason as u8), f64::from(u8::from(refusal.in_fold)))
                    }
                    Ok(fit) => {
                        let rows =
                            numbers.as_deref().map_or(Rows::Span(0..input.rows()), Rows::Listed);
                        scatter(&fit.out_of_fold, &rows, out_of_fold, input.rows(), runner)?;
                        memory::append(&mut parameters, &fit.parameters)?;
                        row[3..].copy_from_slice(
                            &[
                                &[fit.parameters.len() as f64][..],
                                &fit.certain,
                                &fit.squared_errors,
                                &[fit.mass],
                            ]
                            .concat(),
                        );
                    }
                }
                table.push(&row)?;
            }
            Ok((table, parameters))
        })
    };
    reply(|| {
        let (out_of_fold, (table, parameters)) =
            vector(if folds > 0 { values } else { 0 }, fit_all)?;
        let names = [
            "group",
            "reason",
            "in_fold",
            "length",
            "certain",
            "impossible",
            "before",
            "after",
            "mass",
        ];
        let parameters = collect(parameters.len(), parameters.into_iter())?;
        Ok(list!(
            groups = stack(vec![table], &names, 4, threads)?,
            parameters = parameters,
            out_of_fold = out_of_fold
        )
        .into())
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
