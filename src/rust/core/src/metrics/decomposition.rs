//! The mean squared error as miscalibration − discrimination + uncertainty, by isotonic regression
//! (Dimitriadis, Gneiting and Jordan's CORP). For a rate it is the deviance, which the same fit minimizes.

use std::ops::Range;

use super::scores::{Score, ScoreSums};
use super::{deviance, Estimate, Found};
use crate::curve::isotonic::{self, Pool};
use crate::data::{blocks, BLOCK, ONES};
use crate::inference::law::Law;
use crate::inference::total::fixed_random;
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

/// The same for the deviance, given the `lines` of the predictions.
fn deviance_saved(
    pools: &[Pool],
    y: &[f64],
    lines: &[[f64; 2]],
    masses: &[f64],
    power: f64,
) -> f64 {
    let own = |pool: &Pool| {
        let [a, b] = deviance::line(pool.mean(), power);
        // Imagined totals may be negative.
        if pool.total > 0.0 {
            pool.mass * a - pool.total * b
        } else {
            0.0
        }
    };
    let before = lines.iter().zip(y).zip(masses).map(|(([a, b], y), mass)| mass * (a - y * b));
    (before.sum::<f64>() - pools.iter().map(own).sum::<f64>()).max(0.0)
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
        let Some(strips) =
            details.then(|| Strips::for_isotonic(ranked, Aim::Average)).transpose()?.flatten()
        else {
            return Ok([f64::NAN; 3]);
        };
        let miscalibration =
            expected_miscalibration(&strips, ranked.runs().count(), cases.outcome.power(), runner)?
                / mass;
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

/// Strips hide some of the fit's steps, and the loss grows as the root of their width. Fitting strips
/// four times as wide measures it, and so gives the value for the `distinct` predictions themselves.
fn expected_miscalibration(
    strips: &Strips,
    distinct: usize,
    power: Option<f64>,
    runner: Runner,
) -> Result<f64> {
    let extrapolation = 1.0 - (strips.len() as f64 / distinct as f64).sqrt();
    // A strip of one prediction hides nothing, and stays as it is.
    let mut end = 0;
    let lengths =
        strips.is_mixed.chunk_by(|a, b| *a && *b).flat_map(|run| run.chunks(4)).map(<[_]>::len);
    let wide: Vec<_> = lengths
        .map(|len| {
            end += len;
            end - len..end
        })
        .collect();
    let total = |means: &[f64], strip: &Range<usize>| {
        dot(&means[strip.clone()], &strips.masses[strip.clone()])
    };
    let wide_masses: Vec<f64> =
        wide.iter().map(|strip| strips.masses[strip.clone()].iter().sum()).collect();
    let widen = |means: &[f64]| -> Vec<f64> {
        wide.iter().zip(&wide_masses).map(|(strip, mass)| total(means, strip) / mass).collect()
    };
    let wide_predictions = widen(&strips.predictions);
    let mut pools = Vec::new();
    let lines_of = |predictions: &[f64]| -> Vec<[f64; 2]> {
        power
            .iter()
            .flat_map(|&power| predictions.iter().map(move |&p| deviance::line(p, power)))
            .collect()
    };
    let narrow = (&strips.predictions, &strips.masses, lines_of(&strips.predictions));
    let broad = (&wide_predictions, &wide_masses, lines_of(&wide_predictions));
    let mut score =
        |means: &[f64], (predictions, masses, lines): &(&Vec<f64>, &Vec<f64>, Vec<_>)| {
            isotonic::fit_means(means, masses, &mut pools)?;
            Ok(match power {
                Some(power) => deviance_saved(&pools, means, lines, masses, power),
                None => improvement(&pools, means, predictions, |strip| masses[strip]),
            }) as Result<f64>
        };
    // With more strips the fit has more steps, and varies less from sample to sample.
    let times = (30_000 / (distinct as f64).powf(0.6) as usize).clamp(80, 6000);
    let (random, mut means, mut sum) = (&mut fixed_random(), Vec::new(), 0.0);
    for _ in 0..times {
        runner.check()?;
        strips.draw(random, &mut means);
        let fine = score(&means, &narrow)?;
        sum += fine;
        if extrapolation > 0.0 {
            sum += extrapolation * (fine - score(&widen(&means), &broad)?);
        }
    }
    Ok(sum / times as f64)
}

#[cfg(test)]
mod tests;
