//! Numbering the distinct values of a column, and listing the rows of each.

use rustc_hash::FxHashMap;

use super::MISSING_INTEGER;
use crate::runner::{split, CHUNK_ROWS};
use crate::{memory, Result, Runner};

/// Numbers the keys from 0 in order of appearance, and returns the first row of each.
pub fn number(
    len: usize,
    key: impl Fn(usize) -> u64,
    mut store: impl FnMut(usize, u32),
) -> Result<Vec<u32>> {
    let mut codes = FxHashMap::default();
    let mut first_rows = Vec::new();
    for row in 0..len {
        let key = key(row);
        let code = match codes.get(&key) {
            Some(&code) => code,
            None => {
                let code = first_rows.len() as u32;
                codes.try_reserve(1)?;
                codes.insert(key, code);
                memory::push(&mut first_rows, row as u32)?;
                code
            }
        };
        store(row, code);
    }
    Ok(first_rows)
}

/// As [`number`], but integers that lie close together need no hashing.
pub fn number_integers(
    len: usize,
    key: impl Fn(usize) -> i32,
    mut store: impl FnMut(usize, u32),
) -> Result<Vec<u32>> {
    let (low, high) = (0..len).map(&key).fold((i32::MAX, i32::MIN), |(low, high), key| {
        (low.min(if key == MISSING_INTEGER { i32::MAX } else { key }), high.max(key))
    });
    let missing_slot = low.abs_diff(high) as usize + 1;
    if missing_slot > len {
        return number(len, |row| key(row) as u64, store);
    }
    let mut codes = memory::filled(u32::MAX, missing_slot + 1)?;
    let mut first_rows = Vec::new();
    for row in 0..len {
        let key = key(row);
        let slot = if key == MISSING_INTEGER { missing_slot } else { key.abs_diff(low) as usize };
        if codes[slot] == u32::MAX {
            codes[slot] = first_rows.len() as u32;
            memory::push(&mut first_rows, row as u32)?;
        }
        store(row, codes[slot]);
    }
    Ok(first_rows)
}

/// Items sorted into numbered parts, each of which keeps its items in their first order.
pub struct Partition<T = u32> {
    items: Vec<T>,
    starts: Vec<usize>,
}

impl<T: Copy + Default + Send> Partition<T> {
    /// Puts `item(i)` into `part(i)` for every `i` below `len`.
    pub fn new(
        len: usize,
        parts: usize,
        part: impl Fn(usize) -> usize + Sync,
        item: impl Fn(usize) -> T + Sync,
        runner: Runner,
    ) -> Result<Self> {
        // Each chunk has a cursor for every part, so there are few chunks when parts are many.
        let chunk_len = CHUNK_ROWS.max(32 * parts).max(len / 8);
        let sizes = runner.chunks(len, chunk_len, |chunk| {
            let mut sizes = memory::filled(0u32, parts)?;
            chunk.for_each(|i| sizes[part(i)] += 1);
            Ok(sizes)
        })?;
        let mut items = runner.tabulate(len, |_| T::default())?;
        let mut starts = memory::with_capacity(parts + 1)?;
        let mut cursors = runner.alone().each(sizes.iter(), |_| memory::with_capacity(parts))?;
        let mut free = &mut items[..];
        for p in 0..parts {
            starts.push(len - free.len());
            for (cursors, sizes) in cursors.iter_mut().zip(&sizes) {
                let (room, rest) = free.split_at_mut(sizes[p] as usize);
                cursors.push(room.iter_mut());
                free = rest;
            }
        }
        starts.push(len);
        runner.each(split(len, chunk_len).zip(cursors), |(chunk, mut cursors)| {
            for i in chunk {
                *cursors[part(i)].next().expect("room was counted") = item(i);
            }
            Ok(())
        })?;
        Ok(Partition { items, starts })
    }

    pub fn parts(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn get(&self, part: usize) -> &[T] {
        &self.items[self.starts[part]..self.starts[part + 1]]
    }

    pub fn parts_mut(&mut self) -> impl Iterator<Item = &mut [T]> {
        let mut rest = &mut self.items[..];
        self.starts.windows(2).map(move |ends| {
            let (part, later) = std::mem::take(&mut rest).split_at_mut(ends[1] - ends[0]);
            rest = later;
            part
        })
    }

    pub fn into_items(self) -> Vec<T> {
        self.items
    }
}

/// For each label, the first one that is the same apart from case and spaces. Blank labels have none.
pub fn lookalikes(labels: &[&str]) -> Result<Vec<Option<usize>>> {
    let mut firsts = FxHashMap::default();
    firsts.try_reserve(labels.len())?;
    memory::collect(labels.iter().enumerate().map(|(position, label)| {
        let mut folded = label.to_lowercase();
        if folded.contains(char::is_whitespace) {
            folded = folded.split_whitespace().collect::<Vec<_>>().join(" ");
        }
        (!folded.is_empty()).then(|| *firsts.entry(folded).or_insert(position))
    }))
}
