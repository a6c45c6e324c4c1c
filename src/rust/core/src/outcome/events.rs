//! Something that happens or does not.

use super::rate::{self, capped, size_of, Rate};
use super::{
    Aim, BinPrecision, BinRow, Family, Footing, Imagined, MeanOutcome, Seen, Survival, Values,
};
use crate::inference::law::{Bounds, Law};
use crate::inference::total::Total;
use crate::inference::weights::{typical_by_strip, TypicalWeights, Weighting};
use crate::inference::{effective_size, Design, Link, Precision};
use crate::moments::Moments;
use crate::{memory, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Events;

impl Family for Events {
    fn values(&self) -> Values {
        Values::Binary
    }

    fn link(&self) -> Link {
        Link::Logit
    }

    fn bounds(&self) -> Bounds {
        (0.0, 1.0)
    }

    fn survival(&self) -> Option<Survival> {
        None
    }

    fn guard_bins(
        &self,
        rows: &mut [BinRow],
        found: Option<&[BinPrecision]>,
        design: Design,
    ) -> Result<()> {
        if design.is_simple() {
            return Ok(());
        }
        let effect = found.map_or(1.0, |found| design_effect(rows, found));
        rate::guard_bins(rows, found, design, |rate| guard(rate, effect, design))
    }

    fn law_of_mean(&self, mean: &MeanOutcome) -> Law {
        let (rate, &Precision { error, df, .. }) = (mean.observed.min(1.0), mean.precision);
        let size = effective_size(rate, error).unwrap_or(mean.weight / mean.typical.at(rate));
        Law::Binomial { rate, size, df, of: mean.of }
    }

    fn skew_of_loss(&self, _: f64, _: &Precision, _: f64) -> f64 {
        0.0
    }

    fn imagine(&self, seen: &Seen) -> Result<Option<Imagined>> {
        let strips = seen.predictions.iter().zip(seen.masses);
        if let Weighting::Unweighted = seen.weighting {
            let totals = strips.map(|(&p, &mass)| (Total::of_events(mass, p), mass));
            return Ok(Some(Imagined { totals: memory::collect(totals)?, ..Imagined::default() }));
        }
        let moments = (seen.moments)()?;
        let typical = if seen.weighting.is_ignorable() {
            let alike = |own: &Moments| TypicalWeights::alike(own.weight_squared / own.weight);
            memory::collect(moments.iter().map(alike))?
        } else {
            typical_by_strip(&moments)?
        };
        let is_redrawn = seen.aim == Aim::Tails && !seen.weighting.is_ignorable();
        let totals = strips.zip(&moments).zip(&typical).map(|(((&p, &mass), moments), typical)| {
            if is_redrawn {
                let (TypicalWeights { event, non_event }, events) = (typical, moments.outcome.sum);
                let size = (events / event + (mass - events) / non_event).round().max(1.0);
                let chance = p / event / (p / event + (1.0 - p) / non_event);
                return (Total::of_events(size, chance), size);
            }
            let size = (mass / typical.at(p)).round().max(1.0);
            (Total::of_events(size, p), size)
        });
        let totals = memory::collect(totals)?;
        Ok(Some(Imagined { totals, by_outcome: is_redrawn.then_some(typical), is_poisson: false }))
    }
}

/// The variance of a rate if its cases were independent.
fn independent_variance(moments: &Moments) -> f64 {
    moments.sum_of_squares(moments.outcome) / moments.weight / moments.weight
}

/// The variance under the design over that of independent cases, from all the bins together.
fn design_effect(rows: &[BinRow], found: &[BinPrecision]) -> f64 {
    let (mut own, mut independent) = (0.0, 0.0);
    for (row, found) in rows.iter().zip(found).filter(|(_, found)| found.observed.error >= 0.0) {
        let weight = row.bin.moments.weight;
        own += (weight * found.observed.error).powi(2);
        independent += weight * weight * independent_variance(&row.bin.moments);
    }
    (own / independent).max(1.0)
}

fn guard(Rate { row, found, typical, .. }: &Rate, design_effect: f64, design: Design) -> Footing {
    let (moments, rate) = (&row.bin.moments, row.observed);
    let expected_size = moments.weight / typical.at(rate);
    let shortfall = rate * (1.0 - rate) / expected_size / independent_variance(moments);
    let error =
        found.map_or(row.std_error, |found| found.error) * design.inflation(shortfall).sqrt();
    // A bin with one outcome shows no variance, and one with a ruling weight none to speak of.
    let size = size_of(rate, error).filter(|_| shortfall < 1e6);
    Footing {
        size: size.map_or(expected_size / design_effect, |size| {
            capped(size, moments.n.max(expected_size), design)
        }),
        error,
        df: found.map_or(f64::INFINITY, |found| found.df),
    }
}
