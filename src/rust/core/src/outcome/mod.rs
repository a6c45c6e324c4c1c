//! The kinds of outcome. As with R's `family` objects, all that sets one apart is in its own file,
//! and the rest of the crate asks its [`Family`].

mod amounts;
mod bin;
mod counts;
mod events;
mod numbers;
mod rate;
mod survival;
#[cfg(test)]
mod tests;

use std::ops::Deref;

pub use amounts::Amounts;
pub use bin::{BinPrecision, BinRow, Followed, Footing};
pub use counts::Counts;
pub use events::Events;
pub use numbers::Numbers;
pub use survival::{Censoring, Survival};

use crate::inference::law::{Bounds, Law, OfRate, UNBOUNDED};
use crate::inference::total::Total;
use crate::inference::weights::{TypicalWeights, Weighting};
use crate::inference::{Design, Link, Precision, Steps};
use crate::moments::Moments;
use crate::Result;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Events(Events),
    Numbers(Numbers),
    Survival(Survival),
    Counts(Counts),
    Amounts(Amounts),
}

impl Deref for Outcome {
    type Target = dyn Family;

    fn deref(&self) -> &Self::Target {
        match self {
            Outcome::Events(family) => family,
            Outcome::Numbers(family) => family,
            Outcome::Survival(family) => family,
            Outcome::Counts(family) => family,
            Outcome::Amounts(family) => family,
        }
    }
}

pub trait Family {
    fn values(&self) -> Values;

    /// The scale of the slope and the spline.
    fn link(&self) -> Link;

    /// What the mean outcome lies within.
    fn bounds(&self) -> Bounds;

    /// How to judge the cases, if some may be censored.
    fn survival(&self) -> Option<Survival>;

    /// For a total over an exposure, which is analysed as a rate, the power of its Tweedie deviance.
    fn power(&self) -> Option<f64> {
        None
    }

    /// Whether the outcomes count events, and so vary at least as Poisson's do.
    fn is_count(&self) -> bool {
        false
    }

    /// Guards each bin against a variance that is too small by chance. `found` is given if the rows
    /// were needed.
    fn guard_bins(
        &self,
        rows: &mut [BinRow],
        found: Option<&[BinPrecision]>,
        design: Design,
    ) -> Result<()>;

    fn law_of_mean(&self, mean: &MeanOutcome) -> Law;

    /// The skew to allow for in a mean `loss` over `size` cases, beyond what its logarithm removes.
    fn skew_of_loss(&self, loss: f64, precision: &Precision, size: f64) -> f64;

    /// How a calibrated model's outcomes would fall in each strip, or `None` if that is not known.
    fn imagine(&self, strips: &Seen) -> Result<Option<Imagined>>;
}

/// What is averaged over the cases.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Values {
    /// 0 or 1. Predictions are chances, and the mean gives the variance.
    Binary,
    /// Any number. Only the data can tell the variance and the skew.
    Real,
}

impl Outcome {
    pub const EVENTS: Outcome = Outcome::Events(Events);
    pub const NUMBERS: Outcome = Outcome::Numbers(Numbers { bounds: UNBOUNDED });

    pub fn is_real(&self) -> bool {
        self.values() == Values::Real
    }

    pub fn is_rate(&self) -> bool {
        self.power().is_some()
    }

    /// Whether every case is seen to have its event, or not to.
    pub fn is_bernoulli(&self) -> bool {
        self.values() == Values::Binary && self.survival().is_none()
    }

    /// Whether a total of the outcomes has just the variance that its mean implies.
    pub fn is_binomial(&self, design: Design) -> bool {
        self.is_bernoulli() && design.is_simple()
    }
}

/// An estimate that is a function `of` the mean outcome, which is `observed`.
pub struct MeanOutcome<'a> {
    pub value: f64,
    pub of: OfRate,
    pub observed: f64,
    /// On the scale of the outcome.
    pub precision: &'a Precision,
    pub cases: f64,
    pub weight: f64,
    pub typical: TypicalWeights,
    pub design: Design,
    pub is_all_zero: bool,
    /// Given with censoring.
    pub steps: Option<Steps>,
}

/// What must be right about imagined samples.
#[derive(Clone, Copy, PartialEq)]
pub enum Aim {
    Average,
    /// A band must hold also where the data happens to look calm, or has nothing but zeros.
    Tails,
}

/// What the data shows of strips of cases with like predictions.
pub struct Seen<'a> {
    pub aim: Aim,
    pub predictions: &'a [f64],
    pub masses: &'a [f64],
    pub weighting: Weighting,
    /// Each strip's moments. This and the next take a pass over the rows.
    pub moments: &'a dyn Fn() -> Result<Vec<Moments>>,
    /// The numbers of cases whose outcome is negative, zero and positive.
    pub signs: &'a dyn Fn() -> [f64; 3],
}

#[derive(Default)]
pub struct Imagined {
    /// Each strip's total, and what it is divided by to give the mean.
    pub totals: Vec<(Total, f64)>,
    /// If the totals are of a sample that was drawn by outcome, each strip's weights that undo that.
    pub by_outcome: Option<Vec<TypicalWeights>>,
    /// Whether the totals are Poisson counts.
    pub is_poisson: bool,
}
