//! Decision curves: the net benefit of treating the cases at or above each of many thresholds.
//!
//! Independent events need only one pass, which tallies the cases between neighbouring thresholds.

mod sweep;

use crate::data::{Block, Sample};
use crate::failure::Attempt;
use crate::metrics::scores::{Score, ScoreSums};
use crate::metrics::{self, Estimate, Request, Sums};
use crate::moments::{Moments, Paired, Spread};
use crate::observed::Observed;
use crate::runner::CHUNK_ROWS;
use crate::survival::censoring;
use crate::table::Setting;
use crate::{math, memory, sort, Result, Runner};

/// Σ wʲ for j from 0 to 3, over the non-events and over the events.
pub type Tally = [[f64; 4]; 2];

pub struct Benefit {
    pub threshold: f64,
    pub net_benefit: Attempt<Estimate>,
    pub treat_all: f64,
    /// The share of the weight that is treated.
    pub treated: f64,
}

pub struct DecisionCurve {
    pub cases: f64,
    pub events: f64,
    pub points: Vec<Benefit>,
}

const CELLS: usize = 2048;

pub struct Thresholds {
    /// Rising, from 0 to below 1, and then infinity.
    values: Vec<f64>,
    /// How many of them the start of each of the equal cells of 0 to 1 passes.
    passed_by_cell: Vec<u32>,
}

impl Thresholds {
    pub fn new(rising: &[f64]) -> Result<Self> {
        let passed = |cell| rising.partition_point(|&t| t <= cell as f64 / CELLS as f64) as u32;
        Ok(Thresholds {
            values: memory::collect(rising.iter().copied().chain([f64::INFINITY]))?,
            passed_by_cell: memory::collect((0..=CELLS).map(passed))?,
        })
    }

    fn all(&self) -> &[f64] {
        &self.values[..self.values.len() - 1]
    }

    #[inline(always)]
    fn passed_by(&self, p: f64) -> usize {
        let mut passed = self.passed_by_cell[(p * CELLS as f64) as u32 as usize] as usize;
        // Most cells hold at most one threshold, so the loop's branch is seldom taken.
        passed += usize::from(self.values[passed] <= p);
        while self.values[passed] <= p {
            passed += 1;
        }
        passed
    }

    /// A place for the cases that pass none of them, one, and so on.
    pub fn tallies(&self) -> Result<Vec<Tally>> {
        memory::filled(Tally::default(), self.values.len())
    }
}

fn plus(a: Tally, b: &Tally) -> Tally {
    [0, 1].map(|outcome| math::plus(a[outcome], b[outcome]))
}

fn treat_all(rate: f64, threshold: f64) -> f64 {
    (rate - threshold) / (1.0 - threshold)
}

/// `None` for a sample without cases.
pub fn of_sample(
    sample: &Sample,
    thresholds: &Thresholds,
    runner: Runner,
) -> Result<Option<DecisionCurve>> {
    let setting = Setting::of(sample);
    if !setting.needs_rows() {
        return of_tallies(&tally(sample, thresholds, runner)?, thresholds, setting);
    }
    let mut cases = censoring::gather(sample, runner)?;
    if cases.fields.time.is_some() {
        // Each threshold goes through the cases in order of time.
        cases = cases.take(&sort::order(cases.times(), runner)?, runner)?;
    }
    let observed = Observed::new(cases, runner)?;
    let (cases, mass) = (&observed.cases, observed.cases.total_mass());
    if cases.is_empty() {
        return Ok(None);
    }
    let known = observed.known_masses();
    let events = known.map_or(observed.events(), |known| math::dot(known, observed.outcomes()));
    let rate = observed.check_followed().map_or(f64::NAN, |()| events / mass);
    let curve = |points| {
        Some(DecisionCurve { cases: cases.total_count(), events: observed.events(), points })
    };
    if cases.survey.is_none() && observed.check_followed().is_ok() {
        return sweep::points(&observed, thresholds, rate, runner).map(curve);
    }
    let points = runner.each(thresholds.all().iter(), |&threshold| {
        let request = Request::of_net_benefit(threshold);
        let found = metrics::of_observed(&observed, &request, runner.alone())?.estimates.remove(0);
        // A survey's influences would take a vector of the rows for every threshold.
        let net_benefit = found.map(|found| Estimate { influences: None, ..found });
        let (treat_all, treated) = (treat_all(rate, threshold), cases.share_from(threshold));
        Ok(Benefit { threshold, net_benefit, treat_all, treated })
    })?;
    Ok(curve(points))
}

fn tally(sample: &Sample, thresholds: &Thresholds, runner: Runner) -> Result<Vec<Tally>> {
    let least_rows = CHUNK_ROWS.max(32 * thresholds.values.len());
    let mut parts = runner.chunks(sample.span(), least_rows, |positions| {
        let mut tallies = thresholds.tallies()?;
        sample.read(
            positions,
            #[inline(always)]
            |block, _| {
                add_block(&mut tallies, block, thresholds);
                Ok(())
            },
        )?;
        Ok(tallies)
    })?;
    let mut all = parts.swap_remove(0);
    for part in &parts {
        all.iter_mut().zip(part).for_each(|(sum, more)| *sum = plus(*sum, more));
    }
    if sample.columns.weight.is_none() {
        all.iter_mut().flatten().for_each(|sums| *sums = [sums[0]; 4]);
    }
    Ok(all)
}

/// Without weights, only the cases are counted.
#[inline(always)]
fn add_block(tallies: &mut [Tally], block: &Block, thresholds: &Thresholds) {
    let (y, counts) = (block.outcome.expect("outcomes"), block.or_ones(block.count));
    for (i, ((&p, &y), &count)) in block.prediction.iter().zip(y).zip(counts).enumerate() {
        let sums = &mut tallies[thresholds.passed_by(p)][usize::from(y != 0.0)];
        sums[0] += count;
        if let Some(weights) = block.weight {
            let (w, mass) = (weights[i], count * weights[i]);
            (sums[1], sums[2], sums[3]) =
                (sums[1] + mass, sums[2] + mass * w, sums[3] + mass * w * w);
        }
    }
}

/// From the cases that pass none of the thresholds, one, and so on.
pub fn of_tallies(
    tallies: &[Tally],
    thresholds: &Thresholds,
    setting: Setting,
) -> Result<Option<DecisionCurve>> {
    let [others, events] = tallies.iter().rev().fold(Tally::default(), plus);
    let all = math::plus(others, events);
    if all[0] == 0.0 {
        return Ok(None);
    }
    let weighting = Moments {
        n: all[0],
        weight: all[1],
        weight_squared: all[2],
        events: Paired::of_events(events[0], events[1]),
        outcome: Spread { centre: 0.0, sum: events[1], cross: events[2], square: events[2] },
        ..Moments::default()
    };
    let (mut points, mut treated) = (memory::with_capacity(tallies.len())?, Tally::default());
    for (&threshold, tally) in thresholds.all().iter().zip(&tallies[1..]).rev() {
        treated = plus(treated, tally);
        // A treated event scores 1, another treated case minus the odds, and the rest 0.
        let ([wrongly, rightly], harm) = (treated, -threshold / (1.0 - threshold));
        let power =
            |j: usize, k: i32| if k == 0 { all[j] } else { rightly[j] + wrongly[j] * harm.powi(k) };
        let powers = [0, 1, 2, 3].map(|j| [0, 1, 2, 3].map(|k| power(j, k)));
        let scores =
            [(Score::NetBenefit, ScoreSums { cases: all[0], powers, ..ScoreSums::default() })];
        let sums = Sums {
            steps: None,
            setting,
            scores: &scores,
            binning: None,
            weighting: Some(weighting),
            fits: None,
        };
        let mut report =
            metrics::of_sums(&sums, &Request::of_net_benefit(threshold), Runner::SERIAL)?;
        points.push(Benefit {
            threshold,
            net_benefit: report.estimates.remove(0),
            treat_all: treat_all(events[1] / all[1], threshold),
            treated: (wrongly[1] + rightly[1]) / all[1],
        });
    }
    points.reverse();
    Ok(Some(DecisionCurve { cases: all[0], events: events[0], points }))
}
