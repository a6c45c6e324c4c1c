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
use crate::data::Cases;
use crate::design::weights::TypicalWeights;
use crate::failure::{require, Attempt, Reason};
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

/// A time at which some cases of a stratum are censored.
struct Censored {
    stratum: usize,
    /// The position in `early` after that time's last case.
    end: usize,
    /// The weighted relative hazard of the cases that could have been censored then.
    at_risk: f64,
    /// The step in Λ, and what one more unit of hazard at risk would take from it.
    step: f64,
    dilution: f64,
}

pub struct FollowUp {
    /// The rows whose follow-up ends by the horizon, in order of time. A case censored just at the
    /// horizon was seen to reach it, so is not among them.
    pub(super) early: Vec<(f64, (u32, Status))>,
    /// The rows that reach the horizon free of any event.
    pub(super) late: Vec<u32>,
    /// Of each row, or none if there is only one.
    strata: Vec<u8>,
    censored: Vec<Censored>,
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
    let total: f64 = cases.times().iter().enumerate().map(|(row, t)| cases.count(row) * t).sum();
    let mean = total / cases.total_count();
    f64::EPSILON.sqrt() * mean.max((1e4 * mean).min(1.0))
}

fn relative_hazard(cases: &Cases, row: u32) -> f64 {
    cases.fields.censoring.as_ref().map_or(1.0, |hazards| hazards[row as usize])
}

impl FollowUp {
    pub fn new(cases: &Cases, horizon: f64, runner: Runner) -> Result<Self> {
        let mut follow_up = FollowUp::in_order(cases, horizon, runner)?;
        follow_up.stratify(cases)?;
        follow_up.find_censorings(cases)?;
        follow_up.weigh(cases);
        Ok(follow_up)
    }

    fn in_order(cases: &Cases, horizon: f64, runner: Runner) -> Result<Self> {
        let (times, statuses, len) = (cases.times(), cases.outcomes(), cases.len());
        // One wild time must not blur the others.
        let tolerance = tolerance(cases).min(1e-5 * horizon);
        let mut early = memory::filled((0.0, (0, 0)), len + 1)?;
        let mut late = memory::filled(0, len + 1)?;
        let (mut n_early, mut n_late, mut followed) = (0, 0, Followed::default());
        for row in 0..len {
            let (time, status) = (times[row], statuses[row] as Status);
            let reaches = time >= horizon - tolerance;
            let is_early = !reaches | ((time <= horizon + tolerance) & (status > 0));
            (early[n_early], late[n_late]) = ((time, (row as u32, status)), row as u32);
            n_early += usize::from(is_early);
            n_late += usize::from(!is_early);
            let count = |counts: bool| f64::from(u8::from(counts)) * cases.count(row);
            followed.events += count(is_early & (status == EVENT));
            followed.at_risk += count(reaches);
            followed.known += count(reaches | (status > 0));
        }
        late.truncate(n_late);
        let mut early = sort::sorted(n_early, |i| early[i], runner)?;
        for i in 1..early.len() {
            if early[i].0 - early[i - 1].0 <= tolerance {
                early[i].0 = early[i - 1].0;
            }
        }
        Ok(FollowUp {
            early,
            late,
            strata: Vec::new(),
            censored: Vec::new(),
            outcomes: memory::filled(0.0, len)?,
            weights: memory::filled(0.0, len)?,
            last_weights: [1.0; 2],
            mass: cases.total_mass(),
            followed,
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

    /// At a tied time, events come first. Summing from the last time back leaves a share of exactly
    /// 1 where all who remain are censored.
    fn find_censorings(&mut self, cases: &Cases) -> Result<()> {
        let hazard = |row: u32| cases.mass(row as usize) * relative_hazard(cases, row);
        let (mut later, mut found) = ([0.0; strata::MOST], Vec::new());
        self.add_by_stratum(&mut later, self.late.iter().copied(), hazard);
        // The mass and the hazard of each stratum's cases that are censored at one time.
        let mut leaving = [[0.0; 2]; strata::MOST];
        let mut end = self.early.len();
        for tied in self.early.chunk_by(|a, b| a.0 == b.0).rev() {
            let censored = tied.iter().filter(|item| item.1 .1 == 0).map(|item| item.1 .0);
            for row in censored.clone() {
                let [mass, censored] = &mut leaving[self.stratum(row)];
                (*mass, *censored) = (*mass + cases.mass(row as usize), *censored + hazard(row));
            }
            for stratum in censored.map(|row| self.stratum(row)) {
                let ([mass, censored], later) =
                    (std::mem::take(&mut leaving[stratum]), later[stratum]);
                if mass > 0.0 {
                    let at_risk = later + censored;
                    let step = (censored / later).ln_1p() * mass / censored;
                    let dilution = mass / at_risk / later;
                    memory::push(&mut found, Censored { stratum, end, at_risk, step, dilution })?;
                }
            }
            tied.iter().for_each(|&(_, (row, _))| later[self.stratum(row)] += hazard(row));
            end -= tied.len();
        }
        found.reverse();
        self.censored = found;
        Ok(())
    }

    /// Calls `visit(row, status, Λ just before)` for each case of `early`, and returns each Λ at the
    /// end.
    #[inline(always)]
    fn sweep(&self, mut visit: impl FnMut(u32, Status, f64)) -> [f64; strata::MOST] {
        let (mut cumulative, mut steps) = ([0.0; strata::MOST], self.censored.iter().peekable());
        for (i, &(_, (row, status))) in self.early.iter().enumerate() {
            visit(row, status, cumulative[self.stratum(row)]);
            while let Some(time) = steps.next_if(|time| time.end == i + 1) {
                cumulative[time.stratum] += time.step;
            }
        }
        cumulative
    }

    fn weigh(&mut self, cases: &Cases) {
        let mut outcomes = std::mem::take(&mut self.outcomes);
        let mut weights = std::mem::take(&mut self.weights);
        let weight = |row: u32, cumulative: f64| {
            math::exp((relative_hazard(cases, row) * cumulative).min(200.0))
        };
        let mut last_event = 1.0;
        let mut last_known = 1.0;
        let at_horizon = self.sweep(|row, status, cumulative| {
            let weight = weight(row, cumulative);
            outcomes[row as usize] = f64::from(status == EVENT);
            weights[row as usize] = f64::from(status >= EVENT) * weight;
            last_event = if status == EVENT { weight } else { last_event };
            last_known = if status >= EVENT { weight } else { last_known };
        });
        let (mut late_mass, mut late_total) = (0.0, 0.0);
        let alike = cases.fields.censoring.is_none().then(|| weight(0, at_horizon[0]));
        for &row in &self.late {
            weights[row as usize] =
                alike.unwrap_or_else(|| weight(row, at_horizon[self.stratum(row)]));
            late_mass += cases.mass(row as usize);
            late_total += cases.mass(row as usize) * weights[row as usize];
        }
        // The known cases stand for the whole sample, and no more.
        let total: f64 = weights.iter().enumerate().map(|(row, w)| cases.mass(row) * w).sum();
        let scale = self.mass / total;
        weights.iter_mut().for_each(|weight| *weight *= scale);
        let typical_late = if late_mass > 0.0 { late_total / late_mass } else { last_known };
        self.last_weights = [last_event * scale, typical_late * scale];
        (self.outcomes, self.weights) = (outcomes, weights);
    }

    /// Fails where follow-up ends, censored, before the horizon.
    pub fn check(&self) -> Attempt<()> {
        require(
            self.censored.last().is_none_or(|time| time.step.is_finite()),
            Reason::ShortFollowUp,
        )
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

    /// The mean of a value that is known for the cases whose outcome is.
    pub fn mean(&self, cases: &Cases, value: impl Fn(usize) -> f64) -> f64 {
        let known = (0..cases.len()).filter(|&row| self.weights[row] > 0.0);
        let (total, mass) = known.fold((0.0, 0.0), |(total, all), row| {
            let mass = cases.mass(row) * self.weights[row];
            (total + mass * value(row), all + mass)
        });
        total / mass
    }

    /// The risk by the horizon, and each case's influence on it.
    pub fn risk(&self, cases: &Cases) -> Result<(f64, Vec<f64>)> {
        let risk = self.mean(cases, |row| self.outcomes[row]);
        Ok((risk, self.influences(cases, |row| (self.outcomes[row] - risk) / self.mass)?))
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
            |(row, &weight): (usize, &f64)| if weight > 0.0 { weight * term(row) } else { 0.0 };
        let mut terms = memory::collect(self.weights.iter().enumerate().map(own))?;
        // What a unit step in Λ adds to the total through a case that is followed past the step.
        let gain = |terms: &[f64], row: u32| {
            cases.mass(row as usize) * relative_hazard(cases, row) * terms[row as usize]
        };
        let (mut later, mut for_being_followed) = ([0.0; strata::MOST], [0.0; strata::MOST]);
        self.add_by_stratum(&mut later, 0..cases.len() as u32, |row| gain(&terms, row));
        let (mut for_leaving, mut start) = ([0.0; strata::MOST], 0);
        for tied in self.censored.chunk_by(|a, b| a.end == b.end) {
            let cases_until = &self.early[start..tied[0].end];
            for &(_, (row, _)) in cases_until {
                later[self.stratum(row)] -= gain(&terms, row);
            }
            tied.iter()
                .for_each(|time| for_leaving[time.stratum] = later[time.stratum] / time.at_risk);
            for &(_, (row, status)) in cases_until {
                let stratum = self.stratum(row);
                terms[row as usize] += f64::from(status == 0) * for_leaving[stratum]
                    + relative_hazard(cases, row) * for_being_followed[stratum];
            }
            for time in tied {
                for_being_followed[time.stratum] -= later[time.stratum] * time.dilution;
            }
            start = tied[0].end;
        }
        for &row in self.early[start..].iter().map(|item| &item.1 .0).chain(&self.late) {
            terms[row as usize] +=
                relative_hazard(cases, row) * for_being_followed[self.stratum(row)];
        }
        Ok(terms)
    }
}
