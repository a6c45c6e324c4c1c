//! The weights by which cases whose outcome is known stand in for the censored: the inverse of the
//! chance of still being followed.
//!
//! A case with relative hazard of censoring r is still followed at time t with chance
//! exp(−r Λ(t)). Where a share f of the hazard at risk is censored, and those cases have mean
//! relative hazard r̄, Λ steps up by −ln(1 − f) / r̄ (Kalbfleisch and Prentice). With every r equal
//! the weighted share of events is just the estimate of Kaplan and Meier, or of Aalen and Johansen.
//! Each stratum has its own Λ.

use std::mem::take;
use std::ops::Range;

use super::strata::{self, Tally};
use super::timeline::{Exit, Timeline};
use super::{indicator, Status, EVENT};
use crate::data::keys::Partition;
use crate::data::Cases;
use crate::failure::{require, Attempt, Reason};
use crate::inference::weights::TypicalWeights;
use crate::inference::Steps;
use crate::math::smaller;
use crate::outcome::Followed;
use crate::runner::vectorized;
use crate::{math, memory, Result, Runner};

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
    /// Holds the `mass` and the hazard that are `censored`, and the hazard that is followed `later`,
    /// until `finish()` can work on many steps at once.
    fn of_sums(mass: f64, censored: f64, later: f64) -> Self {
        Step { per_at_risk: mass, rise: censored, dilution: later }
    }

    #[inline(always)]
    fn finish(&mut self) {
        let Step { per_at_risk: mass, rise: censored, dilution: later } = *self;
        let given = |total: f64, value: f64| if total > 0.0 { value } else { 0.0 };
        let (per_at_risk, odds) = (1.0 / (later + censored), censored / later);
        let per_hazard = mass / censored;
        *self = Step {
            per_at_risk: given(censored, per_at_risk),
            rise: given(mass, math::ln_1p(odds) * per_hazard),
            dilution: given(mass, per_hazard * odds * per_at_risk),
        };
    }
}

#[inline(always)]
fn if_censored(status: Status, value: f64) -> f64 {
    indicator(status, 0) * value
}

/// Positions in `early` and in `late`.
#[derive(Clone)]
struct Stratum {
    early: Range<usize>,
    late: Range<usize>,
}

pub struct FollowUp {
    /// The cases whose follow-up ends by the horizon, by stratum and then in order of time.
    pub(super) early: Vec<Exit>,
    /// The rows that reach the horizon free of any event, by stratum.
    pub(super) late: Vec<u32>,
    strata: Vec<Stratum>,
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

#[inline(always)]
fn relative_hazard(cases: &Cases, row: u32) -> f64 {
    cases.fields.censoring.as_ref().map_or(1.0, |hazards| hazards[row as usize])
}

impl FollowUp {
    pub fn new(cases: &Cases, horizon: f64, runner: Runner) -> Result<Self> {
        FollowUp::of_timeline(Timeline::new(cases, horizon, runner)?, cases, runner)
    }

    /// As `new`, with the cases in order of time, which spares every later pass its cache misses.
    /// They lose their times, statuses and predictions, and come with the row that each had.
    pub fn in_order<'a>(
        mut cases: Cases<'a>,
        horizon: f64,
        runner: Runner,
    ) -> Result<(Cases<'a>, Vec<u32>, Self)> {
        let mut timeline = Timeline::new(&cases, horizon, runner)?;
        let rows = timeline.renumber()?;
        (cases.fields.time, cases.fields.outcome) = (None, None);
        let cases = cases.take_unpredicted(&rows, runner)?;
        let follow_up = FollowUp::of_timeline(timeline, &cases, runner)?;
        Ok((cases, rows, follow_up))
    }

    fn of_timeline(timeline: Timeline, cases: &Cases, runner: Runner) -> Result<Self> {
        let outcomes = timeline.outcomes()?;
        let Timeline { early, late, followed } = timeline;
        let mut follow_up = FollowUp {
            strata: vec![Stratum { early: 0..early.len(), late: 0..late.len() }],
            early,
            late,
            steps: Vec::new(),
            is_complete: true,
            outcomes,
            weights: Vec::new(),
            last_weights: [1.0; 2],
            mass: cases.total_mass(),
            followed,
        };
        follow_up.stratify(cases, runner)?;
        follow_up.find_steps(cases)?;
        follow_up.weigh(cases)?;
        Ok(follow_up)
    }

    fn stratify(&mut self, cases: &Cases, runner: Runner) -> Result<()> {
        let Some(narrow) = cases.fields.stratum.as_deref() else { return Ok(()) };
        let (early, late) = (&self.early, &self.late);
        let mut tallies = [Tally::default(); strata::MOST];
        for &(_, (row, status)) in early {
            let row = row as usize;
            tallies[narrow[row] as usize].censored += if_censored(status, cases.count(row));
        }
        for row in late.iter().map(|&row| row as usize) {
            tallies[narrow[row] as usize].reached += cases.count(row);
        }
        let joined = strata::join(&tallies);
        let of = |row: u32| usize::from(joined[narrow[row as usize] as usize]);
        let (early, late) = (
            Partition::new(early.len(), strata::MOST, |i| of(early[i].1 .0), |i| early[i], runner)?,
            Partition::new(late.len(), strata::MOST, |i| of(late[i]), |i| late[i], runner)?,
        );
        let mut ends = (0, 0);
        let next = |k: usize| {
            let starts = ends;
            ends = (ends.0 + early.get(k).len(), ends.1 + late.get(k).len());
            Stratum { early: starts.0..ends.0, late: starts.1..ends.1 }
        };
        self.strata = (0..strata::MOST).map(next).collect();
        (self.early, self.late) = (early.into_items(), late.into_items());
        Ok(())
    }

    /// Summing from the last time back leaves a share of exactly 1 where all who remain are censored.
    fn find_steps(&mut self, cases: &Cases) -> Result<()> {
        let hazard = |row: u32| cases.mass(row as usize) * relative_hazard(cases, row);
        self.steps = memory::filled(Step::default(), self.early.len())?;
        for Stratum { early, late } in self.strata.iter().cloned() {
            let mut later: f64 = self.late[late].iter().map(|&row| hazard(row)).sum();
            let mut steps = self.steps[early.clone()].iter_mut().rev();
            for tied in self.early[early].chunk_by(|a, b| a.0 == b.0).rev() {
                let (mut mass, mut censored, mut all) = (0.0, 0.0, 0.0);
                for &(_, (row, status)) in tied {
                    mass += if_censored(status, cases.mass(row as usize));
                    (censored, all) =
                        (censored + if_censored(status, hazard(row)), all + hazard(row));
                }
                for (&(_, (_, status)), step) in tied.iter().rev().zip(&mut steps) {
                    *step = Step::of_sums(take(&mut mass), if_censored(status, censored), later);
                }
                later += all;
            }
        }
        vectorized(
            #[inline(always)]
            || self.steps.iter_mut().for_each(Step::finish),
        );
        Ok(())
    }

    /// Calls `visit(row, status, Λ just before)` for each early case, and returns Λ at the end.
    #[inline(always)]
    fn sweep(&self, early: Range<usize>, mut visit: impl FnMut(u32, Status, f64)) -> f64 {
        let exits = self.early[early.clone()].iter().zip(&self.steps[early]);
        exits.fold(0.0, |cumulative, (&(_, (row, status)), step)| {
            visit(row, status, cumulative);
            cumulative + step.rise
        })
    }

    /// A known case's weight is exp(r Λ), with Λ from just before its follow-up ends.
    fn weigh(&mut self, cases: &Cases) -> Result<()> {
        // The logarithms come first, and a negative one marks a censored case.
        let mut weights = memory::filled(0.0, cases.len())?;
        for Stratum { early, late } in self.strata.iter().cloned() {
            let at_horizon = self.sweep(early, |row, status, cumulative| {
                let log = smaller(relative_hazard(cases, row) * cumulative, 200.0);
                weights[row as usize] = log - if_censored(status, 1000.0);
            });
            self.is_complete &= at_horizon.is_finite();
            for &row in &self.late[late] {
                weights[row as usize] = smaller(relative_hazard(cases, row) * at_horizon, 200.0);
            }
        }
        vectorized(
            #[inline(always)]
            || {
                for log in &mut weights {
                    *log = math::exp(*log) * if *log < 0.0 { 0.0 } else { 1.0 };
                }
            },
        );
        // The known cases stand for the whole sample, and no more.
        let [total] = cases.sums([&weights; 2], |count, weight, [own, _]| [count * weight * own]);
        let scale = self.mass / total;
        weights.iter_mut().for_each(|weight| *weight *= scale);
        self.weights = weights;
        // Without relative hazards, all who reach the horizon have one weight.
        let differing = if cases.fields.censoring.is_some() { self.late.len() } else { 1 };
        let [late_mass, late_total] =
            self.late.iter().take(differing).fold([0.0; 2], |sums, &row| {
                let mass = cases.mass(row as usize);
                math::plus(sums, [mass, mass * self.weights[row as usize]])
            });
        let last = |counts| self.last_weight(counts).unwrap_or(scale);
        self.last_weights = [
            last(|status| status == EVENT),
            if late_mass > 0.0 { late_total / late_mass } else { last(|status| status > 0) },
        ];
        Ok(())
    }

    /// Of the latest case whose status `counts`. Of tied cases it is the heaviest, so that the order
    /// of the rows does not matter.
    fn last_weight(&self, counts: fn(Status) -> bool) -> Option<f64> {
        let candidates = self.strata.iter().flat_map(|stratum| {
            let exits = self.early[stratum.early.clone()].iter().rev();
            let mut counted = exits.filter(|exit| counts(exit.1 .1)).peekable();
            let time = counted.peek().map(|exit| exit.0);
            counted.take_while(move |exit| Some(exit.0) == time)
        });
        let weighed = candidates.map(|&(time, (row, _))| (time, self.weights[row as usize]));
        weighed.reduce(|a, b| if a < b { b } else { a }).map(|(_, weight)| weight)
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
        self.sweep(0..self.early.len(), |_, _, cumulative| chances.push((-cumulative).exp()));
        Ok(chances)
    }

    /// The weight that each case would have if it were followed until `time`, or to the horizon if
    /// that is sooner. Where nobody like it was, the model of censoring is a guess, so none is put
    /// far above the heaviest that there is.
    pub fn weights_by(&self, cases: &Cases, time: f64) -> Result<Vec<f64>> {
        let (mut weights, most) =
            (memory::filled(0.0, cases.len())?, 2.0 * math::range(&self.weights).1);
        for Stratum { early, late } in self.strata.iter().cloned() {
            let before = self.early[early.clone()].partition_point(|exit| exit.0 < time);
            let cumulative = self.sweep(early.start..early.start + before, |_, _, _| ());
            for &row in self.early[early].iter().map(|exit| &exit.1 .0).chain(&self.late[late]) {
                weights[row as usize] =
                    math::exp(relative_hazard(cases, row) * cumulative).min(most);
            }
        }
        Ok(weights)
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
        for Stratum { early, late } in self.strata.iter().cloned() {
            // From the horizon back, each step learns what the cases after it gain.
            let mut later: f64 = self.late[late.clone()].iter().map(|&row| gain(&terms, row)).sum();
            let mut diluted = 0.0;
            let exits = || self.early[early.clone()].iter().zip(&self.steps[early.clone()]);
            for (&(_, (row, _)), step) in exits().rev() {
                let own = gain(&terms, row);
                diluted += later * step.dilution;
                terms[row as usize] +=
                    later * step.per_at_risk + relative_hazard(cases, row) * diluted;
                later += own;
            }
            // A case dilutes the steps before its own time: all of them, less those just counted.
            for &row in exits().map(|(exit, _)| &exit.1 .0).chain(&self.late[late]) {
                terms[row as usize] -= relative_hazard(cases, row) * diluted;
            }
        }
        Ok(terms)
    }

    /// As `influences`, for several terms at once and without storing them. `term` is finite and
    /// has the case's weight in it already. Every row is shown to `visit` once.
    #[inline(always)]
    pub fn visit_influences<const N: usize>(
        &self,
        cases: &Cases,
        term: impl Fn(usize) -> [f64; N],
        mut visit: impl FnMut(usize, &[f64; N]),
    ) {
        for Stratum { early, late } in self.strata.iter().cloned() {
            let exits = || self.early[early.clone()].iter().zip(&self.steps[early.clone()]).rev();
            let gain = |row: u32| cases.mass(row as usize) * relative_hazard(cases, row);
            let mut at_horizon = [0.0; N];
            for &row in &self.late[late.clone()] {
                add_scaled(&mut at_horizon, gain(row), &term(row as usize));
            }
            let (mut later, mut diluted) = (at_horizon, [0.0; N]);
            for (&(_, (row, _)), step) in exits() {
                add_scaled(&mut diluted, step.dilution, &later);
                add_scaled(&mut later, gain(row), &term(row as usize));
            }
            for &row in &self.late[late] {
                let mut own = term(row as usize);
                add_scaled(&mut own, -relative_hazard(cases, row), &diluted);
                visit(row as usize, &own);
            }
            later = at_horizon;
            for (&(_, (row, _)), step) in exits() {
                let (own, mut all) = (term(row as usize), [0.0; N]);
                add_scaled(&mut diluted, -step.dilution, &later);
                add_scaled(&mut all, step.per_at_risk, &later);
                add_scaled(&mut all, -relative_hazard(cases, row), &diluted);
                add_scaled(&mut all, 1.0, &own);
                add_scaled(&mut later, gain(row), &own);
                visit(row as usize, &all);
            }
        }
    }
}

#[inline(always)]
fn add_scaled<const N: usize>(sums: &mut [f64; N], factor: f64, values: &[f64; N]) {
    for k in 0..N {
        sums[k] += factor * values[k];
    }
}
