//! The chance that a case with the event has a higher prediction than one without; ties count half.

use super::Estimate;
use crate::failure::{attempt, require, Attempt, Reason};
use crate::ranked::Ranked;
use crate::survival::FollowUp;
use crate::variance::bessel;
use crate::{memory, Result};

/// Of the pairs of an event and a non-event: the mass in order, and the mass of each kind.
#[inline(always)]
fn pairs(ranked: &Ranked, masses: impl Fn(usize) -> (f64, f64)) -> (f64, f64, f64) {
    let (mut ordered, mut events, mut others) = (0.0, 0.0, 0.0);
    for run in ranked.runs() {
        let (yes, no) =
            run.map(&masses).fold((0.0, 0.0), |sum, more| (sum.0 + more.0, sum.1 + more.1));
        ordered += yes * (others + no / 2.0);
        (events, others) = (events + yes, others + no);
    }
    (ordered, events, others)
}

/// With `details`, also DeLong's standard error and a calibrated model's area.
pub fn auc(
    ranked: &Ranked,
    follow_up: Option<&FollowUp>,
    details: bool,
) -> Result<Attempt<Estimate>> {
    let cases = &ranked.cases;
    let y = follow_up.map_or(cases.outcomes(), FollowUp::outcomes);
    let (masses, stand_ins) = (ranked.masses(), follow_up.map(FollowUp::weights));
    let mass = |row: usize| masses.map_or(1.0, |masses| masses[row]);
    let stands_for = |row: usize| stand_ins.map_or(1.0, |weights| weights[row]);
    let split = |row: usize| {
        let mass = mass(row) * stands_for(row);
        (mass * y[row], mass * (1.0 - y[row]))
    };
    let (ordered, events, others) = pairs(ranked, split);
    attempt!(require(events > 0.0 && others > 0.0, Reason::OneOutcome));
    let mut estimate = Estimate::new((ordered / events / others).min(1.0));
    if !details {
        return Ok(Ok(estimate));
    }

    // DeLong corrects the events and the non-events each for their own number.
    let is_plain = cases.is_simple() && follow_up.is_none();
    let correction =
        |size: f64| if is_plain { (bessel(size) / bessel(events + others)).sqrt() } else { 1.0 };
    let factors = (correction(events) / events, correction(others) / others);
    let mut influence = memory::with_capacity(cases.len())?;
    let (mut events_below, mut others_below) = (0.0, 0.0);
    for run in ranked.runs() {
        let (yes, no) =
            run.clone().map(split).fold((0.0, 0.0), |sum, more| (sum.0 + more.0, sum.1 + more.1));
        let of_event = factors.0 * ((others_below + no / 2.0) / others - estimate.value);
        let of_other = factors.1 * (1.0 - (events_below + yes / 2.0) / events - estimate.value);
        influence.extend(
            run.map(|row| stands_for(row) * (y[row] * of_event + (1.0 - y[row]) * of_other)),
        );
        (events_below, others_below) = (events_below + yes, others_below + no);
    }
    if let Some(follow_up) = follow_up {
        follow_up.allow_for_weights(cases, &mut influence)?;
    }
    estimate.std_error = cases.variance(|row| influence[row])?.sqrt();
    estimate.size = (0..cases.len()).map(|row| cases.count(row) * y[row]).sum();
    estimate.size = estimate.size.min(cases.total_count() - estimate.size);

    let p = cases.predictions();
    let (ordered, events, others) =
        pairs(ranked, |row| (mass(row) * p[row], mass(row) * (1.0 - p[row])));
    // No case is paired with itself.
    let own: f64 =
        (0..p.len()).map(|row| mass(row) * cases.weight(row) * p[row] * (1.0 - p[row])).sum();
    estimate.if_calibrated = (ordered - own / 2.0) / (events * others - own);
    Ok(Ok(estimate))
}
