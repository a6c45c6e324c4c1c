//! A column that is worked out from two of the caller's as it is read, so that it takes no memory.

use super::ahead::{storage, Storage};
use super::{Column, Rows, BLOCK, MISSING_INTEGER};
use crate::math::larger;
use crate::runner::vectorized;

/// A column as the caller holds it.
#[derive(Clone, Copy)]
enum Stored<'a> {
    Doubles(&'a [f64]),
    Integers(&'a [i32]),
}

#[derive(Clone, Copy)]
pub enum Operation {
    Plus,
    /// The first's share of their sum, which is a whole number; 0 if that is 0.
    Share,
    /// 1 where the first is 1 and the second is at most this, and otherwise 0.
    OneUpTo(f64),
    Times,
    Over,
    /// Division leaves rounding, which would part cases that were given the same rate.
    OverRounded,
}

#[derive(Clone, Copy)]
pub struct Combined<'a> {
    first: Stored<'a>,
    second: Stored<'a>,
    operation: Operation,
}

impl<'a> Column<'a> {
    /// Both must be columns of numbers.
    pub fn combined(self, operation: Operation, other: Column<'a>) -> Self {
        Column::Combined(Combined {
            first: Stored::new(self),
            second: Stored::new(other),
            operation,
        })
    }
}

impl<'a> Stored<'a> {
    fn new(column: Column<'a>) -> Self {
        match column {
            Column::Doubles(values) => Stored::Doubles(values),
            Column::Integers(values) => Stored::Integers(values),
            _ => panic!("not a column of numbers"),
        }
    }

    /// Replaces each of `out` by what `combine` makes of it and its row's value.
    #[inline(always)]
    fn update(self, rows: &Rows, out: &mut [f64], combine: impl Fn(f64, f64) -> f64) {
        let double = |value| if value == MISSING_INTEGER { f64::NAN } else { f64::from(value) };
        match (self, rows) {
            (Stored::Doubles(values), Rows::Span(span)) => {
                for (out, &value) in out.iter_mut().zip(&values[span.clone()]) {
                    *out = combine(*out, value);
                }
            }
            (Stored::Integers(values), Rows::Span(span)) => {
                for (out, &value) in out.iter_mut().zip(&values[span.clone()]) {
                    *out = combine(*out, double(value));
                }
            }
            (_, Rows::Listed(rows)) => {
                // A loop with nothing else to do awaits many scattered values at once.
                let mut values = [0.0; BLOCK];
                for (out, rows) in out.chunks_mut(BLOCK).zip(rows.chunks(BLOCK)) {
                    let rows = values.iter_mut().zip(rows.iter().map(|&row| row as usize));
                    match self {
                        Stored::Doubles(all) => rows.for_each(|(value, row)| *value = all[row]),
                        Stored::Integers(all) => {
                            rows.for_each(|(value, row)| *value = double(all[row]))
                        }
                    }
                    out.iter_mut().zip(values).for_each(|(out, value)| *out = combine(*out, value));
                }
            }
        }
    }
}

impl<'a> Combined<'a> {
    pub(super) fn first(&self) -> Column<'a> {
        match self.first {
            Stored::Doubles(values) => Column::Doubles(values),
            Stored::Integers(values) => Column::Integers(values),
        }
    }

    pub fn len(&self) -> usize {
        match self.first {
            Stored::Doubles(values) => values.len(),
            Stored::Integers(values) => values.len(),
        }
    }

    pub(super) fn storage(&self) -> [Storage; 2] {
        [self.first, self.second].map(|stored| match stored {
            Stored::Doubles(values) => storage(values),
            Stored::Integers(values) => storage(values),
        })
    }

    pub fn get(&self, row: usize) -> f64 {
        let mut out = Vec::new();
        self.append_to(&Rows::Span(row..row + 1), &mut out);
        out[0]
    }

    /// Kept out of line, so that it adds no code to the loops over other columns.
    #[inline(never)]
    pub fn append_to(&self, rows: &Rows, out: &mut Vec<f64>) {
        vectorized(
            #[inline(always)]
            || match self.operation {
                Operation::Plus => self.combine(rows, out, |a, b| a + b),
                Operation::Share => self.combine(rows, out, |a, b| a / larger(1.0, a + b)),
                Operation::OneUpTo(most) => {
                    self.combine(rows, out, |a, b| if (a == 1.0) & (b <= most) { 1.0 } else { 0.0 })
                }
                Operation::Times => self.combine(rows, out, |a, b| a * b),
                Operation::Over => self.combine(rows, out, |a, b| a / b),
                Operation::OverRounded => self.combine(
                    rows,
                    out,
                    #[inline(always)]
                    |a, b| rounded(a / b),
                ),
            },
        );
    }

    #[inline(always)]
    fn combine(&self, rows: &Rows, out: &mut Vec<f64>, with: impl Fn(f64, f64) -> f64) {
        // In one loop, the arithmetic is done while the memory is awaited.
        if let (Stored::Doubles(first), Stored::Doubles(second), Rows::Span(span)) =
            (self.first, self.second, rows)
        {
            let pairs = first[span.clone()].iter().zip(&second[span.clone()]);
            out.extend(pairs.map(|(&a, &b)| with(a, b)));
        } else {
            let start = out.len();
            out.resize(start + rows.len(), 0.0);
            self.first.update(rows, &mut out[start..], |_, value| value);
            self.second.update(rows, &mut out[start..], with);
        }
    }
}

/// To about eleven digits, by Veltkamp's split. It is made in units of 10⁻⁸, so that a rate of 0.1
/// stays on a break at 0.1.
#[inline(always)]
fn rounded(rate: f64) -> f64 {
    let scaled = rate * 1e8;
    let spread = scaled * 32769.0;
    // This is the quotient by 10⁸, to the last bit, without waiting for a division (Markstein).
    let units = spread - (spread - scaled);
    let near = units * 1e-8;
    (-near).mul_add(1e8, units).mul_add(1e-8, near)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_comes_back_from_its_total() {
        for rate in [0.0, 3e-8, 0.07, 0.1, 0.25, 1.0, 123.456, 1e6] {
            for exposure in (1..500).map(|k| f64::from(k) / 365.25) {
                assert_eq!(rounded(rate * exposure / exposure), rate);
            }
        }
        for rate in (1..100_000).map(|k| f64::from(k).sqrt() / 97.0) {
            let spread = rate * 1e8 * 32769.0;
            assert_eq!(
                rounded(rate),
                (spread - (spread - rate * 1e8)) / 1e8,
                "as a database has it"
            );
        }
        for rate in (-200..130).map(|k| std::f64::consts::PI * 10f64.powi(k)) {
            assert!((rounded(rate) / rate - 1.0).abs() < 6e-12, "{rate}");
        }
    }
}
