//! Outcomes as a calibrated model would produce them, for the expectations, bands and p-values
//! that have no accurate formula. Neighbouring cases are pooled into cells, so that the cost does
//! not grow with the rows.

use rand::{Rng, SeedableRng};
use rand_distr::{Binomial, Distribution, StandardNormal};

use crate::data::Outcome;
use crate::ranked::Ranked;
use crate::{memory, Result};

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
    Normal { mean: f64, sd: f64 },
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

    #[inline(always)]
    pub fn draw(&self, random: &mut Random) -> f64 {
        match self {
            Total::Bernoulli(chance) => f64::from(u8::from(random.random::<f64>() < *chance)),
            Total::Binomial(binomial) => binomial.sample(random) as f64,
            Total::Normal { mean, sd } => mean + sd * random.sample::<f64, _>(StandardNormal),
        }
    }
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
    totals: Vec<Total>,
}

impl Cells {
    /// About `count` cells that keep ties together, and smaller ones at both ends, where the
    /// predictions thin out. `None` for clusters or censoring, whose noise we have no model of.
    pub fn new(ranked: &Ranked, count: usize) -> Result<Option<Cells>> {
        let cases = &ranked.cases;
        if cases.clusters.is_some() || cases.fields.time.is_some() || cases.is_empty() {
            return Ok(None);
        }
        let (p, y, size) = (cases.predictions(), cases.outcomes(), ranked.rank(ranked.len()));
        let mut cells = Cells::default();
        let taper = (count as f64 / 100.0).clamp(2.0, 30.0);
        let mut start = 0;
        while start < p.len() {
            let before = ranked.rank(start);
            let wanted =
                (size / count as f64).min(before / taper).min((size - before) / (taper + 1.0));
            let last = ranked.row_at(before + (wanted - 1.0).max(0.0)).max(start);
            let end = p.partition_point(|&value| value <= p[last]);
            let (mut mass, mut offset, mut squares) = (0.0, 0.0, 0.0);
            for row in start..end {
                mass += cases.mass(row);
                offset += cases.mass(row) * (p[row] - p[start]);
                squares += cases.mass(row) * cases.weight(row) * (y[row] - p[row]).powi(2);
            }
            let prediction = (p[start] + offset / mass).min(p[last]);
            // Weights may depend on the outcome, so there the residuals must give the variance.
            let total = match cases.outcome {
                Outcome::Events if cases.is_simple() => Total::of_events(mass, prediction),
                _ => Total::Normal { mean: mass * prediction, sd: squares.sqrt() },
            };
            memory::push(&mut cells.predictions, prediction)?;
            memory::push(&mut cells.masses, mass)?;
            memory::push(&mut cells.sizes, ranked.rank(end) - before)?;
            memory::push(&mut cells.ends, end)?;
            memory::push(&mut cells.is_mixed, p[start] < p[last])?;
            memory::push(&mut cells.totals, total)?;
            start = end;
        }
        Ok(Some(cells))
    }

    /// Enough cells that a step of the isotonic fit spans many.
    pub fn for_isotonic(ranked: &Ranked) -> Result<Option<Cells>> {
        Cells::new(ranked, (60.0 * ranked.rank(ranked.len()).cbrt()).min(2e4) as usize + 1)
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// Each cell's mean outcome in one imagined sample.
    pub fn draw(&self, random: &mut Random, means: &mut Vec<f64>) {
        means.clear();
        means.extend(
            self.totals.iter().zip(&self.masses).map(|(total, mass)| total.draw(random) / mass),
        );
    }
}
