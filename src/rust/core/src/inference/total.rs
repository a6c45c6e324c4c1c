//! Random totals of outcomes.

use rand::{Rng, SeedableRng};
use rand_distr::{Binomial, Distribution, Gamma, Poisson, StandardNormal};

use super::material_skew;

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
    Binomial {
        trials: f64,
        chance: f64,
        binomial: Binomial,
    },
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
        mean: f64,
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
            Ok(binomial) if variance < 30.0 && trials < 1e9 => {
                Total::Binomial { trials: trials.floor(), chance, binomial }
            }
            _ => normal,
        }
    }

    /// Of Poisson counts, as the events in very many trials.
    pub fn of_counts(mean: f64) -> Total {
        let trials = (1e6 * mean).max(1e6).round();
        Total::of_events(trials, mean / trials)
    }

    /// Of numbers, whose total has this third cumulant over its second.
    pub fn of_numbers(mean: f64, variance: f64, skew: f64) -> Total {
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
    pub fn of_claims(mean: f64, variance: f64, number: f64) -> Option<Total> {
        // Equal claims give the least variance that their number can.
        let number = number.max(1.001 * mean * mean / variance);
        let scale = variance / mean - mean / number;
        let claims =
            |poisson| Total::Claims { number: poisson, mean, shape: mean / number / scale, scale };
        Poisson::new(number).ok().filter(|_| number < 20.0 && scale > 0.0).map(claims)
    }

    /// Its standard deviation, and its third cumulant over its second.
    pub fn spread(&self) -> [f64; 2] {
        let of_events = |trials: f64, p: f64| [(trials * p * (1.0 - p)).sqrt(), 1.0 - 2.0 * p];
        match *self {
            Total::Bernoulli(chance) => of_events(1.0, chance),
            Total::Binomial { trials, chance, .. } => of_events(trials, chance),
            Total::Normal { sd, .. } => [sd, 0.0],
            Total::Gamma { scale, variance, .. } => [variance.sqrt(), 2.0 * scale],
            Total::Claims { mean, shape, scale, .. } => {
                [(mean * (shape + 1.0) * scale).sqrt(), (shape + 2.0) * scale]
            }
        }
    }

    #[inline(always)]
    pub fn draw(&self, random: &mut Random) -> f64 {
        match self {
            Total::Claims { number, shape, scale, .. } => {
                Gamma::new(number.sample(random) * shape, *scale)
                    .map_or(0.0, |total| total.sample(random))
            }
            Total::Gamma { origin, scale, gamma, .. } => origin + scale * gamma.sample(random),
            Total::Bernoulli(chance) => f64::from(u8::from(random.random::<f64>() < *chance)),
            Total::Binomial { binomial, .. } => binomial.sample(random) as f64,
            Total::Normal { mean, sd } => mean + sd * random.sample::<f64, _>(StandardNormal),
        }
    }
}

/// The counts of a binomial with a small variance that are at all likely, and their chances.
pub fn likely_counts(trials: f64, chance: f64) -> Vec<(f64, f64)> {
    if chance > 0.5 {
        let mirrored = likely_counts(trials, 1.0 - chance).into_iter().rev();
        return mirrored.map(|(count, own)| (trials - count, own)).collect();
    }
    let none = (0.0, (trials * (-chance).ln_1p()).exp());
    let next = |&(count, own): &(f64, f64)| {
        let next = own * (trials - count) / (count + 1.0) * chance / (1.0 - chance);
        (next > 1e-12 || (count < trials * chance + 1.0 && next > 0.0))
            .then_some((count + 1.0, next))
    };
    std::iter::successors(Some(none), next).collect()
}
