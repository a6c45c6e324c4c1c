//! A number of events over an exposure.
//!
//! A weighted total T of counts is treated as Poisson in steps of u, which is its variance over its
//! mean: T / u events in an exposure of `size` = weight / u. For unweighted Poisson counts u is 1.
//! Overdispersion, weights and clusters raise it.

use super::bin::design_df;
use super::{
    Aim, Amounts, BinPrecision, BinRow, Family, Footing, Imagined, MeanOutcome, Numbers, Seen,
    Survival, Values,
};
use crate::inference::law::{Bounds, Law};
use crate::inference::neighbours::Neighbourhoods;
use crate::inference::total::Total;
use crate::inference::weights::Weighting;
use crate::inference::{lone_skew, ramp, Design, Link, Precision};
use crate::moments::{Moments, Spread};
use crate::{math, memory, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Counts {
    pub power: f64,
}

/// Overdispersion is allowed for from so many of its errors, and in full from twice as many.
const LEAST_EVIDENCE: f64 = 0.5;

impl Family for Counts {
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

    fn is_count(&self) -> bool {
        true
    }

    fn guard_bins(
        &self,
        rows: &mut [BinRow],
        found: Option<&[BinPrecision]>,
        design: Design,
    ) -> Result<()> {
        let near = Neighbourhoods::new(rows.iter().map(|row| &row.bin.moments))?;
        let own = memory::collect(rows.iter().map(|row| Scatter::of(row).sums()))?;
        let all = Scatter::from(own.iter().copied().fold([0.0; 6], math::plus));
        let effect = found.map_or(1.0, |found| design_effect(rows, found));
        for (bin, (row, around)) in rows.iter_mut().zip(near.totals(&own)?).enumerate() {
            let noise = Noise::of_independent(row, [Scatter::from(around), all], &near, bin);
            let found = found.map(|found| &found[bin].gap);
            let noise = found.map_or(noise, |found| noise.under_design(row, found, effect, design));
            noise.write(row, design_df(found, design), design);
        }
        Ok(())
    }

    fn law_of_mean(&self, mean: &MeanOutcome) -> Law {
        let MeanOutcome { observed: rate, weight, precision, design, of, .. } = *mean;
        let poisson = mean.typical.event / weight;
        let shown = if mean.is_all_zero { poisson } else { precision.error.powi(2) / rate };
        let excess = shown / poisson - 1.0;
        let is_even = (precision.kish_shortfall - 1.0).abs() < 1e-6 || !design.weighted;
        let (step, df, belief) = if design.needs_rows() {
            // A survey may rightly be more precise than independent cases.
            let least = if design.is_survey { 1e-12 * poisson } else { poisson };
            (if shown < least { least } else { shown }, precision.df, 1.0)
        } else {
            let evidence =
                if is_even { excess / (2.0 / precision.df).sqrt() } else { f64::INFINITY };
            let belief = ramp(evidence, LEAST_EVIDENCE).max(0.0);
            let excess = belief * excess.max(0.0);
            (poisson * (1.0 + excess), df_of_excess(precision.df, excess), belief)
        };
        let skew =
            poisson + belief * lone_skew((precision.skew - poisson).max(0.0), precision.error);
        Law::Poisson { rate, size: 1.0 / step, df, skew: skew_beyond(step, skew), of }
    }

    fn skew_of_loss(&self, loss: f64, precision: &Precision, size: f64) -> f64 {
        Amounts { power: self.power }.skew_of_loss(loss, precision, size)
    }

    fn imagine(&self, seen: &Seen) -> Result<Option<Imagined>> {
        let may_be = seen.aim == Aim::Average && matches!(seen.weighting, Weighting::Unweighted);
        if !may_be || !look_poisson(&(seen.moments)()?) {
            return Numbers::NEVER_NEGATIVE.imagine(seen);
        }
        // Few events tell their own variance and skew far worse than their mean does.
        let strips = seen.predictions.iter().zip(seen.masses);
        let totals = memory::collect(strips.map(|(p, &mass)| (Total::of_counts(mass * p), mass)))?;
        Ok(Some(Imagined { totals, by_outcome: None, is_poisson: true }))
    }
}

/// Whether unweighted counts stray from their predictions about as far as Poisson counts would, by
/// Dean and Lawless's score.
fn look_poisson(strips: &[Moments]) -> bool {
    let terms = |strip: &Moments| {
        let Spread { centre, cross, square, .. } = strip.residual;
        let squares = square + centre * (2.0 * cross + centre * strip.weight_squared);
        let variance = 2.0 * (strip.expected / strip.weight).powi(2) * strip.weight_squared;
        [squares - strip.total(strip.outcome), variance]
    };
    let [excess, variance] = strips.iter().map(terms).fold([0.0; 2], math::plus);
    excess.abs() <= 2.0 * variance.sqrt()
}

/// How the counts scatter within their bins. A case has sampling weight s, mean μ and residual d.
#[derive(Clone, Copy)]
struct Scatter {
    /// Σ s d² and Σ s² d²
    squares: f64,
    weighted_squares: f64,
    /// What Poisson counts are expected to give for `squares`, and the variance of that.
    poisson: f64,
    variance: f64,
    /// `poisson` times the mean of μ. A negative binomial's excess is in proportion to it.
    quadratic: f64,
    df: f64,
}

impl From<[f64; 6]> for Scatter {
    fn from([squares, weighted_squares, poisson, variance, quadratic, df]: [f64; 6]) -> Self {
        Scatter { squares, weighted_squares, poisson, variance, quadratic, df }
    }
}

impl Scatter {
    fn of(row: &BinRow) -> Self {
        let moments = &row.bin.moments;
        let kept = if moments.n > 1.0 && row.observed > 0.0 { kept_share(row) } else { 0.0 };
        let if_kept = |sum: f64| if kept > 1e-6 { sum } else { 0.0 };
        let poisson = row.observed_total * kept;
        Scatter::from(
            [
                moments.moments_of_cases()[0],
                moments.moments_of_terms()[0],
                poisson,
                2.0 * row.observed.powi(2) * moments.weight_squared * kept,
                poisson * typical_mean(row),
                moments.kish_size() - 1.0,
            ]
            .map(if_kept),
        )
    }

    fn sums(self) -> [f64; 6] {
        [self.squares, self.weighted_squares, self.poisson, self.variance, self.quadratic, self.df]
    }

    /// The variance beyond Poisson's, as a share of Poisson's.
    fn excess(self) -> f64 {
        (self.squares / self.poisson - 1.0).max(0.0)
    }

    /// Dean and Lawless's (1989) score for overdispersion.
    fn evidence(self) -> f64 {
        ((self.squares - self.poisson) / self.variance.sqrt()).max(0.0)
    }

    /// The sampling weight of the cases that make up the variance.
    fn weight(self) -> f64 {
        self.weighted_squares / self.squares
    }
}

/// Residuals are about their bin's own rate, and keep this share of a Poisson variance.
fn kept_share(row: &BinRow) -> f64 {
    1.0 - 1.0 / row.bin.moments.kish_size()
}

/// Σ s μ² / Σ s μ, by the predictions.
fn typical_mean(row: &BinRow) -> f64 {
    let moments = &row.bin.moments;
    row.predicted * moments.weight_squared / moments.weight / moments.typical_weight()
}

/// The variance of a bin's total if its cases were independent.
fn independent_variance(row: &BinRow) -> f64 {
    row.bin.moments.moments_of_terms()[0] / kept_share(row)
}

/// The variance under the design over that of independent cases, from all the bins together.
fn design_effect(rows: &[BinRow], found: &[BinPrecision]) -> f64 {
    let both = |(row, found): (&BinRow, &BinPrecision)| {
        [(row.bin.moments.weight * found.gap.error).powi(2), independent_variance(row)]
    };
    let known = rows.iter().zip(found).map(both).filter(|[own, other]| (own + other).is_finite());
    let [own, independent] = known.fold([0.0; 2], math::plus);
    (own / independent).max(1.0)
}

/// Only the excess over Poisson's variance is estimated (Satterthwaite).
fn df_of_excess(df: f64, excess: f64) -> f64 {
    df.max(1.0) * (1.0 + 1.0 / excess).powi(2)
}

/// A Poisson total has the skew of its `step`, and its limits allow for that. More is taken up without a jump.
fn skew_beyond(step: f64, skew: f64) -> f64 {
    (2.0 * (skew - step)).min(skew).max(0.0)
}

/// Of a bin's weighted total.
#[derive(Clone, Copy)]
struct Noise {
    step: f64,
    skew: f64,
    df: f64,
}

impl Noise {
    /// A bin that lacks its large counts shows too little scatter, so it is given at least that of
    /// the bins `around` it, whether that grows with the mean or with its square.
    fn of_independent(
        row: &BinRow,
        [around, all]: [Scatter; 2],
        near: &Neighbourhoods,
        bin: usize,
    ) -> Self {
        let (moments, own) = (&row.bin.moments, Scatter::of(row));
        let belief = ramp(all.evidence(), LEAST_EVIDENCE).max(ramp(around.evidence(), 1.5));
        let growth = typical_mean(row) * around.poisson / around.quadratic;
        let excess = belief
            * (around.excess() * growth.max(1.0)).max(own.excess() * own.df / (own.df + 3.0));
        let (expected, poisson_skew) = match near.weights_are_ignorable || around.weight().is_nan()
        {
            true => (moments.typical_weight(), moments.skewing_weight()),
            false => (around.weight(), around.weight()),
        };
        let shown = near.skew(bin).at_weight(moments.skewing_weight());
        let mut more = if shown.is_finite() { (shown - poisson_skew).max(0.0) } else { 0.0 };
        let step = expected.max(own.weight()) * (1.0 + excess);
        if near.is_alone() {
            more = lone_skew(more, (step * row.observed_total.max(step)).sqrt());
        }
        Noise { step, skew: poisson_skew + belief * more, df: df_of_excess(around.df, excess) }
    }

    fn under_design(self, row: &BinRow, found: &Precision, effect: f64, design: Design) -> Self {
        let (total, pooled) = (row.observed_total, self.step * effect);
        let shown = (found.error * row.bin.moments.weight).powi(2) / total;
        let step = if found.error.is_nan() {
            f64::NAN
        } else if total == 0.0 {
            pooled
        } else if design.is_survey {
            let shortfall = self.step * total / independent_variance(row);
            (shown * design.inflation(shortfall)).max(1e-12 * self.step)
        } else {
            shown.max(self.step)
        };
        Noise { step, df: found.df, ..self }
    }

    fn write(self, row: &mut BinRow, design_df: Option<f64>, design: Design) {
        let moments = &row.bin.moments;
        if !design.weighted {
            row.observed_total = row.observed_total.round();
        }
        let size = moments.weight / self.step;
        let error = (row.observed / size).sqrt();
        row.safe = Footing { size, error, df: self.df };
        row.safe_gap_error = error;
        row.skew = skew_beyond(self.step, self.skew) / moments.weight;
        // The variance at the predicted rate.
        let if_low = if row.gap < 0.0 { error * error - row.gap * row.skew } else { 0.0 };
        let variance = row.predicted / size;
        row.gap_sd = if if_low > variance { if_low } else { variance }.sqrt();
        let textbook_size = match design.is_simple() || row.observed == 0.0 {
            true => moments.weight / moments.typical_weight(),
            false => row.observed / row.std_error.powi(2).max(1e-12 * error * error),
        };
        row.textbook = Footing {
            size: textbook_size,
            error: row.std_error,
            df: design_df.unwrap_or(f64::INFINITY),
        };
    }
}
