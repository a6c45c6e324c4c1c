//! The search for segments of the cases in which a model is miscalibrated.
//!
//! 1. `split` deals the units into a part to search and a part that is held out.
//! 2. `propose` finds one segment after another in the first part, each net of those before it:
//!    `residuals` scores the cases, `coding` gives every feature a byte, `pairs` and `beam` search
//!    histograms of those, and `polish` settles the cuts on the values themselves.
//! 3. `confirm` reports each segment's held-out cases as a bin. Where the cases are a sample of a
//!    table, `unsearched` reports all of the table's but those that were searched.
//!
//! Only the last step must be exact. A poor search costs power, but cannot raise the error rate.

mod baseline;
mod beam;
mod censored;
mod coding;
mod condition;
mod confirm;
mod pairs;
mod polish;
mod propose;
mod residuals;
mod scan;
mod split;
#[cfg(test)]
mod tests;
mod unsearched;

pub use baseline::Piece;
pub use condition::{Bound, Condition, Feature, Kind, Test};
pub use unsearched::Cell;

use crate::data::{Sample, Task};
use crate::outcome::BinRow;
use crate::runner::CHUNK_ROWS;
use crate::{memory, Result, Runner};
use propose::Proposal;

/// The position of the prediction among a task's features.
const PREDICTION: usize = 0;

pub struct Search<'a> {
    /// For each series, its prediction as a segment would state it.
    pub predictions: Vec<Feature<'a>>,
    pub features: Vec<Feature<'a>>,
    /// The most conditions in a segment, from 1 to 3.
    pub depth: usize,
    pub min_n: f64,
    /// In order of task, the sums over a whole table for the segments that this search proposes.
    pub cells: &'a [Cell],
}

/// A segment that the search proposes. The caller tests it.
pub struct Segment {
    /// None for a shift everywhere. They count the prediction as feature 0.
    pub conditions: Vec<Condition>,
    /// All the cases that it selects, usable or not.
    pub n: f64,
    /// Whether the search found the outcomes above the predictions, and beyond doubt.
    pub is_above: bool,
    pub is_clear: bool,
    /// Its held-out cases.
    pub whole: BinRow,
    /// Those that no earlier segment has, against predictions that allow for earlier faults.
    pub net: BinRow,
    /// Those predictions.
    pub baseline: Vec<Piece>,
}

pub fn of_sample(
    sample: &Sample,
    task: Task,
    search: &Search,
    runner: Runner,
) -> Result<Vec<Segment>> {
    let own = std::iter::once(&search.predictions[task.series]);
    let features = memory::collect(own.chain(&search.features).copied())?;
    let Some([searched, held_out]) = split::parts(sample, &features[1..], runner)? else {
        return Ok(Vec::new());
    };
    let min_n = split::SEARCHED_SHARE * search.min_n;
    let proposals = propose::segments(&searched, &features, search.depth, min_n, runner)?;
    let cells = &search.cells[search.cells.partition_point(|cell| cell.task < task)..];
    let cells = &cells[..cells.partition_point(|cell| cell.task == task)];
    let searched = Some(searched).filter(|_| !cells.is_empty());
    let (mut segments, mut kept) = (Vec::new(), Vec::new());
    for (index, proposal) in proposals.iter().enumerate() {
        let (found, n) = runner.join(
            || confirm::rows(&held_out, &features, &proposals, index, runner),
            || count_selected(sample, &features, &proposal.conditions, runner),
        )?;
        let Some([whole, net]) = found else { continue };
        let Proposal { conditions, is_above, is_clear, .. } = proposal.clone();
        let baseline = proposal.baseline.pieces(sample.outcome.bounds());
        segments.push(Segment { conditions, n, is_above, is_clear, whole, net, baseline });
        kept.push(proposal.clone());
    }
    if let Some(searched) = &searched {
        let table = unsearched::Table::new(cells, searched, &features, &kept)?;
        for (index, own) in segments.iter_mut().enumerate() {
            let held = [own.whole, own.net];
            [own.whole, own.net] =
                table.rows(index, held.map(|row| row.bin.moments.n), runner)?.unwrap_or(held);
        }
    }
    Ok(segments)
}

fn count_selected(
    sample: &Sample,
    features: &[Feature],
    conditions: &[Condition],
    runner: Runner,
) -> Result<f64> {
    let all = Sample { usable: None, ..sample.clone() };
    let counts = runner.chunks(all.span(), CHUNK_ROWS, |positions| {
        let rows = Sample { rows: all.rows.slice(positions), ..all.clone() }.row_numbers()?;
        let selected = condition::select(conditions, features, &rows)?;
        let Some(counts) = all.columns.count else { return Ok(selected.len() as f64) };
        // A missing count is NaN or negative.
        Ok(selected.iter().map(|&at| counts.get(rows[at as usize] as usize).max(0.0)).sum())
    })?;
    Ok(counts.iter().sum())
}
