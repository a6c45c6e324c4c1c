//! Hearing Ctrl-C and `setTimeLimit()` while the core works. Only R's own thread may call these.

use std::cell::RefCell;
use std::ffi::c_void;

use extendr_api::prelude::*;

use crate::write::catch_error;

extern "C" {
    fn R_CheckUserInterrupt();
    fn R_ToplevelExec(function: unsafe extern "C" fn(*mut c_void), data: *mut c_void) -> i32;
}

thread_local! {
    /// The error that stopped the core, for R to raise again once Rust has let go of all it holds.
    static ERROR: RefCell<Option<Robj>> = const { RefCell::new(None) };
}

pub fn keep_error(condition: Robj) {
    ERROR.set(Some(condition));
}

pub fn take_error() -> Option<Robj> {
    ERROR.take()
}

/// Whether the user has pressed Ctrl-C, or a time limit has passed.
pub fn is_interrupted() -> bool {
    unsafe extern "C" fn check(_: *mut c_void) -> extendr_api::SEXP {
        R_CheckUserInterrupt();
        Robj::default().get()
    }
    unsafe extern "C" fn guarded(_: *mut c_void) {
        if let Err(condition) = catch_error(check, std::ptr::null_mut()) {
            keep_error(condition);
        }
    }
    // SAFETY: this is R's thread, and R_ToplevelExec keeps R's jump from crossing the caller's frames.
    let jumped = unsafe { R_ToplevelExec(guarded, std::ptr::null_mut()) == 0 };
    jumped || ERROR.with_borrow(Option::is_some)
}
