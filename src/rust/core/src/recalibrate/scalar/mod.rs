//! Recalibrating one prediction per case.

mod fold_sums;
mod isotonic;
mod regression;

use super::{Map, Recalibration, Repaired, Wanted, FEWEST_CASES};
use crate::data::Cases;
use crate::failure::attempt;
use crate::failure::{require, Attempt, Reason};
use crate::observed::Observed;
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
    /// The same on the logarithm of a rate.
    Scale,
    LogLinear,
    Isotonic,
}

trait Fitter: Sync {
    /// The map from all the cases, or from all but one fold.
    fn fit(&self, without: Option<u32>, runner: Runner) -> Result<Attempt<Map>>;

    /// The standard errors of the coefficients from all the cases.
    fn errors(&self, _: &Observed, _: Runner) -> Result<Vec<f64>> {
        Ok(Vec::new())
    }
}

/// Replaces predictions by their recalibrated values. Missing ones stay missing.
pub fn apply(method: Method, map: &Map, values: &mut [f64], runner: Runner) -> Result<()> {
    match method {
        Method::Isotonic => isotonic::apply(map, values, runner),
        _ => regression::apply(method, map, values, runner),
    }
}

/// With folds, writes each case's value to `out_of_fold`.
pub(super) fn recalibrate(
    cases: &Cases,
    method: Method,
    Wanted { folds, errors }: Wanted,
    out_of_fold: &mut [f64],
    runner: Runner,
) -> Result<Repaired> {
    refuse!(require(cases.total_count() >= FEWEST_CASES, Reason::TooFewCases), false);
    let fitter: Box<dyn Fitter> = match method {
        Method::Isotonic => Box::new(Isotonic::new(cases, folds, runner)?),
        _ => Box::new(refuse!(Regression::new(cases, method, folds, runner)?, false)),
    };
    let map = refuse!(fitter.fit(None, runner)?, false);
    let errors = errors.map(|observed| fitter.errors(observed, runner)).transpose()?;
    let fit = Recalibration::new(map, errors.unwrap_or_default());
    let Some(folds) = folds else { return Ok(Ok(fit)) };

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
    Ok(Ok(fit))
}
