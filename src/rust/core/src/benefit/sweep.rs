//! Net benefit with clusters or censoring. The values come from tallies, and each pass over the
//! cases gives the errors at many thresholds.

use super::{treat_all, Benefit, Thresholds};
use crate::inference::Precision;
use crate::math::plus;
use crate::metrics::means::{within_treated, Mean, Means};
use crate::metrics::scores::Score;
use crate::metrics::{Estimate, Request};
use crate::observed::Observed;
use crate::runner::vectorized;
use crate::variance::Shares;
use crate::{memory, Result, Runner};

const AT_ONCE: usize = 16;

/// `rate` is that of the events. Their follow-up must be complete.
pub fn points(
    observed: &Observed,
    thresholds: &Thresholds,
    rate: f64,
    runner: Runner,
) -> Result<Vec<Benefit>> {
    let (cases, request) = (&observed.cases, Request::of_net_benefit(0.0));
    let (p, y) = (cases.predictions(), observed.outcomes());
    // The mass, and that which the known non-events and events stand for.
    let (mut treated, mut squares) = (memory::filled([0.0; 3], thresholds.values.len())?, 0.0);
    for row in 0..cases.len() {
        let (mass, share) = (cases.mass(row), observed.stands_for(row));
        let tally = &mut treated[thresholds.passed_by(p[row])];
        *tally = plus(*tally, [mass, mass * share * (1.0 - y[row]), mass * share * y[row]]);
        squares += mass * share * cases.weight(row) * share;
    }
    (1..treated.len()).rev().for_each(|k| treated[k - 1] = plus(treated[k - 1], treated[k]));
    let (mass, known) = (treated[0][0], treated[0][1] + treated[0][2]);

    let means = Means::of_cases(observed, &request);
    let (sums, size) = (means.sums(Score::NetBenefit, runner)?, known / squares * known);
    let shares = Shares::new(cases, |row| observed.stands_for(row))?;
    let batches = thresholds.all().chunks(AT_ONCE).zip(treated[1..].chunks(AT_ONCE));
    let batches = runner.each(batches, |(thresholds, treated)| {
        let mut batch = Batch::default();
        for (k, (&threshold, [_, others, events])) in thresholds.iter().zip(treated).enumerate() {
            let odds = threshold / (1.0 - threshold);
            (batch.thresholds[k], batch.odds[k]) = (threshold, odds);
            batch.values[k] = events / known - odds * (others / known);
        }
        let precisions = batch.precisions(observed, &shares, known)?;
        let point = |(k, precision): (usize, Precision)| {
            let (threshold, treated) = (thresholds[k], treated[k][0] / mass);
            let value = match observed.follow_up {
                Some(_) => within_treated(batch.values[k], threshold, treated),
                None => batch.values[k],
            };
            let mean = Mean { value, sums, precision: means.guarded(precision), size };
            let estimate = Estimate::new(value, f64::NAN, means.law_of_benefit(threshold, &mean));
            let treat_all = treat_all(rate, threshold);
            Benefit { threshold, net_benefit: Ok(estimate), treat_all, treated }
        };
        memory::collect((0..thresholds.len()).zip(precisions).map(point))
    })?;
    let mut points = memory::with_capacity(thresholds.all().len())?;
    points.extend(batches.into_iter().flatten());
    Ok(points)
}

#[derive(Default)]
struct Batch {
    thresholds: [f64; AT_ONCE],
    odds: [f64; AT_ONCE],
    values: [f64; AT_ONCE],
}

impl Batch {
    /// What a case with this `share` of the weight adds to each net benefit's error.
    #[inline(always)]
    fn terms(&self, p: f64, y: f64, share: f64) -> [f64; AT_ONCE] {
        let mut terms = [0.0; AT_ONCE];
        for (k, term) in terms.iter_mut().enumerate() {
            let if_treated = y - (1.0 - y) * self.odds[k];
            let score = if p >= self.thresholds[k] { if_treated } else { 0.0 };
            *term = share * (score - self.values[k]);
        }
        terms
    }

    fn precisions(
        &self,
        observed: &Observed,
        shares: &Shares,
        known: f64,
    ) -> Result<[Precision; AT_ONCE]> {
        let (cases, mut influences) = (&observed.cases, shares.influences()?);
        let (p, y, unit) = (cases.predictions(), observed.outcomes(), 1.0 / known);
        Ok(vectorized(
            #[inline(always)]
            || {
                if let Some(follow_up) = &observed.follow_up {
                    let weights = follow_up.weights();
                    follow_up.visit_influences(
                        cases,
                        #[inline(always)]
                        |row| self.terms(p[row], y[row], weights[row] * unit),
                        #[inline(always)]
                        |row, own| influences.add(row, own),
                    );
                } else {
                    for row in 0..cases.len() {
                        influences.add(row, &self.terms(p[row], y[row], unit));
                    }
                }
                influences.finish()
            },
        ))
    }
}
