//! The precision of a combination of a fit's coefficients.
//!
//! With information I, the combination c has leverage l = cᵀ I⁻¹ x at a case with columns x. That
//! case's influence is l times its residual, and its share is l² times its own information.

use std::ops::Range;

use ndarray::{Array1, Array2};

use super::{Model, Solver};
use crate::data::{blocks, Rows, BLOCK};
use crate::fit::basis::{Basis, Columns};
use crate::fit::glm::Terms;
use crate::fit::Fit;
use crate::inference::weights::Weighting;
use crate::inference::{Design, Precision};
use crate::model::stretches::{cumulants_of_total, Stretches};
use crate::outcome::Outcome;
use crate::runner::vectorized;
use crate::variance::{Covariance, Linearizer, Term};
use crate::{math, memory, Result, Runner};

/// So many combinations share a pass over the rows.
const COMBINATIONS_PER_PASS: usize = 5;

pub struct Errors<'a> {
    model: &'a Model<'a>,
    fit: &'a Fit,
    /// Whether every combination has just the error that the fit's own covariance gives it.
    pub is_plain: bool,
    weighting: Weighting,
    /// Only for numbers.
    stretches: Option<Stretches>,
    /// With censoring, each coefficient's score at every row, which takes in what the row does to the
    /// others' weights.
    censored_scores: Vec<Vec<f64>>,
    /// Where censoring needs strata, the weight that each row would have as a survivor. Under
    /// proportional hazards of censoring, simulation finds no need of it.
    as_survivor: Option<Vec<f64>>,
}

impl<'a> Errors<'a> {
    pub fn new(model: &'a Model<'a>, fit: &'a Fit, solver: Solver, runner: Runner) -> Result<Self> {
        let ranked = model.ranked;
        let is_plain = solver == Solver::Cox || ranked.cases.is_binomial();
        let stretches =
            ranked.cases.outcome.is_real().then(|| Stretches::new(ranked, runner)).transpose()?;
        let (weighting, censored_scores) = (ranked.weighting(), Vec::new());
        let modelled = ranked
            .follow_up
            .as_ref()
            .filter(|_| !is_plain && ranked.cases.fields.stratum.is_some());
        let as_survivor =
            modelled.map(|found| found.weights_by(&ranked.cases, f64::INFINITY)).transpose()?;
        let mut errors =
            Errors { model, fit, is_plain, weighting, stretches, censored_scores, as_survivor };
        if !is_plain && ranked.follow_up.is_some() {
            let dimension = fit.basis.dimension();
            let mut own = runner.each(0..dimension, |_| memory::with_capacity(ranked.len()))?;
            errors.each_block(runner, |rows, _, scores| {
                (0..dimension).for_each(|j| own[j].extend_from_slice(scores.get(j, rows.len())));
                Ok(())
            })?;
            errors.censored_scores =
                runner.each(own.into_iter(), |own| ranked.influences(|row| own[row]))?;
        }
        Ok(errors)
    }

    /// Shows `visit` every block of rows with their terms and scores, which are zero for rows that
    /// were left out of the fit.
    #[inline(always)]
    fn each_block(
        &self,
        runner: Runner,
        mut visit: impl FnMut(Range<usize>, &Terms, &Columns) -> Result<()>,
    ) -> Result<()> {
        let (basis, points, len) = (&self.fit.basis, self.model.points(), self.model.ranked.len());
        let (fitted, coefficients) = (self.model.rows.clone(), self.fit.coefficients.to_vec());
        let (mut terms, mut scores) =
            (Terms::new(basis, len), Columns::new(basis.dimension(), len));
        let parts = [0..fitted.start, fitted.clone(), fitted.end..len];
        vectorized(
            #[inline(always)]
            || {
                for rows in parts.into_iter().flat_map(blocks) {
                    runner.check()?;
                    if fitted.contains(&rows.start) {
                        let positions = rows.start - fitted.start..rows.end - fitted.start;
                        terms.compute(&points, positions, basis, &coefficients);
                    } else {
                        (terms.residual, terms.variance) = ([0.0; BLOCK], [0.0; BLOCK]);
                    }
                    for j in 0..basis.dimension() {
                        let out = scores.get_mut(j, rows.len());
                        if let Some(all) = self.censored_scores.get(j) {
                            out.copy_from_slice(&all[rows.clone()]);
                            continue;
                        }
                        let factors = terms.columns.get(j, rows.len()).iter().zip(&terms.residual);
                        out.iter_mut().zip(factors).for_each(|(out, (x, own))| *out = x * own);
                    }
                    visit(rows, &terms, &scores)?;
                }
                Ok(())
            },
        )
    }

    /// The linearized covariance of the coefficients: I⁻¹ Cov(scores) I⁻¹.
    pub fn covariance(&self, runner: Runner) -> Result<Array2<f64>> {
        let bread = &self.fit.covariance;
        if self.is_plain {
            return Ok(bread.clone());
        }
        let mut filling = Covariance::new(&self.model.ranked.cases, bread.nrows())?;
        self.each_block(runner, |rows, _, scores| {
            filling.add(&rows, |j| scores.get(j, rows.len()));
            Ok(())
        })?;
        Ok(bread.dot(&filling.finish()?).dot(bread))
    }

    pub fn precisions(&self, contrasts: &[Array1<f64>], runner: Runner) -> Result<Vec<Precision>> {
        if self.is_plain {
            return contrasts.iter().map(|contrast| self.of_likelihood(contrast)).collect();
        }
        let passes = contrasts.chunks(COMBINATIONS_PER_PASS);
        Ok(runner.each(passes, |contrasts| self.linearized(contrasts, runner))?.concat())
    }

    fn of_likelihood(&self, contrast: &Array1<f64>) -> Result<Precision> {
        let cases = &self.model.ranked.cases;
        let mut precision = Precision::of_likelihood(self.fit.contrast(contrast.view()).1);
        if cases.survey.is_some() {
            precision.df = Linearizer::whole(cases, |_| Term::of_mean(0.0))?.df;
        } else if cases.clusters.is_some() {
            precision.df = cases.units() - 1.0;
        }
        Ok(precision)
    }

    fn linearized(&self, contrasts: &[Array1<f64>], runner: Runner) -> Result<Vec<Precision>> {
        let (ranked, cases) = (self.model.ranked, &self.model.ranked.cases);
        let start = |contrast: &Array1<f64>| {
            Ok((self.fit.covariance.dot(contrast).to_vec(), Linearizer::new(cases)?, [0.0; 2]))
        };
        let mut found = contrasts.iter().map(start).collect::<Result<Vec<_>>>()?;
        let [mut information, mut second, mut third] = [[0.0; BLOCK]; 3];
        let [mut leverages, mut influences, mut shares] = [[0.0; BLOCK]; 3];
        self.each_block(
            runner,
            #[inline(always)]
            |rows, terms, scores| {
                let len = rows.len().min(BLOCK);
                information[..len].copy_from_slice(&terms.variance[..len]);
                if let Some(follow_up) = &ranked.follow_up {
                    for (out, &own) in
                        information.iter_mut().zip(&follow_up.weights()[rows.clone()])
                    {
                        *out = if own > 0.0 { own * *out } else { 0.0 };
                    }
                }
                self.cumulants(&rows, terms, [&mut second, &mut third]);
                for (coefficients, linearizer, cumulants) in &mut found {
                    terms.columns.combine(coefficients, &mut leverages[..len]);
                    if ranked.follow_up.is_some() {
                        scores.combine(coefficients, &mut influences[..len]);
                    } else {
                        (0..len).for_each(|i| influences[i] = leverages[i] * terms.residual[i]);
                    }
                    (0..len).for_each(|i| shares[i] = information[i] * leverages[i] * leverages[i]);
                    let more = cumulants_of_total(&leverages[..len], [&second, &third]);
                    *cumulants = math::plus(*cumulants, more);
                    let rows = Rows::Span(rows.clone());
                    linearizer.add(cases, &rows, &influences[..len], &shares[..len])?;
                }
                Ok(())
            },
        )?;
        let finish =
            |((_, linearizer, cumulants), contrast): ((_, Linearizer, _), &Array1<f64>)| {
                self.guarded(linearizer, cumulants, self.fit.contrast(contrast.view()).1)
            };
        found.into_iter().zip(contrasts).map(finish).collect()
    }

    /// Writes the cumulants that these rows' weighted residuals are expected to have: for numbers
    /// from their neighbours, and for events the variance that the fitted chance implies. With
    /// censoring it is the variance of the survivors that are expected, less that of those seen: the
    /// sickest may have few, each of great weight.
    #[inline(always)]
    fn cumulants(&self, rows: &Range<usize>, terms: &Terms, [second, third]: [&mut [f64]; 2]) {
        let (cases, y) = (&self.model.ranked.cases, self.model.ranked.outcomes());
        if let Some(stretches) = &self.stretches {
            stretches.cumulants(cases, rows, [second, third]);
        } else if let Some(as_survivor) = &self.as_survivor {
            for (i, row) in rows.clone().enumerate() {
                // A survivor has the residual −h, and the chance exp(−h).
                let hazard = if self.model.rows.contains(&row) {
                    math::exp(terms.linear[i].min(6.0))
                } else {
                    0.0
                };
                let seen = (1.0 - y[row]) * self.model.ranked.stands_for(row).powi(2);
                let lacking = math::exp(-hazard) * as_survivor[row] - seen;
                second[i] = cases.mass(row) * cases.weight(row) * hazard * hazard * lacking;
            }
        } else if cases.outcome.is_bernoulli() {
            for (i, row) in rows.clone().enumerate() {
                let typical = self.weighting.typical(cases.weight(row));
                second[i] =
                    cases.mass(row) * terms.variance[i] * typical.at(y[row] - terms.residual[i]);
            }
        }
    }

    fn guarded(
        &self,
        mut linearizer: Linearizer,
        cumulants: [f64; 2],
        of_likelihood: f64,
    ) -> Result<Precision> {
        let (cases, shown) = (&self.model.ranked.cases, linearizer.independent_variance());
        let guard = Guard {
            design: cases.design(),
            outcome: cases.outcome,
            of_likelihood,
            weighting: self.weighting,
            heaviness: self.stretches.as_ref().map(|near| near.heaviness),
            lacks_survivors: self.as_survivor.is_some(),
        };
        Ok(guard.apply(linearizer.finish(cases)?, shown, cumulants))
    }
}

/// What decides the allowance for cases that a sample happens to lack.
pub struct Guard {
    pub design: Design,
    pub outcome: Outcome,
    /// The error that the fit's own covariance gives.
    pub of_likelihood: f64,
    pub weighting: Weighting,
    /// Only for numbers.
    pub heaviness: Option<f64>,
    pub lacks_survivors: bool,
}

impl Guard {
    /// Given the variance that independent cases have `shown`, and the `variance` and third `cumulant`
    /// that the estimate is expected to have.
    pub fn apply(&self, found: Precision, shown: f64, [variance, cumulant]: [f64; 2]) -> Precision {
        let design = self.design;
        let shortfall = match self.weighting {
            _ if self.outcome.is_bernoulli() => variance / shown,
            Weighting::Ignorable => found.kish_shortfall,
            _ => 1.0,
        };
        let of_unseen = match self.heaviness {
            Some(heaviness) if !design.is_survey => 1.0 + heaviness * (variance / shown - 1.0),
            None if self.lacks_survivors => 1.0 + variance / shown,
            _ => 1.0,
        };
        let mut precision = found.inflated(shortfall.max(of_unseen), design);
        precision.skew = match self.weighting {
            _ if self.heaviness.is_none() => 0.0,
            // A survey that samples by size leaves no two cases with the same spread.
            Weighting::ByOutcome(_) if design.is_survey => precision.lone_skew(),
            _ => cumulant / variance,
        };
        if self.outcome.is_count() && design.is_simple() {
            // Counts are never taken to be steadier than Poisson's.
            precision.error = precision.error.max(self.of_likelihood);
        }
        precision
    }
}

impl Fit {
    /// The combination that is the slope of a fitted line.
    pub fn slope_contrast(&self) -> Array1<f64> {
        let Basis::Line { spread, .. } = self.basis else { panic!("not a line") };
        ndarray::array![0.0, 1.0 / spread]
    }
}
