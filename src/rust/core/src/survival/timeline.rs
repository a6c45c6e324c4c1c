//! Whose follow-up ends by the horizon, and in what order.

use std::mem::replace;

use super::{indicator, Status, EVENT};
use crate::data::{Cases, Column, Operation};
use crate::outcome::Followed;
use crate::runner::CHUNK_ROWS;
use crate::{math, memory, sort, Result, Runner};

/// The time, the row and the status at which a case's follow-up ends.
pub type Exit = (f64, (u32, Status));

pub struct Timeline {
    /// In order of time, and events first. A case censored just at the horizon was seen to reach it,
    /// so is not among them.
    pub early: Vec<Exit>,
    /// The rows that reach the horizon free of any event.
    pub late: Vec<u32>,

    pub followed: Followed,
}

/// As a share of the horizon, so that one wild time does not blur the others.
pub const MOST_TOLERANCE: f64 = 1e-5;

/// How near two times must be to count as one, given the `mean` of all. It is the tolerance of
/// `survival::survfit()`, but does not swallow times that are all tiny.
pub fn tolerance_at(mean: f64, horizon: f64) -> f64 {
    (f64::EPSILON.sqrt() * mean.max((1e4 * mean).min(1.0))).min(MOST_TOLERANCE * horizon)
}

fn tolerance(cases: &Cases, horizon: f64, runner: Runner) -> Result<f64> {
    let totals = runner.chunks(cases.len(), 8 * CHUNK_ROWS, |rows| {
        let times = &cases.times()[rows.clone()];
        Ok(match &cases.fields.count {
            Some(counts) => math::dot(times, &counts[rows]),
            None => math::sums([times], |time| time)[0],
        })
    })?;
    Ok(tolerance_at(totals.iter().sum::<f64>() / cases.total_count(), horizon))
}

impl Timeline {
    pub fn new(cases: &Cases, horizon: f64, runner: Runner) -> Result<Self> {
        let (times, statuses) = (cases.times(), cases.outcomes());
        let tolerance = tolerance(cases, horizon, runner)?;
        let (reached, passed) = (horizon - tolerance, horizon + tolerance);
        // Rows are dealt to the front or to the back without a branch.
        let mut rows = memory::filled(0, cases.len())?;
        let (mut front, mut back) = (0, cases.len());
        for (row, (&time, &status)) in times.iter().zip(statuses).enumerate() {
            let is_early = (time < reached) | ((time <= passed) & (status > 0.0));
            (rows[front], rows[back - 1]) = (row as u32, row as u32);
            (front, back) = (front + usize::from(!is_early), back - usize::from(is_early));
        }
        let exit = |i: usize| {
            let row = rows[rows.len() - 1 - i];
            (times[row as usize], (row, statuses[row as usize] as Status))
        };
        let mut early = sort::sorted(rows.len() - front, exit, runner)?;
        join_ties(&mut early, tolerance);
        rows.truncate(front);

        let flag = |holds: bool| if holds { 1.0 } else { 0.0 };
        let outcome = |time: f64, status: f64| outcome_by(passed, time, status);
        let [events, at_risk, known] = cases.sums([times, statuses], |count, _, [time, status]| {
            let known = flag((time >= reached) | (status > 0.0));
            [count * outcome(time, status), count * flag(time >= reached), count * known]
        });
        Ok(Timeline { early, late: rows, followed: Followed { events, at_risk, known } })
    }

    /// Numbers the rows in its own order, and returns the number that each had.
    pub fn renumber(&mut self) -> Result<Vec<u32>> {
        let mut before = memory::with_capacity(self.early.len() + self.late.len())?;
        let rows = self.early.iter_mut().map(|(_, (row, _))| row);
        before.extend(rows.zip(0..).map(|(row, place)| replace(row, place)));
        let places = self.early.len() as u32..;
        before.extend(self.late.iter_mut().zip(places).map(|(row, place)| replace(row, place)));
        Ok(before)
    }

    /// For each row, 1 for the event by the horizon, otherwise 0.
    pub fn outcomes(&self) -> Result<Vec<f64>> {
        let mut outcomes = memory::filled(0.0, self.early.len() + self.late.len())?;
        for &(_, (row, status)) in &self.early {
            outcomes[row as usize] = indicator(status, EVENT);
        }
        Ok(outcomes)
    }
}

fn join_ties(exits: &mut [Exit], tolerance: f64) {
    let mut start = 0;
    for i in 1..=exits.len() {
        if i < exits.len() && exits[i].0 - exits[start].0 <= tolerance {
            exits[i].0 = exits[start].0;
            continue;
        }
        if i - start > 1 {
            exits[start..i].sort_unstable_by_key(|&(_, (_, status))| status == 0);
        }
        start = i;
    }
}

/// A timeline's `outcomes`, without its sort.
pub fn events_by<'a>(cases: &'a Cases, horizon: f64, runner: Runner) -> Result<Column<'a>> {
    let [times, statuses] = [cases.times(), cases.outcomes()].map(Column::Doubles);
    Ok(statuses.combined(Operation::OneUpTo(horizon + tolerance(cases, horizon, runner)?), times))
}

#[inline(always)]
fn outcome_by(passed: f64, time: f64, status: f64) -> f64 {
    if (time <= passed) & (status == f64::from(EVENT)) {
        1.0
    } else {
        0.0
    }
}
