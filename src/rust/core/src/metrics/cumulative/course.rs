//! The rows in the order in which their residuals are summed, and where the sum is read.

use std::borrow::Cow;
use std::ops::Range;

use super::drift::Reading;
use super::path::Path;
use super::track::Track;
use super::walk::{Totals, Walk};
use crate::data::Cases;
use crate::failure::{require, Attempt, Reason};
use crate::inference::Structure;
use crate::math::plus;
use crate::moments::Moments;
use crate::observed::Observed;
use crate::ranked::Ranked;
use crate::strips::Strips;
use crate::survival::FollowUp;
use crate::table::Setting;
use crate::{memory, sort, Result, Runner};

/// Censoring gets a baseline in up to so many stretches, with about so many cases in each that
/// reach the horizon.
const FOLLOWED_STRETCHES: f64 = 50.0;
const REACHING_PER_STRETCH: f64 = 40.0;
/// With fewer of those, a stretch's weights rest on next to nothing.
const FEWEST_REACHING: f64 = 3.0;

/// A survey is asked for the covariance of so many stretches.
pub const SURVEY_STRETCHES: usize = 25;

pub struct Course<'a> {
    pub observed: &'a Observed<'a>,
    /// Given if the order is that of the predictions.
    pub ranked: Option<&'a Ranked<'a>>,
    /// The sum is read where these change.
    keys: Cow<'a, [f64]>,
    /// In place of the weights of the whole sample's follow-up.
    refollowed: Option<Vec<f64>>,
    /// The cases in stretches whose follow-up ends before the horizon. They add nothing.
    unfollowed: f64,
}

/// The cases in order of `along`, if they have it.
pub fn reorder<'a>(cases: &Cases<'a>, runner: Runner) -> Result<Option<Observed<'a>>> {
    let in_order = |along| Observed::new(cases.take(&sort::order(along, runner)?, runner)?, runner);
    cases.fields.along.as_deref().map(in_order).transpose()
}

impl<'a> Course<'a> {
    /// Read after every run of equal predictions.
    pub fn by_ties(ranked: &'a Ranked<'a>) -> Self {
        let keys = ranked.cases.as_given().into();
        Course { observed: ranked, ranked: Some(ranked), keys, refollowed: None, unfollowed: 0.0 }
    }

    /// The same, but a stratified sample is read only where its covariance is known.
    pub fn by_prediction(ranked: &'a Ranked<'a>) -> Result<Self> {
        let mut course = Course::by_ties(ranked);
        if ranked.cases.design().structure == Structure::Stratified {
            let ends = ranked.stretch_ends(SURVEY_STRETCHES);
            let stretch = |row| ends.partition_point(|&end| end <= row) as f64;
            course.keys = memory::collect((0..ranked.len()).map(stretch))?.into();
        }
        Ok(course)
    }

    /// Of what [`reorder`] gave.
    pub fn along(observed: &'a Observed<'a>, runner: Runner) -> Result<Self> {
        let keys = Cow::Borrowed(&observed.cases.fields.key()[..]);
        let mut course = Course { observed, ranked: None, keys, refollowed: None, unfollowed: 0.0 };
        if let Some((at, whole)) =
            observed.cases.outcome.survival().zip(observed.follow_up.as_ref())
        {
            let count =
                (whole.followed.at_risk / REACHING_PER_STRETCH).clamp(2.0, FOLLOWED_STRETCHES);
            course.refollow(at.horizon, count as usize, runner)?;
        }
        Ok(course)
    }

    /// Recent cases are censored sooner, so that more of those that are known had the event. Each
    /// stretch therefore stands for itself, as a bin does, and is read only at its end.
    fn refollow(&mut self, horizon: f64, count: usize, runner: Runner) -> Result<()> {
        let cases = &self.observed.cases;
        let (mut weights, mut keys) =
            (memory::filled(0.0, cases.len())?, memory::collect(self.keys.iter().copied())?);
        for rows in self.stretches(count)? {
            let own = cases.take(&memory::collect(rows.start as u32..rows.end as u32)?, runner)?;
            let follow_up = FollowUp::new(&own, horizon, runner)?;
            let is_whole = follow_up.weights().iter().all(|&weight| weight > 0.0);
            let reaches =
                follow_up.check().is_ok() && follow_up.followed.at_risk >= FEWEST_REACHING;
            if is_whole || reaches {
                weights[rows.clone()].copy_from_slice(follow_up.weights());
            } else {
                self.unfollowed += own.total_count();
            }
            if !is_whole {
                keys[rows.clone()].fill(self.keys[rows.end - 1]);
            }
        }
        (self.keys, self.refollowed) = (keys.into(), Some(weights));
        Ok(())
    }

    pub fn cases(&self) -> &'a Cases<'a> {
        &self.observed.cases
    }

    /// How many cases' outcomes one case stands for.
    #[inline(always)]
    pub fn stands_for(&self, row: usize) -> f64 {
        self.refollowed.as_ref().map_or_else(|| self.observed.stands_for(row), |own| own[row])
    }

    /// Gives each row's y − p, for all the outcomes that it stands for.
    #[inline(always)]
    pub fn residuals(&self) -> impl Fn(usize) -> f64 + '_ {
        let (y, p) = (self.observed.outcomes(), self.cases().predictions());
        move |row| self.stands_for(row) * (y[row] - p[row])
    }

    /// Each row's influence on the sum over these `rows`.
    pub fn influences(&self, rows: &Range<usize>) -> Result<Vec<f64>> {
        let (y, p) = (self.observed.outcomes(), self.cases().predictions());
        let term = |row| if rows.contains(&row) { y[row] - p[row] } else { 0.0 };
        match &self.refollowed {
            Some(own) => memory::collect((0..y.len()).map(|row| own[row] * term(row))),
            None => self.observed.influences(term),
        }
    }
}

impl Track for Course<'_> {
    fn setting(&self) -> Setting {
        let (outcome, design) = (self.cases().outcome, self.cases().design());
        Setting { outcome, design, binned_on_prediction: self.ranked.is_some(), details: true }
    }

    fn total_count(&self) -> f64 {
        self.cases().total_count()
    }

    fn total_mass(&self) -> f64 {
        self.cases().total_mass()
    }

    fn unfollowed(&self) -> f64 {
        self.unfollowed
    }

    fn check_followed(&self) -> Attempt<()> {
        require(self.unfollowed < self.total_count(), Reason::ShortFollowUp)
    }

    fn weighting_moments(&self) -> Moments {
        self.cases().weighting_moments(self.observed.outcomes())
    }

    fn extent(&self) -> [f64; 2] {
        let places = self.cases().fields.key();
        [places[0], places[places.len() - 1]]
    }

    #[inline(always)]
    fn runs(&self) -> impl Iterator<Item = Range<usize>> {
        let mut end = 0;
        self.keys.chunk_by(|a, b| a == b).map(move |run| {
            end += run.len();
            end - run.len()..end
        })
    }

    #[inline(always)]
    fn count(&self, row: usize) -> f64 {
        self.cases().count(row)
    }

    #[inline(always)]
    fn expected(&self, row: usize) -> [f64; 2] {
        let p = self.cases().predictions()[row];
        [p, p * p].map(|power| self.count(row) * power)
    }

    #[inline(always)]
    fn square(&self, row: usize) -> f64 {
        self.count(row) * (self.cases().weight(row) * self.residuals()(row)).powi(2)
    }

    fn walk(&self) -> Walk {
        let (cases, residual_of) = (self.cases(), self.residuals());
        let (y, p, is_binomial) =
            (self.observed.outcomes(), cases.predictions(), cases.is_binomial());
        let (weighting, is_events) = (self.observed.weighting(), cases.outcome.is_bernoulli());
        let (mut all, sampling) = (Totals::default(), cases.sampling_weight());
        let path = Path::new(self.runs().map(|run| {
            let (mut step, mut variance) = (0.0, 0.0);
            for row in run {
                let (count, chance) = (cases.count(row), p[row] * (1.0 - p[row]));
                if is_binomial {
                    (step, variance) =
                        (step + count * (y[row] - p[row]), variance + count * chance);
                    continue;
                }
                let (weight, own) = (cases.weight(row), residual_of(row));
                let (mass, residual) = (count * weight, weight * own);
                step += count * residual;
                variance += count * residual * residual;
                all.cubes += count * residual * residual * residual;
                let (sampled, total) = (sampling(row), residual / sampling(row));
                all.weights = plus(all.weights, [mass, mass * sampled, mass * sampled * sampled]);
                all.powers = plus(all.powers, [mass * own * total, mass * own * total * total]);
                if is_events {
                    all.implied += mass * chance * weighting.typical(weight).at(p[row]);
                }
            }
            all.squares += variance;
            all.roughness += variance * variance.sqrt();
            step
        }));
        Walk::new(path, all, cases.outcome, weighting)
    }

    fn readings(&self) -> impl Iterator<Item = Reading> {
        let (cases, residual) = (self.cases(), self.residuals());
        let (places, mut last) = (cases.fields.key(), Reading::default());
        self.runs().map(move |run| {
            let before = last.mass;
            for row in run.clone() {
                last.cases += cases.count(row);
                last.mass += cases.mass(row) * self.stands_for(row);
                last.sum += cases.mass(row) * residual(row);
            }
            (last.place, last.next) = (places[run.end - 1], places[run.end.min(places.len() - 1)]);
            last.is_known = self.unfollowed == 0.0 || last.mass > before;
            last
        })
    }

    fn strips(&self, count: usize) -> Result<Option<Strips>> {
        self.ranked.map_or(Ok(None), |ranked| Strips::new(ranked, count))
    }
}
