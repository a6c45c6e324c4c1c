//! The intercept and the slope.

use ndarray::Array1;

use super::{Estimate, Found, Request};
use crate::curve::Smoother;
use crate::failure::{attempt, Attempt};
use crate::fit::Fit;
use crate::law::{Law, UNBOUNDED};
use crate::model::{Errors, Model, Solver};
use crate::{Result, Runner};

/// A combination of the coefficients, whose value is `null` if the model is calibrated.
fn estimate(
    model: &Model,
    (fit, solver): (&Fit, Solver),
    (contrast, null): (Array1<f64>, f64),
    details: bool,
    runner: Runner,
) -> Result<Estimate> {
    let value = contrast.dot(&fit.coefficients);
    if !details {
        return Ok(Estimate::bare(value));
    }
    let mut precision = Errors::new(model, fit, solver, runner)?.precision(contrast.view())?;
    if model.ranked.cases.survey.is_some() {
        // As in survey::svyglm(), each coefficient after the first costs a degree of freedom.
        precision.df = (precision.df + 1.0 - contrast.len() as f64).max(1.0);
    }
    let law = Law::student(value, &precision, precision.lone_skew(), UNBOUNDED);
    Ok(Estimate { influences: precision.influences, ..Estimate::new(value, null, law) })
}

pub fn offset(model: &Model, request: &Request, runner: Runner) -> Result<Attempt<Found>> {
    let fit = attempt!(model.offset(runner)?);
    let target = (ndarray::array![1.0], 0.0);
    let found = estimate(model, (&fit, Solver::Regression), target, request.details, runner)?;
    Ok(Ok(vec![("intercept", Ok(found))]))
}

pub fn line(model: &Model, request: &Request, runner: Runner) -> Result<Attempt<Found>> {
    let solver = match request.smoother {
        Smoother::Spline { solver, .. } => solver,
        _ => Solver::Regression,
    };
    let fit = model.line(solver, runner)?;
    let coefficient = |name, target: fn(&Fit) -> (Array1<f64>, f64)| -> Result<_> {
        let details = request.details && request.wants(name);
        Ok((
            name,
            match &fit {
                Ok(fit) => Ok(estimate(model, (fit, solver), target(fit), details, runner)?),
                Err(reason) => Err(*reason),
            },
        ))
    };
    let (slope, intercept) = runner.join(
        || coefficient("slope", |fit| (fit.slope_contrast(), 1.0)),
        || coefficient("joint_intercept", |fit| (fit.basis.row(0.0), 0.0)),
    )?;
    let mut found = vec![slope, intercept];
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
