//! Vector scaling: ηₖ = aₖ + sₖ (ln pₖ − c), where c is the mean log probability of the true class.
//!
//! The levels aₖ and scales sₖ have normal priors about their own means, so that without any spread
//! this is temperature scaling. The spreads are estimated (empirical Bayes), and the fit is the mode.
//!
//! Newton's method would take a pass of K² steps a row. So this is L-BFGS, which starts each step
//! from every class's own 2 × 2 information.

mod logs;
mod prior;

use std::collections::VecDeque;

use ndarray::{Array1, Array2};

use crate::data::keys::Partition;
use crate::data::{blocks, Cases};
use crate::fit::linear_algebra::Cholesky;
use crate::fit::newton::Maximum;
use crate::inference::bessel;
use crate::observed::Observed;
use crate::recalibrate::{errors, Folds};
use crate::{memory, Result, Runner};
use logs::ClassSums;
pub(super) use logs::Logs;
pub use prior::Prior;
use prior::Quadratic;

/// With more probabilities than this, a pass is dear, and the last digits are not worth one.
pub const MANY_VALUES: usize = 1_000_000;
const MOST_PASSES: usize = 200;
const REMEMBERED_STEPS: usize = 12;
/// With more classes, each one's standard errors leave out its small covariances with the others.
const MOST_JOINT_CLASSES: usize = 50;

pub struct Scaling<'a> {
    cases: &'a Cases<'a>,
    /// Each row's class, from 0.
    classes: &'a [usize],
    logs: Logs<'a>,
    /// The mass that tells as much as one independent case.
    unit: f64,
}

/// One fit, to all the cases or all but a fold. A point has each class's level and scale in turn.
pub struct Search<'a> {
    scaling: &'a Scaling<'a>,
    /// In independent cases.
    masses: Vec<f64>,
    total: f64,
    /// Each class's cases, and the total of their centred logs.
    seen: Array1<f64>,
    /// That of the scale which all classes share.
    shared_variance: f64,
    pub prior: Prior,
    here: Place,
}

/// A point, with the log-likelihood there and the sums for its derivatives.
#[derive(Default)]
struct Place {
    point: Array1<f64>,
    likelihood: f64,
    sums: Vec<ClassSums>,
}

/// The distances of the levels and of the scales from their means.
fn deviations(point: &Array1<f64>) -> Array1<f64> {
    let mean = |j: usize| point.iter().skip(j).step_by(2).sum::<f64>() / (point.len() / 2) as f64;
    let means = [mean(0), mean(1)];
    Array1::from_shape_fn(point.len(), |j| point[j] - means[j % 2])
}

fn tempered_point(classes: usize, sharpness: f64) -> Array1<f64> {
    Array1::from_shape_fn(2 * classes, |j| if j % 2 == 0 { 0.0 } else { sharpness })
}

impl<'a> Scaling<'a> {
    pub(super) fn new(
        cases: &'a Cases<'a>,
        classes: &'a [usize],
        logs: Logs<'a>,
        sharpness: f64,
        runner: Runner,
    ) -> Result<Self> {
        let squares: f64 = (0..cases.len()).map(|row| cases.mass(row) * cases.weight(row)).sum();
        let mut scaling = Scaling { cases, classes, logs, unit: squares / cases.total_mass() };
        scaling.unit *= scaling.cluster_effect(sharpness, runner)?;
        Ok(scaling)
    }

    /// The factor by which clusters raise the variance of the classes' residual counts.
    fn cluster_effect(&self, sharpness: f64, runner: Runner) -> Result<f64> {
        let (cases, size) = (self.cases, self.logs.classes);
        let Some(clusters) = &cases.clusters else { return Ok(1.0) };
        let cluster = |row: usize| clusters.codes[row] as usize;
        let members = Partition::new(cases.len(), clusters.count, cluster, |i| i as u32, runner)?;
        let (point, whole) = (tempered_point(size, sharpness).to_vec(), cases.total_mass());
        let [mut all, mut weighted, mut residuals] = [(); 3].map(|()| Array1::<f64>::zeros(size));
        let [mut alone, mut together, mut shares] = [0.0; 3];
        for cluster in 0..clusters.count {
            let (mut total, mut share) = (Array1::<f64>::zeros(size), 0.0);
            for row in members.get(cluster).iter().map(|&row| row as usize) {
                runner.check()?;
                self.logs.chances(row, &point, 0.0, residuals.as_slice_mut().expect("contiguous"));
                residuals[self.classes[row]] -= 1.0;
                alone += cases.mass(row) * cases.weight(row) * residuals.dot(&residuals);
                total.scaled_add(cases.mass(row), &residuals);
                share += cases.mass(row) / whole;
            }
            (together, shares) = (together + total.dot(&total), shares + share * share);
            weighted.scaled_add(share, &total);
            all += &total;
        }
        // What all clusters have in common is the model's error, and no noise.
        let about_mean = together - 2.0 * weighted.dot(&all) + shares * all.dot(&all);
        Ok((about_mean * bessel(clusters.count as f64) / alone).max(1.0))
    }

    /// `tempered` is the fit of the temperature to the same cases.
    pub(super) fn solve(
        &self,
        tempered: &Maximum,
        without: Option<(&Folds, u32)>,
        runner: Runner,
    ) -> Result<Search<'_>> {
        let (len, size, sharpness) = (self.cases.len(), self.logs.classes, tempered.point[0]);
        let is_used = |row: usize| without.is_none_or(|(folds, fold)| folds.of_row[row] != fold);
        let mass = |row| if is_used(row) { self.cases.mass(row) / self.unit } else { 0.0 };
        let (masses, mut seen) = (runner.tabulate(len, mass)?, Array1::<f64>::zeros(2 * size));
        for (row, (&class, mass)) in self.classes.iter().zip(&masses).enumerate() {
            seen[2 * class] += mass;
            seen[2 * class + 1] += mass * self.logs.get(row, class);
        }
        let total: f64 = masses.iter().sum();
        let centre = seen.iter().skip(1).step_by(2).sum::<f64>() / total;
        (0..size).for_each(|class| seen[2 * class + 1] -= centre * seen[2 * class]);
        let mut search = Search {
            scaling: self,
            masses,
            total,
            seen,
            shared_variance: tempered.information.inverse()[[0, 0]] * self.unit,
            prior: Prior::narrowest(centre, sharpness),
            here: Place::default(),
        };
        search.here = search.visit(tempered_point(size, sharpness), runner)?;
        // Twice the log-likelihood that may be left to gain: at 1e-3, a thirtieth of an error.
        let wanted = match without {
            _ if len * size <= MANY_VALUES => 0.0,
            None => 1e-3,
            Some(_) => 1e-3 * size as f64,
        };
        let last = f64::max(wanted, 1e-12 * search.total);
        // Large differences mislead the first estimate of the spreads, so it is made again.
        if let Some(prior) = search.estimate_prior() {
            search.prior = prior;
            search.climb(last.max(0.05 * size as f64), runner)?;
            search.prior = search.estimate_prior().unwrap_or(prior);
        }
        search.climb(last, runner)?;
        Ok(search)
    }
}

impl Search<'_> {
    fn visit(&self, point: Array1<f64>, runner: Runner) -> Result<Place> {
        let own = point.as_slice().expect("contiguous");
        let (total, sums) = self.scaling.logs.sums(own, self.prior.centre, &self.masses, runner)?;
        Ok(Place { likelihood: self.seen.dot(&point) - total, point, sums })
    }

    fn estimate_prior(&self) -> Option<Prior> {
        let (point, apart) = (&self.here.point, deviations(&self.here.point));
        let quadratic = |(k, sums): (usize, &ClassSums)| {
            let ([a, b], own) = ([apart[2 * k], apart[2 * k + 1]], sums.information);
            let score = |j| self.seen[2 * k + j] - sums.expected[j] + own[j] * a + own[j + 1] * b;
            Quadratic { score: [score(0), score(1)], information: own }
        };
        let classes: Vec<_> = self.here.sums.iter().enumerate().map(quadratic).collect();
        Prior::estimate(&classes, self.prior.centre, (point[1] - apart[1]).abs())
    }

    /// The log posterior and its gradient.
    fn posterior(&self, place: &Place) -> (f64, Array1<f64>) {
        let (apart, precisions) = (deviations(&place.point), self.prior.precisions());
        let pull = Array1::from_shape_fn(apart.len(), |j| precisions[j % 2] * apart[j]);
        let expected = Array1::from_iter(place.sums.iter().flat_map(|sums| sums.expected));
        (place.likelihood - pull.dot(&apart) / 2.0, &self.seen - expected - deviations(&pull))
    }

    /// About the inverse information times `vector`.
    fn precondition(&self, vector: &Array1<f64>, gradient: &Array1<f64>) -> Array1<f64> {
        let shared = self.shared_variance * vector.iter().skip(1).step_by(2).sum::<f64>();
        let vector = deviations(vector);
        let of_class = |(k, sums): (usize, &ClassSums)| {
            let [first, cross, second] = self.prior.posterior(sums.information).0;
            // A class that is seen r times too often needs a step of ln r, where Newton's is r − 1.
            let excess = first * gradient[2 * k] + cross * gradient[2 * k + 1];
            let damping = if excess > 1e-6 { excess.ln_1p() / excess } else { 1.0 };
            let [a, b] = [vector[2 * k], vector[2 * k + 1]].map(|x| x * damping);
            [first * a + cross * b, cross * a + second * b]
        };
        let own = Array1::from_iter(self.here.sums.iter().enumerate().flat_map(of_class));
        deviations(&own) + tempered_point(self.here.sums.len(), shared)
    }

    fn climb(&mut self, tolerance: f64, runner: Runner) -> Result<()> {
        // Each step, and the fall of the gradient along it.
        let mut history: VecDeque<[Array1<f64>; 2]> = VecDeque::new();
        let ((mut value, mut gradient), mut passes) = (self.posterior(&self.here), 0);
        while passes < MOST_PASSES {
            let (mut rest, mut weights) = (gradient.clone(), Vec::new());
            for [step, fall] in history.iter().rev() {
                weights.push(step.dot(&rest) / step.dot(fall));
                rest.scaled_add(-weights[weights.len() - 1], fall);
            }
            let mut next = self.precondition(&rest, &gradient);
            for ([step, fall], weight) in history.iter().zip(weights.iter().rev()) {
                next.scaled_add(weight - fall.dot(&next) / step.dot(fall), step);
            }
            if next.dot(&gradient) <= tolerance {
                break;
            }
            while passes < MOST_PASSES {
                passes += 1;
                let there = self.visit(&self.here.point + &next, runner)?;
                let (reached, slope) = self.posterior(&there);

                // Less is lost to rounding.
                if reached >= value - 1e-6 * self.total {
                    let fall = &gradient - &slope;
                    if next.dot(&fall) > 0.0 {
                        history.push_back([next, fall]);
                    }
                    history.drain(..history.len().saturating_sub(REMEMBERED_STEPS));
                    (self.here, value, gradient) = (there, reached, slope);
                    break;
                }
                next /= 3.0;
            }
        }
        Ok(())
    }

    /// Each class's bias and scale in turn, for η = bias + scale × ln p. The biases sum to zero.
    fn as_stored(&self, point: &Array1<f64>) -> Array1<f64> {
        let apart = deviations(point);
        Array1::from_shape_fn(point.len(), |j| match j % 2 {
            0 => apart[j] - self.prior.centre * apart[j + 1],
            _ => point[j],
        })
    }

    pub fn coefficients(&self) -> Vec<f64> {
        self.as_stored(&self.here.point).to_vec()
    }

    /// The posterior standard deviations of the coefficients, given the spreads.
    pub fn errors(&self, observed: &Observed, runner: Runner) -> Result<Vec<f64>> {
        let (size, centre) = (self.here.sums.len(), self.prior.centre);
        if size > MOST_JOINT_CLASSES {
            let of_class = |sums: &ClassSums| {
                let [first, cross, second] = self.prior.posterior(sums.information).0;
                let of_bias = first - 2.0 * centre * cross + centre * centre * second;
                [of_bias.sqrt(), (second + self.shared_variance).sqrt()]
            };
            return memory::collect(self.here.sums.iter().flat_map(of_class));
        }
        let precisions = self.prior.precisions();
        // The mean level changes no chance. Any precision will do to pin it down.
        let penalty = Array2::from_shape_fn((2 * size, 2 * size), |(i, j)| {
            let of_mean = f64::from(i % 2 == 1 && j % 2 == 1) / size as f64;
            precisions[i % 2] * (f64::from(i == j) - of_mean)
        });
        let mut information = penalty.clone();
        for (k, sums) in self.here.sums.iter().enumerate() {
            for (i, j) in [(0, 0), (1, 0), (0, 1), (1, 1)] {
                information[[2 * k + i, 2 * k + j]] += sums.information[i + j];
            }
        }
        let mut between = Array2::<f64>::zeros(information.raw_dim());
        for rows in blocks(0..observed.len()) {
            runner.check()?;
            let terms = self.terms(rows, |row, _, chance| self.masses[row].sqrt() * chance);
            between += &terms.t().dot(&terms);
        }
        for ((i, j), entry) in information.indexed_iter_mut() {
            *entry -= if i / 2 == j / 2 { 0.0 } else { between[[i, j]] };
        }
        let Some(bread) = Cholesky::new(&information).map(|sum| sum.inverse()) else {
            return Ok(Vec::new());
        };
        let covariance = if observed.cases.is_binomial() {
            bread
        } else {
            let filling = errors::of_scores(observed, 2 * size, runner, |rows, scores| {
                let residual = |row: usize, class, chance| {
                    (f64::from(self.scaling.classes[row] == class) - chance) / self.scaling.unit
                };
                for (j, own) in self.terms(rows.clone(), residual).columns().into_iter().enumerate()
                {
                    scores
                        .get_mut(j, rows.len())
                        .iter_mut()
                        .zip(own)
                        .for_each(|(out, x)| *out = *x);
                }
            })?;
            bread.dot(&(filling + penalty)).dot(&bread)
        };
        let mut contrasts = Array2::eye(2 * size);
        for mut column in contrasts.columns_mut() {
            column.assign(&self.as_stored(&column.to_owned()));
        }
        Ok(errors::of_contrasts(&contrasts, &covariance))
    }

    /// For each row and class, `factor(row, class, chance)` times 1 and times the centred log.
    fn terms(
        &self,
        rows: std::ops::Range<usize>,
        factor: impl Fn(usize, usize, f64) -> f64,
    ) -> Array2<f64> {
        let (logs, centre) = (&self.scaling.logs, self.prior.centre);
        let (point, mut chances) = (self.here.point.to_vec(), vec![0.0; logs.classes]);
        let mut terms = Array2::zeros((rows.len(), point.len()));
        for (row, mut out) in rows.zip(terms.rows_mut()) {
            logs.chances(row, &point, centre, &mut chances);
            for (class, &chance) in chances.iter().enumerate() {
                out[2 * class] = factor(row, class, chance);
                out[2 * class + 1] = out[2 * class] * (logs.get(row, class) - centre);
            }
        }
        terms
    }
}
