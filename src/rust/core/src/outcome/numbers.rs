//! Any number, of which the mean is predicted.

use super::bin::design_df;
use super::{
    Aim, BinPrecision, BinRow, Family, Footing, Imagined, MeanOutcome, Seen, Survival, Values,
};
use crate::inference::law::{Bounds, Law};
use crate::inference::neighbours::Neighbourhoods;
use crate::inference::total::Total;
use crate::inference::{
    lone_skew, material_skew, ramp, skew_of_few, Design, Link, Precision, TermSums,
};
use crate::moments::{Moments, Spread};
use crate::{memory, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Numbers {
    pub bounds: Bounds,
}

impl Family for Numbers {
    fn values(&self) -> Values {
        Values::Real
    }

    fn link(&self) -> Link {
        Link::Identity
    }

    fn bounds(&self) -> Bounds {
        self.bounds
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
        let near = Neighbourhoods::new(rows.iter().map(|row| &row.bin.moments))?;
        for (bin, row) in rows.iter_mut().enumerate() {
            self.guard(row, found.map(|found| &found[bin]), &near, bin, design);
        }
        Ok(())
    }

    fn law_of_mean(&self, mean: &MeanOutcome) -> Law {
        let MeanOutcome { value, of, precision, .. } = *mean;
        let [a, b] = [self.bounds.0, self.bounds.1].map(|end| (end - of.origin) / of.unit);
        // Outcomes that are all zero say nothing of how large the others are.
        let skew = match mean.is_all_zero {
            true => f64::INFINITY.copysign(a + b),
            false => {
                self.lone_skew(precision.skew, precision.error, mean.observed, mean.cases) / of.unit
            }
        };
        let scaled =
            Precision { error: precision.error / of.unit.abs(), influences: None, ..*precision };
        Law::student(value, &scaled, skew, (a.min(b).min(value), a.max(b).max(value)))
    }

    /// The squares of heavy-tailed errors have much of their mean in values that most samples lack.
    /// Such errors show in a relative error well above the normal's, and the upper limit then reaches
    /// further, by a factor chosen by simulation on lognormal amounts.
    fn skew_of_loss(&self, loss: f64, precision: &Precision, size: f64) -> f64 {
        let skewness = material_skew(precision.skew, precision.error) / precision.error;
        let error = precision.error / loss;
        let heaviness = ramp(error / (2.0 / size).sqrt() - 1.0, 0.5);
        let reach = (2.0 * error * (1.0 + 8.0 * skewness)).min(100f64.ln());
        if skewness > 0.0 {
            heaviness * loss * reach.exp_m1() / 4.0
        } else {
            0.0
        }
    }

    fn imagine(&self, seen: &Seen) -> Result<Option<Imagined>> {
        let (moments, [negative, zero, positive]) = ((seen.moments)()?, (seen.signs)());
        let (near, never_negative) = (Neighbourhoods::new(moments.iter())?, negative == 0.0);
        let has_claims = never_negative && zero > 0.0;
        let claims_per_unit = positive / moments.iter().map(|strip| strip.expected).sum::<f64>();
        let shared = near.shared_variances(&moments)?;
        let total = |(strip, moments): (usize, &Moments)| {
            let (p, mass) = (seen.predictions[strip], seen.masses[strip]);
            let variance = match seen.aim {
                Aim::Average => shared[strip],
                Aim::Tails => near.guarded_variance(strip, p),
            };
            let (mean, variance) = (mass * p, mass * variance.at_weight(moments.typical_weight()));
            let mut skew = near.skew(strip).at_weight(moments.skewing_weight());
            if never_negative && mean > 0.0 && mean < 3.0 * variance.sqrt() {
                // The gamma distribution that starts at zero.
                skew = skew.max(2.0 * variance / mean);
            }
            if seen.aim == Aim::Tails && never_negative {
                // More skew would lift the gamma's origin, and cut off the small values.
                skew = skew.min(variance.sqrt().max(2.0 * variance / mean));
            }
            // On average only a few claims differ from the gamma, which is quicker to draw.
            let number = mean * claims_per_unit;
            let claims = (has_claims && (seen.aim == Aim::Tails || number < 2.0))
                .then(|| Total::of_claims(mean, variance, number));
            (claims.flatten().unwrap_or_else(|| Total::of_numbers(mean, variance, skew)), mass)
        };
        let totals = memory::collect(moments.iter().enumerate().map(total))?;
        Ok(Some(Imagined { totals, ..Imagined::default() }))
    }
}

impl Numbers {
    pub(super) const NEVER_NEGATIVE: Numbers = Numbers { bounds: (0.0, f64::INFINITY) };

    /// The skew to allow for in a `mean` that has no neighbours to learn from.
    fn lone_skew(&self, skew: f64, error: f64, mean: f64, cases: f64) -> f64 {
        let is_one_signed = self.bounds.0.is_finite() != self.bounds.1.is_finite();
        lone_skew(if is_one_signed { skew_of_few(skew, error, mean, cases) } else { skew }, error)
    }

    fn guard(
        &self,
        row: &mut BinRow,
        found: Option<&BinPrecision>,
        near: &Neighbourhoods,
        bin: usize,
        design: Design,
    ) {
        let moments = &row.bin.moments;
        let (observed, gap) = match found {
            Some(found) => (found.observed.clone(), found.gap.clone()),
            None => (
                of_independent(moments, moments.outcome),
                of_independent(moments, moments.residual),
            ),
        };
        let df = design_df(Some(&observed), design).unwrap_or(moments.n - 1.0);
        row.textbook = Footing { size: f64::NAN, error: row.std_error, df };
        let kish_squares = moments.moments_of_cases()[0] * moments.typical_weight();
        let shortfall = match design.weighted && near.weights_are_ignorable {
            true => kish_squares / moments.moments_of_terms()[0],
            false => 1.0,
        };
        // What the residuals lack, the outcomes lack too.
        let lacking = gap.error * gap.error * (design.inflation(shortfall) - 1.0);
        let [error, gap_error] =
            [observed.error, gap.error].map(|error| (error * error + lacking).sqrt());
        row.safe_gap_error = gap_error;
        row.safe = Footing { size: f64::NAN, error, df: observed.df };
        let skew = near.skew(bin).at_weight(moments.skewing_weight()) / moments.weight;
        row.skew = match skew.is_infinite() {
            true => skew,
            false if near.is_alone() => self.lone_skew(skew, gap_error, row.observed, moments.n),
            false => material_skew(skew, gap_error),
        };
        // The variance at the predicted value, which is −gap away.
        row.gap_sd = match skew.is_infinite() && row.gap != 0.0 {
            true => f64::NAN,
            false => (gap_error * gap_error + (-row.gap * row.skew).max(0.0)).sqrt(),
        };
    }
}

fn of_independent(moments: &Moments, spread: Spread) -> Precision {
    let squares = moments.sum_of_squares(spread) / moments.weight / moments.weight;
    let shares = [moments.weight, moments.weight_squared, moments.cubes[0]];
    Precision::of_cases(&TermSums { cases: moments.n, squares, shares, ..TermSums::default() }, 1.0)
}
