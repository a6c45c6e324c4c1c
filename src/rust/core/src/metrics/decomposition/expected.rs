//! The miscalibration of a calibrated model, times its mass.
//!
//! Strips hide some of the fit's steps, and the loss grows as the root of their width. Fitting strips
//! four times as wide measures it, and so gives the value for the distinct predictions themselves.

use std::ops::Range;

use super::cuts::{Cuts, Strip};
use crate::curve::isotonic::{self, Pool};
use crate::inference::total::fixed_random;
use crate::math::{self, dot, plus};
use crate::metrics::deviance;
use crate::outcome::Outcome;
use crate::strips::batches::{lanes, Batches, LANES, ROUND};
use crate::strips::Strips;
use crate::{memory, Result, Runner};

pub fn miscalibration(
    strips: &Strips,
    distinct: usize,
    outcome: Outcome,
    runner: Runner,
) -> Result<f64> {
    let extrapolation = 1.0 - (strips.len() as f64 / distinct as f64).sqrt();
    // A strip of one prediction hides nothing, and stays as it is.
    let runs = strips.is_mixed.chunk_by(|a, b| *a && *b).flat_map(|run| run.chunks(4));
    let wide = runs.scan(0, |end, run| {
        *end += run.len();
        Some(*end - run.len()..*end)
    });
    let wide = memory::collect(wide)?;
    let wide = (extrapolation > 0.0 && wide.len() < strips.len()).then_some(&wide[..]);
    // With more strips the fit has more steps, and varies less from sample to sample.
    let times = (30_000 / (distinct as f64).powf(0.6) as usize).clamp(80, 6000);
    let [fine, coarse] = match outcome.power() {
        Some(power) => of_deviance(strips, wide, (times, power), runner)?,
        None if strips.are_redrawn() => of_deviance(strips, wide, (times, 0.0), runner)?,
        None => of_squares(strips, wide, (times, outcome.is_real()), runner)?,
    };
    Ok(if wide.is_some() { fine + extrapolation * (fine - coarse) } else { fine })
}

/// For the strips and for the `wide` ones, as precisely as from so many independent samples.
fn of_squares(
    strips: &Strips,
    wide: Option<&[Range<usize>]>,
    (times, is_real): (usize, bool),
    runner: Runner,
) -> Result<[f64; 2]> {
    let mut batches = Batches::new(strips, is_real)?;
    let all = || strips.predictions.iter().zip(&strips.masses).zip(strips.spreads());
    let strays = |[sd, skew]: [f64; 2]| 4.0 * (sd + skew.abs());
    let leap = all().map(|((_, mass), spread)| mass * strays(spread)).fold(0.0, f64::max);
    let ends = all().flat_map(|((p, _), spread)| [-2.0, 2.0].map(|z| p + z * strays(spread)));
    let range = if is_real { math::extent(ends) } else { (0.0, 1.0) };
    let narrow = memory::collect(all().map(|((&prediction, &mass), [sd, _])| Strip {
        prediction,
        mass,
        variance: (mass * sd).powi(2),
    }))?;
    let join = |own: &Range<usize>| {
        let total = |term: fn(&Strip) -> f64| narrow[own.clone()].iter().map(term).sum::<f64>();
        let mass = total(|strip| strip.mass);
        let prediction = total(|strip| strip.mass * strip.prediction) / mass;
        Strip { prediction, mass, variance: total(|strip| strip.variance) }
    };
    let heaviest = math::range(&strips.masses).1;
    let cuts = |strips| Cuts::new(strips, range, leap, heaviest * batches.unit);
    let coarse = wide.map(|wide| cuts(memory::collect(wide.iter().map(join))?)).transpose()?;
    let fine = cuts(narrow)?;

    // The lattice halves the variance or better, unless a few strips or events make it all.
    let variances = strips.spreads().zip(&strips.sizes).map(|([sd, _], n)| (n * sd).powi(2));
    let gains =
        batches.are_even() && (is_real || variances.sum::<f64>() >= 5.0) && strips.len() > 4;
    let count = ROUND * times.div_ceil(if gains { 2 } else { 1 } * ROUND * LANES);
    let (mut residuals, mut sums) = (memory::filled([0.0; LANES], strips.len())?, [0.0; 2]);
    for batch in 0..count {
        runner.check()?;
        batches.draw(&mut residuals);
        for (gaps, mass) in residuals.iter_mut().zip(&strips.masses) {
            *gaps = lanes(|k| gaps[k] * (mass / heaviest) as f32);
        }
        // Each round has thresholds all across the cells.
        let share = ((batch % ROUND * (count / ROUND) + batch / ROUND) as f64 + 0.5) / count as f64;
        sums[0] += fine.saving(&residuals, share);
        if let Some((coarse, wide)) = coarse.as_ref().zip(wide) {
            for (joined, own) in wide.iter().enumerate() {
                let parts = residuals[own.clone()].iter();
                residuals[joined] = parts.fold([0.0; LANES], |a, b| lanes(|k| a[k] + b[k]));
            }
            sums[1] += coarse.saving(&residuals, share);
        }
    }
    Ok(sums.map(|sum| sum / count as f64))
}

/// The same for the deviance, whose weight on thresholds near zero has no bound, and for samples
/// whose masses vary.
fn of_deviance(
    strips: &Strips,
    wide: Option<&[Range<usize>]>,
    (times, power): (usize, f64),
    runner: Runner,
) -> Result<[f64; 2]> {
    let (wide, masses) = (wide.unwrap_or_default(), &strips.masses);
    let mean = |own: &Range<usize>| {
        let masses = &masses[own.clone()];
        dot(&strips.predictions[own.clone()], masses) / masses.iter().sum::<f64>()
    };
    let lines = [&strips.predictions, &wide.iter().map(mean).collect()]
        .map(|all| Vec::from_iter(all.iter().map(|&p| deviance::line(p, power))));
    let (random, mut pools, mut sums) = (&mut fixed_random(), Vec::new(), [0.0; 2]);
    let (mut narrow, mut joined) = (Vec::new(), Vec::new());
    for _ in 0..times {
        runner.check()?;
        narrow.clear();
        narrow.extend(strips.draw_totals(random));
        let join = |own: &Range<usize>| narrow[own.clone()].iter().copied().fold([0.0; 2], plus);
        joined.clear();
        joined.extend(wide.iter().map(join));
        for (k, drawn) in [&narrow, &joined].into_iter().enumerate() {
            isotonic::fit_totals(drawn, &mut pools)?;
            sums[k] += deviance_saved(&pools, drawn, &lines[k], power);
        }
    }
    Ok(sums.map(|sum| sum / times as f64))
}

/// How much less the deviance of strips with these totals and masses is about the pools' means than
/// about predictions with these `lines`.
fn deviance_saved(pools: &[Pool], drawn: &[[f64; 2]], lines: &[[f64; 2]], power: f64) -> f64 {
    let own = |pool: &Pool| {
        let [a, b] = deviance::line(pool.mean(), power);
        // Imagined totals may be negative.
        if pool.total > 0.0 {
            pool.mass * a - pool.total * b
        } else {
            0.0
        }
    };
    let before = lines.iter().zip(drawn).map(|([a, b], [total, mass])| mass * a - total * b);
    (before.sum::<f64>() - pools.iter().map(own).sum::<f64>()).max(0.0)
}
