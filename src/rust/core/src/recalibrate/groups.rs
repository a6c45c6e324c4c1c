//! A repair for each group.

use super::classes::{self, Probabilities};
use super::{scalar, Map, Method, RepairRequest, Repaired};
use crate::data::keys::Partition;
use crate::data::{Column, Rows, Study};
use crate::tasks::Tasks;
use crate::{memory, Result, Runner};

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
            values.iter().enumerate().for_each(|(i, &value)| out[rows.get(i)] = value);
            Ok(())
        },
    )?;
    Ok(())
}

/// Each group's fit, or `None` if it has no cases. With folds, writes each row's values to
/// `out_of_fold`, class by class, and NaN for a row that is not used.
pub fn fit_repairs(
    request: &RepairRequest,
    study: &Study,
    out_of_fold: &mut [f64],
    runner: Runner,
) -> Result<Vec<Option<Repaired>>> {
    let tasks = Tasks::new(study, runner)?;
    let (first, all_rows) = (tasks.sample(0, 0), request.columns[0].len());
    if tasks.groups() == 1 && !first.is_filtered() {
        return Ok(vec![Some(request.fit(
            &first,
            Rows::Span(0..all_rows),
            out_of_fold,
            runner,
        )?)]);
    }
    let width = out_of_fold.len() / all_rows;
    let batches = tasks.run(runner, |_, sample, out: &mut Vec<_>, runner| {
        let rows = sample.row_numbers()?;
        let mut values = memory::filled(0.0, rows.len() * width)?;
        let fit = || request.fit(sample, Rows::Listed(&rows), &mut values, runner);
        let outcome = (!rows.is_empty()).then(fit).transpose()?;
        memory::push(out, (outcome, rows, values))
    })?;
    out_of_fold.fill(f64::NAN);
    let mut outcomes = memory::with_capacity(tasks.groups())?;
    for (outcome, rows, values) in batches.into_iter().flatten() {
        scatter(&values, &Rows::Listed(&rows), out_of_fold, all_rows, runner)?;
        outcomes.push(outcome);
    }
    Ok(outcomes)
}

/// Writes the repaired `columns`, one after the other. `group` gives the position of a row's map.
pub fn apply_repairs(
    method: Method,
    columns: &[Column],
    maps: &[Map],
    group: impl Fn(usize) -> usize + Sync + Copy,
    out: &mut [f64],
    runner: Runner,
) -> Result<()> {
    let (column, len) = (columns[0], columns[0].len());
    let method = match method {
        Method::Scalar(method) => method,
        Method::Classes(method) => {
            let are_logits = maps.iter().any(|map| map.reading.of_logits);
            let probabilities =
                Probabilities::new(columns, Rows::Span(0..len), are_logits, runner)?;
            return classes::apply(method, &probabilities, |row| &maps[group(row)], out, runner);
        }
    };
    if let [map] = maps {
        runner.fill(out, |start, out| {
            out.copy_from_slice(
                column.read(&Rows::Span(start..start + out.len()), &mut Vec::new()),
            );
            Ok(())
        })?;
        return scalar::apply(method, map, out, runner);
    }
    let members = Partition::new(len, maps.len(), group, |row| row as u32, runner)?;
    for (group, map) in maps.iter().enumerate() {
        let rows = Rows::Listed(members.get(group));
        let mut values = memory::with_capacity(rows.len())?;
        column.copy_to(&rows, &mut values);
        scalar::apply(method, map, &mut values, runner)?;
        scatter(&values, &rows, out, len.max(1), runner)?;
    }
    Ok(())
}
