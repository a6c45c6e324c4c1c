//! A segment's bins in a whole table, of which the search saw a sample.
//!
//! The database sums all its cases, and those that were searched are taken out again. So it need not
//! find them, and a row may have had only some of its cases searched.

use super::condition::{select, Feature};
use super::confirm::{against, more_cautious, takers};
use super::propose::Proposal;
use super::split::Part;
use crate::binning::{self, Rule};
use crate::data::{Cases, Task};
use crate::moments::{Moments, Paired, Spread};
use crate::outcome::BinRow;
use crate::summed::summed_bins;
use crate::table::Setting;
use crate::{memory, Result, Runner};

/// A database's sums over the cases of a task that are in the same segments.
#[derive(Clone, Copy)]
pub struct Cell {
    pub task: Task,
    /// Bit k is set if they are in the task's segment k, from 0.
    pub segments: u32,
    /// The segment whose baseline stands in for the predictions, if any.
    pub baseline: Option<usize>,
    pub moments: Moments,
    /// The cases whose outcome is not zero.
    pub nonzero: f64,
}

pub struct Table<'a> {
    cells: &'a [Cell],
    searched: &'a Cases<'a>,
    /// As in a cell, for each searched row.
    segments: Vec<u32>,
    proposals: &'a [Proposal],
}

impl<'a> Table<'a> {
    pub fn new(
        cells: &'a [Cell],
        searched: &'a Part,
        features: &[Feature],
        proposals: &'a [Proposal],
    ) -> Result<Self> {
        let mut segments = memory::filled(0, searched.rows.len())?;
        for (bit, proposal) in proposals.iter().enumerate() {
            let members = select(&proposal.conditions, features, &searched.rows)?;
            members.iter().for_each(|&row| segments[row as usize] |= 1 << bit);
        }
        Ok(Table { cells, searched: &searched.cases, segments, proposals })
    }

    /// As `confirm::rows`. `None` if the database lacks cases that the sample's bins have `held`.
    pub fn rows(
        &self,
        index: usize,
        held: [f64; 2],
        runner: Runner,
    ) -> Result<Option<[BinRow; 2]>> {
        let (own, baseline) = (1 << index, &self.proposals[index].baseline);
        let taken: u32 = takers(self.proposals, index).map(|other| 1 << other).sum();
        let whole = self.bin((self.searched, None), |marks| marks & own != 0, held[0], runner)?;
        let revised = (&against(self.searched, baseline)?, (!baseline.is_given()).then_some(index));
        let net = self.bin(revised, |marks| marks & (own | taken) == own, held[1], runner)?;
        Ok(whole.zip(net).map(Into::into))
    }

    fn bin(
        &self,
        cases: (&Cases, Option<usize>),
        is_member: impl Fn(u32) -> bool,
        held: f64,
        runner: Runner,
    ) -> Result<Option<BinRow>> {
        let members = self.unsearched(cases, &is_member, runner)?;
        let others = self.unsearched(cases, &|marks| !is_member(marks), runner)?;
        if members.n < held || others.n < 0.0 {
            return Ok(None);
        }
        let setting = Setting::of(&cases.0.as_sample());
        let alone = last_bin(&[members], setting)?;
        if others.is_empty() {
            return Ok(Some(alone));
        }
        let at = |place: f64, own: Moments| Moments {
            min: place,
            max: place,
            key: place * own.weight,
            ..own
        };
        let setting = Setting { binned_on_prediction: false, ..setting };
        let beside = || last_bin(&[at(0.0, others), at(1.0, members)], setting);
        more_cautious(alone, cases.0, beside).map(Some)
    }

    fn unsearched(
        &self,
        (searched, baseline): (&Cases, Option<usize>),
        is_wanted: &dyn Fn(u32) -> bool,
        runner: Runner,
    ) -> Result<Moments> {
        let (mut left, mut nonzero) = (Moments::default(), 0.0);
        for cell in
            self.cells.iter().filter(|cell| cell.baseline == baseline && is_wanted(cell.segments))
        {
            left.merge(&cell.moments);
            nonzero += cell.nonzero;
        }
        let rows = (0..searched.len() as u32).filter(|&row| is_wanted(self.segments[row as usize]));
        let seen = searched.take(&memory::collect(rows)?, runner)?;
        if !seen.is_empty() {
            left.remove(&binning::stretches(&seen.as_sample(), &[seen.len()], runner)?[0]);
            nonzero -= seen.weighting_moments(seen.outcomes()).events.sum;
        }
        // Rounding must not hide that the outcomes are all the same.
        if nonzero == 0.0 {
            (left.outcome, left.events, left.sampling.outcomes) =
                (Spread::default(), Paired::default(), 0.0);
        } else if nonzero == left.n && searched.outcome.is_bernoulli() {
            let square = left.weight_squared;
            left.outcome = Spread { centre: 0.0, sum: left.weight, cross: square, square };
        }
        Ok(left)
    }
}

fn last_bin(tiers: &[Moments], setting: Setting) -> Result<BinRow> {
    let (task, mut last) = (Task { group: 0, series: 0 }, None);
    summed_bins(task, tiers, &[Rule::quantiles(tiers.len())], setting, |table| {
        last = table.rows.last().copied();
        Ok(())
    })?;
    Ok(last.expect("there are cases"))
}
