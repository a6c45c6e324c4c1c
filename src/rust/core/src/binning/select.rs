//! The values at which equal-count bins are cut, in two passes: one counts the rows in each cell of
//! a fine histogram, and one gathers only the cells that hold a cut.

use super::{just_below, Ranks, Rule};
use crate::data::{Ahead, Block, Rows, Sample, Streams, BLOCK};
use crate::runner::CHUNK_ROWS;
use crate::scale::{example_positions, Scale};
use crate::sort::{self, Keyed};
use crate::{memory, Result, Runner};

/// Up to this many rows, sorting them all is quicker.
pub const FEW_ROWS: usize = 128;

pub struct Histogram {
    scale: Scale,
    examples: Vec<f64>,
    /// The weight in all cells up to and including each.
    cumulative: Vec<f64>,
    occupied: Vec<bool>,
    cases: f64,
    /// The cell of each row that was read, if they are so few that it stays in the cache.
    notes: Vec<u32>,
}

/// The values in one cell with their weights. The commonest value is kept as a single entry, so a
/// spike takes no memory.
#[derive(Clone, Default)]
struct Contents {
    mode: Keyed<f64>,
    others: Vec<Keyed<f64>>,
}

/// A run of equal values, and the cumulative weight at its end.
type Run = (f64, f64);

impl Histogram {
    pub fn new(keys: &Sample, cuts: usize, runner: Runner) -> Result<Self> {
        let span = keys.span();
        let examples = examples(keys, 2048);
        // More cells leave fewer rows to sort, but each must be cleared and summed.
        let balanced = 3 * (cuts.max(1) * span).isqrt();
        let most = (cuts * 1024).clamp(8192, 1 << 17).min(span / 4);
        let scale = Scale::fit(&examples, balanced.min(most));
        let cells = scale.cells();
        let mut cumulative = memory::filled(0.0, cells)?;
        let mut cases = 0.0;
        let chunk_rows = CHUNK_ROWS.max(span / 8).max(4 * cells);
        let streams = Streams::new(keys);
        // Both passes then have one chunk.
        let (has_notes, mut notes) = (span < 2 * CHUNK_ROWS, Vec::new());
        for (rows, weights, more, own) in runner.chunks(span, chunk_rows, |chunk| {
            let mut notes = memory::with_capacity(if has_notes { span } else { 0 })?;
            // Integers add faster when row after row falls in the same cell.
            let plain = keys.columns.is_plain();
            let mut rows = memory::filled(0u32, if plain { cells } else { 0 })?;
            let mut weights = memory::filled(0.0, if plain { 0 } else { cells })?;
            let (mut buffer, mut cases) = ([0; BLOCK], 0.0);
            keys.read_marked(
                chunk,
                #[inline(always)]
                |block, own, marks| {
                    let cells = scale.cells_of(block.prediction, &mut buffer);
                    if has_notes {
                        notes.extend_from_slice(cells);
                    }
                    let (rows, ahead) = (&mut rows[..], streams.after(own));
                    match marks {
                        None if plain => ahead.each(cells.len(), |i| rows[cells[i] as usize] += 1),
                        Some(marks) if plain => {
                            let marks = &marks[..cells.len()];
                            ahead.each(cells.len(), |i| {
                                rows[cells[i] as usize] += u32::from(marks[i])
                            })
                        }
                        _ => cases += add_masses(&mut weights, cells, block, marks, ahead),
                    }
                    Ok(())
                },
            )?;
            Ok((rows, weights, cases, notes))
        })? {
            notes = own;
            cumulative.iter_mut().zip(&rows).for_each(|(total, &rows)| *total += f64::from(rows));
            cumulative.iter_mut().zip(weights).for_each(|(total, weight)| *total += weight);
            cases += more + f64::from(rows.iter().sum::<u32>());
        }
        let occupied = memory::collect(cumulative.iter().map(|&weight| weight > 0.0))?;
        for cell in 1..cells {
            cumulative[cell] += cumulative[cell - 1];
        }
        Ok(Histogram { scale, examples, cumulative, occupied, cases, notes })
    }

    pub fn cases(&self) -> f64 {
        self.cases
    }

    fn cell_at(&self, target: f64) -> usize {
        self.cumulative.partition_point(|&weight| weight < target).min(self.cumulative.len() - 1)
    }

    /// Appends the value after which each cut of the equal-count rules falls.
    pub fn thresholds(
        &self,
        keys: &Sample,
        rules: &[Rule],
        out: &mut Vec<f64>,
        runner: Runner,
    ) -> Result<()> {
        let weight = self.cumulative[self.cumulative.len() - 1];
        let all_ranks = || rules.iter().filter_map(|r| Some((r, r.ranks(self.cases, weight)?)));
        // A cell's slot counts from 1; 0 marks a cell that holds no cut.
        let mut slots = memory::filled(0u32, self.cumulative.len())?;
        let mut wanted = Vec::new();
        let before = |cell: usize| if cell == 0 { 0.0 } else { self.cumulative[cell - 1] };
        let mut want = |cell: usize| -> Result<()> {
            if slots[cell] == 0 {
                memory::push(&mut wanted, cell)?;
                slots[cell] = wanted.len() as u32;
            }
            Ok(())
        };
        for target in all_ranks().flat_map(|(_, ranks)| ranks.targets()) {
            want(self.cell_at(target))?;
        }
        // Few occupied cells may mean few distinct values, which only their contents can tell.
        let occupied = || (0..self.occupied.len()).filter(|&cell| self.occupied[cell]);
        let separates = |values| rules.iter().any(|rule| rule.separates(values, self.cases));
        let may_be_few = separates(occupied().count());
        if may_be_few {
            occupied().try_for_each(want)?;
        }
        if wanted.is_empty() {
            return Ok(());
        }
        let keys = Sample { unread: None, ..keys.clone() };
        let contents = self.gather(&keys, &slots, wanted.len(), runner)?;
        let runs = runner.each(contents.into_iter().zip(wanted), |(contents, cell)| {
            contents.into_runs(before(cell), runner)
        })?;
        if may_be_few && separates(runs.iter().map(Vec::len).sum()) {
            // With each value a tier of its own, every rule has the cuts that it needs.
            return runs.iter().flatten().try_for_each(|run| memory::push(out, run.0));
        }
        all_ranks().try_for_each(|(rule, ranks)| {
            runner.check()?;
            ranks.targets().try_for_each(|target| {
                let cell = self.cell_at(target);
                let runs = &runs[slots[cell] as usize - 1];
                cut((rule, ranks), target, (before(cell), runs), out)
            })
        })
    }

    fn gather(
        &self,
        keys: &Sample,
        slots: &[u32],
        wanted: usize,
        runner: Runner,
    ) -> Result<Vec<Contents>> {
        // A majority vote among the examples finds any value that fills its cell.
        let mut votes = memory::filled((f64::NAN, 0), wanted + 1)?;
        for &x in &self.examples {
            let (leader, lead) = &mut votes[slots[self.scale.cell(x)] as usize];
            *leader = if *lead == 0 { x } else { *leader };
            *lead += if *leader == x { 1 } else { -1 };
        }
        let is_wanted = memory::collect(slots.iter().map(|&slot| u8::from(slot > 0)))?;
        let streams = Streams::new(keys);
        let chunks = runner.chunks(keys.span(), CHUNK_ROWS.max(keys.span() / 8), |chunk| {
            let empty =
                |&(mode, _): &(f64, i32)| Contents { mode: (mode, 0.0), others: Vec::new() };
            let mut contents = memory::collect(votes[1..].iter().map(empty))?;
            let (mut repeats, mut notes) = (memory::filled(0u32, wanted)?, &self.notes[..]);
            let (mut buffer, mut hits, is_wanted) = ([0; BLOCK], [0u8; BLOCK], &is_wanted[..]);
            keys.read_marked(
                chunk,
                #[inline(always)]
                |block, rows, marks| {
                    let cells = match notes.split_at_checked(block.prediction.len()) {
                        Some((cells, later)) => {
                            notes = later;
                            cells
                        }
                        None => self.scale.cells_of(block.prediction, &mut buffer),
                    };
                    let (counts, weights) =
                        (block.or_ones(block.count), block.or_ones(block.weight));
                    let (passes, mut found) = (|cell: u32| is_wanted[cell as usize], 0);
                    each_passed(cells, passes, streams.after(rows), |i| {
                        hits[found % BLOCK] = i as u8;
                        found += 1;
                    });
                    let hits = hits[..found].iter().map(|&i| usize::from(i));
                    for i in hits.filter(|&i| marks.is_none_or(|marks| marks[i] != 0)) {
                        let slot = slots[cells[i] as usize] as usize - 1;
                        let (x, cell) = (block.prediction[i], &mut contents[slot]);
                        if x != cell.mode.0 {
                            memory::push(&mut cell.others, (x, counts[i] * weights[i]))?;
                        } else if block.is_plain() {
                            repeats[slot] += 1;
                        } else {
                            cell.mode.1 += counts[i] * weights[i];
                        }
                    }
                    Ok(())
                },
            )?;
            contents.iter_mut().zip(repeats).for_each(|(cell, n)| cell.mode.1 += f64::from(n));
            Ok(contents)
        })?;
        let mut chunks = chunks.into_iter();
        let mut all = chunks.next().unwrap_or_default();
        for chunk in chunks {
            for (all, part) in all.iter_mut().zip(chunk) {
                all.mode.1 += part.mode.1;
                memory::append(&mut all.others, &part.others)?;
            }
        }
        Ok(all)
    }
}

impl Contents {
    fn into_runs(self, before: f64, runner: Runner) -> Result<Vec<Run>> {
        let Contents { mode, others: mut entries } = self;
        if mode.1 > 0.0 {
            memory::push(&mut entries, mode)?;
        }
        let mut runs = sort::sorted(entries.len(), |i| entries[i], runner)?;
        accumulate(&mut runs, before);
        Ok(runs)
    }
}

/// Turns sorted values with their weights into runs, after the weight `before` them.
fn accumulate(runs: &mut Vec<Run>, mut before: f64) {
    for run in runs.iter_mut() {
        before += run.1;
        run.1 = before;
    }
    runs.dedup_by(|later, run| {
        let same = later.0 == run.0;
        run.1 = if same { later.1 } else { run.1 };
        same
    });
}

/// Appends the value after which the cut at `target` falls, among runs that have some weight `before`
/// them. Where ties are to be split, both ends of the run are cut, which leaves it a tier of its own.
#[inline(always)]
fn cut(
    (rule, ranks): (&Rule, Ranks),
    target: f64,
    (before, runs): (f64, &[Run]),
    out: &mut Vec<f64>,
) -> Result<()> {
    let at = runs.partition_point(|run| run.1 < target).min(runs.len().saturating_sub(1));
    let Some(&(value, through)) = runs.get(at) else { return Ok(()) };
    let below = if at == 0 { before } else { runs[at - 1].1 };
    let splits = rule.splits_ties() && target < through;
    let up = ranks.moves_up(target, below, through);
    if (splits || !up) && below > 0.0 {
        memory::push(out, just_below(value))?;
    }
    if (splits || up) && out.last() != Some(&value) {
        memory::push(out, value)?;
    }
    Ok(())
}

/// As [`Histogram::thresholds`], for few rows. Returns their cases.
pub fn by_sorting(keys: &Sample, rules: &[Rule], out: &mut Vec<f64>) -> Result<f64> {
    let (mut runs, mut cases) = (Vec::with_capacity(keys.span()), 0.0);
    keys.read(0..keys.span(), |block, _| {
        let masses = block.or_ones(block.count).iter().zip(block.or_ones(block.weight));
        runs.extend(
            block.prediction.iter().zip(masses).map(|(&x, (count, weight))| (x, count * weight)),
        );
        cases += block.count.map_or(block.prediction.len() as f64, |counts| counts.iter().sum());
        Ok(())
    })?;
    sort::sort(&mut runs)?;
    accumulate(&mut runs, 0.0);
    if rules.iter().any(|rule| rule.separates(runs.len(), cases)) {
        runs.iter().try_for_each(|run| memory::push(out, run.0))?;
    } else if let Some(&(_, weight)) = runs.last() {
        for (rule, ranks) in
            rules.iter().filter_map(|rule| Some((rule, rule.ranks(cases, weight)?)))
        {
            out.try_reserve(ranks.cuts().min(FEW_ROWS) + 1)?;
            ranks.targets().try_for_each(|target| cut((rule, ranks), target, (0.0, &runs), out))?;
        }
    }
    Ok(cases)
}

/// Adds each row's mass to its cell, and returns the number of cases.
#[inline(always)]
fn add_masses(
    totals: &mut [f64],
    cells: &[u32],
    block: &Block,
    marks: Option<&[u8]>,
    ahead: Ahead,
) -> f64 {
    let (counts, weights) = (block.or_ones(block.count), block.or_ones(block.weight));
    if marks.is_none() && block.count.is_none() {
        let weights = &weights[..cells.len()];
        ahead.each(cells.len(), |i| totals[cells[i] as usize] += weights[i]);
        return cells.len() as f64;
    }
    let mut cases = 0.0;
    for (i, ((&cell, &count), &weight)) in cells.iter().zip(counts).zip(weights).enumerate() {
        if marks.is_none_or(|marks| marks[i] != 0) {
            totals[cell as usize] += count * weight;
            cases += count;
        }
    }
    cases
}

/// Shows `visit` the positions in a block of the few values that `passes` gives a 1.
#[inline(always)]
pub fn each_passed<T: Copy>(
    values: &[T],
    passes: impl Fn(T) -> u8,
    ahead: Ahead,
    mut visit: impl FnMut(usize),
) {
    let bits = |run: &[T]| run.iter().rev().fold(0, |bits, &x| 2 * bits + passes(x));
    let (mut passed, runs) = ([0; BLOCK / 8], values.chunks_exact(8));
    if let Some(last) = passed.get_mut(runs.len()) {
        *last = bits(runs.remainder());
    }
    for (k, (out, run)) in passed.iter_mut().zip(runs).enumerate() {
        ahead.fetch(k);
        *out = bits(run);
    }
    for (word, first) in passed.chunks_exact(8).zip((0..).step_by(64)) {
        let mut bits = u64::from_le_bytes(word.try_into().expect("eight bytes"));
        while bits != 0 {
            visit(first + bits.trailing_zeros() as usize);
            bits &= bits - 1;
        }
    }
}

/// Some of the predictions, from up to `most` rows.
pub fn examples(keys: &Sample, most: usize) -> Vec<f64> {
    let positions = example_positions(keys.span(), (keys.span() / 128).clamp(32, most));
    let rows = positions.map(|position| keys.rows.get(position)).filter(|&row| keys.keeps(row));
    let rows: Vec<u32> = rows.map(|row| row as u32).collect();
    let mut examples = Vec::new();
    keys.columns.prediction.copy_to(&Rows::Listed(&rows), &mut examples);
    examples.retain(|x| x.is_finite());
    examples
}
