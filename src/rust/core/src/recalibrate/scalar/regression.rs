//! The repairs that are a regression on the prediction, its logit or its logarithm.

use ndarray::{array, Array1, Array2};

use super::fold_sums::FoldSums;
use super::{Fitter, Method};
use crate::data::{Cases, BLOCK};
use crate::failure::attempt;
use crate::failure::{require, Attempt, Reason};
use crate::fit::basis::Basis;
use crate::fit::glm::{Points, Terms};
use crate::fit::newton::{self, Maximum};
use crate::fit::Fit;
use crate::inference::law::{Bounds, UNBOUNDED};
use crate::inference::Link;
use crate::math::{self, extent, larger, range, smaller};
use crate::observed::Observed;
use crate::recalibrate::map::{self, Map, Reading, POSITIVE, UNCERTAIN};
use crate::recalibrate::{errors, fold_tolerance, Folds};
use crate::runner::vectorized;
use crate::{memory, Result, Runner};

/// The logit of the last double before 1. A fit that saw no 0 or 1 reads them as this far out.
const CERTAINTY: f64 = 36.75;

fn link(method: Method) -> Link {
    match method {
        Method::Linear => Link::Identity,
        Method::Scale | Method::LogLinear => Link::Log,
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
            if link == Link::Log {
                return values.iter_mut().for_each(|p| *p = math::ln(*p));
            }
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
        Method::Intercept | Method::CloglogIntercept | Method::Scale => Basis::Offset,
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
    inverse_information: Array2<f64>,
    reading: Reading,
    /// Each fold's part of the likelihood at those coefficients.
    fold_sums: Option<FoldSums>,
}

impl<'a> Regression<'a> {
    pub fn new(
        cases: &'a Cases,
        method: Method,
        folds: Option<&'a Folds>,
        runner: Runner,
    ) -> Result<Attempt<Self>> {
        let mut fit = attempt!(Regression::of_best_reading(cases, method, folds, runner)?);
        // Least squares takes its second step for the digits, however small the first.
        if let Some(folds) = folds.filter(|_| link(method) != Link::Identity) {
            let point = fit.full.to_vec();
            fit.fold_sums =
                Some(FoldSums::new(&fit.points(None), folds, &fit.basis, &point, runner)?);
        }
        Ok(Ok(fit))
    }

    fn of_best_reading(
        cases: &'a Cases,
        method: Method,
        folds: Option<&'a Folds>,
        runner: Runner,
    ) -> Result<Attempt<Self>> {
        let (y, p) = (cases.outcomes(), cases.predictions());
        let fit =
            |bounds| Regression::reading(cases, method, folds, Reading::within(bounds), runner);
        if link(method) == Link::Log {
            attempt!(require(y.iter().any(|&total| total > 0.0), Reason::OneOutcome));
        }
        if matches!(link(method), Link::Identity | Link::Log) {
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
            Method::Intercept | Method::CloglogIntercept | Method::Scale => Basis::Offset,
            Method::Beta => attempt!(line.map(|_| Basis::Beta { low: true, high: true })),
            _ => attempt!(line),
        };
        let (full, inverse_information) = Default::default();
        let mut regression = Regression {
            method,
            x,
            y,
            mass,
            folds,
            basis,
            full,
            inverse_information,
            reading,
            fold_sums: None,
        };
        let maximum =
            attempt!(regression.points(None).maximize(&regression.basis, None, runner)?);
        regression.full = maximum.point;
        regression.inverse_information = maximum.information.inverse();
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

    /// From the full fit. On many rows the first step is the last, and it needs no pass.
    fn maximize_without(&self, fold: u32, runner: Runner) -> Result<Attempt<Maximum>> {
        let (points, tolerance) = (self.points(Some(fold)), fold_tolerance(self.x.len()));
        let Some(sums) = &self.fold_sums else {
            return points.maximize(&self.basis, None, runner);
        };
        let mut first = Some(sums.without(fold));
        let evaluate = |point: &[f64]| {
            first.take().map_or_else(|| points.evaluate(&self.basis, point, runner), Ok)
        };
        match newton::maximize(self.full.clone(), tolerance, evaluate)? {
            Ok(maximum) => Ok(Ok(maximum)),
            Err(_) => points.maximize(&self.basis, None, runner),
        }
    }

    /// A beta map that turns back would send a prediction of 0 to 1, so that term is dropped.
    fn without_turn(&self, found: &Array1<f64>) -> Option<Basis> {
        let turns = self.method == Method::Beta && found[1] * found[2] < 0.0;
        turns.then(|| Basis::Beta { low: found[1] > 0.0, high: found[1] < 0.0 })
    }

    /// Numbers keep the sign that all the fitted outcomes have.
    fn bounds(&self, points: &Points) -> Bounds {
        match link(self.method) {
            Link::Identity => {}
            Link::Log => return POSITIVE,
            _ => return UNCERTAIN,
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
        let mut found = self.full.clone();
        if let Some(fold) = without {
            found = attempt!(self.maximize_without(fold, runner)?).point;
        }
        let mut basis = self.basis.clone();
        if let Some(fewer) = self.without_turn(&found) {
            found = attempt!(points.maximize(&fewer, None, runner)?).point;
            basis = fewer;
        }
        Ok(Ok(Map {
            coefficients: as_stored(&basis).dot(&found).to_vec(),
            corners: Vec::new(),
            reading: self.reading,
            bounds: self.bounds(&points),
        }))
    }

    fn errors(&self, observed: &Observed, runner: Runner) -> Result<Vec<f64>> {
        let (points, mut basis) = (self.points(None), self.basis.clone());
        let (mut found, mut bread) = (self.full.to_vec(), self.inverse_information.clone());
        if let Some(fewer) = self.without_turn(&self.full) {
            let Ok(fit) = points.fit(fewer, runner)? else { return Ok(Vec::new()) };
            (basis, found, bread) = (fit.basis, fit.coefficients.to_vec(), fit.covariance);
        }
        let mut terms = Terms::new(&basis, self.x.len());
        let covariance = errors::covariance(observed, bread, runner, |rows, scores| {
            vectorized(
                #[inline(always)]
                || terms.compute(&points, rows.clone(), &basis, &found),
            );
            for j in 0..found.len() {
                let factors = terms.columns.get(j, rows.len()).iter().zip(&terms.residual);
                let out = scores.get_mut(j, rows.len()).iter_mut();
                out.zip(factors).for_each(|(out, (x, residual))| *out = x * residual);
            }
        })?;
        let contrasts = as_stored(&basis);
        let mut errors = errors::of_contrasts(&contrasts, &covariance);
        for (error, contrast) in errors.iter_mut().zip(contrasts.rows()) {
            // A term that was dropped has no error.
            *error = if contrast.iter().all(|&weight| weight == 0.0) { f64::NAN } else { *error };
        }
        Ok(errors)
    }
}

/// The matrix that takes the coefficients of a basis to those of a map.
fn as_stored(basis: &Basis) -> Array2<f64> {
    match *basis {
        Basis::Line { centre, spread } => array![[1.0, -centre / spread], [0.0, 1.0 / spread]],
        Basis::Beta { low: true, high: false } => array![[1.0, 0.0], [0.0, 1.0], [0.0, 0.0]],
        Basis::Beta { low: false, high: true } => array![[1.0, 0.0], [0.0, 0.0], [0.0, 1.0]],
        _ => Array2::eye(basis.dimension()),
    }
}
