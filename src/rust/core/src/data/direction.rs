//! Whether higher predictions go with more events or with fewer.

use super::{Fields, Outcome, Sample, BLOCK};
use crate::Result;

/// Beyond this many blocks, evenly spread ones are enough.
const MOST_BLOCKS: usize = 32;

/// The correlation of predictions and outcomes, and the number of cases behind it. A case that is
/// censored before the horizon is left out.
pub fn correlation(sample: &Sample) -> Result<[f64; 2]> {
    let Fields { prediction, outcome, count, time, .. } = sample.columns;
    let columns = Fields { outcome, count, time, ..Fields::new(prediction) };
    let sample = Sample { columns, assumed: false, ..sample.clone() };
    let [mut n, mut p, mut y, mut pp, mut py] = [0.0; 5];
    let blocks = sample.span().div_ceil(BLOCK);
    let used = blocks.min(MOST_BLOCKS);
    for start in (0..used).map(|k| k * (blocks - 1) / (used - 1).max(1) * BLOCK) {
        sample.read(start..sample.span().min(start + BLOCK), |block, _| {
            let (statuses, counts) = (block.outcome.expect("outcomes"), block.or_ones(block.count));
            for (i, (&risk, &status)) in block.prediction.iter().zip(statuses).enumerate() {
                let (is_known, is_event) = match (sample.outcome, block.time) {
                    (Outcome::Survival { horizon, .. }, Some(times)) => {
                        (status > 0.0 || times[i] >= horizon, status == 1.0 && times[i] <= horizon)
                    }
                    _ => (true, status == 1.0),
                };
                if !is_known || (risk + status).is_nan() {
                    continue;
                }
                let (count, event) = (counts[i], f64::from(is_event));
                (n, p, y) = (n + count, p + count * risk, y + count * event);
                (pp, py) = (pp + count * risk * risk, py + count * risk * event);
            }
            Ok(())
        })?;
    }
    let spread = pp - p * p / n;
    let found = (py - p * y / n) / (spread * (y - y * y / n)).sqrt();
    Ok([if spread > 1e-10 * pp && found.is_finite() { found } else { 0.0 }, n])
}
