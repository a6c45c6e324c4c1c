//! The repairs that are a regression on the prediction or its logit.

use ndarray::{Array1, Array2};

use super::{Fitter, Method};
use crate::data::{Cases, BLOCK};
use crate::failure::attempt;
use crate::failure::{require, Attempt, Reason};
use crate::fit::basis::Basis;
use crate::fit::glm::Points;
use crate::fit::Fit;
use crate::inference::law::{Bounds, UNBOUNDED};
use crate::inference::Link;
use crate::math::{self, extent, larger, range, smaller};
use crate::recalibrate::map::{self, Map, Reading, UNCERTAIN};
use crate::recalibrate::{fold_tolerance, Folds};
use crate::runner::vectorized;
use crate::{memory, Result, Runner};

/// The logit of the last double before 1. A fit that saw no 0 or 1 reads them as this far out.
const CERTAINTY: f64 = 36.75;

fn link(method: Method) -> Link {
    match method {
        Method::Linear => Link::Identity,
        Method::CloglogIntercept | Method::Cloglog => Link::ComplementaryLogLog,
        _ => Link::Logit,
    }
}

/// The probability that is this `distance` from 0 (`side` −1) or from 1, on the scale of the link.
fn near_end(link: Link, distance: f64, side: f64) -> f64 {
    match link {
        Link::Logit => -side * link.apply(distance),
        _ if side < 0.0 => link.apply(distance),
        _ => (-distance.ln()).ln(),
    }
}

/// Puts predictions on the scale of the link.
fn read(link: Link, values: &mut [f64], Reading { certain, others, of_logits }: Reading) {
    if of_logits || link == Link::Identity {
        return;
    }
    vectorized(
        #[inline(always)]
        || {
            let mut logits = [0.0; BLOCK];
            for values in values.chunks_mut(BLOCK) {
                // In one loop, the compiler would branch around the logarithm.
                let pairs = logits.iter_mut().zip(&*values);
                match link {
                    Link::Logit => pairs.for_each(|(x, &p)| *x = math::logit(p)),
                    _ => pairs.for_each(|(x, &p)| *x = link.apply(p)),
                }
                for (p, &x) in values.iter_mut().zip(&logits) {
                    let other = smaller(larger(x, others.0), others.1);
                    let unless_one = if *p <= 0.0 { certain.0 } else { other };
                    *p = if *p >= 1.0 { certain.1 } else { unless_one };
                }
            }
        },
    );
}

pub fn apply(method: Method, map: &Map, values: &mut [f64], runner: Runner) -> Result<()> {
    let basis = match method {
        Method::Intercept | Method::CloglogIntercept => Basis::Offset,
        Method::Beta => Basis::Beta { low: true, high: true },
        _ => Basis::Line { centre: 0.0, spread: 1.0 },
    };
    let (link, coefficients) = (link(method), Array1::from(map.coefficients.clone()));
    let fit = Fit {
        link,
        basis,
        coefficients,
        covariance: Array2::zeros((0, 0)),
        log_likelihood: f64::NAN,
    };
    runner.fill(values, |_, values| {
        let (mut x, (least, most)) = (values.to_vec(), map.bounds);
        read(link, &mut x, map.reading);
        fit.predict(&mut x);
        for (p, fitted) in values.iter_mut().zip(x) {
            *p = if p.is_nan() { *p } else { smaller(larger(fitted, least), most) };
        }
        Ok(())
    })
}

pub struct Regression<'a> {
    method: Method,
    x: Vec<f64>,
    y: &'a [f64],
    mass: Option<Vec<f64>>,
    folds: Option<&'a Folds>,
    basis: Basis,
    /// The coefficients from all the cases.
    full: Array1<f64>,
    reading: Reading,
}

impl<'a> Regression<'a> {
    pub fn new(
        cases: &'a Cases,
        method: Method,
        folds: Option<&'a Folds>,
        runner: Runner,
    ) -> Result<Attempt<Self>> {
        let (y, p) = (cases.outcomes(), cases.predictions());
        let fit =
            |bounds| Regression::reading(cases, method, folds, Reading::within(bounds), runner);
        if method == Method::Linear {
            return Ok(fit(UNBOUNDED)?.map(|fit| fit.0));
        }
        attempt!(require(y.iter().any(|&other| other != y[0]), Reason::OneOutcome));
        if cases.fields.logit.is_some() {
            let fit = Regression::reading(cases, method, folds, Reading::LOGITS, runner)?;
            return Ok(fit.map(|fit| fit.0));
        }
        let (least, most) = range(p);
        let link = link(method);
        let beyond = |end: f64, side: f64| {
            let certain =
                if link == Link::Logit || side < 0.0 { CERTAINTY } else { CERTAINTY.ln() };
            side * certain.max(side * link.apply(end))
        };
        if least > 0.0 && most < 1.0 {
            return Ok(fit((beyond(least, -1.0), beyond(most, 1.0)))?.map(|fit| fit.0));
        }
        attempt!(require(least < most, Reason::ConstantPredictions));
        // How near the other predictions come to an end that some prediction reaches.
        let distance = |&p: &f64| {
            f64::min(if least == 0.0 { p } else { 0.5 }, if most == 1.0 { 1.0 - p } else { 0.5 })
        };
        let nearest = p.iter().map(distance).filter(|&distance| distance > 0.0).fold(0.5, f64::min);
        map::choose(cases, &map::floors(nearest, 1.0), |floor| {
            let end = |end: f64, side: f64| match end == 0.0 || end == 1.0 {
                true => near_end(link, floor, side),
                false => beyond(end, side),
            };
            fit((end(least, -1.0), end(most, 1.0)))
        })
    }

    /// The fit to the predictions as they are read, and its log-likelihood.
    fn reading(
        cases: &'a Cases,
        method: Method,
        folds: Option<&'a Folds>,
        reading: Reading,
        runner: Runner,
    ) -> Result<Attempt<(Self, f64)>> {
        let (y, given) = (cases.outcomes(), cases.as_given());
        let mut x = runner.tabulate(y.len(), |row| given[row])?;
        runner.fill(&mut x, |_, x| {
            read(link(method), x, reading);
            Ok(())
        })?;
        let masses = || memory::collect((0..y.len()).map(|row| cases.mass(row)));
        let mass = (!cases.fields.is_plain()).then(masses).transpose()?;
        let (low, high) = range(&x);
        let varies = method == Method::Linear || high - low > 1e-9;
        let examples = x.iter().copied().step_by(x.len().div_ceil(1000)).chain([low, high]);
        let line = Basis::line(examples).filter(|_| varies).ok_or(Reason::ConstantPredictions);
        let basis = match method {
            Method::Intercept | Method::CloglogIntercept => Basis::Offset,
            Method::Beta => attempt!(line.map(|_| Basis::Beta { low: true, high: true })),
            _ => attempt!(line),
        };
        let mut regression =
            Regression { method, x, y, mass, folds, basis, full: Array1::zeros(0), reading };
        let maximum =
            attempt!(regression.points(None).maximize(&regression.basis, None, runner)?);
        regression.full = maximum.point;
        Ok(Ok((regression, maximum.value)))
    }

    fn points(&self, without: Option<u32>) -> Points<'_> {
        let held_out = self.folds.map(|folds| &folds.of_row[..]).zip(without);
        Points {
            link: link(self.method),
            x: &self.x,
            y: self.y,
            mass: self.mass.as_deref(),
            held_out,
        }
    }

    /// Numbers keep the sign that all the fitted outcomes have.
    fn bounds(&self, points: &Points) -> Bounds {
        if self.method != Method::Linear {
            return UNCERTAIN;
        }
        let (least, most) = extent(
            (0..self.y.len()).filter(|&row| points.mass_of(row) > 0.0).map(|row| self.y[row]),
        );
        (if least >= 0.0 { 0.0 } else { UNBOUNDED.0 }, if most <= 0.0 { 0.0 } else { UNBOUNDED.1 })
    }
}

impl Fitter for Regression<'_> {
    fn fit(&self, without: Option<u32>, runner: Runner) -> Result<Attempt<Map>> {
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
        Ok(Ok(Map {
            coefficients: found,
            corners: Vec::new(),
            reading: self.reading,
            bounds: self.bounds(&points),
        }))
    }
}
