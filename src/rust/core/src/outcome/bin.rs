//! What is reported of a bin.

use crate::inference::{Beta, Design, Precision, Steps};
use crate::moments::Bin;

/// One bin. What cannot be estimated is NaN.
#[derive(Clone, Copy, Debug)]
pub struct BinRow {
    pub bin: Bin,
    pub predicted: f64,
    pub observed: f64,
    pub observed_total: f64,
    pub gap: f64,
    /// The linearized errors of `observed` and of `gap`.
    pub std_error: f64,
    pub gap_error: f64,
    /// For numbers, the error of `gap` with the allowances of `safe`.
    pub safe_gap_error: f64,
    /// The standard deviation of `gap` if the model is calibrated.
    pub gap_sd: f64,
    /// What the default interval rests on.
    pub safe: Footing,
    /// What an interval that is asked for by name rests on.
    pub textbook: Footing,
    /// For numbers, how the variance of `observed` grows with its true value.
    pub skew: f64,
    pub followed: Followed,
    pub steps: Steps,
}

#[derive(Clone, Copy, Debug)]
pub struct Footing {
    /// For a rate, the number of independent, unweighted cases that would be as precise.
    pub size: f64,
    pub error: f64,
    pub df: f64,
}

impl BinRow {
    /// For a censored outcome, the distributions whose quantiles are the limits.
    pub fn limits(&self) -> [Beta; 2] {
        self.steps.limits(self.observed, self.safe.size)
    }
}

/// Numbers of cases.
#[derive(Clone, Copy, Debug, Default)]
pub struct Followed {
    /// With the event by the horizon.
    pub events: f64,
    /// Still followed at the horizon.
    pub at_risk: f64,
    /// With a known state at the horizon.
    pub known: f64,
}

/// The precision of one bin's estimates.
#[derive(Clone)]
pub struct BinPrecision {
    pub observed: Precision,
    pub gap: Precision,
}

/// The textbook's degrees of freedom, where the design sets any.
pub fn design_df(found: Option<&Precision>, design: Design) -> Option<f64> {
    let found = found.filter(|_| design.needs_rows())?;
    Some(if design.is_survey && found.units > 1.0 { found.df } else { found.units - 1.0 })
}
