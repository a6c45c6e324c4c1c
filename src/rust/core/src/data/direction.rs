//! Whether higher predictions go with more events or with fewer.

use super::profile::row_totals;
use super::{Column, Fields, Rows, Sample, BLOCK};

use crate::runner::CHUNK_ROWS;
use crate::{math, memory, Result, Runner};

/// Beyond this many blocks, evenly spread ones are enough.
const MOST_BLOCKS: usize = 32;

/// Sums over cases with a prediction p and an outcome y of 0 or 1.
#[derive(Clone, Copy, Default)]
pub struct Sums {
    pub n: f64,
    pub p: f64,
    pub y: f64,
    pub pp: f64,
    pub py: f64,
}

impl Sums {
    fn add(&mut self, count: f64, p: f64, y: f64) {
        let weighted = count * p;
        self.merge(&Sums {
            n: count,
            p: weighted,
            y: count * y,
            pp: weighted * p,
            py: weighted * y,
        });
    }

    fn merge(&mut self, other: &Sums) {
        (self.n, self.p, self.y) = (self.n + other.n, self.p + other.p, self.y + other.y);
        (self.pp, self.py) = (self.pp + other.pp, self.py + other.py);
    }

    /// r √n, with r the correlation of p and y: the standard errors by which the ranking is above
    /// chance. No more than `most_cases` count toward n.
    pub fn z(&self, most_cases: f64) -> f64 {
        let Sums { n, p, y, pp, py } = *self;
        let spread = pp - p * p / n;
        let r = (py - p * y / n) / (spread * (y - y * y / n)).sqrt();
        if spread > 1e-10 * pp && r.is_finite() {
            r * n.min(most_cases).sqrt()
        } else {
            0.0
        }
    }
}

/// A case that is censored before the horizon is left out.
pub fn of_sample(sample: &Sample) -> Result<Sums> {
    let Fields { prediction, outcome, count, time, .. } = sample.columns;
    let columns = Fields { outcome, count, time, ..Fields::new(prediction) };
    let sample = Sample { columns, ..sample.clone() };
    let (mut sums, survival) = (Sums::default(), sample.outcome.survival());
    let blocks = sample.span().div_ceil(BLOCK);
    let used = blocks.min(MOST_BLOCKS);
    for start in (0..used).map(|k| k * (blocks - 1) / (used - 1).max(1) * BLOCK) {
        sample.read(
            start..sample.span().min(start + BLOCK),
            #[inline(always)]
            |block, _| {
                let (statuses, counts) =
                    (block.outcome.expect("outcomes"), block.or_ones(block.count));
                let horizon = survival.map_or(f64::NAN, |at| at.horizon);
                let times = block.or_ones(block.time);
                let [n, p, y, pp, py] = math::sums(
                    [counts, block.prediction, statuses, times],
                    |[count, p, status, time]| {
                        let is_lost = (status == 0.0) & (time < horizon);
                        let is_other = (status > 1.0) | (time > horizon);
                        let (count, p) =
                            if is_lost | (p + status).is_nan() { (0.0, 0.0) } else { (count, p) };
                        let y = if is_other | status.is_nan() { 0.0 } else { status };
                        [count, count * p, count * y, count * p * p, count * p * y]
                    },
                );
                sums.merge(&Sums { n, p, y, pp, py });
                Ok(())
            },
        )?;
    }
    Ok(sums)
}

/// For each column, its score less the row's mean score, against `truth` having the column's code.
pub fn of_classes(
    columns: &[Column],
    codes: &[f64],
    truth: Column,
    present: Option<&[u8]>,
    runner: Runner,
) -> Result<Vec<Sums>> {
    let empty = || memory::filled(Sums::default(), columns.len());
    let chunks = runner.chunks(truth.len(), CHUNK_ROWS / columns.len(), |chunk| {
        let (mut all, mut truths, mut scores) = (empty()?, Vec::new(), Vec::new());
        for rows in Rows::Span(chunk).blocks() {
            let (totals, truth) =
                (row_totals(columns, &rows, present), truth.read(&rows, &mut truths));
            for ((column, &code), sums) in columns.iter().zip(codes).zip(&mut all) {
                for ((score, total), &y) in
                    column.read(&rows, &mut scores).iter().zip(&totals).zip(truth)
                {
                    if !(total + y).is_nan() {
                        sums.add(1.0, score - total / columns.len() as f64, f64::from(y == code));
                    }
                }
            }
        }
        Ok(all)
    })?;
    let mut all = empty()?;
    chunks
        .iter()
        .for_each(|chunk| all.iter_mut().zip(chunk).for_each(|(all, part)| all.merge(part)));
    Ok(all)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::outcome::Outcome;

    const TRUTH: Column = Column::Integers(&[0, 0, 1, 1]);
    const RISING: Column = Column::Doubles(&[0.1, 0.2, 0.3, 0.4]);

    #[test]
    fn z_is_the_correlation_times_the_root_of_the_cases() {
        let columns = Fields { outcome: Some(TRUTH), ..Fields::new(RISING) };
        let sums = of_sample(&Sample::new(Outcome::EVENTS, columns)).unwrap();
        let r = 2.0 / 5f64.sqrt();
        assert!((sums.z(f64::INFINITY) - 2.0 * r).abs() < 1e-12);
        assert!((sums.z(1.0) - r).abs() < 1e-12);
    }

    #[test]
    fn swapped_classes_run_backwards() {
        let columns = [Column::Doubles(&[0.9, 0.8, 0.7, 0.6]), RISING];
        for (codes, sign) in [([0.0, 1.0], 1.0), ([1.0, 0.0], -1.0)] {
            let found = of_classes(&columns, &codes, TRUTH, None, Runner::SERIAL).unwrap();
            assert!(found
                .iter()
                .all(|sums| (sums.z(1.0) - sign * 2.0 / 5f64.sqrt()).abs() < 1e-12));
        }
    }
}
