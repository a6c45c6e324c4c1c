//! The repair for another prevalence, which needs no outcomes.

use ndarray::{ArrayViewMut2, Axis};

use crate::data::{Column, Rows};
use crate::math::{larger, smaller};
use crate::{Result, Runner};

const STRETCH: usize = 1024;

/// Writes each class's probability times its ratio, as a share of the row's total. One column is an
/// event, and its ratio is of the odds. A row with a missing value is NaN.
pub fn adjust_prevalence(
    classes: &[Column],
    ratios: &[f64],
    out: &mut [f64],
    runner: Runner,
) -> Result<()> {
    let shape = (classes.len(), classes[0].len());
    let mut out = ArrayViewMut2::from_shape(shape, out).expect("a value for each");
    runner.each(out.axis_chunks_iter_mut(Axis(1), STRETCH).enumerate(), |(k, mut out)| {
        let rows = Rows::Span(k * STRETCH..k * STRETCH + out.ncols());
        let (mut totals, mut buffer) = ([0.0; STRETCH], Vec::new());
        let of_rest = if classes.len() == 1 { 1.0 } else { 0.0 };
        for ((column, ratio), out) in classes.iter().zip(ratios).zip(out.rows_mut()) {
            let out = out.into_slice().expect("contiguous").iter_mut().zip(&mut totals);
            for ((out, total), &p) in out.zip(column.read(&rows, &mut buffer)) {
                let p = smaller(1.0, larger(0.0, p));
                *out = ratio * p;
                *total += *out + of_rest * (1.0 - p);
            }
        }
        for out in out.rows_mut() {
            let out = out.into_slice().expect("contiguous");
            out.iter_mut().zip(&totals).for_each(|(out, total)| *out /= total);
        }
        Ok(())
    })?;
    Ok(())
}
