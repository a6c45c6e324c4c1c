//! The distance between a calibration curve and the diagonal: its mean (ICI), median, 90th
//! percentile and maximum.

mod logistic;
mod splines;
mod summaries;

use super::{Estimate, Found, Request};
use crate::curve::{self, isotonic, lowess, Smoother};
use crate::failure::attempt;
use crate::failure::{require, Attempt, Reason};

use crate::inference::law::Law;
use crate::inference::total::fixed_random;

use crate::model::Model;
use crate::outcome::Aim;
use crate::ranked::{weighted_quantiles, Ranked};
use crate::strips::Strips;
use crate::{memory, Result, Runner};

const SAMPLES: usize = 600;
/// The quantiles that are reported.
const SHARES: [f64; 2] = [0.5, 0.9];

/// The curve at each row. A spline leaves predictions of 0 or 1 out of its fit, and reads them at
/// the ends of the curve.
fn fitted(model: &Model, smoother: Smoother, runner: Runner) -> Result<Attempt<Vec<f64>>> {
    let (ranked, p) = (model.ranked, model.ranked.cases.predictions());
    Ok(Ok(match smoother {
        Smoother::Spline { df, solver } => {
            let fit = attempt!(model.spline(df, solver, runner)?);
            let x = |row: usize| {
                model.x[row.clamp(model.rows.start, model.rows.end - 1) - model.rows.start]
            };
            let mut values = runner.tabulate(p.len(), x)?;
            runner.fill(&mut values, |_, values| {
                fit.predict(values);
                Ok(())
            })?;
            values
        }
        Smoother::Lowess => {
            attempt!(curve::check(ranked));
            let line = lowess::fit(ranked, runner)?;
            attempt!(require(!line.x.is_empty(), Reason::TooFewCases));
            runner.tabulate(p.len(), |row| line.at(p[row]))?
        }
        Smoother::Isotonic => {
            attempt!(curve::check(ranked));
            let pools = isotonic::fit(ranked)?;
            runner.tabulate(p.len(), |row| isotonic::value_at(&pools, row))?
        }
    }))
}

fn summarize(mut fitted: Vec<f64>, ranked: &Ranked) -> Result<[f64; 4]> {
    let (p, (least, most)) = (ranked.cases.predictions(), curve::limits(ranked.cases.outcome));
    fitted.iter_mut().zip(p).for_each(|(value, p)| *value = (value.clamp(least, most) - p).abs());
    let mut distances = fitted;
    let largest = distances.iter().copied().fold(0.0, crate::math::larger);
    let Some(masses) = ranked.masses() else {
        let mean = distances.iter().sum::<f64>() / p.len() as f64;
        let [median, ninetieth] = SHARES.map(|share| quantile(&mut distances, share));
        return Ok([mean, median, ninetieth, largest]);
    };
    let mean = crate::math::dot(masses, &distances) / ranked.cases.total_mass();
    let sized =
        distances.iter().enumerate().map(|(row, &d)| (d, ranked.rank(row + 1) - ranked.rank(row)));

    let mut values = near_quantiles(sized, ranked.rank(p.len()), SHARES)?;
    let [median, ninetieth] = weighted_quantiles(&mut values, SHARES)?;
    Ok([mean, median, ninetieth, largest])
}

/// Fewer values with the same quantiles at these `shares`. Those far from any are pooled by their
/// leading bits, so none may be negative. Their sizes add up to `cases`.
fn near_quantiles(
    values: impl ExactSizeIterator<Item = (f64, f64)> + Clone,
    cases: f64,
    shares: [f64; 2],
) -> Result<Vec<(f64, f64)>> {
    const SHIFT: u32 = 47;
    const CELLS: usize = 1 << (63 - SHIFT);
    if values.len() < CELLS {
        return memory::collect(values);
    }
    let (cell, mut sizes) =
        (|x: f64| (x.to_bits() >> SHIFT) as usize % CELLS, memory::filled(0.0, CELLS)?);
    values.clone().for_each(|(x, size)| sizes[cell(x)] += size);
    let (mut kept, mut is_near, mut below) = (Vec::new(), memory::filled(false, CELLS)?, 0.0);
    for (k, &size) in sizes.iter().enumerate().filter(|(_, &size)| size > 0.0) {
        is_near[k] =
            shares.iter().any(|share| (below - 3.0..below + size + 3.0).contains(&(share * cases)));
        if !is_near[k] {
            memory::push(&mut kept, (f64::from_bits((k as u64) << SHIFT), size))?;
        }
        below += size;
    }
    values
        .filter(|&(x, _)| is_near[cell(x)])
        .try_for_each(|value| memory::push(&mut kept, value))?;
    Ok(kept)
}

/// R's default quantile of values that are not negative, whose bits are in the same order.
fn quantile(values: &mut [f64], share: f64) -> f64 {
    let position = (values.len() - 1) as f64 * share;
    let (_, &mut below, above) =
        values.select_nth_unstable_by_key(position as usize, |v| v.to_bits());
    let next = above.iter().copied().reduce(crate::math::smaller).unwrap_or(below);
    below + position.fract() * (next - below)
}

pub fn distances(model: &Model, request: &Request, runner: Runner) -> Result<Attempt<Found>> {
    let (observed, expected) = runner.join(
        || {
            let curve = attempt!(fitted(model, request.smoother, runner)?);
            summarize(curve, model.ranked).map(Ok)
        },
        || Ok(if request.details { expected(model, request, runner)? } else { None }),
    )?;
    let (observed, expected) = (attempt!(observed), expected.unwrap_or([f64::NAN; 4]));
    let names = ["ici", "e50", "e90", "emax"];
    Ok(Ok((0..4)
        .map(|k| (names[k], Ok(Estimate::new(observed[k], expected[k], Law::Unknown))))
        .collect()))
}

/// The mean of the summaries over samples from a calibrated model.
fn expected(model: &Model, request: &Request, runner: Runner) -> Result<Option<[f64; 4]>> {
    let smoother = request.smoother;
    let cases = &model.ranked.cases;
    let strips = match smoother {
        Smoother::Isotonic => Strips::for_isotonic(model.ranked, Aim::Average)?,
        _ => Strips::new(model.ranked, 40)?,
    };
    let Some(strips) = strips.filter(|_| !model.x.is_empty()) else { return Ok(None) };
    if let Smoother::Spline { df, .. } = smoother {
        return splines::expected(model, &strips, df, runner);
    }
    let p = &strips.predictions;
    let (random, mut means) = (&mut fixed_random(), Vec::new());
    let template = Ranked::of_counts(cases.outcome, p, p, &strips.sizes)?;
    let (mut sums, mut samples) = ([0.0; 4], 0.0);
    for _ in 0..SAMPLES.min(300_000 / strips.len()).max(50) {
        runner.check()?;
        strips.draw(random, &mut means);
        let drawn = Ranked::of_counts(cases.outcome, p, &means, &strips.sizes)?;
        if let Ok(curve) = fitted(&Model::new(&drawn, runner.alone())?, smoother, runner.alone())? {
            let found = summarize(curve, &template)?;
            sums = std::array::from_fn(|k| sums[k] + found[k]);
            samples += 1.0;
        }
    }
    Ok(Some(sums.map(|sum| sum / samples)))
}

#[cfg(test)]
mod tests;
