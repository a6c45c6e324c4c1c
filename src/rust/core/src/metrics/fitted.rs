//! The intercept and the slope.

use super::{Estimate, Found, Request, Sums};
use crate::curve::Smoother;
use crate::failure::attempt;
use crate::failure::Attempt;
use crate::fit::Fit;
use crate::inference::law::{Law, UNBOUNDED};
use crate::inference::{material_skew, Precision};
use crate::model::summed::{Progress, Target};
use crate::model::{Errors, Model, Solver};
use crate::outcome::Outcome;
use crate::table::Setting;
use crate::{Result, Runner};

fn estimates(
    fit: &Fit,
    outcome: Outcome,
    request: &Request,
    precisions: impl FnOnce(&[Target]) -> Result<Vec<Precision>>,
) -> Result<Found> {
    let mut targets = Target::ALL.to_vec();
    let is_line = fit.coefficients.len() > 1;
    targets.retain(|target| target.is_of_line() == is_line && request.wants(target.name()));
    let value = |target: Target| target.contrast(fit).dot(&fit.coefficients);
    if !request.details || targets.is_empty() {
        return Ok(targets
            .iter()
            .map(|&one| (one.name(), Ok(Estimate::bare(value(one)))))
            .collect());
    }
    let estimate = |(&target, precision): (&Target, Precision)| {
        // The log link removes as much of a count's skew as the sample may have missed.
        let skew = if outcome.is_count() {
            material_skew(precision.skew, precision.error)
        } else {
            precision.lone_skew()
        };
        let law = Law::student(value(target), &precision, skew, UNBOUNDED);
        let estimate = Estimate::new(value(target), f64::from(target == Target::Slope), law);
        (target.name(), Ok(Estimate { influences: precision.influences, ..estimate }))
    };
    Ok(targets.iter().zip(precisions(&targets)?).map(estimate).collect())
}

fn of_rows(
    model: &Model,
    (fit, solver): (&Fit, Solver),
    request: &Request,
    runner: Runner,
) -> Result<Found> {
    estimates(fit, model.ranked.cases.outcome, request, |targets| {
        let contrasts: Vec<_> = targets.iter().map(|target| target.contrast(fit)).collect();
        let mut found = Errors::new(model, fit, solver, runner)?.precisions(&contrasts, runner)?;
        for precision in found.iter_mut().filter(|_| model.ranked.cases.survey.is_some()) {
            // As in survey::svyglm(), each coefficient after the first costs a degree of freedom.
            precision.df = (precision.df + 1.0 - fit.coefficients.len() as f64).max(1.0);
        }
        Ok(found)
    })
}

pub fn of_sums(
    summed: &Sums,
    is_line: bool,
    request: &Request,
    runner: Runner,
) -> Result<Attempt<Found>> {
    let (sums, Setting { outcome, design, .. }) = (summed.fits.expect("summed"), summed.setting);
    let Progress { fit, is_done } = attempt!(sums.progress(outcome, is_line, runner)?);
    assert!(is_done, "the scans stopped early");
    let precision =
        |&target: &Target| sums.precision((&fit, target), (outcome, design), summed.weighting());
    estimates(&fit, outcome, request, |targets| targets.iter().map(precision).collect()).map(Ok)
}

pub fn offset(model: &Model, request: &Request, runner: Runner) -> Result<Attempt<Found>> {
    let fit = attempt!(model.offset(runner)?);
    of_rows(model, (&fit, Solver::Regression), request, runner).map(Ok)
}

pub fn line(model: &Model, request: &Request, runner: Runner) -> Result<Attempt<Found>> {
    let solver = match request.smoother {
        Smoother::Spline { solver, .. } => solver,
        _ => Solver::Regression,
    };
    let fit = model.line(solver, runner)?;
    let mut found = match &fit {
        Ok(fit) => of_rows(model, (fit, solver), request, runner)?,
        Err(reason) => vec![("slope", Err(*reason)), ("joint_intercept", Err(*reason))],
    };
    if request.wants("likelihood_ratio") {
        found.push(("likelihood_ratio", likelihood_ratio(model, &fit, runner)?));
    }
    Ok(Ok(found))
}

/// Of the line against intercept 0 and slope 1. One impossible outcome refutes the model.
fn likelihood_ratio(
    model: &Model,
    fit: &Attempt<Fit>,
    runner: Runner,
) -> Result<Attempt<Estimate>> {
    let [_, impossible] = model.ranked.certain();
    let statistic = if impossible > 0.0 {
        f64::INFINITY
    } else {
        let fit = attempt!(fit.as_ref().map_err(|&reason| reason));
        let calibrated =
            model.points().evaluate(&fit.basis, &fit.basis.identity().to_vec(), runner)?;
        (2.0 * (fit.log_likelihood - calibrated.value)).max(0.0)
    };
    Ok(Ok(Estimate::new(statistic, f64::NAN, Law::ChiSquare { df: 2.0, simulated: f64::NAN })))
}
