//! A fitted spline's points, and what its band rests on.

use super::lowess::Polyline;
use super::{Curve, Point};
use crate::fit::basis::Basis;
use crate::fit::Fit;
use crate::inference::law::{Law, Scale};
use crate::inference::{material_skew, Link, Precision};
use crate::model::{Errors, Model, Solver};
use crate::{memory, Result, Runner};

pub fn curve(
    model: &Model,
    (fit, solver): (&Fit, Solver),
    rows: &[usize],
    at: Option<&[f64]>,
    runner: Runner,
) -> Result<Curve> {
    let bounds = model.ranked.cases.outcome.bounds();
    let errors = Errors::new(model, fit, solver, runner)?;
    let (covariance, guards) =
        runner.join(|| errors.covariance(runner), || Guards::new(&errors, fit, runner))?;
    let x = |row: usize| model.x[row - model.rows.start];
    let design = fit.basis.matrix(&rows.iter().map(|&row| x(row)).collect::<Vec<_>>());
    let spread = design.dot(&covariance);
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
    let point = |predicted: f64, x: f64| {
        let columns = fit.basis.row(x);
        let mut centre = columns.dot(&fit.coefficients);
        if fit.link == Link::Identity {
            centre = centre.clamp(bounds.0, bounds.1);
        }
        let error = columns.dot(&covariance.dot(&columns)).abs().sqrt() * guards.inflation.at(x);
        let (df, mut skew) = (1.0 / guards.per_df.at(x), guards.skew.at(x));
        if fit.link == Link::Log {
            // A law's skew is on the scale of the outcome.
            skew *= fit.link.invert(centre);
        }
        Point {
            law: Law::Student { centre, error, df, skew, scale: Scale::Link(fit.link), bounds },
            ..Point::new(predicted, fit.link.invert(centre))
        }
    };
    let p = model.ranked.cases.predictions();
    let (first, last) = (model.rows.start, model.rows.end - 1);
    let asked = |&own: &f64| match (p[first]..=p[last]).contains(&own) {
        true => point(own, fit.link.apply(own).clamp(x(first), x(last))),
        false => Point::new(own, f64::NAN),
    };
    Ok(Curve {
        points: match at {
            Some(at) => memory::collect(at.iter().map(asked))?,
            None => rows.iter().map(|&row| point(p[row], x(row))).collect(),
        },
        bars: Vec::new(),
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
