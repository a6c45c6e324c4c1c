//! The values at which equal-count bins are cut, in two passes: one counts the rows in each cell of
//! a fine histogram, and one gathers only the cells that hold a cut.

use super::{just_below, Rule};
use crate::data::{Block, Column, Rows, Sample, BLOCK};
use crate::runner::{unrolled, CHUNK_ROWS};
use crate::scale::{example_positions, Scale};
use crate::sort::{self, Keyed};
use crate::{memory, Result, Runner};

/// Up to this many rows, one cell holds them all.
const FEW_ROWS: usize = 160;

pub struct Histogram {
    scale: Scale,
    examples: Vec<f64>,
    /// The weight in all cells up to and including each.
    cumulative: Vec<f64>,
    occupied: Vec<bool>,
    cases: f64,
    /// Where keys are dear to compute again, the first position of each chunk and its rows' cells.
    noted: Vec<(usize, Vec<u16>)>,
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
        let examples = if span <= FEW_ROWS { Vec::new() } else { examples(keys) };
        // More cells leave fewer rows to sort, but each must be cleared and summed.
        let balanced = 3 * (cuts.max(1) * span).isqrt();
        let most = (cuts * 1024).clamp(8192, 1 << 17).min(span / 4);
        let scale = Scale::fit(&examples, balanced.min(most));
        let cells = scale.cells();
        let mut cumulative = memory::filled(0.0, cells)?;
        let mut cases = 0.0;
        let chunk_rows = CHUNK_ROWS.max(span / 8).max(4 * cells);
        let is_dear = matches!(keys.columns.prediction, Column::Exposed(_)) && span > CHUNK_ROWS;
        let has_positions = keys.only.is_none() && keys.rows.as_span().is_some();
        let (notes_cells, mut noted) = (is_dear && has_positions && cells <= 1 << 16, Vec::new());
        for (rows, weights, more, own) in runner.chunks(span, chunk_rows, |chunk| {
            // Integers add faster when row after row falls in the same cell.
            let plain = keys.columns.is_plain();
            let mut rows = memory::filled(0u32, if plain { cells } else { 0 })?;
            let mut weights = memory::filled(0.0, if plain { 0 } else { cells })?;
            let (mut buffer, mut cases) = ([0; BLOCK], 0.0);
            let start = chunk.start;
            let mut noted = memory::with_capacity(if notes_cells { chunk.len() } else { 0 })?;
            keys.read_marked(
                chunk,
                #[inline(always)]
                |block, marks| {
                    let cells = scale.cells_of(block.prediction, &mut buffer);
                    if notes_cells {
                        noted.extend(cells.iter().map(|&cell| cell as u16));
                    }
                    let rows = &mut rows[..];
                    match marks {
                        None if plain => unrolled(cells.len(), |i| rows[cells[i] as usize] += 1),
                        Some(marks) if plain => {
                            let marks = &marks[..cells.len()];
                            unrolled(cells.len(), |i| {
                                rows[cells[i] as usize] += u32::from(marks[i])
                            })
                        }
                        _ => cases += add_masses(&mut weights, cells, block, marks),
                    }
                    Ok(())
                },
            )?;
            Ok((rows, weights, cases, (start, noted)))
        })? {
            noted.extend(notes_cells.then_some(own));
            cumulative.iter_mut().zip(&rows).for_each(|(total, &rows)| *total += f64::from(rows));
            cumulative.iter_mut().zip(weights).for_each(|(total, weight)| *total += weight);
            cases += more + f64::from(rows.iter().sum::<u32>());
        }
        let occupied = memory::collect(cumulative.iter().map(|&weight| weight > 0.0))?;
        for cell in 1..cells {
            cumulative[cell] += cumulative[cell - 1];
        }
        Ok(Histogram { scale, examples, cumulative, occupied, cases, noted })
    }

    pub fn cases(&self) -> f64 {
        self.cases
    }

    fn cell_at(&self, target: f64) -> usize {
        self.cumulative.partition_point(|&weight| weight < target).min(self.cumulative.len() - 1)
    }

    /// Appends the value after which each cut of the equal-count rules falls. Where ties are to be
    /// split, both ends of the run are cut, which leaves it a tier of its own.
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
        // With few values, most rows are wanted.
        let listed = (!self.noted.is_empty() && !may_be_few)
            .then(|| self.rows_in(&slots, keys, runner))
            .transpose()?;
        let rows = listed.as_deref().map_or(keys.rows.clone(), Rows::Listed);
        let contents = self.gather(
            &Sample { is_unread: false, rows, ..keys.clone() },
            &slots,
            wanted.len(),
            runner,
        )?;
        let runs = runner.each(contents.into_iter().zip(wanted), |(contents, cell)| {
            contents.into_runs(before(cell), runner)
        })?;
        if may_be_few && separates(runs.iter().map(Vec::len).sum()) {
            // With each value a tier of its own, every rule has the cuts that it needs.
            return runs.iter().flatten().try_for_each(|run| memory::push(out, run.0));
        }
        for (rule, ranks) in all_ranks() {
            runner.check()?;
            for target in ranks.targets() {
                let cell = self.cell_at(target);
                let runs = &runs[slots[cell] as usize - 1];
                let at =
                    runs.partition_point(|run| run.1 < target).min(runs.len().saturating_sub(1));
                let Some(&(value, through)) = runs.get(at) else { continue };
                let below = if at == 0 { before(cell) } else { runs[at - 1].1 };
                let splits = rule.splits_ties() && target < through;
                let up = ranks.moves_up(target, below, through);
                if (splits || !up) && below > 0.0 {
                    memory::push(out, just_below(value))?;
                }
                if (splits || up) && out.last() != Some(&value) {
                    memory::push(out, value)?;
                }
            }
        }
        Ok(())
    }

    /// The rows whose noted cells have a slot.
    fn rows_in(&self, slots: &[u32], keys: &Sample, runner: Runner) -> Result<Vec<u32>> {
        let is_wanted = memory::collect(slots.iter().map(|&slot| u8::from(slot > 0)))?;
        let chunks = runner.each(self.noted.iter(), |(start, cells)| {
            let (mut rows, mut hits) = (Vec::new(), [0; BLOCK]);
            for (block, cells) in cells.chunks(BLOCK).enumerate() {
                let first = keys.rows.get(start + block * BLOCK) as u32;
                let found = find_wanted(cells, &is_wanted, &mut hits);
                hits[..found]
                    .iter()
                    .try_for_each(|&i| memory::push(&mut rows, first + u32::from(i)))?;
            }
            Ok(rows)
        })?;
        let mut rows = Vec::new();
        chunks.iter().try_for_each(|more| memory::append(&mut rows, more))?;
        Ok(rows)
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
        let chunks = runner.chunks(keys.span(), CHUNK_ROWS.max(keys.span() / 8), |chunk| {
            let empty =
                |&(mode, _): &(f64, i32)| Contents { mode: (mode, 0.0), others: Vec::new() };
            let mut contents = memory::collect(votes[1..].iter().map(empty))?;
            let mut repeats = memory::filled(0u32, wanted)?;
            let (mut buffer, mut hits) = ([0; BLOCK], [0u16; BLOCK]);
            keys.read_marked(
                chunk,
                #[inline(always)]
                |block, marks| {
                    let cells = self.scale.cells_of(block.prediction, &mut buffer);
                    let (counts, weights) =
                        (block.or_ones(block.count), block.or_ones(block.weight));
                    let found = find_wanted(cells, &is_wanted, &mut hits);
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
    fn into_runs(self, mut cumulative: f64, runner: Runner) -> Result<Vec<Run>> {
        let Contents { mode, others: mut entries } = self;
        if mode.1 > 0.0 {
            memory::push(&mut entries, mode)?;
        }
        let mut runs = sort::sorted(entries.len(), |i| entries[i], runner)?;
        for run in &mut runs {
            cumulative += run.1;
            run.1 = cumulative;
        }
        runs.dedup_by(|later, run| {
            let same = later.0 == run.0;
            run.1 = if same { later.1 } else { run.1 };
            same
        });
        Ok(runs)
    }
}

/// Adds each row's mass to its cell, and returns the number of cases.
#[inline(always)]
fn add_masses(totals: &mut [f64], cells: &[u32], block: &Block, marks: Option<&[u8]>) -> f64 {
    let (counts, weights) = (block.or_ones(block.count), block.or_ones(block.weight));
    if marks.is_none() && block.count.is_none() {
        let weights = &weights[..cells.len()];
        unrolled(cells.len(), |i| totals[cells[i] as usize] += weights[i]);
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

/// Lists the positions of the cells that are wanted, and returns how many they are.
#[inline(always)]
fn find_wanted<T: Copy + Into<u32>>(
    cells: &[T],
    is_wanted: &[u8],
    hits: &mut [u16; BLOCK],
) -> usize {
    const RUN: usize = 8;
    let (wanted, mut found) = (|cell: T| is_wanted[cell.into() as usize], 0);
    let mut list = |first: usize, cells: &[T]| {
        for (i, &cell) in cells.iter().enumerate() {
            hits[found % BLOCK] = (first + i) as u16;
            found += usize::from(wanted(cell));
        }
    };
    let runs = cells.chunks_exact(RUN);
    let rest = runs.remainder();
    for (k, run) in runs.enumerate() {
        // Most runs hold none.
        if run.iter().fold(0, |any, &cell| any | wanted(cell)) != 0 {
            list(k * RUN, run);
        }
    }
    list(cells.len() - rest.len(), rest);
    found
}

fn examples(keys: &Sample) -> Vec<f64> {
    let positions = example_positions(keys.span(), (keys.span() / 128).clamp(32, 2048));
    let rows = positions.map(|position| keys.rows.get(position)).filter(|&row| keys.keeps(row));
    let rows: Vec<u32> = rows.map(|row| row as u32).collect();
    let mut examples = Vec::new();
    keys.columns.prediction.copy_to(&Rows::Listed(&rows), &mut examples);
    examples.retain(|x| x.is_finite());
    examples
}
