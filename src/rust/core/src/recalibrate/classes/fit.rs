//! Finding the parameters, by maximum likelihood.
//!
//! The repaired chance of class k is qₖ = exp(ηₖ) / Σⱼ exp(ηⱼ), and the fit maximizes Σ m ln q of the
//! true class. For temperature scaling ηₖ = s ln pₖ. For the multinomial fit η₁ = 0, and
//! ηₖ = aₖ + Σⱼ bₖⱼ ln(pⱼ / p₁).

use std::ops::Range;

use ndarray::{Array1, Array2, Axis, Slice};

use super::{apply, softmax, tempered, top_logs, Floors, Method, Probabilities};
use crate::data::{blocks, Cases, BLOCK};
use crate::failure::attempt;
use crate::failure::{require, Attempt, Reason};
use crate::fit::newton::{self, Evaluation, Maximum};
use crate::math::smaller;
use crate::recalibrate::map::{self, Map, Reading, UNCERTAIN};
use crate::recalibrate::refuse;
use crate::recalibrate::{fold_tolerance, Change, Folds, Recalibration, Repaired, FEWEST_CASES};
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
        let parts = runner.chunks(self.mass.len(), BLOCK, |chunk| {
            let mut sum = Evaluation::zero(point.len());
            for positions in blocks(chunk) {
                runner.check()?;
                let mass = Array1::from_iter(positions.clone().map(mass));
                match self.method {
                    Method::Temperature => {
                        self.add_temperature(point[0], &positions, &mass, &mut sum)
                    }
                    Method::Multinomial => self.add_multinomial(point, &positions, &mass, &mut sum),
                }
            }
            Ok(sum)
        })?;
        Ok(Evaluation::sum(point.len(), parts))
    }

    /// The likelihood is concave in the sharpness, which is one over the temperature.
    fn add_temperature(
        &self,
        sharpness: f64,
        positions: &Range<usize>,
        mass: &Array1<f64>,
        sum: &mut Evaluation,
    ) {
        let [mut totals, mut firsts, mut seconds] = [[0.0; BLOCK]; 3];
        let tops = &self.tops[positions.clone()];
        vectorized(
            #[inline(always)]
            || {
                self.p.each_class(
                    positions,
                    &self.floors,
                    #[inline(always)]
                    |_, p| {
                        let sums = totals.iter_mut().zip(&mut firsts).zip(&mut seconds);
                        for (((total, first), second), (&p, &top)) in sums.zip(p.iter().zip(tops)) {
                            let (power, log) = tempered(p, top, sharpness);
                            (*total, *first, *second) =
                                (*total + power, *first + power * log, *second + power * log * log);
                        }
                    },
                );
            },
        );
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

    fn map(&self, point: &Array1<f64>) -> Map {
        let coefficients = match self.method {
            Method::Temperature => vec![1.0 / point[0]],
            Method::Multinomial => point.to_vec(),
        };
        let reading = Reading::within((self.floors.zero[0], 1.0));
        Map { coefficients, corners: Vec::new(), reading, bounds: UNCERTAIN }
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
        let ([mut own, mut zeros], mut least) = ([[0.0; BLOCK]; 2], [1.0; BLOCK]);
        let classes = &classes[positions.clone()];
        let tops = vectorized(
            #[inline(always)]
            || {
                p.each_class(
                    &positions,
                    as_given,
                    #[inline(always)]
                    |class, p| {
                        for (i, (&p, &truth)) in p.iter().zip(classes).enumerate().take(BLOCK) {
                            own[i] = if truth == class { p } else { own[i] };
                            zeros[i] += f64::from(p == 0.0);
                            least[i] = smaller(if p > 0.0 { p } else { 1.0 }, least[i]);
                        }
                    },
                );
                top_logs(p, &positions, as_given)
            },
        );
        let facts = |(i, top_log)| Facts {
            top_log,
            own: own[i],
            least: least[i],
            has_zero: zeros[i] > 0.0,
        };
        Ok(tops.into_iter().enumerate().map(facts).collect())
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

/// The outcomes of the `cases` are the numbers of their classes, from 1. With `folds`, writes
/// the values to `out_of_fold`, class by class.
pub fn recalibrate(
    cases: &Cases,
    p: &Probabilities,
    method: Method,
    folds: Option<&Folds>,
    out_of_fold: &mut [f64],
    runner: Runner,
) -> Result<Repaired> {
    let (len, n_classes) = (cases.len(), p.classes());
    let classes = &memory::collect(cases.outcomes().iter().map(|&class| class as usize - 1))?;
    let mass = &runner.tabulate(len, |i| cases.mass(i))?;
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
        let maximum =
            attempt!(problem.solve(start, newton::tolerance(len * n_classes), None, runner)?);
        Ok(Ok(((problem, maximum.point), maximum.value)))
    };
    let (problem, full) = refuse!(map::choose(cases, &floors, fit)?, false);
    let map = problem.map(&full);
    let Some(folds) = folds else { return Ok(Ok(Recalibration { map, change: None })) };

    let mut by_fold = Vec::new();
    for fold in 0..folds.count {
        let maximum =
            problem.solve(full.clone(), fold_tolerance(len), Some((folds, fold)), runner)?;
        memory::push(&mut by_fold, problem.map(&refuse!(maximum, true).point))?;
    }
    apply(method, p, |i| &by_fold[folds.of_row[i] as usize], out_of_fold, runner)?;
    let (repaired, as_given) = (&*out_of_fold, &Floors::alike(0.0));
    let errors = runner.each(blocks(0..len), |positions| {
        let mut errors = vec![[0.0; 2]; positions.len()];
        p.each_class(&positions, as_given, |class, before| {
            let after = &repaired[class * len..][positions.clone()];
            for (i, (errors, &truth)) in
                errors.iter_mut().zip(&classes[positions.clone()]).enumerate()
            {
                let happened = f64::from(truth == class);
                *errors = [
                    errors[0] + (happened - before[i]).powi(2),
                    errors[1] + (happened - after[i]).powi(2),
                ];
            }
        });
        Ok(errors)
    })?;
    let change = Change::new(cases, &map, |i| errors[i / BLOCK][i % BLOCK])?;
    Ok(Ok(Recalibration { map, change: Some(change) }))
}
