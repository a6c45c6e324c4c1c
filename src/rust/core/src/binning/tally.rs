//! Summing the moments of each segment in one pass.

use super::locate::Locator;

use crate::data::{Block, Fields, Outcome, Sample, BLOCK};
use crate::moments::{Moments, Spread};
use crate::runner::CHUNK_ROWS;

use crate::{memory, Result, Runner};

/// How many of the sums in [`terms`] are needed; the rest follow from them.
const PLAIN_EVENTS: usize = 4;
const EVENTS: usize = 8;
const NUMBERS: usize = 12;

/// Consecutive rows add to different copies of a segment, so that none waits for the one before.
const LANES: usize = 4;

#[derive(Clone, Copy)]
#[repr(C, align(32))]
struct Slot<const N: usize> {
    sums: [f64; N],
    /// The least key and minus the greatest, so that one vector step updates both.
    extent: [f64; 2],
    /// For numbers, the first outcome and the first residual seen.
    centres: [f64; 2],
}

/// What `count` cases of one weight add to each sum, given the outcome's and residual's distances
/// from their centres.
#[inline(always)]
fn terms(key: f64, p: f64, [y, r]: [f64; 2], count: f64, weight: f64) -> [f64; NUMBERS] {
    let w = count * weight;
    let w2 = w * weight;
    [
        count,
        w * y,
        w * p,
        w * p * (1.0 - p),
        w,
        w2,
        w2 * y,
        w * key,
        w2 * y * y,
        w * r,
        w2 * r,
        w2 * r * r,
    ]
}

impl<const N: usize> Slot<N> {
    const EMPTY: Self = Slot { sums: [0.0; N], extent: [f64::INFINITY; 2], centres: [0.0; 2] };

    #[inline(always)]
    fn add(&mut self, key: f64, p: f64, y: f64, count: f64, weight: f64) {
        let mut distances = [y, y - p];
        if N == NUMBERS {
            if self.sums[0] == 0.0 {
                self.centres = distances;
            }
            distances = [y - self.centres[0], y - p - self.centres[1]];
        }
        let terms = terms(key, p, distances, count, weight);
        self.sums = std::array::from_fn(|k| self.sums[k] + terms[k]);
        self.extent = [self.extent[0].min(key), self.extent[1].min(-key)];
    }

    fn moments(&self) -> Moments {
        let sum = |k: usize, implied: f64| self.sums.get(k).copied().unwrap_or(implied);
        let (n, total, expected) = (self.sums[0], self.sums[1], self.sums[2]);
        let cross = sum(6, total);
        let [min, max] = [self.extent[0] + 0.0, 0.0 - self.extent[1]];
        Moments {
            n,
            weight: sum(4, n),
            weight_squared: sum(5, n),
            min,
            max,
            key: sum(7, expected),
            expected,
            bernoulli: self.sums[3],
            outcome: Spread { centre: self.centres[0], sum: total, cross, square: sum(8, cross) },
            residual: Spread {
                centre: self.centres[1],
                sum: sum(9, 0.0),
                cross: sum(10, 0.0),
                square: sum(11, 0.0),
            },
        }
    }
}

struct Slots<const N: usize> {
    slots: Vec<Slot<N>>,
    lanes: usize,
}

impl<const N: usize> Slots<N> {
    fn new(segments: usize, rows: usize) -> Result<Self> {
        let lanes = if segments <= 64 && rows >= 256 * segments { LANES } else { 1 };
        Ok(Slots { slots: memory::filled(Slot::EMPTY, segments * lanes)?, lanes })
    }

    #[inline(always)]
    fn add(&mut self, block: &Block, segments: &mut [u32]) {
        let len = segments.len();
        if self.lanes == LANES {
            for (i, segment) in segments.iter_mut().enumerate() {
                *segment = *segment * LANES as u32 + (i % LANES) as u32;
            }
        }
        let slots = &mut self.slots[..];
        let (p, y) = (&block.prediction[..len], &block.or_ones(block.outcome)[..len]);
        if N == PLAIN_EVENTS || (block.is_plain() && block.along.is_none()) {
            for i in 0..len {
                slots[segments[i] as usize].add(p[i], p[i], y[i], 1.0, 1.0);
            }
        } else {
            let (counts, weights) = (block.or_ones(block.count), block.or_ones(block.weight));
            let (key, counts, weights) = (&block.key()[..len], &counts[..len], &weights[..len]);
            for i in 0..len {
                slots[segments[i] as usize].add(key[i], p[i], y[i], counts[i], weights[i]);
            }
        }
    }

    fn moments(&self) -> Result<Vec<Moments>> {
        memory::collect(self.slots.chunks(self.lanes).map(|lanes| {
            let mut moments = lanes[0].moments();
            lanes[1..].iter().for_each(|lane| moments.merge(&lane.moments()));
            moments
        }))
    }
}

/// Running sums for numbered segments, no wider than the sample needs.
pub struct Tally(Width);

enum Width {
    PlainEvents(Slots<PLAIN_EVENTS>),
    Events(Slots<EVENTS>),
    Numbers(Slots<NUMBERS>),
}

impl Tally {
    pub fn new(sample: &Sample, segments: usize, rows: usize) -> Result<Self> {
        Ok(Tally(if sample.outcome == Outcome::Numbers {
            Width::Numbers(Slots::new(segments, rows)?)
        } else if sample.columns.is_plain() && sample.columns.along.is_none() {
            Width::PlainEvents(Slots::new(segments, rows)?)
        } else {
            Width::Events(Slots::new(segments, rows)?)
        }))
    }

    /// Adds each row of the block to its segment. The segment numbers are overwritten.
    #[inline(always)]
    pub fn add(&mut self, block: &Block, segments: &mut [u32]) {
        match &mut self.0 {
            Width::PlainEvents(slots) => slots.add(block, segments),
            Width::Events(slots) => slots.add(block, segments),
            Width::Numbers(slots) => slots.add(block, segments),
        }
    }

    pub fn moments(&self) -> Result<Vec<Moments>> {
        match &self.0 {
            Width::PlainEvents(slots) => slots.moments(),
            Width::Events(slots) => slots.moments(),
            Width::Numbers(slots) => slots.moments(),
        }
    }
}

pub fn segments(sample: &Sample, locator: &Locator, runner: Runner) -> Result<Vec<Moments>> {
    let sample = Sample { columns: Fields { time: None, ..sample.columns }, ..sample.clone() };
    let chunk_rows = CHUNK_ROWS.max(128 * locator.segments());
    let chunks = runner.chunks(sample.span(), chunk_rows, |chunk| {
        let mut tally = Tally::new(&sample, locator.segments(), chunk.len())?;
        let mut buffer = [0; BLOCK];
        sample.read(
            chunk,
            #[inline(always)]
            |block, _| {
                tally.add(block, locator.locate(block.key(), &mut buffer));
                runner.check()
            },
        )?;
        tally.moments()
    })?;
    let merged = chunks.into_iter().reduce(|mut all, chunk| {
        all.iter_mut().zip(&chunk).for_each(|(all, part)| all.merge(part));
        all
    });
    Ok(merged.unwrap_or_default())
}
