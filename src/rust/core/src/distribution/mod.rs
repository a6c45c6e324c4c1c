//! A histogram of the predictions, or of what is binned in their place, by outcome.
//!
//! Its [`Grid`] is known only once the rows have been read. So that many rows need not be read
//! again, the pass that sums the bins counts them on a fine [`Lattice`], which the grid's cells join.

mod grid;
mod lattice;
#[cfg(test)]
mod tests;

use crate::data::{Block, Cases, Column, Sample, BLOCK};
use crate::moments::Moments;
use crate::runner::{vectorized, CHUNK_ROWS};
use crate::{memory, Result, Runner};
use grid::Grid;
pub use lattice::Lattice;

/// Reading fewer rows than this again is quicker than going through the fine lattice.
const MANY_ROWS: usize = 1 << 14;

/// The weight of the cases in a range. Numbers are all `others`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bar {
    pub lower: f64,
    pub upper: f64,
    pub events: f64,
    pub others: f64,
}

/// Where to count the rows of a block, in a loop that has time to spare.
pub struct Counter<'a> {
    pub totals: Totals<'a>,
    pub slots: &'a [usize; BLOCK],
}

pub enum Totals<'a> {
    Rows(&'a mut [u32]),
    Masses(&'a mut [f64]),
}

/// Adds a row's mass to its cell. If its slot is that of the events, `y` is their share.
#[inline(always)]
pub fn add_mass(masses: &mut [f64], slot: usize, mass: f64, y: f64) {
    let events = [0.0, mass][slot % 2] * y;
    let cell = &mut masses[slot & !1..][..2];
    (cell[0], cell[1]) = (cell[0] + (mass - events), cell[1] + events);
}

impl Counter<'_> {
    #[inline(always)]
    fn count(self, block: &Block) {
        let slots = &self.slots[..block.prediction.len()];
        let [counts, weights, y] =
            [block.count, block.weight, block.outcome].map(|x| block.or_ones(x));
        match self.totals {
            Totals::Rows(rows) => slots.iter().for_each(|&slot| rows[slot] += 1),
            Totals::Masses(masses) => (0..slots.len())
                .for_each(|i| add_mass(masses, slots[i], counts[i] * weights[i], y[i])),
        }
    }
}

/// For each cell, its others and then its events. A last cell takes the rows that are passed over.
struct Counts {
    /// Integers take less of the cache, and add faster when row after row is in the same cell.
    rows: Vec<u32>,
    masses: Vec<f64>,
    has_events: bool,
}

impl Counts {
    fn new(sample: &Sample, cells: usize) -> Result<Self> {
        let is_plain = sample.columns.is_plain();
        Ok(Counts {
            rows: memory::filled(0, if is_plain { 2 * (cells + 1) } else { 0 })?,
            masses: memory::filled(0.0, if is_plain { 0 } else { 2 * (cells + 1) })?,
            has_events: !sample.outcome.is_real(),
        })
    }

    #[inline(always)]
    fn counter<'a>(
        &'a mut self,
        (block, marks): (&Block, Option<&[u8]>),
        buffer: &'a mut [usize; BLOCK],
        cell: impl Fn(f64) -> usize,
    ) -> Counter<'a> {
        let (keys, event) = (*block.key(), usize::from(self.has_events));
        let (slots, outcomes) =
            (&mut buffer[..keys.len()], &block.or_ones(block.outcome)[..keys.len()]);
        for i in 0..keys.len() {
            slots[i] = 2 * cell(keys[i]) + (usize::from(outcomes[i] != 0.0) & event);
        }
        let spare = self.rows.len() + self.masses.len() - 2;
        for (slot, &mark) in slots.iter_mut().zip(marks.unwrap_or_default()) {
            *slot = (*slot as u32).max(spare as u32 * u32::from(mark == 0)) as usize;
        }
        let totals = match self.masses.is_empty() {
            true => Totals::Rows(&mut self.rows),
            false => Totals::Masses(&mut self.masses),
        };
        Counter { totals, slots: buffer }
    }

    fn merged(mut self, other: Counts) -> Self {
        self.rows.iter_mut().zip(other.rows).for_each(|(all, part)| *all += part);
        self.masses.iter_mut().zip(other.masses).for_each(|(all, part)| *all += part);
        self
    }

    #[inline(always)]
    fn get(&self, cell: usize) -> [f64; 2] {
        let mass =
            |slot: usize| self.masses.get(slot).copied().unwrap_or_else(|| self.rows[slot].into());
        [mass(2 * cell), mass(2 * cell + 1)]
    }
}

/// Counts on the fine lattice.
pub struct FineCounts {
    lattice: Lattice,
    counts: Counts,
}

impl FineCounts {
    pub fn pay_off(sample: &Sample) -> bool {
        sample.span() >= MANY_ROWS
    }

    pub fn lattice(sample: &Sample) -> Lattice {
        Lattice::fine(has_probabilities(sample))
    }

    pub fn new(sample: &Sample) -> Result<Self> {
        let lattice = Self::lattice(sample);
        Ok(FineCounts { lattice, counts: Counts::new(sample, lattice.cells())? })
    }

    /// From tiers that each lie within one cell.
    pub fn of_tiers(sample: &Sample, tiers: &[Moments]) -> Result<Self> {
        let (lattice, has_events) = (Self::lattice(sample), !sample.outcome.is_real());
        let mut masses = memory::filled(0.0, 2 * lattice.cells())?;
        for tier in tiers {
            let cell = &mut masses[2 * lattice.cell(tier.min)..];
            let [others, events] = masses_of(tier, has_events);
            (cell[0], cell[1]) = (cell[0] + others, cell[1] + events);
        }
        Ok(FineCounts { lattice, counts: Counts { rows: Vec::new(), masses, has_events } })
    }

    #[inline(always)]
    pub fn counter<'a>(
        &'a mut self,
        block: &Block,
        marks: Option<&[u8]>,
        buffer: &'a mut [usize; BLOCK],
    ) -> Counter<'a> {
        // Spelt out, so that each loop is compiled for its own lattice.
        if self.lattice.is_probability {
            self.counts.counter(
                (block, marks),
                buffer,
                #[inline(always)]
                |x| Lattice::fine(true).cell(x),
            )
        } else {
            self.counts.counter(
                (block, marks),
                buffer,
                #[inline(always)]
                |x| Lattice::fine(false).cell(x),
            )
        }
    }

    pub fn merged(self, other: FineCounts) -> Self {
        FineCounts { counts: self.counts.merged(other.counts), ..self }
    }
}

/// The mass of a tier's others, and of its events.
fn masses_of(tier: &Moments, has_events: bool) -> [f64; 2] {
    let events = if has_events { tier.total(tier.outcome) } else { 0.0 };
    [(tier.weight - events).max(0.0), events]
}

fn has_probabilities(sample: &Sample) -> bool {
    !sample.outcome.is_real() && sample.columns.along.is_none()
}

fn bars(grid: &Grid, masses: impl Fn(usize) -> [f64; 2]) -> Result<Vec<Bar>> {
    let mut bars = memory::with_capacity(grid.positions())?;
    for (position, [lower, upper]) in grid.cells() {
        let [others, events] = masses(position);
        if others + events > 0.0 {
            bars.push(Bar { lower, upper, events, others });
        }
    }
    Ok(bars)
}

/// The bars of masses that each lie at one value.
fn poured(grid: &Grid, masses: impl Iterator<Item = (f64, [f64; 2])>) -> Result<Vec<Bar>> {
    let mut totals = memory::filled([0.0; 2], grid.positions())?;
    // Rounding down is one instruction only there.
    vectorized(
        #[inline(always)]
        || {
            for (x, [others, events]) in
                masses.filter(|(_, [others, events])| others + events > 0.0)
            {
                let total = &mut totals[grid.position(x)];
                *total = [total[0] + others, total[1] + events];
            }
        },
    );
    bars(grid, |position| totals[position])
}

/// The bars of a sample, given its number of `cases` and the `extent` of its keys.
pub fn of_sample(
    sample: &Sample,
    (cases, extent): (f64, [f64; 2]),
    fine: Option<FineCounts>,
    runner: Runner,
) -> Result<Vec<Bar>> {
    let grid = Grid::new(extent, cases, has_probabilities(sample));
    if let Some(FineCounts { lattice, counts }) = fine.filter(|_| grid.nests_fine) {
        let cells = lattice.cell(extent[0])..=lattice.cell(extent[1]);
        return poured(&grid, cells.map(|cell| (lattice.edge(cell), counts.get(cell))));
    }
    let chunks = runner.chunks(sample.span(), CHUNK_ROWS, |chunk| {
        let (mut counts, mut buffer) = (Counts::new(sample, grid.positions())?, [0; BLOCK]);
        sample.read(
            chunk,
            #[inline(always)]
            |block, _| {
                let counter = counts.counter(
                    (block, None),
                    &mut buffer,
                    #[inline(always)]
                    move |x| grid.position(x),
                );
                counter.count(block);
                Ok(())
            },
        )?;
        Ok(counts)
    })?;
    let counts = chunks.into_iter().reduce(Counts::merged).expect("at least one chunk");
    bars(&grid, |position| counts.get(position))
}

/// As [`of_sample`], with these `outcomes`: under censoring, 1 for an event by the horizon.
pub fn of_cases(
    cases: &Cases,
    outcomes: &[f64],
    extent: [f64; 2],
    runner: Runner,
) -> Result<Vec<Bar>> {
    let mut sample = cases.as_sample();
    sample.columns.outcome = Some(Column::Doubles(outcomes));
    of_sample(&sample, (cases.total_count(), extent), None, runner)
}

/// The bars of what a database has summed. The cases of a tier are spread evenly over its range.
pub fn of_tiers(tiers: &[Moments], has_events: bool, is_probability: bool) -> Result<Vec<Bar>> {
    const PIECES: u32 = 32;
    let [first, last] = [tiers.first(), tiers.last()].map(|end| end.expect("a tier"));
    let cases = tiers.iter().map(|tier| tier.n).sum();
    let pieces = tiers.iter().flat_map(|tier| {
        let masses = masses_of(tier, has_events).map(|mass| mass / f64::from(PIECES));
        let step = (tier.max - tier.min) / f64::from(PIECES - 1);
        (0..PIECES).map(move |k| (tier.min + f64::from(k) * step, masses))
    });
    poured(&Grid::new([first.min, last.max], cases, is_probability), pieces)
}
