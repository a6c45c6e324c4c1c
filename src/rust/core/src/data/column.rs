//! One column in the type that it arrived in, read a block at a time as doubles.

use std::ops::Range;

use super::ahead::{storage, Storage};
use super::combined::Combined;
use crate::{Result, Runner};

/// Rows read at once: few enough that every buffer stays in the first-level cache.
pub const BLOCK: usize = 256;
pub const MISSING_INTEGER: i32 = i32::MIN;

pub fn blocks(rows: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    rows.clone().step_by(BLOCK).map(move |start| start..rows.end.min(start + BLOCK))
}

#[derive(Clone, Copy)]
pub enum Column<'a> {
    Doubles(&'a [f64]),
    Integers(&'a [i32]),
    /// 1 where the code equals `level`, otherwise 0.
    Indicator {
        codes: &'a [i32],
        level: i32,
    },
    /// 1 where the code is `level` or more, otherwise 0.
    AtLeast {
        codes: &'a [i32],
        level: i32,
    },
    Combined(Combined<'a>),
}

#[derive(Clone)]
pub enum Rows<'a> {
    Span(Range<usize>),
    Listed(&'a [u32]),
}

impl<'a> Rows<'a> {
    pub fn len(&self) -> usize {
        match self {
            Rows::Span(span) => span.len(),
            Rows::Listed(rows) => rows.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline(always)]
    pub fn get(&self, position: usize) -> usize {
        match self {
            Rows::Span(span) => span.start + position,
            Rows::Listed(rows) => rows[position] as usize,
        }
    }

    #[inline(always)]
    pub fn as_span(&self) -> Option<Range<usize>> {
        match self {
            Rows::Span(span) => Some(span.clone()),
            Rows::Listed(_) => None,
        }
    }

    pub fn slice(&self, positions: Range<usize>) -> Rows<'a> {
        match self {
            Rows::Span(span) => {
                Rows::Span(span.start + positions.start..span.start + positions.end)
            }
            Rows::Listed(rows) => Rows::Listed(&rows[positions]),
        }
    }

    pub fn blocks(&self) -> impl Iterator<Item = Rows<'a>> + '_ {
        blocks(0..self.len()).map(|positions| self.slice(positions))
    }

    #[inline(always)]
    fn convert<T: Copy>(&self, values: &[T], out: &mut Vec<f64>, to_double: impl Fn(T) -> f64) {
        match self {
            Rows::Span(span) => out.extend(values[span.clone()].iter().map(|&v| to_double(v))),
            Rows::Listed(rows) => out.extend(rows.iter().map(|&r| to_double(values[r as usize]))),
        }
    }
}

impl<'a> Column<'a> {
    pub fn len(&self) -> usize {
        match self {
            Column::Doubles(values) => values.len(),
            Column::Integers(codes)
            | Column::Indicator { codes, .. }
            | Column::AtLeast { codes, .. } => codes.len(),
            Column::Combined(column) => column.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The two vectors that it is read from, or the one twice.
    pub(super) fn storage(&self) -> [Storage; 2] {
        match self {
            Column::Doubles(values) => [storage(values); 2],
            Column::Integers(codes)
            | Column::Indicator { codes, .. }
            | Column::AtLeast { codes, .. } => [storage(codes); 2],
            Column::Combined(column) => column.storage(),
        }
    }

    /// One value that is not missing.
    #[inline(always)]
    pub fn get(&self, row: usize) -> f64 {
        match *self {
            Column::Doubles(values) => values[row],
            Column::Integers(values) => f64::from(values[row]),
            Column::Indicator { codes, level } => f64::from(u8::from(codes[row] == level)),
            Column::AtLeast { codes, level } => f64::from(u8::from(codes[row] >= level)),
            Column::Combined(ref column) => column.get(row),
        }
    }

    /// The values without a copy, where they are stored as they are wanted.
    #[inline(always)]
    pub fn borrow(&self, rows: &Rows) -> Option<&'a [f64]> {
        match (self, rows) {
            (Column::Doubles(values), Rows::Span(span)) => Some(&values[span.clone()]),
            _ => None,
        }
    }

    /// Appends the values to `out`, with NaN for a missing one.
    #[inline(always)]
    pub fn copy_to(&self, rows: &Rows, out: &mut Vec<f64>) {
        let or_missing = |code, value| if code == MISSING_INTEGER { f64::NAN } else { value };
        match *self {
            Column::Doubles(values) => rows.convert(values, out, |v| v),
            Column::Integers(values) => rows.convert(values, out, |v| or_missing(v, f64::from(v))),
            Column::Indicator { codes, level } => {
                rows.convert(codes, out, |v| or_missing(v, f64::from(i32::from(v == level))))
            }
            Column::AtLeast { codes, level } => {
                rows.convert(codes, out, |v| or_missing(v, f64::from(i32::from(v >= level))))
            }
            Column::Combined(ref column) => column.append_to(rows, out),
        }
    }

    pub fn write_to(&self, out: &mut [f64], runner: Runner) -> Result<()> {
        runner.fill(out, |start, out| {
            out.copy_from_slice(self.read(&Rows::Span(start..start + out.len()), &mut Vec::new()));
            Ok(())
        })
    }

    #[inline(always)]
    pub fn read<'b>(&self, rows: &Rows, buffer: &'b mut Vec<f64>) -> &'b [f64]
    where
        'a: 'b,
    {
        if let Some(values) = self.borrow(rows) {
            return values;
        }
        buffer.clear();
        self.copy_to(rows, buffer);
        buffer
    }
}
