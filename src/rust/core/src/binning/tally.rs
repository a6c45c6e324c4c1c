//! Summing the moments of each tier in one pass.

use std::marker::PhantomData;

use super::terms::{
    Case, Events, Numbers, PlainEvents, Rates, Terms, WeightedEvents, WeightedNumbers,
    WeightedRates,
};
use crate::data::{Ahead, Block, Sample, Streams, BLOCK};
use crate::distribution::{add_mass, Counter, FineCounts, Totals};
use crate::math::smaller;
use crate::moments::Moments;
use crate::outcome::Values;
use crate::runner::{vectorized, CHUNK_ROWS};
use crate::{memory, Result, Runner};

/// Consecutive rows add to different copies of a tier, so that none waits for the one before.
const LANES: usize = 4;
/// Lanes are kept for so many tiers, whose numbers then need no checking.
const FEW_TIERS: usize = 64;

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Slot<const N: usize, const CENTRES: usize> {
    sums: [f64; N],
    /// The least key and minus the greatest, so that one vector step updates both.
    extent: [f64; 2],
    /// For numbers, the first outcome and the first residual seen.
    centres: [f64; CENTRES],
}

impl<const N: usize, const CENTRES: usize> Slot<N, CENTRES> {
    const EMPTY: Self =
        Slot { sums: [0.0; N], extent: [f64::INFINITY; 2], centres: [0.0; CENTRES] };

    #[inline(always)]
    fn add<T: Terms<N>>(&mut self, key: f64, p: f64, y: f64, [count, weight, sampling]: [f64; 3]) {
        let (event, size) = (f64::from(y != 0.0), (y - p).abs());
        let mut case = Case { key, p, y, residual: y - p, event, size, count, weight, sampling };
        if let Some(centres) = self.centres.first_chunk_mut() {
            if self.sums[0] == 0.0 {
                *centres = [case.y, case.residual];
            }
            (case.y, case.residual) = (y - centres[0], case.residual - centres[1]);
        }
        let terms = T::of(case);
        self.sums = std::array::from_fn(|k| self.sums[k] + terms[k]);
        // Adding zero keeps the compiler from a masked store, which some processors are slow at.
        self.extent = [smaller(self.extent[0], key) + 0.0, smaller(self.extent[1], -key) + 0.0];
    }

    fn moments<T: Terms<N>>(&self) -> Moments {
        let mut moments = T::moments(self.sums);
        [moments.min, moments.max] = [self.extent[0] + 0.0, 0.0 - self.extent[1]];
        [moments.outcome.centre, moments.residual.centre] =
            *self.centres.first_chunk().unwrap_or(&[0.0; 2]);
        moments
    }
}

struct Slots<T, const N: usize, const CENTRES: usize = 0> {
    slots: Vec<Slot<N, CENTRES>>,
    tiers: usize,
    lanes: usize,
    terms: PhantomData<T>,
}

impl<T: Terms<N>, const N: usize, const CENTRES: usize> Slots<T, N, CENTRES> {
    fn new(tiers: usize, rows: usize) -> Result<Self> {
        // One tier more takes the rows that are passed over.
        let has_lanes = tiers < FEW_TIERS && rows >= 256 * tiers.max(16);
        let (room, lanes) = if has_lanes { (FEW_TIERS, LANES) } else { (tiers + 1, 1) };
        let slots = memory::filled(Slot::EMPTY, room * lanes)?;
        Ok(Slots { slots, tiers, lanes, terms: PhantomData })
    }

    #[inline(always)]
    fn add(&mut self, block: (&Block, Ahead), tiers: &[u32], counter: Option<Counter>) {
        let (slots, lanes) = (&mut self.slots[..], self.lanes);
        match counter {
            Some(Counter { totals: Totals::Rows(rows), slots: cells }) => {
                Self::add_each(slots, lanes, block, tiers, cells, move |cell, _, _| rows[cell] += 1)
            }
            // Only a row with a count can have a share of events.
            Some(Counter { totals: Totals::Masses(masses), slots: cells })
                if block.0.count.is_none() =>
            {
                let count = move |cell: usize, mass, _| masses[cell] += mass;
                Self::add_each(slots, lanes, block, tiers, cells, count)
            }
            Some(Counter { totals: Totals::Masses(masses), slots: cells }) => {
                let count = move |cell, mass, y| add_mass(masses, cell, mass, y);
                Self::add_each(slots, lanes, block, tiers, cells, count)
            }
            None => Self::add_each(slots, lanes, block, tiers, &[0; BLOCK], |_, _, _| ()),
        }
    }

    /// Shows `count` each row's cell, mass and outcome. In a function of its own, the loop has registers
    /// for all that it needs.
    #[inline(never)]
    fn add_each(
        slots: &mut [Slot<N, CENTRES>],
        lanes: usize,
        (block, ahead): (&Block, Ahead),
        tiers: &[u32],
        cells: &[usize; BLOCK],
        mut count: impl FnMut(usize, f64, f64),
    ) {
        vectorized(
            #[inline(always)]
            move || {
                let (p, y) = (block.prediction, block.or_ones(block.outcome));
                let (key, counts) = (*block.key(), block.or_ones(block.count));
                let weights = block.or_ones(block.weight);
                let is_uncounted = block.is_plain() || (T::WEIGHTED && block.count.is_none());
                let is_bare = T::PLAIN || (is_uncounted && block.along.is_none());

                let eights = p.chunks_exact(8).zip(y.chunks_exact(8)).zip(weights.chunks_exact(8));
                let eights = eights.zip(tiers.chunks_exact(8).zip(cells.chunks_exact(8)));
                macro_rules! add_eights {
                    ($slots:expr, $place:expr) => {
                        for (eight, (((p, y), weights), (tiers, cells))) in eights.enumerate() {
                            ahead.fetch(eight);
                            for i in 0..8 {
                                let slot = &mut $slots[$place(tiers[i] as usize, i % LANES)];
                                let weight = if T::WEIGHTED { weights[i] } else { 1.0 };
                                slot.add::<T>(p[i], p[i], y[i], [1.0, weight, 1.0]);
                                count(cells[i], weight, y[i]);
                            }
                        }
                    };
                }
                if is_bare && lanes == LANES {
                    let slots = &mut slots[..LANES * FEW_TIERS];
                    add_eights!(slots, |tier, lane| tier % FEW_TIERS * LANES + lane);
                } else if is_bare {
                    add_eights!(slots, |tier, _| tier);
                }
                let done = if is_bare { p.len() - p.len() % 8 } else { 0 };
                let len = tiers.len().min(BLOCK);
                let [key, p, y, counts, weights, sampling] =
                    [key, p, y, counts, weights, block.or_ones(block.sampling)].map(|x| &x[..len]);
                for i in done..len {
                    if i % 8 == 0 {
                        ahead.fetch(i / 8);
                    }
                    let slot = &mut slots[tiers[i] as usize * lanes + (i & (lanes - 1))];
                    slot.add::<T>(key[i], p[i], y[i], [counts[i], weights[i], sampling[i]]);
                    count(cells[i], counts[i] * weights[i], y[i]);
                }
            },
        )
    }

    #[inline(always)]
    fn merge_into(&self, moments: &mut Moments, tier: usize) {
        let lanes = self.slots[tier * self.lanes..][..self.lanes].iter();
        lanes
            .filter(|lane| lane.sums[0] > 0.0)
            .for_each(|lane| moments.merge(&lane.moments::<T>()));
    }

    /// Whether each tier has a case.
    fn held(&self) -> Result<Vec<bool>> {
        let tiers = self.slots.chunks(self.lanes).take(self.tiers);
        memory::collect(tiers.map(|lanes| lanes.iter().any(|lane| lane.sums[0] > 0.0)))
    }
}

/// Running sums for numbered tiers, no wider than the sample needs.
pub struct Tally(Width);

enum Width {
    PlainEvents(Slots<PlainEvents, 4>),
    Events(Slots<Events, 6>),
    WeightedEvents(Slots<WeightedEvents, 8>),
    Numbers(Slots<Numbers, 8, 2>),
    WeightedNumbers(Slots<WeightedNumbers, 24, 2>),
    Rates(Slots<Rates<false>, 14>),
    Totals(Slots<Rates<true>, 14>),
    WeightedRates(Slots<WeightedRates, 26>),
}

macro_rules! with_slots {
    ($width:expr, $slots:ident => $work:expr) => {
        match $width {
            Width::PlainEvents($slots) => $work,
            Width::Events($slots) => $work,
            Width::WeightedEvents($slots) => $work,
            Width::Numbers($slots) => $work,
            Width::WeightedNumbers($slots) => $work,
            Width::Rates($slots) => $work,
            Width::Totals($slots) => $work,
            Width::WeightedRates($slots) => $work,
        }
    };
}

impl Tally {
    pub fn new(sample: &Sample, tiers: usize, rows: usize) -> Result<Self> {
        let columns = &sample.columns;
        Ok(Tally(match (sample.outcome.values(), columns.weight.is_some()) {
            _ if columns.sampling.is_some() => Width::WeightedRates(Slots::new(tiers, rows)?),
            (Values::Real, _) if sample.outcome.is_rate() => Width::Rates(Slots::new(tiers, rows)?),
            (Values::Real, true) => Width::WeightedNumbers(Slots::new(tiers, rows)?),
            (Values::Real, false) => Width::Numbers(Slots::new(tiers, rows)?),
            (Values::Binary, true) => Width::WeightedEvents(Slots::new(tiers, rows)?),
            (Values::Binary, false) if columns.is_plain() && columns.along.is_none() => {
                Width::PlainEvents(Slots::new(tiers, rows)?)
            }
            (Values::Binary, false) => Width::Events(Slots::new(tiers, rows)?),
        }))
    }

    /// Adds each row of the block to its tier.
    #[inline(always)]
    pub fn add(&mut self, block: &Block, tiers: &[u32]) {
        self.add_and_count((block, Ahead::default()), tiers, None)
    }

    #[inline(always)]
    fn add_and_count(&mut self, block: (&Block, Ahead), tiers: &[u32], counter: Option<Counter>) {
        with_slots!(&mut self.0, slots => slots.add(block, tiers, counter))
    }

    fn merge_into(&self, moments: &mut Moments, tier: usize) {
        with_slots!(&self.0, slots => slots.merge_into(moments, tier))
    }

    pub fn moments(&self) -> Result<Vec<Moments>> {
        let mut all =
            memory::filled(Moments::default(), with_slots!(&self.0, slots => slots.tiers))?;
        all.iter_mut().enumerate().for_each(|(tier, moments)| self.merge_into(moments, tier));
        Ok(all)
    }
}

/// Numbers the tiers of values, which never fall as the values rise.
pub trait Divide: Sync {
    fn tiers(&self) -> usize;
    /// A value that is in no tier gets the number after the last.
    fn locate<'a>(&self, values: &[f64], out: &'a mut [u32]) -> &'a mut [u32];
}

/// What a pass can keep of the rows, besides their moments.
#[derive(Clone, Copy, PartialEq)]
pub enum Extra {
    Nothing,
    FineCounts,
    Notes,
}

pub struct Tallied {
    /// Those that hold a case.
    pub tiers: Vec<Moments>,
    pub fine: Option<FineCounts>,
    /// The tier of each row that was read, a chunk at a time.
    pub notes: Vec<Vec<u16>>,
}

pub fn tiers(
    sample: &Sample,
    division: &impl Divide,
    extra: Extra,
    runner: Runner,
) -> Result<Tallied> {
    let undivided = sample.undivided();
    let sample = undivided.as_ref().unwrap_or(sample);
    let (count, streams) = (division.tiers(), Streams::new(sample));
    // Each chunk's slots must be cleared and joined.
    let chunk_rows = (400 * count).min(sample.span() / 2).max(32 * count).max(CHUNK_ROWS);
    let chunks = runner.chunks(sample.span(), chunk_rows, |chunk| {
        let mut tally = match undivided {
            Some(_) => Tally(Width::Totals(Slots::new(count, chunk.len())?)),
            None => Tally::new(sample, count, chunk.len())?,
        };
        let mut fine = (extra == Extra::FineCounts).then(|| FineCounts::new(sample)).transpose()?;
        let mut notes = memory::with_capacity(if extra == Extra::Notes { chunk.len() } else { 0 })?;
        let (mut buffer, mut cells, mut blocks) = ([0; BLOCK], [0; BLOCK], 0);
        sample.read_marked(
            chunk,
            #[inline(always)]
            |block, rows, marks| {
                let tiers = division.locate(block.key(), &mut buffer);
                for (tier, &mark) in tiers.iter_mut().zip(marks.unwrap_or_default()) {
                    // A plain choice would be compiled to a branch.
                    *tier = (*tier).max(count as u32 * u32::from(mark == 0));
                }
                if extra == Extra::Notes {
                    notes.extend(tiers.iter().map(|&tier| tier as u16));
                }
                let counter = fine.as_mut().map(
                    #[inline(always)]
                    |fine| fine.counter(block, marks, &mut cells),
                );
                tally.add_and_count((block, streams.after(rows)), tiers, counter);
                blocks += 1;
                if blocks % 64 == 0 {
                    runner.check()
                } else {
                    Ok(())
                }
            },
        )?;
        let is_held = with_slots!(&tally.0, slots => slots.held())?;
        Ok((tally, is_held, (fine, notes)))
    })?;
    let held =
        memory::collect((0..count).filter(|&tier| chunks.iter().any(|chunk| chunk.1[tier])))?;
    let mut tiers = memory::filled(Moments::default(), held.len())?;
    let merge = |tiers: &mut [Moments], held: &[usize]| {
        for (tally, ..) in &chunks {
            tiers.iter_mut().zip(held).for_each(|(all, &tier)| tally.merge_into(all, tier));
        }
        Ok(())
    };
    const BATCH: usize = 256;
    if held.len() > BATCH {
        runner.each(tiers.chunks_mut(BATCH).zip(held.chunks(BATCH)), |(tiers, held)| {
            merge(tiers, held)
        })?;
    } else {
        merge(&mut tiers, &held)?;
    }
    let (fine, notes): (Vec<_>, Vec<_>) = chunks.into_iter().map(|(.., extras)| extras).unzip();
    Ok(Tallied { tiers, fine: fine.into_iter().flatten().reduce(FineCounts::merged), notes })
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
                    tally.add(block, &[k as u32; BLOCK][..rows.len()]);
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
