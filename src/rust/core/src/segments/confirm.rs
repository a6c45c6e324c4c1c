//! A proposed segment's held-out cases, as a bin.

use super::baseline::Baseline;
use super::condition::{select, Feature};
use super::propose::{Fault, Proposal};
use super::split::Part;
use crate::binning::Rule;
use crate::data::{Cases, Column, Question, Rows, Sample, Survey, Task};
use crate::outcome::BinRow;
use crate::{memory, table, Result, Runner};

/// All its cases, and what it adds to the others. `None` if either has no case.
pub fn rows(
    part: &Part,
    features: &[Feature],
    proposals: &[Proposal],
    index: usize,
    runner: Runner,
) -> Result<Option<[BinRow; 2]>> {
    let own = &proposals[index];
    let mut members = select(&own.conditions, features, &part.rows)?;
    let Some(whole) = as_bin(&part.cases, &members, runner)? else { return Ok(None) };
    let (mut is_taken, all) = (memory::filled(false, part.rows.len())?, members.len());
    for other in takers(proposals, index).map(|other| &proposals[other]) {
        let taken = select(&other.conditions, features, &part.rows)?;
        taken.iter().for_each(|&row| is_taken[row as usize] = true);
    }
    members.retain(|&row| !is_taken[row as usize]);
    if members.len() == all && own.baseline.is_given() {
        return Ok(Some([whole; 2]));
    }
    let net = as_bin(&against(&part.cases, &own.baseline)?, &members, runner)?;
    Ok(net.map(|net| [whole, net]))
}

/// The proposals whose cases are not counted toward what this one adds.
pub fn takers(proposals: &[Proposal], index: usize) -> impl Iterator<Item = usize> + '_ {
    // A shift everywhere must show outside every segment.
    let end = if proposals[index].fault == Fault::Everywhere { proposals.len() } else { index };
    (0..end).filter(|&other| proposals[other].fault == Fault::Local && proposals[other].is_clear)
}

pub fn against<'a>(cases: &'a Cases, baseline: &Baseline) -> Result<Cases<'a>> {
    let mut revised = cases.borrowed();
    if let Some(predictions) = baseline.revise(cases.predictions(), cases.outcome.bounds())? {
        (revised.fields.prediction, revised.fields.logit) = (predictions.into(), None);
    }
    Ok(revised)
}

/// Alone, a bin has its own model of censoring, which may then depend on the features. But it may lack
/// its large values or its heavy events, so it is also set `beside` the other cases, to learn of those.
/// The more cautious of the two stands.
pub fn more_cautious(
    alone: BinRow,
    cases: &Cases,
    beside: impl FnOnce() -> Result<BinRow>,
) -> Result<BinRow> {
    let is_weighted = cases.outcome.is_bernoulli() && cases.design().weighted;
    if !cases.outcome.is_real() && !is_weighted {
        return Ok(alone);
    }
    let beside = beside()?;
    let is_wider = beside.skew.abs() > alone.skew.abs() || beside.safe.size < alone.safe.size;
    Ok(if is_wider { beside } else { alone })
}

fn as_bin(cases: &Cases, members: &[u32], runner: Runner) -> Result<Option<BinRow>> {
    if members.is_empty() {
        return Ok(None);
    }
    let alone = last_bin(&cases.take(members, runner)?, 1, runner)?;
    if members.len() == cases.len() {
        return Ok(Some(alone));
    }
    let beside = || {
        let (mut marked, mut marks) = (cases.borrowed(), memory::filled(0.0, cases.len())?);
        members.iter().for_each(|&row| marks[row as usize] = 1.0);
        marked.fields.along = Some(marks.into());
        last_bin(&marked, 2, runner)
    };
    more_cautious(alone, cases, beside).map(Some)
}

fn last_bin(cases: &Cases, bins: usize, runner: Runner) -> Result<BinRow> {
    let ids = cases.clusters.as_ref().map(|all| all.codes.iter().map(|&code| code as i32 + 1));
    let ids = ids.map(memory::collect).transpose()?;
    // The cases are a domain of any survey, which knows them by the caller's rows.
    let ask = |question: Question| {
        let rows = cases.callers_rows(&Rows::Listed(&question.rows))?;
        (cases.survey.expect("asked of a survey").ask)(Question { rows, ..question })
    };
    let survey = cases.survey.map(|survey| Survey { ask: &ask, is_part: true, ..survey });
    let mut sample = Sample { cluster: ids.as_deref(), survey, ..cases.as_sample() };
    sample.columns.time = cases.fields.time.as_deref().map(Column::Doubles);
    let (task, mut last) = (Task { group: 0, series: 0 }, None);
    table::tabulate((task, &sample), &[Rule::quantiles(bins)], false, runner, |table| {
        last = table.rows.last().copied();
        Ok(())
    })?;
    Ok(last.expect("there are cases"))
}
