//! A fitted spline's points, and what its band rests on.

use super::lowess::Polyline;
use super::{Curve, Point};
use crate::fit::basis::Basis;
use crate::fit::Fit;
use crate::inference::law::{Law, Scale};
use crate::inference::{material_skew, Link, Precision};
use crate::model::{Errors, Model, Solver};
use crate::{Result, Runner};

pub fn curve(
    model: &Model,
    (fit, solver): (&Fit, Solver),
    rows: &[usize],
    runner: Runner,
) -> Result<Curve> {
    let bounds = model.ranked.cases.outcome.bounds();
    let errors = Errors::new(model, fit, solver, runner)?;
    let (covariance, guards) =
        runner.join(|| errors.covariance(runner), || Guards::new(&errors, fit, runner))?;
    let x = |row: usize| model.x[row - model.rows.start];
    let design = fit.basis.matrix(&rows.iter().map(|&row| x(row)).collect::<Vec<_>>());
    let (centres, spread) = (design.dot(&fit.coefficients), design.dot(&covariance));
    // The covariance of the curve at two of its points.
    let product = |a: usize, b: usize| spread.row(a).dot(&design.row(b));
    let deviations: Vec<f64> = (0..rows.len()).map(|k| product(k, k).abs().sqrt()).collect();
    let angle = |k: usize| {
        let correlation = product(k - 1, k) / deviations[k - 1] / deviations[k];
        if correlation.is_nan() {
            0.0
        } else {
            correlation.clamp(-1.0, 1.0).acos()
        }
    };
    let point = |(k, &row): (usize, &usize)| {
        let mut centre = centres[k];
        if fit.link == Link::Identity {
            centre = centre.clamp(bounds.0, bounds.1);
        }
        let error = deviations[k] * guards.inflation.at(x(row));
        let (df, skew) = (1.0 / guards.per_df.at(x(row)), guards.skew.at(x(row)));
        Point {
            law: Law::Student { centre, error, df, skew, scale: Scale::Link(fit.link), bounds },
            ..Point::new(model.ranked.cases.predictions()[row], fit.link.invert(centre))
        }
    };
    Ok(Curve {
        points: rows.iter().enumerate().map(point).collect(),
        df: fit.basis.dimension() - 1,
        arc: (1..rows.len()).map(angle).sum(),
        certain: model.ranked.certain(),
    })
}

/// How the precision departs from the linearized one along the curve. Each look takes a sum over the
/// rows, so it is taken at the knots and between them, and joined by lines.
struct Guards {
    inflation: Polyline,
    per_df: Polyline,
    skew: Polyline,
}

impl Guards {
    fn new(errors: &Errors, fit: &Fit, runner: Runner) -> Result<Self> {
        let Basis::Spline(spline) = &fit.basis else { panic!("not a spline") };
        let knots = spline.knots();
        let mut x = vec![knots[0]];
        if !errors.is_plain {
            x.extend(knots.windows(2).flat_map(|pair| [(pair[0] + pair[1]) / 2.0, pair[1]]));
        }
        let contrasts: Vec<_> = x.iter().map(|&x| fit.basis.row(x)).collect();
        let found = errors.precisions(&contrasts, runner)?;
        let line = |value: fn(&Precision) -> f64| Polyline {
            x: x.clone(),
            y: found.iter().map(value).collect(),
        };
        Ok(Guards {
            inflation: line(|found| {
                if found.std_error == 0.0 {
                    1.0
                } else {
                    found.error / found.std_error
                }
            }),
            per_df: line(|found| 1.0 / found.df),
            // Much of this skew is borrowed from the neighbours, so it needs less raising than a lone one.
            skew: line(|found| 1.5 * material_skew(found.skew, found.error)),
        })
    }
}
