//! Huge pages for large vectors. With small ones, first touching the memory takes a third of a sort.

/// Advises that a block be given huge pages. Its contents are not affected.
#[cfg(target_os = "linux")]
pub fn prefer_huge(start: *mut u8, size: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    const MADV_HUGEPAGE: i32 = 14;
    extern "C" {
        fn madvise(start: *mut u8, size: usize, advice: i32) -> i32;
    }
    if size >= 2 * HUGE_PAGE {
        let skipped = start.align_offset(HUGE_PAGE);
        let whole = (size - skipped) / HUGE_PAGE * HUGE_PAGE;
        // SAFETY: this advice changes no contents, and a refusal is harmless.
        unsafe { madvise(start.wrapping_add(skipped), whole, MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
pub fn prefer_huge(_: *mut u8, _: usize) {}
