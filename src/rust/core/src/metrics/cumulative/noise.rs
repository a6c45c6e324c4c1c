//! How far a calibrated model's running sum strays.

use super::course::Course;
use super::draws::{self, Draws};
use super::path::Path;
use super::track::Track;
use super::walk::Walk;
use crate::failure::{attempt, require, Attempt, Reason, FEWEST_CASES};
use crate::inference::{lone_skew, Structure};
use crate::metrics::tail_share;
use crate::table::Setting;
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

impl Noise {
    /// A design other than weights needs the `rows`.
    pub fn new(track: &impl Track, rows: Option<&Course>, runner: Runner) -> Result<Attempt<Self>> {
        attempt!(check(track));
        let Walk { path, squares, roughness, variance, skew } = track.walk();
        let Setting { outcome, design, binned_on_prediction, .. } = track.setting();
        // Brownian motion stands in only where no path can be drawn, and then for every step.
        let ranked = rows.and_then(|course| course.ranked);
        let stratified = ranked.filter(|_| design.structure == Structure::Stratified);
        let finest =
            stratified.map_or(roughness, |ranked| Course::by_ties(ranked).walk().roughness);
        let step = if variance > 0.0 { finest / squares / variance.sqrt() } else { 0.0 };
        let (step, is_binomial) =
            (if step.is_nan() { 0.0 } else { step }, outcome.is_binomial(design));
        let is_coarse = variance > 0.0 && (step > 0.3 || (is_binomial && variance < 15.0));
        let mut noise = Noise {
            path,
            variance,
            skew: lone_skew(skew, variance.sqrt()),
            independent_variance: variance,
            step: if is_coarse { 0.0 } else { step },
            draws: None,
        };
        let is_dependent = design.structure != Structure::Independent;
        if is_dependent || (is_coarse && !binned_on_prediction && !is_binomial) {
            let inflation = design.inflation(variance / squares);
            (noise.variance, noise.draws) =
                draws::of_normal_steps(track, rows, inflation, roughness, runner)?;
        } else if is_coarse && binned_on_prediction {
            let draw = |strips| draws::of_strips(&strips, outcome, variance, runner);
            noise.draws = track.strips(200)?.map(draw).transpose()?;
        } else if is_coarse {
            noise.draws = Some(draws::of_events(track, variance, runner)?);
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

fn check(track: &impl Track) -> Attempt<()> {
    track.check_followed()?;
    require(track.total_count() >= FEWEST_CASES, Reason::TooFewCases)?;
    if !track.setting().outcome.is_real() {
        return Ok(());
    }
    // Counts that are nearly all zero hide their variance, and the more so if a few cases carry
    // the weight.
    let seen = track.weighting_moments();
    let has = |least: f64, size: f64| seen.events.sum * (size / seen.n) >= least.min(size / 2.0);
    require(has(25.0, seen.n) && has(10.0, seen.kish_size()), Reason::TooFewEvents)
}
