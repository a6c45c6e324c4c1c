//! The facts about a column from which the caller decides its type and whether it is valid.

use super::{blocks, Ahead, Column, Fields, Rows, Sample, Streams, BLOCK, MISSING_INTEGER};
use crate::math::{extent, sums};
use crate::outcome::Outcome;
use crate::runner::{vectorized, CHUNK_ROWS};
use crate::{Result, Runner};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Profile {
    pub min: f64,
    pub max: f64,
    pub has_missing: bool,
    pub whole: bool,
    /// Whether no value but 0.5 has a fraction.
    pub whole_or_half: bool,
}

impl Profile {
    pub const EMPTY: Profile = Profile {
        min: f64::INFINITY,
        max: f64::NEG_INFINITY,
        has_missing: false,
        whole: true,
        whole_or_half: true,
    };

    pub fn merge(self, other: Profile) -> Profile {
        Profile {
            min: self.min.min(other.min),
            max: self.max.max(other.max),
            has_missing: self.has_missing | other.has_missing,
            whole: self.whole & other.whole,
            whole_or_half: self.whole_or_half & other.whole_or_half,
        }
    }

    #[inline(always)]
    fn add(&mut self, values: &[f64], ahead: Ahead) {
        // Comparisons vectorize better than minima do, and most blocks change nothing.
        let (min, max, has_missing) = (self.min, self.max, self.has_missing);
        let (mut is_beyond, mut is_missing) = ([0u64; 8], [0u64; 8]);
        let eights = values.chunks_exact(8);
        let is_whole_block = eights.remainder().is_empty();
        for (eight, values) in eights.enumerate() {
            ahead.fetch(eight);
            for k in 0..8 {
                is_beyond[k] |= u64::from((values[k] < min) | (values[k] > max)).wrapping_neg();
                is_missing[k] |= u64::from(values[k].is_nan()).wrapping_neg();
            }
        }
        let [is_beyond, is_missing] =
            std::hint::black_box([is_beyond, is_missing]).map(|all| all != [0; 8]);
        if is_beyond || !is_whole_block {
            let (low, high) = extent(values.iter().copied());
            (self.min, self.max) = (min.min(low), max.max(high));
        }
        self.has_missing = has_missing
            || is_missing
            || (!is_whole_block && values.iter().any(|value| value.is_nan()));
        self.whole = self.whole && !values.iter().fold(false, |any, &v| any | (v.floor() < v));
        self.whole_or_half = self.whole
            || (self.whole_or_half && !values.iter().any(|&v| v.floor() < v && v != 0.5));
    }

    #[inline(always)]
    fn of_integers(values: &[i32]) -> Profile {
        // The missing value is the least integer, so one less than it is the greatest.
        let (least, below_min, max) =
            values.iter().fold((i32::MAX, i32::MAX, i32::MIN), |(least, below, max), &v| {
                (least.min(v), below.min(v.wrapping_sub(1)), max.max(v))
            });
        let profile = Profile { has_missing: least == MISSING_INTEGER, ..Profile::EMPTY };
        match max {
            MISSING_INTEGER => profile,
            _ => Profile { min: f64::from(below_min) + 1.0, max: f64::from(max), ..profile },
        }
    }
}

/// The profile of the values that a sample is binned on.
pub fn of_keys(sample: &Sample, runner: Runner) -> Result<Profile> {
    let sample = Sample { columns: Fields::new(*sample.columns.key()), ..sample.clone() };
    let streams = Streams::new(&sample);
    let chunks = runner.chunks(sample.span(), CHUNK_ROWS, |chunk| {
        let mut profile = Profile::EMPTY;
        sample.read(
            chunk,
            #[inline(always)]
            |block, rows| {
                profile.add(block.prediction, streams.after(rows));
                Ok(())
            },
        )?;
        Ok(profile)
    })?;
    Ok(chunks.into_iter().fold(Profile::EMPTY, Profile::merge))
}

/// The profile of several columns together, over the rows that are `present`.
pub fn of_columns(columns: &[Column], present: Option<&[u8]>, runner: Runner) -> Result<Profile> {
    let profiles = runner.each(columns.iter(), |&column| {
        if let (Column::Integers(values), None) = (column, present) {
            let of_chunk = |chunk| {
                Ok(vectorized(
                    #[inline(always)]
                    || Profile::of_integers(&values[chunk]),
                ))
            };
            let chunks = runner.chunks(values.len(), CHUNK_ROWS, of_chunk)?;
            return Ok(chunks.into_iter().fold(Profile::EMPTY, Profile::merge));
        }
        let sample = Sample::new(Outcome::NUMBERS, Fields::new(column));
        of_keys(&Sample { usable: present, ..sample }, runner)
    })?;
    Ok(profiles.into_iter().fold(Profile::EMPTY, Profile::merge))
}

/// The total of the columns in each of these rows, or NaN for a row that is not `present`.
pub fn row_totals(columns: &[Column], rows: &Rows, present: Option<&[u8]>) -> Vec<f64> {
    let start = |i| if present.is_none_or(|mask| mask[rows.get(i)] != 0) { 0.0 } else { f64::NAN };
    let mut totals: Vec<f64> = (0..rows.len()).map(start).collect();
    let mut buffer = Vec::new();
    for column in columns {
        totals.iter_mut().zip(column.read(rows, &mut buffer)).for_each(|(total, v)| *total += v);
    }
    totals
}

/// The least and the greatest total of a complete row, among at most `most` evenly spread rows.
pub fn range_of_totals(
    columns: &[Column],
    present: Option<&[u8]>,
    most: usize,
    runner: Runner,
) -> Result<(f64, f64)> {
    let len = columns[0].len();
    let step = (len as f64 - 1.0) / (most as f64 - 1.0);
    let spread = (0..if len > most { most } else { 0 })
        .map(|k| (1.0 + k as f64 * step).round_ties_even() as u32 - 1)
        .collect::<Vec<_>>();
    let rows = if len > most { Rows::Listed(&spread) } else { Rows::Span(0..len) };
    let join = |a: (f64, f64), b: (f64, f64)| (a.0.min(b.0), a.1.max(b.1));
    let nothing = extent(std::iter::empty());
    let chunks = runner.chunks(rows.len(), CHUNK_ROWS / columns.len(), |chunk| {
        let of_block = |block| extent(row_totals(columns, &block, present).into_iter());
        Ok(rows.slice(chunk).blocks().map(of_block).fold(nothing, join))
    })?;
    Ok(chunks.into_iter().fold(nothing, join))
}

/// The mean of `to` less `from`, over the `present` rows that have both.
pub fn mean_rise(from: Column, to: Column, present: Option<&[u8]>, runner: Runner) -> Result<f64> {
    let columns = Fields { outcome: Some(to), ..Fields::new(from) };
    let sample = Sample { usable: present, ..Sample::new(Outcome::NUMBERS, columns) };
    let chunks = runner.chunks(sample.span(), CHUNK_ROWS, |chunk| {
        let (mut total, mut rows) = (0.0, 0.0);
        sample.read(chunk, |block, _| {
            let pairs = block.prediction.iter().zip(block.outcome.expect("given"));
            for rise in pairs.map(|(from, to)| to - from).filter(|rise| !rise.is_nan()) {
                (total, rows) = (total + rise, rows + 1.0);
            }
            Ok(())
        })?;
        Ok((total, rows))
    })?;
    let (total, rows) = chunks.into_iter().fold((0.0, 0.0), |a, b| (a.0 + b.0, a.1 + b.1));
    Ok(total / rows)
}

/// Marks the `present` rows at which every column has a value that it will `accept`.
pub fn write_mask(
    mask: &mut [u8],
    present: Option<&[u8]>,
    columns: &[Column],
    accept: impl Fn(f64) -> bool + Sync,
    runner: Runner,
) -> Result<()> {
    runner.fill(mask, |start, mask| {
        match present {
            Some(present) => mask.copy_from_slice(&present[start..][..mask.len()]),
            None => mask.fill(1),
        }
        let mut buffer = Vec::new();
        vectorized(
            #[inline(always)]
            || {
                for column in columns {
                    for (rows, mask) in
                        blocks(start..start + mask.len()).zip(mask.chunks_mut(BLOCK))
                    {
                        let values = column.read(&Rows::Span(rows), &mut buffer);
                        mask.iter_mut()
                            .zip(values)
                            .for_each(|(keep, &v)| *keep &= u8::from(accept(v)));
                    }
                }
            },
        );
        Ok(())
    })
}

/// The cases in the rows of a mask, or else in all. A row whose count is missing is one case.
pub fn count_cases(mask: Option<&[u8]>, counts: Option<Column>, runner: Runner) -> Result<f64> {
    let len = counts.map_or(mask.unwrap_or_default().len(), |counts| counts.len());
    let chunks = runner.chunks(len, CHUNK_ROWS, |chunk| {
        let (mut buffer, mut kept, mut cases) = (Vec::new(), [0.0; BLOCK], 0.0);
        vectorized(
            #[inline(always)]
            || {
                for rows in blocks(chunk) {
                    let marks = mask.map_or(&[1; BLOCK][..], |mask| &mask[rows.clone()]);
                    let Some(counts) = counts else {
                        cases += f64::from(marks.iter().map(|&keep| u16::from(keep)).sum::<u16>());
                        continue;
                    };
                    let counts = counts.read(&Rows::Span(rows), &mut buffer);
                    for ((kept, &count), &keep) in kept.iter_mut().zip(counts).zip(marks) {
                        let count = if count.is_nan() { 1.0 } else { count };
                        *kept = if keep == 0 { 0.0 } else { count };
                    }
                    cases += sums([&kept[..counts.len()]], |count| count)[0];
                }
            },
        );
        Ok(cases)
    })?;
    Ok(chunks.into_iter().sum())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn profile(column: Column) -> Profile {
        of_columns(&[column], None, Runner::SERIAL).unwrap()
    }

    #[test]
    fn integers_have_the_profile_of_their_doubles() {
        let na = MISSING_INTEGER;
        for integers in [&[3, na, -2][..], &[na, na], &[], &[na + 1, i32::MAX], &[i32::MAX]] {
            let as_double = |&v| if v == na { f64::NAN } else { f64::from(v) };
            let doubles: Vec<f64> = integers.iter().map(as_double).collect();
            assert_eq!(profile(Column::Integers(integers)), profile(Column::Doubles(&doubles)));
        }
    }

    #[test]
    fn one_other_fraction_in_any_block_ends_the_halves() {
        let mut values = vec![1.0; 3 * BLOCK];
        values[0] = 0.5;
        assert!(profile(Column::Doubles(&values)).whole_or_half);
        values[BLOCK] = 0.25;
        assert!(!profile(Column::Doubles(&values)).whole_or_half);
    }

    #[test]
    fn totals_and_rises_pass_over_absent_and_incomplete_rows() {
        let a = Column::Doubles(&[0.25, 9.0, f64::NAN, 2.0, 0.5]);
        let b = Column::Integers(&[1, 9, 9, 0, 0]);
        let present = Some(&[1, 0, 1, 1, 1][..]);
        assert_eq!(range_of_totals(&[a, b], present, 5, Runner::SERIAL), Ok((0.5, 2.0)));
        assert_eq!(range_of_totals(&[a, b], present, 2, Runner::SERIAL), Ok((0.5, 1.25)));
        assert_eq!(mean_rise(a, b, present, Runner::SERIAL), Ok(-1.75 / 3.0));
    }
}
