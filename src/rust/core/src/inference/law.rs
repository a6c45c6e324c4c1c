//! How an estimate or a test statistic is distributed. The core settles every parameter, and the
//! caller looks up the quantiles.

use super::{Beta, Link, Precision};

/// The least and the greatest value that something can have.
pub type Bounds = (f64, f64);

pub const UNBOUNDED: Bounds = (f64::NEG_INFINITY, f64::INFINITY);

/// The scale on which an estimate is nearly normal.
#[derive(Clone, Copy, Debug)]
pub enum Scale {
    Log,
    /// −ln(1 − x), for a share of a loss that is saved.
    LogOfRest,
    Link(Link),
}

/// An estimate that is `(rate − origin) / unit`.
#[derive(Clone, Copy, Debug)]
pub struct OfRate {
    pub origin: f64,
    pub unit: f64,
}

impl OfRate {
    pub const ITSELF: OfRate = OfRate { origin: 0.0, unit: 1.0 };
}

#[derive(Clone, Copy, Debug)]
pub enum Law {
    Unknown,
    /// Student's t about `centre` on the `scale`, and further out on the side of the `skew`.
    Student {
        centre: f64,
        error: f64,
        df: f64,
        skew: f64,
        scale: Scale,
        bounds: Bounds,
    },
    /// Student's t, and further out on each side: the variance at a true value d below or above the
    /// `centre` is `error² + d × growth`.
    Stretched {
        centre: f64,
        error: f64,
        df: f64,
        growth: Bounds,
        bounds: Bounds,
    },
    /// A share of `size` cases.
    Binomial {
        rate: f64,
        size: f64,
        df: f64,
        of: OfRate,
    },
    /// A count over an exposure of `size`, and further out above if it has a `skew`.
    Poisson {
        rate: f64,
        size: f64,
        df: f64,
        skew: f64,
        of: OfRate,
    },
    /// A censored risk, with a distribution for each limit.
    Betas {
        low: Beta,
        high: Beta,
        error: f64,
        df: f64,
        of: OfRate,
    },
    /// The root of θ, where `square` has mean θ + bias and variance `variance + θ × growth`. The
    /// bias lies between the two given.
    RootMeanSquare {
        square: f64,
        bias: Bounds,
        variance: f64,
        growth: f64,
        df: f64,
    },
    /// A mean absolute gap. Noise adds to it at most an amount with this mean and variance, and
    /// takes from it at most a normal `error`.
    MeanAbsolute {
        bias: f64,
        variance: f64,
        error: f64,
        df: f64,
    },

    /// For tests: two-sided Student's t.
    TwoSided {
        df: f64,
    },
    /// Here and below, `simulated` is the p-value if it had to be simulated, and otherwise NaN.
    ChiSquare {
        df: f64,
        simulated: f64,
    },
    /// The range of Brownian motion, which the statistic falls short of by `shortfall`.
    BrownianRange {
        shortfall: f64,
        simulated: f64,
    },
    /// Likewise, its greatest distance from the origin.
    BrownianReach {
        shortfall: f64,
        simulated: f64,
    },
    /// A count of events among `cases`: whether Jeffreys's posterior for their rate is above `chance`.
    Jeffreys {
        cases: f64,
        chance: f64,
    },
    /// Likewise, the upper tail of the binomial.
    AtLeast {
        cases: f64,
        chance: f64,
    },
}

impl Law {
    /// The error behind the interval of this `value`, on the value's own scale.
    pub fn std_error(&self, value: f64) -> f64 {
        match *self {
            Law::Student { error, scale, .. } => match scale {
                Scale::Log | Scale::Link(Link::Log) => error * value,
                Scale::LogOfRest => error * (1.0 - value),
                Scale::Link(Link::Identity) => error,
                Scale::Link(Link::Logit) => error * value * (1.0 - value),
                Scale::Link(Link::ComplementaryLogLog) => -error * (1.0 - value) * (-value).ln_1p(),
            },
            Law::Stretched { error, .. } | Law::MeanAbsolute { error, .. } => error,
            Law::Binomial { rate, size, of, .. } => (rate * (1.0 - rate) / size).sqrt() / of.unit,
            Law::Poisson { rate, size, of, .. } => (rate / size).sqrt() / of.unit,
            Law::Betas { error, of, .. } => error / of.unit,
            Law::RootMeanSquare { variance, growth, .. } if value > 0.0 => {
                (variance + value * value * growth).sqrt() / (2.0 * value)
            }
            _ => f64::NAN,
        }
    }

    /// Student's t on the estimate's own scale.
    pub fn student(centre: f64, precision: &Precision, skew: f64, bounds: Bounds) -> Law {
        let (error, df, scale) = (precision.error, precision.df, Scale::Link(Link::Identity));
        Law::Student { centre, error, df, skew, scale, bounds }
    }
}
