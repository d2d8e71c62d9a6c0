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

/// Gives free pages back if they and an input of `bytes` could together pass an allowance. The allocator often
/// puts the input beside them, so the peak of a batch would creep up with its length. Doing so before every input
/// would have each pay for fresh pages.
pub fn make_room_for(bytes: usize) {
    /// Asking the system is too slow for a run of smaller inputs, which leave little behind.
    const SMALL: usize = 1 << 18;
    /// A module's text, its graph and an analysis of it.
    const NEED_PER_BYTE: usize = 3;
    /// Enough for modules of a few MB to reuse each other's pages.
    const ALLOWANCE: usize = 28 << 20;
    static PREVIOUS: AtomicUsize = AtomicUsize::new(0);
    static LEAST_RESIDENT: AtomicUsize = AtomicUsize::new(0);
    let previous = PREVIOUS.swap(bytes, Relaxed);
    let need = |bytes: usize| bytes.saturating_mul(NEED_PER_BYTE);
    let kept =
        || resident_bytes().map_or(0, |now| now.saturating_sub(LEAST_RESIDENT.fetch_min(now, Relaxed)));
    if previous.max(bytes) >= SMALL
        && (need(previous) > ALLOWANCE || need(bytes) > ALLOWANCE.saturating_sub(kept()))
    {
        mimalloc::collect(true);
        LEAST_RESIDENT.store(resident_bytes().unwrap_or(0), Relaxed);
    }
}

/// `None` but on Linux. Elsewhere only the sizes of the inputs decide.
fn resident_bytes() -> Option<usize> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kilobytes: usize = status.split_once("VmRSS:")?.1.split_whitespace().next()?.parse().ok()?;
    Some(kilobytes << 10)
}
