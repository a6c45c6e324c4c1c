//! The share of cases that have the event by the horizon: the Aalen-Johansen estimate, which is
//! one minus Kaplan-Meier where no event competes.
//!
//! Its variance is the infinitesimal jackknife's, which for Kaplan-Meier on independent cases is
//! Greenwood's formula.

use super::{Status, COMPETING, EVENT};
use crate::data::Cases;
use crate::variance::Sandwich;
use crate::{memory, sort, Result, Runner};

#[derive(Clone, Copy, Debug, Default)]
pub struct Incidence {
    /// NaN where follow-up ends, censored, before the horizon.
    pub risk: f64,
    /// Cases with the event by the horizon.
    pub events: f64,
    /// Cases still followed at the horizon.
    pub at_risk: f64,
    /// Cases whose state at the horizon is known.
    pub known: f64,
}

/// What happens at one time.
#[derive(Clone, Copy)]
struct Step {
    at_risk: f64,
    hazard: f64,
    exit_hazard: f64,
    /// The share still free of any event just before.
    free: f64,
}

/// Estimates the risk among `rows` and adds each row's influence on it to `sandwich`.
pub fn incidence(
    cases: &Cases,
    rows: &[u32],
    horizon: f64,
    sandwich: &mut Sandwich,
    runner: Runner,
) -> Result<Incidence> {
    let (times, statuses) = (cases.times(), cases.outcomes());
    // Only the order of what happens by the horizon matters.
    let mut early = memory::filled((0.0, (0, 0)), rows.len() + 1)?;
    let mut late = memory::filled(0, rows.len() + 1)?;
    let (mut n_early, mut n_late) = (0, 0);
    for &row in rows {
        let time = times[row as usize];
        early[n_early] = (time, (row, statuses[row as usize] as Status));
        late[n_late] = row;
        n_early += usize::from(time <= horizon);
        n_late += usize::from(time > horizon);
    }
    let early = sort::sorted(n_early, |i| early[i], runner)?;
    let late = &late[..n_late];

    let followed: f64 = late.iter().map(|&row| cases.count(row as usize)).sum();
    let mut result = Incidence { risk: 0.0, events: 0.0, at_risk: followed, known: followed };
    let mut at_risk: f64 = late.iter().map(|&row| cases.mass(row as usize)).sum();
    let mut steps = memory::with_capacity(n_early)?;
    let ties = || early.chunk_by(|a, b| a.0 == b.0);
    // Summing from the last time back leaves a hazard of exactly 1 where all who remain exit.
    for tied in ties().rev() {
        let (mut events, mut exits, mut all) = (0.0, 0.0, 0.0);
        for &(time, (row, status)) in tied {
            let (count, mass) = (cases.count(row as usize), cases.mass(row as usize));
            let (is_event, exits_now) = (f64::from(status == EVENT), f64::from(status >= EVENT));
            (events, exits, all) = (events + is_event * mass, exits + exits_now * mass, all + mass);
            result.events += is_event * count;
            result.known += if time == horizon { count } else { exits_now * count };
            result.at_risk += if time == horizon { count } else { 0.0 };
        }
        at_risk += all;
        steps.push(Step {
            at_risk,
            hazard: events / at_risk,
            exit_hazard: exits / at_risk,
            free: 0.0,
        });
    }
    steps.reverse();
    let mut free = 1.0;
    for step in &mut steps {
        step.free = free;
        result.risk += free * step.hazard;
        free *= 1.0 - step.exit_hazard;
    }
    let is_unknown = result.at_risk == 0.0 && free > 0.0;
    if is_unknown || (free == 0.0 && early.iter().all(|item| item.1 .1 != COMPETING)) {
        rows.iter().for_each(|&row| sandwich.add(row as usize, &[0.0]));
        return Ok(Incidence { risk: if is_unknown { f64::NAN } else { 1.0 }, ..result });
    }

    let (mut to_come, mut for_being_at_risk) = (result.risk, 0.0);
    for (step, tied) in steps.iter().zip(ties()) {
        to_come -= step.free * step.hazard;
        let of_event = step.free / step.at_risk;
        let survivors = step.at_risk * (1.0 - step.exit_hazard);
        let of_exit = if survivors > 0.0 { -to_come / survivors } else { 0.0 };
        for_being_at_risk -= of_event * step.hazard + of_exit * step.exit_hazard;
        let by_status = [0.0, of_event + of_exit, of_exit];
        for &(_, (row, status)) in tied {
            sandwich.add(row as usize, &[for_being_at_risk + by_status[usize::from(status)]]);
        }
    }
    late.iter().for_each(|&row| sandwich.add(row as usize, &[for_being_at_risk]));
    result.risk = result.risk.min(1.0);
    Ok(result)
}
