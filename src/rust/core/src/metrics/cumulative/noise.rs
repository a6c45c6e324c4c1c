//! How far a calibrated model's running sum strays.

use super::course::Course;
use super::draws::{self, Draws};
use super::path::Path;
use crate::failure::{attempt, require, Attempt, Reason, FEWEST_CASES};
use crate::inference::{larger_skew, lone_skew, Structure};
use crate::math::plus;
use crate::metrics::tail_share;
use crate::strips::Strips;
use crate::{memory, Result, Runner};

/// A path seen only at its steps falls short of each extreme by this much of a step (Siegmund).
pub const OVERSHOOT: f64 = 0.5826;

pub struct Noise {
    path: Path,
    /// The variance of the whole sum, and its third cumulant over that.
    variance: f64,
    skew: f64,
    /// The variance that the sum would have if the cases were independent.
    pub independent_variance: f64,
    /// A typical step, in standard deviations of the sum. Zero for a coarse path.
    pub step: f64,
    /// Given if the path can't pass for Brownian motion.
    draws: Option<Draws>,
}

/// What one pass along the course finds.
struct Walk {
    path: Path,
    /// The sum of the steps' variances as the residuals show them, and of those to the power 3/2.
    squares: f64,
    roughness: f64,
    /// No less than calibration implies.
    variance: f64,
    skew: f64,
}

impl Noise {
    pub fn new(course: &Course, runner: Runner) -> Result<Attempt<Self>> {
        attempt!(check(course));
        let (cases, Walk { path, squares, roughness, variance, skew }) =
            (course.cases(), walk(course));
        // Brownian motion stands in only where no path can be drawn, and then for every step.
        let stratified =
            course.ranked.filter(|_| cases.design().structure == Structure::Stratified);
        let finest =
            stratified.map_or(roughness, |ranked| walk(&Course::by_ties(ranked)).roughness);
        let step = if variance > 0.0 { finest / squares / variance.sqrt() } else { 0.0 };
        let step = if step.is_nan() { 0.0 } else { step };
        let is_coarse = variance > 0.0 && (step > 0.3 || (cases.is_binomial() && variance < 15.0));
        let mut noise = Noise {
            path,
            variance,
            skew: lone_skew(skew, variance.sqrt()),
            independent_variance: variance,
            step: if is_coarse { 0.0 } else { step },
            draws: None,
        };
        let is_dependent = cases.design().structure != Structure::Independent;
        if is_dependent || (is_coarse && course.ranked.is_none() && !cases.is_binomial()) {
            let inflation = cases.design().inflation(variance / squares);
            (noise.variance, noise.draws) =
                draws::of_normal_steps(course, inflation, roughness, runner)?;
        } else if let (true, Some(ranked)) = (is_coarse, course.ranked) {
            let draw = |strips| draws::of_strips(&strips, course, variance, runner);
            noise.draws = Strips::new(ranked, 200)?.map(draw).transpose()?;
        } else if is_coarse {
            noise.draws = Some(draws::of_events(course, variance, runner)?);
        }
        Ok(Ok(noise))
    }

    /// Kuiper's statistic, and Kolmogorov and Smirnov's.
    pub fn sizes(&self) -> [f64; 2] {
        self.path.standardized(self.variance, self.skew)
    }

    /// The skew that the draws do not have themselves.
    fn skew_beyond_draws(&self) -> f64 {
        if self.draws.as_ref().is_some_and(|draws| draws.are_skewed) {
            0.0
        } else {
            self.skew
        }
    }

    /// The chances that a drawn path is as large, or NaN if none was drawn.
    pub fn simulated_tails(&self) -> [f64; 2] {
        let Some(Draws { sizes: drawn, .. }) = &self.draws else { return [f64::NAN; 2] };
        let sizes = self.path.standardized(self.variance, self.skew_beyond_draws());
        [0, 1].map(|k| {
            let beyond: f64 = drawn.iter().map(|drawn| tail_share(drawn[k], sizes[k])).sum();
            (1.0 + beyond) / (drawn.len() + 1) as f64
        })
    }

    /// The limits that a calibrated model's sum passes with the chance `tail`, as Brownian motion
    /// passes `reach`.
    pub fn band(&self, tail: f64, reach: f64) -> Result<[f64; 2]> {
        let critical = match &self.draws {
            Some(draws) => {
                let mut sizes = memory::collect(draws.sizes.iter().map(|sizes| sizes[1]))?;
                sizes.sort_unstable_by(|a, b| b.total_cmp(a));
                match ((tail * (sizes.len() + 1) as f64) as usize).checked_sub(1) {
                    // A discrete path may lie just on its limit.
                    Some(rank) => sizes[rank.min(sizes.len() - 1)] * (1.0 + 1e-9),
                    None => sizes[0].max(reach),
                }
            }
            None => (reach - OVERSHOOT * self.step).max(0.0),
        };
        // The d that solves d² = critical² (variance + max(−d skew, 0)), on each side.
        Ok([-1.0, 1.0].map(|side: f64| {
            let lean = critical * critical * (-side * self.skew_beyond_draws()).max(0.0) / 2.0;
            side * (lean + lean.hypot(critical * self.variance.sqrt()))
        }))
    }

    pub fn leaves(&self, [low, high]: [f64; 2]) -> bool {
        self.path.low < low || self.path.high > high
    }
}

fn check(course: &Course) -> Attempt<()> {
    let cases = course.cases();
    course.check_followed()?;
    require(cases.total_count() >= FEWEST_CASES, Reason::TooFewCases)?;
    if !cases.outcome.is_real() {
        return Ok(());
    }
    // Counts that are nearly all zero hide their variance, and the more so if a few cases carry
    // the weight.
    let seen = cases.weighting_moments(course.observed.outcomes());
    let has = |least: f64, size: f64| seen.events.sum * (size / seen.n) >= least.min(size / 2.0);
    require(has(25.0, seen.n) && has(10.0, seen.kish_size()), Reason::TooFewEvents)
}

fn walk(course: &Course) -> Walk {
    let (cases, residual_of) = (course.cases(), course.residuals());
    let (y, p, is_binomial) =
        (course.observed.outcomes(), cases.predictions(), cases.is_binomial());
    let (weighting, is_events) = (course.observed.weighting(), cases.outcome.is_bernoulli());
    // The squares and cubes of the weighted residuals, and the squares that calibration implies.
    let (mut squares, mut cubes, mut implied, mut roughness) = (0.0, 0.0, 0.0, 0.0);
    // Σ w, Σ w² and Σ w³, and Σ w r² and Σ w r³, from which ignorable weights imply the same.
    let (mut weights, mut powers, sampling) = ([0.0; 3], [0.0; 2], cases.sampling_weight());
    let path = Path::new(course.runs().map(|run| {
        let (mut step, mut variance) = (0.0, 0.0);
        for row in run {
            let (count, chance) = (cases.count(row), p[row] * (1.0 - p[row]));
            if is_binomial {
                (step, variance) = (step + count * (y[row] - p[row]), variance + count * chance);
                continue;
            }
            let (weight, own) = (cases.weight(row), residual_of(row));
            let (mass, residual) = (count * weight, weight * own);
            step += count * residual;
            variance += count * residual * residual;
            cubes += count * residual * residual * residual;
            let (sampled, total) = (sampling(row), residual / sampling(row));
            weights = plus(weights, [mass, mass * sampled, mass * sampled * sampled]);
            powers = plus(powers, [mass * own * total, mass * own * total * total]);
            if is_events {
                implied +=
                    cases.mass(row) * chance * weighting.typical(cases.weight(row)).at(p[row]);
            }
        }
        squares += variance;
        roughness += variance * variance.sqrt();
        step
    }));
    let mut skew = cubes / squares;
    if weighting.is_ignorable() && !is_events {
        implied = powers[0] * weights[1] / weights[0];
        skew = larger_skew(powers[1] / powers[0] * weights[2] / weights[1], skew);
    }
    Walk { path, squares, roughness, variance: squares.max(implied), skew }
}
