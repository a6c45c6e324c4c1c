//! The order of times, and the weights by which cases whose outcome is known stand in for the
//! censored: the inverse of the Kaplan-Meier chance of still being followed.

use super::{Status, EVENT};
use crate::data::Cases;
use crate::failure::{require, Attempt, Reason};
use crate::{memory, sort, Result, Runner};

pub struct FollowUp {
    /// The rows whose follow-up ends by the horizon, in order of time. A case censored just at the
    /// horizon was seen to reach it, so is not among them.
    pub(super) early: Vec<(f64, (u32, Status))>,
    /// For each of those, the chance of being uncensored just before its time.
    pub(super) uncensored: Vec<f64>,
    /// The rows that reach the horizon free of any event.
    pub(super) late: Vec<u32>,
    outcomes: Vec<f64>,
    weights: Vec<f64>,
}

impl FollowUp {
    pub fn new(cases: &Cases, horizon: f64, runner: Runner) -> Result<Attempt<Self>> {
        let (times, statuses) = (cases.times(), cases.outcomes());
        let is_early =
            |row: usize| times[row] < horizon || (times[row] == horizon && statuses[row] > 0.0);
        let rows = |early| {
            memory::collect((0..cases.len() as u32).filter(|&row| is_early(row as usize) == early))
        };
        let (early, late) = (rows(true)?, rows(false)?);
        let item = |i: usize| {
            (times[early[i] as usize], (early[i], statuses[early[i] as usize] as Status))
        };
        let early = sort::sorted(early.len(), item, runner)?;
        let mut follow_up = FollowUp {
            uncensored: memory::with_capacity(early.len())?,
            outcomes: memory::filled(0.0, cases.len())?,
            weights: memory::filled(0.0, cases.len())?,
            early,
            late,
        };
        let mut chance = 1.0;
        for (tied, (censored, at_risk)) in
            follow_up.early.chunk_by(|a, b| a.0 == b.0).zip(follow_up.censorings(cases)?)
        {
            for &(_, (row, status)) in tied {
                follow_up.uncensored.push(chance);
                follow_up.outcomes[row as usize] = f64::from(status == EVENT);
                follow_up.weights[row as usize] = f64::from(status >= EVENT) / chance;
            }
            chance *= if censored > 0.0 { 1.0 - censored / at_risk } else { 1.0 };
        }
        follow_up.late.iter().for_each(|&row| follow_up.weights[row as usize] = 1.0 / chance);
        Ok(require(chance > 0.0, Reason::ShortFollowUp).map(|()| follow_up))
    }

    /// For each time, the mass censored then and the mass that could have been. Events come first.
    fn censorings(&self, cases: &Cases) -> Result<Vec<(f64, f64)>> {
        let mut later: f64 = self.late.iter().map(|&row| cases.mass(row as usize)).sum();
        let mut steps = memory::with_capacity(self.early.len())?;
        for tied in self.early.chunk_by(|a, b| a.0 == b.0).rev() {
            let (mut censored, mut all) = (0.0, 0.0);
            for &(_, (row, status)) in tied {
                censored += f64::from(status == 0) * cases.mass(row as usize);
                all += cases.mass(row as usize);
            }
            steps.push((censored, later + censored));
            later += all;
        }
        steps.reverse();
        Ok(steps)
    }

    /// 1 for the event by the horizon, otherwise 0.
    pub fn outcomes(&self) -> &[f64] {
        &self.outcomes
    }

    /// 0 for a case censored before the horizon.
    pub fn weights(&self) -> &[f64] {
        &self.weights
    }

    /// Given each row's term in a sum that uses these weights, adds to it the influence that the
    /// row has by changing the others' weights.
    pub fn allow_for_weights(&self, cases: &Cases, terms: &mut [f64]) -> Result<()> {
        let total = |terms: &[f64], row: u32| cases.mass(row as usize) * terms[row as usize];
        let mut later: f64 = (0..cases.len() as u32).map(|row| total(terms, row)).sum();
        let mut for_being_followed = 0.0;
        for (tied, (censored, at_risk)) in
            self.early.chunk_by(|a, b| a.0 == b.0).zip(self.censorings(cases)?)
        {
            later -= tied.iter().map(|item| total(terms, item.1 .0)).sum::<f64>();
            let of_censoring = if censored > 0.0 { later / (at_risk - censored) } else { 0.0 };
            let before = for_being_followed;
            for_being_followed -=
                if censored > 0.0 { of_censoring * censored / at_risk } else { 0.0 };
            for &(_, (row, status)) in tied {
                terms[row as usize] +=
                    if status == 0 { for_being_followed + of_censoring } else { before };
            }
        }
        self.late.iter().for_each(|&row| terms[row as usize] += for_being_followed);
        Ok(())
    }
}
