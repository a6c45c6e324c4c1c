//! Each check of a forecast, bin by bin.

use std::borrow::Cow;

use super::checks::{Check, Forecast, Values};
use crate::binning::{self, members, Binning, Count, Rule};
use crate::data::keys::Partition;
use crate::data::{Cases, Rows, Sample};
use crate::inference::{effective_size, Structure};
use crate::moments::Bin;
use crate::variance::{Linearizer, Term};
use crate::{math, memory, Result, Runner};

/// A `rate` that is as precise as that of so many independent, unweighted cases.
#[derive(Clone, Copy)]
pub struct Share {
    pub rate: f64,
    pub size: f64,
    pub df: f64,
}

pub struct CheckedBin {
    pub check: Check,
    /// Number 0 is an interval's cases of all the bins together.
    pub bin: Bin,
    pub nominal: f64,
    pub means: Values,
    /// The shares that give the lower and the upper limit. They differ where outcomes tie with a
    /// quantile, and a right forecast may have any value between them.
    pub shares: [Share; 2],
}

impl CheckedBin {
    /// The value nearest the nominal one that the data allows.
    pub fn observed(&self) -> f64 {
        self.nominal.max(self.shares[0].rate).min(self.shares[1].rate)
    }
}

/// Cases, and which of them each bin has.
struct Binned<'a> {
    cases: Cow<'a, Cases<'a>>,
    rows: Partition,
    binning: Binning,
}

impl<'a> Binned<'a> {
    fn new(cases: &'a Cases<'a>, rule: Rule, runner: Runner) -> Result<Self> {
        let binning = binning::bin(&cases.as_sample(), &[rule], runner)?.remove(0);
        let (cases, rows) = members::partition(cases, &binning, runner)?;
        Ok(Binned { cases, rows, binning })
    }

    fn check(&self, forecast: &Forecast, check: Check, runner: Runner) -> Result<Vec<CheckedBin>> {
        let (cases, mut linearizer) = (&*self.cases, Linearizer::new(&self.cases)?);
        let (y, callers) = (cases.outcomes(), cases.fields.row.as_deref().expect("numbered"));
        let values = |i: usize| forecast.values(check, callers[i] as usize, y[i]);
        let mut found = memory::with_capacity(self.binning.bins.len())?;
        for (k, &bin) in self.binning.bins.iter().enumerate() {
            runner.check()?;
            let rows = self.rows.get(k);
            let (totals, mass) = rows.iter().fold(([0.0; 6], 0.0), |(totals, mass), &i| {
                let own = cases.mass(i as usize);
                (
                    math::plus(totals, values(i as usize).to_array().map(|value| own * value)),
                    mass + own,
                )
            });
            let means = Values::from_array(totals.map(|total| total / mass));
            let mut share = |part: fn(Values) -> f64| {
                share(cases, (&bin, rows), part(means), |i| part(values(i)), &mut linearizer)
            };
            let shares = if forecast.has_draws() {
                [share(|values| values.by_rank)?; 2]
            } else if means.strictly == means.at_most {
                [share(|values| values.strictly)?; 2]
            } else {
                [share(|values| values.strictly)?, share(|values| values.at_most)?]
            };
            found.push(CheckedBin { check, bin, nominal: forecast.nominal(check), means, shares });
        }
        Ok(found)
    }
}

/// Of a bin's cases, each of which has a `value` from 0 to 1.
fn share(
    cases: &Cases,
    (Bin { moments, .. }, rows): (&Bin, &[u32]),
    rate: f64,
    value: impl Fn(usize) -> f64,
    linearizer: &mut Linearizer,
) -> Result<Share> {
    let (design, rate, kish) = (cases.design(), rate.clamp(0.0, 1.0), moments.kish_size());
    if design.is_simple() {
        return Ok(Share { rate, size: moments.n, df: f64::INFINITY });
    }
    let term = |i| Term::of_mean((value(i) - rate) / moments.weight);
    let found = linearizer.precision(cases, Rows::Listed(rows), term)?;
    let df = if design.needs_rows() { found.df } else { f64::INFINITY };
    let size = match effective_size(rate, found.error) {
        _ if design.needs_rows() && found.units < 2.0 => f64::NAN,
        // Heavy cases may happen to lie on one side, so there are no more than Kish's.
        Some(size) if size.is_finite() => size / design.inflation(size / kish),
        // Cases that all agree can't show how alike a cluster's are.
        _ if design.structure == Structure::Clustered => kish.min(found.df + 1.0),
        _ => kish,
    };
    Ok(Share { rate, size, df })
}

/// The bins of each check in turn, and the cases whose quantiles cross. `None` if there are no cases.
/// Without `along`, a quantile is binned on itself, and an interval on its upper end.
pub fn tabulate(
    sample: &Sample,
    forecast: &Forecast,
    rule: Rule,
    runner: Runner,
) -> Result<Option<(Vec<CheckedBin>, f64)>> {
    let (mut cases, callers) = (sample.to_cases()?, sample.row_numbers()?);
    if cases.is_empty() {
        return Ok(None);
    }
    cases.fields.row = Some(memory::collect(callers.iter().map(|&row| f64::from(row)))?.into());
    let crossing = (0..cases.len()).filter(|&i| forecast.crosses(callers[i] as usize));
    let crossing = crossing.fold(0.0, |total, i| total + cases.count(i));

    let whole = Binned::new(&cases, Rule::quantiles(1), runner)?;
    let is_whole = rule.is_quantile() && rule.count() == Count::Fixed(1);
    let along =
        (cases.fields.along.is_some() && !is_whole).then(|| Binned::new(&cases, rule, runner));
    let along = along.transpose()?;
    let of_check = |check: Check| {
        let mut found = match &along {
            Some(binned) => binned.check(forecast, check, runner)?,
            None if is_whole => whole.check(forecast, check, runner)?,
            None => {
                let mut keyed = cases.borrowed();
                let keys = callers.iter().map(|&row| forecast.key(check.upper, row as usize));
                keyed.fields.along = Some(memory::collect(keys)?.into());
                Binned::new(&keyed, rule, runner)?.check(forecast, check, runner)?
            }
        };
        if check.lower.is_some() && found.len() > 1 {
            let mut all = whole.check(forecast, check, runner)?.remove(0);
            all.bin.number = 0;
            memory::push(&mut found, all)?;
        }
        Ok(found)
    };
    let mut bins = Vec::new();
    for found in runner.each(forecast.checks()?.into_iter(), of_check)? {
        bins.try_reserve(found.len())?;
        bins.extend(found);
    }
    Ok(Some((bins, crossing)))
}
