//! One-sided tests of whether a group has more events than its mean prediction allows.

use super::means::Means;
use super::scores::Score;
use super::{Estimate, Found};
use crate::inference::law::Law;
use crate::{Result, Runner};

pub fn tests(means: &Means, runner: Runner) -> Result<Found> {
    let outcomes = means.sums(Score::Outcome, runner)?;
    let (cases, chance) = (outcomes.cases, means.sums(Score::Prediction, runner)?.mean());
    // The sums are about a centre, so a whole count comes back with rounding.
    let events = (outcomes.mean() * cases).round().abs();
    let chance = chance.clamp(0.0, 1.0);
    let test = |name, law| (name, Ok(Estimate::new(events, f64::NAN, law)));
    Ok(vec![
        test("jeffreys", Law::Jeffreys { cases, chance }),
        test("binomial", Law::AtLeast { cases, chance }),
    ])
}
