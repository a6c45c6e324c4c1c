//! Memory held back for the small allocations that can't report a failure.
//!
//! The core's large vectors fail cleanly, but one may just fit and leave nothing for the next few
//! bytes, which would end R. Those then draw on the reserve, and the job stops at its next step.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering};

use crate::pages::prefer_huge;

/// Too large for the system's allocator to keep when it is freed. It is never touched, so takes
/// only addresses.
const RESERVE: Layout = Layout::new::<[u8; 40 << 20]>();
/// Anything larger is asked for in a way that can fail.
const SMALL: usize = 4 << 20;

static HELD: AtomicPtr<u8> = AtomicPtr::new(null_mut());

/// Holds the reserve, if there is room for it. Only R's thread calls this, between jobs.
pub fn refill() -> bool {
    if is_spent() {
        // SAFETY: the layout is not empty.
        HELD.store(unsafe { System.alloc(RESERVE) }, Ordering::SeqCst);
    }
    !is_spent()
}

pub fn is_spent() -> bool {
    HELD.load(Ordering::SeqCst).is_null()
}

/// Frees the reserve, if it is still held.
pub fn release() -> bool {
    let held = HELD.swap(null_mut(), Ordering::SeqCst);
    if !held.is_null() {
        // SAFETY: `refill()` allocated it so, and the swap gave it to this thread alone.
        unsafe { System.dealloc(held, RESERVE) };
    }
    !held.is_null()
}

fn with_reserve(size: usize, allocate: impl Fn() -> *mut u8) -> *mut u8 {
    let found = allocate();
    if !found.is_null() {
        prefer_huge(found, size);
    }
    if !found.is_null() || size > SMALL {
        return found;
    }
    if !release() {
        // Another thread may be freeing it.
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    allocate()
}

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

// SAFETY: every request goes to the system's allocator, which leaves a block alone when it fails.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        with_reserve(layout.size(), || System.alloc(layout))
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        with_reserve(layout.size(), || System.alloc_zeroed(layout))
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        with_reserve(size, || System.realloc(block, layout, size))
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        System.dealloc(block, layout)
    }
}
