//! Scoring each row under the map that was fitted without it, a block at a time.

use std::ops::Range;

use ndarray::{ArrayViewMut2, Axis, ShapeBuilder};

use super::{apply_to_block, Floors, Method, Probabilities};
use crate::data::{blocks, BLOCK};
use crate::math::larger;
use crate::recalibrate::{Folds, Map};
use crate::runner::vectorized;
use crate::{memory, Result, Runner};

/// A row in brief is its largest probability and the number of that class, as given; the same, as
/// repaired; and the number of its fold. Numbers start at 1.
pub const BRIEF_COLUMNS: usize = 5;

/// Rows that share one buffer for a block's values.
const STRETCH: usize = 8 * BLOCK;

/// What is kept of one block's probabilities, as given or as repaired.
struct Scores {
    errors: [f64; BLOCK],
    tops: [f64; BLOCK],
    top_classes: [f64; BLOCK],
}

impl Scores {
    const NONE: Scores =
        Scores { errors: [0.0; BLOCK], tops: [-1.0; BLOCK], top_classes: [0.0; BLOCK] };

    #[inline(always)]
    fn add(&mut self, class: usize, chances: &[f64], outcomes: &[f64]) {
        let (number, len) = ((class + 1) as f64, chances.len().min(outcomes.len()).min(BLOCK));
        for i in 0..len {
            let gap = if outcomes[i] == number { 1.0 } else { 0.0 } - chances[i];
            let (top, top_class) = (self.tops[i], self.top_classes[i]);
            self.errors[i] += gap * gap;
            self.top_classes[i] = if chances[i] > top { number } else { top_class };
            self.tops[i] = larger(chances[i], top);
        }
    }
}

/// Gives each row's squared errors over all classes, as given and as repaired, and writes to `out`
/// its repaired values or else the row `in_brief`. The `outcomes` are the classes' numbers.
pub fn score_held_out(
    method: Method,
    (p, outcomes): (&Probabilities, &[f64]),
    (folds, maps): (&Folds, &[Map]),
    (out, in_brief): (&mut [f64], bool),
    runner: Runner,
) -> Result<impl Fn(usize) -> [f64; 2]> {
    let (map, as_given) = (|row: usize| &maps[folds.of_row[row] as usize], &Floors::alike(0.0));
    let shape = (outcomes.len(), out.len() / outcomes.len()).f();
    let mut out = ArrayViewMut2::from_shape(shape, out).expect("whole columns");
    let stretches = out.axis_chunks_iter_mut(Axis(0), STRETCH).enumerate();
    let errors = runner.each(stretches, |(k, mut out)| {
        let mut buffer = memory::filled(0.0, out.nrows().min(BLOCK) * p.classes())?;
        let mut errors = memory::with_capacity(out.nrows())?;
        for Range { start, end } in blocks(0..out.nrows()) {
            runner.check()?;
            let (rows, len) = (k * STRETCH + start..k * STRETCH + end, end - start);
            let mut values = ArrayViewMut2::from_shape((len, p.classes()).f(), &mut buffer[..])
                .expect("room for a block");
            apply_to_block(method, p, &map, &rows, &mut values);
            let ([mut before, mut after], truth) = ([Scores::NONE; 2], &outcomes[rows.clone()]);
            vectorized(
                #[inline(always)]
                || {
                    p.each_class(
                        &rows,
                        as_given,
                        #[inline(always)]
                        |class, given| {
                            before.add(class, given, truth);
                            after.add(class, &buffer[class * len..][..len], truth);
                        },
                    )
                },
            );
            errors.extend((0..len).map(|i| [before.errors[i], after.errors[i]]));
            let mut write = |column: usize, values: &[f64]| {
                let out = out.column_mut(column).into_slice().expect("contiguous");
                out[start..end].copy_from_slice(&values[..len]);
            };
            if in_brief {
                let mut own_folds = [0.0; BLOCK];
                own_folds
                    .iter_mut()
                    .zip(rows)
                    .for_each(|(own, row)| *own = f64::from(folds.of_row[row] + 1));
                let brief: [_; BRIEF_COLUMNS] = [
                    &before.tops,
                    &before.top_classes,
                    &after.tops,
                    &after.top_classes,
                    &own_folds,
                ];
                brief.iter().enumerate().for_each(|(column, values)| write(column, *values));
            } else {
                (0..p.classes()).for_each(|class| write(class, &buffer[class * len..]));
            }
        }
        Ok(errors)
    })?;
    Ok(move |row: usize| errors[row / STRETCH][row % STRETCH])
}
