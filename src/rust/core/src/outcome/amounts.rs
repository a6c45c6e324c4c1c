//! A total that is never negative, such as the cost of a policy's claims. It is a skewed number,
//! which is fitted on the log scale and has an exposure.

use super::{BinPrecision, BinRow, Family, Imagined, MeanOutcome, Numbers, Seen, Survival, Values};
use crate::inference::law::{Bounds, Law};
use crate::inference::{Design, Link, Precision};
use crate::Result;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Amounts {
    pub power: f64,
}

impl Family for Amounts {
    fn values(&self) -> Values {
        Values::Real
    }

    fn link(&self) -> Link {
        Link::Log
    }

    fn bounds(&self) -> Bounds {
        Numbers::NEVER_NEGATIVE.bounds
    }

    fn survival(&self) -> Option<Survival> {
        None
    }

    fn power(&self) -> Option<f64> {
        Some(self.power)
    }

    fn guard_bins(
        &self,
        rows: &mut [BinRow],
        found: Option<&[BinPrecision]>,
        design: Design,
    ) -> Result<()> {
        Numbers::NEVER_NEGATIVE.guard_bins(rows, found, design)
    }

    fn law_of_mean(&self, mean: &MeanOutcome) -> Law {
        Numbers::NEVER_NEGATIVE.law_of_mean(mean)
    }

    /// Most cases lose alike by having nothing happen, so a few large losses hardly show in the error.
    /// A few long exposures lean the other way.
    fn skew_of_loss(&self, loss: f64, precision: &Precision, size: f64) -> f64 {
        let own = 2.0 * precision.lone_skew();
        if own < 0.0 {
            own
        } else {
            own.max(Numbers::NEVER_NEGATIVE.skew_of_loss(loss, precision, size))
        }
    }

    fn imagine(&self, seen: &Seen) -> Result<Option<Imagined>> {
        Numbers::NEVER_NEGATIVE.imagine(seen)
    }
}
