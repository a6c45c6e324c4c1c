//! The guards of bins that are levels of a factor.
//!
//! A level borrows from the levels whose predictions are most like its own. Its outcomes may still
//! be more skewed than theirs, so it keeps the skew that it would have alone if that is more.

use crate::inference::Design;
use crate::outcome::{BinPrecision, BinRow, Outcome};
use crate::{memory, Result};

pub fn guard(
    rows: &mut [BinRow],
    found: Option<&[BinPrecision]>,
    outcome: Outcome,
    design: Design,
) -> Result<()> {
    let mut order = memory::collect(0..rows.len())?;
    order
        .sort_unstable_by(|&a, &b| rows[a].predicted.total_cmp(&rows[b].predicted).then(a.cmp(&b)));
    let mut ranked = memory::collect(order.iter().map(|&level| rows[level]))?;
    let reordered =
        |found: &[BinPrecision]| memory::collect(order.iter().map(|&level| found[level].clone()));
    outcome.guard_bins(&mut ranked, found.map(reordered).transpose()?.as_deref(), design)?;
    for (&level, mut row) in order.iter().zip(ranked) {
        if outcome.is_real() {
            let mut alone = [rows[level]];
            outcome.guard_bins(&mut alone, found.map(|found| &found[level..=level]), design)?;
            let [BinRow { skew, gap_sd, .. }] = alone;
            if skew.is_finite() && skew.abs() > row.skew.abs() {
                (row.skew, row.gap_sd) = (skew, gap_sd);
            }
        }
        rows[level] = row;
    }
    Ok(())
}
