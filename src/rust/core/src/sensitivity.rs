//! What many binnings of the same cases agree on.
//!
//! The first rule's bins are the stretches. Each is judged by the bins, one from every rule, that
//! hold its middle case. Cases are counted, not valued, so no edge or rounding can sway the choice.

use crate::data::Task;
use crate::{memory, Result};

/// A bin whose gap has been tested. What is not known is NaN.
#[derive(Clone, Copy)]
pub struct TestedBin {
    pub task: Task,
    pub rule: usize,
    /// All of one model's bins, in every group and class, share one error rate. From 0.
    pub model: usize,
    pub n: f64,
    pub lower: f64,
    pub upper: f64,
    pub gap: f64,
    pub p_value: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Finding {
    OverPredicts,
    UnderPredicts,
    DependsOnBinning,
    NoEvidence,
}

#[derive(Clone, Copy)]
pub struct Stretch {
    pub task: Task,
    pub n: f64,
    pub lower: f64,
    pub upper: f64,
    pub gap_min: f64,
    pub gap_max: f64,
    /// `None` if none of its bins could be tested.
    pub finding: Option<Finding>,
}

/// The `bins` come by task, then by rule, then in order. Neighbours with one finding are joined.
pub fn judge_stretches(bins: &[TestedBin], alpha: f64) -> Result<Vec<Stretch>> {
    let mut is_compared = memory::filled(false, bins.len())?;
    each_stretch(bins, |_, covering| {
        covering.iter().for_each(|&bin| is_compared[bin] = true);
        Ok(())
    })?;
    let models = bins.iter().map(|bin| bin.model + 1).max().unwrap_or(0);
    let mut comparisons = memory::filled(0.0, models)?;
    bins.iter().zip(is_compared).for_each(|(bin, is)| comparisons[bin.model] += f64::from(is));

    let mut stretches: Vec<Stretch> = Vec::new();
    each_stretch(bins, |own, covering| {
        let covering = covering.iter().map(|&bin| &bins[bin]);
        let next = judge(own, covering, alpha, comparisons[own.model]);
        match stretches.last_mut() {
            Some(last) if (last.task, last.finding) == (next.task, next.finding) => {
                (last.n, last.upper) = (last.n + next.n, next.upper);
                last.gap_min = last.gap_min.min(next.gap_min);
                last.gap_max = last.gap_max.max(next.gap_max);
                Ok(())
            }
            _ => memory::push(&mut stretches, next),
        }
    })?;
    Ok(stretches)
}

/// Shows `visit` each stretch, and the position of the bin of each rule that holds its middle case.
fn each_stretch(
    bins: &[TestedBin],
    mut visit: impl FnMut(&TestedBin, &[usize]) -> Result<()>,
) -> Result<()> {
    let (mut start, mut covering, mut through) = (0, Vec::new(), Vec::new());
    for task in bins.chunk_by(|a, b| a.task == b.task) {
        covering.clear();
        through.clear();
        for binning in task.chunk_by(|a, b| a.rule == b.rule) {
            covering.push(start);
            through.push(binning[0].n);
            start += binning.len();
        }
        let mut before = 0.0;
        for own in task.iter().take_while(|bin| bin.rule == task[0].rule) {
            let middle = before + ((own.n - 1.0) / 2.0).floor();
            for (bin, through) in covering.iter_mut().zip(&mut through) {
                while *through <= middle {
                    *bin += 1;
                    *through += bins[*bin].n;
                }
            }
            visit(own, &covering)?;
            before += own.n;
        }
    }
    Ok(())
}

fn judge<'a>(
    &TestedBin { task, n, lower, upper, .. }: &TestedBin,
    covering: impl ExactSizeIterator<Item = &'a TestedBin> + Clone,
    alpha: f64,
    comparisons: f64,
) -> Stretch {
    let (gaps, p_values) = (covering.clone().map(|bin| bin.gap), covering.map(|bin| bin.p_value));
    let (gap_min, gap_max) = (gaps.clone().fold(f64::NAN, f64::min), gaps.fold(f64::NAN, f64::max));
    let is_robust = 3 * p_values.clone().filter(|&p| p <= alpha).count() >= p_values.len();
    let finding = match p_values.fold(f64::NAN, f64::min) {
        least if least.is_nan() => None,
        least if least > alpha / comparisons => Some(Finding::NoEvidence),
        _ if is_robust && gap_max < 0.0 => Some(Finding::OverPredicts),
        _ if is_robust && gap_min > 0.0 => Some(Finding::UnderPredicts),
        _ => Some(Finding::DependsOnBinning),
    };
    Stretch { task, n, lower, upper, gap_min, gap_max, finding }
}

#[cfg(test)]
mod tests {
    use super::{Finding::*, *};

    /// One task, from each rule's sizes, gaps and p-values.
    fn findings(rules: &[&[(f64, f64, f64)]]) -> Vec<(f64, Option<Finding>)> {
        let task = Task { group: 0, series: 0 };
        let of_rule = |(rule, bins): (usize, &&[(f64, f64, f64)])| {
            let bin = |&(n, gap, p_value): &_| TestedBin {
                task,
                rule,
                model: 0,
                n,
                lower: 0.0,
                upper: 1.0,
                gap,
                p_value,
            };
            bins.iter().map(bin).collect::<Vec<_>>()
        };
        let bins: Vec<_> = rules.iter().enumerate().flat_map(of_rule).collect();
        judge_stretches(&bins, 0.05).unwrap().iter().map(|one| (one.n, one.finding)).collect()
    }

    #[test]
    fn a_stretch_is_judged_by_the_bins_of_its_middle_case() {
        let own = [(10.0, 1.0, 0.001), (10.0, 1.0, 0.001)];
        // The first stretch's middle case is the fifth.
        let found = findings(&[&own, &[(5.0, -1.0, 1.0), (15.0, 1.0, 1.0)]]);
        assert_eq!(found, [(10.0, Some(DependsOnBinning)), (10.0, Some(UnderPredicts))]);
        let found = findings(&[&own, &[(4.0, -1.0, 1.0), (16.0, 1.0, 1.0)]]);
        assert_eq!(found, [(20.0, Some(UnderPredicts))]);
    }

    #[test]
    fn evidence_allows_for_every_bin_that_was_looked_at() {
        let with = |p| findings(&[&[(9.0, -1.0, p)], &[(9.0, -1.0, 1.0)], &[(9.0, -1.0, 1.0)]]);
        assert_eq!(with(0.016), [(9.0, Some(OverPredicts))]);
        assert_eq!(with(0.017), [(9.0, Some(NoEvidence))]);
        assert_eq!(findings(&[&[(9.0, 1.0, f64::NAN)]]), [(9.0, None)]);
    }
}
