//! The intercept and the slope.

use ndarray::Array1;

use super::{Estimate, Found, Request};
use crate::curve::Smoother;
use crate::failure::attempt;
use crate::failure::Attempt;
use crate::fit::Fit;
use crate::inference::law::{Law, UNBOUNDED};
use crate::inference::{material_skew, Precision};
use crate::model::{Errors, Model, Solver};
use crate::{Result, Runner};

/// A combination of the coefficients, whose value is `null` if the model is calibrated.
struct Target {
    name: &'static str,
    contrast: Array1<f64>,
    null: f64,
}

fn estimates(
    model: &Model,
    (fit, solver): (&Fit, Solver),
    mut targets: Vec<Target>,
    request: &Request,
    runner: Runner,
) -> Result<Found> {
    targets.retain(|target| request.wants(target.name));
    let value = |target: &Target| target.contrast.dot(&fit.coefficients);
    if !request.details || targets.is_empty() {
        return Ok(targets.iter().map(|one| (one.name, Ok(Estimate::bare(value(one))))).collect());
    }
    let contrasts: Vec<_> = targets.iter().map(|target| target.contrast.clone()).collect();
    let precisions = Errors::new(model, fit, solver, runner)?.precisions(&contrasts, runner)?;
    let estimate = |(target, mut precision): (&Target, Precision)| {
        if model.ranked.cases.survey.is_some() {
            // As in survey::svyglm(), each coefficient after the first costs a degree of freedom.
            precision.df = (precision.df + 1.0 - target.contrast.len() as f64).max(1.0);
        }
        // The log link removes as much of a count's skew as the sample may have missed.
        let is_count = model.ranked.cases.outcome.is_count();
        let skew = if is_count {
            material_skew(precision.skew, precision.error)
        } else {
            precision.lone_skew()
        };
        let law = Law::student(value(target), &precision, skew, UNBOUNDED);
        let estimate = Estimate::new(value(target), target.null, law);
        (target.name, Ok(Estimate { influences: precision.influences, ..estimate }))
    };
    Ok(targets.iter().zip(precisions).map(estimate).collect())
}

pub fn offset(model: &Model, request: &Request, runner: Runner) -> Result<Attempt<Found>> {
    let fit = attempt!(model.offset(runner)?);
    let target = Target { name: "intercept", contrast: ndarray::array![1.0], null: 0.0 };
    estimates(model, (&fit, Solver::Regression), vec![target], request, runner).map(Ok)
}

pub fn line(model: &Model, request: &Request, runner: Runner) -> Result<Attempt<Found>> {
    let solver = match request.smoother {
        Smoother::Spline { solver, .. } => solver,
        _ => Solver::Regression,
    };
    let fit = model.line(solver, runner)?;
    let mut found = match &fit {
        Ok(fit) => {
            let targets = vec![
                Target { name: "slope", contrast: fit.slope_contrast(), null: 1.0 },
                Target { name: "joint_intercept", contrast: fit.basis.row(0.0), null: 0.0 },
            ];
            estimates(model, (fit, solver), targets, request, runner)?
        }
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
