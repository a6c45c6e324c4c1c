//! Intervals for the binned errors, which hold wherever among the bins the error lies.
//!
//! Bin b has share π, true gap δ, and observed gap g = δ + e, whose noise e has deviation s.
//!
//! - Σ π g² has mean Σ π δ² + Σ π s² and, if the bins are independent, variance
//!   2 Σ π² s⁴ + 4 Σ π² s² δ².
//! - Σ π |g| exceeds Σ π |δ| by at most Σ π |e|, and falls short by at most Σ π sign(δ) e.

use std::f64::consts::FRAC_2_PI;

use super::{Errors, Gap};
use crate::inference::law::Law;
use crate::outcome::BinRow;
use crate::table::{gap_correlations, Members, Setting};
use crate::{memory, Result, Runner};

/// With more bins than this, those that a design ties together are taken to move as one.
const MOST_CORRELATED_BINS: usize = 100;

/// For the mean absolute gap, and for the debiased root mean square.
pub fn laws(
    rows: &[BinRow],
    gaps: &[Gap],
    setting: Setting,
    members: Option<&Members>,
    runner: Runner,
) -> Result<[Law; 2]> {
    // The larger of the noise that the bin shows and the noise of a calibrated one.
    let deviations = memory::collect(rows.iter().zip(gaps).map(|(row, gap)| {
        let has_size = !setting.outcome.is_real() || setting.outcome.is_count();
        let own = if has_size { row.safe.error } else { f64::NAN };
        let is_void = row.skew.is_infinite();
        if gap.variance.is_nan() || is_void {
            f64::NAN
        } else {
            gap.variance.sqrt().max(row.gap_sd).max(own)
        }
    }))?;
    let tied = members.filter(|_| setting.design.needs_rows());
    let few = tied.filter(|_| rows.len() <= MOST_CORRELATED_BINS);
    let correlations = few.map(|members| gap_correlations(members, rows, runner)).transpose()?;
    // Σ Σ term(i) term(j) weigh(correlation of i and j)
    let form = |term: &dyn Fn(f64, &Gap) -> f64, weigh: fn(f64) -> f64| -> f64 {
        let terms = deviations.iter().zip(gaps).map(|(&s, gap)| gap.share * term(s, gap));
        match &correlations {
            Some(all) => {
                let terms = ndarray::Array1::from_iter(terms);
                terms.dot(&all.mapv(weigh).dot(&terms))
            }
            None if tied.is_some() => terms.map(f64::abs).sum::<f64>().powi(2),
            None => terms.map(|term| term * term).sum(),
        }
    };
    let total = |power: i32| -> f64 {
        deviations.iter().zip(gaps).map(|(s, gap)| gap.share * s.powi(power)).sum()
    };
    let each_df = rows.iter().map(|row| row.safe.df);
    let df = if tied.is_some() { each_df.fold(1.0, f64::max) } else { each_df.sum() };

    let errors = Errors::of(gaps);
    let of_noise = form(&|s, _| s * s, |r| r * r);
    // The gaps seen hint at where the true ones lie. They may also be spread like the noise.
    let growth = (form(&|s, gap| s * gap.gap, |r| r) / errors.square).max(of_noise / total(2));
    Ok([
        Law::MeanAbsolute {
            bias: FRAC_2_PI.sqrt() * total(1),
            variance: (1.0 - FRAC_2_PI) * form(&|s, _| s, |r| r * r),
            error: form(&|s, _| s, f64::abs).sqrt(),
            df,
        },
        Law::RootMeanSquare {
            square: errors.square,
            bias: (errors.square - errors.debiased, total(2)),
            variance: 2.0 * of_noise,
            growth: 4.0 * growth,
            df,
        },
    ])
}

/// Each row's influence on the mean squared gap, through its bin's gap and its bin's share.
pub fn influences_on_square(
    rows: &[BinRow],
    gaps: &[Gap],
    members: &Members,
    runner: Runner,
) -> Result<Vec<f64>> {
    let weight: f64 = rows.iter().map(|row| row.bin.moments.weight).sum();
    let square = Errors::of(gaps).square;
    let mut influences = memory::filled(0.0, members.rows())?;
    members.gap_influences(rows, runner, |bin, row, influence| {
        let Gap { share, gap, .. } = gaps[bin];
        influences[row] = 2.0 * share * gap * influence + (gap * gap - square) / weight;
    })?;
    Ok(influences)
}
