//! The allocator.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use mimalloc::{MiMalloc, option_set, sys};

#[global_allocator]
static ALLOCATOR: MiMalloc = MiMalloc;

/// Leaves huge pages to the system. Asking for them rounds every list up to 2 MB, which doubles a module of a
/// few MB, and in some virtual machines their first touch is five times as slow. Call it before any allocation.
pub fn ask_for_no_huge_pages() {
    option_set(sys::mi_option_allow_thp, 0);
}

/// Gives free pages back before and after a large input, and once smaller ones have left too many. The next would
/// otherwise come on top of them, and the peak of a batch would creep up with its length.
pub fn make_room_for(bytes: usize) {
    const SMALL: usize = 1 << 20;
    const LARGE: usize = 8 << 20;
    const MOST_GROWTH: usize = 26 << 20;
    static PREVIOUS: AtomicUsize = AtomicUsize::new(0);
    static RESIDENT_AFTER: AtomicUsize = AtomicUsize::new(0);
    let has_crept = || resident_bytes().is_some_and(|now| now > RESIDENT_AFTER.load(Relaxed) + MOST_GROWTH);
    if PREVIOUS.swap(bytes, Relaxed).max(bytes) >= LARGE || bytes >= SMALL && has_crept() {
        mimalloc::collect(true);
        RESIDENT_AFTER.store(resident_bytes().unwrap_or(0), Relaxed);
    }
}

/// `None` but on Linux.
fn resident_bytes() -> Option<usize> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kilobytes: usize = status.split_once("VmRSS:")?.1.split_whitespace().next()?.parse().ok()?;
    Some(kilobytes << 10)
}
