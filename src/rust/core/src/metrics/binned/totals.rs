//! The totals of a finished bin table, whichever of its rows the caller has kept.

use super::{Errors, Gap, Noise};
use crate::{memory, Result};

/// What the table shows of one bin.
#[derive(Clone, Copy)]
pub struct ShownBin {
    pub n: f64,
    pub weight: f64,
    pub predicted: f64,
    pub gap: f64,
    pub gap_sd: f64,
    /// The effective number of cases, which is NaN for numbers.
    pub size: f64,
    pub observed_total: f64,
    pub expected_total: f64,
}

pub struct Totals {
    pub n: f64,
    pub observed_total: f64,
    pub expected_total: f64,
    pub oe_ratio: f64,
    pub ece: f64,
    pub if_calibrated: f64,
}

pub fn total_bins(bins: &[ShownBin]) -> Result<Totals> {
    let total = |value: fn(&ShownBin) -> f64| bins.iter().map(value).sum::<f64>();
    let weight = total(|bin| bin.weight);
    let gap = |bin: &ShownBin| Gap { share: bin.weight / weight, gap: bin.gap, variance: f64::NAN };
    let noise = |bin: &ShownBin| {
        Noise::new(bin.weight / weight, bin.n, bin.predicted, bin.gap, bin.gap_sd, bin.size)
    };
    let (observed_total, expected_total) =
        (total(|bin| bin.observed_total), total(|bin| bin.expected_total));
    Ok(Totals {
        n: total(|bin| bin.n),
        observed_total,
        expected_total,
        oe_ratio: observed_total / expected_total,
        ece: Errors::of(&memory::collect(bins.iter().map(gap))?).mean,
        if_calibrated: bins.iter().map(|bin| noise(bin).expected_share()).sum(),
    })
}
