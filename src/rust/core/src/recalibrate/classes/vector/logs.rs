//! The log probabilities, kept for the many passes of vector scaling, and the sums of one pass.
//!
//! Both are in single precision, which takes half the room of the input and a third of the time. Totals
//! are in double precision, and the coefficients are good to about six digits.

use crate::data::{blocks, BLOCK};
use crate::math;
use crate::recalibrate::classes::Probabilities;
use crate::runner::vectorized;
use crate::{memory, Result, Runner};

/// Rows worked on together: few enough that a thousand classes of them stay in the cache.
const TILE: usize = 128;
const LANES: usize = 8;

pub struct Logs<'a> {
    pub classes: usize,
    /// Each row's largest.
    tops: &'a [f64],
    /// For each block, tile by tile and then class by class, the distances from those.
    below: Vec<Vec<f32>>,
}

/// Over the rows, with mass m, fitted chance q of the class and centred log probability x.
#[derive(Clone, Copy, Default)]
pub struct ClassSums {
    /// Σ m q xᵏ for k of 0 and 1
    pub expected: [f64; 2],
    /// Σ m q (1 − q) xᵏ for k from 0 to 2
    pub information: [f64; 3],
}

impl ClassSums {
    #[inline(always)]
    fn add(&mut self, other: ClassSums) {
        (0..2).for_each(|k| self.expected[k] += other.expected[k]);
        (0..3).for_each(|k| self.information[k] += other.information[k]);
    }
}

impl<'a> Logs<'a> {
    pub(in crate::recalibrate::classes) fn new(
        p: &Probabilities,
        floor: f64,
        tops: &'a [f64],
        runner: Runner,
    ) -> Result<Self> {
        let classes = p.classes();
        let below = runner.each(blocks(0..tops.len()), |rows| {
            let mut below = memory::filled(0f32, rows.len().next_multiple_of(TILE) * classes)?;
            vectorized(
                #[inline(always)]
                || {
                    p.each_log(
                        &rows,
                        floor,
                        #[inline(always)]
                        |class, logs| {
                            let given = logs.chunks(TILE).zip(tops[rows.clone()].chunks(TILE));
                            for (tile, (logs, tops)) in below.chunks_mut(TILE * classes).zip(given)
                            {
                                let out = tile[class * TILE..].iter_mut();
                                for (out, (log, top)) in out.zip(logs.iter().zip(tops)) {
                                    *out = (log - top) as f32;
                                }
                            }
                        },
                    );
                },
            );
            Ok(below)
        })?;
        Ok(Logs { classes, tops, below })
    }

    #[inline(always)]
    fn tile(&self, row: usize) -> &[f32] {
        let size = TILE * self.classes;
        &self.below[row / BLOCK][row % BLOCK / TILE * size..][..size]
    }

    pub fn get(&self, row: usize, class: usize) -> f64 {
        f64::from(self.tile(row)[class * TILE + row % TILE]) + self.tops[row]
    }

    /// Writes one row's fitted chances. The `point` has each class's level and scale in turn.
    pub fn chances(&self, row: usize, point: &[f64], centre: f64, out: &mut [f64]) {
        for (class, (out, own)) in out.iter_mut().zip(point.chunks(2)).enumerate() {
            *out = own[0] + own[1] * (self.get(row, class) - centre);
        }
        let top = math::range(out).1;
        out.iter_mut().for_each(|out| *out = math::exp(*out - top));
        let total: f64 = out.iter().sum();
        out.iter_mut().for_each(|out| *out /= total);
    }

    /// Σ m ln Σₖ exp ηₖ, and each class's sums.
    pub fn sums(
        &self,
        point: &[f64],
        centre: f64,
        masses: &[f64],
        runner: Runner,
    ) -> Result<(f64, Vec<ClassSums>)> {
        let zeros = || memory::filled(ClassSums::default(), self.classes);
        let tiles = masses.len().div_ceil(TILE);
        let parts = runner.chunks(tiles, (512 / self.classes).max(2), |tiles| {
            let (mut total, mut sums) = (0.0, zeros()?);
            let mut powers = memory::filled([0.0; TILE], self.classes)?;
            for start in tiles.map(|tile| tile * TILE) {
                runner.check()?;
                // The rows that fill up the last tile have no mass.
                let (mut mass, mut shifts) = ([0.0; TILE], [0.0; TILE]);
                for (i, row) in (start..masses.len().min(start + TILE)).enumerate() {
                    (mass[i], shifts[i]) = (masses[row], (self.tops[row] - centre) as f32);
                }
                let tile = Tile { below: self.tile(start), shifts, mass };
                total += vectorized(
                    #[inline(always)]
                    || tile.add(point, &mut powers, &mut sums),
                );
            }
            Ok((total, sums))
        })?;
        let (mut total, mut sums) = (0.0, zeros()?);
        for (more, part) in parts {
            total += more;
            sums.iter_mut().zip(part).for_each(|(sums, part)| sums.add(part));
        }
        Ok((total, sums))
    }
}

struct Tile<'a> {
    below: &'a [f32],
    /// What makes those the centred logs.
    shifts: [f32; TILE],
    mass: [f64; TILE],
}

impl Tile<'_> {
    #[inline(always)]
    fn below(&self, class: usize) -> &[f32; TILE] {
        self.below[class * TILE..][..TILE].try_into().expect("a whole tile")
    }

    #[inline(always)]
    fn add(&self, point: &[f64], powers: &mut [[f32; TILE]], sums: &mut [ClassSums]) -> f64 {
        let mut tops = [f32::NEG_INFINITY; TILE];
        for (class, (scores, own)) in powers.iter_mut().zip(point.chunks_exact(2)).enumerate() {
            let (below, level, scale) = (self.below(class), own[0] as f32, own[1] as f32);
            for i in 0..TILE {
                scores[i] = level + scale * (below[i] + self.shifts[i]);
                tops[i] = if scores[i] > tops[i] { scores[i] } else { tops[i] };
            }
        }
        let mut totals = [0.0; TILE];
        // A few classes at a time, or the many small chances would be rounded away.
        for some in powers.chunks_mut(16) {
            let mut more = [0.0; TILE];
            for powers in some {
                for i in 0..TILE {
                    powers[i] = math::single_exp(powers[i] - tops[i]);
                    more[i] += powers[i];
                }
            }
            totals.iter_mut().zip(more).for_each(|(total, more)| *total += f64::from(more));
        }
        let [mut per_total, mut mass] = [[0.0; TILE]; 2];
        for i in 0..TILE {
            (per_total[i], mass[i]) = ((1.0 / totals[i]) as f32, self.mass[i] as f32);
            totals[i] = f64::from(tops[i]) + math::ln_of_positive(totals[i]);
        }
        for (class, (powers, sums)) in powers.iter().zip(sums).enumerate() {
            sums.add(self.class_sums(self.below(class), powers, &per_total, &mass));
        }
        math::dot(&self.mass, &totals)
    }

    #[inline(always)]
    fn class_sums(
        &self,
        below: &[f32; TILE],
        powers: &[f32; TILE],
        per_total: &[f32; TILE],
        mass: &[f32; TILE],
    ) -> ClassSums {
        let mut lanes = [[0.0; LANES]; 5];
        for start in (0..TILE).step_by(LANES) {
            for (lane, i) in (start..start + LANES).enumerate() {
                let (chance, x) = (powers[i] * per_total[i], below[i] + self.shifts[i]);
                let (expected, variance) = (mass[i] * chance, mass[i] * chance * (1.0 - chance));
                lanes[0][lane] += expected;
                lanes[1][lane] += expected * x;
                lanes[2][lane] += variance;
                lanes[3][lane] += variance * x;
                lanes[4][lane] += variance * x * x;
            }
        }
        // As in `math::sums`, the last steps are kept out of the compiler's sight.
        let lanes = std::hint::black_box(lanes);
        let total = |k: usize| {
            let [a, b, c, d, e, f, g, h] = lanes[k];
            f64::from(((a + e) + (c + g)) + ((b + f) + (d + h)))
        };
        ClassSums { expected: [total(0), total(1)], information: [total(2), total(3), total(4)] }
    }
}
