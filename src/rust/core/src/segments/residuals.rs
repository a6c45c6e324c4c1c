//! What each case says against its prediction.
//!
//! The evidence against a set of cases, its *gain*, is R² / V, where R is the total of their
//! residuals. V is two thirds of the variance that the predictions imply and one third of the squared
//! residuals. To third order that makes the gain a likelihood ratio's chi-square, whatever the skew,
//! so that a few rare events, large amounts or heavy weights can't pass for a segment.

use std::borrow::Cow;

use super::baseline::{Baseline, Shift};
use super::censored;
use crate::data::{Cases, Clusters};
use crate::{math, memory, Result, Runner};

/// A row's part in [`Sums`].
pub type Term = [f32; 4];

/// R, V, the cases, and R as it would be without allowing for clusters or for other faults.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
pub struct Sums(pub [f64; 4]);

impl Sums {
    #[inline(always)]
    pub fn add(&mut self, term: Term) {
        let [a, b, c, d] = term;
        *self = self.plus(Sums([a.into(), b.into(), c.into(), d.into()]));
    }

    #[inline(always)]
    pub fn plus(self, other: Sums) -> Sums {
        let (a, b) = (self.0, other.0);
        Sums([a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3]])
    }

    #[inline(always)]
    pub fn minus(self, other: Sums) -> Sums {
        let (a, b) = (self.0, other.0);
        Sums([a[0] - b[0], a[1] - b[1], a[2] - b[2], a[3] - b[3]])
    }

    #[inline(always)]
    pub fn residual(self) -> f64 {
        self.0[0]
    }

    #[inline(always)]
    pub fn variance(self) -> f64 {
        self.0[1]
    }

    pub fn cases(self) -> f64 {
        self.0[2]
    }

    /// Cases that only differ from the others, and are themselves calibrated, gain nothing.
    #[inline(always)]
    pub fn gain(self, min_n: f64) -> f64 {
        let [residual, variance, cases, plain] = self.0;
        match cases >= min_n && variance > 1e-9 && residual * plain > 0.0 {
            true => (residual * residual).min(4.0 * plain * plain) / variance,
            false => 0.0,
        }
    }
}

/// How an outcome's variance depends on its mean.
#[derive(Clone, Copy, PartialEq)]
enum Growth {
    Binomial,
    None,
    Linear,
    Quadratic,
}

/// The price of trying another shape for a gap than the one that the residuals are scaled for.
const SHAPE_COST: f64 = 2.0;

pub struct Residuals<'a> {
    pub cases: &'a Cases<'a>,
    pub outcomes: Cow<'a, [f64]>,
    growth: Growth,
    /// Keeps a variance away from zero.
    floor: f64,
    /// The shifts that suit these predictions.
    pub shifts: &'static [Shift],
}

impl<'a> Residuals<'a> {
    pub fn new(cases: &'a Cases<'a>, runner: Runner) -> Result<Self> {
        let outcomes = match cases.outcome.survival() {
            Some(at) => censored::outcomes(cases, at.horizon, runner)?.into(),
            None => Cow::Borrowed(cases.outcomes()),
        };
        let p = cases.predictions();
        let [n, total, binomial] =
            cases.sums([p; 2], |count, _, [p, _]| [count, count * p, count * p * (1.0 - p)]);
        let (growth, floor, shifts): (_, _, &[Shift]) = if !cases.outcome.is_real() {
            let all = &[Shift::OddsMultiplied, Shift::Multiplied, Shift::Added];
            (Growth::Binomial, (0.02 * binomial / n).max(1e-12), all)
        } else if math::range(p).0 >= 0.0 && total > 0.0 {
            let mean = total / n;
            (growth(cases, &outcomes, mean), 0.02 * mean, &[Shift::Added, Shift::Multiplied])
        } else {
            (Growth::None, 0.0, &[Shift::Added])
        };
        Ok(Residuals { cases, outcomes, growth, floor, shifts })
    }

    /// Up to a factor, at this `mean`.
    #[inline(always)]
    pub fn variance(&self, mean: f64) -> f64 {
        match self.growth {
            Growth::Binomial => (mean * (1.0 - mean)).abs() + self.floor,
            Growth::None => 1.0,
            Growth::Linear => mean.abs() + self.floor,
            Growth::Quadratic => (mean.abs() + self.floor).powi(2),
        }
    }

    /// What a residual is multiplied by. Numbers are standardized, and events are left as they are.
    #[inline(always)]
    fn scale(&self, p: f64) -> f64 {
        match self.growth {
            Growth::Binomial | Growth::None => 1.0,
            _ => 1.0 / self.variance(p).sqrt(),
        }
    }

    /// Rows that are not kept have none.
    pub fn terms(
        &self,
        baseline: &Baseline,
        is_kept: &[bool],
        runner: Runner,
    ) -> Result<Vec<Term>> {
        let (cases, y, p) = (self.cases, &self.outcomes[..], self.cases.predictions());
        let revised = baseline.revise(p, cases.outcome.bounds())?;
        let means = revised.as_deref().unwrap_or(p);
        // The row's cases, and for one of them what its gap is multiplied by and the variance implied.
        let describe = |row: usize| {
            let (count, weight) = (f64::from(is_kept[row]) * cases.count(row), cases.weight(row));
            let implied =
                if self.growth == Growth::Binomial { self.variance(means[row]) } else { 1.0 };
            (count, weight * self.scale(p[row]), weight * cases.sampling_weight()(row) * implied)
        };
        let [mut n, mut implied, mut squares] = [0.0; 3];
        if !cases.is_binomial() {
            for row in 0..cases.len() {
                let (count, factor, variance) = describe(row);
                (n, implied) = (n + count, implied + count * variance);
                squares += count * (factor * (y[row] - means[row])).powi(2);
            }
        }
        // Terms are given a mean square of 1, which single precision can hold.
        let [unit, dispersion] =
            if squares > 0.0 { [(n / squares).sqrt(), n / implied] } else { [1.0; 2] };
        let mut terms = runner.tabulate(cases.len(), |row| {
            let (count, factor, variance) = describe(row);
            let (residual, plain) =
                (unit * factor * (y[row] - means[row]), unit * factor * (y[row] - p[row]));
            let variance = 2.0 / 3.0 * dispersion * variance + 1.0 / 3.0 * residual * residual;
            let total = |value: f64| (count * value) as f32;
            [total(residual), total(variance), total(1.0), total(plain)]
        })?;
        if let Some(clusters) = &cases.clusters {
            let loading = |row: usize| describe(row).0 * describe(row).2.sqrt();
            decorrelate(&mut terms, clusters, loading)?;
        }
        Ok(terms)
    }

    /// The gain of these rows if their gap has the shape of whichever shift suits it best, and
    /// their sums. Under one shape alone, a segment would shed the predictions
    /// at which its gap is small.
    pub fn shaped_gain(
        &self,
        terms: &[Term],
        positions: impl Iterator<Item = u32>,
        min_n: f64,
    ) -> (f64, Sums) {
        let (p, mut own, mut others) = (self.cases.predictions(), Sums::default(), [[0.0; 2]; 2]);
        for row in positions.map(|row| row as usize) {
            let (residual, variance) = (f64::from(terms[row][0]), f64::from(terms[row][1]));
            let added = 1.0 / (self.variance(p[row]) * self.scale(p[row]));
            let scaled = added * p[row];
            own.add(terms[row]);
            for (sums, factor) in others.iter_mut().zip([added, scaled]) {
                *sums = [sums[0] + factor * residual, sums[1] + factor * factor * variance];
            }
        }
        let gain = own.gain(min_n);
        let agrees = |shape: &&[f64; 2]| gain > 0.0 && shape[0] * own.residual() > 0.0;
        let others = others.iter().take(self.shifts.len()).filter(agrees);
        let gains = others.map(|shape| shape[0] * shape[0] / shape[1] - SHAPE_COST);
        (gains.fold(gain, f64::max), own)
    }
}

/// From the squared residuals on either side of the `mean` prediction.
fn growth(cases: &Cases, outcomes: &[f64], mean: f64) -> Growth {
    let [low, high] = [false, true].map(|is_high| {
        let [n, total, squares] =
            cases.sums([outcomes, cases.predictions()], |count, _, [y, p]| {
                let count = count * f64::from((p > mean) == is_high);
                [count, count * p, count * (y - p) * (y - p)]
            });
        [total / n, squares / n]
    });
    match (high[1] / low[1]).ln() / (high[0] / low[0]).ln() {
        power if power > 1.5 => Growth::Quadratic,
        power if power > 0.5 => Growth::Linear,
        _ => Growth::None,
    }
}

/// Takes from each cluster so much of its total that its residuals are uncorrelated, as generalized
/// least squares does. A cluster's total has variance V + τ A², where A totals the rows' `loading`.
fn decorrelate(
    terms: &mut [Term],
    clusters: &Clusters,
    loading: impl Fn(usize) -> f64,
) -> Result<()> {
    let mut totals = memory::filled([0.0; 3], clusters.count)?;
    for (row, &code) in clusters.codes.iter().enumerate() {
        let more = [f64::from(terms[row][0]), f64::from(terms[row][1]), loading(row)];
        totals[code as usize] = math::plus(totals[code as usize], more);
    }
    let [residual, variance, all] = totals.iter().fold([0.0; 3], |sum, &t| math::plus(sum, t));
    let [squares, loadings] = totals.iter().fold([0.0; 2], |sums, &[total, _, loading]| {
        math::plus(sums, [(total - residual / all * loading).powi(2), loading * loading])
    });
    let between = ((squares - variance) / loadings).max(0.0);
    let taken = memory::collect(totals.iter().map(|&[total, variance, loading]| {
        let kept = (variance / (variance + between * loading * loading)).sqrt();
        Some((1.0 - kept) * total / loading).filter(|taken| taken.is_finite()).unwrap_or(0.0)
    }))?;
    for (row, &code) in clusters.codes.iter().enumerate() {
        terms[row][0] -= (taken[code as usize] * loading(row)) as f32;
    }
    Ok(())
}
