//! What only a bin's own rows can tell: its error under clusters or a survey, and its risk under
//! censoring.

use std::borrow::Cow;

use ndarray::Array2;

use crate::binning::{members, Binning};
use crate::data::keys::Partition;
use crate::data::{Cases, Fields, Rows};
use crate::inference::weights::TypicalWeights;
use crate::inference::{bessel, Precision};
use crate::outcome::{BinPrecision, BinRow, Survival, Values};
use crate::runner::CHUNK_ROWS;
use crate::survival::{condense, FollowUp, PackedExit};
use crate::variance::{products, Covariance, Linearizer, Term};
use crate::{memory, Result, Runner};

pub struct Members<'a> {
    cases: Cow<'a, Cases<'a>>,
    rows: Partition,
    /// With censoring. Each bin reads a little of every column, and bytes stay in the cache.
    statuses: Vec<u8>,
    /// In place of the last two, where nothing else of a row is needed.
    exits: Option<Partition<PackedExit>>,
}

impl<'a> Members<'a> {
    pub fn new(cases: &'a Cases<'a>, binning: &Binning, runner: Runner) -> Result<Self> {
        if PackedExit::suit(cases, binning.bins.len()) && !binning.splits_ties {
            let bins = members::positions(cases.fields.key(), binning, runner)?;
            let (bins, times, statuses) = (&bins[..], cases.times(), cases.outcomes());
            let exit = move |row: usize| PackedExit::new(times[row], statuses[row]);
            let exits = Partition::new(
                bins.len(),
                binning.bins.len(),
                move |row| bins[row] as usize,
                exit,
                runner,
            )?;
            let (cases, rows) = (Cow::Borrowed(cases), Partition::default());
            return Ok(Members { cases, rows, statuses: Vec::new(), exits: Some(exits) });
        }
        let (cases, rows) = members::partition(cases, binning, runner)?;
        let statuses = &cases.outcomes()[..cases.times().len()];
        let statuses = runner.tabulate(statuses.len(), |row| statuses[row] as u8)?;
        Ok(Members { cases, rows, statuses, exits: None })
    }

    /// As [`FollowUp::in_order`], for the cases of a bin.
    fn follow(
        &self,
        bin: usize,
        horizon: f64,
        runner: Runner,
    ) -> Result<(Cases<'_>, Vec<u32>, FollowUp)> {
        let (mut all, rows) = (self.cases.borrowed(), self.rows.get(bin));
        all.fields = Fields { logit: None, outcome: None, along: None, ..all.fields };
        let mut own = all.take_unpredicted(rows, runner)?;
        let statuses = runner.tabulate(rows.len(), |i| f64::from(self.statuses[rows[i] as usize]));
        own.fields.outcome = Some(statuses?.into());
        FollowUp::in_order(own, horizon, runner)
    }

    pub fn rows(&self) -> usize {
        self.cases.len()
    }

    /// Corrects each row's estimates and linearized errors.
    pub(super) fn revise(&self, rows: &mut [BinRow], runner: Runner) -> Result<Vec<BinPrecision>> {
        let batch_len = rows.len().div_ceil((self.cases.len() / CHUNK_ROWS).clamp(1, 32));
        let batches = runner.each(rows.chunks_mut(batch_len).enumerate(), |(batch, rows)| {
            let mut linearizer = Linearizer::new(&self.cases)?;
            let mut found = memory::with_capacity(rows.len())?;
            for (k, row) in rows.iter_mut().enumerate() {
                runner.check()?;
                found.push(self.revise_one(batch * batch_len + k, row, &mut linearizer, runner)?);
            }
            Ok(found)
        })?;
        let mut found = memory::with_capacity(rows.len())?;
        found.extend(batches.into_iter().flatten());
        Ok(found)
    }

    fn revise_one(
        &self,
        bin: usize,
        row: &mut BinRow,
        linearizer: &mut Linearizer,
        runner: Runner,
    ) -> Result<BinPrecision> {
        let cases = &*self.cases;
        let observed = match cases.outcome.survival() {
            Some(Survival { horizon, .. }) => {
                let (own, follow_up) = if let Some(exits) = &self.exits {
                    let own = condense(exits.get(bin), cases.outcome, runner)?;
                    let follow_up = FollowUp::new(&own, horizon, runner)?;
                    (own, follow_up)
                } else {
                    let (own, _, follow_up) = self.follow(bin, horizon, runner)?;
                    (own, follow_up)
                };
                censored_risk(row, &own, &follow_up, linearizer, cases.units())?
            }
            _ => {
                let (y, per_weight) = (cases.outcomes(), 1.0 / row.bin.moments.weight);
                let term = |i: usize| Term::of_mean((y[i] - row.observed) * per_weight);
                linearizer.precision(cases, Rows::Listed(self.rows.get(bin)), term)?
            }
        };
        let gap = match cases.outcome.values() {
            Values::Real => {
                let influence = gap_influence(cases, row);
                linearizer.precision(cases, Rows::Listed(self.rows.get(bin)), |i| {
                    Term::of_mean(influence(i))
                })?
            }
            Values::Binary => observed.clone(),
        };
        (row.std_error, row.gap_error) = (observed.std_error, gap.std_error);
        Ok(BinPrecision { observed, gap })
    }

    fn of(&self, bin: usize) -> impl Iterator<Item = usize> + Clone + '_ {
        self.rows.get(bin).iter().map(|&row| row as usize)
    }

    /// Calls `visit(bin, row, influence on the bin's gap)` for every row of clusters or a survey.
    pub fn gap_influences(
        &self,
        rows: &[BinRow],
        runner: Runner,
        mut visit: impl FnMut(usize, usize, f64),
    ) -> Result<()> {
        for (bin, row) in rows.iter().enumerate() {
            if let Some(Survival { horizon, .. }) = self.cases.outcome.survival() {
                let (own, places, follow_up) = self.follow(bin, horizon, runner)?;
                let influences = follow_up.influences_on_risk(&own, row.observed)?;
                for (&place, influence) in places.iter().zip(influences) {
                    visit(bin, self.rows.get(bin)[place as usize] as usize, influence);
                }
            } else {
                let influence = gap_influence(&self.cases, row);
                self.of(bin).for_each(|i| visit(bin, i, influence(i)));
            }
        }
        Ok(())
    }
}

fn gap_influence<'a>(cases: &'a Cases, row: &BinRow) -> impl Fn(usize) -> f64 + 'a {
    let (y, p, gap, weight) =
        (cases.outcomes(), cases.predictions(), row.gap, row.bin.moments.weight);
    move |i| (y[i] - p[i] - gap) / weight
}

/// Each bin has its own baseline of censoring, so censoring may also differ from bin to bin in ways
/// that the model of it does not describe.
fn censored_risk(
    row: &mut BinRow,
    own: &Cases,
    follow_up: &FollowUp,
    linearizer: &mut Linearizer,
    all_units: f64,
) -> Result<Precision> {
    let (design, moments) = (own.design(), &mut row.bin.moments);
    if design.weighted {
        let events = own.weighting_moments(follow_up.outcomes());
        (moments.outcome, moments.events) = (events.outcome, events.events);
    }
    row.followed = follow_up.followed;
    if follow_up.check().is_err() {
        (row.observed, row.observed_total, row.gap) = (f64::NAN, f64::NAN, f64::NAN);
        return Ok(Precision::of_likelihood(f64::NAN));
    }
    let risk = follow_up.risk(own);
    let influences = follow_up.influences_on_risk(own, risk)?;
    (row.observed, row.observed_total, row.gap) =
        (risk, risk * moments.weight, risk - row.predicted);
    row.steps = follow_up.steps(TypicalWeights::alike(1.0));
    let mut precision =
        linearizer.precision(own, Rows::Span(0..own.len()), |i| Term::of_mean(influences[i]))?;
    if !design.is_survey {
        // As in survival::survfit(), the linearized error has no small-sample correction.
        precision.std_error /= bessel(all_units).sqrt();
    }
    Ok(precision)
}

/// The correlations of the bins' gaps, which clusters and surveys tie together.
pub fn gap_correlations(members: &Members, rows: &[BinRow], runner: Runner) -> Result<Array2<f64>> {
    let cases = &*members.cases;
    let clusters = cases.clusters.as_ref().filter(|_| cases.survey.is_none());
    let len = clusters.map_or(cases.len(), |clusters| clusters.count);
    let mut totals = memory::filled(0.0, len * rows.len())?;
    members.gap_influences(rows, runner, |bin, row, influence| match clusters {
        Some(clusters) => {
            totals[bin * len + clusters.codes[row] as usize] += cases.mass(row) * influence
        }
        None => totals[bin * len + row] = influence,
    })?;
    let covariance = match clusters {
        Some(_) => products(&totals, rows.len()),
        None => Covariance::of(cases, &totals)?,
    };
    Ok(Array2::from_shape_fn(covariance.raw_dim(), |(i, j)| {
        let correlation =
            covariance[[i, j]] / covariance[[i, i]].sqrt() / covariance[[j, j]].sqrt();
        if correlation.is_finite() {
            correlation
        } else {
            f64::from(u8::from(i == j))
        }
    }))
}
