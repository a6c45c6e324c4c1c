//! What an isotonic fit takes off the squared error of imagined samples, without the fit.
//!
//! The squared error is twice the integral, over thresholds t, of the loss from deciding at t, and
//! the isotonic fit makes the best cut at every t (Ehm and others, 2016). So it saves 2 ∫ g(t) dt,
//! where g(t) is the most that Σ m (y − t) reaches over the strips going down from t, or Σ m (t − y)
//! going up. That needs no branch, so many samples go at once.

use std::ops::Range;

use crate::math::single_larger;
use crate::runner::vectorized;
use crate::strips::batches::{lanes, Lanes, LANES};
use crate::{memory, Result};

#[derive(Clone, Copy)]
pub struct Strip {
    pub prediction: f64,
    pub mass: f64,
    /// Of its total.
    pub variance: f64,
}

/// Thresholds among which g changes little, so that each sample needs only one of them.
struct Cell {
    start: f64,
    width: f64,
    /// The strips that the best cut may pass.
    near: Range<usize>,
}

pub struct Cuts {
    strips: Vec<Strip>,
    cells: Vec<Cell>,
    /// What the residuals are multiples of.
    unit: f64,
}

impl Cuts {
    /// The strips' means lie in this `range`, and one strip's total hardly ever strays by a `leap`.
    pub fn new(strips: Vec<Strip>, range: (f64, f64), leap: f64, unit: f64) -> Result<Self> {
        let total = |term: fn(&Strip) -> f64| strips.iter().map(term).sum::<f64>();
        let finest = total(|strip| strip.variance).sqrt() / total(|strip| strip.mass) / 4.0;
        let scale = |t: f64| blur(&strips, t).max(finest).max(1e-15 * t.abs());
        let (mut cells, mut start) = (Vec::new(), range.0);
        while start < range.1 && finest > 0.0 {
            let mut width = scale(start).min(range.1 - start);
            while width > 1.5 * scale(start + width) {
                width /= 2.0;
            }
            let end = start + width;
            let [below, above] = [start, end].map(|t| count_below(&strips, t));
            let first = below - reach(strips[..below].iter().rev(), start, leap);
            let near = first..above + reach(strips[above..].iter(), end, leap);
            memory::push(&mut cells, Cell { start, width, near })?;
            start = end;
        }
        Ok(Cuts { strips, cells, unit })
    }

    /// The mean saving in samples with these `residuals`, m (y − p), from the threshold at this
    /// `share` of each cell.
    pub fn saving(&self, residuals: &[Lanes], share: f64) -> f64 {
        let (mut sums, per_unit) = ([0.0; LANES], 1.0 / self.unit);
        vectorized(
            #[inline(always)]
            || {
                for Cell { start, width, near } in &self.cells {
                    let (t, strips) = (start + share * width, &self.strips[near.clone()]);
                    let drift = |own: &Strip| (own.mass * (own.prediction - t) * per_unit) as f32;
                    let steps = strips.iter().zip(&residuals[near.clone()]);
                    let below = count_below(strips, t);
                    // Lindley's recursion, from the far ends towards the threshold
                    let (mut down, mut up) = ([0.0; LANES], [0.0; LANES]);
                    for (strip, residuals) in steps.clone().take(below) {
                        let drift = drift(strip);
                        down = lanes(|k| single_larger(down[k] + (residuals[k] + drift), 0.0));
                    }
                    for (strip, residuals) in steps.rev().take(strips.len() - below) {
                        let drift = drift(strip);
                        up = lanes(|k| single_larger(up[k] - (residuals[k] + drift), 0.0));
                    }
                    sums = lanes(|k| sums[k] + width * f64::from(single_larger(down[k], up[k])));
                }
            },
        );
        2.0 * self.unit * sums.iter().sum::<f64>() / LANES as f64
    }
}

#[inline(always)]
fn count_below(strips: &[Strip], t: f64) -> usize {
    strips.partition_point(|strip| strip.prediction < t)
}

/// The least distance from `t` within which the strips' mean has an error of no more than that.
fn blur(strips: &[Strip], t: f64) -> f64 {
    let mut near = count_below(strips, t)..count_below(strips, t);
    let (mut mass, mut variance, mut reached) = (0.0, 0.0, 0.0);
    loop {
        let distance = |k: usize| strips.get(k).map_or(f64::INFINITY, |s| (s.prediction - t).abs());
        let (down, up) = (distance(near.start.wrapping_sub(1)), distance(near.end));
        let next = down.min(up);
        if near.len() == strips.len() || (mass > 0.0 && variance <= (mass * next).powi(2)) {
            return f64::max(reached, variance.sqrt() / mass);
        }
        let is_up = up < down || near.start == 0;
        near = if is_up { near.start..near.end + 1 } else { near.start - 1..near.end };
        let strip = strips[if is_up { near.end - 1 } else { near.start }];
        (mass, variance, reached) = (mass + strip.mass, variance + strip.variance, next);
    }
}

/// How many of these strips, in order of distance from `t`, come before noise has no hope against
/// their drift.
fn reach<'a>(strips: impl Iterator<Item = &'a Strip>, t: f64, leap: f64) -> usize {
    let (mut drift, mut variance) = (0.0, 0.0);
    let is_in_reach = |strip: &&Strip| {
        let has_hope = drift < leap || drift * drift < 12.0 * variance;
        drift += strip.mass * (strip.prediction - t).abs();
        variance += strip.variance;
        has_hope
    };
    strips.take_while(is_in_reach).count()
}
