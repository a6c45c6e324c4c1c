//! The pairs behind the concordance to a horizon (Uno and others 2011; Wolbers and others 2014).
//!
//! A case with the event by the horizon is paired with each case that is still followed then, and
//! with each that has had a competing event. A pair is in order if the case has the higher
//! prediction, and ties count half. Its weight is one over the chance that neither was censored.

use std::ops::Range;

use super::timeline::Exit;
use super::{FollowUp, COMPETING, EVENT};
use crate::data::Cases;
use crate::{memory, Result, Runner};

/// Where censoring goes with the prediction, the weights of those still followed drift apart. They
/// are brought up to date this often, and their total is exact throughout.
const EPOCHS: f64 = 16.0;

/// Masses by row, and their totals over the rows before any one (Fenwick 1994).
struct Totals {
    tree: Vec<f64>,
    all: f64,
}

impl Totals {
    fn new(masses: impl Iterator<Item = f64>) -> Result<Self> {
        let mut tree = memory::collect(masses)?;
        let all = tree.iter().sum();
        for i in 0..tree.len() {
            let own = tree[i];
            tree.get_mut(i | (i + 1)).into_iter().for_each(|parent| *parent += own);
        }
        Ok(Totals { tree, all })
    }

    fn add(&mut self, mut row: usize, mass: f64) {
        self.all += mass;
        while let Some(node) = self.tree.get_mut(row) {
            *node += mass;
            row |= row + 1;
        }
    }

    fn before(&self, mut row: usize) -> f64 {
        let mut total = 0.0;
        while row > 0 {
            total += self.tree[row - 1];
            row &= row - 1;
        }
        total
    }

    /// The mass with a lower prediction than this run of ties, and half of its own.
    fn below(&self, run: &Range<u32>) -> f64 {
        (self.before(run.start as usize) + self.before(run.end as usize)) / 2.0
    }

    /// The mass with a higher prediction, likewise, and all the mass.
    fn above_and_all(&self, run: &Range<u32>) -> [f64; 2] {
        [self.all - self.below(run), self.all]
    }
}

/// For each case, the weight of its pairs that are in order, and of all its pairs. The cases are in
/// order of prediction, and `runs` has the rows of each one's ties.
pub fn count(
    cases: &Cases,
    follow_up: &FollowUp,
    runs: &[Range<u32>],
    runner: Runner,
) -> Result<Vec<[f64; 2]>> {
    let mut exits = memory::collect(follow_up.early.iter().copied())?;
    exits.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let (len, weights) = (cases.len(), follow_up.weights());
    let (mut pairs, mut is_followed) = (memory::filled([0.0; 2], len)?, memory::filled(true, len)?);
    let mut credit = |row: usize, factor: f64, [ordered, all]: [f64; 2]| {
        pairs[row] = [pairs[row][0] + factor * ordered, pairs[row][1] + factor * all];
    };
    let nobody = || Totals::new((0..len).map(|_| 0.0));
    let (mut events, mut competing) = (nobody()?, nobody()?);
    let (mut event_free, mut left) = (cases.total_mass(), len);
    for (epoch, middle) in epochs(cases, &exits)? {
        let relative = follow_up.weights_by(cases, middle)?;
        let mass = |row: usize| cases.mass(row) * relative[row];
        let mut followed =
            Totals::new((0..len).map(|row| f64::from(is_followed[row]) * mass(row)))?;
        // The epoch's events so far, each with its weight for a unit of the `followed` mass.
        let mut earlier = nobody()?;
        for (step, tied) in epoch.chunk_by(|a, b| a.0 == b.0).enumerate() {
            if step % 4096 == 0 {
                runner.check()?;
            }
            // Events of any cause leave first, so the censored of that time are among their pairs.
            for is_censored in [false, true] {
                let leaving = tied.iter().filter(|exit| (exit.1 .1 == 0) == is_censored);
                for &(_, (row, status)) in leaving {
                    let (row, known) =
                        (row as usize, cases.mass(row as usize) * weights[row as usize]);
                    credit(row, relative[row], earlier.above_and_all(&runs[row]));
                    followed.add(row, -mass(row));
                    (is_followed[row], event_free, left) = (false, event_free - known, left - 1);
                    if status == COMPETING {
                        credit(row, -weights[row], events.above_and_all(&runs[row]));
                        competing.add(row, known);
                    }
                }
                let scale = if left > 0 { event_free / followed.all } else { 0.0 };
                for exit in tied.iter().filter(|exit| !is_censored && exit.1 .1 == EVENT) {
                    let row = exit.1 .0 as usize;
                    let known = cases.mass(row) * weights[row];
                    credit(row, weights[row] * scale, [followed.below(&runs[row]), followed.all]);
                    earlier.add(row, known * scale);
                    if competing.all > 0.0 {
                        credit(row, weights[row], [competing.below(&runs[row]), competing.all]);
                    }
                    events.add(row, known);
                }
            }
        }
        for row in (0..len).filter(|&row| is_followed[row]) {
            credit(row, relative[row], earlier.above_and_all(&runs[row]));
        }
    }
    for row in exits.iter().filter(|exit| exit.1 .1 == COMPETING).map(|exit| exit.1 .0 as usize) {
        credit(row, weights[row], events.above_and_all(&runs[row]));
    }
    Ok(pairs)
}

/// Stretches of time with like numbers of censored cases, and the time of the middle one in each.
fn epochs<'a>(cases: &Cases, exits: &'a [Exit]) -> Result<Vec<(&'a [Exit], f64)>> {
    let censored = |exits: &[Exit]| -> f64 {
        exits
            .iter()
            .map(|&(_, (row, status))| f64::from(status == 0) * cases.count(row as usize))
            .sum()
    };
    let each = censored(exits) / EPOCHS;
    let (mut found, mut start, mut end, mut seen, mut middle) = (Vec::new(), 0, 0, 0.0, 0.0);
    for tied in exits.chunk_by(|a, b| a.0 == b.0).filter(|_| cases.fields.censoring.is_some()) {
        middle = if seen <= each / 2.0 { tied[0].0 } else { middle };
        (end, seen) = (end + tied.len(), seen + censored(tied));
        if seen >= each {
            memory::push(&mut found, (&exits[start..end], middle))?;
            (start, seen) = (end, 0.0);
        }
    }
    memory::push(&mut found, (&exits[start..], middle)).map(|()| found)
}
