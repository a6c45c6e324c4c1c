//! Summing the moments of each tier in one pass.

use std::marker::PhantomData;

use super::locate::Locator;
use super::terms::{Case, Events, Numbers, PlainEvents, Terms, WeightedEvents, WeightedNumbers};
use crate::data::{Block, Sample, BLOCK};
use crate::distribution::FineCounts;
use crate::math::smaller;
use crate::moments::Moments;
use crate::outcome::Values;
use crate::runner::{unrolled, CHUNK_ROWS};
use crate::{memory, Result, Runner};

/// Consecutive rows add to different copies of a tier, so that none waits for the one before.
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

impl<const N: usize> Slot<N> {
    const EMPTY: Self = Slot { sums: [0.0; N], extent: [f64::INFINITY; 2], centres: [0.0; 2] };

    #[inline(always)]
    fn add<T: Terms<N>>(&mut self, key: f64, p: f64, y: f64, count: f64, weight: f64) {
        let (event, size) = (f64::from(y != 0.0), (y - p).abs());
        let mut case = Case { key, p, y, residual: y - p, event, size, count, weight };
        if T::CENTRED {
            if self.sums[0] == 0.0 {
                self.centres = [case.y, case.residual];
            }
            (case.y, case.residual) = (y - self.centres[0], case.residual - self.centres[1]);
        }
        let terms = T::of(case);
        self.sums = std::array::from_fn(|k| self.sums[k] + terms[k]);
        // Adding zero keeps the compiler from a masked store, which some processors are slow at.
        self.extent = [smaller(self.extent[0], key) + 0.0, smaller(self.extent[1], -key) + 0.0];
    }

    fn moments<T: Terms<N>>(&self) -> Moments {
        let mut moments = T::moments(self.sums);
        [moments.min, moments.max] = [self.extent[0] + 0.0, 0.0 - self.extent[1]];
        [moments.outcome.centre, moments.residual.centre] = self.centres;
        moments
    }
}

struct Slots<T, const N: usize> {
    slots: Vec<Slot<N>>,
    lanes: usize,
    terms: PhantomData<T>,
}

impl<T: Terms<N>, const N: usize> Slots<T, N> {
    fn new(tiers: usize, rows: usize) -> Result<Self> {
        let lanes = if tiers <= 64 && rows >= 256 * tiers { LANES } else { 1 };
        let slots = memory::filled(Slot::EMPTY, tiers * lanes)?;
        Ok(Slots { slots, lanes, terms: PhantomData })
    }

    #[inline(always)]
    fn add(&mut self, block: &Block, tiers: &mut [u32], mut also: impl FnMut(usize, f64)) {
        // Said so that no position in a block needs checking.
        let len = tiers.len().min(BLOCK);
        if self.lanes == LANES {
            for (i, tier) in tiers.iter_mut().enumerate() {
                *tier = *tier * LANES as u32 + (i % LANES) as u32;
            }
        }
        let slots = &mut self.slots[..];
        let (p, y) = (&block.prediction[..len], &block.or_ones(block.outcome)[..len]);
        if T::PLAIN || (block.is_plain() && block.along.is_none()) {
            unrolled(
                len,
                #[inline(always)]
                |i| {
                    slots[tiers[i] as usize].add::<T>(p[i], p[i], y[i], 1.0, 1.0);
                    also(i, 1.0);
                },
            );
        } else {
            let (counts, weights) = (block.or_ones(block.count), block.or_ones(block.weight));
            let (key, counts, weights) = (&block.key()[..len], &counts[..len], &weights[..len]);
            for i in 0..len {
                slots[tiers[i] as usize].add::<T>(key[i], p[i], y[i], counts[i], weights[i]);
                also(i, counts[i] * weights[i]);
            }
        }
    }

    fn moments(&self) -> Result<Vec<Moments>> {
        memory::collect(self.slots.chunks(self.lanes).map(|lanes| {
            let mut moments = lanes[0].moments::<T>();
            lanes[1..].iter().for_each(|lane| moments.merge(&lane.moments::<T>()));
            moments
        }))
    }
}

/// Running sums for numbered tiers, no wider than the sample needs.
pub struct Tally(Width);

enum Width {
    PlainEvents(Slots<PlainEvents, 4>),
    Events(Slots<Events, 8>),
    WeightedEvents(Slots<WeightedEvents, 8>),
    Numbers(Slots<Numbers, 8>),
    WeightedNumbers(Slots<WeightedNumbers, 24>),
}

macro_rules! with_slots {
    ($width:expr, $slots:ident => $work:expr) => {
        match $width {
            Width::PlainEvents($slots) => $work,
            Width::Events($slots) => $work,
            Width::WeightedEvents($slots) => $work,
            Width::Numbers($slots) => $work,
            Width::WeightedNumbers($slots) => $work,
        }
    };
}

impl Tally {
    pub fn new(sample: &Sample, tiers: usize, rows: usize) -> Result<Self> {
        let columns = &sample.columns;
        Ok(Tally(match (sample.outcome.values(), columns.weight.is_some()) {
            (Values::Real, true) => Width::WeightedNumbers(Slots::new(tiers, rows)?),
            (Values::Real, false) => Width::Numbers(Slots::new(tiers, rows)?),
            (Values::Binary, true) => Width::WeightedEvents(Slots::new(tiers, rows)?),
            (Values::Binary, false) if columns.is_plain() && columns.along.is_none() => {
                Width::PlainEvents(Slots::new(tiers, rows)?)
            }
            (Values::Binary, false) => Width::Events(Slots::new(tiers, rows)?),
        }))
    }

    /// Adds each row of the block to its tier. The tier numbers are overwritten.
    #[inline(always)]
    pub fn add(&mut self, block: &Block, tiers: &mut [u32]) {
        self.add_and(block, tiers, |_, _| ())
    }

    /// Shows `also` each row's position and mass, in a loop that has time to spare.
    #[inline(always)]
    fn add_and(&mut self, block: &Block, tiers: &mut [u32], also: impl FnMut(usize, f64)) {
        with_slots!(&mut self.0, slots => slots.add(block, tiers, also))
    }

    pub fn moments(&self) -> Result<Vec<Moments>> {
        with_slots!(&self.0, slots => slots.moments())
    }
}

/// If `counts_finely`, the same pass counts the rows for their distribution.
pub fn tiers(
    sample: &Sample,
    locator: &Locator,
    counts_finely: bool,
    runner: Runner,
) -> Result<(Vec<Moments>, Option<FineCounts>)> {
    let chunk_rows = CHUNK_ROWS.max(128 * locator.tiers());
    let chunks = runner.chunks(sample.span(), chunk_rows, |chunk| {
        let mut tally = Tally::new(sample, locator.tiers(), chunk.len())?;
        let mut fine = counts_finely.then(|| FineCounts::new(sample)).transpose()?;
        let (mut buffer, mut slots) = ([0; BLOCK], [0; BLOCK]);
        sample.read(
            chunk,
            #[inline(always)]
            |block, _| {
                let tiers = locator.locate(block.key(), &mut buffer);
                match &mut fine {
                    Some(fine) => tally.add_and(block, tiers, fine.adder(block, &mut slots)),
                    None => tally.add(block, tiers),
                }
                runner.check()
            },
        )?;
        Ok((tally.moments()?, fine))
    })?;
    let merged = chunks.into_iter().reduce(|(mut all, fine), (chunk, more)| {
        all.iter_mut().zip(&chunk).for_each(|(all, part)| all.merge(part));
        (all, fine.zip(more).map(|(fine, more)| fine.merged(more)))
    });
    Ok(merged.unwrap_or_default())
}

/// The moments of consecutive stretches of a sample without gaps, given the row after each.
pub fn stretches(sample: &Sample, ends: &[usize], runner: Runner) -> Result<Vec<Moments>> {
    let start = |stretch: usize| stretch.checked_sub(1).map_or(0, |before| ends[before]);
    let batch_len = (ends.len() * CHUNK_ROWS).div_ceil(sample.span().max(1));
    let batches = runner.chunks(ends.len(), batch_len, |batch| {
        let mut tally = Tally::new(sample, batch.len(), start(batch.end) - start(batch.start))?;
        for (k, stretch) in batch.enumerate() {
            sample.read(
                start(stretch)..ends[stretch],
                #[inline(always)]
                |block, rows| {
                    tally.add(block, &mut [k as u32; BLOCK][..rows.len()]);
                    Ok(())
                },
            )?;
        }
        tally.moments()
    })?;
    let mut moments = memory::with_capacity(ends.len())?;
    moments.extend(batches.into_iter().flatten());
    Ok(moments)
}
