//! The errors and the test that summarize the gaps of a set of bins.

mod intervals;
mod noise;
mod totals;

use noise::Noise;
pub use totals::{total_bins, ShownBin, Totals};

use super::{Estimate, Found, Request};
use crate::failure::attempt;
use crate::failure::{require, Attempt, Reason, FEWEST_CASES};
use crate::inference::law::Law;
use crate::outcome::{BinRow, Outcome, Values};
use crate::table::{Members, Setting};
use crate::{memory, Result, Runner};

#[derive(Clone, Copy)]
struct Gap {
    /// The bin's share of the weight.
    share: f64,
    gap: f64,
    /// The gap's sampling variance, or NaN.
    variance: f64,
}

#[derive(Clone, Copy, Default)]
struct Errors {
    mean: f64,
    largest: f64,
    square: f64,
    /// The mean square less its sampling variance, which can be negative.
    debiased: f64,
}

impl Errors {
    fn of(gaps: &[Gap]) -> Self {
        let of_one = |&Gap { share, gap, variance }: &Gap| Errors {
            mean: share * gap.abs(),
            largest: gap.abs(),
            square: share * gap * gap,
            debiased: share * (gap * gap - variance),
        };
        gaps.iter().map(of_one).fold(Errors::default(), Errors::merge)
    }

    #[inline(always)]
    fn merge(self, other: Errors) -> Errors {
        Errors {
            mean: self.mean + other.mean,
            largest: crate::math::larger(other.largest, self.largest),
            square: self.square + other.square,
            debiased: self.debiased + other.debiased,
        }
    }

    fn debiased_root(&self) -> f64 {
        if self.debiased < 0.0 {
            0.0
        } else {
            self.debiased.sqrt()
        }
    }
}

/// A lone case has no variance of its own. It is given a calibrated model's or, for numbers, that of
/// the cases in the other bins.
fn gaps(rows: &[BinRow], outcome: Outcome) -> Result<Vec<Gap>> {
    let weight: f64 = rows.iter().map(|row| row.bin.moments.weight).sum();
    let known = || {
        rows.iter().filter(|row| row.gap_error >= 0.0).map(|row| (row.bin.moments.n, row.gap_error))
    };
    let of_one_case = known().map(|(n, error)| (n * error).powi(2)).sum::<f64>()
        / known().map(|(n, _)| n).sum::<f64>();
    memory::collect(rows.iter().map(|row| Gap {
        share: row.bin.moments.weight / weight,
        gap: row.gap,
        variance: match outcome.values() {
            _ if row.bin.moments.n > 1.0 => row.gap_error * row.gap_error,
            Values::Real if outcome.is_count() => row.gap_sd * row.gap_sd,
            Values::Real => of_one_case,
            Values::Binary => row.predicted * (1.0 - row.predicted),
        },
    }))
}

pub(super) fn statistics(
    rows: &[BinRow],
    setting: Setting,
    members: Option<&Members>,
    request: &Request,
    runner: Runner,
) -> Result<Attempt<Found>> {
    attempt!(require(rows.iter().all(|row| !row.gap.is_nan()), Reason::ShortFollowUp));
    let gaps = gaps(rows, setting.outcome)?;
    let errors = Errors::of(&gaps);
    let [mut mean, mut largest, mut root, mut debiased_root, mut debiased] = [
        errors.mean,
        errors.largest,
        errors.square.sqrt(),
        errors.debiased_root(),
        errors.debiased,
    ]
    .map(Estimate::bare);
    let mut found = Found::new();
    if request.details {
        let noises = memory::collect(
            rows.iter().zip(&gaps).map(|(row, gap)| Noise::of(row, gap.share, setting)),
        )?;
        mean.if_calibrated = noises.iter().map(Noise::expected_share).sum();
        if ["mce", "rmsce", "rmsce_debiased"].iter().any(|name| request.wants(name))
            && mean.if_calibrated >= 0.0
        {
            [largest.if_calibrated, root.if_calibrated, debiased_root.if_calibrated] =
                noise::expected_errors(&noises, runner)?;
        }
        if request.wants("ece") || request.wants("rmsce_debiased") {
            [mean.law, debiased_root.law] = intervals::laws(rows, &gaps, setting, members, runner)?;
        }
        if request.wants("hosmer_lemeshow") {
            found.push((
                "hosmer_lemeshow",
                hosmer_lemeshow((rows, setting), &noises, request.in_sample, runner)?,
            ));
        }
        if let Some(members) =
            members.filter(|_| setting.design.is_survey && request.wants("squared_error"))
        {
            debiased.influences =
                Some(intervals::influences_on_square(rows, &gaps, members, runner)?.into());
        }
    }
    let unknown =
        if setting.design.needs_rows() { Reason::UnknownError } else { Reason::TooFewCases };
    let known = require(!errors.debiased.is_nan(), unknown);
    found.extend([
        ("ece", Ok(mean)),
        ("mce", Ok(largest)),
        ("rmsce", Ok(root)),
        ("rmsce_debiased", known.map(|()| debiased_root)),
        ("squared_error", known.map(|()| debiased)),
    ]);
    Ok(Ok(found))
}

/// Σ (O − E)² / (E (1 − E / n)). Along another variable a bin's predictions differ widely, so its
/// variance is Σ p (1 − p), and a fit has settled only the bins' total.
fn hosmer_lemeshow(
    (rows, setting): (&[BinRow], Setting),
    noises: &[Noise],
    in_sample: bool,
    runner: Runner,
) -> Result<Attempt<Estimate>> {
    let fitted = if setting.binned_on_prediction { 2.0 } else { 1.0 };
    let (mut statistic, mut df, mut is_sparse) =
        (0.0, if in_sample { -fitted } else { 0.0 }, false);
    for row in rows {
        let variance = match setting.binned_on_prediction {
            true => row.bin.moments.n * row.predicted * (1.0 - row.predicted),
            false => row.bin.moments.bernoulli,
        };
        // A bin of certain predictions that came true says nothing.
        if variance > 0.0 || row.gap != 0.0 {
            statistic += (row.bin.moments.n * row.gap).powi(2) / variance;
            (df, is_sparse) = (df + 1.0, is_sparse || variance < 1.0);
        }
    }
    attempt!(require(
        rows.iter().map(|row| row.bin.moments.n).sum::<f64>() >= FEWEST_CASES,
        Reason::TooFewCases
    ));
    attempt!(require(df >= 1.0, Reason::TooFewBins));
    // The chi-square fails when a bin expects almost no events.
    let simulated = match is_sparse && statistic.is_finite() && !in_sample {
        true => noise::p_value(noises, statistic, runner)?,
        false => f64::NAN,
    };
    Ok(Ok(Estimate::new(statistic, f64::NAN, Law::ChiSquare { df, simulated })))
}
