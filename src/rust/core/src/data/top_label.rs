//! Each row's most probable class.

use super::{Column, Rows};
use crate::runner::CHUNK_ROWS;
use crate::{Result, Runner};

/// Writes each row's largest probability and the label of its class. The first class wins a tie.
pub fn most_probable(
    classes: &[(Column, i32)],
    confidence: &mut [f64],
    labels: &mut [i32],
    runner: Runner,
) -> Result<()> {
    const STRETCH: usize = CHUNK_ROWS / 8;
    let stretches = confidence.chunks_mut(STRETCH).zip(labels.chunks_mut(STRETCH)).enumerate();
    runner.each(stretches, |(k, (confidence, labels))| {
        let rows = Rows::Span(k * STRETCH..k * STRETCH + labels.len());
        let mut buffer = Vec::new();
        confidence.fill(f64::NEG_INFINITY);
        labels.fill(0);
        for &(column, class) in classes {
            let values = column.read(&rows, &mut buffer);
            for ((best, label), &value) in confidence.iter_mut().zip(&mut *labels).zip(values) {
                *label = if value > *best { class } else { *label };
                *best = if value > *best { value } else { *best };
            }
        }
        Ok(())
    })?;
    Ok(())
}
