//! Running sums as a calibrated model would produce them, where Brownian motion will not do.

use std::ops::Range;

use ndarray::Array2;
use rand::Rng;
use rand_distr::{ChiSquared, StandardNormal};

use super::course::{Course, SURVEY_STRETCHES};
use super::noise::OVERSHOOT;
use super::path::Path;
use super::track::Track;
use crate::data::keys::Partition;
use crate::data::Clusters;
use crate::fit::linear_algebra::Cholesky;
use crate::inference::total::{fixed_random, Random, Total};
use crate::inference::Structure;
use crate::math::plus;
use crate::outcome::Outcome;
use crate::strips::Strips;
use crate::variance::{Covariance, Linearizer, Term};
use crate::{memory, Result, Runner};

const SAMPLES: usize = 4000;

pub struct Draws {
    /// Each path's range and largest distance, in standard deviations of the sum.
    pub sizes: Vec<[f64; 2]>,
    /// Whether they have the outcomes' own skew, so that the path needs no allowance for it.
    pub are_skewed: bool,
}

/// Each path has this `variance`, and falls short of its extremes by `shortfall`.
fn simulate(
    variance: f64,
    shortfall: f64,
    runner: Runner,
    mut draw: impl FnMut(&mut Random) -> Path,
) -> Result<Vec<[f64; 2]>> {
    let (random, mut sizes) = (&mut fixed_random(), memory::with_capacity(SAMPLES)?);
    for _ in 0..SAMPLES {
        runner.check()?;
        let [range, reach] = draw(random).sizes();
        sizes.push([range + 2.0 * shortfall, reach + shortfall].map(|size| size / variance.sqrt()));
    }
    Ok(sizes)
}

/// In order of prediction.
pub fn of_strips(
    strips: &Strips,
    outcome: Outcome,
    variance: f64,
    runner: Runner,
) -> Result<Draws> {
    // Strips of numbers give only the shape of the noise.
    let are_skewed = outcome.is_bernoulli();
    let variance = if are_skewed { variance } else { strips.variance_of_numbers() };
    let mut means = Vec::new();
    let sizes = simulate(variance, 0.0, runner, |random| {
        strips.draw(random, &mut means);
        Path::new((0..strips.len()).map(|k| strips.masses[k] * (means[k] - strips.predictions[k])))
    })?;
    Ok(Draws { sizes, are_skewed })
}

/// Of unweighted events in any order. A stretch's count is the binomial with its mean and variance.
pub fn of_events(track: &impl Track, variance: f64, runner: Runner) -> Result<Draws> {
    let count = |rows: &Range<usize>| {
        let [mean, squares] = rows.clone().map(|row| track.expected(row)).fold([0.0; 2], plus);
        let trials = (mean * mean / squares).round().min(1e8f64.max(2.0 * mean)).max(mean.ceil());
        (Total::of_events(trials.max(1.0), mean / trials.max(1.0)), mean)
    };
    let counts = memory::collect(track.stretches(200)?.iter().map(count))?;
    let sizes = simulate(variance, 0.0, runner, |random| {
        Path::new(counts.iter().map(|(count, mean)| count.draw(random) - mean))
    })?;
    Ok(Draws { sizes, are_skewed: true })
}

/// Clusters, strata and calibration tie the steps together. The paths then have a normal step for
/// each of a few stretches, with the design's covariance times `inflation`. It gives their
/// variance too. `roughness` is that of the path's own steps.
pub fn of_normal_steps(
    track: &impl Track,
    rows: Option<&Course>,
    inflation: f64,
    roughness: f64,
    runner: Runner,
) -> Result<(f64, Option<Draws>)> {
    let design = track.setting().design;
    let stretches = track.stretches(if design.is_survey { SURVEY_STRETCHES } else { 64 })?;
    let square = |rows: &Range<usize>| rows.clone().map(|row| track.square(row)).sum();
    let squares: Vec<f64> = stretches.iter().map(square).collect();
    let covariance = match rows.map(|course| (course, &course.cases().clusters)) {
        Some((course, _)) if design.is_survey => of_survey(course, &stretches)?,
        Some((course, Some(clusters))) => of_clusters(course, clusters, &stretches, runner)?,
        _ => Array2::from_diag(&ndarray::arr1(&squares)),
    } * inflation;
    let (trace, independent) = (covariance.diag().sum(), squares.iter().sum::<f64>());
    let is_clustered = design.structure == Structure::Clustered;
    let variance = if is_clustered { trace.max(covariance.sum()) } else { trace };
    // What the drawn paths miss between the ends of their stretches, and the real one does not.
    let unseen = (squares.iter().map(|own| own * own.sqrt()).sum::<f64>() - roughness).max(0.0);
    let shortfall = OVERSHOOT * unseen / independent * (trace / independent / variance).sqrt();
    let regular = covariance / variance + Array2::<f64>::eye(stretches.len()) * 1e-9;
    // Only a census has no variance, and there every gap is real.
    let Some(root) = Cholesky::new(&regular) else { return Ok((variance, None)) };
    // A survey's covariance is about the sample's own mean, so few clusters make it Student's.
    let whole = rows.filter(|_| design.is_survey && is_clustered).map(|course| {
        let residual = course.residuals();
        Linearizer::whole(course.cases(), |row| Term::of_mean(residual(row)))
    });
    let scatter =
        whole.transpose()?.and_then(|whole| Some((ChiSquared::new(whole.df).ok()?, whole.df)));
    let sizes = simulate(1.0, shortfall, runner, |random| {
        let scale = scatter.map_or(1.0, |(law, df)| (df / random.sample(law)).sqrt());
        let noise = stretches.iter().map(|_| scale * random.sample::<f64, _>(StandardNormal));
        Path::new(root.correlate(&noise.collect()).into_iter())
    })?;
    Ok((variance, Some(Draws { sizes, are_skewed: false })))
}

fn of_survey(course: &Course, stretches: &[Range<usize>]) -> Result<Array2<f64>> {
    let mut influences = memory::with_capacity(stretches.len() * course.cases().len())?;
    for rows in stretches {
        influences.extend(course.influences(rows)?);
    }
    Covariance::of(course.cases(), &influences)
}

/// Σ t tᵀ over the clusters, where t has a cluster's total in each stretch. The totals are about
/// zero, which is their mean under calibration, so few clusters can't make the sum look large.
fn of_clusters(
    course: &Course,
    Clusters { codes, count }: &Clusters,
    stretches: &[Range<usize>],
    runner: Runner,
) -> Result<Array2<f64>> {
    let (cases, residual) = (course.cases(), course.residuals());
    let members =
        Partition::new(codes.len(), *count, |row| codes[row] as usize, |row| row as u32, runner)?;
    let mut covariance = Array2::zeros((stretches.len(), stretches.len()));
    let (mut totals, mut seen) = (vec![0.0; stretches.len()], Vec::new());
    for cluster in 0..*count {
        runner.check()?;
        for row in members.get(cluster).iter().map(|&row| row as usize) {
            let stretch = stretches.partition_point(|rows| rows.end <= row);
            totals[stretch] += cases.mass(row) * residual(row);
            if seen.last() != Some(&stretch) {
                seen.push(stretch);
            }
        }
        for (&a, &b) in seen.iter().flat_map(|a| seen.iter().map(move |b| (a, b))) {
            covariance[[a, b]] += totals[a] * totals[b];
        }
        seen.drain(..).for_each(|stretch| totals[stretch] = 0.0);
    }
    Ok(covariance)
}
