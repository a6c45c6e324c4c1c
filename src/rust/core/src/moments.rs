//! Mergeable moments: all that must be known about a set of cases to report it as a bin.
//!
//! Threads, bin counts, `min_n` and database engines all produce these and merge them. Below, a
//! row stands for `c` cases of weight `w`, and every sum is also multiplied by `c`.

/// Sums of a variable's distance `d` from a centre. A centre near the data keeps the variance
/// accurate under a large offset.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spread {
    pub centre: f64,
    /// Σ w d
    pub sum: f64,
    /// Σ w² d
    pub cross: f64,
    /// Σ w² d²
    pub square: f64,
}

#[derive(Clone, Copy, Debug)]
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
    /// Σ w p (1 − p)
    pub bernoulli: f64,
    pub outcome: Spread,
    /// Of y − p. Left at zero for events.
    pub residual: Spread,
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
            self.residual = self.merged(other, |moments| moments.residual);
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

    pub fn mean(&self, spread: Spread) -> f64 {
        spread.centre + spread.sum / self.weight
    }

    pub fn total(&self, spread: Spread) -> f64 {
        spread.centre * self.weight + spread.sum
    }

    /// Σ w² (value − mean)²
    pub fn sum_of_squares(&self, spread: Spread) -> f64 {
        let step = spread.sum / self.weight;
        (spread.square - step * (2.0 * spread.cross - step * self.weight_squared)).max(0.0)
    }

    /// Kish's effective sample size.
    pub fn kish_size(&self) -> f64 {
        (self.weight / self.weight_squared * self.weight).min(self.n)
    }
}
