//! The best condition on one feature, from the sums in each of its cells. The last cell is that of a
//! missing value.
//!
//! A condition *costs* twice the log of the number of its kind that were tried, which is about the
//! gain that chance gives the best of them. Its *score* is the gain less that cost.

use super::coding::MOST_CODES;
use super::residuals::Sums;
use crate::{memory, Result};

/// Chance trims a true segment at a profit of t about exp(−t / 2) of the time.
pub const SECOND_BOUND_COST: f64 = 7.0;
/// Scores that differ by less are tied but for rounding, and the first stands.
pub const TIE: f64 = 1e-4;

#[derive(Clone)]
pub enum Cells {
    /// From the first to before the second, and whether the missing value too.
    Run(usize, usize, bool),
    Listed(Vec<usize>),
}

#[derive(Clone)]
pub struct Pick {
    pub cells: Cells,
    pub sums: Sums,
    pub cost: f64,
    pub score: f64,
}

/// Of one cut among so many cells.
pub fn cut_cost(cells: usize) -> f64 {
    // Neighbouring cuts are much alike, so many count for few.
    const COSTS: [f64; 10] = [1.4, 1.4, 1.4, 2.8, 3.6, 4.2, 4.6, 5.0, 5.3, 5.6];
    COSTS.get(cells).copied().unwrap_or(6.0)
}

/// The best that scores above the `floor`. `levels` is their number, for a feature without an order.
pub fn best(cells: &[Sums], levels: Option<usize>, min_n: f64, floor: f64) -> Result<Option<Pick>> {
    match levels {
        Some(levels) => best_set(cells, levels, min_n, floor),
        None => Ok(best_run(cells, min_n, floor)),
    }
}

fn best_run(cells: &[Sums], min_n: f64, mut floor: f64) -> Option<Pick> {
    let (&missing, cells) = cells.split_last().expect("a cell for the missing value");
    // The totals before each cell that has cases, and its position.
    let (mut before, mut starts) = ([Sums::default(); MOST_CODES], [0u8; MOST_CODES]);
    let mut len = 0;
    for (position, &cell) in cells.iter().enumerate().filter(|(_, cell)| cell.cases() > 0.0) {
        (before[len + 1], starts[len]) = (before[len].plus(cell), position as u8);
        len += 1;
    }
    (starts[0], starts[len]) = (0, cells.len() as u8);
    let mut best = None;
    let mut offer = |sums: Sums, cost: f64, [first, end]: [usize; 2], takes_missing: bool| {
        if sums.residual() * sums.residual() > (floor + cost) * sums.variance() {
            let gain = sums.gain(min_n);
            if gain > 0.0 && gain - cost > floor + TIE {
                floor = gain - cost;
                let run = Cells::Run(starts[first].into(), starts[end].into(), takes_missing);
                best = Some(Pick { cells: run, sums, cost, score: floor });
            }
        }
    };
    let has_missing = missing.cases() > 0.0;
    if has_missing && len > 0 {
        offer(missing, 1.0, [0, 0], true);
        offer(before[len], 2.0, [0, len], false);
    }
    let one_cut = cut_cost(len);
    for takes_missing in [false, true].into_iter().take(1 + usize::from(has_missing)) {
        let extra = if takes_missing { missing } else { Sums::default() };
        let cost = one_cut + 2.0 * f64::from(takes_missing);
        for first in 1..len {
            offer(before[first].plus(extra), cost, [0, first], takes_missing);
            let start = before[first].minus(extra);
            offer(before[len].minus(start), cost, [first, len], takes_missing);
            for (end, total) in before[..len].iter().enumerate().skip(first + 1) {
                offer(total.minus(start), cost + SECOND_BOUND_COST, [first, end], takes_missing);
            }
        }
    }
    best
}

/// Tries the cells that lean furthest to one side.
fn best_set(cells: &[Sums], levels: usize, min_n: f64, mut floor: f64) -> Result<Option<Pick>> {
    let lean = |cell: Sums| cell.residual() / cell.variance().max(1e-9).sqrt();
    let present = (0..cells.len()).filter(|&k| cells[k].cases() > 0.0);
    let mut order = memory::collect(present.map(|k| (lean(cells[k]), k)))?;
    order.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    let (len, all) = (order.len(), order.iter().fold(Sums::default(), |s, k| s.plus(cells[k.1])));
    let log_factorial = |k: usize| libm::lgamma(k as f64 + 1.0);
    // Levels that are too many share the last cell but one.
    let shared = levels.saturating_sub(cells.len() - 1);
    let size = |cell: usize| 1 + if cell + 2 == cells.len() { shared } else { 0 };
    let present: usize = order.iter().map(|cell| size(cell.1)).sum();
    let (mut best, mut lower, mut below, levels) = (None, Sums::default(), 0, levels.max(present));
    for split in 1..len {
        let cell = order[split - 1].1;
        (lower, below) = (lower.plus(cells[cell]), below + size(cell));
        for (sums, range) in [(lower, 0..split), (all.minus(lower), split..len)] {
            let (gain, listed) = (sums.gain(min_n), below.min(present - below));
            if gain > floor.max(0.0) {
                let ways =
                    log_factorial(levels) - log_factorial(listed) - log_factorial(levels - listed);
                let cost = 2.0 * ways + 1.0;
                if gain - cost > floor + TIE {
                    (floor, best) = (gain - cost, Some((sums, cost, range)));
                }
            }
        }
    }
    let Some((sums, cost, range)) = best else { return Ok(None) };
    let cells = Cells::Listed(memory::collect(order[range].iter().map(|cell| cell.1))?);
    Ok(Some(Pick { cells, sums, cost, score: floor }))
}

impl Cells {
    /// For each of so many cells, whether it is among these.
    pub fn marks(&self, size: usize) -> Result<Vec<bool>> {
        let mut marks = memory::filled(false, size)?;
        match self {
            Cells::Run(first, end, takes_missing) => {
                marks[*first..*end].fill(true);
                marks[size - 1] = *takes_missing;
            }
            Cells::Listed(cells) => cells.iter().for_each(|&cell| marks[cell] = true),
        }
        Ok(marks)
    }
}
