//! Threads and interrupts. Work is cut into pieces by its size alone and the pieces are combined
//! in order, so the number of threads never changes a result.

use std::ops::Range;

use rayon::prelude::*;

use crate::{memory, Failure, Result};

/// Fewer rows than this are not worth handing to another thread.
pub const CHUNK_ROWS: usize = 1 << 15;
const MAX_CHUNKS: usize = 32;

/// Tells whether the work should stop.
pub type Stop<'a> = dyn Fn() -> bool + Sync + 'a;

#[derive(Clone, Copy)]
pub struct Runner<'a> {
    threaded: bool,
    stop: Option<&'a Stop<'a>>,
}

impl<'a> Runner<'a> {
    /// Runs on the calling thread and cannot be stopped.
    pub const SERIAL: Runner<'static> = Runner { threaded: false, stop: None };

    /// Runs on the current rayon pool until told to `stop`.
    pub fn threaded(stop: &'a Stop<'a>) -> Self {
        Runner { threaded: true, stop: Some(stop) }
    }

    /// Runs on the calling thread until told to `stop`.
    pub fn serial(stop: &'a Stop<'a>) -> Self {
        Runner { threaded: false, stop: Some(stop) }
    }

    /// For work inside a loop that already keeps every thread busy.
    pub fn alone(self) -> Self {
        Runner { threaded: false, ..self }
    }

    pub fn check(self) -> Result<()> {
        match self.stop {
            Some(stop) if stop() => Err(Failure::Interrupted),
            _ => Ok(()),
        }
    }

    /// Applies `work` to every item and returns the results in order.
    pub fn each<I: Send, T: Send>(
        self,
        items: impl Iterator<Item = I>,
        work: impl Fn(I) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let items = memory::collect(items)?;
        let checked = |item| self.check().and_then(|()| work(item));
        let mut results = memory::with_capacity(items.len())?;
        if self.threaded && items.len() > 1 {
            let mut attempts = memory::with_capacity(items.len())?;
            items.into_par_iter().map(checked).collect_into_vec(&mut attempts);
            for attempt in attempts {
                results.push(attempt?);
            }
        } else {
            for item in items {
                results.push(checked(item)?);
            }
        }
        Ok(results)
    }

    /// Applies `work` to consecutive ranges that cover `0..len`: at least one, each of at least
    /// `min_len` where there are several.
    pub fn chunks<T: Send>(
        self,
        len: usize,
        min_len: usize,
        work: impl Fn(Range<usize>) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        self.each(split(len, min_len), work)
    }

    /// Lets `work` write each stretch of `out`, given the position at which the stretch starts.
    pub fn fill<T: Send>(
        self,
        out: &mut [T],
        work: impl Fn(usize, &mut [T]) -> Result<()> + Sync,
    ) -> Result<()> {
        let stretches = out.chunks_mut(CHUNK_ROWS).enumerate();
        self.each(stretches, |(k, stretch)| work(k * CHUNK_ROWS, stretch)).map(drop)
    }

    /// The vector of `value(0)`, `value(1)`, and so on.
    pub fn tabulate<T: Copy + Default + Send>(
        self,
        len: usize,
        value: impl Fn(usize) -> T + Sync + Send,
    ) -> Result<Vec<T>> {
        self.check()?;
        if !self.threaded || len < CHUNK_ROWS {
            return memory::collect((0..len).map(value));
        }
        let mut out = memory::with_capacity(len)?;
        (0..len).into_par_iter().with_min_len(CHUNK_ROWS / 2).map(value).collect_into_vec(&mut out);
        Ok(out)
    }

    pub fn join<A: Send, B: Send>(
        self,
        first: impl FnOnce() -> Result<A> + Send,
        second: impl FnOnce() -> Result<B> + Send,
    ) -> Result<(A, B)> {
        let (a, b) = if self.threaded { rayon::join(first, second) } else { (first(), second()) };
        Ok((a?, b?))
    }
}

/// The ranges of [`Runner::chunks`]. Their number is a power of two, to share out evenly.
pub fn split(len: usize, min_len: usize) -> impl Iterator<Item = Range<usize>> {
    let count = 1 << (len / min_len.max(1)).clamp(1, MAX_CHUNKS).ilog2();
    (0..count).map(move |k| len * k / count..len * (k + 1) / count)
}

/// Runs an `#[inline(always)]` closure compiled for the widest vector instructions that this
/// processor has. Rust never reorders or fuses floating-point steps, so the results are the same.
#[inline(always)]
pub fn vectorized<T>(work: impl FnOnce() -> T) -> T {
    pulp::Arch::new().dispatch(work)
}

/// Calls `step` for each position below `len`, four at a time. The compiler does not unroll a loop
/// that checks an index, and in a short one the counting is much of the work.
#[inline(always)]
pub fn unrolled(len: usize, mut step: impl FnMut(usize)) {
    let mut i = 0;
    while i < len.saturating_sub(3) {
        step(i);
        step(i + 1);
        step(i + 2);
        step(i + 3);
        i += 4;
    }
    (i..len).for_each(step);
}
