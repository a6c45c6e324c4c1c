//! What the bins of events and of censored outcomes share. Each is as precise as a share of some
//! number of independent cases, its size.

use super::bin::{design_df, BinPrecision, BinRow, Footing};
use crate::inference::neighbours::Neighbourhoods;
use crate::inference::weights::TypicalWeights;
use crate::inference::{Design, Precision, Structure};
use crate::Result;

/// One bin, and what the others tell of it.
pub struct Rate<'a> {
    pub row: &'a mut BinRow,
    pub found: Option<&'a Precision>,
    pub typical: TypicalWeights,
    pub weights_are_ignorable: bool,
    /// The share of the cases whose outcome is known.
    pub known: f64,
}

/// Gives every row the footing that `guard` finds for it, and the textbook's.
pub fn guard_bins(
    rows: &mut [BinRow],
    found: Option<&[BinPrecision]>,
    design: Design,
    guard: impl Fn(&mut Rate) -> Footing,
) -> Result<()> {
    let near = Neighbourhoods::new(rows.iter().map(|row| &row.bin.moments))?;
    let weights_are_ignorable = near.weights_are_ignorable;
    for (bin, row) in rows.iter_mut().enumerate() {
        let (moments, found) = (row.bin.moments, found.map(|found| &found[bin].observed));
        let typical = match weights_are_ignorable {
            true => TypicalWeights::alike(moments.weight_squared / moments.weight),
            false => near.typical_weights(bin),
        };
        let mut rate = Rate { row, found, typical, weights_are_ignorable, known: 1.0 };
        rate.row.safe = guard(&mut rate);
        row.textbook = textbook(&rate, design);
        if found.is_some_and(|found| design.needs_rows() && found.units < 2.0) {
            (row.safe.size, row.textbook.size) = (f64::NAN, f64::NAN);
        }
        row.gap_sd = (row.predicted * (1.0 - row.predicted) / row.safe.size).sqrt();
    }
    Ok(())
}

pub fn size_of(rate: f64, error: f64) -> Option<f64> {
    Some(rate * (1.0 - rate) / (error * error)).filter(|_| rate > 0.0 && rate < 1.0)
}

/// Korn and Graubard's effective size.
fn textbook(Rate { row, found, known, .. }: &Rate, design: Design) -> Footing {
    let (moments, clustered) = (&row.bin.moments, design.structure == Structure::Clustered);
    let size = size_of(row.observed, row.std_error).filter(|size| clustered || !size.is_infinite());
    let size = size.unwrap_or(known * moments.kish_size());
    Footing {
        size: if clustered && size > moments.n { moments.n } else { size },
        error: row.std_error,
        df: design_df(*found, design).unwrap_or(f64::INFINITY),
    }
}

/// Few clusters can show next to no variance by chance, so they count for no more than their cases.
pub fn capped(size: f64, most: f64, design: Design) -> f64 {
    if size.is_infinite() || (design.structure == Structure::Clustered && size > most) {
        most
    } else {
        size
    }
}
