//! From the chances of ordered classes, the chance of each class or a higher one.

use ndarray::{ArrayViewMut2, Axis};

use super::{Column, Rows};
use crate::math::larger;
use crate::{Result, Runner};

const STRETCH: usize = 1 << 12;

/// Writes a column for each class from the second on. Classes that are `logits` give log-odds. A row
/// with a missing value is missing.
pub fn write_upper_tails(
    classes: &[Column],
    logits: bool,
    out: &mut [f64],
    runner: Runner,
) -> Result<()> {
    let shape = (classes.len() - 1, classes[0].len());
    let mut out = ArrayViewMut2::from_shape(shape, out).expect("a value for each");
    let add = |total: f64, value: f64| match logits {
        true => larger(total, value) + (-(total - value).abs()).exp().ln_1p(),
        false => total + value,
    };
    runner.each(out.axis_chunks_iter_mut(Axis(1), STRETCH).enumerate(), |(k, mut out)| {
        let (rows, mut buffer) = (Rows::Span(k * STRETCH..k * STRETCH + out.ncols()), Vec::new());
        let nothing = vec![if logits { f64::NEG_INFINITY } else { 0.0 }; rows.len()];
        let mut gather = |totals: &mut [f64], class: usize| {
            let values = classes[class].read(&rows, &mut buffer);
            totals.iter_mut().zip(values).for_each(|(total, &value)| *total = add(*total, value));
        };
        let (mut above, mut below) = (nothing.clone(), nothing);
        for class in (1..classes.len()).rev() {
            gather(&mut above, class);
            out.row_mut(class - 1).assign(&ndarray::aview1(&above));
        }
        for (class, mut tails) in out.rows_mut().into_iter().enumerate() {
            gather(&mut below, class);
            for (tail, &rest) in tails.iter_mut().zip(&below) {
                // Rounding may carry a sum of chances past 1.
                *tail = if logits { *tail - rest } else { tail.clamp(0.0, 1.0) + 0.0 * rest };
            }
        }
        Ok(())
    })?;
    Ok(())
}
