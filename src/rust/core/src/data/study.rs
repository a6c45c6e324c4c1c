//! Everything that one call analyses.

use super::Sample;

pub struct Study<'a> {
    /// Each model, or each class or horizon of one. All have the same rows.
    pub series: Vec<Sample<'a>>,
    pub groups: Option<Grouping<'a>>,
}

/// Codes and groups count from 1.
#[derive(Clone, Copy)]
pub struct Grouping<'a> {
    /// Of each row.
    pub codes: &'a [i32],
    /// The group of each code.
    pub lookup: &'a [i32],
    pub count: usize,
}

impl Grouping<'_> {
    /// The row's group, from 0.
    #[inline(always)]
    pub fn of(&self, row: usize) -> usize {
        self.lookup[self.codes[row] as usize - 1] as usize - 1
    }
}

/// One series in one group, both from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Task {
    pub group: usize,
    pub series: usize,
}
