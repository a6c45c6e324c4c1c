//! Differences between two models that predict the same cases: on the data, and on resamples of its
//! cases or clusters.

use std::borrow::Cow;

use rand::Rng;
use rand_distr::{Binomial, Distribution};

use crate::calibrated::{seeded_random, Random};
use crate::data::{Cases, Outcome, Sample};
use crate::design::stretches::{cumulants_of_total, Stretches};
use crate::design::{Design, Linearizer, Term};
use crate::failure::{require, Attempt, Reason};
use crate::law::{Law, UNBOUNDED};
use crate::metrics::catalogue::Part;
use crate::metrics::scores::Score;
use crate::metrics::{self, Estimate, Report, Request};
use crate::observed::Observed;
use crate::ranked::Ranked;
use crate::survival::censoring;
use crate::{memory, sort, Result, Runner};

/// The reference's predictions, and its rival's.
pub struct Pair<'a> {
    original: Cases<'a>,
    /// Each model's cases in order of prediction, and the original row of each.
    models: [(Cases<'a>, Vec<u32>); 2],
}

enum Draw {
    /// How often each row or cluster was drawn. Bytes keep this in the cache, and never fill up.
    Units(Vec<u8>),
    /// How many cases each row with a count stands for.
    Cases(Vec<f64>),
}

/// The independent units that are resampled.
pub struct Units {
    pub count: f64,
    /// One less than the number of equal units that would share the weight as evenly.
    pub df: f64,
}

impl<'a> Pair<'a> {
    /// `None` if there are no cases.
    pub fn new(samples: [&Sample<'a>; 2], runner: Runner) -> Result<Option<Self>> {
        let (mut original, mut rival) = (samples[0].to_cases()?, samples[1].to_cases()?);
        if original.is_empty() {
            return Ok(None);
        }
        let both = [original.predictions(), rival.predictions()];
        if let Some(model) = censoring::Model::new(&original, &both, runner)? {
            model.describe(&mut original, runner)?;
            model.describe(&mut rival, runner)?;
        }
        let sorted = |cases: &Cases<'a>| -> Result<_> {
            let order = sort::order(cases.as_given(), runner)?;
            Ok((cases.take(&order, runner)?, order))
        };
        let (first, second) = runner.join(|| sorted(&original), || sorted(&rival))?;
        Ok(Some(Pair { original, models: [first, second] }))
    }

    pub fn units(&self) -> Result<Units> {
        let cases = Cases { survey: None, ..self.original.borrowed() };
        Ok(Units {
            count: cases.units(),
            df: Linearizer::whole(&cases, |_| Term::of_mean(0.0))?.df,
        })
    }

    /// The third cumulant over the second, of the difference in squared errors. A sample that lacks
    /// its large values, or its heavy events, shows none of this or leans the other way.
    pub fn skew_of_squares(&self, runner: Runner) -> Result<f64> {
        let [(cases, rows), (rival, rivals_rows)] = &self.models;
        if matches!(cases.outcome, Outcome::Survival { .. }) || cases.losses.is_some() {
            return Ok(0.0);
        }
        let mut by_row = memory::filled(0.0, rows.len())?;
        rivals_rows.iter().zip(rival.predictions()).for_each(|(&row, &p)| by_row[row as usize] = p);
        let (p, mass) = (cases.predictions(), cases.total_mass());
        let gap = |i: usize| by_row[rows[i] as usize] - p[i];
        let leverages = memory::collect((0..p.len()).map(|i| -2.0 * gap(i) / mass))?;
        let ranked = Ranked::from_sorted(cases.borrowed(), runner)?;
        if cases.outcome == Outcome::Numbers {
            let (mut second, mut third) = (by_row, memory::filled(0.0, p.len())?);
            let stretches = Stretches::new(&ranked, runner)?;
            stretches.cumulants(cases, &(0..p.len()), [&mut second, &mut third]);
            let [variance, cumulant] = cumulants_of_total(&leverages, [&second, &third]);
            return Ok(cumulant / variance);
        }
        let (weighting, mut sums) = (ranked.weighting(), [0.0; 2]);
        for (i, leverage) in leverages.iter().enumerate() {
            let chance = p[i] + gap(i) / 2.0;
            let weight = weighting.typical(cases.weight(i)).at(chance);
            let square = cases.mass(i) * weight * chance * (1.0 - chance) * leverage * leverage;
            sums = [sums[0] + square, sums[1] + square * weight * leverage * (1.0 - 2.0 * chance)];
        }
        Ok(sums[1] / sums[0])
    }

    /// The rival's statistics less the reference's. A survey gives them their laws.
    pub fn compare(&self, request: &Request, runner: Runner) -> Result<Report> {
        let score = |model: usize| report(self.models[model].0.borrowed(), request, runner);
        let (first, second) = (score(0)?, score(1)?);
        let mut estimates = Vec::new();
        for (k, difference) in differences(&first, &second, request).into_iter().enumerate() {
            let influences = [&first, &second].map(|report| {
                report.estimates[k].as_ref().ok()?.influences.as_deref().map(|all| &all[..])
            });
            estimates.push(match (difference, influences) {
                (Ok(value), [Some(a), Some(b)]) => {
                    Ok(Estimate::new(value, f64::NAN, self.law(value, [a, b])?))
                }
                _ => difference.map(Estimate::bare),
            });
        }
        Ok(Report {
            estimates,
            certain: std::array::from_fn(|k| first.certain[k] + second.certain[k]),
        })
    }

    fn law(&self, difference: f64, influences: [&[f64]; 2]) -> Result<Law> {
        let mut change = memory::filled(0.0, self.original.len())?;
        for ((influences, (_, rows)), sign) in influences.iter().zip(&self.models).zip([-1.0, 1.0])
        {
            rows.iter()
                .zip(*influences)
                .for_each(|(&row, value)| change[row as usize] += sign * value);
        }
        let observed = Observed::new(self.original.borrowed(), Runner::SERIAL)?;
        let mut precision = Linearizer::whole(&observed.cases, |row| Term::of_mean(change[row]))?;
        if observed.weighting().is_ignorable() {
            precision = precision.with_ignorable_weights(Design::of(&observed.cases));
        }
        let skew =
            if observed.cases.outcome == Outcome::Numbers { precision.lone_skew() } else { 0.0 };
        Ok(Law::student(difference, &precision, skew, UNBOUNDED))
    }

    /// The differences on the resample that `seed` determines. The baseline of censoring is
    /// estimated afresh, and its relative hazards are not.
    pub fn resample(
        &self,
        seed: u64,
        request: &Request,
        runner: Runner,
    ) -> Result<Vec<Attempt<f64>>> {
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
            let mut resample = Cases { losses: cases.losses, ..Cases::new(cases.outcome, fields) }
                .take(&drawn[..len], runner)?;
            resample.fields.count = Some(Cow::Owned(times));
            report(resample, request, runner)
        };
        Ok(differences(&score(&self.models[0])?, &score(&self.models[1])?, request))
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

fn report(sorted: Cases, request: &Request, runner: Runner) -> Result<Report> {
    metrics::of_ranked(&Ranked::from_sorted(sorted, runner)?, request, runner)
}

fn differences(reference: &Report, rival: &Report, request: &Request) -> Vec<Attempt<f64>> {
    let difference = |k: usize| {
        let value = |report: &Report| {
            report.estimates[k].as_ref().map(|found| found.value).map_err(|&reason| reason)
        };
        let difference = -value(reference)? + value(rival)?;
        let is_loss = request.records[k].part == Part::Mean(Score::LogLoss);
        require(
            difference.is_finite(),
            if is_loss { Reason::ImpossibleOutcome } else { Reason::TooFewCases },
        )?;
        Ok(difference)
    };
    (0..request.records.len()).map(difference).collect()
}
