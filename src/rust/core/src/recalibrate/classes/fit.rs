//! Finding the parameters, by maximum likelihood.

use std::ops::Range;

use ndarray::{Array1, Array2, Axis, Slice};

use super::{apply, softmax, tempered, top_logs, Method, Probabilities};
use crate::data::{Cases, BLOCK};
use crate::failure::{require, Attempt, Reason};
use crate::fit::newton::{self, Evaluation};
use crate::recalibrate::{fold_tolerance, refuse, Folds, Outcome, Recalibration, FEWEST_CASES};
use crate::runner::vectorized;
use crate::{math, memory, Result, Runner};

struct Problem<'a> {
    method: Method,
    p: &'a Probabilities<'a>,
    /// Each row's class, from 0.
    classes: Vec<usize>,
    /// Zero for the rows that are left out.
    mass: Vec<f64>,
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
            for positions in self.p.blocks(chunk) {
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
        let features = self.p.log_ratios(positions);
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
    ) -> Result<Attempt<Array1<f64>>> {
        let found = newton::maximize(start, tolerance, |point| match self.method {
            Method::Temperature if point[0] < 0.0 => {
                Ok(Evaluation { value: f64::NEG_INFINITY, ..Evaluation::zero(1) })
            }
            _ => self.evaluate(point, without, runner),
        })?;
        let found = found.map(|maximum| maximum.point);
        // No temperature helps predictions that are worse than a blind guess.
        let is_suspect =
            self.method == Method::Temperature && !matches!(&found, Ok(point) if point[0] > 0.0);
        if is_suspect && self.evaluate(&[0.0], without, runner)?.gradient[0] <= 0.0 {
            return Ok(Err(Reason::Backwards));
        }
        Ok(found)
    }

    fn parameters(&self, point: &Array1<f64>) -> Vec<f64> {
        match self.method {
            Method::Temperature => vec![1.0 / point[0]],
            Method::Multinomial => point.to_vec(),
        }
    }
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
) -> Result<Outcome> {
    let (len, n_classes) = (cases.len(), p.classes());
    let classes = memory::collect(cases.outcomes().iter().map(|&class| class as usize - 1))?;
    // Each row's top log probability, its true class's probability, and whether any is zero.
    let facts = runner.each(p.blocks(0..len), |positions| {
        let mut facts: Vec<_> =
            top_logs(p, &positions).into_iter().map(|top| (top, 0.0, false)).collect();
        p.each_class(&positions, |class, p| {
            for ((fact, &p), &own) in facts.iter_mut().zip(p).zip(&classes[positions.clone()]) {
                (fact.1, fact.2) = (if own == class { p } else { fact.1 }, fact.2 | (p == 0.0));
            }
        });
        Ok(facts)
    })?;
    let fact = |i: usize| facts[i / BLOCK][i % BLOCK];
    let is_used = |i: usize| fact(i).1 > 0.0 && (method == Method::Temperature || !fact(i).2);
    let count = |test: &dyn Fn(usize) -> bool| {
        (0..len).filter(|&i| test(i)).map(|i| cases.count(i)).sum::<f64>()
    };
    let dimension = if method == Method::Temperature { 1 } else { n_classes * (n_classes - 1) };
    refuse!(
        require(count(&is_used) >= FEWEST_CASES.max(2.0 * dimension as f64), Reason::TooFewCases),
        false
    );
    let mut seen = vec![false; n_classes];
    (0..len).filter(|&i| is_used(i)).for_each(|i| seen[classes[i]] = true);
    let seen = seen.iter().filter(|&&seen| seen).count();
    refuse!(require(seen > 1, Reason::OneOutcome), false);
    refuse!(
        require(method == Method::Temperature || seen == n_classes, Reason::AbsentClass),
        false
    );

    let problem = Problem {
        method,
        p,
        mass: runner.tabulate(len, |i| if is_used(i) { cases.mass(i) } else { 0.0 })?,
        tops: runner.tabulate(len, |i| fact(i).0)?,
        true_logs: runner.tabulate(len, |i| tempered(fact(i).1, fact(i).0, 1.0).1)?,
        classes,
    };
    // Far too sharp a start is on a flat of the likelihood, where Newton's steps are wild.
    let surprise = -math::dot(&problem.mass, &problem.true_logs) / cases.total_mass();
    let sharpness = f64::min(1.0, (n_classes as f64).ln() / surprise.abs());
    let start =
        Array1::from_elem(dimension, if method == Method::Temperature { sharpness } else { 0.0 });
    let full =
        refuse!(problem.solve(start, newton::tolerance(len * n_classes), None, runner)?, false);
    let mut result = Recalibration {
        parameters: problem.parameters(&full),

        certain: [count(&|i| !is_used(i)), count(&|i| fact(i).1 == 0.0)],
        squared_errors: [f64::NAN; 2],
        mass: cases.total_mass(),
    };
    let Some(folds) = folds else { return Ok(Ok(result)) };

    let mut by_fold = Vec::new();
    for fold in 0..folds.count {
        let point =
            problem.solve(full.clone(), fold_tolerance(len), Some((folds, fold)), runner)?;
        memory::push(&mut by_fold, problem.parameters(&refuse!(point, true)))?;
    }

    apply(method, p, |i| &by_fold[folds.of_row[i] as usize], out_of_fold, runner)?;
    let errors = runner.each(
        out_of_fold.chunks(len).zip(p.columns).enumerate(),
        |(class, (after, before))| {
            let error = |values: &[f64]| -> f64 {
                let miss = |i: usize| f64::from(u8::from(problem.classes[i] == class)) - values[i];
                (0..len).map(|i| cases.mass(i) * miss(i) * miss(i)).sum()
            };
            Ok([error(before.read(&p.rows, &mut memory::with_capacity(len)?)), error(after)])
        },
    )?;
    result.squared_errors =
        errors.iter().fold([0.0; 2], |sum, error| [sum[0] + error[0], sum[1] + error[1]]);
    Ok(Ok(result))
}
