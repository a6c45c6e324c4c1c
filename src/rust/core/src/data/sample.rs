//! The cases of one model, class and group, streamed from the caller's columns without a copy.

use std::ops::Range;

use super::top_label::Losses;
use super::{Block, Column, Fields, Rows, Survey, BLOCK};
use crate::inference::Design;
use crate::math::larger;
use crate::outcome::Outcome;
use crate::runner::vectorized;
use crate::{Failure, Result};

#[derive(Clone)]
pub struct Sample<'a> {
    pub outcome: Outcome,
    pub columns: Fields<Column<'a>>,
    pub cluster: Option<&'a [i32]>,
    pub survey: Option<Survey<'a>>,
    /// Given where the prediction is a classifier's confidence, and its own scores are wanted.
    pub losses: Option<Losses<'a>>,
    pub rows: Rows<'a>,
    /// 1 for a row that is complete and has weight. `None` when all are.
    pub usable: Option<&'a [u8]>,
    /// Keeps only the rows at which these codes equal this one.
    pub only: Option<(&'a [i32], i32)>,
    /// Given if nothing is known of the values yet, so that each block must be seen to hold only
    /// probabilities and outcomes of 0 or 1.
    pub unread: Option<Gaps>,
}

/// The columns whose missing values `usable` has marked.
#[derive(Clone, Copy)]
pub struct Gaps {
    pub outcome: bool,
    pub prediction: bool,
}

impl<'a> Sample<'a> {
    pub fn new(outcome: Outcome, columns: Fields<Column<'a>>) -> Self {
        let rows = Rows::Span(0..columns.prediction.len());
        Sample {
            outcome,
            columns,
            cluster: None,
            survey: None,
            losses: None,
            rows,
            usable: None,
            only: None,
            unread: None,
        }
    }

    /// The rows to read, including any that will be passed over.
    pub fn span(&self) -> usize {
        self.rows.len()
    }

    pub fn design(&self) -> Design {
        let is_weighted = self.columns.sampling_weights(self.outcome.is_rate()).is_some();
        let design = Design::new(is_weighted, self.cluster.is_some());
        self.survey.map_or(design, |survey| survey.describe(design))
    }

    pub fn is_filtered(&self) -> bool {
        self.usable.is_some() || self.only.is_some()
    }

    /// The same rows with only what decides their ranks: the key, the weights and the counts.
    pub fn keys_only(&self) -> Self {
        let Fields { weight, count, .. } = self.columns;
        let columns = Fields { weight, count, ..Fields::new(*self.columns.key()) };
        Sample { columns, ..self.clone() }
    }

    #[inline(always)]
    pub fn keeps(&self, row: usize) -> bool {
        self.usable.is_none_or(|usable| usable[row] != 0)
            & self.only.is_none_or(|(codes, code)| codes[row] == code)
    }

    /// Lists the rows of a block that are kept, and returns how many they are.
    #[inline(always)]
    fn list_kept(&self, rows: &Rows, kept: &mut [u32; BLOCK]) -> usize {
        let mut len = 0;
        let mut list = |row: usize, keeps: bool| {
            kept[len % BLOCK] = row as u32;
            len += usize::from(keeps);
        };
        match (rows, self.usable, self.only) {
            (Rows::Span(span), Some(usable), None) => {
                span.clone()
                    .zip(&usable[span.clone()])
                    .for_each(|(row, &mark)| list(row, mark != 0));
            }
            _ => (0..rows.len())
                .map(|position| rows.get(position))
                .for_each(|row| list(row, self.keeps(row))),
        }
        len
    }

    /// Shows `visit` the usable rows at these positions, in order, with their row numbers.
    #[inline(always)]
    pub fn read(
        &self,
        positions: Range<usize>,
        mut visit: impl FnMut(&Block, &Rows) -> Result<()>,
    ) -> Result<()> {
        vectorized(
            #[inline(always)]
            || {
                let mut buffers = Fields::<Vec<f64>>::default();
                let mut kept = [0; BLOCK];
                for mut rows in self.rows.slice(positions).blocks() {
                    if self.is_filtered() {
                        let len = self.list_kept(&rows, &mut kept);
                        if len < rows.len() {
                            rows = Rows::Listed(&kept[..len]);
                        }
                    }
                    let block = self.columns.zip(
                        &mut buffers,
                        #[inline(always)]
                        |column, buffer| column.read(&rows, buffer),
                    );
                    if matches!(self.unread, Some(gaps) if !holds_events(&block, gaps)) {
                        return Err(Failure::NotEvents);
                    }
                    visit(&block, &rows)?;
                }
                Ok(())
            },
        )
    }

    /// As `read`, but may leave the unusable rows in a block, and then gives their marks: 0 for a row
    /// to pass over, whose values can be anything. That is quicker than closing the gaps.
    #[inline(always)]
    pub fn read_marked(
        &self,
        positions: Range<usize>,
        mut visit: impl FnMut(&Block, &Rows, Option<&[u8]>) -> Result<()>,
    ) -> Result<()> {
        let marks = self.usable.filter(|_| self.only.is_none() && self.rows.as_span().is_some());
        let usable = self.usable.filter(|_| marks.is_none());
        Sample { usable, ..self.clone() }.read(
            positions,
            #[inline(always)]
            |block, rows| {
                visit(block, rows, marks.zip(rows.as_span()).map(|(all, span)| &all[span]))
            },
        )
    }
}

#[inline(always)]
fn holds_events(block: &Block, gaps: Gaps) -> bool {
    #[inline(always)]
    fn any_bits(values: &[f64], bits: impl Fn(f64) -> u64) -> u64 {
        values.iter().fold(0, |any, &value| any | bits(value))
    }
    let (p, y) = (block.prediction, block.outcome.unwrap_or_default());
    let beyond = match gaps.prediction {
        true => any_bits(p, |p| larger(p * (p - 1.0), 0.0).to_bits()),
        // Of all doubles, only those from 0 to 1 have bits up to those of 1.
        false => any_bits(p, |p| p.to_bits() | 1f64.to_bits().wrapping_sub(p.to_bits())) >> 63,
    };
    let neither = match gaps.outcome {
        true => any_bits(y, |y| u64::from((y != 0.0) & (y != 1.0) & !y.is_nan())),
        false => any_bits(y, |y| (y * y - y).to_bits()),
    };
    beyond | neither == 0
}
