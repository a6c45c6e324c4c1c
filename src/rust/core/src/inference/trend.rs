//! How the spread of numbers grows with the prediction, over all the data. A few large losses may
//! miss a whole neighbourhood, and only the trend then tells of them.

/// Some cases' mean prediction, their size, and their residuals' second and third moments as totals.
pub struct Part {
    pub mean: f64,
    pub size: f64,
    pub moments: [f64; 2],
}

/// The variance is a power of the mean, as in Tweedie's family: 1 for counts and 2 for amounts.
#[derive(Clone, Copy)]
pub struct Trend {
    power: f64,
    /// At a mean of 1.
    variance: f64,
    skew: f64,
}

impl Trend {
    /// The power comes from the logarithms of the variances, which a single loss can't sway. Means
    /// must be positive.
    pub fn new(parts: impl Iterator<Item = Part> + Clone) -> Self {
        let (mut n, mut x, mut y, mut xx, mut xy) = (0.0, 0.0, 0.0, 0.0, 0.0);
        for part in parts.clone().filter(|part| part.moments[0] > 0.0) {
            let (mean, variance) = (part.mean.ln(), (part.moments[0] / part.size).ln());
            (n, x, y) = (n + 1.0, x + mean, y + variance);
            (xx, xy) = (xx + mean * mean, xy + mean * variance);
        }
        let spread = xx - x * x / n;
        let power = if spread > 1e-6 { ((xy - x * y / n) / spread).clamp(0.0, 2.0) } else { 0.0 };
        let (mut size, mut second, mut third) = (0.0, 0.0, 0.0);
        for part in parts {
            size += part.size;
            second += part.moments[0] / part.mean.powf(power);
            third += part.moments[1] / part.mean.powf(power + skew_power(power));
        }
        Trend { power, variance: second / size, skew: third / second }
    }

    /// Per unit of size.
    pub fn variance(self, mean: f64) -> f64 {
        self.variance * self.growth(mean)
    }

    /// The factor by which the variance grows when the mean grows by this one.
    pub fn growth(self, factor: f64) -> f64 {
        factor.powf(self.power)
    }

    /// The third moment over the second.
    pub fn skew(self, mean: f64) -> f64 {
        self.skew * mean.powf(skew_power(self.power))
    }
}

fn skew_power(power: f64) -> f64 {
    (power - 1.0).max(0.0)
}
