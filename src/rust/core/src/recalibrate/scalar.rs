//! Recalibrating one prediction per case.
//!
//! The parameters of a regression are its coefficients and then the largest logit that it reads;
//! those of the isotonic fit are the predictions at its corners and then its values there.

use ndarray::{Array1, Array2};

use super::{fold_tolerance, refuse, Folds, Outcome, Recalibration, CERTAINTY, FEWEST_CASES};
use crate::curve::isotonic::{self, Pool};
use crate::curve::lowess::Polyline;
use crate::data::profile::extent;
use crate::data::Cases;
use crate::failure::{attempt, require, Attempt, Reason};
use crate::fit::basis::Basis;
use crate::fit::glm::Points;
use crate::fit::{Fit, Link};
use crate::observed::Observed;
use crate::ranked::Ranked;
use crate::{memory, sort, Result, Runner};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    Intercept,
    Logistic,
    Beta,
    Linear,
    Isotonic,
}

impl Method {
    fn link(self) -> Link {
        if self == Method::Linear {
            Link::Identity
        } else {
            Link::Logit
        }
    }
}

/// Replaces predictions by their recalibrated values. Missing ones stay missing.
pub fn apply(method: Method, parameters: &[f64], values: &mut [f64], runner: Runner) -> Result<()> {
    if method == Method::Isotonic {
        let (x, y) = parameters.split_at(parameters.len() / 2);
        let line = Polyline {
            x: memory::collect(x.iter().copied())?,
            y: memory::collect(y.iter().copied())?,
        };
        return runner.fill(values, |_, values| {
            values.iter_mut().filter(|p| !p.is_nan()).for_each(|p| *p = line.at(*p));
            Ok(())
        });
    }
    let (&limit, coefficients) = parameters.split_last().expect("a limit");
    let basis = match method {
        Method::Intercept => Basis::Offset,
        Method::Beta => Basis::Beta { low: true, high: true },
        _ => Basis::Line { centre: 0.0, spread: 1.0 },
    };
    let (link, coefficients) = (method.link(), Array1::from(coefficients.to_vec()));
    let fit = Fit {
        link,
        basis,
        coefficients,
        covariance: Array2::zeros((0, 0)),
        log_likelihood: f64::NAN,
    };
    runner.fill(values, |_, values| {
        let mut x = link.apply_all(values, Runner::SERIAL)?;
        if link == Link::Logit {
            for (x, &p) in x.iter_mut().zip(&*values) {
                *x = if p >= 1.0 { limit } else { x.max(-limit) };
            }
        }
        fit.predict(&mut x);
        values.iter_mut().zip(x).filter(|(p, _)| !p.is_nan()).for_each(|(p, fitted)| *p = fitted);
        Ok(())
    })
}

/// With `folds`, writes each case's value to `out_of_fold`.
pub fn recalibrate(
    cases: &Cases,
    method: Method,
    folds: Option<&Folds>,
    out_of_fold: &mut [f64],
    runner: Runner,
) -> Result<Outcome> {
    refuse!(require(cases.total_count() >= FEWEST_CASES, Reason::TooFewCases), false);
    let (y, p) = (cases.outcomes(), cases.predictions());
    let fitter: Box<dyn Fitter> = match method {
        Method::Isotonic => Box::new(Isotonic::new(cases, folds, runner)?),
        _ => Box::new(refuse!(Regression::new(cases, method, folds, runner)?, false)),
    };
    let parameters = refuse!(fitter.fit(None, runner)?, false);
    let mut result = Recalibration {
        parameters,

        certain: if method == Method::Isotonic {
            [0.0; 2]
        } else {
            Observed::new(cases.borrowed(), runner)?.certain()
        },
        squared_errors: [f64::NAN; 2],
        mass: f64::NAN,
    };
    let Some(folds) = folds else { return Ok(Ok(result)) };

    let members = folds.members(runner)?;
    let predicted = runner.each(0..folds.count, |fold| {
        let parameters = attempt!(fitter.fit(Some(fold), runner)?);
        let mut values =
            memory::collect(members.get(fold as usize).iter().map(|&row| p[row as usize]))?;
        apply(method, &parameters, &mut values, runner)?;
        Ok(Ok(values))
    })?;

    for (fold, values) in predicted.into_iter().enumerate() {
        let rows = members.get(fold).iter();
        rows.zip(refuse!(values, true)).for_each(|(&row, value)| out_of_fold[row as usize] = value);
    }
    let error = |values: &[f64]| {
        (0..p.len()).map(|row| cases.mass(row) * (y[row] - values[row]).powi(2)).sum()
    };
    result.squared_errors = runner.join(|| Ok(error(p)), || Ok(error(out_of_fold)))?.into();
    result.mass = cases.total_mass();
    Ok(Ok(result))
}

trait Fitter: Sync {
    /// The parameters from all the cases, or from all but one fold.
    fn fit(&self, without: Option<u32>, runner: Runner) -> Result<Attempt<Vec<f64>>>;
}

struct Regression<'a> {
    method: Method,
    x: Vec<f64>,
    y: &'a [f64],
    mass: Option<Vec<f64>>,
    folds: Option<&'a Folds>,
    basis: Basis,
    /// The coefficients from all the cases.
    full: Array1<f64>,
    limit: f64,
}

impl<'a> Regression<'a> {
    fn new(
        cases: &'a Cases,
        method: Method,
        folds: Option<&'a Folds>,
        runner: Runner,
    ) -> Result<Attempt<Self>> {
        let (link, y, p) = (method.link(), cases.outcomes(), cases.predictions());
        let mut x = link.apply_all(p, runner)?;
        let is_used = |row: usize| link == Link::Identity || (p[row] > 0.0 && p[row] < 1.0);
        let used = || (0..p.len()).filter(|&row| is_used(row));
        let mut mass = None;
        if !cases.fields.is_plain() || used().count() < p.len() {
            attempt!(require(
                used().map(|row| cases.count(row)).sum::<f64>() >= FEWEST_CASES,
                Reason::TooFewCases
            ));
            mass =
                Some(
                    runner.tabulate(
                        p.len(),
                        |row| if is_used(row) { cases.mass(row) } else { 0.0 },
                    )?,
                );
            let stand_in = used().next().map_or(0.0, |row| x[row]);
            (0..p.len()).filter(|&row| !is_used(row)).for_each(|row| x[row] = stand_in);
        }
        let first = used().next().map_or(0.0, |row| y[row]);
        attempt!(require(
            link == Link::Identity || used().any(|row| y[row] != first),
            Reason::OneOutcome
        ));
        let (low, high) = extent(x.iter().copied());
        let varies = link == Link::Identity || high - low > 1e-9;
        let examples = x.iter().copied().step_by(x.len().div_ceil(1000)).chain([low, high]);
        let line = Basis::line(examples).filter(|_| varies).ok_or(Reason::ConstantPredictions);
        let basis = match method {
            Method::Intercept => Basis::Offset,
            Method::Beta => attempt!(line.map(|_| Basis::Beta { low: true, high: true })),
            _ => attempt!(line),
        };
        let limit = CERTAINTY.max(-low).max(high);
        let mut regression =
            Regression { method, x, y, mass, folds, basis, full: Array1::zeros(0), limit };
        regression.full =
            attempt!(regression.points(None).maximize(&regression.basis, None, runner)?).point;
        Ok(Ok(regression))
    }

    fn points(&self, without: Option<u32>) -> Points<'_> {
        let held_out = self.folds.map(|folds| &folds.of_row[..]).zip(without);
        Points {
            link: self.method.link(),
            x: &self.x,
            y: self.y,
            mass: self.mass.as_deref(),
            held_out,
        }
    }
}

impl Fitter for Regression<'_> {
    fn fit(&self, without: Option<u32>, runner: Runner) -> Result<Attempt<Vec<f64>>> {
        let points = self.points(without);
        let mut found = self.full.to_vec();
        if without.is_some() {
            let start = (self.full.clone(), fold_tolerance(self.x.len()));
            found = attempt!(points.maximize(&self.basis, Some(start), runner)?).point.to_vec();
        }
        match self.basis {
            Basis::Line { centre, spread } => {
                found = vec![found[0] - found[1] * centre / spread, found[1] / spread]
            }
            // A map that turns back would send a prediction of 0 to 1, so that term is dropped.
            Basis::Beta { .. } if found[1] * found[2] < 0.0 => {
                let low = found[1] > 0.0;
                let fewer =
                    attempt!(points.maximize(&Basis::Beta { low, high: !low }, None, runner)?)
                        .point;
                found = vec![fewer[0], 0.0, 0.0];
                found[if low { 1 } else { 2 }] = fewer[1];
            }
            _ => {}
        }
        found.push(self.limit);
        Ok(Ok(found))
    }
}

struct Isotonic<'a> {
    ranked: Ranked<'a>,
    /// The fold of each ranked row.
    folds: Vec<u32>,
}

impl<'a> Isotonic<'a> {
    fn new(cases: &Cases<'a>, folds: Option<&Folds>, runner: Runner) -> Result<Self> {
        let order = sort::order(cases.predictions(), runner)?;
        let folds =
            folds.map(|folds| runner.tabulate(order.len(), |i| folds.of_row[order[i] as usize]));
        Ok(Isotonic {
            ranked: Ranked::from_sorted(cases.take(&order, runner)?, runner)?,
            folds: folds.transpose()?.unwrap_or_default(),
        })
    }
}

impl Fitter for Isotonic<'_> {
    fn fit(&self, without: Option<u32>, _: Runner) -> Result<Attempt<Vec<f64>>> {
        let (cases, p) = (&self.ranked.cases, self.ranked.cases.predictions());
        let is_used = |row: usize| without.is_none_or(|fold| self.folds[row] != fold);
        let pools = match without {
            Some(_) => isotonic::fit_with(&self.ranked, |row| {
                f64::from(u8::from(is_used(row))) * cases.mass(row)
            })?,
            None => isotonic::fit(&self.ranked)?,
        };
        attempt!(require(!pools.is_empty(), Reason::TooFewCases));
        let is_certain = |pool: &Pool| pool.total == 0.0 || pool.total == pool.mass;
        if cases.outcome == crate::data::Outcome::Events && pools.iter().all(is_certain) {
            return Ok(Err(if pools.len() == 1 { Reason::OneOutcome } else { Reason::Separation }));
        }
        let (mut x, mut y, mut start) = (Vec::new(), Vec::new(), 0);
        for pool in &pools {
            let first = (start..pool.end).find(|&row| is_used(row)).unwrap_or(start);
            for corner in [p[first], p[pool.end - 1]] {
                if x.last() != Some(&corner) {
                    memory::push(&mut x, corner)?;
                    memory::push(&mut y, pool.mean())?;
                }
            }
            start = pool.end;
        }
        memory::append(&mut x, &y)?;
        Ok(Ok(x))
    }
}
