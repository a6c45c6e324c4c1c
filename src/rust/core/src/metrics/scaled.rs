//! The scaled Brier score: 1 − B / (r (1 − r)), for Brier score B and observed rate r.
//!
//! Its interval is on the scale of ln B − ln(r (1 − r)). A case with squared gap b moves that by
//! (b − f y) / B and a constant, where f = B (1 − 2 r) / (r (1 − r)).

use super::means::Means;
use super::scores::{Score, ScoreSums};
use super::Estimate;
use crate::failure::{attempt, require, Attempt, Reason};
use crate::inference::law::{Law, Scale};
use crate::moments::shifted;
use crate::{math, memory, Result, Runner};

pub fn scaled_brier(means: &Means, runner: Runner) -> Result<Attempt<Estimate>> {
    let (events, others) =
        (means.sums(Score::EventLoss, runner)?, means.sums(Score::OtherLoss, runner)?);
    let all = events.merged(&others);
    let (mut brier, mut rate) = (all.mean(), events.weight() / all.weight());
    let mut rows = None;
    if let Some(observed) = means.rows() {
        let (cases, y) = (&observed.cases, observed.outcomes());
        let losses = Score::SquaredGap.all(y, cases.predictions(), 0.0)?;
        if let Some((follow_up, masses)) = observed.follow_up.as_ref().zip(observed.known_masses())
        {
            (brier, rate) = (math::dot(masses, &losses) / all.weight(), follow_up.risk(cases));
        }
        rows = Some((observed, losses));
    }
    let uncertainty = rate * (1.0 - rate);
    attempt!(require(uncertainty > 0.0, Reason::OneOutcome));
    let (ratio, factor) = (brier / uncertainty, brier * (1.0 - 2.0 * rate) / uncertainty);
    if !means.request.details {
        return Ok(Ok(Estimate::bare(1.0 - ratio)));
    }
    let mean = match rows {
        Some((observed, mut losses)) => {
            losses.iter_mut().zip(observed.outcomes()).for_each(|(loss, y)| *loss -= factor * y);
            means.of_rows(observed, all, &losses, |_| 1.0)?
        }
        None => {
            let powers = events.powers.map(|sums| shifted(sums, factor));
            means.of_totals(ScoreSums { powers, cases: 0.0, ..events }.merged(&others))
        }
    };
    let precision = mean.expect("there are cases").precision;
    let law = Law::Student {
        centre: -ratio.ln(),
        error: if brier > 0.0 { precision.error / brier } else { 0.0 },
        df: precision.df,
        skew: 0.0,
        scale: Scale::LogOfRest,
        bounds: (f64::NEG_INFINITY, 1.0),
    };
    let rescaled = |all: &Vec<f64>| memory::collect(all.iter().map(|one| -one / uncertainty));
    let influences = precision.influences.as_deref().map(rescaled).transpose()?.map(Into::into);
    Ok(Ok(Estimate { influences, ..Estimate::new(1.0 - ratio, if_calibrated(&events, &all), law) }))
}

/// The observed rate's own noise takes a little from r (1 − r).
fn if_calibrated(events: &ScoreSums, all: &ScoreSums) -> f64 {
    let (brier, rate) = (all.expected.total / all.weight(), events.expected.weight / all.weight());
    1.0 - brier / (rate * (1.0 - rate) - brier * all.typical_weight() / all.weight())
}
