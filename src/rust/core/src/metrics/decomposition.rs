//! The mean squared error as miscalibration − discrimination + uncertainty, by isotonic regression
//! (Dimitriadis, Gneiting and Jordan's CORP).

use std::ops::Range;

use super::{Estimate, Found};
use crate::calibrated::{fixed_random, Aim, Cells};
use crate::curve::isotonic::{self, Pool};
use crate::data::Outcome;
use crate::law::Law;
use crate::math::dot;
use crate::ranked::Ranked;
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
        let between: f64 = pools.iter().map(|pool| pool.mass * (pool.mean() - mean).powi(2)).sum();
        let uncertainty = match cases.outcome {
            Outcome::Numbers => average(&|row| (y[row] - mean).powi(2)),
            _ => mean * (1.0 - mean),
        };
        Ok([improvement(&pools, y, p, known) / mass, between / mass, uncertainty])
    };
    let expected = || {
        let Some(cells) =
            details.then(|| Cells::for_isotonic(ranked, Aim::Average)).transpose()?.flatten()
        else {
            return Ok([f64::NAN; 3]);
        };
        let miscalibration = expected_miscalibration(&cells, ranked.runs().count(), runner)? / mass;
        if cases.outcome == Outcome::Numbers {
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

/// Cells hide some of the fit's steps, and the loss grows as the root of their width. Fitting cells
/// four times as wide measures it, and so gives the value for the `distinct` predictions themselves.
fn expected_miscalibration(cells: &Cells, distinct: usize, runner: Runner) -> Result<f64> {
    let extrapolation = 1.0 - (cells.len() as f64 / distinct as f64).sqrt();
    // A cell of one prediction hides nothing, and stays as it is.
    let mut end = 0;
    let lengths =
        cells.is_mixed.chunk_by(|a, b| *a && *b).flat_map(|run| run.chunks(4)).map(<[_]>::len);
    let wide: Vec<_> = lengths
        .map(|len| {
            end += len;
            end - len..end
        })
        .collect();
    let total =
        |means: &[f64], cell: &Range<usize>| dot(&means[cell.clone()], &cells.masses[cell.clone()]);
    let wide_masses: Vec<f64> =
        wide.iter().map(|cell| cells.masses[cell.clone()].iter().sum()).collect();
    let widen = |means: &[f64]| -> Vec<f64> {
        wide.iter().zip(&wide_masses).map(|(cell, mass)| total(means, cell) / mass).collect()
    };
    let wide_predictions = widen(&cells.predictions);
    let mut pools = Vec::new();
    let mut score = |means: &[f64], predictions: &[f64], masses: &[f64]| -> Result<f64> {
        isotonic::fit_means(means, masses, &mut pools)?;
        Ok(improvement(&pools, means, predictions, |cell| masses[cell]))
    };
    // With more cells the fit has more steps, and varies less from sample to sample.
    let times = (30_000 / (distinct as f64).powf(0.6) as usize).clamp(80, 6000);
    let (random, mut means, mut sum) = (&mut fixed_random(), Vec::new(), 0.0);
    for _ in 0..times {
        runner.check()?;
        cells.draw(random, &mut means);
        let fine = score(&means, &cells.predictions, &cells.masses)?;
        sum += fine;
        if extrapolation > 0.0 {
            sum += extrapolation * (fine - score(&widen(&means), &wide_predictions, &wide_masses)?);
        }
    }
    Ok(sum / times as f64)
}
