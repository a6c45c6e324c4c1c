//! Everything that one call analyses: each series (a model, or a class of one) in each group.

use std::ops::Range;

use super::keys::Partition;
use super::{Rows, Sample};
use crate::runner::CHUNK_ROWS;
use crate::{Result, Runner};

pub struct Study<'a> {
    pub series: Vec<Sample<'a>>,
    pub groups: Option<Partition>,
}

#[derive(Clone, Copy)]
pub struct Task {
    /// The position in order of group, then series.
    pub index: usize,
    pub group: usize,
    pub series: usize,
}

impl Study<'_> {
    pub fn groups(&self) -> usize {
        self.groups.as_ref().map_or(1, Partition::parts)
    }

    pub fn tasks(&self) -> usize {
        self.groups() * self.series.len()
    }

    pub fn sample(&self, group: usize, series: usize) -> Sample<'_> {
        let mut sample = self.series[series].clone();
        if let Some(groups) = &self.groups {
            sample.rows = Rows::Listed(groups.get(group));
        }
        sample
    }

    /// Runs `work` on every task. Neighbouring tasks add to one batch, and the batches come back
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
                work(
                    Task { index, group, series },
                    &self.sample(group, series),
                    &mut batch,
                    inner,
                )?;
            }
            Ok(batch)
        })
    }
}
