//! A proposed segment's held-out cases, as a bin.

use super::baseline::Baseline;
use super::condition::{select, Feature};
use super::propose::{Fault, Proposal};
use super::split::Part;
use crate::binning::Rule;
use crate::data::{Cases, Column, Sample, Task};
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
    // A shift everywhere must show outside every segment.
    let others = if own.fault == Fault::Everywhere { proposals } else { &proposals[..index] };
    let (mut is_taken, all) = (memory::filled(false, part.rows.len())?, members.len());
    for other in others.iter().filter(|other| other.fault == Fault::Local && other.is_clear) {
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

fn against<'a>(cases: &'a Cases, baseline: &Baseline) -> Result<Cases<'a>> {
    let mut revised = cases.borrowed();
    if let Some(predictions) = baseline.revise(cases.predictions(), cases.outcome.bounds())? {
        (revised.fields.prediction, revised.fields.logit) = (predictions.into(), None);
    }
    Ok(revised)
}

/// Alone, a bin has its own model of censoring, which may then depend on the features. But it may lack
/// its large values or its heavy events, so it is also set beside the other cases, to learn of those.
/// The more cautious of the two stands.
fn as_bin(cases: &Cases, members: &[u32], runner: Runner) -> Result<Option<BinRow>> {
    if members.is_empty() {
        return Ok(None);
    }
    let alone = last_bin(&cases.take(members, runner)?, 1, runner)?;
    let is_real = cases.outcome.is_real();
    let can_learn = is_real || (cases.outcome.is_bernoulli() && cases.design().weighted);
    if !can_learn || members.len() == cases.len() {
        return Ok(Some(alone));
    }
    let (mut marked, mut marks) = (cases.borrowed(), memory::filled(0.0, cases.len())?);
    members.iter().for_each(|&row| marks[row as usize] = 1.0);
    marked.fields.along = Some(marks.into());
    let beside = last_bin(&marked, 2, runner)?;
    let is_wider = beside.skew.abs() > alone.skew.abs() || beside.safe.size < alone.safe.size;
    Ok(Some(if is_wider { beside } else { alone }))
}

fn last_bin(cases: &Cases, bins: usize, runner: Runner) -> Result<BinRow> {
    let ids = cases.clusters.as_ref().map(|all| all.codes.iter().map(|&code| code as i32 + 1));
    let ids = ids.map(memory::collect).transpose()?;
    let mut sample = Sample { cluster: ids.as_deref(), ..cases.as_sample() };
    sample.columns.time = cases.fields.time.as_deref().map(Column::Doubles);
    let (task, mut last) = (Task { group: 0, series: 0 }, None);
    table::tabulate((task, &sample), &[Rule::quantiles(bins)], false, runner, |table| {
        last = table.rows.last().copied();
        Ok(())
    })?;
    Ok(last.expect("there are cases"))
}
