//! The error, degrees of freedom and skew of an estimate.

use std::sync::Arc;

use super::Design;

/// What is not known is NaN.
#[derive(Clone, Debug)]
pub struct Precision {
    /// The linearized error, as the survey package has it.
    pub std_error: f64,
    /// The error for intervals and tests, which allows for a few units carrying the estimate.
    pub error: f64,
    pub df: f64,
    /// The third cumulant over the second. The variance at a true value `d` above the estimate is
    /// about `error² + d × skew`.
    pub skew: f64,
    /// The variance that the weights imply if they say nothing of the outcomes (Kish's), over the
    /// variance that the cases show.
    pub kish_shortfall: f64,
    /// The skew that the weights then imply.
    pub kish_skew: f64,
    /// The clusters that hold a case, or else the cases.
    pub units: f64,
    /// In a survey, each row's influence, from which the difference of two estimates gets its error.
    pub influences: Option<Arc<Vec<f64>>>,
}

/// Sums over cases of weight `w`, influence `u` and share `h` in the estimate.
#[derive(Clone, Copy, Debug, Default)]
pub struct TermSums {
    pub cases: f64,
    /// Σ (w u)² and Σ (w u)³
    pub squares: f64,
    pub cubes: f64,
    /// Σ w u² times Σ w² / Σ w, and Σ w u³ times Σ w³ / Σ w
    pub kish_squares: f64,
    pub kish_cubes: f64,
    /// Σ (w h)ᵏ for k from 1 to 3
    pub shares: [f64; 3],
}

impl TermSums {
    /// `powers` has Σ (w u)ᵏ for k of 2 and 3, and Σ (w h)ᵏ from 1 to 3. `weights` has Σ wᵏ for k from
    /// 0 to 3, Σ w u² and Σ w u³.
    pub fn new(powers: [f64; 5], weights: [f64; 6]) -> Self {
        let [squares, cubes, shares @ ..] = powers;
        let [cases, weight, weight_squared, weight_cubed, second, third] = weights;
        let (kish_squares, kish_cubes) =
            (second * (weight_squared / weight), third * (weight_cubed / weight));
        TermSums { cases, squares, cubes, kish_squares, kish_cubes, shares }
    }
}

impl Precision {
    /// For independent cases, which are a domain of `all_cases`.
    pub fn of_cases(sums: &TermSums, all_cases: f64) -> Self {
        let [total, squares, cubes] = sums.shares;
        let (second, third) = (squares / total / total, cubes / total / total / total);
        // Residuals are about a mean that heavy cases pull toward themselves. With shares that sum
        // to 1, their squares are expected to keep (Σh² − 2 Σh³ + (Σh²)²) / Σh² of the variance.
        let kept = 1.0 - 2.0 * third / second + second;
        let is_known = sums.cases > 1.0 && kept > 1e-10;
        Precision {
            std_error: (sums.squares * bessel(if sums.cases > 1.0 { all_cases } else { 1.0 }))
                .sqrt(),
            error: if is_known { (sums.squares / kept).sqrt() } else { f64::NAN },
            df: effective_df(second),
            skew: sums.cubes / sums.squares,
            kish_shortfall: sums.kish_squares / sums.squares,
            kish_skew: sums.kish_cubes / sums.kish_squares,
            units: sums.cases,
            influences: None,
        }
    }

    /// For a fit whose likelihood gives its error.
    pub fn of_likelihood(std_error: f64) -> Self {
        let (df, units) = (f64::INFINITY, f64::INFINITY);
        Precision {
            std_error,
            error: std_error,
            df,
            skew: 0.0,
            kish_shortfall: 1.0,
            kish_skew: 0.0,
            units,
            influences: None,
        }
    }

    /// Raises the variance, which falls short by this factor.
    pub fn inflated(mut self, shortfall: f64, design: Design) -> Self {
        self.error *= design.inflation(shortfall).sqrt();
        self
    }

    /// Allows for what the heavy cases happen to lack, given that the weights are ignorable.
    pub fn with_ignorable_weights(self, design: Design) -> Self {
        let (skew, shortfall) = (larger_skew(self.kish_skew, self.skew), self.kish_shortfall);
        Precision { skew, ..self }.inflated(shortfall, design)
    }

    pub fn lone_skew(&self) -> f64 {
        lone_skew(self.skew, self.error)
    }
}

/// The `other` skew if it leans the same way as the `trusted` one, and further.
pub fn larger_skew(trusted: f64, other: f64) -> f64 {
    if other / trusted > 1.0 || trusted.is_nan() || trusted == 0.0 {
        other
    } else {
        trusted
    }
}

/// The skew to allow for when only the estimate's own cases tell of it. A sample that has missed its
/// large values understates it, and the more so the more skewed it looks. The factor was chosen by
/// simulation, on lognormal amounts and premiums.
pub fn lone_skew(skew: f64, error: f64) -> f64 {
    material_skew(skew, error) * (1.5 + 3.0 * (skew / error).abs().min(1.0))
}

/// The number of independent, unweighted cases in which a rate would have this error.
pub fn effective_size(rate: f64, error: f64) -> Option<f64> {
    (rate > 0.0 && rate < 1.0 && error != 0.0).then(|| rate * (1.0 - rate) / (error * error))
}

/// The `skew` of a `mean` of outcomes that all have one sign. A few dozen widely spread amounts seldom
/// show their own, so they are given at least a gamma distribution's: 2 error² / mean.
pub fn skew_of_few(skew: f64, error: f64, mean: f64, cases: f64) -> f64 {
    let spread = (error * cases.sqrt() / mean).abs();
    let share = ramp(spread, 0.4) * (1.0 - ramp(cases, 30.0));
    let lacking = 2.0 * error * error / mean - skew;
    // A mean of zero has no gamma distribution, and keeps the skew that the other bins show.
    if share > 0.0 && mean != 0.0 && lacking / mean > 0.0 {
        skew + share * lacking
    } else {
        skew
    }
}

/// One less than the number of equal units that have this sum of squared shares.
pub fn effective_df(squared_shares: f64) -> f64 {
    let df = (1.0 / squared_shares - 1.0).max(1.0);
    // Equal shares give a whole number, but for rounding.
    if (df - df.round()).abs() < 1e-9 * df {
        df.round()
    } else {
        df
    }
}

/// The skew, or none where Student's t is accurate without it. That is where the estimate's own
/// skewness is under 0.05, a quarter of what Cochran's rule allows.
pub fn material_skew(skew: f64, error: f64) -> f64 {
    if skew.is_finite() && skew != 0.0 {
        skew * ramp((skew / error).abs(), 0.05)
    } else {
        0.0
    }
}

/// Rises from 0 at `start` to 1 at twice that, so that no result jumps.
pub fn ramp(value: f64, start: f64) -> f64 {
    (value / start - 1.0).clamp(0.0, 1.0)
}

/// The factor by which a sum of squares about the mean of so many units falls short.
pub fn bessel(units: f64) -> f64 {
    if units > 1.0 {
        units / (units - 1.0)
    } else {
        f64::NAN
    }
}
