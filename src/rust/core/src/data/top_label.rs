//! Each row's most probable class, and the classifier's losses.

use ndarray::{ArrayViewMut2, Axis};

use super::{Column, Rows};
use crate::runner::{vectorized, CHUNK_ROWS};
use crate::{math, Result, Runner};

const STRETCH: usize = CHUNK_ROWS / 8;

/// Writes each row's largest probability and the label of its class. The first class wins a tie.
pub fn most_probable(
    classes: &[(Column, i32)],
    confidence: &mut [f64],
    labels: &mut [i32],
    runner: Runner,
) -> Result<()> {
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

/// A loss of each row, and its mean if the row's probabilities are right.
#[derive(Clone, Copy)]
pub struct Loss<'a> {
    pub observed: &'a [f64],
    pub expected: &'a [f64],
}

/// A classifier's own losses, over all its classes.
#[derive(Clone, Copy)]
pub struct Losses<'a> {
    pub brier: Loss<'a>,
    pub log_loss: Loss<'a>,
}

impl<'a> Losses<'a> {
    /// From the values that [`write_losses`] wrote.
    pub fn new(values: &'a [f64]) -> Self {
        let column = |k: usize| &values[k * values.len() / 4..][..values.len() / 4];
        Losses {
            brier: Loss { observed: column(0), expected: column(1) },
            log_loss: Loss { observed: column(2), expected: column(3) },
        }
    }
}

/// Writes four values for each row. With q the probability of its true class, they are
/// 1 − 2 q + Σ p², 1 − Σ p², −ln q and −Σ p ln p. The classes' `log_odds`, if known, give −ln q where
/// q is too small for a double.
pub fn write_losses(
    classes: &[(Column, i32)],
    log_odds: &[Column],
    truth: &[i32],
    out: &mut [f64],
    runner: Runner,
) -> Result<()> {
    let mut out = ArrayViewMut2::from_shape((4, truth.len()), out).expect("four values a row");
    runner.each(out.axis_chunks_iter_mut(Axis(1), STRETCH).enumerate(), |(k, mut out)| {
        let (len, mut buffer) = (out.ncols(), Vec::new());
        let (rows, truth) =
            (Rows::Span(k * STRETCH..k * STRETCH + len), &truth[k * STRETCH..][..len]);
        let [mut own, mut squares, mut entropy] = [(); 3].map(|()| vec![0.0; len]);
        for &(column, class) in classes {
            let values = &column.read(&rows, &mut buffer)[..len];
            vectorized(
                #[inline(always)]
                || {
                    for (i, &p) in values.iter().enumerate() {
                        own[i] += if truth[i] == class { p } else { 0.0 };
                        squares[i] += p * p;
                        entropy[i] -= if p > 0.0 { p * math::ln(p) } else { 0.0 };
                    }
                },
            );
        }
        let surprise = |i: usize| {
            let of_truth = classes.iter().position(|&(_, class)| class == truth[i]);
            of_truth.and_then(|j| log_odds.get(j)).map_or(f64::INFINITY, |z| -z.get(rows.get(i)))
        };
        for (i, mut out) in out.columns_mut().into_iter().enumerate() {
            let brier = (1.0 - 2.0 * own[i] + squares[i]).max(0.0);
            let is_lost = own[i] < f64::MIN_POSITIVE && !log_odds.is_empty();
            let loss = if is_lost { surprise(i) } else { -math::ln(own[i]) };
            out.assign(&ndarray::aview1(&[brier, 1.0 - squares[i], loss, entropy[i]]));
        }
        Ok(())
    })?;
    Ok(())
}
