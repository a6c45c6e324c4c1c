//! Hearing Ctrl-C and `setTimeLimit()`, and showing progress, while the core works. Only R's own
//! thread may call these.

use std::cell::{Cell, RefCell};
use std::ffi::{c_char, c_void, CStr};

use extendr_api::prelude::*;
use extendr_api::SEXP;

use crate::write::catch_error;

#[allow(improper_ctypes)] // SEXP is only ever a pointer.
extern "C" {
    static R_BaseEnv: SEXP;
    fn R_ParseEvalString(code: *const c_char, environment: SEXP) -> SEXP;
    fn R_CheckUserInterrupt();
    fn R_ToplevelExec(function: unsafe extern "C" fn(*mut c_void), data: *mut c_void) -> i32;
}

thread_local! {
    /// The error that stopped the core, for R to raise again once Rust has let go of all it holds.
    static ERROR: RefCell<Option<Robj>> = const { RefCell::new(None) };
    static HAS_LISTENED: Cell<bool> = const { Cell::new(false) };
}

pub fn keep_error(condition: Robj) {
    ERROR.set(Some(condition));
}

pub fn take_error() -> Option<Robj> {
    ERROR.take()
}

/// Shows progress, and tells whether the user has pressed Ctrl-C or a time limit has passed.
pub fn listen() -> bool {
    HAS_LISTENED.set(true);
    is_stopped_in(c"calibins:::show_core_progress()")
}

/// Takes away any progress that was shown, and tells the same.
pub fn stop_listening() -> bool {
    HAS_LISTENED.take() && is_stopped_in(c"calibins:::end_core_progress()")
}

/// Runs R code, and checks for an interrupt. No condition or jump gets past it.
fn is_stopped_in(code: &CStr) -> bool {
    unsafe extern "C" fn check(code: *mut c_void) -> SEXP {
        R_ParseEvalString(code.cast(), R_BaseEnv);
        R_CheckUserInterrupt();
        Robj::default().get()
    }
    unsafe extern "C" fn guarded(code: *mut c_void) {
        if let Err(condition) = catch_error(check, code) {
            keep_error(condition);
        }
    }
    // SAFETY: this is R's thread, and R_ToplevelExec keeps R's jump from crossing the caller's frames.
    let jumped = unsafe { R_ToplevelExec(guarded, code.as_ptr().cast_mut().cast()) == 0 };
    jumped || ERROR.with_borrow(Option::is_some)
}
