//! Numbers of events and of non-events, as so many trials with a share of events.

use super::{blocks, Column, Rows};
use crate::runner::{vectorized, CHUNK_ROWS};
use crate::{Result, Runner};

/// A row without trials has a share of zero.
pub fn write_shares(
    [events, others]: [Column; 2],
    trials: &mut [f64],
    shares: &mut [f64],
    runner: Runner,
) -> Result<()> {
    let stretches = trials.chunks_mut(CHUNK_ROWS).zip(shares.chunks_mut(CHUNK_ROWS)).enumerate();
    runner.each(stretches, |(k, (trials, shares))| {
        let (mut first, mut second) = (Vec::new(), Vec::new());
        vectorized(
            #[inline(always)]
            || {
                for block in blocks(0..trials.len()) {
                    let rows = Rows::Span(k * CHUNK_ROWS + block.start..k * CHUNK_ROWS + block.end);
                    let given =
                        events.read(&rows, &mut first).iter().zip(others.read(&rows, &mut second));
                    let out = trials[block.clone()].iter_mut().zip(&mut shares[block]);
                    for ((trials, share), (events, others)) in out.zip(given) {
                        (*trials, *share) = (events + others, events / (events + others).max(1.0));
                    }
                }
            },
        );
        Ok(())
    })?;
    Ok(())
}
