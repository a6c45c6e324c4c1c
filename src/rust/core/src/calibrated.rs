//! Outcomes as a calibrated model would produce them, for the expectations, bands and p-values
//! that have no accurate formula. Neighbouring cases are pooled into cells, so that the cost does
//! not grow with the rows.

use rand::{Rng, SeedableRng};
use rand_distr::{Binomial, Distribution, Gamma, Poisson, StandardNormal};

use crate::data::{Outcome, Structure};
use crate::design::neighbours::Neighbourhoods;
use crate::design::weights::TypicalWeights;
use crate::design::{material_skew, Design};
use crate::observed::Weighting;
use crate::ranked::Ranked;
use crate::{binning, memory, Result, Runner};

pub type Random = rand_xoshiro::Xoshiro256PlusPlus;

pub fn seeded_random(seed: u64) -> Random {
    Random::seed_from_u64(seed)
}

/// For simulation that stands in for an integral: it gives the same answer on every call.
pub fn fixed_random() -> Random {
    seeded_random(1)
}

/// The distribution of a total of outcomes.
#[derive(Clone, Copy)]
pub enum Total {
    Bernoulli(f64),
    Binomial(Binomial),
    Normal {
        mean: f64,
        sd: f64,
    },
    Gamma {
        origin: f64,
        scale: f64,
        gamma: Gamma<f64>,
        variance: f64,
    },
    /// A Poisson number of gamma amounts, so often exactly zero.
    Claims {
        number: Poisson<f64>,
        shape: f64,
        scale: f64,
    },
}

impl Total {
    /// Of `trials` events that each have this chance.
    pub fn of_events(trials: f64, chance: f64) -> Total {
        let variance = trials * chance * (1.0 - chance);
        let normal = Total::Normal { mean: trials * chance, sd: variance.sqrt() };
        match Binomial::new(trials as u64, chance) {
            _ if trials == 1.0 => Total::Bernoulli(chance),
            Ok(binomial) if variance < 30.0 && trials < 1e9 => Total::Binomial(binomial),
            _ => normal,
        }
    }

    /// Of numbers, whose total has this third cumulant over its second.
    fn of_numbers(mean: f64, variance: f64, skew: f64) -> Total {
        let scale = material_skew(skew, variance.sqrt()) / 2.0;
        let shape = variance / (scale * scale);
        match Gamma::new(shape, 1.0) {
            Ok(gamma) if shape.is_finite() => {
                Total::Gamma { origin: mean - shape * scale, scale, gamma, variance }
            }
            _ => Total::Normal { mean, sd: variance.sqrt() },
        }
    }

    /// Of amounts that are never negative, of which so many are expected not to be zero.
    fn of_claims(mean: f64, variance: f64, number: f64) -> Option<Total> {
        // Equal claims give the least variance that their number can.
        let number = number.max(1.001 * mean * mean / variance);
        let scale = variance / mean - mean / number;
        let claims =
            |poisson| Total::Claims { number: poisson, shape: mean / number / scale, scale };
        Poisson::new(number).ok().filter(|_| number < 20.0 && scale > 0.0).map(claims)
    }

    #[inline(always)]
    pub fn draw(&self, random: &mut Random) -> f64 {
        match self {
            Total::Claims { number, shape, scale } => {
                Gamma::new(number.sample(random) * shape, *scale)
                    .map_or(0.0, |total| total.sample(random))
            }
            Total::Gamma { origin, scale, gamma, .. } => origin + scale * gamma.sample(random),
            Total::Bernoulli(chance) => f64::from(u8::from(random.random::<f64>() < *chance)),
            Total::Binomial(binomial) => binomial.sample(random) as f64,
            Total::Normal { mean, sd } => mean + sd * random.sample::<f64, _>(StandardNormal),
        }
    }
}

/// What must be right about the imagined samples.
#[derive(Clone, Copy, PartialEq)]
pub enum Aim {
    Average,
    /// A band must hold also where the data happens to look calm, or has nothing but zeros.
    Tails,
}

#[derive(Default)]
pub struct Cells {
    /// Each cell's mean prediction.
    pub predictions: Vec<f64>,
    pub masses: Vec<f64>,
    /// The cases in each cell, with weights scaled to mean 1.
    pub sizes: Vec<f64>,
    /// The row after each cell's last.
    pub ends: Vec<usize>,
    /// Whether each cell holds different predictions.
    pub is_mixed: Vec<bool>,
    /// Each cell's total, and what it is divided by to give the mean.
    totals: Vec<(Total, f64)>,
    /// If the totals are of a sample that was drawn by outcome, the weights that undo that.
    by_outcome: Option<TypicalWeights>,
}

impl Cells {
    /// About `count` cells that keep ties together, and smaller ones at both ends, where the
    /// predictions thin out. `None` unless the cases are independent and uncensored, since we have
    /// no model of the others' noise.
    pub fn new(ranked: &Ranked, count: usize) -> Result<Option<Cells>> {
        Cells::with_aim(ranked, count, Aim::Average)
    }

    fn with_aim(ranked: &Ranked, count: usize, aim: Aim) -> Result<Option<Cells>> {
        let cases = &ranked.cases;
        let is_independent = Design::of(cases).structure == Structure::Independent;
        if !is_independent || ranked.follow_up.is_some() || cases.is_empty() {
            return Ok(None);
        }
        let (p, size) = (cases.predictions(), ranked.rank(ranked.len()));
        let mut cells = Cells::default();
        let taper = (count as f64 / 100.0).clamp(2.0, 30.0);
        let mut start = 0;
        while start < p.len() {
            let before = ranked.rank(start);
            let wanted =
                (size / count as f64).min(before / taper).min((size - before) / (taper + 1.0));
            let last = ranked.row_at(before + (wanted - 1.0).max(0.0)).max(start);
            let end = p.partition_point(|&value| value <= p[last]);
            let (mut mass, mut offset) = (0.0, 0.0);
            for row in start..end {
                mass += cases.mass(row);
                offset += cases.mass(row) * (p[row] - p[start]);
            }
            memory::push(&mut cells.predictions, (p[start] + offset / mass).min(p[last]))?;
            memory::push(&mut cells.masses, mass)?;
            memory::push(&mut cells.sizes, ranked.rank(end) - before)?;
            memory::push(&mut cells.ends, end)?;
            memory::push(&mut cells.is_mixed, p[start] < p[last])?;
            start = end;
        }
        if aim == Aim::Tails && cases.outcome == Outcome::Events {
            if let Weighting::ByOutcome(typical) = ranked.weighting() {
                cells.by_outcome = Some(typical);
            }
        }
        cells.totals = cells.totals(ranked, aim)?;
        Ok(Some(cells))
    }

    fn totals(&self, ranked: &Ranked, aim: Aim) -> Result<Vec<(Total, f64)>> {
        let (cases, cells) = (&ranked.cases, self.predictions.iter().zip(&self.masses));
        if cases.outcome == Outcome::Events && cases.is_simple() {
            return memory::collect(cells.map(|(&p, &mass)| (Total::of_events(mass, p), mass)));
        }
        let moments = binning::stretches(&cases.as_sample(), &self.ends, Runner::SERIAL)?;
        if cases.outcome == Outcome::Events {
            let weighting = ranked.weighting();
            return memory::collect(cells.zip(&moments).map(|((&p, &mass), moments)| {
                if let Some(TypicalWeights { event, non_event }) = self.by_outcome {
                    let events = moments.outcome.sum;
                    let size = (events / event + (mass - events) / non_event).round().max(1.0);
                    let chance = p / event / (p / event + (1.0 - p) / non_event);
                    return (Total::of_events(size, chance), size);
                }
                let typical = weighting.typical(moments.weight_squared / mass);
                let size = (mass / typical.at(p)).round().max(1.0);
                (Total::of_events(size, p), size)
            }));
        }
        let near = Neighbourhoods::new(moments.iter())?;
        let never_negative = cases.outcomes().iter().all(|&y| y >= 0.0);
        let has_claims = aim == Aim::Tails && never_negative && cases.outcomes().contains(&0.0);
        let claims = |row: usize| cases.count(row) * f64::from(cases.outcomes()[row] > 0.0);
        let expected: f64 = moments.iter().map(|cell| cell.expected).sum();
        let claims_per_unit =
            (0..cases.len()).filter(|_| has_claims).map(claims).sum::<f64>() / expected;
        memory::collect(cells.zip(&moments).enumerate().map(|(cell, ((&p, &mass), moments))| {
            let variance = match aim {
                Aim::Average => near.variance(cell),
                Aim::Tails => near.guarded_variance(cell, p),
            };
            let variance = mass * variance.at_weight(moments.weight_squared / mass);
            let (mean, mut skew) =
                (mass * p, near.skew(cell).at_weight(moments.cubes[0] / moments.weight_squared));
            if never_negative && mean > 0.0 && mean < 3.0 * variance.sqrt() {
                // The gamma distribution that starts at zero.
                skew = skew.max(2.0 * variance / mean);
            }
            if aim == Aim::Tails && never_negative {
                // More skew would lift the gamma's origin, and cut off the small values.
                skew = skew.min(variance.sqrt().max(2.0 * variance / mean));
            }
            let claims =
                has_claims.then(|| Total::of_claims(mean, variance, mean * claims_per_unit));
            (claims.flatten().unwrap_or_else(|| Total::of_numbers(mean, variance, skew)), mass)
        }))
    }

    /// Enough cells that a step of the isotonic fit spans many.
    pub fn for_isotonic(ranked: &Ranked, aim: Aim) -> Result<Option<Cells>> {
        Cells::with_aim(
            ranked,
            (60.0 * ranked.rank(ranked.len()).cbrt()).min(2e4) as usize + 1,
            aim,
        )
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// For numbers, the variance of the total over all the cells.
    pub fn variance_of_numbers(&self) -> f64 {
        let variance = |(total, _): &(Total, f64)| match *total {
            Total::Normal { sd, .. } => sd * sd,
            Total::Gamma { variance, .. } => variance,
            _ => f64::NAN,
        };
        self.totals.iter().map(variance).sum()
    }

    /// Each cell's weighted total and its mass in one imagined sample.
    pub fn draw_totals<'a>(
        &'a self,
        random: &'a mut Random,
    ) -> impl Iterator<Item = [f64; 2]> + 'a {
        self.totals.iter().zip(&self.masses).map(move |((total, size), &mass)| {
            let drawn = total.draw(random);
            match self.by_outcome {
                Some(TypicalWeights { event, non_event }) => {
                    [drawn * event, drawn * event + (size - drawn) * non_event]
                }
                None => [drawn / size * mass, mass],
            }
        })
    }

    /// Each cell's mean outcome in one imagined sample.
    pub fn draw(&self, random: &mut Random, means: &mut Vec<f64>) {
        means.clear();
        means.extend(self.totals.iter().map(|(total, size)| total.draw(random) / size));
    }
}
