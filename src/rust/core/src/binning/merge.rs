//! Joining tiers into one rule's bins. Tiers are non-empty, in order and do not overlap.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::edges::Edges;
use super::{Ranks, Rule};
use crate::moments::{Bin, Moments};
use crate::{memory, Failure, Result};

#[derive(Debug, Default, PartialEq)]
pub struct Binning {
    pub asked: usize,
    /// The bins that hold a case.
    pub bins: Vec<Bin>,
    /// Whether some equal values lie on both sides of a cut, in row order.
    pub splits_ties: bool,
}

enum Cuts<'a> {
    EachValue,
    Ranks(Ranks),
    Edges(Edges<'a>),
}

/// `is_final` says that no tier will be divided further, so one with a range holds many values.
fn cuts<'a>(
    tiers: &[Moments],
    rule: &Rule<'a>,
    index: usize,
    is_final: bool,
) -> Result<(Cuts<'a>, usize)> {
    let (cases, weight) = tiers.iter().fold((0.0, 0.0), |(n, w), s| (n + s.n, w + s.weight));
    let (min, max) = (tiers[0].min, tiers[tiers.len() - 1].max);
    let has_few_values = || {
        let mixed = tiers.iter().filter(|tier| tier.min < tier.max).count();
        (mixed == 0 || !is_final) && rule.separates(tiers.len() + mixed, cases)
    };
    let cuts = match rule.edges(cases, (min, max)) {
        Some(edges) if edges.covers(min, max) => Cuts::Edges(edges),
        Some(_) => return Err(Failure::OutsideEdges { rule: index, min, max }),
        None if has_few_values() => Cuts::EachValue,
        None => Cuts::Ranks(rule.ranks(cases, weight).expect("a rule has edges or ranks")),
    };
    Ok((cuts, rule.bins(cases)))
}

/// Marks the tiers that hold different values on both sides of a rule's cut. They must be divided
/// before [`into_bins`] is exact.
pub fn mark_straddling(tiers: &[Moments], rules: &[Rule], marks: &mut [bool]) -> Result<()> {
    let mut rules = rules.iter().enumerate().filter(|_| !tiers.is_empty());
    rules.try_for_each(|(index, rule)| mark_for_rule(tiers, rule, index, marks))
}

fn mark_for_rule(tiers: &[Moments], rule: &Rule, index: usize, marks: &mut [bool]) -> Result<()> {
    let cuts = cuts(tiers, rule, index, false)?.0;
    let (mut below, mut cut) = (0.0, 0);
    for (tier, mark) in tiers.iter().zip(marks) {
        let through = below + tier.weight;
        *mark |= tier.min < tier.max
            && match cuts {
                Cuts::EachValue => true,
                Cuts::Edges(edges) => edges.bin_of(tier.min) != edges.bin_of(tier.max),
                Cuts::Ranks(ranks) => {
                    while cut < ranks.cuts() && ranks.target(cut) <= below {
                        cut += 1;
                    }
                    cut < ranks.cuts() && ranks.target(cut) < through
                }
            };
        below = through;
    }
    Ok(())
}

/// The bins of rule number `index`. If it splits ties, only their sizes and ranges are final.
pub fn into_bins(tiers: &[Moments], rule: &Rule, index: usize) -> Result<Binning> {
    if tiers.is_empty() {
        return Ok(Binning::default());
    }
    let (cuts, asked) = cuts(tiers, rule, index, true)?;
    let bins = memory::with_capacity(asked.min(tiers.len()))?;
    let mut binning = Binning { asked, bins, splits_ties: false };
    match cuts {
        Cuts::EachValue => {
            tiers.iter().try_for_each(|tier| binning.add(tier, true))?;
            binning.number_quantiles();
        }
        Cuts::Edges(edges) => binning.join_between(tiers, edges)?,
        Cuts::Ranks(ranks) => {
            binning.join_at_ranks(tiers, ranks, rule.splits_ties())?;
            binning.number_quantiles();
        }
    }
    Ok(binning)
}

impl Binning {
    /// The number of its cases, and their least and greatest key, if it has any.
    pub fn cases_and_extent(&self) -> Option<(f64, [f64; 2])> {
        let extent = [self.bins.first()?.moments.min, self.bins.last()?.moments.max];
        Some((self.bins.iter().map(|bin| bin.moments.n).sum(), extent))
    }

    fn add(&mut self, tier: &Moments, starts_bin: bool) -> Result<()> {
        match self.bins.last_mut() {
            Some(bin) if !starts_bin => bin.moments.merge(tier),
            _ => memory::push(&mut self.bins, Bin { moments: *tier, ..Bin::default() })?,
        }
        Ok(())
    }

    fn join_between(&mut self, tiers: &[Moments], edges: Edges) -> Result<()> {
        let mut threshold = f64::NEG_INFINITY;
        for tier in tiers {
            let starts_bin = tier.min > threshold;
            self.add(tier, starts_bin)?;
            if let Some(bin) = self.bins.last_mut().filter(|_| starts_bin) {
                let j = edges.bin_of(tier.min);
                (bin.number, bin.lower, bin.upper) = (j, edges.edge(j - 1), edges.edge(j));
                threshold = if j < edges.bins() { edges.threshold(j) } else { f64::INFINITY };
            }
        }
        Ok(())
    }

    fn join_at_ranks(&mut self, tiers: &[Moments], ranks: Ranks, split: bool) -> Result<()> {
        let mut targets = ranks.targets().peekable();
        let (mut below, mut starts_bin) = (0.0, true);
        for tier in tiers {
            let through = below + tier.weight;
            let mut rest = *tier;
            let mut ends_bin = false;
            while let Some(target) = targets.next_if(|&target| target <= through) {
                if split && target < through {
                    self.splits_ties = true;
                    self.add(&Moments { n: rest.n - (through - target), ..rest }, starts_bin)?;
                    (rest.n, starts_bin) = (through - target, true);
                } else if ranks.moves_up(target, below, through) {
                    ends_bin = true;
                } else {
                    starts_bin = true;
                }
            }
            self.add(&rest, starts_bin)?;
            (below, starts_bin) = (through, ends_bin);
        }
        Ok(())
    }

    fn number_quantiles(&mut self) {
        for (index, bin) in self.bins.iter_mut().enumerate() {
            (bin.number, bin.lower, bin.upper) = (index + 1, bin.moments.min, bin.moments.max);
        }
    }

    /// Merges the smallest bin into its smaller neighbour until none has fewer than `min_n` cases.
    /// The lower bin goes first when two are as small, and a merged bin takes the lower number.
    pub fn merge_small(&mut self, rule: &Rule) -> Result<()> {
        let bins = &mut self.bins;
        let len = bins.len();
        let is_small = |bin: &Bin| bin.moments.n < rule.min_n;
        if !bins.iter().any(is_small) {
            return Ok(());
        }
        let entry = |i: usize, bin: &Bin| Reverse((bin.moments.n as u64, i));
        let small = bins.iter().enumerate().filter(|(_, bin)| is_small(bin));
        let mut queue = BinaryHeap::from(memory::collect(small.map(|(i, bin)| entry(i, bin)))?);
        let mut previous = memory::collect((0..len).map(|i| i.checked_sub(1)))?;
        let mut next = memory::collect((1..=len).map(|i| (i < len).then_some(i)))?;
        while let Some(Reverse((size, i))) = queue.pop() {
            if bins[i].moments.n as u64 != size {
                continue;
            }
            let (kept, gone) = match (previous[i], next[i]) {
                (Some(a), Some(b)) if bins[b].moments.n < bins[a].moments.n => (i, b),
                (Some(a), _) => (a, i),
                (None, Some(b)) => (i, b),
                (None, None) => break,
            };
            let absorbed = std::mem::take(&mut bins[gone]);
            bins[kept].moments.merge(&absorbed.moments);
            bins[kept].upper = absorbed.upper;
            next[kept] = next[gone];
            if let Some(after) = next[kept] {
                previous[after] = Some(kept);
            }
            if is_small(&bins[kept]) {
                queue.push(entry(kept, &bins[kept]));
            }
        }
        bins.retain(|bin| !bin.moments.is_empty());
        if rule.is_quantile() {
            self.number_quantiles();
        }
        Ok(())
    }
}
