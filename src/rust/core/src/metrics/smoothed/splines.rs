//! The distances from the diagonal of splines fitted to imagined samples.

use ndarray::Array2;

use super::logistic::{Logistic, Point};
use super::summaries::Summaries;
use super::SHARES;
use crate::fit::glm;
use crate::inference::Link;
use crate::math::{dot, single_larger};
use crate::model::{supported_df, Model, Solver};
use crate::runner::vectorized;
use crate::strips::batches::{combine_each, lanes, Batches, Lanes, LANES, ROUND};
use crate::strips::Strips;
use crate::{memory, Result, Runner};

/// With this variance in the number of events, one Newton step is all but the whole fit, and single
/// precision would begin to blur the next.
const LINEAR_FROM: f64 = 1e5;
/// Up to so many events, counts are refitted too.
const FEW_COUNTS: f64 = 1e3;

pub fn expected(
    model: &Model,
    strips: &Strips,
    df: usize,
    runner: Runner,
) -> Result<Option<[f64; 4]>> {
    let is_real = model.ranked.cases.outcome.is_real();
    let mut batches = Batches::new(strips, is_real)?;
    let mut summaries = Summaries::new(&strips.sizes, SHARES);
    let variances = strips.predictions.iter().zip(&strips.sizes).map(|(p, n)| n * p * (1.0 - p));
    if !is_real && variances.sum::<f64>() < LINEAR_FROM {
        refit((model, strips), df, 1.0, &mut batches, &mut summaries, runner)?;
    } else if strips.are_poisson() && dot(&strips.predictions, &strips.masses) < FEW_COUNTS {
        // Counts are events in trials so short that the logit is the logarithm.
        let trial = 1e-4 / strips.predictions[strips.len() - 1];
        refit((model, strips), df, trial, &mut batches, &mut summaries, runner)?;
        return Ok(Some(summaries.means().map(|mean| mean / trial)));
    } else {
        let Some(linearized) = Linearized::new(model, strips, df, batches.unit) else {
            return Ok(None);
        };
        let mut gaps = memory::filled([0.0; LANES], strips.len())?;
        for _ in 0..3 * ROUND {
            runner.check()?;
            batches.draw(&mut gaps);
            linearized.fit(&mut gaps);
            summaries.add(&gaps, LANES);
        }
    }
    Ok(Some(summaries.means().map(|mean| mean * batches.unit)))
}

/// The strips' predictions on the scale of the link. Those of 0 or 1 are at the ends of the curve.
fn positions(model: &Model, strips: &Strips) -> Vec<f64> {
    let (least, most) = (model.x[0], model.x[model.x.len() - 1]);
    strips.predictions.iter().map(|&p| model.link.apply(p).clamp(least, most)).collect()
}

/// [`glm::projection`] for the most degrees of freedom, up to `df`, that the strips can bear.
fn project(model: &Model, df: usize, x: &[f64], variances: &[f64]) -> Option<[Array2<f64>; 2]> {
    let project = |df| glm::projection(&model.spline_basis(df)?, x, variances).ok();
    (1..=df).rev().find_map(project).map(Into::into)
}

/// Fits each sample of events with as many degrees of freedom as its own events support. A `trial` is
/// the exposure that has one chance of an event, and 1 for cases.
fn refit(
    (model, strips): (&Model, &Strips),
    df: usize,
    trial: f64,
    batches: &mut Batches,
    summaries: &mut Summaries,
    runner: Runner,
) -> Result<()> {
    let x = positions(model, strips);
    let point = |k: usize| {
        let p = strips.predictions[k] * trial;
        let (sign, chance) = if p > 0.5 { (-1.0, 1.0 - p) } else { (1.0, p) };
        let trials = if strips.are_poisson() { strips.masses[k] / trial } else { strips.sizes[k] };
        let size = if chance > 0.0 { trials as f32 } else { 0.0 };
        let logit = (sign * (x[k] + trial.ln())) as f32;
        Point { sign: sign as f32, chance: chance as f32, logit, size }
    };
    let points: Vec<Point> = (0..strips.len()).map(point).collect();
    let sizes: Vec<f64> = points.iter().map(|point| f64::from(point.size)).collect();
    let is_exact = model.ranked.cases.is_binomial() || strips.are_poisson();
    let (unit, all) = ((batches.unit * trial) as f32, model.ranked.cases.total_count());
    let mut gaps = memory::filled([0.0; LANES], strips.len())?;
    // By degrees of freedom, each made when a sample first needs it.
    let mut fits: Vec<Option<Option<Logistic>>> = (0..=df).map(|_| None).collect();
    for _ in 0..rounds(&points) * ROUND {
        batches.draw(&mut gaps);
        gaps.iter_mut().for_each(|gaps| *gaps = lanes(|k| gaps[k] * unit));
        let dfs = informative(&points, &gaps, &strips.is_mixed, is_exact).map(|cases| {
            if cases > 0.0 {
                supported_df(df, f64::from(cases).min(all))
            } else {
                0
            }
        });
        for own in (1..=df).filter(|own| dfs.contains(own)) {
            let new = || Some(Logistic::new(&points, &project(model, own, &x, &sizes)?[1]));
            if let Some(fit) = fits[own].get_or_insert_with(new) {
                fit.add(&gaps, (0..LANES).filter(|&k| dfs[k] == own));
            }
        }
    }
    for fit in fits.iter().flatten().flatten() {
        runner.check()?;
        fit.fit(|gaps, count| summaries.add(gaps, count));
    }
    Ok(())
}

/// The fewer the events, the more the distances vary from sample to sample.
fn rounds(points: &[Point]) -> usize {
    let rarer: f32 = points.iter().map(|point| point.size * point.chance).sum();
    if rarer < 10.0 {
        3
    } else {
        2
    }
}

/// Each sample's cases with the rarer outcome, or zero if it has no fit: if its cases are too few,
/// or if one cut parts the events from the others.
fn informative(points: &[Point], gaps: &[Lanes], is_mixed: &[bool], is_exact: bool) -> Lanes {
    // Of events and of the others: their number, and how far they reach from the far end and from the
    // near end, counting from 1. Maxima need no masked stores, which some processors are slow at.
    let [mut counts, mut down, mut up] = [[[0.0; LANES]; 2]; 3];
    let places = points.len() as f32 + 1.0;
    vectorized(
        #[inline(always)]
        || {
            for (i, (point, gaps)) in points.iter().zip(gaps).enumerate() {
                let rarer = lanes(|k| point.size * (point.chance + point.sign * gaps[k]));
                let both = [rarer, lanes(|k| point.size - rarer[k])];
                // Within a mixed strip, events and others overlap.
                let (start, end) = (i as f32 + 1.0, i as f32 + if is_mixed[i] { 1.5 } else { 1.0 });
                let least = 1e-3 * point.size.min(100.0);
                for j in 0..2 {
                    let own = &both[j ^ usize::from(point.sign < 0.0)];
                    counts[j] = lanes(|k| counts[j][k] + own[k]);
                    let reach = |k: usize, place: f32| if own[k] > least { place } else { 0.0 };
                    down[j] = lanes(|k| single_larger(reach(k, places - start), down[j][k]));
                    up[j] = lanes(|k| single_larger(reach(k, end), up[j][k]));
                }
            }
        },
    );
    lanes(|k| {
        let overlap = up[0][k] + down[1][k] > places && up[1][k] + down[0][k] > places;
        let has_both = up[0][k] > 0.0 && up[1][k] > 0.0;
        // A strip of weighted cases is drawn as fewer, which part more easily than its own do.
        let has_fit = if is_exact { overlap } else { has_both };
        let fewer = counts[0][k].min(counts[1][k]).round().max(1.0);
        if has_fit {
            fewer
        } else {
            0.0
        }
    })
}

/// A spline fit to the strips, by one Newton step from the diagonal. For numbers that is the whole fit.
pub struct Linearized {
    /// For each coefficient, what each strip's gap adds to it.
    to_coefficients: Vec<f32>,
    /// For each strip, what each coefficient adds to its gap, and the bounds of that gap.
    to_gaps: Vec<f32>,
    bounds: Vec<[f32; 2]>,
}

impl Linearized {
    /// For gaps that are multiples of this `unit`.
    pub fn new(model: &Model, strips: &Strips, df: usize, unit: f64) -> Option<Self> {
        // Of the mean in the linear predictor
        let slope = |k: usize| match (model.link, strips.predictions[k]) {
            (Link::Logit, p) => p * (1.0 - p),
            (Link::Log, p) => p,
            _ => 1.0,
        };
        let steepest = (0..strips.len()).map(slope).fold(0.0, f64::max);
        let variances = Vec::from_iter((0..strips.len()).map(|k| slope(k) * strips.masses[k]));
        let df = model.supported_df(df, Solver::Regression);
        let [projection, design] = project(model, df, &positions(model, strips), &variances)?;
        let to_coefficient = |((_, k), x): ((_, usize), &f64)| x * strips.masses[k] * steepest;
        // On the link's own scale, the one step would overshoot where predictions are extreme.
        let to_gap = |((k, _), x): ((usize, _), &f64)| x * slope(k) / steepest;
        let (least, most) = model.ranked.cases.outcome.bounds();
        let bounds = |p: &f64| [least, most].map(|bound| ((bound - p) / unit) as f32);
        Some(Linearized {
            to_coefficients: projection.indexed_iter().map(|x| to_coefficient(x) as f32).collect(),
            to_gaps: design.indexed_iter().map(|x| to_gap(x) as f32).collect(),
            bounds: strips.predictions.iter().map(bounds).collect(),
        })
    }

    /// Replaces the samples' `gaps` from the predictions by those of their fits.
    pub fn fit(&self, gaps: &mut [Lanes]) {
        let mut coefficients = vec![[0.0; LANES]; self.to_gaps.len() / gaps.len()];
        vectorized(
            #[inline(always)]
            || {
                combine_each(&self.to_coefficients, gaps, &mut coefficients);
                combine_each(&self.to_gaps, &coefficients, gaps);
                for (gaps, &[least, most]) in gaps.iter_mut().zip(&self.bounds) {
                    *gaps = lanes(|k| -single_larger(-single_larger(gaps[k], least), -most));
                }
            },
        );
    }
}
