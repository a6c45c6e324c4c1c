//! Tests on the running sum of y − p, in order of prediction, read at the ends of runs of ties.

use super::{tail_share, Estimate};
use crate::calibrated::{fixed_random, Cells};
use crate::data::Outcome;
use crate::failure::{attempt, require, Attempt, Reason, FEWEST_CASES};
use crate::ranked::Ranked;
use crate::{Result, Runner};

const SAMPLES: usize = 4000;

/// Kuiper's range and Kolmogorov and Smirnov's largest distance, of a path from the origin.
fn statistics(steps: impl Iterator<Item = f64>) -> [f64; 2] {
    let sums = steps.scan(0.0, |sum, step| {
        *sum += step;
        Some(*sum)
    });
    let (low, high) = crate::data::profile::extent(std::iter::once(0.0).chain(sums));
    [high - low, high.max(-low)]
}

/// The two statistics, in standard deviations of the whole sum. `null_error` is the typical step in
/// those units. Where the path is too coarse to pass for Brownian motion, `if_calibrated` is the
/// p-value by simulation.
pub fn tests(ranked: &Ranked, runner: Runner) -> Result<Attempt<[Estimate; 2]>> {
    let cases = &ranked.cases;
    attempt!(require(cases.total_count() >= FEWEST_CASES, Reason::TooFewCases));
    let (y, p) = (cases.outcomes(), cases.predictions());
    let is_binomial = cases.outcome == Outcome::Events && cases.is_simple();
    if cases.outcome == Outcome::Numbers {
        // Counts that are nearly all zero hide their variance.
        let least = crate::data::profile::extent(y.iter().copied()).0;
        let others: f64 =
            (0..y.len()).filter(|&row| y[row] > least).map(|row| cases.count(row)).sum();
        attempt!(require(
            others >= f64::min(25.0, cases.total_count() / 2.0),
            Reason::TooFewEvents
        ));
    }
    let (mut variance, mut roughness) = (0.0, 0.0);
    let found = statistics(ranked.runs().map(|run| {
        let (mut step, mut step_variance) = (0.0, 0.0);
        for row in run {
            let square =
                if is_binomial { p[row] * (1.0 - p[row]) } else { (y[row] - p[row]).powi(2) };
            step += cases.mass(row) * (y[row] - p[row]);
            step_variance += cases.mass(row) * cases.weight(row) * square;
        }
        variance += step_variance;
        roughness += step_variance * step_variance.sqrt();
        step
    }));
    let sd = variance.sqrt();
    let null_error = if sd > 0.0 { roughness / variance / sd } else { 0.0 };
    let standardized = |value: f64| if value == 0.0 { 0.0 } else { value / sd };
    let mut estimates =
        found.map(|value| Estimate { null_error, ..Estimate::new(standardized(value)) });

    if sd > 0.0 && (null_error > 0.3 || (is_binomial && variance < 15.0)) {
        if let Some(cells) = Cells::new(ranked, 200)? {
            let (random, mut means, mut tails) = (&mut fixed_random(), Vec::new(), [1.0; 2]);
            for _ in 0..SAMPLES {
                runner.check()?;
                cells.draw(random, &mut means);
                let drawn = statistics(
                    (0..cells.len()).map(|k| cells.masses[k] * (means[k] - cells.predictions[k])),
                );
                tails = std::array::from_fn(|k| tails[k] + tail_share(drawn[k], found[k]));
            }
            for (estimate, tail) in estimates.iter_mut().zip(tails) {
                estimate.if_calibrated = tail / (SAMPLES + 1) as f64;
            }
        }
    }
    Ok(Ok(estimates))
}
