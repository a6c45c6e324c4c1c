//! A fitted repair, and how it reads predictions of exactly 0 or 1.
//!
//! Those have no logarithm. Reading them as 1e-15 gives them such leverage that the repair harms
//! every other case, and leaving them out gives them whatever the fit extrapolates. So they stay in
//! the fit, at a value that the likelihood chooses, and nothing is read as more extreme than they are.

use crate::data::Cases;
use crate::failure::Attempt;
use crate::inference::law::{Bounds, UNBOUNDED};
use crate::Result;

/// What a repaired probability lies within.
pub const UNCERTAIN: Bounds = (1e-300, 1.0 - f64::EPSILON);

/// What a repaired rate lies within, so that it can be checked as any other.
pub const POSITIVE: Bounds = (1e-150, f64::INFINITY);

/// The chances that a prediction of 0 may be read as, before any that the predictions suggest.
const FLOORS: [f64; 6] = [1e-2, 3e-3, 1e-3, 1e-4, 1e-6, 1e-9];

#[derive(Clone, Debug)]
pub struct Map {
    /// A regression's coefficients, the temperature, or the isotonic fit's value at each corner.
    pub coefficients: Vec<f64>,
    /// The predictions at the isotonic fit's corners.
    pub corners: Vec<f64>,
    pub reading: Reading,
    /// What the repaired values are kept within.
    pub bounds: Bounds,
}

/// On the logit scale for events. For classes, it is on the scale of the probabilities, and only the
/// lower ends are used.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    /// What exactly 0 and exactly 1 are read as.
    pub certain: Bounds,
    /// What other predictions are clipped to.
    pub others: Bounds,
    /// Whether the predictions come as logits. One for each case is read as it is.
    pub of_logits: bool,
}

impl Reading {
    pub const AS_GIVEN: Reading = Reading::within(UNBOUNDED);

    pub const LOGITS: Reading = Reading { of_logits: true, ..Reading::AS_GIVEN };

    pub const fn within(bounds: Bounds) -> Self {
        Reading { certain: bounds, others: bounds, of_logits: false }
    }
}

/// The floors to try, from the largest down, when the least other prediction is `least`. `scale`
/// lowers them for many classes.
pub fn floors(least: f64, scale: f64) -> Vec<f64> {
    let mut floors = FLOORS.map(|floor| floor * scale).to_vec();
    let suggested = (least / 2.0).max(f64::MIN_POSITIVE);
    if suggested > floors[0] {
        floors.insert(0, suggested);
    } else if suggested < floors[FLOORS.len() - 1] {
        floors.push(suggested);
    }
    floors
}

/// The fit with the largest floor whose log-likelihood is within 1 of the best. Zeros that were never
/// wrong would otherwise be read as ever more certain.
pub fn choose<T>(
    cases: &Cases,
    floors: &[f64],
    mut fit: impl FnMut(f64) -> Result<Attempt<(T, f64)>>,
) -> Result<Attempt<T>> {
    let mut fits = floors.iter().map(|&floor| fit(floor)).collect::<Result<Vec<_>>>()?;
    let best = fits.iter().flatten().map(|fit| fit.1).fold(f64::NEG_INFINITY, f64::max);
    let unit = cases.total_mass() / cases.total_count();
    let is_good = |fit: &Attempt<(T, f64)>| fit.as_ref().is_ok_and(|fit| fit.1 >= best - unit);
    let chosen = fits.iter().position(is_good).unwrap_or(0);
    Ok(fits.swap_remove(chosen).map(|fit| fit.0))
}
