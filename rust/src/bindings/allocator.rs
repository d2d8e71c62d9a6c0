//! The allocator.

use mimalloc::{MiMalloc, option_set, sys};

#[global_allocator]
static ALLOCATOR: MiMalloc = MiMalloc;

/// Leaves huge pages to the system. Asking for them rounds every list up to 2 MB, which doubles a module of a
/// few MB, and in some virtual machines their first touch is five times as slow. Call it before any allocation.
pub fn ask_for_no_huge_pages() {
    option_set(sys::mi_option_allow_thp, 0);
}
