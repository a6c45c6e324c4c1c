//! Everything that one call analyses: each series (a model, or a class of one) in each group.

use std::ops::Range;

use super::keys::Partition;
use super::{Column, Fields, Outcome, Rows, Sample};
use crate::runner::CHUNK_ROWS;
use crate::{memory, Result, Runner};

pub struct Study<'a> {
    series: Vec<Sample<'a>>,
    groups: Groups,
}

enum Groups {
    One,
    Rows(Partition),
    /// For each series, its predictions group by group, negated where the event happened.
    Packed(Vec<Partition<f64>>),
}

#[derive(Clone, Copy)]
pub struct Task {
    pub group: usize,
    pub series: usize,
}

impl<'a> Study<'a> {
    pub fn whole(series: Vec<Sample<'a>>) -> Self {
        Study { series, groups: Groups::One }
    }

    /// `group` gives each row's group, below `count`.
    pub fn grouped(
        series: Vec<Sample<'a>>,
        count: usize,
        group: impl Fn(usize) -> usize + Sync,
        runner: Runner,
    ) -> Result<Self> {
        let rows = Partition::new(series[0].span(), count, group, |row| row as u32, runner)?;
        Ok(Study { series, groups: Groups::Rows(rows) })
    }

    /// As `grouped`, for work that needs no row numbers. Fetching a group's scattered rows misses
    /// the cache on each one, so a few series of plain events are dealt out in one pass instead.
    pub fn grouped_values(
        series: Vec<Sample<'a>>,
        count: usize,
        group: impl Fn(usize) -> usize + Sync,
        runner: Runner,
    ) -> Result<Self> {
        let is_plain = |sample: &Sample| {
            let Fields { along, outcome, .. } = sample.columns;
            let is_bare = sample.columns.is_plain()
                && along.is_none()
                && sample.cluster.is_none()
                && sample.losses.is_none();
            sample.outcome == Outcome::Events
                && is_bare
                && outcome.is_some()
                && !sample.is_filtered()
        };
        if count < 32 || series.len() > 4 || !series.iter().all(is_plain) {
            return Study::grouped(series, count, group, runner);
        }
        let packed = runner.alone().each(series.iter(), |sample| {
            let (p, y) = (sample.columns.prediction, sample.columns.outcome.expect("checked"));
            Partition::new(
                sample.span(),
                count,
                &group,
                |row| p.get(row).copysign(0.5 - y.get(row)),
                runner,
            )
        })?;
        Ok(Study { series, groups: Groups::Packed(packed) })
    }

    pub fn groups(&self) -> usize {
        match &self.groups {
            Groups::One => 1,
            Groups::Rows(rows) => rows.parts(),
            Groups::Packed(series) => series[0].parts(),
        }
    }

    pub fn tasks(&self) -> usize {
        self.groups() * self.series.len()
    }

    /// Not for a study made by `grouped_values`.
    pub fn sample(&self, group: usize, series: usize) -> Sample<'_> {
        let mut sample = self.series[series].clone();
        if let Groups::Rows(groups) = &self.groups {
            sample.rows = Rows::Listed(groups.get(group));
        }
        sample
    }

    /// Runs `work` on every task, by group and then series. Neighbouring tasks add to one batch, and the batches come back
    /// in order, so that small groups need no output of their own.
    pub fn run<B: Default + Send>(
        &self,
        runner: Runner,
        work: impl Fn(Task, &Sample, &mut B, Runner) -> Result<()> + Sync,
    ) -> Result<Vec<B>> {
        let tasks = self.tasks();
        let rows_per_task = self.series.first().map_or(0, Sample::span) / self.groups().max(1);
        let inner =
            if tasks >= 16 && rows_per_task < CHUNK_ROWS * 8 { runner.alone() } else { runner };
        let batch_len = tasks.div_ceil(256).max(1);
        let batches =
            (0..tasks).step_by(batch_len).map(|first| first..tasks.min(first + batch_len));
        runner.each(batches, |indices: Range<usize>| {
            let mut batch = B::default();
            for index in indices {
                runner.check()?;
                let (group, series) = (index / self.series.len(), index % self.series.len());
                let task = Task { group, series };
                let Groups::Packed(packed) = &self.groups else {
                    work(task, &self.sample(group, series), &mut batch, inner)?;
                    continue;
                };
                let packed = packed[series].get(group);
                let p = memory::collect(packed.iter().map(|value| value.abs()))?;
                let y = memory::collect(packed.iter().map(|value| 0.5 - 0.5f64.copysign(*value)))?;
                let columns = Fields {
                    outcome: Some(Column::Doubles(&y)),
                    ..Fields::new(Column::Doubles(&p))
                };
                work(task, &Sample::new(Outcome::Events, columns), &mut batch, inner)?;
            }
            Ok(batch)
        })
    }
}
