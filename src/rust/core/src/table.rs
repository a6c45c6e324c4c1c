//! The bin table: estimates and standard errors from the moments, and from the rows where clusters
//! or censoring need them.

use crate::binning::{self, members, Bin, Binning, Rule};
use crate::data::{Cases, Outcome, Rows, Sample};
use crate::runner::CHUNK_ROWS;
use crate::survival::incidence::{incidence, Incidence};
use crate::variance::{bessel, Sandwich};
use crate::{memory, Result, Runner};

/// One bin. What cannot be estimated is NaN.
#[derive(Clone, Copy, Debug)]
pub struct BinRow {
    pub bin: Bin,
    pub predicted: f64,
    pub observed: f64,
    pub observed_total: f64,
    pub std_error: f64,
    /// Of the mean of y − p, for numbers.
    pub gap_error: f64,
    /// The clusters that have a case in the bin.
    pub clusters: usize,
    pub incidence: Incidence,
}

/// What the moments alone must be read with.
#[derive(Clone, Copy)]
pub struct Design {
    pub weighted: bool,
    pub binned_on_prediction: bool,
}

/// The rows of a binning of independent cases.
pub fn rows_from_moments(binning: &Binning, design: Design) -> Result<Vec<BinRow>> {
    let cases: f64 = binning.bins.iter().map(|bin| bin.moments.n).sum();
    memory::collect(binning.bins.iter().map(|bin| {
        let moments = &bin.moments;
        // A weighted bin is a domain of its group, so its own size is not fixed.
        let units = if design.weighted && moments.n > 1.0 { cases } else { moments.n };
        let error =
            |spread| (moments.sum_of_squares(spread) * bessel(units)).sqrt() / moments.weight;
        let mut predicted = moments.expected / moments.weight;
        if design.binned_on_prediction {
            predicted = predicted.clamp(moments.min, moments.max);
        }
        BinRow {
            bin: *bin,
            predicted,
            observed: moments.mean(moments.outcome),
            observed_total: moments.total(moments.outcome),
            std_error: error(moments.outcome),
            gap_error: error(moments.residual),
            clusters: 0,
            incidence: Incidence::default(),
        }
    }))
}

/// Calls `emit(rule, bins asked for, rows)` for each rule in turn.
pub fn tabulate(
    sample: &Sample,
    rules: &[Rule],
    runner: Runner,
    mut emit: impl FnMut(usize, usize, &[BinRow]) -> Result<()>,
) -> Result<()> {
    let needs_rows = sample.cluster.is_some() || sample.columns.time.is_some();
    // A small group is gathered once, and then read from the cache.
    let scattered = matches!(sample.rows, Rows::Listed(_)) || sample.only.is_some();
    let gather = needs_rows || (scattered && sample.span() <= 8 * CHUNK_ROWS);
    let cases = gather.then(|| sample.to_cases()).transpose()?;
    let sample = cases.as_ref().map_or(sample.clone(), Cases::as_sample);
    for (index, binning) in binning::bin(&sample, rules, runner)?.iter().enumerate() {
        emit(index, binning.asked, &rows(&sample, cases.as_ref(), binning, runner)?)?;
    }
    Ok(())
}

/// The rows of one binning. Clusters and censoring are allowed for if the `cases` are given.
pub fn rows(
    sample: &Sample,
    cases: Option<&Cases>,
    binning: &Binning,
    runner: Runner,
) -> Result<Vec<BinRow>> {
    let design = Design {
        weighted: sample.columns.weight.is_some(),
        binned_on_prediction: sample.columns.along.is_none(),
    };
    let mut rows = rows_from_moments(binning, design)?;
    let needs_rows = |cases: &&Cases| cases.clusters.is_some() || cases.fields.time.is_some();
    let Some(cases) = cases.filter(needs_rows).filter(|cases| !cases.is_empty()) else {
        return Ok(rows);
    };
    let (cases, members) = members::partition(cases, binning, runner)?;
    let batch_len = rows.len().div_ceil((cases.len() / CHUNK_ROWS).clamp(1, 32));
    runner.each(rows.chunks_mut(batch_len).enumerate(), |(batch, rows)| {
        let dimension = if cases.outcome == Outcome::Numbers { 2 } else { 1 };
        let mut sandwich = Sandwich::new(&cases, dimension)?;
        for (k, row) in rows.iter_mut().enumerate() {
            runner.check()?;
            row.revise(&cases, members.get(batch * batch_len + k), &mut sandwich, runner)?;
        }
        Ok(())
    })?;
    Ok(rows)
}

impl BinRow {
    fn revise(
        &mut self,
        cases: &Cases,
        members: &[u32],
        sandwich: &mut Sandwich,
        runner: Runner,
    ) -> Result<()> {
        let moments = self.bin.moments;
        let (y, p) = (cases.outcomes(), cases.predictions());
        let rows = members.iter().map(|&row| row as usize);
        let mut factor = bessel(cases.clusters.as_ref().map_or(0.0, |c| c.count as f64));
        factor /= moments.weight * moments.weight;
        match cases.outcome {
            Outcome::Events => rows.for_each(|row| sandwich.add(row, &[y[row] - self.observed])),
            Outcome::Numbers => {
                let gap = moments.mean(moments.residual);
                rows.for_each(|row| {
                    sandwich.add(row, &[y[row] - self.observed, y[row] - p[row] - gap])
                });
            }
            Outcome::Survival { horizon } => {
                self.incidence = incidence(cases, members, horizon, sandwich, runner)?;
                self.observed = self.incidence.risk;
                self.observed_total = self.observed * moments.weight;
                // As in survival::survfit(), there is no small-sample correction.
                factor = if self.observed.is_nan() { f64::NAN } else { 1.0 };
            }
        }
        self.clusters = sandwich.clusters_seen();
        if self.clusters == 1 {
            factor = f64::NAN;
        }
        let errors = sandwich.take().into_diag().mapv(|squares| (squares * factor).sqrt());
        (self.std_error, self.gap_error) = (errors[0], errors[errors.len() - 1]);
        Ok(())
    }
}
