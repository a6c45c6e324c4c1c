//! Numbering the distinct values of a column, and listing the rows of each.

use std::hash::{BuildHasher, Hash};

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::runner::{split, CHUNK_ROWS};
use crate::scale::example_positions;
use crate::{memory, Result, Runner};

const PLACES: usize = 1 << 14;

/// Writes a code from 1 for each row's key, and returns a row that has each code.
pub fn number<K: Hash + Eq + Copy + Sync>(
    codes: &mut [i32],
    key: impl Fn(usize) -> K + Sync,
    runner: Runner,
) -> Result<Vec<u32>> {
    let mut known = FxHashMap::default();
    let mut rows = Vec::new();
    let mut learn = |known: &mut FxHashMap<K, i32>, row: usize| -> Result<i32> {
        known.try_reserve(1)?;
        rows.try_reserve(1)?;
        Ok(*known.entry(key(row)).or_insert_with(|| {
            rows.push(row as u32);
            rows.len() as i32
        }))
    };
    // A few rows show most keys. The threads look those up, and leave 0 for the rest.
    for (seen, row) in example_positions(codes.len(), codes.len() / 24).enumerate() {
        if seen > 2048 + 16 * known.len() {
            break;
        }
        learn(&mut known, row)?;
    }
    // While keys are few, most have a place of their own in a table that needs no search.
    let place = |key: &K| FxBuildHasher.hash_one(key) as usize % PLACES;
    let mut places = Vec::new();
    if (1..PLACES / 4).contains(&known.len()) && codes.len() > CHUNK_ROWS {
        places = memory::filled((key(0), 0), PLACES)?;
        known.iter().for_each(|(key, &code)| places[place(key)] = (*key, code));
    }
    let stretches = || (0..).step_by(CHUNK_ROWS);
    let unknown =
        runner.each(codes.chunks_mut(CHUNK_ROWS).zip(stretches()), |(codes, start)| {
            let searched = |key| known.get(&key).copied().unwrap_or(0);
            let rows = codes.iter_mut().zip((start..).map(&key));
            match places.first_chunk::<PLACES>() {
                Some(places) => rows.for_each(|(out, key)| {
                    let (held, code) = places[place(&key)];
                    *out = if held == key { code } else { searched(key) };
                }),
                None => rows.for_each(|(out, key)| *out = searched(key)),
            }
            Ok(codes.contains(&0).then_some((codes, start)))
        })?;
    for (codes, start) in unknown.into_iter().flatten() {
        runner.check()?;
        for (code, row) in codes.iter_mut().zip(start..).filter(|(code, _)| **code == 0) {
            *code = learn(&mut known, row)?;
        }
    }
    Ok(rows)
}

/// Which of the numbers from 1 to `most` occur, if no other does.
pub fn used(codes: &[i32], most: usize, runner: Runner) -> Result<Option<Vec<i32>>> {
    let chunks = runner.chunks(codes.len(), CHUNK_ROWS.max(8 * most), |chunk| {
        let mut seen = memory::filled(false, most + 1)?;
        codes[chunk]
            .iter()
            .for_each(|&code| seen[(code as usize).wrapping_sub(1).min(most)] = true);
        Ok(seen)
    })?;
    let occurs = |&index: &usize| chunks.iter().any(|seen| seen[index]);
    let codes = (0..most).filter(occurs).map(|index| index as i32 + 1);
    (!occurs(&most)).then(|| memory::collect(codes)).transpose()
}

/// Items sorted into numbered parts, each of which keeps its items in their first order.
#[derive(Default)]
pub struct Partition<T = u32> {
    items: Vec<T>,
    starts: Vec<usize>,
}

impl<T: Copy + Default + Send> Partition<T> {
    /// Puts `item(i)` into `part(i)` for every `i` below `len`.
    pub fn new(
        len: usize,
        parts: usize,
        part: impl Fn(usize) -> usize + Sync + Copy,
        item: impl Fn(usize) -> T + Sync + Copy,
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
            // Copies of its own let the loop keep what they read from in registers.
            let (part, item, cursors) = (part, item, &mut cursors[..]);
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
    let (mut folded, mut spans) = (String::new(), memory::with_capacity(labels.len())?);
    for label in labels {
        // No letter takes more than twice the bytes in lower case.
        folded.try_reserve(2 * label.len() + 1)?;
        let start = folded.len();
        for word in label.split_whitespace() {
            if word.is_ascii() {
                folded.extend(word.bytes().map(|byte| char::from(byte.to_ascii_lowercase())));
            } else {
                folded.push_str(&word.to_lowercase());
            }
            folded.push(' ');
        }
        spans.push(start..folded.len());
    }
    let mut firsts = FxHashMap::default();
    firsts.try_reserve(labels.len())?;
    memory::collect(spans.into_iter().enumerate().map(|(position, span)| {
        (!span.is_empty()).then(|| *firsts.entry(&folded[span]).or_insert(position))
    }))
}
