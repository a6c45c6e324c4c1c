//! The extremes of a running sum.

/// A path from the origin.
#[derive(Default)]
pub struct Path {
    pub low: f64,
    pub high: f64,
    /// The most that it falls, and rises, over any stretch.
    pub fall: f64,
    pub rise: f64,
}

impl Path {
    #[inline(always)]
    pub fn new(steps: impl Iterator<Item = f64>) -> Self {
        use crate::math::{larger, smaller};
        let (mut path, mut sum) = (Path::default(), 0.0);
        for step in steps {
            sum += step;
            (path.low, path.high) = (smaller(sum, path.low), larger(sum, path.high));
            (path.fall, path.rise) =
                (larger(path.high - sum, path.fall), larger(sum - path.low, path.rise));
        }
        path
    }

    /// Kuiper's range and Kolmogorov and Smirnov's largest distance.
    pub fn sizes(&self) -> [f64; 2] {
        [self.high - self.low, self.high.max(-self.low)]
    }

    /// Those in standard deviations. A path that falls for lack of large values also shows too
    /// little variance, so each move is judged by the variance that it would have if it were undone.
    pub fn standardized(&self, variance: f64, skew: f64) -> [f64; 2] {
        let size = |change: f64| match change {
            0.0 => 0.0,
            _ => change.abs() / (variance + (-change * skew).max(0.0)).sqrt(),
        };
        [size(-self.fall).max(size(self.rise)), size(self.low).max(size(self.high))]
    }
}
