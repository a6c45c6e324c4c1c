//! A time to an event, judged at a horizon. Some cases are censored before it.

use super::rate::{self, capped, size_of, Rate};
use super::{BinPrecision, BinRow, Family, Footing, Imagined, MeanOutcome, Seen, Values};
use crate::inference::law::{Bounds, Law};
use crate::inference::{effective_size, Design, Link, Precision};
use crate::Result;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Survival {
    pub horizon: f64,
    pub censoring: Censoring,
}

/// What the chance of being censored may depend on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Censoring {
    OnTime,
    OnTimeAndPrediction,
}

impl Family for Survival {
    fn values(&self) -> Values {
        Values::Binary
    }

    fn link(&self) -> Link {
        Link::ComplementaryLogLog
    }

    fn bounds(&self) -> Bounds {
        (0.0, 1.0)
    }

    fn survival(&self) -> Option<Survival> {
        Some(*self)
    }

    fn guard_bins(
        &self,
        rows: &mut [BinRow],
        found: Option<&[BinPrecision]>,
        design: Design,
    ) -> Result<()> {
        rate::guard_bins(rows, found, design, |rate| guard(rate, design))
    }

    fn law_of_mean(&self, mean: &MeanOutcome) -> Law {
        let (risk, steps) = (mean.observed.min(1.0), mean.steps.expect("censored"));
        let size = effective_size(risk, mean.precision.error);
        let [low, high] = steps.limits(risk, size.unwrap_or(1.0 / steps.up.max(steps.down)));
        Law::Betas { low, high, error: mean.precision.error, df: mean.precision.df, of: mean.of }
    }

    fn skew_of_loss(&self, _: f64, _: &Precision, _: f64) -> f64 {
        0.0
    }

    fn imagine(&self, _: &Seen) -> Result<Option<Imagined>> {
        Ok(None)
    }
}

fn guard(
    Rate { row, found, typical, weights_are_ignorable, known }: &mut Rate,
    design: Design,
) -> Footing {
    let found = found.expect("censoring needs the rows");
    *known = row.followed.known / row.bin.moments.n;
    row.steps.down *= typical.non_event;
    row.steps.up *= typical.event;
    let shortfall = if *weights_are_ignorable { found.kish_shortfall } else { 1.0 };
    let error = found.error * design.inflation(shortfall).sqrt();
    let (moments, step) = (&row.bin.moments, row.steps.up.max(row.steps.down));
    let most = moments.n.max(moments.weight / typical.at(row.observed));
    Footing {
        size: size_of(row.observed, error).map_or(1.0 / step, |size| capped(size, most, design)),
        error,
        df: if design.needs_rows() { found.df } else { f64::INFINITY },
    }
}
