//! Differences between two models that predict the same cases: on the data, and on resamples of its
//! cases or clusters.

use rand::Rng;
use rand_distr::{Binomial, Distribution};

use crate::data::{Cases, Clusters, Sample};
use crate::failure::{require, Attempt, Reason};
use crate::inference::law::{Law, UNBOUNDED};
use crate::inference::total::{seeded_random, Random};
use crate::memory::Spares;
use crate::metrics::catalogue::Part;
use crate::metrics::scores::Score;
use crate::metrics::{self, deviance, Estimate, Report, Request};
use crate::model::stretches::{cumulants_of_total, Stretches};
use crate::observed::Observed;
use crate::ranked::{Ranked, Sorted};
use crate::runner::CHUNK_ROWS;
use crate::survival::censoring;
use crate::variance::{Linearizer, Term};
use crate::{memory, Result, Runner};

/// The reference's predictions, and its rival's.
pub struct Pair<'a> {
    original: Cases<'a>,
    models: [Sorted<'a>; 2],
    /// Where each of the rival's cases is among the reference's. Models mostly agree on the order,
    /// so that following these misses the cache far less than following the rows.
    places: Vec<u32>,
    spares: Spares,
}

/// Rows are in the reference's order.
enum Draw {
    /// How often each row or cluster was drawn. Bytes keep this in the cache, and never fill up.
    Units(Vec<u8>),
    /// How many cases each row with a count stands for.
    Cases(Vec<f64>),
}

pub struct Comparison {
    /// The rival's statistics less the reference's. A survey gives them their laws.
    pub differences: Report,
    /// The independent units, which are what is resampled.
    pub units: f64,
    /// One less than the number of equal units that would share the weight as evenly.
    pub df: f64,
    /// The third cumulant over the second, of the difference in squared errors.
    pub skew_of_squares: f64,
    /// For a rate, the same of the difference in deviance.
    pub skew_of_deviance: f64,
    /// As from [`Pair::resample`].
    pub resampled: Vec<f64>,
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
        let (first, second) =
            runner.join(|| Sorted::new(&original, runner), || Sorted::new(&rival, runner))?;
        let mut by_row = memory::filled(0, first.rows.len())?;
        first.rows.iter().zip(0..).for_each(|(&row, place)| by_row[row as usize] = place);
        let places = runner.tabulate(by_row.len(), |at| by_row[second.rows[at] as usize])?;
        Ok(Some(Pair { original, models: [first, second], places, spares: Spares::default() }))
    }

    /// A sample that lacks its large values, or its heavy events, shows no skew or leans the other
    /// way, so the skew is the one that the predictions imply. The loss is the deviance of
    /// this `power`, or else the squared error.
    fn skew_of_loss(&self, power: Option<f64>, runner: Runner) -> Result<f64> {
        let [cases, rival] = self.models.each_ref().map(Sorted::cases);
        if cases.outcome.survival().is_some() || cases.losses.is_some() {
            return Ok(0.0);
        }
        let mut rivals = self.spares.take(cases.len() + 1)?;
        rivals.resize(cases.len(), 0.0);
        self.places.iter().zip(rival.predictions()).for_each(|(&at, &p)| rivals[at as usize] = p);
        let (p, mass) = (cases.predictions(), cases.total_mass());
        let gap = |i: usize| rivals[i] - p[i];
        let change = |i: usize| match power {
            Some(power) => deviance::line(rivals[i], power)[1] - deviance::line(p[i], power)[1],
            None => 2.0 * gap(i),
        };
        let leverages = (0..p.len()).map(|i| -change(i) / mass);
        let ranked = self.models[0].ranked(runner)?;
        if cases.outcome.is_real() {
            let leverages = memory::collect(leverages)?;
            let (mut second, mut third) = (rivals, memory::filled(0.0, p.len())?);
            let stretches = Stretches::new(&ranked, runner)?;
            stretches.cumulants(cases, &(0..p.len()), [&mut second, &mut third]);
            let [variance, cumulant] = cumulants_of_total(&leverages, [&second, &third]);
            return Ok(cumulant / variance);
        }
        let (weighting, mut sums) = (ranked.weighting(), [0.0; 2]);
        for (i, leverage) in leverages.enumerate() {
            let chance = p[i] + gap(i) / 2.0;
            let weight = weighting.typical(cases.weight(i)).at(chance);
            let square = cases.mass(i) * weight * chance * (1.0 - chance) * leverage * leverage;
            sums = [sums[0] + square, sums[1] + square * weight * leverage * (1.0 - 2.0 * chance)];
        }
        self.spares.keep(rivals);
        Ok(sums[1] / sums[0])
    }

    pub fn compare(&self, request: &Request, seeds: &[u64], runner: Runner) -> Result<Comparison> {
        let score =
            |model: usize| metrics::of_ranked(&self.models[model].ranked(runner)?, request, runner);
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
        let certain = std::array::from_fn(|k| first.certain[k] + second.certain[k]);
        let cases = Cases { survey: None, ..self.original.borrowed() };
        Ok(Comparison {
            differences: Report { estimates, certain, ..first },
            units: cases.units(),
            df: Linearizer::whole(&cases, |_| Term::of_mean(0.0))?.df,
            skew_of_squares: self.skew_of_loss(None, runner)?,
            skew_of_deviance: match cases.outcome.power() {
                Some(power) => self.skew_of_loss(Some(power), runner)?,
                None => 0.0,
            },
            resampled: self.resample(seeds, request, runner)?,
        })
    }

    fn law(&self, difference: f64, influences: [&[f64]; 2]) -> Result<Law> {
        let mut change = memory::filled(0.0, self.original.len())?;
        for ((influences, Sorted { rows, .. }), sign) in
            influences.iter().zip(&self.models).zip([-1.0, 1.0])
        {
            rows.iter()
                .zip(*influences)
                .for_each(|(&row, value)| change[row as usize] += sign * value);
        }
        let observed = Observed::new(self.original.borrowed(), Runner::SERIAL)?;
        let mut precision = Linearizer::whole(&observed.cases, |row| Term::of_mean(change[row]))?;
        if observed.weighting().is_ignorable() {
            precision = precision.with_ignorable_weights(observed.cases.design());
        }
        let skew = if observed.cases.outcome.is_real() { precision.lone_skew() } else { 0.0 };
        Ok(Law::student(difference, &precision, skew, UNBOUNDED))
    }

    /// For each difference in turn, its value on each seed's resample, or NaN.
    pub fn resample(&self, seeds: &[u64], request: &Request, runner: Runner) -> Result<Vec<f64>> {
        let all =
            runner.each(seeds.iter(), |&seed| self.resample_once(seed, request, runner.alone()))?;
        let value = |k: usize| all[k % seeds.len()][k / seeds.len()].unwrap_or(f64::NAN);
        memory::collect((0..seeds.len() * request.records.len()).map(value))
    }

    /// The differences on the resample that `seed` determines. The baseline of censoring is
    /// estimated afresh, and its relative hazards are not.
    fn resample_once(
        &self,
        seed: u64,
        request: &Request,
        runner: Runner,
    ) -> Result<Vec<Attempt<f64>>> {
        let draw = self.draw(&mut seeded_random(seed))?;
        let reference = self.score(&self.models[0], (&draw, |at| at), request, runner)?;
        let place = |at: usize| self.places[at] as usize;
        let rival = self.score(&self.models[1], (&draw, place), request, runner)?;
        Ok(differences(&reference, &rival, request))
    }

    /// `place` finds each of the model's cases among the reference's.
    fn score(
        &self,
        model: &Sorted,
        (draw, place): (&Draw, impl Fn(usize) -> usize),
        request: &Request,
        runner: Runner,
    ) -> Result<Report> {
        let (cases, room) = (model.cases(), (&self.spares, runner));
        let score = |ranked: &Ranked| metrics::of_ranked(ranked, request, runner);
        match (draw, &cases.clusters) {
            (Draw::Cases(counts), _) => model.recounted(|at| counts[place(at)], room, score),
            (Draw::Units(times), None) => model.recounted(|at| times[place(at)], room, score),
            (Draw::Units(times), Some(Clusters { codes, .. })) => {
                let times = |at: usize| f64::from(times[codes[at] as usize]) * cases.count(at);
                model.recounted(times, room, score)
            }
        }
    }

    fn draw(&self, random: &mut Random) -> Result<Draw> {
        let cases = self.models[0].cases();
        let (None, Some(counts)) = (&cases.clusters, &cases.fields.count) else {
            return draw_units(cases.units() as usize, random).map(Draw::Units);
        };
        let mut draws = Multinomial::of(cases.total_count());
        memory::collect(counts.iter().map(|&count| draws.next(count, random))).map(Draw::Cases)
    }
}

/// As many draws as there are cases, shared out among one part of them after another.
struct Multinomial {
    draws: f64,
    cases: f64,
}

impl Multinomial {
    fn of(cases: f64) -> Self {
        Multinomial { draws: cases, cases }
    }

    fn next(&mut self, cases: f64, random: &mut Random) -> f64 {
        let binomial = Binomial::new(self.draws as u64, (cases / self.cases).min(1.0));
        let drawn = binomial.expect("a chance").sample(random) as f64;
        (self.draws, self.cases) = (self.draws - drawn, self.cases - cases);
        drawn
    }
}

/// How often each unit is drawn. They are taken in parts that stay in the cache.
fn draw_units(units: usize, random: &mut Random) -> Result<Vec<u8>> {
    let (mut times, mut draws) = (memory::filled(0, units)?, Multinomial::of(units as f64));
    for part in times.chunks_mut(CHUNK_ROWS) {
        for _ in 0..draws.next(part.len() as f64, random) as usize {
            part[random.random_range(0..part.len() as u32) as usize] += 1;
        }
    }
    Ok(times)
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
