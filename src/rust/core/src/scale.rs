//! A cheap, non-decreasing map from values to cells, which spreads real predictions evenly.
//!
//! The bits of a positive double are nearly its logarithm, so `bits(x - low) - bits(high - x)` is
//! nearly the logit of where `x` lies between `low` and `high`. That resolves rare events,
//! saturation near 1, a spike at either end, an outlier and a large offset alike. A poor fit costs
//! time only: no result depends on it.

use crate::math::{larger, smaller};

#[derive(Clone, Copy)]
pub struct Scale {
    low: f64,
    high: f64,
    /// Distances from the ends below which the logit is not followed.
    margins: [f64; 2],
    origin: u64,
    shift: u32,
}

impl Scale {
    /// A scale of at most `max_cells` cells for values like these.
    pub fn fit(examples: &[f64], max_cells: usize) -> Scale {
        let first = examples.first().copied().unwrap_or(0.0);
        let (low, high) =
            examples.iter().fold((first, first), |(a, b), &x| (smaller(x, a), larger(x, b)));
        let (mut second, mut last_but_one) = (high, low);
        for &x in examples {
            second = smaller(if x > low { x } else { high }, second);
            last_but_one = larger(if x < high { x } else { low }, last_but_one);
        }
        let margins =
            [second - low, high - last_but_one].map(|d| larger(d / 4.0, f64::MIN_POSITIVE));
        let mut scale = Scale { low, high, margins, origin: 0, shift: 0 };
        scale.origin = scale.position(low);
        let widths = scale.position(high) / max_cells.max(2) as u64;
        scale.shift = u64::BITS - widths.leading_zeros();
        scale
    }

    #[inline(always)]
    fn position(&self, x: f64) -> u64 {
        let x = smaller(larger(x, self.low), self.high);
        let above_low = larger(x - self.low, self.margins[0]).to_bits();
        let below_high = larger(self.high - x, self.margins[1]).to_bits();
        above_low.wrapping_sub(below_high).wrapping_sub(self.origin)
    }

    #[inline(always)]
    pub fn cell(&self, x: f64) -> usize {
        (self.position(x) >> self.shift) as usize
    }

    pub fn cells(&self) -> usize {
        self.cell(self.high) + 1
    }

    /// The cells of many values, in a loop of its own so that it uses vector instructions.
    #[inline(always)]
    pub fn cells_of<'a>(&self, values: &[f64], out: &'a mut [u32]) -> &'a mut [u32] {
        let out = &mut out[..values.len()];
        out.iter_mut().zip(values).for_each(|(cell, &x)| *cell = self.cell(x) as u32);
        out
    }
}

/// Cells of equal width in the bits of the values, which always part the least from the greatest.
#[derive(Clone, Copy)]
pub struct BitScale {
    low: i64,
    shift: u32,
}

impl BitScale {
    /// With at most `cells` cells from `low` to `high`, and at least half as many if it can.
    pub fn new(low: f64, high: f64, cells: usize) -> Self {
        let low = ordered_bits(low);
        let width = ordered_bits(high).abs_diff(low) / cells as u64;
        BitScale { low, shift: u64::BITS - width.leading_zeros() }
    }

    #[inline(always)]
    pub fn cell(&self, x: f64) -> usize {
        (ordered_bits(x).wrapping_sub(self.low) as u64 >> self.shift) as usize
    }
}

/// Integers in the order of the doubles.
#[inline(always)]
pub fn ordered_bits(x: f64) -> i64 {
    let bits = (x + 0.0).to_bits() as i64;
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}

/// `count` positions below `len`, spread without a period that data could share.
pub fn example_positions(len: usize, count: usize) -> impl Iterator<Item = usize> {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    (1..=count.min(len) as u64)
        .map(move |k| ((u128::from(k.wrapping_mul(GOLDEN_RATIO)) * len as u128) >> 64) as usize)
}
