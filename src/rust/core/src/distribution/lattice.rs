//! Cells that are read off the bits of a double, so they need no look at the data. Their widths
//! halve with the distance from 0 and, for probabilities, from 1.

use crate::math::{larger, smaller};

const MANTISSA_BITS: u32 = 52;
pub const BELOW_ONE: f64 = 1.0 - f64::EPSILON / 2.0;

/// Each cell holds its lower edge. The first half of them lies below the pivot.
#[derive(Clone, Copy)]
pub struct Lattice {
    pub is_probability: bool,
    /// The distances that it tells apart: `octaves` doublings from `least`, each in `1 << bits` cells.
    pub least: f64,
    pub octaves: usize,
    pub bits: u32,
}

impl Lattice {
    #[inline(always)]
    pub fn fine(is_probability: bool) -> Self {
        let (least, octaves) = if is_probability { (33, 32) } else { (24, 64) };
        Lattice { is_probability, least: 1.0 / (1u64 << least) as f64, octaves, bits: 6 }
    }

    #[inline(always)]
    fn half(&self) -> usize {
        self.octaves << self.bits
    }

    pub fn cells(&self) -> usize {
        2 * self.half()
    }

    #[inline(always)]
    fn distance(&self, steps: usize) -> f64 {
        f64::from_bits(self.least.to_bits() + ((steps as u64) << (MANTISSA_BITS - self.bits)))
    }

    /// Where its cells stop growing.
    #[inline(always)]
    pub fn most(&self) -> f64 {
        self.distance(self.half())
    }

    #[inline(always)]
    pub fn cell(&self, x: f64) -> usize {
        // Where the distance falls as the value rises, it is taken a hair short, and cells are
        // counted backwards by flipping bits: half of them are a power of two.
        let half = self.half();
        let (distance, flips) = if self.is_probability {
            (smaller(x, BELOW_ONE - x), if x >= 0.5 { 2 * half - 1 } else { 0 })
        } else {
            let short = |x: f64, falls: bool| f64::from_bits(x.to_bits() - u64::from(falls));
            let distance = smaller(short(x.abs(), x < 0.0), short(self.most(), true));
            (distance, half - usize::from(x < 0.0))
        };
        let above = larger(distance, self.least).to_bits() - self.least.to_bits();
        (above >> (MANTISSA_BITS - self.bits)) as usize ^ flips
    }

    /// The lower edge of a cell, or of the one after the last.
    #[inline(always)]
    pub fn edge(&self, cell: usize) -> f64 {
        let half = self.half();
        let reach = |steps| match steps {
            0 => 0.0,
            _ if steps == half && !self.is_probability => f64::INFINITY,
            _ => self.distance(steps),
        };
        match (self.is_probability, cell < half) {
            (true, true) => reach(cell),
            (true, false) => 1.0 - reach(2 * half - cell),
            (false, true) => -reach(half - cell),
            (false, false) => reach(cell - half),
        }
    }
}
