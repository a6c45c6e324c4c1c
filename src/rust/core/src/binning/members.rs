//! Which rows are in which bin.

use std::borrow::Cow;

use super::locate::Locator;
use super::tally::{Divide, Tally};
use super::Binning;
use crate::data::keys::Partition;
use crate::data::{Block, Cases, Fields, Sample, BLOCK};
use crate::{memory, Result, Runner};

/// Finds the first bin that may hold a value. Unless ties are split, it is the only one.
fn locator(binning: &Binning, lookups: usize) -> Result<Locator> {
    let bins = &binning.bins[..binning.bins.len().saturating_sub(1)];
    Locator::new(memory::collect(bins.iter().map(|bin| bin.moments.max))?, lookups)
}

/// Deals out rows, which must come in order, and fills each bin with its share of a run of ties.
struct Dealer<'a> {
    binning: &'a Binning,
    locator: Locator,
    /// For the first bin that holds a value: the bin now taking that value, and its room for it.
    filling: Vec<(usize, f64)>,
}

impl<'a> Dealer<'a> {
    fn new(sample: &Sample, binning: &'a Binning, runner: Runner) -> Result<Self> {
        let locator = locator(binning, sample.span())?;
        let mut filling = memory::collect((0..binning.bins.len()).map(|bin| (bin, f64::INFINITY)))?;
        if binning.splits_ties {
            // A bin has room for its largest value once all smaller values have their places.
            let mut smaller = memory::filled(0.0, binning.bins.len())?;
            let mut tied = memory::filled(0.0, smaller.len())?;
            let mut buffer = [0; BLOCK];
            sample.keys_only().read(0..sample.span(), |block, _| {
                let (keys, counts) = (block.prediction, block.or_ones(block.count));
                for (i, &bin) in locator.locate(keys, &mut buffer).iter().enumerate() {
                    let is_max = keys[i] == binning.bins[bin as usize].moments.max;
                    (if is_max { &mut tied } else { &mut smaller })[bin as usize] += counts[i];
                }
                runner.check()
            })?;
            let mut free = 0.0;
            for (bin, (_, room)) in filling.iter_mut().enumerate() {
                *room = free + binning.bins[bin].moments.n - smaller[bin];
                free = *room - tied[bin];
            }
        }
        Ok(Dealer { binning, locator, filling })
    }

    /// Calls `give(position, bin, count)` for each row, more than once if it straddles bins.
    fn deal(
        &mut self,
        block: &Block,
        mut give: impl FnMut(usize, usize, f64) -> Result<()>,
    ) -> Result<()> {
        let (keys, counts, bins) = (*block.key(), block.or_ones(block.count), &self.binning.bins);
        for (i, &first) in self.locator.locate(keys, &mut [0; BLOCK]).iter().enumerate() {
            let (first, mut count) = (first as usize, counts[i]);
            if !self.binning.splits_ties || keys[i] < bins[first].moments.max {
                give(i, first, count)?;
                continue;
            }
            let (bin, room) = &mut self.filling[first];
            while count > 0.0 {
                if *room == 0.0 {
                    *bin += 1;
                    *room = bins[*bin].moments.n;
                }
                let share = count.min(*room);
                give(i, *bin, share)?;
                (count, *room) = (count - share, *room - share);
            }
        }
        Ok(())
    }
}

/// Calls `give(row, bin, count)` for every row in order; `bin` is a position in the binning.
pub fn for_each(
    sample: &Sample,
    binning: &Binning,
    runner: Runner,
    mut give: impl FnMut(usize, usize, f64) -> Result<()>,
) -> Result<()> {
    let mut dealer = Dealer::new(sample, binning, runner)?;
    sample.keys_only().read(0..sample.span(), |block, rows| {
        runner.check()?;
        dealer.deal(block, |i, bin, count| give(rows.get(i), bin, count))
    })
}

/// Sums the moments again, now that ties go to their bins in row order.
pub(super) fn retally(sample: &Sample, binning: &mut Binning, runner: Runner) -> Result<()> {
    let mut dealer = Dealer::new(sample, binning, runner)?;
    let mut tally = Tally::new(sample, binning.bins.len(), sample.span())?;
    let mut buffers = Fields::<Vec<f64>>::default();
    let mut shares = Vec::new();
    sample.read(0..sample.span(), |block, _| {
        shares.clear();
        dealer.deal(block, |i, bin, count| memory::push(&mut shares, (i, bin as u32, count)))?;
        for shares in shares.chunks(BLOCK) {
            let counts: Vec<f64> = shares.iter().map(|share| share.2).collect();
            let bins: Vec<u32> = shares.iter().map(|share| share.1).collect();
            let mut pieces = block.zip(&mut buffers, |values, buffer| {
                buffer.clear();
                buffer.extend(shares.iter().map(|share| values[share.0]));
                &buffer[..]
            });
            pieces.count = pieces.count.and(Some(&counts));
            tally.add(&pieces, &bins);
        }
        runner.check()
    })?;
    for (bin, moments) in binning.bins.iter_mut().zip(tally.moments()?) {
        bin.moments = moments;
    }
    Ok(())
}

/// The position of each value's bin, in a binning that keeps ties together.
pub fn positions(keys: &[f64], binning: &Binning, runner: Runner) -> Result<Vec<u32>> {
    let locator = locator(binning, keys.len())?;
    let mut bins = memory::zeroed(keys.len())?;
    runner.fill(&mut bins, |start, bins| {
        locator.locate(&keys[start..start + bins.len()], bins);
        Ok(())
    })?;
    Ok(bins)
}

/// The rows of each bin. A row that straddles bins becomes several rows of the cases returned.
pub fn partition<'a>(
    cases: &'a Cases<'a>,
    binning: &Binning,
    runner: Runner,
) -> Result<(Cow<'a, Cases<'a>>, Partition)> {
    let mut divided = Cow::Borrowed(cases);
    let mut bins = Vec::new();
    if binning.splits_ties {
        let (mut rows, mut counts) = (Vec::new(), Vec::new());
        for_each(&cases.as_sample(), binning, runner, |row, bin, count| {
            memory::push(&mut rows, row as u32)?;
            memory::push(&mut counts, count)?;
            memory::push(&mut bins, bin as u32)
        })?;
        let mut pieces = cases.take(&rows, runner)?;
        pieces.fields.count = Some(Cow::Owned(counts));
        divided = Cow::Owned(pieces);
    } else {
        bins = positions(cases.fields.key(), binning, runner)?;
    }
    let bin = |row: usize| bins[row] as usize;
    let rows = Partition::new(bins.len(), binning.bins.len(), bin, |row| row as u32, runner)?;
    Ok((divided, rows))
}
