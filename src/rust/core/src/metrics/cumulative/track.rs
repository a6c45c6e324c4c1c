//! What the tests and the curve need of the cases, be they rows or a database's sums.

use std::ops::Range;

use super::drift::Reading;
use super::walk::Walk;
use crate::failure::Attempt;
use crate::moments::Moments;
use crate::strips::Strips;
use crate::table::Setting;
use crate::{memory, Result};

/// Rows of cases, in the order in which their residuals are summed.
pub trait Track {
    fn setting(&self) -> Setting;

    fn total_count(&self) -> f64;

    fn total_mass(&self) -> f64;

    /// The cases that add nothing, because their follow-up ends too early.
    fn unfollowed(&self) -> f64;

    /// Fails if no stretch is followed to the horizon.
    fn check_followed(&self) -> Attempt<()>;

    /// The moments that count the outcomes that are not zero, and the sampling weights.
    fn weighting_moments(&self) -> Moments;

    /// The first place and the last.
    fn extent(&self) -> [f64; 2];

    /// The rows of each step.
    fn runs(&self) -> impl Iterator<Item = Range<usize>>;

    fn count(&self, row: usize) -> f64;

    /// Σ p and Σ p² over a row's cases.
    fn expected(&self, row: usize) -> [f64; 2];

    /// The sum of the squares of their weighted residuals.
    fn square(&self, row: usize) -> f64;

    fn walk(&self) -> Walk;

    /// After each step.
    fn readings(&self) -> impl Iterator<Item = Reading>;

    /// For an order that is that of the predictions.
    fn strips(&self, count: usize) -> Result<Option<Strips>>;

    /// The runs, joined into about `count` stretches with as many cases each.
    fn stretches(&self, count: usize) -> Result<Vec<Range<usize>>> {
        let is_few = self.runs().nth(count).is_none();
        let size = if is_few { 0.0 } else { self.total_count() / count as f64 };
        let (mut stretches, mut through, mut last) = (Vec::<Range<usize>>::new(), 0.0, f64::NAN);
        for run in self.runs() {
            let own: f64 = run.clone().map(|row| self.count(row)).sum();
            let number = ((through + own / 2.0) / size).floor();
            match stretches.last_mut().filter(|_| !is_few && number == last) {
                Some(stretch) => stretch.end = run.end,
                None => memory::push(&mut stretches, run)?,
            }
            (through, last) = (through + own, number);
        }
        Ok(stretches)
    }
}
