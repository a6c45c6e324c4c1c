//! Building R's vectors from the core's results.

use std::ffi::c_void;

use calibins_core::{Failure, Result};
use extendr_api::prelude::*;
use extendr_api::{AsTypedSlice, SEXP};

use crate::interrupts::take_error;
use crate::reserve;
use crate::threads::run;

type Body = unsafe extern "C" fn(*mut c_void) -> SEXP;
type Handler = unsafe extern "C" fn(SEXP, *mut c_void) -> SEXP;

#[allow(improper_ctypes)] // SEXP is only ever a pointer.
extern "C" {
    fn Rf_allocVector(kind: u32, len: isize) -> SEXP;
    fn R_tryCatchError(body: Body, data: *mut c_void, handler: Handler, more: *mut c_void) -> SEXP;
}

/// What `body` returns, or the condition of its error.
///
/// # Safety
/// This must be R's thread, and `data` what `body` expects. An error skips `body`'s destructors.
pub unsafe fn catch_error(body: Body, data: *mut c_void) -> std::result::Result<Robj, Robj> {
    unsafe extern "C" fn failed(condition: SEXP, _: *mut c_void) -> SEXP {
        condition
    }
    let found = Robj::from_sexp(R_tryCatchError(body, data, failed, std::ptr::null_mut()));
    if found.inherits("error") {
        Err(found)
    } else {
        Ok(found)
    }
}

/// What an R vector can hold, with R's number for that type of vector.
pub trait Element: Copy + Send + 'static {
    const KIND: u32;
    fn elements(vector: &mut Robj) -> &mut [Self];
}

macro_rules! element {
    ($($type:ty => $kind:literal),*) => {$(
        impl Element for $type {
            const KIND: u32 = $kind;
            fn elements(vector: &mut Robj) -> &mut [Self] {
                vector.as_typed_slice_mut().expect("the type just allocated")
            }
        }
    )*};
}
element!(i32 => 13, f64 => 14, u8 => 24);

/// A new vector, every element of which `fill` must write, and whatever else `fill` returns.
pub fn vector<T: Element, U>(
    len: usize,
    fill: impl FnOnce(&mut [T]) -> Result<U>,
) -> Result<(Robj, U)> {
    unsafe extern "C" fn allocate(request: *mut c_void) -> SEXP {
        let (kind, len) = *request.cast::<(u32, isize)>();
        Rf_allocVector(kind, len)
    }
    let mut request = (T::KIND, len as isize);
    let request = (&raw mut request).cast();
    // SAFETY: this is R's thread. R reports a failed allocation by jumping, which would leak all
    // that Rust holds, so a large request is caught. Catching is too slow for small ones.
    let mut vector = unsafe {
        match len {
            0..100_000 => Robj::from_sexp(allocate(request)),
            _ => catch_error(allocate, request).map_err(|_| Failure::OutOfMemory)?,
        }
    };
    let extra = fill(T::elements(&mut vector))?;
    Ok((vector, extra))
}

pub fn collect<T: Element>(len: usize, values: impl Iterator<Item = T>) -> Result<Robj> {
    let fill = |out: &mut [T]| {
        out.iter_mut().zip(values).for_each(|(out, value)| *out = value);
        Ok(())
    };
    Ok(vector(len, fill)?.0)
}

/// The core marks what cannot be estimated with NaN, and R with `NA`.
pub fn nan_to_na(value: f64) -> f64 {
    const NA: f64 = f64::from_bits(0x7ff0_0000_0000_07a2);
    if value.is_nan() {
        NA
    } else {
        value
    }
}

pub fn doubles(values: &[f64]) -> Result<Robj> {
    collect(values.len(), values.iter().copied().map(nan_to_na))
}

/// Rows of a result, held by column.
#[derive(Default)]
pub struct Table(Vec<Vec<f64>>);

impl Table {
    pub fn extend(
        &mut self,
        column: usize,
        values: impl ExactSizeIterator<Item = f64>,
    ) -> Result<()> {
        if self.0.len() <= column {
            self.0.resize(column + 1, Vec::new());
        }
        self.0[column].try_reserve(values.len())?;
        self.0[column].extend(values);
        Ok(())
    }
}

/// Stacks tables into a named list whose first `integers` columns are integers.
pub fn stack(
    mut tables: Vec<Table>,
    names: &[&str],
    integers: usize,
    threads: i32,
) -> Result<Robj> {
    tables.retain(|table| !table.0.is_empty());
    let len = tables.iter().map(|table| table.0[0].len()).sum();
    let columns = (0..names.len()).map(|k| {
        let parts = tables.iter_mut().map(|table| std::mem::take(&mut table.0[k])).collect();
        if k < integers {
            concatenate(len, parts, |value| value as i32, threads)
        } else {
            concatenate(len, parts, nan_to_na, threads)
        }
    });
    let columns = columns.collect::<Result<Vec<_>>>()?;
    Ok(List::from_names_and_values(names, columns).expect("a name for each column").into())
}

fn concatenate<T: Element>(
    len: usize,
    parts: Vec<Vec<f64>>,
    convert: impl Fn(f64) -> T + Sync,
    threads: i32,
) -> Result<Robj> {
    let fill = |mut rest: &mut [T]| {
        let pieces = parts.into_iter().map(|part| {
            let (out, later) = std::mem::take(&mut rest).split_at_mut(part.len());
            rest = later;
            (out, part)
        });
        run(threads, len / 4, |runner| {
            runner.each(pieces, |(out, part)| {
                out.iter_mut().zip(part).for_each(|(out, value)| *out = convert(value));
                Ok(())
            })
        })
    };
    Ok(vector(len, fill)?.0)
}

/// The result, or a description of the failure for `from_core()` in R to word.
pub fn reply(attempt: impl FnOnce() -> Result<Robj>) -> Robj {
    let result = if reserve::refill() { attempt() } else { Err(Failure::OutOfMemory) };
    result.unwrap_or_else(|failure| {
        let mut details = match failure {
            Failure::Interrupted if reserve::is_spent() => list!(cause = "memory"),
            Failure::Interrupted => {
                list!(cause = "interrupted", error = take_error().unwrap_or_default())
            }
            Failure::OutOfMemory => list!(cause = "memory"),
            Failure::Survey => list!(cause = "survey", error = take_error().unwrap_or_default()),
            Failure::OutsideEdges { rule, min, max } => {
                list!(cause = "edges", rule = rule + 1, range = [min, max])
            }
        };
        details.set_class(["calibins_failure"]).expect("a list takes a class");
        details.into()
    })
}
