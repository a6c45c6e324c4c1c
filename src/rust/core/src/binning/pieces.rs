//! A few narrow ranges of the keys: finding their rows among many, and cutting them into pieces.

use super::locate::Locator;
use super::select::each_passed;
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

    /// The usable rows that lie in a range, and a few beside them.
    pub fn rows(&self, sample: &Sample, runner: Runner) -> Result<Vec<u32>> {
        let keys = Sample { columns: Fields::new(*sample.columns.key()), ..sample.clone() };
        let (sieve, streams) = (Sieve::new(&self.ranges)?, Streams::new(&keys));
        let chunks = runner.chunks(keys.span(), CHUNK_ROWS, |chunk| {
            let (mut found, shift, is_open) = (Vec::new(), sieve.shift, &*sieve.is_open);
            keys.read_marked(
                chunk,
                #[inline(always)]
                |block, rows, marks| {
                    found.try_reserve(BLOCK)?;
                    let passes = move |x: f64| is_open[(x.to_bits() >> shift) as usize % MESHES];
                    each_passed(block.prediction, passes, streams.after(rows), |i| {
                        if marks.is_none_or(|marks| marks[i] != 0) {
                            found.push(rows.get(i) as u32);
                        }
                    });
                    Ok(())
                },
            )?;
            Ok(found)
        })?;
        memory::concatenate(&chunks)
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
    is_open: Box<[u8; MESHES]>,
}

impl Sieve {
    fn new(ranges: &[([f64; 2], BitScale)]) -> Result<Self> {
        let width =
            |([min, max], _): &([f64; 2], _)| ordered_bits(*min).abs_diff(ordered_bits(*max));
        let typical =
            *memory::collect(ranges.iter().map(width))?.select_nth_unstable(ranges.len() / 2).1;
        let shift = (typical / 16).max(1).ilog2().min(u64::BITS - MESHES.ilog2());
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
        Ok(Sieve { shift, is_open: is_open.try_into().expect("a mark for each mesh") })
    }
}

/// The rows whose `notes` are among these cells.
pub fn noted_rows(
    notes: &[Vec<u16>],
    cells: impl Iterator<Item = u32>,
    runner: Runner,
) -> Result<Vec<u32>> {
    let mut is_wanted = [0; MESHES];
    cells.for_each(|cell| is_wanted[cell as usize] = 1);
    let starts =
        notes.iter().scan(0, |start, own| Some(std::mem::replace(start, *start + own.len())));
    let chunks = runner.each(notes.iter().zip(starts), |(notes, start)| {
        let mut found = Vec::new();
        for (notes, first) in notes.chunks(BLOCK).zip((start..).step_by(BLOCK)) {
            found.try_reserve(BLOCK)?;
            let passes = |cell: u16| is_wanted[usize::from(cell)];
            each_passed(notes, passes, Ahead::default(), |i| found.push((first + i) as u32));
        }
        Ok(found)
    })?;
    memory::concatenate(&chunks)
}
