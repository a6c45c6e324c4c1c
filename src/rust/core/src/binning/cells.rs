//! Tiers for many rows and few cuts, in one pass and a search. The pass sums narrow cells, before
//! the cuts are known. Only the rows of the cells that prove to straddle a cut are then fetched, and
//! divided ever more finely until no tier does.

use super::merge::mark_straddling;
use super::pieces::{noted_rows, Pieces};
use super::select::examples;
use super::tally::{self, Divide, Extra, Tallied};
use super::{Closed, Count, Method, Rule};
use crate::data::{Column, Rows, Sample};
use crate::distribution::{FineCounts, Lattice};
use crate::math::{extent, larger, smaller};
use crate::moments::Moments;

use crate::{memory, Result, Runner};

/// With fewer rows, clearing and joining the cells costs more than the passes that it spares.
const MANY_ROWS: usize = 1 << 19;
const EVEN_CELLS: usize = 1024;
/// The largest share of the rows that is worth fetching one by one.
const MOST_FETCHED: f64 = 0.06;

/// A value's cell is the sum of its cell on the distribution's lattice and its even cell.
pub struct Cells {
    is_probability: bool,
    /// The middle of the first even cell.
    origin: f64,
    per_unit: f64,
    even: usize,
}

impl Cells {
    pub fn new(is_probability: bool, (from, to): (f64, f64), even: usize, nudge: f64) -> Self {
        let width = (to - from) / even as f64;

        Cells { is_probability, origin: from + width * (0.5 + nudge), per_unit: 1.0 / width, even }
    }

    /// `None` unless they are the quicker way to these rules' tiers.
    pub fn choose(sample: &Sample, rules: &[Rule]) -> Option<Self> {
        if sample.span() < MANY_ROWS {
            return None;
        }
        let is_probability = FineCounts::lattice(sample).is_probability;
        if let [Rule {
            method: Method::Width { count, range: Some(range), closed },
            shifted: false,
            ..
        }] = *rules
        {
            // Cells that end at the edges leave nothing to fetch.
            let Count::Fixed(bins @ ..=EVEN_CELLS) = count else { return None };
            let nudge = if closed == Closed::Right { 1e-12 } else { -1e-12 };
            return Some(Cells::new(is_probability, range, bins, nudge));
        }
        let mut examples =
            rules.iter().any(Rule::is_quantile).then(|| examples(&sample.keys_only(), 1024))?;
        examples.sort_unstable_by(f64::total_cmp);
        let tail = examples.len() / 64;
        let bulk = extent(examples[tail..examples.len() - tail].iter().copied());
        // Values without an outcome can be any numbers.
        let is_probability = is_probability && bulk.0 >= 0.0 && bulk.1 <= 1.0;
        let cells = Cells::new(is_probability, bulk, EVEN_CELLS, 0.0);
        let cuts: usize = rules.iter().map(|rule| rule.bins(sample.span() as f64) - 1).sum();
        (cuts as f64 * cells.crowding(&examples) <= MOST_FETCHED).then_some(cells)
    }

    /// The share of the rows that a cut would have fetched, judged by sorted examples.
    fn crowding(&self, examples: &[f64]) -> f64 {
        let lone = examples.chunk_by(|a, b| a == b).filter(|run| run.len() == 1).count();
        // Where values are few, a cell that shows only one has no other. Nor have the tiny cells at 0 and 1.
        let is_discrete = lone * 20 < examples.len();
        let is_alone = |x: f64| is_discrete || x == 0.0 || (x == 1.0 && self.is_probability);
        let pairs: usize = examples
            .chunk_by(|&a, &b| self.of(a) == self.of(b))
            .filter(|cell| !is_alone(cell[0]) || cell[0] < cell[cell.len() - 1])
            .map(|cell| cell.len() * (cell.len() - 1))
            .sum();
        pairs as f64 / examples.len().pow(2) as f64
    }

    #[inline(always)]
    fn on(&self, lattice: Lattice, x: f64) -> u32 {
        let even = smaller(larger((x - self.origin) * self.per_unit, 0.0), (self.even - 1) as f64);
        // Added to 2^52, a number is rounded into the low bits.
        ((even + (1u64 << 52) as f64).to_bits() + lattice.cell(x) as u64) as u32
    }

    fn of(&self, x: f64) -> u32 {
        self.on(Lattice::fine(self.is_probability), x)
    }

    /// The tiers, none of which straddles a cut.
    pub fn resolve(&self, sample: &Sample, rules: &[Rule], runner: Runner) -> Result<Vec<Moments>> {
        // Keys that are worked out as they are read would cost more to read again than their cells.
        let is_dear = matches!(sample.columns.key(), Column::Combined(_));
        let has_notes =
            is_dear && sample.rows.as_span() == Some(0..sample.span()) && sample.only.is_none();
        let extra = if has_notes { Extra::Notes } else { Extra::Nothing };
        let Tallied { mut tiers, notes, .. } = tally::tiers(sample, self, extra, runner)?;
        let sample = &Sample { unread: None, ..sample.clone() };
        // The rows at hand, and the ranges whose rows are all among them.
        let (mut rows, mut fetched) = (Vec::new(), Vec::<[f64; 2]>::new());
        loop {
            let mut marks = memory::filled(false, tiers.len())?;
            mark_straddling(&tiers, rules, &mut marks)?;
            let marked = tiers.iter().zip(&marks).filter(|(_, &mark)| mark);
            let ranges = memory::collect(marked.map(|(tier, _)| [tier.min, tier.max]))?;
            if ranges.is_empty() {
                return Ok(tiers);
            }
            let pieces = Pieces::new(&ranges, sample.span())?;
            // Rounding in sums of weights can move a cut into a tier that was left alone.
            let is_at_hand = |&[min, _]: &[f64; 2]| {
                let range = fetched.get(fetched.partition_point(|range| range[1] < min));
                range.is_some_and(|range| range[0] <= min)
            };
            rows = if ranges.iter().all(is_at_hand) {
                pieces.rows(&listed(sample, &rows), runner)?
            } else if has_notes {
                noted_rows(&notes, ranges.iter().map(|range| self.of(range[0])), runner)?
            } else {
                pieces.rows(sample, runner)?
            };
            let finer =
                tally::tiers(&listed(sample, &rows), &pieces, Extra::Nothing, runner)?.tiers;
            (tiers, fetched) = (replaced(&tiers, &marks, &finer)?, ranges);
        }
    }
}

impl Divide for Cells {
    fn tiers(&self) -> usize {
        Lattice::fine(self.is_probability).cells() + self.even
    }

    #[inline(always)]
    fn locate<'a>(&self, values: &[f64], out: &'a mut [u32]) -> &'a mut [u32] {
        let out = &mut out[..values.len()];
        // Spelt out, so that each loop is compiled for its own lattice.
        if self.is_probability {
            (0..values.len()).for_each(|i| out[i] = self.on(Lattice::fine(true), values[i]));
        } else {
            (0..values.len()).for_each(|i| out[i] = self.on(Lattice::fine(false), values[i]));
        }
        out
    }
}

fn listed<'a>(sample: &Sample<'a>, rows: &'a [u32]) -> Sample<'a> {
    Sample { rows: Rows::Listed(rows), usable: None, only: None, ..sample.clone() }
}

/// The tiers, with the `finer` ones in place of those that are marked.
fn replaced(tiers: &[Moments], marks: &[bool], mut finer: &[Moments]) -> Result<Vec<Moments>> {
    let mut all = memory::with_capacity(tiers.len() + finer.len())?;
    for (tier, &mark) in tiers.iter().zip(marks) {
        if mark {
            let (own, later) = finer.split_at(finer.partition_point(|piece| piece.min <= tier.max));
            all.extend_from_slice(own);
            finer = later;
        } else {
            all.push(*tier);
        }
    }
    Ok(all)
}
