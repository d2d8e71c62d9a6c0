//! The allocator.

use std::sync::atomic::{AtomicUsize, Ordering};

use mimalloc::{MiMalloc, option_set, sys};

#[global_allocator]
static ALLOCATOR: MiMalloc = MiMalloc;

/// Leaves huge pages to the system. Asking for them rounds every list up to 2 MB, which doubles a module of a
/// few MB, and in some virtual machines their first touch is five times as slow. Call it before any allocation.
pub fn ask_for_no_huge_pages() {
    option_set(sys::mi_option_allow_thp, 0);
}

/// Gives free pages back before and after a large input. It would otherwise come on top of whatever the earlier
/// ones left, and the peak of a batch would creep up with its length.
pub fn make_room_for(bytes: usize) {
    const LARGE: usize = 8 << 20;
    static PREVIOUS: AtomicUsize = AtomicUsize::new(0);
    if PREVIOUS.swap(bytes, Ordering::Relaxed).max(bytes) >= LARGE {
        mimalloc::collect(true);
    }
}
