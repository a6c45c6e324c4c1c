//! Dealing the units into a part to search and a part to hold out.
//!
//! The deal is as good as random, yet depends on the rows' values alone, and not on their order. Each
//! row draws a hash of its values and of all the data. Identical cases can't be told apart, and to
//! keep them together would tie the deal to their outcome, so a binomial number of them is held out.

use rustc_hash::FxHashMap;

use super::condition::{positions_where, Feature};
use crate::data::{Cases, Clusters, Sample};
use crate::inference::total::{seeded_random, Total};
use crate::{memory, Result, Runner};

/// To find a segment among many takes more evidence than to confirm one.
pub const SEARCHED_SHARE: f64 = 0.6;
/// About how many rows show where to cut the features.
const EXAMPLES: usize = 8192;

pub struct Part<'a> {
    pub cases: Cases<'a>,
    /// The caller's number for each row.
    pub rows: Vec<u32>,
    /// A random sample of its positions.
    pub examples: Vec<u32>,
}

/// The part to search and the part to hold out, unless one would be empty.
pub fn parts<'a>(
    sample: &Sample<'a>,
    features: &[Feature],
    runner: Runner,
) -> Result<Option<[Part<'a>; 2]>> {
    let (cases, rows) = (sample.to_cases()?, sample.row_numbers()?);
    let (mut draws, alike) = keys(&cases, &rows, features, runner)?;
    let salt = (draws.iter().enumerate())
        .fold(0u64, |sum, (row, key)| sum.wrapping_add(key.wrapping_mul(cases.count(row) as u64)));
    draws.iter_mut().for_each(|key| *key = mix(key.wrapping_add(salt)));
    let again = repeated(&memory::collect(alike.iter().map(|&row| draws[row as usize]))?)?;
    let alike = memory::collect(again.into_iter().map(|at| alike[at as usize]))?;
    let held = match &cases.clusters {
        Some(clusters) => hold_clusters(&cases, clusters, &draws)?,
        None => hold_cases(&cases, &mut draws, alike, runner)?,
    };
    let part = |is_held: bool| -> Result<Part<'a>> {
        let count = |row: u32| match is_held {
            true => held[row as usize],
            false => cases.count(row as usize) - held[row as usize],
        };
        let mut own = positions_where(cases.len(), |row| count(row as u32) > 0.0)?;
        let mut taken = cases.take(&own, runner)?;
        if let Some(counts) = &mut taken.fields.count {
            *counts = memory::collect(own.iter().map(|&row| count(row)))?.into();
        }
        let (mut examples, chance) = (Vec::new(), EXAMPLES as f64 / own.len() as f64);
        let most = (chance * 2f64.powi(32)) as u64;
        for (position, row) in own.iter_mut().enumerate() {
            if !is_held && u64::from(draws[*row as usize] as u32) <= most {
                memory::push(&mut examples, position as u32)?;
            }
            *row = rows[*row as usize];
        }
        Ok(Part { cases: taken, rows: own, examples })
    };
    let (searched, held_out) = runner.join(|| part(false), || part(true))?;
    Ok(Some([searched, held_out]).filter(|parts| parts.iter().all(|part| !part.rows.is_empty())))
}

/// The last step of SplitMix64.
#[inline(always)]
fn mix(bits: u64) -> u64 {
    let bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

/// Leaves out the last digits, in which two ways to compute a value may differ.
#[inline(always)]
fn absorb(key: u64, value: f64) -> u64 {
    mix(key.wrapping_add(((value + 0.0).to_bits() >> 19).wrapping_add(1) >> 1))
}

/// A hash of each row, and the rows that their prediction and outcome did not tell apart. Only
/// their features are read.
fn keys(
    cases: &Cases,
    rows: &[u32],
    features: &[Feature],
    runner: Runner,
) -> Result<(Vec<u64>, Vec<u32>)> {
    let (p, y, times) = (cases.predictions(), cases.outcomes(), cases.times());
    let mut keys = runner.tabulate(cases.len(), |row| {
        let key = absorb(absorb(1, p[row]), y[row]);
        times.get(row).map_or(key, |&time| absorb(key, time))
    })?;
    let mut alike = repeated(&keys)?;
    if cases.fields.count.is_some() {
        let mut is_alike = memory::collect((0..keys.len()).map(|row| cases.count(row) > 1.0))?;
        alike.iter().for_each(|&row| is_alike[row as usize] = true);
        alike = positions_where(keys.len(), |row| is_alike[row])?;
    }
    let mut longer = memory::collect(alike.iter().map(|&row| keys[row as usize]))?;
    runner.fill(&mut longer, |start, keys| {
        for feature in features {
            for (key, &row) in keys.iter_mut().zip(&alike[start..]) {
                *key = mix(*key ^ (feature.value(rows[row as usize]) + 0.0).to_bits());
            }
        }
        Ok(())
    })?;
    alike.iter().zip(longer).for_each(|(&row, key)| keys[row as usize] = key);
    Ok((keys, alike))
}

/// The positions of the keys that occur more than once.
fn repeated(keys: &[u64]) -> Result<Vec<u32>> {
    // A table of two bits for each slot, seen and seen again, rules out most of them in the cache.
    let mut slots = memory::filled(0u64, (keys.len() / 2).next_power_of_two())?;
    let last = slots.len() - 1;
    let slot = |key: u64| ((key >> 5) as usize & last, 1u64 << (2 * (key % 32)));
    for (word, bit) in keys.iter().map(|&key| slot(key)) {
        slots[word] |= bit | (slots[word] & bit) << 1;
    }
    let mut rows = positions_where(keys.len(), |row| {
        let (word, bit) = slot(keys[row]);
        slots[word] & bit << 1 != 0
    })?;
    let mut is_repeated = FxHashMap::default();
    is_repeated.try_reserve(rows.len().min(keys.len() / 12))?;
    for &row in &rows {
        is_repeated.try_reserve(1)?;
        is_repeated.entry(keys[row as usize]).and_modify(|again| *again = true).or_insert(false);
    }
    rows.retain(|&row| is_repeated[&keys[row as usize]]);
    Ok(rows)
}

fn held_among(cases: f64, draw: u64) -> f64 {
    if cases == 1.0 {
        return f64::from((draw >> 32) as f64 >= SEARCHED_SHARE * 2f64.powi(32));
    }
    let held = Total::of_events(cases, 1.0 - SEARCHED_SHARE).draw(&mut seeded_random(draw));
    held.round().clamp(0.0, cases)
}

/// How many of each row's cases are held out. Rows that are `alike` get draws of their own.
fn hold_cases(
    cases: &Cases,
    draws: &mut [u64],
    alike: Vec<u32>,
    runner: Runner,
) -> Result<Vec<f64>> {
    let mut held = runner.tabulate(draws.len(), |row| held_among(cases.count(row), draws[row]))?;
    // Weights only order the rows, so that their scale changes nothing.
    let entry = |&row: &u32| (draws[row as usize], cases.weight(row as usize).to_bits(), row);
    let mut alike = memory::collect(alike.iter().map(entry))?;
    alike.sort_unstable();
    for run in alike.chunk_by(|a, b| a.0 == b.0) {
        let mut draw = run[0].0;
        for identical in run.chunk_by(|a, b| a.1 == b.1) {
            let rows = identical.iter().map(|entry| entry.2 as usize);
            let mut left = held_among(rows.clone().map(|row| cases.count(row)).sum(), draw);
            for (k, row) in rows.enumerate() {
                held[row] = left.min(cases.count(row));
                left -= held[row];
                draws[row] = mix(!draw ^ k as u64);
            }
            draw = mix(draw.wrapping_add(1));
        }
    }
    Ok(held)
}

/// The same by whole clusters. Their share is exact, since they may be few.
fn hold_clusters(cases: &Cases, clusters: &Clusters, draws: &[u64]) -> Result<Vec<f64>> {
    let mut order = memory::collect((0..clusters.count).map(|code| (0u64, code)))?;
    for (row, &code) in clusters.codes.iter().enumerate() {
        let sum = &mut order[code as usize].0;
        *sum = sum.wrapping_add(draws[row].wrapping_mul(cases.count(row) as u64));
    }
    order.sort_unstable();
    let mut is_held = memory::filled(0.0, clusters.count)?;
    let searched = (SEARCHED_SHARE * clusters.count as f64) as usize;
    order[searched..].iter().for_each(|&(_, code)| is_held[code] = 1.0);
    let codes = clusters.codes.iter().enumerate();
    memory::collect(codes.map(|(row, &code)| is_held[code as usize] * cases.count(row)))
}
