//! The precision of a combination of a fit's coefficients.
//!
//! With information I, the combination c has leverage l = cᵀ I⁻¹ x at a case with columns x. That
//! case's influence is l times its residual, and its share is l² times its own information.

use ndarray::{Array1, Array2, ArrayView1};

use super::{Model, Solver};
use crate::data::BLOCK;
use crate::design::stretches::Stretches;
use crate::design::{self, Design, Linearizer, Precision, Term};
use crate::fit::basis::{Basis, Columns};
use crate::fit::{Fit, Link};
use crate::observed::Weighting;
use crate::runner::vectorized;
use crate::{memory, Result, Runner};

pub struct Errors<'a> {
    model: &'a Model<'a>,
    fit: &'a Fit,
    /// Each fitted row's residual and information. `None` where the fit's own covariance is valid.
    derivatives: Option<Vec<[f64; 2]>>,
    weighting: Weighting,
    /// Only for numbers.
    stretches: Option<Stretches>,
}

impl<'a> Errors<'a> {
    pub fn new(model: &'a Model<'a>, fit: &'a Fit, solver: Solver, runner: Runner) -> Result<Self> {
        let ranked = model.ranked;
        let is_own =
            solver == Solver::Cox || (model.link == Link::Logit && ranked.cases.is_simple());
        let derivatives = (!is_own).then(|| model.points().derivatives(fit, runner)).transpose()?;
        let stretches =
            (model.link == Link::Identity).then(|| Stretches::new(ranked)).transpose()?;
        Ok(Errors { model, fit, derivatives, weighting: ranked.weighting(), stretches })
    }

    /// Whether every combination has just the error that the covariance gives it.
    pub fn is_plain(&self) -> bool {
        self.derivatives.is_none()
    }

    /// The leverage of each row, which is 0 for those left out of the fit.
    fn leverages(&self, contrast: ArrayView1<f64>) -> Result<Vec<f64>> {
        let (model, basis) = (self.model, &self.fit.basis);
        let coefficients = self.fit.covariance.dot(&contrast).to_vec();
        let mut leverages = memory::filled(0.0, model.ranked.len())?;
        let mut columns = Columns::new(basis.dimension(), model.x.len());
        for (out, x) in leverages[model.rows.clone()].chunks_mut(BLOCK).zip(model.x.chunks(BLOCK)) {
            match basis {
                Basis::Offset => out.fill(coefficients[0]),
                _ => vectorized(
                    #[inline(always)]
                    || _ = basis.linear(x, &coefficients, &mut columns, out),
                ),
            }
        }
        Ok(leverages)
    }

    fn derivative(&self, row: usize) -> [f64; 2] {
        let position = row.wrapping_sub(self.model.rows.start);
        self.derivatives.as_ref().and_then(|all| all.get(position)).copied().unwrap_or_default()
    }

    fn influences(&self, leverages: &[f64]) -> Result<Vec<f64>> {
        self.model.ranked.influences(|row| leverages[row] * self.derivative(row)[0])
    }

    /// The linearized covariance of the coefficients.
    pub fn covariance(&self) -> Result<Array2<f64>> {
        if self.is_plain() {
            return Ok(self.fit.covariance.clone());
        }
        let dimension = self.fit.basis.dimension();
        let mut influences = memory::with_capacity(dimension * self.model.ranked.len())?;
        for contrast in Array2::eye(dimension).rows() {
            influences.extend(self.influences(&self.leverages(contrast)?)?);
        }
        design::covariance(&self.model.ranked.cases, influences)
    }

    pub fn precision(&self, contrast: ArrayView1<f64>) -> Result<Precision> {
        let (ranked, design) = (self.model.ranked, Design::of(&self.model.ranked.cases));
        if self.is_plain() {
            let mut precision = Precision::of_likelihood(self.fit.contrast(contrast).1);
            if design.is_survey {
                precision.df = Linearizer::whole(&ranked.cases, |_| Term::of_mean(0.0))?.df;
            } else if design.needs_rows() {
                precision.df = ranked.cases.units() - 1.0;
            }
            return Ok(precision);
        }
        let leverages = self.leverages(contrast)?;
        let censored =
            ranked.follow_up.as_ref().map(|_| self.influences(&leverages)).transpose()?;
        let influence = |row: usize| {
            censored
                .as_ref()
                .map_or_else(|| leverages[row] * self.derivative(row)[0], |all| all[row])
        };
        let share = |row: usize| {
            let own = ranked.stands_for(row);
            if own > 0.0 {
                own * self.derivative(row)[1] * leverages[row].powi(2)
            } else {
                0.0
            }
        };
        let term = |row: usize| Term { influence: influence(row), share: share(row) };
        let mut precision = Linearizer::whole(&ranked.cases, term)?;
        let shortfall = match (self.model.link, self.weighting) {
            (Link::Logit, _) => self.binomial_shortfall(influence, share),
            (_, Weighting::Ignorable) => precision.kish_shortfall,
            _ => 1.0,
        };
        precision = precision.inflated(shortfall, design);
        precision.skew = match self.weighting {
            // A survey that samples by size leaves no two cases with the same spread.
            Weighting::ByOutcome(_) if design.is_survey && self.stretches.is_some() => {
                precision.lone_skew()
            }
            _ => self.stretches.as_ref().map_or(0.0, |near| near.skew(&ranked.cases, &leverages)),
        };
        Ok(precision)
    }

    /// The variance that the fitted chances imply, over the one that the events themselves show.
    fn binomial_shortfall(
        &self,
        influence: impl Fn(usize) -> f64,
        share: impl Fn(usize) -> f64,
    ) -> f64 {
        let (cases, y) = (&self.model.ranked.cases, self.model.ranked.outcomes());
        let (mut implied, mut shown) = (0.0, 0.0);
        for row in self.model.rows.clone() {
            let (weight, chance) = (cases.weight(row), y[row] - self.derivative(row)[0]);
            implied += cases.mass(row) * share(row) * self.weighting.typical(weight).at(chance);
            shown += cases.mass(row) * weight * influence(row).powi(2);
        }
        implied / shown
    }
}

impl Fit {
    /// The combination that is the slope of a fitted line.
    pub fn slope_contrast(&self) -> Array1<f64> {
        let Basis::Line { spread, .. } = self.basis else { panic!("not a line") };
        ndarray::array![0.0, 1.0 / spread]
    }
}
