//! The tiers that a database must divide before its running sum is that of the rows.
//!
//! Within a tier the sum can rise by no more than its positive residuals, and fall by no more than
//! the others. Only a few tiers, near the extremes, can so hide anything that the tests see.

use super::curve::{grid, CumulativeRequest, GRID, MOST_STEPS};
use super::drift::Reading;
use super::tiers::Tiers;
use super::track::Track;
use super::walk::Walk;
use crate::inference::lone_skew;
use crate::math::{larger, smaller};
use crate::{memory, Result};

/// Why a tier must be divided, from the weakest reason up.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unsettled {
    No,
    /// It holds a point of the curve, or may hide many ties.
    InDetail,
    /// It may hold an extreme of the sum, or a place that was asked for.
    InSize,
}

pub fn mark(tiers: &Tiers, curve: Option<&CumulativeRequest>) -> Result<Vec<Unsettled>> {
    let Walk { path, variance, skew, .. } = tiers.walk();
    let (readings, sd) = (memory::collect(tiers.readings())?, variance.sqrt());
    let bounds = memory::collect(readings.iter().enumerate().map(|(tier, end)| {
        let own = tiers.steps.sums[tier];
        match tiers.is_mixed(tier) {
            true => [end.sum - own.rise, end.sum - own.sum + own.rise],
            false => [end.sum; 2],
        }
    }))?;
    let widen = |a: [f64; 2], b: [f64; 2]| [smaller(a[0], b[0]), larger(a[1], b[1])];
    let mut later = memory::collect(bounds.iter().copied())?;
    (1..later.len()).rev().for_each(|tier| later[tier - 1] = widen(later[tier - 1], later[tier]));
    // A fall or a rise matters only if it could pass Kuiper's statistic.
    let least = path.standardized(variance, lone_skew(skew, sd))[0] * sd;
    let [fall, rise] = [path.fall, path.rise].map(|known| known.max(least));
    let (cells_of, cases) = (grid(tiers), tiers.total_count());
    let (mut earlier, mut cells) = ([0.0; 2], [f64::NAN; 2]);
    let mark = |(tier, end): (usize, &Reading)| {
        let ([low, high], later, own) = (bounds[tier], later[tier], &tiers.steps.moments[tier]);
        earlier = widen(earlier, bounds[tier]);
        let gains = [
            path.low - low,
            high - path.high,
            larger(high - later[0], earlier[1] - low) - fall,
            larger(later[1] - low, high - earlier[0]) - rise,
        ];
        let is_asked = curve.and_then(|curve| curve.at.as_ref()).is_some_and(|at| {
            at.get(at.partition_point(|&place| place < own.min)).is_some_and(|&at| at < own.max)
        });
        let starts_cell = std::mem::replace(&mut cells, cells_of(end)) != cells;
        let is_shown = curve.is_some() && (starts_cell || readings.len() <= MOST_STEPS);
        if !tiers.is_mixed(tier) {
            Unsettled::No
        } else if is_asked || gains.iter().any(|&gain| gain > 1e-9 * sd) {
            Unsettled::InSize
        } else if is_shown || own.n > cases / GRID {
            Unsettled::InDetail
        } else {
            Unsettled::No
        }
    };
    memory::collect(readings.iter().enumerate().map(mark))
}
