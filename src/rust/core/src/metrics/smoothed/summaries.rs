//! The mean, quantiles and maximum of the distances in batches of imagined samples.

use crate::math::single_larger;
use crate::network;
use crate::runner::vectorized;
use crate::strips::batches::{Lanes, LANES};

/// As many samples as one vector holds.
const WIDTH: usize = 8;
/// A distance is sorted with its strip's size in these bits, which leaves it three digits.
const SIZE_BITS: u32 = 0xfff;

pub struct Summaries {
    /// Each strip's share of the cases, and their number in whole parts.
    strips: Vec<(f32, u32)>,
    /// The parts in a case, or one part if that is more.
    case: f32,
    /// The parts before the case that is each quantile.
    positions: [f32; 2],
    keys: Vec<[f32; WIDTH]>,
    sums: [f64; 4],
    samples: f64,
}

impl Summaries {
    pub fn new(sizes: &[f64], shares: [f64; 2]) -> Self {
        let per_case = f64::from(SIZE_BITS) / crate::math::range(sizes).1;
        let case = per_case.floor().max(1.0);
        let parts = |size: f64| (size * per_case.min(case)).round();
        let cases: f64 = sizes.iter().sum();
        let before_last = (sizes.iter().map(|&size| parts(size)).sum::<f64>() - case).max(0.0);
        Summaries {
            strips: sizes.iter().map(|&size| ((size / cases) as f32, parts(size) as u32)).collect(),
            case: case as f32,
            positions: shares.map(|share| (share * before_last) as f32),
            keys: vec![[f32::INFINITY; WIDTH]; network::padded_len(sizes.len())],
            sums: [0.0; 4],
            samples: 0.0,
        }
    }

    /// Adds the first `count` samples, whose curves have these `gaps` from the diagonal.
    pub fn add(&mut self, gaps: &[Lanes], count: usize) {
        for first in (0..count.min(LANES)).step_by(WIDTH) {
            let found = vectorized(
                #[inline(always)]
                || self.of_vector(gaps, first),
            );
            for k in 0..WIDTH.min(count - first) {
                self.sums = crate::math::plus(self.sums, found.map(|all| f64::from(all[k])));
                self.samples += 1.0;
            }
        }
    }

    /// Over the samples, and NaN if there were none.
    pub fn means(&self) -> [f64; 4] {
        self.sums.map(|sum| sum / self.samples)
    }

    #[inline(always)]
    fn of_vector(&mut self, gaps: &[Lanes], first: usize) -> [[f32; WIDTH]; 4] {
        let [mut mean, mut largest, mut through] = [[0.0; WIDTH]; 3];
        for ((keys, gaps), &(share, parts)) in self.keys.iter_mut().zip(gaps).zip(&self.strips) {
            let gaps: [f32; WIDTH] = gaps[first..first + WIDTH].try_into().expect("a vector");
            for k in 0..WIDTH {
                let distance = gaps[k].abs();
                mean[k] += share * distance;
                largest[k] = single_larger(distance, largest[k]);
                keys[k] = f32::from_bits(distance.to_bits() & !SIZE_BITS | parts);
            }
        }
        network::sort(&mut self.keys, gaps.len());
        // R's default quantile is the mean over the one case that starts at its position.
        let [mut quantiles, mut covered] = [[[0.0; WIDTH]; 2]; 2];
        let per_part = 1.0 / self.case;
        for keys in &self.keys[..gaps.len()] {
            // Left in sight, the loop over the strips would be the one that is vectorized.
            let keys = std::hint::black_box(keys);
            for k in 0..WIDTH {
                through[k] += (keys[k].to_bits() & SIZE_BITS) as i32 as f32;
            }
            for (j, position) in self.positions.iter().enumerate() {
                for k in 0..WIDTH {
                    let share = ((through[k] - position) * per_part).clamp(0.0, 1.0);
                    let distance = f32::from_bits(keys[k].to_bits() & !SIZE_BITS);
                    quantiles[j][k] += (share - covered[j][k]) * distance;
                    covered[j][k] = share;
                }
            }
        }
        [mean, quantiles[0], quantiles[1], largest]
    }
}
