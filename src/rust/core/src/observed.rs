//! Cases with what is known of their outcomes. A censored outcome becomes a weighted event, so that
//! whatever works for events works for it.

use crate::data::Cases;
use crate::failure::Attempt;
use crate::inference::weights::Weighting;
use crate::outcome::Outcome;
use crate::survival::FollowUp;
use crate::{memory, Result, Runner};

pub struct Observed<'a> {
    pub cases: Cases<'a>,
    pub follow_up: Option<FollowUp>,
    /// Only with weights: otherwise they are the counts.
    masses: Option<Vec<f64>>,
    known_masses: Option<Vec<f64>>,
}

impl<'a> Observed<'a> {
    pub fn new(cases: Cases<'a>, runner: Runner) -> Result<Self> {
        let follow_up =
            cases.outcome.survival().map(|at| FollowUp::new(&cases, at.horizon, runner));
        let follow_up = follow_up.transpose()?;
        let each_mass = || (0..cases.len()).map(|row| cases.mass(row));
        let masses =
            cases.fields.weight.is_some().then(|| memory::collect(each_mass())).transpose()?;
        let known = |follow_up: &FollowUp| {
            memory::collect(
                each_mass().zip(follow_up.weights()).map(|(mass, weight)| mass * weight),
            )
        };
        let known_masses = follow_up.as_ref().map(known).transpose()?;
        Ok(Observed { cases, follow_up, masses, known_masses })
    }

    pub fn len(&self) -> usize {
        self.cases.len()
    }

    pub fn is_empty(&self) -> bool {
        self.cases.is_empty()
    }

    /// Fails if censoring leaves the outcomes unknown.
    pub fn check_followed(&self) -> Attempt<()> {
        self.follow_up.as_ref().map_or(Ok(()), FollowUp::check)
    }

    /// With censoring, 1 for the event by the horizon and otherwise 0.
    pub fn outcomes(&self) -> &[f64] {
        self.follow_up.as_ref().map_or(self.cases.outcomes(), FollowUp::outcomes)
    }

    /// Each row's count times its weight; `None` where all are 1.
    pub fn masses(&self) -> Option<&[f64]> {
        self.masses.as_deref().or(self.cases.fields.count.as_deref())
    }

    /// The masses for sums over outcomes, in which the known cases stand in for the censored.
    pub fn known_masses(&self) -> Option<&[f64]> {
        self.known_masses.as_deref().or(self.masses())
    }

    /// How many cases' outcomes one case stands for.
    #[inline(always)]
    pub fn stands_for(&self, row: usize) -> f64 {
        self.follow_up.as_ref().map_or(1.0, |follow_up| follow_up.weights()[row])
    }

    /// Each row's influence on a weighted total of `term` over the outcomes.
    pub fn influences(&self, term: impl Fn(usize) -> f64) -> Result<Vec<f64>> {
        match &self.follow_up {
            Some(follow_up) => follow_up.influences(&self.cases, term),
            None => memory::collect((0..self.len()).map(term)),
        }
    }

    /// The cases predicted as exactly 0 or 1, and those of them whose outcome was then impossible.
    pub fn certain(&self) -> [f64; 2] {
        let (y, p, mut found) = (self.outcomes(), self.cases.predictions(), [0.0; 2]);
        let is_certain = |&row: &usize| p[row] == 0.0 || p[row] == 1.0;
        let can_be = !self.cases.outcome.is_real() && self.cases.fields.logit.is_none();
        for row in (0..p.len()).filter(|_| can_be).filter(is_certain) {
            let is_refuted = self.stands_for(row) > 0.0 && y[row] != p[row];
            found[0] += self.cases.count(row);
            found[1] += if is_refuted { self.cases.count(row) } else { 0.0 };
        }
        found
    }

    /// The same cases, as events whose weights allow for any censoring.
    pub fn as_events(&self) -> Result<Cases<'_>> {
        let mut cases = self.cases.borrowed();
        if self.follow_up.is_some() {
            let weights = (0..self.len()).map(|row| cases.weight(row) * self.stands_for(row));
            cases.fields.weight = Some(memory::collect(weights)?.into());
            (cases.outcome, cases.fields.outcome) = (Outcome::EVENTS, Some(self.outcomes().into()));
        }
        Ok(cases)
    }

    /// The cases that had the event, the total of counts, or NaN for any other number.
    pub fn events(&self) -> f64 {
        if self.cases.outcome.is_count() {
            return self.cases.unweighted_total().round();
        }
        if self.cases.outcome.is_real() {
            return f64::NAN;
        }
        self.cases.sums([self.outcomes(); 2], |count, _, [y, _]| [count * y])[0]
    }

    pub fn weighting(&self) -> Weighting {
        if self.cases.sampling_weights().is_none() {
            return Weighting::Unweighted;
        }
        Weighting::of(&self.cases.weighting_moments(self.outcomes()))
    }
}
