//! Guarding each bin against a variance that is too small by chance, with what the design and the
//! neighbouring bins can tell.

use super::members::Found;
use super::{BinRow, Footing, Reading};
use crate::data::{Outcome, Structure};
use crate::design::neighbours::Neighbourhoods;
use crate::design::weights::TypicalWeights;
use crate::design::{lone_skew, material_skew, Design, Precision, TermSums};
use crate::moments::{Moments, Spread};
use crate::Result;

/// `found` is given if the rows were needed.
pub fn apply(rows: &mut [BinRow], found: Option<&[Found]>, reading: Reading) -> Result<()> {
    let design = reading.design;
    let near = Neighbourhoods::new(rows.iter().map(|row| &row.bin.moments))?;
    if reading.outcome == Outcome::Numbers {
        for (bin, row) in rows.iter_mut().enumerate() {
            guard_mean(row, found.map(|found| &found[bin]), &near, bin, design);
        }
        return Ok(());
    }
    let ignorable = near.weights_are_ignorable;
    let design_effect = found.map_or(1.0, |found| design_effect(rows, found));
    for (bin, row) in rows.iter_mut().enumerate() {
        let moments = row.bin.moments;
        let typical = match ignorable {
            true => TypicalWeights::alike(moments.weight_squared / moments.weight),
            false => near.typical_weights(bin),
        };
        let found = found.map(|found| &found[bin].observed);
        row.textbook = textbook_rate(row, found, reading);
        row.safe = match (reading.outcome, found) {
            (Outcome::Survival { .. }, Some(found)) => {
                guard_risk(row, found, typical, ignorable, design)
            }
            _ => guard_rate(row, found, typical, design_effect, design),
        };
        if found.is_some_and(|found| design.needs_rows() && found.units < 2.0) {
            (row.safe.size, row.textbook.size) = (f64::NAN, f64::NAN);
        }
        row.gap_sd = (row.predicted * (1.0 - row.predicted) / row.safe.size).sqrt();
    }
    Ok(())
}

/// The textbook's degrees of freedom, where the design sets any.
fn design_df(found: Option<&Precision>, design: Design) -> Option<f64> {
    let found = found.filter(|_| design.needs_rows())?;
    Some(if design.is_survey && found.units > 1.0 { found.df } else { found.units - 1.0 })
}

fn of_independent(moments: &Moments, spread: Spread) -> Precision {
    let squares = moments.sum_of_squares(spread) / moments.weight / moments.weight;
    let shares = [moments.weight, moments.weight_squared, moments.cubes[0]];
    Precision::of_cases(&TermSums { cases: moments.n, squares, shares, ..TermSums::default() }, 1.0)
}

fn guard_mean(
    row: &mut BinRow,
    found: Option<&Found>,
    near: &Neighbourhoods,
    bin: usize,
    design: Design,
) {
    let moments = &row.bin.moments;
    let (observed, gap) = match found {
        Some(found) => (found.observed.clone(), found.gap.clone()),
        None => {
            (of_independent(moments, moments.outcome), of_independent(moments, moments.residual))
        }
    };
    let df = design_df(Some(&observed), design).unwrap_or(moments.n - 1.0);
    row.textbook = Footing { size: f64::NAN, error: row.std_error, df };
    let kish_squares = moments.moments_of_cases()[0] * moments.weight_squared / moments.weight;
    let shortfall = match design.weighted && near.weights_are_ignorable {
        true => kish_squares / moments.moments_of_terms()[0],
        false => 1.0,
    };
    // What the residuals lack, the outcomes lack too.
    let lacking = gap.error * gap.error * (design.inflation(shortfall) - 1.0);
    let [error, gap_error] =
        [observed.error, gap.error].map(|error| (error * error + lacking).sqrt());
    row.safe = Footing { size: f64::NAN, error, df: observed.df };
    let skew = near.skew(bin).at_weight(moments.cubes[0] / moments.weight_squared) / moments.weight;
    row.skew = match skew.is_infinite() {
        true => skew,
        false if near.is_alone() => lone_skew(skew, gap_error),
        false => material_skew(skew, gap_error),
    };
    // The variance at the predicted value, which is −gap away.
    row.gap_sd = match skew.is_infinite() && row.gap != 0.0 {
        true => f64::NAN,
        false => (gap_error * gap_error + (-row.gap * row.skew).max(0.0)).sqrt(),
    };
}

fn size_of(rate: f64, error: f64) -> Option<f64> {
    Some(rate * (1.0 - rate) / (error * error)).filter(|_| rate > 0.0 && rate < 1.0)
}

/// Korn and Graubard's effective size.
fn textbook_rate(row: &BinRow, found: Option<&Precision>, reading: Reading) -> Footing {
    let moments = &row.bin.moments;
    let known =
        if reading.outcome == Outcome::Events { 1.0 } else { row.followed.known / moments.n };
    let clustered = reading.design.structure == Structure::Clustered;
    let size = size_of(row.observed, row.std_error).filter(|size| clustered || !size.is_infinite());
    let size = size.unwrap_or(known * moments.kish_size());
    Footing {
        size: if clustered && size > moments.n { moments.n } else { size },
        error: row.std_error,
        df: design_df(found, reading.design).unwrap_or(f64::INFINITY),
    }
}

/// The variance of a rate if its cases were independent.
fn independent_variance(moments: &Moments) -> f64 {
    moments.sum_of_squares(moments.outcome) / moments.weight / moments.weight
}

/// The variance under the design over that of independent cases, from all the bins together.
fn design_effect(rows: &[BinRow], found: &[Found]) -> f64 {
    let (mut own, mut independent) = (0.0, 0.0);
    for (row, found) in rows.iter().zip(found).filter(|(_, found)| found.observed.error >= 0.0) {
        let weight = row.bin.moments.weight;
        own += (weight * found.observed.error).powi(2);
        independent += weight * weight * independent_variance(&row.bin.moments);
    }
    (own / independent).max(1.0)
}

/// Few clusters can show next to no variance by chance, so they count for no more than their cases.
fn capped(size: f64, most: f64, design: Design) -> f64 {
    if size.is_infinite() || (design.structure == Structure::Clustered && size > most) {
        most
    } else {
        size
    }
}

fn guard_rate(
    row: &BinRow,
    found: Option<&Precision>,
    typical: TypicalWeights,
    design_effect: f64,
    design: Design,
) -> Footing {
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

fn guard_risk(
    row: &mut BinRow,
    found: &Precision,
    typical: TypicalWeights,
    ignorable: bool,
    design: Design,
) -> Footing {
    row.steps.down *= typical.non_event;
    row.steps.up *= typical.event;
    let shortfall = if ignorable { found.kish_shortfall } else { 1.0 };
    let error = found.error * design.inflation(shortfall).sqrt();
    let (moments, step) = (&row.bin.moments, row.steps.up.max(row.steps.down));
    let most = moments.n.max(moments.weight / typical.at(row.observed));
    Footing {
        size: size_of(row.observed, error).map_or(1.0 / step, |size| capped(size, most, design)),
        error,
        df: if design.needs_rows() { found.df } else { f64::INFINITY },
    }
}
