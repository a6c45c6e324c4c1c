//! Reading the caller's class probabilities or logits in place, a block at a time.

use std::ops::Range;

use ndarray::Array2;

use crate::data::{blocks, Column, Rows, BLOCK};
use crate::math::{self, larger};
use crate::recalibrate::Reading;
use crate::runner::vectorized;
use crate::{Result, Runner};

/// Some rows of the caller's columns.
pub struct Probabilities<'a> {
    columns: &'a [Column<'a>],
    pub rows: Rows<'a>,
    /// One for each block if the columns hold logits, and otherwise none.
    softmaxes: Vec<Softmax>,
}

/// What takes each row's logits to log probabilities. One sum of the two would lose digits.
struct Softmax {
    tops: [f64; BLOCK],
    log_totals: [f64; BLOCK],
}

/// For each row of a block: what 0 is read as, and the least that others are.
pub(super) struct Floors {
    pub zero: [f64; BLOCK],
    others: [f64; BLOCK],
}

impl Floors {
    pub fn alike(floor: f64) -> Self {
        Floors { zero: [floor; BLOCK], others: [floor; BLOCK] }
    }

    pub fn new(readings: impl Iterator<Item = Reading>) -> Self {
        let mut floors = Floors::alike(0.0);
        for (i, reading) in readings.enumerate() {
            (floors.zero[i], floors.others[i]) = (reading.certain.0, reading.others.0);
        }
        floors
    }
}

impl Softmax {
    #[inline(always)]
    fn new(columns: &[Column], rows: &Rows) -> Self {
        let (mut tops, mut totals) = ([f64::NEG_INFINITY; BLOCK], [0.0; BLOCK]);
        let mut buffer = Vec::new();
        for column in columns {
            let logits = column.read(rows, &mut buffer);
            tops.iter_mut().zip(logits).for_each(|(top, &z)| *top = larger(z, *top));
        }
        for column in columns {
            let logits = column.read(rows, &mut buffer).iter().zip(&tops);
            for (total, (z, top)) in totals.iter_mut().zip(logits) {
                *total += math::exp(z - top);
            }
        }
        Softmax { tops, log_totals: totals.map(math::ln) }
    }
}

impl<'a> Probabilities<'a> {
    pub fn new(
        columns: &'a [Column<'a>],
        rows: Rows<'a>,
        are_logits: bool,
        runner: Runner,
    ) -> Result<Self> {
        let softmaxes =
            runner.each(blocks(0..if are_logits { rows.len() } else { 0 }), |block| {
                Ok(vectorized(
                    #[inline(always)]
                    || Softmax::new(columns, &rows.slice(block)),
                ))
            })?;
        Ok(Probabilities { columns, rows, softmaxes })
    }

    pub(super) fn classes(&self) -> usize {
        self.columns.len()
    }

    /// Shows `visit` each class's number and probabilities in a block of positions, as they are read.
    #[inline(always)]
    pub(super) fn each_class(
        &self,
        positions: &Range<usize>,
        floors: &Floors,
        mut visit: impl FnMut(usize, &[f64]),
    ) {
        let (rows, mut buffer, mut read) =
            (self.rows.slice(positions.clone()), Vec::new(), [0.0; BLOCK]);
        let softmax = self.softmax_of(positions);
        for (class, column) in self.columns.iter().enumerate() {
            let given = column.read(&rows, &mut buffer);
            let values = read.iter_mut().zip(given).zip(&floors.others);
            if let Some(Softmax { tops, log_totals }) = softmax {
                for (((read, z), &least), (top, total)) in values.zip(tops.iter().zip(log_totals)) {
                    *read = larger(least, math::exp(z - top - total));
                }
            } else {
                for (((read, &p), &least), &zero) in values.zip(&floors.zero) {
                    *read = if p == 0.0 { zero } else { larger(least, p) };
                }
            }
            visit(class, &read[..given.len()]);
        }
    }

    /// The same with the logarithms of probabilities that are read as at least a positive `floor`.
    #[inline(always)]
    pub(super) fn each_log(
        &self,
        positions: &Range<usize>,
        floor: f64,
        mut visit: impl FnMut(usize, &[f64]),
    ) {
        let (rows, mut buffer, mut read) =
            (self.rows.slice(positions.clone()), Vec::new(), [0.0; BLOCK]);
        let (softmax, least) = (self.softmax_of(positions), floor.ln());
        for (class, column) in self.columns.iter().enumerate() {
            let given = column.read(&rows, &mut buffer);
            let values = read.iter_mut().zip(given);
            if let Some(Softmax { tops, log_totals }) = softmax {
                for ((read, z), (top, total)) in values.zip(tops.iter().zip(log_totals)) {
                    *read = larger(least, z - top - total);
                }
            } else {
                for (read, &p) in values {
                    *read = math::ln_of_positive(larger(floor, p));
                }
            }
            visit(class, &read[..given.len()]);
        }
    }

    #[inline(always)]
    fn softmax_of(&self, block: &Range<usize>) -> Option<&Softmax> {
        assert!(block.start % BLOCK == 0 || self.softmaxes.is_empty(), "a whole block");
        self.softmaxes.get(block.start / BLOCK)
    }

    /// A column of ones, then each log ratio to the first class.
    pub(super) fn log_ratios(&self, positions: &Range<usize>, floors: &Floors) -> Array2<f64> {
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
