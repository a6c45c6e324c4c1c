//! Sorting by a double, by dealing the items into the cells of a [`Scale`].

use crate::data::keys::Partition;
use crate::runner::CHUNK_ROWS;
use crate::scale::{example_positions, Scale};
use crate::{memory, Result, Runner};

/// A sort key and what travels with it.
pub type Keyed<T> = (f64, T);

/// The items `item(0)` to `item(len - 1)` in order of key. Equal keys keep their order.
pub fn sorted<T: Copy + Default + Send>(
    len: usize,
    item: impl Fn(usize) -> Keyed<T> + Sync,
    runner: Runner,
) -> Result<Vec<Keyed<T>>> {
    if len <= CHUNK_ROWS {
        let mut items = memory::collect((0..len).map(item))?;
        sort(&mut items)?;
        return Ok(items);
    }
    let examples: Vec<f64> = example_positions(len, 512).map(|i| item(i).0).collect();
    let scale = Scale::fit(&examples, (len / 2048).min(2048));
    let mut cells = Partition::new(len, scale.cells(), |i| scale.cell(item(i).0), &item, runner)?;
    runner.each(cells.parts_mut(), sort)?;
    Ok(cells.into_items())
}

/// The rows in order of their keys.
pub fn order(keys: &[f64], runner: Runner) -> Result<Vec<u32>> {
    let sorted = sorted(keys.len(), |row| (keys[row], row as u32), runner)?;
    runner.tabulate(keys.len(), |i| sorted[i].1)
}

/// Sorts in place on this thread. Equal keys keep their order.
pub fn sort<T: Copy>(items: &mut [Keyed<T>]) -> Result<()> {
    const SHORT: usize = 24;
    if items.len() > SHORT && !items.is_sorted_by(|a, b| a.0 <= b.0) {
        let (low, high) = crate::math::extent(items.iter().map(|item| item.0));
        let cells = deal(items, low, high)?;
        let mut start = 0;
        for end in cells {
            if end as usize - start > SHORT {
                sort(&mut items[start..end as usize])?;
            }
            start = end as usize;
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
/// cell ends. The least and the greatest key part, and each round uses up at least five bits.
fn deal<T: Copy>(items: &mut [Keyed<T>], low: f64, high: f64) -> Result<Vec<u32>> {
    let bits = |x: f64| ordered_bits((x + 0.0).to_bits() as i64);
    let shift =
        u64::BITS - (bits(high).abs_diff(bits(low)) / (3 * items.len() as u64)).leading_zeros();
    let cell = |x: f64| (bits(x).wrapping_sub(bits(low)) as u64 >> shift) as usize;
    let mut cursors = memory::filled(0u32, cell(high) + 1)?;
    items.iter().for_each(|item| cursors[cell(item.0)] += 1);
    let mut start = 0;
    for cursor in &mut cursors {
        start += std::mem::replace(cursor, start);
    }
    for item in memory::collect(items.iter().copied())? {
        let cursor = &mut cursors[cell(item.0)];
        items[*cursor as usize] = item;
        *cursor += 1;
    }
    Ok(cursors)
}

/// Turns the bits of doubles into integers in the same order.
#[inline(always)]
fn ordered_bits(bits: i64) -> i64 {
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}
