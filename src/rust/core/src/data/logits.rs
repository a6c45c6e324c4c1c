//! Probabilities from log-odds, or from a logit for each class.

use ndarray::{ArrayViewMut2, Axis};

use super::{Column, Rows, BLOCK};
use crate::math::larger;
use crate::{Result, Runner};

fn expit(x: f64) -> f64 {
    // This form never falls as x rises, so a sort by logit is a sort by probability.
    1.0 / (1.0 + (-x).exp())
}

pub fn write_probabilities(logits: Column, out: &mut [f64], runner: Runner) -> Result<()> {
    runner.fill(out, |start, out| {
        let mut buffer = Vec::new();
        let logits = logits.read(&Rows::Span(start..start + out.len()), &mut buffer);
        out.iter_mut().zip(logits).for_each(|(out, &x)| *out = expit(x));
        Ok(())
    })
}

/// Writes the log-odds of each class against the rest, a column for each. A row with a missing
/// value is missing.
pub fn write_log_odds(classes: &[Column], out: &mut [f64], runner: Runner) -> Result<()> {
    let shape = (classes.len(), classes[0].len());
    let mut out = ArrayViewMut2::from_shape(shape, out).expect("a value for each");
    runner.each(out.axis_chunks_iter_mut(Axis(1), BLOCK).enumerate(), |(block, mut out)| {
        let (rows, mut buffer) =
            (Rows::Span(block * BLOCK..block * BLOCK + out.ncols()), Vec::new());
        // The two largest, so that the rest of the top class is not lost to rounding.
        let (mut top, mut second) = ([f64::NEG_INFINITY; BLOCK], [f64::NEG_INFINITY; BLOCK]);
        for column in classes {
            for (i, &z) in column.read(&rows, &mut buffer).iter().enumerate() {
                (top[i], second[i]) = (larger(z, top[i]), larger(z.min(top[i]), second[i]));
            }
        }
        // The total of all but one top class, relative to the second.
        let (mut rest, mut has_top) = ([0.0; BLOCK], [false; BLOCK]);
        for column in classes {
            for (i, &z) in column.read(&rows, &mut buffer).iter().enumerate() {
                let is_top = z == top[i] && !std::mem::replace(&mut has_top[i], true);
                rest[i] += if is_top { 0.0 } else { (z - second[i]).exp() };
            }
        }
        let all: [f64; BLOCK] = std::array::from_fn(|i| 1.0 + rest[i] * (second[i] - top[i]).exp());
        for (column, mut out) in classes.iter().zip(out.rows_mut()) {
            for (i, &z) in column.read(&rows, &mut buffer).iter().enumerate() {
                out[i] = match z == top[i] {
                    true => z - second[i] - rest[i].ln(),
                    false => z - top[i] - (all[i] - (z - top[i]).exp()).ln(),
                };
            }
        }
        Ok(())
    })?;
    Ok(())
}
