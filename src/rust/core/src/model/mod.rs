//! The regressions of one sample: which rows they use, which solver suits the outcome, and when
//! there is nothing to fit.

mod errors;
pub mod stretches;
pub mod summed;

use std::ops::Range;

pub use errors::Errors;

use crate::failure::attempt;
use crate::failure::{require, Attempt, Reason, FEWEST_CASES};
use crate::fit::basis::{Basis, Spline};
use crate::fit::glm::Points;
use crate::fit::Fit;
use crate::inference::Link;
use crate::outcome::Survival;
use crate::ranked::Ranked;
use crate::survival::{cox, FollowUp};
use crate::{memory, Result, Runner};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Solver {
    /// Of the outcome, or of the known outcomes at the horizon.
    Regression,
    /// Of the times up to the horizon, with proportional hazards.
    Cox,
}

pub struct Model<'a> {
    pub ranked: &'a Ranked<'a>,
    pub link: Link,
    pub rows: Range<usize>,
    /// The predictions of those rows on the scale of the link.
    pub x: Vec<f64>,
    cases: f64,
    /// The cases whose outcome is not zero, and those known to have one of zero.
    tally: [f64; 2],
}

/// Of `all` the cases, so many are `fitted`, and the fit's shape rests on the `informative` ones.
fn check_size(all: f64, fitted: f64, informative: f64) -> Attempt<()> {
    let scarce = if all >= FEWEST_CASES { Reason::CertainPredictions } else { Reason::TooFewCases };
    require(fitted >= FEWEST_CASES, scarce)?;
    require(informative > 0.0, Reason::OneOutcome)
}

/// `df`, or fewer, since each degree of freedom needs five `informative` cases.
pub fn supported_df(df: usize, informative: f64) -> usize {
    df.min((informative / 5.0) as usize).max(1)
}

fn check_range(link: Link, (low, high): (f64, f64)) -> Attempt<()> {
    let least = if link == Link::Identity { 1e-13 * low.abs().max(1e-80) } else { 1e-9 };
    require(high - low > least, Reason::ConstantPredictions)
}

impl<'a> Model<'a> {
    pub fn new(ranked: &'a Ranked<'a>, runner: Runner) -> Result<Self> {
        let (link, rows) = (ranked.cases.outcome.link(), ranked.fitting_rows());
        let x = match &ranked.cases.fields.logit {
            Some(logits) => memory::collect(logits.iter().copied())?,
            None => link.apply_all(&ranked.cases.predictions()[rows.clone()], runner)?,
        };
        let (y, mut cases, mut tally) = (ranked.outcomes(), 0.0, [0.0; 2]);
        let is_real = ranked.cases.outcome.is_real();
        for row in rows.clone() {
            let count = ranked.cases.count(row);
            let happened = if is_real { f64::from(y[row] != 0.0) } else { y[row] };
            let known = if ranked.stands_for(row) > 0.0 { count } else { 0.0 };
            cases += count;
            tally = [tally[0] + known * happened, tally[1] + known * (1.0 - happened)];
        }
        Ok(Model { ranked, link, rows, x, cases, tally })
    }

    pub fn points(&self) -> Points<'_> {
        Points {
            link: self.link,
            x: &self.x,
            y: &self.ranked.outcomes()[self.rows.clone()],
            mass: self.ranked.known_masses().map(|mass| &mass[self.rows.clone()]),
            held_out: None,
        }
    }

    /// The cases that the fit's shape rests on: for events, those with the rarer outcome.
    fn informative(&self, solver: Solver) -> f64 {
        if self.ranked.cases.outcome.is_real() || solver == Solver::Cox {
            self.tally[0]
        } else {
            self.tally[0].min(self.tally[1]).round()
        }
    }

    fn check(&self, solver: Solver) -> Attempt<()> {
        check_size(self.ranked.cases.total_count(), self.cases, self.informative(solver))
    }

    fn check_varies(&self, solver: Solver) -> Attempt<()> {
        self.check(solver)?;
        check_range(self.link, (self.x[0], self.x[self.x.len() - 1]))
    }

    fn fit(&self, basis: Basis, solver: Solver, runner: Runner) -> Result<Attempt<Fit>> {
        let cases = &self.ranked.cases;
        let (Solver::Cox, Some(Survival { horizon, .. })) = (solver, cases.outcome.survival())
        else {
            return self.points().fit(basis, runner);
        };
        // Fine and Gray weight by the censoring of all cases together.
        let mut unmodelled = cases.borrowed();
        unmodelled.fields.stratum = None;
        let own = match unmodelled.fields.censoring.take() {
            Some(_) => Some(FollowUp::new(&unmodelled, horizon, runner)?),
            None => None,
        };
        let follow_up = own.as_ref().or(self.ranked.follow_up.as_ref()).expect("censored");
        cox::fit(
            &cox::Subjects { cases, follow_up, rows: self.rows.clone(), x: &self.x },
            basis,
            runner,
        )
    }

    /// An intercept, with the predictions as an offset.
    pub fn offset(&self, runner: Runner) -> Result<Attempt<Fit>> {
        attempt!(self.check(Solver::Regression));
        self.fit(Basis::Offset, Solver::Regression, runner)
    }

    pub fn line(&self, solver: Solver, runner: Runner) -> Result<Attempt<Fit>> {
        attempt!(self.check_varies(solver));
        // Quantiles, so that counts give just what repeated rows give.
        let examples = (0..=16).map(|k| self.quantile(f64::from(k) / 16.0));
        self.fit(attempt!(Basis::line(examples).ok_or(Reason::ConstantPredictions)), solver, runner)
    }

    fn quantile(&self, share: f64) -> f64 {
        match share {
            0.0 => self.x[0],
            1.0 => self.x[self.x.len() - 1],
            _ => self.ranked.quantile(&self.rows, share, |row| self.x[row - self.rows.start]),
        }
    }

    /// The columns of `splines::ns(x, df)`, less any knots that coincide.
    pub fn spline_basis(&self, df: usize) -> Option<Basis> {
        let mut knots: Vec<f64> = (0..=df).map(|k| self.quantile(k as f64 / df as f64)).collect();
        knots.dedup();
        (knots.len() > 1).then(|| Spline::new(knots)).flatten().map(Basis::Spline)
    }

    pub fn supported_df(&self, df: usize, solver: Solver) -> usize {
        supported_df(df, self.informative(solver))
    }

    /// The spline with the most degrees of freedom, up to `df`, whose likelihood has a maximum.
    pub fn spline(&self, df: usize, solver: Solver, runner: Runner) -> Result<Attempt<Fit>> {
        attempt!(self.check_varies(solver));
        let mut fit = Err(Reason::ConstantPredictions);
        for df in (1..=self.supported_df(df, solver)).rev() {
            if let Some(basis) = self.spline_basis(df) {
                fit = self.fit(basis, solver, runner)?;
            }
            if fit.is_ok() {
                break;
            }
        }
        Ok(fit)
    }
}
