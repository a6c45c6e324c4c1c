//! Recalibrating a probability for each class, as a softmax of the log probabilities.
//!
//! The parameter of temperature scaling is the temperature. Those of the multinomial fit are, for
//! each class but the first, an intercept and a coefficient on each log ratio to the first class. Those
//! of vector scaling are a bias and a scale for each class.

mod fit;
mod held_out;
mod probabilities;
mod vector;

use std::ops::Range;

use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, ShapeBuilder};

use super::Map;
use crate::data::BLOCK;
use crate::math::{larger, smaller};
use crate::runner::vectorized;
use crate::{math, Result, Runner};
pub(super) use fit::recalibrate;
pub(super) use held_out::{score_held_out, BRIEF_COLUMNS};
use probabilities::Floors;
pub use probabilities::Probabilities;
pub use vector::Prior;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    Temperature,
    Vector,
    Multinomial,
}

/// The class probabilities from the multinomial fit's linear predictors.
fn softmax(features: &Array2<f64>, coefficients: &[f64]) -> Array2<f64> {
    let classes = features.ncols();
    let coefficients =
        ArrayView2::from_shape((classes - 1, classes), coefficients).expect("a row per class");
    let mut scores = Array2::zeros(features.raw_dim());
    scores.slice_axis_mut(Axis(1), (1..).into()).assign(&features.dot(&coefficients.t()));
    for mut row in scores.rows_mut() {
        let top = row.fold(0.0, |top, &score| larger(score, top));
        row.mapv_inplace(|score| math::exp(score - top));
        row /= row.sum();
    }
    scores
}

/// Writes recalibrated probabilities, a column for each class. `map` gives the map for a
/// position. A row with a missing value is missing.
pub fn apply<'a>(
    method: Method,
    p: &Probabilities,
    map: impl Fn(usize) -> &'a Map + Sync,
    out: &mut [f64],
    runner: Runner,
) -> Result<()> {
    let mut out =
        ArrayViewMut2::from_shape((p.rows.len(), p.classes()).f(), out).expect("one value each");
    runner.each(out.axis_chunks_iter_mut(Axis(0), BLOCK).enumerate(), |(block, mut out)| {
        apply_to_block(method, p, &map, &(block * BLOCK..block * BLOCK + out.nrows()), &mut out);
        Ok(())
    })?;
    Ok(())
}

fn apply_to_block<'a>(
    method: Method,
    p: &Probabilities,
    map: &impl Fn(usize) -> &'a Map,
    positions: &Range<usize>,
    out: &mut ArrayViewMut2<f64>,
) {
    let floors = &Floors::new(positions.clone().map(|i| map(i).reading));
    // A fit has the same bounds in every group.
    let (least, most) = map(positions.start).bounds;
    let bounded = |value: f64| smaller(most, larger(least, value));
    // NaN where any class is missing.
    let mut totals = vec![0.0; positions.len()];
    if method == Method::Multinomial {
        p.each_class(positions, floors, |_, p| {
            totals.iter_mut().zip(p).for_each(|(total, p)| *total += 0.0 * p)
        });
        let features = p.log_ratios(positions, floors);
        for (i, mut row) in out.rows_mut().into_iter().enumerate() {
            let one = features.select(Axis(0), &[i]);
            let repaired = softmax(&one, &map(positions.start + i).coefficients);
            row.assign(&repaired.row(0).mapv(|value| bounded(value) + totals[i]));
        }
        return;
    }
    let maps: Vec<&[f64]> = positions.clone().map(|i| &map(i).coefficients[..]).collect();
    vectorized(
        #[inline(always)]
        || {
            if method == Method::Vector {
                write_scaled(p, positions, floors, &maps, out, &mut totals);
            } else {
                write_tempered(p, positions, floors, &maps, out, &mut totals);
            }
            for column in out.columns_mut() {
                let column = column.into_slice().expect("contiguous");
                column
                    .iter_mut()
                    .zip(&totals)
                    .for_each(|(out, total)| *out = bounded(*out / total));
            }
        },
    );
}

/// Writes numbers in proportion to a block's tempered probabilities, and adds up their `totals`.
#[inline(always)]
fn write_tempered(
    p: &Probabilities,
    positions: &Range<usize>,
    floors: &Floors,
    maps: &[&[f64]],
    out: &mut ArrayViewMut2<f64>,
    totals: &mut [f64],
) {
    let sharpness: Vec<f64> = maps.iter().map(|map| 1.0 / map[0]).collect();
    let tops = top_logs(p, positions, floors);
    p.each_class(
        positions,
        floors,
        #[inline(always)]
        |class, p| {
            let column = out.column_mut(class).into_slice().expect("contiguous");
            let rows = column.iter_mut().zip(&mut *totals).zip(p).zip(sharpness.iter().zip(&tops));
            for (((out, total), &p), (sharpness, &top)) in rows {
                *out = tempered(p, top, *sharpness) + 0.0 * p;
                *total += *out;
            }
        },
    );
}

/// The same for vector scaling.
#[inline(always)]
fn write_scaled(
    p: &Probabilities,
    positions: &Range<usize>,
    floors: &Floors,
    maps: &[&[f64]],
    out: &mut ArrayViewMut2<f64>,
    totals: &mut [f64],
) {
    let mut tops = [f64::NEG_INFINITY; BLOCK];
    p.each_class(
        positions,
        floors,
        #[inline(always)]
        |class, p| {
            let column = out.column_mut(class).into_slice().expect("contiguous");
            column.iter_mut().zip(p).for_each(|(out, &p)| *out = math::ln(p));
            for ((out, top), map) in column.iter_mut().zip(&mut tops).zip(maps) {
                *out = map[2 * class] + map[2 * class + 1] * *out;
                *top = larger(*out, *top);
            }
        },
    );
    for column in out.columns_mut() {
        let column = column.into_slice().expect("contiguous");
        for ((out, total), top) in column.iter_mut().zip(&mut *totals).zip(&tops) {
            *out = math::exp(*out - top);
            *total += *out;
        }
    }
}

/// The log of each row's largest probability.
#[inline(always)]
fn top_logs(p: &Probabilities, positions: &Range<usize>, floors: &Floors) -> Vec<f64> {
    let mut tops = vec![0.0; positions.len()];
    p.each_class(
        positions,
        floors,
        #[inline(always)]
        |_, p| tops.iter_mut().zip(p).for_each(|(top, &p)| *top = larger(p, *top)),
    );
    tops.iter_mut().for_each(|top| *top = math::ln(*top));
    tops
}

/// A probability raised to a power, relative to the row's largest. A map of format 1 leaves zero as
/// zero, unless the whole row is.
#[inline(always)]
fn tempered(p: f64, top: f64, sharpness: f64) -> f64 {
    let log = if p > 0.0 { math::ln_of_positive(p) - top } else { 0.0 };
    let power = math::exp(sharpness * log);
    if p > 0.0 || top == f64::NEG_INFINITY {
        power
    } else {
        0.0
    }
}
