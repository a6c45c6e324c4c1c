//! Totals as rates. A case with total y over exposure e is the rate y / e, with e times its sampling
//! weight as its weight. Every mean is then a ratio of totals. Only variances must tell the two
//! weights apart, since a rate is the more precise the longer it was watched.

use super::{Column, Fields, Rows, Sample, MISSING_INTEGER};
use crate::runner::vectorized;

/// A column as the caller holds it.
#[derive(Clone, Copy)]
enum Stored<'a> {
    Doubles(&'a [f64]),
    Integers(&'a [i32]),
}

#[derive(Clone, Copy)]
enum Operation {
    Times,
    Over,
    /// Division leaves rounding, which would part cases that were given the same rate.
    OverRounded,
}

/// A column that is combined with the exposures as it is read.
#[derive(Clone, Copy)]
pub struct Exposed<'a> {
    values: Stored<'a>,
    exposures: Stored<'a>,
    operation: Operation,
}

impl<'a> Sample<'a> {
    /// Reads the outcomes and predictions as totals over these exposures, or else over 1.
    pub fn over(mut self, exposures: Option<Column<'a>>) -> Self {
        assert!(self.outcome.is_rate() || exposures.is_none(), "only rates have an exposure");
        let Fields { prediction, outcome, weight, .. } = self.columns;
        self.columns.sampling = weight.filter(|_| self.outcome.is_rate());
        let Some(exposures) = exposures else { return self };
        let with = |operation, values| {
            let [values, exposures] = [values, exposures].map(Stored::new);
            Column::Exposed(Exposed { values, exposures, operation })
        };
        // An amount may equal its prediction, and must then still do so.
        let of_outcome =
            if self.outcome.is_count() { Operation::Over } else { Operation::OverRounded };
        self.columns.prediction = with(Operation::OverRounded, prediction);
        self.columns.outcome = outcome.map(|totals| with(of_outcome, totals));
        self.columns.weight = Some(weight.map_or(exposures, |own| with(Operation::Times, own)));
        self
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
                for (out, &row) in out.iter_mut().zip(*rows) {
                    let value = match self {
                        Stored::Doubles(values) => values[row as usize],
                        Stored::Integers(values) => double(values[row as usize]),
                    };
                    *out = combine(*out, value);
                }
            }
        }
    }
}

impl Exposed<'_> {
    pub fn len(&self) -> usize {
        match self.values {
            Stored::Doubles(values) => values.len(),
            Stored::Integers(values) => values.len(),
        }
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
                Operation::Times => self.combine(rows, out, |own, e| own * e),
                Operation::Over => self.combine(rows, out, |own, e| own / e),
                Operation::OverRounded => self.combine(
                    rows,
                    out,
                    #[inline(always)]
                    |own, e| rounded(own / e),
                ),
            },
        );
    }

    #[inline(always)]
    fn combine(&self, rows: &Rows, out: &mut Vec<f64>, with: impl Fn(f64, f64) -> f64) {
        // In one loop, the arithmetic is done while the memory is awaited.
        if let (Stored::Doubles(values), Stored::Doubles(exposures), Rows::Span(span)) =
            (self.values, self.exposures, rows)
        {
            let pairs = values[span.clone()].iter().zip(&exposures[span.clone()]);
            out.extend(pairs.map(|(&value, &exposure)| with(value, exposure)));
        } else {
            let start = out.len();
            out.resize(start + rows.len(), 0.0);
            self.values.update(rows, &mut out[start..], |_, value| value);
            self.exposures.update(rows, &mut out[start..], with);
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
