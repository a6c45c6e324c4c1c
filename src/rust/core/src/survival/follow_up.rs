//! The order of times, and the weights by which cases whose outcome is known stand in for the
//! censored: the inverse of the chance of still being followed.
//!
//! A case with relative hazard of censoring r is still followed at time t with chance
//! exp(−r Λ(t)). Where a share f of the hazard at risk is censored, and those cases have mean
//! relative hazard r̄, Λ steps up by −ln(1 − f) / r̄ (Kalbfleisch and Prentice). With every r equal
//! the weighted share of events is just the estimate of Kaplan and Meier, or of Aalen and Johansen.
//! Each stratum has its own Λ.

use super::strata::{self, Tally};
use super::{Status, Steps, EVENT};
use crate::data::profile::smaller;
use crate::data::Cases;
use crate::design::weights::TypicalWeights;
use crate::failure::{require, Attempt, Reason};
use crate::runner::vectorized;
use crate::{math, memory, sort, Result, Runner};

/// Numbers of cases.
#[derive(Clone, Copy, Debug, Default)]
pub struct Followed {
    /// With the event by the horizon.
    pub events: f64,
    /// Still followed at the horizon.
    pub at_risk: f64,
    /// With a known state at the horizon.
    pub known: f64,
}

/// What the censoring of a stratum's cases at one time does. All are zero for a case with an event.
#[derive(Clone, Copy, Default)]
struct Step {
    /// One over the weighted relative hazard of the cases that could have been censored then.
    per_at_risk: f64,
    /// The rise in Λ, and what one more unit of hazard at risk would take from it. Only the last of
    /// the cases has these.
    rise: f64,
    dilution: f64,
}

impl Step {
    /// For cases of this `mass` and hazard `censored`, when the hazard `later` is still followed.
    #[inline(always)]
    fn new([mass, censored, later]: [f64; 3]) -> Self {
        let given = |total: f64, value: f64| if total > 0.0 { value } else { 0.0 };
        let per_at_risk = 1.0 / (later + censored);
        Step {
            per_at_risk: given(censored, per_at_risk),
            rise: given(mass, math::ln_1p(censored / later) * mass / censored),
            dilution: given(mass, mass * per_at_risk / later),
        }
    }
}

pub struct FollowUp {
    /// The rows whose follow-up ends by the horizon, in order of time, and events first. A case
    /// censored just at the horizon was seen to reach it, so is not among them.
    pub(super) early: Vec<(f64, (u32, Status))>,
    /// The rows that reach the horizon free of any event.
    pub(super) late: Vec<u32>,
    /// Of each row, or none if there is only one.
    strata: Vec<u8>,
    /// For each case of `early`.
    steps: Vec<Step>,
    /// Whether some case is followed to the horizon, or all have had an event.
    is_complete: bool,
    outcomes: Vec<f64>,
    weights: Vec<f64>,
    /// The weight of a typical case at the last event, and at the horizon.
    last_weights: [f64; 2],
    mass: f64,
    pub followed: Followed,
}

/// How near two times must be to count as one. It is the tolerance of `survival::survfit()`, but
/// does not swallow times that are all tiny.
fn tolerance(cases: &Cases) -> f64 {
    let [total] = cases.sums([cases.times(); 2], |count, _, [time, _]| [count * time]);
    let mean = total / cases.total_count();
    f64::EPSILON.sqrt() * mean.max((1e4 * mean).min(1.0))
}

#[inline(always)]
fn relative_hazard(cases: &Cases, row: u32) -> f64 {
    cases.fields.censoring.as_ref().map_or(1.0, |hazards| hazards[row as usize])
}

impl FollowUp {
    pub fn new(cases: &Cases, horizon: f64, runner: Runner) -> Result<Self> {
        let mut follow_up = FollowUp::in_order(cases, horizon, runner)?;
        follow_up.stratify(cases)?;
        follow_up.find_steps(cases)?;
        follow_up.weigh(cases);
        Ok(follow_up)
    }

    fn in_order(cases: &Cases, horizon: f64, runner: Runner) -> Result<Self> {
        let (times, statuses, len) = (cases.times(), cases.outcomes(), cases.len());
        // One wild time must not blur the others.
        let tolerance = tolerance(cases).min(1e-5 * horizon);
        let mut early = memory::filled((0.0, (0, 0)), len + 1)?;
        let mut late = memory::filled(0, len + 1)?;
        let (mut n_early, mut n_late) = (0, 0);
        let (reached, passed) = (horizon - tolerance, horizon + tolerance);
        for row in 0..len {
            let (time, status) = (times[row], statuses[row] as Status);
            let is_early = (time < reached) | ((time <= passed) & (status > 0));
            (early[n_early], late[n_late]) = ((time, (row as u32, status)), row as u32);
            n_early += usize::from(is_early);
            n_late += usize::from(!is_early);
        }
        let flag = |holds: bool| if holds { 1.0 } else { 0.0 };
        let outcome =
            |time: f64, status: f64| flag((time <= passed) & (status == f64::from(EVENT)));
        let [events, at_risk, known] = cases.sums([times, statuses], |count, _, [time, status]| {
            let known = flag((time >= reached) | (status > 0.0));
            [count * outcome(time, status), count * flag(time >= reached), count * known]
        });
        late.truncate(n_late);
        let mut early = sort::sorted(n_early, |i| early[i], runner)?;
        for i in 1..early.len() {
            if early[i].0 - early[i - 1].0 <= tolerance {
                early[i].0 = early[i - 1].0;
            }
        }
        for tied in early.chunk_by_mut(|a, b| a.0 == b.0).filter(|tied| tied.len() > 1) {
            tied.sort_unstable_by_key(|item| item.1 .1 == 0);
        }
        Ok(FollowUp {
            early,
            late,
            strata: Vec::new(),
            steps: Vec::new(),
            is_complete: true,
            outcomes: memory::collect(times.iter().zip(statuses).map(|(&t, &s)| outcome(t, s)))?,
            weights: memory::filled(0.0, len)?,
            last_weights: [1.0; 2],
            mass: cases.total_mass(),
            followed: Followed { events, at_risk, known },
        })
    }

    fn stratify(&mut self, cases: &Cases) -> Result<()> {
        let Some(narrow) = cases.fields.stratum.as_deref() else { return Ok(()) };
        let mut tallies = [Tally::default(); strata::MOST];
        for &(_, (row, status)) in &self.early {
            let row = row as usize;
            tallies[narrow[row] as usize].censored += f64::from(status == 0) * cases.count(row);
        }
        for row in self.late.iter().map(|&row| row as usize) {
            tallies[narrow[row] as usize].reached += cases.count(row);
        }
        let joined = strata::join(&tallies);
        self.strata = memory::collect(narrow.iter().map(|&narrow| joined[narrow as usize]))?;
        Ok(())
    }

    #[inline(always)]
    fn stratum(&self, row: u32) -> usize {
        self.strata.get(row as usize).map_or(0, |&stratum| stratum.into())
    }

    #[inline(always)]
    fn add_by_stratum(
        &self,
        totals: &mut [f64; strata::MOST],
        rows: impl Iterator<Item = u32>,
        value: impl Fn(u32) -> f64,
    ) {
        // One total stays in a register.
        if self.strata.is_empty() {
            totals[0] += rows.map(value).sum::<f64>();
        } else {
            rows.for_each(|row| totals[self.stratum(row)] += value(row));
        }
    }

    /// Summing from the last time back leaves a share of exactly 1 where all who remain are censored.
    fn find_steps(&mut self, cases: &Cases) -> Result<()> {
        let hazard = |row: u32| cases.mass(row as usize) * relative_hazard(cases, row);
        let mut later = [0.0; strata::MOST];
        self.add_by_stratum(&mut later, self.late.iter().copied(), hazard);
        // The mass and the hazard of each stratum's cases that are censored at one time.
        let mut leaving = [[0.0; 2]; strata::MOST];
        let mut found = memory::with_capacity(self.early.len())?;
        for tied in self.early.chunk_by(|a, b| a.0 == b.0).rev() {
            let own = |&(_, (row, status)): &(f64, (u32, Status))| {
                let censored = f64::from(u8::from(status == 0));
                (self.stratum(row), [censored * cases.mass(row as usize), censored * hazard(row)])
            };
            if let [alone] = tied {
                let (stratum, [mass, censored]) = own(alone);
                found.push([mass, censored, later[stratum]]);
                later[stratum] += hazard(alone.1 .0);
                continue;
            }
            for (stratum, own) in tied.iter().map(own) {
                leaving[stratum] = math::plus(leaving[stratum], own);
            }
            found.extend(tied.iter().rev().map(own).map(|(stratum, [own, _])| {
                let [mass, censored] = &mut leaving[stratum];
                let is_censored = own > 0.0;
                if is_censored {
                    [std::mem::take(mass), *censored, later[stratum]]
                } else {
                    [0.0; 3]
                }
            }));
            for &(_, (row, _)) in tied {
                later[self.stratum(row)] += hazard(row);
                leaving[self.stratum(row)] = [0.0; 2];
            }
        }
        self.steps = memory::filled(Step::default(), found.len())?;
        vectorized(
            #[inline(always)]
            || {
                for (step, &sums) in self.steps.iter_mut().zip(found.iter().rev()) {
                    *step = Step::new(sums);
                }
            },
        );
        Ok(())
    }

    /// Calls `visit(row, status, Λ just before)` for each case of `early`, and returns each Λ at the
    /// end.
    #[inline(always)]
    fn sweep(&self, mut visit: impl FnMut(u32, Status, f64)) -> [f64; strata::MOST] {
        let mut cumulative = [0.0; strata::MOST];
        for (&(_, (row, status)), step) in self.early.iter().zip(&self.steps) {
            visit(row, status, cumulative[self.stratum(row)]);
            cumulative[self.stratum(row)] += step.rise;
        }
        cumulative
    }

    /// A known case's weight is exp(r Λ), with Λ from just before its follow-up ends.
    fn weigh(&mut self, cases: &Cases) {
        let mut weights = std::mem::take(&mut self.weights);
        // The logarithms come first, and a negative one marks a censored case.
        let at_horizon = self.sweep(|row, status, cumulative| {
            let logs = [-1.0, relative_hazard(cases, row) * cumulative];
            weights[row as usize] = logs[usize::from(status > 0)];
        });
        self.is_complete = at_horizon.iter().all(|cumulative| cumulative.is_finite());
        for &row in &self.late {
            weights[row as usize] = relative_hazard(cases, row) * at_horizon[self.stratum(row)];
        }
        vectorized(
            #[inline(always)]
            || {
                for log in &mut weights {
                    let weight = math::exp(smaller(*log, 200.0));
                    *log = if *log < 0.0 { 0.0 } else { weight };
                }
            },
        );
        // The known cases stand for the whole sample, and no more.
        let [total] = cases.sums([&weights; 2], |count, weight, [own, _]| [count * weight * own]);
        let scale = self.mass / total;
        // Of tied cases the heaviest counts, so that the order of the rows does not.
        let last = |counts: fn(Status) -> bool| {
            let heaviest = |tied: &[(f64, (u32, Status))]| {
                let counted = tied.iter().filter(|item| counts(item.1 .1));
                counted.map(|item| weights[item.1 .0 as usize]).reduce(f64::max)
            };
            self.early.chunk_by(|a, b| a.0 == b.0).rev().find_map(heaviest).unwrap_or(1.0)
        };
        let [late_mass, late_total] = self.late.iter().fold([0.0; 2], |sums, &row| {
            let mass = cases.mass(row as usize);
            math::plus(sums, [mass, mass * weights[row as usize]])
        });
        let typical_late =
            if late_mass > 0.0 { late_total / late_mass } else { last(|status| status > 0) };
        self.last_weights = [last(|status| status == EVENT) * scale, typical_late * scale];
        weights.iter_mut().for_each(|weight| *weight *= scale);
        self.weights = weights;
    }

    /// Fails where follow-up ends, censored, before the horizon.
    pub fn check(&self) -> Attempt<()> {
        require(self.is_complete, Reason::ShortFollowUp)
    }

    /// 1 for the event by the horizon, otherwise 0.
    pub fn outcomes(&self) -> &[f64] {
        &self.outcomes
    }

    /// 0 for a case censored before the horizon.
    pub fn weights(&self) -> &[f64] {
        &self.weights
    }

    /// For each case of `early`, the baseline chance of being followed until just before its time.
    pub(super) fn chances(&self) -> Result<Vec<f64>> {
        let mut chances = memory::with_capacity(self.early.len())?;
        self.sweep(|_, _, cumulative| chances.push((-cumulative).exp()));
        Ok(chances)
    }

    /// The risk by the horizon.
    pub fn risk(&self, cases: &Cases) -> f64 {
        let [events, mass] = cases
            .sums([&self.weights, &self.outcomes], |count, weight, [own, y]| {
                [count * weight * own * y, count * weight * own]
            });
        events / mass
    }

    /// Each case's influence on that `risk`.
    pub fn influences_on_risk(&self, cases: &Cases, risk: f64) -> Result<Vec<f64>> {
        let per_mass = 1.0 / self.mass;
        self.influences(cases, |row| (self.outcomes[row] - risk) * per_mass)
    }

    /// How far one more case could move the risk, given the sampling weights that it might have.
    pub fn steps(&self, typical: TypicalWeights) -> Steps {
        let [at_last_event, at_horizon] = self.last_weights.map(|weight| weight / self.mass);
        Steps { down: at_last_event * typical.non_event, up: at_horizon * typical.event }
    }

    /// Each case's influence on the total of `term` over the known outcomes, with these weights. It
    /// is the case's own weighted term, and what the case does to the others' weights through Λ.
    /// The relative hazards are taken as given, which can only overstate the variance.
    pub fn influences(&self, cases: &Cases, term: impl Fn(usize) -> f64) -> Result<Vec<f64>> {
        let own =
            |(row, &weight): (usize, &f64)| [0.0, weight * term(row)][usize::from(weight > 0.0)];
        let mut terms = memory::collect(self.weights.iter().enumerate().map(own))?;
        // What a unit step in Λ adds to the total through a case that is followed past the step.
        let gain = |terms: &[f64], row: u32| {
            cases.mass(row as usize) * relative_hazard(cases, row) * terms[row as usize]
        };
        let (mut later, mut for_being_followed) = ([0.0; strata::MOST], [0.0; strata::MOST]);
        self.add_by_stratum(&mut later, 0..cases.len() as u32, |row| gain(&terms, row));
        for (&(_, (row, _)), step) in self.early.iter().zip(&self.steps) {
            let stratum = self.stratum(row);
            later[stratum] -= gain(&terms, row);
            terms[row as usize] += later[stratum] * step.per_at_risk
                + relative_hazard(cases, row) * for_being_followed[stratum];
            for_being_followed[stratum] -= later[stratum] * step.dilution;
        }
        for &row in &self.late {
            terms[row as usize] +=
                relative_hazard(cases, row) * for_being_followed[self.stratum(row)];
        }
        Ok(terms)
    }
}
