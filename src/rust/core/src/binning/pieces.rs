//! A few narrow ranges of the keys: finding their rows among many, and cutting them into pieces.

use super::locate::Locator;
use super::tally::Divide;
use crate::data::{Ahead, Fields, Sample, Streams, BLOCK};
use crate::runner::CHUNK_ROWS;
use crate::scale::{ordered_bits, BitScale};
use crate::{memory, Result, Runner};

const MESHES: usize = 1 << 16;

pub struct Pieces {
    ends: Locator,
    ranges: Vec<([f64; 2], BitScale)>,
    each: usize,
}

impl Pieces {
    /// There is at least one range. They are in order.
    pub fn new(ranges: &[[f64; 2]], rows: usize) -> Result<Self> {
        let each = (8192 / ranges.len()).clamp(4, 64);
        let ends = memory::collect(ranges[..ranges.len() - 1].iter().map(|range| range[1]))?;
        let scaled = |&[min, max]: &[f64; 2]| ([min, max], BitScale::new(min, max, each));
        let ranges = memory::collect(ranges.iter().map(scaled))?;
        Ok(Pieces { ends: Locator::new(ends, rows / 64)?, ranges, each })
    }

    /// The usable rows that lie in a range.
    pub fn rows(&self, sample: &Sample, runner: Runner) -> Result<Vec<u32>> {
        let keys = Sample { columns: Fields::new(*sample.columns.key()), ..sample.clone() };
        let (sieve, streams) = (Sieve::new(&self.ranges)?, Streams::new(&keys));
        let chunks = runner.chunks(keys.span(), CHUNK_ROWS, |chunk| {
            let (mut found, mut values, mut sure) = (Vec::new(), Vec::with_capacity(2 * BLOCK), 0);
            let mut hits = [0; BLOCK];
            keys.read_marked(
                chunk,
                #[inline(always)]
                |block, rows, marks| {
                    let count = sieve.pass(block.prediction, &mut hits, streams.after(rows));
                    found.try_reserve(count)?;
                    for i in hits[..count].iter().map(|&i| usize::from(i)) {
                        if marks.is_none_or(|marks| marks[i] != 0) {
                            found.push(rows.get(i) as u32);
                            values.push(block.prediction[i]);
                        }
                    }
                    if values.len() >= BLOCK {
                        sure = self.keep_inside(&mut found, sure, &mut values);
                    }
                    Ok(())
                },
            )?;
            self.keep_inside(&mut found, sure, &mut values);
            Ok(found)
        })?;
        memory::concatenate(&chunks)
    }

    /// Of the rows after the first `sure`, which have these values, keeps those in a range. Returns
    /// how many rows are left.
    #[inline(always)]
    fn keep_inside(&self, rows: &mut Vec<u32>, sure: usize, values: &mut Vec<f64>) -> usize {
        let (mut kept, mut next, mut buffer) = (sure, sure, [0; BLOCK]);
        for values in values.chunks(BLOCK) {
            for &mut piece in self.locate(values, &mut buffer) {
                rows[kept] = rows[next];
                (kept, next) = (kept + usize::from((piece as usize) < self.tiers()), next + 1);
            }
        }
        rows.truncate(kept);
        values.clear();
        kept
    }
}

impl Divide for Pieces {
    fn tiers(&self) -> usize {
        self.ranges.len() * self.each
    }

    #[inline(always)]
    fn locate<'a>(&self, values: &[f64], out: &'a mut [u32]) -> &'a mut [u32] {
        let (out, outside) = (self.ends.locate(values, out), self.tiers());
        for (tier, &x) in out.iter_mut().zip(values) {
            let ([min, max], scale) = self.ranges[*tier as usize];
            let piece = (*tier as usize * self.each).wrapping_add(scale.cell(x));
            *tier = [outside, piece][usize::from((min <= x) & (x <= max))] as u32;
        }
        out
    }
}

/// Passes every value in the ranges and few others, by sixteen of its bits.
struct Sieve {
    shift: u32,
    is_open: Vec<u8>,
}

impl Sieve {
    fn new(ranges: &[([f64; 2], BitScale)]) -> Result<Self> {
        let width =
            |([min, max], _): &([f64; 2], _)| ordered_bits(*min).abs_diff(ordered_bits(*max));
        let typical =
            *memory::collect(ranges.iter().map(width))?.select_nth_unstable(ranges.len() / 2).1;
        let shift = (typical / 8).max(1).ilog2().min(u64::BITS - MESHES.ilog2());
        let mut is_open = memory::filled(0, MESHES)?;
        for &([min, max], _) in ranges {
            // On each side of zero, the bits rise with the distance from it.
            let sides = [(1.0, min, max), (-1.0, -max, -min)];
            for (sign, near, far) in sides.into_iter().filter(|side| side.2 >= 0.0) {
                let mesh = |distance: f64| distance.copysign(sign).to_bits() >> shift;
                let meshes = (mesh(near.max(0.0))..=mesh(far)).take(MESHES);
                meshes.for_each(|mesh| is_open[mesh as usize % MESHES] = 1);
            }
        }
        Ok(Sieve { shift, is_open })
    }

    /// Lists the positions of the values that pass, and returns how many they are.
    #[inline(always)]
    fn pass(&self, values: &[f64], hits: &mut [u8; BLOCK], ahead: Ahead) -> usize {
        let is_open = &self.is_open[..MESHES];
        let passes = |x: f64| is_open[(x.to_bits() >> self.shift) as usize % MESHES];
        // Most runs of eight hold none.
        let (mut runs, mut count) = ([0u8; BLOCK / 8], 0);
        for (k, run) in values.chunks_exact(8).enumerate() {
            ahead.fetch(k);
            runs[count % runs.len()] = k as u8;
            count += usize::from(run.iter().fold(0, |any, &x| any | passes(x)));
        }
        let mut found = 0;
        let mut list = |first: usize, run: &[f64]| {
            for (i, &x) in run.iter().enumerate() {
                hits[found % BLOCK] = (first + i) as u8;
                found += usize::from(passes(x));
            }
        };
        for first in runs[..count].iter().map(|&k| 8 * usize::from(k)) {
            list(first, &values[first..first + 8]);
        }
        let rest = values.len() / 8 * 8;
        list(rest, &values[rest..]);
        found
    }
}
