//! From a sample and some rules to bins, without sorting.
//!
//! 1. `select` finds the values at the ranks where equal-count bins are cut; `edges` knows where
//!    the other rules cut.
//! 2. `tally` sums the moments of each tier between the cuts of all rules together, with
//!    `locate` to find a value's tier.
//! 3. `merge` joins tiers into each rule's bins. A database can supply the tiers instead.
//!
//! For many rows and few cuts, `cells` takes the place of the first two steps.
//!
//! `members` tells which rows are in which bin, for what moments cannot give.

mod cells;
mod edges;
mod locate;
pub mod members;
pub mod merge;

mod pieces;
mod rule;
mod select;
mod tally;
mod terms;
#[cfg(test)]
mod tests;

pub use locate::Locator;
pub use merge::Binning;
pub use rule::{Closed, Count, Method, Ranks, Rule, Ties};
pub use tally::{stretches, Divide};

use crate::data::{profile, Sample};
use crate::distribution::FineCounts;
use crate::runner::CHUNK_ROWS;
use crate::{memory, Result, Runner};

use cells::Cells;
use select::Histogram;
use tally::Extra;

/// The bins of one sample under each rule.
pub fn bin(sample: &Sample, rules: &[Rule], runner: Runner) -> Result<Vec<Binning>> {
    Ok(bin_and_count(sample, rules, false, runner)?.0)
}

/// The bins and, if it `counts_finely`, the counts for the sample's distribution.
pub fn bin_and_count(
    sample: &Sample,
    rules: &[Rule],
    counts_finely: bool,
    runner: Runner,
) -> Result<(Vec<Binning>, Option<FineCounts>)> {
    // Too few rows to share out.
    let runner = if sample.span() < 2 * CHUNK_ROWS { runner.alone() } else { runner };
    let (tiers, fine) = if let Some(cells) = Cells::choose(sample, rules) {
        let tiers = cells.resolve(sample, rules, runner)?;
        let fine = counts_finely.then(|| FineCounts::of_tiers(sample, &tiers)).transpose()?;
        (tiers, fine)
    } else {
        let locator = Locator::new(thresholds(&sample.keys_only(), rules, runner)?, sample.span())?;
        let extra = if counts_finely { Extra::FineCounts } else { Extra::Nothing };
        let tallied = tally::tiers(sample, &locator, extra, runner)?;
        (tallied.tiers, tallied.fine)
    };
    let mut binnings = Vec::new();
    for (index, rule) in rules.iter().enumerate() {
        runner.check()?;
        let mut binning = merge::into_bins(&tiers, rule, index)?;
        if binning.splits_ties {
            members::retally(sample, &mut binning, runner)?;
        }
        binning.merge_small(rule)?;
        binnings.push(binning);
    }
    Ok((binnings, fine))
}

/// Every value after which some rule cuts, in order.
fn thresholds(keys: &Sample, rules: &[Rule], runner: Runner) -> Result<Vec<f64>> {
    let mut thresholds = Vec::new();
    let span = keys.span() as f64;
    let most_cuts: usize = rules.iter().filter(|r| r.is_quantile()).map(|r| r.bins(span) - 1).sum();
    let is_auto = |rule: &Rule| rule.count() == Count::Auto;
    let mut cases = span;
    let has_ranks = most_cuts > 0 || rules.iter().any(is_auto);
    if has_ranks && keys.span() <= select::FEW_ROWS {
        cases = select::by_sorting(keys, rules, &mut thresholds)?;
    } else if has_ranks {
        let histogram = Histogram::new(keys, most_cuts, runner)?;
        cases = histogram.cases();
        histogram.thresholds(keys, rules, &mut thresholds, runner)?;
    }
    let mut extent = (0.0, 0.0);
    if rules.iter().any(Rule::spans_data) {
        let profile = profile::of_keys(keys, runner)?;
        extent = (profile.min, profile.max);
    }
    for edges in rules.iter().filter_map(|rule| rule.edges(cases, extent)) {
        if edges.bins() <= keys.span() {
            thresholds.try_reserve(edges.bins())?;
            thresholds.extend((1..edges.bins()).map(|j| edges.threshold(j)));
        } else {
            // Most bins are empty, so only the edges beside a value are worth keeping.
            keys.read(0..keys.span(), |block, _| {
                runner.check()?;
                let bins = block.prediction.iter().map(|&x| edges.bin_of(x));
                bins.filter(|&bin| bin < edges.bins())
                    .try_for_each(|bin| memory::push(&mut thresholds, edges.threshold(bin)))
            })?;
        }
    }
    thresholds.retain(|threshold| threshold.is_finite());
    thresholds.sort_unstable_by(f64::total_cmp);
    thresholds.dedup();
    Ok(thresholds)
}

/// The largest double below a finite one.
fn just_below(x: f64) -> f64 {
    if x > 0.0 {
        f64::from_bits(x.to_bits() - 1)
    } else {
        -f64::from_bits(x.abs().to_bits() + 1)
    }
}
