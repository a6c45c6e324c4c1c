//! The regressions of one sample: which rows they use, which solver suits the outcome, and when
//! there is nothing to fit.

use std::ops::Range;

use super::basis::{Basis, Spline};
use super::glm::Points;
use super::{Fit, Link};
use crate::data::Outcome;
use crate::failure::{attempt, require, Attempt, Reason, FEWEST_CASES};
use crate::ranked::Ranked;
use crate::survival::{cox, FollowUp};
use crate::{Result, Runner};

pub struct Model<'a> {
    pub ranked: &'a Ranked<'a>,
    follow_up: Option<&'a FollowUp>,
    pub link: Link,
    pub rows: Range<usize>,
    /// The predictions of those rows on the scale of the link.
    pub x: Vec<f64>,
    cases: f64,
    /// The cases with the rarer outcome; for numbers, all.
    informative: f64,
    /// Whether the fits' standard errors are wanted.
    pub with_errors: bool,
    /// Whether the data come from a calibrated model, and two or three digits are enough.
    is_simulated: bool,
}

impl<'a> Model<'a> {
    pub fn new(
        ranked: &'a Ranked<'a>,
        follow_up: Option<&'a FollowUp>,
        runner: Runner,
    ) -> Result<Self> {
        let (link, rows) = (Link::of(ranked.cases.outcome), ranked.fitting_rows());
        let x = link.apply_all(&ranked.cases.predictions()[rows.clone()], runner)?;
        let y = follow_up.map_or(ranked.cases.outcomes(), FollowUp::outcomes);
        let add = |(cases, events), row| {
            (cases + ranked.cases.count(row), events + ranked.cases.count(row) * y[row])
        };
        let (cases, events): (f64, f64) = rows.clone().fold((0.0, 0.0), add);
        let informative = match ranked.cases.outcome {
            Outcome::Numbers => cases,
            Outcome::Events => events.min(cases - events).round(),
            Outcome::Survival { .. } => events,
        };
        Ok(Model {
            ranked,
            follow_up,
            link,
            rows,
            x,
            cases,
            informative,
            with_errors: true,
            is_simulated: false,
        })
    }

    pub fn roughly(&mut self) {
        (self.with_errors, self.is_simulated) = (false, true);
    }

    pub fn points(&self) -> Points<'_> {
        Points {
            link: self.link,
            x: &self.x,
            y: &self.ranked.cases.outcomes()[self.rows.clone()],
            mass: self.ranked.masses().map(|mass| &mass[self.rows.clone()]),
            held_out: None,
        }
    }

    fn check(&self) -> Attempt<()> {
        require(self.cases >= FEWEST_CASES, Reason::TooFewCases)?;
        require(self.informative > 0.0, Reason::OneOutcome)
    }

    fn check_varies(&self) -> Attempt<()> {
        self.check()?;
        let (low, high) = (self.x[0], self.x[self.x.len() - 1]);
        let least = if self.link == Link::Identity { 1e-13 * low.abs().max(1e-80) } else { 1e-9 };
        require(high - low > least, Reason::ConstantPredictions)
    }

    fn fit(&self, basis: Basis, runner: Runner) -> Result<Attempt<Fit>> {
        let cases = &self.ranked.cases;
        if let Some(follow_up) = self.follow_up {
            return cox::fit(self, follow_up, basis, runner);
        }
        let start = self.is_simulated.then(|| (basis.identity(), 0.1));
        let mut fit = attempt!(self.points().fit(basis, start, runner)?);
        if self.with_errors && (!cases.is_simple() || self.link == Link::Identity) {
            self.points().make_robust(&mut fit, cases, self.rows.start, runner)?;
        }
        Ok(Ok(fit))
    }

    /// An intercept, with the predictions as an offset.
    pub fn offset(&self, runner: Runner) -> Result<Attempt<Fit>> {
        attempt!(self.check());
        self.fit(Basis::Offset, runner)
    }

    pub fn line(&self, runner: Runner) -> Result<Attempt<Fit>> {
        attempt!(self.check_varies());
        // Quantiles, so that counts give just what repeated rows give.
        let examples = (0..=16).map(|k| self.quantile(f64::from(k) / 16.0));
        self.fit(attempt!(Basis::line(examples).ok_or(Reason::ConstantPredictions)), runner)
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

    /// Each degree of freedom needs five cases of the rarer outcome.
    pub fn bearable_df(&self, df: usize) -> usize {
        df.min((self.informative / 5.0) as usize).max(1)
    }

    /// The spline with the most degrees of freedom, up to `df`, whose likelihood has a maximum.
    pub fn spline(&self, df: usize, runner: Runner) -> Result<Attempt<Fit>> {
        attempt!(self.check_varies());
        let mut fit = Err(Reason::ConstantPredictions);
        for df in (1..=self.bearable_df(df)).rev() {
            if let Some(basis) = self.spline_basis(df) {
                fit = self.fit(basis, runner)?;
            }
            if fit.is_ok() {
                break;
            }
        }
        Ok(fit)
    }
}

impl Fit {
    /// The slope of a fitted line, and its standard error.
    pub fn slope(&self) -> (f64, f64) {
        let Basis::Line { spread, .. } = self.basis else { panic!("not a line") };
        self.contrast(ndarray::aview1(&[0.0, 1.0 / spread]))
    }
}
