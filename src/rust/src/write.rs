//! Building R's vectors from the core's results.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use calibins_core::{Failure, Result};
use extendr_api::prelude::*;
use extendr_api::SEXP;

use crate::interrupts::{stop_listening, take_error};
use crate::pages::prefer_huge;
use crate::reserve;
use crate::threads::run;

type Body = unsafe extern "C" fn(*mut c_void) -> SEXP;
type Handler = unsafe extern "C" fn(SEXP, *mut c_void) -> SEXP;

#[allow(improper_ctypes)] // SEXP is only ever a pointer.
extern "C" {
    fn Rf_allocVector(kind: u32, len: isize) -> SEXP;
    fn SET_VECTOR_ELT(list: SEXP, i: isize, element: SEXP) -> SEXP;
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

/// What an R vector can hold, with R's number for that type of vector and its way to the elements.
pub trait Element: Copy + Default + Send + 'static {
    const KIND: u32;
    const START: unsafe extern "C" fn(SEXP) -> *mut Self;
}

macro_rules! element {
    ($($type:ty => $kind:literal $start:ident),*) => {$(
        #[allow(improper_ctypes)] // SEXP is only ever a pointer.
        extern "C" {
            fn $start(vector: SEXP) -> *mut $type;
        }

        impl Element for $type {
            const KIND: u32 = $kind;
            const START: unsafe extern "C" fn(SEXP) -> *mut Self = $start;
        }
    )*};
}
element!(i32 => 13 INTEGER, f64 => 14 REAL, u8 => 24 RAW);

/// A new vector, every element of which `fill` must write, and whatever else `fill` returns.
fn unwritten<T: Element, U>(
    len: usize,
    fill: impl FnOnce(&mut [MaybeUninit<T>]) -> Result<U>,
) -> Result<(Robj, U)> {
    // SAFETY: an `Robj` keeps its vector alive.
    unsafe { kept_by(|vector| Robj::from_sexp(vector), len, fill) }
}

/// As `unwritten`, with what `keep` makes of the vector in its place.
///
/// # Safety
/// `keep` must keep the vector from R's collector, and must not allocate before it does.
unsafe fn kept_by<T: Element, K, U>(
    keep: impl FnOnce(SEXP) -> K,
    len: usize,
    fill: impl FnOnce(&mut [MaybeUninit<T>]) -> Result<U>,
) -> Result<(K, U)> {
    unsafe extern "C" fn allocate(request: *mut c_void) -> SEXP {
        let (kind, len) = *request.cast::<(u32, isize)>();
        Rf_allocVector(kind, len)
    }
    let mut request = (T::KIND, len as isize);
    let request = (&raw mut request).cast();
    // R reports a failed allocation by jumping, which would leak all that Rust holds, so a large
    // request is caught. Catching is too slow for small ones.
    let vector = match len {
        0..100_000 => allocate(request),
        _ => catch_error(allocate, request).map_err(|_| Failure::OutOfMemory)?.get(),
    };
    let kept = keep(vector);
    // The vector has `len` elements of this type, and nothing else knows of it yet.
    let out: &mut [MaybeUninit<T>] = match len {
        0 => &mut [],
        _ => std::slice::from_raw_parts_mut(T::START(vector).cast(), len),
    };
    prefer_huge(out.as_mut_ptr().cast(), size_of_val(out));
    Ok((kept, fill(out)?))
}

/// A new vector of zeros for `fill` to change, and whatever else `fill` returns.
pub fn vector<T: Element, U>(
    len: usize,
    threads: i32,
    fill: impl FnOnce(&mut [T]) -> Result<U>,
) -> Result<(Robj, U)> {
    unwritten(len, |out: &mut [MaybeUninit<T>]| {
        // Touching fresh memory is slow, so the threads share it.
        run(threads, len * size_of::<T>() / 16, |runner| {
            runner.fill(out, |_, part| {
                part.fill(MaybeUninit::new(T::default()));
                Ok(())
            })
        })?;
        // SAFETY: every element has just been written.
        fill(unsafe { std::slice::from_raw_parts_mut(out.as_mut_ptr().cast(), len) })
    })
}

/// The vector of `value(0)`, `value(1)`, and so on.
pub fn tabulate<T: Element>(
    len: usize,
    threads: i32,
    value: impl Fn(usize) -> T + Sync + Copy,
) -> Result<Robj> {
    let fill = |out: &mut [MaybeUninit<T>]| {
        let value = &value;
        run(threads, len / 2, |runner| {
            runner.fill(out, |start, part| {
                // A copy of its own lets the loop keep what it reads from in registers.
                let value = *value;
                part.iter_mut().zip(start..).for_each(|(out, row)| _ = out.write(value(row)));
                Ok(())
            })
        })
    };
    Ok(unwritten(len, fill)?.0)
}

pub fn collect<T: Element>(len: usize, mut values: impl Iterator<Item = T>) -> Result<Robj> {
    let fill = |out: &mut [MaybeUninit<T>]| {
        out.fill_with(|| MaybeUninit::new(values.next().expect("`len` values")));
        Ok(())
    };
    Ok(unwritten(len, fill)?.0)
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

/// Makes the `parts` the element of a list at `index`. extendr's protection of each column would take a
/// fifth of a small job.
pub fn concatenate<T: Element>(
    (list, index): (&mut List, usize),
    len: usize,
    parts: Vec<Vec<f64>>,
    convert: impl Fn(f64) -> T + Sync,
    threads: i32,
) -> Result<()> {
    assert!(index < list.len());
    let fill = |mut rest: &mut [MaybeUninit<T>]| {
        let pieces = parts.into_iter().map(|part| {
            let (out, later) = std::mem::take(&mut rest).split_at_mut(part.len());
            rest = later;
            (out, part)
        });
        run(threads, len / 4, |runner| {
            runner.each(pieces, |(out, part)| {
                out.iter_mut().zip(part).for_each(|(out, value)| _ = out.write(convert(value)));
                Ok(())
            })
        })
    };
    // SAFETY: the list has that element, and keeps it alive.
    unsafe { kept_by(|vector| SET_VECTOR_ELT(list.get(), index as isize, vector), len, fill) }
        .map(drop)
}

/// The result, or a description of the failure for `from_core()` in R to word.
pub fn reply(attempt: impl FnOnce() -> Result<Robj>) -> Robj {
    let result = if reserve::refill() { attempt() } else { Err(Failure::OutOfMemory) };
    let result = if stop_listening() { result.and(Err(Failure::Interrupted)) } else { result };
    result.unwrap_or_else(|failure| {
        let mut details = match failure {
            Failure::Interrupted if reserve::is_spent() => list!(cause = "memory"),
            Failure::Interrupted => {
                list!(cause = "interrupted", error = take_error().unwrap_or_default())
            }
            Failure::OutOfMemory => {
                // R needs room to word the error, and not all that it calls survives without.
                reserve::release();
                list!(cause = "memory")
            }
            Failure::Survey => list!(cause = "survey", error = take_error().unwrap_or_default()),
            Failure::NotEvents => unreachable!("`profile_and_bin()` answers it"),
            Failure::OutsideEdges { rule, min, max } => {
                list!(cause = "edges", rule = rule + 1, range = [min, max])
            }
        };
        details.set_class(["calibins_failure"]).expect("a list takes a class");
        details.into()
    })
}
