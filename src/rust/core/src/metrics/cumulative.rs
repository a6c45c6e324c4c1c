//! Tests on the running sum of y − p, in order of prediction, read at the ends of runs of ties.

use ndarray::Array2;
use rand::Rng;
use rand_distr::StandardNormal;

use super::{tail_share, Estimate, Found};
use crate::failure::attempt;
use crate::failure::{require, Attempt, Reason, FEWEST_CASES};
use crate::fit::linear_algebra::Cholesky;
use crate::inference::law::Law;
use crate::inference::total::{fixed_random, Random};
use crate::inference::{larger_skew, lone_skew, Structure};
use crate::ranked::Ranked;
use crate::strips::Strips;
use crate::variance::Covariance;
use crate::{memory, Result, Runner};

const SAMPLES: usize = 4000;
/// A path seen only at its steps falls short of each extreme by this much of a step (Siegmund).
const OVERSHOOT: f64 = 0.5826;

/// A path from the origin.
#[derive(Default)]
struct Path {
    low: f64,
    high: f64,
    /// The most that it falls, and rises, over any stretch.
    fall: f64,
    rise: f64,
}

impl Path {
    #[inline(always)]
    fn new(steps: impl Iterator<Item = f64>) -> Self {
        use crate::math::{larger, smaller};
        let (mut path, mut sum) = (Path::default(), 0.0);
        for step in steps {
            sum += step;
            (path.low, path.high) = (smaller(sum, path.low), larger(sum, path.high));
            (path.fall, path.rise) =
                (larger(path.high - sum, path.fall), larger(sum - path.low, path.rise));
        }
        path
    }

    /// Kuiper's range and Kolmogorov and Smirnov's largest distance.
    fn sizes(&self) -> [f64; 2] {
        [self.high - self.low, self.high.max(-self.low)]
    }

    /// Those in standard deviations. A path that falls for lack of large values also shows too
    /// little variance, so each move is judged by the variance that it would have if it were undone.
    fn standardized(&self, variance: f64, skew: f64) -> [f64; 2] {
        let size = |change: f64| match change {
            0.0 => 0.0,
            _ => change.abs() / (variance + (-change * skew).max(0.0)).sqrt(),
        };
        [size(-self.fall).max(size(self.rise)), size(self.low).max(size(self.high))]
    }
}

pub fn tests(ranked: &Ranked, runner: Runner) -> Result<Attempt<Found>> {
    let cases = &ranked.cases;
    attempt!(require(cases.total_count() >= FEWEST_CASES, Reason::TooFewCases));
    let (y, p) = (ranked.outcomes(), cases.predictions());
    if cases.outcome.is_real() {
        // Counts that are nearly all zero hide their variance, and the more so if a few cases carry
        // the weight.
        let seen = cases.weighting_moments(y);
        let has =
            |least: f64, size: f64| seen.events.sum * (size / seen.n) >= least.min(size / 2.0);
        attempt!(require(has(25.0, seen.n) && has(10.0, seen.kish_size()), Reason::TooFewEvents));
    }
    let is_binomial = cases.is_binomial();
    let (weighting, is_events) = (ranked.weighting(), cases.outcome.is_bernoulli());
    // The squares and cubes of the weighted residuals, and the squares that calibration implies.
    let (mut squares, mut cubes, mut implied, mut roughness) = (0.0, 0.0, 0.0, 0.0);
    // Σ w, Σ w² and Σ w³, and Σ w r² and Σ w r³, from which ignorable weights imply the same.
    let (mut weights, mut powers) = ([0.0; 3], [0.0; 2]);
    let path = Path::new(ranked.runs().map(|run| {
        let (mut step, mut variance) = (0.0, 0.0);
        for row in run {
            let (count, chance) = (cases.count(row), p[row] * (1.0 - p[row]));
            if is_binomial {
                (step, variance) = (step + count * (y[row] - p[row]), variance + count * chance);
                continue;
            }
            let (weight, own) = (cases.weight(row), ranked.stands_for(row) * (y[row] - p[row]));
            let (mass, residual) = (count * weight, weight * own);
            step += count * residual;
            variance += count * residual * residual;
            cubes += count * residual * residual * residual;
            weights = [
                weights[0] + mass,
                weights[1] + mass * weight,
                weights[2] + mass * weight * weight,
            ];
            powers = [powers[0] + mass * own * own, powers[1] + mass * own * own * own];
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
    let variance = squares.max(implied);
    let skew = lone_skew(skew, variance.sqrt());
    let mut found = path.standardized(variance, skew);
    let step = if variance > 0.0 { roughness / squares / variance.sqrt() } else { 0.0 };
    let step = if step.is_nan() { 0.0 } else { step };

    // A coarse path can't pass for Brownian motion.
    let is_coarse = variance > 0.0 && (step > 0.3 || (is_binomial && variance < 15.0));
    let mut simulated = [f64::NAN; 2];
    if cases.design().structure != Structure::Independent {
        (found, simulated) = under_design(ranked, variance / squares, skew, runner)?;
    } else if let Some(strips) = is_coarse.then(|| Strips::new(ranked, 200)).transpose()?.flatten()
    {
        let mut means = Vec::new();
        // Strips of numbers give only the shape of the noise.
        let sizes = if is_events {
            path.sizes()
        } else {
            found.map(|size| size * strips.variance_of_numbers().sqrt())
        };
        simulated = simulate(sizes, runner, |random| {
            strips.draw(random, &mut means);
            Path::new(
                (0..strips.len()).map(|k| strips.masses[k] * (means[k] - strips.predictions[k])),
            )
        })?;
    }
    let step = if is_coarse { 0.0 } else { step };
    let range = Law::BrownianRange { shortfall: 2.0 * OVERSHOOT * step, simulated: simulated[0] };
    let reach = Law::BrownianReach { shortfall: OVERSHOOT * step, simulated: simulated[1] };
    Ok(Ok(vec![
        ("kuiper", Ok(Estimate::new(found[0], f64::NAN, range))),
        ("kolmogorov_smirnov", Ok(Estimate::new(found[1], f64::NAN, reach))),
    ]))
}

/// The chances that a drawn path is as large as one of these `sizes`.
fn simulate(
    sizes: [f64; 2],
    runner: Runner,
    mut draw: impl FnMut(&mut Random) -> Path,
) -> Result<[f64; 2]> {
    let (random, mut tails) = (&mut fixed_random(), [1.0; 2]);
    for _ in 0..SAMPLES {
        runner.check()?;
        let drawn = draw(random).sizes();
        tails = std::array::from_fn(|k| tails[k] + tail_share(drawn[k], sizes[k]));
    }
    Ok(tails.map(|tail| tail / (SAMPLES + 1) as f64))
}

/// Strata and calibration tie the path's steps together. It is then read at the ends of a few
/// stretches, and set against normal steps with the survey's covariance times `inflation`.
fn under_design(
    ranked: &Ranked,
    inflation: f64,
    skew: f64,
    runner: Runner,
) -> Result<([f64; 2], [f64; 2])> {
    let (cases, y, p, ends) =
        (&ranked.cases, ranked.outcomes(), ranked.cases.predictions(), ranked.stretch_ends(25));
    let (mut influences, mut steps) = (memory::with_capacity(ends.len() * y.len())?, Vec::new());
    for (start, &end) in [0].iter().chain(&ends).zip(&ends) {
        let residual = |row| if (*start..end).contains(&row) { y[row] - p[row] } else { 0.0 };
        steps.push(
            (*start..end).map(|row| cases.mass(row) * ranked.stands_for(row) * residual(row)).sum(),
        );
        influences.extend(ranked.influences(residual)?);
    }
    let covariance = Covariance::of(cases, &influences)? * cases.design().inflation(inflation);
    let variance = covariance.diag().sum();
    let found = Path::new(steps.into_iter()).standardized(variance, skew);
    let regular = covariance / variance + Array2::<f64>::eye(ends.len()) * 1e-9;
    // Only a census has no variance, and there every gap is real.
    let Some(root) = Cholesky::new(&regular) else { return Ok((found, [f64::NAN; 2])) };
    let tails = simulate(found, runner, |random| {
        let noise = (0..ends.len()).map(|_| random.sample::<f64, _>(StandardNormal)).collect();
        Path::new(root.correlate(&noise).into_iter())
    })?;
    Ok((found, tails))
}
