//! All that is needed of each case's draws, from one sort of them.

use std::ops::Range;

use crate::data::{Column, Rows};
use crate::network;
use crate::runner::vectorized;
use crate::{memory, Result, Runner};

const LANES: usize = 4;
/// One value of each of the cases that are sorted together.
type Lanes = [f64; LANES];

/// The draws that one piece of work reads, and that are gathered at once. A case's draws lie far
/// apart, so those of its neighbours are fetched with them.
const PIECE_VALUES: usize = 1 << 21;
const TILE_VALUES: usize = 1 << 16;
/// As in R, squares of sums of such numbers still fit in a double.
const LARGEST: f64 = 1e100;

/// The numbers in one case's summary.
pub fn summary_len(probs: usize) -> usize {
    3 + 2 * probs
}

/// One case's. All of it is NaN if a draw or the outcome is missing or too large.
#[derive(Clone, Copy)]
pub struct Summary<'a>(pub &'a [f64]);

impl Summary<'_> {
    pub fn crps(self) -> f64 {
        self.0[0]
    }

    /// The share of the outcome's rank that is below `prob`. The rank is spread evenly over its
    /// ties, and over its 1 / (m + 1) of the range.
    pub fn rank_below(self, prob: f64) -> f64 {
        ((prob - self.0[1]) / (self.0[2] - self.0[1])).clamp(0.0, 1.0)
    }

    pub fn quantile(self, index: usize) -> f64 {
        self.0[3 + 2 * index]
    }

    /// That quantile of the draws and the outcome together. Unlike the draws' own, it says nothing
    /// of a right forecast's rank, so bins can be cut on it however few the draws.
    pub fn pooled_quantile(self, index: usize) -> f64 {
        self.0[4 + 2 * index]
    }
}

/// Writes each row's summary in turn. There is a column for each of the `draws`.
pub fn summarise_draws(
    draws: &[Column],
    outcomes: Column,
    probs: &[f64],
    out: &mut [f64],
    runner: Runner,
) -> Result<()> {
    let (width, padded) = (summary_len(probs.len()), network::padded_len(draws.len()));
    let tile_rows = (TILE_VALUES / padded).clamp(LANES, 64);
    let piece_rows = (PIECE_VALUES / padded).max(tile_rows);
    // An odd stride keeps the lists from competing for the same lines of the cache.
    let stride = padded + 2;
    let pieces = out.chunks_mut(piece_rows * width).enumerate();
    let summarise_piece = |(piece, out): (usize, &mut [f64])| {
        let mut tile = memory::filled([f64::INFINITY; LANES], tile_rows / LANES * stride)?;
        let mut buffer = Vec::new();
        for (k, out) in out.chunks_mut(tile_rows * width).enumerate() {
            let first = piece * piece_rows + k * tile_rows;
            let rows = first..first + out.len() / width;
            vectorized(
                #[inline(always)]
                || {
                    gather(draws, &rows, &mut tile, stride, &mut buffer);
                    let y = outcomes.read(&Rows::Span(rows.clone()), &mut buffer);
                    let lists = tile.chunks_exact_mut(stride).zip(y.chunks(LANES));
                    for ((lists, y), out) in lists.zip(out.chunks_mut(LANES * width)) {
                        summarise(&mut lists[..padded], draws.len(), y, probs, out);
                    }
                },
            );
        }
        Ok(())
    };
    runner.each(pieces, summarise_piece).map(drop)
}

/// Up to [`LANES`] values, and zeros for the rest.
#[inline(always)]
fn as_lanes(values: &[f64]) -> Lanes {
    values
        .try_into()
        .unwrap_or_else(|_| std::array::from_fn(|k| values.get(k).copied().unwrap_or(0.0)))
}

#[inline(always)]
fn gather(
    draws: &[Column],
    rows: &Range<usize>,
    tile: &mut [Lanes],
    stride: usize,
    buffer: &mut Vec<f64>,
) {
    for (draw, column) in draws.iter().enumerate() {
        let values = column.read(&Rows::Span(rows.clone()), buffer);
        for (k, values) in values.chunks(LANES).enumerate() {
            tile[k * stride + draw] = as_lanes(values);
        }
    }
}

/// Of the cases with the `outcomes`, whose `len` draws each are in a lane of the padded `lists`.
#[inline(always)]
fn summarise(lists: &mut [Lanes], len: usize, outcomes: &[f64], probs: &[f64], out: &mut [f64]) {
    // Zero times a number has no bit but its sign, unless the number is infinite or missing.
    let mut faults = [0u64; LANES];
    for draws in &lists[..len] {
        for lane in 0..LANES {
            faults[lane] |= (0.0 * draws[lane]).to_bits();
        }
    }
    network::sort(lists, len);
    // CRPS = 2 / m² Σ (xᵢ − y) (m [y < xᵢ] − i + 1/2), over the sorted draws
    let (m, y, mut sums, mut rank) = (len as f64, as_lanes(outcomes), [0.0; LANES], 0.5);
    for draws in &lists[..len] {
        for lane in 0..LANES {
            let excess = draws[lane] - y[lane];
            sums[lane] += excess * (if excess > 0.0 { m } else { 0.0 } - rank);
        }
        rank += 1.0;
    }
    for (lane, out) in out.chunks_mut(summary_len(probs.len())).enumerate() {
        let (sorted, y) = (&lists[..len], y[lane]);
        let ends = [sorted[0][lane], sorted[len - 1][lane], y];
        if faults[lane] << 1 == 0 && ends.iter().all(|end| end.abs() <= LARGEST) {
            out[0] = 2.0 * sums[lane] / m / m;
            out[1] = sorted.partition_point(|draws| draws[lane] < y) as f64 / (m + 1.0);
            out[2] = (sorted.partition_point(|draws| draws[lane] <= y) + 1) as f64 / (m + 1.0);
            for (&prob, out) in probs.iter().zip(out[3..].chunks_exact_mut(2)) {
                out.copy_from_slice(&quantiles(|k| sorted[k][lane], len, y, prob));
            }
        } else {
            out.fill(f64::NAN);
            // A missing value may have changed places with the padding, which the next case needs.
            lists[len..].iter_mut().for_each(|padding| padding[lane] = f64::INFINITY);
        }
    }
}

/// The quantile (R's default type) of `len` sorted draws, and the nearest value to it among those
/// and the outcome together.
#[inline(always)]
fn quantiles(draw: impl Fn(usize) -> f64, len: usize, outcome: f64, prob: f64) -> [f64; 2] {
    let position = 1.0 + (len - 1) as f64 * prob;
    let whole = position as usize;
    let (below, above, share) =
        (draw(whole - 1), draw(whole.min(len - 1)), position - whole as f64);
    let pooled = (len as f64 * prob + 0.5) as usize;
    let least = if pooled > 0 { draw(pooled - 1) } else { f64::NEG_INFINITY };
    let most = if pooled < len { draw(pooled) } else { f64::INFINITY };
    [
        if below == above { below } else { (1.0 - share) * below + share * above },
        outcome.max(least).min(most),
    ]
}
