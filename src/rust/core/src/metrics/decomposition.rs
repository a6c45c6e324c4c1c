//! The mean squared error as miscalibration − discrimination + uncertainty, by isotonic regression
//! (Dimitriadis, Gneiting and Jordan's CORP). For a rate it is the deviance, which the same fit minimizes.

mod cuts;
mod expected;

use super::scores::{Score, ScoreSums};
use super::{deviance, Estimate, Found};
use crate::curve::isotonic::{self, Pool};
use crate::data::{blocks, BLOCK, ONES};
use crate::inference::law::Law;

use crate::math::dot;
use crate::outcome::{Aim, Values};
use crate::ranked::Ranked;
use crate::runner::vectorized;
use crate::strips::Strips;
use crate::{Result, Runner};

/// How much less the squared error is about the pools' means than about the predictions.
fn improvement(pools: &[Pool], y: &[f64], p: &[f64], mass: impl Fn(usize) -> f64) -> f64 {
    let (mut sum, mut start) = (0.0, 0);
    for pool in pools {
        let fitted = pool.mean();
        sum += (start..pool.end)
            .map(|i| mass(i) * (fitted - p[i]) * (2.0 * y[i] - fitted - p[i]))
            .sum::<f64>();
        start = pool.end;
    }
    sum.max(0.0)
}

/// The three parts of the deviance, given the isotonic fit and the `mean` outcome.
fn of_deviance(
    ranked: &Ranked,
    pools: &[Pool],
    mean: f64,
    power: f64,
    runner: Runner,
) -> Result<[f64; 3]> {
    let y = ranked.outcomes();
    let sums = ScoreSums::new(&ranked.cases, y, (Score::Deviance, power), false, runner)?;
    let (means, mut own, mut uncertainty) = ([mean; BLOCK], [0.0; BLOCK], 0.0);
    vectorized(
        #[inline(always)]
        || {
            for rows in blocks(0..y.len()) {
                deviance::fill(&y[rows.clone()], &means, power, &mut own);
                let masses = ranked.masses().map_or(&ONES[..rows.len()], |all| &all[rows]);
                uncertainty += dot(masses, &own) / sums.weight();
            }
        },
    );
    let between = |pool: &Pool| pool.mass * deviance::of(pool.mean(), mean, power) / sums.weight();
    let discrimination: f64 = pools.iter().map(between).sum();
    Ok([(sums.mean() - uncertainty + discrimination).max(0.0), discrimination, uncertainty])
}

/// Miscalibration, discrimination and uncertainty.
pub fn decompose(ranked: &Ranked, details: bool, runner: Runner) -> Result<Found> {
    let cases = &ranked.cases;
    let (y, p, mass) = (ranked.outcomes(), cases.predictions(), ranked.cases.total_mass());
    let known = |row: usize| ranked.known_masses().map_or(1.0, |masses| masses[row]);
    let average = |term: &dyn Fn(usize) -> f64| {
        (0..p.len()).map(|row| cases.mass(row) * term(row)).sum::<f64>() / mass
    };
    let observed = || {
        let pools = isotonic::fit(ranked)?;
        let mean = pools.iter().map(|pool| pool.total).sum::<f64>() / mass;
        if let Some(power) = cases.outcome.power() {
            return of_deviance(ranked, &pools, mean, power, runner);
        }
        let between: f64 = pools.iter().map(|pool| pool.mass * (pool.mean() - mean).powi(2)).sum();
        let uncertainty = match cases.outcome.values() {
            Values::Real => average(&|row| (y[row] - mean).powi(2)),
            Values::Binary => mean * (1.0 - mean),
        };
        Ok([improvement(&pools, y, p, known) / mass, between / mass, uncertainty])
    };
    let expected = || {
        // The fit follows a few light events to the top, which takes the weights as they would fall.
        let aim = if cases.outcome.is_real() { Aim::Average } else { Aim::Tails };
        let Some(strips) =
            details.then(|| Strips::for_isotonic(ranked, aim)).transpose()?.flatten()
        else {
            return Ok([f64::NAN; 3]);
        };
        let miscalibration =
            expected::miscalibration(&strips, ranked.runs().count(), cases.outcome, runner)? / mass;
        if cases.outcome.is_real() {
            return Ok([miscalibration, f64::NAN, f64::NAN]);
        }
        let (mut mean, mut brier, mut noise) = (0.0, 0.0, 0.0);
        for (row, &p) in p.iter().enumerate() {
            let expected = cases.mass(row) * p;
            (mean, brier) = (mean + expected, brier + expected * (1.0 - p));
            noise += cases.weight(row) * expected * (1.0 - p);
        }
        let uncertainty = mean / mass * (1.0 - mean / mass) - noise / mass / mass;
        Ok([miscalibration, (miscalibration + uncertainty - brier / mass).max(0.0), uncertainty])
    };
    let (observed, expected) = runner.join(observed, expected)?;
    let names = ["miscalibration", "discrimination", "uncertainty"];
    Ok((0..3)
        .map(|k| (names[k], Ok(Estimate::new(observed[k], expected[k], Law::Unknown))))
        .collect())
}

#[cfg(test)]
mod tests;
