//! The facts about a column from which the caller decides its type and whether it is valid.

use super::{Column, Fields, Outcome, Rows, Sample};
use crate::runner::CHUNK_ROWS;
use crate::{Result, Runner};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Profile {
    pub min: f64,
    pub max: f64,
    pub has_missing: bool,
    pub whole: bool,
}

impl Profile {
    pub const EMPTY: Profile =
        Profile { min: f64::INFINITY, max: f64::NEG_INFINITY, has_missing: false, whole: true };

    pub fn merge(self, other: Profile) -> Profile {
        Profile {
            min: self.min.min(other.min),
            max: self.max.max(other.max),
            has_missing: self.has_missing | other.has_missing,
            whole: self.whole & other.whole,
        }
    }

    #[inline(always)]
    fn add(&mut self, values: &[f64]) {
        // Comparisons vectorize better than minima do, and most blocks change nothing.
        let (min, max) = (self.min, self.max);
        if values.iter().fold(false, |any, &value| any | (value < min) | (value > max)) {
            let (low, high) = extent(values.iter().copied());
            (self.min, self.max) = (min.min(low), max.max(high));
        }
        self.has_missing |= values.iter().fold(false, |any, value| any | value.is_nan());
        self.whole = self.whole && !values.iter().fold(false, |any, &v| any | (v.floor() < v));
    }
}

/// `b` where `a` is NaN. Unlike `f64::min`, this is one instruction.
#[inline(always)]
pub fn smaller(a: f64, b: f64) -> f64 {
    if a < b {
        a
    } else {
        b
    }
}

#[inline(always)]
pub fn larger(a: f64, b: f64) -> f64 {
    if a > b {
        a
    } else {
        b
    }
}

/// The profile of the values that a sample is binned on.
pub fn of_keys(sample: &Sample, runner: Runner) -> Result<Profile> {
    let sample = Sample { columns: Fields::new(*sample.columns.key()), ..sample.clone() };
    let chunks = runner.chunks(sample.span(), CHUNK_ROWS, |chunk| {
        let mut profile = Profile::EMPTY;
        sample.read(
            chunk,
            #[inline(always)]
            |block, _| {
                profile.add(block.prediction);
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
        let sample = Sample::new(Outcome::Numbers, Fields::new(column));
        of_keys(&Sample { usable: present, ..sample }, runner)
    })?;
    Ok(profiles.into_iter().fold(Profile::EMPTY, Profile::merge))
}

/// Clears `mask` wherever one of the columns has a value that `accept` turns down.
pub fn restrict(
    mask: &mut [u8],
    columns: &[Column],
    accept: impl Fn(f64) -> bool + Sync,
    runner: Runner,
) -> Result<()> {
    runner.fill(mask, |start, mask| {
        let mut buffer = Vec::new();
        for column in columns {
            let values = column.read(&Rows::Span(start..start + mask.len()), &mut buffer);
            mask.iter_mut().zip(values).for_each(|(keep, &v)| *keep &= u8::from(accept(v)));
        }
        Ok(())
    })
}

/// The least and the greatest of some values.
pub fn extent(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.fold((f64::INFINITY, f64::NEG_INFINITY), |(a, b), x| (smaller(x, a), larger(x, b)))
}

/// The cases in the rows of a mask. A row whose count is missing is one case.
pub fn count_cases(mask: &[u8], counts: Option<Column>) -> f64 {
    let Some(counts) = counts else {
        return mask.iter().map(|&keep| usize::from(keep)).sum::<usize>() as f64;
    };
    let (mut buffer, mut cases) = (Vec::new(), 0.0);
    for (rows, mask) in Rows::Span(0..mask.len()).blocks().zip(mask.chunks(super::BLOCK)) {
        let counts =
            counts.read(&rows, &mut buffer).iter().zip(mask).filter(|(_, &keep)| keep != 0);
        cases += counts.map(|(&count, _)| if count.is_nan() { 1.0 } else { count }).sum::<f64>();
    }
    cases
}
