//! Finding the parameters, by maximum likelihood.
//!
//! The repaired chance of class k is qₖ = exp(ηₖ) / Σⱼ exp(ηⱼ), and the fit maximizes Σ m ln q of the
//! true class. For temperature scaling ηₖ = s ln pₖ. For the multinomial fit η₁ = 0, and
//! ηₖ = aₖ + Σⱼ bₖⱼ ln(pⱼ / p₁). Vector scaling starts from the temperature.

use std::ops::Range;

use ndarray::{Array1, Array2, Axis, Slice};

use super::vector::{Logs, Scaling, MANY_VALUES};
use super::{softmax, Floors, Method, Probabilities};
use crate::data::{blocks, Cases, BLOCK};
use crate::failure::attempt;
use crate::failure::{require, Attempt, Reason};
use crate::fit::newton::{self, Evaluation, Maximum};
use crate::math::{larger, smaller};
use crate::observed::Observed;
use crate::recalibrate::map::{self, Map, Reading, UNCERTAIN};
use crate::recalibrate::refuse;
use crate::recalibrate::{errors, fold_tolerance, Folds};
use crate::recalibrate::{Recalibration, Repaired, Wanted, FEWEST_CASES};
use crate::runner::vectorized;
use crate::{math, memory, Result, Runner};

struct Problem<'a> {
    method: Method,
    p: &'a Probabilities<'a>,
    /// Each row's class, from 0.
    classes: &'a [usize],
    mass: &'a [f64],
    floors: Floors,
    /// For temperature scaling, each row's top log probability, and its true class's less that.
    tops: Vec<f64>,
    true_logs: Vec<f64>,
}

impl Problem<'_> {
    fn evaluate(
        &self,
        point: &[f64],
        without: Option<(&Folds, u32)>,
        runner: Runner,
    ) -> Result<Evaluation> {
        let mass = |i: usize| {
            if without.is_some_and(|(folds, fold)| folds.of_row[i] == fold) {
                0.0
            } else {
                self.mass[i]
            }
        };
        let len = self.mass.len();
        let parts = runner.chunks(len.div_ceil(BLOCK), 1, |chunk| {
            let mut sum = Evaluation::zero(point.len());
            for positions in blocks(chunk.start * BLOCK..len.min(chunk.end * BLOCK)) {
                runner.check()?;
                let mass = Array1::from_iter(positions.clone().map(mass));
                match self.method {
                    Method::Multinomial => self.add_multinomial(point, &positions, &mass, &mut sum),
                    _ => self.add_temperature(point[0], &positions, &mass, &mut sum),
                }
            }
            Ok(sum)
        })?;
        Ok(Evaluation::sum(point.len(), parts))
    }

    /// For each row, the totals of its tempered powers times their logs to the power 0, 1 and 2.
    fn tempered_sums(&self, sharpness: f64, positions: &Range<usize>) -> [[f64; BLOCK]; 3] {
        let [mut totals, mut firsts, mut seconds] = [[0.0; BLOCK]; 3];
        let tops = &self.tops[positions.clone()];
        vectorized(
            #[inline(always)]
            || {
                self.p.each_log(
                    positions,
                    self.floors.zero[0],
                    #[inline(always)]
                    |_, logs| {
                        let sums = totals.iter_mut().zip(&mut firsts).zip(&mut seconds);
                        for (((total, first), second), (&log, &top)) in
                            sums.zip(logs.iter().zip(tops))
                        {
                            let log = log - top;
                            let power = math::exp(sharpness * log);
                            (*total, *first, *second) =
                                (*total + power, *first + power * log, *second + power * log * log);
                        }
                    },
                );
            },
        );
        [totals, firsts, seconds]
    }

    /// The likelihood is concave in the sharpness, which is one over the temperature.
    fn add_temperature(
        &self,
        sharpness: f64,
        positions: &Range<usize>,
        mass: &Array1<f64>,
        sum: &mut Evaluation,
    ) {
        let [totals, firsts, seconds] = self.tempered_sums(sharpness, positions);
        for (i, (&mass, &own)) in mass.iter().zip(&self.true_logs[positions.clone()]).enumerate() {
            let mean = firsts[i] / totals[i];
            sum.value += mass * (sharpness * own - totals[i].ln());
            sum.gradient[0] += mass * (own - mean);
            sum.information[[0, 0]] += mass * (seconds[i] / totals[i] - mean * mean);
        }
    }

    fn add_multinomial(
        &self,
        point: &[f64],
        positions: &Range<usize>,
        mass: &Array1<f64>,
        sum: &mut Evaluation,
    ) {
        let features = self.p.log_ratios(positions, &self.floors);
        let fitted = softmax(&features, point);
        let (rows, classes) = features.dim();
        let mut residuals = -&fitted;
        for (i, &class) in self.classes[positions.clone()].iter().enumerate() {
            sum.value += mass[i] * fitted[[i, class]].ln();
            residuals[[i, class]] += 1.0;
        }
        let weighted = &features * &mass.view().insert_axis(Axis(1));
        sum.gradient +=
            &Array1::from_iter(residuals.slice_axis(Axis(1), (1..).into()).t().dot(&weighted));
        // The information is the blocks' diagonal less an outer product, each by matrix products.
        let spread = |of: &Array2<f64>| {
            Array2::from_shape_fn((rows, point.len()), |(i, k)| {
                fitted[[i, k / classes + 1]] * of[[i, k % classes]]
            })
        };
        let (plain, heavy) = (spread(&features), spread(&weighted));
        sum.information -= &heavy.t().dot(&plain);
        let diagonal = heavy.t().dot(&features);
        for first in (0..point.len()).step_by(classes) {
            let own = Slice::from(first..first + classes);
            let mut block = sum.information.slice_each_axis_mut(|_| own);
            block += &diagonal.slice_axis(Axis(0), own);
        }
    }

    fn solve(
        &self,
        start: Array1<f64>,
        tolerance: f64,
        without: Option<(&Folds, u32)>,
        runner: Runner,
    ) -> Result<Attempt<Maximum>> {
        let found = newton::maximize(start, tolerance, |point| match self.method {
            Method::Temperature if point[0] < 0.0 => {
                Ok(Evaluation { value: f64::NEG_INFINITY, ..Evaluation::zero(1) })
            }
            _ => self.evaluate(point, without, runner),
        })?;
        if self.method == Method::Multinomial
            || matches!(&found, Ok(maximum) if maximum.point[0] > 0.0)
        {
            return Ok(found);
        }
        // Where every class is equally likely, the likelihood shows what went wrong.
        let blind = self.evaluate(&[0.0], without, runner)?;
        Ok(Err(match blind.gradient[0] {
            _ if blind.information[[0, 0]] <= 1e-20 * self.mass.iter().sum::<f64>() => {
                Reason::ConstantPredictions
            }
            ..=0.0 => Reason::Backwards,
            _ => Reason::Separation,
        }))
    }

    fn map(&self, coefficients: Vec<f64>) -> Map {
        let reading = Reading::within((self.floors.zero[0], 1.0));
        Map { coefficients, corners: Vec::new(), reading, bounds: UNCERTAIN }
    }

    fn coefficients(&self, point: &Array1<f64>) -> Vec<f64> {
        match self.method {
            Method::Multinomial => point.to_vec(),
            _ => vec![1.0 / point[0]],
        }
    }

    fn errors(&self, full: &Maximum, observed: &Observed, runner: Runner) -> Result<Vec<f64>> {
        let (point, bread) = (full.point.to_vec(), full.information.inverse());
        let covariance = errors::covariance(observed, bread, runner, |rows, scores| {
            if self.method == Method::Temperature {
                let [totals, firsts, _] = self.tempered_sums(point[0], &rows);
                for (i, out) in scores.get_mut(0, rows.len()).iter_mut().enumerate() {
                    *out = self.true_logs[rows.start + i] - firsts[i] / totals[i];
                }
                return;
            }
            let features = self.p.log_ratios(&rows, &self.floors);
            let (fitted, classes) = (softmax(&features, &point), features.ncols());
            for j in 0..point.len() {
                let (class, feature) = (j / classes + 1, j % classes);
                for (i, out) in scores.get_mut(j, rows.len()).iter_mut().enumerate() {
                    let happened = f64::from(self.classes[rows.start + i] == class);
                    *out = (happened - fitted[[i, class]]) * features[[i, feature]];
                }
            }
        })?;
        let slope = if self.method == Method::Temperature { point[0].powi(-2) } else { 1.0 };
        Ok(covariance.diag().iter().map(|variance| slope * variance.sqrt()).collect())
    }
}

/// What one pass finds of each row.
#[derive(Clone, Copy)]
struct Facts {
    top_log: f64,
    /// The probability of the true class, and the least that is not zero.
    own: f64,
    least: f64,
    has_zero: bool,
}

fn facts(p: &Probabilities, classes: &[usize], runner: Runner) -> Result<Vec<Vec<Facts>>> {
    let as_given = &Floors::alike(0.0);
    runner.each(blocks(0..classes.len()), |positions| {
        let ([mut own, mut tops], [mut least, mut lowest]) = ([[0.0; BLOCK]; 2], [[1.0; BLOCK]; 2]);
        let classes = &classes[positions.clone()];
        vectorized(
            #[inline(always)]
            || {
                p.each_class(
                    &positions,
                    as_given,
                    #[inline(always)]
                    |class, p| {
                        for (i, (&p, &truth)) in p.iter().zip(classes).enumerate().take(BLOCK) {
                            own[i] = if truth == class { p } else { own[i] };
                            (lowest[i], tops[i]) = (smaller(p, lowest[i]), larger(p, tops[i]));
                            least[i] = smaller(if p > 0.0 { p } else { 1.0 }, least[i]);
                        }
                    },
                );
            },
        );
        let facts = |i: usize| Facts {
            top_log: math::ln(tops[i]),
            own: own[i],
            least: least[i],
            has_zero: lowest[i] == 0.0,
        };
        Ok((0..positions.len()).map(facts).collect())
    })
}

fn check(cases: &Cases, classes: &[usize], n_classes: usize, method: Method) -> Attempt<usize> {
    let dimension = if method == Method::Temperature { 1 } else { n_classes * (n_classes - 1) };
    require(cases.total_count() >= FEWEST_CASES.max(2.0 * dimension as f64), Reason::TooFewCases)?;
    let mut seen = vec![false; n_classes];
    classes.iter().for_each(|&class| seen[class] = true);
    let seen = seen.iter().filter(|&&seen| seen).count();
    require(seen > 1, Reason::OneOutcome)?;
    require(method == Method::Temperature || seen == n_classes, Reason::AbsentClass)?;
    Ok(dimension)
}

/// The outcomes of the `cases` are the numbers of their classes, from 1.
pub(in crate::recalibrate) fn recalibrate(
    cases: &Cases,
    p: &Probabilities,
    asked: Method,
    Wanted { folds, errors }: Wanted,
    runner: Runner,
) -> Result<Repaired> {
    let (len, n_classes) = (cases.len(), p.classes());
    let method = if asked == Method::Vector { Method::Temperature } else { asked };
    let classes = &memory::collect(cases.outcomes().iter().map(|&class| class as usize - 1))?;
    let mass = &runner.tabulate(len, |i| cases.mass(i))?;
    // Vector scaling's own passes are quicker, and finish the temperature.
    let rough = if asked == Method::Vector && len * n_classes > MANY_VALUES { 0.05 } else { 0.0 };
    let dimension = refuse!(check(cases, classes, n_classes, method), false);
    let facts = facts(p, classes, runner)?;
    let least = facts.iter().flatten().map(|row| row.least).fold(1.0, f64::min);
    let floors = match facts.iter().flatten().any(|row| row.has_zero) {
        true => {
            map::floors(least.min(1.0 / n_classes as f64), f64::min(1.0, 3.0 / n_classes as f64))
        }
        false => vec![least.min(f64::EPSILON)],
    };
    let fit = |floor: f64| {
        let fact = |i: usize| facts[i / BLOCK][i % BLOCK];
        let tops = runner.tabulate(len, |i| fact(i).top_log.max(math::ln(floor)))?;
        let true_logs = runner.tabulate(len, |i| math::ln(fact(i).own.max(floor)) - tops[i])?;
        // Far too sharp a start is on a flat of the likelihood, where Newton's steps are wild.
        let surprise = -math::dot(mass, &true_logs) / cases.total_mass();
        let sharpness = f64::min(1.0, (n_classes as f64).ln() / surprise.abs());
        let start = Array1::from_elem(
            dimension,
            if method == Method::Temperature { sharpness } else { 0.0 },
        );
        let problem =
            Problem { method, p, classes, mass, floors: Floors::alike(floor), tops, true_logs };
        let tolerance = newton::tolerance(len * n_classes).max(rough);
        let maximum = attempt!(problem.solve(start, tolerance, None, runner)?);
        let value = maximum.value;
        Ok(Ok(((problem, maximum), value)))
    };
    let (problem, full) = refuse!(map::choose(cases, &floors, fit)?, false);
    let scaling = || {
        let logs = Logs::new(p, problem.floors.zero[0], &problem.tops, runner)?;
        Scaling::new(cases, classes, logs, full.point[0], runner)
    };
    let scaling = (asked == Method::Vector).then(scaling).transpose()?;
    let fit = if let Some(scaling) = &scaling {
        let found = scaling.solve(&full, None, runner)?;
        let errors = errors.map(|observed| found.errors(observed, runner)).transpose()?;
        let fit = Recalibration::new(problem.map(found.coefficients()), errors.unwrap_or_default());
        Recalibration { prior: Some(found.prior), ..fit }
    } else {
        let errors = errors.map(|observed| problem.errors(&full, observed, runner)).transpose()?;
        Recalibration::new(
            problem.map(problem.coefficients(&full.point)),
            errors.unwrap_or_default(),
        )
    };
    let Some(folds) = folds else { return Ok(Ok(fit)) };

    let mut by_fold = Vec::new();
    for fold in 0..folds.count {
        let without = Some((folds, fold));
        let tolerance = fold_tolerance(len).max(rough);
        let maximum = problem.solve(full.point.clone(), tolerance, without, runner)?;
        let maximum = refuse!(maximum, true);
        let coefficients = match &scaling {
            Some(scaling) => scaling.solve(&maximum, without, runner)?.coefficients(),
            None => problem.coefficients(&maximum.point),
        };
        memory::push(&mut by_fold, problem.map(coefficients))?;
    }
    Ok(Ok(Recalibration { by_fold, ..fit }))
}
