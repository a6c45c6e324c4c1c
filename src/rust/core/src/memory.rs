//! Allocation that can fail. A plain `Vec` aborts the process when memory runs out, so every
//! vector whose size the input sets is made here.

use std::sync::Mutex;

use crate::{Failure, Result};

pub fn with_capacity<T>(capacity: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    values.try_reserve_exact(capacity)?;
    Ok(values)
}

pub fn filled<T: Clone>(value: T, len: usize) -> Result<Vec<T>> {
    let mut values = with_capacity(len)?;
    values.resize(len, value);
    Ok(values)
}

/// As `filled` with zeros, but each page is cleared by the thread that first writes to it.
pub fn zeroed<T: bytemuck::Zeroable>(len: usize) -> Result<Vec<T>> {
    bytemuck::try_zeroed_vec(len).map_err(|()| Failure::OutOfMemory)
}

/// Collects an iterator that knows an upper bound on its length.
#[inline(always)]
pub fn collect<T>(items: impl Iterator<Item = T>) -> Result<Vec<T>> {
    let (least, most) = items.size_hint();
    let mut values = with_capacity(most.unwrap_or(least))?;
    values.extend(items);
    Ok(values)
}

#[inline(always)]
pub fn push<T>(values: &mut Vec<T>, value: T) -> Result<()> {
    values.try_reserve(1)?;
    values.push(value);
    Ok(())
}

pub fn concatenate<T: Clone>(parts: &[Vec<T>]) -> Result<Vec<T>> {
    let mut all = with_capacity(parts.iter().map(Vec::len).sum())?;
    parts.iter().for_each(|part| all.extend_from_slice(part));
    Ok(all)
}

pub fn append<T: Clone>(values: &mut Vec<T>, more: &[T]) -> Result<()> {
    values.try_reserve(more.len())?;
    values.extend_from_slice(more);
    Ok(())
}

/// Vectors that are done with, for work that is repeated. The system clears each page of a large new
/// one, which can take as long as the work.
#[derive(Default)]
pub(crate) struct Spares(Mutex<Vec<Vec<f64>>>);

impl Spares {
    /// An empty vector with at least this `capacity`.
    pub(crate) fn take(&self, capacity: usize) -> Result<Vec<f64>> {
        let spare = self.0.lock().ok().and_then(|mut all| all.pop());
        let mut values = spare.unwrap_or_default();
        values.clear();
        values.try_reserve_exact(capacity)?;
        Ok(values)
    }

    pub(crate) fn keep(&self, values: Vec<f64>) {
        if let Ok(mut all) = self.0.lock() {
            all.push(values);
        }
    }
}
