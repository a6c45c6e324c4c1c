//! Mergeable moments: all that must be known about a set of cases to report it as a bin.
//!
//! Threads, bin counts, `min_n` and database engines all produce these and merge them. Below, a
//! row stands for `c` cases of weight `w`, and every sum is also multiplied by `c`.

use std::ops::Neg;

use crate::math;

/// Sums of a variable's distance `d` from a centre. A centre near the data keeps the variance
/// accurate under a large offset.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Spread {
    pub centre: f64,
    /// Σ w d
    pub sum: f64,
    /// Σ w² d
    pub cross: f64,
    /// Σ w² d²
    pub square: f64,
}

/// Sums that show whether a value v goes with the weights.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Paired {
    /// Σ v and Σ v², without the weights.
    pub sum: f64,
    pub square: f64,
    /// Σ w v
    pub weighted: f64,
}

impl Paired {
    /// For values of 0 or 1.
    pub fn of_events(sum: f64, weighted: f64) -> Self {
        Paired { sum, square: sum, weighted }
    }

    fn plus(self, other: Paired) -> Self {
        Paired {
            sum: self.sum + other.sum,
            square: self.square + other.square,
            weighted: self.weighted + other.weighted,
        }
    }
}

/// For a rate, whose weight w is a sampling weight s times an exposure e.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sampling {
    /// Σ s and Σ s²
    pub weights: [f64; 2],
    /// Σ w s and Σ w s²
    pub exposed: [f64; 2],
    /// Σ e y
    pub outcomes: f64,
}

impl Sampling {
    fn is_given(&self) -> bool {
        self.weights[0] > 0.0
    }

    fn plus(self, other: Sampling) -> Self {
        Sampling {
            weights: math::plus(self.weights, other.weights),
            exposed: math::plus(self.exposed, other.exposed),
            outcomes: self.outcomes + other.outcomes,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moments {
    pub n: f64,
    pub weight: f64,
    pub weight_squared: f64,
    /// The range of the values that the bins are cut on.
    pub min: f64,
    pub max: f64,
    /// Σ w x over those values.
    pub key: f64,
    /// Σ w p
    pub expected: f64,
    /// Σ p (1 − p). Only for unweighted events.
    pub bernoulli: f64,
    /// Only with weights: the cases whose outcome is not zero.
    pub events: Paired,
    /// Only for weighted numbers: of |y − p|.
    pub sizes: Paired,
    pub outcome: Spread,
    /// Of y − p. Left at zero for events.
    pub residual: Spread,
    /// Σ w³ dᵏ for k from 0 to 3, where d is the residual's distance from its centre.
    pub cubes: [f64; 4],
    /// Σ w d² and Σ w d³. For a rate, Σ s t² and Σ s t³, where t is the total e (y − p).
    pub powers: [f64; 2],
    /// Only for a rate, whose `events` and `sizes` are of its totals and sampling weights.
    pub sampling: Sampling,
}

/// The cases between two cuts.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Bin {
    /// From 1.
    pub number: usize,
    pub lower: f64,
    pub upper: f64,
    pub moments: Moments,
}

impl Default for Moments {
    fn default() -> Self {
        Moments {
            n: 0.0,
            weight: 0.0,
            weight_squared: 0.0,
            min: f64::INFINITY,
            max: f64::NEG_INFINITY,
            key: 0.0,
            expected: 0.0,
            bernoulli: 0.0,
            events: Paired::default(),
            sizes: Paired::default(),
            powers: [0.0; 2],
            cubes: [0.0; 4],
            sampling: Sampling::default(),
            outcome: Spread::default(),
            residual: Spread::default(),
        }
    }
}

impl Moments {
    pub fn is_empty(&self) -> bool {
        self.n == 0.0
    }

    pub fn merge(&mut self, other: &Moments) {
        if self.is_empty() {
            *self = *other;
        } else if !other.is_empty() {
            self.outcome = self.merged(other, |moments| moments.outcome);
            if self.cubes[0] + other.cubes[0] > 0.0 || self.residual.centre != other.residual.centre
            {
                self.merge_residuals(other);
            }
            (self.events, self.sizes) =
                (self.events.plus(other.events), self.sizes.plus(other.sizes));
            self.n += other.n;
            self.weight += other.weight;
            self.weight_squared += other.weight_squared;
            self.min = self.min.min(other.min);
            self.max = self.max.max(other.max);
            self.key += other.key;
            self.expected += other.expected;
            self.bernoulli += other.bernoulli;
        }
    }

    /// Takes out some of its own cases. The range stays.
    pub fn remove(&mut self, part: &Moments) {
        let spread = |Spread { centre, sum, cross, square }| Spread {
            centre,
            sum: -sum,
            cross: -cross,
            square: -square,
        };
        let paired = |Paired { sum, square, weighted }| Paired {
            sum: -sum,
            square: -square,
            weighted: -weighted,
        };
        let Sampling { weights, exposed, outcomes } = part.sampling;
        self.merge(&Moments {
            n: -part.n,
            weight: -part.weight,
            weight_squared: -part.weight_squared,
            min: self.min,
            max: self.max,
            key: -part.key,
            expected: -part.expected,
            bernoulli: -part.bernoulli,
            events: paired(part.events),
            sizes: paired(part.sizes),
            outcome: spread(part.outcome),
            residual: spread(part.residual),
            cubes: part.cubes.map(Neg::neg),
            powers: part.powers.map(Neg::neg),
            sampling: Sampling {
                weights: weights.map(Neg::neg),
                exposed: exposed.map(Neg::neg),
                outcomes: -outcomes,
            },
        });
    }

    fn merged(&self, other: &Moments, part: impl Fn(&Moments) -> Spread) -> Spread {
        let (mut a, mut b) = (part(self), part(other));
        if a.centre != b.centre {
            let share = other.weight / (self.weight + other.weight);
            let centre = self.mean(a) + share * (other.mean(b) - self.mean(a));
            (a, b) = (self.centred(a, centre), other.centred(b, centre));
        }
        Spread {
            centre: a.centre,
            sum: a.sum + b.sum,
            cross: a.cross + b.cross,
            square: a.square + b.square,
        }
    }

    fn centred(&self, spread: Spread, centre: f64) -> Spread {
        let step = centre - spread.centre;
        let cross = spread.cross - step * self.weight_squared;
        Spread {
            centre,
            sum: spread.sum - step * self.weight,
            cross,
            square: spread.square - step * (spread.cross + cross),
        }
    }

    fn merge_residuals(&mut self, other: &Moments) {
        let residual = self.merged(other, |moments| moments.residual);
        let [own, more] =
            [&*self, other].map(|part| part.powers_about(residual.centre - part.residual.centre));
        if self.sampling.is_given() {
            self.powers = math::plus(self.powers, other.powers);
            self.sampling = self.sampling.plus(other.sampling);
        } else {
            self.powers = [2, 3].map(|k| own[0][k] + more[0][k]);
        }
        self.cubes = std::array::from_fn(|k| own[1][k] + more[1][k]);
        self.residual = residual;
    }

    /// Σ w dᵏ and Σ w³ dᵏ, once the residuals' centre is moved by `step`.
    fn powers_about(&self, step: f64) -> [[f64; 4]; 2] {
        let powers = [self.weight, self.residual.sum, self.powers[0], self.powers[1]];
        [shifted(powers, step), shifted(self.cubes, step)]
    }

    /// Σ w² d² and Σ w³ d³, where d is the residual's distance from its mean.
    pub fn moments_of_terms(&self) -> [f64; 2] {
        [
            self.sum_of_squares(self.residual),
            self.powers_about(self.residual.sum / self.weight)[1][3],
        ]
    }

    /// Σ w d² and Σ w d³, likewise.
    pub fn moments_of_cases(&self) -> [f64; 2] {
        if self.sampling.is_given() {
            // They are about zero, and lose in proportion what the weighted terms lose to their mean.
            let (step, [second, third]) = (-self.residual.centre, self.moments_of_terms());
            let share = self.powers[0] / self.centred(self.residual, 0.0).square;
            let lost = self.powers_about(step)[1][3] - third;
            let found = [share * second, self.powers[1] - lost * share * share];
            return if share.is_finite() { found } else { [0.0; 2] };
        }
        let [_, _, second, third] = self.powers_about(self.residual.sum / self.weight)[0];
        [second.max(0.0), third]
    }

    pub fn mean(&self, spread: Spread) -> f64 {
        spread.centre + spread.sum / self.weight
    }

    /// The mean of the values that the bins are cut on. Rounding must not move a day into the last.
    pub fn mean_key(&self) -> f64 {
        (self.key / self.weight).max(self.min).min(self.max)
    }

    pub fn total(&self, spread: Spread) -> f64 {
        spread.centre * self.weight + spread.sum
    }

    /// Σ w² (value − mean)²
    pub fn sum_of_squares(&self, spread: Spread) -> f64 {
        let step = spread.sum / self.weight;
        (spread.square - step * (2.0 * spread.cross - step * self.weight_squared)).max(0.0)
    }

    /// The total of the sampling weights, and that of their squares.
    pub fn sampling_weights(&self) -> [f64; 2] {
        if self.sampling.is_given() {
            self.sampling.weights
        } else {
            [self.weight, self.weight_squared]
        }
    }

    /// The sampling weight that a unit of weight belongs to, on average.
    pub fn typical_weight(&self) -> f64 {
        (if self.sampling.is_given() { self.sampling.exposed[0] } else { self.weight_squared })
            / self.weight
    }

    /// The same for a unit of variance.
    pub fn skewing_weight(&self) -> f64 {
        let [second, third] = self.sampling.exposed;
        if self.sampling.is_given() {
            third / second
        } else {
            self.cubes[0] / self.weight_squared
        }
    }

    /// Kish's effective sample size.
    pub fn kish_size(&self) -> f64 {
        (self.weight / self.weight_squared * self.weight).min(self.n)
    }
}

/// From sums of dᵏ, for k from 0 to 3, the sums of (d − step)ᵏ.
pub fn shifted([zeroth, first, second, third]: [f64; 4], step: f64) -> [f64; 4] {
    [
        zeroth,
        first - step * zeroth,
        second - step * (2.0 * first - step * zeroth),
        third - step * (3.0 * second - step * (3.0 * first - step * zeroth)),
    ]
}
