//! A study as separate pieces of work: each series in each group.

use std::ops::Range;

use crate::data::keys::Partition;
use crate::data::{Column, Dealt, Fields, Rows, Sample};
use crate::data::{Grouping, Study, Task};
use crate::runner::CHUNK_ROWS;
use crate::{Result, Runner};

pub struct Tasks<'a> {
    series: &'a [Sample<'a>],
    groups: Groups,
    count: usize,
}

enum Groups {
    One,
    Rows(Partition),
    /// For each series.
    Dealt(Vec<Dealt>),
}

impl<'a> Tasks<'a> {
    pub fn new(study: &'a Study<'a>, runner: Runner) -> Result<Self> {
        let series = &study.series[..];
        let Some(grouping) = study.groups else {
            return Ok(Tasks { series, groups: Groups::One, count: 1 });
        };
        let (rows, group) = (series[0].span(), |row| grouping.of(row));
        let rows = Partition::new(rows, grouping.count, group, |row| row as u32, runner)?;
        Ok(Tasks { series, groups: Groups::Rows(rows), count: grouping.count })
    }

    /// As `new`, for work that needs no row numbers.
    pub fn of_values(study: &'a Study<'a>, runner: Runner) -> Result<Self> {
        let is_plain = |sample: &Sample| {
            let Fields { along, logit, outcome, .. } = sample.columns;
            let is_bare = sample.columns.is_plain()
                && along.or(logit).is_none()
                && sample.cluster.is_none()
                && sample.losses.is_none();
            sample.outcome.is_bernoulli() && is_bare && outcome.is_some() && sample.only.is_none()
        };
        let series = &study.series[..];
        let pays = |groups: &Grouping| {
            groups.count >= 8 && series.len() <= 4 && series.iter().all(is_plain)
        };
        let Some(grouping) = study.groups.filter(pays) else { return Tasks::new(study, runner) };
        let dealt =
            runner.alone().each(series.iter(), |sample| Dealt::new(sample, grouping, runner))?;
        Ok(Tasks { series, groups: Groups::Dealt(dealt), count: grouping.count })
    }

    pub fn groups(&self) -> usize {
        self.count
    }

    /// Not for tasks made by `of_values`.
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
        let tasks = self.count * self.series.len();
        let rows_per_task = self.series.first().map_or(0, Sample::span) / self.count.max(1);
        let inner =
            if tasks >= 16 && rows_per_task < CHUNK_ROWS * 8 { runner.alone() } else { runner };
        let batch_len = tasks.div_ceil(256).max(1);
        let batches =
            (0..tasks).step_by(batch_len).map(|first| first..tasks.min(first + batch_len));
        runner.each(batches, |indices: Range<usize>| {
            let (mut batch, mut unpacked) = (B::default(), Default::default());
            for index in indices {
                runner.check()?;
                let (group, series) = (index / self.series.len(), index % self.series.len());
                let task = Task { group, series };
                let Groups::Dealt(dealt) = &self.groups else {
                    work(task, &self.sample(group, series), &mut batch, inner)?;
                    continue;
                };
                dealt[series].unpack(group, &mut unpacked)?;
                let [p, y] = unpacked.each_ref().map(|values| Column::Doubles(values));
                let columns = Fields { outcome: Some(y), ..Fields::new(p) };
                work(task, &Sample::new(self.series[series].outcome, columns), &mut batch, inner)?;
            }
            Ok(batch)
        })
    }
}
