//! Outcomes for the search, where some are censored.
//!
//! A case that is censored at t counts as its chance of the event by the horizon, given that it had
//! none by t: (p − F(t)) / (1 − F(t) − G(t)), where F and G are the incidences of the event and of
//! its competitors. Unlike a weight, that has mean p however censoring depends on the features. Only
//! the course of F and G in time is estimated, among cases with like predictions.

use super::baseline::Strata;
use crate::data::Cases;
use crate::survival::events_by;
use crate::{memory, Result, Runner};

/// The time to the horizon is cut into so many steps.
const STEPS: usize = 128;

pub fn outcomes(cases: &Cases, horizon: f64, runner: Runner) -> Result<Vec<f64>> {
    let strata =
        Strata::new(cases, (cases.total_count() / 500.0).clamp(1.0, 8.0) as usize, runner)?;
    let (p, times, statuses) = (cases.predictions(), cases.times(), cases.outcomes());
    let step = |row: usize| match times[row] > horizon {
        true => STEPS,
        false => ((times[row] / horizon * STEPS as f64) as usize).min(STEPS - 1),
    };
    let mut exits = memory::filled([[0.0; 3]; STEPS + 1], strata.len())?;
    for row in 0..cases.len() {
        exits[strata.of(p[row])][step(row)][statuses[row] as usize] += cases.mass(row);
    }
    let courses = memory::collect(exits.iter().map(course))?;
    let mut outcomes = memory::zeroed(cases.len())?;
    events_by(cases, horizon, runner)?.write_to(&mut outcomes, runner)?;
    for row in (0..cases.len()).filter(|&row| statuses[row] == 0.0 && times[row] < horizon) {
        let [events, competing] = courses[strata.of(p[row])][step(row)];
        let later = p[row] * (1.0 - events);
        let free = later + (1.0 - p[row]) * (1.0 - competing);
        outcomes[row] = if free > 0.0 { later / free } else { p[row] };
    }
    Ok(outcomes)
}

/// From the mass that leaves in each step with each status, Aalen and Johansen's estimates for the
/// middle of each: the share of the events that have happened, and of the other cases that have had
/// a competing one.
fn course(exits: &[[f64; 3]; STEPS + 1]) -> [[f64; 2]; STEPS] {
    let mut at_risk: f64 = exits.iter().flatten().sum();
    let (mut course, mut incidences) = ([[0.0; 2]; STEPS], [0.0; 2]);
    for (middle, &[censored, events, competing]) in course.iter_mut().zip(exits) {
        let free = 1.0 - incidences[0] - incidences[1];
        for (k, exits) in [events, competing].into_iter().enumerate() {
            let rise = if exits > 0.0 { free * exits / (at_risk - censored / 2.0) } else { 0.0 };
            middle[k] = incidences[k] + rise / 2.0;
            incidences[k] += rise;
        }
        at_risk -= censored + events + competing;
    }
    let share = |part: f64, whole: f64| if whole > 0.0 { (part / whole).min(1.0) } else { 0.0 };
    course.map(|[events, competing]| {
        [share(events, incidences[0]), share(competing, 1.0 - incidences[0])]
    })
}
