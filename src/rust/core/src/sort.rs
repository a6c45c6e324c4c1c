//! Sorting by a double, by dealing the items into the cells of a [`Scale`].

use crate::data::keys::Partition;
use crate::data::BLOCK;
use crate::math::{extent, larger, smaller};
use crate::runner::{vectorized, CHUNK_ROWS};
use crate::scale::{example_positions, BitScale, Scale};
use crate::{memory, Result, Runner};

/// A sort key and what travels with it.
pub type Keyed<T> = (f64, T);

/// The items `item(0)` to `item(len - 1)` in order of key. Equal keys keep their order.
pub fn sorted<T: Copy + Default + Send>(
    len: usize,
    item: impl Fn(usize) -> Keyed<T> + Sync + Send + Copy,
    runner: Runner,
) -> Result<Vec<Keyed<T>>> {
    if len <= CHUNK_ROWS {
        let mut items = memory::collect((0..len).map(item))?;
        sort(&mut items)?;
        return Ok(items);
    }

    if (1..len).all(|i| item(i - 1).0 <= item(i).0) {
        return runner.tabulate(len, item);
    }
    let examples: Vec<f64> = example_positions(len, 512).map(|i| item(i).0).collect();
    let scale = Scale::fit(&examples, (len / 2048).min(2048));
    let mut noted = memory::zeroed::<u16>(len)?;
    runner.fill(&mut noted, |start, noted| {
        let mut keys = [0.0; BLOCK];
        for (noted, start) in noted.chunks_mut(BLOCK).zip((start..).step_by(BLOCK)) {
            keys[..noted.len()].iter_mut().zip(start..).for_each(|(key, i)| *key = item(i).0);
            vectorized(
                #[inline(always)]
                || {
                    noted
                        .iter_mut()
                        .zip(&keys)
                        .for_each(|(cell, &key)| *cell = scale.cell(key) as u16)
                },
            );
        }
        Ok(())
    })?;
    let noted = &noted[..];
    let mut cells =
        Partition::new(len, scale.cells(), move |i| usize::from(noted[i]), item, runner)?;
    runner.each(cells.parts_mut(), sort)?;
    Ok(cells.into_items())
}

/// The rows in order of their keys.
pub fn order(keys: &[f64], runner: Runner) -> Result<Vec<u32>> {
    let sorted = sorted(keys.len(), move |row| (keys[row], row as u32), runner)?;
    runner.tabulate(keys.len(), |i| sorted[i].1)
}

/// Sorts in place on this thread. Equal keys keep their order.
pub fn sort<T: Copy>(items: &mut [Keyed<T>]) -> Result<()> {
    const SHORT: usize = 24;
    if items.len() > SHORT && !items.is_sorted_by(|a, b| a.0 <= b.0) {
        let (low, high) = extent_of(items);
        let (cells, most) = vectorized(
            #[inline(always)]
            || deal(items, low, high),
        )?;
        let mut start = 0;
        for end in cells.into_iter().take(if most > SHORT { usize::MAX } else { 0 }) {
            if end as usize - start > SHORT {
                sort(&mut items[start..end as usize])?;
            }
            start = end as usize;
        }
        if size_of::<T>() == 0 {
            // Most cells hold at most two, whose order this settles without a branch to guess.
            let mut carried = items[0].0;
            for i in 1..items.len() {
                (items[i - 1].0, carried) =
                    (smaller(carried, items[i].0), larger(items[i].0, carried));
            }
            items[items.len() - 1].0 = carried;
        }
    }
    // Every item is now within a short cell of its place.
    for i in 1..items.len() {
        let (item, mut place) = (items[i], i);
        while place > 0 && items[place - 1].0 > item.0 {
            items[place] = items[place - 1];
            place -= 1;
        }
        items[place] = item;
    }
    Ok(())
}

/// Groups the items by cells of equal width in their order-preserving bits, and returns where each
/// cell ends and the size of the largest. The least and the greatest key part, and each round uses up
/// at least four bits.
#[inline(always)]
fn deal<T: Copy>(items: &mut [Keyed<T>], low: f64, high: f64) -> Result<(Vec<u32>, usize)> {
    let scale = BitScale::new(low, high, 2 * items.len());
    let cell = |x: f64| scale.cell(x);
    let mut cursors = memory::filled(0u32, cell(high) + 1)?;
    items.iter().for_each(|item| cursors[cell(item.0)] += 1);
    let (mut start, most) = (0, cursors.iter().fold(0, |most, &size| size.max(most)));
    for cursor in &mut cursors {
        start += std::mem::replace(cursor, start);
    }
    for item in memory::collect(items.iter().copied())? {
        let cursor = &mut cursors[cell(item.0)];
        items[*cursor as usize] = item;
        *cursor += 1;
    }
    Ok((cursors, most as usize))
}

fn extent_of<T>(items: &[Keyed<T>]) -> (f64, f64) {
    let (mut low, mut high) = ([f64::INFINITY; 4], [f64::NEG_INFINITY; 4]);
    for four in items.chunks(4) {
        for (k, item) in four.iter().enumerate() {
            (low[k], high[k]) = (smaller(item.0, low[k]), larger(item.0, high[k]));
        }
    }
    (extent(low.into_iter()).0, extent(high.into_iter()).1)
}
