//! A coarse table of the residuals for each pair of features. It shows segments that neither of the
//! two would show alone.

use super::coding::{Coded, MOST_CODES};
use super::residuals::{Sums, Term};
use super::scan::{self, Cells, Pick};
use crate::data::BLOCK;
use crate::runner::{split, unrolled, vectorized};
use crate::{memory, Result, Runner};

/// R and V.
type Cell = [f32; 2];

/// From so many rows it pays to tabulate two features against two others, for four pairs at once.
const BUNDLED_ROWS: usize = 20_000;
const MOST_BUNDLED_CODES: usize = 128;
/// So many of the features are each paired with every other.
pub const MOST_LEADING: usize = 48;

pub struct Tables<'a> {
    coded: &'a [Coded],
    /// The features, with the leading ones first.
    order: Vec<usize>,
    /// For each leading feature in turn, its table with each later one.
    tables: Vec<Vec<Vec<Cell>>>,
    /// What the tables hold of each row.
    terms: Vec<Cell>,
}

/// One or two features that are neighbours in the order, as one code.
struct Bundle {
    /// For each, its place in the order, and its own coarse code at each of the bundle's.
    members: Vec<(usize, Vec<u8>)>,
    codes: Vec<u8>,
}

impl Bundle {
    fn size(&self) -> usize {
        self.members[0].1.len()
    }
}

/// Two conditions in coarse cells, each with its feature.
pub struct Seed {
    pub cells: [(usize, Cells); 2],
    pub score: f64,
    /// Of the variance.
    pub share: f64,
}

impl<'a> Tables<'a> {
    pub fn new(
        coded: &'a [Coded],
        order: Vec<usize>,
        terms: &[Term],
        runner: Runner,
    ) -> Result<Self> {
        let size = |place: usize| coded[order[place]].coarse_size();
        let tables = runner.alone().each(0..order.len().min(MOST_LEADING), |a| {
            let table = |b| memory::filled([0.0; 2], size(a) * size(b));
            runner.alone().each(a + 1..order.len(), table)
        })?;
        let terms = runner.tabulate(terms.len(), |row| [terms[row][0], terms[row][1]])?;
        let mut tables = Tables { coded, order, tables, terms: Vec::new() };
        tables.add(None, &terms, runner)?;
        Ok(Tables { terms, ..tables })
    }

    pub fn remove(&mut self, positions: &[u32], runner: Runner) -> Result<()> {
        let terms = positions.iter().map(|&row| std::mem::take(&mut self.terms[row as usize]));
        let negated = memory::collect(terms.map(|[residual, variance]| [-residual, -variance]))?;
        self.add(Some(positions), &negated, runner)
    }

    fn feature(&self, place: usize) -> &Coded {
        &self.coded[self.order[place]]
    }

    fn bundles(&self, positions: Option<&[u32]>, runner: Runner) -> Result<Vec<Bundle>> {
        let rows = positions.map_or(self.coded[0].codes.len(), <[u32]>::len);
        let size = |place: usize| self.feature(place).coarse_size();
        let (mut places, mut next) = (Vec::new(), 0);
        while next < self.order.len() {
            let joins = rows >= BUNDLED_ROWS
                && next + 1 < self.order.len()
                && size(next) * size(next + 1) <= MOST_BUNDLED_CODES;
            memory::push(&mut places, [next, next + usize::from(joins)])?;
            next += 1 + usize::from(joins);
        }
        runner.each(places.into_iter(), |[first, second]| {
            let width = if second > first { size(second) as u8 } else { 1 };
            let all = 0..size(first) as u8 * width;
            let mut members = vec![(first, all.clone().map(|code| code / width).collect())];
            members.extend((second > first).then(|| (second, all.map(|k| k % width).collect())));
            let [high, low] =
                [(first, width), (second, u8::from(second > first))].map(|(at, by)| {
                    let coarse = &self.feature(at).coarse;
                    std::array::from_fn::<u8, 256, _>(|code| coarse.get(code).map_or(0, |k| k * by))
                });
            let (a, b) = (&self.feature(first).codes, &self.feature(second).codes);
            let code = |a: u8, b: u8| high[usize::from(a)] + low[usize::from(b)];
            let codes = match positions {
                Some(rows) => {
                    memory::collect(rows.iter().map(|&row| code(a[row as usize], b[row as usize])))?
                }
                None => memory::collect(a.iter().zip(b).map(|(&a, &b)| code(a, b)))?,
            };
            Ok(Bundle { members, codes })
        })
    }

    /// Adds a term for each of the `positions`, or for every row.
    fn add(&mut self, positions: Option<&[u32]>, terms: &[Cell], runner: Runner) -> Result<()> {
        let bundles = self.bundles(positions, runner)?;
        let sizes =
            memory::collect((0..self.order.len()).map(|at| self.feature(at).coarse_size()))?;
        let mut unclaimed = &mut self.tables[..];
        let owners = bundles.iter().enumerate().map(|(index, bundle)| {
            let claimed = bundle.members.len().min(unclaimed.len());
            let (own, rest) = std::mem::take(&mut unclaimed).split_at_mut(claimed);
            unclaimed = rest;
            (index, own)
        });
        let mut jobs = memory::collect(owners.filter(|(_, own)| !own.is_empty()))?;
        // Early bundles have the most partners. Threads take halves of the list, so those must be even.
        jobs.sort_by_key(|(index, _)| index.reverse_bits());
        runner.each(jobs.into_iter(), |(index, tables)| {
            let (own, later) = (&bundles[index], &bundles[index..]);
            let mut joint = memory::filled([0.0; 2], MOST_BUNDLED_CODES * MOST_BUNDLED_CODES)?;
            for other in &later[usize::from(own.members.len() == 1)..] {
                runner.check()?;
                let cells = own.size() * other.size();
                joint[..cells].fill([0.0; 2]);
                tally(own, other, terms, (&mut joint[..]).try_into().expect("its size"));
                for ((a, rows), tables) in own.members.iter().zip(tables.iter_mut()) {
                    for (b, columns) in other.members.iter().filter(|(b, _)| b > a) {
                        collapse(&joint, [rows, columns], sizes[*b], &mut tables[b - a - 1]);
                    }
                }
            }
            Ok(())
        })?;
        Ok(())
    }

    /// The best segment of each pair, best first.
    pub fn seeds(&self, runner: Runner) -> Result<Vec<Seed>> {
        let later = |a: usize| (a + 1..self.order.len()).map(move |b| [a, b]);
        let mut pairs = memory::with_capacity(self.tables.len() * self.order.len())?;
        pairs.extend((0..self.tables.len()).flat_map(later));
        let batches = runner.each(split(pairs.len(), 16), |batch| {
            runner.alone().each(pairs[batch].iter(), |&pair| self.seed(pair))
        })?;
        let mut seeds = memory::with_capacity(pairs.len())?;
        seeds.extend(batches.into_iter().flatten().flatten());
        seeds.sort_by(|a, b| b.score.total_cmp(&a.score));
        Ok(seeds)
    }

    /// Tries each run, or each level, of one feature with every condition on the other. The gaps are
    /// taken about their mean, which may have changed since the table was made.
    fn seed(&self, [a, b]: [usize; 2]) -> Result<Option<Seed>> {
        let table = &self.tables[a][b - a - 1];
        let mut sides = [(a, self.feature(b).coarse_size()), (b, 1)];
        sides.sort_by_key(|&(place, _)| self.feature(place).levels());
        let [(outer, outer_stride), (inner, inner_stride)] = sides;
        let [height, width] = [outer, inner].map(|place| self.feature(place).coarse_size());
        let total = |k: usize| table.iter().map(|cell| f64::from(cell[k])).sum::<f64>();
        let (mean, least) = (total(0) / total(1), 1e-6 * total(1));
        let cell = |row: usize, column: usize| {
            let [residual, variance] = table[row * outer_stride + column * inner_stride];
            let (residual, variance) = (f64::from(residual), f64::from(variance));
            let centred = residual - mean * variance;
            Sums(if variance > least { [centred, variance, 1.0, centred] } else { [0.0; 4] })
        };
        let (missing, levels) = (height - 1, self.feature(outer).levels());
        let (mut best, mut floor) = (None::<(Cells, Pick)>, f64::NEG_INFINITY);
        let cells = &mut [Sums::default(); MOST_CODES][..width];
        for first in 0..height {
            cells.fill(Sums::default());
            let is_alone = levels.is_some() || first == missing;
            for last in first..if is_alone { first + 1 } else { missing } {
                cells.iter_mut().enumerate().for_each(|(k, sum)| *sum = sum.plus(cell(last, k)));
                let cost = match levels {
                    Some(levels) => 2.0 * (levels.max(1) as f64).ln(),
                    None if first == missing => 1.0,
                    None if first == 0 || last + 1 == missing => scan::cut_cost(missing),
                    None => scan::cut_cost(missing) + scan::SECOND_BOUND_COST,
                };
                if let Some(pick) =
                    scan::best(cells, self.feature(inner).levels(), 0.0, floor + cost)?
                {
                    floor = pick.score - cost;
                    best = Some((Cells::Listed((first..=last).collect()), pick));
                }
            }
        }
        Ok(best.map(|(cells, pick)| Seed {
            cells: [(self.order[outer], cells), (self.order[inner], pick.cells)],
            score: floor,
            share: pick.sums.variance() / total(1),
        }))
    }
}

const JOINT_CELLS: usize = MOST_BUNDLED_CODES * MOST_BUNDLED_CODES;

fn tally(rows: &Bundle, columns: &Bundle, terms: &[Cell], joint: &mut [Cell; JOINT_CELLS]) {
    let width = columns.size() as u16;
    let blocks = rows.codes.chunks(BLOCK).zip(columns.codes.chunks(BLOCK)).zip(terms.chunks(BLOCK));
    vectorized(
        #[inline(always)]
        || {
            let mut cells = [0u16; BLOCK];
            for ((rows, columns), terms) in blocks {
                for (cell, (&row, &column)) in cells.iter_mut().zip(rows.iter().zip(columns)) {
                    *cell = u16::from(row) * width + u16::from(column);
                }
                let len = terms.len().min(BLOCK);
                unrolled(
                    len,
                    #[inline(always)]
                    |i| {
                        let cell = &mut joint[usize::from(cells[i]) % JOINT_CELLS];
                        *cell = [cell[0] + terms[i][0], cell[1] + terms[i][1]];
                    },
                );
            }
        },
    );
}

/// Adds each cell of a `joint` table to the row and the column of the `table` that it belongs to.
fn collapse(joint: &[Cell], [rows, columns]: [&Vec<u8>; 2], width: usize, table: &mut [Cell]) {
    let mut by_row = vec![[0.0; 2]; table.len() / width * columns.len()];
    let add = |sum: &mut Cell, cell: &Cell| *sum = [sum[0] + cell[0], sum[1] + cell[1]];
    for (&row, cells) in rows.iter().zip(joint.chunks(columns.len())) {
        let sums = by_row[usize::from(row) * columns.len()..].iter_mut();
        sums.zip(cells).for_each(|(sum, cell)| add(sum, cell));
    }
    for (sums, cells) in table.chunks_mut(width).zip(by_row.chunks(columns.len())) {
        columns.iter().zip(cells).for_each(|(&k, cell)| add(&mut sums[usize::from(k)], cell));
    }
}
