//! Recalibrating one prediction per case.

mod isotonic;
mod regression;

use super::{Change, Folds, Map, Recalibration, Repaired, FEWEST_CASES};
use crate::data::Cases;
use crate::failure::attempt;
use crate::failure::{require, Attempt, Reason};
use crate::recalibrate::refuse;
use crate::{memory, Result, Runner};
use isotonic::Isotonic;
use regression::Regression;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    Intercept,
    Logistic,
    Beta,
    Linear,
    /// A shift and a line, on the complementary log-log.
    CloglogIntercept,
    Cloglog,
    Isotonic,
}

trait Fitter: Sync {
    /// The map from all the cases, or from all but one fold.
    fn fit(&self, without: Option<u32>, runner: Runner) -> Result<Attempt<Map>>;
}

/// Replaces predictions by their recalibrated values. Missing ones stay missing.
pub fn apply(method: Method, map: &Map, values: &mut [f64], runner: Runner) -> Result<()> {
    match method {
        Method::Isotonic => isotonic::apply(map, values, runner),
        _ => regression::apply(method, map, values, runner),
    }
}

/// With `folds`, writes each case's value to `out_of_fold`.
pub fn recalibrate(
    cases: &Cases,
    method: Method,
    folds: Option<&Folds>,
    out_of_fold: &mut [f64],
    runner: Runner,
) -> Result<Repaired> {
    refuse!(require(cases.total_count() >= FEWEST_CASES, Reason::TooFewCases), false);
    let (y, p) = (cases.outcomes(), cases.predictions());
    let fitter: Box<dyn Fitter> = match method {
        Method::Isotonic => Box::new(Isotonic::new(cases, folds, runner)?),
        _ => Box::new(refuse!(Regression::new(cases, method, folds, runner)?, false)),
    };
    let map = refuse!(fitter.fit(None, runner)?, false);
    let Some(folds) = folds else { return Ok(Ok(Recalibration { map, change: None })) };

    let members = folds.members(runner)?;
    let predicted = runner.each(0..folds.count, |fold| {
        let map = attempt!(fitter.fit(Some(fold), runner)?);
        let mut values = memory::collect(
            members.get(fold as usize).iter().map(|&row| cases.as_given()[row as usize]),
        )?;
        apply(method, &map, &mut values, runner)?;
        Ok(Ok(values))
    })?;
    for (fold, values) in predicted.into_iter().enumerate() {
        let rows = members.get(fold).iter();
        rows.zip(refuse!(values, true)).for_each(|(&row, value)| out_of_fold[row as usize] = value);
    }
    let change =
        Change::new(cases, &map, |row| [p[row], out_of_fold[row]].map(|p| (y[row] - p).powi(2)))?;
    Ok(Ok(Recalibration { map, change: Some(change) }))
}
