//! Recalibrating a probability for each class, as a softmax of the log probabilities.
//!
//! The parameter of temperature scaling is the temperature. Those of the multinomial fit are, for
//! each class but the first, an intercept and a coefficient on each log ratio to the first class. Those
//! of vector scaling are a bias and a scale for each class.

mod fit;
mod vector;

use std::ops::Range;

use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, ShapeBuilder};

use super::{Map, Reading};
use crate::data::{blocks, Column, Rows, BLOCK};
use crate::math::{larger, smaller};
use crate::runner::vectorized;
use crate::{math, Result, Runner};
pub(super) use fit::recalibrate;
pub use vector::Prior;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    Temperature,
    Vector,
    Multinomial,
}

/// Some rows of the caller's class probabilities.
pub struct Probabilities<'a> {
    pub columns: &'a [Column<'a>],
    pub rows: Rows<'a>,
}

/// For each row of a block: what 0 is read as, and the least that others are.
struct Floors {
    zero: [f64; BLOCK],
    others: [f64; BLOCK],
}

impl Floors {
    fn alike(floor: f64) -> Self {
        Floors { zero: [floor; BLOCK], others: [floor; BLOCK] }
    }

    fn new(readings: impl Iterator<Item = Reading>) -> Self {
        let mut floors = Floors::alike(0.0);
        for (i, reading) in readings.enumerate() {
            (floors.zero[i], floors.others[i]) = (reading.certain.0, reading.others.0);
        }
        floors
    }
}

impl Probabilities<'_> {
    fn classes(&self) -> usize {
        self.columns.len()
    }

    /// Shows `visit` each class's number and probabilities at these positions, as they are read.
    #[inline(always)]
    fn each_class(
        &self,
        positions: &Range<usize>,
        floors: &Floors,
        mut visit: impl FnMut(usize, &[f64]),
    ) {
        let (rows, mut buffer, mut read) =
            (self.rows.slice(positions.clone()), Vec::new(), [0.0; BLOCK]);
        for (class, column) in self.columns.iter().enumerate() {
            let given = column.read(&rows, &mut buffer);
            for ((read, &p), (&zero, &least)) in
                read.iter_mut().zip(given).zip(floors.zero.iter().zip(&floors.others))
            {
                *read = if p == 0.0 { zero } else { larger(least, p) };
            }
            visit(class, &read[..given.len()]);
        }
    }

    /// For each block, its rows' squared errors over all classes, as given and as `repaired`. The
    /// `outcomes` are the numbers of the classes, from 1.
    pub(super) fn squared_errors(
        &self,
        outcomes: &[f64],
        repaired: &[f64],
        runner: Runner,
    ) -> Result<Vec<Vec<[f64; 2]>>> {
        let (len, as_given) = (outcomes.len(), &Floors::alike(0.0));
        runner.each(blocks(0..len), |positions| {
            let mut errors = vec![[0.0; 2]; positions.len()];
            self.each_class(&positions, as_given, |class, before| {
                let after = &repaired[class * len..][positions.clone()];
                let rows = errors.iter_mut().zip(&outcomes[positions.clone()]);
                for ((errors, &truth), (before, after)) in rows.zip(before.iter().zip(after)) {
                    let happened = f64::from(truth == (class + 1) as f64);
                    *errors = math::plus(*errors, [before, after].map(|p| (happened - p).powi(2)));
                }
            });
            Ok(errors)
        })
    }

    /// A column of ones, then each log ratio to the first class.
    fn log_ratios(&self, positions: &Range<usize>, floors: &Floors) -> Array2<f64> {
        let mut logs = Array2::zeros((positions.len(), self.classes()));
        self.each_class(positions, floors, |class, p| {
            logs.column_mut(class).iter_mut().zip(p).for_each(|(out, &p)| *out = math::ln(p));
        });
        for mut row in logs.rows_mut() {
            row -= row[0];
            row[0] = 1.0;
        }
        logs
    }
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
        let positions = block * BLOCK..block * BLOCK + out.nrows();
        let floors = &Floors::new(positions.clone().map(|i| map(i).reading));
        // A fit has the same bounds in every group.
        let (least, most) = map(positions.start).bounds;
        let bounded = |value: f64| smaller(most, larger(least, value));
        // NaN where any class is missing.
        let mut totals = vec![0.0; positions.len()];
        if method == Method::Multinomial {
            p.each_class(&positions, floors, |_, p| {
                totals.iter_mut().zip(p).for_each(|(total, p)| *total += 0.0 * p)
            });
            let features = p.log_ratios(&positions, floors);
            for (i, mut row) in out.rows_mut().into_iter().enumerate() {
                let one = features.select(Axis(0), &[i]);
                let repaired = softmax(&one, &map(positions.start + i).coefficients);
                row.assign(&repaired.row(0).mapv(|value| bounded(value) + totals[i]));
            }
            return Ok(());
        }
        let maps: Vec<&[f64]> = positions.clone().map(|i| &map(i).coefficients[..]).collect();
        vectorized(
            #[inline(always)]
            || {
                if method == Method::Vector {
                    write_scaled(p, &positions, floors, &maps, &mut out, &mut totals);
                } else {
                    write_tempered(p, &positions, floors, &maps, &mut out, &mut totals);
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
        Ok(())
    })?;
    Ok(())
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
