//! Twice the area between the diagonal and the concentration curve, which is the share of the
//! outcomes against the share of the exposure, from the lowest predicted rate up. Ties are pooled.
//!
//! With F a case's mid-rank as a share of the mass M, and T the total of the outcomes, that is
//! G = 2 A / T − 1, where A = Σ m y F. A case with the total S ranked above it has the influence
//! (2 y F + 2 (S − A) / M − (G + 1) y) / T.

use super::means::Means;
use super::Estimate;
use crate::failure::{attempt, require, Attempt, Reason};
use crate::inference::law::Law;
use crate::ranked::Ranked;
use crate::variance::{Linearizer, Term};
use crate::{math, memory, Result};

/// Shows `visit` each run of ties, and the mass, outcomes and predictions up to its middle and in it.
#[inline(always)]
fn each_run(
    ranked: &Ranked,
    mut visit: impl FnMut(std::ops::Range<usize>, [f64; 3], [f64; 3]),
) -> [f64; 3] {
    let (y, p, masses) = (ranked.outcomes(), ranked.cases.predictions(), ranked.masses());
    let terms = |row: usize| [1.0, y[row], p[row]].map(|v| v * masses.map_or(1.0, |all| all[row]));
    ranked.runs().fold([0.0; 3], |below, run| {
        let own = run.clone().map(terms).fold([0.0; 3], math::plus);
        visit(run, math::plus(below, own.map(|sum| sum / 2.0)), own);
        math::plus(below, own)
    })
}

pub fn gini(ranked: &Ranked, means: &Means) -> Result<Attempt<Estimate>> {
    let mut areas = [0.0; 2];
    let [mass, total, expected] = each_run(ranked, |_, [rank, ..], [_, y, p]| {
        areas = math::plus(areas, [rank * y, rank * p]);
    });
    attempt!(require(total > 0.0, Reason::OneOutcome));
    let (area, if_calibrated) = (areas[0] / mass, 2.0 * areas[1] / mass / expected - 1.0);
    let value = 2.0 * area / total - 1.0;
    if !means.request.details {
        return Ok(Ok(Estimate::bare(value)));
    }
    let (y, mut influences) = (ranked.outcomes(), memory::with_capacity(ranked.len())?);
    let (per_mass, per_total) = (2.0 / mass, 1.0 / total);
    each_run(ranked, |run, [rank, below, _], _| {
        let (slope, rest) = (rank * per_mass - value - 1.0, (total - below - area) * per_mass);
        run.for_each(|row| influences.push((y[row] * slope + rest) * per_total));
    });
    let cases = &ranked.cases;
    let mut precision =
        means.guarded(Linearizer::whole(cases, |row| Term::of_mean(influences[row]))?);
    // The estimate rests on the cases that have an outcome, who may be few.
    let [squares] = cases.sums([y; 2], |count, weight, [y, _]| [count * (weight * y).powi(2)]);
    let size = total / squares * total;
    if cases.survey.is_none() {
        precision.df = precision.df.min((size - 1.0).max(1.0));
        precision.error *= (size / (size - 1.0).max(size / 4.0)).sqrt();
    }
    let law = Law::student(value, &precision, precision.lone_skew(), (-1.0, 1.0));
    Ok(Ok(Estimate {
        influences: precision.influences,
        ..Estimate::new(value, if_calibrated, law)
    }))
}
