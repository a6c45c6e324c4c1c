//! A survey's design, which stays with the caller. The core works out each case's influence on an
//! estimate, and asks how a weighted total of those would vary from sample to sample.

use crate::inference::{Design, Structure};
use crate::Result;

#[derive(Clone, Copy)]
pub struct Survey<'a> {
    pub structure: Structure,
    pub ask: &'a (dyn Fn(Question) -> Result<Answer> + Sync),
    /// Whether the cases are only some of its units, dealt at random. Few units then need the same
    /// care as without a survey, and the design only scales their error.
    pub is_part: bool,
}

impl Survey<'_> {
    /// The `design` of cases that come from it.
    pub fn describe(&self, design: Design) -> Design {
        Design { structure: self.structure, is_survey: !self.is_part, ..design }
    }
}

pub struct Question {
    /// The caller's rows, from 0, that make up the domain.
    pub rows: Vec<u32>,
    /// For each estimate in turn, a value for each of those rows.
    pub influences: Vec<f64>,
    /// If there is one estimate and it is a ratio, each row's part in the denominator.
    pub shares: Option<Vec<f64>>,
}

pub struct Answer {
    /// Of the estimates, row by row.
    pub covariance: Vec<f64>,
    pub df: f64,
}
