//! Allocation that can fail. A plain `Vec` aborts the process when memory runs out, so every
//! vector whose size the input sets is made here.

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

pub fn append<T: Clone>(values: &mut Vec<T>, more: &[T]) -> Result<()> {
    values.try_reserve(more.len())?;
    values.extend_from_slice(more);
    Ok(())
}
