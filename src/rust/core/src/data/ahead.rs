//! Asking for the next rows while those at hand are summed. The processor's own prefetching stops in
//! a loop that reads only the cache, so that each block would otherwise begin by waiting for memory.

use super::{Rows, Sample, BLOCK};
use crate::runner::unrolled;

/// Where a column's values start, and the bytes of each.
pub type Storage = (usize, usize);

pub fn storage<T>(values: &[T]) -> Storage {
    (values.as_ptr().addr(), size_of::<T>())
}

/// The first few vectors behind a sample.
#[derive(Clone, Copy)]
pub struct Streams {
    all: [Storage; 4],
    len: usize,
}

impl Streams {
    pub fn new(sample: &Sample) -> Self {
        let (mut all, mut len) = ([sample.columns.prediction.storage()[0]; 4], 1);
        let mut add = |storage| {
            if len < all.len() && !all.contains(&storage) {
                all[len] = storage;
                len += 1;
            }
        };
        sample.columns.map(|column| column.storage().map(&mut add));
        sample.usable.map(storage).map(add);
        Streams { all, len }
    }

    /// For a loop over the block of these rows.
    #[inline(always)]
    pub fn after(&self, rows: &Rows) -> Ahead {
        let row = if rows.is_empty() { 0 } else { rows.get(0) } + 2 * BLOCK;
        Ahead { addresses: self.all.map(|(start, size)| start + size * row), len: self.len }
    }
}

/// Addresses that are never read, so they may lie past the end.
#[derive(Clone, Copy, Default)]
pub struct Ahead {
    addresses: [usize; 4],
    len: usize,
}

impl Ahead {
    /// A loop calls this once for every eight rows, which it counts from 0.
    #[inline(always)]
    pub fn fetch(&self, eight: usize) {
        let [a, b, c, d] = self.addresses.map(|address| address + 64 * eight);
        if self.len > 0 {
            prefetch(a);
            prefetch(b);
        }
        if self.len > 2 {
            prefetch(c);
            prefetch(d);
        }
    }

    /// Calls `step` for each position below `len`.
    #[inline(always)]
    pub fn each(&self, len: usize, mut step: impl FnMut(usize)) {
        unrolled(
            len,
            #[inline(always)]
            |i| {
                if i % 8 == 0 {
                    self.fetch(i / 8);
                }
                step(i)
            },
        );
    }
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn prefetch(address: usize) {
    if let Some(sse) = pulp::core_arch::x86::Sse::try_new() {
        sse._mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(std::ptr::without_provenance(
            address,
        ));
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn prefetch(_: usize) {}
