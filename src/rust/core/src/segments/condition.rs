//! Features, and the conditions on them that make up a segment.

use std::ops::Range;

use crate::data::{blocks, Column, Rows, BLOCK, MISSING_INTEGER};
use crate::runner::vectorized;
use crate::{memory, Result};

#[derive(Clone, Copy)]
pub struct Feature<'a> {
    pub values: Column<'a>,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// Cut at a round number.
    Number,
    /// Cut at a value that occurs, as dates and ordered levels are.
    Rank,
    /// Cut at a whole day, hour or minute, in a zone that is so many seconds ahead of UTC.
    Time { offset: f64 },
    /// So many labels without an order, numbered from 1.
    Levels(usize),
}

impl Feature<'_> {
    /// NaN if it is missing.
    #[inline(always)]
    pub fn value(&self, row: u32) -> f64 {
        match self.values {
            Column::Integers(values) if values[row as usize] == MISSING_INTEGER => f64::NAN,
            values => values.get(row as usize),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bound {
    pub value: f64,
    /// Whether the value itself is inside.
    pub is_closed: bool,
}

impl Bound {
    pub const NONE: Bound = Bound { value: f64::NEG_INFINITY, is_closed: true };

    /// As a lower bound.
    #[inline(always)]
    pub fn admits(self, value: f64) -> bool {
        (value > self.value) | (self.is_closed & (value == self.value))
    }

    /// An upper bound on x as a lower bound on −x, and the reverse.
    pub fn mirrored(self) -> Self {
        Bound { value: 0.0 - self.value, ..self }
    }
}

/// What a value that is not missing must be.
#[derive(Clone, Debug, PartialEq)]
pub enum Test {
    /// The lower and the upper bound.
    Within([Option<Bound>; 2]),
    /// The levels are in order.
    Among { levels: Vec<u32>, is_negated: bool },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Condition {
    pub feature: usize,
    pub test: Test,
    pub takes_missing: bool,
}

impl Condition {
    /// Clears the mark of each value that fails it.
    #[inline(always)]
    fn narrow(&self, values: &[f64], marks: &mut [bool]) {
        let marked = marks.iter_mut().zip(values);
        match &self.test {
            Test::Within([lower, upper]) => {
                let lower = lower.unwrap_or(Bound::NONE);
                let upper = upper.map_or(Bound::NONE, Bound::mirrored);
                for (mark, &x) in marked {
                    *mark &=
                        (lower.admits(x) & upper.admits(-x)) | (self.takes_missing & x.is_nan());
                }
            }
            Test::Among { levels, is_negated } => marked.for_each(|(mark, &x)| {
                *mark &= match x.is_nan() {
                    true => self.takes_missing,
                    false => levels.binary_search(&(x as u32)).is_ok() != *is_negated,
                }
            }),
        }
    }
}

/// The positions of those of the caller's `rows` that meet all the conditions.
pub fn select(conditions: &[Condition], features: &[Feature], rows: &[u32]) -> Result<Vec<u32>> {
    let mut buffer = Vec::new();
    positions(
        rows.len(),
        #[inline(always)]
        |block, marks| {
            let rows = Rows::Listed(&rows[block]);
            for condition in conditions {
                condition
                    .narrow(features[condition.feature].values.read(&rows, &mut buffer), marks);
            }
        },
    )
}

/// The positions below `len` whose marks `narrow` leaves set, when it is shown each block of them.
#[inline(always)]
pub fn positions(
    len: usize,
    mut narrow: impl FnMut(Range<usize>, &mut [bool]),
) -> Result<Vec<u32>> {
    // Room that is never written to costs nothing.
    let mut found = memory::with_capacity(len)?;
    vectorized(
        #[inline(always)]
        || {
            let mut kept = [0; BLOCK];
            for block in blocks(0..len) {
                let (marks, mut count) = (&mut [true; BLOCK][..block.len()], 0);
                narrow(block.clone(), marks);
                // Without a branch, which could not be predicted.
                for (position, &mark) in (block.start as u32..).zip(&*marks) {
                    kept[count % BLOCK] = position;
                    count += usize::from(mark);
                }
                found.extend_from_slice(&kept[..count]);
            }
        },
    );
    Ok(found)
}

/// Those below `len` that pass.
#[inline(always)]
pub fn positions_where(len: usize, passes: impl Fn(usize) -> bool) -> Result<Vec<u32>> {
    positions(
        len,
        #[inline(always)]
        |block, marks| marks.iter_mut().zip(block).for_each(|(mark, at)| *mark = passes(at)),
    )
}
