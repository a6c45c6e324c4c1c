//! The running sum of y − p, in order of prediction or along another variable: its tests, and its
//! curve. It is read at the ends of runs of ties, so the order of the rows does not matter.

mod course;
mod curve;
mod draws;
mod drift;
mod noise;
mod path;
mod tiers;
mod track;
mod unsettled;
mod walk;

pub use curve::{Cumulative, CumulativeRequest, Mark};
pub use drift::Drift;
pub use tiers::{StepSums, Steps};
pub use unsettled::Unsettled;

use super::means::Means;
use super::{Estimate, Found, Request, Sums};
use crate::data::Sample;
use crate::failure::{attempt, Attempt};
use crate::inference::law::Law;
use crate::observed::Observed;
use crate::ranked::{Ranked, Sorted};
use crate::survival::censoring;
use crate::{Result, Runner};
use course::Course;
use noise::{Noise, OVERSHOOT};
use tiers::Tiers;
use track::Track;

pub fn tests(ranked: &Ranked, runner: Runner) -> Result<Attempt<Found>> {
    let reordered = course::reorder(&ranked.cases, runner)?;
    let course = match &reordered {
        Some(observed) => Course::along(observed, runner)?,
        None => Course::by_prediction(ranked)?,
    };
    Ok(Noise::new(&course, Some(&course), runner)?.map(estimates))
}

pub fn summed_tests(sums: &Sums, runner: Runner) -> Result<Attempt<Found>> {
    Ok(Noise::new(&Tiers::new(sums), None, runner)?.map(estimates))
}

fn estimates(noise: Noise) -> Found {
    let (sizes, simulated) = (noise.sizes(), noise.simulated_tails());
    let shortfall = OVERSHOOT * noise.step;
    let range = Law::BrownianRange { shortfall: 2.0 * shortfall, simulated: simulated[0] };
    let reach = Law::BrownianReach { shortfall, simulated: simulated[1] };
    vec![
        ("kuiper", Ok(Estimate::new(sizes[0], f64::NAN, range))),
        ("kolmogorov_smirnov", Ok(Estimate::new(sizes[1], f64::NAN, reach))),
    ]
}

/// The number of cases and their curve, or `None` if there are none.
pub fn curve(
    sample: &Sample,
    request: &CumulativeRequest,
    runner: Runner,
) -> Result<Option<(f64, Attempt<Cumulative>)>> {
    let of_course = |course: Course| {
        let observed: &Observed = course.observed;
        attempt!(observed.check_followed());
        attempt!(course.check_followed());
        let any_request = Request::of_net_benefit(0.5);
        let noise = match Means::of_cases(observed, &any_request).check_enough_events(runner)? {
            Ok(()) => Noise::new(&course, Some(&course), runner)?,
            Err(reason) => Err(reason),
        };
        Cumulative::new(&course, noise, request).map(Ok)
    };
    let cases = censoring::gather(sample, runner)?;
    if cases.is_empty() {
        return Ok(None);
    }
    let found = match course::reorder(&cases, runner)? {
        Some(observed) => of_course(Course::along(&observed, runner)?)?,
        None => {
            of_course(Course::by_prediction(&Sorted::new(&cases, runner)?.into_ranked(runner)?)?)?
        }
    };
    Ok(Some((cases.total_count(), found)))
}

/// The same from a database's sums.
pub fn summed_curve(
    sums: &Sums,
    request: &CumulativeRequest,
    runner: Runner,
) -> Result<(f64, Cumulative)> {
    let (tiers, any_request) = (Tiers::new(sums), Request::of_net_benefit(0.5));
    let noise = match Means::of_sums(sums, &any_request).check_enough_events(runner)? {
        Ok(()) => Noise::new(&tiers, None, runner)?,
        Err(reason) => Err(reason),
    };
    Ok((tiers.total_count(), Cumulative::new(&tiers, noise, request)?))
}

/// For each tier, whether it must be divided for the tests, and for any `curve`.
pub fn mark_unsettled(sums: &Sums, curve: Option<&CumulativeRequest>) -> Result<Vec<Unsettled>> {
    unsettled::mark(&Tiers::new(sums), curve)
}
