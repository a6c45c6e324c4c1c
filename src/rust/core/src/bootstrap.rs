//! The paired bootstrap: both models are scored on the same resampled cases or clusters.

use std::borrow::Cow;

use rand::Rng;
use rand_distr::{Binomial, Distribution};

use crate::calibrated::{seeded_random, Random};
use crate::data::{Cases, Sample};
use crate::failure::Attempt;
use crate::metrics::{self, Family};
use crate::ranked::Ranked;
use crate::{memory, sort, Result, Runner};

/// Two models' predictions of the same rows.
pub struct Pair<'a> {
    original: Cases<'a>,
    /// Each model's cases in order of prediction, and the original row of each.
    models: [(Cases<'static>, Vec<u32>); 2],
}

enum Draw {
    /// How often each row or cluster was drawn. Bytes keep this in the cache, and never fill up.
    Units(Vec<u8>),
    /// How many cases each row with a count stands for.
    Cases(Vec<f64>),
}

/// Each statistic for the two models.
pub type Scored = [Vec<Attempt<f64>>; 2];

impl<'a> Pair<'a> {
    pub fn new(samples: [&Sample<'a>; 2], runner: Runner) -> Result<Self> {
        let sorted = |cases: &Cases| -> Result<_> {
            let order = sort::order(cases.predictions(), runner)?;
            Ok((cases.take(&order, runner)?, order))
        };
        let original = samples[0].to_cases()?;
        let (first, second) =
            runner.join(|| sorted(&original), || sorted(&samples[1].to_cases()?))?;
        Ok(Pair { original, models: [first, second] })
    }

    pub fn is_empty(&self) -> bool {
        self.original.is_empty()
    }

    /// The clusters, or else the cases, that are resampled.
    pub fn units(&self) -> f64 {
        self.original.units()
    }

    pub fn score(&self, families: &[Family], runner: Runner) -> Result<Scored> {
        let score = |model: usize| values(self.models[model].0.clone(), families, runner);
        Ok([score(0)?, score(1)?])
    }

    /// The scores on the resample that `seed` determines.
    pub fn score_resample(&self, seed: u64, families: &[Family], runner: Runner) -> Result<Scored> {
        let draw = self.draw(&mut seeded_random(seed))?;
        let score = |(cases, rows): &(Cases, Vec<u32>)| {
            let mut drawn = memory::filled(0, rows.len() + 1)?;
            let mut times = memory::filled(0.0, rows.len() + 1)?;
            let mut len = 0;
            for (position, &row) in rows.iter().enumerate() {
                let count = match (&draw, &cases.clusters) {
                    (Draw::Cases(counts), _) => counts[row as usize],
                    (Draw::Units(times), None) => f64::from(times[row as usize]),
                    (Draw::Units(times), Some(clusters)) => {
                        f64::from(times[clusters.codes[position] as usize]) * cases.count(position)
                    }
                };
                (drawn[len], times[len]) = (position as u32, count);
                len += usize::from(count > 0.0);
            }
            times.truncate(len);
            let mut fields = cases.fields.map(|values| Cow::Borrowed(&values[..]));
            fields.count = None;
            let mut resample = Cases { outcome: cases.outcome, fields, clusters: None }
                .take(&drawn[..len], runner)?;
            resample.fields.count = Some(Cow::Owned(times));
            values(resample, families, runner)
        };
        Ok([score(&self.models[0])?, score(&self.models[1])?])
    }

    fn draw(&self, random: &mut Random) -> Result<Draw> {
        let cases = &self.original;
        let (None, Some(counts)) = (&cases.clusters, &cases.fields.count) else {
            let units = cases.units() as u32;
            let mut times = memory::filled(0, units as usize)?;
            (0..units).for_each(|_| times[random.random_range(0..units) as usize] += 1);
            return Ok(Draw::Units(times));
        };
        // A multinomial draw, one row at a time.
        let (mut to_draw, mut remaining) = (cases.total_count(), cases.total_count());
        memory::collect(counts.iter().map(|count| {
            let binomial =
                Binomial::new(to_draw as u64, (count / remaining).min(1.0)).expect("a chance");
            let drawn = binomial.sample(random) as f64;
            (to_draw, remaining) = (to_draw - drawn, remaining - count);
            drawn
        }))
        .map(Draw::Cases)
    }
}

fn values(sorted: Cases, families: &[Family], runner: Runner) -> Result<Vec<Attempt<f64>>> {
    let estimates = metrics::compute(&Ranked::from_sorted(sorted)?, families, false, runner)?;
    Ok(estimates.into_iter().map(|estimate| estimate.map(|estimate| estimate.value)).collect())
}
