//! The running sum of y − p, in order of prediction or along another variable: its tests, and its
//! curve. It is read at the ends of runs of ties, so the order of the rows does not matter.

mod course;
mod curve;
mod draws;
mod drift;
mod noise;
mod path;

pub use curve::{Cumulative, CumulativeRequest, Mark};
pub use drift::Drift;

use super::means::Means;
use super::{Estimate, Found, Request};
use crate::data::Sample;
use crate::failure::{attempt, Attempt};
use crate::inference::law::Law;
use crate::observed::Observed;
use crate::ranked::{Ranked, Sorted};
use crate::survival::censoring;
use crate::{Result, Runner};
use course::Course;
use noise::{Noise, OVERSHOOT};

pub fn tests(ranked: &Ranked, runner: Runner) -> Result<Attempt<Found>> {
    let reordered = course::reorder(&ranked.cases, runner)?;
    let course = match &reordered {
        Some(observed) => Course::along(observed, runner)?,
        None => Course::by_prediction(ranked)?,
    };
    let noise = attempt!(Noise::new(&course, runner)?);
    let (sizes, simulated) = (noise.sizes(), noise.simulated_tails());
    let shortfall = OVERSHOOT * noise.step;
    let range = Law::BrownianRange { shortfall: 2.0 * shortfall, simulated: simulated[0] };
    let reach = Law::BrownianReach { shortfall, simulated: simulated[1] };
    Ok(Ok(vec![
        ("kuiper", Ok(Estimate::new(sizes[0], f64::NAN, range))),
        ("kolmogorov_smirnov", Ok(Estimate::new(sizes[1], f64::NAN, reach))),
    ]))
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
            Ok(()) => Noise::new(&course, runner)?,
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
