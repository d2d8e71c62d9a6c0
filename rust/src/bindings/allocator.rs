//! The allocator, and where it uses huge pages.

use mimalloc::{Arena, MiMalloc, ReserveOptions, option_get, option_set, sys};

#[global_allocator]
static ALLOCATOR: MiMalloc = MiMalloc;

const BYTES_IN_SMALL_PAGES: usize = 32 << 20;

/// Huge pages speed up a large module, but every list rounds up to 2 MB, which doubles a module of a few MB.
/// So the first memory comes without them. This has to run before anything is allocated.
pub fn start_in_small_pages() {
    let huge_pages = option_get(sys::mi_option_allow_thp);
    option_set(sys::mi_option_allow_thp, 0);
    // If there is no such arena, the usual one serves.
    Arena::reserve_from_os(BYTES_IN_SMALL_PAGES, ReserveOptions { commit: true, ..Default::default() });
    option_set(sys::mi_option_allow_thp, huge_pages);
}
